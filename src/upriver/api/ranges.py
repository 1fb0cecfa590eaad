"""Ranges of time as users give them."""

from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import TimeLike


def typed_span(
    start: TimeLike | None, until: TimeLike | None, through: TimeLike | None, zone: str | None
) -> Span:
    """Parses a range's ends. `zone` is for times that were typed without one."""
    if until is not None and through is not None:
        raise InputError("give `until` or `through`, not both")
    stop = END if until is None else times.parse_time(until, zone)
    stop = stop if through is None else times.parse_time(through, zone, end_of_day=True) + 1
    span = Span(BEGINNING if start is None else times.parse_time(start, zone), stop)
    if span.stop < span.start:
        raise InputError(f"the range ends ({until or through}) before it starts ({start})")
    return span
