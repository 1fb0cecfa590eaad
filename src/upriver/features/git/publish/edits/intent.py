"""Finds which of a commit's differences are a person's own, and not the logger's or a rule's."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from upriver.correct.edit import Edit
from upriver.features.git.publish.difference import CellChange, CellKey
from upriver.features.git.publish.edits.edit_rules import EditRule
from upriver.features.git.publish.edits.new_rows import against, read_new_rows
from upriver.features.git.publish.history import FileEdit
from upriver.features.git.publish.values import DeviceValues
from upriver.model.spans import Span


@dataclass
class Intent:
    """The changes that a person meant to make."""

    cells: dict[CellKey, CellChange]
    deleted: set[int]
    added: set[int] = field(default_factory=set)  # rows that the workspace does not have
    restored: set[int] = field(default_factory=set)  # rows that had been deleted

    def __bool__(self) -> bool:
        return bool(self.cells or self.deleted or self.restored)


def intent_of(edit: FileEdit, values: DeviceValues, deletions: Mapping[int, EditRule]) -> Intent:
    """Returns what an edit's author meant. `deletions` has the rule that deleted each time."""
    sheet, changes = edit.sheet, edit.changes
    intent = Intent(dict(changes.cells), set(changes.deleted))
    intent.restored = changes.added & deletions.keys()
    new = changes.added - intent.restored
    if edit.before_upriver:  # A line that was copied while it was being written still parses.
        new -= {sheet.unfinished}
    typed, intent.added, from_logger = read_new_rows(sheet.only(new), values)
    intent.cells |= typed

    # Another gateway's commit brings new readings at the end. If it also puts back what someone
    # had changed, as copying the logger's file over hers does, that is nobody's wish.
    appends = len(edit.start) and max(from_logger, default=0) > edit.start.times[-1]
    if appends and (edit.before_upriver or sheet.as_logged):
        intent.deleted, intent.restored = set(), set()
        intent.cells = _not_read(intent.cells, values)

    if edit.overtaken:
        intent.deleted -= _untouched_readings(edit, values)

    by_rule = defaultdict(list)
    for time in intent.restored:
        by_rule[deletions[time]].append(time)
    for deletion, times in by_rule.items():
        views = [against(sheet.only(times), view)[0] for view in deletion.deleted_rows()]
        intent.cells |= {
            place: change
            for place, change in views[0].items()
            if all(place in view and not view[place].lengthens for view in views)
        }
    return intent


def _untouched_readings(edit: FileEdit, values: DeviceValues) -> set[int]:
    """Returns the times of unedited readings that a revert lacks only because they are newer."""
    newer, snapshot = set(edit.overtaken), values.snapshot
    for revision in snapshot.revisions_between(0, snapshot.number):
        if revision.body and revision.body.get("delete"):
            newer -= set(Edit.model_validate(revision.body).at)
    span = Span(min(edit.overtaken), max(edit.overtaken) + 1)
    return newer & set(values.reference(edit.sheet.columns, span, "decoded").times.tolist())


def _not_read(cells: dict[CellKey, CellChange], values: DeviceValues) -> dict[CellKey, CellChange]:
    """Returns the changes whose new value is not exactly a reading."""
    if not cells:
        return {}
    times, names = {time for time, _ in cells}, {name for _, name in cells}
    stored = values.reference(names, Span(min(times), max(times) + 1), "decoded").only(times)
    columns = {name: stored.by_time(name) for name in names}
    return {
        (time, name): change
        for (time, name), change in cells.items()
        if not set(change.after) <= set(columns[name].get(time, ()))
    }
