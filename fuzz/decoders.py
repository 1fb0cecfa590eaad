"""What every decoder must do with any bytes, and the wrappings that mutation cannot get through."""

import io
import json
import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from random import Random
from typing import Any

import pyarrow as pa

from upriver.decode import formats
from upriver.decode.checksums import checksum
from upriver.decode.columns import Columns
from upriver.decode.decoder import Block, Content, Decoder, Output, Readings
from upriver.decode.messages import MessageDecoder
from upriver.decode.placing import Placer
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.times import SECOND, parse_time

Fact = tuple[Any, ...]
Outcome = Counter[Fact] | InputError

ARRIVAL = parse_time("2024-05-01T12:00:00Z")

_OFFICE = "http://schemas.openxmlformats.org"
_SHEETS = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_WORKBOOK = {
    "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types"><Override '
    f'PartName="/book.xml" ContentType="{_SHEETS}.sheet.main+xml"/></Types>',
    "book.xml": f'<workbook xmlns="{_OFFICE}/spreadsheetml/2006/main" xmlns:r="{_OFFICE}'
    '/officeDocument/2006/relationships"><sheets><sheet name="a" sheetId="1" r:id="a"/></sheets>'
    "</workbook>",
    "_rels/book.xml.rels": f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">'
    '<Relationship Id="a" Type="worksheet" Target="/sheet.xml"/></Relationships>',
}


def as_workbook(rows: bytes) -> bytes:
    """Unless it is one already."""
    if rows.startswith(b"PK"):
        return rows
    start = f'<worksheet xmlns="{_OFFICE}/spreadsheetml/2006/main"><sheetData>'.encode()
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in _WORKBOOK.items():
            archive.writestr(zipfile.ZipInfo(name), part)
        archive.writestr("sheet.xml", start + rows + b"</sheetData></worksheet>")
    return file.getvalue()


def as_parcel(content: bytes) -> bytes:
    if content.startswith(b"UPR"):
        return content
    return b"UPR1" + len(content).to_bytes(4) + pa.Codec("zstd").compress(content, asbytes=True)


def with_checksums(log: bytes) -> bytes:
    return re.sub(
        rb"([$!\\])([^$!\\*\r\n]*)\*\w\w",
        lambda found: b"%s%s*%02X" % (found[1], found[2], checksum(found[2])),
        log,
    )


def check_file(name: str, settings: FormatSettings, data: bytes) -> int:
    """Counts the readings, which are the same in pieces, with the decoder saved between them."""
    formats.detect(data)
    kind, content = formats.FORMATS[name], Content(data, True, lambda: iter([data]))
    if (layout := kind.survey(content, settings).layout) is None:
        return 0

    def read(cuts: list[int]) -> Iterator[Fact]:
        decoder = kind(json.loads(json.dumps(layout)), settings, None)
        for start, stop in pairwise([0, *cuts, len(data)]):
            decoder.arrival = ARRIVAL
            yield from _facts(decoder.feed(data[start:stop]))
            decoder = _reopened(decoder)
        yield from _facts(decoder.finish())

    whole = _outcome(read([]))
    _assert_same(whole, _outcome(read(_cuts(data, len(data)))))
    if isinstance(whole, InputError):
        raise whole
    if positions := [fact[0] for fact in whole if len(fact) > 2]:
        kind(layout, settings, None).excerpt(content, max(positions))
    return len(positions)


def check_messages(name: str, settings: FormatSettings, messages: list[bytes]) -> int:
    """Counts the readings. Live, nothing is refused, and batching changes nothing."""
    arrivals = range(ARRIVAL, ARRIVAL + len(messages) * SECOND, SECOND)

    def read(cuts: list[int]) -> Iterator[Fact]:
        decoder = formats.FORMATS[name]({}, settings, None)
        for start, stop in pairwise([0, *cuts, len(messages)]):
            assert isinstance(decoder, MessageDecoder)
            yield from _facts(decoder.receive(messages[start:stop], [*arrivals[start:stop]]))
            decoder = _reopened(decoder)

    whole = _outcome(read([]))
    assert isinstance(whole, Counter), whole
    _assert_same(whole, _outcome(read(_cuts(b"".join(messages), len(messages)))))
    return sum(len(fact) > 2 for fact in whole)


def _cuts(data: bytes, length: int) -> list[int]:
    return sorted(Random(zlib.crc32(data)).choices(range(length + 1), k=2))


def _reopened(decoder: Decoder) -> Decoder:
    if (state := decoder.state()) is None:
        return decoder
    again = type(decoder)(decoder.layout, decoder.settings, json.loads(json.dumps(state)))
    again.arrival = decoder.arrival
    return again


def _outcome(facts: Iterator[Fact]) -> Outcome:
    try:
        return Counter(facts)
    except InputError as refusal:
        str(refusal).encode()
        return refusal


def _assert_same(whole: Outcome, parts: Outcome) -> None:
    if isinstance(whole, Counter) and isinstance(parts, Counter):
        assert whole == parts, f"whole: {[*whole - parts][:3]}; in pieces: {[*parts - whole][:3]}"
    else:
        assert type(whole) is type(parts), "only one of them is refused"


def _facts(outputs: Output) -> Iterator[Fact]:
    """Each reading and reject, starting with its position. All must be fit to store."""
    for output in outputs:
        if isinstance(output, Block):
            facts = _from_block(output)
        elif isinstance(output, Readings):
            facts = _from_readings(output)
        else:
            facts = (
                (position, f"{output.cause} {output.are_lost_rows}")
                for position in output.positions
            )
        for fact in facts:
            "".join(part for part in fact if isinstance(part, str)).encode()
            assert all(math.isfinite(part) for part in fact if isinstance(part, float)), fact
            yield fact


def _from_block(block: Block) -> Iterator[Fact]:
    if not len(block.written):
        return
    placer = Placer([], "America/New_York", [], ARRIVAL)
    with suppress(InputError):
        placer.place(block, placer.written(block))
    blank = [None] * len(block.written)
    offsets = blank if block.offset is None else block.offset.to_list()
    offsets = [0] * len(blank) if block.zone == "UTC" and block.offset is None else offsets
    rows = [*zip(block.position.to_list(), block.written.to_list(), offsets, strict=True)]
    for column in block.columns:
        texts = blank if column.text is None else column.text.to_list()
        present = blank if column.present is None else column.present.to_list()
        for row, value, text, is_present in zip(rows, column.value, texts, present, strict=True):
            if is_present is not False:
                yield *row, block.device, column.channel, column.source, value, text


def _from_readings(readings: Readings) -> Iterator[Fact]:
    if not readings.rows:
        return
    rows = readings.rows if isinstance(readings.rows, Columns) else Columns.of(readings.rows)
    texts = [None] * len(rows) if rows.text is None else rows.text
    columns = (rows.position.tolist(), rows.time.tolist(), rows.track, rows.value.tolist(), texts)
    for position, time, track, value, text in zip(*columns, strict=True):
        yield position, time, *rows.tracks[track], None if math.isnan(value) else value, text
