"""Drops the rows that no commit from some point on, and no cited commit, can see."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from upriver.engine.engine import Engine
from upriver.engine.removal.rewriting import RowFilter, drop_rows, dropped_from, histories
from upriver.engine.transaction import Transaction
from upriver.model.approvals import APPROVAL
from upriver.model.commits import Citation
from upriver.model.errors import InputError
from upriver.model.readings import LEVELS, Level
from upriver.model.rows import Column, Rows
from upriver.store import Store
from upriver.store.remote.unused_objects import UnusedObjects as UnusedObjects
from upriver.store.remote.unused_objects import delete_unused
from upriver.store.removal.prunings import Horizon as Horizon
from upriver.store.removal.shrinking import remove_leftovers, shrink_database


class Dropped(NamedTuple):
    """What a prune takes away."""

    rows: int
    size: int  # in bytes; of a preview, an estimate
    is_finished: bool = True  # If not, a reader still needs the old files.


def horizon_of(transaction: Transaction, before: int, cited: Iterable[Citation]) -> Horizon:
    """Returns what is readable after pruning before a commit. What has gone cannot come back."""
    now = transaction._store.prunings.horizon()
    first = max(before, now.first)
    kept = {each.commit for each in cited if 0 < each.commit < first and now.has(each.commit)}
    return Horizon(first, tuple(sorted(kept)))


def cited_by_approvals(transaction: Transaction) -> list[Citation]:
    """Lists the commits that approved earlier values. A period across two is read as of those."""
    late = sorted(transaction._store.approvals.given_late())
    return [Citation(APPROVAL, f"{rule} (commit {commit})", commit) for rule, commit in late]


def record(transaction: Transaction, horizon: Horizon) -> bool:
    """Makes the commits before a horizon unreadable. Returns False if they already are."""
    prunings = transaction._store.prunings
    if is_new := horizon != prunings.horizon() and horizon.first > 1:
        prunings.add(transaction.id, horizon)
    return is_new


def estimate(engine: Engine, horizon: Horizon) -> Dropped:
    """Counts the rows that `carry_out` would drop for a horizon."""
    store, rows, size = engine._store, 0, 0.0
    with store.reading():
        unreadable = _Unreadable(store, horizon)
        for level in LEVELS:
            for bundle, chunk_size in histories(store, level, 0, horizon.first, engine.progress):
                count = int(dropped_from(bundle, level, unreadable).sum())
                rows += count
                size += count and chunk_size * count / len(bundle)
        size += store.database.free_bytes()
    return Dropped(rows, round(size))


def carry_out(engine: Engine) -> Dropped:
    """Drops the rows behind the recorded horizon, and gives their room back."""
    store = engine._store
    with store.reading():
        before = _total_bytes(store)
    store.flush()
    with store.reading():
        unreadable = _Unreadable(store, store.prunings.horizon())
    rows = sum(drop_rows(store, level, unreadable, engine.progress) for level in LEVELS)
    store.summaries.clear()
    shrink_database(store, engine.progress)
    is_finished = remove_leftovers(store)
    with store.reading():
        return Dropped(rows, max(before - _total_bytes(store), 0), is_finished)


def delete_objects(
    engine: Engine, grace: int, forget: Collection[str], *, dry_run: bool
) -> UnusedObjects:
    """Deletes the objects in storage that nothing has needed for `grace` nanoseconds."""
    store, progress = engine._store, engine.progress
    with store.reading():
        if not (store.blobs.moved_to() or store.blobs.storage()):
            raise InputError("this workspace has no [storage], so it has no objects to delete")
    return delete_unused(
        store.database, store.blobs, grace=grace, forget=forget, dry_run=dry_run, progress=progress
    )


class _Unreadable(RowFilter):
    """The rows that only pruned commits saw."""

    cause = "prune"

    def __init__(self, store: Store, horizon: Horizon) -> None:
        self._horizon = horizon
        self.withdrawn_between, self.readable = (0, horizon.first), [*horizon.kept, horizon.first]
        sql = "SELECT blob, min(from_commit), max(to_commit) FROM pieces GROUP BY blob"
        blobs, added, withdrawn = np.array(store.database.rows(sql), np.int64).reshape(-1, 3).T
        lifetimes = Rows.of(blobs, from_commit=added, to_commit=withdrawn)
        self.skipped_chunks = blobs[horizon.drops(lifetimes)].tolist()

    def drops(self, level: Level, track: int, rows: Rows) -> Column:
        return self._horizon.drops(rows)

    def leaves_gaps(self, level: Level, dropped: Rows, first_left: Column) -> Column:
        return np.ones(len(dropped), np.bool_)


def _total_bytes(store: Store) -> int:
    return store.database.total_bytes() + store.blobs.file_bytes() + store.blobs.moved_bytes()
