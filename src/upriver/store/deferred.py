"""What small ticks would write to five tables, kept in their commits' own rows until later.

Each table that a commit touches costs a page of the log, which wears out an SD card. So a small
tick writes just one row. Every other write first folds those rows into the tables, as a draft does
in its private copy, and so never meets them. Readers lay them over the tables.

The commits that have such writes are always the latest ones, with no other among them.
"""

import json
import struct
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import apsw

from upriver.store.columns import BATCHES
from upriver.store.progress import COMMON, WINDOW_BYTES, compress, decompress

if TYPE_CHECKING:
    from upriver.store.database import StoreDatabase

# Past these, writing a tick twice costs more than the pages that it saves.
_MOST_WRITES, _MOST_BYTES = 64, 2048
_LONGEST_PROGRESS = WINDOW_BYTES // 2
# A batch's first number, count, stream, epoch, size and packed size.
_BATCH = struct.Struct("<QII10sIH")

BatchRow = tuple[int, int, int, bytes, None, bytes]  # as in the table
ExtentKey = tuple[int, int, str]  # a stream, a track and a unit


class Growth(NamedTuple):
    """What has been added to a stream."""

    size: int
    last_record: int


@dataclass
class _Tick:
    """The writes of the open transaction."""

    writes: int = 0
    size: int = 0
    messages: bytes = b""
    tail: bytes | None = None
    decodings: dict[int, tuple[int, bytes]] = field(default_factory=dict)
    stops: dict[ExtentKey, int] = field(default_factory=dict)


