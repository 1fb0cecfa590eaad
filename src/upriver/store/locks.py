"""Locks on the database that last, whatever else this process opens or closes.

SQLite's own are POSIX locks, which a process loses when it closes any descriptor of the file, as
copying the folder does. Other processes would then delete the write-ahead log, write at the same
time, or overwrite pages that are being read. So the three locks that matter are held a second time
as open file description locks, which only their own descriptor can release.

The byte ranges are those of https://www.sqlite.org/walformat.html#locks.
"""

import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from upriver.model.errors import StoreError

if sys.platform != "win32":  # There a lock belongs to its handle, so SQLite's are enough.
    import fcntl

_AVAILABLE = sys.platform != "win32" and hasattr(fcntl, "F_OFD_SETLK")


class _Bytes(NamedTuple):
    start: int
    length: int


# In the database. While anyone shares the first, nobody deletes the log. SQLite ignores the second.
_IN_USE, _WRITER = _Bytes(2**30 + 2, 510), _Bytes(2**30 + 512, 1)
# Also Upriver's own. Readers that do without the log's index share it, and a checkpoint needs it.
_READ_ALONE = _Bytes(2**30 + 513, 1)
# In the log's index. While these are shared, nobody clears the index, or runs a checkpoint.
_INDEX_IN_USE, _NO_CHECKPOINT = _Bytes(128, 1), _Bytes(123, 1)
_CHECKPOINTING = _Bytes(121, 1)  # SQLite holds it throughout a checkpoint.
_SQLITE_WRITER = _Bytes(120, 1)


class Locks:
    """A connection's locks. This base holds none, which suits a database in memory."""

    def try_to_write(self, writer: object) -> bool:
        """Takes the one write lock for `writer`, unless another holds it."""
        return True

    def stop_writing(self, writer: object) -> None:
        """Releases the write lock if `writer` holds it, so that it is safe after any interrupt."""

    def writing_process(self) -> int | None:
        """Returns the id of the process that is writing: None if none is, and 0 if unknown."""
        return None if _AVAILABLE else 0

    @contextmanager
    def reading(self, reader: object) -> Iterator[None]:
        """Keeps checkpoints from changing what is being read. Waits for one that has begun."""
        yield

    @contextmanager
    def checkpointing(self) -> Iterator[bool]:
        """Wraps a checkpoint by the writer. Gives False if a reader forbids one."""
        yield True

    @contextmanager
    def leaving(self) -> Iterator[None]:
        """Wraps the closing of a connection."""
        yield


class _FileLocks(Locks):
    """The locks on one database.

    A process's connections share them, since closing a file drops its locks.
    """

    def __init__(self, path: Path, key: tuple[int, int]) -> None:
        self.connections, self._key = 0, key
        self._writers: dict[None, object] = {}  # `setdefault` takes it and names its holder at once
        self._readers: set[object] = set()
        self._counting = threading.Lock()
        # Shared locks need no more than reading, which is all that another user may be allowed.
        self._database = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
        self._index = os.open(f"{path.resolve()}-shm", os.O_RDONLY)
        _lock(self._database, fcntl.F_RDLCK, _IN_USE)
        _lock(self._index, fcntl.F_RDLCK, _INDEX_IN_USE)

    def try_to_write(self, writer: object) -> bool:
        self._refuse_if_inherited()
        if self._writers.setdefault(None, writer) is not writer:
            return False
        if not _try_to_lock(self._database, _WRITER):
            self._writers.clear()
            return False
        return True

    def stop_writing(self, writer: object) -> None:
        if self._writers.get(None) is writer:
            _lock(self._database, fcntl.F_UNLCK, _WRITER)
            self._writers.clear()

    def writing_process(self) -> int | None:
        if (process := _holder(self._index, _SQLITE_WRITER)) is not None:
            return process
        return os.getpid() if self._writers else _holder(self._database, _WRITER)

    @contextmanager
    def reading(self, reader: object) -> Iterator[None]:
        self._refuse_if_inherited()
        try:
            # A checkpoint that waits for readers to finish must not be overtaken by new ones.
            _lock(self._index, fcntl.F_RDLCK, _CHECKPOINTING)
        finally:
            _lock(self._index, fcntl.F_UNLCK, _CHECKPOINTING)
        try:
            with self._counting:
                if self._readers <= {reader}:
                    _lock(self._index, fcntl.F_RDLCK, _NO_CHECKPOINT)
                self._readers.add(reader)
            yield
        finally:
            with self._counting:
                self._readers.discard(reader)
                if not self._readers and self._index >= 0:
                    _lock(self._index, fcntl.F_UNLCK, _NO_CHECKPOINT)

    @contextmanager
    def checkpointing(self) -> Iterator[bool]:
        try:
            yield _try_to_lock(self._database, _READ_ALONE)
        finally:
            _lock(self._database, fcntl.F_UNLCK, _READ_ALONE)

    def _refuse_if_inherited(self) -> None:
        if self._database < 0:
            raise StoreError("this workspace was opened before a fork; open it again in the child")

    @contextmanager
    def leaving(self) -> Iterator[None]:
        with _joining:
            self.connections -= 1
            if self.connections or _held.get(self._key) is not self:
                yield
                return
            del _held[self._key]
            try:
                # SQLite gets its own locks back, so that the last to leave can remove the log.
                for descriptor, where in ((self._database, _IN_USE), (self._index, _INDEX_IN_USE)):
                    fcntl.lockf(descriptor, fcntl.LOCK_SH, where.length, where.start)
                    _lock(descriptor, fcntl.F_UNLCK, where)
                _lock(self._index, fcntl.F_UNLCK, _NO_CHECKPOINT)
                yield
            finally:
                self.close()

    def close(self) -> None:
        os.close(self._database)
        os.close(self._index)
        self._database = self._index = -1


