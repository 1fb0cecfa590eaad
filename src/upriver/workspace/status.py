"""What needs attention: gaps, conflicts, bytes that gave no readings, and lag."""

import time
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from upriver.model import times
from upriver.model.rows import Rows
from upriver.pipeline import levels
from upriver.pipeline.channels import Channel, channels_of
from upriver.pipeline.decoding import decoder_names
from upriver.pipeline.intake import Decoded
from upriver.pipeline.rulebook import Rulebook
from upriver.workspace import units
from upriver.workspace.base import Verbs
from upriver.workspace.ingesting import FileReport, describe_file

_GAP = 1.5  # times the usual interval, so that one missing row is a gap and jitter is not
_LISTED = 20


@dataclass
class Gap:
    after: str
    before: str
    seconds: float
    channels: list[str]


@dataclass
class Conflict:
    channel: str
    times: int
    first: str
    last: str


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
class Status:
    commit: int
    devices: list[DeviceStatus]
    undecoded: list[FileReport]
    partly_decoded: list[FileReport]
    pending: list[str]  # files that `run` would decode


class StatusVerbs(Verbs):
    def status(self) -> Status:
        store = self._store
        with store.reading():
            rulebook, devices = Rulebook(store), []
            for done, device in enumerate(names := store.catalog.devices()):
                self.progress("Looking for gaps and conflicts", done, len(names))
                if channels := channels_of(store, rulebook, device):
                    devices.append(self._device_status(device, channels))
            files = [
                describe_file(
                    store, stream.name, store.journal.record(stream.last_record), 0, Decoded()
                )
                for stream in store.journal.streams()
            ]
            pending = store.catalog.streams_to_decode(decoder_names())
            return Status(
                store.history.head(),
                devices,
                [report for report in files if report.error],
                [report for report in files if report.skipped],
                [store.journal.stream(stream).name for stream in pending],
            )

    def _device_status(self, device: str, channels: list[Channel]) -> DeviceStatus:
        status = DeviceStatus(device, len(channels))
        gaps: dict[tuple[int, int], list[str]] = {}
        latest = []
        for channel in channels:
            if mixed := units.mixed(channel, "corrected"):
                status.mixed_units[channel.name] = mixed
            disputed: list[int] = []
            for track in channel.tracks.values():
                previous: list[int] = []
                for frame in map(Rows.to_frame, levels.scan(self._store, track, "corrected")):
                    in_conflict = pl.col("reason").cast(pl.String).str.contains("(^|; )conflict$")
                    disputed += frame.filter(in_conflict)["time"].unique().to_list()
                    moments = np.concatenate(
                        [np.array(previous, np.int64), frame["time"].to_numpy()]
                    )
                    if frame["text"].count() == 0 and (steps := np.diff(moments)).any():
                        for row in np.flatnonzero(steps > _GAP * np.median(steps[steps > 0])):
                            gaps.setdefault((int(moments[row]), int(moments[row + 1])), []).append(
                                channel.name
                            )
                    previous = [int(moments[-1])]
                latest += previous
            if disputed:
                ends = times.format_time(min(disputed)), times.format_time(max(disputed))
                status.conflicts.append(Conflict(channel.name, len(disputed), *ends))
        status.last = times.format_time(max(latest))
        status.lag_seconds = round((time.time_ns() - max(latest)) / times.SECOND)
        status.gap_count = len(gaps)
        for after, before in sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_LISTED]):
            ends = times.format_time(after), times.format_time(before)
            status.gaps.append(Gap(*ends, (before - after) / times.SECOND, gaps[after, before]))
        return status
