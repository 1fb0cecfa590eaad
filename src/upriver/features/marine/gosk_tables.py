"""GOSK's tables as its design document has them: `raw_data` and `key_value_data`."""

from pathlib import Path

import numpy as np
import polars as pl

from upriver.engine.feed import Feed
from upriver.features.marine import gosk_connector_tables
from upriver.features.marine.deltas import json_values
from upriver.features.marine.gosk_records import insert_records
from upriver.features.marine.gosk_values import source_of
from upriver.model.readings import Flag
from upriver.model.rows import Rows
from upriver.publish.copies.replacements import ReplacementBatch
from upriver.publish.postgres.extra_tables import ExtraSchema, ExtraTables
from upriver.publish.postgres.session import SchemaSession, storable_json
from upriver.publish.publisher import PublisherSettings

_RAW_COLUMNS = "time, collector, extra_info, value, uuid, nanosecond"


def add_records(
    session: SchemaSession, feed: Feed, settings: PublisherSettings, after: int, last: int
) -> int:
    insert = f"""INSERT INTO raw_data ({_RAW_COLUMNS})
                 SELECT {_RAW_COLUMNS} FROM pg_temp.arriving ON CONFLICT DO NOTHING"""
    return insert_records(session, feed, settings, after, last, insert)


def add_values(session: SchemaSession, batch: ReplacementBatch, frame: pl.DataFrame) -> None:
    """Loads a batch. A masked or missing value has no row, and a failed one is JSON's null."""
    feed, rows = batch.feed, Rows.concat([part.rows for part in batch.parts])
    streams, which = np.unique(rows.stream, return_inverse=True)
    with feed.open_snapshot():
        records = feed.record_ids(rows)
        sources = [source_of(feed.stream(n) if n else None) for n in streams.tolist()]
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
    session.copy("key_value_data", table.filter(frame["flag"] != Flag.MISSING))


def tables_in(session: SchemaSession) -> ExtraTables:
    """Returns the tables of a running GOSK if the schema has them, and else the document's."""
    found = gosk_connector_tables.adopt(session)
    return found or ExtraTables("gosk", "raw_data", ["key_value_data"], add_records, add_values)


GOSK_TABLES = ExtraSchema(Path(__file__).with_name("gosk_migrations"), tables_in)
