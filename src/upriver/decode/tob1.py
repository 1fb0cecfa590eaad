"""Campbell Scientific's TOB1: five lines of header, then binary records of one size."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.decode.campbell import campbell_labels, campbell_station
from upriver.decode.decoder import (
    HEAD_BYTES,
    Block,
    Column,
    Content,
    Decoder,
    Output,
    Rejects,
    Survey,
)
from upriver.decode.table.cells import finite
from upriver.decode.table.labels import make_unique
from upriver.decode.table.rows import split_line
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.meaning import FileStation
from upriver.model.text import encoding_of

_HEADER_LINES = 5
_SIGNATURE = b'"TOB1"'
_LOGGER_EPOCH = times.parse_time("1990-01-01T00:00Z")

Cells = NDArray[Any]


def _fp2(cells: Cells) -> Cells:
    """Decodes FP2: a sign bit, two bits of decimal places, and 13 of magnitude or a code."""
    magnitude = (cells & 0x1FFF).astype(np.float64)
    value = np.where(cells >> 15, -magnitude, magnitude) / 10.0 ** ((cells >> 13) & 3)
    return np.where(magnitude >= 8190, np.nan, value)


def _single(cells: Cells) -> pl.Series:
    # The logger's own TOA5 has seven digits. With the same, both files give one reading.
    return pl.Series(np.char.mod("%.7g", cells)).cast(pl.Float64)


def _nanoseconds(seconds: Cells, nanoseconds: Cells) -> Cells:
    return _LOGGER_EPOCH + seconds.astype(np.int64) * times.SECOND + nanoseconds


def _time_text(cells: Cells) -> list[str]:
    texts = map(times.format_written, _nanoseconds(cells[:, 0], cells[:, 1]).tolist())
    return [(text.rstrip("0") if "." in text else text).replace("T", " ") for text in texts]


def _strings(cells: Cells) -> list[str | None]:
    return [cell.partition(b"\0")[0].decode("cp1252", "replace") or None for cell in cells]


_NUMBERS: dict[str, tuple[str, Callable[[Cells], Any]]] = {
    "ULONG": ("<u4", np.float64),
    "LONG": ("<i4", np.float64),
    "IEEE4": ("<f4", _single),
    "IEEE4L": ("<f4", _single),
    "IEEE4B": (">f4", _single),
    "IEEE8": (">f8", np.float64),
    "UINT2": (">u2", np.float64),
    "UINT4": (">u4", np.float64),
    "FP2": (">u2", _fp2),
    "BOOL": ("u1", lambda cells: np.where(cells, -1.0, 0.0)),
}
_TEXTS: dict[str, tuple[str, Callable[[Cells], Any]]] = {
    "SECNANO": ("(2,)<u4", _time_text),
    "BOOL8": ("u1", lambda cells: [f"{cell:08b}"[::-1] for cell in cells]),
}


def _field(kind: str) -> tuple[str, Callable[[Cells], Any]]:
    if size := re.fullmatch(r"ASCII\(([1-9]\d{0,3})\)", kind):
        return f"S{size[1]}", _strings
    if kind not in _NUMBERS and kind not in _TEXTS:
        raise InputError(f"the TOB1 field type {kind} is not supported", line=_HEADER_LINES)
    return (_NUMBERS | _TEXTS)[kind]


def _header_at_start(data: bytes) -> Json | None:
    """Returns the header that the data starts with, or None while it is incomplete."""
    *lines, body = data[:HEAD_BYTES].split(b"\r\n", _HEADER_LINES)
    if len(lines) < _HEADER_LINES:
        return None
    header = data[:HEAD_BYTES].removesuffix(body)
    text = header.decode(encoding_of(header))
    rows = [split_line(line, ",") for line in text.split("\r\n")[:-1]]
    about, names, units, processing, types = rows
    is_whole = {kind.upper() for kind in types[:2]} <= {"ULONG", "LONG", "UINT4"}
    if names[:2] != ["SECONDS", "NANOSECONDS"] or not is_whole or len(names) != len(types):
        raise InputError("this TOB1 file has no SECONDS and NANOSECONDS to date its records")
    layout = {"header_size": len(header), "about": about, "names": names, "units": units}
    return layout | {"processing": processing, "types": [kind.upper() for kind in types]}


def _record_type(header: Json) -> np.dtype[Any]:
    return np.dtype([(str(n), _field(kind)[0]) for n, kind in enumerate(header["types"])])


class Tob1(Decoder):
    """Reads TOB1. A logger that appends may send its header again, and the new one may differ."""

    has_fp2 = True
    version = 2
    position_name = "record"

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state)
        state = state or {"header": layout, "pending": "", "records": 0}
        self._header, self._records = state["header"], state["records"]
        self._pending = bytes.fromhex(state["pending"])

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(_SIGNATURE)

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        if not cls.recognises(content.head) or not (header := _header_at_start(content.head)):
            raise InputError("the TOB1 header is cut short, or its line endings were converted")
        return Survey(header, settled=True)

    @classmethod
    def station(cls, head: bytes) -> FileStation | None:
        return campbell_station(head.partition(b"\r\n")[0], "TOB1")

    def feed(self, data: bytes) -> Output:
        return self._read(self._runs(data))

    def state(self) -> Json:
        return {"header": self._header, "pending": self._pending.hex(), "records": self._records}

    def finish(self) -> Output:
        yield from self._read(self._runs(b"", is_last=True))
        if self._pending:
            cause = "an unfinished last record, which waits for the file to grow"
            yield Rejects(cause, [self._records + 1])

    def excerpt(self, content: Content, position: int) -> str:
        reader = Tob1(self.layout, self.settings, None)
        for data in chain(content.read(), [b""]):
            for first, size, run in reader._runs(data, is_last=not data):
                if 0 <= (start := (position - first) * size) < len(run):
                    return run[start : start + size].hex(" ")
        return ""

    def _runs(self, data: bytes, *, is_last: bool = False) -> Iterator[tuple[int, int, bytes]]:
        """Yields runs of records under one header: the first's number, their size, and bytes."""
        data, at = self._pending + data, 0
        while True:
            size, stop = _record_type(self._header).itemsize, data.find(_SIGNATURE, at)
            if is_open := stop < 0:
                # The last few bytes may turn out to start a header.
                held = (n for n in range(len(_SIGNATURE)) if data.endswith(_SIGNATURE[:n]))
                stop = at + max(len(data) - at - (0 if is_last else max(held)), 0) // size * size
            if stop > at:
                yield self._records + 1, size, data[at:stop]
                self._records, at = self._records + math.ceil((stop - at) / size), stop
            if is_open or not (header := _header_at_start(data[at : at + HEAD_BYTES])):
                break
            self._header, at = header, at + header["header_size"]
        self._pending = data[at:]

    def _read(self, runs: Iterator[tuple[int, int, bytes]]) -> Output:
        for first, size, run in runs:
            count, rest = divmod(len(run), size)
            if count:
                yield self._block(run, count, first)
            if rest:
                yield Rejects("a record that was cut off before a new header", [first + count])

    def _block(self, data: bytes, count: int, first: int) -> Block:
        header = self._header
        lines = (header[line] for line in ("names", "units", "processing", "about"))
        labels = make_unique(campbell_labels(*lines))
        records = np.frombuffer(data, _record_type(header), count)
        columns = []
        for index, (label, kind) in enumerate(zip(labels, header["types"], strict=True)):
            if index < 2:
                continue
            with np.errstate(invalid="ignore"):
                cells = _field(kind)[1](records[str(index)])
            column = Column(label.channel, pl.repeat(None, count, dtype=pl.Float64, eager=True))
            column.position, column.unit, column.serial = index - 1, label.unit, label.serial
            column.traits = label.traits
            if kind in _NUMBERS:
                column.value = finite(pl.Series(cells))
            else:
                column.text = pl.Series(cells, dtype=pl.String)
                column.present = column.text.is_not_null()
            columns.append(column)
        written = pl.Series(_nanoseconds(records["0"], records["1"]))
        return Block(written, pl.int_range(first, first + count, eager=True), columns)
