"""Finds the rows that a commit lacks, but that its author may never have had.

A squash, a rebase or an uploaded copy drops the rows that came after the version it was made from,
and looks just like a deletion. A row is surely deleted only if the file has kept another that was
published no earlier.
"""

from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np

from upriver.correct.edit import BLANK
from upriver.correct.samples import Times
from upriver.features.git.publish.difference import SheetDifference, difference
from upriver.features.git.publish.edits.origins import CommittedFile, StartVersion
from upriver.features.git.publish.sheet import NO_SHEET, Cells, DataSheet, cells_of
from upriver.features.git.publish.versions import FILE_TRAILER, Versions
from upriver.model.errors import InputError

_TRIED = 12  # versions, from the earliest possible one on
_TYPED_AHEAD = 3  # deliveries whose rows someone may have typed in before they came


class _MissingRows(NamedTuple):
    """Consecutive rows that the file lacks."""

    times: set[int]
    neighbours: set[int]


def starts_without_rows(
    versions: Versions, committed: CommittedFile, *, trust_author: bool
) -> list[StartVersion]:
    """Lists the versions that a file may come from, likeliest first, if rows came after them.

    With `trust_author`, people have seen the rows that were added under their own name.
    """
    base, changes = committed.base, committed.changes
    if not (changes.deleted and len(committed.sheet)):
        return []
    past, moved, runs = _FileHistory(versions, committed), _moved(committed), _runs(committed)
    copied = past.first_seen(set(base.times.tolist()) - changes.deleted | moved)
    # Git merges line by line, so a squash may take some new rows and drop others. It drops only
    # those beside a line that was edited.
    seen = moved.union(*(run.neighbours for run in runs))
    had, in_copy = past.times(past.first_seen(seen)), past.times(copied)
    edited = {time for time, _ in changes.cells}
    for run in runs:
        is_apart = not (run.neighbours & edited or run.times & had)
        if is_apart and run.times <= in_copy and int(base.times[-1]) not in run.times:
            seen |= run.times
    earliest = past.first_seen(seen)

    unseen = changes.deleted - past.times(earliest)
    while trust_author and unseen and (own := past.added_by(committed.commit.author, unseen)):
        unseen -= own
    if not unseen:
        return []
    places = dict.fromkeys(n for first in (copied, earliest) for n in past.following(first))
    starts = [committed.edited_from(past.commits[n].id, past.sheet(n)) for n in places]
    starts = [start for start in starts if len(start.sheet) and start.changes != changes]
    return sorted(starts, key=lambda start: _size(start.changes, changes))


def _size(own: SheetDifference, whole: SheetDifference) -> tuple[int, int]:
    """Counts the cells, and then the rows, that a start leaves as the author's own work."""
    cells = sum(place in own.cells or place[0] in own.added for place in whole.cells)
    return cells, len(own.deleted)


def _runs(committed: CommittedFile) -> list[_MissingRows]:
    times = dict.fromkeys(committed.base.times.tolist())
    groups = [[*group] for _, group in groupby(times, committed.changes.deleted.__contains__)]
    padded: list[list[int]] = [[], *groups, []]
    return [
        _MissingRows(set(group), {*before[-1:], *after[:1]})
        for before, group, after in zip(padded, groups, padded[2:], strict=False)
        if group[0] in committed.changes.deleted
    ]


def _moved(committed: CommittedFile) -> set[int]:
    """Returns the rows that were given other times. A lone or a common value does not count."""
    if not committed.changes.added:
        return set()

    def rows(sheet: DataSheet) -> list[Cells]:
        return [*zip(*(cells_of(sheet.column(n)) for n in committed.sheet.columns), strict=True)]

    old, added = rows(committed.base), set(rows(committed.sheet.only(committed.changes.added)))
    counts = Counter(old)
    return committed.changes.deleted & {
        time
        for time, row in zip(committed.base.times.tolist(), old, strict=False)
        if row in added and counts[row] == 1 and len(row) - row.count(BLANK) > 1
    }


class _FileHistory:
    """Every earlier version of a file, oldest first. It reads few of them, however many."""

    def __init__(self, versions: Versions, committed: CommittedFile) -> None:
        self._versions, self._committed = versions, committed
        history = versions.repository.history_of(committed.name, committed.parent, None, full=True)
        self.commits = history[::-1]
        trailer = f"{FILE_TRAILER}{committed.name} "
        published = [n for n, commit in enumerate(self.commits) if trailer in commit.message]
        # A gateway's versions gain rows in order, so they can be bisected. People's need not.
        self._ordered = [*range(published[0] if published else len(history)), *published]
        self._rows = set(committed.base.times.tolist())
        self._lacking: dict[int, Times] = {}

    def sheet(self, place: int) -> DataSheet:
        return self._sheet_at(self.commits[place].id)

    def times(self, place: int) -> set[int]:
        """Returns the times of a version's rows that the branch still has."""
        return self._rows.difference(self._absent(place).tolist())

    def following(self, place: int) -> range:
        return range(place, min(place + _TRIED, len(self.commits)))

    def first_with(self, times: set[int]) -> int:
        """Returns the earliest version that has all these rows."""

        def has_all(place: int) -> bool:
            return times.isdisjoint(self._absent(place).tolist())

        bounds = [-1, *self._ordered, len(self.commits) - 1]
        after = bisect_left(self._ordered, True, key=has_all)
        return next(filter(has_all, range(bounds[after] + 1, bounds[after + 1])), bounds[after + 1])

    def first_seen(self, times: set[int]) -> int:
        """Returns the earliest version with these rows, ignoring any typed in before they came."""
        place = self.first_with(times)
        for _ in range(_TYPED_AHEAD):
            new = times - self.times(place - 1) if place else set()
            if not new or not self._are_typed(new, place):
                break
            place = self.first_with(times := times - new)
        return place

    def added_by(self, author: str, times: set[int]) -> set[int]:
        """Returns those of the rows that came last, if this person added them."""
        commit = self.commits[self.first_with(times)]
        if commit.author != author or len(commit.parents) != 1:
            return set()
        return times.difference(self._sheet_at(commit.parents[0]).times.tolist())

    def _are_typed(self, times: set[int], place: int) -> bool:
        rows = self._committed.sheet.only(times)
        changed = difference(self.sheet(place).only(times), rows).cells.keys()
        counts = Counter(time for time, _ in changed & self._committed.changes.cells.keys())
        return all(2 * counts[time] > len(rows.columns) for time in times)

    def _absent(self, place: int) -> Times:
        if place not in self._lacking:
            self._lacking[place] = np.setdiff1d(self._committed.base.times, self.sheet(place).times)
        return self._lacking[place]

    def _sheet_at(self, commit: str) -> DataSheet:
        with suppress(InputError):
            return self._versions.at(self._committed.name, commit)
        return NO_SHEET
