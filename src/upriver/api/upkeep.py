"""Running pending work, compacting, verifying and backing up."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from upriver.api.base import Change, Verbs, typed_span
from upriver.api.status.components import exclusively
from upriver.engine import comparing, levels
from upriver.engine.advice import refusals
from upriver.engine.channels import unknown_device
from upriver.engine.decoding import is_current
from upriver.engine.folder import SETTINGS, STORE, PathName, find
from upriver.engine.processing import LocalExecutor, process
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.events import checking, work
from upriver.model.errors import InputError, StoreError
from upriver.model.files import local_path, sync_folder, write_durably
from upriver.model.readings import LEVELS, Level, Track
from upriver.model.rows import CONTENT, NO_ROWS, Rows
from upriver.model.spans import Span
from upriver.model.text import plural
from upriver.model.times import TimeLike, format_time
from upriver.store import Store
from upriver.store.checking import problems
from upriver.store.damage import lost_history


@dataclass
class Verification:
    commit: int
    problems: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # history that this or an earlier repair gave up
    rebuilt_rows: int | None = None  # how many values were compared with a run from scratch
    rebuilt_products: int | None = None
    skipped: list[str] = field(default_factory=list)  # products that could not be compared


class UpkeepVerbs(Verbs):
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
        """Does any pending work. Given a device or a range, also computes that again.

        With `decode`, the device's records, or all, are decoded again too. With the address of
        a Dask `cluster`, its workers do the work.
        """
        attempt = partial(self._run, device, start, until, decode=decode, dry_run=dry_run)
        if cluster is None:
            change = attempt(LocalExecutor())
        else:
            from upriver.engine.cluster.client import Cluster
            from upriver.engine.cluster.executor import ClusterExecutor

            delegation = ClusterExecutor(self._store, self.progress, dry_run=dry_run)
            with closing(Cluster(cluster)) as workers:
                change = delegation.carry_out(attempt, workers)
        if not dry_run:
            self._make_waiting_products(change, device, again=decode)
        return change

    def _run(
        self,
        device: str | None,
        start: TimeLike | None,
        until: TimeLike | None,
        labour: LocalExecutor,
        *,
        decode: bool,
        dry_run: bool,
    ) -> Change:
        change, store = Change(dry_run=dry_run), self._store
        with self._changing("run", change) as (commit, rulebook):
            again: dict[str, Span] = {}
            if device or start or until:
                known = {*store.catalog.devices(), *(s.device for s in store.journal.streams())}
                if device and device not in known:
                    raise unknown_device(store, device)
                for name in [device] if device else known:
                    again[name] = typed_span(start, until, None, rulebook.zone_of(name))
            streams = store.journal.streams(device) if decode else []
            restart = [stream.id for stream in streams if stream.holds_readings]
            done = process(
                store,
                commit,
                rulebook,
                again=again,
                restart=restart,
                progress=self.progress,
                labour=labour,
            )
            done.refuse_losses()
            change.warnings += refusals(store, done.decoded.readings)
            if commit.run or done.decoded.readings:
                readings = plural(sum(done.decoded.readings.values()), "reading")
                commit.summary = (
                    f"decoded {readings}, computed {plural(done.lineage.values, 'value')}"
                )
                change.effects = labour.effects(done)
        return change

    def _make_waiting_products(self, change: Change, device: str | None, *, again: bool) -> None:
        store = self._store
        if again:
            work.retry_refusals(store, self.author, {s.id for s in store.journal.streams(device)})
        if done := work.finish(store, self.author, self.progress):
            change.warnings += work.causes(done)
            made = f"made {plural(sum(not each.product.error for each in done), 'hazard product')}"
            change.summary = ", ".join(filter(None, (change.summary, made)))
            change.commit = done[-1].commit.id

    def compact(self) -> None:
        """Merges all small chunks now. It also happens by itself, and changes no answer."""
        self._store.compact()
        self._store.move_out(self.progress)

    def verify(
        self, *, rebuild: bool = False, repair: bool = False, backup: PathName | None = None
    ) -> Verification:
        """Checks every checksum. With `rebuild`, compares all values with a run from scratch.

        `repair` first mends what is damaged, with the help of a `backup` if one is given.
        """
        if backup is not None and not repair:
            raise InputError("a backup is only read by a repair; add `--repair`")
        store, repairs = self._store, self._repair(backup) if repair else []
        with store.reading():
            result = Verification(store.history.head(), [*problems(store, self.progress)], repairs)
            result.lost = [str(lost_history(store.database, n)) for n in sorted(store.blobs.lost())]
            if rebuild and not result.problems:
                # Beside the store: the system's temporary folder may be too small for a copy.
                with tempfile.TemporaryDirectory(prefix=".verify-", dir=self.path) as scratch:
                    store.copy_to(Path(scratch, STORE), self.progress, derived=False, thin=True)
                    with closing(Store(Path(scratch, STORE), lent=store.blobs.storage())) as fresh:
                        self._compare_with_rebuild(fresh, result)
        if result.rebuilt_rows is not None:
            rebuilt = checking.rebuild(store, self.progress)
            result.rebuilt_products, result.skipped = rebuilt.compared, rebuilt.skipped
            result.problems += rebuilt.problems
        return result

    def backup(self, path: PathName, *, thin: bool = False) -> int:
        """Copies the workspace as of its latest commit, and returns that commit's number.

        A `thin` copy leaves out what has moved to storage, and reads it from there.
        """
        target = local_path(path).absolute()
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{path} is not empty; a backup goes into a new folder")
        existed = target.exists()
        try:
            with self._store.reading():
                self._store.copy_to(target / STORE, self.progress, thin=thin)
                commit = self._store.history.head()
            sync_folder(target / STORE)
            # Last, so that a backup that was interrupted is not taken for a workspace.
            write_durably(target / SETTINGS, (self.path / SETTINGS).read_bytes())
        except BaseException:
            shutil.rmtree(target / STORE if existed else target, ignore_errors=True)
            raise
        return commit

    def _repair(self, backup: PathName | None) -> list[str]:
        from upriver.engine.repair.repair import Repair

        with ExitStack() as stack:
            copy = None
            if backup is not None:
                copy = stack.enter_context(closing(Store(find(backup) / STORE)))
            stack.enter_context(exclusively(self._store.folder, "a repair"))
            repairs = Repair(self._store, copy, self.author, self.progress).run()
        try:
            self._store.move_out(self.progress)  # Thin backups read the damaged objects too.
        except StoreError as error:
            repairs.append(f"what was repaired stays on this disk for now: {error}")
        return repairs

    def _compare_with_rebuild(self, fresh: Store, result: Verification) -> None:
        store = self._store
        if store.catalog.streams_to_decode(is_current):
            result.problems.append(
                "some records are waiting to be decoded; `upriver run` does that"
            )
            return
        with fresh.committing("run", self.author) as commit:
            process(fresh, commit, Rulebook(fresh), progress=self.progress)
            commit.summary = "from scratch"
        with fresh.reading():
            self._compare(fresh, result)

    def _compare(self, fresh: Store, result: Verification) -> None:
        store = self._store
        tracks = {
            t: n
            for device in fresh.catalog.devices()
            for t, n in fresh.catalog.tracks(device).items()
        }
        result.rebuilt_rows = 0
        for done, (track, number) in enumerate(tracks.items()):
            self.progress("Comparing", done, len(tracks))
            for level, stored, rebuilt in _side_by_side(store, fresh, track, number):
                result.rebuilt_rows += len(rebuilt) * (level == "corrected")
                if len(stored) != len(rebuilt) or stored.differs_from(rebuilt, CONTENT).any():
                    times = comparing.differences(stored, rebuilt).time
                    where = f", first at {format_time(int(times[0]))}" if len(times) else ""
                    result.problems.append(
                        f"{track}: the {level} level differs from a run from scratch{where}"
                    )


def _side_by_side(
    store: Store, fresh: Store, track: Track, number: int
) -> Iterator[tuple[Level, Rows, Rows]]:
    known = store.catalog.tracks(track.device).get(track)
    for level in LEVELS:
        for window in levels.windows(fresh, [number]):
            stored = NO_ROWS if known is None else levels.read(store, known, level, window)
            yield level, stored, levels.read(fresh, number, level, window)
