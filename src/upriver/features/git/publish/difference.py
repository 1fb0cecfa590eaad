"""Compares two versions of a table, ignoring how they are written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.correct.edit import BLANK
from upriver.correct.samples import Booleans
from upriver.decode.table.dates import read_stamps
from upriver.features.git.publish.edits.rounding import Rounding, is_rounding
from upriver.features.git.publish.sheet import Cells, DataSheet, cells_of, collapsed, numbers_of
from upriver.model.times import MINUTE

CellKey = tuple[int, str]  # a time and a column


class CellChange(NamedTuple):
    """What a column held at one time, before and after."""

    before: Cells
    after: Cells

    @property
    def lengthens(self) -> bool:
        """Whether it may only put back digits that a spreadsheet had rounded away."""
        return is_rounding(self.before[0], self.after[0])


@dataclass
class SheetDifference:
    """The changed cells, the times of added and deleted rows, and the dropped columns."""

    cells: dict[CellKey, CellChange] = field(default_factory=dict)  # in rows that both have
    added: set[int] = field(default_factory=set)
    deleted: set[int] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)  # columns that had values

    def __bool__(self) -> bool:
        return bool(self.cells or self.added or self.deleted or self.dropped)

    @property
    def times(self) -> set[int]:
        return {time for time, _ in self.cells} | self.added | self.deleted

    def is_within(self, other: "SheetDifference") -> bool:
        """Tells whether `other` touches every cell, row and column that this does."""
        return (
            self.cells.keys() <= other.cells.keys()
            and self.added <= other.added
            and self.deleted <= other.deleted
            and self.dropped <= other.dropped
        )


def difference(
    old: DataSheet, new: DataSheet, *, excerpt: bool = False, exact: bool = False
) -> SheetDifference:
    """Compares two versions. Rounding is no difference, unless `exact`.

    An `excerpt` need not have all the rows that `old` has at one time.
    """
    found = SheetDifference(
        added=set(np.setdiff1d(new.times, old.times).tolist()),
        deleted=set(np.setdiff1d(old.times, new.times).tolist()),
        dropped={n for n, cells in old.columns.items() if n not in new.columns and cells.count()},
    )
    shared, old_rows, new_rows = np.intersect1d(old.times, new.times, return_indices=True)
    is_single = ~np.isin(shared, np.union1d(old.repeated(), new.repeated()))
    groups = [
        (
            time,
            range(*old.times.searchsorted([time, time + 1])),
            range(*new.times.searchsorted([time, time + 1])),
        )
        for time in shared[~is_single].tolist()
    ]
    # Where a time has several rows, each old one is compared with each new one.
    pairs = [pair for _, theirs, ours in groups for pair in product(theirs, ours)]
    old_extra, new_extra = np.array(pairs, np.intp).reshape(-1, 2).T
    before = old.take(np.concatenate([old_rows[is_single], old_extra]))
    after = new.take(np.concatenate([new_rows[is_single], new_extra]))
    singles, changed = int(is_single.sum()), _changed(before, after, exact)

    for name, differs in changed.items():
        rows = np.flatnonzero(differs[:singles])
        was, now = (cells_of(sheet.column(name).gather(rows)) for sheet in (before, after))
        for time, a, b in zip(after.times[rows].tolist(), was, now, strict=True):
            found.cells[time, name] = CellChange((a,), (b,))
    start = singles
    for time, theirs, ours in groups:
        stop = start + len(theirs) * len(ours)
        table = np.array([differs[start:stop] for differs in changed.values()], np.bool_)
        table, start = table.reshape(len(changed), len(theirs), len(ours)), stop
        alike = table.sum(axis=0) == 0
        if not (alike.any(axis=0).all() and (excerpt or alike.any(axis=1).all())):
            for name, change in _regrouped(old, new, theirs, ours, table):
                found.cells[time, name] = change
    return found


def _regrouped(
    old: DataSheet, new: DataSheet, theirs: range, ours: range, differs: Booleans
) -> Iterator[tuple[str, CellChange]]:
    """Yields each column in which the rows of one time disagree, so that they stay whole rows."""
    nearest = differs.sum(axis=0).argmin(axis=0).tolist()
    for name, table in zip(new.columns, differs, strict=True):
        was = cells_of(old.column(name)[theirs.start : theirs.stop])
        typed = cells_of(new.column(name)[ours.start : ours.stop])
        now = [typed[row] if table[near, row] else was[near] for row, near in enumerate(nearest)]
        if len({*was, *now}) > 1:
            yield name, CellChange(collapsed(was), collapsed(now))


def filled(rows: DataSheet) -> dict[CellKey, CellChange]:
    """Returns new rows as changes to blank cells."""
    return {
        (time, name): CellChange((BLANK,), cells)
        for name in rows.columns
        for time, cells in rows.by_time(name).items()
        if cells != (BLANK,)
    }


def _changed(old: DataSheet, new: DataSheet, exact: bool) -> dict[str, Booleans]:
    """Tells for each column which of the paired rows hold another value."""
    changed, roundings = {}, []
    for name, now in new.columns.items():
        was = old.column(name)
        differs = was.ne_missing(now)
        if differs.any():
            a, b = numbers_of(was), numbers_of(now)
            differs &= (a != b).fill_null(True)
        changed[name] = mask = differs.to_numpy().copy()
        if not mask.any():
            continue
        if not exact and (differs & a.is_not_null() & b.is_not_null()).any():
            roundings.append((mask, rounding := Rounding(was, now)))
            mask &= ~rounding.certain
        if len(rows := (differs & a.is_null() & b.is_null()).arg_true()):
            mask[rows.to_numpy()] &= ~_are_same_text(was[rows], now[rows])
    # One shortened number is someone's choice.
    if sum(int(rounding.likely.sum()) for _, rounding in roundings) > 1:
        for mask, rounding in roundings:
            mask &= ~rounding.likely
    return changed


def _are_same_text(old: pl.Series, new: pl.Series) -> Booleans:
    """Tells which texts differ only as a spreadsheet respells true, false, spaces and times."""
    same = (old.str.to_uppercase() == new) & new.is_in(["TRUE", "FALSE"])
    a, b = (t.str.normalize("NFC").str.replace_all(r"\s+", " ") for t in (old, new))
    same |= a == b
    was = read_stamps(old.fill_null(""), None, None)["written"]
    for order in ("mdy", "dmy") if was.count() else ():
        now = read_stamps(new.fill_null(""), order, None)["written"]
        same |= (now == was) | (now == was - was % MINUTE)
    return same.fill_null(False).to_numpy()
