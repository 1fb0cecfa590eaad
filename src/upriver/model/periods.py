"""Something that changes over time, as a sorted list of ranges that together cover all time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import TypeVar

from upriver.model.spans import ALWAYS, Span

Value = TypeVar("Value")
Periods = list[tuple[Span, Value]]


def always(value: Value) -> Periods[Value]:
    return [(ALWAYS, value)]


def value_at(periods: Periods[Value], time: int) -> Value:
    return periods[max(bisect_right(periods, time, key=_start) - 1, 0)][1]


def during(periods: Periods[Value], span: Span) -> Periods[Value]:
    """Returns the parts that lie in a range."""
    return [(part.clip(span), value) for part, value in periods[_overlapping(periods, span)]]


def overwrite(periods: Periods[Value], span: Span, value: Value) -> None:
    """Gives a range a new value."""
    places = _overlapping(periods, span)
    (first, before), (last, after) = periods[places.start], periods[places.stop - 1]
    parts = [(Span(first.start, span.start), before), (span, value)]
    parts.append((Span(span.stop, last.stop), after))
    periods[places] = [part for part in parts if not part[0].is_empty]


def merged(periods: Iterable[tuple[Span, Value]]) -> Periods[Value]:
    """Joins neighbours that have the same value."""
    joined: Periods[Value] = []
    for span, value in periods:
        if joined and joined[-1][1] == value:
            span = span.hull(joined.pop()[0])
        joined.append((span, value))
    return joined


def _overlapping(periods: Periods[Value], span: Span) -> slice:
    first = max(bisect_right(periods, span.start, key=_start) - 1, 0)
    return slice(first, max(bisect_left(periods, span.stop, key=_start), first + 1))


def _start(period: tuple[Span, object]) -> int:
    return period[0].start
