"""Few rows that draw the same picture as many."""

import numpy as np

from upriver.engine.summaries.tables import distinct, first_extreme, lasts_of
from upriver.model.rows import Column
from upriver.model.spans import Span

_SAMPLED_STEPS = 2000


def bucket_edges(span: Span, buckets: int) -> Column:
    """Divides a range into equal buckets, and returns where each begins."""
    width = span.stop - span.start
    return np.array([span.start + width * n // buckets for n in range(buckets)], np.int64)


def bucket_starts(time: Column, edges: Column) -> Column:
    """Returns the first row of each bucket that has any."""
    starts = distinct(np.append(0, time.searchsorted(edges)))
    return starts[starts < len(time)]


def first_in_each(rows: Column, starts: Column) -> Column:
    """Returns the first of some row numbers, which are in order, in each bucket."""
    places = distinct(rows.searchsorted(starts))
    return rows[places[places < len(rows)]]


def extremes(values: Column, starts: Column) -> Column:
    """Returns the rows that are first, lowest, highest or last in their bucket."""
    is_chosen = np.zeros(len(values), np.bool_)
    is_chosen[starts] = is_chosen[lasts_of(starts, len(values))] = True
    for extreme in (np.fmin, np.fmax):
        is_chosen[first_extreme(extreme, values, starts)] = True
    return np.flatnonzero(is_chosen)


def usual_step(steps: Column) -> float:
    """Returns the median time between rows, of a sample if there are many.

    Repeated times do not count.
    """
    sample = steps[:: len(steps) // _SAMPLED_STEPS + 1]
    if not sample.all():
        steps = steps[steps > 0]
        sample = steps[:: len(steps) // _SAMPLED_STEPS + 1]
    return float(np.sort(sample)[(len(sample) - 1) // 2]) if len(sample) else 0.0
