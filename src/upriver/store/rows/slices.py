"""Chunks, written and read by the slice: some rows of one track, in time order."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from upriver.model.bundles import Bundle, places_of
from upriver.model.extents import Extent
from upriver.model.readings import WITHDRAWN, Level
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, END, Span
from upriver.store.blobs import Blobs
from upriver.store.columns import SLICES, TOMBSTONES
from upriver.store.database import StoreDatabase, insert_sql
from upriver.store.rows import parquet
from upriver.store.rows.row_group_cache import RowGroupCache
from upriver.store.rows.tail import Tombstone
from upriver.store.rows.tiers import tier_of

T = TypeVar("T")

UNNUMBERED = 0  # As `from_commit` in a chunk that was written before its commit: see the slice.


class ChunkSlice(NamedTuple):
    """Some rows of one track, in time order, inside a chunk."""

    id: int
    level: Level
    track: int
    start: int
    stop: int
    blob: int
    row_group: int
    first_row: int
    rows: int
    decimals: int | None
    live_rows: int
    repeats: bool
    has_text: bool
    has_numbers: bool
    from_commit: int
    to_commit: int

    @property
    def span(self) -> Span:
        return Span(self.start, self.stop)

    @property
    def place(self) -> tuple[int, int]:
        return self.blob, self.row_group


class EncodedChunk(NamedTuple):
    """A chunk that is ready to be stored."""

    groups: list[Bundle]
    data: bytes
    decimals: list[parquet.Decimals]
    tier: int


class ChunkSlices:
    """The table of slices, and the reading and writing of the chunks that hold them."""

    def __init__(self, database: StoreDatabase, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs
        self.cache = RowGroupCache()

    def visible(self, level: Level, track: int, span: Span, as_of: int | None) -> list[ChunkSlice]:
        """Lists the slices in which a commit may have seen rows in a range."""
        return [ChunkSlice(*row) for row in self._visible(SLICES, level, track, span, as_of)]

    def ever_visible(
        self, level: Level, track: int, span: Span, first: int, last: int
    ) -> list[ChunkSlice]:
        """Lists what `visible` does for any commit from the first through the last."""
        sql = f"""SELECT {SLICES} FROM pieces WHERE level = ? AND track = ? AND stop > ?
                  AND start < ? AND to_commit > ? AND from_commit <= ? ORDER BY start, id"""
        return [*map(ChunkSlice._make, self._database.rows(sql, level, track, *span, first, last))]

    def extents(self, level: Level, track: int, span: Span, as_of: int | None) -> list[Extent]:
        """Tells where the visible slices lie."""
        columns = "start, stop, rows, live_rows = rows AND NOT repeats"
        found = self._visible(columns, level, track, span, as_of)
        return [Extent(start, stop, rows, is_exact == 1) for start, stop, rows, is_exact in found]

    def _visible(
        self, columns: str, level: Level, track: int, span: Span, as_of: int | None
    ) -> list[tuple[Any, ...]]:
        return self._database.rows(
            f"""SELECT {columns} FROM pieces
               WHERE level = ?1 AND track = ?2 AND stop > ?3 AND start < ?4
               AND from_commit <= ?5 AND to_commit > ?5 ORDER BY start, id""",
            level, track, *span, END - 1 if as_of is None else as_of,
        )  # fmt: skip

    def in_chunk(self, blob: int) -> list[ChunkSlice]:
        rows = self._database.rows(f"SELECT {SLICES} FROM pieces WHERE blob = ?", blob)
        return [ChunkSlice(*row) for row in rows]

    def history(self, chunk_slice: ChunkSlice, span: Span = ALWAYS) -> Rows:
        """Reads a slice's rows in a range, with its tombstones applied."""
        group = self._group(chunk_slice)
        rows = group.read_slice(chunk_slice.first_row, chunk_slice.rows, chunk_slice.decimals, span)
        if span.stop >= chunk_slice.stop and chunk_slice.rows == len(group.rows):
            self.cache.mark_finished(chunk_slice.place)
        if len(rows) and rows.from_commit[0] == UNNUMBERED:
            rows = rows.replace(from_commit=chunk_slice.from_commit)
        sql = f"SELECT {TOMBSTONES} FROM cuts WHERE piece = ? AND stop > ? AND start < ?"
        cuts = self._database.rows(sql, chunk_slice.id, *span)
        return _ended(rows, cuts, {chunk_slice.id: (0, len(rows))})

    def notes(self, slices: Sequence[ChunkSlice]) -> list[tuple[int, ...]]:
        """Returns, for each slice, the distinct notes of the row group that holds it."""
        known, unread = self.cache.notes, defaultdict[int, list[int]](list)
        for blob, row_group in {each.place for each in slices if each.place not in known}:
            unread[blob].append(row_group)
        for blob, groups in unread.items():
            found = self._from_chunk(blob, partial(parquet.read_notes, row_groups=groups))
            known.update(zip(((blob, group) for group in groups), found, strict=True))
        return [known[chunk_slice.place] for chunk_slice in slices]

    def bundled(self, slices: Sequence[ChunkSlice], *, keep_cached: bool = False) -> Bundle:
        """Reads the histories of many slices.

        A track's rows at one time stay in the slices' order.
        """
        counts = np.array([chunk_slice.rows for chunk_slice in slices])
        firsts = counts.cumsum() - counts
        groups = self._read(slices, keep_cached)
        parts = ((rows, places_of(firsts[own], counts[own])) for own, rows in groups)
        rows = Rows.placed(parts, int(counts.sum()))
        ids = [chunk_slice.id for chunk_slice in slices]
        sql = f"SELECT {TOMBSTONES} FROM cuts WHERE piece IN (SELECT value FROM json_each(?))"
        if cuts := self._database.rows(sql, json.dumps(ids)):
            edges = pairwise([*firsts.tolist(), len(rows)])
            rows = _ended(rows, cuts, dict(zip(ids, edges, strict=True)))
        return Bundle.of_runs(rows, np.array([chunk_slice.track for chunk_slice in slices]), counts)

    def write(
        self,
        level: Level,
        bundles: Sequence[Bundle],
        *,
        final: bool = False,
        unnumbered: bool = False,
    ) -> int | None:
        """Writes one chunk, of rows that carry their own history, and returns its blob."""
        chunk = self.encode(bundles, final=final, unnumbered=unnumbered)
        return self.add(level, chunk) if chunk else None

    def encode(
        self, bundles: Sequence[Bundle], *, final: bool, unnumbered: bool = False
    ) -> EncodedChunk | None:
        """Makes a chunk without storing it.

        Rows that no commit saw are left out. A `final` chunk is merged again only if it is small.
        An `unnumbered` one holds the rows of one commit, whose number may yet change.
        """
        seen = (b.where(b.rows.from_commit != b.rows.to_commit) for b in bundles)
        groups = [group for bundle in seen for group in parquet.row_groups(bundle, self._width_of)]
        if not groups:
            return None
        data, decimals = parquet.encode(
            [group.replace(from_commit=UNNUMBERED) for group in groups] if unnumbered else groups
        )
        tier = tier_of(np.concatenate([group.counts for group in groups]), final=final)
        return EncodedChunk(groups, data, decimals, tier)

    def add(self, level: Level, chunk: EncodedChunk) -> int:
        """Stores a chunk, and returns its blob."""
        blob = self._blobs.put(level, chunk.data, chunk.tier)
        for number, group in enumerate(chunk.groups):
            self._database.connection.executemany(
                insert_sql("pieces", SLICES),
                _catalog_rows(level, group, blob, number, chunk.decimals[number]),
            )
        return blob

    def drop_chunk(self, blob: int) -> None:
        self._database.run("DELETE FROM pieces WHERE blob = ?", blob)
        self._blobs.drop(blob)

    def version(self) -> int:
        """Returns a number that goes up whenever a chunk is written."""
        return self._database.one("SELECT seq FROM sqlite_sequence WHERE name = 'pieces'") or 0

    def _width_of(self, track: int) -> int:
        sql = "SELECT count(*) FROM tracks WHERE device = (SELECT device FROM tracks WHERE id = ?)"
        return self._database.one(sql, track) or 1

    def _read(
        self, slices: Sequence[ChunkSlice], keep_cached: bool
    ) -> Iterator[tuple[list[int], Rows]]:
        """Yields, for each row group, which slices it read and their rows end to end."""
        groups = defaultdict[tuple[int, int], list[int]](list)
        for index, chunk_slice in enumerate(slices):
            groups[chunk_slice.place].append(index)
        for key, indices in groups.items():
            yield indices, self._read_together([slices[index] for index in indices])
            # A merge goes through the tracks in order, and does not come back.
            last = slices[indices[-1]]
            if not keep_cached and last.first_row + last.rows == len(self._group(last).rows):
                self.cache.drop(key)

    def _read_together(self, slices: list[ChunkSlice]) -> Rows:
        """Reads slices of one row group end to end, without their tombstones."""
        firsts, counts = np.array(
            [(chunk_slice.first_row, chunk_slice.rows) for chunk_slice in slices]
        ).T
        rows = self._group(slices[0]).read_slices(
            firsts, counts, [chunk_slice.decimals for chunk_slice in slices]
        )
        if rows.from_commit[0] == UNNUMBERED:
            commits = np.repeat([chunk_slice.from_commit for chunk_slice in slices], counts)
            rows = rows.replace(from_commit=commits)
        return rows

    def _group(self, chunk_slice: ChunkSlice) -> parquet.RowGroup:
        if not (group := self.cache.get(chunk_slice.place)):
            self.cache.add(chunk_slice.place, group := self._read_group(chunk_slice))
        return group

    def _read_group(self, chunk_slice: ChunkSlice) -> parquet.RowGroup:
        blob, row_group = chunk_slice.place
        return self._from_chunk(blob, lambda source: parquet.read_group(source, row_group))

    def _from_chunk(self, blob: int, read: Callable[[bytes | Path], T]) -> T:
        """Reads something of a chunk, from the cache of remote files if it is sound there."""
        if cached := self._blobs.cached_file(blob):
            with suppress(*parquet.FAULTS):
                return read(cached)
        try:
            return read(self._blobs.locate(blob))
        except parquet.FAULTS as error:
            self._blobs.get(blob)  # It says best what is wrong, if the bytes have changed.
            raise self._blobs.damaged(blob, str(error).strip()) from error


