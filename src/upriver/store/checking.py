"""Looks for damage: in the database, in every blob, and in the records that the blobs make up."""

from collections.abc import Iterator
from contextlib import suppress

from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.model.spans import END
from upriver.store.blobs import Blob
from upriver.store.remote.storage import LostError
from upriver.store.store import Store


def problems(store: Store, progress: Progress) -> Iterator[str]:
    """Checks the whole store, and yields a sentence for each fault."""
    yield from (m for (m,) in store.database.rows("PRAGMA integrity_check") if m != "ok")
    for table, *_ in store.database.rows("PRAGMA foreign_key_check"):
        yield f"a row of {table} points at nothing"
    yield from (str(error) for _, error in damaged_blobs(store, progress))
    streams = store.journal.streams()
    for done, stream in enumerate(streams):
        progress("Checking records", done, len(streams))
        try:
            with suppress(LostError):  # It has been named above.
                store.journal.check(stream)
        except StoreError as error:
            yield str(error)


def damaged_blobs(store: Store, progress: Progress) -> Iterator[tuple[Blob, LostError]]:
    """Yields each damaged blob with its error, except those that a repair has given up.

    Storage that cannot be reached is an error.
    """
    blobs, checked = store.blobs.select("lost IS NULL"), set[str]()
    for done, blob in enumerate(blobs):
        progress("Checking chunks", done, len(blobs))
        try:
            if blob.object and blob.object not in checked:
                checked.add(blob.object)
                try:
                    store.blobs.storage_to_read().check(blob.object)
                except LostError:
                    store.blobs.get(blob.id)  # Unless the cache had it, this says what it held.
                    raise
            store.blobs.get(blob.id)
            for chunk_slice in store.slices.in_chunk(blob.id):
                rows = store.slices.history(chunk_slice)
                if (len(rows), (rows.to_commit == END).sum()) != (
                    chunk_slice.rows,
                    chunk_slice.live_rows,
                ):
                    raise store.blobs.damaged(blob.id, "its rows are not those in the catalog")
        except LostError as error:
            yield blob, error
