"""Where a track's rows lie in time, as far as is known without reading them."""

from collections.abc import Iterator
from typing import NamedTuple

from upriver.model.spans import Span


class Extent(NamedTuple):
    """Where some of a track's rows lie, as far as is known without reading them."""

    start: int
    stop: int
    rows: int
    is_exact: bool  # no row is withdrawn, and no time occurs twice


class StreamExtent(NamedTuple):
    """What one stream gave one track."""

    stream: int
    track: int
    start: int
    stop: int
    position: int
    unit: str
    serial: str | None
    commit: int

    @property
    def span(self) -> Span:
        return Span(self.start, self.stop)


def split_by_rows(
    extents: list[Extent], span: Span, rows: int, *, at_starts: bool = False
) -> Iterator[Span]:
    """Divides a range so that each part holds about this many rows.

    With `at_starts`, a part that is half full ends where an extent starts, so few lie in two.
    """
    start, held = span.start, 0.0
    if sum(extent.rows for extent in extents) > rows:
        # An extent counts in eighths, since those of a wide table all start and stop together.
        marks = sorted(
            (extent.start + (extent.stop - extent.start) * eighth // 8, extent.rows / 8)
            for extent in extents
            for eighth in range(8)
        )
        starts = {extent.start for extent in extents} if at_starts else ()
        for time, weight in marks:
            if held >= (rows / 2 if time in starts else rows) and start < time < span.stop:
                yield Span(start, time)
                start, held = time, 0.0
            held += weight if time >= span.start else 0
    yield Span(start, span.stop)
