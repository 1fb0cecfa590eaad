"""Writes the rules that approve a range, and those that are left when some of it is reopened."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

from upriver.engine import levels
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.engine.transaction import Transaction
from upriver.model.approvals import (
    APPROVAL,
    Approval,
    ApprovalRule,
    ApprovedSeries,
    approval_origin,
)
from upriver.model.commits import Json
from upriver.model.errors import InputError, LostHistoryError
from upriver.model.readings import Track
from upriver.model.spans import Span, without
from upriver.model.times import format_time
from upriver.store import Store
from upriver.store.removal.citations import Citations

Part = tuple[Json, Json]  # a rule's keys, and its origin


def unapproved(snapshot: Snapshot, device: str, channel: str, span: Span) -> list[Span]:
    """Returns the parts of a range in which a channel is provisional."""
    return without([span], (pin.span for pin in snapshot.approvals(device).pins(channel)))


def write_approval(
    transaction: Transaction,
    then: Snapshot,
    channels: Sequence[Channel],
    span: Span,
    reason: str,
    *,
    is_whole: bool,
    reopened: Sequence[str] = (),
) -> int:
    """Approves some channels as they were at a commit, and returns the rule's id.

    If they are the `whole` device, channels that come later are approved too, as having no rows,
    except for any that count as `reopened`.
    """
    series = {channel.name: _as_approved(transaction, then, channel, span) for channel in channels}
    keys = {"kind": APPROVAL, "device": channels[0].device, "reason": reason}
    chosen = {"channel": None if is_whole else [*series], "except": [*reopened] or None}
    body = _body(keys | chosen, span)
    rule = transaction.write_approval(body, origin=approval_origin(then.number, series))
    cite(transaction._store, rule, then.number)
    return rule


def cite(store: Store, approval: int, commit: int) -> None:
    """Keeps a commit from `prune` for good, since the past is read through its approvals too."""
    Citations(store.database).add(APPROVAL, f"{approval} (commit {commit})", commit)


def write_reopening(
    transaction: Transaction, device: str, channels: Collection[str] | None, span: Span, reason: str
) -> None:
    """Takes a range of some channels, or of all, out of every approval."""
    store, approvals = transaction._store, transaction.approvals(device)
    for approval in (each for each in approvals.all if each.span.overlaps(span)):
        parts = [*parts_outside(store, approval, span)]
        if channels is not None:
            if not (covered := [name for name in channels if approvals.covers(approval, name)]):
                continue
            names = {name for each in covered for name in approvals.names_in(approval, each)}
            parts += _without_channels(store, approval, span, covered, names)
        body, origin = parts[0] if parts else (None, None)
        author = approval.author if parts else None  # What is left is still theirs.
        write = partial(transaction.write_approval, note=f"reopened: {reason}", author=author)
        write(body, rule=approval.rule, origin=origin)
        for body, origin in parts[1:]:
            write(body, origin=origin)


def parts_outside(store: Store, approval: Approval, span: Span) -> Iterator[Part]:
    """Yields what is left of an approval before a range, and after it."""
    for part in without([approval.span], [span]):
        yield _part(store, approval, approval.keys.body(), part, approval.series)


def _without_channels(
    store: Store, approval: Approval, span: Span, channels: list[str], names: set[str]
) -> Iterator[Part]:
    """Yields what is left inside a range. It knows the reopened `channels` by `names`."""
    keys, left = approval.keys.body(), [name for name in approval.series if name not in names]
    if approval.keys.channel is None:
        keys["except"] = sorted({*(approval.keys.reopened or ()), *channels})
    elif not left:
        return
    else:
        keys["channel"] = left
    yield _part(store, approval, keys, span.clip(approval.span), left)


def _part(store: Store, approval: Approval, keys: Json, span: Span, names: Collection[str]) -> Part:
    series = {name: _narrowed(store, approval, name, span) for name in names}
    return _body(keys, span), approval_origin(approval.commit, series, approval.id)


def _narrowed(store: Store, approval: Approval, name: str, span: Span) -> ApprovedSeries:
    """Leaves out the sources that have no rows in a part of the approved range."""

    def has_rows(source: str) -> bool:
        track = store.catalog.track_id(Track(approval.keys.device, name, source))
        with suppress(LostHistoryError):  # Values that are lost must still be reopened.
            return levels.is_derived_in(store, track, span, approval.commit)
        return True

    series = approval.series[name]
    return series._replace(meanings={s: it for s, it in series.meanings.items() if has_rows(s)})


def _as_approved(
    transaction: Transaction, then: Snapshot, channel: Channel, span: Span
) -> ApprovedSeries:
    store, device, approvals = transaction._store, channel.device, then.approvals(channel.device)
    name = transaction.rules.current_name(device, channel.name) if then.is_past else channel.name
    parts = unapproved(transaction, device, name, span)
    if any(pin.span.overlaps(part) for pin in approvals.pins(channel.name) for part in parts):
        raise InputError(
            f"as of commit {then.number}, {device} {channel.name} was under an approval that has "
            "been reopened since; choose another commit"
        )
    meanings = {
        source: then.meanings(channel, "corrected", span, source)
        for source, track in channel.tracks.items()
        if any(levels.is_derived_in(store, track, part, then.as_of) for part in parts)
    }
    standing = transaction.approvals(device).series(name)
    if meanings and standing and standing.unit != channel.unit:
        raise InputError(
            f"as of commit {then.number}, {device} {channel.name} was not in the unit in which it "
            "is approved now; choose a later commit"
        )
    former = {pin.name for pin in approvals.pins(channel.name) if pin.name} - {channel.name}
    return ApprovedSeries(channel.unit, meanings, tuple(sorted(former)))


def _body(keys: Json, span: Span) -> Json:
    ends = {"from": format_time(span.start), "until": format_time(span.stop)}
    return ApprovalRule.model_validate(keys | ends).body()
