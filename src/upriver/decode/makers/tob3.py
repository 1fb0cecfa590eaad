"""Campbell Scientific's TOB3 and the older TOB2, which loggers write to their cards.

After six lines of header come frames of one size. Each has the time of its first record, then
records at a fixed interval, then a footer. Where a record was missed, the frame is divided into
minor frames, each with its own time and footer.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.decode.decoder import Block, Column, Content, Decoder, Output, Rejects, Survey
from upriver.decode.makers.campbell import campbell_station
from upriver.decode.makers.tob_records import (
    columns_of,
    header_at_start,
    logger_times,
    record_type,
    with_directions,
)
from upriver.decode.table.labels import clean_name
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.meaning import FileStation, Kind, Traits

LARGEST_FRAME = 2**16

_HEADER_LINES = 6
_SIGNATURES = (b'"TOB3"', b'"TOB2"')
_FOOTER = 4
_SIZE, _EMPTY, _MINOR = 0x0FFF, 0x4000, 0x8000  # in the footer's first half; a stamp is its second
_UNITS = {
    "NSEC": 1, "USEC": 10**3, "MSEC": 10**6, "SEC": times.SECOND, "MIN": times.MINUTE,
    "HR": times.HOUR, "DAY": times.DAY,
}  # fmt: skip
_DAMAGED = "a damaged frame, whose records are lost"


class _Run(NamedTuple):
    """Records that follow each other at the table's interval."""

    frame: int
    stamp: int
    seconds: int
    nanoseconds: int
    number: int  # of the first
    records: bytes


