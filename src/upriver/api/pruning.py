"""Drops superseded values, and gives their room back."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from upriver import registries
from upriver.engine.change import Change
from upriver.engine.engine import Engine
from upriver.engine.removal import pruning
from upriver.engine.removal.pruning import UnusedObjects
from upriver.engine.snapshot import CommitLike, Snapshot
from upriver.engine.transaction import Transaction
from upriver.model.commits import Citation
from upriver.model.errors import ErrorDetails, InputError, NotFoundError
from upriver.model.registry import Hooks
from upriver.model.times import parse_duration

GRACE = "7d"

_CITERS = Hooks[Callable[[Snapshot], Iterable[Citation]]](registries.CITERS)
_KEPT = "keep"  # the kind of a citation that a user asked for
_RELEASED = (_KEPT, "archive")  # the kinds that a user may take back here


@dataclass
class KeptCommit:
    """An earlier commit that stays readable, and what cites it."""

    commit: int
    cited_by: list[str]


@dataclass
class Pruned(Change):
    """What a prune did, or on a dry run what it would do."""

    before: int = 0  # the first commit from which every one can be read
    kept: list[KeptCommit] = field(default_factory=list)
    rows: int = 0
    freed_bytes: int = 0  # of a dry run, an estimate
    objects: UnusedObjects | None = None


def prune(
    engine: Engine,
    before: CommitLike | None,
    *,
    keep: Collection[int] = (),
    release: Collection[int] = (),
    objects: bool = False,
    grace: str = GRACE,
    forget: Collection[str] = (),
    dry_run: bool = False,
) -> Pruned:
    """Makes the commits before one unreadable, except cited ones, and drops what only they saw."""
    if before is None and not (objects or keep or release):
        raise InputError(
            "there is nothing to prune without a commit or a time",
            advice="give {before}",
            setting="before",
        )
    if forget and not objects:
        raise InputError("only objects have holders", advice="{forget} goes with {objects}")
    if (wait := parse_duration(grace)) < 0:
        raise InputError(f"a time of grace cannot be negative, as {grace!r} is")
    engine.require_writable()
    result = Pruned(dry_run=dry_run)
    # This comes first, so that a wrong holder or a bucket that is down changes nothing.
    unused = pruning.delete_objects(engine, wait, forget, dry_run=True) if objects else None
    with engine.changing("prune", result, exclusive=not dry_run) as transaction:
        first = 0 if before is None else transaction.at(before).number
        cited = _cite(engine, transaction, keep, release)
        oldest = max(pruning.horizon_of(transaction, 0, ()).first, 1)
        horizon = pruning.horizon_of(transaction, first, cited)
        result.before = horizon.first
        result.kept = [KeptCommit(commit, _citers_of(commit, cited)) for commit in horizon.kept]
        if pruning.record(transaction, horizon):
            kept = f", except {', '.join(map(str, horizon.kept))}" if horizon.kept else ""
            transaction.summary = f"pruned the values before commit {horizon.first}{kept}"
            result.warnings += _old_archives(transaction, oldest, horizon.first)
        else:
            asked = [f"kept commit {commit} from pruning" for commit in keep]
            asked += [f"released commit {commit}" for commit in release]
            transaction.summary = ", ".join(asked)

    dropped = pruning.estimate(engine, horizon) if dry_run else pruning.carry_out(engine)
    result.rows, result.freed_bytes, result.objects = dropped.rows, dropped.size, unused
    if not dropped.is_finished:
        result.objects = None
        result.warnings.append(
            "another program is still reading the old files, so their room is not free yet; "
            "repeat the command when it has finished"
        )
    elif objects and not dry_run:
        result.objects = pruning.delete_objects(engine, wait, forget, dry_run=False)
    return result


def _cite(
    engine: Engine, transaction: Transaction, keep: Collection[int], release: Collection[int]
) -> list[Citation]:
    """Brings the record of citations up to date, and returns it with those that features find."""
    citations = engine.citations
    for commit in release:
        found = [c for c in citations.all() if c.commit == commit and c.kind in _RELEASED]
        if not found:
            raise NotFoundError(f"commit {commit} is not kept on request or for an archive")
        for citation in found:
            citations.remove(citation.kind, citation.name)
    for commit in keep:
        citations.add(_KEPT, str(commit), transaction.commit(commit).id)
    cited = citations.all() + pruning.cited_by_approvals(transaction)
    for citation in (each for find in _CITERS for each in find(transaction)):
        is_recorded = any((c.kind, c.commit) == (citation.kind, citation.commit) for c in cited)
        if is_recorded or not transaction.has_values_of(citation.commit):
            continue
        if citation.kind == "archive":  # It must stay when the package is moved away.
            if citation.commit in release:
                continue
            citations.add(*citation)
        cited.append(citation)
    return cited


def _citers_of(commit: int, cited: list[Citation]) -> list[str]:
    own = (citation for citation in cited if citation.commit == commit)
    return ["a request" if kind == _KEPT else f"{kind} {name}" for kind, name, _ in own]


def _old_archives(transaction: Transaction, oldest: int, first: int) -> list[str]:
    """Warns when commits that 0.1.0 made are about to go."""
    if first <= oldest or transaction.at(oldest).format > 1:
        return []
    cause = (
        "release 0.1.0 did not record which commits its archives cite, so only those of the "
        "packages in this workspace's folder are known"
    )
    advice = "name the commit of any other, which its eml.xml gives, with {keep}"
    return [ErrorDetails(cause, "old_archives", advice=advice).message()]
