"""Reads a few plain rows in Python, since each Polars call costs as much as hundreds of cells.

The readers here return just what the general one would, or None for it to go ahead.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from upriver.model import times

_MOST_BYTES, _MOST_CELLS = 2**14, 500
_NUMBERS = re.compile(r"(?:(?:-?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]{1,2})?+|NAN|NaN|nan|)\n)*+")
_COMMA_NUMBER = re.compile("-?[0-9]{1,30}+(?:,[0-9]++)?+")
_YEAR = "(?:19[7-9]|20[0-9])[0-9]"
_ISO = _YEAR + r"-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
_ISO_ZONE = re.compile(_ISO + r"(Z|[-+](?:0[0-9]|1[0-2]):[03]0|)")
_YEAR_LAST = re.compile(
    rf"([0-9][0-9]?)[-./]([0-9][0-9]?)[-./]({_YEAR}|[0-6][0-9]) "
    r"([0-9][0-9]?)((?::[0-9]{2}){1,2})(?: ([AP])M)?"
)
_TRUE = pl.Series([True])


def split_columns(data: bytes, separator: str, numeric: Sequence[bool]) -> list[pl.Series] | None:
    """Splits lines of one width that have no blank text, and quotes only around whole cells."""
    if len(data) > _MOST_BYTES or not data.isascii() or b"\r" in data:
        return None
    cells = data.decode().replace('"', "").replace("\n", separator).split(separator)[:-1]
    columns = []
    for place, is_numeric in enumerate(numeric):
        own = cells[place :: len(numeric)]
        if not is_numeric and all(own):
            columns.append(pl.Series(str(place), own, pl.String))
        elif is_numeric and _NUMBERS.fullmatch("\n".join([*own, ""])):
            numbers = [float(cell) if cell else None for cell in own]
            columns.append(pl.Series(str(place), numbers, pl.Float64))
        else:
            return None
    return columns


def are_trimmed(cells: pl.Series) -> bool:
    """Tells whether these are a few cells, with none blank or with spaces around it."""
    return len(cells) <= _MOST_CELLS and all(c and c == c.strip() for c in cells.to_list())


def with_decimal_commas(cells: pl.Series) -> pl.Series | None:
    """Reads cells that are all numbers such as `-20,5`."""
    if not 0 < len(cells) <= _MOST_CELLS or cells.has_nulls():
        return None
    texts = cells.to_list()
    if not all(map(_COMMA_NUMBER.fullmatch, texts)):
        return None
    return pl.Series([float(text.replace(",", ".")) for text in texts], dtype=pl.Float64)


def are_filled(cells: pl.Series) -> pl.Series:
    """Tells which cells are not null."""
    return cells.is_not_null() if cells.has_nulls() else _TRUE.new_from_index(0, len(cells))


def iso_times(cells: Sequence[str]) -> tuple[np.ndarray, int | None] | None:
    """Reads ISO 8601 times that all state one offset from UTC, or none. Returns that too."""
    if not (cells and (first := _ISO_ZONE.fullmatch(cells[0]))):
        return None
    zone = first[1]
    if not re.fullmatch(f"(?:{_ISO}{re.escape(zone)}\n){{{len(cells)}}}+", "\n".join([*cells, ""])):
        return None
    if (written := _nanoseconds([cell.removesuffix(zone) for cell in cells])) is None:
        return None
    return written, times.fixed_offset(times.zone_name(zone)) if zone else None


def year_last_times(cells: Sequence[str], order: str | None) -> np.ndarray | None:
    """Reads times such as `31.01.2024 13:00` or `1/31/24 1:00:00 PM`, in the order dmy or mdy."""
    if order not in ("dmy", "mdy") or (parts := _year_last_parts(tuple(cells))) is None:
        return None
    if order == "dmy":
        return _nanoseconds([f"{year}-{month}-{day}T{clock}" for day, month, year, clock in parts])
    return _nanoseconds([f"{year}-{month}-{day}T{clock}" for month, day, year, clock in parts])


@lru_cache(1)  # A survey tries both orders, and then the rows are read.
def _year_last_parts(cells: tuple[str, ...]) -> list[tuple[str, str, str, str]] | None:
    """Returns each time's first two numbers, its year and its clock, as ISO 8601 spells them."""
    parts = []
    for match in map(_YEAR_LAST.fullmatch, cells):
        if not match:
            return None
        first, second, year, hour, rest, half = match.groups()
        if half and int(hour) > 12:
            return None
        hour = str(int(hour) % 12 + 12 * (half == "P")) if half else hour
        century = "20" * (len(year) == 2)
        parts.append((first.zfill(2), second.zfill(2), century + year, hour.zfill(2) + rest))
    return parts


def _nanoseconds(stamps: list[str]) -> np.ndarray | None:
    try:
        return np.array(stamps, "datetime64[ns]").view(np.int64)
    except ValueError:  # such as a leap second, or a day that its month lacks
        return None


def read_stamps(cells: pl.Series, order: str | None) -> tuple[pl.Series, pl.Series] | None:
    """Returns each row's time as written, and the offset that it states."""
    if not 0 < len(cells) <= _MOST_CELLS or cells.has_nulls():
        return None
    stamps = cells.to_list()
    written, offset = iso_times(stamps) or (year_last_times(stamps, order), None)
    if written is None:
        return None
    return pl.Series("written", written), pl.Series("offset", [offset] * len(cells), pl.Int64)
