"""Every device at a glance. It reads only each one's last days, however old the data is."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from upriver import registries
from upriver.api.ingest.reports import FileReport, describe_stream
from upriver.api.status.components import Component, read_components
from upriver.api.status.status import Conflict, Disk, Gap, disk_status, refused_files
from upriver.engine import thinning
from upriver.engine.channels import Channel, describe
from upriver.engine.folder import STORE
from upriver.engine.snapshot import Snapshot
from upriver.model import times
from upriver.model.descriptions import DeviceRule
from upriver.model.extents import StreamExtent
from upriver.model.notes import note_of
from upriver.model.products import Refused
from upriver.model.readings import LEVELS, Flag, Track
from upriver.model.records import Stream
from upriver.model.registry import Hooks
from upriver.model.rows import NO_ROWS, Rows
from upriver.model.spans import BEGINNING, Span

_WEEK = 7 * times.DAY
_YEAR = 366 * times.DAY
_FEWEST_ROWS, _MOST_ROWS = 12, 20_000
_SHOWN, _SPARK_BUCKETS, _LISTED = 4, 24, 3
_MISSED_ROWS = 3
_LEAST = 2  # prominence
# Files come in batches, often daily, so their newest row is older than a message.
_LATE_FILE, _LATE_MESSAGE = 2 * times.DAY, 10 * times.MINUTE
_HEADLINES = Hooks[re.Pattern[str]](registries.HEADLINE_CHANNELS)
_HOUSEKEEPING = re.compile(
    r"^(record|#|line|index|runtime|heap|sms_counter|(sample_)?interval)$"
    r"|batt|^p(anel)?_?temp|gnss|rssi|snr|variation|datetime",
    re.I,
)


@dataclass
class Latest:
    channel: str
    name: str | None
    unit: str | None
    time: str
    behind_seconds: float  # the device's last reading, if this channel has fallen silent; else 0
    value: float | str | None
    flag: int
    reason: str | None
    # A sparkline. Its places run from 0 at the device's `since` to 1 at its `last`.
    places: list[float]
    values: list[float | None]


@dataclass
class DeviceGlance:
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
    is_ahead: bool  # Its last reading is dated in the future.
    collector: str | None  # None if a person brings the files
    is_uploaded: bool  # A person brings files that hold this device alone.
    latest: list[Latest]
    gap_count: int = 0
    gaps: list[Gap] = field(default_factory=list)  # the longest
    conflicts: list[Conflict] = field(default_factory=list)


@dataclass
class Unread:
    """A file or a feed of which all or some gave no readings."""

    device: str
    report: FileReport


@dataclass
class Overview:
    """Every device at a glance, and what needs attention."""

    commit: int
    devices: list[DeviceGlance]
    ais_targets: int
    undecoded: list[Unread]
    partly_decoded: list[Unread]  # of the files and feeds that devices' latest rows came from
    refused: list[Refused]  # files that gave no product
    service: list[Component]
    disk: Disk


@dataclass
class _Reach:
    """A track, and where its rows end at the latest."""

    track: Track
    number: int
    stop: int
    given: StreamExtent | None


def overview(
    snapshot: Snapshot, cards: Callable[[list[DeviceGlance]], Iterable[DeviceGlance]] | None
) -> Overview:
    """Finds each device's latest values, and what needs attention in its last week of data."""
    devices, streams, passing = [], dict[int, Stream](), set(snapshot.passing_devices())
    for device in snapshot.devices():
        reaches = [] if device in passing else _reaches(snapshot, device)
        given = max((r.given for r in reaches if r.given), key=_stop, default=None)
        stream = given and snapshot.stream(given.stream)
        if glance := _glance(snapshot, reaches, stream, with_latest=not cards):
            devices.append(glance)
            streams.update({stream.id: stream} if stream else {})
    for glance in cards(devices) if cards else ():
        shown = _headline(snapshot, _reaches(snapshot, glance.device))
        span = _newest(shown).span
        glance.latest = [_latest(snapshot, *each, span) for each in shown]
    failed = [snapshot.stream(decoding.stream) for decoding in snapshot.failed_decodings()]
    return Overview(
        commit=snapshot.number,
        devices=devices,
        ais_targets=len(passing),
        undecoded=_unread(snapshot, failed),
        partly_decoded=[u for u in _unread(snapshot, streams.values()) if u.report.skipped],
        refused=refused_files(snapshot),
        service=read_components(snapshot.path / STORE),
        disk=disk_status(snapshot),
    )


def prominence(channel: str) -> int:
    """Lower for a channel that says more about its device."""
    if any(pattern.search(channel) for pattern in _HEADLINES):
        return 0
    return _LEAST if _HOUSEKEEPING.search(channel) else 1


def _stop(given: StreamExtent) -> int:
    return given.stop


def _reaches(snapshot: Snapshot, device: str) -> list[_Reach]:
    reaches = []
    for track, number in snapshot.tracks(device).items():
        given = snapshot.last_stream_extent(number)
        # The file that came last is mostly the newest, so few pieces end later than it does.
        later = Span(given.stop - 1 if given else BEGINNING)
        if stops := [e.stop for lv in LEVELS for e in snapshot.extents(number, lv, later)]:
            reaches.append(_Reach(track, number, max(stops), given))
    return reaches


