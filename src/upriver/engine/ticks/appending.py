"""Derives the values of many tracks at once, where a tick has only added to their ends.

It stores what `Derivation` would, and leaves to that any track that is not a plain case.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from upriver.correct.plan import Use
from upriver.correct.step import Reach
from upriver.correct.together import correct_together, likeness
from upriver.engine.planning.planner import Planner
from upriver.model.bundles import Bundle, places_of
from upriver.model.commits import Commit
from upriver.model.readings import WITHDRAWN, Repeats, Track
from upriver.model.rows import CONTENT, Column
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import DAY
from upriver.store import Store
from upriver.store.rows.ends import Ends

FEWEST_TRACKS = 3  # Fewer are quicker one at a time.
MOST_TRACKS = 2**11  # in memory together


@dataclass(frozen=True)
class _Likeness:
    """What tracks must have in common to be derived together."""

    likeness: Hashable
    has_values: bool  # whether any rule is in force
    reaches: tuple[tuple[Reach, Reach], ...]  # back and ahead, in the order of the steps
    ended_reach: Reach  # how far ahead a step may look that is no longer in force
    may_be_looked_back_on: bool  # by a step that begins later
    adds_rows: bool  # whether a rule may have made rows where there are no readings


class _Stretch(NamedTuple):
    """A range in which the same steps are in force on a track."""

    start: int
    stop: int
    kind: int | None  # None if the track must be derived alone
    chain: list[Use]


class _Addition(NamedTuple):
    """The range of a track's new readings."""

    track: int
    start: int
    stop: int
    stretch: _Stretch


class Appending:
    """Remembers the steps at each track's end, from one tick to the next."""

    def __init__(self, store: Store, planner: Planner) -> None:
        self._store, self._planner = store, planner
        self._readings = Ends(store.database, store.chunks, "decoded")
        self._values = Ends(store.database, store.chunks, "corrected")
        self._stretches: dict[int, _Stretch] = {}
        self._kinds: dict[_Likeness, int] = {}

    def forget(self, tracks: Iterable[int]) -> None:
        for track in tracks:
            self._stretches.pop(track, None)

    def derive(self, commit: Commit, new_readings: Mapping[int, list[Span]]) -> set[int]:
        """Derives the tracks that it can, and returns those. Their plans must be up to date."""
        alike, done = defaultdict(list), set[int]()
        for track, spans in sorted(new_readings.items()):
            start, stop = spans[0] if len(spans) == 1 else reduce(Span.hull, spans)
            stretch = self._stretches.get(track)
            if not (stretch and stretch.start <= start < stretch.stop):
                stretch = self._stretches[track] = self._stretch(
                    self._store.catalog.track(track), start
                )
            if stretch.kind is not None and stop <= stretch.stop:
                alike[stretch.kind].append(_Addition(track, start, stop, stretch))
        kinds = [*self._kinds]
        for number, additions in alike.items():
            kind = kinds[number]
            is_within_reach = kind.ended_reach != Reach() or kind.may_be_looked_back_on
            if not (kind.has_values or is_within_reach):
                done.update(addition.track for addition in additions)
            elif len(additions) >= FEWEST_TRACKS:
                for first in range(0, len(additions), MOST_TRACKS):
                    done.update(self._derive(commit, kind, additions[first : first + MOST_TRACKS]))
        return done

    def _stretch(self, track: Track, time: int) -> _Stretch:
        # With the day before, so that the stretch holds what its steps look back on.
        plan = self._planner.plan(track, Span(time, time + 1).widen(DAY, 0))
        ranges = [*(use.spans for use in plan.uses), *plan.orders.values(), [plan.span]]
        edges = [edge for spans in ranges for span in spans for edge in span]
        start, stop = max(e for e in edges if e <= time), min(e for e in edges if e > time)

        def holds(spans: list[Span]) -> bool:
            return any(span.holds(time) for span in spans)

        [order] = (stages for stages, spans in plan.orders.items() if holds(spans))
        chain = [use for use in plan.chains[order] if holds(use.spans)]
        outline = self._planner.outline(track)
        reaching = [use.step for use in outline if use.step.reaches]
        ended = [step.look_ahead for step in reaching if start > BEGINNING]
        kind = _Likeness(
            likeness(chain),
            holds(plan.cover),
            tuple((use.step.look_back, use.step.look_ahead) for use in chain if use.step.reaches),
            Reach(*map(max, zip(Reach(), *ended, strict=True))),
            bool(reaching) and stop < END,
            any(use.adds_rows for use in outline),
        )
        may_reach_later_rows = kind.may_be_looked_back_on and kind.adds_rows
        if kind.likeness is None or kind.ended_reach.time >= END or may_reach_later_rows:
            return _Stretch(start, stop, None, [])
        return _Stretch(start, stop, self._kinds.setdefault(kind, len(self._kinds)), chain)

    def _derive(self, commit: Commit, kind: _Likeness, additions: list[_Addition]) -> list[int]:
        tracks, starts, stops = np.array([addition[:3] for addition in additions]).T
        readings, affected, context = self._read(kind, tracks, starts)
        if not len(readings):
            return []
        places = tracks.searchsorted(readings.tracks)
        # Every row that counts must lie in the stretch, beyond the reach of steps before it.
        floors = np.array([additions[place].stretch.start for place in places.tolist()])
        earliest = context if kind.adds_rows else readings.starts
        is_plain = _earlier(earliest, kind.ended_reach.time) >= floors
        is_plain &= (readings.stops == stops[places]) & ~_needs_merging(readings)
        if not kind.has_values:
            return [*readings.tracks[is_plain].tolist()]

        old, too_long = self._values.read(readings.tracks[is_plain], affected[is_plain])
        is_plain &= ~np.isin(readings.tracks, too_long)
        readings, places, affected = readings.only(is_plain), places[is_plain], affected[is_plain]
        if len(readings):
            chains = [additions[place].stretch.chain for place in places.tolist()]
            new = correct_together(readings, chains)
            own = new.tracks.searchsorted(old.tracks)
            old = old.where(~old.before(affected[own]) & old.before(stops[places][own]))
            self._replace(commit, old, new.where(~new.before(affected)))
        return [*readings.tracks.tolist()]

    def _read(
        self, kind: _Likeness, tracks: Column, starts: Column
    ) -> tuple[Bundle, Column, Column]:
        """Returns the readings that count, and the two times that `_follow` gives."""
        since = _earlier(starts, sum(back.time + ahead.time for back, ahead in kind.reaches))
        while True:
            readings, _ = self._readings.read(tracks, since)
            places = tracks.searchsorted(readings.tracks)
            affected, context = _follow(kind, readings, starts[places])
            if not (short := np.flatnonzero(context < since[places])).size:
                break
            complete = self._readings.complete_from(tracks[places[short]], since[places[short]])
            if not (lacks := context[short] < complete).any():
                break
            since[places[short[lacks]]] = complete[lacks] - 1
        counts = readings.where(~readings.before(context))
        kept = readings.tracks.searchsorted(counts.tracks)
        return counts, affected[kept], context[kept]

    def _replace(self, commit: Commit, old: Bundle, new: Bundle) -> None:
        """Stores each track's new rows in place of its old, from the first that differs."""
        starts, stops = new.starts, new.stops
        if len(old):
            own = new.tracks.searchsorted(old.tracks)
            starts[own] = _first_differences(old, new, own)
            ended = own[starts[own] < old.stops]
            self._values.withdraw(new.tracks[ended], starts[ended], stops[ended], commit.id)
        self._store.chunks.add("corrected", new.where(~new.before(starts)), commit.id)
        for track, start, stop in zip(
            new.tracks.tolist(), starts.tolist(), stops.tolist(), strict=True
        ):
            if start < stop:
                commit.changes[track].append(Span(start, stop))


