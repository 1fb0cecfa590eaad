"""Refuses the rules that are aimed at approved values."""

from collections.abc import Collection, Iterator

from upriver.correct.edit import Edit
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.validation.rule_checks import RuleConflict
from upriver.model.approvals import Pin
from upriver.model.readings import Track
from upriver.model.rules import Rule, SeriesRule, is_glob
from upriver.model.spans import BEGINNING, END, union
from upriver.model.times import format_time
from upriver.store import Store


def refuse_approved_ranges(
    store: Store, before: Rulebook, now: Rulebook, written: Collection[int]
) -> None:
    """Raises if one of a device's own rules names a time at which its channel is approved.

    A revision may keep such a time, unless all of its range is approved.
    """
    if not (devices := store.approvals.devices()):
        return
    for entry in now.numbered(written):
        rule = entry.rule
        if not (isinstance(rule, SeriesRule) and rule.device in devices):
            continue
        kept = {time for old in before.numbered([entry.id]) for time in _named_times(old.rule)}
        named = _named_times(rule) - kept
        for track, pins in _selected(store, now, rule):
            is_inside = any(span.contains(rule.span) for span in union(pin.span for pin in pins))
            for pin in (pin for pin in pins if pin.span.overlaps(rule.span)):
                if is_inside or any(map(pin.span.holds, named)):
                    raise RuleConflict(_refusal(track, pin), [entry.id], code="approved")


def _named_times(rule: Rule) -> set[int]:
    """Returns the first and the last instant of a rule's range, or an edit's times."""
    if isinstance(rule, Edit):
        return {*rule.at}
    return {rule.span.start, rule.span.stop - 1} - {BEGINNING, END - 1}


def _selected(
    store: Store, rulebook: Rulebook, rule: SeriesRule
) -> Iterator[tuple[Track, list[Pin]]]:
    device = rule.device or ""
    named = (rulebook.current_name(device, n) for n in rule.channel or () if not is_glob(n))
    tracks = [track for track in store.catalog.tracks(device) if rulebook.selects(rule, track)]
    for track in [*tracks, *(Track(device, name) for name in named)]:
        yield track, store.approvals.pins(track)


def _refusal(track: Track, pin: Pin) -> str:
    approval, (start, stop) = pin.approval, map(format_time, pin.span)
    return (
        f"{track.device} {track.channel} is approved from {start} until {stop} (approval "
        f"{approval.id} by {approval.author}: {approval.keys.reason}); reopen that range first, or "
        "keep the rule outside it"
    )
