"""Leases: how drafts keep checkpoints from changing the database file that they read.

A lock would do that too, but a process that is suspended keeps its locks, and the write-ahead log
would grow until it went on. A lease lapses. Its draft then finds the file changed, and starts over.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from upriver.model.errors import ConcurrentChangeError
from upriver.store.drafting import staging
from upriver.store.drafting.staging import Staging

LEASE_SECONDS = 20
_RENEWAL_SECONDS = 1
_NAME = "lease"


class Lease:
    """A request to leave the database file as it is, and a check that it has been."""

    def __init__(self, own: Staging, database: Path) -> None:
        self._path, self._database = own.new_path(_NAME), database
        self._state: tuple[int, int] | None = None
        self._is_broken = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps further checkpoints from beginning, for as long as this process runs."""
        self._path.touch()
        try:
            with staging.every(_RENEWAL_SECONDS, self._renew):
                yield
        finally:
            self._path.unlink(missing_ok=True)

    def note_state(self) -> None:
        """Notes the file as it must stay. Any checkpoint that had begun must be over."""
        self._state = self._state_now()

    def require_unbroken(self) -> None:
        """Raises if the file has been found changed. It is quick enough to follow every read."""
        if self._is_broken:
            raise ConcurrentChangeError

    def verify(self) -> None:
        """Raises unless all that has been read from the file was as it first stood."""
        self._compare()
        self.require_unbroken()

    def _renew(self) -> None:
        with suppress(OSError):
            self._compare()
            os.utime(self._path)

    def _compare(self) -> None:
        if self._state and self._state != self._state_now():
            self._is_broken = True

    def _state_now(self) -> tuple[int, int]:
        about = self._database.stat()
        return about.st_mtime_ns, about.st_size


def is_leased(store_folder: Path) -> bool:
    """Tells whether a running change needs the database file to stay as it is."""
    return any(age < LEASE_SECONDS for age in _ages(store_folder))


def has_lapsed(store_folder: Path) -> bool:
    """Tells whether a suspended change still has a draft, with its copies of older data."""
    return any(age >= LEASE_SECONDS for age in _ages(store_folder))


def _ages(store_folder: Path) -> list[float]:
    """Returns the seconds since each lease was renewed, leaving out those of killed processes."""
    ages = []
    for path in staging.notes(store_folder, (_NAME,)):
        with suppress(FileNotFoundError):
            if staging.has_owner(path.parent):
                ages.append(abs(time.time() - path.stat().st_mtime))
    return ages
