"""What needs attention: gaps, conflicts, bytes that gave no readings, and lag."""

from dataclasses import dataclass, field

import numpy as np

from upriver.api.ingest.reports import FileReport, describe_stream
from upriver.api.problems.listing import ProblemFinder, readable_settings
from upriver.api.problems.problem import OpenProblem
from upriver.api.problems.streams import refused_files
from upriver.api.status.blockage import Blockage, blockage
from upriver.api.status.components import Component, read_components
from upriver.api.status.disk import Disk, disk_status
from upriver.api.status.findings import Conflict, Gap
from upriver.api.status.sync_notes import read_notes
from upriver.correct.step import Step
from upriver.engine.folder import STORE
from upriver.engine.meaning.channels import Channel
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.findings import FindingsCache
from upriver.engine.upkeep import StorageStatus, storage_status, unfinished_erasures
from upriver.model import times
from upriver.model.products import ProductStatus
from upriver.model.progress import Progress
from upriver.model.records import Stream
from upriver.model.rows import Column
from upriver.model.table_presets import is_table_format

_LISTED = 20


@dataclass
class DeviceStatus:
    """What needs attention in one device's whole record."""

    device: str
    channels: int
    last: str | None = None
    lag_seconds: float | None = None
    gap_count: int = 0
    gaps: list[Gap] = field(default_factory=list)  # the longest
    conflicts: list[Conflict] = field(default_factory=list)
    mixed_units: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Status:
    """What needs attention in a workspace."""

    commit: int
    devices: list[DeviceStatus]
    ais_targets: int  # which come and go, and are not among the devices
    undecoded: list[FileReport]
    partly_decoded: list[FileReport]
    pending: list[str]  # files that `run` would decode
    awaited: list[str]  # devices that corrections name but that have no data: new, or misspelt
    withheld: dict[str, list[str]]  # what each publisher kept back at its last sync
    sync_problems: dict[str, list[str]]  # by publisher, until a later sync ends them
    hazards: ProductStatus
    service: list[Component]
    disk: Disk
    storage: StorageStatus | None
    blocked: Blockage | None
    unfinished: list[str]  # erasures that were interrupted
    problems: list[OpenProblem]
    needs_attention: bool  # whether any of them does, which decides the command's exit status


def status(snapshot: Snapshot, progress: Progress) -> Status:
    """Looks through the whole record for what needs attention."""
    finder, cache = ProblemFinder(), FindingsCache(snapshot)
    found, devices, passing = finder.find(snapshot), [], finder.fleet.passing
    names = [device for device in snapshot.devices() if device not in passing]
    for done, device in enumerate(names):
        progress("Looking for gaps and conflicts", done, len(names))
        if channels := snapshot.channels(device):
            devices.append(_device_status(cache, device, channels, snapshot.now()))
    files = [describe_stream(snapshot, stream) for stream in _streams_to_report(snapshot)]
    corrected = set(snapshot.rules.named_devices(Step))
    service = read_components(snapshot.path / STORE)
    # Where nothing runs unattended, whoever loaded a file was told about it then.
    is_watched = bool(service or readable_settings(snapshot.path).get("alert"))
    counted = (problem for problem in found.problems if is_watched or not problem.came_by_hand)
    return Status(
        commit=snapshot.number,
        devices=devices,
        ais_targets=len(passing),
        undecoded=[report for report in files if report.error],
        partly_decoded=[report for report in files if report.skipped],
        pending=[snapshot.stream(stream).name for stream in snapshot.pending_streams()],
        awaited=sorted(corrected - {*names, *passing}),
        withheld=read_notes(snapshot, "withheld"),
        sync_problems=read_notes(snapshot, "failure", "problems"),
        hazards=product_status(snapshot),
        service=service,
        disk=disk_status(snapshot, found.now, finder.fleet.stored_bytes),
        storage=storage_status(snapshot),
        blocked=blockage(snapshot.writer(), service),
        unfinished=unfinished_erasures(snapshot),
        problems=found.problems,
        needs_attention=any(problem.needs_attention for problem in counted),
    )


def product_status(snapshot: Snapshot) -> ProductStatus:
    return ProductStatus(refused_files(snapshot), sum(m.waiting(snapshot) for m in PRODUCT_MAKERS))


def _streams_to_report(snapshot: Snapshot) -> list[Stream]:
    """Lists the streams that were not read whole.

    Of a collector's connections, those are its latest and any that failed. A database's rows
    are read only once, so those that any connection skipped are still missing.
    """
    troubled = [*map(snapshot.stream, snapshot.troubled_streams())]
    if not any(stream.format for stream in troubled):
        return troubled
    latest = {(s.collector, s.name, s.format): s.id for s in snapshot.streams() if s.last_record}
    chosen = {*latest.values(), *(decoding.stream for decoding in snapshot.failed_decodings())}
    chosen |= {s.id for s in troubled if s.format and is_table_format(s.format)}
    return [s for s in troubled if not s.format or (s.last_record and s.id in chosen)]


def _device_status(
    cache: FindingsCache, device: str, channels: list[Channel], now: int
) -> DeviceStatus:
    status = DeviceStatus(device, len(channels))
    gaps: list[tuple[str, Column]] = []
    latest: list[int] = []
    known = cache.findings(device, [n for channel in channels for n in channel.tracks.values()])
    for channel in channels:
        if mixed := channel.units.unsettled():
            status.mixed_units[channel.name] = mixed
        disputed, ends = 0, list[int]()
        for found in (known[track] for track in channel.tracks.values()):
            disputed, ends = disputed + found.disputed, ends + found.disputed_ends
            gaps += [(channel.name, found.gaps)] if len(found.gaps) else []
            latest += found.ends[-1:]
        if disputed:
            first, last = times.format_time(min(ends)), times.format_time(max(ends))
            status.conflicts.append(Conflict(channel.name, disputed, first, last))
    if latest:
        status.last = times.format_time(max(latest))
        status.lag_seconds = round((now - max(latest)) / times.SECOND)
    if gaps:
        status.gap_count, status.gaps = _counted_and_longest(gaps)
    return status


def _counted_and_longest(found: list[tuple[str, Column]]) -> tuple[int, list[Gap]]:
    """Counts the channels' gaps, which can be millions, and picks the longest."""
    distinct = np.unique(np.concatenate([gaps for _, gaps in found]), axis=0)
    longest = distinct[np.argsort(distinct[:, 0] - distinct[:, 1], kind="stable")[:_LISTED]]
    channels = {
        (after, before): [name for name, gaps in found if (gaps == (after, before)).all(1).any()]
        for after, before in longest.tolist()
    }
    return len(distinct), Gap.longest(channels, _LISTED)
