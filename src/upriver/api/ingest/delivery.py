"""Finds files on disk and stores them in the journal, without any passwords in them."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

from upriver.api.ingest import containers
from upriver.api.ingest.cleaning import (
    MayHoldSecretsError,
    blocks_of,
    cannot_clean,
    may_need_cleaning,
    screen_for_secrets,
    write_cleaned,
)
from upriver.api.ingest.sqlite_files import database_of, deliver_database
from upriver.decode.decoder import HEAD_BYTES
from upriver.decode.secrets import holds_secrets
from upriver.engine.folder import SETTINGS, STORE
from upriver.engine.transaction import Transaction
from upriver.model.errors import InputError, NotFoundError
from upriver.model.records import IN_ZIP, Opener, Origin, Record, Stream
from upriver.model.table_rows import SQLITE_FILE
from upriver.model.text import GZIP, MOST_EXPANSION

FREE_EXPANSION = 64 * 2**20
_CLUTTER = {"thumbs.db", "desktop.ini", SETTINGS}


class Via(NamedTuple):
    """How a file came, when its path does not tell: through a collector or an upload."""

    collector: str
    name: str
    url: str
    is_automatic: bool = False  # Nobody chose to send it, so what was undone stays undone.
    device: str | None = None  # if its path names one


class Delivered(NamedTuple):
    """A file's record, and whether passwords were removed from the file to make it."""

    record: Record
    is_cleaned: bool = False


class FileSource(NamedTuple):
    """Where a file to store is from: a path that was given, and its name inside it, if any."""

    given: Path
    member: str = ""
    is_notes: bool = False  # It describes the other files, and is stored without being read.

    def name(self, of_given: str) -> str:
        return f"{of_given}/{self.member}" if self.member else of_given

    def origin(self, of_given: Origin) -> Origin:
        url = of_given.url + (IN_ZIP + quote(self.member) if self.member else "")
        return of_given._replace(
            name=self.name(of_given.name), url=url, holds_readings=not self.is_notes
        )


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Lists the files at some paths, at any depth, without hidden ones or a workspace's own."""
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
    databases = {path: database_of(path) for path in given}
    return [path for path, main in databases.items() if main == path or main not in given]


def origin_of(
    path: Path, device: str, via: Via | None = None, *, holds_readings: bool = True
) -> Origin:
    """Returns what the journal records about where a file came from."""
    collector = "ingest" if holds_readings else "rules import"
    via = via or Via(collector, path.name, path.resolve().as_uri())
    name = via.name.encode(errors="replace").decode()
    return Origin(device, via.collector, holds_readings, name, via.url, not via.is_automatic)


def deliver(
    transaction: Transaction,
    path: Path,
    origin: Origin,
    could_be: Callable[[Stream], bool],
    format: str | None = None,
    device_column: str | None = None,
) -> Delivered:
    """Stores what is new in a file, after removing any passwords.

    A gzip file is stored as its content, so that it and the plain file are one stream. A damaged
    one is stored as it is.
    """
    most = path.stat().st_size * MOST_EXPANSION + FREE_EXPANSION

    def keep(open_file: Opener) -> Delivered:
        with open_file() as file:
            head = file.read(HEAD_BYTES)
        is_database, is_packed = head.startswith(SQLITE_FILE), containers.is_container(head)
        if not (is_database or is_packed):
            return keep_cleaned(open_file, head)
        if is_packed and containers.hides_secrets(blocks_of(open_file), most):
            if head.startswith(GZIP) and open_file is open_plain:
                return keep_salvaged()
            raise cannot_clean(origin.name)
        if holds_secrets(blocks_of(open_file)):
            raise cannot_clean(origin.name)
        if is_database:
            return Delivered(deliver_database(transaction, path, open_file, origin))
        return Delivered(transaction.add_file(open_file, origin, could_be))

    def keep_cleaned(open_file: Opener, head: bytes) -> Delivered:
        if not may_need_cleaning(head):
            with suppress(MayHoldSecretsError):
                screen = partial(screen_for_secrets, open_file)
                return Delivered(transaction.add_file(open_file, origin, could_be, screen))
        with TemporaryDirectory(prefix="upriver-") as folder:
            cleaned = Path(folder, "cleaned")
            is_cleaned = write_cleaned(open_file, cleaned, origin.name, format, device_column)
            kept = opener(cleaned) if is_cleaned else open_file
            return Delivered(transaction.add_file(kept, origin, could_be), is_cleaned)

    def keep_salvaged() -> Delivered:
        """Stores what can be read of a damaged gzip file, cleaned, as unfinished gzip."""
        with TemporaryDirectory(prefix="upriver-") as folder:
            plain, cleaned, packed = (Path(folder, name) for name in ("plain", "cleaned", "packed"))
            with path.open("rb") as file, plain.open("wb") as target:
                target.writelines(containers.unpacked(file.fileno(), most))
            if containers.hides_secrets(blocks_of(opener(plain)), most):
                raise cannot_clean(origin.name)
            if not write_cleaned(opener(plain), cleaned, origin.name, format, device_column):
                raise cannot_clean(origin.name)
            with packed.open("wb") as target:
                target.writelines(_unfinished_gzip(blocks_of(opener(cleaned))))
            return Delivered(transaction.add_file(opener(packed), origin, could_be), True)

    if ending := path.name.removeprefix(database_of(path).name):
        name, url = origin.name.removesuffix(ending), origin.url.removesuffix(ending)
        path, origin = database_of(path), origin._replace(name=name, url=url)
    open_plain = opener(path)
    with open_plain() as file:
        is_gzip = file.read(len(GZIP)) == GZIP
    if is_gzip:
        try:
            with transaction.savepoint():
                return keep(partial(_BoundedGzip, path))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            pass
    return keep(open_plain)


def opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _unfinished_gzip(blocks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    yield from map(packer.compress, blocks)
    yield packer.flush(zlib.Z_SYNC_FLUSH)


class _BoundedGzip(gzip.GzipFile):
    """A gzip file that refuses to unpack to far more than its own size."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._limit = path.stat().st_size * MOST_EXPANSION + FREE_EXPANSION

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(-1 if size is None else size)
        if self.tell() > self._limit:
            message = f"it unpacks to over {MOST_EXPANSION} times its size; unpack it first"
            raise InputError(message, file=self.name)
        return data


def is_clutter(name: str) -> bool:
    """Tells whether a file or folder of this name is hidden, or a program's own."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_store = path.name == STORE and (folder / SETTINGS).exists()
        if is_clutter(path.name) or is_store:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file():
            yield path
