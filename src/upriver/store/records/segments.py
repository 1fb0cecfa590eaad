"""The bytes of files' records, as Zstandard frames in blobs.

The small files of one commit share blobs, since a row and a page for each would outweigh them.
"""

import json
from typing import NamedTuple

import pyarrow as pa

from upriver.store.blobs import Blobs
from upriver.store.columns import SEGMENTS
from upriver.store.database import StoreDatabase

# Both are compressed bytes. Reading any one file checks its whole blob.
_SMALL_FRAME, _SHARED_BLOB = 2**11, 2**13
# CROSS keeps SQLite from going through all of the commit's records.
_LAST_BLOB = """SELECT blob, stop_byte FROM segments CROSS JOIN records ON records.id = record
    WHERE blob = (SELECT max(id) FROM blobs) AND commit_id = ? ORDER BY stop_byte DESC LIMIT 1"""


class Segment(NamedTuple):
    """One frame of a record."""

    record: int
    blob: int
    first_byte: int | None  # Without these two, it has the blob to itself.
    stop_byte: int | None
    size: int  # before compression


class Segments:
    """The table of segments."""

    def __init__(self, database: StoreDatabase, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs
        self._codec = pa.Codec("zstd", compression_level=1)

    def add(self, record: int, block: bytes, commit: int, *, is_first: bool) -> None:
        """Stores the next block of a record."""
        frame = self._codec.compress(block, asbytes=True)
        if len(frame) > _SMALL_FRAME or not is_first:
            self._insert(Segment(record, self._blobs.put("raw", frame), None, None, len(block)))
            return
        [(blob, used)] = self._database.rows(_LAST_BLOB, commit) or [(None, None)]
        if used and used + len(frame) <= _SHARED_BLOB:
            self._blobs.extend(blob, frame)
        else:
            blob, used = self._blobs.put("raw", frame), 0
        self._insert(Segment(record, blob, used, used + len(frame), len(block)))

    def of(self, record: int) -> list[Segment]:
        # Only a record's first can share a blob, and so move to a later one.
        return self._select("record = ? ORDER BY first_byte IS NULL, blob", record)

    def read(self, segment: Segment) -> bytes:
        frame = self._blobs.get(segment.blob)[segment.first_byte : segment.stop_byte]
        block: bytes = self._codec.decompress(frame, segment.size, asbytes=True)
        return block

    def remove(self, records: list[int]) -> None:
        """Drops some records' blobs. The other files in those get new ones."""
        sql = """DELETE FROM segments WHERE record IN (SELECT value FROM json_each(?))
                 RETURNING blob"""
        for blob in sorted({blob for (blob,) in self._database.rows(sql, json.dumps(records))}):
            if others := self._select("blob = ? ORDER BY record", blob):
                self._move(others, self._blobs.get(blob))
            self._blobs.drop(blob)

    def _move(self, segments: list[Segment], data: bytes) -> None:
        frames = [data[each.first_byte : each.stop_byte] for each in segments]
        blob, used = self._blobs.put("raw", b"".join(frames)), 0
        self._database.run("DELETE FROM segments WHERE blob = ?", segments[0].blob)
        for segment, frame in zip(segments, frames, strict=True):
            self._insert(segment._replace(blob=blob, first_byte=used, stop_byte=used + len(frame)))
            used += len(frame)

    def _insert(self, segment: Segment) -> None:
        self._database.insert("segments", SEGMENTS, segment)

    def _select(self, condition: str, *bindings: object) -> list[Segment]:
        sql = f"SELECT {SEGMENTS} FROM segments WHERE {condition}"
        return [Segment(*row) for row in self._database.rows(sql, *bindings)]
