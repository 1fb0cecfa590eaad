"""Keeping rules in step with a table in someone's database, row by row."""

import hashlib
import io
import json
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from upriver.api.rules.importers import calibration_table, control_table
from upriver.api.rules.importers.entries import Context, Entry, LogTable, heading
from upriver.api.rules.in_force import InForce, summarise
from upriver.decode.placing import NO_ZONE
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.engine.validation.rule_checks import RuleConflict
from upriver.model.commits import Json
from upriver.model.errors import ErrorDetails, InputError, details_of
from upriver.model.records import Origin
from upriver.model.rules import Rule
from upriver.model.spans import ALWAYS

_LATEST = ("tables of rules", "latest versions")  # a bookmark


@dataclass
class _RuleRow:
    name: str
    rules: list[Rule]
    problem: str | None  # Its earlier rules then stay.


class _TableVersion(NamedTuple):
    """One version of a table: the first `size` bytes of a record's stream."""

    collector: str
    name: str
    url: str
    record: int
    size: int

    def zone(self, snapshot: Snapshot, rulebook: Rulebook) -> str | None:
        """Returns the zone of the collector's rows, which also dates the table's rules."""
        stream = snapshot.stream(snapshot.record(self.record).stream)
        about = rulebook.for_stream(stream._replace(collector=self.collector))
        return next((zone for span, zone in about.zones if span == ALWAYS), about.default_zone)

    def follow(self, transaction: Transaction, data: bytes) -> list[str]:
        """Makes the table's rules match its rows, and returns what is wrong with any."""
        before = transaction.rules
        rows = _rows(data, self.zone(transaction, before))
        origin = {"file": self.name, "url": self.url, "collector": self.collector}
        origin["record"] = transaction.record(self.record).id
        while not _written(transaction, before, rows, origin):
            pass
        return [f"{self.name}, {row.name}: {row.problem}" for row in rows if row.problem]


@repeatable
def sync_table(engine: Engine, data: bytes, source: Origin) -> list[str]:
    """Makes a commit if a table of rules has changed, and returns what is wrong with any rows.

    `data` is JSON arrays, a line each: the names of the columns, and then every row.
    """
    change = Change()
    with engine.changing("rules import", change) as transaction:
        record = transaction.add_file(lambda: io.BytesIO(data), source)
        table = _TableVersion(source.collector, source.name, source.url, record.number, len(data))
        problems = table.follow(transaction, data)
        if summary := summarise(change):
            transaction.apply_rules(check_names=False, may_be_held=True)
        if summary or record.commit == transaction.id:
            transaction.summary = f"{source.name}: {summary or 'no rule changed'}"
    # A table may return to an earlier version, so its newest record is not always its latest.
    with engine.snapshot() as snapshot:
        others = [t for t in _latest(snapshot) if (t.collector, t.name) != table[:2]]
    engine.bookmarks.put(*_LATEST, [*others, table])
    return problems


def unnamed_table(name: str) -> str:
    """Returns what stands for a table's name in public. Its collector knows its rules by that."""
    return f"table-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def follow_new_zones(transaction: Transaction) -> None:
    """Dates a table's rules again in the commit that gives its collector another zone."""
    for table in _latest(transaction):
        was = table.zone(transaction, transaction.rules_before)
        if table.zone(transaction, transaction.rules) != was:
            data = transaction.file_through(transaction.record(table.record))
            transaction.change.warnings += table.follow(transaction, data[: table.size])


def _latest(snapshot: Snapshot) -> list[_TableVersion]:
    tables = (_TableVersion(*table) for table in snapshot.bookmark(*_LATEST) or ())
    return [table for table in tables if not snapshot.is_erased(table.record)]


def _rows(data: bytes, zone: str | None) -> list[_RuleRow]:
    names, *cells = map(json.loads, data.splitlines())
    lines = {n: [(cell or "").strip() for cell in row] for n, row in enumerate(cells, 2)}
    table = LogTable([], "\t", [*map(heading, names)], lines)
    context = Context(None, [], str, lambda _: zone, lambda _: [], lambda _: None)
    entries: list[Entry]
    if set(calibration_table.COLUMNS) <= set(table.names):
        entries = calibration_table.entries(table, context)
        keys = ["id"] if "id" in table.names else ["serial_number", "start_date"]
    elif set(control_table.COLUMNS) <= set(table.names):
        entries, keys = control_table.entries(table, context), ["serial_number"]
    else:
        raise InputError(
            f"a table of rules has the columns {', '.join(calibration_table.COLUMNS)}, "
            f"or else {' and '.join(control_table.COLUMNS)}"
        )
    titles = [" ".join(f"{key} {table.cell(line, key)}" for key in keys) for line in lines]
    counts = Counter(titles)
    rows = {}
    for title, entry in zip(titles, entries, strict=True):
        problem = entry.problem and _for_collector(details_of(entry.problem))
        rows[title] = _RuleRow(
            title, entry.rules, "it is there twice" if counts[title] > 1 else problem
        )
    return [*rows.values()]


def _for_collector(details: ErrorDetails) -> str:
    """Words a row's problem for a collector, which has none of the options of `rules import`."""
    if details.code == NO_ZONE:
        return f"{details.cause}, and no `decode` rule gives the collector one"
    return details.cause


def _written(
    transaction: Transaction, before: Rulebook, rows: list[_RuleRow], origin: Json
) -> bool:
    """Tries to write the rules.

    If they conflict, writes none and gives the row at fault its problem.
    """
    try:
        with transaction.savepoint():
            by_rule = _write(transaction, before, rows, origin)
            if by_rule:
                transaction.refuse_conflicts(by_rule.keys())
    except RuleConflict as conflict:
        newer = max(by_rule.keys() & set(conflict.rules))
        [other] = set(conflict.rules) - {newer}
        if other in by_rule:
            name = by_rule[other].name
        else:
            name = (before.stored[other].origin or {}).get("row", f"rule {other}")
        by_rule[newer].problem = f"its period overlaps that of {name}"
        return False
    return True


def _write(
    transaction: Transaction, before: Rulebook, rows: list[_RuleRow], origin: Json
) -> dict[int, _RuleRow]:
    """Returns the row of each rule that it added or revised."""
    table_names = origin["file"], unnamed_table(origin["file"])
    owned = {
        (rule.origin["row"], rule.body["kind"]): rule
        for rule in before.stored.values()
        if rule.body and rule.origin and "row" in rule.origin
        if rule.origin["file"] in table_names
        if any(rule.origin[key] == origin[key] for key in ("collector", "url"))
    }
    names, in_force, by_rule = {row.name for row in rows}, InForce(before), {}
    for row in (row for row in rows if not row.problem):
        for rule in row.rules:
            if earlier := owned.pop((row.name, rule.kind), None):
                if earlier.body == rule.body():
                    continue
            # The same rule may have been imported from a file, or its row have had another id.
            elif (same := in_force.take(rule)) is not None:
                title = (before.stored[same].origin or {}).get("row")
                if title is None:
                    earlier = before.stored[same]
                elif title not in names:
                    earlier = owned.pop((title, rule.kind), None)
            number = transaction.write_rule(
                rule.body(), rule=earlier and earlier.id, origin=origin | {"row": row.name}
            )
            by_rule[number] = row
    faulty = {row.name for row in rows if row.problem}
    for (name, _), stored in owned.items():
        if name not in faulty:
            note = f"no longer in {origin['file']}"
            transaction.write_rule(None, rule=stored.id, note=note)
    return by_rule
