"""What the collectors of SQL and Iceberg tables share."""

import asyncio
import json
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

import polars as pl

from upriver.collect.collector import Sink
from upriver.collect.polling import PollingCollector, in_brief
from upriver.collect.tables.mirror import Mirror
from upriver.collect.tables.settings import TableSettings
from upriver.collect.tables.table import FollowedTable
from upriver.model.errors import UpriverError

SettingsT = TypeVar("SettingsT", bound=TableSettings)


class TableCollector(PollingCollector[SettingsT], Generic[SettingsT]):
    """Follows one table of readings, and any tables of rules beside it."""

    @abstractmethod
    def open_table(self) -> FollowedTable:
        """Opens the table of readings. It blocks."""

    @abstractmethod
    def read_rule_table(self, name: str) -> pl.DataFrame:
        """Reads a whole table of rules as text. It blocks."""

    def close(self) -> None:
        """Ends idle connections."""

    @abstractmethod
    async def catch_up(self, mirror: Mirror, *, thoroughly: bool) -> list[str]:
        """Stores what has changed, and returns any problems."""

    def untimed(self, rows: int) -> list[str]:
        """Returns a warning about the rows that have no time, if there are any."""
        table, time = self.settings.table, self.settings.time_column
        return [f"{table}: rows whose {time} is null are not read ({rows:,})"] if rows else []

    async def poll(self, sink: Sink) -> list[str]:
        async with self._mirror(sink) as mirror:
            return await self._poll(sink, mirror, thoroughly=True)

    async def run(self, sink: Sink) -> None:
        async with self._mirror(sink) as mirror:  # One stream serves all polls.
            while True:
                sink.warn(in_brief(await self._poll(sink, mirror, thoroughly=False)))
                await self.pause()

    @asynccontextmanager
    async def _mirror(self, sink: Sink) -> AsyncIterator[Mirror]:
        try:
            table = await asyncio.to_thread(self.open_table)
            with sink.open() as writer:
                mirror = Mirror(self.settings, table, sink, writer)
                await mirror.load()
                yield mirror
        finally:
            self.close()

    async def _poll(self, sink: Sink, mirror: Mirror, *, thoroughly: bool) -> list[str]:
        # Rules come first, so that no new row is published without its calibration.
        problems: list[str] = []
        schema, dot, _ = self.settings.table.rpartition(".")
        for name in self.settings.rule_tables:
            name = name if "." in name else schema + dot + name
            try:
                cells = await asyncio.to_thread(self.read_rule_table, name)
                problems += await sink.sync_rules(
                    name, await asyncio.to_thread(_as_json_lines, cells)
                )
            except UpriverError as error:
                problems.append(f"{name}: {error}; its rules stay as they were")
        problems += await self.catch_up(mirror, thoroughly=thoroughly)
        return [*filter(None, [await sink.missing_zone()]), *problems]


def _as_json_lines(cells: pl.DataFrame) -> bytes:
    """Writes a JSON array on each line: the columns' names, then the rows in a fixed order."""
    rows = [cells.columns, *cells.sort(pl.all()).rows()]
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
