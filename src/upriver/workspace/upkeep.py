"""The methods that run, verify, back up and prune a workspace."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from upriver.engine.folder import PathName
from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.backups.entries import BackupsMade, BackupsVerified
    from upriver.api.backups.restoring import ListedBackup
    from upriver.api.erasing import Erased
    from upriver.api.pruning import Pruned
    from upriver.engine.change import Change
    from upriver.engine.upkeep import Verification


class UpkeepMethods(BaseWorkspace):
    def run(
        self,
        device: str | None = None,
        *,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        decode: bool = False,
        cluster: str | None = None,
        dry_run: bool = False,
    ) -> Change:
        """Does any pending work. Given a device or a range, it also computes that again.

        With `decode`, the device's records, or all, are decoded again too. With the address of
        a Dask `cluster`, its workers do the work.
        """
        from upriver.api.upkeep import run

        return run(
            self._engine, device, start=start, until=until, decode=decode, cluster=cluster,
            dry_run=dry_run,
        )  # fmt: skip

    def verify(
        self, *, rebuild: bool = False, repair: bool = False, backup: PathName | None = None
    ) -> Verification:
        """Checks every checksum. With `rebuild`, it compares all values with a run from scratch.

        `repair` first repairs what is damaged, with the help of a `backup` if one is given.
        """
        from upriver.api.upkeep import verify

        return verify(self._engine, rebuild=rebuild, repair=repair, backup=backup)

    def backup(self, path: PathName, *, thin: bool = False) -> int:
        """Copies the workspace as of its latest commit, and returns that commit's number.

        A `thin` copy leaves out what has moved to storage, and reads it from there.
        """
        from upriver.api.upkeep import backup

        return backup(self._engine, path, thin=thin)

    def make_backups(self, name: str | None = None) -> BackupsMade:
        """Makes the backup of one entry `[backup.NAME]` now, or of all."""
        from upriver.api.backups.entries import make_backups

        return make_backups(self._engine, name)

    def backups(self, name: str | None = None) -> dict[str, list[ListedBackup]]:
        """Lists the backups that are kept, by entry and oldest first."""
        from upriver.api.backups.entries import list_backups

        return list_backups(self.path, name)

    def verify_backups(self, name: str | None = None) -> BackupsVerified:
        """Reads every backup that is kept, and tests that each entry's newest can be restored."""
        from upriver.api.backups.entries import verify_backups

        return verify_backups(self._engine, name)

    def compact(self) -> None:
        """Merges all small chunks now. That also happens by itself, and changes no answer."""
        self._engine.compact()
        self._engine.move_to_storage()

    def prune(
        self,
        before: CommitLike | None = None,
        *,
        keep: Collection[int] = (),
        release: Collection[int] = (),
        objects: bool = False,
        grace: str = "7d",
        forget: Collection[str] = (),
        dry_run: bool = False,
    ) -> Pruned:
        """Drops the values that were superseded by a commit or a time, and frees their space.

        Earlier commits can then no longer be read, except those that an archive or an approval
        cites, and those in `keep` until they are in `release`. Raw data and rules stay.

        With `objects`, it also deletes what nothing has needed in storage for the time of `grace`.
        `forget` has the ids of thin backups and copies that no longer exist.
        """
        from upriver.api.pruning import prune

        return prune(
            self._engine, before, keep=keep, release=release, objects=objects, grace=grace,
            forget=forget, dry_run=dry_run,
        )  # fmt: skip

    def erase(
        self,
        records: int | str | Sequence[int | str] = (),
        *,
        reason: str,
        containing: str | None = None,
        dry_run: bool = False,
    ) -> Erased:
        """Removes records for good, with all that came from them in any commit.

        Each is a record's id or number, or a stored file's name. `containing` adds every file and
        message that holds a text. The result lists the copies that are out of its reach.
        """
        from upriver.api.erasing import erase

        names = [records] if isinstance(records, int | str) else records
        return erase(self._engine, names, reason=reason, containing=containing, dry_run=dry_run)
