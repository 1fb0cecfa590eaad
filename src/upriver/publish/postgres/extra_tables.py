"""Tables in another program's layout, which a feature keeps beside the serving tables."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from upriver import registries
from upriver.engine.feed import Feed
from upriver.model.registry import Registry
from upriver.publish.copies.replacements import ReplacementBatch
from upriver.publish.postgres.session import SchemaSession
from upriver.publish.postgres.settings import PostgresSettings
from upriver.publish.publisher import PublisherSettings


class ExtraTables(NamedTuple):
    """A table of raw records and a table of values, and the functions that fill them."""

    migrations: Path  # the folder of their Alembic revisions
    branch: str  # the label of those revisions
    record_table: str
    value_table: str  # has the columns `series`, `time` and `nanosecond`
    # Inserts some of the records after one number and up to another. Returns how far it came.
    add_records: Callable[[SchemaSession, Feed, PublisherSettings, int, int], int]
    # Turns a batch and its rows for `series_values` into rows for `value_table`.
    value_rows: Callable[[ReplacementBatch, pl.DataFrame], pl.DataFrame]


EXTRA_TABLES = Registry[ExtraTables](registries.POSTGRES_TABLES)


def chosen_tables(settings: PostgresSettings) -> ExtraTables | None:
    """Returns the tables that an entry's settings switch on, if any."""
    return next((EXTRA_TABLES[key] for key in EXTRA_TABLES if getattr(settings, key)), None)
