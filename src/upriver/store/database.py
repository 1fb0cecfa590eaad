"""The SQLite connection: opening, upgrading, and transactions that several processes share."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import apsw

from upriver.model.errors import StoreError
from upriver.store import locks, migrations
from upriver.store.deferred import DeferredWrites
from upriver.store.drafting import leases, staging
from upriver.store.writer_note import Writer, WriterNote

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01
_POLLS_BEFORE_NOTICE = 200

CANNOT_WRITE = "cannot_write"  # the code of the error for a full or failing disk

CACHE_KIBIBYTES = 512  # A service has many connections, and the system caches the file for all.
_CHECKPOINT_PAGES = 1900  # in the write-ahead log
_LONG_LOG_PAGES = 4000
_CHECKPOINT_PATIENCE = 0.25  # seconds that a long log waits for its readers


@cache
def insert_sql(table: str, columns: str, replace: bool = False) -> str:
    """Returns the statement that inserts one row, with a placeholder for each column."""
    verb = "REPLACE" if replace else "INSERT"
    placeholders = ", ".join("?" for _ in columns.split(","))
    return f"{verb} INTO {table} ({columns}) VALUES ({placeholders})"


class StoreDatabase:
    """One connection to the store's SQLite file."""

    is_read_only = False

    def __init__(self, path: Path, *, create: bool = False, migrates: bool = True) -> None:
        self.path = path
        self.waiting_since: int | None = None  # for another writer; any thread may look
        # While `connection` is a draft's: gives a table's first free number from some number on.
        self.reserve: Callable[[str, int], int] | None = None
        self._folder = None if str(path) == ":memory:" else path.parent
        self._reserved: dict[str, int] | None = None  # by drafts, as of this write transaction
        self.note = WriterNote(self._folder)
        self.deferred = DeferredWrites(self)
        self._locks, self._id = locks.Locks(), object()
        self._log_pages, self._longest_log = 0, _LONG_LOG_PAGES
        self._open(create=create)
        if migrates and not self.is_read_only and self.is_outdated:
            try:
                with self.writing():
                    self.migrate()
            except BaseException:
                self.close()
                raise

    def _open(self, *, create: bool) -> None:
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
        with self.translating_errors():
            self.connection = apsw.Connection(str(self.path), flags=flags)
            self.connection.set_busy_handler(self._wait_for_writer)
            self._refuse_newer_format()
            # A commit rewrites a page of each table and index, which wears out an SD card.
            self.connection.pragma("page_size", 1024)
            if not self.connection.pragma("page_count"):  # So that it can shrink in steps.
                self.connection.pragma("auto_vacuum", "incremental")
            self.connection.pragma("journal_mode", "wal")
            self.connection.pragma("synchronous", "full")
            self.connection.pragma("foreign_keys", True)
            self.connection.pragma("cache_size", -CACHE_KIBIBYTES)
            self.connection.pragma("journal_size_limit", 4 * 2**20)
            self.connection.set_wal_hook(self._note_log_size)  # It ends SQLite's own checkpoints.
            migrations.stored_version(self.connection)  # It opens the log's index.
            self._locks = locks.join(self.path)

    @property
    def is_outdated(self) -> bool:
        """Whether the tables are still in an older format."""
        with self.translating_errors():
            return migrations.stored_version(self.connection) < len(migrations.MIGRATIONS)

    def migrate(self) -> None:
        """Takes the tables to the present format, as part of the open write transaction."""
        migrations.migrate(self.connection)

    def close(self) -> None:
        held, self._locks = self._locks, locks.Locks()
        held.stop_writing(self._id)
        with held.leaving():
            self.connection.close()

    def __del__(self) -> None:
        """Releases the locks of a workspace that a program dropped without closing it."""
        with suppress(Exception):
            self.close()

    def rows(self, sql: str, *bindings: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, bindings).fetchall()

    def one(self, sql: str, *bindings: Any) -> Any:
        """Returns the first column of the first row, or None."""
        rows = self.rows(sql, *bindings)
        return rows[0][0] if rows else None

    def run(self, sql: str, *bindings: Any) -> None:
        self.connection.execute(sql, bindings)

    def insert(
        self, table: str, columns: str, values: Sequence[Any], *, replace: bool = False
    ) -> int:
        """Inserts one row and returns its rowid. `columns` are names with commas between them."""
        self.run(insert_sql(table, columns, replace), *values)
        return self.connection.last_insert_rowid()

    def last_id(self, table: str) -> int:
        """Returns the highest number in use in one of the tables whose numbers drafts reserve."""
        waiting = self.deferred.batches() if table == "records" else None
        stored: int = self.one(staging.RESERVED[table]) or 0
        return max(stored, waiting[-1][0]) if waiting else stored

    def next_id(self, table: str) -> int:
        """Returns the number for a new row of one of the tables whose numbers drafts reserve."""
        wanted = self.last_id(table) + 1
        if self.reserve:
            return self.reserve(table, wanted)
        if self._reserved is None:
            self._reserved = staging.reserved(self._folder) if self._folder else {}
        return max(wanted, self._reserved.get(table, 0) + 1)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Gives every read inside it one snapshot.

        Within another transaction, it shares that one's.
        """
        if self.connection.in_transaction:
            yield
        else:
            with self._locks.reading(self._id), self._transaction("BEGIN"):
                yield

    @contextmanager
    def writing(self, action: str | None = None, author: str | None = None) -> Iterator[None]:
        """Opens a write transaction, after waiting for any other writer.

        It commits durably, or on an exception changes nothing. Those who wait for it are told its
        `action` and `author`.
        """
        with self._write_lock():
            with self._transaction("BEGIN IMMEDIATE"):
                self.note.begin(action, author)
                yield
            self._keep_log_short()

    def vacuum(self, action: str) -> None:
        """Writes the database afresh, which leaves nothing deleted in it. Other writers wait."""
        with self._write_lock(), self.translating_errors():
            self.waiting_since = None
            self.note.begin(action, None)
            self.connection.pragma("auto_vacuum", "incremental")
            self.run("VACUUM")

    def total_bytes(self) -> int:
        return int(self.connection.pragma("page_count") * self.connection.pragma("page_size"))

    def free_bytes(self) -> int:
        return int(self.connection.pragma("freelist_count") * self.connection.pragma("page_size"))

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        self.require_no_transaction()
        held, self._reserved = self._locks, None
        try:
            for polls in count():
                if held.try_to_write(self._id):
                    break
                self._wait_for_writer(polls)
            yield
        finally:
            try:
                self.note.end()
            finally:
                held.stop_writing(self._id)

    def require_no_transaction(self) -> None:
        if self.connection.in_transaction:
            raise StoreError("the workspace cannot be changed from inside a read or another change")

    def writer(self) -> Writer | None:
        """Tells who holds the write lock, if anyone does. Any thread may ask."""
        if (process := self._locks.writing_process()) is None:
            return None
        noted = self.note.read()
        return noted if noted.since else Writer(process or None)

    def joining_or_writing(self) -> AbstractContextManager[None]:
        """Makes some writes part of the open write transaction, or else opens one for them."""
        return nullcontext() if self.is_writing else self.writing()

    @property
    def is_writing(self) -> bool:
        """Whether a write transaction is open, whose changes may yet be rolled back."""
        return self.connection.txn_state() == apsw.SQLITE_TXN_WRITE

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undoes just the writes inside it on an exception."""
        self.run("SAVEPOINT part")
        try:
            yield
        except BaseException:
            if self.connection.in_transaction:  # A full disk may have ended all of it.
                self.run("ROLLBACK TO part; RELEASE part")
            raise
        self.run("RELEASE part")

    def write_protected(self) -> StoreError:
        """Returns the error for a change that a read-only store cannot take."""
        return StoreError(
            f"{self.path.parent} is write-protected, so nothing was changed; "
            "`upriver backup DIR` makes a copy that can be",
            code="read_only",
        )

    def cannot_write(self, cause: object) -> StoreError:
        return StoreError(
            f"cannot write to {self.path.parent} ({cause}); nothing was changed. "
            "Free some space and repeat the command",
            code=CANNOT_WRITE,
        )

    def readers_are_current(self, patience: float = 0) -> bool:
        """Tells whether no process still reads a snapshot older than the last commit.

        If so, the write-ahead log is now empty. It waits up to `patience` seconds for that.
        """
        try:
            return self._locks.try_to_write(self._id) and self._checkpoint(
                apsw.SQLITE_CHECKPOINT_TRUNCATE, patience
            )
        finally:
            self._locks.stop_writing(self._id)

    def _note_log_size(self, _connection: apsw.Connection, _name: str, pages: int) -> int:
        self._log_pages = pages
        return apsw.SQLITE_OK

    def _keep_log_short(self) -> None:
        """Copies the log into the database, so that the next commit can start it again.

        That needs a moment without readers. If they keep overlapping, a long log waits for those
        that have begun and holds back the next. It tries that again each time it has doubled.
        """
        pages, self._log_pages = self._log_pages, 0
        with suppress(apsw.Error):  # The commit stands, even if the disk is now full.
            if pages >= self._longest_log:
                self._longest_log = 2 * pages
                self._checkpoint(apsw.SQLITE_CHECKPOINT_RESTART, _CHECKPOINT_PATIENCE)
            elif pages >= _CHECKPOINT_PAGES:
                self._checkpoint(apsw.SQLITE_CHECKPOINT_PASSIVE, 0)
            elif pages:
                self._longest_log = _LONG_LOG_PAGES

    def _checkpoint(self, mode: int, patience: float) -> bool:
        """Runs a checkpoint under the write lock. Returns False if a reader was in its way."""
        if self._folder and leases.is_leased(self._folder):
            return False
        self.connection.set_busy_timeout(int(patience * 1000))
        try:
            with self._locks.checkpointing() as is_allowed:
                if is_allowed:
                    self.connection.wal_checkpoint(mode=mode)
                return is_allowed
        except apsw.BusyError:
            return False
        finally:
            self.connection.set_busy_handler(self._wait_for_writer)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self.translating_errors():
            try:
                self.run(begin)
            finally:
                self.waiting_since = None
            try:
                self._refuse_newer_format()
                yield
                self.run("COMMIT")
            except BaseException:
                self.deferred.forget()
                raise
            finally:
                if self.connection.in_transaction:
                    self.run("ROLLBACK")

    def _wait_for_writer(self, polls: int) -> bool:
        self.waiting_since = self.waiting_since or time.time_ns()
        if polls == _POLLS_BEFORE_NOTICE:
            log.warning("waiting for another process to finish writing")
        time.sleep(_POLL_SECONDS)
        return True

    def _refuse_newer_format(self) -> None:
        found, known = migrations.stored_version(self.connection), len(migrations.MIGRATIONS)
        if found > known:
            self.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            raise StoreError(
                f"this workspace was written by a newer Upriver (store format {found}; this "
                f"version reads up to {known}); upgrade Upriver to open it"
            )

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (apsw.FullError, apsw.IOError) as error:
            raise self.cannot_write(error) from error
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise StoreError(f"{self.path} is damaged ({error}); restore a backup") from error
        except apsw.ReadOnlyError as error:
            raise self.write_protected() from error
        except apsw.CantOpenError as error:
            raise StoreError(f"cannot open {self.path} ({error})") from error
