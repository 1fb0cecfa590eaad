"""The versions of the processed files in a repository, as tables."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from upriver.clients.git import GitCommit, Repository
from upriver.features.git.publish.edits.logged_lines import LoggedLines
from upriver.features.git.publish.edits.parsing import check_size, read_sheet
from upriver.features.git.publish.sheet import NO_SHEET, DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.model.errors import InputError

SUBJECT, FILE_TRAILER = "Update processed data of ", "Upriver-File: "


def is_published(commit: GitCommit, name: str, blob: str) -> bool:
    """Tells whether a gateway wrote this version of a file.

    The message names the blob, so amending a gateway's commit is an edit like any other.
    """
    return f"{FILE_TRAILER}{name} {blob}" in commit.message


def is_revert(commit: GitCommit) -> bool:
    return bool(re.search(r"(?im)^revert\b|^this reverts commit", commit.message))


def reverts_an_edit(commit: GitCommit) -> bool:
    """Tells whether `git revert` made this commit, from a person's and not a gateway's.

    Such a commit names what is taken back, and newer rows are no part of that.
    """
    return commit.message.startswith('Revert "') and SUBJECT not in commit.message


@dataclass
class RefusedVersion:
    """A version of a file that could not be taken, and the commit that is to blame."""

    commit: GitCommit
    error: InputError
    last_understood: str | None  # a blob


class Versions:
    """Parses versions of the processed files, and remembers those that were refused."""

    def __init__(self, repository: Repository, values: DeviceValues) -> None:
        self.repository, self.values = repository, values
        self.refused: dict[tuple[str, str | None], RefusedVersion] = {}  # by name and blob
        self._logged = LoggedLines(values.feed, values.device)
        self._read: Callable[[str], bytes] = lru_cache(3)(self._read_bounded)
        self.sheet: Callable[[str | None], DataSheet] = lru_cache(4)(self._parse)

    def understood(self, name: str, blob: str | None) -> str | None:
        """Returns a blob, or if it was refused, the last version before it that was not."""
        refused = self.refused.get((name, blob))
        return refused.last_understood if refused else blob

    def at(self, name: str, commit: str) -> DataSheet:
        """Returns a file as a commit has it, without rows if it is not there."""
        return self.sheet(self.repository.files(commit).get(name))

    def refuse(
        self, commit: GitCommit, name: str, blob: str, error: InputError, earlier: str | None
    ) -> None:
        first = self.refused.get((name, earlier))
        culprit = first.commit if first and first.error.message == error.message else commit
        self.refused[name, blob] = RefusedVersion(culprit, error, self.understood(name, earlier))

    def before(
        self, name: str, tip: str, most: int, *, full: bool = False
    ) -> Iterator[tuple[GitCommit, DataSheet, bool]]:
        """Yields a file's versions, newest first, as far back as they can be read.

        Each comes with its commit, and with whether a gateway wrote it.
        """
        for commit in self.repository.history_of(name, tip, most, full=full):
            if not (blob := self.understood(name, self.repository.files(commit.id).get(name))):
                return
            try:
                sheet = self.sheet(blob)
            except InputError:
                return
            yield commit, sheet, is_published(commit, name, blob)

    def only_adds_logged_lines(self, old: str, new: str) -> bool:
        try:
            before, after = self._read(old), self._read(new)
        except InputError:
            return False
        return after.startswith(before) and self._logged.has_all(after[before.rfind(b"\n") + 1 :])

    def _read_bounded(self, blob: str) -> bytes:
        check_size(self.repository.sizes([blob])[blob])
        return self.repository.read(blob)

    def _parse(self, blob: str | None) -> DataSheet:
        if not blob:
            return NO_SHEET
        with self.values.feed.open_snapshot():
            return read_sheet(self._read(blob), self.values, self._logged)
