"""GOSK's tables as its own migrations have left them since November 2022.

They belong to GOSK, which may be writing to them. So its rows are never changed, and nothing is
added that could refuse one.
"""

import json
from functools import partial

import numpy as np
import polars as pl

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import json_values
from upriver.features.marine.gosk_records import insert_records
from upriver.features.marine.gosk_values import IN_VESSEL_INFO, source_of, type_of
from upriver.model.readings import Flag
from upriver.model.rows import Rows
from upriver.publish.copies.replacements import ReplacementBatch
from upriver.publish.postgres.extra_tables import ExtraTables
from upriver.publish.postgres.session import SchemaSession, storable_json
from upriver.publish.publisher import PublisherSettings

# Since October 2023, `mapped_data` is a view of two tables. Each has a condition for its rows.
_WHOLE = {"mapped_data": "true"}
_SPLIT = {
    "mapped_data_matching_context": "context = origin",
    "mapped_data_other_context": "context <> origin",
}
_HAS_COLUMN = "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass(:table) AND attname = :name"
_HAS_TRIGGER = "SELECT 1 FROM pg_trigger WHERE tgrelid = to_regclass('series') AND tgname = :name"
_NO_UUID = "00000000-0000-0000-0000-000000000000"


def adopt(session: SchemaSession) -> ExtraTables | None:
    """Returns the schema's tables if they are of this kind."""
    if not session.one(_HAS_COLUMN, table="raw_data", name="connector"):
        return None
    tables = _SPLIT if session.one("SELECT to_regclass('mapped_data_other_context')") else _WHOLE
    # GOSK's migrations rename and copy these tables, so no revision of ours could track them.
    for table in tables:
        if not session.one(_HAS_TRIGGER, name=f"delete_{table}"):
            _prepare(session, table)
    return ExtraTables(None, "raw_data", [*tables], _add_records, partial(_add_values, tables))


def _prepare(session: SchemaSession, table: str) -> None:
    """Adds the columns and the trigger by which Upriver replaces its own rows."""
    session.run(
        f"""CREATE TABLE IF NOT EXISTS {table} (
                time timestamptz NOT NULL, connector text NOT NULL, context text,
                path text NOT NULL, value jsonb NOT NULL, uuid uuid NOT NULL, type text NOT NULL,
                origin text NOT NULL, transfer_uuid uuid);
            ALTER TABLE {table}
                ADD IF NOT EXISTS nanosecond smallint, ADD IF NOT EXISTS series integer;
            CREATE INDEX IF NOT EXISTS {table}_by_series ON {table} (series, time)
                WHERE series IS NOT NULL;
            DROP TRIGGER IF EXISTS delete_mapped_data ON series;
            CREATE TRIGGER delete_{table} AFTER DELETE ON series
                FOR EACH ROW EXECUTE FUNCTION delete_series_rows('{table}')"""
    )


def _add_records(
    session: SchemaSession, feed: Feed, settings: PublisherSettings, after: int, last: int
) -> int:
    insert = """INSERT INTO raw_data (time, connector, value, uuid, type)
                SELECT time, collector, decode(value, 'base64'), uuid, type
                FROM pg_temp.arriving new WHERE NOT EXISTS (
                    SELECT FROM raw_data old WHERE old.time = new.time AND old.uuid = new.uuid)"""
    return insert_records(session, feed, settings, after, last, insert)


def _add_values(
    tables: dict[str, str], session: SchemaSession, batch: ReplacementBatch, frame: pl.DataFrame
) -> None:
    """Loads a batch. GOSK has no null, so a failed value has no row, like a missing one."""
    session.run(
        """CREATE TEMP TABLE arriving (
               time timestamptz, nanosecond smallint, series integer, context text, path text,
               connector text, type text, origin text, value text, uuid uuid, place integer)"""
    )
    session.copy("pg_temp.arriving", _mapped_rows(batch, frame))
    same = "time, nanosecond, series, context, path, connector, type, origin"
    for table, condition in tables.items():
        # GOSK's key allows one row for a path, a connector and a microsecond. The last is kept.
        session.run(
            f"""INSERT INTO {table} ({same}, value, uuid)
                SELECT {same}, CAST(value AS jsonb), uuid FROM pg_temp.arriving WHERE {condition}
                ORDER BY time, place DESC ON CONFLICT DO NOTHING"""
        )
    session.run("DROP TABLE pg_temp.arriving")


def _mapped_rows(batch: ReplacementBatch, frame: pl.DataFrame) -> pl.DataFrame:
    feed, rows = batch.feed, Rows.concat([part.rows for part in batch.parts])
    numbers, which = np.unique(rows.stream, return_inverse=True)
    with feed.open_snapshot():
        records = feed.record_ids(rows)
        streams = [feed.stream(n) if n else None for n in numbers.tolist()]
    by_stream = pl.DataFrame(
        [(source_of(each)["label"], type_of(each), each and each.device) for each in streams],
        dict.fromkeys(("connector", "type", "origin"), pl.String),
        orient="row",
    )
    path, value = pl.col("path"), pl.col("value")
    in_root = pl.concat_str(pl.lit('{"'), path, pl.lit('":'), value, pl.lit("}"))
    table = frame.select(
        "time",
        "nanosecond",
        "series",
        *by_stream[which],
        context="device",
        path="channel",
        value=pl.Series([*map(_as_jsonb, json_values(rows))], dtype=pl.String),
        uuid=pl.Series(records, dtype=pl.String).fill_null(_NO_UUID),
        place=pl.int_range(pl.len(), dtype=pl.Int32),
    )
    return table.filter(frame["flag"] != Flag.MISSING, value != "null").with_columns(
        origin=pl.coalesce("origin", "context"),
        value=pl.when(path.is_in(IN_VESSEL_INFO)).then(in_root).otherwise(value),
    )


def _as_jsonb(value: str) -> str:
    """Replaces the characters that jsonb refuses: NUL, and half of a surrogate pair."""
    if "\\u" not in value:
        return value
    return storable_json(json.loads(value)).encode(errors="replace").decode()
