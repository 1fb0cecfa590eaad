"""Finds the version that a file was edited from, when that is not its commit's parent."""

from itertools import pairwise
from typing import NamedTuple

from upriver.clients.git import GitCommit
from upriver.features.git.publish.difference import CellKey, SheetDifference, difference
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.versions import Versions, is_revert

START_VERSIONS = 1000  # how far back to look for the version that a file was edited from
_RETURN_VERSIONS = 20  # how far back to look for a value that a cell returns to


class StartVersion(NamedTuple):
    """An earlier version that a file may have been edited from, and the edits in that case."""

    commit: str
    sheet: DataSheet
    changes: SheetDifference


class CommittedFile(NamedTuple):
    """A file as someone committed it, and how it differs from `base`, the parent's."""

    commit: GitCommit
    parent: str
    name: str
    base: DataSheet
    sheet: DataSheet
    changes: SheetDifference

    def edited_from(self, commit: str, older: DataSheet) -> StartVersion:
        """Returns the edits if the file was made from `older`.

        As in a merge, what the file shares with either `older` or the parent is no edit.
        """
        own, whole = difference(older, self.sheet), self.changes
        cells = {p: c for p, c in own.cells.items() if p in whole.cells or p[0] in whole.added}
        added = own.added & whole.times
        changes = SheetDifference(
            cells, added, own.deleted & whole.deleted, own.dropped & whole.dropped
        )
        return StartVersion(commit, older, changes)


def starts_with_old_values(versions: Versions, committed: CommittedFile) -> list[StartVersion]:
    """Lists the versions that a file may come from, oldest first, if it undoes all since.

    A squash, a rebase or a copy can put an older version over the parent's. Such a file shows none
    of the later changes, and has edits or a style of its own. One in which those changes were
    undone on purpose looks the same. Only a revert is followed past newer rows.
    """
    commit, parent, name, base, sheet, changes = committed
    if not (len(sheet) and (changes.cells or changes.deleted or changes.dropped)):
        return []
    reverts = is_revert(commit)
    restyled = 2 * len(sheet.opening & base.opening) < len(sheet.opening)
    found: list[StartVersion] = []
    for (newer, _, by_gateway), (earlier, older, _) in pairwise(
        versions.before(name, parent, START_VERSIONS)
    ):
        fewer = difference(older, sheet)
        fewer.cells = {
            place: change
            for place, change in fewer.cells.items()
            if place in changes.cells or not change.lengthens
        }
        lacking = changes.deleted - fewer.deleted
        if not fewer.is_within(changes) or (lacking and not reverts):
            break
        stale = (changes.cells.keys() - fewer.cells.keys()) or (changes.added - fewer.added)
        is_persons = not by_gateway and (stale or lacking)
        if is_persons and (reverts or newer.author == commit.author):
            break
        changes = fewer
        has_its_end = len(older) and older.times[-1] not in fewer.deleted
        undoes_some = not committed.changes.is_within(fewer)
        if (fewer or restyled or reverts) and (has_its_end or not reverts) and undoes_some:
            found.insert(0, StartVersion(earlier.id, older, fewer))
    return found


def returned(
    versions: Versions, committed: CommittedFile, changes: SheetDifference
) -> set[CellKey]:
    """Returns the cells that go back to what they were when last published, or since.

    Reverting a commit that had rounded or stale values changes those too, and brings back the rows
    that it lacked. A revert that puts back a whole old version reaches further.
    """
    commit, parent, name, _, sheet, _ = committed
    cells = {place: change.after for place, change in changes.cells.items()}
    if is_revert(commit):
        rows = sheet.only(changes.added)
        cells |= {(t, n): after for n in rows.columns for t, after in rows.by_time(n).items()}
    found, times = set[CellKey](), {time for time, _ in cells}
    names = {column for _, column in cells}
    earlier = versions.before(name, parent, _RETURN_VERSIONS, full=True) if times else ()
    for count, (_, older, by_gateway) in enumerate(earlier):
        if count or not by_gateway:
            rows = older.only(times)
            was = {column: rows.by_time(column) for column in names}
            found.update(p for p, after in cells.items() if was[p[1]].get(p[0]) == after)
        if (by_gateway and not is_revert(commit)) or len(found) == len(cells):
            break
    return found
