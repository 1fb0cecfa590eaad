"""A few columns as one compressed blob. Far quicker than Parquet for the rows of one tick."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from upriver.model.errors import StoreError
from upriver.model.rows import Column

_CODEC = pa.Codec("zstd", compression_level=1)


def pack(columns: Mapping[str, Column], notes: Any = None) -> bytes:
    """Packs columns and some JSON into a blob.

    It holds a length and a CRC-32, then compressed: a line of JSON, and each column's little-endian
    bytes.
    """
    stored = {name: _steps(c) if c.dtype == np.int64 else c for name, c in columns.items()}
    shapes = {
        name: (column.dtype.newbyteorder("<").str, len(column)) for name, column in stored.items()
    }
    parts = (np.ascontiguousarray(c, shapes[name][0]).data for name, c in stored.items())
    data = b"".join([json.dumps([shapes, notes]).encode(), b"\n", *parts])
    header = len(data).to_bytes(8, "little") + zlib.crc32(data).to_bytes(4, "little")
    return header + bytes(_CODEC.compress(data, asbytes=True))


def _steps(column: Column) -> Column:
    steps = column.copy()
    steps[1:] -= column[:-1]
    return steps


def unpacked_size(packed: bytes) -> int:
    return int.from_bytes(packed[:8], "little")


def unpack(packed: bytes) -> tuple[dict[str, Column], Any]:
    """Returns the columns and the JSON that `pack` was given. Raises if the blob is damaged."""
    try:
        data = _CODEC.decompress(packed[12:], unpacked_size(packed), asbytes=True)
    except (OSError, MemoryError, OverflowError, pa.ArrowException):
        data = None
    if data is None or zlib.crc32(data).to_bytes(4, "little") != packed[8:12]:
        raise StoreError("a blob in the store's database is damaged; restore a backup")
    offset = data.index(b"\n") + 1
    shapes, notes = json.loads(data[:offset])
    columns = {}
    for name, (kind, length) in shapes.items():
        column = np.frombuffer(data, kind, length, offset)
        columns[name], offset = column.cumsum() if kind == "<i8" else column, offset + column.nbytes
    return columns, notes
