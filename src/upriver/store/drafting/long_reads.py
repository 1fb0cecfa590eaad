"""Reads that take long, such as a backup, and that must not grow the log while they are suspended.

An ordinary snapshot holds checkpoints back for as long as its process exists. These read a private
view under a lease, as drafts do, and start over if the lease has lapsed.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TypeVar

import apsw

from upriver.model.errors import ConcurrentChangeError
from upriver.store.drafting.leases import Lease
from upriver.store.drafting.overlay import open_overlay
from upriver.store.drafting.staging import Staging
from upriver.store.store import Store

T = TypeVar("T")


def repeating(read: Callable[[], T]) -> T:
    """Calls a function that uses `long_reading`, and again whenever that has to start over."""
    while True:
        with suppress(ConcurrentChangeError):
            return read()


@contextmanager
def long_reading(store: Store) -> Iterator[None]:
    """Gives every read inside it one snapshot. Its end raises ConcurrentChangeError if it did not.

    A store that is write-protected, or has no room for the view, gets an ordinary snapshot.
    """
    database = store.database
    with database.translating_errors(), ExitStack() as stack:
        view = None
        if not (database.is_read_only or database.connection.in_transaction):
            with suppress(OSError, apsw.FullError):
                view = stack.enter_context(_leased_view(store))
        if view is None:
            stack.enter_context(store.reading())
        else:
            stack.callback(setattr, database, "connection", database.connection)
            database.connection = view
            stack.callback(store.slices.cache.release)
            stack.callback(setattr, store.chunks, "is_tail_stale", False)
            store.chunks.is_tail_stale = True
            store.follow_erasures()
        yield


@contextmanager
def _leased_view(store: Store) -> Iterator[apsw.Connection]:
    database = store.database
    with ExitStack() as stack:
        staging = stack.enter_context(closing(Staging(store.folder, is_kept=False)))
        stack.enter_context((lease := Lease(staging, database.path)).held())
        with database.reading():  # It waits for a checkpoint that has begun.
            lease.note_state()
        try:
            view = open_overlay(database.connection, staging.new_path(), lease.require_unbroken)
            stack.callback(view.close)
            view.execute("COMMIT; BEGIN")  # SQLite makes no backup of a writer's view.
            yield view
            lease.verify()
        except Exception:
            store.forget()  # What it has cached may be of no commit at all.
            database.deferred.forget()
            lease.verify()  # An error may be only a sign that the file has changed.
            raise
