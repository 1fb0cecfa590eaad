"""An Iceberg table, snapshot by snapshot. Its files' statistics say where each one differs."""

import asyncio
from bisect import bisect_right
from pathlib import Path

import polars as pl
from pydantic import field_validator

from upriver.clients.iceberg import IcebergKeys
from upriver.collect.tables.following import TableCollector
from upriver.collect.tables.iceberg_table import IcebergTable, as_text
from upriver.collect.tables.mirror import Mirror
from upriver.collect.tables.settings import TableSettings
from upriver.collect.tables.table import MOST_RULE_ROWS, refuse_long_rule_table
from upriver.model.spans import Span, union


class IcebergSettings(TableSettings, IcebergKeys):
    """The settings of a collector that follows an Iceberg table."""

    @field_validator("url")
    @classmethod
    def _of_the_catalog(cls, url: str) -> str:
        return url.partition("+")[2]


class IcebergCollector(TableCollector[IcebergSettings]):
    """Follows an Iceberg table, one snapshot after another."""

    Settings = IcebergSettings

    def __init__(self, settings: IcebergSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        settings.check(folder)
        self._rule_tables: dict[str, tuple[str, pl.DataFrame]] = {}

    def open_table(self) -> IcebergTable:
        self._table = IcebergTable(self.settings, self.settings, self.folder)
        return self._table

    def read_rule_table(self, name: str) -> pl.DataFrame:
        with self.settings.model_copy(update={"table": name}).connect(self.folder) as catalog:
            table = catalog.load_table(name)
            if self._rule_tables.get(name, [None])[0] != table.metadata_location:
                cells = as_text(table.scan(limit=MOST_RULE_ROWS + 1).to_arrow())
                refuse_long_rule_table(name, len(cells))
                self._rule_tables[name] = table.metadata_location, cells
        return self._rule_tables[name][1]

    async def catch_up(self, mirror: Mirror, *, thoroughly: bool) -> list[str]:
        table, bookmark = self._table, mirror.bookmark
        await asyncio.to_thread(table.refresh)
        for snapshot in table.snapshots_after(bookmark.get("snapshot")):
            spans = await asyncio.to_thread(table.move, bookmark.get("snapshot"), snapshot)
            mirror.snapshot = snapshot
            stops = [page.stop for page in mirror.pages[:-1]]
            touched = (
                Span(bisect_right(stops, a), bisect_right(stops, b - 1) + 1) for a, b in spans
            )
            for first, stop in reversed(union(touched)):
                await mirror.compare_between(first, stop)
            bookmark["snapshot"] = snapshot
            await mirror.save()
        return self.untimed(table.untimed)
