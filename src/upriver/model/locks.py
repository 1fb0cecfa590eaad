"""A lock between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upriver.model.errors import InputError


@contextmanager
def locked(path: Path, patience: float, name: str) -> Iterator[None]:
    """Holds a lock that only the end of the block or of the process releases."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(exist_ok=True)
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(patience)
    except Timeout:
        raise InputError(f"{name} is already being served by another process") from None
    try:
        yield
    finally:
        lock.release()
