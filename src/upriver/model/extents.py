"""Where a track's rows lie in time, as far as is known without reading them."""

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
