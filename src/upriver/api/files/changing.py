"""Reads a stored file another way, leaves it out, or brings it back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from upriver.api.files.listing import find_file
from upriver.api.ingest.exclusions import include_again
from upriver.api.ingest.options import add_missing, bind_options
from upriver.api.ingest.read_options import ReadOptions, parse_options
from upriver.api.ingest.reports import Ingested, add_counts, describe_file, new_doubts, unused_zone
from upriver.api.ingest.stations import check_stations
from upriver.api.ingest.units import check_units
from upriver.correct.kinds import parse_rule
from upriver.engine.engine import Engine, repeatable
from upriver.engine.transaction import Transaction
from upriver.model.commits import Json
from upriver.model.errors import InputError
from upriver.model.records import Record, Stream
from upriver.model.wording import plural

ACTION = "files"


@repeatable
def reread(
    engine: Engine, file: str | int, options: ReadOptions, reason: str | None, *, dry_run: bool
) -> Ingested:
    """Reads a stored file with other options, as ingesting it again with them would."""
    result = Ingested(dry_run=dry_run)
    with engine.changing(ACTION, result) as transaction:
        stream = data_file(transaction, file)
        record = transaction.record(stream.last_record)
        if describe_file(transaction, stream.name, record).is_left_out:
            raise InputError(f"{stream.name} is left out; bring it back first")
        given = apply_options(transaction, record, options, reason)
        decoding = transaction.decoding(stream.id)
        transaction.retry_decoding(stream.id)
        apply_and_report(
            transaction, result, [stream], pending=not decoding or bool(decoding.error)
        )
        result.warnings += unused_zone(result.files[0], given)
        if result.writes_rules or result.counts.has_changes:
            summarise(transaction, f"read {stream.name} again, {result.counts.describe()}", reason)
    return result


@repeatable
def leave_out(
    engine: Engine, files: Sequence[str | int], reason: str | None, *, dry_run: bool
) -> Ingested:
    """Takes files' readings away. Their bytes stay."""
    result = Ingested(dry_run=dry_run)
    with engine.changing(ACTION, result) as transaction:
        streams = _data_files(transaction, files)
        for stream in streams:
            if not exclude(transaction, stream, reason):
                raise InputError(f"{stream.name} is already left out")
        apply_and_report(transaction, result, streams)
        summarise(transaction, f"left out {_names(streams)}", reason)
    return result


@repeatable
def bring_back(
    engine: Engine, files: Sequence[str | int], reason: str | None, *, dry_run: bool
) -> Ingested:
    """Reads files again that were left out, moved or undone, in whole or in part."""
    result = Ingested(dry_run=dry_run)
    with engine.changing(ACTION, result) as transaction:
        streams = _data_files(transaction, files)
        for stream in streams:
            if not transaction.rules_before.for_stream(stream).excluded:
                raise InputError(f"{stream.name} is not left out")
        include_again(
            transaction, (transaction.record(s.last_record) for s in streams), note=reason
        )
        apply_and_report(transaction, result, streams)
        summarise(transaction, f"brought back {_names(streams)}", reason)
    return result


def data_file(transaction: Transaction, file: str | int) -> Stream:
    """Finds a file, and raises unless it was stored for its readings."""
    if not (stream := find_file(transaction, file)).holds_readings:
        raise InputError(f"{stream.name} was stored as notes or as a log, and gives no readings")
    return stream


def apply_options(
    transaction: Transaction, record: Record, options: ReadOptions, reason: str | None
) -> Mapping[str, Any]:
    """Writes the rules that make a file read with some options. Returns them as a rule's keys."""
    device = transaction.stream(record.stream).device
    given, missing, _ = parse_options(options, device)
    bind_options(transaction, given | ({"reason": reason} if reason else {}), [record])
    check_stations(transaction, device, [record], options.get("station"))
    check_units(transaction, device, [record])
    add_missing(transaction, device, missing)
    return given


def exclude(
    transaction: Transaction, stream: Stream, reason: str | None, origin: Json | None = None
) -> bool:
    """Leaves out the parts of a file that are still read, and tells whether there were any."""
    excluded = transaction.rules_before.for_stream(stream).excluded
    parts = [r.own_id for r in transaction.records_of(stream.id) if r.number not in excluded]
    if parts:
        keys = {"kind": "decode", "device": stream.device, "record": parts, "exclude": True}
        transaction.write_rule(parse_rule(keys | {"reason": reason}).body(), origin=origin)
    return bool(parts)


def apply_and_report(
    transaction: Transaction, result: Ingested, streams: Iterable[Stream], *, pending: bool = False
) -> None:
    """Applies the rules that were written, and reports on each file."""
    transaction.apply_rules(check_names=False, pending=pending)
    reports = []
    for stream in streams:
        record = transaction.record(stream.last_record)
        report = describe_file(
            transaction, stream.name, record, transaction.id, transaction.decoded
        )
        reports.append((record, report))
    add_counts(transaction, reports)
    result.files = [report for _, report in reports]
    result.warnings += new_doubts(transaction, transaction.decoded)


def summarise(transaction: Transaction, text: str, reason: str | None) -> None:
    transaction.summary = f"{text}: {reason}" if reason else text


def _data_files(transaction: Transaction, files: Sequence[str | int]) -> list[Stream]:
    if not files:
        raise InputError("name a file, by its name or by a record")
    return [*{(stream := data_file(transaction, file)).id: stream for file in files}.values()]


def _names(streams: list[Stream]) -> str:
    return (
        plural(len(streams), "file") if streams[1:] else f"{streams[0].name} of {streams[0].device}"
    )
