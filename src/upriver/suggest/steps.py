"""Lasting changes of level, and the drift or offset that would close each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from upriver.model.spans import Span
from upriver.model.times import DAY, HOUR, rough_duration
from upriver.suggest.excursions import jumps
from upriver.suggest.findings import Cause, Finding
from upriver.suggest.quantities import LEVEL, TEMPERATURE
from upriver.suggest.series import Series, rounded
from upriver.suggest.visits import Visit

_WINDOW, _FEWEST_ROWS = 2 * HOUR, 4  # of the line on each side
_OTHER_DAYS = [day for day in range(-7, 8) if day]
_CLEAR, _CLEAR_UNEXPECTED = 4, 10  # times what the same hour does on other days
_SMALLEST = 4  # times the resolution
_MOST_TRIED = 400  # jumps, away from visits
_BETWEEN_VISITS = 4 * DAY
_RECESSION = 3 * DAY
_SEASON = 90 * DAY


@dataclass(frozen=True)
class LevelChange:
    """A lasting change of level across a short range."""

    span: Span
    size: float
    strength: float
    visit: Visit | None

    def words(self, series: Series) -> str:
        size = series.amount(abs(self.size), 2)
        return f"steps {'up' if self.size > 0 else 'down'} by {size}"


class _Change(NamedTuple):
    size: float
    scatter: float  # of the same measure on other days

    @property
    def clarity(self) -> float:
        return abs(self.size) / self.scatter


def find_steps(series: Series, visits: Sequence[Visit]) -> list[LevelChange]:
    """Finds the steps at visits, and those elsewhere that are plain without one."""
    visits = [visit for visit in visits if series.name in visit.channels]
    if len(visits) > max((series.time[-1] - series.time[0]) / _BETWEEN_VISITS, 2):
        visits = []  # Nobody calls that often: they are a loose wire's doing.
    steps = [step for visit in visits if (step := _step(series, visit.span, visit))]
    # Fronts and internal waves make true steps of temperature.
    tried = [visit.span.widen(_WINDOW, _WINDOW) for visit in visits]
    found = jumps(series) if series.quantity is not TEMPERATURE else {}
    for row in sorted(nlargest(_MOST_TRIED, found, key=found.__getitem__)):
        span = Span(int(series.time[row - 1]) + 1, int(series.time[row]))
        if not any(span.overlaps(other) for other in tried) and (step := _step(series, span, None)):
            steps.append(step)
            tried.append(span.widen(_WINDOW, _WINDOW))
    return sorted(steps, key=lambda step: step.span)


def _step(series: Series, span: Span, visit: Visit | None) -> LevelChange | None:
    """Measures a step at once, after the sensor has settled, and over a whole day."""
    window = max(_WINDOW, _FEWEST_ROWS * series.interval)
    at_once = _against_other_days(series, span, partial(_break, window=window))
    if not at_once or abs(at_once.size) < _SMALLEST * series.resolution:
        return None
    is_expected = visit is not None and series.quantity is not TEMPERATURE
    needed = _CLEAR if is_expected else _CLEAR_UNEXPECTED
    if at_once.clarity < needed or _roughness(series, span, window) > abs(at_once.size) / 4:
        return None
    later = span.widen(0, window // 2)
    settled = _against_other_days(series, later, partial(_break, window=window))
    if not settled or settled.clarity < needed / 2:
        return None
    size = settled.size
    if daily := _against_other_days(series, span, _daily_change):
        if not is_expected and daily.clarity < _CLEAR:
            return None
        # A pH electrode takes hours to settle, and a storm passes.
        size = float(np.clip(size, daily.size - 2 * daily.scatter, daily.size + 2 * daily.scatter))
    if not 1 / 3 < size / at_once.size < 3 or abs(size) < _SMALLEST * series.resolution:
        return None
    if series.quantity.drifts and abs(size) > abs(np.median(series.value)):
        return None  # No sensor drifts by all that it measures.
    return LevelChange(span, size, at_once.clarity / needed, visit)


def _against_other_days(
    series: Series, span: Span, measure: Callable[[Series, Span], float | None]
) -> _Change | None:
    """Measures a change across a range, less what the same hour does on the days around."""
    if (size := measure(series, span)) is None:
        return None
    others = (measure(series, span.widen(-day * DAY, day * DAY)) for day in _OTHER_DAYS)
    usual = np.array([found for found in others if found is not None])
    if len(usual) < 3:
        return None
    middle = float(np.median(usual))
    scatter = 1.5 * float(np.median(np.abs(usual - middle)))
    return _Change(size - middle, max(scatter, series.resolution))


def _sides(series: Series, span: Span, window: int) -> list[slice]:
    """Returns the rows before and after a range, or nothing if either side has too few."""
    before, after = Span(span.start - window, span.start), Span(span.stop, span.stop + window)
    sides = [series.rows_in(before), series.rows_in(after)]
    fewest = max(_FEWEST_ROWS - 1, window // series.interval // 2)
    return sides if all(rows.stop - rows.start >= fewest for rows in sides) else []


def _daily_change(series: Series, span: Span) -> float | None:
    """Returns how far the day after a range lies above the day before it."""
    levels = [float(np.median(series.value[rows])) for rows in _sides(series, span, DAY)]
    return levels[1] - levels[0] if levels else None


def _roughness(series: Series, span: Span, window: int) -> float:
    """Returns how much the values on the rougher side of a range bend from row to row."""
    bends = (np.abs(np.diff(series.value[rows], 2)) for rows in _sides(series, span, window))
    return max(float(np.median(each)) for each in bends)


def _break(series: Series, span: Span, window: int) -> float | None:
    """Fits one slope to the values on both sides of a range, and returns the break between them."""
    if not (sides := _sides(series, span, window)):
        return None
    hours = [(series.time[rows] - span.start) / HOUR for rows in sides]
    values = [series.value[rows] for rows in sides]
    centred = np.concatenate([each - each.mean() for each in hours])
    slope = centred @ np.concatenate(values) / (centred @ centred)
    before, after = (np.median(y - slope * x) for x, y in zip(hours, values, strict=True))
    return float(after - before)


def corrections(
    series: Series, steps: list[LevelChange], visits: Sequence[Visit]
) -> Iterator[Finding]:
    """Pairs steps that cancel into offsets, and closes the others that a person made."""
    left = set(steps)
    pairs = [(_stands_out(series, first, last), first, last) for first, last in pairwise(steps)]
    for gain, first, last in sorted(pairs, key=lambda pair: -pair[0]):
        if gain > 0 and {first, last} <= left:
            left -= {first, last}
            yield _offset(series, first, last)
    steps = [step for step in steps if step.visit or step not in left or _lasts(series, step)]
    earlier = [visit.span.stop for visit in visits if visit.is_sure]
    earlier += [step.span.stop for step in steps]
    # A sensor that was out of order for days has been seen to.
    earlier += series.time[1:][np.diff(series.time) > max(2 * DAY, 8 * series.interval)].tolist()
    for step in (step for step in steps if step in left):
        if step.visit and series.quantity in (LEVEL, TEMPERATURE):
            yield _shift(series, step)
        elif step.visit or series.quantity.drifts:
            since = max((time for time in earlier if time < step.span.start - DAY), default=None)
            yield _drift(series, step, since)


def _lasts(series: Series, step: LevelChange) -> bool:
    """Tells whether most of a step is still there days later. A storm's has receded by then."""
    later = _daily_change(series, step.span.widen(0, _RECESSION))
    return later is not None and later / step.size > 0.6


