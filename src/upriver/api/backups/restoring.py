"""Makes a workspace from a backup."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upriver.api.backups.series import BackupSeries, DamagedBackupError, Manifest
from upriver.clients.buckets import BucketKeys
from upriver.clients.s3 import S3
from upriver.engine import upkeep
from upriver.engine.backup_source import check_restored
from upriver.engine.engine import Engine
from upriver.engine.folder import SETTINGS, STORE, PathName
from upriver.model.errors import InputError, NotFoundError
from upriver.model.files import local_path, make_folder, sync_file, sync_folder
from upriver.model.keys import parse_keys
from upriver.model.progress import Progress, silent
from upriver.model.times import SECOND, format_time


@dataclass
class ListedBackup:
    """One backup of a series."""

    number: int
    time: str
    commit: int
    total_bytes: int  # of its pieces, most of which it shares with the others
    version: str  # of the Upriver that made it


def list_series(series: BackupSeries) -> list[ListedBackup]:
    return [
        ListedBackup(
            each.number,
            format_time(each.time - each.time % SECOND),
            each.commit,
            sum(each.sizes.values()),
            each.version,
        )
        for each in series.manifests()
    ]


def open_series(source: PathName, keys: Mapping[str, Any]) -> BackupSeries:
    """Opens the backups in a folder or on S3, with the keys that `[backup.NAME]` has for that."""
    given = {key: value for key, value in keys.items() if value is not None}
    bucket = parse_keys(BucketKeys, given | {"url": os.fspath(source)}, "the source")
    if not (series := BackupSeries(bucket.open(Path.cwd()))).numbers():
        raise NotFoundError(f"there are no backups in {series.url}")
    return series


def restore(
    source: PathName,
    path: PathName,
    number: int | None,
    keys: Mapping[str, Any],
    progress: Progress = silent,
) -> int:
    """Makes a workspace from the newest backup or a numbered one, and returns its commit.

    The source may also be a single copy. Nothing is replaced, and nothing appears until every
    checksum has been checked.
    """
    target = local_path(path).absolute()
    _refuse_existing(target, [STORE, SETTINGS])
    is_copy = not os.fspath(source).startswith(S3) and (local_path(source) / SETTINGS).is_file()
    if is_copy and number is not None:
        raise InputError(f"{source} is a single copy, and has no numbered backups")
    series = None if is_copy else open_series(source, keys)
    make_folder(target)
    with TemporaryDirectory(prefix=".restore-", dir=target) as name:
        scratch = Path(name)
        if series:
            commit = _unpack_chosen(series, number, scratch, progress)
        else:
            upkeep.copy_untouched(local_path(source), scratch, progress)
            commit = check_restored(scratch, progress)
        # The settings come last, since they make the folder a workspace.
        names = sorted((part.name for part in scratch.iterdir()), key=SETTINGS.__eq__)
        _refuse_existing(target, names)
        for part in names:
            (scratch / part).rename(target / part)
            sync_folder(target)
    with Engine(target) as engine:
        upkeep.store_spooled(engine)
    return commit


def unpack(series: BackupSeries, manifest: Manifest, folder: Path, progress: Progress) -> int:
    """Writes a backup's files into an empty folder, checks them, and returns their commit."""
    for done, (name, digests) in enumerate(manifest.files.items()):
        make_folder((folder / name).parent)
        with (folder / name).open("xb") as file:
            for digest in digests:
                progress("Restoring", done, len(manifest.files))
                file.write(series.read_piece(digest))
        sync_file(folder / name)
    for parent in {(folder / name).parent for name in manifest.files}:
        sync_folder(parent)
    return check_restored(folder, progress)


def _unpack_chosen(
    series: BackupSeries, number: int | None, folder: Path, progress: Progress
) -> int:
    numbers = series.numbers()
    if (number := numbers[-1] if number is None else number) not in numbers:
        listed = ", ".join(map(str, numbers))
        raise NotFoundError(f"there is no backup {number} in {series.url}; it has {listed}")
    try:
        return unpack(series, series.manifest(number), folder, progress)
    except DamagedBackupError as error:
        earlier = [other for other in numbers if other < number][-1:]
        raise DamagedBackupError(
            f"backup {number} cannot be restored: {error}",
            setting="number",
            choices=earlier,
            advice="try an earlier one, with {choices}" if earlier else None,
        ) from None


def _refuse_existing(target: Path, names: list[str]) -> None:
    for name in (name for name in names if (target / name).exists()):
        raise InputError(
            f"{target} already has {name!r}, and a restore replaces nothing; move that away, or "
            "name another folder"
        )
