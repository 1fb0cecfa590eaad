"""Gives the room of deleted data back to the file system."""

import logging
import time
from contextlib import suppress
from itertools import count

from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.store.store import Store

log = logging.getLogger(__name__)

READERS_SECONDS = 30  # the longest wait for readers of an older snapshot

_PAGES_AT_ONCE = 2000
_PAUSE_SECONDS = 0.02  # in which a waiting writer gets its turn
_PATIENCE_SECONDS = 0.25
_TRIES_BEFORE_NOTICE = 3
_INCREMENTAL = 2  # as `auto_vacuum` gives it
_FREE_SHARE = 0.02  # Less of the database is not worth writing all of it again.


def make_shrinkable(store: Store) -> None:
    """Writes afresh a database that 0.1.0 made, during its upgrade. No prune then has to."""
    database = store.database
    if database.connection.pragma("auto_vacuum") != _INCREMENTAL:
        with suppress(StoreError):  # A disk without room for it must not stop the upgrade.
            database.vacuum("upgrade")


def shrink_database(store: Store, progress: Progress) -> None:
    """Moves the database's last pages into its free ones, a few at a time.

    One that 0.1.0 made cannot do that, if its upgrade had no room to write it afresh.
    """
    database = store.database
    with database.reading():
        free, pages = map(database.connection.pragma, ("freelist_count", "page_count"))
        is_incremental = database.connection.pragma("auto_vacuum") == _INCREMENTAL
    if not is_incremental:
        if free > _FREE_SHARE * pages:
            progress("Writing the catalog afresh", 0, 0)
            database.vacuum("prune")
        return
    for done in range(0, free, _PAGES_AT_ONCE):
        progress("Shrinking the catalog", done, free)
        with database.writing("prune"):
            database.rows(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
        time.sleep(_PAUSE_SECONDS)


def remove_leftovers(store: Store) -> bool:
    """Removes replaced files and empties the write-ahead log, once no reader needs them.

    Returns False if one still does after a while.
    """
    deadline = time.monotonic() + READERS_SECONDS
    tries = count(1)
    while not (
        store.blobs.sweep(_PATIENCE_SECONDS)
        and store.database.readers_are_current(_PATIENCE_SECONDS)
    ):
        if time.monotonic() > deadline:
            return False
        if next(tries) == _TRIES_BEFORE_NOTICE:
            log.warning("waiting up to %d s for another program to finish reading", READERS_SECONDS)
        time.sleep(2 * _PATIENCE_SECONDS)
    return True
