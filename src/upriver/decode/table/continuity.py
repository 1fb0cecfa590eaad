"""Settles the order of day and month by where the rows run on without a break.

Rows that go from 23:59 to 00:00 at their usual step have passed one midnight, and not a month.
"""

from collections.abc import Collection

import numpy as np
import polars as pl

from upriver.decode.table.clock import Clock
from upriver.decode.table.dates import DateOrder
from upriver.decode.table.decimals import WholeColumns
from upriver.model.times import DAY, HOUR

_FEWEST_TIMES = 20
_LONGEST_STEP = 3 * HOUR  # A longer one may be as long as a night without readings.


def continuous_order(
    clock: Clock, orders: Collection[DateOrder], whole_columns: WholeColumns
) -> DateOrder | None:
    """Returns `dmy` or `mdy`, if only that runs on through midnight, or monthly into a new year."""
    if {*orders} != {"dmy", "mdy"}:
        return None
    parts = [part for part in whole_columns(clock.columns) if part.keys() >= {*clock.columns}]
    read = {}
    for order in orders:
        ordered = clock.model_copy(update={"order": order})
        written = pl.concat(ordered.read(part)[0] for part in parts)
        read[order] = np.unique(written.drop_nulls().to_numpy())
    if any(len(moments) < _FEWEST_TIMES or _are_typical_days(moments) for moments in read.values()):
        return None
    shares = {order: _share_that_runs_on(moments) for order, moments in read.items()}
    other, best = sorted(shares, key=shares.__getitem__)
    return best if shares[best] >= 0.5 and not shares[other] else None


def _share_that_runs_on(moments: np.ndarray) -> float:
    """Returns the share of the changes of day, or in monthly rows of year, that take one step."""
    steps = np.diff(moments)
    usual = np.median(steps)
    if usual > _LONGEST_STEP and not 28 * DAY <= usual <= 31 * DAY:
        return 0
    periods = moments.astype("datetime64[ns]").astype(f"datetime64[{'D' if usual < DAY else 'Y'}]")
    turns = steps[periods[1:] != periods[:-1]]
    return float((turns <= 1.5 * usual).mean()) if len(turns) else 0


def _are_typical_days(moments: np.ndarray) -> bool:
    """Tells whether times fill just the first day of some months, as a typical day's may."""
    days = moments.astype("datetime64[ns]").astype("datetime64[D]")
    counts = np.unique(days, return_counts=True)[1]
    are_firsts = (days == days.astype("datetime64[M]")).all()
    return bool(are_firsts and counts.min() == counts.max() > 1)
