"""Turns a commit's edits into rules, and takes rules back when their edit is reverted.

Each edited file of each Git commit becomes one commit of the workspace, with a record of the
differences and a rule for each column. That record also says that the edit has been taken, so no
kill can part the two.
"""

from collections import defaultdict
from collections.abc import Collection
from io import BytesIO
from typing import Any

from upriver.correct.edit import BLANK, Edit
from upriver.correct.kinds import parse_rule
from upriver.engine.transaction import Transaction
from upriver.features.git.publish.difference import CellChange, CellKey, difference
from upriver.features.git.publish.edits.edit_rules import EditRule, describe
from upriver.features.git.publish.edits.effects import replacing
from upriver.features.git.publish.edits.intent import Intent, intent_of
from upriver.features.git.publish.history import FileEdit
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.features.git.publish.sheet import Cells
from upriver.features.git.publish.values import DeviceValues
from upriver.features.git.publish.versions import is_revert
from upriver.model.records import Origin
from upriver.model.spans import Span
from upriver.model.times import format_time
from upriver.model.wording import plural
from upriver.publish.syncing import SyncContext

_SUBJECT_LENGTH = 80


class EditRecorder:
    """Commits edits from Git to the workspace, each only once."""

    def __init__(self, context: SyncContext, settings: GitPublisherSettings) -> None:
        self._context, self._settings = context, settings
        with context.engine.snapshot() as snapshot:
            streams = snapshot.streams(settings.device[0])
        self._taken = {stream.name for stream in streams if not stream.holds_readings}

    def take(self, edit: FileEdit, unread: Collection[str]) -> str | None:
        """Commits an edit, and returns the summary, or None if there was nothing to commit.

        `unread` has the ids of this Git commit and the later ones.
        """
        return self._context.engine.repeating(lambda: self._commit(edit, unread))

    def _commit(self, edit: FileEdit, unread: Collection[str]) -> str | None:
        git, device = edit.commit, self._settings.device[0]
        name = f"{edit.name} at {git.id}"
        if name in self._taken or not edit.changes:
            return None
        author = git.author or git.email or "unknown"
        with self._context.engine.transaction("git edit", author=author) as transaction:
            values = DeviceValues(self._context.feed, device, transaction)
            edit_rules = {
                revision.id: EditRule(values.rulebook.stored[revision.id], revision.rule, values)
                for revision in values.rulebook.of_kind(Edit, device)
            }
            deleting = [
                e for e in edit_rules.values() if e.rule.delete and e.git_commit not in unread
            ]
            intent = intent_of(edit, values, {t: e for e in reversed(deleting) for t in e.rule.at})
            _drop_returned(intent, edit, values, edit_rules)
            if not intent:
                return None
            data = describe(edit, intent.cells, intent.added, intent.deleted, intent.restored)
            url = f"{self._settings.processed}#{git.id}:{edit.name}"
            origin = Origin(device, self._context.name, False, name, url)
            record = transaction.add_file(lambda: BytesIO(data), origin)

            subject = git.message.partition("\n")[0][:_SUBJECT_LENGTH]
            reason = f"{author} in Git commit {git.id}" + (f": {subject}" if subject else "")
            about = {"git": git.id, "file": edit.name, "url": url, "record": record.id}
            for column, keys in self._new_rules(edit, intent, values, edit_rules).items():
                rule = parse_rule({"kind": "edit", "device": device, **keys, "reason": reason})
                transaction.write_rule(rule.body(), origin=about | {"column": column})
            for edit_rule in deleting:
                edit_rule.withdrawn |= intent.restored & edit_rule.cells.keys()
            for edit_rule in edit_rules.values():
                if edit_rule.withdrawn:
                    self._shrink(transaction, edit_rule, f"reverted by {reason}")
            transaction.derive(pending=False)
            transaction.summary = (
                f"{edit.name}: {_counts_text(intent)} by {author} in {git.id[:10]}"
            )
            if unseen := _unseen_values(edit, intent):
                transaction.summary += f", {replacing(unseen)}"
        self._taken.add(name)
        return transaction.summary

    def _new_rules(
        self, edit: FileEdit, intent: Intent, values: DeviceValues, edit_rules: dict[int, EditRule]
    ) -> dict[str | None, dict[str, Any]]:
        """Returns the keys of each column's rule, and under None those of the deletion.

        It also notes in `edit_rules` what is withdrawn.
        """
        by_column: dict[str, dict[int, CellChange]] = defaultdict(dict)
        for (time, column), change in sorted(intent.cells.items()):
            by_column[column][time] = change
        rules: dict[str | None, dict[str, Any]] = {}
        for column, changes in by_column.items():
            track = values.tracks[column]
            stacks = _rules_by_time(_value_rules(values, column, edit_rules), changes)
            cells = [
                (format_time(time), cell)
                for time, change in changes.items()
                if _fills_overruled(stacks.get(time, []), time, change)
                or not _withdraw_back_to(stacks.get(time, []), time, change.after)
                for cell in change.after
            ]
            if cells:
                times, typed = zip(*cells, strict=True)
                shares_name = sum(t.channel == track.channel for t in values.tracks.values()) > 1
                rules[column] = {
                    "channel": track.channel,
                    "source": track.source if shares_name else None,
                    "at": list(times),
                    "value": typed[0] if len(set(typed)) == 1 else list(typed),
                }
        if deleted := self._still_to_delete(edit, intent.deleted, values, [*edit_rules.values()]):
            rules[None] = {
                "channel": self._settings.channel or "*",
                "at": [*map(format_time, sorted(deleted))],
                "delete": True,
            }
        return rules

    def _still_to_delete(
        self, edit: FileEdit, times: set[int], values: DeviceValues, edit_rules: list[EditRule]
    ) -> set[int]:
        """Returns the times that need a rule to delete them.

        Deleting a row that someone added withdraws that edit instead, which leaves room for late
        readings.
        """
        left, unadded = set(times), set()
        for time, stack in _rules_by_time(edit_rules, times).items():
            if stack[-1].rule.delete:
                left.remove(time)
            elif adders := [n for n, e in enumerate(stack) if format_time(time) in e.added_rows]:
                for edit_rule in stack[adders[0] :]:
                    edit_rule.withdrawn.update([time] if edit_rule.git_commit else [])
                unadded.update([time] if all(edit_rule.git_commit for edit_rule in stack) else [])
        if unadded and not is_revert(edit.commit):
            span = Span(min(unadded), max(unadded) + 1)
            unadded -= set(values.reference(values.tracks, span, "decoded").times.tolist())
        return left - unadded

    def _shrink(self, transaction: Transaction, edit_rule: EditRule, note: str) -> None:
        """Revises a rule to leave out its withdrawn times, or revokes it if none is left."""
        rule, body = edit_rule.rule, None
        if kept := [n for n, time in enumerate(rule.at) if time not in edit_rule.withdrawn]:
            value = tuple(rule.value[n] for n in kept) if len(rule.value) > 1 else rule.value
            at = tuple(rule.at[n] for n in kept)
            body = rule.model_copy(update={"at": at, "value": value}).body()
        # What is left of an edit is still its author's.
        stored = edit_rule.stored
        author = stored.author if body else None
        transaction.write_rule(body, rule=stored.id, note=note, origin=stored.origin, author=author)


