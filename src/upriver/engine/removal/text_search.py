"""Finds the records that hold a text, as they were written or as they were read."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress

from upriver.engine.snapshot import Snapshot
from upriver.model.records import Record, Stream

_ENCODINGS = ("utf-8", "cp1252", "utf-16-le", "utf-16-be")


def records_containing(snapshot: Snapshot, text: str) -> Iterator[Record]:
    """Yields each message that holds a text, and at least the first such part of each file."""
    journal, spellings = snapshot._store.journal, _spellings(text)
    for stream in snapshot.streams():
        for batch in journal.messages.of(stream.id) if stream.format else ():
            if _holds(batch.data.tobytes(), spellings):
                for number, data in zip(batch.numbers.tolist(), batch.messages(), strict=True):
                    if _holds(data, spellings):
                        yield journal.record(number)
        yield from _first_part_with(snapshot, stream, spellings)
    yield from map(journal.record, _records_read_as(snapshot, text))


def _spellings(text: str) -> set[bytes]:
    """Returns the bytes of a text in each encoding that files are read in, and in JSON."""
    spellings = {json.dumps(text)[1:-1].encode()}
    for encoding in _ENCODINGS:
        with suppress(UnicodeEncodeError):
            spellings.add(text.encode(encoding))
    return spellings


def _holds(data: bytes, spellings: Collection[bytes]) -> bool:
    return any(spelling in data for spelling in spellings)


def _first_part_with(
    snapshot: Snapshot, stream: Stream, spellings: Collection[bytes]
) -> Iterator[Record]:
    before, end, longest = None, b"", max(map(len, spellings))
    for record in snapshot.records_of(stream.id):
        for block in snapshot.raw(record.number):
            if before and any(text in end + block[: len(text) - 1] for text in spellings):
                yield before
                return
            if _holds(block, spellings):
                yield record
                return
            before, end = record, (end + block[-longest:])[-longest:]


def _records_read_as(snapshot: Snapshot, text: str) -> set[int]:
    """Finds the text in past and present readings, which shows it in packed or escaped formats."""
    found = set[int]()
    for rows in snapshot._store.chunks.history_with_text("decoded", snapshot._store.blobs.lost()):
        cells = zip(rows.record.tolist(), rows.text.tolist(), strict=True)
        found.update(record for record, cell in cells if cell and text in cell)
    return found
