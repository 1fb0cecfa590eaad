"""A run whose work is done on other machines.

The results go into the transaction's draft, as local work does, so no lock is held meanwhile.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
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
from upriver.store.locks import uploading
from upriver.store.remote.moving import bundles, placed
from upriver.store.remote.storage import temporary_prefix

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
    unit: Unit
    result: Result | None = None


_Divide = Callable[[list[Any], bool], Iterable[tuple[list[Any], Unit]]]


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
        self._results: list[Result] = []  # of the latest stage
        self._local: set[str] = set()  # the devices that are derived on this machine

    @contextmanager
    def using(self, workers: Workers) -> Iterator[LocalExecutor]:
        """Gives the executor, and removes the temporary objects afterwards."""
        self._workers = workers
        settings = self._storage.settings.model_copy(update={"url": self._storage.url})
        mark = self._storage.keep(b"", self._scratch)
        self._shared = SharedStorage(
            settings,
            self._storage.workspace,
            self._scratch,
            mark,
            self._dry_run,
            self._storage.holder,
        )
        try:
            with uploading(self._store.folder):
                yield self
        finally:
            self._storage.clear(self._scratch)

    def decode(self, run: Processing, streams: list[int], restart: Collection[int]) -> None:
        def divide(some: list[int], whole: bool) -> Iterator[tuple[list[int], Unit]]:
            return dividing.decode_units(run, some, restart, whole=whole)

        self._store.chunks.empty_tail()  # Workers read only chunks.
        self._run_stage(run, "Decoding", streams, divide)

    def derive(self, run: Processing, devices: list[str], again: Mapping[str, Span]) -> None:
        self._store.chunks.empty_tail()  # Marking may have added rows; workers read only chunks.
        # An excerpt has no history, which approved values are read from.
        groups, approved = [*dividing.series_groups(run, devices)], run.store.approvals.devices()
        self._local = {d for g in groups if approved.intersection(g.devices) for d in g.devices}
        self._run_stage(
            run,
            "Applying rules",
            [group for group in groups if self._local.isdisjoint(group.devices)],
            lambda some, whole: dividing.derive_units(run, some, set(devices), again, whole=whole),
        )
        if self._local:
            super().derive(run, [device for device in devices if device in self._local], again)

    def effects(self, run: Processing) -> list[Effect]:
        def place(effect: Effect) -> int:
            tracks = run.store.catalog.tracks(effect.device).items()
            return min(number for track, number in tracks if track.channel == effect.channel)

        track, changes = run.store.catalog.track, run.commit.changes
        local = {n: spans for n, spans in changes.items() if track(n).device in self._local}
        found = super().effects(replace(run, commit=replace(run.commit, changes=local)))
        return sorted([*found, *(e for result in self._results for e in result.effects)], key=place)

    def _run_stage(self, run: Processing, name: str, contents: list[Any], divide: _Divide) -> None:
        jobs = [_Job(*job) for job in divide(contents, False)]
        while waiting := [job for job in jobs if not job.result]:
            self._work(name, waiting)
            divided: list[_Job] = []
            for job in jobs:
                if job.result:
                    divided.append(job)
                else:  # Its excerpt was too short.
                    divided += [_Job(*part) for part in divide(job.contents, True)]
            jobs = divided
        self._results = [job.result for job in jobs if job.result]
        for result in self._results:
            result.add_to(run)

    def _work(self, name: str, jobs: list[_Job]) -> None:
        units = [job.unit for job in jobs]
        self._upload_blobs(units)
        results = self._workers.perform(
            self._shared, units, lambda done: self._progress(name, done, len(units))
        )
        for job, result in zip(jobs, results, strict=True):
            job.result = result
            for blob in result.additions.blobs if result else ():
                if blob.object and not blob.is_final:
                    self._uploaded[blob.sha256] = blob

    def _upload_blobs(self, units: list[Unit]) -> None:
        """Uploads temporary copies of the blobs that have not moved to storage."""
        local = {b.sha256: b for unit in units for b in unit.excerpt.blobs if not b.object}
        for bundle in bundles(b for b in local.values() if b.sha256 not in self._uploaded):
            data = b"".join(self._store.blobs.get(blob.id) for blob in bundle)
            name = self._storage.keep(data, self._scratch)
            self._uploaded |= {blob.sha256: blob for blob in placed(bundle, name)}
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
        if not dry_run:  # Workers then find most of what they need in storage.
            engine._store.flush()
            engine.move_to_storage()
        with executor.using(workers):
            return attempt(executor)
