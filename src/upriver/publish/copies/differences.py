"""What differs between two commits, a little at a time, from a place that the receiver keeps."""

from collections.abc import Callable, Sequence

import numpy as np

from upriver.engine.feed import Feed, Selects
from upriver.features.relay.protocol import Place
from upriver.model.readings import WITHDRAWN
from upriver.model.rows import Column, Rows
from upriver.model.spans import Span

Difference = Callable[[int, Span, Place], Rows]
"""What to send of a track's range, in time order. It may reach beyond the range."""

_COMMITS_AT_ONCE = 2000
_ROW_BYTES, _TRACK_BYTES = 40, 200  # roughly, as JSON


def next_changes(
    feed: Feed, place: Place, selects: Selects, difference: Difference, room: int
) -> tuple[list[tuple[int, Rows]], Place]:
    """Rows by track, of about `room` bytes, and the place after them. No time is divided."""
    if place.after == place.through:
        head = feed.store.history.head()
        place = Place(
            place.after, min(head, place.after + _COMMITS_AT_ONCE) if place.after else head
        )
        if place.after == place.through:
            return [], place
    found: list[tuple[int, Rows]] = []
    for track, span in sorted(feed.changed(place.after, place.through, selects)):
        if track < place.track:
            continue
        rows = difference(track, span, place)
        rows = rows.between(Span(place.time)) if track == place.track else rows
        if not len(rows):
            continue
        sizes = np.full(len(rows), _ROW_BYTES)
        if rows.has_text:
            sizes += [len(text or "") for text in rows.text]
        last = min(int(sizes.cumsum().searchsorted(room)), len(rows) - 1)
        place = place._replace(track=track, time=int(rows.time[last]) + 1)
        found.append((track, rows.between(Span(stop=place.time))))
        room -= int(sizes[: last + 1].sum()) + _TRACK_BYTES
        if room <= 0:
            return found, place
    return found, Place(place.through, place.through)


def updates(old: Rows, new: Rows, compared: Sequence[str], commit: int = 0) -> Rows:
    """All the rows of each time at which any is new or different, and `commit`'s withdrawals."""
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
    return Rows.concat([rows, Rows.of(gone, flag=WITHDRAWN, from_commit=commit)]).in_time_order()


def ordinals(times: Column) -> Column:
    """Counts the rows of each time, from 0."""
    if (times[1:] != times[:-1]).all():
        return np.zeros(len(times), np.int32)
    return (np.arange(len(times)) - times.searchsorted(times)).astype(np.int32)


def head_of(feed: Feed) -> tuple[int, int]:
    """The latest commit and its time."""
    head = feed.store.history.head()
    return head, feed.store.history.commit(head).time if head else 0


def has_been(feed: Feed, head: tuple[int, int]) -> bool:
    """False once a backup is restored, which gives the same numbers to other commits."""
    history, (number, time) = feed.store.history, head
    return not number or (number <= history.head() and history.commit(number).time == time)
