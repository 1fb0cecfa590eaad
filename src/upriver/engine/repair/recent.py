"""Damage to the tail, which keeps a store from being read at all."""

from upriver.model.errors import StoreError
from upriver.model.packing import unpack
from upriver.model.readings import LEVELS
from upriver.model.spans import END, union
from upriver.store import Store
from upriver.store.columns import SLICES
from upriver.store.rows.slices import ChunkSlice
from upriver.store.rows.tail import Tail


def repair_tail(store: Store, backup: Store | None) -> list[str]:
    """Repairs the tail, and says what it did.

    A damaged commit's rows come from the backup, or else become damaged chunks like any other.
    """
    database, done = store.database, []
    try:
        with database.writing():
            database.deferred.fold()
            rows = Tail(database).saved()
            damaged = [commit for commit, data in rows if not _is_sound(data)]
            for commit in damaged:
                database.run("DELETE FROM tail WHERE commit_id = ?", commit)
                if backup and (copy := _copy_in(backup, commit, store.history.commit(commit).time)):
                    database.insert("tail", "commit_id, data", (commit, copy))
                    done.append(f"Put back the rows of commit {commit} from the backup.")
                else:
                    _add_empty_chunks(store, commit)
            if damaged:  # Other processes read the tail afresh only once it has been emptied.
                store.chunks.forget()
                store.chunks.tail.catch_up()
                store.chunks.empty_tail()
    finally:
        store.chunks.forget()
    return done


def _is_sound(data: bytes) -> bool:
    try:
        unpack(data)
    except StoreError:
        return False
    return True


def _copy_in(backup: Store, commit: int, time: int) -> bytes | None:
    with backup.reading():
        data = dict(Tail(backup.database).saved()).get(commit)
        is_same = data and backup.history.commit(commit).time == time
    return data if data and is_same and _is_sound(data) else None


def _add_empty_chunks(store: Store, commit: int) -> None:
    """Adds empty chunks that claim a row in each range that the commit changed."""
    changes = store.history.commit(commit).changes
    for level in LEVELS if changes else ():
        blob = store.blobs.put(level, b"")
        for track, spans in changes.items():
            for span in union(spans):
                chunk_slice = ChunkSlice(
                    0, level, track, *span, blob, 0, 0, 1, None, 1, True, False, False, commit, END
                )
                store.database.insert("pieces", SLICES, (None, *chunk_slice[1:]))
