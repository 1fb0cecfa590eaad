"""Percentiles of values that are weighted by time. With equal weights they are NumPy's and R's."""

import numpy as np

from upriver.engine.summaries import tables
from upriver.engine.summaries.tables import Table
from upriver.model.rows import Column

_TICKS = 10**6  # a second. Whole numbers add up the same in any order.


class Distribution:
    """Holds each distinct value of the periods that are not finished, with its weight and count."""

    def __init__(self) -> None:
        self._parts: list[Table] = []

    def add(self, starts: Column, values: Column, seconds: Column, is_limit: Column) -> None:
        """Adds values, each with the start of its period."""
        if len(starts):
            weight = np.maximum((seconds * _TICKS).round(), 1).astype(np.int64)
            entries = {"time": starts, "value": values, "weight": weight}
            counts = {"count": np.ones_like(weight), "limits": is_limit.astype(np.int64)}
            self._parts.append(_distinct(entries | counts))

    def take(self, last: int) -> Table:
        """Removes and returns the periods that start no later than a time."""
        held = tables.concat(self._parts)
        if not held:
            return held
        is_due = held["time"] <= last
        self._parts = [tables.take(held, ~is_due)]
        return tables.take(held, is_due)


def percentiles(values: Table, starts: Column, fraction: float) -> Column:
    """Returns a percentile of each of some periods, or NaN for one without values."""
    found = np.full(len(starts), np.nan)
    if not tables.size(values := values and tables.take(values, np.isin(values["time"], starts))):
        return found
    values = _distinct(values)
    value, weight, entries = values["value"], values["weight"], tables.size(values)
    firsts = tables.firsts_of(values["time"])
    before = weight.cumsum() - weight
    before -= tables.spread(before[firsts], firsts, entries)
    # A reading lies in the middle of its weight, so equal readings hold their value in between.
    half = weight / (2 * values["count"])
    begins, ends = before + half, before + weight - half
    lowest, highest = begins[firsts], ends[tables.lasts_of(firsts, entries)]
    wanted = np.minimum(lowest + fraction * (highest - lowest), highest)
    above = tables.first_where(ends >= tables.spread(wanted, firsts, entries), firsts)
    is_between = wanted < begins[above]
    below = above - is_between
    part = (wanted - ends[below]) / np.where(is_between, begins[above] - ends[below], np.inf)
    found[starts.searchsorted(values["time"][firsts])] = (
        value[below] + (value[above] - value[below]) * part
    )
    return found


def are_clear_of_limits(values: Table, starts: Column, found: Column, sign: int) -> Column:
    """Tells which periods' percentiles no limit can move. `sign` is 1 for "<" and -1 for ">".

    Those are the ones at or beyond the first measured value past all of a period's limits.
    """
    values = tables.take(values, np.isin(values["time"], starts))
    period, value = starts.searchsorted(values["time"]), sign * values["value"]
    last_limit, first_past = np.full(len(starts), -np.inf), np.full(len(starts), np.inf)
    is_limit = values["limits"] > 0
    np.maximum.at(last_limit, period[is_limit], value[is_limit])
    is_past = value > last_limit[period]
    np.minimum.at(first_past, period[is_past], value[is_past])
    is_clear: Column = sign * found >= first_past
    return is_clear


def _distinct(values: Table) -> Table:
    """Sorts entries by period and value, and merges those that are equal."""
    values = tables.take(values, np.lexsort((values["value"], values["time"])))
    firsts = tables.firsts_of(values["time"], values["value"])
    sums = {name: np.add.reduceat(values[name], firsts) for name in ("weight", "count", "limits")}
    return tables.take(values, firsts) | sums
