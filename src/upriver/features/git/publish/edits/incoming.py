"""Takes the edits in a branch's new commits, and finds the files that must be left alone."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from upriver.clients.git import GitCommit
from upriver.engine.streams.stream_state import StreamState
from upriver.features.git.publish.branch import RemoteBranch
from upriver.features.git.publish.edits.recording import EditRecorder
from upriver.features.git.publish.file_index import ArchivedCopy, FileIndex
from upriver.features.git.publish.history import BranchHistory
from upriver.features.git.publish.predecessors import Edits, Predecessor, is_own
from upriver.features.git.publish.raw import RawSide
from upriver.features.git.publish.rendering import Renderer
from upriver.features.git.publish.settings import GitPublisherSettings
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.features.git.publish.versions import Versions
from upriver.model.errors import InputError
from upriver.model.spans import END
from upriver.publish.syncing import SyncContext


@dataclass
class IncomingEdits:
    """The new commits of the processed repository, as one sync finds them."""

    context: SyncContext
    settings: GitPublisherSettings
    branch: RemoteBranch
    raw: RawSide
    last_published: Mapping[str, str | None]  # the blobs, as of this workspace's last sync
    stopped: dict[str, str] = field(default_factory=dict)  # why, for each file

    def take(
        self, seen: str | None, carried: str | None, notes: list[str], *, take_over: bool
    ) -> bool:
        """Turns the edits after `seen` into rules. Returns False if it was asked to stop first.

        Those up to `carried` came with another workspace's rules, unless it had revoked them.
        """
        feed, branch, device = self.context.feed, self.branch, self.settings.device[0]
        seen = seen if seen == branch.tip else seen and branch.repository.resolve(seen)
        with self.context.engine.snapshot() as snapshot:
            values = DeviceValues(feed, device)
            failed = [d for d in snapshot.decodings(device) if d.error]
        unplaced = [d for d in failed if StreamState(**d.progress).needs_zone]
        self._versions = versions = Versions(branch.repository, values)
        if not branch.tip or seen == branch.tip:
            return True
        if unplaced and not seen and self.settings.numbered("processed", branch.files):
            # The rows of those files would all look as if someone had typed them.
            raise InputError(
                f"the times in {feed.stream(unplaced[0].stream).name} have no zone; give "
                f"it with `upriver rules add device --device {device} --timezone ZONE`"
            )

        recorder = EditRecorder(self.context, self.settings)
        history = BranchHistory(versions, self.settings, seen, branch.tip)
        carried = carried and branch.repository.resolve(carried)
        settled = {commit.id for commit in branch.repository.log(carried, seen)} if carried else ()
        since = defaultdict[str, Edits](Edits)  # by a gateway's commit
        for edit in history.edits():
            if self.context.stopping.is_set():
                return False
            for id_ in {commit.id for commit, _ in [*history.published.values(), *history.indexes]}:
                since[id_].add(edit.changes)
            if edit.commit.id not in settled:
                notes.extend(filter(None, [recorder.take(edit, history.unread)]))
        notes += history.notes
        for name in self.settings.numbered("processed", branch.files):
            if refused := versions.refused.get((name, branch.files[name])):
                self.stopped[name] = (
                    f"{refused.error.at(name)}. The file stays as {refused.commit.author} left it "
                    f"in {refused.commit.id[:10]}, and gets no new data, until a commit mends it"
                )
        if not take_over:
            with self.context.engine.snapshot():
                self._keep_corrections(history, since)
        return True

    def index(self) -> FileIndex:
        """Returns the branch's list of files, with those that were started by hand."""
        files, name = self.branch.files, self.settings.index
        index = FileIndex()
        if name in files:
            index = FileIndex.parse(self.branch.repository.read(files[name]), name)
        # One commit may both start a file, and remove the one before it.
        newest = max(self.settings.numbered("processed", files).values(), default=0)
        known = self.settings.numbered("processed", self.last_published)
        removed = [name for name in known if known[name] < newest and self.last_published[name]]
        index.adopt(self.settings, [*files, *removed], self.sheet)
        return index

    def sheet(self, name: str) -> DataSheet:
        """Returns the last version of a file that could be understood."""
        blob = self.branch.files.get(name) or self.removed_blob(name)
        return self._versions.sheet(self._versions.understood(name, blob))

    def removed_blob(self, name: str) -> str | None:
        """Returns a file as it was when it was removed, if the history has that."""
        repository, tip = self.branch.repository, self.branch.tip
        commits = repository.history_of(name, tip, 2, full=False) if tip else []
        return next(filter(None, (repository.files(c.id).get(name) for c in commits)), None)

    def _keep_corrections(self, history: BranchHistory, since: Mapping[str, Edits]) -> None:
        """Stops each file, retired or not, whose values from another workspace would be lost."""
        snapshot = self.context.feed.snapshot
        published = {n: v for n, v in history.published.items() if not is_own(snapshot, v[0])}
        indexes = [version for version in history.indexes if not is_own(snapshot, version[0])]
        if not (published or indexes):
            return
        values, index = DeviceValues(self.context.feed, self.settings.device[0]), self.index()
        chosen, views = self.raw.columns(values), (values, values.with_failed())
        for part in index.files:
            name = self.settings.file_name("processed", part.id)
            if name in self.stopped:
                continue
            if (archived := part.archived) and name not in self.branch.files:
                if not (commit := self._retired_in(indexes, archived)):
                    continue
                sheets = (Renderer(view, chosen, END).closed(index, part) for view in views)
                if any(archived.is_of(sheet.to_csv()) for sheet in sheets):
                    continue
                blob = self._last_blob(name, archived)
            elif name in published:
                commit, blob = published[name]
            else:
                continue
            loss: str | None = "has other values for its period"
            if blob:
                theirs = self._versions.sheet(blob)
                names = [n for n in values.tracks if n in chosen or n in theirs.columns]
                other = Predecessor(commit, since[commit.id], values, self.raw)
                sheets = (Renderer(view, names, END).closed(index, part) for view in views)
                loss = other.loss(theirs, next(sheets))
                if loss and not other.loss(theirs, next(sheets)):
                    loss = None  # The other only published values that have failed here.
            if loss:
                self.stopped[name] = (
                    f"{name} was published from another workspace or a later state of this one, "
                    f"and this one {loss}. Add the rules or data that it lacks, or publish it as "
                    f"it is with `upriver git take-over {self.context.name}`"
                )

    def _retired_in(
        self, indexes: list[tuple[GitCommit, str]], archived: ArchivedCopy
    ) -> GitCommit | None:
        """Returns the first of these commits whose list of files has this copy."""
        read, digest = self.branch.repository.read, archived.sha256.encode()
        return next((commit for commit, blob in indexes if digest in read(blob)), None)

    def _last_blob(self, name: str, archived: ArchivedCopy) -> str | None:
        """Returns the blob of a retired file as it was copied, if the history has it."""
        repository = self.branch.repository
        for commit in repository.history_of(name, self.branch.tip or "", 2, full=False):
            blob = repository.files(commit.id).get(name)
            if blob and archived.is_of(repository.read(blob)):
                return blob
        return None
