"""Stores a visit that was entered in a form, and makes its rules."""

import json
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from upriver.api.rules.in_force import InForce, summarise
from upriver.api.rules.log_versions import entry_key
from upriver.api.visits.listing import FieldVisit, list_visits
from upriver.api.visits.misreadings import VisitChecker
from upriver.correct.kinds import parse_rule
from upriver.correct.visit import GrabSample, VisitRule
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.transaction import Transaction
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.errors import InputError, nearest_or_all
from upriver.model.records import Origin
from upriver.model.rules import Rule
from upriver.model.spans import Span

Readings = Mapping[str, Mapping[str, Any]]  # by channel

FORM = "the visit form"
_KEYS = (
    "dirty", "clean", "reference_before", "reference_after", "standards", "readings", "form",
    "unit", "sample",
)  # fmt: skip


@dataclass
class EnteredVisit(Change):
    """What entering a visit did, with what the visit found of each channel."""

    visits: list[FieldVisit] = field(default_factory=list)


@repeatable
def add_visit(
    engine: Engine,
    device: str,
    start: times.TimeLike,
    end: times.TimeLike,
    channels: Readings,
    *,
    notes: str | None = None,
    timezone: str | None = None,
    stack: bool = False,
    dry_run: bool = False,
) -> EnteredVisit:
    """Records a visit. Entering it again with the same start revises it."""
    if not channels:
        raise InputError("a visit needs at least one channel")
    change = EnteredVisit(dry_run=dry_run)
    with engine.changing("visit", change) as transaction:
        device = transaction.device_name(device)
        zone = times.zone_name(timezone) if timezone else transaction.rules.zone_of(device)
        began, ended = times.parse_time(start, zone), times.parse_time(end, zone, end_of_day=True)
        if ended < began:
            raise InputError("the visit ends before it starts")
        occasion: Json = {"device": device, "from": times.format_time(began)}
        occasion |= {"through": times.format_time(ended), "reason": notes or None}
        checker = VisitChecker(transaction, stack=stack)
        rules = [
            rule
            for name, given in channels.items()
            for rule in _rules(transaction, checker, occasion, name, given)
        ]
        entry: Json = {
            "device": device,
            "start": start,
            "end": end,
            "timezone": zone,
            "notes": notes,
        }
        entry |= {"channels": {name: dict(given) for name, given in channels.items()}}
        _write(transaction, rules, _stored(transaction, entry, began))
        if summary := summarise(change):
            transaction.apply_rules(stack=stack)
            transaction.summary = f"visit to {device}: {summary}"
        own = {*change.added, *change.revised, *change.unchanged}
        listed = list_visits(transaction, device, [*channels], Span(began, ended + 1))
    # Only now, since they hold ids that a preview must not be compared by.
    change.visits = [visit for visit in listed if visit.rule in own]
    return change


def _rules(
    transaction: Transaction,
    checker: VisitChecker,
    occasion: Json,
    name: str,
    given: Mapping[str, Any],
) -> Iterator[Rule]:
    for key in given.keys() - {*_KEYS}:
        raise InputError(f"a visit has no {key!r}{nearest_or_all(key, _KEYS)}")
    keys = {key: value for key, value in given.items() if value is not None}
    value = keys.pop("sample", None)
    channels = transaction.find_channels(occasion["device"], [name])
    if len(channels) > 1 and (value is not None or keys.keys() - {"form", "unit"}):
        raise InputError(f"readings are of one channel, and {name!r} names several")
    for channel in channels:
        try:
            visit = parse_rule({"kind": "visit", "channel": channel.name} | occasion | keys)
            assert isinstance(visit, VisitRule)
            transaction.change.warnings += checker.check(visit)
            yield visit
            if value is not None:
                sample: Json = {"kind": "sample", "device": channel.device, "channel": channel.name}
                sample |= {"at": occasion["from"], "value": value, "unit": keys.get("unit")}
                yield parse_rule(sample)
        except InputError as error:
            error.message = f"{channel.name}: {error.message}"
            raise


def _stored(transaction: Transaction, entry: Json, start: int) -> Json:
    """Stores the entry as it was given, and returns the origin of its rules."""
    data = json.dumps(entry, ensure_ascii=False, indent=1, default=str).encode() + b"\n"
    name = f"visit-{times.format_time(start)[:16].replace(':', '')}Z.json"
    source = Origin(entry["device"], "visit", False, name, f"form:{name}", is_chosen=True)
    record = transaction.add_file(lambda: nullcontext(BytesIO(data)), source)
    return {"file": FORM, "url": source.url, "record": record.id}


def _write(transaction: Transaction, rules: list[Rule], origin: Json) -> None:
    before = transaction.rules_before
    in_force, entered = InForce(before), _entered(before, rules[0].device)
    for rule in rules:
        if same := in_force.take(rule):
            transaction.change.unchanged.append(same)
        else:
            earlier = entered.pop(entry_key(rule.body()), None)
            transaction.write_rule(rule.body(), rule=earlier, origin=origin)


def _entered(rulebook: Rulebook, device: str | None) -> dict[str, int]:
    """Returns the rules that came from the form, by their `entry_key`."""
    stored = [r for kind in (VisitRule, GrabSample) for r in rulebook.stored_of_kind(kind, device)]
    return {entry_key(r.body): r.id for r in stored if (r.origin or {}).get("file") == FORM}
