"""The draft of a commit, and how it goes onto a store that others have written to meanwhile.

Most of its rows are copied as they are. Readings and values need more care, since flushes and
merges move them about: the draft's withdrawals are done again wherever rows have moved.
"""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import apsw

from upriver.model.bundles import Bundle
from upriver.model.errors import ConcurrentChangeError
from upriver.model.readings import Level
from upriver.model.spans import END, Span, within
from upriver.store.database import StoreDatabase
from upriver.store.drafting.drafts import Draft
from upriver.store.drafting.row_log import Row, TableSchema
from upriver.store.drafting.staging import Staging
from upriver.store.plans import tallied_tracks
from upriver.store.rows.chunks import DraftedRows
from upriver.store.rows.tail import Tail, Tombstone, Tombstones
from upriver.store.store import Store

_BULK_ROWS = 2**13  # With fewer of its own, a draft leaves a full tail for its commit to flush.
_MANY_ROWS = 2**18  # Catching up with more would hold the write lock too long.
_DECODING_TABLES = ("decodings", "yields", "headings", "stream_history")


class _CopyDatabase(StoreDatabase):
    """A draft's private copy, once the store has left it."""

    def __init__(self, path: Path, copy: apsw.Connection) -> None:
        self.connection = copy
        super().__init__(path, migrates=False)

    def _open(self, *, create: bool) -> None:
        pass


