"""Statistics of the rows that lead up to each row.

Windows are put together from blocks of 1, 2, 4... rows, counted back from the row itself. Unlike
a running sum, that gives the same bits wherever a batch happens to start.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upriver.correct.samples import Floats, Indices

Statistic = tuple[Floats, ...]
Combine = Callable[[Statistic, Statistic], Statistic]


def fold(singles: Statistic, lengths: Indices | int, combine: Combine) -> Statistic:
    """Combines each row's `lengths` last rows, itself included. Near the start there are fewer."""
    rows = len(singles[0])
    lengths = np.minimum(lengths, np.arange(1, rows + 1))
    result = tuple(column.copy() for column in singles)
    remaining = lengths - 1
    ends = np.arange(rows) - 1
    blocks, size = singles, 1
    while size <= remaining.max(initial=0):
        taking = np.flatnonzero(remaining & size)
        earlier = tuple(column[ends[taking]] for column in blocks)
        merged = combine(earlier, tuple(column[taking] for column in result))
        for column, part in zip(result, merged, strict=True):
            column[taking] = part
        ends[taking] -= size
        doubled = combine(
            tuple(column[:-size] for column in blocks), tuple(column[size:] for column in blocks)
        )
        blocks = tuple(
            np.concatenate([column[:size], part])
            for column, part in zip(blocks, doubled, strict=True)
        )
        size *= 2
    return result


def spread(value: Floats, lengths: Indices | int) -> Floats:
    """Returns each window's largest value minus its smallest, ignoring missing values."""
    if isinstance(lengths, int):
        return np.asarray(running(np.fmax, value, lengths) - running(np.fmin, value, lengths))
    high, low = fold(
        (value, value), lengths, lambda a, b: (np.fmax(a[0], b[0]), np.fmin(a[1], b[1]))
    )
    return high - low


def present(value: Floats, lengths: Indices | int) -> Indices:
    """Counts each window's values that are not missing."""
    total = np.concatenate([[0], np.cumsum(~np.isnan(value))])
    if isinstance(lengths, int):
        counts = total[1:].copy()
        counts[lengths:] -= total[1 : max(len(total) - lengths, 1)]
        return counts
    return np.asarray(total[1:] - total[np.arange(1, len(total)) - lengths])


def deviation(value: Floats, lengths: Indices) -> Floats:
    """Returns each window's population standard deviation, ignoring missing values."""

    def merge(a: Statistic, b: Statistic) -> Statistic:
        count = a[0] + b[0]
        share, step = b[0] / np.maximum(count, 1), b[1] - a[1]
        return count, a[1] + step * share, a[2] + b[2] + step * step * a[0] * share

    singles = (~np.isnan(value) * 1.0, np.nan_to_num(value), np.zeros(len(value)))
    count, _, squares = fold(singles, lengths, merge)
    return np.sqrt(squares / count)


def running(pick: np.ufunc, value: NDArray[Any], length: int) -> NDArray[Any]:
    """Returns the extreme that `pick` chooses from each row's last `length` rows."""
    # Blocks may overlap for an extreme, so windows of one length need no gathering.
    result, covered = value, 1
    while covered < min(length, len(value)):
        shift = min(covered, length - covered)
        wider = np.empty_like(result)
        wider[:shift] = result[:shift]
        pick(result[shift:], result[:-shift], out=wider[shift:])
        result, covered = wider, covered + shift
    return result
