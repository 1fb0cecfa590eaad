"""A run whose work is done on other machines, while this one goes on storing what arrives.

The run's transaction is tried until it comes to work that has not been done. It is then rolled
back, the work is done with no lock held, and the next try finds the results. Only if others
change readings or rules meanwhile does the run start afresh, and keep the lock throughout.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from upriver.clients.connections import SETTINGS
from upriver.engine.cluster import dividing
from upriver.engine.cluster.units import Result, SharedStorage, Unit
from upriver.engine.comparing import Effect
from upriver.engine.engine import Engine
from upriver.engine.processing import LocalExecutor, Processing
from upriver.model.errors import InputError
from upriver.model.progress import Progress
from upriver.model.spans import Span
from upriver.store import Store
from upriver.store.blobs import Blob
from upriver.store.moving import bundles, placed
from upriver.store.storage import temporary_prefix

T = TypeVar("T")


class Workers(Protocol):
    """Machines that do units of work."""

    def perform(
        self, shared: SharedStorage, units: Sequence[Unit], waiting: Callable[[int], None]
    ) -> list[Result | None]:
        """Does the units, and often calls `waiting` with the number done.

        That may raise, which ends the work.
        """


@dataclass
class _Job:
    contents: list[Any]  # streams or groups of series
    unit: Unit | None
    result: Result | None = None


_Divide = Callable[[list[Any], bool], Iterable[tuple[list[Any], Unit]]]


class _WorkPending(Exception):
    """The transaction has come to work that has not been done."""


class _ConcurrentChange(Exception):
    """Another writer changed readings or rules while the workers were busy."""


class ClusterExecutor(LocalExecutor):
    """Does the decoding and derivation of a run on other machines."""

    def __init__(self, store: Store, progress: Progress, *, dry_run: bool = False) -> None:
        self._store, self._progress, self._dry_run = store, progress, dry_run
        with store.reading():
            if not (storage := store.blobs.storage_to_write()):
                raise InputError(
                    "a cluster needs a bucket or folder that all its machines reach; "
                    f"give its `url` under [storage] in {SETTINGS}"
                )
        self._storage = storage
        self._scratch = temporary_prefix()
        self._uploaded: dict[bytes, Blob] = {}  # local blobs that workers can read, by checksum
        self._to_upload: dict[bytes, tuple[Blob, bytes]] = {}
        self._stages: list[tuple[str, list[_Job]]] = []
        self._stage = 0
        self._keeps_lock = False
        self._head, self._version = 0, (-1, -1)

    def execute(self, attempt: Callable[[LocalExecutor], T], workers: Workers) -> T:
        """Calls `attempt`, which makes the commit, until all of its work has been done."""
        self._store.flush()
        self._store.move_to_storage(self._progress)
        with self._sharing_storage_with(workers):
            while True:
                self._stage = 0
                with suppress(_WorkPending):
                    return attempt(self)
                with suppress(_ConcurrentChange):
                    self._work()

    def within_commit(self, workers: Workers) -> AbstractContextManager[LocalExecutor]:
        """Returns an executor for a commit that has begun, and so keeps the lock."""
        self._keeps_lock = True
        return self._sharing_storage_with(workers)

    @contextmanager
    def _sharing_storage_with(self, workers: Workers) -> Iterator[LocalExecutor]:
        self._workers = workers
        settings = self._storage.settings.model_copy(update={"url": self._storage.url})
        mark = self._storage.keep(b"", self._scratch)
        self._shared = SharedStorage(
            settings, self._storage.workspace, self._scratch, mark, self._dry_run
        )
        try:
            yield self
        finally:
            self._storage.clear(self._scratch)

    def decode(self, run: Processing, streams: list[int], restart: Collection[int]) -> None:
        if self._stage == 0:
            self._begin()

        def divide(some: list[int], whole: bool) -> Iterator[tuple[list[int], Unit]]:
            self._store.journal.messages.pack_recent()
            return dividing.decode_units(run, some, restart, whole=whole)

        self._run_stage(run, "Decoding", lambda: streams, divide)

    def derive(self, run: Processing, devices: list[str], again: Mapping[str, Span]) -> None:
        self._store.chunks.empty_tail()  # Marking may have added rows; workers read only chunks.
        self._run_stage(
            run,
            "Applying rules",
            lambda: [*dividing.series_groups(run, devices)],
            lambda some, whole: dividing.derive_units(run, some, set(devices), again, whole=whole),
        )

    def effects(self, run: Processing) -> list[Effect]:
        def place(effect: Effect) -> int:
            tracks = run.store.catalog.tracks(effect.device).items()
            return min(number for track, number in tracks if track.channel == effect.channel)

        results = filter(None, (job.result for job in self._stages[-1][1]))
        return sorted((effect for result in results for effect in result.effects), key=place)

    def _begin(self) -> None:
        store = self._store
        if store.chunks.tail.commits or (self._stages and self._has_concurrent_change()):
            self._stages, self._keeps_lock = [], True
            store.chunks.empty_tail()
        self._head, self._version = store.history.head(), self._present_version()

    def _has_concurrent_change(self) -> bool:
        """Tells whether others have done more than store records."""
        head = self._store.history.head()
        if any(c.run or c.changes for c in self._store.history.commits(self._head, head)):
            return True
        self._head = head
        return self._version != self._present_version()

    def _present_version(self) -> tuple[int, int]:
        return self._store.rules.version(), self._store.slices.version()

    def _run_stage(
        self, run: Processing, name: str, contents: Callable[[], list[Any]], divide: _Divide
    ) -> None:
        if [known for known, _ in self._stages[self._stage : self._stage + 1]] != [name]:
            self._stages[self._stage :] = [(name, [_Job(*j) for j in divide(contents(), False)])]
        jobs = self._stages[self._stage][1]
        while not all(job.result for job in jobs):
            divided: list[_Job] = []
            for job in jobs:
                if job.unit or job.result:
                    divided.append(job)
                else:  # Its excerpt was too short.
                    divided += [_Job(*part) for part in divide(job.contents, True)]
            jobs[:] = divided
            for blob in (b for job in jobs if job.unit for b in job.unit.excerpt.blobs):
                if not (
                    blob.object or blob.sha256 in self._uploaded or blob.sha256 in self._to_upload
                ):
                    self._to_upload[blob.sha256] = blob, self._store.blobs.get(blob.id)
            if not self._keeps_lock:
                raise _WorkPending
            self._work()
        for result in filter(None, (job.result for job in jobs)):
            result.add_to(run)
        self._stage += 1

    def _work(self) -> None:
        name, jobs = self._stages[self._stage]
        jobs, units = [job for job in jobs if job.unit], [job.unit for job in jobs if job.unit]
        self._upload_blobs(units)

        def waiting(done: int) -> None:
            self._progress(name, done, len(units))
            if not self._keeps_lock:
                with self._store.reading():
                    if self._has_concurrent_change():
                        raise _ConcurrentChange

        results = self._workers.perform(self._shared, units, waiting)
        for job, result in zip(jobs, results, strict=True):
            job.unit, job.result = None, result
            for blob in result.additions.blobs if result else ():
                if blob.object and not blob.is_final:
                    self._uploaded[blob.sha256] = blob
                    self._storage.fetch(blob.object)  # into the cache, before the lock is taken

    def _upload_blobs(self, units: list[Unit]) -> None:
        """Uploads temporary copies of the blobs that have not moved to storage."""
        for bundle in bundles(blob for blob, _ in self._to_upload.values()):
            data = b"".join(self._to_upload[blob.sha256][1] for blob in bundle)
            name = self._storage.keep(data, self._scratch)
            self._uploaded |= {blob.sha256: blob for blob in placed(bundle, name)}
        self._to_upload.clear()
        for excerpt in (unit.excerpt for unit in units):
            excerpt.blobs = [
                b if b.object else self._uploaded[b.sha256]._replace(id=b.id, kind=b.kind)
                for b in excerpt.blobs
            ]


def run_on_cluster(
    engine: Engine, address: str, attempt: Callable[[LocalExecutor], T], *, dry_run: bool
) -> T:
    """Makes the commit that `attempt` makes, with its work done by a Dask cluster."""
    from upriver.engine.cluster.client import Cluster

    executor = ClusterExecutor(engine._store, engine.progress, dry_run=dry_run)
    with closing(Cluster(address)) as workers:
        return executor.execute(attempt, workers)
