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
    """A table of raw records and some of values, and the functions that fill them."""

    branch: str | None  # the label of their Alembic revisions, unless another program made them
    record_table: str
    value_tables: list[str]  # Each has the columns `series`, `time` and `nanosecond`.
    # Inserts some of the records after one number and up to another. Returns how far it came.
    add_records: Callable[[SchemaSession, Feed, PublisherSettings, int, int], int]
    # Inserts a batch, given its rows for `series_values`.
    add_values: Callable[[SchemaSession, ReplacementBatch, pl.DataFrame], None]


class ExtraSchema(NamedTuple):
    """What a setting switches on. Which tables those are can depend on what the schema has."""

    migrations: Path  # the folder of its Alembic revisions
    tables_in: Callable[[SchemaSession], ExtraTables]  # called once the serving tables exist


EXTRA_TABLES = Registry[ExtraSchema](registries.POSTGRES_TABLES)


def chosen_schema(settings: PostgresSettings) -> ExtraSchema | None:
    """Returns what an entry's settings switch on, if anything."""
    return next((EXTRA_TABLES[key] for key in EXTRA_TABLES if getattr(settings, key)), None)
