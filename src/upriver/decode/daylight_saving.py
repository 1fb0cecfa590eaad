"""Tells from a clock's own times whether it followed daylight saving."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.model import times
from upriver.model.clocks import NANOSECONDS


def follows_zone(
    local: NDArray[np.int64], zone: str, offset: int, before: tuple[int, int] | None
) -> tuple[bool | None, tuple[int, int]]:
    """Tells whether a clock that began at an offset changed with a zone, or None if none can say.

    `before` is the time and the step before these rows, and the same after them is returned too.
    The clock did change if it ran back in the repeated hour, or leapt by just the zone's change.
    """
    previous, step = before or (int(local[0]), 0)
    steps = np.diff(local, prepend=previous)
    after = (int(local[-1]), int(steps[-1]))
    faces = pl.Series(local).cast(NANOSECONDS)
    clear = faces.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").to_physical()
    for row in (pl.Series(local) - clear).ne_missing(offset).arg_true():
        earlier, later = times.offsets_at(int(local[row]), zone)
        usual = int(steps[row - 1]) if row else step
        if earlier == later:
            return usual > 0 and int(steps[row]) == usual + later - offset, after
        if earlier < later or earlier != offset:
            return False, after
        if steps[row] <= 0 and (row or before):
            return True, after
    return None, after
