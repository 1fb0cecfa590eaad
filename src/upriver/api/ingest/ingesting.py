"""Stores files, and brings values up to date with them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from upriver.api.ingest.delivery import Delivered, FileSource, Via, deliver, files_in, origin_of
from upriver.api.ingest.devices import device_of
from upriver.api.ingest.exclusions import include_again, was_left_out
from upriver.api.ingest.notes import unread_notes, with_notes_marked
from upriver.api.ingest.options import add_missing, bind_options
from upriver.api.ingest.read_options import ReadOptions, checked_device, parse_options
from upriver.api.ingest.reports import (
    Ingested,
    UndecodedError,
    add_counts,
    assumptions,
    describe_file,
    new_doubts,
    unused_zone,
)
from upriver.api.ingest.stations import check_stations
from upriver.api.ingest.units import check_units
from upriver.api.ingest.zip_files import unzipped
from upriver.decode.placing import SkippedHourError
from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.processing import LostReadingsError
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.streams.logger_tables import keep_tables_apart
from upriver.engine.transaction import Transaction
from upriver.model.errors import ErasedError, ErrorDetails, UnavailableError, details_of
from upriver.model.missing_codes import MissingCode
from upriver.model.records import Record, Stream
from upriver.model.spans import Span
from upriver.model.wording import plural

WriteRules = Callable[[Transaction, list[Record]], None]


def ingest(
    engine: Engine,
    paths: PathName | Iterable[PathName],
    device: str | None,
    options: ReadOptions,
    *,
    run: bool = True,
    dry_run: bool = False,
    via: Mapping[Path, Via] | None = None,
    write_rules: WriteRules | None = None,
) -> Ingested:
    """Stores files or folders, decodes them, and derives their values, in one commit.

    If any file cannot be decoded, the rest are still committed and UndecodedError is raised.
    Products follow in commits of their own, except for files that came `via` a service, which
    makes them itself. `write_rules` adds rules about the files' records to the same commit.
    """
    with engine.snapshot() as snapshot:
        device = checked_device(snapshot, device or options.get("device_column"))
    named = [*map(Path, [paths] if isinstance(paths, str | PathLike) else paths)]
    files = files_in(named)
    given, missing, start = parse_options(options, device)
    # A product's maker picks its own file from a zip file.
    stays_packed = any(given.get("format") in maker.formats for maker in PRODUCT_MAKERS)
    with unzipped([] if stays_packed else files) as members:
        sources = members or {path: FileSource(path) for path in files}
        if not any(came.is_automatic for came in (via or {}).values()):
            sources = with_notes_marked(sources)
        devices = {path: _device_of(device, path, source, via) for path, source in sources.items()}
        request = _Ingest(engine, sources, devices, given, missing, start, via, write_rules)
        request.station = options.get("station")
        request.is_one_named_file = files == named[:1] and len(sources) == 1
        try:
            result = engine.repeating(partial(request.commit, run=run, dry_run=dry_run))
        except UnavailableError as error:
            if dry_run or not run:
                raise
            result = engine.repeating(partial(request.commit, run=False, dry_run=False))
            result.warnings.append(f"stored, and left for `upriver run` to decode: {error}")
    if run and not dry_run and not (via or write_rules):
        _make_products(engine, result)
    if any(report.error for report in result.files):
        raise UndecodedError(result)
    return result


def _device_of(device: str, path: Path, source: FileSource, via: Mapping[Path, Via] | None) -> str:
    came = via[source.given] if via else None
    if came and came.device:
        return came.device
    place = came.name if came else source.given.absolute().as_posix()
    return device_of(device, path, source.name(place))


@dataclass
class _Ingest:
    engine: Engine
    files: dict[Path, FileSource]
    devices: dict[Path, str]
    given: dict[str, Any]
    missing: list[MissingCode]
    start: int | None
    via: Mapping[Path, Via] | None
    write_rules: WriteRules | None
    station: str | None = None
    is_one_named_file: bool = False

    def commit(self, *, run: bool, dry_run: bool) -> Ingested:
        """Commits the files. Options that would spoil a file's readings are not applied to it."""
        try:
            return self._attempt({}, run=run, dry_run=dry_run)
        except (LostReadingsError, _NeedlessMoveError) as error:
            return self._attempt(error.causes, run=run, dry_run=dry_run)

    def _attempt(
        self, refused: Mapping[int, ErrorDetails], *, run: bool, dry_run: bool
    ) -> Ingested:
        result = Ingested(dry_run=dry_run)
        with self.engine.changing("ingest", result) as transaction:
            delivered = self._store_files(transaction)
            records = {path: each.record for path, each in delivered.items()}
            notes = [records.pop(path) for path in [*records] if self.files[path].is_notes]
            new_notes = [record for record in notes if record.commit == transaction.id]
            self._bring_back(transaction, records)
            by_device: dict[str, list[Record]] = {}
            for path, record in records.items():
                by_device.setdefault(self.devices[path], []).append(record)
            for device, own in by_device.items():
                accepted = (record for record in own if record.stream not in refused)
                bind_options(transaction, self.given | {"device": device}, accepted)
                check_stations(transaction, device, own, self.station)
                check_units(transaction, device, own)
                keep_tables_apart(transaction, device, own)
                add_missing(transaction, device, self.missing)
            if self.write_rules:
                self.write_rules(transaction, [*records.values()])

            changed = {r.stream for r in records.values() if r.commit == transaction.id}
            # What failed before may work now, say with a library that was missing.
            for stream in {record.stream for record in records.values() if run} - changed:
                transaction.retry_decoding(stream)
            stored = {
                record.stream: [extent.span for extent in transaction.stream_extents(record.stream)]
                for record in records.values()
                if "timezone" in self.given
            }
            done = transaction.derive(pending=run)
            if not refused:
                done.refuse_losses()
                _refuse_needless_moves(transaction, stored)

            for path, record in records.items():
                given = self.files[path].given
                name = self.files[path].name(self.via[given].name if self.via else str(given))
                report = describe_file(transaction, name, record, transaction.id, done.decoded)
                if cause := refused.get(record.stream):
                    report.fail(replace(cause, note="the options were not applied to this file"))
                result.warnings += unused_zone(report, self.given)
                result.warnings += assumptions(transaction, report, record)
                if delivered[path].is_cleaned and report.new_bytes:
                    note = f"station passwords were removed from {name} before it was stored"
                    result.warnings.append(note)
                result.files.append(report)
            if run and not any(map(self._is_automatic, records)):
                add_counts(transaction, zip(records.values(), result.files, strict=True))
            result.warnings += done.notices + new_doubts(transaction, done.decoded)
            result.notes = [transaction.stream(record.stream).name for record in notes]
            result.warnings += [unread_notes(transaction.stream(r.stream).name) for r in new_notes]
            if changed or new_notes or transaction.has_run or result.writes_rules:
                transaction.summary = self._summary(result, sum(done.decoded.readings.values()))
            streams = (transaction.stream(record.stream) for record in records.values())
            layouts = [*map(transaction.layout_of, streams)] if dry_run else []
        # Only now, since a preview is compared with the real change, which shows no layouts.
        for report, layout in zip(result.files, layouts, strict=False):
            report.layout = layout
        return result

    def _is_automatic(self, path: Path) -> bool:
        return bool(self.via and self.via[self.files[path].given].is_automatic)

    def _bring_back(self, transaction: Transaction, records: Mapping[Path, Record]) -> None:
        """Reads the files again that were left out, if someone chose to send them.

        A folder that is ingested every night must not take back a decision about one of its files.
        """
        chosen = {path: r for path, r in records.items() if not self._is_automatic(path)}
        include_again(transaction, chosen.values(), only_undone=True)
        if not (self.via or self.is_one_named_file):
            return
        for record in chosen.values():
            is_repeated = record.commit != transaction.id
            if (is_repeated or self.via) and was_left_out(transaction, record):
                include_again(transaction, [record])
                name = transaction.stream(record.stream).name
                transaction.change.warnings.append(f"{name} was left out, and this brings it back")

    def _store_files(self, transaction: Transaction) -> dict[Path, Delivered]:
        delivered = {}
        format, device_column = self.given.get("format"), self.given.get("device_column")
        for done, (path, source) in enumerate(self.files.items()):
            self.engine.progress("Storing", done, len(self.files))
            via = self.via[source.given] if self.via else None
            origin = source.origin(origin_of(source.given, self.devices[path], via))
            origin = origin._replace(is_chosen=origin.is_chosen and self.is_one_named_file)
            could_be: Callable[[Stream], bool]
            if any(maker.is_always_new(path, origin) for maker in PRODUCT_MAKERS):
                could_be = _is_never
            else:
                could_be = partial(_could_be, transaction.rules_before, origin.name, self.start)
            try:
                found = deliver(transaction, path, origin, could_be, format, device_column)
            except ErasedError as error:
                if len(self.files) == 1:
                    raise
                transaction.change.warnings.append(str(error))
            else:
                delivered[path] = found
        return delivered

    def _summary(self, result: Ingested, readings: int) -> str:
        first, *others = dict.fromkeys(source.given for source in self.files.values())
        name = self.via[first].name if self.via else first.name
        names = plural(len(self.files), "file") if others else name
        of_products = {format for maker in PRODUCT_MAKERS for format in maker.formats}
        has_readings = any(report.format not in of_products for report in result.files)
        counts = result.counts
        outcome = plural(readings, "reading") if counts.are_all_added else counts.describe()
        outcome = f", {outcome}" if has_readings else ""
        device, *other_devices = dict.fromkeys(self.devices.values())
        device = plural(len(other_devices) + 1, "device") if other_devices else device
        return f"{device}: {names}{outcome}".encode(errors="replace").decode()


