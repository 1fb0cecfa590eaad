"""What became of each file, and what is newly in doubt."""

from collections import Counter
from dataclasses import dataclass, field

from upriver.api.query import units
from upriver.engine.advice import followable
from upriver.engine.change import Change
from upriver.engine.intake import Decoded
from upriver.engine.snapshot import Snapshot
from upriver.engine.stream_state import StreamState
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.records import Record, Stream
from upriver.model.spans import union
from upriver.model.text import plural


@dataclass
class Skipped:
    """Lines, rows or cells that gave no reading, for one cause."""

    cause: str
    count: int
    positions: list[int]  # the first ten


@dataclass
class FileReport:
    """What became of one file."""

    file: str
    record: str
    new_bytes: int = 0
    format: str | None = None
    readings: int = 0  # those that this change decoded
    channels: int = 0
    first: str | None = None
    last: str | None = None
    zones: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    event: str | None = None  # of a hazard file
    error: str | None = None  # why it, or its newest part, is not decoded; it is stored anyway


@dataclass
class Ingested(Change):
    """What an ingest did, with a report on each file."""

    files: list[FileReport] = field(default_factory=list)


class UndecodedError(InputError):
    """Some files are stored but could not be decoded. `result` tells of all of them."""

    def __init__(self, result: Ingested) -> None:
        errors = [report.error for report in result.files if report.error]
        more = f" (and {plural(len(errors) - 1, 'other file')})" if len(errors) > 1 else ""
        super().__init__(errors[0] + more)
        self.result = result


def describe_file(
    snapshot: Snapshot, name: str, record: Record, commit: int = 0, decoded: Decoded | None = None
) -> FileReport:
    """As it stands. `commit` and `decoded` are those of the change to report on, if any."""
    report = FileReport(name, record.id, record.size if record.commit == commit else 0)
    if decoding := snapshot.decoding(record.stream):
        state, yields = StreamState(**decoding.progress), snapshot.stream_extents(record.stream)
        report.format, report.zones, report.channels = (
            state.format,
            decoding.zones,
            len({row.track for row in yields}),
        )
        report.readings = decoded.readings.get(record.stream, 0) if decoded else 0
        stream = snapshot.stream(record.stream)
        report.skipped = [
            Skipped(followable(cause, snapshot, stream, record.id), *found)
            for cause, found in state.all_rejects().items()
        ]
        if decoding.error:
            cause = followable(decoding.error, snapshot, stream, record.id)
            if yields:
                cause += " (the readings of its earlier deliveries are kept)"
            report.error = str(InputError(cause, file=name, line=state.error_line))
        if yields:
            report.first = times.format_time(min(row.start for row in yields))
            report.last = times.format_time(max(row.stop for row in yields) - 1)
    return report


def describe_stream(snapshot: Snapshot, stream: Stream) -> FileReport:
    return describe_file(snapshot, stream.name, snapshot.record(stream.last_record))


def new_doubts(snapshot: Snapshot, decoded: Decoded) -> list[str]:
    doubts, disputed = [], Counter[str]()
    for number, spans in decoded.dirty.items():
        if count := sum(snapshot.conflict_count(number, span) for span in union(spans)):
            disputed[snapshot.track(number).device] += count
    for device, count in disputed.items():
        doubts.append(
            f"{plural(count, 'reading')} of {device} disagree with others at the same time; "
            "see `upriver status`"
        )
    for device, channel in snapshot.in_several_units(decoded.dirty):
        [found] = snapshot.find_channels(device, [channel])
        if mixed := units.mixed(found, "decoded"):
            doubts.append(f"{device} {channel} is now in several units: {', '.join(mixed)}")
    return doubts
