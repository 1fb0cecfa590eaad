from pathlib import Path

from pydantic import BaseModel

from upriver.clients.git import GitError, require_git
from upriver.features.git.publish.draft import ProcessedMark, Request
from upriver.features.git.publish.processed import ProcessedSide
from upriver.features.git.publish.raw import RawMark, RawSide
from upriver.features.git.publish.settings import GitSettings
from upriver.model.text import plural
from upriver.publish.syncing import SyncContext, Synced, SyncingPublisher

_NAMED = 4


class _Bookmark(BaseModel):
    """It only saves work: without it, all is worked out again from the repositories."""

    raw: RawMark = RawMark()
    processed: ProcessedMark = ProcessedMark()


class GitPublisher(SyncingPublisher[GitSettings]):
    Settings = GitSettings

    def __init__(self, settings: GitSettings, folder: Path) -> None:
        require_git()
        super().__init__(settings, folder)
        self.request = Request()

    def sync(self, turn: SyncContext) -> Synced:
        """Raw goes first, so that no value is ever published before its bytes."""
        bookmark = _Bookmark.model_validate(turn.recall() or {})
        raw = RawSide(turn, self.settings, bookmark.raw)
        processed = ProcessedSide(turn, self.settings, self.request, bookmark.processed, raw)
        try:
            raw.sync()
            if not turn.stopping.is_set():
                processed.sync()
        except GitError as error:
            error.message += " (the data waits in the workspace for the next sync)"
            raise
        finally:
            bookmark.processed = processed.mark
            if (reached := bookmark.model_dump(mode="json")) != turn.recall():
                turn.remember(reached)
            turn.withhold(withheld := raw.withheld())
        pushed = [*dict.fromkeys([*raw.pushed, *processed.pushed])]
        names = ", ".join(pushed) if len(pushed) <= _NAMED else plural(len(pushed), "file")
        outcome = f"pushed {names} to {self.settings.branch}" if pushed else "nothing to push"
        if len(withheld) > _NAMED:
            withheld = [f"{len(withheld)} files wait to be pushed; `upriver status` says why"]
        summary = "\n".join([*raw.notes, *withheld, *processed.notes, outcome])
        return Synced(summary, len(pushed), processed.problems)
