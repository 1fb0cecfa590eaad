"""Half-open ranges of time, and sets of them kept as sorted, disjoint lists."""

from bisect import bisect, bisect_left
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

BEGINNING = -(2**63) + 1
END = 2**63 - 1

_START, _STOP = itemgetter(0), itemgetter(1)


class Span(NamedTuple):
    """A range of time that includes its start and not its stop."""

    start: int = BEGINNING
    stop: int = END

    @property
    def length(self) -> int:
        return self.stop - self.start

    @property
    def is_empty(self) -> bool:
        return self.start >= self.stop

    def holds(self, time: int) -> bool:
        return self.start <= time < self.stop

    def overlaps(self, other: "Span") -> bool:
        (start, stop), (its_start, its_stop) = self, other
        return start < its_stop and its_start < stop and start < stop and its_start < its_stop

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.stop <= self.stop

    def clip(self, other: "Span") -> "Span":
        (start, stop), (its_start, its_stop) = self, other
        ends = start if start > its_start else its_start, stop if stop < its_stop else its_stop
        return tuple.__new__(Span, ends)  # `Span(max(...), min(...))` takes three times as long.

    def hull(self, other: "Span") -> "Span":
        """Returns the shortest range that holds both."""
        return Span(min(self.start, other.start), max(self.stop, other.stop))

    def widen(self, before: int, after: int) -> "Span":
        return ALWAYS.clip(tuple.__new__(Span, (self.start - before, self.stop + after)))


ALWAYS = Span()


def instant(time: int) -> Span:
    return Span(time, time + 1)


def union(spans: Iterable[Span]) -> list[Span]:
    """Merges ranges into a sorted list of disjoint ones."""
    merged: list[Span] = []
    for span in sorted(spans):
        if span.start >= span.stop:
            continue
        if merged and span.start <= merged[-1].stop:
            merged[-1] = merged[-1].hull(span)
        else:
            merged.append(span)
    return merged


def within(spans: Iterable[Span], bounds: Span) -> list[Span]:
    """Returns the parts of some ranges that lie inside another."""
    return [span.clip(bounds) for span in spans if span.overlaps(bounds)]


def common(first: list[Span], second: list[Span]) -> list[Span]:
    """Returns the ranges in which two sets overlap."""
    parts = []
    for span in first:
        begin = bisect(second, span.start, key=_STOP)
        if near := second[begin : bisect_left(second, span.stop, key=_START)]:
            near[0] = near[0].clip(span)  # Only the ends can stick out, of perhaps thousands.
            near[-1] = near[-1].clip(span)
            parts += near
    return parts


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    """Returns the parts of some ranges that lie outside all the holes."""
    between, free_from = [], BEGINNING
    for start, stop in sorted(holes):
        if start < stop:
            if free_from < start:
                between.append(Span(free_from, start))
            if free_from < stop:
                free_from = stop
    if free_from < END:
        between.append(Span(free_from, END))
    return common(union(spans), between)
