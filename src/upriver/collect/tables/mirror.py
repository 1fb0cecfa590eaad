"""Compares some of a table with the ledger, and stores what differs."""

import asyncio
import logging
from collections.abc import Iterator
from typing import Any

import polars as pl

from upriver.collect.collector import Sink, StreamWriter
from upriver.collect.tables import ledger
from upriver.collect.tables.ledger import Page
from upriver.collect.tables.settings import TableSettings
from upriver.collect.tables.table import Bound, Chunk, FollowedTable
from upriver.model.table_presets import preset_named
from upriver.model.table_rows import NULL, Heading, as_lines

log = logging.getLogger(__name__)

CHUNK_CELLS, PAGE_CELLS, PAGE_ROWS = 2**18, 2**14, 2**10
RECORD_BYTES = 2**19  # about the most in one record
_SOUGHT_AT_ONCE = 30_000  # SQLite takes 32,766 parameters.
_UUID = r"^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"


class Mirror:
    """Keeps the journal in step with a table.

    Rows are durable before the ledger lists them, so a crash can only store some twice.
    """

    def __init__(
        self, settings: TableSettings, table: FollowedTable, sink: Sink, writer: StreamWriter
    ) -> None:
        self._settings, self._sink, self._writer = settings, sink, writer
        self.table = table
        self.snapshot: int | None = None  # to name in records

    async def load(self) -> None:
        self.pages = ledger.in_order(await self._sink.page_names())
        self.bookmark: dict[str, Any] = await self._sink.recall() or {"columns": []}

    async def save(self) -> None:
        await self._sink.remember(self.bookmark)

    @property
    def page_rows(self) -> int:
        return min(PAGE_ROWS, PAGE_CELLS // len(self.table.layout.columns) + 1)

    @property
    def chunk_rows(self) -> int:
        return CHUNK_CELLS // len(self.table.layout.columns) + 1

    def reach(self, stop: int, rows: int) -> int:
        """Returns the start of a run of pages that ends before `stop`, with about `rows` rows."""
        first = stop - 1
        while first > 0 and (rows := rows - max(self.pages[first].rows, 1)) > 0:
            first -= 1
        return first

    async def compare_between(self, first: int, stop: int) -> None:
        """Compares any number of pages, a few at a time."""
        # From the end, since pages that split move those after them.
        while stop > first:
            start = max(first, self.reach(stop, self.chunk_rows // 2))
            await self.compare(start, stop)
            stop = start

    async def compare(self, first: int, stop: int) -> list[Page]:
        """Stores what differs in `pages[first:stop]`, and returns the pages that had a change.

        Those pages may be replaced by others.
        """
        known = self.pages[first:stop]
        stored = await self._sink.pages([page.name for page in known])
        unseen = await asyncio.to_thread(ledger.unpacked, [*stored.values()])
        start, end = known[0].start, known[-1].stop
        chunks = self.table.chunks(start, end, max(self.chunk_rows, len(unseen) + 1))
        changed, some_stayed = list[Page](), False
        while chunk := await asyncio.to_thread(next, chunks, None):
            entries, records, unseen = await asyncio.to_thread(self._find_changes, chunk, unseen)
            some_stayed |= not entries["is_new"].all()
            is_last = chunk.stop == end
            has_lost = is_last and len(unseen) > 0
            if has_lost:
                await self._withdraw(unseen, some_stayed, known[0].start, start)
            if is_last and start == known[0].start and not (records or has_lost):
                break
            for record in records:
                await self._writer.put([record])

            parts = dict(ledger.split_into_pages(start, chunk, entries, self.page_rows))
            changed += [page for page, part in parts.items() if has_lost or part["changed"].any()]
            following = first + len(parts)
            if not is_last:  # What has not been met yet waits in a page for the rest of the range.
                parts[Page(chunk.stop, end, len(unseen))] = unseen
            written = await asyncio.to_thread(_packed, parts)
            edits = dict.fromkeys(stored.keys() - written.keys()) | {
                name: data for name, data in written.items() if stored.get(name) != data
            }
            await self._sink.remember(self.bookmark, edits)
            self.pages[first:stop] = parts
            first, stop, start = following, following + 1, chunk.stop
            stored = dict([written.popitem()])
        return changed

    async def _withdraw(
        self, gone: pl.DataFrame, some_stayed: bool, start: Bound, sent_until: Bound
    ) -> None:
        """Stores the withdrawal of rows that are gone, then any rows already sent, once more.

        The withdrawal must come first. A key that is gone may be another spelling of a remaining
        row's, as when a column's type has changed.
        """
        withdrawals = await asyncio.to_thread(self._withdrawals, gone, some_stayed)
        for record in withdrawals:
            await self._writer.put([record])
        if withdrawals and sent_until != start:
            chunks = self.table.chunks(start, sent_until, self.chunk_rows)
            while chunk := await asyncio.to_thread(next, chunks, None):
                _, records, _ = await asyncio.to_thread(self._find_changes, chunk, gone.clear())
                for record in records:
                    await self._writer.put([record])

    def _find_changes(
        self, chunk: Chunk, unseen: pl.DataFrame
    ) -> tuple[pl.DataFrame, list[bytes], pl.DataFrame]:
        """Returns the chunk's entries, records of its changes, and the entries still unseen."""
        entries = ledger.entries_of(chunk.cells, self.table.layout)
        row = pl.struct("key", "checksum")
        known = unseen.select(row).to_series().implode()
        lost = unseen.join(entries, on=["key", "checksum"], how="anti")["key"]
        entries = entries.with_columns(is_new=~row.is_in(known) if len(unseen) else pl.lit(True))
        changed = pl.concat([lost, entries.filter("is_new")["key"]]).implode()
        entries = entries.with_columns(
            changed=pl.col("key").is_in(changed) if len(unseen) else pl.lit(True)
        )
        records = []
        if entries["changed"].any():
            cells, theirs = chunk.cells.filter(entries["changed"]), entries.filter("changed")
            records = [*self._records(cells, theirs)]
        return entries, records, unseen.join(entries, on="key", how="anti")

    def _records(self, cells: pl.DataFrame, entries: pl.DataFrame) -> Iterator[bytes]:
        self._note_columns(cells)
        heading = self._heading()
        rows = entries.with_columns(line=as_lines(cells, heading.columns))
        if not rows["is_new"].all():
            # A station that is stuck adds the same row at each poll; the old ones say no more.
            readings = as_lines(cells, [heading.time, *heading.channels, *(heading.long or ())])
            rows = rows.with_columns(readings=readings).sort("is_new", descending=True)
            rows = rows.filter(pl.col("is_new") | pl.struct("key", "readings").is_first_distinct())
        return _batched(heading, rows)

    def _withdrawals(self, gone: pl.DataFrame, some_stayed: bool) -> list[bytes]:
        if self._settings.deleted == "keep":
            moved = self._moved(gone, some_stayed)
            if kept := len(gone) - len(moved):
                log.info("%s: %d deleted rows keep their readings", self._settings.table, kept)
            gone = moved
        # With any channel that the table has lost since, whose readings these rows may have given.
        heading = self._heading()
        lost = tuple(n for n in self.bookmark.get("channels", ()) if n not in heading.columns)
        named = {"columns": heading.columns + lost, "channels": heading.channels + lost}
        heading = heading.model_copy(update={"deleted": True, **named})
        nulls = f"\t{NULL}" * (len(heading.columns) - len(self.table.layout.keys))
        keys = gone.select(pl.col("key").unique())
        return [*_batched(heading, keys.with_columns(line=pl.col("key") + nulls))]

    def _moved(self, gone: pl.DataFrame, some_stayed: bool) -> pl.DataFrame:
        """Finds the rows that are still there, under another time or device.

        A table that was emptied may issue its numbers again, so a number counts only if the row is
        otherwise the same, and others near it have stayed.
        """
        layout, identity = self.table.layout, pl.col("identity")
        is_uuid = identity.str.contains(_UUID)
        is_reliable = is_uuid | (layout.is_primary and some_stayed)
        sought = gone.filter(identity.is_unique() & is_reliable).drop_nulls()
        found = [ledger.ENTRIES.to_frame()]
        for part in sought.iter_slices(_SOUGHT_AT_ONCE):
            found.append(ledger.entries_of(self.table.find(part["identity"].to_list()), layout))
        pairs = sought.join(pl.concat(found).filter(identity.is_unique()), on="identity")
        is_same = is_uuid | (pl.col("checksum") == pl.col("checksum_right"))
        return pairs.filter(is_same & (pl.col("key") != pl.col("key_right")))

    def _note_columns(self, cells: pl.DataFrame) -> None:
        """Notes which columns have had a value. In a wide table, most may never have one."""
        used = {*self.bookmark["columns"], *(c.name for c in cells if c.count())}
        self.bookmark["columns"] = sorted(used)
        channels = used.intersection(self.table.layout.channels)
        self.bookmark["channels"] = sorted(channels.union(self.bookmark.get("channels", ())))
        preset = preset_named(self._settings.preset)
        if preset.system_column and not self.bookmark.get("system"):
            systems = cells[preset.system_column].cast(pl.Float64, strict=False)
            self.bookmark["system"] = next((int(s) for s in systems if s in preset.systems), None)

    def _heading(self) -> Heading:
        layout = self.table.layout
        used = {*layout.keys, *(layout.long or ()), *self.bookmark["columns"]}
        return Heading(
            table=self._settings.table,
            preset=self._settings.preset,
            columns=tuple(name for name in layout.columns if name in used),
            time=layout.time,
            device=layout.device,
            long=layout.long,
            channels=tuple(name for name in layout.channels if name in used),
            system=self.bookmark.get("system"),
            snapshot=self.snapshot,
        )


def _batched(heading: Heading, rows: pl.DataFrame) -> Iterator[bytes]:
    """Groups rows into records. One key's rows stay together, or later ones would replace them."""
    rows = rows.sort("key", "line")
    size = pl.col("line").str.len_bytes().cast(pl.Int64).cum_sum()
    batch = pl.when(pl.col("key").ne_missing(pl.col("key").shift())).then(size // RECORD_BYTES)
    batches = rows.group_by(batch=batch.forward_fill(), maintain_order=True)
    for lines in batches.agg(pl.col("line").str.join("\n"))["line"].cast(pl.Binary):
        yield heading.line() + b"\n" + lines


def _packed(parts: dict[Page, pl.DataFrame]) -> dict[str, bytes]:
    return {page.name: ledger.packed(part) for page, part in parts.items()}
