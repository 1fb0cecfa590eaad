"""One commit of a workspace, set aside as files for as long as it takes to send them."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from upriver.clients.settings_copy import settings_without_secrets
from upriver.engine.attachments import attachments
from upriver.engine.engine import Engine
from upriver.engine.folder import SETTINGS, STORE
from upriver.engine.snapshot import Snapshot
from upriver.engine.upkeep import snapshot_with_spool
from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.store import Store, copies
from upriver.store.blobs import place_of
from upriver.store.checking import problems
from upriver.store.drafting.long_reads import repeating
from upriver.store.drafting.staging import Staging
from upriver.store.locks import uploading
from upriver.store.store import DATABASE

CATALOG = f"{STORE}/{DATABASE}"


class SourceBlob(NamedTuple):
    """A file that never changes, so a backup that has its checksum need not read it."""

    sha256: str
    read: Callable[[], bytes]


@dataclass
class BackupSource:
    """All that a backup holds, each part by its path in a workspace."""

    commit: int
    files: dict[str, Path]
    blobs: dict[str, SourceBlob]
    attachments: dict[str, Path]


@contextmanager
def backup_source(engine: Engine) -> Iterator[BackupSource]:
    """Sets the latest commit aside, and checks its catalog. No snapshot stays open meanwhile."""
    store = engine._store
    engine.require_writable()
    with uploading(store.folder), closing(Staging(store.folder, is_kept=False)) as staging:

        def set_aside() -> tuple[Path, int, dict[str, Path]]:
            folder = staging.new_path()
            with snapshot_with_spool(engine, folder / STORE) as snapshot:
                copies.link_copy(store, folder / STORE)
                return folder, snapshot.number, attachments(snapshot)

        folder, commit, attached = repeating(set_aside)
        (folder / SETTINGS).write_bytes(settings_without_secrets(engine.path / SETTINGS))
        with store.reading():
            storage = store.blobs.storage() if store.blobs.moved_to() else None
        with closing(Store(folder / STORE, read_only=True, shared_storage=storage)) as copy:
            try:
                with copy.reading():
                    copies.check_catalog(copy)
                    blobs = {
                        f"{STORE}/{place_of(blob.kind, blob.id)}": SourceBlob(
                            blob.sha256.hex(), partial(copy.blobs.get, blob.id)
                        )
                        for blob in copies.outside_catalog(copy)
                    }
                paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
                files = {path.relative_to(folder).as_posix(): path for path in paths}
                files = {name: path for name, path in files.items() if name not in blobs}
                yield BackupSource(commit, files, blobs, attached)
            except StoreError as error:  # The damage is the original's.
                error.message = error.message.replace(str(folder), str(engine.path))
                raise


def check_restored(folder: Path, progress: Progress) -> int:
    """Makes a backup's files a workspace, checks every checksum, and returns its commit."""
    copies.bring_home(folder / STORE)
    # Read-only, so that a backup which an older release made is not upgraded by a mere check.
    with closing(Store(folder / STORE, read_only=True)) as store, store.reading():
        store.chunks.catch_up()
        for problem in problems(store, progress):
            raise StoreError(problem)
        return Snapshot(store).number
