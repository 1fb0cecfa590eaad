"""The binary records that Campbell Scientific's TOB1, TOB2 and TOB3 files share."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.decode.decoder import HEAD_BYTES, Block, Column, Content, Decoder, Survey
from upriver.decode.makers.campbell import (
    DEGREES,
    campbell_labels,
    direction_pairs,
    traits_in_pair,
    wind_pairs,
)
from upriver.decode.table.cells import finite
from upriver.decode.table.labels import make_unique
from upriver.decode.table.rows import split_line
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.errors import InputError
from upriver.model.text import encoding_of

_LOGGER_EPOCH = times.parse_time("1990-01-01T00:00Z")

Cells = NDArray[Any]
Field = tuple[str, Callable[[Cells], Any]]  # NumPy's type, and what makes values of its cells


def logger_times(seconds: Cells, nanoseconds: Cells) -> Cells:
    return _LOGGER_EPOCH + seconds.astype(np.int64) * times.SECOND + nanoseconds


def _fp2(cells: Cells) -> Cells:
    """Decodes FP2: a sign bit, two bits of decimal places, and 13 of magnitude or a code."""
    magnitude = (cells & 0x1FFF).astype(np.float64)
    value = np.where(cells >> 15, -magnitude, magnitude) / 10.0 ** ((cells >> 13) & 3)
    return np.where(magnitude >= 8190, np.nan, value)


def _single(cells: Cells) -> Cells:
    """Rounds to the seven digits of the logger's own TOA5, so that both files give one reading."""
    values = cells.astype(np.float64)
    is_number = np.isfinite(values) & (values != 0)
    decimals = 6 - np.floor(np.log10(np.abs(np.where(is_number, values, 1))))
    # Up to twelve decimals the product is exact, so this rounds as printing does.
    is_exact = (decimals >= 0) & (decimals <= 12)
    scale = 10.0 ** np.where(is_exact, decimals, 0)
    rounded: Cells = np.rint(values * scale) / scale
    rounded[~is_exact] = [float(f"{value:.7g}") for value in values[~is_exact]]
    return rounded


def _boolean(cells: Cells) -> Cells:
    return np.where(cells, -1.0, 0.0)


def _time_text(cells: Cells) -> list[str]:
    texts = map(times.format_written, logger_times(cells[:, 0], cells[:, 1]).tolist())
    return [(text.rstrip("0") if "." in text else text).replace("T", " ") for text in texts]


def _strings(cells: Cells) -> list[str | None]:
    return [cell.partition(b"\0")[0].decode("cp1252", "replace") or None for cell in cells]


_NUMBERS: dict[str, Field] = {
    "BYTE": ("u1", np.float64),
    "INT1": ("i1", np.float64),
    "USHORT": ("<u2", np.float64),
    "SHORT": ("<i2", np.float64),
    "UINT2": (">u2", np.float64),
    "INT2": (">i2", np.float64),
    "ULONG": ("<u4", np.float64),
    "LONG": ("<i4", np.float64),
    "UINT4": (">u4", np.float64),
    "INT4": (">i4", np.float64),
    "IEEE4": ("<f4", _single),
    "IEEE4L": ("<f4", _single),
    "IEEE4B": (">f4", _single),
    "IEEE8": ("<f8", np.float64),
    "IEEE8L": ("<f8", np.float64),
    "IEEE8B": (">f8", np.float64),
    "FP2": (">u2", _fp2),
    "BOOL": ("u1", _boolean),
    "BOOL2": ("u2", _boolean),
    "BOOL4": ("u4", _boolean),
}
_TEXTS: dict[str, Field] = {
    "SECNANO": ("(2,)<u4", _time_text),
    "NSEC": ("(2,)>u4", _time_text),
    "BOOL8": ("u1", lambda cells: [f"{cell:08b}"[::-1] for cell in cells]),
}


def _field(kind: str) -> Field:
    if size := re.fullmatch(r"ASCII\(([1-9]\d{0,3})\)", kind):
        return f"S{size[1]}", _strings
    if kind not in _NUMBERS and kind not in _TEXTS:
        raise InputError(f"the field type {kind[:40]} is not supported")
    return (_NUMBERS | _TEXTS)[kind]


def header_at_start(data: bytes, count: int) -> Json | None:
    """Returns the header of `count` lines that the data starts with, or None while incomplete."""
    *lines, body = data[:HEAD_BYTES].split(b"\r\n", count)
    if len(lines) < count:
        return None
    header = data[:HEAD_BYTES].removesuffix(body)
    text = header.decode(encoding_of(header), "replace")
    rows = [split_line(line.rstrip(), ",") for line in text.split("\r\n")[:-1]]
    if len(rows) != count or len(rows[-4]) != len(rows[-1]):
        raise InputError("the header does not give a type for each of its fields")
    about, *table, names, units, processing, types = rows
    layout = {"header_size": len(header), "about": about, "names": names, "units": units}
    layout |= {"processing": processing, "types": [kind.upper() for kind in types]}
    return layout | ({"table": table[0]} if table else {})


def record_type(header: Json) -> np.dtype[Any]:
    """Returns the type of a header's records. Their fields are named by number."""
    return np.dtype([(str(n), _field(kind)[0]) for n, kind in enumerate(header["types"])])


def with_directions(survey: Survey, reader: Decoder, content: Content) -> Survey:
    """Adds to a layout which of WindVector's pairs are directions, by the records in the head."""
    names = [name for pair in wind_pairs(reader.layout["names"]) for name in pair]
    if not names:
        return survey
    values: dict[str, list[object]] = {name: [] for name in names}
    for output in reader.feed(content.head):
        for column in output.columns if isinstance(output, Block) else ():
            values.get(column.channel, []).extend(column.value)
    layout = reader.layout | {"directions": direction_pairs(values)}
    return Survey(layout, survey.settled and not content.fits_in_head)


def columns_of(header: Json, records: Cells, skipped: int = 0) -> list[Column]:
    """Returns the readings in some records, without their first fields."""
    lines = (header[line] for line in ("names", "units", "processing", "about"))
    fields = enumerate(zip(make_unique(campbell_labels(*lines)), header["types"], strict=True))
    columns: list[Column] = []
    for index, (label, kind) in [*fields][skipped:]:
        with np.errstate(invalid="ignore"):
            cells = _field(kind)[1](records[str(index)])
        column = Column(label.channel, pl.repeat(None, len(records), dtype=pl.Float64, eager=True))
        column.position, column.unit, column.serial = len(columns) + 1, label.unit, label.serial
        column.traits = label.traits
        if label.key in header.get("directions", ()):
            column.traits, column.unit = traits_in_pair(label.key), DEGREES
        if kind in _NUMBERS:
            column.value = finite(pl.Series(np.atleast_1d(cells)))
        else:
            column.text = pl.Series(cells, dtype=pl.String)
            column.present = column.text.is_not_null()
        columns.append(column)
    return columns