def _drop_returned(
    intent: Intent, edit: FileEdit, values: DeviceValues, edit_rules: dict[int, EditRule]
) -> None:
    """Drops changes that only bring a value back, unless an edit had removed or set that value."""
    columns = {column for _, column in edit.returned}
    rules = {column: _value_rules(values, column, edit_rules) for column in columns}
    snapshot, ever = values.snapshot, defaultdict(list)
    revisions = snapshot.revisions_between(0, snapshot.number) if columns else []
    for stored in revisions:
        origin = stored.origin or {}
        if stored.body and stored.body["kind"] == "edit" and origin.get("column"):
            edit_rule = EditRule(stored, Edit.model_validate(stored.body), values)
            ever[values.column_for(origin["column"])].append(edit_rule)
    for time, column in edit.returned & intent.cells.keys():
        before, after = intent.cells[time, column]
        is_revert_of_edit = any(edit_rule.cells.get(time) == before for edit_rule in rules[column])
        if not (is_revert_of_edit or any(e.cells.get(time) == after for e in ever[column])):
            del intent.cells[time, column]


def _value_rules(
    values: DeviceValues, column: str, edit_rules: dict[int, EditRule]
) -> list[EditRule]:
    """Lists the rules that set values in a column."""
    rules = values.rulebook.for_track(values.tracks[column])
    return [
        edit_rules[r.id] for r in rules if r.id in edit_rules and not edit_rules[r.id].rule.delete
    ]


def _rules_by_time(edit_rules: list[EditRule], times: Collection[int]) -> dict[int, list[EditRule]]:
    """Lists the rules at each of these times, in the order in which they apply."""
    stacks, wanted = defaultdict(list), set(times)
    for edit_rule in edit_rules if wanted else ():
        for time in wanted.intersection(edit_rule.rule.at):
            stacks[time].append(edit_rule)
    return stacks


def _fills_overruled(stack: list[EditRule], time: int, change: CellChange) -> bool:
    """Tells whether a change fills a cell that was blank despite its edit, as under a later mask.

    Only a new edit can overrule that mask in turn.
    """
    return bool(stack) and change.before == (BLANK,) != stack[-1].cells[time]


def _withdraw_back_to(stack: list[EditRule], time: int, cells: Cells) -> bool:
    """Withdraws the edits since a cell last held `cells`. Returns whether it ever did."""
    kept = None
    for depth, edit_rule in reversed([*enumerate(stack)]):
        if edit_rule.cells[time] == cells:
            kept = depth + 1
        if not edit_rule.git_commit:  # A rule made in the workspace is not Git's to take back.
            break
        if cells in edit_rule.replaced(time):
            kept = depth
    for edit_rule in stack[kept:] if kept is not None else ():
        edit_rule.withdrawn.add(time)
    return kept is not None


def _unseen_values(edit: FileEdit, intent: Intent) -> dict[CellKey, CellChange]:
    """Returns the changes to values that came after the version that the author started from."""
    typed = edit.changes.added - intent.restored
    unseen = {place: change for place, change in intent.cells.items() if place[0] in typed}
    if edit.displaced is not None and edit.displaced is not edit.start:
        times = {time for time, _ in intent.cells}
        since = difference(edit.start.only(times), edit.displaced.only(times)).cells
        for place in since.keys() & intent.cells.keys():
            unseen[place] = CellChange(since[place].after, intent.cells[place].after)
    return {place: c for place, c in unseen.items() if c.before not in ((BLANK,), c.after)}


def _counts_text(intent: Intent) -> str:
    changed = sum(time not in intent.added for time, _ in intent.cells)
    parts = (
        (changed, "value", "changed"),
        (len(intent.added), "row", "added"),
        (len(intent.deleted), "row", "deleted"),
        (len(intent.restored), "row", "restored"),
    )
    return ", ".join(f"{plural(count, noun)} {verb}" for count, noun, verb in parts if count)
