"""Reads a branch's new commits, and tells what people changed in the processed files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile

from upriver.model.errors import InputError
from upriver.model.times import format_time
from upriver.outside.git import Commit
from upriver.publish.git.difference import Difference, Place, difference
from upriver.publish.git.origins import UnknownStartError, keeps_newer, older_start, returned
from upriver.publish.git.refusals import check
from upriver.publish.git.settings import GitSettings
from upriver.publish.git.sheet import Sheet
from upriver.publish.git.versions import (
    FILE_TRAILER,
    Versions,
    is_published,
    is_revert,
    reverts_an_edit,
)


@dataclass
class Edited:
    """What one commit did to one file."""

    commit: Commit
    name: str
    changes: Difference
    start: Sheet  # the version that its author started from
    sheet: Sheet
    before_upriver: bool
    returned: set[Place] = field(default_factory=set)
    displaced: Sheet | None = None  # what the branch had by then, which a revert puts back
    overtaken: set[int] = field(default_factory=set)  # rows that a revert lacks for being newer


class History:
    """From `seen`, whose edits are all taken with those of its ancestors, to `tip`."""

    def __init__(
        self, versions: Versions, settings: GitSettings, seen: str | None, tip: str
    ) -> None:
        self._versions, self._repository, self._settings = versions, versions.repository, settings
        self._seen, self._tip, self._before_upriver = seen, tip, seen is None
        self._commits = commits = self._repository.log(tip, seen)
        self._changes = self._repository.changes(commits)
        self._waiting = {commit.id: commit for commit in commits}
        self._pushes = {seen: 1}  # how many times a gateway had pushed before each commit
        for commit in commits:
            earlier = max((self._pushes.get(parent, 0) for parent in commit.parents), default=0)
            self._pushes[commit.id] = earlier + (FILE_TRAILER in commit.message)
        self.unread, self.notes = set(self._waiting), list[str]()
        self.published: dict[str, tuple[Commit, str]] = {}  # each file as a gateway last wrote it

    def edits(self) -> Iterator[Edited]:
        """In the order in which they took effect on the branch."""
        return self._line_to(self._tip)

    def _line_to(self, tip: str) -> Iterator[Edited]:
        line = []
        while commit := self._waiting.pop(tip, None):
            line.append(commit)
            tip = next(iter(self._parents(commit)), "")
        for commit in reversed(line):
            yield from self._merge(commit) if len(commit.parents) > 1 else self._ordinary(commit)
            self.unread.remove(commit.id)

    def _parents(self, commit: Commit) -> list[str]:
        """First the one that was the server's branch, which `git pull` puts second."""
        branch = re.escape(self._settings.branch)
        pulled = re.match(rf"Merge (remote-tracking )?branch '([^' ]+/)?{branch}'", commit.message)
        parents = commit.parents[::-1] if pulled else commit.parents
        return sorted(parents, key=lambda parent: -self._pushes.get(parent, 0))

    def _ordinary(self, commit: Commit) -> Iterator[Edited]:
        versions, changed = self._versions, self._changes.get(commit.id, {})
        # After a purge of the history, the new first commit follows on from the last one read.
        parent = commit.parents[0] if commit.parents else self._seen
        for name in self._settings.numbered("processed", changed):
            if not (blob := changed[name]):
                continue
            if is_published(commit, name, blob):
                self.published[name], self._before_upriver = (commit, blob), False
                continue
            files = self._repository.files(parent)
            base = versions.understood(name, files.get(name))
            # This spares parsing each of the thousands of versions that an earlier gateway made.
            may_be_copy = self._before_upriver and not is_revert(commit)
            if base and (
                blob == base or (may_be_copy and versions.only_adds_logged_lines(base, blob))
            ):
                versions.refused.pop((name, blob), None)
                continue
            try:
                sheet, back, overtaken = versions.sheet(blob), set[Place](), set[int]()
                if base and parent:
                    start, changes, overtaken = self._start(
                        commit, parent, name, versions.sheet(base), sheet
                    )
                    self._keep_doubts(name, [files.get(name)], changes)
                    back = returned(versions, commit, parent, name, changes)
                else:
                    start = versions.sheet(self._predecessor(name, files))
                    changes = replace(difference(start, sheet), deleted=set(), dropped=set())
                edit = Edited(commit, name, changes, start, sheet, self._before_upriver, back)
                edit.displaced, edit.overtaken = versions.sheet(base), overtaken
                self._accept(edit, blob)
            except InputError as error:
                versions.refuse(commit, name, blob, error, files.get(name))
            else:
                yield edit

    def _start(
        self, commit: Commit, parent: str, name: str, base: Sheet, sheet: Sheet
    ) -> tuple[Sheet, Difference, set[int]]:
        """The version that a file was edited from, the edits, and the rows that overtook it."""
        changes = difference(base, sheet)
        older = older_start(self._versions, commit, parent, name, base, sheet, changes)
        start, own = older or (base, changes)
        # A revert may reach back past edits, to a version that lacks still more rows.
        overtaken = {t for t in own.deleted if len(sheet) and t >= sheet.span.stop}
        if not is_revert(commit) or overtaken == own.times:
            overtaken = set()
        if not (older or overtaken):
            return base, changes, set()
        meant = replace(own, deleted=own.deleted - overtaken)
        keeps = keeps_newer(name, [commit])
        if keeps is None and self._surely_keeps(commit, name, changes.deleted - meant.deleted):
            keeps = True
        if keeps is None:
            keeps = keeps_newer(name, self._commits[self._commits.index(commit) :])
        if keeps is None:
            raise UnknownStartError(name, changes, meant)
        if not keeps:
            return base, changes, set()
        end = format_time((sheet if overtaken else start).span.stop - 1)
        self.notes.append(
            f"{name}: {commit.author}'s {commit.id[:10]} is read as made from an older version, "
            f"which ends at {end}; what came since is kept"
        )
        return start, own, overtaken

    def _surely_keeps(self, commit: Commit, name: str, lacking: set[int]) -> bool:
        """Whether keeping the newer data cannot bring back rows that were deleted on purpose."""
        if reverts_an_edit(commit) or (is_revert(commit) and not lacking):
            return True
        if not self._before_upriver:
            return False
        adopted = [commit, *takewhile(lambda c: FILE_TRAILER not in c.message, self._commits)][-1]
        with suppress(InputError):
            blob = self._repository.files(adopted.id).get(name)
            return not blob or lacking <= set(self._versions.sheet(blob).times.tolist())
        return False

    def _merge(self, commit: Commit) -> Iterator[Edited]:
        """The edits that it brought in and kept, then those made in resolving it.

        A cell that comes from either parent is no edit, so neither stale values nor missing new
        rows count, and no merge undoes what was on the branch before.
        """
        versions, parents = self._versions, self._parents(commit)
        files = {id_: self._repository.files(id_) for id_ in (commit.id, *parents)}
        merged = files[commit.id]
        for side in parents[1:]:
            for edit in self._line_to(side):
                theirs = versions.understood(edit.name, files[side].get(edit.name))
                if theirs and (blob := merged.get(edit.name, theirs)) != theirs:
                    with suppress(InputError):  # The merge itself is refused below.
                        lost = difference(versions.sheet(theirs), versions.sheet(blob))
                        edit.changes = _without(edit.changes, lost)
                with suppress(InputError):
                    ours = versions.understood(edit.name, files[parents[0]].get(edit.name))
                    edit.displaced = versions.sheet(ours)
                yield edit
        for name in self._settings.numbered("processed", merged):
            blob, earlier = merged[name], [files[parent].get(name) for parent in parents]
            if blob in earlier:  # It stands or falls with that parent's.
                continue
            try:
                sheet = versions.sheet(blob)
                starts = [versions.sheet(versions.understood(name, old)) for old in earlier]
                changes = _common([difference(start, sheet) for start in starts])
                self._keep_doubts(name, earlier, changes)
                start = max(starts, key=lambda start: len(start.repeated()))
                edit = Edited(commit, name, changes, start, sheet, self._before_upriver)
                self._accept(edit, blob)
            except InputError as error:
                versions.refuse(commit, name, blob, error, earlier[0])
            else:
                yield edit

    def _keep_doubts(self, name: str, earlier: Sequence[str | None], changes: Difference) -> None:
        """A later version that still lacks what was asked about does not answer the question."""
        for refused in filter(None, (self._versions.refused.get((name, b)) for b in earlier)):
            doubt = refused.error
            if isinstance(doubt, UnknownStartError) and doubt.times & changes.times:
                raise doubt

    def _predecessor(self, name: str, files: dict[str, str]) -> str | None:
        """A file that is started by hand may begin with rows of the one before."""
        *earlier, newest = self._settings.numbered("processed", [*files, name])
        if not earlier or newest != name:
            return None
        return self._versions.understood(earlier[-1], files[earlier[-1]])

    def _accept(self, edit: Edited, blob: str) -> None:
        changes, values = edit.changes, self._versions.values
        if edit.before_upriver:  # A logger's program changed, or its file was started afresh.
            changes.dropped, changes.deleted = set(), changes.deleted if len(edit.sheet) else set()
        with values.store.reading():
            check(changes, edit.start, edit.sheet, values)
        self._versions.refused.pop((edit.name, blob), None)


def _without(changes: Difference, lost: Difference) -> Difference:
    cells = {
        place: change
        for place, change in changes.cells.items()
        if place not in lost.cells and place[0] not in lost.deleted
    }
    return Difference(cells, changes.added - lost.deleted, changes.deleted - lost.added)


def _common(differences: list[Difference]) -> Difference:
    """Where a merge differs from all its parents."""
    cells = {
        place: change
        for one in reversed(differences)
        for place, change in one.cells.items()
        if all(place in other.cells or place[0] in other.added for other in differences)
    }
    return Difference(
        cells,
        set.intersection(*(one.added for one in differences)),
        set.intersection(*(one.deleted for one in differences)),
        set.intersection(*(one.dropped for one in differences)),
    )
