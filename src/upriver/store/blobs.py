"""Immutable, checksummed bytes. Small blobs live in SQLite and large ones in files.

Where the workspace has storage, both kinds move on to it, and are still read from here.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from upriver.clients.connections import SETTINGS
from upriver.model.errors import UnavailableError
from upriver.model.files import make_folder, sync_folder, write_durably, write_whole
from upriver.store.columns import BLOBS
from upriver.store.damage import lost_history, remedy
from upriver.store.database import StoreDatabase
from upriver.store.drafting.staging import Staging
from upriver.store.remote.storage import OBJECTS, LostError, Storage, temporary_prefix
from upriver.store.rows.tiers import Tier

LARGEST_INLINE = 128 * 2**10

# Past this, a commit's files go straight to storage, so that one commit can outgrow the disk too.
LARGEST_LOCAL_COMMIT = 256 * 2**20

_PLACES = {
    "raw": "raw/{}",
    "product": "products/{}",
    "decoded": "chunks/{}.parquet",
    "corrected": "chunks/{}.parquet",
}
FOLDERS = ("raw", "products", "chunks")


class Blob(NamedTuple):
    """A row of the catalog, without the bytes."""

    id: int
    kind: str
    size: int
    sha256: bytes
    tier: int
    object: str | None  # in storage
    first_byte: int | None
    lost: int | None = None  # the commit of the repair that gave it up

    @property
    def is_final(self) -> bool:
        return self.tier == Tier.FINAL


_WITH_DATA = f"{BLOBS}, data"


class Blobs:
    """The store's blobs, whether they are in SQLite, in files or in storage."""

    def __init__(self, database: StoreDatabase, shared_storage: Storage | None = None) -> None:
        """Opens the blobs. A scratch copy of a store is given the original's `shared_storage`."""
        self._database = database
        self.folder = database.path.parent
        self.files_changed = False
        self.staging: Staging | None = None  # where new files go while a draft is being written
        self.staged: dict[int, Path] = {}  # the files that are there, by blob
        self._storage, self._is_scratch_copy = shared_storage, shared_storage is not None
        self._stamp: tuple[int, int] | None = None
        self._written = 0
        self._temporary: str | None = None
        self._wrote_temporary = False
        self._keeps_uploads = False

    def storage(self) -> Storage | None:
        """Returns the workspace's storage, if it has any.

        Settings that name none are read again only when their file has changed.
        """
        if not self._storage and (stamp := _stamp(self.folder.parent / SETTINGS)) != self._stamp:
            self._storage, self._stamp = (
                Storage.of(self.folder, read_only=self._database.is_read_only),
                stamp,
            )
        return self._storage

    def storage_to_write(self) -> Storage | None:
        """Returns the storage, after checking that it still holds what was moved before."""
        if not (storage := self.storage()):
            return None
        if (former := self.moved_to()) == storage.url:
            if self._looks_empty(storage):
                raise UnavailableError(
                    f"{storage.url} does not hold what was moved to it, so nothing more is moved; "
                    "is it mounted, and is `endpoint` right?"
                )
            return storage
        moved = {name for (name,) in self._database.rows(_LATEST_OBJECTS, -1)}
        missing = moved - storage.names(OBJECTS) if moved else set()
        if missing:
            raise UnavailableError(
                f"{storage.url} lacks {len(missing)} of the objects that were moved to {former}, "
                f"so nothing more is moved; copy `{OBJECTS}` from there, or change `url` back"
            )
        return storage

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        """Wraps a commit that will not be kept, so that it leaves nothing in storage."""
        self._temporary, self._wrote_temporary = (prefix := temporary_prefix()), False
        try:
            yield
        finally:
            self._temporary = None
            if self._wrote_temporary:
                self.storage_to_read().clear(prefix)

    @contextmanager
    def keeping_uploads(self) -> Iterator[None]:
        """Keeps new objects from deletion until the block ends, while only a draft names them."""
        self._keeps_uploads = True
        try:
            yield
        finally:
            self._keeps_uploads = False
            self._finish_uploads()

    def put(self, kind: str, data: bytes, tier: int = Tier.FINAL) -> int:
        """Stores some bytes, and returns the new blob's id."""
        about = Blob(0, kind, len(data), sha256(data).digest(), tier, None, None)
        if len(data) <= LARGEST_INLINE:
            return self._database.insert("blobs", _WITH_DATA, (None, *about[1:], data))
        self.files_changed = True
        self._written += len(data)
        if self._written > LARGEST_LOCAL_COMMIT and tier <= Tier.THIN and not self._is_scratch_copy:
            with suppress(UnavailableError):
                if storage := self.storage_to_write():
                    self._wrote_temporary = True
                    name = storage.keep(data, self._temporary)
                    return self.add_moved(about._replace(tier=0, object=name, first_byte=0))
            self._written = 0
        blob = self._database.insert("blobs", _WITH_DATA, (None, *about[1:], None))
        if self.staging:
            self.staged[blob] = self.staging.new_path()
            with self._writing_files():
                write_whole(self.staged[blob], data, sync=self.staging.is_kept)
        else:
            self._write(self.folder / place_of(kind, blob), data)
        return blob

    def extend(self, blob: int, more: bytes) -> None:
        """Adds bytes to a small blob that the open transaction has stored."""
        data = self.get(blob) + more
        sql = "UPDATE blobs SET size = ?, sha256 = ?, data = ? WHERE id = ?"
        self._database.run(sql, len(data), sha256(data).digest(), data, blob)

    def place_staged(self) -> None:
        """Moves a draft's files to their places, durably. The write lock must be held."""
        staged, self.staged, folders = self.staged, {}, set[Path]()
        with self._writing_files():
            for blob, path in staged.items():
                if place := self._file(blob):
                    self.files_changed = True
                    make_folder(place.parent)
                    path.replace(place)
                    folders.add(place.parent)
            for folder in folders:
                sync_folder(folder)

    def forget(self) -> None:
        """Forgets the files of a transaction that was not kept."""
        self.staged, self._written = {}, 0

    def restore(self, blob: Blob, data: bytes) -> bool:
        """Restores a lost blob from a copy, if the checksum matches.

        One that was in storage will move there again.
        """
        if sha256(data).digest() != blob.sha256:
            return False
        inline = data if blob.size <= LARGEST_INLINE else None
        with self._database.joining_or_writing():
            if inline is None:
                self._write(self.folder / place_of(blob.kind, blob.id), data)
            sql = """UPDATE blobs SET object = NULL, first_byte = NULL, lost = NULL, data = ?
                     WHERE id = ?"""
            self._database.run(sql, inline, blob.id)
        return True

    def mark_lost(self, blobs: Iterable[int], commit: int) -> None:
        """Records that a repair gave these blobs up. Whatever is left of their bytes stays."""
        for blob in blobs:
            self._database.run("UPDATE blobs SET lost = ? WHERE id = ?", commit, blob)

    def lost(self) -> set[int]:
        return {blob for (blob,) in self._database.rows("SELECT id FROM blobs WHERE lost NOT NULL")}

    def add_moved(self, blob: Blob) -> int:
        """Adds a blob that is in storage already, and returns its new id."""
        self._note_storage()
        self.storage_to_read().begin_uploads()
        self.files_changed = True  # The sweep after the commit finishes them.
        return self._database.insert("blobs", _WITH_DATA, (None, *blob[1:], None))

    def note_moved(self, blob: Blob) -> None:
        """Records that a blob is now in storage.

        Its file stays until `sweep`, for readers of an older snapshot.
        """
        self._note_storage()
        sql = "UPDATE blobs SET object = ?, first_byte = ?, data = NULL WHERE id = ?"
        self._database.run(sql, blob.object, blob.first_byte, blob.id)

    def select(self, condition: str, *bindings: object) -> list[Blob]:
        sql = f"SELECT {BLOBS} FROM blobs WHERE {condition} ORDER BY id"
        return [Blob(*row) for row in self._database.rows(sql, *bindings)]

    def locate(self, blob: int) -> bytes | Path:
        """Returns a blob's bytes, or the file that holds them, without checking them."""
        sql = "SELECT kind, size, object, first_byte, lost, data FROM blobs WHERE id = ?"
        [(kind, size, name, first, lost, data)] = self._database.rows(sql, blob)
        if lost:
            raise lost_history(self._database, blob)
        if name:
            try:
                return self.storage_to_read().fetch(name)[first : first + size]
            except LostError as error:
                raise LostError(f"{error}. {self._remedy_in_storage(blob)}") from None
        if data is not None:
            return bytes(data)
        return self.staged.get(blob) or self.folder / place_of(kind, blob)

    def cached_file(self, blob: int) -> Path | None:
        """Returns the cache's file of a large moved blob.

        It was whole when last read, but may be gone.
        """
        sql = "SELECT object FROM blobs WHERE id = ? AND size > ? AND lost IS NULL"
        if self._storage and (name := self._database.one(sql, blob, LARGEST_INLINE)):
            return self._storage.cached_file(name)
        return None

    def storage_to_read(self) -> Storage:
        if not (storage := self.storage()):
            raise UnavailableError(
                f"part of this workspace was moved to {self.moved_to()}; "
                f"put that back as `url` under [storage] in {SETTINGS}"
            )
        return storage

    def get(self, blob: int) -> bytes:
        """Reads a blob, and checks its checksum."""
        found = self.locate(blob)
        try:
            data = found.read_bytes() if isinstance(found, Path) else found
        except OSError as error:
            raise self.damaged(blob, str(error.strerror)) from error
        if sha256(data).digest() != self._database.one(
            "SELECT sha256 FROM blobs WHERE id = ?", blob
        ):
            raise self.damaged(blob, "its checksum is wrong")
        return data

    def read_unchecked(self, blob: Blob) -> bytes:
        """Reads whatever is left of a blob.

        That may be the sound part of a damaged object, or a file that has come back.
        """
        with suppress(OSError, LostError):
            if blob.object:
                return self.storage_to_read().read_unchecked(blob.object)[blob.first_byte :][
                    : blob.size
                ]
            data: bytes | None = self._database.one("SELECT data FROM blobs WHERE id = ?", blob.id)
            return data or (self.folder / place_of(blob.kind, blob.id)).read_bytes()
        return b""

    def damaged(self, blob: int, cause: str) -> LostError:
        """Returns the error for a damaged blob, which says how to get it back."""
        name = self._file(blob) or f"blob {blob} in {self._database.path}"
        return LostError(f"{name} is damaged: {cause}. {remedy(self._database, blob)}")

    def drop(self, blob: int) -> None:
        """Deletes a blob. Its file stays until `sweep`, for readers of an older snapshot."""
        self.files_changed |= self._file(blob) is not None
        self._database.run("DELETE FROM blobs WHERE id = ?", blob)

    def file_bytes(self) -> int:
        return self._database.one(f"SELECT sum(size) FROM blobs WHERE {_IN_FILE}") or 0

    def moved_to(self) -> str | None:
        url: str | None = self._database.one("SELECT url FROM storage")
        return url

    def moved_bytes(self) -> int:
        return self._database.one("SELECT sum(size) FROM blobs WHERE object NOT NULL") or 0

    def objects(self) -> set[str]:
        """Returns the names of the objects that blobs are in."""
        sql = "SELECT DISTINCT object FROM blobs WHERE object NOT NULL"
        return {name for (name,) in self._database.rows(sql)}

    def sweep(self, patience: float = 0) -> bool:
        """Removes files that were replaced or moved, or that an interrupted writer left behind.

        Returns False if some must stay for a reader, after waiting up to `patience` seconds.
        """
        self._finish_uploads()
        with self._database.writing():
            rows = self._database.rows(f"SELECT kind, id FROM blobs WHERE {_IN_FILE}")
            needed = {place_of(*row) for row in rows}
            last = self._database.one("SELECT seq FROM sqlite_sequence WHERE name = 'blobs'") or 0
            replaced = []
            # Names, since a Path for each of years of files would hold up the next writer.
            for folder in filter(Path.is_dir, (self.folder / name for name in FOLDERS)):
                prefix = f"{folder.name}/"
                for name in os.listdir(folder):  # noqa: PTH208
                    if prefix + name in needed or not (number := name.split(".")[0]).isdecimal():
                        continue
                    # An id that was never committed will be used again, so its file must go now,
                    # under the lock. No reader can know of it.
                    if int(number) > last:
                        (folder / name).unlink()
                    else:
                        replaced.append(folder / name)
        is_free = not replaced or self._database.readers_are_current(patience)
        for path in replaced if is_free else ():
            path.unlink(missing_ok=True)
        self.files_changed, self._written = False, 0
        return is_free

    def _finish_uploads(self) -> None:
        if self._storage and not (self._is_scratch_copy or self._keeps_uploads):
            self._storage.finish_uploads()

    def _remedy_in_storage(self, blob: int) -> str:
        """Says what to do about a missing object. It is more often in another place than lost."""
        storage, advice = self.storage_to_read(), remedy(self._database, blob)
        if (former := self.moved_to()) != storage.url:
            first = f"It was moved to {former}, so first change `url` back or copy `{OBJECTS}`."
        elif self._looks_empty(storage):
            first = "The newest objects are all missing; is it mounted, and is `endpoint` right?"
        else:
            return advice
        return f"{first} {advice} if it is really gone"

    def _looks_empty(self, storage: Storage) -> bool:
        latest = [name for (name,) in self._database.rows(_LATEST_OBJECTS, 3)]
        return bool(latest) and not any(map(storage.has, latest))

    def _write(self, path: Path, data: bytes) -> None:
        with self._writing_files():
            make_folder(path.parent)
            write_durably(path, data)

    @contextmanager
    def _writing_files(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._database.cannot_write(error.strerror) from error

    def _file(self, blob: int) -> Path | None:
        kind = self._database.one(f"SELECT kind FROM blobs WHERE id = ? AND {_IN_FILE}", blob)
        return self.folder / place_of(kind, blob) if kind else None

    def _note_storage(self) -> None:
        self._database.insert("storage", "id, url", (1, self.storage_to_read().url), replace=True)


_IN_FILE = "object IS NULL AND typeof(data) = 'null'"
_LATEST_OBJECTS = """SELECT DISTINCT object FROM blobs WHERE object NOT NULL AND lost IS NULL
                     ORDER BY id DESC LIMIT ?"""


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        return (about := path.stat()).st_mtime_ns, about.st_size
    except FileNotFoundError:
        return None


def place_of(kind: str, blob: int) -> str:
    """Returns the path of a blob's file, within the store's folder."""
    return _PLACES[kind].format(f"{blob:09}")
