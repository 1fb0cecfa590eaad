"""The work after an erasure's commit: its records leave the history, the files and storage.

Each step can be repeated, so the next `erase` finishes what a killed one left.
"""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field

from upriver.engine.engine import Engine
from upriver.engine.removal.erased_rows import ErasedRows
from upriver.engine.removal.erasing import imported_from, last_clean
from upriver.engine.removal.rewriting import drop_rows
from upriver.engine.snapshot import Snapshot
from upriver.model.commits import Json
from upriver.model.progress import Progress
from upriver.model.records import Record
from upriver.model.times import DAY
from upriver.store import Store
from upriver.store.drafting import leases
from upriver.store.locks import without_uploads
from upriver.store.remote.unused_objects import delete_unused
from upriver.store.removal import scrubbing
from upriver.store.removal.erasures import Stage
from upriver.store.removal.shrinking import remove_leftovers

_CLOCK_ERROR = DAY  # between this machine and a bucket


@dataclass
class Purged:
    """What is left after the work."""

    is_finished: bool = True  # If not, a reader still needs the old files.
    names: list[str] = field(default_factory=list)  # of channels, which publishers still need
    objects: list[str] = field(default_factory=list)  # that others may need


def objects_in_use(engine: Engine) -> set[str]:
    with engine._store.reading():
        return engine._store.blobs.objects()


def unfinished(snapshot: Snapshot) -> list[int]:
    """Lists the commits of the erasures that have work left."""
    return [*snapshot._store.erasures.unfinished()]


def unfinished_records(snapshot: Snapshot) -> list[Record]:
    """Lists the records of the erasures that have work left."""
    records_of = snapshot._store.erasures.records_of
    return [snapshot.record(n) for commit in unfinished(snapshot) for n in records_of(commit)]


def purge(engine: Engine, used_before: set[str], *, keeps_names: bool) -> Purged:
    """Finishes every erasure. `used_before` are the objects that the store had until then."""
    store, progress, result = engine._store, engine.progress, Purged()
    with store.reading():
        stages = store.erasures.unfinished()
        records = {n: [*map(store.journal.record, store.erasures.records_of(n))] for n in stages}
    if not stages:
        return result
    for commit in (commit for commit, stage in stages.items() if stage == Stage.COMMITTED):
        result.names += _scrub_history(store, commit, records[commit], progress, keeps_names)

    since = min(record.arrival for own in records.values() for record in own) - _CLOCK_ERROR
    # An upload that is under way may hold the records, and must be there to be found.
    with without_uploads(store.folder), store.reading():
        has_storage = bool(store.blobs.moved_to())
    if has_storage:
        scrubbing.leave_shared_objects(store, since, progress)
    progress("Writing the catalog afresh", 0, 0)
    store.database.vacuum("erase")
    result.is_finished = remove_leftovers(store) and not leases.has_lapsed(store.folder)
    scrubbing.delete_copies(store)
    scrubbing.sync_removals(store)
    if not result.is_finished:
        return result
    if has_storage:
        delete_unused(store.database, store.blobs, grace=0, written_since=since, progress=progress)
        released = sorted(used_before - objects_in_use(engine))
        result.objects = [*filter(store.blobs.storage_to_read().has, released)]
    with store.database.writing():
        for commit in stages:
            store.erasures.advance(commit, Stage.FINISHED)
    return result


def _scrub_history(
    store: Store, commit: int, records: list[Record], progress: Progress, keeps_names: bool
) -> list[str]:
    """Removes what came from some records from every commit. Returns the names that it kept."""
    store.flush()
    with store.reading():
        erased = ErasedRows(store, commit, records, progress)
    # Values go first, since the readings tell which they are.
    drop_rows(store, "corrected", erased, progress)
    drop_rows(store, "decoded", erased, progress)

    ids, first = {record.id for record in records}, erased.first
    with store.reading():
        own = [store.journal.stream(stream).device for stream in {r.stream for r in records}]
        devices = {*own, *(store.catalog.track(n).device for n in store.losses.erased_tracks())}
        empty = scrubbing.empty_tracks(store, devices)
        names = {store.catalog.track(number)[:2] for number in empty}
        gone = set() if keeps_names else names
        imported = imported_from(snapshot := Snapshot(store), ids)
        clean = [last_clean(snapshot, revision, ids) for revision in imported]
        revisions = {(revision.id, revision.revision) for revision in imported}
        lineages = {}
        for run in {each.run for each in snapshot.commits_between(first - 1, commit) if each.run}:
            stored = store.history.lineage(run)
            scrubbed = _scrubbed(stored, ids, revisions, gone, _vanishing(store, gone))
            if scrubbed != stored:
                lineages[run] = scrubbed
    with store.writing("erase"):
        for revision, earlier in zip(imported, clean, strict=True):
            store.rules.overwrite(revision, earlier)
        for run, lineage in lineages.items():
            store.history.replace_run(run, lineage)
        scrubbing.drop_headings(store, [record.number for record in records])
        scrubbing.empty_lost_chunks(store, devices, first)
        if gone:
            still_empty = {*empty} & {*scrubbing.empty_tracks(store, devices)}
            scrubbing.blank_track_names(store, still_empty, own[0])
        scrubbing.blank_approvals(store)
        store.erasures.advance(commit, Stage.SCRUBBED)
    return sorted(" ".join(name) for name in names - gone)


def _vanishing(store: Store, series: set[tuple[str, str]]) -> set[str]:
    """Returns the devices that have no channel besides these."""
    tracks = store.catalog.tracks
    return {d for d in {d for d, _ in series} if all(t[:2] in series for t in tracks(d))}


def _scrubbed(
    stored: Json,
    records: Collection[str],
    revisions: Collection[tuple[int, int]],
    series: Collection[tuple[str, str]],
    devices: Collection[str],
) -> Json:
    """Returns a lineage without some records' checksums, some rules, and some names."""
    lineage = deepcopy(stored)
    for entry in lineage.get("inputs", ()):
        if entry["record"] in records:
            entry["sha256"] = ""
    if "devices" in lineage:
        lineage["devices"] = [each for each in lineage["devices"] if each["device"] not in devices]
    for part in (lineage, *lineage.get("devices", ())):
        if "rules" in part:
            part["rules"] = [r for r in part["rules"] if (r["id"], r["revision"]) not in revisions]
    for part in lineage.get("devices", ()):
        for rule in part["rules"]:
            rule["channels"] = [c for c in rule["channels"] if (part["device"], c) not in series]
    return lineage
