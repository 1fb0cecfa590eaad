"""Raw bytes as they arrived. A stream is one file's generation; a record is one delivery to it."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from io import BufferedIOBase
from typing import Any

from upriver.model import computer_clock, ids
from upriver.model.errors import (
    ErasedError,
    InputError,
    NotFoundError,
    StoreError,
    UnavailableError,
)
from upriver.model.records import Opener, Origin, Record, Screen, Stream, StreamContext
from upriver.store.blobs import Blobs
from upriver.store.columns import RECORDS, STREAMS
from upriver.store.database import StoreDatabase
from upriver.store.records.messages import Messages
from upriver.store.records.segments import Segments
from upriver.store.removal.erasures import Erasures

SEGMENT_BYTES = 8 * 2**20
_HASHED_BYTES = 2**18  # at once, so that they stay in the processor's cache
_COMPARED_STREAMS = 20
_OWN_FILES = "device = ?1 AND holds_readings = ?2 AND format IS NULL"
# Hops from each size to the next, since DISTINCT would visit every file.
_FILE_SIZES = f"""WITH RECURSIVE sizes (found) AS (
    SELECT -1 UNION ALL
    SELECT (SELECT min(size) FROM streams INDEXED BY files_by_size
            WHERE {_OWN_FILES} AND size > found)
    FROM sizes WHERE found NOT NULL
) SELECT found FROM sizes WHERE found >= 0"""
_HAS_BYTES = "sha256 != x''"  # as a record has unless it was erased


class Journal:
    """The streams and their records."""

    def __init__(self, database: StoreDatabase, blobs: Blobs) -> None:
        self._database = database
        self._epoch = ids.new_epoch()
        self._erasures = Erasures(database)
        self.messages = Messages(database, blobs, self._epoch)
        self._segments = Segments(database, blobs)

    def deliver(
        self,
        open_file: Opener,
        origin: Origin,
        commit: int,
        could_be: Callable[[Stream], bool] = bool,
        screen: Screen | None = None,
    ) -> Record:
        """Stores whatever is new in a file, and returns the record that holds its end.

        Files are known by content. One that continues a stream of the device adds only its
        tail; one seen before returns the record of that earlier commit. Nothing is stored
        unless it passes the `screen`.
        """
        self._refuse_erased(open_file, origin)
        own = origin.device, origin.holds_readings
        known_sizes = {size for (size,) in self._database.rows(_FILE_SIZES, *own)}
        stream, known_size, known_digest = None, 0, hashlib.sha256()
        whole_size, whole_digest = None, None
        if known_sizes:
            digests, whole_size, last_byte = _digests(open_file, known_sizes)
            whole_digest = digests[whole_size].digest()
            sizes = {digest.digest(): size for size, digest in digests.items()}
            sql = "stream_sha256 IN (SELECT unhex(value) FROM json_each(?))"
            for record in self._records(sql, json.dumps([digest.hex() for digest in sizes])):
                size, candidate = sizes[record.stream_sha256], self.stream(record.stream)
                if (candidate.device, candidate.holds_readings) == own and could_be(candidate):
                    if size == whole_size:
                        return record
                    if size == candidate.size > known_size:
                        stream, known_size, known_digest = candidate.id, size, digests[size]
            # A copy that was cut in mid-line would otherwise dispute the value that it cuts.
            # Nor is a file that is being overwritten a new generation.
            name = origin.name if last_byte in b"\r\n" else None
            longer = filter(could_be, self._longer_files(origin, whole_size, name))
            if seen := self._holding(longer, open_file, whole_size):
                return seen

        if screen:
            passed = screen(known_size if stream and self._is_screened(stream) else 0)
            # What the file gains from here on waits for the next delivery.
            whole_size = passed if whole_size is None else whole_size
            if passed < whole_size:
                raise _rewritten(origin)
        number = self._database.next_id("records")
        own_digest, size = hashlib.sha256() if stream else known_digest, 0
        with open_file() as file:
            file.seek(known_size)
            for block in _blocks(file, None if whole_size is None else whole_size - known_size):
                known_digest.update(block)
                if own_digest is not known_digest:
                    own_digest.update(block)
                size += len(block)
                self._segments.add(number, block, commit, is_first=size == len(block))
        if whole_digest not in (None, known_digest.digest()):
            raise _rewritten(origin)

        if stream is None:
            stream = self._database.next_id("streams")
            self._database.insert("streams", STREAMS, (stream, *origin[:4], None, None, 0, 0, None))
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
            computer_clock.wall(),
            origin.url,
            size,
            own_digest.digest(),
            known_digest.digest(),
            computer_clock.boot(),
        )
        self._database.insert("records", f"{RECORDS}, is_screened", (*record[:-1], bool(screen)))
        return record

    def _is_screened(self, stream: int) -> bool:
        sql = """SELECT is_screened FROM records
                 WHERE id = (SELECT last_record FROM streams WHERE id = ?)"""
        return bool(self._database.one(sql, stream))

    def erase(self, stream: Stream, records: list[Record], named: int, commit: int) -> None:
        """Removes the bytes of some messages, or of a file's last parts.

        Any file that starts as this one did through the record `named` is kept out from then on.
        """
        if stream.format:
            self.messages.empty(stream.id, [record.number for record in records])
            for record in records:
                self._erasures.add_message(commit, record)
            return
        size = left = stream.size - sum(record.size for record in records)
        for record in records:
            size += record.size
            self._erasures.add_file(commit, record, size, may_have_grown=record.number >= named)
            sql = "UPDATE records SET size = 0, sha256 = x'', stream_sha256 = x'' WHERE id = ?"
            self._database.run(sql, record.number)
        self._segments.remove([record.number for record in records])
        last = (self.records_of(stream.id) or records)[-1].number
        sql = "UPDATE streams SET size = ?, last_record = ? WHERE id = ?"
        self._database.run(sql, left, last, stream.id)

    def twins_of(self, record: Record) -> list[Record]:
        """Lists the records with which a file had the same bytes as with this one."""
        return self._records("stream_sha256 = ?", record.stream_sha256)

    def stream(self, stream: int) -> Stream:
        return self._streams("id = ?", stream)[0]

    def streams(self, device: str | None = None) -> list[Stream]:
        return self._streams("true") if device is None else self._streams("device = ?", device)

    def of_device(self, device: str, streams: Iterable[int]) -> list[int]:
        """Lists those of some streams that are a device's own."""
        sql = """SELECT value FROM json_each(?) CROSS JOIN streams ON streams.id = value
                 WHERE device = ?"""
        return [stream for (stream,) in self._database.rows(sql, json.dumps([*streams]), device)]

    def streams_in(self, blobs: list[int]) -> set[int]:
        """Returns the streams that have bytes in any of these blobs."""
        sql = """SELECT stream FROM json_each(?1) JOIN batches ON blob = value UNION
                 SELECT stream FROM json_each(?1) JOIN segments ON blob = value
                 JOIN records ON record = records.id"""
        return {stream for (stream,) in self._database.rows(sql, json.dumps(blobs))}

    def record(self, name: int | str) -> Record:
        """Finds a record by its UUID or its number."""
        text = str(name).strip().lower()
        by_number = text.isdecimal() and len(text) < 16
        try:
            number = (
                int(text) if by_number else self.messages.forwarded(text) or ids.record_number(text)
            )
        except ValueError:
            number = 0
        found = self._records("id = ?", number) or self._message(number)
        if not found or not (by_number or text in (found[0].id, found[0].own_id)):
            raise NotFoundError(f"there is no record {name}; `upriver log` lists them")
        return found[0]

    def records_of(self, stream: int, after: int = 0) -> list[Record]:
        return self._records(f"stream = ? AND id > ? AND {_HAS_BYTES}", stream, after)

    def first_record(self, stream: int) -> Record:
        return self._records("id = (SELECT min(id) FROM records WHERE stream = ?)", stream)[0]

    def streams_of(self, records: Collection[int]) -> dict[int, int]:
        """Returns the stream of each record, by their numbers."""
        sql = "SELECT id, stream FROM records WHERE id IN (SELECT value FROM json_each(?))"
        of_files = dict(self._database.rows(sql, json.dumps([*records])))
        return {n: of_files.get(n) or self.record(n).stream for n in records}

    def records_in(self, commit: int) -> list[Record]:
        return self._records(f"commit_id = ? AND {_HAS_BYTES}", commit)

    def records_of_boot(self, boot: str) -> list[Record]:
        """Lists the files' records that arrived in one boot of this computer."""
        return self._records(f"boot = ? AND {_HAS_BYTES}", boot)

    def read(self, record: int) -> Iterator[bytes]:
        if segments := self._segments.of(record):
            yield from map(self._segments.read, segments)
        elif found := self.messages.find(record):
            yield found.data.tobytes()

    def check(self, stream: Stream) -> None:
        """Raises unless every record still has the bytes that arrived."""
        whole = hashlib.sha256()
        if stream.format:
            held = sum(len(batch.data) for batch in self.messages.of(stream.id))
            if stream.size != held + self._erasures.message_bytes(stream.id):
                raise StoreError(f"some messages from {stream.name} are missing")
        for record in self.records_of(stream.id):
            own = hashlib.sha256()
            for block in self.read(record.number):
                own.update(block)
                whole.update(block)
            if (own.digest(), whole.digest()) != (record.sha256, record.stream_sha256):
                raise StoreError(f"record {record.id} of {stream.name} is not as it arrived")

    def _refuse_erased(self, open_file: Opener, origin: Origin) -> None:
        """Raises if a file was erased from this device, unless someone has chosen to store it."""
        if not (erased := self._erasures.files_of(origin.device)):
            return
        digests, whole_size, _ = _digests(open_file, {file.size for file in erased})
        for file in erased:
            is_same = file.size in digests and digests[file.size].digest() == file.sha256
            if not (is_same and (file.size == whole_size or (file.size and file.may_have_grown))):
                continue
            if not origin.is_chosen:
                raise ErasedError(
                    f"it is not stored, since {self._erasures.describe(file.record)}. Remove the "
                    "file or those lines, or ingest this file by itself to store it after all",
                    file=origin.name,
                    code="erased",
                )
            self._erasures.let_in(file.record)

    def _message(self, number: int) -> list[Record]:
        if not (batch := self.messages.find(number)):
            return []
        message = batch.data.tobytes()
        commit, arrival = int(batch.commits[0]), int(batch.arrivals[0])
        stream, digest = self.stream(batch.stream), hashlib.sha256(message).digest()
        about = stream.name, len(message), digest, b"", stream.context.boot
        forwarded = self.messages.forwarded_ids(number, number).get(number)
        return [Record(number, batch.epoch, batch.stream, commit, arrival, *about, forwarded)]

    def _streams(self, condition: str, *bindings: object) -> list[Stream]:
        sql = f"SELECT {STREAMS} FROM streams WHERE {condition} ORDER BY id"
        found = [*map(_stream, self._database.rows(sql, *bindings))]
        grown = self._database.deferred.growth() if any(each.format for each in found) else {}
        return [
            each._replace(size=each.size + more.size, last_record=more.last_record)
            if (more := grown.get(each.id))
            else each
            for each in found
        ]

    def _records(self, condition: str, *bindings: object) -> list[Record]:
        sql = f"SELECT {RECORDS} FROM records WHERE {condition} ORDER BY id"
        return [Record(*row) for row in self._database.rows(sql, *bindings)]

    def _longer_files(self, origin: Origin, size: int, name: str | None) -> list[Stream]:
        """Lists a device's latest files that are longer than a size: all, or those of one name."""
        named = "INDEXED BY files_by_name WHERE name = ?5 AND" if name else "WHERE ?5 IS NULL AND"
        sql = f"""SELECT {STREAMS} FROM streams {named} {_OWN_FILES} AND size > ?3
                  ORDER BY last_record DESC LIMIT ?4"""
        about = origin.device, origin.holds_readings, size, _COMPARED_STREAMS, name
        return [*map(_stream, self._database.rows(sql, *about))]

    def _holding(self, streams: Iterable[Stream], open_file: Opener, size: int) -> Record | None:
        """Returns the record in which a file ends, if one of some streams starts with it."""
        for stream in streams:
            blocks = (
                (r, block) for r in self.records_of(stream.id) for block in self.read(r.number)
            )
            # While storage is down, the file is better stored twice than refused.
            with open_file() as file, suppress(UnavailableError):
                for record, block in blocks:
                    if not block.startswith(file.read(min(len(block), size - file.tell()))):
                        break
                    if file.tell() == size:
                        return record
        return None


