"""Adds, revises and revokes rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from upriver.api.review import proposing
from upriver.api.rules.database_tables import follow_new_zones
from upriver.api.rules.in_force import InForce, summarise
from upriver.api.rules.toml_files import TypedRule, drafts_of
from upriver.api.visits.misreadings import VisitChecker
from upriver.correct.kinds import parse_rule
from upriver.correct.visit import VisitRule
from upriver.decode import formats
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.folder import PathName
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.engine.validation.overruled_failures import is_aimed_at_failures, overruling_form
from upriver.engine.validation.rule_checks import RuleConflict
from upriver.model.descriptions import as_list
from upriver.model.errors import InputError, NotFoundError
from upriver.model.keys import KeyFault
from upriver.model.rules import is_glob, matches, only_named
from upriver.model.times import TimeLike, zone_name

_RESCALING = {"calibration", "formula", "offset", "channel", "deployment"}

RuleKeys = Mapping[str, Any]

Rules = PathName | RuleKeys | Iterable[RuleKeys]


def add_rules(
    engine: Engine,
    rules: Rules,
    *,
    stack: bool = False,
    propose: bool = False,
    dry_run: bool = False,
) -> Change:
    """Adds rules from a TOML file or from dictionaries, all in one commit or none of them."""
    return _add(engine, drafts_of(rules), stack=stack, propose=propose, dry_run=dry_run)


@repeatable
def _add(
    engine: Engine, drafts: list[TypedRule], *, stack: bool, propose: bool, dry_run: bool
) -> Change:
    change = Change(dry_run=dry_run or propose)
    with engine.changing("rules add", change) as transaction:
        add_drafts(transaction, drafts, stack=stack)
        wanted = proposing.as_proposed(transaction, stack=stack) if propose else None
    if wanted:
        proposing.propose(engine, change, wanted, dry_run=dry_run)
    return change


@repeatable
def revoke(engine: Engine, rules: Sequence[int], reason: str | None, *, dry_run: bool) -> Change:
    change = Change(dry_run=dry_run)
    with engine.changing("rules revoke", change) as transaction:
        for rule in dict.fromkeys(rules):
            if (latest := transaction.revisions(rule)[-1]).body is None:
                raise InputError(f"rule {rule} was already revoked, by commit {latest.commit}")
            transaction.write_rule(None, rule=rule, note=reason)
        follow_new_zones(transaction)
        transaction.apply_rules()
        transaction.summary = summarise(change) + (f": {reason}" if reason and rules else "")
    return change


@repeatable
def end_rule(
    engine: Engine,
    rule: int,
    until: TimeLike | None,
    through: TimeLike | None,
    *,
    stack: bool,
    dry_run: bool,
) -> Change:
    """Gives a rule an end, in place of any that it has, and keeps its other keys."""
    if (until is None) == (through is None):
        raise InputError("give the rule's end as either `until` or `through`")
    end = {"until": until} if through is None else {"through": through}
    change = Change(dry_run=dry_run)
    with engine.changing("rules end", change) as transaction:
        if (latest := transaction.revisions(rule)[-1]).body is None:
            raise InputError(f"rule {rule} was revoked, by commit {latest.commit}")
        kept = {key: value for key, value in latest.body.items() if key not in ("until", "through")}
        add_drafts(transaction, drafts_of(kept | end | {"id": rule}), stack=stack)
    return change


def add_drafts(transaction: Transaction, drafts: list[TypedRule], *, stack: bool) -> None:
    """Writes and applies the rules that are not in force yet. An error names its draft's line."""
    drafts = [_with_device_named(transaction, draft) for draft in drafts]
    drafts = [*_with_exact_names(transaction, drafts)]
    change, in_force = transaction.change, InForce(transaction.rules)
    written: dict[int, TypedRule] = {}
    zones = _Zones(transaction.rules_before, drafts)
    before = transaction.at(transaction.number)
    visits = VisitChecker(before, stack=stack)
    for draft in drafts:
        try:
            written[_write(transaction, before, draft, zones, in_force)] = draft
        except (InputError, NotFoundError) as error:
            key = error.key if isinstance(error, KeyFault) else None
            raise error.at(draft.file, draft.line_of(key)) from None
    _check_visits(transaction, visits, written)
    for entry in in_force.overruled({*change.unchanged, *change.revised}):
        if entry.id in change.unchanged:
            change.unchanged.remove(entry.id)
            transaction.write_rule(None, rule=entry.id, note="added again")
            transaction.write_rule(entry.rule.body())
    if change.writes_rules:
        follow_new_zones(transaction)
        try:
            transaction.apply_rules(stack=stack)
        except RuleConflict as conflict:
            for rule in sorted({*conflict.rules} & written.keys())[-1:]:
                conflict.at(written[rule].file, written[rule].line)
            raise
        transaction.summary = summarise(change)


