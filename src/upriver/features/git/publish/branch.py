"""One site's branch in one repository, which other people push to as well."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import TypeVar

from upriver.clients.git import GitError, Repository
from upriver.engine.folder import STORE
from upriver.features.git.publish.settings import GitPublisherSettings, Side
from upriver.publish.syncing import SyncContext

_ATTEMPTS = 8

T = TypeVar("T")


class _BranchMoved(Exception):
    """Someone else pushed first."""


class RemoteBranch:
    """A branch on the server, with its newest commit and files as last seen."""

    def __init__(self, context: SyncContext, settings: GitPublisherSettings, side: Side) -> None:
        url = getattr(settings, side)
        copy = hashlib.sha256(f"{context.name} {side} {url}".encode()).hexdigest()[:16]
        workspace = context.engine.path
        self.repository = Repository(workspace / STORE / "git" / copy, url, workspace)
        self.name = settings.branch
        self.tip: str | None = None
        self.files: dict[str, str] = {}
        self._author = "Upriver for " + re.sub(r"[<>\s]+", " ", settings.device[0])

    def update(self, work: Callable[[], T]) -> T:
        """Fetches and runs `work`, which starts again whenever someone else pushes before it."""
        self.tip = self.repository.fetch(self.name)
        for _ in range(_ATTEMPTS):
            self.files = self.repository.files(self.tip)
            try:
                return work()
            except _BranchMoved:
                continue
        raise GitError(
            f"someone else pushed first, {_ATTEMPTS} times running", file=self.repository.url
        )

    def push(self, blobs: Mapping[str, str | None], message: str) -> None:
        """Commits these files and pushes them. Call it only from the `work` of `update`."""
        commit = self.repository.commit(self.tip, blobs, message, self._author)
        try:
            self.repository.push(commit, self.name)
        except GitError:
            # Servers word a lost race in many ways. What counts is whether the branch has moved.
            before, self.tip = self.tip, self.repository.fetch(self.name)
            if self.tip == before:
                raise
            raise _BranchMoved from None
        self.tip = commit
        self.files = {name: blob for name, blob in {**self.files, **blobs}.items() if blob}
        self.repository.pack_if_due()

    def continues(self, earlier: str | None) -> bool:
        """Tells whether the branch still has that commit in its history."""
        if earlier == self.tip or not (earlier and self.tip):
            return earlier == self.tip
        return bool(self.repository.resolve(earlier)) and not self.repository.log(earlier, self.tip)
