"""Reads a store without writing to its folder, as a write-protected workspace or backup needs.

SQLite reads the write-ahead log through an index that connections share in a file. While the
store's owner has it open, that index is kept up to date, and this connection uses it too. At other
times it may be missing or stale. The connection then keeps an index of its own in memory, and
starts afresh whenever the files have changed.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import apsw

from upriver.store import locks, migrations
from upriver.store.database import CACHE_KIBIBYTES, StoreDatabase

_FLAGS = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
_VFS_WITHOUT_LOCKS = "win32-none" if os.name == "nt" else "unix-none"


def is_write_protected(path: Path) -> bool:
    """Tells whether a database, or its folder or log, is not for this user to write.

    A file that nobody has the permission to write is protected from root too.
    """
    places = (path, path.parent, Path(f"{path}-wal"), Path(f"{path}-shm"))
    for place in places:
        try:
            mode = place.stat().st_mode
        except OSError:  # Opening the database will say what is wrong, if anything is.
            continue
        is_allowed = mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
        if not (is_allowed and os.access(place, os.W_OK)) and place.exists():
            return True
    return False


class ReadOnlyDatabase(StoreDatabase):
    """A connection that only reads. An older format is read through a private, upgraded copy."""

    is_read_only = True

    def _open(self, *, create: bool) -> None:
        self._original = self.connection = apsw.Connection(":memory:")
        self._shares_index = False
        self._file_states: object = None  # when it connected
        self._data_version: int | None = None  # when it last looked at the format
        with self.reading():
            pass

    def close(self) -> None:
        if self.connection is not self._original:
            self.connection.close()
            self.connection = self._original
        super().close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self.connection.in_transaction:
            yield
            return
        with self.translating_errors(), ExitStack() as stack:
            if not self._shares_index:
                stack.enter_context(locks.reading_alone(self.path))
                self._connect()
            stack.enter_context(self._locks.reading(self._id))
            # Even a copy is read under the original's snapshot, which keeps the files it names.
            stack.enter_context(self._original)
            self._follow_format()
            self._refuse_newer_format()
            if self.connection is not self._original:
                stack.enter_context(self.connection)
            yield

    @contextmanager
    def writing(self, action: str | None = None, author: str | None = None) -> Iterator[None]:
        raise self.write_protected()

    def _connect(self) -> None:
        """Connects again, if the files have changed or their owner has opened them."""
        path = self.path.resolve()
        log = Path(f"{path}-wal")
        is_shared, states = locks.is_index_in_use(path), (_state_of(path), _state_of(log))
        if not is_shared and states == self._file_states:
            return
        self.close()
        if is_shared:
            connection = apsw.Connection(path.as_uri(), flags=_FLAGS)
            connection.set_busy_handler(self._wait_for_writer)
        elif log.exists():
            connection = apsw.Connection(path.as_uri(), flags=_FLAGS, vfs=_VFS_WITHOUT_LOCKS)
            connection.pragma("locking_mode", "exclusive")  # which keeps the index in memory
        else:
            connection = apsw.Connection(f"{path.as_uri()}?immutable=1", flags=_FLAGS)
        self._original = self.connection = connection
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.pragma("cache_size", -CACHE_KIBIBYTES)
        if is_shared:
            migrations.stored_version(connection)  # It opens the index.
            self._locks = locks.join(path)
        self._shares_index, self._file_states, self._data_version = is_shared, states, None

    def _follow_format(self) -> None:
        """Makes a new upgraded copy, if the store is in an older format and has changed."""
        original = self._original
        if (version := original.pragma("data_version")) == self._data_version:
            return
        if self.connection is not original:
            self.connection.close()
            self.connection = original
        if migrations.stored_version(original) < len(migrations.MIGRATIONS):
            self.connection = _upgraded_copy(original)
        self._data_version = version


def _upgraded_copy(original: apsw.Connection) -> apsw.Connection:
    """Copies a database to a temporary file, which SQLite removes, and upgrades that."""
    copy = apsw.Connection("")
    copy.pragma("page_size", original.pragma("page_size"))
    with copy.backup("main", original, "main") as backup:
        backup.step()
    with copy:
        migrations.migrate(copy)
    copy.pragma("query_only", True)
    return copy


def _state_of(path: Path) -> tuple[int, int, int] | None:
    try:
        about = path.stat()
    except FileNotFoundError:
        return None
    return about.st_ino, about.st_mtime_ns, about.st_size
