"""The history of some ranges, played again from the journal and the rules in a scratch store."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from upriver.correct.kinds import parse_rule
from upriver.correct.step import Step
from upriver.engine.committing import under_lock
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.processing import process
from upriver.engine.upgrading.upgrade import Upgrader
from upriver.model.approvals import APPROVAL, Approval
from upriver.model.commits import StoredRule
from upriver.model.progress import Progress
from upriver.model.spans import Span, common, union
from upriver.store import Store
from upriver.store.approvals import Approvals
from upriver.store.blobs import Blobs
from upriver.store.database import StoreDatabase
from upriver.store.history import History
from upriver.store.remote.storage import Storage
from upriver.store.rules import Rules, RulesInForce

Ranges = Mapping[int, list[Span]]  # by track


def streams_behind(store: Store, tracks: Iterable[int]) -> set[int]:
    """Returns the streams that may ever have fed the tracks, or anything that a rule reads."""
    catalog, devices = store.catalog, {store.catalog.track(track).device for track in tracks}
    revisions = store.rules.between(0, store.history.head())
    for rule in (parse_rule(revision.body) for revision in revisions if revision.body):
        if isinstance(rule, Step):
            devices.update(name.device for name in rule.references if name.device)
    streams = {row.stream for device in devices for row in catalog.extents_of_device(device)}
    return streams | {
        stream.id
        for stream in store.journal.streams()
        if (decoding := catalog.decoding(stream.id))
        and (stream.device in devices or decoding.error or not decoding.decoder)
    }


def _approving_commits(store: Store) -> Iterator[int]:
    """Yields the commits that approvals keep, and those around each change of an approval."""
    for device in store.approvals.devices():
        for revision in store.rules.approving_or_renaming(device):
            yield from (revision.commit - 1, revision.commit)
            if revision.body and revision.body["kind"] == APPROVAL:
                yield Approval.of(revision).commit


class Replay(Store):
    """A scratch store whose tracks and commits have the original's numbers.

    Raw bytes are read from the original. Live ticks are not played one by one: all messages are
    there from the first step.
    """

    def __init__(self, original: Store, folder: Path, streams: set[int]) -> None:
        """Copies the catalog of the snapshot that `original` is reading."""
        original.copy_catalog_to(folder, derived=False)
        self._original, self.head = original, original.history.head()
        decodings = map(original.catalog.decoding, streams)
        self.decodings = {decoding.stream: decoding for decoding in decodings if decoding}
        super().__init__(folder)
        self.rules = self._step_rules = _ReplayRules(self.database)
        self.approvals = Approvals(self.database, self.rules)
        self.history = self._step_history = _ReplayHistory(self.database)
        self.database.connection.pragma("synchronous", "off")
        with self.database.writing():
            self.database.run("DELETE FROM commits; UPDATE streams SET last_record = 0")

    def play(self, ranges: Ranges, since: int, progress: Progress) -> None:
        """Plays the history.

        It stops before and after each commit, from `since` on, that changed any of the ranges.
        """
        steps = {since - 1, self.head}
        with self._original.reading():
            for commit in self._original.history.notable_between(since - 1, self.head, -1):
                if any(common(union(s), ranges.get(n, [])) for n, s in commit.changes.items()):
                    steps |= {commit.id - 1, commit.id}
            steps.update(_approving_commits(self._original))
        self._admit_messages()
        for done, step in enumerate(sorted(steps - {0})):
            progress("Rebuilding from raw", done, len(steps))
            with under_lock(self, "run", "") as transaction:
                commit, transaction.compares_held = transaction._commit, False
                before, commit.id, commit.summary = Rulebook(self), step, "played again"
                self._step_rules.advance(step)
                self._admit_files(step)
                is_upgrade = self._step_history.advance(step)
                erased = self.erasures.streams_of(step) & self.decodings.keys()
                executor = Upgrader() if is_upgrade else None
                process(self, commit, before, restart=erased, executor=executor)

    def _open_blobs(self, shared_storage: Storage | None) -> Blobs:
        return _ReplayBlobs(self.database, self._original.blobs)

    def _admit_messages(self) -> None:
        """Makes messages visible as far as the original has decoded them."""
        with self.database.writing():
            for stream, last, *_ in self.decodings.values():
                self.database.run(
                    "DELETE FROM batches WHERE stream = ? AND first > ?", stream, last
                )
                sql = "UPDATE batches SET last = ?2 WHERE stream = ?1 AND last > ?2"
                self.database.run(sql, stream, last)
                sql = "UPDATE streams SET last_record = ? WHERE id = ? AND format NOT NULL"
                self.database.run(sql, last, stream)

    def _admit_files(self, step: int) -> None:
        sql = "SELECT stream, id FROM records WHERE commit_id > ? AND commit_id <= ? ORDER BY id"
        for stream, record in self.database.rows(sql, self._step_rules.previous, step):
            if stream in self.decodings and record <= self.decodings[stream].through_record:
                self.database.run("UPDATE streams SET last_record = ? WHERE id = ?", record, stream)


class _ReplayRules(Rules):
    """Shows the rules of one step, and all that changed since the step before as its own."""

    previous = _step = 0

    def advance(self, step: int) -> None:
        self.previous, self._step = self._step, step

    def in_force(self, as_of: int | None = None) -> RulesInForce:
        return super().in_force(self._step if as_of is None else as_of)

    def between(self, after: int, through: int) -> list[StoredRule]:
        return super().between(min(after, self.previous), through)


class _ReplayHistory(History):
    """Has every step done in the format that its commit was made in."""

    _format = 0

    def advance(self, step: int) -> bool:
        """Goes on to a commit, and tells whether the steps before it were of an older format."""
        before, self._format = self._format, super().format_of(step)
        return 0 < before < self._format

    def format_of(self, commit: int) -> int:
        return self._format


class _ReplayBlobs(Blobs):
    def __init__(self, database: StoreDatabase, original: Blobs) -> None:
        super().__init__(database)
        self._original, self._last = original, database.one("SELECT max(id) FROM blobs") or 0

    def get(self, blob: int) -> bytes:
        return self._original.get(blob) if blob <= self._last else super().get(blob)
