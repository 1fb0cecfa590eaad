"""Syncs the processed repository: takes the edits made there, then updates its files."""

from dataclasses import dataclass, field

from upriver.features.git.publish.branch import RemoteBranch
from upriver.features.git.publish.draft import CommitDraft, ProcessedBookmark, SyncRequest
from upriver.features.git.publish.incoming import IncomingEdits, source_trailer
from upriver.features.git.publish.predecessors import RAW_TRAILER
from upriver.features.git.publish.raw import RawSide
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.features.git.publish.versions import FILE_TRAILER, SUBJECT
from upriver.publish.syncing import SyncContext


@dataclass
class ProcessedSide:
    """One sync of the processed repository."""

    context: SyncContext
    settings: GitPublisherSettings
    request: SyncRequest
    bookmark: ProcessedBookmark
    raw: RawSide
    pushed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def sync(self) -> None:
        branch = RemoteBranch(self.context, self.settings, "processed")
        branch.update(lambda: self._exchange(branch))

    def _exchange(self, branch: RemoteBranch) -> None:
        incoming = IncomingEdits(self.context, self.settings, branch, self.raw)
        if not incoming.take(self.bookmark.seen, self.notes, take_over=self.request.take_over):
            return
        with self.context.engine.snapshot() as snapshot:
            draft = CommitDraft(incoming, self.request, self.bookmark)
            draft.write()
            source = source_trailer(snapshot, draft.bookmark.commit) if draft.blobs else ""
        if draft.blobs:
            raw_tip = self.raw.bookmark.tip  # Bytes that follow now may be newer than the draft.
            if self.raw.is_behind():
                self.raw.sync()
            lines = [f"{FILE_TRAILER}{name} {blob}" for name, blob in draft.blobs.items() if blob]
            lines += [RAW_TRAILER + raw_tip] if raw_tip else []
            trailers = "\n".join([source, *lines])
            body = "".join(f"{note}\n\n" for note in draft.notes)
            subject = SUBJECT + self.settings.series
            branch.push(draft.blobs, f"{subject}\n\n{body}{trailers}\n")
            self.pushed += [name for name, blob in draft.blobs.items() if blob]
        # While a file is stopped, the commits that stopped it are read again each time.
        draft.bookmark.seen = self.bookmark.seen if incoming.stopped else branch.tip
        self.bookmark, self.problems = draft.bookmark, [*incoming.stopped.values()]
        self.notes += draft.notes
