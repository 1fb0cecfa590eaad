"""The one queue of all that waits for a decision before a period is approved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

from upriver.api.ranges import typed_span
from upriver.api.review.failed_runs import FailedRun, failed_runs
from upriver.api.review.proposals import concerns, device_of, rules_of
from upriver.api.review.settled import PastDecisions
from upriver.api.review.subjects import ReviewItem
from upriver.api.review.words import summary_of
from upriver.api.suggesting import suggest
from upriver.engine.approvals.holding import HeldChange
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.reader import TrackReader
from upriver.model.commits import Json
from upriver.model.descriptions import as_list
from upriver.model.errors import InputError
from upriver.model.proposals import StoredProposal
from upriver.model.readings import Track
from upriver.model.rules import as_typed, is_glob, only_named
from upriver.model.spans import ALWAYS, BEGINNING, END, Span, without
from upriver.model.times import DAY, TimeLike, format_time, parse_time
from upriver.model.wording import plural

MOST_RUNS = 50
_CONTEXT = 30 * DAY  # A value is judged against the weeks around it, also outside the period.
_NAMED_COMMITS = 3


@dataclass
class ReviewQueue:
    """What waits for a decision in a period of a device."""

    device: str | None
    commit: int
    start: str | None = None  # the period; None without a device, or without readings
    through: str | None = None
    is_approved: bool = False  # whether all of its values are
    items: list[ReviewItem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what the list lacks


def review(
    snapshot: Snapshot,
    device: str | None,
    start: TimeLike | None = None,
    until: TimeLike | None = None,
    through: TimeLike | None = None,
) -> ReviewQueue:
    """Lists proposals, suggestions, runs of failed checks and held changes, in that order.

    The period is by default from the first value that is provisional to the last. Without a
    device, it lists everyone's proposals and held changes.
    """
    if not device:
        waiting = [_proposed(snapshot, each) for each in snapshot.proposals("open")]
        held = [item for name in snapshot.approved_devices() for item in _held(snapshot, name)]
        return ReviewQueue(None, snapshot.number, items=[*waiting, *held])
    device = snapshot.device_name(device)
    channels, queue = snapshot.find_channels(device), ReviewQueue(device, snapshot.number)
    asked = typed_span(start, until, through, snapshot.rules.zone_of(device))
    own = (each for each in snapshot.proposals("open") if concerns(snapshot, each, device))
    items = [_proposed(snapshot, each) for each in own]
    queue.items = [item for item in items if span_of(item).overlaps(asked)]
    provisional = _provisional(snapshot, channels, asked)
    if found := provisional or _extent(snapshot, channels, asked):
        first = found.start if asked.start == BEGINNING else asked.start
        period = Span(first, found.stop if asked.stop == END else asked.stop)
        queue.start, queue.through = format_time(period.start), format_time(period.stop - 1)
        queue.is_approved = not provisional
    if provisional:
        try:
            queue.items += _suggested(snapshot, device, provisional)
        except InputError as error:
            queue.warnings.append(f"no faults were looked for: {error.message}")
        runs = sorted(_failed(snapshot, channels, provisional), key=lambda pair: -pair[0])
        queue.items += [item for _, item in runs[:MOST_RUNS]]
        if more := len(runs[MOST_RUNS:]):
            queue.warnings.append(f"{plural(more, 'shorter run')} of failed checks will follow")
    queue.items += [item for item in _held(snapshot, device) if span_of(item).overlaps(asked)]
    return queue


def span_of(item: ReviewItem) -> Span:
    return typed_span(item.start, None, item.through, "UTC")


def span_of_rules(rules: list[Json]) -> Span:
    """Returns the shortest range that holds those of some stored rules."""

    def span(rule: Json) -> Span:
        # A rule about files has its times as the logger wrote them, which is near enough.
        if at := [parse_time(time, "UTC") for time in as_list(rule.get("at") or [])]:
            return Span(min(at), max(at) + 1)
        return typed_span(rule.get("from"), rule.get("until"), rule.get("through"), "UTC")

    return reduce(Span.hull, map(span, rules)) if rules else ALWAYS


def _extent(snapshot: Snapshot, channels: list[Channel], span: Span) -> Span | None:
    tracks = (track for channel in channels for track in channel.tracks.values())
    return _hull([_rows_in(snapshot, track, span) for track in tracks])


def _provisional(snapshot: Snapshot, channels: list[Channel], span: Span) -> Span | None:
    """Returns the range from the first value that is not approved to the last."""
    return _hull(
        [
            _rows_in(snapshot, track, part)
            for channel in channels
            for track in channel.tracks.values()
            for part in without([span], snapshot.approved_spans(track, span))
        ]
    )


def _rows_in(snapshot: Snapshot, track: int, span: Span) -> Span | None:
    whole = TrackReader(snapshot, track, "corrected").extent()
    if not (whole and whole.overlaps(span)):
        return None
    if span.contains(whole):
        return whole
    first = next(filter(len, snapshot.scan(track, "corrected", span)), None)
    if first is None:
        return None
    return Span(int(first.time[0]), int(snapshot.latest_row(track, span.stop).time[-1]) + 1)


def _hull(spans: list[Span | None]) -> Span | None:
    found = [span for span in spans if span]
    return reduce(Span.hull, found) if found else None


def _proposed(snapshot: Snapshot, proposal: StoredProposal) -> ReviewItem:
    rules = rules_of(snapshot, proposal.change)
    devices, span = {*map(device_of, rules)}, span_of_rules(rules)
    names = (as_typed(name) for rule in rules for name in as_list(rule.get("channel") or []))
    device = devices.pop() if len(devices) == 1 else "*"
    return ReviewItem(
        "proposal",
        None if is_glob(device) else device,
        [*dict.fromkeys(names)],
        None if span.start == BEGINNING else format_time(span.start),
        None if span.stop == END else format_time(span.stop - 1),
        proposal.change.evidence,
        proposal.change.rules,
        [*proposal.change.revokes],
        proposal.id,
        proposal.author,
        summary_of(proposal.change),
    )


def _suggested(snapshot: Snapshot, device: str, period: Span) -> list[ReviewItem]:
    start, until = map(format_time, period.widen(_CONTEXT, _CONTEXT))
    return [
        ReviewItem(
            "suggestion",
            device,
            as_list(each["channel"]),
            each["rule"].get("from"),
            each["rule"].get("through"),
            each["evidence"],
            [each["rule"]],
        )
        for each in suggest(snapshot, device, (), start, until)
        if typed_span(each["from"], None, each["through"], "UTC").overlaps(period)
    ]


def _failed(
    snapshot: Snapshot, channels: list[Channel], period: Span
) -> Iterator[tuple[int, ReviewItem]]:
    """Yields each run with its number of values. Channels that fail together are one item."""
    device = channels[0].device
    decisions = PastDecisions(snapshot, device)
    together: dict[tuple[str, Span], dict[str, FailedRun]] = {}
    for channel in channels:
        for source, track in channel.tracks.items():
            parts = without([period], snapshot.approved_spans(track, period))
            for run in (run for part in parts for run in failed_runs(snapshot, track, part)):
                if not decisions.state_of(Track(device, channel.name, source), "mask", run.span):
                    together.setdefault((source, run.span), {})[channel.name] = run
    for (source, span), runs in together.items():
        start, through = format_time(span.start), format_time(span.stop - 1)
        checks = [*dict.fromkeys(check for run in runs.values() for check in run.checks)]
        rule: Json = {"kind": "mask", "device": device, "channel": [*map(only_named, runs)]}
        rule |= {"source": source} if source else {}
        rule |= {"from": start, "through": through, "reason": f"failed {', '.join(checks)}"}
        evidence = "; ".join(_failure(name, run) for name, run in [*runs.items()][:3])
        item = ReviewItem("failed", device, [*runs], start, through, evidence, [rule])
        yield sum(run.values for run in runs.values()), item


def _failure(channel: str, run: FailedRun) -> str:
    checks = " and ".join(check.replace("_", " ") for check in run.checks)
    size = f"{run.low:.6g}" if run.low == run.high else f"{run.low:.6g} to {run.high:.6g}"
    return f"{channel} fails the check {checks} with {plural(run.values, 'value')} of {size}"


def _held(snapshot: Snapshot, device: str) -> Iterator[ReviewItem]:
    kept_back = [each.change.held for each in snapshot.proposals("rejected")]
    for change in snapshot.held_changes(device):
        ends = change.start, change.through
        held: Json = {
            "device": device,
            "channel": change.channel,
            "from": ends[0],
            "through": ends[1],
        }
        held |= {"rows": change.rows, "commit": max(change.commits, default=None)}
        if held not in kept_back:
            evidence = _causes(snapshot, change)
            yield ReviewItem("held", device, [change.channel], *ends, evidence, held=held)


def _causes(snapshot: Snapshot, change: HeldChange) -> str:
    commits = map(snapshot.commit, change.commits[-_NAMED_COMMITS:])
    causes = [f"commit {each.id} by {each.author} ({each.summary})" for each in commits]
    return f"an approval holds back {'; '.join(causes) or 'a change'}"
