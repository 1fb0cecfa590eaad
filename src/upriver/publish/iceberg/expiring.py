"""Expires old snapshots, and deletes the files that only they had."""

import time
from contextlib import suppress

from pyiceberg.manifest import ManifestFile
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot

_SNAPSHOT_AGE = "history.expire.max-snapshot-age-ms", 5 * 86_400_000  # Iceberg's own default


def expire_snapshots(table: Table) -> None:
    """Expires the snapshots that are too old, since each commit writes the whole list again."""
    limit = time.time() * 1000 - int(table.properties.get(*_SNAPSHOT_AGE))
    named = {ref.snapshot_id for ref in table.refs().values()}
    old = [s for s in table.snapshots() if s.timestamp_ms < limit and s.snapshot_id not in named]
    if not old:
        return
    unused = _only_in(old, table) if table.properties.get("gc.enabled") != "false" else set()
    table.maintenance.expire_snapshots().by_ids([s.snapshot_id for s in old]).commit()
    # A file elsewhere was added by another program, which may still need it.
    for path in (path for path in unused if path.startswith(f"{table.location()}/")):
        with suppress(OSError):
            table.io.delete(path)


def _only_in(old: list[Snapshot], table: Table) -> set[str]:
    """Returns the paths of the files that only these snapshots need."""
    # A file that has left a line of snapshots never returns, so the oldest speaks for the rest.
    # The current one is read too, in case another program has put one back.
    staying = {s.snapshot_id: s for s in table.snapshots() if s not in old}
    current = table.current_snapshot()
    kept = [s for s in staying.values() if s.parent_snapshot_id not in staying or s == current]
    needed = _manifests(kept, table)
    dropped = {path: found for path, found in _manifests(old, table).items() if path not in needed}
    files = _files(dropped, table)
    return (
        {s.manifest_list for s in old} | dropped.keys() | (files and files - _files(needed, table))
    )


def _manifests(snapshots: list[Snapshot], table: Table) -> dict[str, ManifestFile]:
    return {found.manifest_path: found for s in snapshots for found in s.manifests(table.io)}


def _files(manifests: dict[str, ManifestFile], table: Table) -> set[str]:
    entries = (e for found in manifests.values() for e in found.fetch_manifest_entry(table.io))
    return {entry.data_file.file_path for entry in entries}
