"""Writing without the write lock: to a private copy of a snapshot, which is copied in later."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from upriver.model.errors import ConcurrentChangeError
from upriver.store.drafting.leases import Lease
from upriver.store.drafting.overlay import open_overlay
from upriver.store.drafting.row_log import Row, RowLog, TableSchema
from upriver.store.drafting.staging import Staging

if TYPE_CHECKING:
    from upriver.store.store import Store

_REWRITE_ATTEMPTS = 3


class Draft:
    """A private copy of a store's latest commit.

    From its opening until `leave`, the store reads and writes the copy, and sees it as an open
    transaction. Large blobs are written to the staging folder.
    """

    def __init__(self, store: "Store", staging: Staging) -> None:
        self._store, self._staging = store, staging
        self._real, self._files = store.database.connection, dict[int, Path]()
        self._version = self._real.pragma("data_version")
        # It also keeps the files that the copy refers to from being swept away.
        lease = Lease(staging, store.database.path)
        with ExitStack() as stack:
            try:
                stack.enter_context(lease.held())
                with store.database.reading():  # It waits for a checkpoint that has begun.
                    lease.note_state()
                stack.callback(_verify_unless_interrupted, lease, sys.exception())
                self._copy = open_overlay(self._real, staging.new_path(), lease.require_unbroken)
            except OSError as error:
                raise store.database.cannot_write(error.strerror) from error
            stack.callback(self._copy.close)
            self._enter()
            stack.callback(self.leave)
            # The real database is folded before the draft is copied in, so this is not logged.
            store.database.deferred.fold()
            self.log = RowLog(self._copy)
            self._open = stack.pop_all()

    def leave(self) -> None:
        """Turns the store back to the real database. The copy can still be read."""
        database, blobs = self._store.database, self._store.blobs
        if database.connection is self._copy:
            database.connection, database.reserve = self._real, None
            self._files, blobs.staged, blobs.staging = blobs.staged, {}, None

    def finish(self) -> None:
        """Ends the writing, so that the draft can be copied in."""
        self.leave()
        self.log.end()

    def close(self) -> None:
        """Discards the copy. Nothing that was made from it may be committed before this.

        If its lease did not hold, it raises ConcurrentChangeError, also in place of another error.
        """
        self.leave()
        self._open.close()

    @property
    def is_current(self) -> bool:
        """Whether nothing has been written to the real database since the copy was made."""
        return bool(self._real.pragma("data_version") == self._version)

    def copy_in(
        self,
        commits: Mapping[int, int] = {},
        leaves_out: Callable[[TableSchema, Row], bool] = lambda *_: False,
    ) -> None:
        """Makes the draft's changes in the store's open transaction, which may be another draft."""
        store = self._store
        blobs = self.log.replay(store.database.connection, commits, leaves_out).get("blobs", {})
        store.blobs.staged |= {blobs[n]: path for n, path in self._files.items() if n in blobs}

    def _enter(self) -> None:
        database, blobs = self._store.database, self._store.blobs
        database.connection, database.reserve = self._copy, self._reserve
        blobs.staging = self._staging

    def _reserve(self, table: str, wanted: int) -> int:
        """Returns the lowest number, from `wanted` on, that no other writer will use."""
        staging, database = self._staging, self._store.database
        if not staging.is_kept:
            return wanted
        if wanted >= staging.reserved.get(table, range(0)).stop:
            database.connection, database.reserve = self._real, None
            try:
                with database.writing():
                    staging.reserve(table, max(wanted, database.next_id(table)))
            except OSError as error:
                raise database.cannot_write(error.strerror) from error
            finally:
                self._enter()
        return max(wanted, staging.reserved[table].start)


def _verify_unless_interrupted(lease: Lease, handled_before: BaseException | None) -> None:
    if sys.exception() is handled_before or isinstance(sys.exception(), Exception | None):
        lease.verify()


@contextmanager
def staging_for(store: "Store", *, is_kept: bool = True) -> Iterator[Staging]:
    """Gives a folder for one change's drafts. An exception leaves the store as after a rollback."""
    database = store.database
    if database.is_read_only:
        raise database.write_protected()
    database.require_no_transaction()
    with database.translating_errors(), store.blobs.keeping_uploads():
        try:
            staging = Staging(store.folder, is_kept=is_kept)
        except OSError as error:
            raise database.cannot_write(error.strerror) from error
        try:
            yield staging
        except BaseException:
            store.forget()
            raise
        finally:
            staging.close()


def rewrite(store: "Store", work: Callable[[], None]) -> None:
    """Does work that makes no commit and leaves the tail alone, such as merging chunks.

    It holds the write lock only to put the result in place, unless others keep getting in its way.
    """
    for _ in range(_REWRITE_ATTEMPTS):
        with (
            suppress(ConcurrentChangeError),
            staging_for(store) as staging,
            closing(Draft(store, staging)) as draft,
        ):
            work()
            draft.finish()
            store.slices.cache.clear()  # The new blobs may get other numbers.
            with store.writing("compact"):
                draft.copy_in()
                draft.close()
            return
    with store.writing("compact"):
        work()