def _stands_out(series: Series, first: LevelChange, last: LevelChange) -> float:
    """Tells how much nearer to the season's level the values between two steps would be moved."""
    if not 0.6 < -first.size / last.size < 1 / 0.6:
        return 0
    between = Span(first.span.stop, last.span.start)
    reach = min(_SEASON, 3 * between.length)
    inside, season = series.rows_in(between), series.rows_in(between.widen(reach, reach))
    around = np.r_[
        series.value[season.start : inside.start], series.value[inside.stop : season.stop]
    ]
    apart = float(np.median(series.value[inside]) - np.median(around))
    return abs(apart) - abs(apart - (first.size - last.size) / 2)


def _offset(series: Series, first: LevelChange, last: LevelChange) -> Finding:
    span = series.span_of(series.rows_in(Span(first.span.stop, last.span.start)))
    evidence = (
        f"{series.name} {first.words(series)}{' at a visit' if first.visit else ''}, stays apart "
        f"for {rough_duration(span.length)}, and then {last.words(series)}"
    )
    keys = {"offset": rounded((last.size - first.size) / 2, 3)}
    strength = min(first.strength, last.strength)
    return Finding(Cause.STEP, "offset", (series.name,), span, evidence, strength, keys)


def _shift(series: Series, step: LevelChange) -> Finding:
    span = series.span_of(series.rows_in(Span(step.span.stop)))
    evidence = f"{series.name} {step.words(series)} at a visit and stays there, as if it was moved"
    keys = {"offset": rounded(-step.size, 3)}
    return Finding(
        Cause.STEP, "offset", (series.name,), span, evidence, step.strength, keys, is_lasting=True
    )


def _drift(series: Series, step: LevelChange, since: int | None) -> Finding:
    start = int(series.time[0]) if since is None else since
    span = series.span_of(series.rows_in(Span(start, step.span.start)))
    evidence = (
        f"{series.name} {step.words(series)} at the end and stays there, as after cleaning or "
        f"calibration{f' ({step.visit.evidence})' if step.visit else ''}. The drift is taken to "
        f"begin at {'the first reading' if since is None else 'the visit, step or outage before'}"
    )
    keys = {"offset": rounded(step.size, 3)}
    return Finding(Cause.STEP, "drift", (series.name,), span, evidence, step.strength, keys)
