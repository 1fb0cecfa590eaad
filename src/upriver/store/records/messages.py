"""The journal's messages: records so small and so many that they are stored in batches."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from operator import itemgetter
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from upriver.model.packing import pack, unpack, unpacked_size
from upriver.model.records import NO_CONTEXT, UNDECODED, StreamContext
from upriver.model.rows import Column
from upriver.store.blobs import Blobs
from upriver.store.columns import BATCHES, STREAMS
from upriver.store.database import StoreDatabase
from upriver.store.deferred import BatchRow

_LARGEST_PACK = 2**20

# Batches are packed all at once, so those after this one are the recent ones.
_LAST_PACKED = """coalesce(
    (SELECT last FROM batches NOT INDEXED WHERE blob NOT NULL ORDER BY last DESC LIMIT 1), 0)"""
_OF_STREAM = f"""SELECT {BATCHES} FROM batches WHERE stream = ?1 AND last > ?2 AND blob NOT NULL
    UNION ALL SELECT {BATCHES} FROM batches WHERE stream = ?1 AND last > max(?2, {_LAST_PACKED})
    ORDER BY last LIMIT ?3"""
_FEEDS = f"FROM streams INDEXED BY feeds_by_topic WHERE format NOT NULL AND format != '{UNDECODED}'"


class Batch(NamedTuple):
    """Some messages of one stream, in order. `data` holds them all, end to end."""

    stream: int
    epoch: bytes
    numbers: Column
    commits: Column
    arrivals: Column
    lengths: Column
    data: Column

    def messages(self) -> list[bytes]:
        data, edges = self.data.tobytes(), [0, *self.lengths.cumsum().tolist()]
        return [data[start:stop] for start, stop in pairwise(edges)]


_COLUMNS = Batch._fields[2:]


def joined(run: list[Batch]) -> Batch:
    if len(run) == 1:
        return run[0]
    columns = (np.concatenate([getattr(batch, name) for batch in run]) for name in _COLUMNS)
    return Batch(run[0].stream, run[0].epoch, *columns)


class Messages:
    """The table of batches, and the ids of forwarded messages."""

    def __init__(self, database: StoreDatabase, blobs: Blobs, epoch: bytes) -> None:
        self._database, self._blobs, self._epoch = database, blobs, epoch
        self.unpacked = 0  # batches that this connection has added since it last packed them
        self._newest: tuple[bytes, dict[str, Column]] | None = None  # as stored, and unpacked

    def next_record(self) -> int:
        """Returns the number after the highest record's. Files and messages share the numbers."""
        return self._database.last_id("records") + 1

    def open_stream(
        self,
        device: str,
        collector: str,
        url: str,
        format: str,
        label: str | None,
        context: StreamContext = NO_CONTEXT,
    ) -> int:
        stream, stated = self._database.next_id("streams"), json.dumps(context.stated())
        return self._database.insert(
            "streams", STREAMS, (stream, device, collector, True, url, format, label, 0, 0, stated)
        )

    def append(
        self,
        stream: int,
        commit: int,
        messages: Sequence[bytes],
        arrivals: Sequence[int],
        identifiers: Sequence[str] | None = None,
    ) -> int:
        """Stores messages, and returns how many were new.

        Forwarded messages keep their ids, and are stored once.
        """
        first = self._database.next_id("records")
        if identifiers is not None:
            new: list[int] = []
            for index, identifier in enumerate(identifiers):
                sql = """INSERT INTO forwarded (id, record) VALUES (?, ?)
                         ON CONFLICT DO NOTHING RETURNING 1"""
                if self._database.one(sql, UUID(identifier).bytes, first + len(new)):
                    new.append(index)
            messages, arrivals = [messages[n] for n in new], [arrivals[n] for n in new]
        if count := len(messages):
            columns = {
                "numbers": np.arange(first, first + count),
                "commits": np.full(count, commit),
                "arrivals": np.array(arrivals, np.int64),
                "lengths": np.fromiter(map(len, messages), np.int32, count),
                "data": np.frombuffer(b"".join(messages), np.uint8),
            }
            last, size = first + count - 1, len(columns["data"])
            row = (last, first, stream, self._epoch, None, pack(columns, is_brief=True))
            self._newest = row[-1], columns
            if not self._database.deferred.add_batch(row, size):
                self._database.insert("batches", BATCHES, row)
                sql = "UPDATE streams SET size = size + ?, last_record = ? WHERE id = ?"
                self._database.run(sql, size, last, stream)
            self.unpacked += 1
        return count

    def of(self, stream: int, after: int = 0) -> Iterator[Batch]:
        """Yields a stream's messages whose numbers are above `after`."""
        while rows := self._database.rows(_OF_STREAM, stream, after, 64):
            yield from (within(self._batch(row), after, row[0]) for row in rows)
            after = rows[-1][0]
        for row in self._deferred(stream, after):
            yield within(self._batch(row), after, row[0])

    def between(self, after: int, through: int) -> Iterator[Batch]:
        """Yields all streams' messages in a range of numbers.

        Numbers rise within a stream, but not from one batch to the next.
        """
        # No packed batch is wider than the widest, which bounds the search from above.
        sql = f"""SELECT last FROM batches WHERE last > max(?1, {_LAST_PACKED}) AND first <= ?2
                 UNION
                 SELECT last FROM batches WHERE last > ?1 AND first <= ?2 AND last <= ?2 +
                     (SELECT max(last - first) FROM batches WHERE blob IS NOT NULL) ORDER BY 1"""
        for (last,) in self._database.rows(sql, after, through):
            [row] = self._database.rows(f"SELECT {BATCHES} FROM batches WHERE last = ?", last)
            if len((batch := within(self._batch(row), after, through)).numbers):
                yield batch
        for row in self._deferred(None, after):
            if row[1] <= through:
                yield within(self._batch(row), after, through)

    def find(self, record: int) -> Batch | None:
        """Returns a batch of just that record."""
        return next(self.between(record - 1, record), None)

    def last(self, url: str | None, format: str | None, label: str | None) -> int | None:
        """Returns the latest record of the streams that have whichever of these are given."""
        sql = """SELECT id, last_record FROM streams WHERE name = coalesce(?, name)
                 AND format = coalesce(?, format) AND label IS coalesce(?, label)"""
        rows, grown = self._database.rows(sql, url, format, label), self._database.deferred.growth()
        return max((grown[n].last_record if n in grown else last for n, last in rows), default=None)

    def latest_stream(self, device: str, collector: str) -> int | None:
        sql = """SELECT id FROM streams WHERE device = ? AND collector = ? AND format IS NOT NULL
                 ORDER BY id DESC LIMIT 1"""
        stream: int | None = self._database.one(sql, device, collector)
        return stream

    def latest_of_feed(self, collector: str, topic: str | None) -> int | None:
        """Returns a collector's last stream on one topic, or on none, that is meant to be read."""
        sql = f"SELECT max(id) {_FEEDS} AND collector = ? AND context ->> 'topic' IS ?"
        stream: int | None = self._database.one(sql, collector, topic)
        return stream

    def latest_streams(self) -> list[int]:
        """Lists each feed's last stream that is meant to be read."""
        sql = f"SELECT max(id) {_FEEDS} GROUP BY collector, context ->> 'topic' ORDER BY 1"
        return [stream for (stream,) in self._database.rows(sql)]

    def own_epoch(self, stream: int) -> bytes | None:
        """Returns the start of the ids of a stream's messages, unless they were forwarded."""
        is_own = "stream = ?1 AND NOT EXISTS (SELECT 1 FROM forwarded WHERE record = first)"
        sql = f"""SELECT epoch FROM batches WHERE blob NOT NULL AND {is_own} UNION ALL
                  SELECT epoch FROM batches WHERE last > {_LAST_PACKED} AND {is_own} LIMIT 1"""
        epoch: bytes | None = self._database.one(sql, stream)
        own = (row for row in self._deferred(stream, 0) if not self.forwarded_ids(row[1], row[1]))
        return epoch or next((row[3] for row in own), None)

    def forwarded(self, identifier: str) -> int | None:
        number = self._database.one(
            "SELECT record FROM forwarded WHERE id = ?", UUID(identifier).bytes
        )
        return None if number is None else int(number)

    def forwarded_ids(self, first: int, last: int) -> dict[int, str]:
        sql = "SELECT record, id FROM forwarded WHERE record BETWEEN ? AND ?"
        return {n: str(UUID(bytes=given)) for n, given in self._database.rows(sql, first, last)}

    def empty(self, stream: int, numbers: list[int]) -> None:
        """Takes the bytes from some of a stream's messages. They keep their numbers and places."""
        left = np.array(sorted(numbers))
        while len(left):
            [row] = self._database.rows(_OF_STREAM, stream, int(left[0]) - 1, 1)
            batch, (last, *_, blob, _) = self._batch(row), row
            stays = ~np.isin(batch.numbers, left)
            data = batch.data[stays.repeat(batch.lengths)]
            packed = _packed([batch._replace(lengths=batch.lengths * stays, data=data)])
            place = (self._blobs.put("raw", packed), None) if blob else (None, packed)
            self._database.run("UPDATE batches SET blob = ?, data = ? WHERE last = ?", *place, last)
            if blob:
                self._blobs.drop(blob)
            left = left[left > last]

    def pack_recent(self) -> None:
        """Joins each stream's recent batches, which then compress several times better."""
        runs: dict[tuple[int, bytes], list[Batch]] = defaultdict(list)
        sizes = Counter[tuple[int, bytes]]()
        for row in self._take_recent():
            run, size = row[2:4], unpacked_size(row[-1])
            is_large = size >= _LARGEST_PACK // 8  # It would shrink no further.
            if is_large or sizes[run] + size > _LARGEST_PACK:
                self._store_packed(runs.pop(run, []))
                del sizes[run]
            if is_large:
                self._database.insert(
                    "batches", BATCHES, (*row[:-2], self._blobs.put("raw", row[-1]), None)
                )
            else:
                runs[run].append(self._batch(row))
                sizes[run] += size
        for batches in runs.values():
            self._store_packed(batches)
        self.unpacked = 0

    def packed(self, stream: int, first: int, last: int) -> bytes:
        """Returns the blob that some of a stream's messages make, however they are stored here."""
        run = takewhile(lambda batch: batch.numbers[0] <= last, self.of(stream, first - 1))
        return _packed(found) if (found := [*run]) else b""

    def _take_recent(self) -> Iterator[tuple[Any, ...]]:
        """Removes and yields the batches that are not packed yet, in order."""
        deferred = self._database.deferred.take_batches()
        sql = f"SELECT last FROM batches WHERE last > {_LAST_PACKED} ORDER BY last"
        for (last,) in self._database.rows(sql):
            sql = f"DELETE FROM batches WHERE last = ? RETURNING {BATCHES}"
            yield from self._database.rows(sql, last)
        yield from deferred

    def _deferred(self, stream: int | None, after: int) -> list[BatchRow]:
        """Lists the batches after a number that are not in the table yet: one stream's, or all."""
        rows = self._database.deferred.batches()
        later = rows[bisect_right(rows, after, key=itemgetter(0)) :]
        return [row for row in later if stream in (None, row[2])]

    def _store_packed(self, run: list[Batch]) -> None:
        if not run:
            return
        first, last = int(run[0].numbers[0]), int(run[-1].numbers[-1])
        blob = self._blobs.put("raw", _packed(run))
        self._database.insert(
            "batches", BATCHES, (last, first, run[0].stream, run[0].epoch, blob, None)
        )

    def _batch(self, row: tuple[Any, ...]) -> Batch:
        _, _, stream, epoch, blob, data = row
        if self._newest and self._newest[0] == data:  # A tick decodes what it has just stored.
            columns, self._newest = self._newest[1], None
            return Batch(stream, epoch, **columns)
        return Batch(stream, epoch, **unpack(self._blobs.get(blob) if data is None else data)[0])


def _packed(run: list[Batch]) -> bytes:
    return pack(dict(zip(_COLUMNS, joined(run)[2:], strict=True)))


def within(batch: Batch, after: int, through: int) -> Batch:
    """Returns the part of a batch that lies in a range of numbers."""
    first, last = batch.numbers.searchsorted((after, through), "right")
    if last - first == len(batch.numbers):
        return batch
    data = batch.data[batch.lengths[:first].sum() : batch.lengths[:last].sum()]
    per_message = {name: getattr(batch, name)[first:last] for name in _COLUMNS[:-1]}
    return Batch(batch.stream, batch.epoch, **per_message, data=data)
