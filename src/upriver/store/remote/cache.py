"""Local copies of objects in storage. Any may be removed at any moment, by any process."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path


class Cache:
    """A folder of files that are named by their SHA-256. Those used longest ago make room."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._room = 0  # what this object may add before it looks at the folder again
        self._checked: set[str] = set()

    def get(self, digest: str) -> bytes | None:
        """Returns a file's bytes, or None if it is absent or damaged."""
        path = self._folder / digest
        try:
            data = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        if sha256(data).hexdigest() != digest:
            return None
        self._checked.add(digest)
        return data

    def checked_file(self, digest: str) -> Path | None:
        """Returns the path of a file that `get` has found whole. It may be gone by now."""
        return self._folder / digest if digest in self._checked else None

    def add(self, digest: str, data: bytes) -> None:
        """Adds a file, unless the disk is full.

        It is not synced; a half-written one counts as absent.
        """
        with suppress(OSError):
            if self._room < len(data) <= self._limit:
                self._make_room(max(len(data), self._limit // 10))
            if len(data) <= self._room:
                self._room -= len(data)
                (self._folder / digest).write_bytes(data)

    def _make_room(self, wanted: int) -> None:
        self._room = wanted if wanted <= self._limit else 0
        self._folder.mkdir(exist_ok=True)
        self._checked -= make_room(self._folder, self._limit - self._room)


def make_room(folder: Path, limit: int) -> set[str]:
    """Removes the files that were used longest ago, until the rest fit. Returns their names."""
    files, held, removed = [], 0, set()
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            files.append(((about := path.stat()).st_mtime_ns, about.st_size, path))
    for _, size, path in sorted(files, reverse=True):
        if (held := held + size) > limit:
            path.unlink(missing_ok=True)
            removed.add(path.name)
    return removed
