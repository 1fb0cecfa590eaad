"""Campbell Scientific's TOB1: five lines of header, then binary records of one size."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from upriver.decode.decoder import (
    HEAD_BYTES,
    Block,
    Content,
    Decoder,
    OutgrownLayout,
    Output,
    Rejects,
    Survey,
)
from upriver.decode.makers.campbell import campbell_station, table_name
from upriver.decode.makers.tob_records import (
    Cells,
    columns_of,
    header_at_start,
    logger_times,
    record_type,
    with_directions,
)
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.meaning import FileStation

_HEADER_LINES = 5
_SIGNATURE = b'"TOB1"'
# Campbell's programs write this type with its lowest byte first, and some loggers with it last.
_EITHER_ORDER = "IEEE8"
_DECISIVE_LEAD = 32  # values that make sense in only one of the two orders


def _header_at_start(data: bytes) -> Json | None:
    if not (header := header_at_start(data, _HEADER_LINES)):
        return None
    is_whole = set(header["types"][:2]) <= {"ULONG", "LONG", "UINT4"}
    if header["names"][:2] != ["SECONDS", "NANOSECONDS"] or not is_whole:
        raise InputError("this TOB1 file has no SECONDS and NANOSECONDS to date its records")
    return header


def _is_likely(cells: Cells) -> Cells:
    """Marks the doubles that a logger may have written. In the wrong order, few are."""
    size = np.abs(cells)
    return np.asarray(np.isnan(size) | ((size > 1e-30) & (size < 1e30)))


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
        if _EITHER_ORDER not in header["types"] and not content.is_doubted:
            return with_directions(Survey(header, True), cls(header, settings, None), content)
        lead = 0
        for vote in cls._votes_for_big_endian(cls(header, settings, None), content):
            if abs(lead := lead + vote) >= _DECISIVE_LEAD:
                break
        layout = header | {"ieee8": "IEEE8B" if lead > 0 else "IEEE8L"}
        survey = Survey(layout, settled=abs(lead) >= _DECISIVE_LEAD)
        return with_directions(survey, cls(layout, settings, None), content)

    @classmethod
    def station(cls, head: bytes) -> FileStation | None:
        return campbell_station(head[: head.find(b"\n") + 1], "TOB1")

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

    def _votes_for_big_endian(self, content: Content) -> Iterator[int]:
        """Yields, record by record, how many more of its doubles make sense in that order."""
        for data in chain(content.read(), [b""]):
            for _, size, run in self._runs(data, is_last=not data):
                records = np.frombuffer(run, record_type(self._header), len(run) // size)
                votes = np.zeros(len(records), np.int64)
                for index, kind in enumerate(self._header["types"]):
                    if kind == _EITHER_ORDER:
                        cells = records[str(index)]
                        with np.errstate(invalid="ignore"):
                            votes += _is_likely(cells.byteswap())
                            votes -= _is_likely(cells)
                yield from votes[votes != 0].tolist()

    def _runs(self, data: bytes, *, is_last: bool = False) -> Iterator[tuple[int, int, bytes]]:
        """Yields runs of records under one header: the first's number, their size, and bytes."""
        data, at = self._pending + data, 0
        while True:
            size, stop = record_type(self._header).itemsize, data.find(_SIGNATURE, at)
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
        header, order = self._header, self.layout.get("ieee8")
        if _EITHER_ORDER in header["types"]:
            if not order and self.may_outgrow:
                raise OutgrownLayout
            types = [order if order and t == _EITHER_ORDER else t for t in header["types"]]
            header = header | {"types": types}
        records = np.frombuffer(data, record_type(header), count)
        written = pl.Series(logger_times(records["0"], records["1"]))
        positions = pl.int_range(first, first + count, eager=True)
        columns = columns_of(self.layout | header, records, skipped=2)
        return Block(written, positions, columns, table=table_name(header["about"]))
