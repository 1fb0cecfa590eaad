"""Room beyond the workspace's disk: objects in a bucket, read through a cache.

An object is named by the holder that wrote it and by its content. `holders.py` tells how copies and
backups of a workspace, and other workspaces, can share a bucket.
"""

import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Self
from uuid import uuid4

from upriver.clients.connections import SETTINGS, read_tables
from upriver.model.errors import NotFoundError, UnavailableError, UpriverError
from upriver.model.keys import parse_keys
from upriver.store.locks import uploading
from upriver.store.remote.cache import Cache
from upriver.store.remote.identity import ID_LENGTH, holder_id

if TYPE_CHECKING:
    from upriver.clients.buckets import BucketFile, StorageSettings

OBJECTS, _TEMPORARY = "objects", "passing"

_ABANDONED_SECONDS = 7 * 86400
_HELD_OBJECTS = 4  # in memory, since a chunk is read a row group at a time
SLOW_SECONDS = 4  # A bucket that takes longer to fail is left alone for a while.
_PAUSE_SECONDS = 120

# By bucket: until when it is not tried again, and why.
_outages: dict[str, tuple[float, str]] = {}


class LostError(UnavailableError):
    """A blob is damaged or missing, on the disk or in a bucket that answers."""


def temporary_prefix() -> str:
    """Returns a prefix for the names of objects that one run needs only while it lasts."""
    return f"{_TEMPORARY}/{int(time.time())}-{uuid4().hex}-"


class Storage:
    """One thread's connection to the bucket and its cache."""

    def __init__(
        self,
        settings: "StorageSettings",
        workspace: Path,
        cache_folder: Path,
        holder: str | None = None,
        store_folder: Path | None = None,
    ) -> None:
        """Opens a bucket for a holder. A cluster's worker is not given the store's folder."""
        self.settings, self.workspace, self.holder = settings, workspace, holder
        self._store_folder = store_folder
        self._uploads: ExitStack | None = None
        self._bucket = settings.open(workspace)
        self._cache = Cache(cache_folder, settings.cache)
        self._held: OrderedDict[str, bytes] = OrderedDict()
        self.url = self._bucket.url

    @classmethod
    def of(cls, store_folder: Path, *, read_only: bool = False) -> Self | None:
        """Opens the storage that the workspace's settings name, if they name any."""
        workspace = store_folder.parent.absolute()
        path = workspace / SETTINGS
        try:
            if not path.is_file() or (keys := read_tables(path).get("storage")) is None:
                return None
            from upriver.clients.buckets import StorageSettings

            settings = parse_keys(StorageSettings, keys, "it")
            if read_only:
                settings = settings.model_copy(update={"cache": 0})
            holder = None if read_only else holder_id(store_folder)
            return cls(settings, workspace, store_folder / "cache", holder, store_folder)
        except UpriverError as error:
            message = error.message if error.file else f"[storage]: {error}"
            raise UnavailableError(message, file=error.file or str(path), line=error.line) from None

    def keep(self, data: bytes, temporary: str | None = None) -> str:
        """Uploads an object, reads it back whole, and returns its name.

        One that is soon to be cleared has a name that starts with `temporary`. Any other is safe
        from deletion until `finish_uploads`, by when the catalog must name it.
        """
        digest = sha256(data).hexdigest()
        name = (temporary or f"{OBJECTS}/{self.holder or digest[:2]}/") + digest
        if not temporary:
            self.begin_uploads()
        self.put(name, data)
        self._cache.add(digest, data)
        return name

    def begin_uploads(self) -> None:
        """Keeps all objects from being deleted until `finish_uploads`."""
        if self._store_folder and not self._uploads:
            self._uploads = ExitStack()
            self._uploads.enter_context(uploading(self._store_folder))

    def finish_uploads(self) -> None:
        if self._uploads:
            self._uploads.close()
            self._uploads = None

    def put(self, name: str, data: bytes) -> None:
        """Uploads a file, and reads it back whole."""
        with self._calling_bucket():
            self._bucket.put(name, data)
            if self._bucket.get(name) != data:
                raise UnavailableError(f"{self.url} did not give back what was put in {name}")

    def delete(self, name: str) -> None:
        with self._calling_bucket():
            self._bucket.delete(name)

    def fetch(self, name: str) -> bytes:
        """Reads an object, from the cache if it is there."""
        if name not in self._held:
            digest = _digest_in(name)
            if (data := self._cache.get(digest)) is None:
                data = self._download(name)
                self._cache.add(digest, data)
            self._hold(name, data)
        self._held.move_to_end(name)
        return self._held[name]

    def close(self) -> None:
        """Lets go of the objects that it holds in memory."""
        self._held.clear()

    def cached_file(self, name: str) -> Path | None:
        return self._cache.checked_file(_digest_in(name))

    def check(self, name: str) -> None:
        """Raises unless the bucket itself has it whole. If the cache does, it is put back first."""
        try:
            self._hold(name, self._download(name))
        except LostError as error:
            if (spare := self._held.get(name) or self._cache.get(_digest_in(name))) is None:
                raise
            self.put(name, spare)
            raise LostError(f"{error}; it has been put back from the cache") from None

    def read_unchecked(self, name: str) -> bytes:
        """Returns whatever the bucket has under the name."""
        with self._calling_bucket():
            return self._bucket.get(name)

    def has(self, name: str) -> bool:
        with self._calling_bucket():
            return self._bucket.exists(name)

    def names(self, under: str) -> set[str]:
        with self._calling_bucket():
            return set(self._bucket.names(under))

    def listing(self, under: str) -> list["BucketFile"]:
        with self._calling_bucket():
            return [*self._bucket.listing(under)]

    def clear(self, temporary: str) -> None:
        """Deletes a run's temporary objects, and those of runs that were killed long ago."""
        with suppress(UnavailableError):
            for name in self.names(_TEMPORARY):
                started = name.removeprefix(f"{_TEMPORARY}/").partition("-")[0]
                is_old = started.isdecimal() and int(started) < time.time() - _ABANDONED_SECONDS
                if is_old or name.startswith(temporary):
                    self.delete(name)

    def _download(self, name: str) -> bytes:
        with self._calling_bucket():
            data = self._bucket.get(name)
        if sha256(data).hexdigest() != _digest_in(name):
            raise LostError(f"{name} in {self.url} is damaged: its checksum is wrong")
        return data

    def _hold(self, name: str, data: bytes) -> None:
        self._held[name] = data
        if len(self._held) > _HELD_OBJECTS:
            self._held.popitem(last=False)

    @contextmanager
    def _calling_bucket(self) -> Iterator[None]:
        """Translates the bucket's errors.

        One that was slow to fail is left alone for a while, or it would stall each tick.
        """
        from upriver.clients.buckets import BucketError

        started = time.monotonic()
        until, cause = _outages.get(self.url, (started, ""))
        if started < until:
            raise UnavailableError(cause)
        try:
            yield
        except NotFoundError as error:
            raise LostError(str(error)) from None
        except BucketError as error:
            if (took := time.monotonic() - started) > SLOW_SECONDS:
                _outages[self.url] = time.monotonic() + min(4 * took, _PAUSE_SECONDS), str(error)
            raise UnavailableError(str(error)) from None


def owner_of(name: str) -> str | None:
    """Returns the holder that wrote an object, or None if release 0.1.0 did."""
    folder = name.removeprefix(f"{OBJECTS}/").partition("/")[0]
    return folder if len(folder) == ID_LENGTH else None


def _digest_in(name: str) -> str:
    return name[-64:]
