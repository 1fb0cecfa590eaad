"""Files on disk, as the journal takes them."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from upriver.model.errors import InputError, NotFoundError
from upriver.store.journal import Opener, Origin
from upriver.workspace.folder import SETTINGS, STORE

# Real logs shrink 3 to 50 times.
_MOST_EXPANSION, _FREE_EXPANSION = 200, 64 * 2**20
_CLUTTER = {"thumbs.db", "desktop.ini", SETTINGS}


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Folders are searched throughout, leaving out hidden files and any workspace's own."""
    files = []
    for path in paths:
        if path.is_dir():
            if not (found := list(_walk(path))):
                raise NotFoundError(f"there are no files in {path}")
            files += found
        elif path.is_file():
            files.append(path)
        else:
            raise NotFoundError(f"{path} is not a file or a folder")
    return list(dict.fromkeys(files))


def origin_of(path: Path, device: str, *, holds_readings: bool = True) -> Origin:
    name = path.name.encode(errors="replace").decode()
    collector = "ingest" if holds_readings else "rules import"
    return Origin(device, collector, holds_readings, name, path.resolve().as_uri())


def opener(path: Path) -> Opener:
    """A gzip file opens as its content, so that it and the plain file are one stream."""

    @contextmanager
    def open_file() -> Iterator[io.BufferedIOBase]:
        with path.open("rb") as file:
            if file.peek(3)[:3] != b"\x1f\x8b\x08":
                yield file
                return
            try:
                with _BoundedGzip(fileobj=file) as unpacked:
                    unpacked.limit = path.stat().st_size * _MOST_EXPANSION + _FREE_EXPANSION
                    yield unpacked
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(f"the gzip file is damaged ({error})", file=str(path)) from error
            except InputError as error:
                raise error.at(str(path)) from None

    return open_file


class _BoundedGzip(gzip.GzipFile):
    limit = 0

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(-1 if size is None else size)
        if self.tell() > self.limit:
            raise InputError(
                f"it unpacks to over {_MOST_EXPANSION} times its size; unpack it first"
            )
        return data


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_store = path.name == STORE and (folder / SETTINGS).exists()
        if path.name.startswith((".", "~$")) or path.name.lower() in _CLUTTER or is_store:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file():
            yield path
