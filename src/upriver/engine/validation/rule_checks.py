"""What can only be judged of rules together, or against the data."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, reduce
from itertools import product
from typing import Any, cast

from upriver.correct.calibration import Calibration
from upriver.correct.deployment import Deployment
from upriver.correct.derivation import DerivingStep
from upriver.correct.fill import Fill
from upriver.correct.plan import overlapping_calibrations
from upriver.correct.step import Step
from upriver.engine.meaning.units import Series
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.visits import visit_conflicts
from upriver.engine.processing import selected_devices
from upriver.engine.validation.fill_checks import fill_warnings
from upriver.engine.validation.rating_checks import unit_conflicts
from upriver.engine.validation.site_checks import (
    deployment_conflicts,
    deployment_warnings,
    site_surprises,
)
from upriver.engine.validation.unit_checks import doubts_about
from upriver.model.descriptions import ChannelRule, DeviceRule, FileRule
from upriver.model.errors import ErrorDetails, InputError, nearest
from upriver.model.readings import Track
from upriver.model.rules import Revision, Rule, SeriesRule, is_glob, matches
from upriver.model.spans import ALWAYS, BEGINNING, Span
from upriver.model.times import format_time
from upriver.store import Store

_ANY = "*"  # Stands for a device or channel that does not exist yet.
_LONGEST_CYCLE_SHOWN = 12


class RuleConflict(InputError):
    """Rules contradict each other. It names them, so that a file's line can be found."""

    def __init__(self, message: str, rules: Collection[int], **details: Any) -> None:
        super().__init__(message, **details)
        self.rules = rules


def refuse_conflicts(store: Store, rulebook: Rulebook, changed: Collection[int]) -> None:
    """Raises if a changed rule overlaps another calibration or closes a cycle.

    Also raises if it computes from numbers whose unit is in doubt.
    """
    planner = Planner(store, rulebook)
    steps = (entry for entry in rulebook.numbered(changed) if isinstance(entry.rule, Step))
    entries = cast(list[Revision[Step]], [*steps])
    for cause, rules in deployment_conflicts(store, planner, changed):
        raise RuleConflict(cause, rules)
    if calibrations := {e.id: e.rule for e in entries if isinstance(e.rule, Calibration)}:
        span = reduce(Span.hull, (rule.span for rule in calibrations.values()))
        for device in _devices(store, calibrations.values()):
            _refuse_overlaps(rulebook, planner, device, calibrations, span)
    for entry in (entry for entry in entries if entry.rule.references):
        for device in _devices(store, [entry.rule]):
            _refuse_cycles(planner, device, entry)
    for entry in entries:
        if isinstance(entry.rule, DerivingStep | Calibration):
            _refuse_unsettled_units(store, planner, entry.id, entry.rule)
    for cause, rules in visit_conflicts(planner.units, changed):
        raise RuleConflict(cause, rules)
    for cause, rules in unit_conflicts(planner, {*changed}):
        raise RuleConflict(cause, rules, code="unit_in_doubt")


def refuse_mixing(store: Store, before: Rulebook, changed: Iterable[Rule]) -> None:
    """Raises if joining two channels would put one's readings under the other's rules."""
    for rule in changed:
        if not (
            isinstance(rule, ChannelRule) and rule.rename and rule.channel and rule.span == ALWAYS
        ):
            continue
        for device in selected_devices(store, [rule]):
            names = {before.current_name(device, name) for name in (rule.channel[0], rule.rename)}
            tracks = {n: t for t, n in store.catalog.tracks(device).items() if t.channel in names}
            fed = [
                (tracks[row.track], row.span)
                for row in store.catalog.extents_of_device(device)
                if row.track in tracks
            ]
            steps = {
                t: {e.id: e.rule for e in before.for_track(t) if isinstance(e.rule, Step)}
                for t, _ in fed
            }
            for (track, span), theirs in product(fed, steps.values()):
                for number in sorted(theirs.keys() - steps[track].keys()):
                    if theirs[number].span.overlaps(span):
                        raise InputError(
                            f"joining {' and '.join(sorted(names))} would put the readings of "
                            f"{track.channel} under rule {number}; first limit it to its own period"
                        )


