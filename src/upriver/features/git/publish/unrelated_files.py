"""Finds the files that gave readings, but do not seem to come from the device's logger.

Any table with a column of dates can be read, so a file that was ingested by mistake has readings
too. It is told apart by having nothing in common with the logger's files.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from upriver.engine.snapshot import Snapshot
from upriver.model.extents import StreamExtent
from upriver.model.records import Stream
from upriver.model.times import HOUR

_GENERAL_FORMATS = {"csv", "html", "json", "jsonl", "parquet", "xlsx"}  # not only loggers' own
_LONGEST_INTERVAL = 12 * HOUR  # of rows that are surely more than a list of dates


@dataclass(eq=False)
class _ReadFile:
    """A file, and what it gave the device."""

    snapshot: Snapshot
    stream: Stream
    extents: list[StreamExtent]
    channels: set[str]

    @property
    def name_pattern(self) -> str:
        return re.sub(r"\d+", "0", self.stream.name)

    @property
    def start(self) -> int:
        return min(extent.start for extent in self.extents)

    @property
    def stop(self) -> int:
        return max(extent.stop for extent in self.extents)

    @property
    def has_text(self) -> bool:
        return any(self.snapshot.has_text(extent.track) for extent in self.extents)

    @cached_property
    def interval(self) -> int | None:
        """The usual time between its rows, if there are several a day."""
        interval = self.snapshot.usual_interval(self.extents[0].track)
        return interval if interval and interval <= _LONGEST_INTERVAL else None


def unrelated_files(
    snapshot: Snapshot, streams: Sequence[Stream], accepted: Collection[int]
) -> dict[int, str]:
    """Returns those of one device's streams that must wait, each with the reason.

    The `accepted` streams are known to be the logger's.
    """
    doubted = {s.id for s in streams if s.id not in accepted and _is_general(snapshot, s)}
    if not doubted:
        return {}
    files = _read_files(snapshot, streams)
    logged = [file for file in files if file.stream.id not in doubted]
    groups = _sharing_channels([file for file in files if file.stream.id in doubted])
    reason = "it shares no channel with the logger's files"
    if logged := logged or _first_logged(groups):
        groups = _unrelated_to(logged, groups)
    else:
        reason = "it is not clear that it is the logger's"
    return {file.stream.id: reason for group in groups for file in group}


def channels_only_in(snapshot: Snapshot, device: str, streams: Collection[int]) -> set[str]:
    """Returns the channels that have readings from these streams and from no other."""
    if not streams:
        return set()
    names, extents = _channel_names(snapshot, device), snapshot.device_extents(device)
    theirs = {names[extent.track] for extent in extents if extent.stream in streams}
    return theirs - {names[extent.track] for extent in extents if extent.stream not in streams}


def _is_general(snapshot: Snapshot, stream: Stream) -> bool:
    decoding = snapshot.decoding(stream.id)
    return decoding is not None and decoding.progress.get("format") in _GENERAL_FORMATS


def _channel_names(snapshot: Snapshot, device: str) -> dict[int, str]:
    return {
        number: snapshot.rules.current_name(device, track.channel)
        for track, number in snapshot.tracks(device).items()
    }


def _read_files(snapshot: Snapshot, streams: Sequence[Stream]) -> list[_ReadFile]:
    device, extents = streams[0].device, defaultdict(list)
    names = _channel_names(snapshot, device)
    for extent in snapshot.device_extents(device):
        extents[extent.stream].append(extent)
    return [
        _ReadFile(
            snapshot, stream, extents[stream.id], {names[e.track] for e in extents[stream.id]}
        )
        for stream in streams
        if stream.id in extents
    ]


def _sharing_channels(files: list[_ReadFile]) -> list[list[_ReadFile]]:
    """Groups the files that share a channel, directly or through other files."""
    groups: dict[frozenset[str], list[_ReadFile]] = {}
    for file in files:
        linked = [channels for channels in groups if channels & file.channels]
        members = [member for channels in linked for member in groups.pop(channels)]
        groups[frozenset(file.channels.union(*linked))] = [*members, file]
    return [*groups.values()]


def _first_logged(groups: list[list[_ReadFile]]) -> list[_ReadFile]:
    """Returns the earliest group that looks like a logger's, unless an unrelated one does too."""
    likely = [group for group in groups if any(file.interval for file in group)]
    likely = likely or [group for group in groups if not any(file.has_text for file in group)]
    first = min(likely, key=lambda group: min(file.start for file in group), default=[])
    return [] if _unrelated_to(first, likely) else first


def _unrelated_to(logged: list[_ReadFile], groups: list[list[_ReadFile]]) -> list[list[_ReadFile]]:
    """Returns the groups that are not related to the logger's files, even through other groups."""
    while related := [group for group in groups if _is_related(group, logged)]:
        # One at a time and oldest first, since each program follows on from the one before it.
        oldest = min(related, key=lambda group: min(file.start for file in group))
        logged = logged + oldest
        groups = [group for group in groups if group is not oldest]
    return groups


def _is_related(group: list[_ReadFile], logged: list[_ReadFile]) -> bool:
    """Tells whether files share a channel with the logger's, or follow on under new names."""
    channels = {channel for file in logged for channel in file.channels}
    if any(file.channels & channels for file in group):
        return True
    patterns = {file.name_pattern for file in logged}
    if any(f.name_pattern in patterns and (f.interval or not f.has_text) for f in group):
        return True
    first, last = min(group, key=lambda file: file.start), max(logged, key=lambda file: file.stop)
    return first.start >= last.stop and bool(first.interval) and first.interval == last.interval
