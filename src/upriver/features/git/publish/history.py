"""Reads a branch's new commits, and tells what people changed in the processed files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile

from upriver.clients.git import GitCommit
from upriver.features.git.publish.difference import CellKey, SheetDifference, difference
from upriver.features.git.publish.edits.edit_checks import check_edit
from upriver.features.git.publish.edits.origins import (
    CommittedFile,
    StartVersion,
    returned,
    starts_with_old_values,
)
from upriver.features.git.publish.edits.questions import Answer, UnknownStartError, answer_in
from upriver.features.git.publish.edits.unseen_rows import starts_without_rows
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.versions import (
    FILE_TRAILER,
    Versions,
    is_published,
    is_revert,
    reverts_an_edit,
)
from upriver.model.errors import InputError
from upriver.model.spans import BEGINNING
from upriver.model.times import format_time


@dataclass
class FileEdit:
    """What one commit did to one file."""

    commit: GitCommit
    name: str
    changes: SheetDifference
    start: DataSheet  # the version that its author started from
    sheet: DataSheet
    before_upriver: bool
    returned: set[CellKey] = field(default_factory=set)
    displaced: DataSheet | None = None  # what the branch had by then, which a revert puts back
    overtaken: set[int] = field(default_factory=set)  # rows that a revert lacks for being newer


class BranchHistory:
    """The commits after `seen` and up to `tip`. The edits up to `seen` are already rules."""

    def __init__(
        self, versions: Versions, settings: GitPublisherSettings, seen: str | None, tip: str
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
        self._used = set[tuple[str, str]]()  # by file and commit: an answer settles one question
        self.unread, self.notes = set(self._waiting), list[str]()
        self.published: dict[
            str, tuple[GitCommit, str]
        ] = {}  # each file as a gateway last wrote it
        self.indexes: list[tuple[GitCommit, str]] = []  # each version of the list of files

    def edits(self) -> Iterator[FileEdit]:
        """Yields the edits in the order in which they took effect on the branch."""
        return self._line_to(self._tip)

    def _line_to(self, tip: str) -> Iterator[FileEdit]:
        """Yields the edits of the unread commits that lead to `tip`, oldest first."""
        line = []
        while commit := self._waiting.pop(tip, None):
            line.append(commit)
            tip = next(iter(self._parents(commit)), "")
        for commit in reversed(line):
            yield from self._merge(commit) if len(commit.parents) > 1 else self._ordinary(commit)
            self.unread.remove(commit.id)

    def _parents(self, commit: GitCommit) -> list[str]:
        """Lists a commit's parents, the server's branch first. `git pull` puts it second."""
        branch = re.escape(self._settings.branch)
        pulled = re.match(rf"Merge (remote-tracking )?branch '([^' ]+/)?{branch}'", commit.message)
        parents = commit.parents[::-1] if pulled else commit.parents
        return sorted(parents, key=lambda parent: -self._pushes.get(parent, 0))

    def _ordinary(self, commit: GitCommit) -> Iterator[FileEdit]:
        """Yields the edits of a commit that is no merge."""
        versions, changed = self._versions, self._changes.get(commit.id, {})
        # After a purge of the history, the new first commit follows on from the last one read.
        parent = commit.parents[0] if commit.parents else self._seen
        if (index := changed.get(self._settings.index)) and (
            commit.parents or index != self._repository.files(parent).get(self._settings.index)
        ):
            self.indexes.append((commit, index))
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
                sheet, back, overtaken = versions.sheet(blob), set[CellKey](), set[int]()
                if base and parent:
                    old = versions.sheet(base)
                    committed = CommittedFile(
                        commit, parent, name, old, sheet, difference(old, sheet)
                    )
                    self._raise_open_questions(name, [files.get(name)], committed.changes)
                    start, changes, overtaken = self._start(committed)
                    back = returned(versions, committed, changes)
                else:
                    start = versions.sheet(self._predecessor(name, files))
                    changes = replace(difference(start, sheet), deleted=set(), dropped=set())
                edit = FileEdit(commit, name, changes, start, sheet, self._before_upriver, back)
                edit.displaced, edit.overtaken = versions.sheet(base), overtaken
                self._accept(edit, blob)
            except InputError as error:
                versions.refuse(commit, name, blob, error, files.get(name))
            else:
                yield edit

    def _start(self, committed: CommittedFile) -> tuple[DataSheet, SheetDifference, set[int]]:
        """Returns the version that a file was edited from, the edits, and the newer rows."""
        commit, parent, name, base, sheet, changes = committed
        without_rows = self._starts_without_rows(committed)
        starts = [] if is_revert(commit) else without_rows
        starts = starts or starts_with_old_values(self._versions, committed)
        start, own = (starts[0].sheet, starts[0].changes) if starts else (base, changes)
        overtaken = set[int]()
        if is_revert(commit):  # It may reach back past edits, to a version that lacks more rows.
            overtaken = {t for t in own.deleted if len(sheet) and t >= sheet.span.stop}
            overtaken |= own.deleted - without_rows[0].changes.deleted if without_rows else set()
            if overtaken == own.times and f"This reverts commit {parent}" in commit.message:
                overtaken = set()
        if not (starts or overtaken):
            return base, changes, set()

        kept = replace(own, deleted=own.deleted - overtaken)
        answer = self._answer(committed, changes.deleted - kept.deleted)
        if answer is None:
            raise UnknownStartError(
                committed, kept, [*starts, *without_rows], self._versions.values
            )
        if answer == "drop":
            return base, changes, set()
        if isinstance(answer, StartVersion):
            start, own, overtaken = answer.sheet, answer.changes, set()
        end = format_time((sheet if overtaken else start).span.stop - 1)
        self.notes.append(
            f"{name}: {commit.author}'s {commit.id[:10]} is read as made from an older version, "
            f"which ends at {end}; what came since is kept"
        )
        return start, own, overtaken

    def _starts_without_rows(self, committed: CommittedFile) -> list[StartVersion]:
        # The commits of a gateway from before Upriver are known only by what they do.
        last = max(committed.changes.added, default=BEGINNING)
        if self._before_upriver and (committed.base.times < last).all():
            return []
        return starts_without_rows(self._versions, committed, trust_author=not self._before_upriver)

    def _answer(self, committed: CommittedFile, lacking: set[int]) -> Answer | None:
        """Returns the first answer from this commit until the file is put back or published."""
        commit, name, versions = committed.commit, committed.name, self._versions
        if answer := answer_in(commit, versions, committed):
            return answer
        if self._surely_keeps(commit, name, lacking):
            return "keep"
        descendants, base = {commit.id}, self._repository.files(committed.parent).get(name)
        for later in self._commits[self._commits.index(commit) + 1 :]:
            if (name, later.id) not in self._used and (
                answer := answer_in(later, versions, committed)
            ):
                self._used.add((name, later.id))
                return answer
            if descendants.isdisjoint(later.parents):
                continue
            descendants.add(later.id)
            blob = self._changes.get(later.id, {}).get(name)
            if blob and (blob == base or is_published(later, name, blob)):
                # Release 0.1.0 took some of these as deletions without asking, and those stand.
                dropped = lacking and lacking.isdisjoint(versions.sheet(blob).times.tolist())
                return "drop" if dropped else None
        return None

    def _surely_keeps(self, commit: GitCommit, name: str, lacking: set[int]) -> bool:
        """Tells whether keeping the newer data cannot bring back rows deleted on purpose."""
        if reverts_an_edit(commit) or (is_revert(commit) and not lacking):
            return True
        if not self._before_upriver:
            return False
        adopted = [commit, *takewhile(lambda c: FILE_TRAILER not in c.message, self._commits)][-1]
        with suppress(InputError):
            blob = self._repository.files(adopted.id).get(name)
            return not blob or lacking <= set(self._versions.sheet(blob).times.tolist())
        return False

    def _merge(self, commit: GitCommit) -> Iterator[FileEdit]:
        """Yields the edits that a merge brought in and kept, then those made in resolving it.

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
                self._raise_open_questions(name, earlier, changes)
                start = max(starts, key=lambda start: len(start.repeated()))
                if changes.deleted:  # A conflict may have been settled with a still older copy.
                    shared = start.only({*sheet.times.tolist(), *changes.deleted})
                    committed = CommittedFile(commit, parents[0], name, shared, sheet, changes)
                    start, changes, _ = self._start(committed)
                edit = FileEdit(commit, name, changes, start, sheet, self._before_upriver)
                self._accept(edit, blob)
            except InputError as error:
                versions.refuse(commit, name, blob, error, earlier[0])
            else:
                yield edit

    def _raise_open_questions(
        self, name: str, earlier: Sequence[str | None], changes: SheetDifference
    ) -> None:
        """Asks an earlier version's question again if this one still lacks the same data."""
        for refused in filter(None, (self._versions.refused.get((name, b)) for b in earlier)):
            question = refused.error
            if isinstance(question, UnknownStartError) and question.times & changes.times:
                raise question

    def _predecessor(self, name: str, files: dict[str, str]) -> str | None:
        """Returns the blob of the file before a new one. A file started by hand may repeat it."""
        *earlier, newest = self._settings.numbered("processed", [*files, name])
        if not earlier or newest != name:
            return None
        return self._versions.understood(earlier[-1], files[earlier[-1]])

    def _accept(self, edit: FileEdit, blob: str) -> None:
        changes, values = edit.changes, self._versions.values
        if edit.before_upriver:  # A logger's program changed, or its file was started afresh.
            changes.dropped, changes.deleted = set(), changes.deleted if len(edit.sheet) else set()
        with values.feed.open_snapshot():
            check_edit(changes, edit.start, edit.sheet, values)
        self._versions.refused.pop((edit.name, blob), None)


def _without(changes: SheetDifference, lost: SheetDifference) -> SheetDifference:
    cells = {
        place: change
        for place, change in changes.cells.items()
        if place not in lost.cells and place[0] not in lost.deleted
    }
    return SheetDifference(cells, changes.added - lost.deleted, changes.deleted - lost.added)


def _common(differences: list[SheetDifference]) -> SheetDifference:
    """Returns where a merge differs from all its parents."""
    cells = {
        place: change
        for one in reversed(differences)
        for place, change in one.cells.items()
        if all(place in other.cells or place[0] in other.added for other in differences)
    }
    return SheetDifference(
        cells,
        set.intersection(*(one.added for one in differences)),
        set.intersection(*(one.deleted for one in differences)),
        set.intersection(*(one.dropped for one in differences)),
    )
