"""Brings raw records to PostgreSQL, for either layout of GOSK's `raw_data`."""

from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from upriver.engine.feed import Feed
from upriver.features.marine.gosk_values import source_of, type_of
from upriver.model.errors import NotFoundError
from upriver.model.records import Stream
from upriver.model.rules import matches
from upriver.publish.postgres.session import SchemaSession, storable_json
from upriver.publish.publisher import PublisherSettings

LARGEST_RECORD = 16 * 2**20
RECORDS_AT_ONCE = 200_000  # in a transaction
_MESSAGES_AT_ONCE = 2000
_COPIED_BYTES = 4 * 2**20


def insert_records(
    session: SchemaSession,
    feed: Feed,
    settings: PublisherSettings,
    after: int,
    last: int,
    insert: str,
) -> int:
    """Runs `insert` on some of a range's records, in `arriving`. Returns how far it came."""
    session.run(
        """CREATE TEMP TABLE arriving (time timestamptz, nanosecond smallint, collector text,
                                       extra_info text, value text, uuid uuid, type text)"""
    )
    last, waiting, size = min(last, after + RECORDS_AT_ONCE), list[_Raw](), 0
    for record in _records(feed, settings, after, last):
        waiting.append(record)
        size += len(record.value) + len(record.extra_info)
        if size >= _COPIED_BYTES:
            session.copy("pg_temp.arriving", _frame(waiting))
            waiting, size = [], 0
    session.copy("pg_temp.arriving", _frame(waiting))
    session.run(insert)
    session.run("DROP TABLE pg_temp.arriving")
    return last


class _Raw(NamedTuple):
    time: int
    collector: str
    extra_info: str
    value: str
    uuid: str
    type: str


def _frame(records: list[_Raw]) -> pl.DataFrame:
    schema = dict.fromkeys(_Raw._fields, pl.String()) | {"time": pl.Int64()}
    return pl.DataFrame(records, schema, orient="row").with_columns(
        (pl.col("time") // 1000).cast(pl.Datetime("us", "UTC")), nanosecond=pl.col("time") % 1000
    )


def _records(feed: Feed, settings: PublisherSettings, after: int, last: int) -> Iterator[_Raw]:
    """Yields the selected messages and files in a range. They share one series of numbers."""
    for first in range(after, last, _MESSAGES_AT_ONCE):
        with feed.open_snapshot():
            messages = {m.number: m for m in feed.messages(first, _MESSAGES_AT_ONCE)}
        for number in range(first + 1, min(first + _MESSAGES_AT_ONCE, last) + 1):
            if message := messages.get(number):
                if matches(settings.device, message.stream.device):
                    about = _about(message.stream)
                    yield _raw(message.arrival, message.stream, about, message.data, message.id)
            elif file := _file(feed, settings, number):
                yield file


def _file(feed: Feed, settings: PublisherSettings, number: int) -> _Raw | None:
    with feed.open_snapshot() as snapshot:
        try:
            record = snapshot.record(number)
        except NotFoundError:  # A change has reserved the number, and may yet use it.
            return None
        stream = feed.stream(record.stream)
        if not (stream.holds_readings and matches(settings.device, stream.device)):
            return None
        if record.size > LARGEST_RECORD:
            about, data = _about(stream, omitted_bytes=record.size), b""
        else:
            about, data = _about(stream), b"".join(snapshot.raw(number))
    return _raw(record.arrival, stream, about, data, record.id)


def _raw(arrival: int, stream: Stream, about: str, data: bytes, uuid: str) -> _Raw:
    return _Raw(arrival, stream.collector, about, b64encode(data).decode(), uuid, type_of(stream))


@lru_cache(256)
def _about(stream: Stream, **more: int) -> str:
    return storable_json(source_of(stream) | {"device": stream.device} | more)
