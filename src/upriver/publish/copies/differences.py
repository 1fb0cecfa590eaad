"""Finds the rows that differ between two commits, and hands them out in parts of a given size."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import numpy as np

from upriver.engine.feed import Feed, Selects
from upriver.model.readings import WITHDRAWN
from upriver.model.rows import Column, Rows
from upriver.model.spans import BEGINNING, Span
from upriver.publish.copies.walk import Cursor, by_track, walk

Difference = Callable[[int, Span, Cursor], Rows]
"""What to send of a track's range, in time order. It may reach beyond the range."""

_COMMITS_AT_ONCE = 2000
_ROW_BYTES, _TRACK_BYTES = 40, 200  # roughly, as JSON


def next_changes(
    feed: Feed,
    cursor: Cursor,
    selects: Selects,
    difference: Difference,
    room: int,
    also: Callable[[int, int], Mapping[int, Span]] = lambda after, through: {},
) -> tuple[list[tuple[int, Rows]], Cursor]:
    """Returns about `room` bytes of rows, by track, and the cursor after them.

    The rows of one time are never divided. `also` gives ranges to look at besides the changed ones.
    """
    if cursor.after == cursor.through:
        head = feed.snapshot.number
        through = min(head, cursor.after + _COMMITS_AT_ONCE) if cursor.after else head
        cursor = Cursor(cursor.after, through)
        if cursor.after == through:
            return [], cursor
    # A difference may reach beyond its range, so the ranges before `cursor.time` are read too.
    start = cursor.track, BEGINNING
    commits = cursor.after, cursor.through
    windows = walk(feed, selects, *commits, by_track, start, also(*commits))
    found: list[tuple[int, Rows]] = []
    for track, span in chain.from_iterable(window.ranges for window in windows):
        rows = difference(track, span, cursor)
        if track == cursor.track:
            rows = rows.between(Span(cursor.time))
        if not len(rows):
            continue
        sizes = np.full(len(rows), _ROW_BYTES)
        if rows.has_text:
            sizes += [len(text or "") for text in rows.text]
        last = min(int(sizes.cumsum().searchsorted(room)), len(rows) - 1)
        cursor = cursor._replace(track=track, time=int(rows.time[last]) + 1)
        found.append((track, rows.between(Span(stop=cursor.time))))
        room -= int(sizes[: last + 1].sum()) + _TRACK_BYTES
        if room <= 0:
            return found, cursor
    return found, Cursor(cursor.through, cursor.through)


def updates(old: Rows, new: Rows, compared: Sequence[str], commit: int = 0) -> Rows:
    """Returns all the rows of each time that changed, and a withdrawal for each that is gone."""
    if not len(old):
        return new
    first = old.time.searchsorted(new.time)
    now = new.time.searchsorted(new.time, "right") - new.time.searchsorted(new.time)
    same = old.time.searchsorted(new.time, "right") - first == now
    counterparts = old[(first + ordinals(new.time))[same]]
    same[same.nonzero()] = ~counterparts.differs_from(new[same], compared)
    changed = new[np.isin(new.time, new.time[~same])]
    return with_withdrawals(changed, np.setdiff1d(old.time, new.time), commit)


def with_withdrawals(rows: Rows, gone: Column, commit: int = 0) -> Rows:
    """Adds a row flagged as withdrawn at each time in `gone`."""
    return Rows.concat([rows, Rows.of(gone, flag=WITHDRAWN, from_commit=commit)]).in_time_order()


def ordinals(times: Column) -> Column:
    """Counts the rows of each time, from 0."""
    if (times[1:] != times[:-1]).all():
        return np.zeros(len(times), np.int32)
    return (np.arange(len(times)) - times.searchsorted(times)).astype(np.int32)


def head_of(feed: Feed) -> tuple[int, int]:
    """Returns the latest commit and its time."""
    snapshot = feed.snapshot
    head = snapshot.number
    return head, snapshot.commit(head).time if head else 0


def is_in_history(feed: Feed, head: tuple[int, int]) -> bool:
    """Tells whether the workspace has a commit with this number and time.

    Once a backup is restored, the same numbers go to other commits.
    """
    snapshot, (number, time) = feed.snapshot, head
    return not number or (number <= snapshot.number and snapshot.commit(number).time == time)
