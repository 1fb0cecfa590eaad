"""Verifying, repairing and copying a store, and how much room it takes."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from upriver.clients.settings_copy import settings_without_secrets
from upriver.engine import comparing, levels
from upriver.engine.attachments import attachments
from upriver.engine.committing import under_lock
from upriver.engine.engine import Engine
from upriver.engine.folder import SETTINGS, STORE, PathName, find
from upriver.engine.snapshot import Snapshot
from upriver.engine.ticks import spool
from upriver.engine.ticks.live import LiveRun
from upriver.model.errors import StoreError
from upriver.model.files import make_folder, remove_durably, sync_file, sync_folder, write_durably
from upriver.model.progress import Progress
from upriver.model.readings import LEVELS, Level, Track
from upriver.model.rows import CONTENT, NO_ROWS, Rows
from upriver.model.spans import ALWAYS, Span
from upriver.model.times import format_time
from upriver.store import Store
from upriver.store.checking import problems
from upriver.store.damage import lost_history
from upriver.store.drafting.long_reads import long_reading, repeating
from upriver.store.locks import uploading
from upriver.store.remote import holders, moving


@dataclass
class Verification:
    """What `verify` found. All is well if there are no `problems`."""

    commit: int
    problems: list[str] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # history that this or an earlier repair gave up
    unfinished: list[str] = field(default_factory=list)  # erasures that were interrupted
    rebuilt_rows: int | None = None  # how many values were compared with a run from scratch
    rebuilt_products: int | None = None
    skipped: list[str] = field(default_factory=list)  # what could not be compared


@dataclass
class StorageStatus:
    """How much of the workspace is in `[storage]`."""

    url: str
    moved_bytes: int
    waiting_bytes: int


def unfinished_erasures(snapshot: Snapshot) -> list[str]:
    """Describes each erasure that has work left."""
    return [
        f"the erasure of commit {commit} was interrupted, so some of its data is still here; "
        "repeat that `upriver erase` to finish it"
        for commit in snapshot._store.erasures.unfinished()
    ]


def verify(engine: Engine, *, rebuild: bool) -> Verification:
    """Checks every checksum. With `rebuild`, compares all values with a run from scratch."""
    return repeating(partial(_verify, engine, rebuild=rebuild))


def _verify(engine: Engine, *, rebuild: bool) -> Verification:
    store = engine._store
    with long_reading(store), engine.snapshot() as snapshot:
        store.chunks.catch_up()
        result = Verification(snapshot.number, [*problems(store, engine.progress)])
        result.lost = [str(lost_history(store.database, n)) for n in sorted(store.blobs.lost())]
        result.unfinished = unfinished_erasures(snapshot)
        if not rebuild or result.problems:
            return result
        if store.database.is_read_only and store.history.awaits_upgrade():
            result.skipped.append(
                "the values are an older release's, so they were not compared with a run from "
                "scratch; `upriver restore` makes a workspace from it that can be compared"
            )
            return result
        if snapshot.pending_streams():
            result.problems.append(
                "some records are waiting to be decoded; `upriver run` does that"
            )
            return result
        # Beside the store: the system's temporary folder may be too small for a copy.
        has_room = not store.database.is_read_only and os.access(engine.path, os.W_OK)
        place = engine.path if has_room else None
        with tempfile.TemporaryDirectory(prefix=".verify-", dir=place) as scratch:
            store.copy_to(Path(scratch, STORE), engine.progress, derived=False, thin=True)
            with closing(
                Store(Path(scratch, STORE), shared_storage=store.blobs.storage())
            ) as fresh:
                fresh.approved_from = store  # The journal and the present rules do not give those.
                with under_lock(
                    fresh, "run", engine.author, progress=engine.progress
                ) as transaction:
                    transaction.compares_held = False
                    transaction.derive(again=dict.fromkeys(snapshot.approved_devices(), ALWAYS))
                    transaction.summary = "from scratch"
                with fresh.reading():
                    _compare(engine, fresh, result)
    return result


def repair(engine: Engine, backup: PathName | None) -> list[str]:
    """Repairs what is damaged, and says what it did. Only one repair may run at a time."""
    from upriver.engine.repair.repair import Repair

    with ExitStack() as stack:
        copy = None
        if backup is not None:
            copy = stack.enter_context(closing(Store(find(backup) / STORE, read_only=True)))
        return Repair(engine._store, copy, engine.author, engine.progress).run()


def copy_workspace(engine: Engine, target: Path, *, thin: bool) -> int:
    """Copies the latest commit into an empty or new folder, and returns its number.

    Messages that are waiting for another writer are then stored in the copy.
    """
    return repeating(partial(_copy_workspace, engine, target, thin=thin))


def _copy_workspace(engine: Engine, target: Path, *, thin: bool) -> int:
    existed, store = target.exists(), engine._store
    try:
        with uploading(store.folder), snapshot_with_spool(engine, target / STORE) as snapshot:
            store.copy_to(target / STORE, engine.progress, thin=thin)
            if thin:
                holders.register_backup(store.blobs, target / STORE)
            commit, attached = snapshot.number, attachments(snapshot)
        _finish_copy(engine.path, target, attached)
        if spool.has_files(target / STORE):
            with Engine(target, engine.author) as copy:
                store_spooled(copy)
    except BaseException:
        for part in target.iterdir() if target.is_dir() else ():
            shutil.rmtree(part, ignore_errors=True) if part.is_dir() else part.unlink()
        with suppress(OSError):
            if not existed:
                target.rmdir()
        raise
    return commit


def copy_untouched(source: Path, target: Path, progress: Progress) -> None:
    """Copies a backup into an empty folder, without upgrading it or writing to it."""
    with closing(Store(source / STORE, read_only=True)) as store, store.reading():
        store.copy_to(target / STORE, progress)
        attached = attachments(Snapshot(store))
    spool.copy_files(source / STORE, target / STORE)
    _finish_copy(source, target, attached)


def store_spooled(copy: Engine) -> None:
    """Stores the messages that were waiting for another writer when a copy was made."""
    spool.recover(LiveRun(copy, decodes=True), copy)


def _finish_copy(source: Path, target: Path, attached: dict[str, Path]) -> None:
    for name, path in attached.items():
        make_folder((target / name).parent)
        sync_file(shutil.copyfile(path, target / name))
        sync_folder((target / name).parent)
    sync_folder(target / STORE)
    # Last, so that a backup that was interrupted is not taken for a workspace.
    write_durably(target / SETTINGS, settings_without_secrets(source / SETTINGS))


@contextmanager
def snapshot_with_spool(engine: Engine, target: Path) -> Iterator[Snapshot]:
    """Opens a long snapshot, and copies the spooled messages that it lacks to another store."""
    spooled = spool.copy_files(engine.path / STORE, target)
    while True:
        waiting = [*filter(Path.exists, spooled)]
        with long_reading(engine._store), engine.snapshot() as snapshot:
            # A file that went just now may have been stored before the snapshot, or after it.
            if all(map(Path.exists, waiting)):
                for path in spooled.keys() - waiting:
                    remove_durably(spooled[path])
                yield snapshot
                return


def local_bytes(snapshot: Snapshot) -> int:
    """Returns the size of the store on this disk."""
    store = snapshot._store
    return store.database.path.stat().st_size + store.blobs.file_bytes()


def storage_status(snapshot: Snapshot) -> StorageStatus | None:
    """Tells how much is in storage. Returns None for a workspace without `[storage]`."""
    blobs = snapshot._store.blobs
    url = blobs.moved_to()
    with suppress(StoreError):  # The secrets may be the service's alone.
        url = storage.url if (storage := blobs.storage()) else url
    if url is None:
        return None
    waiting = sum(blob.size for bundle in moving.due(blobs) for blob in bundle)
    return StorageStatus(url, blobs.moved_bytes(), waiting)


def _compare(engine: Engine, fresh: Store, result: Verification) -> None:
    tracks = [
        pair for name in fresh.catalog.devices() for pair in fresh.catalog.tracks(name).items()
    ]
    result.rebuilt_rows = 0
    for done, (track, number) in enumerate(tracks):
        engine.progress("Comparing", done, len(tracks))
        for level, stored, rebuilt in _side_by_side(engine._store, fresh, track, number):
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
            stored = NO_ROWS if known is None else _derived(store, known, level, window)
            yield level, stored, _derived(fresh, number, level, window)


def _derived(store: Store, track: int, level: Level, span: Span) -> Rows:
    if level == "corrected":
        return levels.as_derived(store, track, span)
    return levels.read(store, track, level, span)
