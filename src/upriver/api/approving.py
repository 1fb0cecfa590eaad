"""Approves ranges, reopens them, and lists what is approved and what is held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from upriver.api.charts.charts import Chart, chart
from upriver.api.query.options import QueryOptions
from upriver.api.query.units import refuse_mixed
from upriver.api.ranges import typed_span
from upriver.engine.approvals import writing
from upriver.engine.approvals.holding import HeldChange
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import CommitLike, Snapshot
from upriver.engine.transaction import Transaction
from upriver.model import computer_clock
from upriver.model.approvals import APPROVAL, APPROVE, REOPEN, Approval
from upriver.model.errors import InputError, LostHistoryError
from upriver.model.readings import Flag
from upriver.model.spans import BEGINNING, END, Span
from upriver.model.times import TimeLike, format_time
from upriver.model.wording import first_few, plural

_LATER_CHANNEL = ""  # stands for any that does not exist yet


@dataclass
class ChosenRange:
    """Some of a device's channels, or with none all, in a range as it was typed."""

    device: str
    channels: Sequence[str] = ()
    start: TimeLike | None = None
    until: TimeLike | None = None
    through: TimeLike | None = None

    def span(self, snapshot: Snapshot) -> Span:
        zone = snapshot.rules.zone_of(snapshot.device_name(self.device))
        return typed_span(self.start, self.until, self.through, zone)


@dataclass
class ApprovedRows:
    """How many of a channel's rows an approval adds, and how they are flagged."""

    channel: str
    rows: int = 0
    suspect: int = 0
    failed: int = 0  # They stay failed, and out of aggregates.
    missing: int = 0


@dataclass
class Approved(Change):
    """What an approval did, or on a dry run what it would do."""

    series: list[ApprovedRows] = field(default_factory=list)


@dataclass
class ApprovedRange:
    """An approval, or a part that is left of one."""

    id: int
    device: str
    channels: list[str] | None  # None is all, also those that come later
    reopened: list[str]  # the channels that are left out of all
    start: str
    until: str
    author: str
    time: str  # when it was approved
    reason: str | None
    commit: int  # whose values it keeps


@dataclass
class HeldChart:
    """What reopening a range would change, and its chart before and after."""

    change: Change
    before: Chart
    after: Chart


@repeatable
def approve(
    engine: Engine, chosen: ChosenRange, reason: str, as_of: CommitLike | None, *, dry_run: bool
) -> Approved:
    """Pins a range to its present values, or to those of an earlier commit."""
    result = Approved(dry_run=dry_run)
    with engine.changing(APPROVE, result) as transaction:
        device, span = _checked(transaction, chosen, reason)
        then = transaction.at(as_of, transaction.rules.zone_of(device))
        if transaction.at(then.number).format == 1:
            raise InputError("the values of release 0.1.0 cannot be approved; use a later commit")
        channels = then.find_channels(device, chosen.channels)
        names = [channel.name for channel in channels] + [_LATER_CHANNEL] * (not chosen.channels)
        if names and not any(writing.unapproved(transaction, device, n, span) for n in names):
            result.warnings.append("that range is approved already")
            return result
        counts = [_count(transaction, then, channel, span) for channel in channels]
        result.series = [each for each in counts if each.rows]
        if not any(_has_rows(then, channel, span) for channel in channels):
            raise InputError(f"{device} has no values to approve {_in_words(span)}")
        for channel in channels:
            refuse_mixed(channel, "corrected")
        is_whole = not chosen.channels
        writing.write_approval(transaction, then, channels, span, reason.strip(), is_whole=is_whole)
        if then.number == transaction.number:
            transaction.derive(pending=False)  # No value changes, so none is compared.
        else:
            transaction.apply_rules()
        result.warnings += _cautions(transaction, device, span)
        about = _subject(device, names if chosen.channels else ())
        transaction.summary = f"approved {about} {_in_words(span)}: {reason.strip()}"
    return result


@repeatable
def reopen(engine: Engine, chosen: ChosenRange, reason: str, *, dry_run: bool) -> Change:
    """Makes an approved range provisional again, which applies all that was held in it."""
    change = Change(dry_run=dry_run)
    with engine.changing(REOPEN, change) as transaction:
        reopen_in(transaction, chosen, reason)
    return change


@repeatable
def held_chart(engine: Engine, chosen: ChosenRange, buckets: int) -> HeldChart:
    """Draws a range as it is approved, and as it would be if it were reopened."""
    change = Change(dry_run=True)
    options = QueryOptions(start=chosen.start, until=chosen.until, through=chosen.through)
    with engine.changing(REOPEN, change) as transaction:
        reopen_in(transaction, chosen, "a preview")
        before, after = (
            chart(snapshot, chosen.device, chosen.channels, options, buckets=buckets)
            for snapshot in (transaction.at(transaction.number), transaction)
        )
    return HeldChart(change, before, after)


def undo_reopening(transaction: Transaction, commit: int) -> None:
    """Puts back the approvals that a commit reopened, and so the values that they had."""
    revisions = transaction.revisions_between(commit - 1, commit)
    earlier = {r.id: transaction.revisions(r.id)[: r.revision - 1] for r in revisions}
    reopened = Approval.of(earlier[revisions[0].id][-1])
    device = reopened.keys.device
    for later in transaction.revisions_between(commit, transaction.number):
        first = transaction.revisions(later.id)[0].body or {}
        if (first.get("kind"), first.get("device")) == (APPROVAL, device):
            raise InputError(
                f"commit {later.commit} has changed the approvals of {device} since; approve the "
                f"range again, as of commit {reopened.commit}"
            )
    for rule, history in earlier.items():
        old = history[-1] if history else None
        body, origin, author = (old.body, old.origin, old.author) if old else (None, None, None)
        note = f"undo of commit {commit}"
        transaction.write_approval(body, rule=rule, note=note, origin=origin, author=author)


