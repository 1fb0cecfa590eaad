"""The part of a sync that takes in another workspace's rules, and publishes this one's."""

from collections.abc import Collection
from functools import cached_property

from upriver.engine.snapshot import Snapshot
from upriver.features.git.publish.branch import RemoteBranch
from upriver.features.git.publish.predecessors import is_own
from upriver.features.git.publish.settings import GitPublisherSettings, RulesChoice
from upriver.features.git.rules.document import FilePart
from upriver.features.git.rules.folder import RulesBookmark, RulesFolder, RulesVersion
from upriver.model.errors import InputError
from upriver.publish.syncing import SyncContext


class RulesSide:
    """The processed branch, with its folder of rules unless those do not travel."""

    def __init__(self, context: SyncContext, settings: GitPublisherSettings) -> None:
        self._engine, self._settings = context.engine, settings
        self.branch = RemoteBranch(context, settings, "processed")
        about = self.branch.name, settings.rules_folder, settings.device[0]
        self.folder = RulesFolder(context.engine, self.branch.repository, *about)

    def awaited_parts(self) -> Collection[FilePart] | None:
        """Returns the parts of raw files that the rules name, if any rules wait to be taken."""
        return self._awaited

    @cached_property
    def _awaited(self) -> Collection[FilePart] | None:
        try:
            version = self._settings.rules is not False and self.branch.update(self._foreign)
            return self.folder.document(version).parts() if version else None
        except InputError:  # Taking them reports it.
            return None

    def take(self, notes: list[str]) -> list[str]:
        """Takes the rules that another workspace has published. Returns the problems with them."""
        if self._settings.rules is False:
            return []
        if version := self._foreign():
            notes += self.folder.take(version)
        return self.folder.bookmark.problems

    def changes(self, snapshot: Snapshot) -> tuple[dict[str, str | None], RulesBookmark]:
        """Writes the blobs of the rules that are to go. Returns them, and the new bookmark."""
        if (choice := self._settings.rules) is None:
            choice = self._by_default(snapshot)
        if not choice:
            return {}, self.folder.bookmark
        return self.folder.changes(snapshot, self.branch.files, is_anonymous=choice == "anonymous")

    def _by_default(self, snapshot: Snapshot) -> RulesChoice:
        # Whoever set an entry up with release 0.1.0 chose to publish values, and no rules.
        if snapshot.first_format == 1 and self.folder.name not in self.branch.files:
            return False
        return "anonymous"  # Any repository may be public, and so may a folder.

    def _foreign(self) -> RulesVersion | None:
        version = self.folder.untaken(self.branch.tip, self.branch.files)
        with self._engine.snapshot() as snapshot:
            return None if not version or is_own(snapshot, version.commit) else version
