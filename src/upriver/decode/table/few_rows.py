"""Reads a few plain rows in Python, since each Polars call costs as much as hundreds of cells.

The readers here return just what the general one would, or None for it to go ahead.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from upriver.model import times

_MOST_BYTES, _MOST_CELLS = 2**14, 500
_NUMBERS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?+\n)*+")
_STAMP = re.compile(
    r"((?:19[7-9]|20[0-9])[0-9]-[0-9]{2}-[0-9]{2}"
    r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?)"
    r"(Z|[-+](?:0[0-9]|1[0-2]):[03]0|)"
)


def split_columns(data: bytes, separator: str, numeric: Sequence[bool]) -> list[pl.Series] | None:
    """Splits lines of one width that have no blank cell, and quotes only around whole cells."""
    if len(data) > _MOST_BYTES or not data.isascii() or b"\r" in data:
        return None
    cells = data.decode().replace('"', "").replace("\n", separator).split(separator)[:-1]
    if not all(cells):
        return None
    columns = []
    for place, is_numeric in enumerate(numeric):
        own = cells[place :: len(numeric)]
        if not is_numeric:
            columns.append(pl.Series(str(place), own, pl.String))
        elif _NUMBERS.fullmatch("\n".join([*own, ""])):
            columns.append(pl.Series(str(place), [*map(float, own)], pl.Float64))
        else:
            return None
    return columns


def are_trimmed(cells: pl.Series) -> bool:
    """Tells whether these are a few cells, with none blank or with spaces around it."""
    return len(cells) <= _MOST_CELLS and all(c and c == c.strip() for c in cells.to_list())


def iso_times(cells: Sequence[str | None]) -> tuple[np.ndarray, int | None] | None:
    """Reads ISO 8601 times that all state one offset from UTC, or none. Returns that too."""
    matches = [_STAMP.fullmatch(cell or "") for cell in cells]
    found = [match.groups() for match in matches if match]
    if len(found) < len(cells) or len(zones := {zone for _, zone in found}) != 1:
        return None
    try:
        written = np.array([stamp for stamp, _ in found], "datetime64[ns]").view(np.int64)
    except ValueError:  # such as a leap second, or a day that its month lacks
        return None
    [zone] = zones
    return written, times.fixed_offset(times.zone_name(zone)) if zone else None


def read_stamps(cells: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """Returns each row's time as written, and the offset that it states."""
    if len(cells) > _MOST_CELLS or not (found := iso_times(cells.to_list())):
        return None
    written, offset = found
    return pl.Series("written", written), pl.Series("offset", [offset] * len(cells), pl.Int64)
