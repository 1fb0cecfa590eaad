"""A lock between processes, which closing another descriptor of its file does not release."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upriver.model.errors import InputError

_POLL_SECONDS = 0.02

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(path: Path, patience: float, name: str) -> Iterator[None]:
    """Holds a lock until the block or the process ends. It waits up to `patience` seconds."""
    path.parent.mkdir(exist_ok=True)
    deadline = time.monotonic() + patience
    with path.open("ab") as file:
        while True:
            try:
                _take(file.fileno())
                break
            except (BlockingIOError, PermissionError):
                if time.monotonic() >= deadline:
                    raise InputError(f"{name} is already being served by another process") from None
                time.sleep(_POLL_SECONDS)
        yield
