"""The publisher for `type = "git"`."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from upriver.clients.git import GitError, require_git
from upriver.features.git.publish.draft import ProcessedBookmark, SyncRequest
from upriver.features.git.publish.processed import ProcessedSide
from upriver.features.git.publish.raw import RawBookmark, RawSide
from upriver.features.git.publish.rules_side import RulesSide
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.model.wording import plural
from upriver.publish.syncing import SyncContext, Synced, SyncingPublisher

_NAMED = 4


class _GitBookmark(BaseModel):
    """What the last sync knew. It only saves work: the repositories can tell it all again."""

    raw: RawBookmark = RawBookmark()
    processed: ProcessedBookmark = ProcessedBookmark()


class GitPublisher(SyncingPublisher[GitPublisherSettings]):
    """Keeps a raw and a processed repository up to date."""

    Settings = GitPublisherSettings

    def __init__(self, settings: GitPublisherSettings, folder: Path) -> None:
        require_git()
        super().__init__(settings, folder)
        self.request = SyncRequest()

    def sync(self, context: SyncContext) -> Synced:
        """Syncs both repositories. Raw goes first, so no value is published before its bytes."""
        bookmark = _GitBookmark.model_validate(context.recall() or {})
        rules = RulesSide(context, self.settings)
        raw = RawSide(context, self.settings, bookmark.raw, rules.awaited_parts)
        processed = ProcessedSide(
            context, self.settings, self.request, bookmark.processed, raw, rules
        )
        try:
            raw.sync()
            if not context.stopping.is_set():
                processed.sync()
        except BaseException as error:
            if isinstance(error, GitError):
                error.message += " (the data waits in the workspace for the next sync)"
            with suppress(Exception):  # The first error is the one to report.
                _store(context, raw, processed)
            raise
        withheld = _store(context, raw, processed)
        pushed = [*dict.fromkeys([*raw.pushed, *processed.pushed])]
        names = ", ".join(pushed) if len(pushed) <= _NAMED else plural(len(pushed), "file")
        outcome = f"pushed {names} to {self.settings.branch}" if pushed else "nothing to push"
        if len(withheld) > _NAMED:
            withheld = [f"{len(withheld)} files wait to be pushed; `upriver status` says why"]
        summary = "\n".join([*raw.notes, *withheld, *processed.notes, outcome])
        return Synced(summary, len(pushed), processed.problems)


def _store(context: SyncContext, raw: RawSide, processed: ProcessedSide) -> list[str]:
    """Stores how far a sync came and what it withheld, and returns the latter."""
    bookmark = _GitBookmark(raw=raw.bookmark, processed=processed.bookmark)
    if (reached := bookmark.model_dump(mode="json")) != context.recall():
        context.remember(reached)
    withheld = raw.withheld()
    context.withhold(withheld)
    return withheld
