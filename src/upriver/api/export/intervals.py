"""Finds how long the intervals are that a logger sums up, from the times that it wrote."""

import numpy as np
from numpy.typing import NDArray

from upriver.model.meaning import Stamp

Times = NDArray[np.int64]

_STEADY = 3  # equal steps in a row, which a few gaps will not imitate


class IntervalLengths:
    """The lengths of a series' intervals. Gaps do not count, and the length may change."""

    def __init__(self) -> None:
        self._runs: list[list[int]] = []  # the first time, the last time and the step of each
        self._recent: Times = np.empty(0, np.int64)
        self._shortest = 0

    def add(self, times: Times) -> None:
        """Takes the next times, in order."""
        times = np.unique(np.concatenate([self._recent, times]))
        steps, self._recent = np.diff(times), times[-_STEADY:]
        if len(steps):
            self._shortest = min(self._shortest or int(steps[0]), int(steps.min()))
        if len(steps) < _STEADY:
            return
        windows = np.lib.stride_tricks.sliding_window_view(steps, _STEADY)
        steady = np.flatnonzero((windows == windows[:, :1]).all(axis=1))
        for run in filter(len, np.split(steady, np.flatnonzero(np.diff(steps[steady])) + 1)):
            first, last, step = (
                int(times[run[0]]),
                int(times[run[-1] + _STEADY]),
                int(steps[run[0]]),
            )
            if self._runs and self._runs[-1][2] == step:
                self._runs[-1][1] = last
            else:
                self._runs.append([first, last, step])

    @property
    def steps(self) -> list[int]:
        """The lengths, in the order in which they held. It is empty if there is only one time."""
        return [step for _, _, step in self._runs] or [self._shortest] * bool(self._shortest)

    def lengths(self, times: Times, stamp: Stamp) -> Times:
        """Returns the length of the interval that each time ends or starts."""
        if not self._runs:
            return np.full(len(times), self._shortest)
        firsts, lasts, steps = np.array(self._runs).T
        run = (
            lasts.searchsorted(times) if stamp == "end" else firsts.searchsorted(times, "right") - 1
        )
        return np.asarray(steps.take(run, mode="clip"))

    def agrees_with(self, other: "IntervalLengths", stamp: Stamp) -> bool:
        """Tells whether another series gives this one's times the same lengths."""
        ends = np.array([time for run in self._runs for time in run[:2]] or self._recent, np.int64)
        return not self.steps or bool(
            (self.lengths(ends, stamp) == other.lengths(ends, stamp)).all()
        )
