"""A summary is a table: NumPy columns of one length, with a row for each entry.

An entry sums up some consecutive rows of a track. Every table has the columns `time`, of each
entry's first row and in order, and `rows`, which counts them. A run of entries is given by
`firsts`, the index at which each run begins.
"""

from collections.abc import Iterable

import numpy as np

from upriver.model.rows import Column
from upriver.model.spans import Span

Table = dict[str, Column]


def size(table: Table) -> int:
    return len(table["time"]) if table else 0


def take(table: Table, entries: slice | Column) -> Table:
    return {name: column[entries] for name, column in table.items()}


def between(table: Table, span: Span) -> Table:
    return table and take(table, slice(*table["time"].searchsorted(span)))


def concat(tables: Iterable[Table]) -> Table:
    """Joins tables end to end. Without any entries, the result has no columns either."""
    parts = [*filter(size, tables)]
    if len(parts) < 2:
        return parts[0] if parts else {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def firsts_of(keys: Column, *more: Column) -> Column:
    """Returns where each run of equal keys begins. With several columns, all must be equal."""
    is_first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    for column in more:
        is_first[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_first)


def distinct(ordered: Column) -> Column:
    """Drops the repeats from a sorted column, far quicker than `np.unique` would."""
    return ordered[firsts_of(ordered)]


def lasts_of(firsts: Column, entries: int) -> Column:
    return np.append(firsts[1:] - 1, entries - 1)


def spread(values: Column, firsts: Column, entries: int) -> Column:
    """Gives each entry the value of its run."""
    return np.repeat(values, np.diff(firsts, append=entries))


def first_where(is_wanted: Column, firsts: Column) -> Column:
    """Returns each run's first wanted entry, or its first of all if none is wanted."""
    wanted = np.append(np.flatnonzero(is_wanted), len(is_wanted))
    found = wanted[wanted.searchsorted(firsts)]
    return np.where(found <= lasts_of(firsts, len(is_wanted)), found, firsts)


def last_where(is_wanted: Column, firsts: Column) -> Column:
    """Returns each run's last wanted entry, or its first of all if none is wanted."""
    wanted = np.append(-1, np.flatnonzero(is_wanted))
    found = wanted[wanted.searchsorted(lasts_of(firsts, len(is_wanted)), "right") - 1]
    return np.where(found >= firsts, found, firsts)


def first_extreme(extreme: np.ufunc, values: Column, firsts: Column) -> Column:
    """Returns each run's first entry that has its `np.fmin` or its `np.fmax`."""
    reached = spread(extreme.reduceat(values, firsts), firsts, len(values))
    return first_where(values == reached, firsts)