class _NeedlessMoveError(Exception):
    """An answer would take readings from under their rules. `causes` are by stream."""

    def __init__(self, causes: dict[int, ErrorDetails]) -> None:
        self.causes = causes


def _refuse_needless_moves(transaction: Transaction, stored: Mapping[int, list[Span]]) -> None:
    """Raises if the answer about a skipped hour displaces rules, and the other answer would not."""
    causes = {}
    for number, spans in stored.items():
        moved = (each for move in transaction.moves for each in move.rules.items())
        rules = sorted({rule for rule, streams in moved if number in streams})
        stream = transaction.stream(number)
        error = transaction.at(transaction.id - 1).trial_error(stream) if rules else None
        if not isinstance(error, SkippedHourError):
            continue
        has_periods = len(transaction.rules_before.for_stream(stream).zones) > 1
        if has_periods or not (kept := error.offset_of(spans)):
            continue
        names = ", ".join(f"rule {rule}" for rule in rules)
        causes[stream.id] = ErrorDetails(
            f"that zone would move the stored readings, so that others come under {names}",
            "moves_readings",
            setting="timezone",
            choices=[kept],
            advice="{choices} leaves them where they are. To move them, give the zone in a "
            "`decode` rule with this file's `record`, then revise those rules",
        )
    if causes:
        raise _NeedlessMoveError(causes)


def _make_products(engine: Engine, result: Ingested) -> None:
    """Makes the files' products, and notes in each report its event or why it was refused."""
    for maker in PRODUCT_MAKERS:
        if not (reports := [report for report in result.files if report.format in maker.formats]):
            continue
        with engine.snapshot() as snapshot:
            streams = [snapshot.record(report.record).stream for report in reports]
        finished = maker.finish(engine, streams)
        result.warnings += finished.warnings
        for report, stream in zip(reports, streams, strict=True):
            if stream in finished.files:
                report.event, cause = finished.files[stream]
                report.fail(replace(details_of(cause), file=report.file) if cause else None)


def _could_be(rulebook: Rulebook, name: str, start: int | None, stream: Stream) -> bool:
    """Tells whether a file may be that stream. Two days of a log without dates can be alike."""
    known = start and rulebook.for_stream(stream).settings.start_date
    return known in (None, start) or stream.name == name


def _is_never(stream: Stream) -> bool:
    return False
