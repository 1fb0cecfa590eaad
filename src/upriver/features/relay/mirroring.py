"""Finds the rows that bring the shore's copy of a track, thinned or whole, up to date."""

from collections.abc import Sequence

import numpy as np

from upriver.engine.feed import Feed
from upriver.model.readings import Repeats
from upriver.model.rows import NO_ROWS, Column, Rows
from upriver.model.spans import ALWAYS, END, Span, without
from upriver.publish.copies.differences import updates, with_withdrawals
from upriver.publish.copies.walk import Cursor

_COMPARED = ("value", "text", "flag", "note")


def thinned(rows: Rows, every: int) -> Rows:
    """Keeps the first row of each interval. Intervals count from 1970, whatever the batches."""
    return rows[np.unique(rows.time // every, return_index=True)[1]] if every else rows


def changed_rows(feed: Feed, every: int, track: int, span: Span, place: Cursor) -> Rows:
    """Returns the rows that update a copy which matches commit `place.after`."""
    span = _whole_intervals(span, every)
    if feed.repaired_spans(track, span, place.after, place.through):
        return all_rows(feed, every, [every], track, span, place)
    old, new = (
        thinned(feed.values(track, span, commit), every) if commit else NO_ROWS
        for commit in (place.after, place.through)
    )
    return updates(old, new, _COMPARED).only(_known(feed, every, track, span, place))


def all_rows(
    feed: Feed, every: int, intervals: Sequence[int], track: int, span: Span, place: Cursor
) -> Rows:
    """Returns the rows that replace a copy of unknown age, thinned to any of `intervals`."""
    span = _whole_intervals(span, every)
    new = thinned(feed.values(track, span, place.through), every)
    ever = feed.all_versions(track, span, place.through)
    sent = np.concatenate([_ever_first(ever, interval) for interval in intervals])
    rows = with_withdrawals(new, np.setdiff1d(sent, new.time))
    return rows.only(_known(feed, every, track, span, place))


def _known(feed: Feed, every: int, track: int, span: Span, place: Cursor) -> list[Span]:
    """Returns the parts of a range in which no interval has lost values."""
    withheld = feed.lost_spans(track, span, place.through)
    return without([span], (_whole_intervals(part, every) for part in withheld))


def _ever_first(history: Rows, every: int) -> Column:
    """Returns the times that may once have been the first of their interval."""
    may_be_withdrawn = np.isin(history.repeats, (Repeats.REPLACED, Repeats.REVISED))
    standing = history[(history.to_commit == END) & ~may_be_withdrawn]
    if not (every and len(standing)):
        return history.time
    firsts = thinned(standing[np.lexsort((standing.from_commit, standing.time))], every)
    before = firsts[np.maximum(firsts.time.searchsorted(history.time) - 1, 0)]
    is_hidden = (
        (before.time < history.time)
        & (before.time // every == history.time // every)
        & (before.from_commit <= history.from_commit)
    )
    return history[~is_hidden].time


def _whole_intervals(span: Span, every: int) -> Span:
    if not every:
        return span
    return Span(span.start // every * every, -(-span.stop // every) * every).clip(ALWAYS)
