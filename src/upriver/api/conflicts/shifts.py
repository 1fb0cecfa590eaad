"""Finds the shift in time that explains a dispute between two sides, if one does."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from upriver.api.conflicts.runs import Dispute, rivals_at
from upriver.engine.snapshot import Snapshot
from upriver.model.rows import Column, Rows
from upriver.model.spans import Span
from upriver.model.times import HOUR, MINUTE, format_duration
from upriver.model.wording import plural

_MOST_TRACKS = 12
_REACH = 26 * HOUR  # No two zones are further apart.
_FEWEST_MATCHES, _AGREEMENT = 3, 0.99
_MOST_SKIPPED = 12  # records, between the end of one side and the start of the other
_SETTING_TIME = 15 * MINUTE  # that a logger may miss while its clock is set


class ClockShift(NamedTuple):
    """How much later the second side must lie than it does, and what shows that."""

    shift: int
    evidence: str


class _Pair(NamedTuple):
    """The two sides' numbers in one channel, around the dispute's start."""

    channel: str
    first: Rows
    second: Rows


def second_start(snapshot: Snapshot, dispute: Dispute) -> int:
    """Returns the line at which a stream begins to repeat its own times."""
    found = (rivals_at(snapshot, track, times[:1]) for track, times in dispute.by_track.items())
    return min(int(rows.position[turns > 0].min()) for rows, turns in found)


def find_shift(snapshot: Snapshot, dispute: Dispute) -> ClockShift | None:
    if len(dispute.sides) != 2:
        return None
    times = dispute.times
    reach = max(_REACH, 10 * _interval(times))
    near = Span(int(times[0]), int(times[0])).widen(reach, 2 * reach)
    line = second_start(snapshot, dispute) if dispute.is_within_a_stream else None
    pairs = []
    for track in islice(dispute.by_track, _MOST_TRACKS):
        rows = snapshot.deliveries(track, near)
        rows = rows[~np.isnan(rows.value)]
        first, second = (rows[rows.stream == side.stream] for side in dispute.sides)
        if line is not None:
            first, second = first[first.position < line], second[second.position >= line]
        if len(first) and len(second):
            pairs.append(_Pair(snapshot.track(track).channel, first, second))
    if not pairs:
        return None
    if found := _same_readings(pairs) or _set_back(pairs):
        return found
    found = _set_back([_Pair(pair.channel, pair.second, pair.first) for pair in pairs])
    return found and found._replace(shift=-found.shift)


def _same_readings(pairs: list[_Pair]) -> ClockShift | None:
    """Finds a shift by which both sides hold the same readings, as two downloads of one logger."""
    steps = np.concatenate([_steps_between_equals(pair) for pair in pairs])
    shifts, counts = np.unique(steps[steps != 0], return_counts=True)
    if not len(shifts) or counts.max() < _FEWEST_MATCHES:
        return None
    shift, compared, equal = int(shifts[counts.argmax()]), 0, 0
    for _, first, second in pairs:
        _, ours, theirs = np.intersect1d(first.time, second.time + shift, return_indices=True)
        compared += len(ours)
        equal += int(np.count_nonzero(first.value[ours] == second.value[theirs]))
    if equal < _AGREEMENT * compared:
        return None
    return ClockShift(shift, f"they hold the same readings, {spoken(shift)} apart")


def _steps_between_equals(pair: _Pair) -> Column:
    """Returns how far apart the sides have each number that both have just once."""
    once = []
    for rows in (pair.first, pair.second):
        _, index, counts = np.unique(rows.value, return_index=True, return_counts=True)
        once.append(rows[index[counts == 1]])
    _, ours, theirs = np.intersect1d(once[0].value, once[1].value, return_indices=True)
    return once[0].time[ours] - once[1].time[theirs]


def _set_back(pairs: list[_Pair]) -> ClockShift | None:
    """Finds by how much the clock was set back, if the second side carries on from the first."""
    counter = next(filter(_counts_on, pairs), None)
    _, first, second = counter or max(pairs, key=lambda pair: len(pair.first) + len(pair.second))
    is_in_order = first.time[0] < second.time[0] and first.time[-1] < second.time[-1]
    if not (is_in_order and (interval := _interval(first.time))):
        return None
    records = int(second.value[0] - first.value[-1]) if counter else 1
    least = int(first.time[-1] - second.time[0]) + records * interval
    hours = -(-least // HOUR) * HOUR
    is_whole = hours - least <= min(max(2 * interval, _SETTING_TIME), HOUR // 2)
    shift = hours if is_whole else least
    if counter and least > 0:
        numbers = f"from {first.value[-1]:.0f} to {second.value[0]:.0f}"
        cause = f"{counter.channel} counts on {numbers} while the time steps back"
        return ClockShift(shift, f"{cause}, as if the clock was set back {spoken(shift)}")
    # Without a counter, only the hour of daylight saving is more than a guess.
    if is_whole and hours == HOUR and _mostly_differ(first, second):
        return ClockShift(shift, "their ends overlap as if the clock was set back 1 hour")
    return None


def _counts_on(pair: _Pair) -> bool:
    """Tells whether a channel numbers the rows, and runs on from one side into the other."""
    steps = np.diff(np.append(pair.first.value[-3:], pair.second.value[:3]))
    seam = min(len(pair.first), 3) - 1
    within = np.delete(steps, seam)
    return bool(len(within) > 1 and (within == 1).all() and 1 <= steps[seam] <= _MOST_SKIPPED)


def _mostly_differ(first: Rows, second: Rows) -> bool:
    _, ours, theirs = np.intersect1d(first.time, second.time, return_indices=True)
    differing = np.count_nonzero(first.value[ours] != second.value[theirs])
    return bool(differing >= max(2, len(ours) / 2))


def _interval(times: Column) -> int:
    return int(np.median(np.diff(times))) if len(times) > 1 else 0


def spoken(shift: int) -> str:
    """Returns the size of a shift in words."""
    for name, length in (("hour", HOUR), ("minute", MINUTE)):
        if shift % length == 0:
            return plural(abs(shift) // length, name)
    return format_duration(abs(shift))
