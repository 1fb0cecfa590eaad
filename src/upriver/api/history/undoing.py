"""Taking a commit back, in a new one."""

from upriver.api.base import Change, Verbs
from upriver.api.ingest.options import OptionRules
from upriver.engine.rulebook import Rulebook
from upriver.engine.stacking import refuse_repeats
from upriver.features.hazards.api.resent_files import (
    hazard_files_of,
    is_abandoned,
    is_ash_format,
    later_sendings,
    records_named,
    sendings,
)
from upriver.features.hazards.events import work
from upriver.features.hazards.events.inputs import came_with_file
from upriver.model.commits import Commit, StoredRule
from upriver.model.descriptions import DecodeRule
from upriver.model.errors import InputError
from upriver.model.records import Record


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
            self._put_rules_back(undoing, commit, records, change)
            self._bring_back(undoing, change)
            kept = self._leave_out(undoing, commit, records, change)
            withdrew = work.undo(store, undone, undoing.id)
            if not (change.added or change.revised or change.revoked or withdrew):
                why = f": {kept[0]}; undo that first" if kept else ""
                raise InputError(f"commit {commit} ({undone.action}) leaves nothing to undo{why}")
            change.warnings += kept
            # A correction that comes back may have been entered again since.
            refuse_repeats(store, Rulebook(store, commit - 1), change.revised)
            self._apply_rules(undoing, before, change)
            undoing.summary = f"undid commit {commit} ({undone.action}: {undone.summary})"
        return change

    def _put_rules_back(
        self, undoing: Commit, commit: int, records: list[Record], change: Change
    ) -> None:
        store = self._store
        # Later parts of a file still need the settings that came with its first.
        still_read = {
            r.id for r in records if store.journal.stream(r.stream).last_record > r.number
        }
        rulebook = Rulebook(store)
        has_later_files = any(
            stream.last_record > records[-1].number
            and stream.last_record not in rulebook.for_stream(stream).excluded
            for device in {store.journal.stream(r.stream).device for r in records}
            for stream in store.journal.streams(device)
        )
        revisions = store.history.rules_between(commit - 1, commit)
        kinds = [(revision.body or {}).get("kind") for revision in revisions]
        for revision, kind in zip(revisions, kinds, strict=True):
            if "eruption" in kinds and is_ash_format(revision):
                continue
            # Codes from --missing are the device's, and later files may rely on them.
            is_shared = has_later_files and kind == "channel"
            is_needed = kind != "eruption" and still_read & {*records_named(revision)}
            if not (is_shared or is_needed):
                self._put_back(undoing, revision, change)

    def _bring_back(self, undoing: Commit, change: Change) -> None:
        """Includes the hazard files that an undo left out, where a sending of them now stands."""
        store, rulebook = self._store, Rulebook(self._store)
        files = hazard_files_of(store, change.revised)
        sent = [record for record in files if sendings(store, rulebook, record)]
        OptionRules(store, undoing, rulebook, change).include_again(sent)
        change.revised = [n for n in dict.fromkeys(change.revised) if n not in change.revoked]

    def _leave_out(
        self, undoing: Commit, commit: int, records: list[Record], change: Change
    ) -> list[str]:
        """Excludes the files that nothing else has sent. Returns why each other one stays."""
        store, rulebook = self._store, Rulebook(self._store)
        kept, ids = [], []
        for record in records:
            if later := later_sendings(store, rulebook, record):
                name = store.journal.stream(record.stream).name
                kept.append(f"the file {name} stays, since commit {later[-1]} sent it again")
            else:
                ids.append(record.id)
        sent = [rule for rule in change.revoked if came_with_file(store, rule)]
        ids += [r.id for r in hazard_files_of(store, sent) if is_abandoned(store, rulebook, r)]
        excluded = {
            r for e in rulebook.of_kind(DecodeRule) if e.rule.exclude for r in e.rule.records
        }
        if ids := [name for name in dict.fromkeys(ids) if name not in excluded]:
            reason = f"undo of commit {commit}"
            body = {"kind": "decode", "record": ids, "exclude": True, "reason": reason}
            change.added.append(store.history.write_rule(undoing, body, origin={"undo": commit}))
        return kept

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
