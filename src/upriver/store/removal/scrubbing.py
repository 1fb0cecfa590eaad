"""Takes out of the catalog, the cache and storage what an erased record left there."""

import json
import shutil
from collections import Counter
from collections.abc import Collection
from hashlib import sha256
from pathlib import Path

from upriver.model.approvals import APPROVAL, ApprovedSeries
from upriver.model.files import sync_folder
from upriver.model.products import Product
from upriver.model.progress import Progress
from upriver.model.readings import LEVELS
from upriver.model.spans import END
from upriver.model.units import converts, is_same_unit
from upriver.store.blobs import FOLDERS
from upriver.store.drafting.staging import clear_abandoned
from upriver.store.remote.storage import OBJECTS
from upriver.store.store import Store

ERASED = "erased"  # in place of a name or a summary

_AMONG = "IN (SELECT value FROM json_each(?1))"
_OF_STREAM = ("yields", "decodings", "stream_history")
# Folders of the store that only hold copies: of objects, of repositories, and a repair's scratch.
_COPIES = ("cache", "git", "repair")


def forget_stream(store: Store, stream: int) -> None:
    """Makes a stream that has no bytes left one that is never decoded."""
    _drop_headings(store, "stream = ?1", stream)
    for table in _OF_STREAM:
        store.database.run(f"DELETE FROM {table} WHERE stream = ?", stream)
    store.database.run("UPDATE streams SET holds_readings = 0 WHERE id = ?", stream)


def drop_inherited_header(store: Store, stream: int) -> None:
    """Drops the names that a connection took from the one before, if it has no message left."""
    if not any(len(batch.data) for batch in store.journal.messages.of(stream, 0)):
        sql = "UPDATE streams SET context = json_remove(context, '$.header') WHERE id = ?"
        store.database.run(sql, stream)


def drop_headings(store: Store, records: Collection[int]) -> None:
    """Drops the units and serial numbers that only some records gave."""
    own = f"""record {_AMONG} AND to_commit < ?2 AND NOT EXISTS (
              SELECT 1 FROM headings now WHERE now.stream = headings.stream AND now.to_commit = ?2
              AND (now.track, now.unit) = (headings.track, headings.unit)
              AND now.serial IS headings.serial)"""
    _drop_headings(store, own, json.dumps([*records]), END)


def _drop_headings(store: Store, condition: str, *bindings: object) -> None:
    """Drops headings, but keeps a unit to which other records' readings may have been converted.

    Without it, their past values would be labelled with their own unit.
    """
    chosen = f"SELECT id FROM headings WHERE {condition}"
    pairs = store.database.rows(
        f"""SELECT DISTINCT own.id, own.unit, other.unit FROM headings own
            JOIN tracks ON tracks.id = own.track
            JOIN tracks alike USING (device, channel)
            JOIN headings other ON other.track = alike.id AND other.unit != own.unit
            WHERE own.id IN ({chosen}) AND other.id NOT IN ({chosen})""",
        *bindings,
    )
    kept = {n for n, own, other in pairs if converts(other, own) and not is_same_unit(other, own)}
    dropped = {n for (n,) in store.database.rows(chosen, *bindings)} - kept
    store.database.run(f"UPDATE headings SET serial = NULL WHERE id {_AMONG}", json.dumps([*kept]))
    store.database.run(f"DELETE FROM headings WHERE id {_AMONG}", json.dumps([*dropped]))


def blank_products(store: Store, products: Collection[Product]) -> None:
    """Takes erased products out of the summaries and the lineage of the commits that made them."""
    ids = {product.id for product in products}
    for commit in map(store.history.commit, {product.commit for product in products}):
        store.database.run("UPDATE commits SET summary = ? WHERE id = ?", ERASED, commit.id)
        if commit.run and "products" in (lineage := store.history.lineage(commit.run)):
            lineage["products"] = [each for each in lineage["products"] if each["id"] not in ids]
            store.history.replace_run(commit.run, lineage)


def empty_tracks(store: Store, devices: Collection[str]) -> list[int]:
    """Lists those of some devices' tracks that have no row as of any commit."""
    sql = f"""SELECT id FROM tracks WHERE device {_AMONG} AND channel != format('%s %d', ?2, id)
              AND NOT EXISTS (SELECT 1 FROM pieces WHERE level IN (?3, ?4) AND track = tracks.id)
              AND NOT EXISTS (SELECT 1 FROM yields WHERE track = tracks.id)"""
    found = store.database.rows(sql, json.dumps([*devices]), ERASED, *LEVELS)
    tail = store.chunks.tail
    return [n for (n,) in found if not any(len(tail.history(level, n)) for level in LEVELS)]


