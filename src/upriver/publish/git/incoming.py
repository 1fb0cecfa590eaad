"""Takes the edits in a branch's new commits, and finds the files that must be left alone."""

import re
from dataclasses import dataclass, field

from upriver.model.errors import InputError
from upriver.model.times import format_time
from upriver.outside.git import Commit
from upriver.pipeline.stream_state import StreamState
from upriver.publish.git.branch import Branch
from upriver.publish.git.difference import difference
from upriver.publish.git.history import History
from upriver.publish.git.ledger import Ledger
from upriver.publish.git.settings import GitSettings
from upriver.publish.git.sheet import Sheet
from upriver.publish.git.values import Values
from upriver.publish.git.versions import Versions
from upriver.publish.syncing import Turn
from upriver.store import Store
from upriver.workspace.base import plural

SOURCE_TRAILER = "Upriver-Commit: "


def source_trailer(store: Store, commit: int) -> str:
    """Names a commit of this workspace. Its time tells it from another's of the same number."""
    return f"{SOURCE_TRAILER}{commit} {format_time(store.history.commit(commit).time)}"


@dataclass
class Incoming:
    turn: Turn
    settings: GitSettings
    branch: Branch
    stopped: dict[str, str] = field(default_factory=dict)  # why, for each file

    def take(self, seen: str | None, notes: list[str], *, take_over: bool) -> bool:
        """Returns whether it came to the end."""
        store, branch, device = self.turn.feed.store, self.branch, self.settings.device[0]
        seen = seen if seen == branch.tip else seen and branch.repository.resolve(seen)
        with store.reading():
            values = Values(store, device)
            failed = [d for d in store.catalog.decodings(device) if d.error]
        unplaced = [d for d in failed if StreamState(**d.progress).needs_zone]
        self._versions = versions = Versions(branch.repository, values)
        if not branch.tip or seen == branch.tip:
            return True
        if unplaced and not seen and self.settings.numbered("processed", branch.files):
            # The rows of those files would all look as if someone had typed them.
            raise InputError(
                f"the times in {store.journal.stream(unplaced[0].stream).name} have no zone; give "
                f"it with `upriver rules add device --device {device} --timezone ZONE`"
            )

        ledger, touched = Ledger(store, self.settings, self.turn.name), set[int]()
        history = History(versions, self.settings, seen, branch.tip)
        for edit in history.edits():
            if self.turn.stopping.is_set():
                return False
            touched |= edit.changes.times
            notes.extend(filter(None, [ledger.take(edit, history.unread)]))
        notes += history.notes
        for name in self.settings.numbered("processed", branch.files):
            if refused := versions.refused.get((name, branch.files[name])):
                self.stopped[name] = (
                    f"{refused.error.at(name)}. The file stays as {refused.commit.author} left it "
                    f"in {refused.commit.id[:10]}, and gets no new data, until a commit mends it"
                )
            elif name in history.published and not take_over:
                commit, blob = history.published[name]
                if not self._is_own(commit):
                    self._compare(name, versions.sheet(blob), touched)
        return True

    def sheet(self, name: str) -> Sheet:
        """A file as it was last understood."""
        blob = self.branch.files.get(name)
        return self._versions.sheet(self._versions.understood(name, blob))

    def _is_own(self, commit: Commit) -> bool:
        store = self.turn.feed.store
        found = re.search(rf"^{SOURCE_TRAILER}([1-9]\d*) \S+", commit.message, re.M)
        if not found or int(found[1]) > store.history.head():
            return False
        return found[0] == source_trailer(store, int(found[1]))

    def _compare(self, name: str, published: Sheet, touched: set[int]) -> None:
        """A workspace that was rebuilt or restored may lack rules, and must not undo them."""
        if not len(published):
            return
        with self.turn.feed.store.reading():
            ours = self._versions.values.reference(published.columns, published.span, "corrected")
        found = difference(published, ours)
        times = found.deleted | {t for (t, _), c in found.cells.items() if len(c.after) == 1}
        if lost := sorted(found.dropped):
            what = f"lacks its column {lost[0]!r}"
        elif differing := times - touched:
            what = (
                f"differs in {plural(len(differing), 'row')} from {format_time(min(differing))} on"
            )
        else:
            return
        self.stopped[name] = (
            f"{name} was published from another workspace or a later state of this one, and this "
            f"one {what}. Add the rules or data that it lacks, or publish it as it is with "
            f"`upriver git take-over {self.turn.name}`"
        )