def _stream(row: tuple[Any, ...]) -> Stream:
    return Stream._make((*row[:-1], _context(row[-1] or "{}")))


@lru_cache(1024)
def _context(text: str) -> StreamContext:
    return StreamContext(**json.loads(text))


def _digests(open_file: Opener, sizes: set[int]) -> tuple[dict[int, Any], int, bytes]:
    """Returns a file's hash at each of these sizes and at its end, its size and its last byte."""
    digests, digest, read, last = {}, hashlib.sha256(), 0, b""
    marks = sorted(sizes, reverse=True)
    with open_file() as file:
        while block := memoryview(file.read(_HASHED_BYTES)):
            last = bytes(block[-1:])
            while marks and (step := marks[-1] - read) <= len(block):
                digest.update(block[:step])
                block, read = block[step:], marks.pop()
                digests[read] = digest.copy()
            digest.update(block)
            read += len(block)
    return digests | {read: digest}, read, last


def _rewritten(origin: Origin) -> InputError:
    return InputError("the file was rewritten while it was being read; try again", file=origin.name)


def _blocks(file: BufferedIOBase, limit: int | None) -> Iterator[bytes]:
    while block := file.read(SEGMENT_BYTES if limit is None else min(limit, SEGMENT_BYTES)):
        yield block
        limit = None if limit is None else limit - len(block)
