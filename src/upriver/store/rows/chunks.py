"""Readings and values with their history. Rows are added and withdrawn, never changed."""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from upriver.model.bundles import Bundle
from upriver.model.errors import LostHistoryError, StoreError
from upriver.model.extents import Extent
from upriver.model.readings import LEVELS, WITHDRAWN, Level
from upriver.model.rows import NO_ROWS, Column, Rows, is_constant
from upriver.model.spans import ALWAYS, END, Span
from upriver.store.columns import SLICES, TOMBSTONES
from upriver.store.damage import REPAIR
from upriver.store.database import StoreDatabase
from upriver.store.removal.losses import Losses
from upriver.store.rows.slices import ChunkSlice, ChunkSlices
from upriver.store.rows.tail import Tail, Tombstone, Tombstones

CHUNK_ROWS = 2**20


@dataclass
class DraftedRows:
    """What a draft of a commit has done to rows, so that it can be done to a later snapshot."""

    commit: int
    tombstones: Tombstones = field(default_factory=list)
    copies: set[int] = field(default_factory=set)  # its chunks of earlier commits' rows
    has_chunks: bool = False


class Chunks:
    """The rows of every track, in Parquet chunks and in the tail."""

    def __init__(self, database: StoreDatabase, slices: ChunkSlices) -> None:
        self._database = database
        self.slices = slices
        self._tail, self._losses = Tail(database), Losses(database)
        self.is_tail_stale = False  # Other connections may have added to it.
        self.drafted: DraftedRows | None = None  # while a draft is being written

    @property
    def tail(self) -> Tail:
        """The newest rows, as the open transaction sees them."""
        if self.is_tail_stale:
            self.catch_up()
        return self._tail

    def catch_up(self) -> None:
        """Loads what other connections have added to the tail. Call it before any write."""
        try:
            self._tail.catch_up()
        except StoreError as error:
            raise StoreError(
                f"the latest readings and values in {self._database.path} are damaged; "
                f"{REPAIR} rebuilds them"
            ) from error
        self.is_tail_stale = False

    def add(self, level: Level, bundle: Bundle, commit: int) -> None:
        if len(bundle):
            self.tail.add(level, bundle.replace(from_commit=commit, to_commit=END))
        if self.tail.rows >= CHUNK_ROWS:
            self.empty_tail()

    def withdraw(
        self,
        level: Level,
        track: int,
        span: Span,
        commit: int,
        *,
        stream: int | None = None,
        position: int = 0,
        only_in: Collection[int] | None = None,
    ) -> None:
        """Ends the rows in a range: all, or those that one stream gave from a position on.

        With `only_in`, it looks at the tail and at those slices alone.
        """
        tombstone = Tombstone(commit, *span, stream, position)
        if self.drafted:
            self.drafted.tombstones.append((level, track, tombstone))
        self.tail.withdraw(level, track, tombstone)
        if only_in is not None and not only_in:
            return
        for chunk_slice in self.slices.visible(level, track, span, None):
            if only_in and chunk_slice.id not in only_in:
                continue
            live = 0
            if stream is not None or chunk_slice.span.clip(span) != chunk_slice.span:
                rows = self.slices.history(chunk_slice, span)
                ended = (rows.to_commit == END) & tombstone.selects(rows, 0, len(rows))
                live = chunk_slice.live_rows - int(ended.sum())
            if live < chunk_slice.live_rows:
                self._database.insert("cuts", TOMBSTONES, (chunk_slice.id, *tombstone))
                sql = "UPDATE pieces SET live_rows = ?, to_commit = ? WHERE id = ?"
                self._database.run(sql, live, END if live else commit, chunk_slice.id)

    def read(self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None) -> Rows:
        """Returns the rows that a commit saw, or the present ones, in time order."""
        if as_of is not None:
            self._losses.require_history(level, track, span, as_of)
        parts = [
            self.slices.history(chunk_slice, span)
            for chunk_slice in self.slices.visible(level, track, span, as_of)
        ]
        parts.append(self.tail.between(level, track, span))
        return Rows.merged([_visible(part, as_of) for part in parts])

    def times(self, track: int, span: Span, as_of: int | None) -> Column:
        """Returns each time in a range that is sure to have a reading, once and in order."""
        if as_of is not None:
            self._losses.require_history("decoded", track, span, as_of)
        parts = [
            self.slices.history(chunk_slice, span)
            for chunk_slice in self.slices.visible("decoded", track, span, as_of)
        ]
        found, withdrawn = [], []
        for rows in (*parts, self.tail.history("decoded", track)):
            inside = slice(*rows.time.searchsorted(span))
            last = END - 1 if as_of is None else as_of
            visible = (rows.from_commit[inside] <= last) & (rows.to_commit[inside] > last)
            found.append(rows.time[inside][visible])
            if not is_constant(rows.flag) or rows.flag[0] == WITHDRAWN:
                withdrawn.append(found[-1][rows.flag[inside][visible] == WITHDRAWN])
        times = np.sort(np.concatenate(found), kind="stable")
        times = np.concatenate([times[:1], times[1:][times[1:] != times[:-1]]])
        return np.setdiff1d(times, np.concatenate(withdrawn)) if any(map(len, withdrawn)) else times

    def history(self, level: Level, track: int, span: Span, except_in: Container[int] = ()) -> Rows:
        """Returns every row, past or present, with the commits that added and withdrew it."""
        sql = f"""SELECT {SLICES} FROM pieces
                  WHERE level = ? AND track = ? AND stop > ? AND start < ?"""
        found = map(ChunkSlice._make, self._database.rows(sql, level, track, *span))
        slices = (chunk_slice for chunk_slice in found if chunk_slice.blob not in except_in)
        recent = self.tail.between(level, track, span)
        return Rows.concat(
            [*(self.slices.history(chunk_slice, span) for chunk_slice in slices), recent]
        )

    def history_with_text(self, level: Level, except_in: Container[int] = ()) -> Iterator[Rows]:
        """Yields every row that holds text, past or present, along with some that do not."""
        sql = f"SELECT {SLICES} FROM pieces WHERE level = ? AND has_text"
        for chunk_slice in map(ChunkSlice._make, self._database.rows(sql, level)):
            if chunk_slice.blob not in except_in:
                yield self.slices.history(chunk_slice)
        yield from (bundle.rows for bundle in self.tail.bundles(level))

    def extents(
        self, level: Level, track: int, span: Span = ALWAYS, as_of: int | None = None
    ) -> list[Extent]:
        extents = self.slices.extents(level, track, span, as_of)
        if len(recent := _visible(self.tail.between(level, track, span), as_of)):
            extents.append(Extent(*recent.span, len(recent), not _repeats(recent)))
        return sorted(extents)

    def has_rows(self, level: Level, track: int, as_of: int | None = None) -> bool:
        if as_of is not None:
            sql = """SELECT 1 FROM pieces WHERE level = ? AND track = ? AND from_commit <= ?
                     AND live_rows = rows LIMIT 1"""
            if self._database.one(sql, level, track, as_of):
                return True
            spans = (Span(*extent[:2]) for extent in self.extents(level, track, ALWAYS, as_of))
            try:
                return any(len(self.read(level, track, span, as_of)) for span in spans)
            except LostHistoryError:  # Only a read of that very range should fail.
                return True
        sql = """SELECT 1 FROM pieces WHERE level = ? AND track = ? AND live_rows
                 ORDER BY stop DESC LIMIT 1"""
        stored = self._database.one(sql, level, track)
        return bool(stored) or self.tail.has_present_rows(level, track)

    def ends_by(self, track: int, time: int) -> bool:
        """Tells whether there has never been a reading at this time or later."""
        sql = "SELECT max(stop) FROM pieces WHERE level = 'decoded' AND track = ?"
        recent = self.tail.history("decoded", track).time[-1:]
        return not (recent >= time).any() and (self._database.one(sql, track) or time) <= time

    def has_text(self, track: int, as_of: int | None = None) -> bool:
        """Tells whether any row has held text, up to a commit."""
        recent = (self.tail.history(level, track) for level in LEVELS)
        if as_of is None:
            stored = self._database.one("SELECT 1 FROM pieces WHERE track = ? AND has_text", track)
            return bool(stored) or any(rows.has_text for rows in recent)
        sql = f"""SELECT {SLICES} FROM pieces WHERE track = ? AND has_text AND from_commit <= ?
                  ORDER BY from_commit"""
        slices = map(ChunkSlice._make, self._database.rows(sql, track, as_of))
        parts = chain(recent, map(self.slices.history, slices))
        try:
            return any(rows[rows.from_commit <= as_of].has_text for rows in parts)
        except LostHistoryError:  # Only a read of that very range should fail.
            return True

    def has_numbers(self, track: int) -> bool:
        """Tells whether any row, past or present, holds a number."""
        sql = "SELECT 1 FROM pieces WHERE level = ? AND track = ? AND has_numbers LIMIT 1"
        return any(
            self._database.one(sql, level, track)
            or not np.isnan(self.tail.history(level, track).value).all()
            for level in LEVELS
        )

    def empty_tail(self) -> None:
        """Writes the tail's rows to chunks."""
        for level, bundles in self.tail.take().items():
            if self.drafted:
                self._write_drafted(self.drafted, level, bundles)
            else:
                self.slices.write(level, bundles)

    def _write_drafted(self, drafted: DraftedRows, level: Level, bundles: list[Bundle]) -> None:
        """Writes a draft's own rows apart from the others, which any writer may flush meanwhile."""
        earlier = [bundle.where(bundle.rows.from_commit != drafted.commit) for bundle in bundles]
        if blob := self.slices.write(level, earlier):
            drafted.copies.add(blob)
        own = [bundle.where(bundle.rows.from_commit == drafted.commit) for bundle in bundles]
        self.slices.write(level, own, unnumbered=True)
        drafted.has_chunks = True

    def swap_tail(self, tail: Tail) -> Tail:
        """Replaces the tail in memory. Returns the old one, with any rows that are not saved."""
        old, self._tail = self._tail, tail
        return old

    def forget(self) -> None:
        """Clears what is cached after a rollback, since its blobs' ids will be used again."""
        self.tail.forget()
        self.slices.cache.clear()


def _visible(rows: Rows, as_of: int | None) -> Rows:
    last = END - 1 if as_of is None else as_of
    if is_constant(rows.from_commit) and is_constant(rows.to_commit):
        return rows if rows.from_commit[0] <= last < rows.to_commit[0] else NO_ROWS
    if as_of is None:
        return rows[rows.to_commit == END]
    return rows[(rows.from_commit <= as_of) & (rows.to_commit > as_of)]


def _repeats(rows: Rows) -> bool:
    """Tells whether there may be fewer readings than rows."""
    return bool((rows.time[1:] == rows.time[:-1]).any() or (rows.flag == WITHDRAWN).any())
