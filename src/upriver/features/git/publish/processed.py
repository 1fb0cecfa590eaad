"""Syncs the processed repository: takes the edits made there, then updates its files."""

from dataclasses import dataclass, field

from upriver.features.git.publish.branch import RemoteBranch
from upriver.features.git.publish.draft import CommitDraft, ProcessedBookmark, SyncRequest
from upriver.features.git.publish.edits.incoming import IncomingEdits
from upriver.features.git.publish.predecessors import RAW_TRAILER, source_trailer
from upriver.features.git.publish.raw import RawSide
from upriver.features.git.publish.rules_side import RulesSide
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.features.git.publish.versions import FILE_TRAILER, SUBJECT
from upriver.features.git.rules.document import EDITS
from upriver.publish.syncing import SyncContext


@dataclass
class ProcessedSide:
    """One sync of the processed repository."""

    context: SyncContext
    settings: GitPublisherSettings
    request: SyncRequest
    bookmark: ProcessedBookmark
    raw: RawSide
    rules: RulesSide
    pushed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def sync(self) -> None:
        self.rules.branch.update(lambda: self._exchange(self.rules.branch))

    def _exchange(self, branch: RemoteBranch) -> None:
        folder, take_over = self.rules.folder, self.request.take_over
        if (faults := self.rules.take(self.notes)) and not take_over:
            advice = f"`upriver git take-over {self.context.name}` publishes without it"
            self.problems = [f"{fault}. No processed file is written; {advice}" for fault in faults]
            return
        incoming = IncomingEdits(self.context, self.settings, branch, self.raw, self.bookmark.blobs)
        seen, carried = self.bookmark.seen, folder.bookmark.taken_at
        if not incoming.take(seen, carried, self.notes, take_over=take_over):
            return
        with self.context.engine.snapshot() as snapshot:
            draft = CommitDraft(incoming, self.request, self.bookmark)
            draft.write()
            blobs, shared = dict[str, str | None](), folder.bookmark
            # Only with the values that they give, and once every edit is among them.
            if draft.bookmark.columns and not incoming.stopped:
                blobs, shared = self.rules.changes(snapshot)
            blobs |= draft.blobs
            source = source_trailer(snapshot, draft.bookmark.commit) if blobs else ""
        if blobs:
            self._push(branch, blobs, draft.notes, source)
        folder.remember(shared)
        # While a file is stopped, the commits that stopped it are read again each time.
        draft.bookmark.seen = seen if incoming.stopped else branch.tip
        self.bookmark, self.problems = draft.bookmark, [*incoming.stopped.values()]
        self.notes += draft.notes

    def _push(
        self, branch: RemoteBranch, blobs: dict[str, str | None], notes: list[str], source: str
    ) -> None:
        raw_tip = self.raw.bookmark.tip  # Bytes that follow now may be newer than the draft.
        if self.raw.is_behind():
            self.raw.sync()
        files = {name: blob for name, blob in blobs.items() if blob and f"/{EDITS}/" not in name}
        lines = [source, *(f"{FILE_TRAILER}{name} {blob}" for name, blob in files.items())]
        lines += [RAW_TRAILER + raw_tip] if raw_tip else []
        body = "".join(f"{note}\n\n" for note in notes) + "\n".join(lines)
        branch.push(blobs, f"{SUBJECT}{self.settings.series}\n\n{body}\n")
        self.pushed += files
