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

_BRIEF_BYTES = 2048
_BRIEF_MARK = b"\xff"  # in place of the length's highest byte
_BRIEF_WINDOW = -12  # bits; negative for a stream without a header
# What a tick's blobs have in common, which is most of one. It is part of the store's format.
_COMMON = (
    b'"corrected time": ["<i8", 1], "corrected value": ["<f8", 1], "corrected flag": ["|i1", 1], '
    b'"corrected note": ["<i4", 1], "corrected record": ["<i8", 1], '
    b'"corrected position": ["<i8", 1], "corrected stream": ["<i8", 1], '
    b'"corrected repeats": ["|i1", 1], "corrected tracks": ["<i8", 1], '
    b'"corrected edges": ["<i8", 2]}, "corrected": [null, [[null, null, null]]]}, '
    b'[{"numbers": ["<i8", 2], "commits": ["<i8", 2], "arrivals": ["<i8", 2], '
    b'"lengths": ["<i4", 2], "data": ["|u1", 64]}, null]\n'
    b'[{"decoded time": ["<i8", 2], "decoded value": ["<f8", 2], "decoded flag": ["|i1", 1], '
    b'"decoded note": ["<i4", 2], "decoded record": ["<i8", 1], "decoded position": ["<i8", 1], '
    b'"decoded stream": ["<i8", 1], "decoded repeats": ["|i1", 1], "decoded tracks": ["<i8", 2], '
    b'"decoded edges": ["<i8", 3]}, [{"decoded": [null, [[null, null, null]]]}, []]]\n'
)


def pack(columns: Mapping[str, Column], notes: Any = None, *, is_brief: bool = False) -> bytes:
    """Packs columns and some JSON into a blob.

    It holds a length and a CRC-32, then compressed: a line of JSON, and each column's little-endian
    bytes. One that `is_brief`, as a tick's is, shrinks by what all of those have in common.
    """
    stored = {name: _steps(c) if c.dtype == np.int64 else c for name, c in columns.items()}
    shapes = {
        name: (column.dtype.newbyteorder("<").str, len(column)) for name, column in stored.items()
    }
    parts = (np.ascontiguousarray(c, shapes[name][0]).data for name, c in stored.items())
    data = b"".join([json.dumps([shapes, notes]).encode(), b"\n", *parts])
    header = len(data).to_bytes(8, "little") + zlib.crc32(data).to_bytes(4, "little")
    if is_brief and len(data) <= _BRIEF_BYTES:
        packer = zlib.compressobj(wbits=_BRIEF_WINDOW, memLevel=4, zdict=_COMMON)
        return header[:7] + _BRIEF_MARK + header[8:] + packer.compress(data) + packer.flush()
    return header + bytes(_CODEC.compress(data, asbytes=True))


def _steps(column: Column) -> Column:
    steps = column.copy()
    steps[1:] -= column[:-1]
    return steps


def unpacked_size(packed: bytes) -> int:
    return int.from_bytes(packed[: 7 if packed[7:8] == _BRIEF_MARK else 8], "little")


def _decompressed(packed: bytes) -> bytes | None:
    size = unpacked_size(packed)
    if packed[7:8] != _BRIEF_MARK:
        return bytes(_CODEC.decompress(packed[12:], size, asbytes=True))
    unpacker = zlib.decompressobj(_BRIEF_WINDOW, _COMMON)
    data = unpacker.decompress(packed[12:])
    return data if unpacker.eof and len(data) == size else None


def unpack(packed: bytes) -> tuple[dict[str, Column], Any]:
    """Returns the columns and the JSON that `pack` was given. Raises if the blob is damaged."""
    try:
        data = _decompressed(packed)
    except (OSError, MemoryError, OverflowError, pa.ArrowException, zlib.error):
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
