"""Files on disk, as the journal takes them."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from upriver.decode import formats
from upriver.decode.decoder import HEAD_BYTES, Decoder
from upriver.decode.uploads import UPLOAD_MARK
from upriver.model.errors import InputError, NotFoundError
from upriver.model.table_rows import SQLITE_FILE
from upriver.model.text import GZIP, MOST_EXPANSION
from upriver.store import Store
from upriver.store.journal import SEGMENT_BYTES, Opener, Origin, Record, Stream
from upriver.workspace.folder import SETTINGS, STORE
from upriver.workspace.ingest.weewx import database_of, deliver_archive

_FREE_EXPANSION = _LONGEST_CLEANED_LINE = 64 * 2**20
# What a server's log is taken for, if its first weather upload comes late in it.
_ANY_LOG = ("csv", "jsonl")
_CLUTTER = {"thumbs.db", "desktop.ini", SETTINGS}


class Via(NamedTuple):
    """How a file came, when its path does not tell: through a collector or an upload."""

    collector: str
    name: str
    url: str
    is_automatic: bool = False  # Nobody chose to send it, so it brings back nothing undone.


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
    given = dict.fromkeys(files)
    # A database's log is read with the database.
    return [path for path in given if (main := database_of(path)) == path or main not in given]


def origin_of(
    path: Path, device: str, via: Via | None = None, *, holds_readings: bool = True
) -> Origin:
    collector = "ingest" if holds_readings else "rules import"
    via = via or Via(collector, path.name, path.resolve().as_uri())
    name = via.name.encode(errors="replace").decode()
    return Origin(device, via.collector, holds_readings, name, via.url)


def deliver(
    store: Store,
    path: Path,
    origin: Origin,
    commit: int,
    could_be: Callable[[Stream], bool],
    format: str | None = None,
) -> Record:
    """A gzip file is stored as its content, so that it and the plain file are one stream.

    One that is damaged is stored as it is. A format that has credentials inside loses them first.
    """

    def keep(open_file: Opener) -> Record:
        with open_file() as file:
            head = file.read(HEAD_BYTES)
        if head.startswith(SQLITE_FILE):
            return deliver_archive(store, path, open_file, origin, commit)
        found = formats.detect(head)
        if found in _ANY_LOG and _holds(open_file, UPLOAD_MARK):
            found = "wunderground"
        # Not `format` alone: a wrong one is put right later, by which time the file is stored.
        cleaners = {formats.decoder_for(name).without_secrets for name in (format or found, found)}
        cleaners.discard(Decoder.without_secrets)
        if not cleaners:
            return store.journal.deliver(open_file, origin, commit, could_be)
        with TemporaryDirectory(prefix="upriver-") as folder:
            with (cleaned := Path(folder, "cleaned")).open("wb") as target:
                target.writelines(map(cleaners.pop(), _whole_lines(open_file)))
            return store.journal.deliver(opener(cleaned), origin, commit, could_be)

    if ending := path.name.removeprefix(database_of(path).name):
        name, url = origin.name.removesuffix(ending), origin.url.removesuffix(ending)
        path, origin = database_of(path), origin._replace(name=name, url=url)
    with path.open("rb") as file:
        is_gzip = file.read(len(GZIP)) == GZIP
    if is_gzip:
        try:
            with store.database.savepoint():
                return keep(partial(_BoundedGzip, path))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            pass
    return keep(opener(path))


def opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _holds(open_file: Opener, mark: bytes) -> bool:
    seam = b""
    with open_file() as file:
        while block := file.read(HEAD_BYTES):
            if mark in block or mark in seam + block[: len(mark)]:
                return True
            seam = block[-len(mark) :]
    return False


def _whole_lines(open_file: Opener) -> Iterator[bytes]:
    """Many at a time."""
    rest = b""
    with open_file() as file:
        while block := file.read(SEGMENT_BYTES):
            block = rest + block
            end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            yield block[:end]
            if len(rest := block[end:]) > _LONGEST_CLEANED_LINE:
                raise InputError("a line is longer than the limit of 64 MiB")
    yield rest


class _BoundedGzip(gzip.GzipFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._limit = path.stat().st_size * MOST_EXPANSION + _FREE_EXPANSION

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(-1 if size is None else size)
        if self.tell() > self._limit:
            message = f"it unpacks to over {MOST_EXPANSION} times its size; unpack it first"
            raise InputError(message, file=self.name)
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
