"""Writes the rules that an ingest's options stand for."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

from upriver.api.ingest.zones import DeviceZones
from upriver.correct.baseline import stated_codes
from upriver.correct.kinds import parse_rule
from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.engine.streams.stream_state import StreamState
from upriver.engine.transaction import Transaction
from upriver.model.descriptions import ChannelRule, DecodeRule, merged_settings
from upriver.model.ids import record_number
from upriver.model.missing_codes import MissingCode
from upriver.model.records import Record
from upriver.model.rules import Revision, matches
from upriver.model.spans import ALWAYS, Span, without
from upriver.model.times import format_written


def bind_options(
    transaction: Transaction, given: dict[str, Any], records: Iterable[Record]
) -> None:
    """Ties the options to those files that they would read differently."""
    wanted = DecodeRule.model_validate(given)
    zones = cache(partial(DeviceZones, transaction, transaction.rules_before, given["device"]))
    groups: dict[str | None, list[str]] = {}
    for record in {record.stream: record for record in records}.values():
        stream = transaction.stream(record.stream)
        now = transaction.rules_before.for_stream(stream)
        zone = next((zone for span, zone in now.zones if span == ALWAYS), None)
        is_new = transaction.first_record(record.stream).commit == transaction.id
        read_with = type(now.settings).model_validate(
            merged_settings(now.settings.model_dump(), wanted.settings())
        )
        inherited = None
        if wanted.timezone and (periods := _periods_of(transaction, record)):
            for entry in periods:
                if entry.rule.timezone != wanted.timezone:
                    body = entry.rule.body() | {"timezone": wanted.timezone}
                    transaction.write_rule(body, rule=entry.id)
            if read_with != now.settings:
                keys = given | {"timezone": None, "record": record.id}
                transaction.write_rule(parse_rule(keys).body())
            continue
        if not is_new and (overtaken := zones().overtaken(stream)):
            _divide_zones(transaction, record, *overtaken, wanted.timezone)
        elif (is_new or not now.default_zone) and not (zone or wanted.timezone or now.zone_choices):
            followed = zones().for_file(stream, read_with)
            inherited = followed if followed != now.default_zone else None
        same = wanted.timezone in (None, zone) and read_with == now.settings
        if not same or inherited or (is_new and wanted.timezone):
            groups.setdefault(inherited, []).append(record.id)
    for inherited, ids in groups.items():
        keys = given | {"default_timezone": inherited, "record": ids}
        transaction.write_rule(parse_rule(keys).body())


def _divide_zones(
    transaction: Transaction, record: Record, old: str, newer: str, given: str | None
) -> None:
    """Limits a file's zone to the rows that it has had, and asks for the rest's if none is given.

    A logger's "collect all" download continues its oldest file, whose clock may have been reset.
    """
    decoding, stream = transaction.decoding(record.stream), transaction.stream(record.stream)
    written = StreamState(**decoding.progress).written if decoding else None
    if given == old or not (decoding and written):
        return
    keys = {"kind": "decode", "device": stream.device}
    dated = [span for span, _ in transaction.rules.for_stream(stream).zones if span != ALWAYS]
    last_read = transaction.record(decoding.through_record).id
    for span in without([Span(stop=written[1])], dated):
        period = {"through": format_written(span.stop - 1)}
        if span.start != ALWAYS.start:
            period["from"] = format_written(span.start)
        body = parse_rule(keys | period | {"record": last_read, "timezone": old}).body()
        transaction.change.warnings.append(
            f"{stream.name} continues an older file, so rule {transaction.write_rule(body)} "
            f"keeps its rows through {period['through']} in {old}"
        )
    if not given:
        question = {"record": record.id, "ask_timezone": [newer, old]}
        transaction.write_rule(parse_rule(keys | question).body())


def _periods_of(transaction: Transaction, record: Record) -> list[Revision[DecodeRule]]:
    """Lists the rules by which an ingest kept an older file's zone, if the record is that file."""
    stream = transaction.stream(record.stream)
    if record.number == stream.last_record:
        return []
    return [
        Revision(entry.id, entry.revision, entry.rule)
        for entry in transaction.rules_before.about_stream(stream)
        if isinstance(entry.rule, DecodeRule)
        and entry.rule.span != ALWAYS
        and any(record_number(name) >= record.number for name in entry.rule.records)
        and transaction.commit(transaction.revisions(entry.id)[0].commit).action == "ingest"
    ]


def add_missing(transaction: Transaction, device: str, codes: list[MissingCode]) -> None:
    """Adds to the missing-value codes of the device, or of some of its channels."""
    rules = (entry.rule for entry in transaction.rules_before.of_kind(ChannelRule, device))
    listing = [rule for rule in rules if rule.missing is not None and rule.span == ALWAYS]
    listing.sort(key=lambda rule: rule.device == device)

    def current(channel: str | None) -> Sequence[float]:
        fitting = (
            r
            for r in reversed(listing)
            if not r.channel or (channel and matches(r.channel, channel))
        )
        return next((rule.missing or () for rule in fitting), DEFAULT_MISSING)

    def extended(channel: str | None, more: list[float]) -> list[float]:
        listed = current(channel)
        return [
            *listed,
            *(code for code in dict.fromkeys(more) if code not in stated_codes(listed)),
        ]

    def write(channel: str | None, listed: Sequence[float]) -> None:
        keys = {"kind": "channel", "device": device, "channel": channel, "missing": listed}
        transaction.write_rule(parse_rule(keys).body())

    for_all = [code.number for code in codes if code.channel is None]
    is_new = not set(for_all) <= set(stated_codes(current(None)))
    if is_new:
        write(None, extended(None, for_all))
    # A later list replaces an earlier one, so the channels that have their own need them again.
    with_own = [name for rule in listing for name in rule.channel or ()] if is_new else []
    for channel in dict.fromkeys([*with_own, *(code.channel for code in codes if code.channel)]):
        own = [code.number for code in codes if code.channel == channel]
        if is_new or not set(own) <= set(stated_codes(current(channel))):
            write(channel, extended(channel, [*for_all, *own]))
