"""A private copy of the database that costs only what is written to it.

SQLite opens the real file for reading, beside a private copy of the write-ahead log. Whatever it
writes is appended to that copy. No name in the copy's folder leads to the real files.
"""

import threading
from collections.abc import Callable
from pathlib import Path

import apsw

_FILE_SYSTEM = "upriver-overlay"
_CACHE_KIBIBYTES = 2048
# The sizes in https://www.sqlite.org/fileformat.html#the_write_ahead_log
_LOG_HEADER, _FRAME_HEADER = 32, 24

_opening = threading.local()  # Its `file` stands in for the database that this thread opens next.


def open_overlay(
    original: apsw.Connection, path: Path, after_read: Callable[[], None]
) -> apsw.Connection:
    """Opens a copy of the latest commit, under a new name, with a write transaction begun.

    No checkpoint may run until the copy is closed, since it takes pages from the real file.
    `after_read` follows each such read, and may raise.
    """
    path.touch()  # SQLite gives the log this file's permissions.
    _copy_log(original, Path(f"{path}-wal"))
    _opening.file = _OriginalFile(original.filename, after_read)
    copy = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE, vfs=_FILE_SYSTEM)
    copy.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    # In exclusive mode the log's index is in this connection's memory, and is built from the copy.
    copy.execute(
        f"""PRAGMA locking_mode = exclusive; PRAGMA synchronous = off; PRAGMA foreign_keys = on;
            PRAGMA cache_size = -{_CACHE_KIBIBYTES}; BEGIN IMMEDIATE"""
    ).fetchall()
    return copy


def _copy_log(original: apsw.Connection, target: Path) -> None:
    """Copies the committed part of the log, unless the database has all of it already."""
    frame = _FRAME_HEADER + original.pragma("page_size")
    with Path(original.filename_wal).open("rb", buffering=0) as log:
        while True:
            log.seek(0)
            header = log.read(_LOG_HEADER)
            [(_, frames, moved)] = original.execute("PRAGMA wal_checkpoint(NOOP)")
            with target.open("wb") as copy:
                if moved >= frames:
                    return
                copy.write(header)
                left = frames * frame
                while left and (block := log.read(min(left, 2**20))):
                    left -= copy.write(block)
            # A writer that starts the log again changes its header first.
            log.seek(0)
            if log.read(_LOG_HEADER) == header:
                return


class _OriginalFile(apsw.VFSFile):
    """The real database file, which is neither written nor locked."""

    def __init__(self, path: str, after_read: Callable[[], None]) -> None:
        super().__init__("", path, [apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READONLY, 0])
        self._after_read = after_read

    def xRead(self, amount: int, offset: int) -> bytes:
        data = super().xRead(amount, offset)
        self._after_read()
        return data

    def xLock(self, level: int) -> None:
        pass

    def xUnlock(self, level: int) -> None:
        pass


class _FileSystem(apsw.VFS):
    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:
        if flags[0] & apsw.SQLITE_OPEN_MAIN_DB:
            flags[1] = flags[0]
            file: _OriginalFile = vars(_opening).pop("file")
            return file
        return super().xOpen(name, flags)


_REGISTERED = _FileSystem(_FILE_SYSTEM, "")  # SQLite knows it for as long as this refers to it.