def _ended(rows: Rows, cuts: list[tuple[Any, ...]], places: dict[int, tuple[int, int]]) -> Rows:
    """Applies rows of the table of tombstones. `places` has where each slice lies in the rows."""
    if not cuts:
        return rows
    to_commit = rows.to_commit.copy()
    for chunk_slice, *fields in cuts:
        tombstone, (begin, end) = Tombstone(*fields), places[chunk_slice]
        first, last = rows.time[begin:end].searchsorted(tombstone[1:3]).tolist()
        part = to_commit[begin + first : begin + last]
        selected = tombstone.selects(rows, begin + first, begin + last)
        np.minimum(part, tombstone.commit, out=part, where=selected)
    return rows.replace(to_commit=to_commit)


def _catalog_rows(
    level: Level, group: Bundle, blob: int, row_group: int, decimals: parquet.Decimals
) -> Iterator[tuple[object, ...]]:
    """Yields the catalog's row for each slice in a row group."""
    rows, same = group.rows, np.append(group.rows.time[1:] == group.rows.time[:-1], False)
    same[group.edges[1:] - 1] = False
    texts = np.not_equal(rows.text, np.array(None)) if rows.has_text else np.zeros_like(same)
    where = (group.tracks, group.starts, group.stops)
    about = (
        group.count_each(rows.to_commit == END),
        group.each(np.maximum, same | (rows.flag == WITHDRAWN)),
        group.each(np.maximum, texts),
        ~group.each(np.minimum, np.isnan(rows.value)),
        group.each(np.minimum, rows.from_commit),
        group.each(np.maximum, rows.to_commit),
    )
    place = (repeat(blob), repeat(row_group), group.edges.tolist(), group.counts.tolist(), decimals)
    return zip(
        repeat(None),
        repeat(level),
        *(c.tolist() for c in where),
        *place,
        *(c.tolist() for c in about),
        strict=False,
    )