class PendingCommit(Draft):
    """The draft of the commit after `base`."""

    def __init__(self, store: Store, staging: Staging) -> None:
        self._began = time.monotonic()
        super().__init__(store, staging)
        try:
            store.follow_erasures()
            store.chunks.catch_up()
            self.base, self._last_slice = store.history.head(), store.slices.version()
            self.erasures_version = store.erasures.version()
        except BaseException:
            self.close()
            raise
        self._rows = store.chunks.drafted = DraftedRows(self.base + 1)
        self._tail_rows = store.chunks.tail.rows
        self.view = store  # what the draft holds
        self._own_tail: list[tuple[Level, Bundle]] = []  # found by `detach`, without the lock

    @property
    def age(self) -> float:
        """The seconds since its snapshot."""
        return time.monotonic() - self._began

    @property
    def has_chunks(self) -> bool:
        return self._rows.has_chunks

    def finish(self) -> None:
        """Ends the writing. Many rows go into a chunk now, and not under the write lock."""
        store = self._store
        own_rows = store.chunks.tail.rows - (0 if self.has_chunks else self._tail_rows)
        if own_rows >= _BULK_ROWS and store.tail_is_full(is_live=False):
            store.chunks.empty_tail()
        super().finish()

    def leave(self) -> None:
        if self._store.database.connection is self._copy:
            self._store.chunks.drafted = None
        super().leave()

    def detach(self) -> None:
        """Moves what the store remembers of the draft into `view`, which goes on reading it."""
        store = self._store
        self.view = store.reading_from(_CopyDatabase(store.database.path, self._copy))
        self.view.blobs.staged = self._files
        self.view.chunks.swap_tail(store.chunks.swap_tail(Tail(store.database)))
        store.forget()
        for level, bundles in self.view.chunks.tail.everything().items():
            for bundle in bundles:
                rows = bundle.rows
                is_own = (rows.from_commit == self._rows.commit) & (rows.to_commit == END)
                self._own_tail.append((level, bundle.where(is_own)))

    def is_far_behind(self) -> bool:
        """Tells whether many rows have been written or merged since its snapshot."""
        sql = "SELECT sum(rows) FROM pieces WHERE id > ?"
        return (self._store.database.one(sql, self._last_slice) or 0) > _MANY_ROWS

    def decoded_meanwhile(self) -> set[int]:
        """Returns the streams that both it and another writer have decoded."""
        return self.log.outdated("decodings", self._store.database.connection)

    def graft(
        self, commit: int, streams: Collection[int], arrived: Mapping[int, list[Span]]
    ) -> None:
        """Does the draft's work in the store's open transaction, as the commit of that number.

        `arrived` has the ranges that others changed. Values there must then be derived again.
        `streams` are those `decoded_meanwhile`, which the draft must have read from their start.
        They are put back to where it left them, to be decoded on from there.
        """
        store, drafted = self._store, self._rows
        moved = self.log.outdated("pieces", store.database.connection)
        if (moved or drafted.copies) and self.log.has_deleted("pieces"):
            raise ConcurrentChangeError
        for level, track, (_, start, stop, stream, _) in drafted.tombstones:
            # It stored every stream's readings in this range again, and so lacks any new ones.
            is_whole = level == "decoded" and stream is None
            if is_whole and within(arrived.get(track, ()), Span(start, stop)):
                raise ConcurrentChangeError
        others = (t for stream in streams for t in self._tombstones_for(commit, stream, arrived))
        self._withdraw_again(commit, [*drafted.tombstones, *others], moved)

        copied = {each.id for blob in drafted.copies for each in self.view.slices.in_chunk(blob)}
        left_out = {"blobs": drafted.copies, "pieces": moved | copied}
        tallied: set[int] = set()

        def leaves_out(table: TableSchema, row: Row) -> bool:
            if table.name == "plans" and (tracks := tallied_tracks(row)):
                tallied.update(tracks)
                return True
            if table.name in _DECODING_TABLES:
                return next(table.references(row, "streams")) in streams
            return table.name == "tail" or any(
                row[place] in left_out.get(name, ()) for place, name in table.numbers.items()
            )

        self._files = {n: path for n, path in self._files.items() if n not in drafted.copies}
        self.copy_in({drafted.commit: commit}, leaves_out)
        self._copy_tallies(commit, tallied)
        for stream in streams:
            self._copy_decoding(commit, stream)
        for level, bundle in self._own_tail:
            store.chunks.add(level, bundle, commit)

    def _withdraw_again(self, commit: int, tombstones: Tombstones, moved: set[int]) -> None:
        """Withdraws rows in the tail, and in the slices that are new or have changed."""
        sql = """SELECT id, level, track FROM pieces WHERE id > ? UNION ALL
                 SELECT id, level, track FROM pieces WHERE id IN (SELECT value FROM json_each(?))"""
        slices = defaultdict[tuple[Level, int], set[int]](set)
        found = self._store.database.rows(sql, self._last_slice, json.dumps([*moved]))
        for number, level, track in found:
            slices[level, track].add(number)
        for level, track, (_, start, stop, stream, position) in tombstones:
            self._store.chunks.withdraw(
                level,
                track,
                Span(start, stop),
                commit,
                stream=stream,
                position=position,
                only_in=slices[level, track],
            )

    def _tombstones_for(
        self, commit: int, stream: int, arrived: Mapping[int, list[Span]]
    ) -> Tombstones:
        """Returns the tombstones for what others decoded from a stream."""
        return [
            ("decoded", extent.track, Tombstone(commit, *span, stream, 0))
            for extent in self._store.catalog.extents_from(stream)
            for span in within(arrived.get(extent.track, ()), extent.span)
        ]

    def _copy_tallies(self, commit: int, tracks: set[int]) -> None:
        """Puts some tracks' tallies back to the draft's, since every tick writes them anew."""
        theirs, own = (store.plans.tallies(tracks) for store in (self._store, self.view))
        self._store.plans.change(theirs, own, commit)

    def _copy_decoding(self, commit: int, stream: int) -> None:
        catalog, drafted = self._store.catalog, self.view.catalog
        catalog.drop_extents(stream)
        catalog.add_extents(
            extent._replace(commit=commit) if extent.commit > self.base else extent
            for extent in drafted.extents_from(stream)
        )
        if decoding := drafted.decoding(stream):
            catalog.save_decoding(decoding)
        headings = self._store.headings
        headings.replace(stream, self.view.headings.of_stream(stream), commit)
        headings.note_reading(stream, commit)
