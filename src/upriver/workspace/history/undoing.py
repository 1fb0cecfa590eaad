"""Taking a commit back, in a new one."""

from upriver.model.descriptions import DecodeRule
from upriver.model.errors import InputError
from upriver.pipeline.events import work
from upriver.pipeline.rulebook import Rulebook
from upriver.pipeline.stacking import refuse_repeats
from upriver.store.history import Commit, StoredRule
from upriver.workspace.base import Change, Verbs


class UndoVerbs(Verbs):
    def undo(self, commit: int, *, dry_run: bool = False) -> Change:
        """A new commit that puts that one's rules back, and leaves its records out. Raw stays."""
        change, store = Change(dry_run=dry_run), self._store
        with self._changing("undo", change) as (undoing, before):
            undone = store.history.commit(commit)
            records = [
                r
                for r in store.journal.records_in(commit)
                if store.journal.stream(r.stream).holds_readings
            ]
            # Later parts of a file still need the settings that came with its first.
            still_read = {
                r.id for r in records if store.journal.stream(r.stream).last_record > r.number
            }
            has_later_files = any(
                stream.last_record > records[-1].number
                and stream.last_record not in before.for_stream(stream).excluded
                for device in {store.journal.stream(r.stream).device for r in records}
                for stream in store.journal.streams(device)
            )
            for revision in store.history.rules_between(commit - 1, commit):
                named = (revision.body or {}).get("record", ())
                # Codes from --missing are the device's, and later files may rely on them.
                shared = has_later_files and (revision.body or {}).get("kind") == "channel"
                if not shared and not still_read & (
                    {named} if isinstance(named, str) else set(named)
                ):
                    self._put_back(undoing, revision, change)
            excluded = {
                r for e in before.of_kind(DecodeRule) if e.rule.exclude for r in e.rule.records
            }
            if ids := [record.id for record in records if record.id not in excluded]:
                body = {
                    "kind": "decode",
                    "record": ids,
                    "exclude": True,
                    "reason": f"undo of commit {commit}",
                }
                change.added.append(
                    store.history.write_rule(undoing, body, origin={"undo": commit})
                )
            withdrew = work.undo(store, undone, undoing.id)
            if not (change.added or change.revised or change.revoked or withdrew):
                raise InputError(f"commit {commit} ({undone.action}) leaves nothing to undo")
            # A correction that comes back may have been entered again since.
            refuse_repeats(store, Rulebook(store, commit - 1), change.revised)
            self._apply_rules(undoing, before, change)
            undoing.summary = f"undid commit {commit} ({undone.action}: {undone.summary})"
        return change

    def _put_back(self, undoing: Commit, revision: StoredRule, change: Change) -> None:
        history = self._store.history
        revisions = history.revisions(revision.id)
        earlier = [rule for rule in revisions if rule.commit < revision.commit]
        body, origin = (earlier[-1].body, earlier[-1].origin) if earlier else (None, None)
        if revisions[-1].body == body or revisions[-1].commit == undoing.id:
            return
        if revisions[-1].body != [r for r in revisions if r.commit == revision.commit][-1].body:
            later = revisions[-1].commit
            raise InputError(f"rule {revision.id} has changed since; undo commit {later} first")
        note = f"undo of commit {revision.commit}"
        history.write_rule(undoing, body, rule=revision.id, note=note, origin=origin)
        (change.revoked if body is None else change.revised).append(revision.id)
