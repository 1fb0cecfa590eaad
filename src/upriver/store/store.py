"""The store's parts under one connection, and the transactions that keep them consistent."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import apsw

from upriver.model.errors import StoreError
from upriver.model.files import make_folder, write_durably
from upriver.model.progress import Progress, silent
from upriver.model.readings import LEVELS
from upriver.model.spans import END
from upriver.store.blobs import LARGEST_INLINE, Blobs, place_of
from upriver.store.bookmarks import Bookmarks
from upriver.store.catalog import Catalog
from upriver.store.chunks import Chunks
from upriver.store.compaction import compact
from upriver.store.database import Database
from upriver.store.history import TICK, Commit, History
from upriver.store.journal import Journal
from upriver.store.moving import move_out
from upriver.store.products import Products
from upriver.store.storage import LostError, Storage, UnavailableError

log = logging.getLogger(__name__)

DATABASE = "upriver.db"

# Every process that opens the store reads the whole tail.
_TAIL_ROWS, _TAIL_COMMITS = 2**15, 256
# Each track costs a row of the catalog whenever the tail is emptied, so many may wait for longer.
_TAIL_ROWS_A_TRACK, _LONGEST_TAIL = 256, 2**18


class _Discarded(Exception):
    pass


class Store:
    """One thread's connection. Any number of them, in any processes, may share a folder."""

    def __init__(self, folder: Path, *, create: bool = False, lent: Storage | None = None) -> None:
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.database = Database(folder / DATABASE, create=create)
        self.blobs = Blobs(self.database, lent)
        self.journal = Journal(self.database, self.blobs)
        self.chunks = Chunks(self.database, self.blobs)
        self.history = History(self.database)
        self.catalog = Catalog(self.database)
        self.bookmarks = Bookmarks(self.database)
        self.products = Products(self.database, self.blobs)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One snapshot for every read inside."""
        outermost = not self.database.connection.in_transaction
        with self.database.reading():
            if outermost:
                self.chunks.tail.catch_up()
            yield

    @contextmanager
    def committing(self, action: str, author: str, *, keep: bool = True) -> Iterator[Commit]:
        """One atomic commit. It is dropped unless it is given a summary and `keep` is set."""
        with (
            nullcontext() if keep else self.blobs.on_trial(),
            suppress(_Discarded),
            self._writing(),
        ):
            commit = self.history.draft(action, author)
            yield commit
            if not (keep and commit.summary):
                raise _Discarded
            self.history.append(commit)
            # A live tick leaves this for `tidy`, after its values have been published.
            if self._tail_is_full() and action != TICK:
                self._tidy(everything=False)
            self.chunks.tail.save(commit.id)

    def tidy(self) -> None:
        """Moves the tail into chunks and packs what is small, if it is time to."""
        if self._tail_is_full():
            self.settle()

    def settle(self) -> None:
        """The same, whether or not it is time."""
        with self._writing():
            self._tidy(everything=False)

    def compact(self) -> None:
        with self._writing():
            self.blobs.files_changed = True
            self._tidy(everything=True)

    def move_out(self, progress: Progress = silent) -> None:
        """Moves what is due to storage, if there is any."""
        if self.blobs.storage():
            move_out(self.database, self.blobs, progress)

    def problems(self, progress: Progress = silent) -> Iterator[str]:
        """Checks the database, every checksum, and the catalog against the chunks."""
        yield from (m for (m,) in self.database.rows("PRAGMA integrity_check") if m != "ok")
        for table, *_ in self.database.rows("PRAGMA foreign_key_check"):
            yield f"a row of {table} points at nothing"
        blobs, found = self.blobs.select("1"), set()
        checked: set[str] = set()
        for done, blob in enumerate(blobs):
            progress("Checking chunks", done, len(blobs))
            try:
                if blob.object and blob.object not in checked:
                    checked.add(blob.object)
                    self.blobs.storage_to_read().check(blob.object)
                self.blobs.get(blob.id)
                for piece in self.chunks.pieces_in(blob.id):
                    rows = self.chunks.piece_history(piece)
                    if (len(rows), (rows.to_commit == END).sum()) != (
                        piece.rows,
                        piece.live_rows,
                    ):
                        raise self.blobs.damaged(blob.id, "its rows are not those in the catalog")
            except StoreError as error:
                if isinstance(error, UnavailableError) and not isinstance(error, LostError):
                    raise
                if str(error) not in found:
                    found.add(str(error))
                    yield str(error)
        streams = self.journal.streams()
        for done, stream in enumerate(streams):
            progress("Checking records", done, len(streams))
            try:
                self.journal.check(stream)
            except StoreError as error:
                if str(error) not in found:
                    yield str(error)

    def copy_to(
        self, folder: Path, progress: Progress = silent, *, derived: bool = True, thin: bool = False
    ) -> None:
        """Copies one snapshot. Without `derived`, leaves out readings and values.

        A `thin` copy refers to what is in storage. Any other holds that too.
        """
        folder.mkdir(parents=True)
        with self.reading(), closing(apsw.Connection(str(folder / DATABASE))) as copy:
            with copy.backup("main", self.database.connection, "main") as backup:
                backup.step()
            with copy:
                if not derived:
                    for table in ("tail", "cuts", "pieces", "plans", "yields", "decodings"):
                        copy.execute(f"DELETE FROM {table}")
                    copy.execute("DELETE FROM blobs WHERE kind IN (?, ?)", LEVELS)
                if not thin:
                    copy.execute("DELETE FROM storage")
                outside = "typeof(data) = 'null' AND (object IS NULL OR NOT ?)"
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

    def _tail_is_full(self) -> bool:
        tail = self.chunks.tail
        room = max(_TAIL_ROWS, min(_TAIL_ROWS_A_TRACK * tail.tracks, _LONGEST_TAIL))
        waiting = max(len(tail.commits), self.journal.messages.unpacked)
        return tail.rows >= room or waiting >= _TAIL_COMMITS

    def _tidy(self, *, everything: bool) -> None:
        self.chunks.empty_tail()
        self.journal.messages.pack_recent()
        self.history.pack_ticks()
        try:
            with self.database.savepoint():
                compact(self.database, self.blobs, self.chunks, everything=everything)
        except StoreError as error:
            if everything:
                raise
            # One damaged old chunk must not keep new data out.
            log.warning("small chunks were not merged: %s", error)
            self.chunks.forget()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self.database.writing():
                self.chunks.tail.catch_up()
                yield
        except BaseException:
            self.chunks.forget()
            self.catalog.forget()
            raise
        finally:
            if self.blobs.files_changed:
                with suppress(StoreError, OSError):  # Only tidying; the next sweep will do it.
                    self.blobs.sweep()
