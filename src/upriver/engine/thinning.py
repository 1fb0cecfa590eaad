"""Few rows that draw the same picture as many, and the silences between them."""

import numpy as np

from upriver.model.rows import Column
from upriver.model.spans import Span
from upriver.model.times import SECOND

_GAP = 1.5  # times the usual interval, so that one missing row is a gap and jitter is not
_SHORTEST_GAP = 10 * SECOND
_SAMPLED_STEPS = 2000
_NEIGHBOURS = np.arange(1, 6)


def bucket_edges(span: Span, buckets: int) -> Column:
    """Divides a range into equal buckets, and returns where each begins."""
    width = span.stop - span.start
    return np.array([span.start + width * n // buckets for n in range(buckets)], np.int64)


def bucket_starts(time: Column, edges: Column) -> Column:
    """Returns the first row of each bucket that has any."""
    starts = np.unique(np.append(0, time.searchsorted(edges)))
    return starts[starts < len(time)]


def first_in_each(rows: Column, starts: Column) -> Column:
    """Returns the first of some row numbers, which are in order, in each bucket."""
    places = np.unique(rows.searchsorted(starts))
    return rows[places[places < len(rows)]]


def extremes(values: Column, starts: Column) -> Column:
    """Returns the rows that are first, lowest, highest or last in their bucket."""
    counts = np.diff(starts, append=len(values))
    chosen = [starts, starts + counts - 1]
    for extreme in (np.fmin, np.fmax):
        is_extreme = values == np.repeat(extreme.reduceat(values, starts), counts)
        chosen.append(first_in_each(np.flatnonzero(is_extreme), starts))
    return np.unique(np.concatenate(chosen))


def usual_step(steps: Column) -> float:
    """Returns the median time between rows, of a sample if there are many.

    Repeated times do not count.
    """
    sample = steps[:: len(steps) // _SAMPLED_STEPS + 1]
    if not sample.all():
        steps = steps[steps > 0]
        sample = steps[:: len(steps) // _SAMPLED_STEPS + 1]
    return float(np.sort(sample)[(len(sample) - 1) // 2]) if len(sample) else 0.0


def gaps(time: Column) -> Column:
    """Returns the time before and after each silence, as two columns.

    A silence is long beside the steps on both sides, so a logger set to a slower rate has none.
    """
    steps = np.diff(time)
    long = np.flatnonzero(steps > int(max(_GAP * usual_step(steps), _SHORTEST_GAP)))
    for side in (-_NEIGHBOURS, _NEIGHBOURS) if len(long) else ():
        around = long[:, None] + side
        nearby = np.where((around >= 0) & (around < len(steps)), steps.take(around, mode="clip"), 0)
        long = long[steps[long] > _GAP * np.median(nearby, axis=1)]
    return np.column_stack([time[long], time[long + 1]])
