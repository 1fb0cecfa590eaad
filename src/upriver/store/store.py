"""The store's parts under one connection, and the transactions that keep them consistent."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import apsw

from upriver.model.commits import TICK, UPGRADE, Commit
from upriver.model.errors import StoreError
from upriver.model.files import make_folder, write_durably
from upriver.model.progress import Progress, silent
from upriver.model.readings import LEVELS
from upriver.store.approvals import Approvals
from upriver.store.blobs import LARGEST_INLINE, Blobs, place_of
from upriver.store.bookmarks import Bookmarks
from upriver.store.catalog import Catalog
from upriver.store.coded_tracks import CodedTracks
from upriver.store.commit_dates import last_made_by
from upriver.store.database import StoreDatabase
from upriver.store.drafting.staging import clear_abandoned
from upriver.store.headings import Headings
from upriver.store.history import History
from upriver.store.plans import Plans
from upriver.store.products import Products
from upriver.store.proposals import Proposals
from upriver.store.read_only import ReadOnlyDatabase, is_write_protected
from upriver.store.records.journal import Journal
from upriver.store.remote.moving import move_out
from upriver.store.remote.storage import Storage
from upriver.store.removal.erasures import Erasures
from upriver.store.removal.losses import Losses
from upriver.store.removal.prunings import Prunings
from upriver.store.rows import compaction
from upriver.store.rows.chunks import Chunks
from upriver.store.rows.slices import ChunkSlices
from upriver.store.rows.tiers import FINAL_ROWS
from upriver.store.rules import Rules
from upriver.store.summaries import SummaryFiles
from upriver.store.writer_note import wait_for_dating

log = logging.getLogger(__name__)

DATABASE = "upriver.db"

_DERIVED = (
    "tail", "cuts", "pieces", "losses", "plans", "yields", "decodings",
    "headings", "stream_history", "signatures",
)  # fmt: skip

# Every process that opens the store reads the whole tail.
_TAIL_ROWS = 2**15
TAIL_COMMITS = 256  # It is flushed after this many, however few rows they hold.
# Each track costs a row of the catalog whenever the tail is emptied, so many may wait for longer.
_TAIL_ROWS_A_TRACK, _LONGEST_TAIL = 256, 2**18
_BULK_ROWS = 2**13
_FLUSH = "flush"


class _Discarded(Exception):
    pass


class Store:
    """One thread's connection. Any number of them, in any processes, may share a folder."""

    _erasures_seen = 0
    approved_from: "Store | None" = None  # A copy without history reads approved rows there.

    def __init__(
        self,
        folder: Path,
        *,
        create: bool = False,
        read_only: bool = False,
        migrates: bool = True,
        shared_storage: Storage | None = None,
    ) -> None:
        """Without `migrates`, an older format stays until the upgrade's commit migrates it."""
        if create:
            make_folder(folder)
        self.folder = folder
        read_only = read_only or is_write_protected(folder / DATABASE)
        kind = ReadOnlyDatabase if read_only else StoreDatabase
        self._open_parts(kind(folder / DATABASE, create=create, migrates=migrates), shared_storage)

    def _open_parts(self, database: StoreDatabase, shared_storage: Storage | None) -> None:
        self.database = database
        self.blobs = self._open_blobs(shared_storage)
        self.journal = Journal(self.database, self.blobs)
        self.slices = ChunkSlices(self.database, self.blobs)
        self.chunks = Chunks(self.database, self.slices)
        self.history = History(self.database)
        self.rules = Rules(self.database)
        self.approvals = Approvals(self.database, self.rules)
        self.proposals = Proposals(self.database)
        self.catalog = Catalog(self.database)
        self.plans = Plans(self.database, self.catalog)
        self.headings = Headings(self.database)
        self.bookmarks = Bookmarks(self.database)
        self.coded_tracks = CodedTracks(self.database)
        self.losses = Losses(self.database)
        self.summaries = SummaryFiles(self.database, self.chunks, self.history)
        self.prunings = Prunings(self.database)
        self.erasures = Erasures(self.database)
        self.products = Products(self.database, self.blobs)

    def close(self) -> None:
        self.database.close()

    def reading_from(self, database: StoreDatabase) -> "Store":
        """Returns a store with the same folder and storage, on another connection."""
        other = Store.__new__(Store)
        other.folder = self.folder
        Store._open_parts(other, database, self.blobs.storage())
        return other

    @contextmanager
    def reading(self, *, continues: bool = False) -> Iterator[None]:
        """Gives every read inside it one snapshot.

        If the reading `continues` in another, the row groups that it has unpacked are kept.
        """
        if self.database.connection.in_transaction:
            yield
            return
        # Many snapshots read no rows, and loading the tail would be most of their cost.
        self.chunks.is_tail_stale = True
        try:
            with self.database.reading():
                self.follow_erasures()
                yield
        finally:
            self.chunks.is_tail_stale = False
            if not continues:
                self.slices.cache.release()

    def commit_at(self, time: int) -> int:
        """Returns the last commit that is dated no later than a time, or 0.

        For a time that has passed, the answer is final. A commit is dated just before it can be
        seen, so that may mean waiting for one, and moving the open snapshot on to it.
        """
        database, found = self.database, last_made_by(self.history, time)
        is_reading = database.connection.txn_state() == apsw.SQLITE_TXN_READ
        if time >= self.history.clock.now():
            log.warning("that time has not come yet; the answer is as of commit %d", found)
            return found
        if not is_reading or found < self.history.head():
            return found
        wait_for_dating(database.writer, time)
        with closing(Store(self.folder, read_only=database.is_read_only)) as now, now.reading():
            latest = last_made_by(now.history, time) if now.history.head() > found else found
        if latest > found:
            if database.is_read_only:
                raise StoreError(f"commit {latest} came after this read began; read again")
            database.run("COMMIT; BEGIN")
            self.chunks.is_tail_stale = True
        return latest

    @contextmanager
    def committing(self, action: str, author: str, *, keep: bool = True) -> Iterator[Commit]:
        """Makes one atomic commit, holding the write lock throughout.

        It is dropped unless it is given a summary and `keep` is set.
        """
        has_flushed = False
        with (
            nullcontext() if keep else self.blobs.dry_run(),
            suppress(_Discarded),
            self.writing(action, author),
        ):
            commit = self.history.draft(action, author)
            yield commit
            if not (keep and commit.summary):
                raise _Discarded
            has_flushed = self.seal(commit)
        if has_flushed:
            self.merge_if_due()

    def seal(self, commit: Commit) -> bool:
        """Does the last writes of a commit. Returns whether they flushed the tail."""
        if commit.action != TICK:
            self.database.deferred.fold()
        # A live tick leaves that for `flush_if_due`, after its values have been published.
        if is_full := commit.action != TICK and self.tail_is_full(is_live=False):
            self._flush()
        self.chunks.tail.save(commit.id)
        self.blobs.place_staged()
        self.history.append(commit)
        return is_full

    @contextmanager
    def writing(
        self, action: str, author: str | None = None, *, loads_tail: bool = True
    ) -> Iterator[None]:
        """Opens a write transaction, and keeps the files and what is in memory in step with it."""
        try:
            with self.database.writing(action, author):
                if action == UPGRADE:
                    self.database.migrate()
                if action == TICK:
                    self.database.deferred.begin_tick()
                elif action != _FLUSH:  # which folds as it empties the tail
                    self.database.deferred.fold()
                if loads_tail:
                    self.follow_erasures()
                    self.chunks.catch_up()
                yield
                self.blobs.place_staged()
        except BaseException:
            self.forget()
            raise
        finally:
            self.slices.cache.release()
            if self.blobs.files_changed:
                with suppress(StoreError, OSError):  # The next sweep will do it.
                    self.blobs.sweep()

    def forget(self) -> None:
        """Clears what is cached after writes that were not kept, since their numbers are free."""
        self.blobs.forget()
        self.chunks.forget()
        self.approvals.forget()
        self.catalog.forget()
        self.headings.forget()

    def flush_if_due(self, *, merges: bool = True) -> bool:
        """Writes the tail to a chunk if it is full, and tells whether it was."""
        if is_full := self.tail_is_full(is_live=True):
            self.flush(merges=merges)
        return is_full

    def flush(self, *, merges: bool = True) -> None:
        """Writes the tail to a chunk now, and packs recent messages and ticks."""
        with self.writing(_FLUSH):
            self._flush()
        if merges:
            self.merge_if_due()

    def is_merge_due(self) -> bool:
        return any(compaction.due(self.database, everything=False))

    def merge_if_due(self) -> None:
        """Merges the chunks of crowded tiers."""
        try:
            self._merge(everything=False)
        except StoreError as error:
            # One damaged old chunk must not keep new data out.
            log.warning("small chunks were not merged: %s", error)

    def compact(self) -> None:
        """Writes the tail, and merges every chunk that is not final."""
        clear_abandoned(self.folder)
        self.blobs.files_changed = True
        self.flush(merges=False)
        self._merge(everything=True)

    def move_to_storage(self, progress: Progress = silent) -> None:
        """Moves what is due to storage, if there is any."""
        if self.blobs.storage():
            move_out(self.database, self.blobs, progress)

    def copy_to(
        self, folder: Path, progress: Progress = silent, *, derived: bool = True, thin: bool = False
    ) -> None:
        """Copies one snapshot. Without `derived`, leaves out readings and values.

        A `thin` copy refers to what is in storage. Any other holds that too.
        """
        with self.reading():
            self.chunks.catch_up()  # A copy of a damaged tail would pass for a sound one.
            self.copy_catalog_to(folder, derived=derived)
            with closing(apsw.Connection(str(folder / DATABASE))) as copy, copy:
                if not thin:
                    copy.execute("DELETE FROM storage")
                outside = "typeof(data) = 'null' AND lost IS NULL AND (object IS NULL OR NOT ?)"
                blobs = [
                    b for b in self.blobs.select(outside, thin) if derived or b.kind not in LEVELS
                ]
                for done, blob in enumerate(blobs):
                    progress("Copying", done, len(blobs))
                    data = self.blobs.get(blob.id)
                    is_inline = blob.object is not None and blob.size <= LARGEST_INLINE
                    if not is_inline:
                        make_folder((path := folder / place_of(blob.kind, blob.id)).parent)
                        write_durably(path, data)
                    sql = "UPDATE blobs SET object = NULL, first_byte = NULL, data = ? WHERE id = ?"
                    copy.execute(sql, (data if is_inline else None, blob.id))

    def copy_catalog_to(self, folder: Path, *, derived: bool) -> None:
        """Copies the database alone, as the snapshot that is being read has it."""
        make_folder(folder)
        with closing(apsw.Connection(str(folder / DATABASE))) as copy:
            with copy.backup("main", self.database.connection, "main") as backup:
                backup.step()
            with copy:
                self.database.deferred.write_to(copy)
                if not derived:
                    for table in _DERIVED:
                        copy.execute(f"DELETE FROM {table}")
                    copy.execute("DELETE FROM blobs WHERE kind IN (?, ?)", LEVELS)

    def follow_erasures(self) -> None:
        """Clears the names that are cached, if an erasure may have taken some away."""
        if (version := self.erasures.version()) != self._erasures_seen:
            self._erasures_seen = version
            self.approvals.forget()
            self.catalog.forget()
            self.headings.forget()

    def _open_blobs(self, shared_storage: Storage | None) -> Blobs:
        return Blobs(self.database, shared_storage)

    def tail_is_full(self, *, is_live: bool) -> bool:
        tail = self.chunks.tail
        room = max(_TAIL_ROWS, min(_TAIL_ROWS_A_TRACK * tail.tracks, _LONGEST_TAIL))
        if is_live and tail.rows >= _BULK_ROWS * len(tail.commits):
            # Large ticks soon fill a chunk that needs no merging, which saves writing them twice.
            room = max(room, FINAL_ROWS)
        waiting = max(len(tail.commits), self.journal.messages.unpacked)
        return tail.rows >= room or waiting >= TAIL_COMMITS

    def _flush(self) -> None:
        self.journal.messages.pack_recent()
        self.chunks.empty_tail()
        self.history.pack_ticks()

    def _merge(self, *, everything: bool) -> None:
        from upriver.store.drafting.drafts import rewrite

        for merge in compaction.due(self.database, everything=everything):
            rewrite(self, partial(compaction.merge, self.blobs, self.slices, *merge))