def blank_track_names(store: Store, tracks: Collection[int], device: str) -> set[str]:
    """Takes the names from some empty tracks, since a file's header may have given them.

    Those of a device that only a file's content named go to `device`. Returns all such devices.
    """
    database, numbers = store.database, json.dumps([*tracks])
    sql = f"""SELECT device FROM tracks WHERE id {_AMONG} EXCEPT SELECT device FROM streams
              EXCEPT SELECT device FROM tracks WHERE id NOT {_AMONG}"""
    vanished = {name for (name,) in database.rows(sql, numbers)}
    sql = f"UPDATE tracks SET channel = format('%s %d', ?2, id), source = '' WHERE id {_AMONG}"
    database.run(sql, numbers, ERASED)
    names = json.dumps([*vanished])
    database.run(f"UPDATE tracks SET device = ?2 WHERE device {_AMONG}", names, device)
    database.run(f"DELETE FROM plans WHERE device {_AMONG}", names)
    store.catalog.forget()
    return vanished


def blank_approvals(store: Store) -> None:
    """Takes out of approvals the channels and serial numbers that no record gives any more."""
    database = store.database
    serials = {serial for (serial,) in database.rows("SELECT DISTINCT serial FROM headings")}
    sql = "SELECT rowid, device, body, origin FROM rules WHERE kind = ?"
    for rowid, device, body, stored in database.rows(sql, APPROVAL):
        origin, left = json.loads(stored), {each.channel for each in store.catalog.tracks(device)}
        # A channel that a person named stays approved, as one without rows.
        named = dict.fromkeys(json.loads(body).get("channel") or (), ApprovedSeries(None, {}))
        series = {name: ApprovedSeries.from_json(it) for name, it in origin["series"].items()}
        named |= {name: it.with_serials(serials) for name, it in series.items() if name in left}
        blanked = json.dumps(origin | {"series": {n: it.as_json() for n, it in named.items()}})
        if json.loads(blanked) != origin:
            database.run("UPDATE rules SET origin = ? WHERE rowid = ?", blanked, rowid)
    store.approvals.forget()


def empty_lost_chunks(store: Store, devices: Collection[str], since: int) -> None:
    """Drops what is left of some devices' damaged chunks, so that no backup restores them."""
    condition = f"""lost > ?2 AND id IN
        (SELECT blob FROM pieces JOIN tracks ON track = tracks.id WHERE device {_AMONG})"""
    sql = """UPDATE blobs SET size = 0, sha256 = ?, object = NULL, first_byte = NULL, data = x''
             WHERE id = ?"""
    for blob in store.blobs.select(condition, json.dumps([*devices]), since):
        store.database.run(sql, sha256().digest(), blob.id)


def leave_shared_objects(store: Store, since: int, progress: Progress) -> None:
    """Brings home the blobs whose object, written since a time, also holds some that are gone."""
    with store.reading():
        storage, moved = store.blobs.storage_to_read(), store.blobs.select("object NOT NULL")
    used = Counter[str | None]()
    for blob in moved:
        used[blob.object] += blob.size
    listed = storage.listing(OBJECTS)
    partly_used = [e.name for e in listed if 0 < used[e.name] < e.size and e.modified >= since]
    for done, name in enumerate(partly_used):
        progress("Leaving objects", done, len(partly_used))
        with store.reading():
            inside = store.blobs.select("object = ?", name)
            copies = [
                store.blobs.read_unchecked(blob) if blob.lost else store.blobs.get(blob.id)
                for blob in inside
            ]
        with store.database.writing():
            for blob, data in zip(inside, copies, strict=True):
                store.blobs.restore(blob, data)


def delete_copies(store: Store) -> None:
    """Deletes the caches, and the scratch folders that killed commands left."""
    store.summaries.clear()
    clear_abandoned(store.folder)
    scratch = store.folder.parent.glob(".verify-*")
    for folder in (*(store.folder / name for name in _COPIES), *scratch):
        shutil.rmtree(folder, ignore_errors=True)


def sync_removals(store: Store) -> None:
    """Keeps a power cut from bringing back any file that the store has removed."""
    folder = store.folder
    for each in (folder.parent, folder, *filter(Path.is_dir, (folder / name for name in FOLDERS))):
        sync_folder(each)