def _with_device_named(snapshot: Snapshot, draft: TypedRule) -> TypedRule:
    device = draft.keys.get("device")
    if not isinstance(device, str) or (name := snapshot.device_name(device)) == device:
        return draft
    return replace(draft, keys={**draft.keys, "device": name})


def _with_exact_names(snapshot: Snapshot, drafts: list[TypedRule]) -> Iterator[TypedRule]:
    """Makes a channel's own name select only it, as in a query, though it looks like a glob."""
    names_in = cache(lambda device: [track.channel for track in snapshot.tracks(device)])
    for draft in drafts:
        device, given = draft.keys.get("device"), as_list(draft.keys.get("channel"))
        if isinstance(device, str) and any(is_glob(str(name)) for name in given):
            named = [only_named(name) if name in names_in(device) else name for name in given]
            draft = replace(draft, keys={**draft.keys, "channel": named})
        yield draft


def _check_visits(
    transaction: Transaction, visits: VisitChecker, drafts: dict[int, TypedRule]
) -> None:
    """Sets new visits against the record, unless other new rules give that other numbers."""
    change = transaction.change
    new = [*transaction.rules.numbered(drafts.keys() & {*change.added, *change.revised})]
    if any(entry.rule.kind in _RESCALING for entry in new):
        return
    for entry in new:
        if isinstance(entry.rule, VisitRule):
            try:
                change.warnings += visits.check(entry.rule)
            except InputError as error:
                raise error.at(drafts[entry.id].file, drafts[entry.id].line) from None


def _write(
    transaction: Transaction, before: Snapshot, draft: TypedRule, zones: "_Zones", in_force: InForce
) -> int:
    keys, unchanged = dict(draft.keys), transaction.change.unchanged
    revises = keys.pop("id", None)
    if records := keys.get("record"):
        names = records if isinstance(records, list | tuple) else [records]
        keys["record"] = [transaction.record(name).own_id for name in names]
    rule = parse_rule(keys, zones.of(keys.get("site")) or zones.of(keys.get("device")))
    if name := getattr(rule, "format", None):
        formats.decoder_for(name)
    if not draft.origin and (overruling := overruling_form(rule)):
        is_in_force = InForce(before.rules).take(overruling) is not None
        rule = overruling if is_in_force or is_aimed_at_failures(before, overruling) else rule
    if revises is None:
        if (same := in_force.take(rule)) is None:
            return transaction.write_rule(rule.body(), origin=draft.origin)
        unchanged.append(same)
        return same
    if type(revises) is not int:
        raise KeyFault("`id` is the number of the rule to revise", "id")
    latest = transaction.revisions(revises)[-1]
    if latest.body == rule.body():
        unchanged.append(revises)
    else:
        transaction.write_rule(rule.body(), rule=revises, origin=draft.origin or latest.origin)
    return revises


class _Zones:
    """Devices' zones, counting those that the new rules give."""

    def __init__(self, rulebook: Rulebook, drafts: list[TypedRule]) -> None:
        self._rulebook = rulebook
        self._known: dict[str, str | None] = {}
        self._given = [draft.keys for draft in drafts if draft.keys.get("kind") == "device"]
        self._deployed = [d.keys for d in drafts if d.keys.get("kind") == "deployment"]

    def of(self, device: object) -> str | None:
        if device is None or is_glob(name := str(device).strip()):
            return None
        if name not in self._known:
            self._known[name] = self._own(name) or self._of_instruments(name)
        return self._known[name]

    def _own(self, name: str) -> str | None:
        given = [
            k["timezone"]
            for k in self._given
            if "timezone" in k and matches([str(k.get("device", "*"))], name)
        ]
        return zone_name(str(given[-1])) if given else self._rulebook.zone_of(name)

    def _of_instruments(self, site: str) -> str | None:
        names = {str(keys.get("device")) for keys in self._deployed if keys.get("site") == site}
        names |= {entry.rule.instrument for entry in self._rulebook.deployments_at(site)}
        zones = {*map(self._own, names)} - {None}
        return zones.pop() if len(zones) == 1 else None
