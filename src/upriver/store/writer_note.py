"""A small file that says who holds the write lock, for those who wait and for readers of a time."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upriver.model.errors import StoreError

_NAME = "writer"
_LONGEST_NAME = 60
_UPKEEP = "upkeep"  # the action of a write that names none, such as a bookmark's
_POLL_SECONDS, PATIENCE_SECONDS = 0.002, 10


class Writer(NamedTuple):
    """Whoever holds the write lock. Of a program other than Upriver, little is known."""

    process: int | None = None
    author: str | None = None
    action: str | None = None
    since: int | None = None
    is_dating: bool = False  # Its commit has a time, or is about to, and cannot be seen yet.


def wait_for_dating(writer_now: Callable[[], Writer | None], past: int) -> None:
    """Waits until no commit that may be dated by a past time is still out of sight."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (writer := writer_now()) and writer.is_dating and (writer.since or 0) <= past:
        if time.monotonic() > deadline:
            raise StoreError(
                f"a commit of about that time has not ended (process {writer.process}); "
                "give an earlier time or a commit's number, or try again"
            )
        time.sleep(_POLL_SECONDS)


class WriterNote:
    """One connection's use of the note. A note that cannot be written stops no commit."""

    def __init__(self, store_folder: Path | None) -> None:
        self._path = store_folder and store_folder / _NAME
        self._writer = Writer()

    def begin(self, action: str | None, author: str | None) -> None:
        author = author and author[:_LONGEST_NAME]
        self._write(Writer(os.getpid(), author, action or _UPKEEP, time.time_ns()))

    def announce_dating(self) -> None:
        self._write(self._writer._replace(is_dating=True))

    def end(self) -> None:
        if self._writer.since:
            self._write(Writer())

    def read(self) -> Writer:
        """Returns what the note says. After a kill it is out of date, so ask the lock too."""
        for _ in range(3):  # A read can overlap a write.
            with suppress(OSError, ValueError, TypeError):
                line = self._path.read_bytes().partition(b"\n")[0] if self._path else b"[]"
                return Writer(*json.loads(line))
        return Writer()

    def _write(self, writer: Writer) -> None:
        self._writer = writer
        if self._path:
            with suppress(OSError):
                # Its first line is overwritten in place, which costs far less than replacing it.
                descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
                try:
                    os.write(descriptor, f"{json.dumps(writer)}\n".encode())
                finally:
                    os.close(descriptor)
