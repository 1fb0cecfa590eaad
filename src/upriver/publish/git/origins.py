"""Where an edited file came from, when its commit's parent does not tell all."""

from itertools import pairwise

from upriver.model.git import Commit
from upriver.publish.git.difference import Difference, Place, difference
from upriver.publish.git.sheet import Sheet
from upriver.publish.git.versions import Versions, is_revert

# How many versions back each search goes.
_OLDEST_START, _UNPUBLISHED = 1000, 20


def starting_point(
    versions: Versions, commit: Commit, parent: str, name: str, base: Sheet, sheet: Sheet
) -> tuple[Sheet, Difference]:
    """The version that a file was edited from, and the edits.

    That is `base`, the parent's, unless a squash or a copy has put an older version over it. Such
    a file shows none of the later changes; but neither does one in which they were undone on
    purpose, so it takes two more signs.
    """
    best = base, (changes := difference(base, sheet))
    if not (len(sheet) and (changes.cells or changes.deleted or changes.dropped)):
        return best
    restyled = 2 * len(sheet.opening & base.opening) < len(sheet.opening)
    missed, at_first = 0, changes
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
        explained = lacking | {time for time, _ in changes.cells.keys() - fewer.cells.keys()}
        explained |= changes.added - fewer.added
        appended = {time for time in lacking if time >= sheet.span.stop}
        if by_gateway or explained == appended:
            # A bad last row is often deleted, but hardly ever the one that has just filled a gap.
            missed += len(explained) + len(lacking - appended)
        elif is_revert(commit) or newer.author == commit.author:
            break
        changes = fewer
        signs = (missed > 1) + restyled + is_revert(commit) + bool(fewer)
        has_its_end = len(older) and older.times[-1] not in fewer.deleted
        if signs > 1 and has_its_end and not at_first.is_within(fewer):
            best = older, fewer
    return best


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