def _recent_rows(snapshot: Snapshot, reach: _Reach) -> Rows:
    def read(stop: int, length: int) -> Rows:
        extents = snapshot.extents(reach.number, None, Span(stop - length, stop))
        if sum(extent.rows for extent in extents) > _MOST_ROWS:
            largest = max(extents, key=lambda extent: extent.rows)
            length = min(length, (largest.stop - largest.start) * _MOST_ROWS // largest.rows + 1)
        return snapshot.rows(reach.number, "corrected", Span(stop - length, stop))

    def ending(stop: int) -> Rows:
        week = read(stop, _WEEK)
        return week if len(week) >= _FEWEST_ROWS else read(stop, _YEAR)[-_FEWEST_ROWS:]

    rows = ending(reach.stop)
    if len(rows) and rows.span.stop == reach.stop:
        return rows
    last = rows or snapshot.latest_row(reach.number)  # Later rows were withdrawn.
    return ending(last.span.stop) if last else NO_ROWS


def _glance(
    snapshot: Snapshot,
    reaches: list[_Reach],
    stream: Stream | None,
    *,
    with_latest: bool,
) -> DeviceGlance | None:
    if not (shown := _headline(snapshot, reaches)):
        return None
    device = reaches[0].track.device
    newest = _newest(shown)
    span, stop = newest.span, newest.span.stop
    usual, age = thinning.usual_step(np.diff(newest.time)), time.time_ns() - (stop - 1)
    is_live = bool(stream and stream.format)
    by_hand = stream and stream.collector in ("ingest", "upload")
    rules = [entry.rule for entry in snapshot.rules.of_kind(DeviceRule, device)]
    names = [rule.name for rule in rules if rule.name]
    is_late = age > max(_MISSED_ROWS * usual, _LATE_MESSAGE if is_live else _LATE_FILE)
    is_retired = is_late and any(r.retired is not None and r.retired >= stop - 1 for r in rules)
    glance = DeviceGlance(
        device=device,
        name=names[-1] if names else None,
        channels=len({reach.track.channel for reach in reaches}),
        since=times.format_time(span.start),
        last=times.format_time(stop - 1),
        age_seconds=round(age / times.SECOND),
        usual_seconds=usual / times.SECOND,
        is_stale=is_late and not is_retired,
        is_retired=is_retired,
        is_ahead=age < -_LATE_MESSAGE,
        span_seconds=(stop - 1 - span.start) / times.SECOND,
        collector=None if by_hand or not stream else stream.collector,
        is_uploaded=bool(by_hand and stream and stream.device == device),
        latest=[_latest(snapshot, reach, rows, span) for reach, rows in shown if with_latest],
    )
    gaps: dict[tuple[int, int], list[str]] = {}
    for reach, rows in shown:
        for after, before in () if rows.has_text else _gaps(snapshot, reach, rows, usual):
            gaps.setdefault((after, before), []).append(reach.track.channel)
    glance.gap_count, glance.gaps = len(gaps), Gap.longest(gaps, _LISTED)
    for reach in reaches:
        if disputed := snapshot.conflict_times(reach.number, span):
            glance.conflicts.append(Conflict.at(reach.track.channel, disputed))
    return glance


def _newest(shown: list[tuple[_Reach, Rows]]) -> Rows:
    return max((rows for _, rows in shown), key=lambda rows: rows.span.stop)


def _gaps(snapshot: Snapshot, reach: _Reach, rows: Rows, usual: float) -> list[list[int]]:
    """With any that began before these rows, and ended among them."""
    start = rows.span.start
    just_before = Span(start - 2 * int(usual), start)
    is_continued = snapshot.deliveries(reach.number, just_before) or not reach.given
    earlier = NO_ROWS if is_continued else snapshot.latest_row(reach.number, start)
    return list(thinning.gaps(np.concatenate([earlier.time, rows.time])).tolist())


def _headline(snapshot: Snapshot, reaches: list[_Reach]) -> list[tuple[_Reach, Rows]]:
    """A few channels with their recent rows: first those that are still heard, and are numbers."""
    newest = max((reach.stop for reach in reaches), default=0)

    def rank(reach: _Reach) -> tuple[bool, bool, bool, int, int]:
        is_silent = reach.stop < newest - times.HOUR
        weight, is_text = prominence(reach.track.channel), snapshot.has_text(reach.number)
        column = reach.given.position if reach.given else 0
        return is_silent, weight == _LEAST, is_text, weight, column

    shown: dict[str, tuple[_Reach, Rows]] = {}
    for reach in sorted(reaches, key=rank):
        name = reach.track.channel
        is_filler = prominence(name) == _LEAST and len(shown) > 1
        is_wanted = name not in shown and len(shown) < _SHOWN and not is_filler
        if is_wanted and (rows := _recent_rows(snapshot, reach)):
            shown[name] = reach, rows
    return list(shown.values())


def _latest(snapshot: Snapshot, reach: _Reach, rows: Rows, span: Span) -> Latest:
    track, last = reach.track, rows[-1:]
    channel = Channel(track.device, track.channel, {track.source: reach.number})
    given = snapshot.last_stream_extent(reach.number, reaching=last.span.stop)
    channel.file_units = [given.unit] if given and given.unit else []
    describe(channel, snapshot.rules)
    behind = span.stop - last.span.stop
    usual = max(_MISSED_ROWS * thinning.usual_step(np.diff(rows.time)), _LATE_MESSAGE)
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
        places=places,
        values=numbers,
    )


def _unread(snapshot: Snapshot, streams: Iterable[Stream]) -> list[Unread]:
    return [
        Unread(stream.device, describe_stream(snapshot, stream))
        for stream in streams
        if stream.last_record
    ]
