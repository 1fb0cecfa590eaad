"""Reports what became of each file, and what is newly in doubt."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from upriver.decode import formats
from upriver.engine.change import Change
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.advice import explain
from upriver.engine.streams.counting import ReadingCounts
from upriver.engine.streams.intake import Decoded
from upriver.engine.streams.layouts import ShownLayout
from upriver.engine.streams.stream_state import TEXT_ONLY, StreamState, error_of
from upriver.engine.transaction import Transaction
from upriver.model import times
from upriver.model.errors import ErrorDetails, InputError, StoreError, details_of
from upriver.model.records import Record, Stream
from upriver.model.units import converts, is_same_unit
from upriver.model.wording import plural


@dataclass
class Skipped:
    """Lines, rows or cells that gave no reading, for one cause."""

    cause: str
    count: int
    positions: list[int]  # the first ten
    details: ErrorDetails | None = None  # the cause as data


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
    event: str | None = None  # of a file that gives products
    error: str | None = None  # why it, or its newest part, is not decoded; it is stored anyway
    details: ErrorDetails | None = None  # the error as data
    layout: ShownLayout | None = None  # of a table, in a dry run
    device: str | None = None
    counts: ReadingCounts | None = None  # what this change did to its readings
    states_zone: bool = False  # If so, only `force_timezone` gives it another.
    is_left_out: bool = False

    def fail(self, details: ErrorDetails | None) -> None:
        """Sets the error, as text and as data."""
        self.error, self.details = details.message() if details else None, details


@dataclass
class Ingested(Change):
    """What an ingest did, with a report on each file."""

    files: list[FileReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # such as a README: stored, and not read

    @property
    def counts(self) -> ReadingCounts:
        """What became of the readings of all the files."""
        return ReadingCounts.total(report.counts for report in self.files)


class UndecodedError(InputError):
    """Some files are stored but could not be decoded. `result` tells of all of them."""

    def __init__(self, result: Ingested) -> None:
        first, *others = [report for report in result.files if report.error]
        details = details_of(first.error or "")
        notes = [details.note, others and f"and {plural(len(others), 'other file')}"]
        super().__init__(details.cause, file=details.file, line=details.line)
        self.caused_by(details, note="; ".join(map(str, filter(None, notes))))
        self.result = result


def describe_file(
    snapshot: Snapshot, name: str, record: Record, commit: int = 0, decoded: Decoded | None = None
) -> FileReport:
    """Reports on a file. `commit` and `decoded` are those of the change to report on, if any."""
    report = FileReport(name, record.id, record.size if record.commit == commit else 0)
    stream, extents = snapshot.stream(record.stream), snapshot.stream_extents(record.stream)
    report.device = stream.device
    if not (extents or stream.format):
        report.is_left_out = record.number in snapshot.rules.for_stream(stream).excluded
    if not (decoding := snapshot.decoding(record.stream)):
        return report
    state = StreamState(**decoding.progress)
    report.states_zone = bool(extents) and not state.needs_zone and not decoding.error
    report.format, report.zones = state.format, decoding.zones
    report.channels = len({row.track for row in extents})
    report.readings = decoded.readings.get(record.stream, 0) if decoded else 0
    for cause, (count, positions) in state.all_rejects().items():
        details = state.reject(cause)
        text = explain(details, snapshot, stream, record.id)
        report.skipped.append(Skipped(text, count, positions, details))
    if decoding.error:
        note = "the readings of its earlier deliveries are kept" if extents else None
        report.details = replace(error_of(decoding), file=name, note=note)
        report.error = explain(report.details, snapshot, stream, record.id)
    if extents:
        report.first = times.format_time(min(row.start for row in extents))
        report.last = times.format_time(max(row.stop for row in extents) - 1)
    return report


def add_counts(transaction: Transaction, reports: Iterable[tuple[Record, FileReport]]) -> None:
    """Tells each file's report what became of its readings."""
    reports = [*reports]
    try:
        counts = transaction.count_readings(record for record, _ in reports)
    except StoreError:  # Earlier readings that are out of reach must not keep a new file out.
        return
    for record, report in reports:
        report.counts = counts.pop(record.stream, ReadingCounts())  # once, if a batch has copies


