"""Chooses among a channel's sources, for outputs that show one value at a time."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from upriver.engine.snapshot import Snapshot
from upriver.model.descriptions import ChannelRule
from upriver.model.readings import Track
from upriver.model.rows import Column, Rows
from upriver.model.rules import Rule
from upriver.model.spans import Span
from upriver.model.times import MINUTE, SECOND

POSITION = "navigation.position"
POSITION_NAMES = ((POSITION,), ("latitude", "longitude"), ("lat", "lon"))
TIMEOUT = 5 * SECOND

_POSITIONS = {name for names in POSITION_NAMES for name in names}


def is_position(channel: str) -> bool:
    """Tells whether a channel's sources are ranked without a rule, since two antennas zigzag."""
    return channel.lower() in _POSITIONS


def gives_priority(rule: Rule) -> bool:
    return isinstance(rule, ChannelRule) and bool(rule.priority)


class Ranking:
    """The sources of one channel, of which one counts at a time."""

    def __init__(
        self, snapshot: Snapshot, tracks: dict[Track, int], rule: ChannelRule | None
    ) -> None:
        self._snapshot, self.tracks = snapshot, dict(sorted(tracks.items()))
        self._timeout = (rule and rule.priority_timeout) or TIMEOUT
        self._places = [rule.place_of(track.source) if rule else 0 for track in self.tracks]

    @classmethod
    def of(cls, snapshot: Snapshot, device: str, channel: str) -> Self | None:
        """Returns a channel's ranking, or None if it has one source or all of them count."""
        tracks = {
            t: number for t, number in snapshot.tracks(device).items() if t.channel == channel
        }
        if len(tracks) < 2:
            return None
        entries = snapshot.rules.for_series(Track(device, channel), only=gives_priority)
        rules = [entry.rule for entry in entries if isinstance(entry.rule, ChannelRule)]
        if not (rules or is_position(channel)):
            return None
        return cls(snapshot, tracks, rules[-1] if rules else None)

    def keeps(self, track: Track, rows: Rows) -> Column:
        """Tells which of a source's rows count.

        A value gives way to a better source's value of the last `timeout`. A failed or missing
        one is a silence, and gives way to the value of any other source.
        """
        kept, has_value = np.ones(len(rows), np.bool_), rows.are_measurements()
        if not len(rows):
            return kept
        time, own = rows.time, [*self.tracks].index(track)
        span = Span(int(time.min()) - self._timeout, int(time.max()) + 1)
        has_ties = len(set(self._places)) < len(self._places)
        around = span.widen(2 * MINUTE, MINUTE) if has_ties else span
        heard = [self._heard(number, around) for number in self.tracks.values()]
        paces = _paces(heard, time)
        for rival, theirs in enumerate(heard):
            if rival == own:
                continue
            if self._places[rival] != self._places[own]:
                is_better = self._places[rival] < self._places[own]
            else:
                is_better = paces[rival] >= paces[own] if rival < own else paces[rival] > paces[own]
            first, stop = theirs.searchsorted([time - self._timeout, time], "right")
            kept &= ~((is_better | ~has_value) & (first < stop))
        return kept

    def rows(self, span: Span) -> Rows:
        """Reads the rows that count in a range, as one series."""
        return Rows.concat([rows for _, rows in self._by_source(span)]).in_time_order()

    def last(self, time: int) -> tuple[Track, Rows] | None:
        """Returns the last row that counts, given the time of the last row of any source."""
        # Each source can have given way to the next, a timeout earlier.
        span = Span(time - len(self.tracks) * self._timeout, time + 1)
        ends = ((track, rows[-1:]) for track, rows in self._by_source(span))
        return max(ends, key=lambda end: (end[1].time[0], end[1].record[0]), default=None)

    def _heard(self, track: int, span: Span) -> Column:
        rows = self._snapshot.rows(track, "corrected", span)
        times: Column = rows.time[rows.are_measurements()]
        return times

    def _by_source(self, span: Span) -> Iterator[tuple[Track, Rows]]:
        for track, number in self.tracks.items():
            rows = self._snapshot.rows(number, "corrected", span)
            if len(kept := rows[self.keeps(track, rows)]):
                yield track, kept


def _paces(heard: list[Column], time: Column) -> Column:
    """Grades how often each source reported in the minute before each time's minute.

    After a silent minute, it is the time's own. A grade spans a factor of two, so that sources of
    like pace do not take turns. Nothing depends on the range that is asked for.
    """
    edges = time // MINUTE * MINUTE + np.array([[-MINUTE], [0], [MINUTE]])
    before, during = np.diff([times.searchsorted(edges) for times in heard], axis=1).swapaxes(0, 1)
    grades: Column = np.frexp(np.where(before.any(axis=0), before, during))[1]
    return grades
