"""The folder of rules on a branch, and what a workspace last shared with it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from upriver.api.upkeep import decode_files
from upriver.clients.git import GitCommit, Repository
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.features.git.publish.versions import is_published
from upriver.features.git.rules.document import EDITS, FILE_NAME, RulesDocument
from upriver.features.git.rules.exporting import RulesExport
from upriver.features.git.rules.taking import RuleMerge
from upriver.model.errors import InputError, NotFoundError

_VERSIONS = 100  # how far back to look, past changes by hand, for one that a gateway wrote


class RulesBookmark(BaseModel):
    """The last version of the rules that a workspace took or published."""

    blob: str | None = None
    shared: list[str] = []  # the identities of its rules and approvals
    is_anonymous: bool = False
    taken_at: str | None = None  # The edits up to this Git commit are among the rules.
    problems: list[str] = []  # with taking it
    version: list[int] = []  # of what it depends on here, when it was tried or published


@dataclass
class RulesVersion:
    """A version of the folder that a gateway published."""

    commit: GitCommit
    files: Mapping[str, str]
    blob: str


class RulesFolder:
    """One series' folder of rules."""

    def __init__(
        self, engine: Engine, repository: Repository, branch: str, folder: str, device: str
    ) -> None:
        self._engine, self._repository, self._device = engine, repository, device
        self._folder, self.name = folder, f"{folder}/{FILE_NAME}"
        self._mark = f"rules in Git: {branch} {folder}", f"{repository.url} {device}"
        self.bookmark = RulesBookmark.model_validate(engine.bookmarks.get(*self._mark) or {})

    def untaken(self, tip: str | None, files: Mapping[str, str]) -> RulesVersion | None:
        """Returns the newest version, if it is to be taken. Changes by hand do not count.

        One that gave problems is tried again only when the rules or the files here have changed.
        """
        known = self.bookmark
        with self._engine.snapshot() as snapshot:
            is_settled = not known.problems or known.version == self._version(snapshot)
        if not tip or (is_settled and known.blob and files.get(self.name) == known.blob):
            return None
        found = None
        for commit in self._repository.history_of(self.name, tip, _VERSIONS, full=True):
            then = self._repository.files(commit.id)
            if not (blob := then.get(self.name)):
                continue
            if is_published(commit, self.name, blob):
                found = RulesVersion(commit, then, blob)
                break
            if not (commit.parents or known.blob):  # The history before it was purged.
                found = RulesVersion(commit, then, blob)
        return None if not found or (is_settled and found.blob == known.blob) else found

    def document(self, version: RulesVersion) -> RulesDocument:
        document = RulesDocument.parse(self._repository.read(version.blob), self.name)
        if document.device != self._device:
            raise InputError(
                f"its rules are for the device {document.device!r}, not {self._device!r}",
                file=self.name,
            )
        return document

    def take(self, version: RulesVersion) -> list[str]:
        """Merges a version into the workspace, and says what it did. The bookmark has problems."""

        def read_edit(path: str) -> bytes | None:
            blob = version.files.get(f"{self._folder}/{path}")
            return self._repository.read(blob) if blob else None

        known, notes = self.bookmark.model_copy(), []
        try:
            merge = RuleMerge(self._engine, self.document(version), read_edit, known.shared)
            merge.run()
        except (InputError, NotFoundError) as error:
            known.problems = [f"{self.name}: {error.message}"]
            decode_files(self._engine)  # They were stored for these rules to read.
        else:
            known.shared, known.taken_at, notes = (
                sorted(merge.shared),
                version.commit.id,
                merge.notes,
            )
            known.problems = [f"{self.name}: {problem}" for problem in merge.problems]
        with self._engine.snapshot() as snapshot:
            known.blob = version.blob
            known.version = self._version(snapshot, known) if known.problems else []
        self.remember(known)
        return notes

    def changes(
        self, snapshot: Snapshot, files: Mapping[str, str], *, is_anonymous: bool
    ) -> tuple[dict[str, str | None], RulesBookmark]:
        """Writes the blobs that bring the folder up to date. Returns them, and the new bookmark."""
        known = self.bookmark
        is_there = files.get(self.name) == known.blob and not known.problems
        is_current = known.version == self._version(snapshot) and known.is_anonymous == is_anonymous
        if is_there and is_current:
            return {}, known
        export = RulesExport(snapshot, self._device, known.shared, is_anonymous=is_anonymous)
        document, contents = export.document, dict[str, bytes]()
        if document.rules or document.approvals or known.blob or self.name in files:
            contents = {f"{self._folder}/{path}": data for path, data in export.edits.items()}
            contents[self.name] = document.to_json()
        blobs: dict[str, str | None] = {
            name: None for name in files if name.startswith(f"{self._folder}/{EDITS}/")
        }
        for name, data in contents.items():
            blobs.pop(name, None)
            if files.get(name) != _blob_id(data):
                blobs[name] = self._repository.write(data)
        new = RulesBookmark(
            blob=blobs.get(self.name) or files.get(self.name),
            shared=sorted(export.identities),
            is_anonymous=is_anonymous,
            taken_at=known.taken_at,
        )
        new.version = self._version(snapshot, new)
        return blobs, new

    def remember(self, bookmark: RulesBookmark) -> None:
        self.bookmark = bookmark
        if (fields := bookmark.model_dump()) != self._engine.bookmarks.get(*self._mark):
            self._engine.bookmarks.put(*self._mark, fields)

    def _version(self, snapshot: Snapshot, known: RulesBookmark | None = None) -> list[int]:
        known = known or self.bookmark
        if known.problems:  # Another device's files may be what was lacking.
            return [snapshot.rules_version(), sum(not s.format for s in snapshot.streams())]
        return [snapshot.rules_version(), sum(not s.format for s in snapshot.streams(self._device))]


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
