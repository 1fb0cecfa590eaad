"""GOSK's tables: `raw_data` has the records, and `key_value_data` the values made of them."""

from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import gosk_source, json_values
from upriver.model.errors import NotFoundError
from upriver.model.readings import Flag
from upriver.model.records import Stream
from upriver.model.rows import Rows
from upriver.model.rules import matches
from upriver.publish.copies.replacements import ReplacementBatch
from upriver.publish.postgres.extra_tables import ExtraTables
from upriver.publish.postgres.session import SchemaSession, storable_json
from upriver.publish.publisher import PublisherSettings

LARGEST_RECORD = 16 * 2**20
RECORDS_AT_ONCE = 200_000  # in a transaction
_MESSAGES_AT_ONCE = 2000
_COPIED_BYTES = 4 * 2**20
_RAW_COLUMNS = "time, collector, extra_info, value, uuid, nanosecond"


def key_values(batch: ReplacementBatch, frame: pl.DataFrame) -> pl.DataFrame:
    """Returns a batch's rows for `key_value_data`.

    A value that is masked or missing has no row, and one that failed a check is JSON's null.
    """
    feed, rows = batch.feed, Rows.concat([part.rows for part in batch.parts])
    streams, which = np.unique(rows.stream, return_inverse=True)
    with feed.open_snapshot():
        records = feed.record_ids(rows)
        sources = [gosk_source(feed.stream(n) if n else None) for n in streams.tolist()]
    table = frame.select(
        "time",
        "nanosecond",
        "series",
        context="device",
        source=pl.Series([*map(storable_json, sources)], dtype=pl.String).gather(which),
        path="channel",
        value=pl.Series(json_values(rows), dtype=pl.String),
        uuid=pl.Series(records, dtype=pl.String),
    )
    return table.filter(frame["flag"] != Flag.MISSING)


def add_records(
    session: SchemaSession, feed: Feed, settings: PublisherSettings, after: int, last: int
) -> int:
    """Inserts some of the records in a range of numbers, each once. Returns how far it came."""
    session.run("CREATE TEMP TABLE arriving (LIKE raw_data)")
    last, waiting, size = min(last, after + RECORDS_AT_ONCE), list[_Raw](), 0
    for record in _records(feed, settings, after, last):
        waiting.append(record)
        size += len(record.value) + len(record.extra_info)
        if size >= _COPIED_BYTES:
            session.copy("pg_temp.arriving", _frame(waiting))
            waiting, size = [], 0
    session.copy("pg_temp.arriving", _frame(waiting))
    session.run(
        f"""INSERT INTO raw_data ({_RAW_COLUMNS})
            SELECT {_RAW_COLUMNS} FROM pg_temp.arriving ON CONFLICT DO NOTHING"""
    )
    session.run("DROP TABLE pg_temp.arriving")
    return last


GOSK_TABLES = ExtraTables(
    migrations=Path(__file__).with_name("gosk_migrations"),
    branch="gosk",
    record_table="raw_data",
    value_table="key_value_data",
    add_records=add_records,
    value_rows=key_values,
)


class _Raw(NamedTuple):
    time: int
    collector: str
    extra_info: str
    value: str
    uuid: str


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
    return _Raw(arrival, stream.collector, about, b64encode(data).decode(), uuid)


@lru_cache(256)
def _about(stream: Stream, **more: int) -> str:
    return storable_json(gosk_source(stream) | {"device": stream.device} | more)
