"""Reads a track in parts, each with the neighbours that its rows are judged by."""

from bisect import bisect, bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple
from zlib import crc32

from upriver.engine import levels
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.tables import distinct
from upriver.model.approvals import Pin
from upriver.model.cadence import CONTEXT
from upriver.model.errors import LostHistoryError
from upriver.model.readings import Level
from upriver.model.rows import NO_ROWS, Column, Rows
from upriver.model.spans import ALWAYS, BEGINNING, END, Span, instant
from upriver.model.times import HOUR
from upriver.store.summaries import Contents

_LONGEST_PART = 2**19  # rows; beyond that a part may end inside an hour


class Part(NamedTuple):
    """The rows of a range, and up to `CONTEXT` times on either side."""

    rows: Rows
    span: Span

    @property
    def own(self) -> slice:
        """The rows inside the range. There is at least one."""
        return slice(*self.rows.time.searchsorted(self.span).tolist())


class TrackReader:
    """Reads one level of one track. `read` may convert the rows, but keeps their times."""

    def __init__(
        self,
        snapshot: Snapshot,
        track: int,
        level: Level,
        read: Callable[[Span], Rows] | None = None,
    ) -> None:
        self.snapshot, self.track, self.level = snapshot, track, level
        self.read = read or partial(snapshot.rows, track, level)
        self.lacks_neighbours = False  # Some were in history that has been lost.
        self._limits: dict[tuple[int, int], int] = {}

    @cached_property
    def is_stored(self) -> bool:
        """Whether the track holds its rows. A site's readings are read from its instruments."""
        return self.level == "corrected" or not self.snapshot.placements(self.track)

    @cached_property
    def contents(self) -> Contents:
        """What the store holds for the track."""
        store, track, as_of = self.snapshot._store, self.track, self.snapshot.as_of
        has_rules = self.level == "corrected" or not self.is_stored
        cover = store.plans.cover(track, ALWAYS, as_of) if has_rules else None
        derived = store.summaries.contents(track, cover, as_of)
        if not self._pins:
            return derived
        extents = levels.approved_extents(store, track, ALWAYS, as_of)
        return derived.with_approved(self._marks, extents)

    def mark_of_approvals(self, span: Span) -> int:
        """Returns a number that stays the same for as long as a range's approvals do."""
        first = bisect(self._marks, span.start, key=itemgetter(1))
        last = bisect_left(self._marks, span.stop, key=itemgetter(0))
        return hash((*span, *self._marks[first:last]))

    @cached_property
    def _marks(self) -> list[tuple[int, int, int, int]]:
        """Each approved range, with what it keeps. A time tells it from a restored history's."""
        times = self.snapshot._store.approvals.times_written(self.snapshot.track(self.track).device)
        return [
            (*span, times.get(approval.written, 0), crc32(f"{approval.commit} {name}".encode()))
            for span, approval, name in self._pins
        ]

    @cached_property
    def _pins(self) -> list[Pin]:
        return self.snapshot.pins(self.track) if self.level == "corrected" else []

    def extent(self, span: Span = ALWAYS) -> Span | None:
        """Returns the range from the first row in a range to the last, if there are any."""
        snapshot, stored = self.snapshot, self.contents.span
        if stored.clip(span) == stored and not snapshot.is_past:
            # Slices also hold rows that were withdrawn, but the catalog tells which do not.
            ends = (instant(stored.start), instant(stored.stop - 1))
            if all(self._is_exact(end) and not self._may_be_held(end) for end in ends):
                return stored
        if not (opening := next(snapshot.scan(self.track, self.level, span), None)):
            return None
        return opening.span.hull((snapshot.latest_row(self.track, span.stop) or opening).span)

    def _may_be_held(self, span: Span) -> bool:
        approvals, device = self.snapshot._store.approvals, self.snapshot.track(self.track).device
        return bool(self._pins and approvals.held(device, span, 0))

    def _is_exact(self, span: Span) -> bool:
        stored: set[Level] = {self.level, "decoded"}
        found = (e for level in stored for e in self.snapshot.extents(self.track, level, span))
        return any(extent.is_exact for extent in found)

    def parts(
        self, span: Span, *, context: bool, origin: int = 0, rows: int | None = None
    ) -> Iterator[Part]:
        """Yields a range in parts of about this many rows.

        Parts end at whole hours after `origin`, so sums by the hour do not depend on how the rows
        are stored.
        """
        reach, needed = (self.reach(span), CONTEXT) if context else (span, 0)
        held, start = NO_ROWS, span.start
        for window in self.snapshot.windows_of(self.track, reach, rows or levels.WINDOW_ROWS):
            held, stop = Rows.concat([held, _without_origins(self.read(window))]), span.stop
            if window.stop < reach.stop:
                if (ready := _nth_last(held.time, needed + 1)) is None:
                    continue
                hour = ready - (ready - origin) % HOUR
                stop = min(hour if hour > start or len(held) < _LONGEST_PART else ready, stop)
            first, last = held.time.searchsorted([start, stop])
            if first < last:
                yield Part(held, Span(start, stop))
                kept = _nth_last(held.time[:last], needed + 1)
                held, start = held.between(Span(BEGINNING if kept is None else kept)), stop

    def reach(self, span: Span) -> Span:
        """Widens a range by `CONTEXT` times on each side, or without end if there are fewer."""
        return Span(self._limit(span.start, -1), self._limit(span.stop, 1))

    def _limit(self, edge: int, direction: int) -> int:
        if (edge, direction) not in self._limits:
            try:
                self._limits[edge, direction] = self._search(edge, direction)
            except LostHistoryError:  # Only a read of that very range should fail.
                self._limits[edge, direction], self.lacks_neighbours = edge, True
        return self._limits[edge, direction]

    def _search(self, edge: int, direction: int) -> int:
        starts, stops, rows = self.contents.extents.T
        beyond = stops > edge if direction > 0 else starts < edge
        if not beyond.any():
            return END if direction > 0 else BEGINNING
        whole = Span(int(starts[beyond].min()), int(stops[beyond].max()))
        erased = self._nearest_erased(edge, direction)
        whole = whole.clip(Span(stop=erased) if direction > 0 else Span(erased))
        several = beyond & (rows > 1)
        steps = (stops[several].astype(float) - starts[several]) / (rows[several] - 1)
        width = int(1.1 * CONTEXT * steps.min()) + 1 if len(steps) else HOUR
        if direction > 0:
            nearest = max(edge, int(starts[beyond].min()))
        else:
            nearest = min(edge, int(stops[beyond].max()))
        while True:
            far = nearest + direction * width
            searched = Span(min(edge, far), max(edge, far)).clip(whole)
            times = distinct(self.snapshot.rows(self.track, self.level, searched).time)
            if len(times) >= CONTEXT:
                return int(times[CONTEXT - 1]) + 1 if direction > 0 else int(times[-CONTEXT])
            if not whole.holds(far):
                self.lacks_neighbours |= BEGINNING < erased < END
                return erased
            width *= 4

    def _nearest_erased(self, edge: int, direction: int) -> int:
        """Returns how far beyond a time an erasure has left this commit's rows readable."""
        snapshot = self.snapshot
        if snapshot.as_of is None:
            return END if direction > 0 else BEGINNING
        beyond = Span(edge) if direction > 0 else Span(stop=edge)
        losses = snapshot._store.losses.after(snapshot.as_of, self.track, beyond)
        gone = [it.span for it in losses if it.cause == "erase" and it.since <= snapshot.as_of]
        if direction > 0:
            return min((span.start for span in gone), default=END)
        return max((span.stop for span in gone), default=BEGINNING)


def _without_origins(rows: Rows) -> Rows:
    """Drops the columns that no summary uses, so that they are not copied."""
    return rows.replace(record=0, position=0, stream=0, from_commit=0, to_commit=END)


def _nth_last(time: Column, count: int) -> int | None:
    """Returns a time by counting distinct ones back from the last. None if there are too few."""
    times = distinct(time[-count:])
    times = times if len(times) == count else distinct(time)
    return int(times[-count]) if len(times) >= count else None
