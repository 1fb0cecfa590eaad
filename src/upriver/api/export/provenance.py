"""Finds every rule behind some values, through any chain of formulas and devices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from upriver.correct.deployment import Deployment
from upriver.correct.step import Reach, Step
from upriver.engine.planning.visits import restarting_rules
from upriver.engine.snapshot import Snapshot
from upriver.model.approvals import ApprovalRule, Pin
from upriver.model.commits import StoredRule
from upriver.model.descriptions import ChannelRule, DeviceRule, FileRule
from upriver.model.expressions import OWN_VALUE
from upriver.model.readings import Flag, Level, Track
from upriver.model.rules import Rule, SeriesRule
from upriver.model.spans import BEGINNING, END, Span, union, within, without
from upriver.model.times import MINUTE

Series = Track  # with no source
Need = tuple[Series, Level, Span]


def rules_behind(snapshot: Snapshot, wanted: Iterable[tuple[Series, Span]]) -> list[StoredRule]:
    """Lists the rules that bear on some series' values, each in its range, in order of id.

    For approved values, those are the revisions that were in force when they were approved.
    """
    found: set[int] = set()
    approved = defaultdict[int, list[tuple[Series, Span]]](list)  # by the commit that is kept
    seen = defaultdict[tuple[Series, Level], list[Span]](list)
    queue: list[Need] = [(series, "corrected", span) for series, span in wanted]
    for series, level, span in queue:
        if not without([span], seen[series, level]):
            continue
        if level == "corrected" and (pins := _earlier_pins(snapshot, series, span)):
            for pin in pins:
                then = series._replace(channel=pin.name or series.channel)
                approved[pin.approval.commit].append((then, pin.span.clip(span)))
            queue += [(series, level, part) for part in without([span], (p.span for p in pins))]
            continue
        seen[series, level] = union([*seen[series, level], span])
        rules_in = partial(snapshot.rules.for_series, series)
        context = span if level == "decoded" else _with_context(snapshot, series, span)
        for placement in (p for n in _tracks(snapshot, series) for p in snapshot.placements(n)):
            for part in within(placement.spans, context):
                found.add(placement.rule_id)
                queue.append((Series(*placement.instrument[:2]), "corrected", part))
        if level == "decoded":
            found.update(e.id for e in rules_in(span, lambda rule: isinstance(rule, ChannelRule)))
            continue
        for entry in rules_in(context, lambda rule: not isinstance(rule, Deployment)):
            found.add(entry.id)
            queue += _inputs(snapshot, series, entry.rule, context)
        found.update(entry.id for entry in rules_in(only=_counts_outside_its_range))
        found.update(restarting_rules(snapshot.rules, series))

    by_device = defaultdict[str, dict[str, list[Span]]](dict)
    for (series, _), spans in seen.items():
        by_device[series.device].setdefault(series.channel, []).extend(spans)
    for device, channels in by_device.items():
        found.update(_device_rules(snapshot, device, channels))
    rules = [snapshot.rules.stored[number] for number in found]
    for commit, parts in approved.items():
        rules += rules_behind(snapshot.at(commit), parts)
    return [rule for _, rule in sorted({rule[:2]: rule for rule in rules}.items())]


def _earlier_pins(snapshot: Snapshot, series: Series, span: Span) -> list[Pin]:
    pins = snapshot.approvals(series.device).pins(series.channel)
    return [p for p in pins if p.span.overlaps(span) and p.approval.commit < snapshot.number]


def _counts_outside_its_range(rule: Rule) -> bool:
    """Tells whether a rule may matter at any time.

    A calibration ends where the next starts, a visit reaches back to the one before, and a rule
    that names a line follows it anywhere.
    """
    return rule.kind == "calibration" or rule.acts_beyond_range or bool(rule.records)


def _inputs(snapshot: Snapshot, series: Series, rule: Rule, span: Span) -> Iterator[Need]:
    """Yields what a rule reads of other series."""
    if not isinstance(rule, Step):
        return
    if rule.fitted_on:
        yield series, "corrected", rule.fitted_on
    used = [span.clip(rule.span), *filter(None, [rule.fitted_on])]
    read = [part.widen(rule.input_tolerance, rule.input_tolerance) for part in used]
    for reference, default in rule.references.items():
        if reference._replace(level=None) == OWN_VALUE:
            continue
        device = reference.device or series.device
        other = Series(device, snapshot.rules.current_name(device, reference.channel))
        # A derived series has no readings, so its values stand in for them.
        tracks = _tracks(snapshot, other)
        is_measured = any(snapshot.extents(n, "decoded") or snapshot.placements(n) for n in tracks)
        level = (reference.level or default) if is_measured else "corrected"
        yield from ((other, level, part) for part in read if other != series)


def _with_context(snapshot: Snapshot, series: Series, span: Span) -> Span:
    """Widens a range by as much as its steps look back and ahead, one after another."""
    rules = snapshot.rules.for_series(series, only=lambda r: isinstance(r, Step) and r.reaches)
    steps = [entry.rule for entry in rules if isinstance(entry.rule, Step)]
    while reaching := [step for step in steps if step.span.overlaps(span)]:
        steps = [step for step in steps if not step.span.overlaps(span)]
        back = Reach(*map(sum, zip(*(step.look_back for step in reaching), strict=True)))
        ahead = Reach(*map(sum, zip(*(step.look_ahead for step in reaching), strict=True)))
        span = timed = span.widen(back.time, ahead.time)
        for track in _tracks(snapshot, series):
            start = _nth_value(snapshot, track, timed.start, -back.rows)
            span = span.hull(Span(start, _nth_value(snapshot, track, timed.stop, ahead.rows)))
    return span


def _nth_value(snapshot: Snapshot, track: int, time: int, count: int) -> int:
    """Returns where a range must end to hold `count` more usable values; before, if negative."""
    edge, length = Span(time, time), MINUTE
    while count:
        near = edge.widen(length, 0) if count < 0 else edge.widen(0, length)
        usable = (r.time[r.flag < Flag.FAIL] for r in snapshot.scan(track, "corrected", near))
        times = np.concatenate([np.empty(0, np.int64), *usable])
        if len(times) >= abs(count):
            return int(times[count]) if count < 0 else int(times[count - 1]) + 1
        if near.start == BEGINNING or near.stop == END:
            return near.start if count < 0 else near.stop
        length *= 8
    return time


def _device_rules(
    snapshot: Snapshot, device: str, channels: dict[str, list[Span]]
) -> Iterator[int]:
    """Yields the rules that say how some channels' files are read, and that describe the device.

    File rules count whatever their range, since that is on the logger's clock.
    """
    rulebook, spans = snapshot.rules, [span for each in channels.values() for span in each]
    tracks = {n for track, n in snapshot.tracks(device).items() if track.channel in channels}
    extents = (e for e in snapshot.device_extents(device) if e.commit <= snapshot.number)
    feeding = {extent.stream for extent in extents if extent.track in tracks}
    streams = {*snapshot.streams(device), *map(snapshot.stream, feeding)}
    for stream in streams:
        yield from (entry.id for entry in rulebook.about_stream(stream) if entry.rule.records)
    # A file may give readings to another device than its own.
    for owner in {device} | {stream.device for stream in streams}:
        yield from (e.id for e in rulebook.of_kind(FileRule, owner) if not e.rule.records)
        yield from (e.id for e in rulebook.of_kind(DeviceRule, owner) if e.rule.timezone)
    for entry in rulebook.of_kind(Rule, device):
        rule = entry.rule
        is_rename = isinstance(rule, ChannelRule) and bool(rule.rename)
        is_own = rule.device is not None and not isinstance(
            rule, SeriesRule | FileRule | ApprovalRule
        )
        if (is_rename or is_own or isinstance(rule, DeviceRule)) and any(
            map(rule.span.overlaps, spans)
        ):
            yield entry.id


def _tracks(snapshot: Snapshot, series: Series) -> list[int]:
    found = snapshot.tracks(series.device)
    return [number for track, number in found.items() if track.channel == series.channel]
