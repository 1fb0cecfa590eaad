"""Many files that are replaced together, for the price of a few syncs."""

import os
import re
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from upriver.model.files import UNFINISHED, sync_file, sync_folder, unfinished_name

MANY_FILES = 64  # Fewer are synced one by one, which waits for no other program's writes.
_ABANDONED_SECONDS = 3600
_UNFINISHED_NAME = re.compile(rf".+\.[0-9a-f]{{8}}{re.escape(UNFINISHED)}")


class FileBatch:
    """Files that are durable and in their places once the batch's `with` block has ended.

    A reader, or a power cut, finds each file's old content or its new.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[Path, Path]] = []  # each with its place
        self._folders: set[Path] = set()  # that it writes files in
        self._parents: set[Path] = set()  # of the folders that it made

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                self._place()
        finally:
            for unfinished, _path in self._waiting:
                unfinished.unlink(missing_ok=True)

    def write(self, path: Path, data: bytes) -> None:
        """Writes a file's next content, and makes its folder if need be."""
        if (folder := path.parent) not in self._folders:
            if folder.is_dir():
                _remove_abandoned(folder)
            else:
                self._make(folder)
            self._folders.add(folder)
        unfinished = path.with_name(unfinished_name(path))
        try:
            unfinished.write_bytes(data)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise
        self._waiting.append((unfinished, path))

    def _make(self, folder: Path) -> None:
        if not folder.parent.is_dir():
            self._make(folder.parent)
        folder.mkdir(exist_ok=True)
        self._parents.add(folder.parent)

    def _place(self) -> None:
        _sync([unfinished for unfinished, _ in self._waiting], sync_file)
        for unfinished, path in self._waiting:
            unfinished.replace(path)
        self._waiting.clear()
        _sync(self._folders | self._parents, sync_folder)


def _remove_abandoned(folder: Path) -> None:
    """Removes the unfinished files of a writer that was killed. Newer ones may be in use."""
    oldest = time.time() - _ABANDONED_SECONDS
    with suppress(OSError):
        for path in folder.iterdir():
            if _UNFINISHED_NAME.fullmatch(path.name) and path.stat().st_mtime < oldest:
                path.unlink()


def _sync(paths: Collection[Path], sync_one: Callable[[Path], None]) -> None:
    by_device: dict[int, list[Path]] = {}
    for path in paths:
        device = path.stat().st_dev if len(paths) >= MANY_FILES else 0
        by_device.setdefault(device, []).append(path)
    for device, own in by_device.items():
        if not (len(own) >= MANY_FILES and _sync_file_system(device, own[0])):
            for path in own:
                sync_one(path)


def _sync_file_system(device: int, path: Path) -> bool:
    """Syncs all of the file system that holds a path, and tells whether that can be relied on."""
    if not ((syncfs := _syncfs()) and _is_disk(device)):
        return False
    handle = os.open(path, os.O_RDONLY)
    try:
        return syncfs(handle) == 0  # An error may be another program's, so each file is asked.
    finally:
        os.close(handle)


def _is_disk(device: int) -> bool:
    """Tells a local disk from a network share or FUSE, which may not pass `syncfs` on."""
    return os.major(device) != 0


@cache
def _syncfs() -> Callable[[int], int] | None:
    """Returns Linux's `syncfs`, if it reports the writes that failed, as it does from 5.8 on."""
    if sys.platform != "linux":
        return None
    version = [*map(int, re.findall(r"\d+", os.uname().release)[:2])]
    if version < [5, 8]:
        return None
    import ctypes

    return getattr(ctypes.CDLL(None), "syncfs", None)
