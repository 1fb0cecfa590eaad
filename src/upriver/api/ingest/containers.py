"""Looks inside compressed files and archives, whole or damaged, for what must not be stored."""

import bz2
import lzma
import mmap
import re
import struct
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from upriver.decode.secrets import holds_secrets
from upriver.model.text import GZIP

ZIP, _ZSTANDARD = b"PK\x03\x04", b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    GZIP: partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    ZIP: partial(zlib.decompressobj, -zlib.MAX_WBITS),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ\0": lzma.LZMADecompressor,
}
_MEMBER = re.compile(b"|".join(map(re.escape, _DECOMPRESSORS)))
_ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field
_SMALL_PIECE, _PIECE, _DEEPEST = 2**8, 2**16, 4
_LARGEST_OUTPUT = 2**20  # more than zlib can make of a small piece


def is_container(head: bytes) -> bool:
    """Tells whether a file starts like a compressed file or an archive."""
    return head.startswith((*_DECOMPRESSORS, _ZSTANDARD)) or head[257:262] == b"ustar"


def hides_secrets(blocks: Iterable[bytes], most: int, depth: int = _DEEPEST) -> bool:
    """Tells whether compressed members, or theirs, hold a password in their first `most` bytes."""
    with TemporaryFile() as packed, TemporaryFile() as plain:
        packed.writelines(blocks)
        packed.flush()
        if not packed.tell():
            return False
        plain.writelines(unpacked(packed.fileno(), most))
        most -= plain.tell()

        def content() -> Iterator[bytes]:
            plain.seek(0)
            return iter(partial(plain.read, 16 * _PIECE), b"")

        return holds_secrets(content()) or (depth > 1 and hides_secrets(content(), most, depth - 1))


def unpacked(descriptor: int, most: int) -> Iterator[bytes]:
    """Yields what can be read of each compressed member of a file, up to `most` bytes."""
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as data:
        for block in _zstandard(data) if data[:4] == _ZSTANDARD else _members(data):
            if most <= 0:
                return
            most -= len(block)
            yield block


def _members(data: mmap.mmap) -> Iterator[bytes]:
    """Yields the content of every member.

    Members are found by how they start, since an archive that was cut off has lost its index.
    """
    position = 0
    while found := _MEMBER.search(data, position):
        start, kind = found.start(), found[0]
        if kind == ZIP and start + _ZIP_HEADER.size <= len(data):
            start += _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack_from(data, start))
        end = yield from _member(data, start, _DECOMPRESSORS[kind]())
        position = max(end, found.end())


def _member(data: mmap.mmap, position: int, decompressor: Any) -> Generator[bytes, None, int]:
    """Yields one member's content, and returns where to search for the next."""
    # Small pieces, because an error loses all that its piece gave.
    while not decompressor.eof and (piece := data[position : position + _SMALL_PIECE]):
        try:
            yield decompressor.decompress(piece, _LARGEST_OUTPUT)
            while not (decompressor.eof or getattr(decompressor, "needs_input", True)):
                yield decompressor.decompress(b"", _LARGEST_OUTPUT)
        except (OSError, zlib.error, lzma.LZMAError):
            return position
        position += len(piece)
    return position - len(decompressor.unused_data)


def _zstandard(data: mmap.mmap) -> Iterator[bytes]:
    with suppress(OSError), pa.CompressedInputStream(pa.BufferReader(data[:]), "zstd") as stream:
        yield from iter(partial(stream.read, _PIECE), b"")
