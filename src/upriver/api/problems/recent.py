"""Reads the end of a device's data, in a time that does not depend on how much came before."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from upriver import registries
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import thinning
from upriver.model import times
from upriver.model.extents import StreamExtent
from upriver.model.readings import LEVELS, Flag, Track
from upriver.model.registry import Hooks
from upriver.model.rows import NO_ROWS, Rows
from upriver.model.spans import ALWAYS, BEGINNING, Span

MISSED_ROWS = 3
# Files come in batches, often daily, so their newest row is older than a message.
LATE_FILE, LATE_MESSAGE = 2 * times.DAY, 10 * times.MINUTE
FEWEST_ROWS = 12
LONGEST_LOOK = 2**16  # rows

_WEEK, _YEAR = 7 * times.DAY, 366 * times.DAY
_MOST_ROWS, _FIRST_ROWS = 20_000, 2**12
_IRREGULAR = 0.2  # the share of steps that are far from the usual one
_SHOWN = 4
_LEAST = 2  # prominence
_HEADLINES = Hooks[re.Pattern[str]](registries.HEADLINE_CHANNELS)
_HOUSEKEEPING = re.compile(
    r"^((\w+\.)?record|#|line|index|runtime|heap|sms_counter|(sample_)?interval)$"
    r"|batt|^p(anel)?_?temp|gnss|rssi|snr|variation|datetime",
    re.I,
)


@dataclass
class TrackEnd:
    """A track, and where its rows end at the latest. Rows dated in the future do not count."""

    track: Track
    number: int
    stop: int
    extent: StreamExtent | None  # of its newest stream
    ahead: Rows = NO_ROWS  # those future rows


def prominence(channel: str) -> int:
    """Ranks a channel: lower for one that says more about its device."""
    if any(pattern.search(channel) for pattern in _HEADLINES):
        return 0
    return _LEAST if _HOUSEKEEPING.search(channel) else 1


def track_ends(snapshot: Snapshot, device: str, now: int) -> list[TrackEnd]:
    """Finds where each track ends. A device that has only future rows ends with those."""
    ends, hint = list[TrackEnd](), BEGINNING
    for track, number in snapshot.tracks(device).items():
        extent = snapshot.last_stream_extent(number)
        # The file that came last is mostly the newest, so few slices end later than it does.
        # A derived track has no file, and mostly ends where its neighbour does.
        hint = extent.stop - 1 if extent else hint
        for later in (Span(hint), ALWAYS):
            if stops := [e.stop for lv in LEVELS for e in snapshot.extents(number, lv, later)]:
                ends.append(TrackEnd(track, number, max(stops), extent))
                break
    future, present = Span(now + LATE_MESSAGE), []
    for end in ends:
        if end.stop <= future.start:
            present.append(end)
            continue
        end.ahead = next(snapshot.scan(end.number, "corrected", future), NO_ROWS)
        day = snapshot.rows(end.number, "corrected", Span(now - times.HOUR, future.start))
        if last := day or snapshot.latest_row(end.number, future.start):
            present.append(TrackEnd(end.track, end.number, last.span.stop, end.extent, end.ahead))
        else:
            present.append(TrackEnd(end.track, end.number, BEGINNING, end.extent, end.ahead))
    return present if any(end.stop > BEGINNING for end in present) else ends


def last_time_ahead(ends: list[TrackEnd]) -> int | None:
    """Returns the time of the last future row that nobody has masked."""
    unmasked = (end.ahead.time[end.ahead.flag != Flag.MISSING.value] for end in ends)
    return max((int(time[-1]) for time in unmasked if len(time)), default=None)


def headline(snapshot: Snapshot, ends: list[TrackEnd]) -> list[tuple[TrackEnd, Rows]]:
    """Picks a few channels with their recent rows: first those still heard that hold numbers.

    Of a channel's sources it takes the first, unless another has carried on without it.
    """
    newest = max((end.stop for end in ends), default=0)

    def rank(end: TrackEnd) -> tuple[bool, bool, bool, int, int]:
        is_silent = end.stop < newest - times.HOUR
        weight, is_text = prominence(end.track.channel), snapshot.has_text(end.number)
        column = end.extent.position if end.extent else 0
        return is_silent, weight == _LEAST, is_text, weight, column

    shown: dict[str, tuple[TrackEnd, Rows]] = {}
    for end in sorted((end for end in ends if end.stop > BEGINNING), key=rank):
        if (name := end.track.channel) in shown:
            first = shown[name][1]
            is_wanted = end.stop > first.span.stop + MISSED_ROWS * usual_step(first)
        else:
            is_filler = prominence(name) == _LEAST and len(shown) > 1
            is_wanted = len(shown) < _SHOWN and not is_filler
        if is_wanted and (rows := _last_week(snapshot, end)):
            shown[name] = end, rows
    return list(shown.values())


def usual_step(rows: Rows) -> float:
    return thinning.usual_step(np.diff(rows.time))


def usual_pause(rows: Rows) -> int:
    """Returns how long a sensor that reports on change may keep quiet. It is 0 for a regular one.

    That is its second longest step, since the longest may have been an outage.
    """
    steps, usual = np.diff(rows.time), usual_step(rows)
    if len(steps) < 2 or np.mean((steps < usual / 2) | (steps > 2 * usual)) < _IRREGULAR:
        return 0
    return int(np.partition(steps, -2)[-2])


def longer_and_longer(snapshot: Snapshot, end: TrackEnd, length: int) -> Iterator[Rows]:
    """Yields ever more of a track's last rows, until it has all, or `LONGEST_LOOK` of them."""
    rows, span = NO_ROWS, Span(end.stop - length, end.stop)
    *_, span = snapshot.windows_of(end.number, span, _FIRST_ROWS)
    while True:
        if part := snapshot.rows(end.number, "corrected", span):
            yield (rows := Rows.concat([part, rows]))
        stop = span.start
        if not part:
            earlier = snapshot.extents(end.number, None, Span(stop=stop))
            stop = min(stop, max((extent.stop for extent in earlier), default=BEGINNING))
        if len(rows) >= LONGEST_LOOK or stop <= BEGINNING:
            return
        length *= 8
        *_, span = snapshot.windows_of(
            end.number, Span(stop - length, stop).clip(ALWAYS), LONGEST_LOOK
        )


def _last_week(snapshot: Snapshot, end: TrackEnd) -> Rows:
    def read(stop: int, length: int) -> Rows:
        extents = snapshot.extents(end.number, None, Span(stop - length, stop))
        if sum(extent.rows for extent in extents) > _MOST_ROWS:
            largest = max(extents, key=lambda extent: extent.rows)
            length = min(length, (largest.stop - largest.start) * _MOST_ROWS // largest.rows + 1)
        return snapshot.rows(end.number, "corrected", Span(stop - length, stop))

    def ending(stop: int) -> Rows:
        week = read(stop, _WEEK)
        return week if len(week) >= FEWEST_ROWS else read(stop, _YEAR)[-FEWEST_ROWS:]

    rows = ending(end.stop)
    if len(rows) and rows.span.stop == end.stop:
        return rows
    last = rows or snapshot.latest_row(end.number, end.stop)  # Later rows were withdrawn.
    return ending(last.span.stop) if last else NO_ROWS
