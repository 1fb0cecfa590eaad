"""Files that are either whole and on the disk, or absent."""

import os
from pathlib import Path

from upriver.model.errors import InputError

UNFINISHED = ".part"


def expand_home(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        raise InputError(f"{str(path)!r} starts with ~, but names no user's home") from None


def write_durably(path: Path, data: bytes) -> None:
    write_whole(path, data, sync=True)
    sync_folder(path.parent)


def write_whole(path: Path, data: bytes, *, sync: bool = False) -> None:
    """A reader sees the old content or the new. Without `sync`, a power cut may leave neither."""
    unfinished = path.with_name(f"{path.name}.{os.urandom(4).hex()}{UNFINISHED}")
    try:
        with unfinished.open("wb") as file:
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """With its parents, each of which is on the disk afterwards."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and journals renames itself.
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
