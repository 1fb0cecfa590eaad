"""Half-open ranges of time, and sets of them kept as sorted, disjoint lists."""

from collections.abc import Iterable
from typing import NamedTuple

BEGINNING = -(2**63) + 1
END = 2**63 - 1


class Span(NamedTuple):
    start: int = BEGINNING
    stop: int = END

    @property
    def is_empty(self) -> bool:
        return self.start >= self.stop

    def holds(self, time: int) -> bool:
        return self.start <= time < self.stop

    def overlaps(self, other: "Span") -> bool:
        return not self.clip(other).is_empty

    def clip(self, other: "Span") -> "Span":
        return Span(max(self.start, other.start), min(self.stop, other.stop))

    def hull(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.stop, other.stop))

    def widen(self, before: int, after: int) -> "Span":
        return Span(max(self.start - before, BEGINNING), min(self.stop + after, END))


ALWAYS = Span()


def instant(time: int) -> Span:
    return Span(time, time + 1)


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(span for span in spans if not span.is_empty):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = merged[-1].hull(span)
        else:
            merged.append(span)
    return merged


def within(spans: Iterable[Span], bounds: Span) -> list[Span]:
    return [span.clip(bounds) for span in spans if span.overlaps(bounds)]


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    edges = [BEGINNING, *(edge for hole in union(holes) for edge in hole), END]
    between = [Span(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    return [part for span in union(spans) for part in within(between, span)]
