"""Moves a file to another device.

A record's device never changes. So the bytes are stored for the other device, with the rules on how
to read them, and the first copy is left out, all in one commit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from upriver.api.files.changing import (
    ACTION,
    apply_and_report,
    apply_options,
    data_file,
    exclude,
    summarise,
)
from upriver.api.ingest.delivery import opener
from upriver.api.ingest.exclusions import include_again, was_left_out
from upriver.api.ingest.read_options import ReadOptions, checked_device, parse_options
from upriver.api.ingest.reports import Ingested, describe_file
from upriver.correct.kinds import parse_rule
from upriver.decode.formats import FORMATS
from upriver.decode.table_rows import TableRows
from upriver.engine.engine import Engine, repeatable
from upriver.engine.products import PRODUCT_MAKERS
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.logger_tables import keep_tables_apart
from upriver.engine.transaction import Transaction
from upriver.model.commits import Json, StoredRule
from upriver.model.errors import InputError
from upriver.model.records import Origin, Record, Stream

# These keys are about the file's place among its device's other files.
_STAYING = (
    "exclude", "ask_station", "ask_timezone", "ask_units", "default_timezone", "station",
    "collector",
)  # fmt: skip
_SELECTING = ("kind", "device", "record", "reason", "from", "until", "through")


@repeatable
def move(
    engine: Engine,
    file: str | int,
    device: str,
    options: ReadOptions,
    reason: str | None,
    *,
    dry_run: bool,
) -> Ingested:
    """Gives a file's readings to another device. `options` answer what it is asked there."""
    result = Ingested(dry_run=dry_run)
    with engine.changing(ACTION, result) as transaction:
        stream, device = data_file(transaction, file), checked_device(transaction, device)
        if device == stream.device:
            raise InputError(f"{stream.name} is already a file of {device}")
        if cause := why_fixed(transaction, stream):
            raise InputError(f"{stream.name} cannot be moved, since {cause}")
        was = describe_file(transaction, stream.name, transaction.record(stream.last_record))
        with _copied(transaction, stream) as (path, url):
            origin = Origin(device, stream.collector, True, stream.name, url, is_chosen=True)
            copy = transaction.add_file(opener(path), origin)
        is_back = was_left_out(transaction, copy)
        include_again(transaction, [copy], note=reason)
        # If the device has the file already, or its beginning, it goes on reading it its own way.
        if is_back or transaction.first_record(copy.stream).commit == transaction.id:
            options = _zone_for(transaction, stream, device, was.zones, options) | options
            _copy_rules(transaction, stream, copy)
        if is_back and options:  # The rules that already said the same there are gone now.
            transaction.write_rule(parse_options(options, device)[0] | {"record": copy.id})
        apply_options(transaction, copy, options, None)
        keep_tables_apart(transaction, device, [copy])
        exclude(transaction, stream, reason or f"moved to {device}", {"moved_to": copy.id})
        apply_and_report(
            transaction, result, [stream, transaction.stream(copy.stream)], pending=True
        )
        if (details := result.files[1].details) and not was.error:
            raise InputError(details.cause, file=stream.name, line=details.line).caused_by(
                replace(details, note="the file was not moved")
            )
        summarise(transaction, f"moved {stream.name} from {stream.device} to {device}", reason)
    return result


def why_fixed(snapshot: Snapshot, stream: Stream) -> str | None:
    """Tells why a file cannot be moved, if it cannot."""
    rules, decoding = snapshot.rules.for_stream(stream), snapshot.decoding(stream.id)
    format = decoding.decoder.partition("/")[0] if decoding else ""
    if any(format in maker.formats for maker in PRODUCT_MAKERS):
        return "it gives an event, and no readings"
    if format in FORMATS and issubclass(FORMATS[format], TableRows):
        return "it holds the rows of a database"
    if rules.settings.device_column:
        return "its rows name their devices"
    if "arrival_time" in (rules.settings.accept or ()):
        return "its readings are dated by its arrival"
    is_read = [part.number not in rules.excluded for part in snapshot.records_of(stream.id)]
    if is_read != sorted(is_read, reverse=True):
        return "an earlier part of it is left out"
    return None


@contextmanager
def _copied(transaction: Transaction, stream: Stream) -> Iterator[tuple[Path, str]]:
    """Gives a temporary file of the parts that are read, or else of all, and the last one's URL."""
    parts, excluded = (
        transaction.records_of(stream.id),
        transaction.rules.for_stream(stream).excluded,
    )
    parts = [part for part in parts if part.number not in excluded] or parts
    with TemporaryDirectory(prefix="upriver-") as folder:
        with (path := Path(folder, "file")).open("wb") as file:
            file.writelines(block for part in parts for block in transaction.raw(part.number))
        yield path, parts[-1].url


def _zone_for(
    transaction: Transaction, stream: Stream, device: str, used: list[str], options: ReadOptions
) -> ReadOptions:
    """Keeps a zone that the file took from its device, or asks if the other device has another."""
    rules = _own_rules(transaction, stream)
    given = {keys.get("timezone") or keys.get("force_timezone") for keys in map(_keys, rules)}
    report = describe_file(transaction, stream.name, transaction.record(stream.last_record))
    inherited = [zone for zone in used if zone not in given]
    if not inherited or report.states_zone or options.get("timezone"):
        return {}
    usual = transaction.rules_before.zone_of(device)
    if inherited[1:] or usual not in (None, inherited[0]):
        others = f", and those of {device} are in {usual}" if usual else ""
        raise InputError(
            f"it took {' and '.join(inherited)} from the files of {stream.device}{others}",
            file=stream.name,
            code="no_zone",
            advice="say which is right with {choices}",
            setting="timezone",
            choices=[*dict.fromkeys([*filter(None, [usual]), *inherited])],
        )
    return {"timezone": inherited[0]}


def _copy_rules(transaction: Transaction, stream: Stream, copy: Record) -> None:
    """Gives the copy the file's own rules, in place of any from an earlier stay at that device."""
    target = transaction.stream(copy.stream)
    parts = {part.own_id for part in transaction.records_of(target.id)}
    for rule in _own_rules(transaction, target):
        if _keys(rule):
            left = [record for record in rule.records if record not in parts]
            body = (rule.body or {}) | {"record": left} if left else None
            transaction.write_rule(body, rule=rule.id, origin=rule.origin)
    for rule in _own_rules(transaction, stream):
        if _keys(rule):
            body = {key: value for key, value in (rule.body or {}).items() if key not in _STAYING}
            body |= {"device": target.device, "record": copy.id}
            transaction.write_rule(parse_rule(body).body())


def _own_rules(transaction: Transaction, stream: Stream) -> list[StoredRule]:
    """Lists the rules on how to read a file that name it."""
    rules = transaction.rules
    return [rules.stored[entry.id] for entry in rules.about_stream(stream) if entry.rule.records]


def _keys(rule: StoredRule) -> Json:
    """Returns what a rule says about how to read its files, whatever their device."""
    return {k: v for k, v in (rule.body or {}).items() if k not in (*_STAYING, *_SELECTING)}
