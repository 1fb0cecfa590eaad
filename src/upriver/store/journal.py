"""Raw bytes as they arrived. A stream is one file's generation; a record is one delivery to it."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from io import BufferedIOBase
from typing import NamedTuple

import pyarrow as pa

from upriver.model import ids
from upriver.model.errors import InputError, NotFoundError, StoreError
from upriver.store.blobs import Blobs
from upriver.store.database import Database
from upriver.store.messages import Messages

SEGMENT_BYTES = 8 * 2**20

Opener = Callable[[], AbstractContextManager[BufferedIOBase]]


class Origin(NamedTuple):
    """Where a file came from, and for whom."""

    device: str
    collector: str
    holds_readings: bool
    name: str
    url: str


class Stream(NamedTuple):
    id: int
    device: str
    collector: str
    holds_readings: bool
    name: str
    format: str | None  # a stream of messages has one; a file has none
    label: str | None  # goes before the sources of its readings
    size: int
    last_record: int


class Record(NamedTuple):
    number: int
    epoch: bytes
    stream: int
    commit: int
    arrival: int
    url: str
    size: int
    sha256: bytes
    stream_sha256: bytes
    forwarded_as: str | None = None

    @property
    def id(self) -> str:
        return self.forwarded_as or ids.record_id(self.epoch, self.number)


class Journal:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._epoch = ids.new_epoch()
        self.messages = Messages(database, blobs, self._epoch)
        self._codec = pa.Codec("zstd", compression_level=1)

    def deliver(self, open_file: Opener, origin: Origin, commit: int) -> Record:
        """Stores whatever is new in a file, and returns the record that holds its end.

        Files are known by content. One that continues a stream of the device adds only its
        tail; one seen before returns the record of that earlier commit.
        """
        stream, known_digest, whole_digest = None, hashlib.sha256(), None
        known_size, whole_size = 0, None
        if sizes := self._database.rows(
            "SELECT DISTINCT size FROM streams WHERE device = ? AND format IS NULL ORDER BY size",
            origin.device,
        ):
            digest, whole_size = hashlib.sha256(), 0
            with open_file() as file:
                for size in [*(size for (size,) in sizes), None]:
                    for block in _blocks(file, None if size is None else size - whole_size):
                        digest.update(block)
                        whole_size += len(block)
                    if size != whole_size:
                        break
                    if size and (continued := self._stream_ending_with(origin, digest.digest())):
                        stream, known_size, known_digest = continued, size, digest.copy()
            whole_digest = digest.digest()
            if seen := self._records_ending_with(origin, whole_digest):
                return seen[0]

        number = self.messages.next_record()
        own_digest, size = hashlib.sha256() if stream else known_digest, 0
        with open_file() as file:
            file.seek(known_size)
            for block in _blocks(file, None if whole_size is None else whole_size - known_size):
                known_digest.update(block)
                if own_digest is not known_digest:
                    own_digest.update(block)
                size += len(block)
                blob = self._blobs.put("raw", self._codec.compress(block, asbytes=True))
                self._database.insert("segments", (number, blob, len(block)))
        if whole_digest not in (None, known_digest.digest()):
            raise InputError(
                "the file was rewritten while it was being read; try again", file=origin.name
            )

        if stream is None:
            stream = self._database.insert("streams", (None, *origin[:4], None, None, 0, 0))
        self._database.run(
            "UPDATE streams SET size = size + ?, last_record = ?, name = ? WHERE id = ?",
            size,
            number,
            origin.name,
            stream,
        )
        record = Record(
            number,
            self._epoch,
            stream,
            commit,
            time.time_ns(),
            origin.url,
            size,
            own_digest.digest(),
            known_digest.digest(),
        )
        self._database.insert("records", record[:-1])
        return record

    def stream(self, stream: int) -> Stream:
        return Stream(*self._database.rows("SELECT * FROM streams WHERE id = ?", stream)[0])

    def streams(self, device: str | None = None) -> list[Stream]:
        sql = "SELECT * FROM streams WHERE ?1 IS NULL OR device = ?1 ORDER BY id"
        return [Stream(*row) for row in self._database.rows(sql, device)]

    def record(self, name: int | str) -> Record:
        """By its UUID or its number."""
        text = str(name).strip().lower()
        by_number = text.isdecimal() and len(text) < 16
        try:
            number = (
                int(text) if by_number else self.messages.forwarded(text) or ids.record_number(text)
            )
        except ValueError:
            number = 0
        found = self._records("id = ?", number) or self._message(number)
        if not found or not (
            by_number or text in (found[0].id, ids.record_id(found[0].epoch, number))
        ):
            raise NotFoundError(f"there is no record {name}; `upriver log` lists them")
        return found[0]

    def records_of(self, stream: int, after: int = 0) -> list[Record]:
        return self._records("stream = ? AND id > ?", stream, after)

    def records_in(self, commit: int) -> list[Record]:
        return self._records("commit_id = ?", commit)

    def read(self, record: int) -> Iterator[bytes]:
        sql = "SELECT blob, size FROM segments WHERE record = ? ORDER BY blob"
        if not (segments := self._database.rows(sql, record)) and (
            found := self.messages.find(record)
        ):
            yield found.data.tobytes()
        for blob, size in segments:
            yield self._codec.decompress(self._blobs.get(blob), size, asbytes=True)

    def check(self, stream: Stream) -> None:
        """Raises unless every record still has the bytes that arrived."""
        whole = hashlib.sha256()
        if stream.format and stream.size != sum(len(b.data) for b in self.messages.of(stream.id)):
            raise StoreError(f"some messages from {stream.name} are missing")
        for record in self.records_of(stream.id):
            own = hashlib.sha256()
            for block in self.read(record.number):
                own.update(block)
                whole.update(block)
            if (own.digest(), whole.digest()) != (record.sha256, record.stream_sha256):
                raise StoreError(f"record {record.id} of {stream.name} is not as it arrived")

    def _message(self, number: int) -> list[Record]:
        if not (batch := self.messages.find(number)):
            return []
        message = batch.data.tobytes()
        commit, arrival = int(batch.commits[0]), int(batch.arrivals[0])
        about = (
            self.stream(batch.stream).name,
            len(message),
            hashlib.sha256(message).digest(),
            b"",
        )
        forwarded = self.messages.forwarded_ids(number, number).get(number)
        return [Record(number, batch.epoch, batch.stream, commit, arrival, *about, forwarded)]

    def _records(self, condition: str, *bindings: object) -> list[Record]:
        sql = f"SELECT * FROM records WHERE {condition} ORDER BY id"
        return [Record(*row) for row in self._database.rows(sql, *bindings)]

    def _records_ending_with(self, origin: Origin, digest: bytes) -> list[Record]:
        found = self._records("stream_sha256 = ?", digest)
        streams = [self.stream(record.stream) for record in found]
        return [
            record
            for record, stream in zip(found, streams, strict=True)
            if (stream.device, stream.holds_readings) == (origin.device, origin.holds_readings)
        ]

    def _stream_ending_with(self, origin: Origin, digest: bytes) -> int | None:
        for record in self._records_ending_with(origin, digest):
            if self.stream(record.stream).last_record == record.number:
                return record.stream
        return None


def _blocks(file: BufferedIOBase, limit: int | None) -> Iterator[bytes]:
    while block := file.read(SEGMENT_BYTES if limit is None else min(limit, SEGMENT_BYTES)):
        yield block
        limit = None if limit is None else limit - len(block)
