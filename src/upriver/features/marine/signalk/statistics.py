"""Computes one value for each period of a range. Missing and failed values are left out."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from math import atan2, cos, isfinite, nan, pi, sin, tau
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from upriver.api.aggregates import periods as aggregates
from upriver.api.aggregates.statistics import Finished, statistic
from upriver.api.aggregates.totals import Totals
from upriver.api.aggregates.tracks import by_period, whole_periods
from upriver.engine.summaries import tables
from upriver.engine.summaries.cache import Summaries
from upriver.engine.summaries.reader import TrackReader
from upriver.features.marine.deltas import json_values
from upriver.model.meaning import Meaning
from upriver.model.rows import Column, Rows
from upriver.model.spans import Span

Scan = Callable[[], Iterable[Rows]]
"""Goes through the rows in time order, a part at a time."""

# Which of a period's rows, given how many it has.
PICKS: dict[str, Callable[[Column], Column]] = {
    "first": np.zeros_like,
    "last": lambda counts: counts - 1,
    "middle_index": lambda counts: counts // 2,
}
# Each is the mean of these statistics.
SUMMARIES = {"average": ["mean"], "min": ["min"], "max": ["max"], "mid": ["min", "max"]}

_CANCELLED = 1e-9  # Opposite directions have no mean, though rounding leaves a little.


class AnswerPeriods(NamedTuple):
    """Equal periods that follow each other."""

    start: int
    length: int
    number: int

    def of(self, time: Column) -> Column:
        """Returns the index of each time's period."""
        # Unsigned, since three centuries of nanoseconds overflow a signed difference.
        since = time.astype(np.uint64) - np.uint64(self.start % 2**64)
        return (since // np.uint64(self.length)).astype(np.intp)


def pick(scan: Scan, periods: AnswerPeriods, method: str) -> list[Any]:
    """Returns each period's first, last or middle value, which may be text or an object."""
    counts = np.zeros(periods.number, np.int64)
    for rows in _usable(scan):
        counts += np.bincount(periods.of(rows.time), minlength=periods.number)
    wanted = (counts.cumsum() - counts + PICKS[method](counts))[counts > 0]
    values: list[Any] = [None] * periods.number
    for rows in _usable(scan):
        chosen = rows[wanted[(wanted >= 0) & (wanted < len(rows))]]
        for period, text in zip(periods.of(chosen.time).tolist(), json_values(chosen), strict=True):
            values[period] = json.loads(text)
        wanted = wanted - len(rows)
    return values


def summarise(
    readers: Iterable[TrackReader],
    span: Span,
    periods: AnswerPeriods,
    method: str,
    turn: float | None,
) -> list[float | None]:
    """Returns a statistic of each period, as a query computes it but over all sources together.

    `turn` is a full circle, if the values are angles.
    """
    # The protocol lets any path be averaged, so its kind does not count.
    meaning = Meaning("rad" if turn == tau else None, is_direction=bool(turn))
    chosen = [statistic(name, meaning) for name in SUMMARIES[method]]
    grid = aggregates.Periods(periods.length, "ns", anchor=periods.start)
    totals = Totals(grid, reduce(or_, (each.needs for each in chosen)), turn=meaning.full_circle)
    # Each request has periods of its own, which are not worth keeping.
    sources = (totals.summarise(Summaries(reader, is_kept=False), span, None) for reader in readers)
    found = np.full(periods.number, nan)
    if entries := tables.concat(t for source in sources for t in whole_periods(source, grid)):
        finished = Finished(table := by_period(entries), meaning, span, {})
        with np.errstate(all="ignore"):
            values = sum(each.formula(finished) / len(chosen) for each in chosen)
        found[periods.of(table["start"])] = values
    return [value if isfinite(value) else None for value in found.tolist()]


def moving_average(values: list[float], samples: float) -> list[float]:
    """Returns the mean of each value and those before it, over fewer samples at the start."""
    totals = np.concatenate([[0], np.cumsum(values)])
    stops = np.arange(1, len(totals))
    starts = np.maximum(stops - int(samples), 0)
    means: list[float] = ((totals[stops] - totals[starts]) / (stops - starts)).tolist()
    return means


def exponential_average(values: list[float], alpha: float) -> list[float]:
    means = values[:1]
    for value in values[1:]:
        means.append(alpha * value + (1 - alpha) * means[-1])
    return means


SMOOTHINGS = {"sma": moving_average, "ema": exponential_average}


def smooth(
    values: list[float | None], method: str, parameter: float, turn: float | None
) -> list[float | None]:
    """Smooths the periods' values. A gap stays a gap, and does not count as a sample."""
    known, average = [value for value in values if value is not None], SMOOTHINGS[method]
    means: Iterator[float | None]
    if turn:
        signed = any(value < 0 for value in known)
        east, north = (average([f(v * tau / turn) for v in known], parameter) for f in (sin, cos))
        means = (_direction(*mean, turn, signed) for mean in zip(east, north, strict=True))
    else:
        means = (mean if isfinite(mean) else None for mean in average(known, parameter))
    return [None if value is None else next(means) for value in values]


def _direction(east: float, north: float, turn: float, signed: bool) -> float | None:
    """Returns a vector's direction: from minus half a turn if `signed`, otherwise from 0."""
    if not abs(east) + abs(north) > _CANCELLED:
        return None
    # A mean a rounding error west of north is north, and not a full turn.
    angle = atan2(east if abs(east) > 1e-12 else 0.0, north) * (turn / 2 / pi)
    return angle if signed else angle % turn


def _usable(scan: Scan) -> Iterator[Rows]:
    return (rows[rows.are_measurements()] for rows in scan())
