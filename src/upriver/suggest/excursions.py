"""Values that leave the line at once and come back at once. A storm recedes gradually."""

from collections.abc import Iterator

import numpy as np

from upriver.model.times import HOUR, rough_duration
from upriver.suggest.findings import Cause, Finding
from upriver.suggest.series import Series

_LONGEST, _FEWEST_ROWS = 6 * HOUR, 3
_RARE = 4  # times the largest changes of the days around
_RARE_IF_RESTLESS = 60
_CALM_ROWS = 4  # on each side, which must keep to the line
_MOST_JUMPS = 4000  # The largest are tried. A few storms alone have hundreds.


def jumps(series: Series) -> dict[int, float]:
    """Finds the changes that dwarf those around them, each as the row after it and its strength."""
    change = series.changes
    times = _RARE_IF_RESTLESS if series.quantity.is_restless else _RARE
    floor = 2 * series.resolution
    large = np.flatnonzero(change > times * max(np.quantile(change, 0.75), floor))
    found = {}
    for row in np.sort(large[np.argsort(-change[large])[:_MOST_JUMPS]]).tolist():
        ordinary = series.large_change(row)
        if change[row] > times * ordinary:
            found[row + 1] = float(change[row] / (times * ordinary))
    return found


def excursions(series: Series) -> Iterator[Finding]:
    """Finds each stretch between a jump away from the line and a jump back to it."""
    value, time, found = series.value, series.time, jumps(series)
    longest = max(_LONGEST, _FEWEST_ROWS * series.interval)
    done = 0
    for first in found:
        if first <= done:
            continue
        line = value[first - 1]
        near = slice(first, int(time.searchsorted(time[first] + longest, "right")) + 1)
        away = np.abs(value[near] - line)
        back = np.flatnonzero(away < np.minimum(np.maximum.accumulate(away) / 5, away[0] / 2))
        if not len(back):
            continue
        count, last = int(back[0]), first + int(back[0])
        peak = float(away[:count].max())
        returns_at_once = series.changes[max(last - 2, first) : last].max() >= peak / 2
        around = np.r_[value[max(first - _CALM_ROWS, 0) : first], value[last : last + _CALM_ROWS]]
        if not returns_at_once or np.ptp(around) > peak / 5:
            continue
        done, rows = last, slice(first, last)
        furthest = value[first + int(away[:count].argmax())]
        length = "one reading" if count == 1 else rough_duration(count * series.interval)
        evidence = (
            f"{series.name} jumps from {series.amount(line)} to {series.amount(furthest)} for "
            f"{length}, and then back to {series.amount(value[last])}"
        )
        strength = found[first] * peak / away[0]
        yield Finding(
            Cause.EXCURSION, "mask", (series.name,), series.span_of(rows), evidence, strength
        )


def in_air(series: Series, exposed: Finding) -> Iterator[Finding]:
    """Finds values that leave the line just while a conductance cell beside them is in the air."""
    rows, value = series.rows_in(exposed.span), series.value
    if not 0 < rows.start < rows.stop < len(value) or exposed.span.length > _LONGEST:
        return
    ends = [rows.start - 1, rows.stop]
    away = np.abs(value[rows] - np.interp(series.time[rows], series.time[ends], value[ends])).max()
    if (strength := away / (2 * series.large_change(rows.start))) > 1:
        evidence = (
            f"{series.name} leaves its line by {series.amount(away, 2)} while "
            f"{exposed.channels[0]} shows that the sensors are out of the water"
        )
        span = series.span_of(rows)
        yield Finding(Cause.OUT_OF_WATER, "mask", (series.name,), span, evidence, float(strength))
