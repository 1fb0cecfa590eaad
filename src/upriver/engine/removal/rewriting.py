"""Drops superseded rows from chunks, one chunk at a time.

Each is read and encoded on a snapshot. A brief write then puts it in the old one's place, with
the record of what was lost, so the work may be killed at any point and begun again.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from upriver.engine import levels
from upriver.model.bundles import Bundle
from upriver.model.progress import Progress
from upriver.model.readings import LEVELS, Level
from upriver.model.rows import Column, Rows
from upriver.model.spans import END
from upriver.store import Store
from upriver.store.removal.losses import Cause, Loss, Withdrawals

_CHUNKS_A_SWEEP = 16


class RowFilter(ABC):
    """A choice of superseded rows to drop."""

    cause: Cause
    # Each row that it drops was withdrawn after the first of these commits, and by the second.
    withdrawn_between: tuple[int, int]
    readable: list[int]  # rising commits whose traces must stay the same; the last stands for all
    skipped_chunks: Collection[int] = ()  # of which it is known to keep no row

    @abstractmethod
    def drops(self, level: Level, track: int, rows: Rows) -> Column:
        """Tells which of a track's rows to drop."""

    @abstractmethod
    def leaves_gaps(self, level: Level, dropped: Rows, first_left: Column) -> Column:
        """Tells which dropped rows make their commits unreadable there.

        `first_left` has, for each, the first commit of any row that stays at its time.
        """


class _Record(NamedTuple):
    loss: Loss
    former_times: Column
    withdrawals: Withdrawals | None = None
    erased: Rows | None = None  # values, which a replay cannot know of


def chunks_with_history(store: Store, level: Level, after: int, through: int) -> list[int]:
    """Lists the readable chunks that may have rows which were withdrawn in a range of commits."""
    sql = """SELECT DISTINCT blob FROM pieces JOIN blobs ON blob = blobs.id
             WHERE level = ? AND live_rows < rows AND to_commit > ? AND from_commit < ?
             AND lost IS NULL ORDER BY blob"""
    return [blob for (blob,) in store.database.rows(sql, level, after, through)]


def histories(
    store: Store, level: Level, after: int, through: int, progress: Progress
) -> Iterator[tuple[Bundle, int]]:
    """Yields the rows of those chunks, each with its size, and then the tail's with none."""
    chunks = chunks_with_history(store, level, after, through)
    for done, blob in enumerate(chunks):
        progress("Reading history", done, len(chunks))
        [about] = store.blobs.select("id = ?", blob)
        yield store.slices.bundled(store.slices.in_chunk(blob)), about.size
    for bundle in store.chunks.tail.bundles(level):
        yield bundle, 0


def dropped_from(bundle: Bundle, level: Level, chosen: RowFilter) -> Column:
    masks = (chosen.drops(level, track, rows) for track, rows in bundle)
    return np.concatenate([np.zeros(0, np.bool_), *masks])


def drop_rows(store: Store, level: Level, chosen: RowFilter, progress: Progress) -> int:
    """Drops rows from every chunk of a level, and returns how many. The tail must have none."""
    seen, total = set[int](), 0
    # Compaction may meanwhile move the rows of one chunk into another.
    while True:
        with store.reading():
            found = chunks_with_history(store, level, *chosen.withdrawn_between)
        if not (waiting := [blob for blob in found if blob not in seen]):
            return total
        for done, blob in enumerate(waiting):
            progress("Dropping rows", done, len(waiting))
            while (outcome := _rewrite(store, level, blob, chosen)) is None:
                pass
            total += outcome.dropped
            seen |= {blob, outcome.chunk}
            if done % _CHUNKS_A_SWEEP == 0 and store.blobs.files_changed:
                store.blobs.sweep()


class _Rewritten(NamedTuple):
    dropped: int
    chunk: int  # that has the other rows


