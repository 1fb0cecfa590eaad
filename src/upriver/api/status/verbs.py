"""What needs attention: gaps, conflicts, bytes that gave no readings, and lag."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from upriver.api.base import Verbs
from upriver.api.ingest.reports import FileReport, describe_stream
from upriver.api.query import units
from upriver.api.status.components import Component, read_components
from upriver.api.status.withheld import read_withheld
from upriver.correct.step import Step
from upriver.engine.channels import Channel, channels_of
from upriver.engine.decoding import is_current
from upriver.engine.findings import Findings
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.api.files import HazardStatus, hazard_status
from upriver.features.marine.ais_targets import ais_targets
from upriver.model import times
from upriver.model.errors import StoreError
from upriver.model.records import Stream
from upriver.model.rows import Column
from upriver.model.rules import is_glob
from upriver.store import moving

_LISTED = 20
_LOW_BYTES, _LOW_DAYS = 5 * 10**9, 30


@dataclass
class Gap:
    after: str
    before: str
    seconds: float
    channels: list[str]

    @classmethod
    def longest(cls, gaps: dict[tuple[int, int], list[str]], count: int) -> list["Gap"]:
        """In time order."""
        chosen = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:count])
        return [
            cls(times.format_time(a), times.format_time(b), (b - a) / times.SECOND, gaps[a, b])
            for a, b in chosen
        ]


@dataclass
class Conflict:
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
    free_bytes: int
    days_left: float | None  # at the rate at which the store has grown since its first commit
    is_low: bool


@dataclass
class StorageStatus:
    url: str
    moved_bytes: int
    waiting_bytes: int


@dataclass
class Status:
    commit: int
    devices: list[DeviceStatus]
    ais_targets: int  # which come and go, and are not among the devices
    undecoded: list[FileReport]
    partly_decoded: list[FileReport]
    pending: list[str]  # files that `run` would decode
    awaited: list[str]  # devices that corrections name but that have no data: new, or misspelt
    withheld: dict[str, list[str]]  # what each publisher kept back at its last sync
    hazards: HazardStatus
    service: list[Component]
    disk: Disk
    storage: StorageStatus | None


class StatusVerbs(Verbs):
    def status(self) -> Status:
        store = self._store
        with store.reading():
            rulebook, findings, devices = Rulebook(store), Findings(store), []
            targets = set(ais_targets(store))
            names = [device for device in store.catalog.devices() if device not in targets]
            for done, device in enumerate(names):
                self.progress("Looking for gaps and conflicts", done, len(names))
                if channels := channels_of(store, rulebook, device):
                    devices.append(self._device_status(device, channels, findings))
            findings.save()
            # A collector has a stream for each connection; its latest says how it is doing.
            streams = store.journal.streams()
            latest = {(s.collector, s.name, s.format): s for s in streams if s.last_record}
            current = {stream.id for stream in latest.values()}
            files = [
                describe_stream(store, stream)
                for stream in streams
                if not stream.format or stream.id in current or self._has_failed(stream)
            ]
            pending = store.catalog.streams_to_decode(is_current)
            corrected = {entry.rule.device for entry in rulebook.of_kind(Step)}
            return Status(
                commit=store.history.head(),
                devices=devices,
                ais_targets=len(targets),
                undecoded=[report for report in files if report.error],
                partly_decoded=[report for report in files if report.skipped],
                pending=[store.journal.stream(stream).name for stream in pending],
                awaited=sorted(n for n in corrected - {*names, *targets} if n and not is_glob(n)),
                withheld=read_withheld(store, self.path),
                hazards=hazard_status(store),
                service=read_components(store.folder),
                disk=self._disk(),
                storage=self._storage(),
            )

    def _storage(self) -> StorageStatus | None:
        blobs = self._store.blobs
        url = blobs.moved_to()
        with suppress(StoreError):  # The secrets may be the service's alone.
            url = storage.url if (storage := blobs.storage()) else url
        if url is None:
            return None
        waiting = sum(blob.size for bundle in moving.due(blobs) for blob in bundle)
        return StorageStatus(url, blobs.moved_bytes(), waiting)

    def _has_failed(self, stream: Stream) -> bool:
        decoding = self._store.catalog.decoding(stream.id)
        return bool(stream.last_record and decoding and decoding.error)

    def _disk(self) -> Disk:
        store, days_left = self._store, None
        total, _, free = shutil.disk_usage(store.folder)
        if store.history.head():
            days = (time.time_ns() - store.history.commit(1).time) / times.DAY
            size = store.database.path.stat().st_size + store.blobs.file_bytes()
            # A first ingest says nothing about the rate, so a young store counts as a week old.
            days_left = round(free / size * max(days, 7), 1)
        low = free < min(total / 10, _LOW_BYTES) or (
            days_left is not None and days_left < _LOW_DAYS
        )
        return Disk(free, days_left, low)

    def _device_status(
        self, device: str, channels: list[Channel], findings: Findings
    ) -> DeviceStatus:
        status = DeviceStatus(device, len(channels))
        gaps: list[tuple[str, Column]] = []
        latest: list[int] = []
        for channel in channels:
            if mixed := units.mixed(channel, "corrected"):
                status.mixed_units[channel.name] = mixed
            disputed, ends = 0, list[int]()
            for found in (f for track in channel.tracks.values() for f in findings.of(track)):
                disputed, ends = disputed + found.disputed, ends + found.first_and_last
                gaps += [(channel.name, found.gaps)] if len(found.gaps) else []
                latest += found.latest
            if disputed:
                status.conflicts.append(replace(Conflict.at(channel.name, ends), times=disputed))
        if latest:
            status.last = times.format_time(max(latest))
            status.lag_seconds = round((time.time_ns() - max(latest)) / times.SECOND)
        if gaps:
            status.gap_count, status.gaps = _counted_and_longest(gaps)
        return status


def _counted_and_longest(found: list[tuple[str, Column]]) -> tuple[int, list[Gap]]:
    """Of channels' gaps, which can be millions."""
    distinct = np.unique(np.concatenate([gaps for _, gaps in found]), axis=0)
    longest = distinct[np.argsort(distinct[:, 0] - distinct[:, 1], kind="stable")[:_LISTED]]
    channels = {
        (after, before): [name for name, gaps in found if (gaps == (after, before)).all(1).any()]
        for after, before in longest.tolist()
    }
    return len(distinct), Gap.longest(channels, _LISTED)
