"""A summary of every device. It reads only each one's last days, however old the data is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from upriver.api.ingest.reports import describe_stream
from upriver.api.problems import recent, streams
from upriver.api.problems.devices import conflicts_of, display_name, is_out_of_service
from upriver.api.problems.facts import DeviceFacts
from upriver.api.problems.fleet import Fleet
from upriver.api.problems.listing import ProblemList
from upriver.api.problems.problem import OpenProblem
from upriver.api.problems.recent import LATE_MESSAGE, MISSED_ROWS, TrackEnd
from upriver.api.problems.streams import UnreadStream
from upriver.api.status.components import Component, read_components
from upriver.api.status.disk import Disk, disk_status
from upriver.api.status.findings import Conflict, Gap
from upriver.engine.folder import STORE
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import thinning
from upriver.model import times
from upriver.model.notes import note_of, qualifier_text
from upriver.model.products import Refused
from upriver.model.readings import Flag
from upriver.model.records import BY_HAND
from upriver.model.rows import Rows
from upriver.model.spans import Span

_SPARK_BUCKETS, _LISTED = 24, 3


@dataclass
class Latest:
    """A channel's latest value, with a sparkline."""

    channel: str
    name: str | None
    unit: str | None
    time: str
    behind_seconds: float  # the device's last reading, if this channel has fallen silent; else 0
    value: float | str | None
    flag: int
    reason: str | None
    qualifiers: str | None
    # A sparkline. Its places run from 0 at the device's `since` to 1 at its `last`.
    places: list[float]
    values: list[float | None]


@dataclass
class DeviceOverview:
    """One device's latest values, and the problems in its last days of data."""

    device: str
    name: str | None
    channels: int
    since: str  # Gaps, conflicts and sparklines are those from here on.
    last: str
    age_seconds: float
    usual_seconds: float  # between rows; 0 if there is only one
    span_seconds: float
    is_stale: bool
    is_retired: bool  # A rule says so, and it has had no reading since. Then it is not stale.
    is_ahead: bool  # It has readings that are dated in the future. The other fields leave them out.
    collector: str | None  # None if a person brings the files
    is_uploaded: bool  # A person brings files that hold this device alone.
    latest: list[Latest]
    gap_count: int = 0
    gaps: list[Gap] = field(default_factory=list)  # the longest
    conflicts: list[Conflict] = field(default_factory=list)


@dataclass
class Overview:
    """A summary of every device, and what needs attention."""

    commit: int
    devices: list[DeviceOverview]
    ais_targets: int
    undecoded: list[UnreadStream]
    partly_decoded: list[UnreadStream]  # of the files and feeds that devices' latest rows came from
    refused: list[Refused]  # files that gave no product
    service: list[Component]
    disk: Disk
    problems: list[OpenProblem]
    has_products: bool  # such as hazard events, which belong to no device with readings


def overview(
    snapshot: Snapshot,
    fleet: Fleet,
    found: ProblemList,
    cards: Callable[[list[DeviceOverview]], Iterable[DeviceOverview]] | None,
) -> Overview:
    """Adds each device's latest values to the problems that were found on the same snapshot."""
    devices = [
        _summary(snapshot, device, facts, found.now)
        for device, facts in sorted(fleet.devices.items())
    ]
    for summary in cards(devices) if cards else devices:
        facts = fleet.devices[summary.device]
        shown = recent.headline(snapshot, recent.track_ends(snapshot, summary.device, found.now))
        span = Span(facts.start, facts.last + 1)
        summary.latest = [_latest(snapshot, end, rows, span) for end, rows in shown]
    partly = streams.partly_read(snapshot, (facts.stream for facts in fleet.devices.values()))
    return Overview(
        commit=snapshot.number,
        devices=devices,
        ais_targets=len(fleet.passing),
        undecoded=[
            UnreadStream(stream.device, describe_stream(snapshot, stream))
            for stream in streams.failed_streams(snapshot)
        ],
        partly_decoded=[UnreadStream(stream.device, report) for stream, report in partly],
        refused=streams.refused_files(snapshot),
        service=read_components(snapshot.path / STORE),
        disk=disk_status(snapshot, found.now, fleet.stored_bytes),
        problems=found.problems,
        has_products=snapshot.has_products(),
    )


def _summary(snapshot: Snapshot, device: str, facts: DeviceFacts, now: int) -> DeviceOverview:
    is_late, by_hand = now > facts.due, facts.collector in BY_HAND
    is_retired = is_late and is_out_of_service(snapshot, device, facts.last, now)
    return DeviceOverview(
        device=device,
        name=display_name(snapshot, device),
        channels=facts.channels,
        since=times.format_time(facts.start),
        last=times.format_time(facts.last),
        age_seconds=round((now - facts.last) / times.SECOND),
        usual_seconds=facts.step / times.SECOND,
        is_stale=is_late and not is_retired,
        is_retired=is_retired,
        is_ahead=facts.ahead is not None,
        span_seconds=(facts.last - facts.start) / times.SECOND,
        collector=None if by_hand else facts.collector,
        is_uploaded=by_hand and facts.is_own_file,
        latest=[],
        gap_count=facts.gap_count,
        gaps=Gap.longest({(after, before): own for after, before, own in facts.gaps}, _LISTED),
        conflicts=conflicts_of(facts),
    )


def _latest(snapshot: Snapshot, end: TrackEnd, rows: Rows, span: Span) -> Latest:
    channel, last = snapshot.channel_of(end.number), rows[-1:]
    behind = span.stop - last.span.stop
    usual = max(MISSED_ROWS * recent.usual_step(rows), LATE_MESSAGE)
    places, numbers = [], []
    if (rows := rows.between(span)) and not rows.has_text:
        values = np.where(rows.flag == Flag.FAIL.value, np.nan, rows.value)
        starts = thinning.bucket_starts(rows.time, thinning.bucket_edges(span, _SPARK_BUCKETS))
        kept = thinning.extremes(values, starts)
        places = ((rows.time[kept] - span.start) / (span.stop - span.start)).round(4).tolist()
        numbers = np.where(np.isnan(values[kept]), np.array(None), values[kept]).tolist()
    return Latest(
        channel=channel.name,
        name=channel.label,
        unit=channel.unit,
        time=times.format_time(int(last.time[0])),
        behind_seconds=behind / times.SECOND if behind > usual else 0,
        value=last.cells()[0],
        flag=int(last.flag[0]),
        reason=note_of(last.note[0]).reason,
        qualifiers=qualifier_text(note_of(last.note[0]).qualifiers),
        places=places,
        values=numbers,
    )
