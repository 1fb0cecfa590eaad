"""The units that a timestamp of line protocol can be in."""

import numpy as np

from upriver.model.rows import Column
from upriver.model.times import HOUR, MINUTE, SECOND

AUTO = 0  # as a unit: each timestamp's size tells its own, as in InfluxDB 3
PRECISIONS = {
    "ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": HOUR,
    "auto": AUTO,
}  # fmt: skip

_UNITS = np.array([SECOND, 10**6, 10**3, 1])
_ENDS = np.array([5 * 10**9, 5 * 10**12, 5 * 10**15])  # the year 2128, in the first three units


def units_of(stamps: Column) -> Column:
    """Returns the coarsest unit in which each timestamp is less than 158 years from 1970."""
    return _UNITS[_ENDS.searchsorted(np.abs(stamps.astype(np.float64)), "right")]


def nanoseconds(stamp: int, unit: int) -> int:
    return stamp * (unit or int(units_of(np.array([stamp]))[0]))
