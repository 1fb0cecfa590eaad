"""The commit of an erasure: it takes records out of the journal, and makes the present follow."""

from collections.abc import Collection
from typing import NamedTuple

from upriver.engine.processing import LocalExecutor, LostReadingsError
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.model.commits import StoredRule
from upriver.model.records import Record, Stream
from upriver.store.removal import scrubbing


class RecordsToErase(NamedTuple):
    """The records to erase from one stream."""

    stream: Stream
    records: list[Record]
    named: int  # the number of the first that a user meant; a file is kept out by it
    is_whole: bool  # whether nothing of a file is left


def select(
    snapshot: Snapshot, named: Collection[Record], files: Collection[int]
) -> list[RecordsToErase]:
    """Selects some records and some whole files. A part of a file takes its later parts along.

    Each of those was delivered as a file with the erased bytes in it, and cannot be read without.
    """
    by_stream: dict[int, list[Record]] = {stream: [] for stream in files}
    for record in sorted({*named}):
        by_stream.setdefault(record.stream, []).append(record)
    selections = []
    for number, records in sorted(by_stream.items()):
        stream = snapshot.stream(number)
        if stream.format:
            selections.append(RecordsToErase(stream, records, records[0].number, False))
            continue
        parts = snapshot.records_of(number)
        first = parts[0] if number in files else records[0]
        chosen = [part for part in parts if part.number >= first.number]
        meant = records[0] if records else parts[-1]
        selections.append(RecordsToErase(stream, chosen, meant.number, chosen == parts))
    return selections


def erase(transaction: Transaction, selections: list[RecordsToErase]) -> int:
    """Erases records, with their rules and products. Returns how many products that was."""
    store, records = transaction._store, [r for each in selections for r in each.records]
    store.erasures.begin(transaction.id)
    _revoke_rules(transaction, selections)
    store.proposals.blank([record.id for record in records])
    made = store.products.erase([record.number for record in records])
    scrubbing.blank_products(store, made)
    for each in selections:
        store.journal.erase(each.stream, each.records, each.named, transaction.id)
        if each.stream.context.header:
            scrubbing.drop_inherited_header(store, each.stream.id)

    decoded = [each.stream.id for each in selections if transaction.decoding(each.stream.id)]
    done = transaction.derive(pending=False, restart=decoded)
    files = {each.stream.id for each in selections if not each.stream.format}
    if lost := {stream: why for stream, why in done.unreadable.items() if stream not in files}:
        raise LostReadingsError(lost)
    transaction.refuse_unit_changes(done.decoded.dirty)
    transaction.change.effects = LocalExecutor().effects(done)
    for each in selections:
        if each.is_whole:
            scrubbing.forget_stream(store, each.stream.id)
    return len(made)


def imported_from(snapshot: Snapshot, ids: Collection[str]) -> list[StoredRule]:
    """Lists the revisions of rules that were made from some records."""
    revisions = snapshot.revisions_between(0, snapshot.number)
    return [revision for revision in revisions if (revision.origin or {}).get("record") in ids]


def last_clean(snapshot: Snapshot, revision: StoredRule, ids: Collection[str]) -> StoredRule | None:
    """Returns the last revision before one that was not made from some records."""
    earlier = reversed(snapshot.revisions(revision.id)[: revision.revision - 1])
    return next((r for r in earlier if (r.origin or {}).get("record") not in ids), None)


def _revoke_rules(transaction: Transaction, selections: list[RecordsToErase]) -> None:
    """Takes back what the records said as rules, and the rules on how to read whole files."""
    ids = {record.id for each in selections for record in each.records}
    gone = {record.id for each in selections if each.is_whole for record in each.records}
    note = "its file was erased"
    for rule in [*transaction.rules.stored.values()]:
        if (rule.origin or {}).get("record") in ids:
            clean = last_clean(transaction, rule, ids)
            body, origin = (clean.body, clean.origin) if clean else (None, None)
            transaction.write_rule(body, rule=rule.id, note=note, origin=origin)
        elif rule.records and gone.issuperset(rule.records):
            transaction.write_rule(None, rule=rule.id, note=note)
