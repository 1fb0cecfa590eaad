"""Results that are kept with the commit that they were found at, and what has changed since.

A memo lies among the summaries, and is a cache like them: without it, only speed changes.
"""

from typing import Any, NamedTuple

import numpy as np

from upriver.correct.missing_codes import are_codes
from upriver.engine.snapshot import Snapshot
from upriver.model.bundles import Bundle
from upriver.model.rows import Column
from upriver.model.spans import BEGINNING, END
from upriver.store.rows.ends import Ends

_COMMITS_AT_ONCE = 500


class CommitStamp(NamedTuple):
    """A commit. Its time tells it from one with the same number in a restored or another store."""

    number: int
    time: int

    @classmethod
    def of(cls, snapshot: Snapshot) -> "CommitStamp":
        number = snapshot.number
        return cls(number, number and snapshot.commit_time(number))


def load_memo(snapshot: Snapshot, name: object) -> tuple[CommitStamp, Any] | None:
    """Returns what was saved under a name, and at which commit."""
    found = snapshot._store.summaries.load_memo(name)
    return (CommitStamp(*found[0]), found[1]) if found else None


def save_memo(snapshot: Snapshot, name: object, content: Any) -> None:
    """Saves any JSON, if the disk allows it."""
    snapshot._store.summaries.save_memo(name, [CommitStamp.of(snapshot), content])


def changed_since(snapshot: Snapshot, stamp: CommitStamp, most: int) -> dict[int, int] | None:
    """Finds the tracks that later commits changed, each with the time from which ticks did so.

    That is `BEGINNING` if anything but a tick did. Returns None if the commit is not of this
    history, or if an erasure or more than `most` commits came after it.
    """
    store, head = snapshot._store, snapshot.number
    if not 0 < stamp.number <= head <= stamp.number + most:
        return None
    if snapshot.commit_time(stamp.number) != stamp.time or store.erasures.latest() > stamp.number:
        return None
    changed: dict[int, int] = {}
    for after in range(stamp.number, head, _COMMITS_AT_ONCE):
        for commit in store.history.commits(after, min(after + _COMMITS_AT_ONCE, head)):
            is_live = commit.is_live
            for track, spans in commit.changes.items():
                start = min(spans).start if is_live else BEGINNING
                changed[track] = min(start, changed.get(track, END))
    return changed | {track: BEGINNING for track, _ in store.losses.between(stamp.number, head)}


def appended_values(
    snapshot: Snapshot, tracks: Column, since: Column, lasts: Column, after_commit: int
) -> Bundle:
    """Reads, for many tracks at once, the values that later commits added after their last times.

    It leaves out a track that has many, that got a missing-value code, or that also got a reading
    between its time in `since` and its last. The tracks are distinct and rising.
    """
    store = snapshot._store

    def is_later(bundle: Bundle) -> Column:
        return ~bundle.before(lasts[tracks.searchsorted(bundle.tracks)] + 1)

    readings, left_out = Ends(store.database, store.chunks, "decoded").read(tracks, since)
    values, long = Ends(store.database, store.chunks, "corrected").read(tracks, since)
    if len(readings):
        is_odd = ~is_later(readings) | are_codes(readings.rows)
        is_odd &= readings.rows.from_commit > after_commit
        left_out += readings.tracks[readings.count_each(is_odd) > 0].tolist()
        readings = readings.where(is_later(readings))
    if len(values):
        values = values.where(is_later(values))
    # Where no rule is in force, the readings are the values.
    parts = (values, readings.only(~np.isin(readings.tracks, values.tracks)))
    return Bundle.merged([part for part in parts if len(part)]).without(left_out + long)
