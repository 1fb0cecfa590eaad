"""Who needs the objects in a bucket, as the bucket itself records it.

A holder is one copy of a store: a workspace or a thin backup. Each writes its objects under its
own id, so it alone knows when they are unused. A copy of a store is a new holder. It lists, in a
file under `holders/`, the objects of others that it refers to, and they leave those alone.
"""

import json
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from upriver.model.errors import StoreError, UnavailableError
from upriver.model.files import UNFINISHED, make_folder, write_durably, write_whole
from upriver.model.times import SECOND, format_time
from upriver.store.blobs import Blobs
from upriver.store.remote.identity import holder_id
from upriver.store.remote.storage import Storage, owner_of

_HOLDERS = "holders"  # in the bucket, and in the store's folder for those that wait to go there
_REGISTERED = "registered"  # in the store's folder; it can be deleted


@dataclass
class BucketUser:
    """A workspace or a thin backup that uses a bucket."""

    id: str
    kind: str  # workspace or thin backup
    place: str  # its host and folder, when it registered
    since: str
    is_forgotten: bool = False  # A user has said that it no longer exists.
    objects: list[str] = field(default_factory=list)  # of other holders, which it needs


def describe(store_folder: Path, kind: str, objects: Iterable[str]) -> BucketUser | None:
    """Describes a store as a holder, given the objects that it refers to."""
    if not (own := holder_id(store_folder)):
        return None
    place = f"{socket.gethostname()}:{store_folder.parent.absolute()}"
    inherited = sorted(name for name in objects if owner_of(name) not in (own, None))
    since = format_time(time.time_ns() // SECOND * SECOND)
    return BucketUser(own, kind, place, since, objects=inherited)


def register(blobs: Blobs, *, again: bool = False) -> None:
    """Tells the bucket what this store needs of others' objects, unless it has been told."""
    folder = blobs.folder
    mark, unsent = folder / _REGISTERED, sorted((folder / _HOLDERS).glob("*.json"))
    own, known = holder_id(folder), mark.read_text() if mark.exists() else ""
    if known == f"{own} {blobs.moved_to()}" and not (again or unsent):
        return
    storage = blobs.storage_to_read()
    for path in unsent:
        storage.put(f"{_HOLDERS}/{path.name}", path.read_bytes())
        path.unlink(missing_ok=True)
    is_due = again or known != f"{own} {storage.url}"
    if is_due and (holder := describe(folder, "workspace", blobs.objects())):
        save(storage, holder)
        with suppress(OSError):
            write_whole(mark, f"{own} {storage.url}".encode())


def register_backup(blobs: Blobs, backup_folder: Path) -> None:
    """Records what a thin backup of the open snapshot needs.

    While the bucket cannot be reached, the record waits in the original, which sends it before it
    deletes anything.
    """
    holder = describe(backup_folder, "thin backup", blobs.objects())
    if not (holder and holder.objects):
        return
    try:
        save(blobs.storage_to_read(), holder)
    except UnavailableError as error:
        try:
            make_folder(blobs.folder / _HOLDERS)
            write_durably(blobs.folder / _HOLDERS / f"{holder.id}.json", _encoded(holder))
        except OSError:
            raise StoreError(f"a thin backup must note what it needs, but {error}") from None
    else:
        write_whole(backup_folder / _REGISTERED, f"{holder.id} {blobs.moved_to()}".encode())


def save(storage: Storage, holder: BucketUser) -> None:
    storage.put(f"{_HOLDERS}/{holder.id}.json", _encoded(holder))


def holders_of(blobs: Blobs) -> list[BucketUser]:
    """Lists the bucket's holders. Raises if one cannot be read, since it may need anything."""
    storage = blobs.storage_to_read()
    found = {path.name: path.read_bytes() for path in (blobs.folder / _HOLDERS).glob("*.json")}
    for name in storage.names(_HOLDERS):
        if not name.endswith(UNFINISHED):
            found[name.removeprefix(f"{_HOLDERS}/")] = storage.read_unchecked(name)
    holders = []
    for name, data in sorted(found.items()):
        try:
            holders.append(BucketUser(**json.loads(data)))
        except (ValueError, TypeError):
            raise StoreError(
                f"{_HOLDERS}/{name} in {storage.url} is damaged, so no object is deleted"
            ) from None
    return holders


def _encoded(holder: BucketUser) -> bytes:
    return json.dumps(asdict(holder), indent=1).encode()
