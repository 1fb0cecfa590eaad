"""A table or view in SQLite, MySQL, MariaDB or PostgreSQL."""

import asyncio
import time
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import Field, StrictInt

from upriver.clients.connections import Secret
from upriver.clients.databases import Database
from upriver.collect.tables.following import TableCollector
from upriver.collect.tables.mirror import Mirror
from upriver.collect.tables.rescan import Rescan
from upriver.collect.tables.settings import TableSettings
from upriver.collect.tables.sql_table import Relation, SqlTable
from upriver.collect.tables.table import MOST_RULE_ROWS, refuse_long_rule_table
from upriver.model.times import SECOND

STATEMENT_SECONDS = 120
_IDLE_FACTOR = 9  # A pause is at least this many times what a poll spent in finding nothing.
_SURVEY_SECONDS = 600
_ROWS_THAT_NEED_AN_INDEX = 200_000


class SqlSettings(TableSettings):
    """The settings of a collector that follows an SQL table."""

    password: Secret | None = None
    recheck: Annotated[StrictInt, Field(ge=1)] | None = None


class SqlCollector(TableCollector[SqlSettings]):
    """Follows a table or view by reading parts of it again at each poll."""

    Settings = SqlSettings

    def __init__(self, settings: SqlSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._database = Database(
            settings.url, settings.password, folder, time_limit=STATEMENT_SECONDS
        )

    def open_table(self) -> SqlTable:
        self._rescan: Rescan | None = None
        self._rule_tables: dict[str, Relation] = {}
        self._surveyed_at: float | None = None
        self._table = SqlTable(self._database, self.settings)
        return self._table

    def read_rule_table(self, name: str) -> pl.DataFrame:
        relation = self._rule_tables.setdefault(name, Relation(self._database, name))
        relation.refresh()
        cells = relation.select(relation.names, f"LIMIT {MOST_RULE_ROWS + 1}")[0]
        refuse_long_rule_table(name, len(cells))
        return cells

    def close(self) -> None:
        self._database.close()

    async def catch_up(self, mirror: Mirror, *, thoroughly: bool) -> list[str]:
        table, now = self._table, time.monotonic()
        is_due = self._surveyed_at is None or now - self._surveyed_at > _SURVEY_SECONDS
        await asyncio.to_thread(table.refresh, fully=is_due)
        if thoroughly:
            await mirror.compare_between(0, len(mirror.pages))
        else:
            self._rescan = self._rescan or Rescan(mirror, self.settings.recheck)
            await self._rescan.poll()
        if is_due:
            self._surveyed_at, self._untimed = now, await asyncio.to_thread(table.count_untimed)

        name, stamp = self.settings.table, table.layout.time
        problems = self.untimed(self._untimed)
        is_long = sum(page.rows for page in mirror.pages) > _ROWS_THAT_NEED_AN_INDEX
        if is_long and not (table.is_indexed or thoroughly):
            problems.append(f"{name}: without an index on {stamp}, every poll searches all of it")
        return problems

    async def pause(self) -> None:
        """Waits for the next poll. A database that answers slowly is asked less often."""
        idle = self._rescan.idle_seconds if self._rescan else 0
        await asyncio.sleep(max(self.settings.every / SECOND, _IDLE_FACTOR * idle))
