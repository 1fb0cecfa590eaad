"""The arithmetic of gap filling: which rows are absent, interpolation, and regression."""

import math
from typing import NamedTuple

import numpy as np

from upriver.correct.samples import Booleans, Floats, Indices, Times
from upriver.model.cadence import cadence
from upriver.model.spans import Span

MOST_ABSENT_ROWS = 10**6  # in one gap
FEWEST_PAIRS = 3
_NEIGHBOURS = 16  # on each side


class Scale(NamedTuple):
    """What kind of numbers a channel holds, as far as estimates must care."""

    circle: float | None = None  # one turn, if they are directions
    is_signed: bool | None = None  # whether those run from -180° to 180°; None if only values tell
    is_total: bool = False


class Fit(NamedTuple):
    """A straight line through pairs of values."""

    slope: float
    intercept: float
    pairs: int
    r_squared: float  # for directions, the square of the mean resultant length of the residuals

    @property
    def is_weak(self) -> bool:
        """Whether it explains less than half of how the values vary."""
        return round(self.r_squared, 9) < 0.5


class Schedule(NamedTuple):
    """The times at which a logger wrote, and how long after each the next row was due."""

    starts: Times
    ends: Times  # later than the start only for a burst of readings
    intervals: Times  # 0 where readings follow no schedule

    @classmethod
    def of(cls, time: Times, interval: int | None) -> "Schedule":
        """Finds the schedule of some rows in time order. There must be at least one."""
        if interval:
            return cls(time, time, np.full(len(time), interval))
        time = time[np.append(True, time[1:] > time[:-1])]
        found = cadence(time)
        starts, ends = time[found.firsts], time[np.append(found.firsts[1:] - 1, -1)]
        intervals = np.where(found.is_event, 0, found.stands).astype(np.int64)
        # Those that would add rows must be the pace of the rows around them. Bursts have shown it.
        adds_rows = np.append(intervals[:-1] < np.diff(starts), True) | (found.firsts == 0)
        doubted = np.flatnonzero(adds_rows & (starts == ends))
        intervals[doubted] *= _are_kept(intervals[doubted], found.firsts[doubted], np.diff(time))
        return cls(starts, ends, intervals)

    def absent(self, span: Span, longest: int | None) -> Times:
        """Returns the times in a range at which rows were due, between two rows that came.

        They keep the earlier row's pace, and stop half an interval short of the later.
        """
        starts, intervals, resumes = self.starts[:-1], self.intervals[:-1], self.starts[1:]
        lasts = resumes - intervals // 2 - 1
        is_gap = (intervals > 0) & (starts + intervals <= lasts)
        is_gap &= (starts < span.stop) & (resumes > span.start)
        if longest is not None:
            is_gap &= resumes - self.ends[:-1] <= longest
        starts, intervals = starts[is_gap], intervals[is_gap]
        counts = np.minimum((lasts[is_gap] - starts) // intervals, MOST_ABSENT_ROWS)
        nth = 1 + np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        due: Times = np.repeat(starts, counts) + nth * np.repeat(intervals, counts)
        return due

    def before_first(self, since: int) -> Times:
        """Returns the times, from one on, at which rows would have been due before the first."""
        first, interval = int(self.starts[0]), int(self.intervals[0])
        return first - interval * _counting(first - since, interval)[::-1]

    def after_last(self, until: int) -> Times:
        """Returns the times, before one, at which rows were due after the last."""
        last, interval = int(self.starts[-1]), int(self.intervals[-1])
        return last + interval * _counting(until - 1 - last, interval)


def _are_kept(intervals: Times, places: Indices, steps: Times) -> Booleans:
    """Tells whether a third of the steps around each place are about as long as its interval."""
    if not len(steps):
        return np.zeros(len(places), np.bool_)
    around = places[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    is_inside = (around >= 0) & (around < len(steps))
    is_near = np.abs(steps.take(around, mode="clip") - intervals[:, None]) <= intervals[:, None] / 4
    return np.asarray(3 * (is_inside & is_near).sum(axis=1) >= is_inside.sum(axis=1))


def _counting(length: int, interval: int) -> Times:
    return np.arange(1, min(length // interval, MOST_ABSENT_ROWS) + 1 if interval else 1)


def interpolate(share: Floats, before: Floats, after: Floats, scale: Scale) -> Floats:
    """Returns the values that lie some share of the way from one to another.

    Directions turn the shorter way. Between opposite ones there is none, and the result is NaN.
    """
    change = after - before
    if not (circle := scale.circle):
        return before + share * change
    turn = (change + circle / 2) % circle - circle / 2
    turn[turn == -circle / 2] = np.nan
    return wrapped(before + share * turn, scale, (before < 0) | (after < 0))


def wrapped(values: Floats, scale: Scale, are_signed: Booleans) -> Floats:
    """Brings directions into their channel's range. If that is unknown, `are_signed` tells it."""
    if not (circle := scale.circle):
        return values
    lowest = -circle / 2 * (are_signed if scale.is_signed is None else scale.is_signed)
    return np.asarray(values - circle * np.floor((values - lowest) / circle))


def regress(x: Floats, y: Floats, scale: Scale) -> Fit | None:
    """Fits y to x by least squares. Returns None if the pairs do not settle a line.

    Totals get the ratio of their sums, so that no rain there means none here. Directions get the
    mean angle between them. Sums are exact, so that a fit has the same bits on any machine.
    """
    if len(x) < FEWEST_PAIRS:
        return None
    if scale.circle:
        turn = (y - x) * (math.tau / scale.circle)
        east, north = _mean(np.sin(turn)), _mean(np.cos(turn))
        angle = math.atan2(east, north) * scale.circle / math.tau
        return Fit(1.0, angle, len(x), east**2 + north**2)
    mean_x, mean_y = _mean(x), _mean(y)
    if scale.is_total:
        if not mean_x:
            return None
        slope, intercept = mean_y / mean_x, 0.0
    else:
        if x.min() == x.max():
            return None
        slope = _mean((x - mean_x) * (y - mean_y)) / _mean((x - mean_x) ** 2)
        intercept = mean_y - slope * mean_x
    unexplained, variance = _mean((y - intercept - slope * x) ** 2), _mean((y - mean_y) ** 2)
    return Fit(slope, intercept, len(x), 1 - unexplained / variance if variance else 1.0)


def _mean(values: Floats) -> float:
    return math.fsum(values.tolist()) / len(values)
