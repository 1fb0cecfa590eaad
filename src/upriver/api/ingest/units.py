"""Asks about a file whose header states a unit that was overruled for the device's last file.

The header may still be wrong, or the logger may have been put right. Later files follow the answer.
"""

from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from upriver.correct.kinds import parse_rule
from upriver.engine.transaction import Transaction
from upriver.model.descriptions import DecodeRule, as_list
from upriver.model.ids import record_number
from upriver.model.readings import Track
from upriver.model.records import Record
from upriver.model.rules import matches
from upriver.model.units import is_same_unit


class _Overruled(NamedTuple):
    column: str
    stated: str
    given: str
    is_confirmed: bool  # It answered this question, so it was not meant for one file.


def check_units(transaction: Transaction, device: str, records: Iterable[Record]) -> None:
    """Writes a rule for each new file that raises the question, or that follows its answer."""
    if not (earlier := _files_with_units(transaction, device)):
        return
    overruled = cache(partial(_overruled, transaction, device, sorted({*earlier.values()})))
    rulebook = transaction.rules
    for number, record in sorted({record.stream: record for record in records}.items()):
        rules = rulebook.for_stream(stream := transaction.stream(number))
        own = rules.settings.units or {}
        is_settled = all(columns <= own.keys() for columns in earlier)
        if is_settled or rules.doubted_units or transaction.stream_extents(number):
            continue
        doubted = {
            channel: each
            for channel, each in overruled().items()
            if not any(matches([key], each.column) for key in own)
        }
        stated = transaction.stated_units(stream, doubted) if doubted else {}
        alike = [
            each
            for channel, each in doubted.items()
            if (unit := stated.get(channel)) and is_same_unit(unit, each.stated)
        ]
        if not alike:
            continue
        keys: dict[str, object] = {"kind": "decode", "device": device, "record": record.id}
        keys["ask_units"] = {each.column: [each.stated, each.given] for each in alike}
        if followed := {each.column: each.given for each in alike if each.is_confirmed}:
            keys |= {"units": own | followed, "reason": "as for the device's earlier files"}
        transaction.write_rule(parse_rule(keys).body())


def _files_with_units(transaction: Transaction, device: str) -> dict[frozenset[str], int]:
    """Finds the device's latest file for each set of columns that was given units by record."""
    bodies = (rule.body for rule in transaction.rules_before.stored_of_kind(DecodeRule, device))
    given = [
        (record_number(record), frozenset(body["units"]))
        for body in bodies
        if body and "units" in body
        for record in as_list(body.get("record", ()))
    ]
    latest: dict[frozenset[str], int] = {}
    for record, columns in sorted(given, reverse=True):
        if columns not in latest:
            stream = transaction.stream(transaction.record(record).stream)
            if stream.device == device and transaction.stream_extents(stream.id):
                latest[columns] = stream.id
    return latest


def _overruled(transaction: Transaction, device: str, streams: list[int]) -> dict[str, _Overruled]:
    """Finds, by channel, the stated units that these files' rules overrule. The last one counts."""
    found: dict[str, _Overruled] = {}
    rulebook, tracks = transaction.rules_before, transaction.tracks(device)
    for stream in map(transaction.stream, streams):
        given = rulebook.for_stream(stream).settings.units or {}
        asked = {column for rule in rulebook.unit_questions(stream) for column in rule.ask_units}
        for channel, (key, stated) in transaction.given_units(stream).items():
            column = channel if matches([key], channel) else key
            found[channel] = _Overruled(column, stated or given[key], given[key], column in asked)

    def is_in_force(channel: str, each: _Overruled) -> bool:
        """A later file that was read by its header shows that only the one was meant."""
        track = tracks.get(Track(device, rulebook.current_name(device, channel)))
        newest = transaction.last_stream_extent(track) if track else None
        units = (each.given, newest.unit if newest else None)
        return not any(unit and is_same_unit(unit, each.stated) for unit in units)

    return {channel: each for channel, each in found.items() if is_in_force(channel, each)}
