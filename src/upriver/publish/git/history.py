"""Reads a branch's new commits, and tells what people changed in the processed files."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from upriver.model.errors import InputError
from upriver.model.git import Commit, Repository
from upriver.publish.git.difference import Difference, Place, difference
from upriver.publish.git.logged import Logged
from upriver.publish.git.parsing import read_sheet
from upriver.publish.git.refusals import check
from upriver.publish.git.settings import GitSettings
from upriver.publish.git.sheet import NO_SHEET, Sheet
from upriver.publish.git.values import Values

FILE_TRAILER = "Upriver-File: "

_OLDEST_START, _ROUNDED_FOR = 1000, 20  # versions before the parent

Files = dict[str, str]


@dataclass
class Edited:
    """What one commit did to one file."""

    commit: Commit
    name: str
    changes: Difference
    start: Sheet  # the version that its author started from
    sheet: Sheet
    before_upriver: bool
    unrounded: set[Place] = field(default_factory=set)  # cells that got back their old digits

    @property
    def is_revert(self) -> bool:
        return _is_revert(self.commit)


@dataclass
class Refused:
    commit: Commit
    error: InputError
    last_understood: str | None  # a blob


class History:
    """`seen` is a commit whose edits are all taken, with those of its ancestors."""

    def __init__(
        self, repository: Repository, settings: GitSettings, values: Values, seen: str | None
    ) -> None:
        self._repository, self._settings, self._values = repository, settings, values
        self._seen, self._before_upriver = seen, seen is None
        self._logged = Logged(values.store, values.device)
        self._read: Callable[[str], bytes] = lru_cache(3)(repository.read)
        self.sheet: Callable[[str | None], Sheet] = lru_cache(4)(self._parse)
        self.refused: dict[tuple[str, str | None], Refused] = {}  # by name and blob
        self.published: dict[str, tuple[Commit, str]] = {}  # each file as a gateway last wrote it
        self.unread: dict[str, Commit] = {}

    def edits(self, tip: str) -> Iterator[Edited]:
        """In the order in which they took effect on the branch."""
        commits = self._repository.log(tip, self._seen)
        self.unread = {commit.id: commit for commit in commits}
        self._waiting = dict(self.unread)
        self._changes = self._repository.changes(commits) if commits else {}
        # How many times a gateway had pushed before each commit.
        self._pushes = {self._seen: 1}
        for commit in commits:
            earlier = max((self._pushes.get(parent, 0) for parent in commit.parents), default=0)
            self._pushes[commit.id] = earlier + (FILE_TRAILER in commit.message)
        return self._line_to(tip)

    def _line_to(self, tip: str) -> Iterator[Edited]:
        line = []
        while commit := self._waiting.pop(tip, None):
            line.append(commit)
            tip = next(iter(self._parents(commit)), "")
        for commit in reversed(line):
            yield from self._merge(commit) if len(commit.parents) > 1 else self._ordinary(commit)
            del self.unread[commit.id]

    def _parents(self, commit: Commit) -> list[str]:
        """First the one that was the server's branch, which `git pull` puts second."""
        branch = re.escape(self._settings.branch)
        pulled = re.match(rf"Merge (remote-tracking )?branch '([^' ]+/)?{branch}'", commit.message)
        parents = commit.parents[::-1] if pulled else commit.parents
        return sorted(parents, key=lambda parent: -self._pushes.get(parent, 0))

    def _ordinary(self, commit: Commit) -> Iterator[Edited]:
        changed = self._changes.get(commit.id, {})
        # After a purge of the history, the new first commit follows on from the last one read.
        parent = commit.parents[0] if commit.parents else self._seen
        for name in self._settings.numbered("processed", changed):
            if not (blob := changed[name]):
                continue
            if _is_published(commit, name, blob):
                self.published[name], self._before_upriver = (commit, blob), False
                continue
            files = self._repository.files(parent)
            base = self.understood(name, files.get(name))
            if blob == base or (base and self._only_logged(commit, base, blob)):
                self.refused.pop((name, blob), None)
                continue
            try:
                sheet = self.sheet(blob)
                if base and parent:
                    start, changes = self._start_of(commit, parent, name, base, sheet)
                else:
                    start, changes = self._new_file(name, files, sheet)
                for edit in self._checked(commit, name, blob, changes, start, sheet):
                    yield replace(edit, unrounded=self._unrounded(edit, parent))
            except InputError as error:
                self._refuse(commit, name, blob, error, files.get(name))

    def _merge(self, commit: Commit) -> Iterator[Edited]:
        """The edits that it brought in and kept, then those made in resolving it.

        A cell that comes from either parent is no edit, so neither stale values nor missing new
        rows count, and no merge undoes what was on the branch before.
        """
        trunk, *sides = parents = self._parents(commit)
        files = {id_: self._repository.files(id_) for id_ in (commit.id, *parents)}
        merged = files[commit.id]
        for side in sides:
            for edit in self._line_to(side):
                theirs = self.understood(edit.name, files[side].get(edit.name))
                if (blob := merged.get(edit.name, theirs)) != theirs:
                    try:
                        lost = difference(self.sheet(theirs), self.sheet(blob))
                    except InputError:
                        lost = Difference()  # and the merge is refused below
                    edit = replace(edit, changes=_without(edit.changes, lost))
                yield edit
        for name in self._settings.numbered("processed", merged):
            blob, versions = merged[name], [files[parent].get(name) for parent in parents]
            if blob in versions:  # It stands or falls with that parent's.
                continue
            try:
                sheet = self.sheet(blob)
                starts = [self.sheet(self.understood(name, version)) for version in versions]
                changes = _common([difference(start, sheet) for start in starts])
                start = max(starts, key=lambda start: len(start.repeated()))
                yield from self._checked(commit, name, blob, changes, start, sheet)
            except InputError as error:
                self._refuse(commit, name, blob, error, files[trunk].get(name))

    def _start_of(
        self, commit: Commit, parent: str, name: str, base: str, sheet: Sheet
    ) -> tuple[Sheet, Difference]:
        """The version that a file was edited from, and the edits.

        That is the parent's, unless a squash or a copy has put an older version over it. Such a
        file shows none of the later changes; but neither does one in which they were undone on
        purpose, so it takes two more signs.
        """
        start = self.sheet(base)
        best = start, (changes := difference(start, sheet))
        if not (changes.cells or changes.deleted or changes.dropped):
            return best
        is_revert = _is_revert(commit)
        restyled = 2 * len(sheet.opening & start.opening) < len(sheet.opening)
        newer, automatic, first_times = None, 0, changes.times
        for earlier, blob in self._versions(name, parent, _OLDEST_START):
            if newer:
                try:
                    older = self.sheet(blob)
                except InputError:
                    break
                fewer = difference(older, sheet)
                fewer.cells = {
                    place: change
                    for place, change in fewer.cells.items()
                    if place in changes.cells or not change.lengthens
                }
                if not fewer.is_within(changes):
                    break
                explained = changes.times - fewer.times
                if FILE_TRAILER in newer.message or (
                    self._before_upriver and explained <= changes.deleted
                ):
                    # A bad last row is often deleted, but hardly ever the one that just filled a gap.
                    filled_gaps = (
                        [t for t in explained & changes.deleted if t < sheet.span.stop]
                        if len(sheet)
                        else []
                    )
                    automatic += len(explained) + len(filled_gaps)
                elif explained and (is_revert or newer.author == commit.author):
                    break
                changes = fewer
                signs = (automatic > 1) + restyled + is_revert + bool(fewer)
                has_its_end = len(older) and older.times[-1] not in fewer.deleted
                if signs > 1 and has_its_end and (fewer.times < first_times or best[1].dropped):
                    best = older, fewer
            newer = earlier
        return best

    def _versions(self, name: str, tip: str, most: int) -> Iterator[tuple[Commit, str]]:
        """Newest first, as far back as the file has existed."""
        for commit in self._repository.history_of(name, tip, most):
            if not (blob := self.understood(name, self._repository.files(commit.id).get(name))):
                return
            yield commit, blob

    def _unrounded(self, edit: Edited, parent: str | None) -> set[Place]:
        """What one commit rounded away comes back when it is reverted."""
        longer = {place: c.after for place, c in edit.changes.cells.items() if c.lengthens}
        found = set[Place]()
        for commit, blob in (
            self._versions(edit.name, parent, _ROUNDED_FOR) if longer and parent else ()
        ):
            try:
                older = self.sheet(blob).only({time for time, _ in longer})
            except InputError:
                break
            columns = {name: older.by_time(name) for name in {name for _, name in longer}}
            found.update(p for p, cells in longer.items() if columns[p[1]].get(p[0]) == cells)
            if len(found) == len(longer) or _is_published(commit, edit.name, blob):
                break
        return found

    def _new_file(self, name: str, files: Files, sheet: Sheet) -> tuple[Sheet, Difference]:
        """One that is started by hand may begin with rows of the one before."""
        *earlier, _ = names = [*self._settings.numbered("processed", [*files, name])]
        previous = earlier[-1] if earlier and names[-1] == name and name not in files else None
        start = self.sheet(previous and self.understood(previous, files[previous]))
        return start, replace(difference(start, sheet), deleted=set(), dropped=set())

    def _only_logged(self, commit: Commit, base: str, blob: str) -> bool:
        """Spares parsing each of the thousands of versions that an earlier gateway made."""
        if not self._before_upriver or _is_revert(commit):
            return False
        old, new = self._read(base), self._read(blob)
        return new.startswith(old) and self._logged.has_all(new[old.rfind(b"\n") + 1 :])

    def _checked(
        self, commit: Commit, name: str, blob: str, changes: Difference, start: Sheet, sheet: Sheet
    ) -> Iterator[Edited]:
        if self._before_upriver:  # A logger's program changed, or its file was started afresh.
            changes.dropped, changes.deleted = set(), changes.deleted if len(sheet) else set()
        with self._values.store.reading():
            check(changes, start, sheet, self._values)
        self.refused.pop((name, blob), None)
        if changes:
            yield Edited(commit, name, changes, start, sheet, self._before_upriver)

    def _refuse(
        self, commit: Commit, name: str, blob: str, error: InputError, earlier: str | None
    ) -> None:
        first = self.refused.get((name, blob)) or self.refused.get((name, earlier))
        culprit = first.commit if first and first.error.message == error.message else commit
        self.refused[name, blob] = Refused(culprit, error, self.understood(name, earlier))

    def understood(self, name: str, blob: str | None) -> str | None:
        """A commit that mends a file is compared with the last version that made sense."""
        refused = self.refused.get((name, blob))
        return refused.last_understood if refused else blob

    def _parse(self, blob: str | None) -> Sheet:
        if not blob:
            return NO_SHEET
        with self._values.store.reading():
            return read_sheet(self._read(blob), self._values, self._logged)


def _is_published(commit: Commit, name: str, blob: str) -> bool:
    """The blob is named, so that amending a gateway's commit is an edit like any other."""
    return f"{FILE_TRAILER}{name} {blob}" in commit.message


def _is_revert(commit: Commit) -> bool:
    return bool(re.search(r"(?im)^revert\b|^this reverts commit", commit.message))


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
