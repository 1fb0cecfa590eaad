"""Deletes the objects in storage that neither this store nor any other holder needs."""

import json
import time
from collections.abc import Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace

from upriver.model.errors import InputError, NotFoundError, nearest_or_all
from upriver.model.files import write_durably
from upriver.model.progress import Progress, silent
from upriver.store.blobs import Blobs
from upriver.store.database import StoreDatabase
from upriver.store.locks import without_uploads
from upriver.store.remote import holders
from upriver.store.remote.holders import BucketUser
from upriver.store.remote.storage import OBJECTS, owner_of

_UNUSED = "unused"  # in the store's folder: since when each object has been. It can be deleted.


@dataclass
class OtherHolder:
    """Another workspace or thin backup in the bucket, and the bytes that stay for its sake."""

    id: str
    kind: str
    place: str
    since: str
    held_bytes: int


@dataclass
class UnusedObjects:
    """What became of the objects in `[storage]` that this workspace does not use."""

    url: str
    deleted: int = 0
    deleted_bytes: int = 0
    waiting_bytes: int = 0  # that have not been unused for long enough
    unowned_bytes: int = 0  # that 0.1.0 or an unknown holder wrote, and that may have other users
    others: list[OtherHolder] = field(default_factory=list)


def delete_unused(
    database: StoreDatabase,
    blobs: Blobs,
    *,
    grace: int,
    forget: Collection[str] = (),
    written_since: int = 0,
    dry_run: bool = False,
    progress: Progress = silent,
) -> UnusedObjects:
    """Deletes this store's and forgotten holders' objects, once they were unused for `grace`.

    That time lets a plain copy of the folder be opened, and so become known. No reader may still
    have a snapshot in which the store used them.
    """
    with nullcontext() if dry_run else without_uploads(blobs.folder):
        with database.reading():
            storage = blobs.storage_to_write() or blobs.storage_to_read()
            used = blobs.objects()
            if not dry_run:
                holders.register(blobs, again=True)
        # An object is listed before the holders are, so that its writer is among them.
        listed = [entry for entry in storage.listing(OBJECTS) if entry.name not in used]
        others = _other_holders(blobs, forget, dry_run=dry_run)
        owners = {storage.holder, *(holder.id for holder in others if holder.is_forgotten)} - {None}
        others = [holder for holder in others if not holder.is_forgotten]
        result, known = UnusedObjects(storage.url), {holder.id for holder in others}

        needed = set[str]()
        for holder in others:
            needed |= (own := {*holder.objects})
            held = (e.size for e in listed if e.name in own or owner_of(e.name) == holder.id)
            result.others.append(
                OtherHolder(holder.id, holder.kind, holder.place, holder.since, sum(held))
            )
        listed = [entry for entry in listed if entry.name not in needed]
        result.unowned_bytes = sum(e.size for e in listed if owner_of(e.name) not in owners | known)
        unused = [entry for entry in listed if owner_of(entry.name) in owners]

        now = time.time_ns()
        since = _unused_since(blobs, [entry.name for entry in unused], now, dry_run=dry_run)
        for done, entry in enumerate(unused):
            progress("Deleting objects", done, len(unused))
            if now - since[entry.name] < grace or entry.modified < written_since:
                result.waiting_bytes += entry.size
                continue
            if not dry_run:
                storage.delete(entry.name)
            result.deleted += 1
            result.deleted_bytes += entry.size
    return result


def _other_holders(blobs: Blobs, forget: Collection[str], *, dry_run: bool) -> list[BucketUser]:
    storage = blobs.storage_to_read()
    others = {h.id: h for h in holders.holders_of(blobs) if h.id != storage.holder}
    for name in forget:
        if name == storage.holder:
            raise InputError(f"{name} is this workspace, so it cannot be forgotten")
        if name not in others:
            hint = nearest_or_all(name, others)
            raise NotFoundError(f"{storage.url} has no other holder {name!r}{hint}")
    for name in forget:
        others[name] = replace(others[name], is_forgotten=True, objects=[])
        if not dry_run:
            holders.save(storage, others[name])
    return [*others.values()]


def _unused_since(blobs: Blobs, names: list[str], now: int, *, dry_run: bool) -> dict[str, int]:
    """Returns when each object was first found unused, and notes those that are new."""
    path, known = blobs.folder / _UNUSED, {}
    with suppress(FileNotFoundError, ValueError):
        known = json.loads(path.read_bytes())
    since = {name: min(known.get(name, now), now) for name in names}
    if not dry_run:
        write_durably(path, json.dumps(since).encode())
    return since