def _left_behind(rulebook: Rulebook, move: ChannelRule, devices: list[str]) -> list[int]:
    left: set[int] = set()
    for device, old in product(devices, move.channel or ()):
        source, target = (
            rulebook.for_track(Track(device, rulebook.current_name(device, n)), move.span)
            for n in (old, move.rename or "")
        )
        steps = (entry for entry in source if isinstance(entry.rule, Step))
        left |= {entry.id for entry in steps} - {entry.id for entry in target}
    return sorted(left)


def warnings_about(
    store: Store, rulebook: Rulebook, changed: Collection[int], expected: Mapping[str, str] = {}
) -> Iterator[tuple[int, str]]:
    """Warns of names that match nothing. That is no error: a rule may come before its data.

    `expected` has the device of each collector in the settings, which may have stored nothing yet.
    """
    planner, streams = Planner(store, rulebook), store.journal.streams()
    known = dict.fromkeys(sorted({*store.catalog.devices(), *(s.device for s in streams)}))
    known |= dict.fromkeys(rulebook.sites())

    @cache
    def names_and_sources(*devices: str) -> tuple[set[str], set[str]]:
        tracks = [track for device in devices for track in planner.tracks(device)]
        names = {name for track in tracks for name in rulebook.names_of(track)}
        return names, {track.source for track in tracks}

    for entry in rulebook.numbered(changed):
        rule = entry.rule
        if isinstance(rule, Deployment):
            deployment = Revision(entry.id, entry.revision, rule)
            found = deployment_warnings(planner, deployment, {*known, *expected.values()})
            yield from ((entry.id, warning) for warning in dict.fromkeys(found))
            continue
        if rule.device and not is_glob(rule.device):
            devices = [rule.device] if rule.device in known else []
        else:
            devices = [device for device in known if rule.selects_device(device)]
        for surprise in _surprises(store, rulebook, rule, devices):
            yield entry.id, surprise
        yield from ((entry.id, surprise) for surprise in site_surprises(planner, rule, devices))
        if isinstance(rule, Fill):
            found = fill_warnings(store, planner, entry.id, rule, devices)
            yield from ((entry.id, warning) for warning in found)
        if rule.device and not devices:
            if not any(map(rule.selects_device, expected.values())):
                hint = nearest(rule.device, [*known, *expected.values()])
                yield entry.id, f"no device matches {rule.device!r}{hint}"
        elif isinstance(rule, SeriesRule):
            for warning in _unknown_channels(planner, rule, devices, *names_and_sources(*devices)):
                yield entry.id, warning
        if isinstance(rule, ChannelRule) and rule.priority:
            tracks = (track for device in devices for track in planner.tracks(device))
            sources = sorted({t.source for t in tracks if matches(rule.channel, t.channel)})
            if sources and all(rule.place_of(name) == len(rule.priority) for name in sources):
                yield entry.id, f"`priority` names none of the sources {', '.join(sources[:20])}"
        if isinstance(rule, FileRule) and (name := rule.collector):
            collectors = {s.collector for s in streams if not devices or s.device in devices}
            collectors |= {name for name, device in expected.items() if rule.selects_device(device)}
            if name not in collectors:
                whose = f" of {rule.device!r}" if rule.device and devices else ""
                yield entry.id, f"no collector{whose} matches {name!r}{nearest(name, collectors)}"


def _surprises(store: Store, rulebook: Rulebook, rule: Rule, devices: list[str]) -> Iterator[str]:
    """Says what a rule does not do, though it may look as if it did."""
    if isinstance(rule, DeviceRule) and rule.timezone:
        zones = {zone for device in devices for zone in store.headings.zones(device, None)}
        if others := ", ".join(sorted(zones - {rule.timezone, "UTC"})):
            yield ErrorDetails(
                f"typed times are now in {rule.timezone}, but files stay in {others}",
                advice="ingest them again with {timezone} to change that",
            ).message()
    elif (
        isinstance(rule, ChannelRule)
        and rule.rename
        and rule.span != ALWAYS
        and (left := _left_behind(rulebook, rule, devices))
    ):
        yield f"rules {left} name the old channel, and do not follow the readings"