def _follow(kind: _Likeness, readings: Bundle, starts: Column) -> tuple[Column, Column]:
    """Returns from when each track's values may change, and from when its readings count."""
    affected = starts
    for _, ahead in kind.reaches:
        affected = _earlier(_rows_back(readings, affected, ahead.rows), ahead.time)
    context = affected
    for back, _ in reversed(kind.reaches):
        context = _rows_back(readings, _earlier(context, back.time), back.rows)
    return affected, np.minimum(context, _rows_back(readings, affected, kind.ended_reach.rows))


def _earlier(times: Column, length: int) -> Column:
    length = min(length, END)
    return np.maximum(times, BEGINNING + length) - length


def _rows_back(readings: Bundle, times: Column, count: int) -> Column:
    """Returns the time of each track's count-th row before its time, or else the beginning."""
    if not count:
        return times
    earlier = readings.count_each(readings.before(times))
    rows = np.maximum(readings.edges[:-1] + earlier - count, 0)
    return np.where(earlier >= count, readings.rows.time[rows], BEGINNING)


def _needs_merging(readings: Bundle) -> Column:
    """Tells which tracks have a row that may repeat, dispute or take back another.

    Messages that came in one read share a time. Where the format allows that, they all stand.
    """
    rows = readings.rows
    is_repeated = np.append(rows.time[1:] == rows.time[:-1], False)
    is_repeated[readings.edges[1:] - 1] = False
    if len(pairs := np.flatnonzero(is_repeated)):
        first, second = rows[pairs], rows[pairs + 1]
        both_stand = (first.repeats == Repeats.SEVERAL) & (second.repeats == Repeats.SEVERAL)
        both_stand &= (first.stream == second.stream) & (first.position < second.position)
        is_repeated[pairs[both_stand]] = False
    return readings.count_each(is_repeated | (rows.flag == WITHDRAWN)) > 0


def _first_differences(old: Bundle, new: Bundle, own: Column) -> Column:
    """Returns the time at which each old track first differs from its `own` new one, or the end."""
    sides = [(old, old.edges[:-1], old.counts), (new, new.edges[own], new.counts[own])]
    shared = np.minimum(old.counts, new.counts[own])
    was, now = (bundle.rows[places_of(firsts, shared)] for bundle, firsts, _ in sides)
    ranks = places_of(np.zeros_like(shared), shared)
    ranks = np.where(was.differs_from(now, CONTENT), ranks, np.repeat(shared, shared))
    same = np.minimum.reduceat(ranks, shared.cumsum() - shared)
    times = [
        np.where(same < counts, bundle.rows.time.take(firsts + same, mode="clip"), END)
        for bundle, firsts, counts in sides
    ]
    return np.minimum(*times)
