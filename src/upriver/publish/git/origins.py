"""Where an edited file came from, when its commit's parent does not tell all."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from upriver.model.errors import InputError
from upriver.model.times import format_time
from upriver.outside.git import Commit
from upriver.publish.git.difference import Difference, Place, difference
from upriver.publish.git.sheet import Cells, Sheet, cells_of
from upriver.publish.git.versions import Versions, is_revert
from upriver.workspace.base import plural

# How many versions back each search goes.
_OLDEST_START, _UNPUBLISHED = 1000, 20
_SAMPLE = 1000  # rows

_KEEP, _DROP = "Keep newer data in {}", "Drop newer data from {}"


class Older(NamedTuple):
    """An earlier version that a file may have been edited from."""

    sheet: Sheet
    changes: Difference


class UnknownStartError(InputError):
    def __init__(self, name: str, from_base: Difference, from_older: Difference) -> None:
        rows = (from_base.deleted - from_older.deleted) | (from_base.added - from_older.added)
        cells = from_base.cells.keys() - from_older.cells.keys()
        self.times = rows | {time for time, _ in cells}
        counts = ((len(rows), "row"), (len(cells), "value"))
        what = " and ".join(plural(count, noun) for count, noun in counts if count)
        since = f" from {format_time(min(self.times))} on" if self.times else ""
        super().__init__(
            f"it undoes exactly the latest changes ({what or 'a column'}{since}), as an edit of an "
            f'older copy would. To keep them, push `git commit --allow-empty -m "'
            f'{_KEEP.format(name)}"`; if undoing them was meant, say "{_DROP.format(name)}"'
        )


def keeps_newer(name: str, commits: Sequence[Commit]) -> bool | None:
    """The first answer to UnknownStartError among these."""
    for commit in commits:
        if (keeps := _KEEP.format(name) in commit.message) or _DROP.format(name) in commit.message:
            return keeps
    return None


def older_start(
    versions: Versions,
    commit: Commit,
    parent: str,
    name: str,
    base: Sheet,
    sheet: Sheet,
    changes: Difference,
) -> Older | None:
    """A squash, a rebase or a copy can put an older version over `base`, the parent's.

    Such a file shows none of the later changes, and has edits or a style of its own. One in which
    those changes were undone on purpose looks the same.
    """
    if not (len(sheet) and (changes.cells or changes.deleted or changes.dropped)):
        return None
    reverts, restyled = (
        is_revert(commit),
        2 * len(sheet.opening & base.opening) < len(sheet.opening),
    )
    found, at_first = None, changes
    for (newer, _, by_gateway), (_, older, _) in pairwise(
        versions.before(name, parent, _OLDEST_START)
    ):
        fewer = difference(older, sheet)
        fewer.cells = {
            place: change
            for place, change in fewer.cells.items()
            if place in changes.cells or not change.lengthens
        }
        if not fewer.is_within(changes):
            break
        lacking = changes.deleted - fewer.deleted
        if _were_moved(base.only(lacking), sheet.only(fewer.added), older):
            break
        stale = (changes.cells.keys() - fewer.cells.keys()) or (changes.added - fewer.added)
        # The commits of a gateway from before Upriver are known only by what they do.
        appends = not stale and all(time >= sheet.span.stop for time in lacking)
        is_delivery = by_gateway or (appends and not (reverts and lacking))
        if not is_delivery and (reverts or newer.author == commit.author):
            break
        changes = fewer
        has_its_end = len(older) and older.times[-1] not in fewer.deleted
        if (fewer or restyled or reverts) and has_its_end and not at_first.is_within(fewer):
            found = Older(older, fewer)
    return found


def _were_moved(lacking: Sheet, added: Sheet, older: Sheet) -> bool:
    """Whoever gave newer rows other times has seen them, unless such values are common."""

    def rows(sheet: Sheet) -> set[Cells]:
        return set(zip(*(cells_of(sheet.column(n)[-_SAMPLE:]) for n in added.columns), strict=True))

    return bool(len(added) and (rows(lacking) & rows(added)) - rows(older))


def returned(
    versions: Versions, commit: Commit, parent: str, name: str, changes: Difference
) -> set[Place]:
    """The cells that go back to what they were when last published, or at some time since.

    Reverting a commit that had rounded or stale values changes those too, and a revert that puts
    back a whole old version reaches further.
    """
    found, times = set[Place](), {time for time, _ in changes.cells}
    names = {column for _, column in changes.cells}
    earlier = versions.before(name, parent, _UNPUBLISHED, full=True) if times else ()
    for count, (_, sheet, by_gateway) in enumerate(earlier):
        if count or not by_gateway:
            rows = sheet.only(times)
            was = {column: rows.by_time(column) for column in names}
            found.update(p for p, c in changes.cells.items() if was[p[1]].get(p[0]) == c.after)
        if (by_gateway and not is_revert(commit)) or len(found) == len(changes.cells):
            break
    return found
