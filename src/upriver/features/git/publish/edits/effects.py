"""Puts into words what an edit changes, above all the values that its author cannot have seen."""

from collections.abc import Mapping
from typing import NamedTuple

from upriver.correct.edit import BLANK
from upriver.features.git.publish.difference import CellChange, CellKey, SheetDifference
from upriver.features.git.publish.edits.new_rows import read_new_rows
from upriver.features.git.publish.edits.origins import CommittedFile
from upriver.features.git.publish.sheet import Cells
from upriver.features.git.publish.values import DeviceValues
from upriver.model.times import format_time
from upriver.model.wording import plural

_NAMED = 3


class EditEffect(NamedTuple):
    """What taking a file's changes would do to the workspace's values."""

    deleted: set[int]
    added: set[int]
    cells: dict[CellKey, CellChange]  # from the present value, in rows that are not added
    unseen: set[CellKey]  # those of the cells whose present value the author's copy lacked

    def __str__(self) -> str:
        text = f"deletes {plural(len(self.deleted), 'row')}"
        if self.added:
            text += f"{',' if self.cells else ' and'} adds {plural(len(self.added), 'row')}"
        if self.cells:
            text += f" and changes {plural(len(self.cells), 'value')}"
        if self.unseen:
            text += f", {replacing({place: self.cells[place] for place in self.unseen})}"
        return text


def effect_of(
    committed: CommittedFile, changes: SheetDifference, values: DeviceValues
) -> EditEffect:
    """Returns the effect of `changes`, which lead from some version to the committed file."""
    with values.feed.open_snapshot():
        new = read_new_rows(committed.sheet.only(changes.added), values)
    typed = {place: change for place, change in new.cells.items() if place[0] not in new.added}
    cells = {place: committed.changes.cells.get(place, c) for place, c in changes.cells.items()}
    unseen = {place for place in cells if cells[place].before != changes.cells[place].before}
    cells |= typed
    unseen = {place for place in unseen | typed.keys() if cells[place].before != (BLANK,)}
    added = new.added | (changes.added & committed.changes.added)
    return EditEffect(changes.deleted, added, cells, unseen)


def replacing(cells: Mapping[CellKey, CellChange]) -> str:
    """Names the first few replaced values that the author's copy lacked."""
    named = [
        f"{column} at {format_time(time)} from {_shown(before)} to {_shown(after)}"
        for (time, column), (before, after) in sorted(cells.items())[:_NAMED]
    ]
    more = f" and {len(cells) - _NAMED:,} more" if len(cells) > _NAMED else ""
    count = plural(len(cells), "value")
    return f"replacing {count} that the edited copy did not have: {', '.join(named)}{more}"


def _shown(cells: Cells) -> str:
    texts = (repr(cell)[:40].removesuffix(".0") if cell != BLANK else "blank" for cell in cells)
    return " or ".join(texts)