class DeferredWrites:
    """One connection's view of the writes that wait.

    Each `add_` method tells whether it took the write. If not, all that waited is in the tables,
    and the caller writes there too.
    """

    def __init__(self, database: "StoreDatabase") -> None:
        self._database = database
        self.forget()

    def forget(self) -> None:
        self._tick: _Tick | None = None
        self._commits: list[int] = []
        self._batches: list[BatchRow] = []
        self._growth: dict[int, Growth] = {}
        self._tail: list[tuple[int, bytes]] = []
        self._decodings: dict[int, tuple[int, bytes]] = {}
        self._stops: dict[ExtentKey, int] = {}
        # Each tick's progress is compressed by that of those before it. Few readers need it.
        self._packed: list[bytes] = []
        self._earlier = COMMON

    # Reading

    def batches(self) -> list[BatchRow]:
        """Returns the batches that follow those in the table, in order."""
        self._catch_up()
        return self._batches

    def growth(self) -> dict[int, Growth]:
        """Returns what those batches add to each stream."""
        self._catch_up()
        return self._growth

    def tail(self) -> list[tuple[int, bytes]]:
        """Returns the rows that follow those in the table `tail`, in order."""
        self._catch_up()
        return self._tail

    def decodings(self) -> dict[int, tuple[int, bytes]]:
        """Returns the last record that was decoded, and the JSON of the progress, by stream."""
        self._read_progress()
        return self._decodings

    def stops(self) -> dict[ExtentKey, int]:
        """Returns where stream extents now end."""
        self._read_progress()
        return self._stops

    # Writing

    def begin_tick(self) -> None:
        """Lets the open transaction defer its writes."""
        self._read_progress()
        self._tick = _Tick()

    @property
    def is_deferring(self) -> bool:
        return self._tick is not None

    def add_batch(self, row: BatchRow, size: int) -> bool:
        last, first, stream, epoch, _, data = row
        if tick := self._with_room(1, len(data)):
            header = _BATCH.pack(first, last - first + 1, stream, epoch, size, len(data))
            tick.messages += header + data
            self._take_batch(row, size)
        return tick is not None

    def add_tail(self, commit: int, data: bytes) -> bool:
        if tick := self._with_room(1, len(data)):
            tick.tail = data
            self._tail.append((commit, data))
        return tick is not None

    def add_progress(self, stream: int, through_record: int, progress: bytes) -> bool:
        if len(progress) > _LONGEST_PROGRESS:
            self.fold()
        if tick := self._with_room(1, 0):
            tick.decodings[stream] = self._decodings[stream] = through_record, progress
        return tick is not None

    def add_stops(self, stops: list[tuple[ExtentKey, int]]) -> bool:
        if tick := self._with_room(len(stops), 0):
            for key, stop in stops:
                tick.stops[key] = self._stops[key] = max(stop, self._stops.get(key, stop))
        return tick is not None

    def has_room_for(self, writes: int) -> bool:
        return self._tick is not None and self._tick.writes + writes <= _MOST_WRITES

    def end_commit(self, commit: int) -> tuple[bytes | None, bytes | None, bytes | None]:
        """Returns the columns `messages`, `tail` and `progress` of a commit's row."""
        if not (self._tick and self._tick.messages):
            self.fold()
            return None, None, None
        tick, self._tick = self._tick, None
        throughs = [(stream, through) for stream, (through, _) in tick.decodings.items()]
        stops = [(*key, stop) for key, stop in tick.stops.items()]
        lines = [progress for _, progress in tick.decodings.values()]
        text = b"\n".join([json.dumps([throughs, stops]).encode(), *lines])
        packed = compress(text, self._earlier)
        self._earlier = (self._earlier + text)[-WINDOW_BYTES:]
        self._commits.append(commit)
        return tick.messages, tick.tail, packed

    def fold(self) -> None:
        """Makes the writes that wait. The rest of the open transaction defers none."""
        self.write_to(self._database.connection)
        self.forget()

    def take_batches(self) -> list[BatchRow]:
        """Hands over the batches, for a caller that stores them itself and then folds."""
        taken, self._batches = self.batches(), []
        return taken

    def fold_without_tail(self) -> None:
        """Makes the writes that wait, except to a tail that is being emptied."""
        self._catch_up()
        self._tail = []
        self.fold()

    def write_to(self, target: apsw.Connection) -> None:
        """Makes the writes that wait in the database, or in a copy of it."""
        self._read_progress()
        if not (self._commits or (self._tick and self._tick.writes)):
            return
        # First, so that the rest can use the pages that this frees. One at a time, or SQLite
        # would write those pages to a statement's journal too.
        target.executemany(
            "UPDATE commits SET messages = NULL, tail = NULL, progress = NULL WHERE id = ?",
            [(commit,) for commit in self._commits],
        )
        target.executemany(
            f"INSERT INTO batches ({BATCHES}) VALUES (?, ?, ?, ?, ?, ?)", self._batches
        )
        target.executemany(
            "UPDATE streams SET size = size + ?, last_record = ? WHERE id = ?",
            [(*growth, stream) for stream, growth in self._growth.items()],
        )
        target.executemany("INSERT INTO tail (commit_id, data) VALUES (?, ?)", self._tail)
        target.executemany(
            "UPDATE decodings SET through_record = ?, details = ? WHERE stream = ?",
            [(last, compress(text), stream) for stream, (last, text) in self._decodings.items()],
        )
        target.executemany(
            "UPDATE yields SET stop = max(stop, ?) WHERE stream = ? AND track = ? AND unit = ?",
            [(stop, *key) for key, stop in self._stops.items()],
        )

    def _with_room(self, writes: int, size: int) -> _Tick | None:
        """Returns the open tick if it can take some more writes, or else ends its deferring."""
        if tick := self._tick:
            tick.size += size
            if self.has_room_for(writes) and tick.size <= _MOST_BYTES:
                tick.writes += writes
                return tick
            self.fold()
        return None

    def _catch_up(self) -> None:
        """Reads back from the latest commit, to one that it knows or that has nothing waiting."""
        if self._tick:
            return
        new, known = [], self._commits[-1] if self._commits else None
        sql = "SELECT id, messages, tail, progress FROM commits ORDER BY id DESC"
        with closing(self._database.connection.execute(sql)) as rows:
            for row in rows:
                if row[1] is None:
                    if known:
                        self.forget()
                    break
                if row[0] == known:
                    break
                new.append(row)
            else:
                if known:  # It has turned to a draft from before the first commit.
                    self.forget()
        for commit, messages, tail, progress in reversed(new):
            self._commits.append(commit)
            self._read_batches(messages)
            self._tail += [(commit, tail)] if tail else []
            self._packed.append(progress)

    def _read_batches(self, messages: bytes) -> None:
        start = 0
        while start < len(messages):
            first, count, stream, epoch, size, length = _BATCH.unpack_from(messages, start)
            start += _BATCH.size + length
            data = messages[start - length : start]
            self._take_batch((first + count - 1, first, stream, epoch, None, data), size)

    def _take_batch(self, row: BatchRow, size: int) -> None:
        last, _, stream, *_ = row
        self._batches.append(row)
        self._growth[stream] = Growth(self._growth.get(stream, (0,))[0] + size, last)

    def _read_progress(self) -> None:
        self._catch_up()
        while self._packed:
            text = decompress(self._packed[0], self._earlier)
            first, *lines = text.split(b"\n")
            throughs, stops = json.loads(first)
            for (stream, through), progress in zip(throughs, lines, strict=True):
                self._decodings[stream] = through, progress
            self._stops |= {(stream, track, unit): stop for stream, track, unit, stop in stops}
            self._earlier = (self._earlier + text)[-WINDOW_BYTES:]
            del self._packed[0]
