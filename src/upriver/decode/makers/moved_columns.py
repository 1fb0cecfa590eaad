"""Notices columns that changed places when a Campbell logger got a new program, but sent no header.

A new program starts `RECORD` again. Its first row is compared with the one before.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

Numbers = list[float | None]

_RECORD = 1  # its place
_CLEARLY = 5  # times nearer to another column's last value than to its own


def numbers_in_row(columns: Sequence[pl.Series], row: int) -> Numbers:
    """Returns a row's finite numbers, and None for its other cells."""
    return [_number(cells[row]) for cells in columns]


def _number(cell: str | float | None) -> float | None:
    try:
        number = math.nan if cell is None else float(cell)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def moved_columns(before: Numbers, columns: Sequence[pl.Series]) -> tuple[int, list[int]] | None:
    """Returns the first row whose columns have moved, and the place that each had before."""
    records = columns[_RECORD].cast(pl.Float64, strict=False).to_numpy()
    # Rows that are only sent again step back too, but not to the start.
    for row in np.flatnonzero(records == 0).tolist():
        is_restart = records[row - 1] > 0 if row else before and before[_RECORD]
        if not is_restart:
            continue
        earlier = numbers_in_row(columns, row - 1) if row else before
        if order := _order(earlier, numbers_in_row(columns, row)):
            return row, order
    return None


def _order(before: Numbers, after: Numbers) -> list[int] | None:
    """Returns the place that each column had, if some have plainly taken each other's values."""
    pairs = {
        place: (old, new)
        for place, (old, new) in enumerate(zip(before, after, strict=True))
        if place > _RECORD and old is not None and new is not None and old != new
    }
    places, olds = [*pairs], np.array([old for old, _ in pairs.values()])
    sources = {}
    for place, (old, new) in pairs.items():
        nearest = int(np.abs(olds - new).argmin())
        is_jump = abs(new - old) > max(abs(new), abs(old)) / 4
        if is_jump and _CLEARLY * abs(new - olds[nearest]) < abs(new - old):
            sources[place] = places[nearest]
    # Only columns that make a ring have moved. Switches take each other's values by chance.
    while strays := sources.keys() - set(sources.values()):
        sources = {place: source for place, source in sources.items() if place not in strays}
    if all(number in (-1, 0, 1) for place in sources for number in pairs[place]):
        return None
    return [sources.get(place, place) for place in range(len(after))]
