"""Files that are either whole and on the disk, or absent."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from upriver.model.errors import InputError

UNFINISHED = ".part"

# A URL, or a place as scp, rclone or Windows write it. The colon of a time of day makes none.
_ADDRESS = re.compile(r"[^/:]*@[^/:]*:|[\d.]{7,}:|[^/:]*(?<!\d):|[^/:]*:(?![0-5]\d(?!\d))|\\\\")


def local_path(path: str | os.PathLike[str]) -> Path:
    """Returns a path that a user gave, with `~` expanded. Refuses another machine's address."""
    text = os.fspath(path)
    if not Path(text).drive and (address := _ADDRESS.match(text)):
        # Only its start is repeated, since the rest may hold a password.
        raise InputError(
            f"a path that starts with {address[0]!r} looks like an address, and only a place on "
            "this machine will do here; mount the other place, or copy the result there. "
            "If it is a local name, give its full path"
        )
    return expand_home(text)


def expand_home(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        raise InputError(f"{str(path)!r} starts with ~, but names no user's home") from None


def write_durably(path: Path, data: bytes) -> None:
    """Writes a whole file, and syncs it and its folder."""
    write_whole(path, data, sync=True)
    sync_folder(path.parent)


def write_whole(path: Path, data: bytes, *, sync: bool = False) -> None:
    """Replaces a file, so that a reader sees the old content or the new.

    Without `sync`, a power cut may leave neither.
    """
    unfinished = path.with_name(unfinished_name(path))
    try:
        with unfinished.open("wb") as file:
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


@contextmanager
def replacing(output: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """Yields a path to write, and the user's path, whose place it takes once it is durable."""
    path = local_path(output).resolve()
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file")
    unfinished = path.with_name(f".{unfinished_name(path)}")
    try:
        yield unfinished, path
        sync_file(unfinished)
        unfinished.replace(path)
        sync_folder(path.parent)
    finally:
        unfinished.unlink(missing_ok=True)


def unfinished_name(path: Path) -> str:
    """Returns a name that no other writer of the same file has."""
    return f"{path.name}.{os.urandom(4).hex()}{UNFINISHED}"


def make_folder(folder: Path) -> None:
    """Makes a folder and its parents durably."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def remove_durably(path: Path) -> None:
    """Removes a file, if it exists, so that no power cut brings it back."""
    with suppress(FileNotFoundError):
        path.unlink()
        sync_folder(path.parent)


def sync_file(path: Path) -> None:
    """Makes a file's bytes durable. Its name needs `sync_folder`."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Makes durable the names that were added to a folder, or taken from it."""
    try:
        handle = os.open(folder, os.O_RDONLY)
    except PermissionError:  # on Windows, which journals names itself, or if it is write-only
        return
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno != errno.EINVAL:  # as from network shares that sync only files
            raise
    finally:
        os.close(handle)
