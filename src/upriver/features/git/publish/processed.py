"""The processed repository: takes the edits made there, then brings its files up to date."""

from dataclasses import dataclass, field

from upriver.features.git.publish.adoption import RAW_TRAILER
from upriver.features.git.publish.branch import Branch
from upriver.features.git.publish.draft import Draft, ProcessedMark, Request
from upriver.features.git.publish.incoming import Incoming, source_trailer
from upriver.features.git.publish.raw import RawSide
from upriver.features.git.publish.settings import GitSettings
from upriver.features.git.publish.versions import FILE_TRAILER, SUBJECT
from upriver.publish.syncing import SyncContext


@dataclass
class ProcessedSide:
    turn: SyncContext
    settings: GitSettings
    request: Request
    mark: ProcessedMark
    raw: RawSide
    pushed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def sync(self) -> None:
        branch = Branch(self.turn, self.settings, "processed")
        branch.update(lambda: self._exchange(branch))

    def _exchange(self, branch: Branch) -> None:
        incoming = Incoming(self.turn, self.settings, branch, self.raw)
        if not incoming.take(self.mark.seen, self.notes, take_over=self.request.take_over):
            return
        with self.turn.engine.snapshot() as snapshot:
            draft = Draft(incoming, self.request, self.mark)
            draft.write()
            source = source_trailer(snapshot, draft.mark.commit) if draft.blobs else ""
        if draft.blobs:
            raw_tip = self.raw.mark.tip  # Bytes that follow now may be newer than the draft.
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
        draft.mark.seen = self.mark.seen if incoming.stopped else branch.tip
        self.mark, self.problems = draft.mark, [*incoming.stopped.values()]
        self.notes += draft.notes
