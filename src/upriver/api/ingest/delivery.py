"""Finds files on disk and stores them in the journal, without any passwords in them."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from upriver.api.ingest import containers
from upriver.api.ingest.sqlite_files import database_of, deliver_database
from upriver.decode import formats
from upriver.decode.decoder import HEAD_BYTES, Decoder
from upriver.decode.secrets import embedded_secrets, masked, stripped
from upriver.engine.folder import SETTINGS, STORE
from upriver.engine.transaction import Transaction
from upriver.model.errors import InputError, NotFoundError
from upriver.model.records import Opener, Origin, Record, Stream
from upriver.model.table_rows import SQLITE_FILE
from upriver.model.text import GZIP, MOST_EXPANSION

FREE_EXPANSION = LONGEST_CLEANED_LINE = 64 * 2**20
_BLOCK = 2**20
# What a server's log is taken for, if its first message with a password comes late in it.
_ANY_LOG = ("csv", "jsonl")
_CLUTTER = {"thumbs.db", "desktop.ini", SETTINGS}


class Via(NamedTuple):
    """How a file came, when its path does not tell: through a collector or an upload."""

    collector: str
    name: str
    url: str
    is_automatic: bool = False  # Nobody chose to send it, so what was undone stays undone.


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
    return Origin(device, via.collector, holds_readings, name, via.url)


def deliver(
    transaction: Transaction,
    path: Path,
    origin: Origin,
    could_be: Callable[[Stream], bool],
    format: str | None = None,
) -> Record:
    """Stores what is new in a file, after removing any passwords, and returns its record.

    A gzip file is stored as its content, so that it and the plain file are one stream. A damaged
    one is stored as it is.
    """
    most = path.stat().st_size * MOST_EXPANSION + FREE_EXPANSION

    def keep(open_file: Opener) -> Record:
        with open_file() as file:
            head = file.read(HEAD_BYTES)
        is_database, is_packed = head.startswith(SQLITE_FILE), containers.is_container(head)
        has_secrets = containers.holds_secrets(_blocks(open_file))
        has_packed_secrets = is_packed and containers.hides_secrets(_blocks(open_file), most)
        if has_packed_secrets and head.startswith(GZIP) and open_file is open_plain:
            return keep_cleaned(_salvaged(path, most, origin.name))
        if has_packed_secrets or (has_secrets and (is_packed or is_database)):
            raise _cannot_clean(origin.name)
        if is_database:
            return deliver_database(transaction, path, open_file, origin)
        found = formats.detect(head)
        if found in _ANY_LOG and not is_packed:
            logged = (kind.format for kind in embedded_secrets() if _holds(open_file, kind.mark))
            found = next(logged, found)
        # Not `format` alone: a wrong one is put right later, by which time the file is stored.
        cleaners = {formats.decoder_for(name).without_secrets for name in (format or found, found)}
        cleaners.discard(Decoder.without_secrets)
        if not (cleaners or has_secrets):
            return transaction.add_file(open_file, origin, could_be)
        clean = cleaners.pop() if cleaners else Decoder.without_secrets
        return keep_cleaned(masked(clean(lines)) for lines in _whole_lines(_blocks(open_file)))

    def keep_cleaned(blocks: Iterable[bytes]) -> Record:
        with TemporaryDirectory(prefix="upriver-") as folder:
            cleaned = Path(folder, "cleaned")
            with cleaned.open("wb") as target:
                target.writelines(blocks)
            return transaction.add_file(opener(cleaned), origin, could_be)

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


def _holds(open_file: Opener, mark: bytes) -> bool:
    seam = b""
    with open_file() as file:
        while block := file.read(HEAD_BYTES):
            if mark in block or mark in seam + block[: len(mark)]:
                return True
            seam = block[-len(mark) :]
    return False


def _blocks(open_file: Opener) -> Iterator[bytes]:
    with open_file() as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroups blocks so that each ends at the end of a line."""
    rest = b""
    for block in blocks:
        end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
        if end:
            yield rest + block[:end]
            rest = b""
        rest += block[end:]
        if len(rest) > LONGEST_CLEANED_LINE:
            raise InputError("a line is longer than the limit of 64 MiB")
    yield rest


def _salvaged(path: Path, most: int, name: str) -> Iterator[bytes]:
    """Yields what can be read of a damaged gzip file, without secrets, as unfinished gzip."""
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    with path.open("rb") as file:
        if containers.hides_secrets(containers.unpacked(file.fileno(), most), most):
            raise _cannot_clean(name)
        for lines in _whole_lines(containers.unpacked(file.fileno(), most)):
            yield packer.compress(stripped(lines))
    yield packer.flush(zlib.Z_SYNC_FLUSH)


def _cannot_clean(name: str) -> InputError:
    return InputError(
        "it was not stored, since it holds station passwords that cannot be removed in this "
        "kind of file; unpack or export the log, and send that",
        file=name,
    )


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


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_store = path.name == STORE and (folder / SETTINGS).exists()
        if path.name.startswith((".", "~$")) or path.name.lower() in _CLUTTER or is_store:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file():
            yield path
