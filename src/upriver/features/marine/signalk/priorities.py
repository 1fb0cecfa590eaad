"""Chooses among a path's sources. The stream, the tree and history all use `Ranking.keeps`."""

import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from math import inf
from typing import NamedTuple

import numpy as np

from upriver.engine.feed import Feed, Fresh
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.reader import Part, TrackReader
from upriver.features.marine.deltas import source_reference
from upriver.features.marine.signalk.settings import Priority
from upriver.features.marine.signalk.statistics import is_usable
from upriver.features.marine.signalk.subscriptions import fits
from upriver.model.readings import Track
from upriver.model.rows import Column, Rows
from upriver.model.spans import Span

log = logging.getLogger(__name__)


class RankedSource(NamedTuple):
    track: Track
    number: int
    name: str  # its `$source`
    rank: int  # 0 is the best


class Ranking:
    """The sources of one path in one context, under a priority."""

    def __init__(self, snapshot: Snapshot, priority: Priority, tracks: dict[Track, int]) -> None:
        self._snapshot, self._timeout = snapshot, priority.timeout
        names = {track: _reference(snapshot, track, number) for track, number in tracks.items()}
        self.sources = [
            RankedSource(track, tracks[track], name, _rank(priority, name))
            for track, name in names.items()
        ]

    def keeps(self, track: Track, rows: Rows) -> Column:
        """Tells which of a source's rows count.

        A value gives way to a better source's value of the last `timeout`. A failed or missing
        one is a silence, and gives way to the value of any other source.
        """
        rank = next((source.rank for source in self.sources if source.track == track), inf)
        kept, has_value = np.ones(len(rows), np.bool_), is_usable(rows)
        span = Span(int(rows.time.min()) - self._timeout, int(rows.time.max()) + 1)
        for rival in self.sources:
            at_stake = ~has_value | (rival.rank < rank)
            if rival.track != track and at_stake.any():
                theirs = self._snapshot.rows(rival.number, "corrected", span)
                heard = theirs.time[is_usable(theirs)]
                first, stop = heard.searchsorted([rows.time - self._timeout, rows.time], "right")
                kept &= ~(at_stake & (first < stop))
        return kept

    def rows(self, span: Span) -> Rows:
        """Reads the rows that count in a range, as one series."""
        return Rows.concat([rows for _, rows in self._by_source(span)]).in_time_order()

    def last(self, time: int) -> tuple[Track, Rows] | None:
        """Returns the last row that counts, given the time of the last row of any source."""
        # Each source can have given way to the next, a timeout earlier.
        span = Span(time - len(self.sources) * self._timeout, time + 1)
        ends = ((track, rows[-1:]) for track, rows in self._by_source(span))
        return max(ends, key=lambda end: (end[1].time[0], end[1].record[0]), default=None)

    def _by_source(self, span: Span) -> Iterator[tuple[Track, Rows]]:
        for track, number, *_ in self.sources:
            rows = self._snapshot.rows(number, "corrected", span)
            if len(rows) and len(kept := rows[self.keeps(track, rows)]):
                yield track, kept


class RankedReader(TrackReader):
    """Reads the rows that count for statistics, which weigh them as if they were of one track."""

    def __init__(self, snapshot: Snapshot, ranking: Ranking) -> None:
        super().__init__(snapshot, ranking.sources[0].number, "corrected", ranking.rows)
        self._readers = [TrackReader(snapshot, s.number, "corrected") for s in ranking.sources]

    def parts(
        self, span: Span, *, context: bool, origin: int = 0, rows: int | None = None
    ) -> Iterator[Part]:
        for window in self.snapshot.windows([reader.track for reader in self._readers], span):
            reach = (
                reduce(Span.clip, (r.reach(window) for r in self._readers)) if context else window
            )
            if len((found := self.read(reach)).between(window)):
                yield Part(found, window)


class Priorities:
    """The priorities of `[signalk]`. The first whose pattern fits a path applies to it."""

    def __init__(self, entries: Sequence[Priority]) -> None:
        @lru_cache(4096)
        def of_path(path: str) -> Priority | None:
            return next((entry for entry in entries if fits(entry.path, path)), None)

        self._of_path = of_path
        self._reported: set[str] = set()

    def covers(self, track: Track) -> bool:
        return self._of_path(track.channel) is not None

    def slot(self, track: Track) -> Track:
        """Returns a key that is the same for sources which stand in for each other."""
        return track._replace(source="") if self.covers(track) else track

    def ranking(self, snapshot: Snapshot, context: str, path: str) -> Ranking | None:
        """Returns the order of a path's sources, if it has a priority and several of them."""
        if not (priority := self._of_path(path)):
            return None
        tracks = {t: number for t, number in snapshot.tracks(context).items() if t.channel == path}
        if len(tracks) < 2:
            return None
        ranking = Ranking(snapshot, priority, tracks)
        is_idle = all(source.rank == len(priority.sources) for source in ranking.sources)
        if is_idle and path not in self._reported:
            self._reported.add(path)
            names = ", ".join(sorted(source.name for source in ranking.sources))
            log.warning("warning: [[signalk.priority]] names no source of %s: %s", path, names)
        return ranking

    def preferred(self, parts: Sequence[Fresh], feed: Feed) -> list[Fresh]:
        """Leaves out the new values that give way to another source's."""
        snapshot, found, ranked = feed.snapshot, [], []
        for part in parts:
            if not (ranking := self.ranking(snapshot, part.track.device, part.track.channel)):
                found.append(part)
            elif len(rows := part.rows[ranking.keeps(part.track, part.rows)]):
                ranked.append(feed.with_origin(part.track, rows))
        # A client that is sent only a path's last value takes it from the last part.
        return found + sorted(ranked, key=lambda part: int(part.rows.time[-1]))


def _reference(snapshot: Snapshot, track: Track, number: int) -> str:
    """Returns a track's `$source`. One that names no source goes by its latest collector."""
    extent = None if track.source else snapshot.last_stream_extent(number)
    return source_reference(track, snapshot.stream(extent.stream) if extent else None)


def _rank(priority: Priority, source: str) -> int:
    """Returns the place of the first name that fits a source. `gps` stands for `gps.GP` too."""
    for rank, name in enumerate(priority.sources):
        if fits(name, source) or fits(f"{name}.*", source):
            return rank
    return len(priority.sources)
