"""Dates a replay's values as the original commits did, where erased records made them differ.

An erased reading once changed its neighbours' values, so the store wrote those again in commits
where the replay does not, and the other way round. Each commit still lists the ranges it changed.
"""

import numpy as np

from upriver.model.rows import Column, Rows
from upriver.model.spans import END, Span, union
from upriver.store import Store


def with_original_seams(store: Store, replay: Store, track: int, rows: Rows, since: int) -> Rows:
    """Splits and joins the lifetimes of a track's values at each commit from `since` on."""
    replayed = {c.id: c.changes for c in replay.history.notable_between(since - 1, END, -1)}
    times = np.unique(rows.time)
    last_written = np.zeros(len(times), np.int64)
    for commit in store.history.notable_between(since - 1, END, -1):
        original, again = commit.changes.get(track, []), replayed.get(commit.id, {}).get(track, [])
        if not (original or again):
            continue
        places, is_changed = times.searchsorted(rows.time), _inside(times, original)
        # Where the original changed nothing, the later value had stood there already.
        is_joined = (rows.from_commit == commit.id) & ~is_changed[places]
        begun = np.where(is_joined, last_written[places], rows.from_commit)
        lives_on = (rows.from_commit < commit.id) & (rows.to_commit > commit.id)
        is_split = lives_on & (is_changed & ~_inside(times, again))[places]
        ended = np.where(is_split, commit.id, rows.to_commit)
        stays = (rows.to_commit != commit.id) | is_changed[places]
        earlier = rows.replace(from_commit=begun, to_commit=ended)[stays]
        rows = Rows.concat([earlier, rows[is_split].replace(from_commit=commit.id)])
        last_written[is_changed] = commit.id
    return rows.in_time_order()


def _inside(times: Column, spans: list[Span]) -> Column:
    edges = np.array(union(spans), np.int64).ravel()
    is_inside: Column = edges.searchsorted(times, "right") % 2 == 1
    return is_inside