def _unknown_channels(
    planner: Planner, rule: SeriesRule, devices: list[str], names: set[str], sources: set[str]
) -> Iterator[str]:
    for reference in rule.references if isinstance(rule, Step) else ():
        targets = [planner.target(Track(device, _ANY), reference) for device in devices]
        if not any(t is None or t.channel == _ANY or planner.sources(t) for t in targets):
            theirs = (
                [t.channel for t in planner.tracks(reference.device)] if reference.device else names
            )
            hint = nearest(reference.channel, theirs)
            yield f"there is no channel {reference.channel!r} to read{hint}"
    moved = isinstance(rule, ChannelRule) and rule.rename in names
    for pattern in rule.channel or ():
        if not (moved or pattern in names or any(matches([pattern], name) for name in names)):
            yield f"no channel matches {pattern!r}{nearest(pattern, names)}"
    if rule.source and rule.source not in sources:
        yield f"there is no source {rule.source!r}{nearest(rule.source, sources)}"


def _devices(store: Store, rules: Collection[Rule]) -> list[str]:
    return sorted(selected_devices(store, rules) | {rule.device or _ANY for rule in rules})


def _refuse_overlaps(
    rulebook: Rulebook, planner: Planner, device: str, changed: Collection[int], span: Span
) -> None:
    rules = [f.example for f in rulebook.families(device) if isinstance(f.example, Calibration)]
    named = {
        Track(device, rulebook.current_name(device, name), rule.source or "")
        for rule in rules
        for name in rule.channel or [_ANY]
    }
    for track in sorted(named.union(planner.tracks(device))):
        families = (f for f in rulebook.families_of(track) if isinstance(f.example, Calibration))
        entries = [entry for family in families for entry in rulebook.members(family, span)[0]]
        for pair in overlapping_calibrations(entries):
            if any(rule in changed for rule in pair):
                start = max(entry.rule.span.start for entry in entries if entry.id in pair)
                when = "the start" if start == BEGINNING else format_time(start)
                raise RuleConflict(
                    f"calibrations {pair[0]} and {pair[1]} of {track} overlap from {when}; "
                    "end one with `until`, or revoke it",
                    pair,
                )


def _refuse_unsettled_units(
    store: Store, planner: Planner, number: int, rule: DerivingStep | Calibration
) -> None:
    for device in selected_devices(store, [rule]):
        for series in selected_series(planner, device, rule):
            for doubt in doubts_about(planner.units, series, rule):
                raise RuleConflict(doubt, [number], code="unit_in_doubt")


def selected_series(planner: Planner, device: str, rule: SeriesRule) -> list[Series]:
    """Lists the series of a device that a rule selects, also those that it only names."""
    patterns, rulebook = rule.channel or [_ANY], planner.rulebook
    channels = {rulebook.current_name(device, name) for name in patterns if not is_glob(name)}
    if any(map(is_glob, patterns)):
        channels |= {t.channel for t in planner.tracks(device) if matches(patterns, t.channel)}
    return [Series(device, channel) for channel in sorted(channels)]


def _refuse_cycles(planner: Planner, device: str, entry: Revision[Step]) -> None:
    for series in selected_series(planner, device, entry.rule):
        for needed in sorted(planner.needs(series)):
            if chain := planner.cycle(series, needed):
                are_distinct = len({link.channel for link in chain}) == len(chain)
                names = [link.channel if are_distinct else str(link) for link in [series, *chain]]
                if len(names) > _LONGEST_CYCLE_SHOWN:
                    names[_LONGEST_CYCLE_SHOWN - 2 : -1] = ["..."]
                circle = " needs ".join(names)
                remedy = f"write decoded({needed.channel}) to use its uncorrected readings"
                if isinstance(entry.rule, Fill):
                    remedy = f"copy {series.channel} to a new channel with a formula, and fill that"
                raise RuleConflict(f"the rules form a cycle: {circle}; {remedy}", [entry.id])