_held: dict[tuple[int, int], _FileLocks] = {}
_joining = threading.RLock()


def join(path: Path) -> Locks:
    """Returns the locks for a new connection, which must have read the database in WAL mode."""
    if not _AVAILABLE or str(path) == ":memory:":
        return Locks()
    about = path.stat()
    key = about.st_dev, about.st_ino
    with _joining:
        if key not in _held:
            _held[key] = _FileLocks(path, key)
        _held[key].connections += 1
        return _held[key]


@contextmanager
def reading_alone(path: Path) -> Iterator[None]:
    """Keeps a database's file and log as they are, for a reader that does not share their index.

    Others can still commit, since that only appends to the log.
    """
    with ExitStack() as stack:
        if _AVAILABLE:
            try:
                descriptor = stack.enter_context(path.open("rb")).fileno()
            except OSError as error:
                raise StoreError(f"cannot open {path} ({error.strerror})") from error
            _lock(descriptor, fcntl.F_RDLCK, _IN_USE)
            _lock(descriptor, fcntl.F_RDLCK, _READ_ALONE)
        yield


def is_index_in_use(path: Path) -> bool:
    """Tells whether any connection has the index of a database's log open, and so keeps it true."""
    index = Path(f"{path}-shm")
    if not _AVAILABLE:
        return index.exists()  # SQLite's own locks must do.
    try:
        with index.open("rb") as file:
            return _holder(file.fileno(), _INDEX_IN_USE) is not None
    except OSError:
        return False


def _holder(descriptor: int, where: _Bytes) -> int | None:
    """Returns the process that holds a lock through another descriptor, or 0 if it is unknown."""
    answer = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _request(fcntl.F_WRLCK, where))
    if sys.platform == "linux":
        kind, _, _, _, process = struct.unpack("hhqqi0q", answer)
    else:
        _, _, process, kind, _ = struct.unpack("qqihh", answer)
    return None if kind == fcntl.F_UNLCK else max(int(process), 0)


def uploading(store_folder: Path) -> AbstractContextManager[None]:
    """Keeps objects from being deleted, while some are needed that no catalog names yet."""
    return _folder_lock(store_folder, is_shared=True)


def without_uploads(store_folder: Path) -> AbstractContextManager[None]:
    """Waits until nothing is `uploading`, and keeps it so."""
    return _folder_lock(store_folder, is_shared=False)


@contextmanager
def _folder_lock(folder: Path, *, is_shared: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX)
        yield


def _try_to_lock(descriptor: int, where: _Bytes) -> bool:
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _request(fcntl.F_WRLCK, where))
    except BlockingIOError:
        return False
    return True


def _lock(descriptor: int, kind: int, where: _Bytes) -> None:
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW, _request(kind, where))


def _request(kind: int, where: _Bytes) -> bytes:
    """Packs a whole `struct flock`, since a question's answer is written into it."""
    if sys.platform == "linux":
        return struct.pack("hhqqi0q", kind, os.SEEK_SET, *where, 0)
    return struct.pack("qqihh", *where, 0, kind, os.SEEK_SET)


def _forget_after_fork() -> None:
    """Closes a parent's locks in its child, which would otherwise keep them alive."""
    global _joining
    _joining = threading.RLock()
    for locks in _held.values():
        with suppress(OSError):
            locks.close()
    _held.clear()


if _AVAILABLE:
    os.register_at_fork(after_in_child=_forget_after_fork)