def list_approvals(snapshot: Snapshot, device: str | None) -> list[ApprovedRange]:
    """Lists the approved ranges, by device and time."""
    found = []
    for name in _devices(snapshot, device):
        in_time = sorted(snapshot.approvals(name).all, key=lambda approval: approval.span)
        found += [_described(snapshot, approval) for approval in in_time]
    return found


def list_held(snapshot: Snapshot, device: str | None, channels: Sequence[str]) -> list[HeldChange]:
    """Lists what approvals hold back, by device, channel and approval."""
    found = []
    for name in _devices(snapshot, device):
        held = snapshot.held_changes(name)
        wanted = _names(snapshot, name, channels) if channels else [each.channel for each in held]
        found += [each for each in held if each.channel in wanted]
    return found


def reopen_in(transaction: Transaction, chosen: ChosenRange, reason: str) -> None:
    """Reopens a range in a transaction whose action is `REOPEN`."""
    device, span = _checked(transaction, chosen, reason)
    names = _names(transaction, device, chosen.channels) if chosen.channels else None
    writing.write_reopening(transaction, device, names, span, reason.strip())
    about = _subject(device, names or ())
    if not transaction.change.writes_rules:
        raise InputError(f"{about} is not approved anywhere {_in_words(span)}", code="not_approved")
    try:
        transaction.apply_rules()
    except LostHistoryError:
        transaction.derive(pending=False)
        transaction.change.warnings.append("some approved values were lost, and are not compared")
    transaction.summary = f"reopened {about} {_in_words(span)}: {reason.strip()}"


def _checked(snapshot: Snapshot, chosen: ChosenRange, reason: str) -> tuple[str, Span]:
    [device] = _devices(snapshot, chosen.device or " ")
    span = chosen.span(snapshot)
    if span.start == BEGINNING or span.stop == END:
        raise InputError("the range needs both its ends", advice="give {start} and {until}")
    if span.is_empty:
        raise InputError("the range ends where it starts")
    if not reason.strip():
        raise InputError("this is recorded with why", advice="give {reason}")
    return device, span


def _devices(snapshot: Snapshot, device: str | None) -> list[str]:
    if not device:
        return snapshot.approved_devices()
    if not (snapshot.tracks(name := snapshot.device_name(device)) or snapshot.streams(name)):
        raise snapshot.unknown_device(name)
    return [name]


def _names(snapshot: Snapshot, device: str, given: Sequence[str]) -> list[str]:
    """Finds channels as a query does, and also those of which every row is held."""
    shown = {channel.name for channel in snapshot.channels(device)}
    hidden = {track.channel for track in snapshot.tracks(device)} - shown
    found = [name for name in given if snapshot.rules.current_name(device, name) == name]
    found = [name for name in found if name in hidden]
    if others := [name for name in given if name not in found]:
        found += [channel.name for channel in snapshot.find_channels(device, others)]
    return found


def _count(transaction: Transaction, then: Snapshot, channel: Channel, span: Span) -> ApprovedRows:
    flags = np.zeros(Flag.MISSING + 1, np.int64)
    for part in writing.unapproved(transaction, channel.device, channel.name, span):
        for track in channel.tracks.values():
            for rows in then.scan(track, "corrected", part):
                flags += np.bincount(rows.flag, minlength=len(flags))
    doubted = flags[[Flag.SUSPECT, Flag.FAIL, Flag.MISSING]].tolist()
    return ApprovedRows(channel.name, int(flags.sum()), *doubted)


def _has_rows(snapshot: Snapshot, channel: Channel, span: Span) -> bool:
    return any(any(snapshot.scan(track, "corrected", span)) for track in channel.tracks.values())


def _cautions(transaction: Transaction, device: str, span: Span) -> Iterator[str]:
    if span.stop > computer_clock.now():
        yield "the range ends in the future, so readings that have yet to come will be held"
    waiting = [transaction.stream(number) for number in transaction.pending_streams()]
    if files := sum(stream.device == device and not stream.format for stream in waiting):
        yield f"{plural(files, 'file')} of {device} still to be decoded will be held in the range"


def _described(snapshot: Snapshot, approval: Approval) -> ApprovedRange:
    keys, approvals = approval.keys, snapshot.approvals(approval.keys.device)
    names = [*dict.fromkeys(approvals.present_name(approval, name) for name in approval.series)]
    return ApprovedRange(
        approval.id,
        keys.device,
        names if keys.channel else None,
        [snapshot.rules.current_name(keys.device, name) for name in keys.reopened or ()],
        format_time(approval.span.start),
        format_time(approval.span.stop),
        approval.author,
        format_time(snapshot.commit_time(snapshot.revisions(approval.id)[0].commit)),
        keys.reason,
        approval.commit,
    )


def _subject(device: str, channels: Sequence[str]) -> str:
    return f"{device} {first_few(channels)}".strip()


def _in_words(span: Span) -> str:
    return f"from {format_time(span.start)} until {format_time(span.stop)}"
