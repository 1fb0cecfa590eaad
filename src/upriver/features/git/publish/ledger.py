"""Turns a commit's edits into rules, and takes rules back when their edit is reverted.

Each edited file of each Git commit becomes one commit of the workspace, with a record of the
differences and a rule for each column. That record also says that the edit has been taken, so no
kill can part the two.
"""

from collections import defaultdict
from collections.abc import Collection
from io import BytesIO
from typing import Any

from upriver.correct.edit import Edit
from upriver.correct.kinds import parse_rule
from upriver.engine.transaction import Transaction
from upriver.features.git.publish.difference import Change
from upriver.features.git.publish.entries import Entry, describe
from upriver.features.git.publish.history import Edited
from upriver.features.git.publish.intent import Intent, intent_of
from upriver.features.git.publish.settings import GitSettings
from upriver.features.git.publish.sheet import Cells
from upriver.features.git.publish.values import Values
from upriver.features.git.publish.versions import is_revert
from upriver.model.records import Origin
from upriver.model.spans import Span
from upriver.model.text import plural
from upriver.model.times import format_time
from upriver.publish.syncing import SyncContext

_SUBJECT_LENGTH = 80


class Ledger:
    def __init__(self, turn: SyncContext, settings: GitSettings) -> None:
        self._turn, self._settings = turn, settings
        with turn.engine.snapshot(rows=False) as snapshot:
            streams = snapshot.streams(settings.device[0])
        self._taken = {stream.name for stream in streams if not stream.holds_readings}

    def take(self, edit: Edited, unread: Collection[str]) -> str | None:
        """Says what it took, if anything. `unread` are this commit and the later ones."""
        git, device = edit.commit, self._settings.device[0]
        name = f"{edit.name} at {git.id}"
        if name in self._taken or not edit.changes:
            return None
        author = git.author or git.email or "unknown"
        with self._turn.engine.transaction("git edit", author=author) as transaction:
            values = Values(self._turn.feed, device, transaction)
            entries = {
                entry.id: Entry(values.rulebook.stored[entry.id], entry.rule, values)
                for entry in values.rulebook.of_kind(Edit, device)
            }
            deleting = [e for e in entries.values() if e.rule.delete and e.git_commit not in unread]
            intent = intent_of(edit, values, {t: e for e in reversed(deleting) for t in e.rule.at})
            _drop_returned(intent, edit, values, entries)
            if not intent:
                return None
            data = describe(edit, intent.cells, intent.added, intent.deleted, intent.restored)
            url = f"{self._settings.processed}#{git.id}:{edit.name}"
            origin = Origin(device, self._turn.name, False, name, url)
            record = transaction.add_file(lambda: BytesIO(data), origin)

            subject = git.message.partition("\n")[0][:_SUBJECT_LENGTH]
            reason = f"{author} in Git commit {git.id}" + (f": {subject}" if subject else "")
            about = {"git": git.id, "file": edit.name, "url": url, "record": record.id}
            for column, keys in self._new_rules(edit, intent, values, entries).items():
                rule = parse_rule({"kind": "edit", "device": device, **keys, "reason": reason})
                transaction.write_rule(rule.body(), origin=about | {"column": column})
            for entry in deleting:
                entry.withdrawn |= intent.restored & entry.cells.keys()
            for entry in entries.values():
                if entry.withdrawn:
                    self._shrink(transaction, entry, f"reverted by {reason}")
            transaction.derive(pending=False)
            transaction.summary = f"{edit.name}: {_tally(intent)} by {author} in {git.id[:10]}"
        self._taken.add(name)
        return transaction.summary

    def _new_rules(
        self, edit: Edited, intent: Intent, values: Values, entries: dict[int, Entry]
    ) -> dict[str | None, dict[str, Any]]:
        """The keys of each column's rule, and under None the deletion. Notes what is withdrawn."""
        by_column: dict[str, dict[int, Change]] = defaultdict(dict)
        for (time, column), change in sorted(intent.cells.items()):
            by_column[column][time] = change
        rules: dict[str | None, dict[str, Any]] = {}
        for column, changes in by_column.items():
            track = values.tracks[column]
            stacks = _stacks(_setting(values, column, entries), changes)
            cells = [
                (format_time(time), cell)
                for time, change in changes.items()
                if not _goes_back(stacks.get(time, []), time, change.after)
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
        if deleted := self._still_to_delete(edit, intent.deleted, values, [*entries.values()]):
            rules[None] = {
                "channel": self._settings.channel or "*",
                "at": [*map(format_time, sorted(deleted))],
                "delete": True,
            }
        return rules

    def _still_to_delete(
        self, edit: Edited, times: set[int], values: Values, entries: list[Entry]
    ) -> set[int]:
        """Deleting a row that someone added takes that back, and leaves room for late readings."""
        left, unadded = set(times), set()
        for time, stack in _stacks(entries, times).items():
            if stack[-1].rule.delete:
                left.remove(time)
            elif adders := [n for n, e in enumerate(stack) if format_time(time) in e.added_rows]:
                for entry in stack[adders[0] :]:
                    entry.withdrawn.update([time] if entry.git_commit else [])
                unadded.update([time] if all(entry.git_commit for entry in stack) else [])
        if unadded and not is_revert(edit.commit):
            span = Span(min(unadded), max(unadded) + 1)
            unadded -= set(values.reference(values.tracks, span, "decoded").times.tolist())
        return left - unadded

    def _shrink(self, transaction: Transaction, entry: Entry, note: str) -> None:
        rule, body = entry.rule, None
        if kept := [n for n, time in enumerate(rule.at) if time not in entry.withdrawn]:
            value = tuple(rule.value[n] for n in kept) if len(rule.value) > 1 else rule.value
            at = tuple(rule.at[n] for n in kept)
            body = rule.model_copy(update={"at": at, "value": value}).body()
        # What is left of an edit is still its author's.
        stored = entry.stored
        author = stored.author if body else None
        transaction.write_rule(body, rule=stored.id, note=note, origin=stored.origin, author=author)


def _drop_returned(intent: Intent, edit: Edited, values: Values, entries: dict[int, Entry]) -> None:
    """A value that comes back is no edit, unless an edit took it away or had put it there."""
    columns = {column for _, column in edit.returned}
    rules = {column: _setting(values, column, entries) for column in columns}
    snapshot, ever = values.snapshot, defaultdict(list)
    revisions = snapshot.revisions_between(0, snapshot.number) if columns else []
    for stored in revisions:
        origin = stored.origin or {}
        if stored.body and stored.body["kind"] == "edit" and origin.get("column"):
            entry = Entry(stored, Edit.model_validate(stored.body), values)
            ever[values.column_for(origin["column"])].append(entry)
    for time, column in edit.returned & intent.cells.keys():
        before, after = intent.cells[time, column]
        is_revert_of_edit = any(entry.cells.get(time) == before for entry in rules[column])
        if not (is_revert_of_edit or any(e.cells.get(time) == after for e in ever[column])):
            del intent.cells[time, column]


def _setting(values: Values, column: str, entries: dict[int, Entry]) -> list[Entry]:
    """The rules that set values in a column."""
    rules = values.rulebook.for_track(values.tracks[column])
    return [entries[r.id] for r in rules if r.id in entries and not entries[r.id].rule.delete]


def _stacks(entries: list[Entry], times: Collection[int]) -> dict[int, list[Entry]]:
    """The rules at each of these times, in the order in which they apply."""
    stacks, wanted = defaultdict(list), set(times)
    for entry in entries if wanted else ():
        for time in wanted.intersection(entry.rule.at):
            stacks[time].append(entry)
    return stacks


def _goes_back(stack: list[Entry], time: int, cells: Cells) -> bool:
    """Whether a cell returns to an earlier state. If so, the edits since then are withdrawn."""
    kept = None
    for depth, entry in reversed([*enumerate(stack)]):
        if entry.cells[time] == cells:
            kept = depth + 1
        if not entry.git_commit:  # A rule made in the workspace is not Git's to take back.
            break
        if cells in entry.replaced(time):
            kept = depth
    for entry in stack[kept:] if kept is not None else ():
        entry.withdrawn.add(time)
    return kept is not None


def _tally(intent: Intent) -> str:
    changed = sum(time not in intent.added for time, _ in intent.cells)
    parts = (
        (changed, "value", "changed"),
        (len(intent.added), "row", "added"),
        (len(intent.deleted), "row", "deleted"),
        (len(intent.restored), "row", "restored"),
    )
    return ", ".join(f"{plural(count, noun)} {verb}" for count, noun, verb in parts if count)