class Tob3(Decoder):
    """Reads the frames that carry the file's validation stamp.

    A card's file is made at its full size, over whatever was there, so other frames are not its
    own. Each time that a ring of frames fills and starts again, the stamp's bits are inverted.
    """

    has_fp2 = True
    position_name = "frame"

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        state = state or {"to_skip": layout["header_size"], "pending": "", "frames": 0, "own": 0}
        self._to_skip, self._frames = state["to_skip"], state["frames"]
        self._last_own = state["own"]  # the last frame with the file's stamp
        self._pending = bytes.fromhex(state["pending"])
        self._record = record_type(layout)
        self._has_numbers = layout["about"][0] == "TOB3"
        self._lead = 12 if self._has_numbers else 8  # the bytes before a frame's records

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(_SIGNATURES)

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        head = content.head
        if not cls.recognises(head) or not (header := header_at_start(head, _HEADER_LINES)):
            raise InputError("the TOB3 header is cut short, or its line endings were converted")
        layout = header | _framing(header["table"])
        if not record_type(header).itemsize + 12 <= layout["frame"] <= LARGEST_FRAME:
            raise InputError("the header's frames are too small for a record, or over 64 KiB")
        return with_directions(Survey(layout, settled=True), cls(layout, settings, None), content)

    @classmethod
    def station(cls, head: bytes) -> FileStation | None:
        return (
            campbell_station(head[: head.find(b"\n") + 1], "TOB") if cls.recognises(head) else None
        )

    def feed(self, data: bytes) -> Output:
        skipped = min(self._to_skip, len(data))
        data, size = self._pending + data[skipped:], self.layout["frame"]
        self._to_skip -= skipped
        self._pending = data[len(data) - len(data) % size :]
        runs: list[_Run] = []
        for start in range(0, len(data) - size + 1, size):
            self._frames += 1
            yield from self._take(data[start : start + size], runs)
        for stamp, alike in groupby(runs, lambda run: run.stamp):
            yield self._block([*alike], stamp)

    def state(self) -> Json:
        return {
            "to_skip": self._to_skip,
            "pending": self._pending.hex(),
            "frames": self._frames,
            "own": self._last_own,
        }

    def finish(self) -> Output:
        if self._pending and self._last_own == self._frames:
            cause = "an unfinished last frame, which waits for the file to grow"
            yield Rejects(cause, [self._frames + 1])
        elif self._frames and not self._last_own:
            yield Rejects("no frame has the file's validation stamp", [1])

    def excerpt(self, content: Content, position: int) -> str:
        size, frame = self.layout["frame"], b""
        start = self.layout["header_size"] + (position - 1) * size
        for data in content.read():
            frame += data[max(start, 0) : max(start + size, 0)]
            if (start := start - len(data)) <= -size:
                break
        return frame.hex(" ")

    def _take(self, frame: bytes, runs: list[_Run]) -> Output:
        """Adds a frame's records to `runs`, and reports what is lost."""
        stamp = int.from_bytes(frame[-2:], "little")
        if stamp not in (self.layout["stamp"], self.layout["stamp"] ^ 0xFFFF) or _is_blank(frame):
            if any(signature in frame for signature in _SIGNATURES):
                yield Rejects("another file's header; that file is not read", [self._frames])
            return
        try:
            own, is_sound = [self._run(part, stamp) for part in _parts(frame)], True
        except ValueError:
            own, is_sound = [], False
        if not own and self._frames > self._last_own + 1:
            return  # It is other data, which ends like the stamp by chance.
        if not is_sound:
            yield Rejects(_DAMAGED, [self._frames])
        runs += reversed(own)
        # Frames that are not this file's are usual after its last one, but not before it.
        if damaged := [*range(self._last_own + 1, self._frames)]:
            yield Rejects(_DAMAGED, damaged)
        self._last_own = self._frames

    def _run(self, part: bytes, stamp: int) -> _Run:
        seconds, ticks, number = (int.from_bytes(part[n : n + 4], "little") for n in (0, 4, 8))
        size, nanoseconds = self._record.itemsize, ticks * self.layout["tick"]
        count = max(len(part) - self._lead - _FOOTER, 0) // size
        length = count * self.layout["interval"]
        if nanoseconds >= times.SECOND or length > 3653 * times.DAY:
            raise ValueError("not a time")
        records = part[self._lead : self._lead + count * size]
        return _Run(self._frames, stamp, seconds, nanoseconds, number, records)

    def _block(self, runs: list[_Run], stamp: int) -> Block:
        counts = np.array([len(run.records) // self._record.itemsize for run in runs])
        frames, _, seconds, nanoseconds, numbers = np.repeat([r[:5] for r in runs], counts, 0).T
        steps = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        records = np.frombuffer(b"".join(run.records for run in runs), self._record)
        columns = columns_of(self.layout, records)
        if self._has_numbers:
            counter = Column("RECORD", pl.Series(numbers + steps, dtype=pl.Float64), unit="RN")
            counter.traits, counter.serial = Traits(Kind.COUNTER, "instant"), columns[0].serial
            columns.insert(0, counter)
            for position, column in enumerate(columns, 1):
                column.position = position
        written = logger_times(seconds, nanoseconds + steps * self.layout["interval"])
        # A ring's newer turn comes first in the file, so each turn is a sequence of its own.
        table = clean_name(self.layout["table"][0])
        return Block(
            pl.Series(written), pl.Series(frames), columns, sequence=str(stamp), table=table
        )


def _is_blank(frame: bytes) -> bool:
    """Tells whether a frame is erased memory, whose end may happen to equal a stamp."""
    return frame[-1] in (0, 0xFF) and not frame.strip(frame[-1:])


def _parts(frame: bytes) -> Iterator[bytes]:
    """Yields a frame, or else its minor frames from the last. Raises ValueError if they misfit."""
    end = len(frame)
    while end:
        flags = int.from_bytes(frame[max(end - _FOOTER, 0) : end][:2], "little")
        size = flags & _SIZE if flags & _MINOR else len(frame)
        if not _FOOTER <= size <= end:
            raise ValueError("not a footer")
        if not flags & _EMPTY:
            yield frame[end - size : end]
        end -= size


def _framing(table: list[str]) -> Json:
    """Returns what the header's second line says of the frames."""
    line = "|".join(table[1:6]).upper()
    unit = "|".join(_UNITS)
    pattern = rf"(\d{{1,9}}) *({unit})?\|(\d{{1,9}})\|[^|]*\|(\d{{1,5}})\|SEC(\d{{0,4}})([NUM]SEC)"
    if not (found := re.fullmatch(pattern, line, re.A)):
        raise InputError("the header does not say how its frames are laid out", line=2)
    count, of, frame, stamp, ticks, tick = found.groups()
    interval = int(count) * _UNITS[of or "NSEC"]
    if interval > 366 * times.DAY:
        raise InputError("the header's interval between records is over a year", line=2)
    # As in Campbell's own reader, a bare `SecUsec` counts in tens.
    resolution = int(ticks or (10 if tick == "USEC" else 1)) * _UNITS[tick]
    return {"interval": interval, "frame": int(frame), "stamp": int(stamp), "tick": resolution}