def unused_zone(report: FileReport, given: Mapping[str, Any]) -> list[str]:
    """Returns a warning if a file was not read in the zone that was given for it."""
    is_unused = given.get("timezone") not in (None, *report.zones) and "force_timezone" not in given
    if not (is_unused and (report.readings or report.states_zone)):
        return []
    warning = ErrorDetails(
        f"{report.file} states its own zone, which was used: {', '.join(report.zones)}",
        "stated_zone",
        advice="if that is wrong, overrule it with {choices}",
        setting="force_timezone",
        choices=[given["timezone"]],
    )
    return [warning.message()]


def assumptions(snapshot: Snapshot, report: FileReport, record: Record) -> list[str]:
    """Returns a warning if some of a file's new readings are suspect for what was assumed."""
    if not (report.readings and report.format and (decoding := snapshot.decoding(record.stream))):
        return []
    stream = snapshot.stream(record.stream)
    state, settings = StreamState(**decoding.progress), snapshot.rules.for_stream(stream).settings
    if details := formats.decoder_for(report.format).assumption(state.decoder, settings):
        return [explain(replace(details, file=report.file), snapshot, stream, record.id)]
    return []


def describe_with_question(snapshot: Snapshot, stream: Stream, record: Record) -> FileReport:
    """Reports on a file, and tries it again if its error was stored without the details."""
    report = describe_file(snapshot, stream.name, record)
    if report.details and report.details.code == TEXT_ONLY:
        error = snapshot.trial_error(stream)
        if error:
            report.fail(replace(error.details, file=stream.name, note=report.details.note))
    return report


def describe_stream(snapshot: Snapshot, stream: Stream) -> FileReport:
    name = " ".join(filter(None, (stream.name, stream.context.topic)))
    return describe_file(snapshot, name, snapshot.record(stream.last_record))


def new_doubts(snapshot: Transaction, decoded: Decoded) -> list[str]:
    """Returns warnings about the conflicts and mixed units among newly decoded readings."""
    doubts, disputed = list[str](), Counter[str]()
    for number, spans in decoded.dirty.items():
        if count := snapshot.conflict_count(number, *spans):
            disputed[snapshot.track(number).device] += count
    for device, count in disputed.items():
        cause = f"{plural(count, 'reading')} of {device} disagree with others at the same time"
        advice = "see `upriver conflicts list`"
        doubts.append(ErrorDetails(cause, "conflict", advice=advice).message())
    written = {track: set[str]() for track in snapshot.in_several_units(decoded.dirty)}
    for stream in decoded.readings if written else ():
        for extent in snapshot.stream_extents(stream):
            if extent.track in written and extent.unit:
                written[extent.track].add(extent.unit)
    for track, units in written.items():
        doubts += _about_units(snapshot.channel_of(track), sorted(units))
    doubts += snapshot.units_in_doubt(written)
    return [*dict.fromkeys(doubts), *map(str, snapshot.unit_changes(written))]


def _about_units(channel: Channel, written: list[str]) -> Iterator[str]:
    """Says what became of readings whose files give a channel several units."""
    name, units = f"{channel.device} {channel.name}", channel.units
    if not channel.is_mixed("decoded"):
        said = channel.decoded_unit
        if said and (others := [unit for unit in written if not is_same_unit(unit, said)]):
            yield (
                f"the file gives {name} in {others[0]}, but a `channel` rule says that it is in "
                f"{said}; if no rule converts it yet, change that rule's `unit` to `convert_to`"
            )
        return
    several, usual = units.mixed["decoded"], units.working_unit
    text = f"{name} is now in several units: {', '.join(several)}"
    if not usual:
        yield text
    elif unlike := [unit for unit in several if not converts(unit, usual)]:
        yield (
            f"{text}; {unlike[0]} does not convert to {usual}, so those values are null until a "
            "`channel` rule gives `unit` or `convert_to`"
        )
    elif any(not is_same_unit(unit, usual) for unit in written):
        yield f"{text}; they are converted to {usual}"
