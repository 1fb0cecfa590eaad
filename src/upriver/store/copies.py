"""Copies of a store that a series of backups is made from, or that one has given back."""

import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from upriver.model.errors import StoreError
from upriver.store.blobs import LARGEST_INLINE, Blob, place_of
from upriver.store.store import DATABASE, Store

_OUTSIDE = "typeof(data) = 'null' AND lost IS NULL"


def outside_catalog(store: Store) -> list[Blob]:
    """Lists the blobs whose bytes are in files, or in storage."""
    return store.blobs.select(_OUTSIDE)


def link_copy(store: Store, folder: Path) -> None:
    """Copies the open snapshot's catalog to a folder on this disk, and links its files there."""
    store.chunks.catch_up()  # A copy of a damaged tail would pass for a sound one.
    store.copy_catalog_to(folder, derived=True)
    for blob in store.blobs.select(f"{_OUTSIDE} AND object IS NULL"):
        place = place_of(blob.kind, blob.id)
        (folder / place).parent.mkdir(exist_ok=True)
        try:
            os.link(store.folder / place, folder / place)
        except FileNotFoundError:
            pass  # That is an error only if an earlier backup does not have it.
        except OSError:  # The file system has no links.
            shutil.copyfile(store.folder / place, folder / place)


def check_catalog(copy: Store) -> None:
    """Raises if the database, or any blob that it holds, is damaged."""
    if (fault := copy.database.one("PRAGMA quick_check(1)")) != "ok":
        raise StoreError(f"{DATABASE} is damaged ({fault}); restore a backup")
    for blob in copy.blobs.select("typeof(data) != 'null' AND lost IS NULL"):
        copy.blobs.get(blob.id)


def bring_home(folder: Path) -> None:
    """Makes a restored store use its own files for the blobs that were in storage."""
    try:
        _bring_home(folder)
    except apsw.Error as error:
        raise StoreError(f"the backup's {DATABASE} cannot be restored ({error})") from error


def _bring_home(folder: Path) -> None:
    moved = "SELECT id, kind, size FROM blobs WHERE object NOT NULL AND lost IS NULL"
    with closing(apsw.Connection(str(folder / DATABASE))) as copy, copy:
        copy.execute("DELETE FROM storage")
        rows: list[Any] = copy.execute(moved).fetchall()
        for blob, kind, size in rows:
            path, data = folder / place_of(str(kind), blob), None
            if size <= LARGEST_INLINE:
                data = path.read_bytes()
                path.unlink()
            sql = "UPDATE blobs SET object = NULL, first_byte = NULL, data = ? WHERE id = ?"
            copy.execute(sql, (data, blob))
