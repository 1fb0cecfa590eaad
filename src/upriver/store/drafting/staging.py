"""The folder of a change that is being computed: its files, and what others must know of it.

It is removed when the change ends. If that was a kill, the next change removes it.
"""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from uuid import uuid4

from upriver.model.errors import InputError
from upriver.model.locks import locked

# The numbers of these rows go into chunks, rules and results, so they cannot change afterwards.
# Each comes with the query for the highest in use.
RESERVED = {
    "records": """SELECT max(coalesce((SELECT max(id) FROM records), 0),
                             coalesce((SELECT max(last) FROM batches), 0))""",
    **{name: f"SELECT max(id) FROM {name}" for name in ("streams", "tracks", "rules", "products")},
}

_PREFIX, _LOCK, _PRIORITY = "draft-", "lock", "priority"
_SETTING_UP_SECONDS = 60  # Until then, an empty folder may be one that is about to be locked.
_POLL_SECONDS, _PULSE_SECONDS, _STALE_SECONDS = 0.02, 0.2, 1

# What a change gets after it has had to start over this many times.
_AHEAD_OF_CHANGES, _AHEAD_OF_FILES, _AHEAD_OF_TICKS = 1, 3, 5


@dataclass
class Attempt:
    """One try at a change. Each that others spoil gives the next more precedence."""

    spoilt: int = 0
    first_began: int = field(default_factory=time.time_ns)
    last_took: float = 0  # seconds
    leaves_messages: bool = False  # to a service, which was seen to decode them

    @property
    def is_last(self) -> bool:
        """Whether it should hold the write lock, so that nothing can spoil it."""
        return self.spoilt >= _AHEAD_OF_TICKS


class Staging:
    """One change's folder."""

    def __init__(self, store_folder: Path, *, is_kept: bool = True) -> None:
        """Makes the folder. A change that will not be kept reserves nothing, and syncs nothing."""
        clear_abandoned(store_folder)
        self.is_kept = is_kept
        self.reserved: dict[str, range] = {}  # the numbers that are its to use next, by table
        self._folder = store_folder / f"{_PREFIX}{uuid4().hex}"
        self._names, self._lock = count(), ExitStack()
        self._lock.enter_context(locked(self._folder / _LOCK, 5, _LOCK))

    def close(self) -> None:
        self._lock.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def new_path(self, kind: str = "") -> Path:
        return self._folder / f"{kind}{next(self._names)}"

    def reserve(self, table: str, first: int) -> None:
        """Reserves twice as many numbers as last time. The write lock must be held."""
        numbers = range(first, first + max(1, 2 * len(self.reserved.get(table, ()))))
        (self._folder / f"{table}.{numbers[-1]}").touch()
        self.reserved[table] = numbers

    @contextmanager
    def asking_priority(self, attempt: Attempt) -> Iterator[None]:
        """Asks other changes to wait, if they have spoilt an earlier attempt.

        The request lapses as soon as this process stops running, or takes much longer than before.
        """
        if attempt.spoilt < _AHEAD_OF_CHANGES:
            yield
            return
        (path := self._folder / f"{_PRIORITY}.{attempt.first_began}.{attempt.spoilt}").touch()
        deadline = time.monotonic() + 2 * attempt.last_took

        def renew() -> None:
            if time.monotonic() < deadline:
                with suppress(OSError):
                    os.utime(path)

        with every(_PULSE_SECONDS, renew):
            yield

    def give_way(self, attempt: Attempt, *, brings_files: bool) -> None:
        """Waits while an older change asks for priority."""
        least = _AHEAD_OF_FILES if brings_files else _AHEAD_OF_CHANGES

        def goes_first(path: Path) -> bool:
            _, began, spoilt = path.name.split(".")
            if int(spoilt) < least or (attempt.spoilt and int(began) >= attempt.first_began):
                return False
            with suppress(OSError):
                return abs(time.time() - path.stat().st_mtime) < _STALE_SECONDS
            return False

        while any(map(goes_first, notes(self._folder.parent, (_PRIORITY,)))):
            time.sleep(_POLL_SECONDS)


@contextmanager
def every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Repeats an action on another thread, until the block ends."""
    is_over = threading.Event()

    def repeat() -> None:
        while not is_over.wait(seconds):
            action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def reserved(store_folder: Path) -> dict[str, int]:
    """Returns the highest number that any change has reserved, by table."""
    highest: dict[str, int] = {}
    for path in notes(store_folder, tuple(RESERVED)):
        table, _, number = path.name.partition(".")
        highest[table] = max(int(number), highest.get(table, 0))
    return highest


def clear_abandoned(store_folder: Path) -> None:
    """Removes the folders of changes that were killed."""
    for folder in _folders(store_folder):
        with suppress(OSError):
            is_new = time.time() - folder.stat().st_mtime < _SETTING_UP_SECONDS
            is_set_up = not is_new or any(path.name != _LOCK for path in folder.iterdir())
            if is_set_up and not has_owner(folder):
                shutil.rmtree(folder)


def has_owner(folder: Path) -> bool:
    """Tells whether the process that made a change's folder may still be alive."""
    if not (folder / _LOCK).exists():  # Trying the lock would make the folder again.
        return False
    with suppress(OSError, InputError), locked(folder / _LOCK, 0, _LOCK):
        return False
    return True


# These two go by names, since every tick calls them.
def _folders(store_folder: Path) -> list[Path]:
    names = os.listdir(store_folder)  # noqa: PTH208
    return [store_folder / name for name in names if name.startswith(_PREFIX)]


def notes(store_folder: Path, kinds: tuple[str, ...]) -> list[Path]:
    """Lists every change's files whose names start in one of some ways."""
    found = []
    for folder in _folders(store_folder):
        with suppress(FileNotFoundError):
            names = os.listdir(folder)  # noqa: PTH208
            found += [folder / name for name in names if name.startswith(kinds)]
    return found