def _rewrite(store: Store, level: Level, blob: int, chosen: RowFilter) -> _Rewritten | None:
    """Rewrites one chunk. Returns None if another writer changed it meanwhile."""
    with store.reading():
        found = store.blobs.select("id = ? AND lost IS NULL", blob)
        if not (found and (slices := store.slices.in_chunk(blob))):
            return _Rewritten(0, blob)
        store.blobs.get(blob)  # Or damage would pass into a chunk whose checksum is right.
        bundle = store.slices.bundled(slices)
        if not (dropped := dropped_from(bundle, level, chosen)).any():
            return _Rewritten(0, blob)
        records = [
            record
            for track, rows in bundle.where(dropped)
            for record in _records(store, level, track, rows, chosen)
        ]
        chunk = store.slices.encode([bundle.where(~dropped)], final=found[0].is_final)
    with store.database.writing(chosen.cause):
        if store.slices.in_chunk(blob) != slices:
            return None
        written = store.slices.add(level, chunk) if chunk else blob
        store.slices.drop_chunk(blob)
        for record in records:
            store.losses.add(*record)
    return _Rewritten(int(dropped.sum()), written)


def _records(
    store: Store, level: Level, track: int, dropped: Rows, chosen: RowFilter
) -> Iterator[_Record]:
    """Yields what must be remembered of a track's dropped rows, for readers and publishers."""
    for window in levels.windows(store, [track], dropped.span):
        if not len(rows := dropped.between(window)):
            continue
        left = _rows_left(store, track, rows, chosen)
        times = _distinct(rows.time)
        present = left.time[left.to_commit == END]
        former = times[np.append(present, END)[present.searchsorted(times)] != times]
        commit = int(rows.to_commit.max())
        loss = Loss(track, rows.span, commit, commit, chosen.cause)
        gaps = rows[chosen.leaves_gaps(level, rows, _first_commits(left, rows.time))]
        if len(gaps) == len(rows):
            loss = loss._replace(since=int(rows.from_commit.min()))
        elif len(gaps):
            commits = int(gaps.to_commit.max()), int(gaps.from_commit.min())
            yield _Record(Loss(track, gaps.span, *commits, chosen.cause), former[:0])
        erased = rows if (chosen.cause, level) == ("erase", "corrected") else None
        yield _Record(loss, former, _withdrawals(rows, left, chosen.readable), erased)


def _rows_left(store: Store, track: int, dropped: Rows, chosen: RowFilter) -> Rows:
    """Returns the times and commits of the rows that stay among some dropped ones."""
    parts, lost = [], store.blobs.lost()
    for level in LEVELS:
        rows = store.chunks.history(level, track, dropped.span, {*chosen.skipped_chunks, *lost})
        kept = ~chosen.drops(level, track, rows)
        commits = {name: rows.columns[name] for name in ("from_commit", "to_commit")}
        parts.append(Rows.of(rows.time, **commits)[kept])
    return Rows.concat(parts).in_time_order()


def _first_commits(rows: Rows, times: Column) -> Column:
    """Returns the first commit that added any of the rows at each time, or else END."""
    if not len(rows):
        return np.full(len(times), END)
    starts = np.flatnonzero(np.append(True, rows.time[1:] != rows.time[:-1]))
    known, firsts = rows.time[starts], np.minimum.reduceat(rows.from_commit, starts)
    places = np.minimum(known.searchsorted(times), len(known) - 1)
    return np.where(known[places] == times, firsts[places], END)


def _withdrawals(dropped: Rows, left: Rows, readable: list[int]) -> Withdrawals | None:
    """Finds where the last change, which a trace names, was to withdraw a dropped row."""
    if not len(known := _distinct(left.time)):
        return None
    places = np.minimum(known.searchsorted(dropped.time), len(known) - 1)
    is_known, places_left = known[places] == dropped.time, known.searchsorted(left.time)
    found = []
    for commit in readable:
        added, withdrawn = np.zeros((2, len(known)), np.int64)
        np.maximum.at(added, places_left, left.from_commit * (left.from_commit <= commit))
        ended = np.where(is_known & (dropped.to_commit <= commit), dropped.to_commit, 0)
        np.maximum.at(withdrawn, places, ended)
        withdrawn[withdrawn <= added] = 0
        edges = np.flatnonzero(np.diff(withdrawn, prepend=-1, append=-1))
        starts, stops = edges[:-1], edges[1:]
        runs = np.array([known[starts], known[stops - 1] + 1, withdrawn[starts]])
        found.append(runs[:, withdrawn[starts] > 0])
    runs = np.unique(np.concatenate(found, axis=1), axis=1)
    return Withdrawals(*runs) if runs.size else None


def _distinct(times: Column) -> Column:
    """Returns each of some sorted times once."""
    return np.append(times[:1], times[1:][times[1:] != times[:-1]])
