"""Looks for some bytes in a folder, as someone would who knows how Upriver packs them."""

import re
from contextlib import closing, suppress

import apsw
import pyarrow as pa
import pyarrow.parquet as pq

from upriver import StoreError
from upriver.model.packing import unpack

_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd")


def forms_of(data):
    """Yields the bytes, and whatever can be unpacked from anywhere in them."""
    yield data
    for frame in _ZSTANDARD.finditer(data):
        stream, blocks = (
            pa.CompressedInputStream(pa.BufferReader(data[frame.start() :]), "zstd"),
            [],
        )
        with suppress(OSError):
            while block := stream.read(4096):
                blocks.append(block)
        yield b"".join(blocks)
    if data.startswith(b"PAR1"):
        yield repr(pq.ParquetFile(pa.BufferReader(data)).read().to_pydict()).encode()


def cells_of(path):
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as database:
        for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            for row in database.execute(f"SELECT * FROM {name}"):
                for cell in row:
                    yield cell if isinstance(cell, bytes) else str(cell).encode()
                    with suppress(StoreError):
                        if isinstance(cell, bytes):
                            columns, notes = unpack(cell)
                            yield b"".join([repr(notes).encode(), *map(bytes, columns.values())])


def places_with(marker, *folders):
    """Names the files that hold a marker in any form."""
    found = []
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        parts = [path.read_bytes(), *(cells_of(path) if path.suffix == ".db" else ())]
        if any(marker.encode() in form for part in parts for form in forms_of(part)):
            found.append(path.name)
    return found
