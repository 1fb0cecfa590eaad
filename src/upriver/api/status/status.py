"""What needs attention: gaps, conflicts, bytes that gave no readings, and lag."""

import shutil
import time
from dataclasses import dataclass, field, replace

import numpy as np

from upriver.api.ingest.reports import FileReport, describe_stream
from upriver.api.status.blockage import Blockage, blockage
from upriver.api.status.components import Component, read_components
from upriver.api.status.sync_notes import read_notes
from upriver.correct.step import Step
from upriver.engine.channels import Channel
from upriver.engine.findings import findings
from upriver.engine.folder import STORE
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.snapshot import Snapshot
from upriver.engine.upkeep import StorageStatus, local_bytes, storage_status, unfinished_erasures
from upriver.model import times
from upriver.model.products import ProductStatus, Refused
from upriver.model.progress import Progress
from upriver.model.records import Stream
from upriver.model.rows import Column

_LISTED = 20
_LOW_BYTES, _LOW_DAYS = 5 * 10**9, 30


@dataclass
class Gap:
    """A time without rows, and the channels that share it."""

    after: str
    before: str
    seconds: float
    channels: list[str]

    @classmethod
    def longest(cls, gaps: dict[tuple[int, int], list[str]], count: int) -> list["Gap"]:
        """Returns the longest gaps, in time order."""
        chosen = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:count])
        return [
            cls(times.format_time(a), times.format_time(b), (b - a) / times.SECOND, gaps[a, b])
            for a, b in chosen
        ]


@dataclass
class Conflict:
    """The times at which a channel's deliveries disagree."""

    channel: str
    times: int
    first: str
    last: str

    @classmethod
    def at(cls, channel: str, disputed: list[int]) -> "Conflict":
        ends = times.format_time(min(disputed)), times.format_time(max(disputed))
        return cls(channel, len(disputed), *ends)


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
class Disk:
    """The room that is left on the store's disk."""

    free_bytes: int
    days_left: float | None  # at the rate at which the store has grown since its first commit
    is_low: bool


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


def status(snapshot: Snapshot, progress: Progress) -> Status:
    """Looks through the whole record for what needs attention."""
    devices, passing = [], set(snapshot.passing_devices())
    names = [device for device in snapshot.devices() if device not in passing]
    for done, device in enumerate(names):
        progress("Looking for gaps and conflicts", done, len(names))
        if channels := snapshot.channels(device):
            devices.append(_device_status(snapshot, device, channels))
    files = [describe_stream(snapshot, stream) for stream in _streams_to_report(snapshot)]
    corrected = set(snapshot.rules.named_devices(Step))
    service = read_components(snapshot.path / STORE)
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
        disk=disk_status(snapshot),
        storage=storage_status(snapshot),
        blocked=blockage(snapshot.writer(), service),
        unfinished=unfinished_erasures(snapshot),
    )


def refused_files(snapshot: Snapshot) -> list[Refused]:
    """Lists the files that should have given a product and did not."""
    return [refused for maker in PRODUCT_MAKERS for refused in maker.refused(snapshot)]


def product_status(snapshot: Snapshot) -> ProductStatus:
    return ProductStatus(refused_files(snapshot), sum(m.waiting(snapshot) for m in PRODUCT_MAKERS))


def disk_status(snapshot: Snapshot) -> Disk:
    """Tells how much room is left, and for how long."""
    total, _, free = shutil.disk_usage(snapshot.path / STORE)
    days_left = None
    if snapshot.number:
        days = (time.time_ns() - snapshot.commit_time(1)) / times.DAY
        # A first ingest says nothing about the rate, so a young store counts as a week old.
        days_left = round(free / local_bytes(snapshot) * max(days, 7), 1)
    low = free < min(total / 10, _LOW_BYTES) or (days_left is not None and days_left < _LOW_DAYS)
    return Disk(free, days_left, low)


def _streams_to_report(snapshot: Snapshot) -> list[Stream]:
    """Lists the streams that were not read whole.

    Of a collector's connections, those are its latest and any that failed.
    """
    troubled = [*map(snapshot.stream, snapshot.troubled_streams())]
    if not any(stream.format for stream in troubled):
        return troubled
    latest = {(s.collector, s.name, s.format): s.id for s in snapshot.streams() if s.last_record}
    chosen = {*latest.values(), *(decoding.stream for decoding in snapshot.failed_decodings())}
    return [s for s in troubled if not s.format or (s.last_record and s.id in chosen)]


def _device_status(snapshot: Snapshot, device: str, channels: list[Channel]) -> DeviceStatus:
    status = DeviceStatus(device, len(channels))
    gaps: list[tuple[str, Column]] = []
    latest: list[int] = []
    for channel in channels:
        if mixed := channel.units.unsettled():
            status.mixed_units[channel.name] = mixed
        disputed, ends = 0, list[int]()
        for found in (findings(snapshot, track) for track in channel.tracks.values()):
            disputed, ends = disputed + found.disputed, ends + found.disputed_ends
            gaps += [(channel.name, found.gaps)] if len(found.gaps) else []
            latest += found.ends[-1:]
        if disputed:
            status.conflicts.append(replace(Conflict.at(channel.name, ends), times=disputed))
    if latest:
        status.last = times.format_time(max(latest))
        status.lag_seconds = round((time.time_ns() - max(latest)) / times.SECOND)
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
