"""A stream's records, in the forms that decoders take."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from upriver.decode.decoder import HEAD_BYTES, Content
from upriver.model.commits import Json
from upriver.model.errors import InputError
from upriver.model.records import Stream
from upriver.model.rows import Column
from upriver.store import Store
from upriver.store.records.messages import Batch, joined, within

_MESSAGES_AT_ONCE, _BYTES_AT_ONCE = 2**16, 2 * 2**20


def content_of(store: Store, stream: Stream, through: int | None = None) -> Content:
    """Returns a stream's bytes, or those up to the end of one record. Messages become lines."""
    last = through or stream.last_record
    records = [record for record in store.journal.records_of(stream.id) if record.number <= last]

    def read() -> Iterator[bytes]:
        yield from (data for record in records for data in store.journal.read(record.number))
        if stream.format:
            yield from map(as_lines, messages_between(store, stream, 0, last))

    head = b""
    for data in read():
        head += data
        if len(head) > HEAD_BYTES:
            break
    return Content(head[:HEAD_BYTES], len(head) <= HEAD_BYTES, read)


def messages_between(store: Store, stream: Stream, after: int, through: int) -> Iterator[Batch]:
    for batch in store.journal.messages.of(stream.id, after):
        if batch.numbers[0] > through:
            return
        yield batch if batch.numbers[-1] <= through else within(batch, after, through)


def survey_start(
    survey: Callable[[Content], tuple[Json | None, bool]], content: Content
) -> tuple[Json | None, bool]:
    """Surveys a live table. If a line spoils its layout, the lines before it decide."""
    try:
        return survey(content)
    except InputError:
        lines = content.head.splitlines(keepends=True)
        for power in reversed(range((len(lines) - 1).bit_length())):
            start = b"".join(lines[: 2**power])
            with suppress(InputError):
                if layout := survey(Content(start, True, partial(iter, [start])))[0]:
                    return layout, len(content.head) == HEAD_BYTES
        raise


def in_large_batches(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Joins small batches, since each costs some time for every track in it."""
    held, messages, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        messages, size = messages + len(batch.numbers), size + len(batch.data)
        if messages >= _MESSAGES_AT_ONCE or size >= _BYTES_AT_ONCE:
            yield joined(held)
            held, messages, size = [], 0, 0
    if held:
        yield joined(held)


def record_at(numbers: Column, ends: Column, positions: Column) -> Column | int:
    """Returns the record that holds each position, given where each record ends."""
    if len(numbers) == 1:
        return int(numbers[0])
    return numbers[np.minimum(ends.searchsorted(positions), len(ends) - 1)]


def as_lines(batch: Batch) -> bytes:
    return b"\n".join([*batch.messages(), b""])
