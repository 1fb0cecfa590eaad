"""Stores proposals. A proposal holds what a dry run would have written, and changes no value."""

from collections.abc import Sequence
from pathlib import Path

from upriver.api.ingest.delivery import opener, origin_of
from upriver.api.review.words import summary_of
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.transaction import Transaction
from upriver.model.commits import Json
from upriver.model.proposals import PROPOSE, ProposedChange, StoredProposal
from upriver.model.wording import numbered


def as_proposed(transaction: Transaction, *, stack: bool) -> ProposedChange:
    """Returns the rules that a dry run has written, as a change to propose."""
    written = transaction.written_rules()
    kept = [rule for rule in written if rule.body]
    return ProposedChange(
        [({"id": rule.id} if rule.revision > 1 else {}) | (rule.body or {}) for rule in kept],
        transaction.number,
        revokes=tuple(rule.id for rule in written if not rule.body),
        origins=tuple(rule.origin for rule in kept),
        stack=stack,
    )


def propose(
    engine: Engine,
    tried: Change,
    wanted: ProposedChange,
    *,
    dry_run: bool,
    files: Sequence[Path] = (),
    device: str = "",
) -> None:
    """Stores what a dry run would write, and makes its result, `tried`, tell of the proposal.

    The `files` that it imported for a `device` are stored too, the log first.
    """
    tried.dry_run = dry_run
    if not tried.writes_rules:
        return
    stored = Change(dry_run=dry_run)
    with engine.transaction(PROPOSE, stored) as transaction:
        if files:
            wanted = _with_files(transaction, wanted, files, device)
        if number := _write(transaction, wanted):
            transaction.summary = f"stored proposal {number}: {summary_of(wanted)}"
    tried.added, tried.revised, tried.revoked = [], [], []
    tried.commit, tried.summary, tried.proposed = stored.commit, stored.summary, stored.proposed
    tried.preview = tried.preview if dry_run else None
    tried.warnings += stored.warnings


@repeatable
def propose_suggestions(engine: Engine, suggestions: Sequence[Json]) -> Change:
    """Stores a proposal for each suggestion's `rule`, with its `evidence`, in one commit."""
    change = Change()
    with engine.transaction(PROPOSE, change) as transaction:
        wanted = [
            ProposedChange([each["rule"]], transaction.number, evidence=each["evidence"])
            for each in suggestions
        ]
        if new := [number for each in wanted if (number := _write(transaction, each))]:
            transaction.summary = f"stored {numbered('proposal', new)}, as suggested"
    return change


def with_proposals(engine: Engine, suggestions: Sequence[Json]) -> list[Json]:
    """Proposes the suggestions, and returns each with its id as `proposal`."""
    ids = propose_suggestions(engine, suggestions).proposed
    return [each | {"proposal": number} for each, number in zip(suggestions, ids, strict=True)]


def is_outdated_by(transaction: Transaction, change: ProposedChange) -> int | None:
    """Returns a rule that a proposal would revise or revoke, and that has changed since."""
    then, now = transaction.at(change.basis).rules.stored, transaction.rules_before.stored
    revised = [rule["id"] for rule in change.rules if "id" in rule]
    for number in [*revised, *(n for n in change.revokes if n in now)]:
        was, stands = (book[number].body if number in book else None for book in (then, now))
        if was != stands:
            return int(number)
    return None


def _write(transaction: Transaction, wanted: ProposedChange) -> int | None:
    """Writes a proposal and returns its id, unless the same is waiting already.

    One that it replaces is withdrawn, so that no id comes to mean other rules than were shown.
    """
    change, replaced = transaction.change, []
    for known in transaction.proposals():
        is_same = known.change.does_the_same_as(wanted)
        if known.state == "rejected" and is_same:
            why = f": {known.reason}" if known.reason else ""
            change.warnings.append(f"{known.reviewer} rejected this as proposal {known.id}{why}")
        elif known.state == "open" and is_same and not is_outdated_by(transaction, known.change):
            change.proposed.append(known.id)
            return None
        elif known.state == "open" and (is_same or _is_new_version(transaction, known, wanted)):
            replaced.append(known)
    number = transaction.write_proposal(StoredProposal(0, transaction.author, wanted))
    for known in replaced:
        why = f"replaced by proposal {number}"
        transaction.write_proposal(known._replace(state="withdrawn", reason=why))
    change.proposed.append(number)
    return number


def _is_new_version(
    transaction: Transaction, known: StoredProposal, wanted: ProposedChange
) -> bool:
    """Tells whether someone proposes her log again, after editing it."""

    def logs(change: ProposedChange) -> set[tuple[object, ...]]:
        origins = (origin for origin in change.origins if origin and "line" in origin)
        # An upload's path is gone at once, so its name has to do.
        return {tuple(map(origin.get, ("file", "device", "channel"))) for origin in origins}

    def dates(change: ProposedChange) -> set[object]:
        return {rule.get("from") for rule in change.rules}

    is_hers = known.author == transaction.author and bool(wanted.file)
    return is_hers and bool(
        logs(known.change) & logs(wanted) and dates(known.change) & dates(wanted)
    )


def _with_files(
    transaction: Transaction, wanted: ProposedChange, files: Sequence[Path], device: str
) -> ProposedChange:
    """Stores the imported files, and makes the rules' origins name their records."""
    sources = [origin_of(path, device, holds_readings=False) for path in files]
    records = {
        source.url: transaction.add_file(opener(path), source).id
        for path, source in zip(files, sources, strict=True)
    }
    origins = (
        origin | {"record": records[origin["url"]]}
        if origin and origin.get("url") in records
        else origin
        for origin in wanted.origins
    )
    return wanted._replace(origins=(*origins,), file=sources[0].name, records=(*records.values(),))
