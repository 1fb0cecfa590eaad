"""What the end of one device's data shows. It holds until the data changes."""

from collections.abc import Iterator, Mapping
from itertools import tee
from math import inf
from typing import Any, NamedTuple

import numpy as np

from upriver.api.problems import episodes, recent
from upriver.api.problems.episodes import DEAD_AFTER, DEAD_FOR, Episode
from upriver.api.problems.recent import LATE_FILE, LATE_MESSAGE, MISSED_ROWS, TrackEnd
from upriver.api.problems.thresholds import Threshold
from upriver.engine.snapshot import Snapshot
from upriver.model.cadence import gaps_in
from upriver.model.errors import InputError
from upriver.model.records import BY_HAND
from upriver.model.rows import NO_ROWS, Rows
from upriver.model.rules import matches
from upriver.model.spans import BEGINNING, END, Span, without
from upriver.model.times import DAY, SECOND

LONG_AGO = 7 * DAY

_LISTED_GAPS = 3
_MISSED_PAUSES = 2
_FIRST_LOOK = 64  # rows, about


class ChannelTrouble(NamedTuple):
    """An episode of one channel."""

    kind: str  # check, threshold or no_values
    channel: str
    threshold: str | None
    unit: str | None
    episode: Episode


class TrackPace(NamedTuple):
    """How a track goes on if all is well: its stream, last time, step and range of values."""

    number: int
    stream: int
    last: int
    step: float
    low: float
    high: float


class DeviceFacts(NamedTuple):
    """The end of one device's data. Times are of rows that are not in the future."""

    start: int  # of the last days, in which gaps and conflicts are looked for
    last: int
    last_read: int  # `last`, when all of this was last worked out from the rows
    step: float  # between rows; 0 if there is only one
    pause: int  # that is usual, if its rows are irregular
    channels: int
    stream: int | None  # that its latest rows came from
    collector: str | None
    is_live: bool
    is_own_file: bool  # That stream holds this device alone.
    came_late: bool  # A person loaded it when it was already old.
    first_stored: int | None  # when a feed first gave it a reading, if its readings are long past
    ahead: int | None  # the time of its last row in the future
    holds: Span  # the present times for which this is right, as they decide what the future is
    gap_count: int
    gaps: list[tuple[int, int, list[str]]]  # the longest few, and the newest, in time order
    conflicts: list[tuple[str, int, int, int]]  # a channel, how many times, the first and the last
    troubles: list[ChannelTrouble]
    thresholds: dict[str, str | None]  # those that select a channel, and why one does not fit
    paces: list[TrackPace]

    @property
    def due(self) -> int:
        """When it counts as silent."""
        least = LATE_MESSAGE if self.is_live else LATE_FILE
        return self.last + int(max(MISSED_ROWS * self.step, _MISSED_PAUSES * self.pause, least))

    @classmethod
    def from_json(cls, fields: list[Any]) -> "DeviceFacts":
        facts = cls(*fields)
        troubles = [ChannelTrouble._make((*t[:-1], Episode(*t[-1]))) for t in facts.troubles]
        paces = [*map(TrackPace._make, facts.paces)]
        return facts._replace(holds=Span(*facts.holds), troubles=troubles, paces=paces)


def read_facts(
    snapshot: Snapshot,
    device: str,
    now: int,
    thresholds: Mapping[str, Threshold],
    before: DeviceFacts | None,
    changed: Mapping[int, int],
) -> DeviceFacts | None:
    """Reads a device's last days. Returns None if it has no rows.

    `changed` has the time from which each track has changed since the facts `before`.
    """
    ends = recent.track_ends(snapshot, device, now)
    if not (shown := recent.headline(snapshot, ends)):
        return None
    # At midnight a logger's daily table ends with its hourly one, which sets the pace.
    newest = max((rows for _, rows in shown), key=lambda rows: (rows.span.stop, len(rows)))
    step = recent.usual_step(newest)
    channels = _ChannelReview(snapshot, ends, shown, step, thresholds)
    last = max(newest.span.stop - 1, *(pace.last for pace in channels.paces))
    span = Span(newest.span.start, last + 1)

    feeding = max((end for end in ends if end.extent), key=lambda end: end.stop, default=None)
    stream = snapshot.stream(feeding.extent.stream) if feeding and feeding.extent else None
    is_live, came_late, first_stored = bool(stream and stream.format), False, None
    if stream and stream.collector in BY_HAND:
        came_late = snapshot.record(stream.last_record).arrival > last + LATE_FILE
    if is_live and last < now - LONG_AGO:
        first_stored = snapshot.commit_time(min(e.commit for e in snapshot.device_extents(device)))
    next_ahead = min((int(end.ahead.time[0]) for end in ends if end.ahead), default=END)
    gap_count, gaps = _gaps(snapshot, shown, step)
    return DeviceFacts(
        start=span.start,
        last=last,
        last_read=last,
        step=step,
        pause=recent.usual_pause(newest),
        channels=len({end.track.channel for end in ends}),
        stream=stream.id if stream else None,
        collector=stream.collector if stream else None,
        is_live=is_live,
        is_own_file=bool(stream and stream.device == device),
        came_late=came_late,
        first_stored=first_stored,
        ahead=recent.last_time_ahead(ends),
        holds=Span(min(last - LATE_MESSAGE, now), next_ahead - LATE_MESSAGE),
        gap_count=gap_count,
        gaps=gaps,
        conflicts=[*_conflicts(snapshot, ends, span, before, changed)],
        troubles=channels.troubles,
        thresholds=channels.thresholds,
        paces=channels.paces,
    )


