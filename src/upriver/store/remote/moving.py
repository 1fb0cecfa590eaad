"""Moves blobs from the disk to storage: copied, read back, noted in the catalog, then removed."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.store.blobs import LARGEST_INLINE, Blob, Blobs
from upriver.store.database import StoreDatabase
from upriver.store.remote import holders

BUNDLE_BYTES = 4 * 2**20  # Small blobs share an object, once there are this many bytes of them.
_SWEEP_BYTES = 256 * 2**20

# A collector that starts again reads its last message, and must be able to during an outage.
_KEPT_LOCAL = """SELECT blob FROM batches WHERE blob NOT NULL AND last IN
    (SELECT max(last_record) FROM streams WHERE format NOT NULL GROUP BY name, format, label)"""


def bundles(blobs: Iterable[Blob]) -> Iterator[list[Blob]]:
    """Groups blobs into objects: a large one alone, or small ones together."""
    small, held = [], 0
    for blob in blobs:
        if blob.size > LARGEST_INLINE:
            yield [blob]
            continue
        small.append(blob)
        if (held := held + blob.size) >= BUNDLE_BYTES:
            yield small
            small, held = [], 0
    if small:
        yield small


def placed(bundle: list[Blob], name: str) -> list[Blob]:
    """Returns the blobs with their places, as they lie end to end in an object."""
    firsts = accumulate((blob.size for blob in bundle[:-1]), initial=0)
    return [b._replace(object=name, first_byte=n) for b, n in zip(bundle, firsts, strict=True)]


def due(blobs: Blobs) -> list[list[Blob]]:
    """Lists the bundles that are ready to move."""
    local = blobs.select(f"object IS NULL AND lost IS NULL AND id NOT IN ({_KEPT_LOCAL})")
    return [
        bundle
        for bundle in bundles(blob for blob in local if blob.is_final)
        if bundle[0].size > LARGEST_INLINE or _size(bundle) >= BUNDLE_BYTES
    ]


def move_out(database: StoreDatabase, blobs: Blobs, progress: Progress) -> None:
    """Moves the blobs that are due.

    It holds no lock while it uploads, and may be killed at any point or run twice at once.
    """
    with database.reading():
        waiting = due(blobs)
        if storage := blobs.storage_to_write() if waiting else None:
            holders.register(blobs)
    if storage:
        storage.begin_uploads()  # Before it reads, since an erasure waits for what has been read.
    faults, unswept = [], 0
    try:
        for done, bundle in enumerate(waiting if storage else ()):
            progress("Moving to storage", done, len(waiting))
            sound, parts = [], []
            with database.reading():
                for blob in bundle:
                    try:
                        if blobs.select("id = ?", blob.id) == [blob]:
                            parts.append(blobs.get(blob.id))
                            sound.append(blob)
                    except StoreError as damage:
                        faults.append(damage)
            if storage and sound:
                name = storage.keep(b"".join(parts))
                with database.writing():
                    for blob in placed(sound, name):
                        blobs.note_moved(blob)
            if (unswept := unswept + _size(sound)) >= _SWEEP_BYTES:
                blobs.sweep()
                unswept = 0
    finally:
        blobs.sweep()
    if faults:
        raise faults[0]


def _size(bundle: list[Blob]) -> int:
    return sum(blob.size for blob in bundle)
