"""Encodes frames in COPY's binary format, which the server loads much faster than text.

A row is its number of fields, then each field's length and bytes; a length of -1 is null.
"""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from upriver.model.rows import Column

HEADER, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
NUL, REPLACEMENT = "\0", "\ufffd"  # PostgreSQL's text cannot hold the first.

_UUIDS = ("lineage", "uuid")
_SMALL_INTEGERS = ("nanosecond", "flag")
_YEAR_2000 = 946_684_800 * 10**6  # in microseconds
_NOTHING = pa.scalar(b"", pa.large_binary())


def rows_of(frame: pl.DataFrame) -> memoryview:
    """Encodes a frame whose columns have the types of the published tables."""
    # Neighbouring pieces of fixed width are joined by NumPy, and the rest by Arrow.
    pieces, fixed = list[pa.Array](), [np.full(frame.height, frame.width, ">i2")]
    for column in frame:
        data = _fixed_width(column)
        if data is not None and not column.has_nulls():
            fixed += [np.broadcast_to(np.array(data.itemsize, ">i4"), len(data)), data]
            continue
        if data is None:
            field = column.str.replace_all(NUL, REPLACEMENT, literal=True).to_arrow()
            field = field.cast(pa.large_binary())
        else:
            field = pc.if_else(column.is_null().to_arrow(), None, _joined([data]))
        lengths = pc.binary_length(field).fill_null(-1).to_numpy().astype(">i4")
        pieces += [_joined([*fixed, lengths]), field]
        fixed = []
    pieces += [_joined(fixed)] if fixed else []
    rows = pc.binary_join_element_wise(*pieces, _NOTHING, null_handling="replace")
    _, offsets, joined = rows.buffers()
    return memoryview(joined)[: np.frombuffer(offsets, np.int64)[len(rows)]].cast("B")


def _fixed_width(column: pl.Series) -> Column | None:
    """Returns a column as big-endian numbers, with zero for null. Returns None for text."""
    if column.name in _UUIDS:
        texts = column.fill_null("0" * 32)
        starts = np.flatnonzero(texts.ne_missing(texts.shift()).to_numpy())
        digits = "".join(texts.gather(starts).to_list()).replace("-", "")
        return np.frombuffer(bytes.fromhex(digits), "V16").repeat(
            np.diff(starts, append=len(texts))
        )
    if column.dtype == pl.String:
        return None
    if column.dtype == pl.Datetime:
        column = column.dt.epoch("us") - _YEAR_2000
    elif column.name in _SMALL_INTEGERS:
        column = column.cast(pl.Int16)
    numbers = column.fill_null(strategy="zero").to_numpy()
    return numbers.astype(numbers.dtype.newbyteorder(">"))


def _joined(columns: list[Column]) -> pa.Array:
    rows = np.rec.fromarrays(columns)
    offsets = np.arange(len(rows) + 1, dtype=np.int64) * rows.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(rows.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(rows), buffers)