def _conflicts(
    snapshot: Snapshot,
    ends: list[TrackEnd],
    span: Span,
    before: DeviceFacts | None,
    changed: Mapping[int, int],
) -> Iterator[tuple[str, int, int, int]]:
    """Finds each track's conflicts. A range that had none is not read again until it changes."""
    for end in ends:
        channel, unread = end.track.channel, [span]
        if before and all(channel != name for name, *_ in before.conflicts):
            stop = min(before.last_read + 1, changed.get(end.number, END))
            unread = without(unread, [Span(before.start, stop)])
        if times := [time for part in unread for time in snapshot.conflict_times(end.number, part)]:
            yield channel, len(times), min(times), max(times)


def _gaps(
    snapshot: Snapshot, shown: list[tuple[TrackEnd, Rows]], step: float
) -> tuple[int, list[tuple[int, int, list[str]]]]:
    """Counts the gaps in some rows, with any that began before them, and picks a few."""
    gaps: dict[tuple[int, int], list[str]] = {}
    for end, rows in shown:
        if rows.has_text:
            continue
        start = rows.span.start
        just_before = Span(start - 2 * int(step), start)
        is_continued = snapshot.deliveries(end.number, just_before) or not end.extent
        earlier = NO_ROWS if is_continued else snapshot.latest_row(end.number, start)
        for after, before in gaps_in(np.concatenate([earlier.time, rows.time])).tolist():
            gaps.setdefault((after, before), []).append(end.track.channel)
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_LISTED_GAPS]
    return len(gaps), [(*gap, gaps[gap]) for gap in sorted({*longest, *sorted(gaps)[-1:]})]


class _ChannelReview:
    """Looks at the last rows of every track of a device."""

    def __init__(
        self,
        snapshot: Snapshot,
        ends: list[TrackEnd],
        shown: list[tuple[TrackEnd, Rows]],
        step: float,
        thresholds: Mapping[str, Threshold],
    ) -> None:
        self.troubles: list[ChannelTrouble] = []
        self.thresholds: dict[str, str | None] = {}
        self.paces: list[TrackPace] = []
        self._snapshot, self._limits = snapshot, thresholds
        self._read = {end.number: rows for end, rows in shown}
        # Other channels may be slower. But a minute of a very fast one would be too many rows.
        slow_step = min(SECOND, _FIRST_LOOK * step) or SECOND
        self._length = int(_FIRST_LOOK * max(step, slow_step))
        self._stop = max(end.stop for end in ends)
        self._channel_stops = {e.track.channel: e.stop for e in sorted(ends, key=lambda e: e.stop)}
        for end in ends:
            if end.stop > BEGINNING:
                self._review(end)

    def _windows(self, end: TrackEnd) -> Iterator[Rows]:
        if rows := self._read.get(end.number):
            yield rows
        for longer in recent.longer_and_longer(self._snapshot, end, self._length):
            if not rows or len(longer) > len(rows):
                yield longer

    def _review(self, end: TrackEnd) -> None:
        track, snapshot = end.track, self._snapshot
        chosen = {
            name: threshold
            for name, threshold in self._limits.items()
            if matches(threshold.device, track.device) and matches(threshold.channel, track.channel)
        }
        windows = [*tee(self._windows(end), 3 + len(chosen))]
        if (rows := next(windows.pop(), None)) is None:
            return
        last, step = int(rows.time[-1]), recent.usual_step(rows)
        low, high = -inf, inf
        # Once a backup instrument has taken over, the silent one's last values say nothing.
        is_relieved = self._channel_stops[track.channel] > last + 1 + MISSED_ROWS * max(
            step, SECOND
        )
        has_values = not np.isnan(rows.value).all() or snapshot.has_numbers(end.number)
        if has_values and not is_relieved:
            self._add("check", end, episodes.failing_check(windows.pop()))
            self._add("no_values", end, episodes.without_values(windows.pop()))
            self._add("no_values", end, self._stopped(end, rows, step))
        for name, threshold in chosen.items():
            self.thresholds.setdefault(name, None)
            if is_relieved or not has_values:
                continue
            unit = snapshot.channel_of(end.number).unit
            try:
                limits = threshold.limits_in(unit)
            except InputError as error:
                self.thresholds[name] = f"{track.device} {track.channel} {error}"
                continue
            low, high = max(low, limits.low), min(high, limits.high)
            found = episodes.beyond_limits(windows.pop(), limits, threshold.clear_after)
            if found and found.value is not None:
                found = found._replace(value=threshold.shown(found.value, unit))
            self._add("threshold", end, found, name, threshold.unit)
        self.paces.append(TrackPace(end.number, int(rows.stream[-1]), last, step, low, high))

    def _stopped(self, end: TrackEnd, rows: Rows, step: float) -> Episode | None:
        """Finds a regular channel that has stopped while its device goes on.

        Channels with a source are left out: a boat's instruments are switched off every day.
        """
        silence = self._stop - rows.span.stop
        if end.track.source or not end.extent or not DEAD_AFTER <= silence <= DEAD_FOR:
            return None
        steps = np.diff(rows.time[-recent.FEWEST_ROWS :])
        is_regular = len(rows) >= recent.FEWEST_ROWS and steps.max() <= MISSED_ROWS * step
        if not is_regular or silence <= MISSED_ROWS * step:
            return None
        return Episode(int(rows.time[-1]), self._stop - 1, None, "")

    def _add(
        self,
        kind: str,
        end: TrackEnd,
        episode: Episode | None,
        threshold: str | None = None,
        unit: str | None = None,
    ) -> None:
        if episode:
            unit = unit or self._snapshot.channel_of(end.number).unit
            self.troubles.append(ChannelTrouble(kind, end.track.channel, threshold, unit, episode))
