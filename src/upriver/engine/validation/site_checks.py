"""What can only be judged of deployments together, or against the data."""

from collections.abc import Collection, Iterable, Iterator

from upriver.correct.deployment import Deployment
from upriver.correct.step import Step
from upriver.engine.meaning.units import Series
from upriver.engine.planning.assumed_units import doubts
from upriver.engine.planning.planner import Planner
from upriver.model.descriptions import ChannelRule
from upriver.model.errors import nearest
from upriver.model.rules import Revision, Rule
from upriver.model.spans import BEGINNING
from upriver.model.times import format_time
from upriver.model.units import converts
from upriver.model.wording import first_few
from upriver.store import Store

_TO_COMPARE = "or give one `compare = true`"


def deployment_conflicts(
    store: Store, planner: Planner, changed: Collection[int]
) -> Iterator[tuple[str, list[int]]]:
    """Yields why changed deployments cannot stand, each time with the rules concerned."""
    rulebook = planner.rulebook
    for entry in rulebook.numbered(changed):
        if not isinstance(rule := entry.rule, Deployment):
            continue
        if rulebook.deployments_at(rule.instrument):
            yield f"{rule.instrument} is a site, and so cannot be deployed", [entry.id]
        if rulebook.deployments_of(rule.site):
            yield f"{rule.site} is deployed as an instrument, and so cannot be a site", [entry.id]
        for other in _at_the_same_time(entry.id, rule, rulebook.deployments_at(rule.site)):
            if cause := _two_instruments(planner, rule, other.rule):
                yield _overlap(entry.id, rule, other, cause)
        for other in _at_the_same_time(entry.id, rule, rulebook.deployments_of(rule.instrument)):
            if cause := _two_sites(planner, rule, other.rule):
                yield _overlap(entry.id, rule, other, cause)
        if own := _own_readings(store, planner, entry.id, rule.site):
            yield (
                f"{rule.site} has readings of its own for {_listed(own)} during this deployment; "
                "change its range, or give it `compare = true`",
                [entry.id],
            )


def _at_the_same_time(
    number: int, rule: Deployment, entries: list[Revision[Deployment]]
) -> list[Revision[Deployment]]:
    return [e for e in entries if e.id != number and e.rule.span.overlaps(rule.span)]


def _overlap(
    number: int, rule: Deployment, other: Revision[Deployment], cause: str
) -> tuple[str, list[int]]:
    start, pair = rule.span.clip(other.rule.span).start, sorted([number, other.id])
    when = "the start" if start == BEGINNING else format_time(start)
    remedy = f"end one with `until`, name the `channels` of each, {_TO_COMPARE}"
    return f"deployments {pair[0]} and {pair[1]} overlap from {when}: {cause}; {remedy}", pair


def _two_instruments(planner: Planner, one: Deployment, other: Deployment) -> str | None:
    if one.compare != other.compare or (one.compare and one.instrument != other.instrument):
        return None
    both = " and ".join(sorted([one.instrument, other.instrument]))
    ours, theirs = _site_channels(planner, one), _site_channels(planner, other)
    if not (ours and theirs):  # One has no readings yet to show that they differ.
        return f"{both} may give {one.site} the same channels"
    shared = ours & theirs
    return f"{both} would both give {one.site} its {_listed(shared)}" if shared else None


def _two_sites(planner: Planner, one: Deployment, other: Deployment) -> str | None:
    if one.site == other.site or one.compare or other.compare:
        return None
    if one.source and other.source not in (None, one.source):
        return None
    if one.channels and other.channels:  # A logger may have sensors in two places.
        ours, theirs = (
            {planner.rulebook.current_name(one.instrument, name) for name in names}
            for names in (one.channels, other.channels)
        )
        if ours.isdisjoint(theirs):
            return None
    return f"{one.instrument} would be at both {' and '.join(sorted([one.site, other.site]))}"


def _site_channels(planner: Planner, rule: Deployment) -> set[str]:
    tracks = planner.tracks(rule.instrument)
    names = rule.channels.values() if rule.channels else (track.channel for track in tracks)
    return {planner.rulebook.current_name(rule.site, name) for name in names}


def _own_readings(store: Store, planner: Planner, number: int, site: str) -> set[str]:
    """Returns the site's channels that have readings of their own during a deployment."""
    return {
        track.channel
        for track, stored in store.catalog.tracks(site).items()
        for placement in planner.placements(track)
        if placement.rule_id == number and planner.knows(track)
        for span in placement.spans
        if len(store.chunks.times(stored, span, None))
    }


def deployment_warnings(
    planner: Planner, entry: Revision[Deployment], devices: Collection[str]
) -> Iterator[str]:
    """Warns of names that match none of some devices' and of units that cannot be joined."""
    rule, rulebook = entry.rule, planner.rulebook
    if rule.instrument not in devices:
        yield f"no device matches {rule.instrument!r}{nearest(rule.instrument, devices)}"
        return
    tracks = planner.tracks(rule.instrument)
    names = {track.channel for track in tracks}
    for name in rule.channels or () if names else ():
        if rulebook.current_name(rule.instrument, name) not in names:
            yield f"{rule.instrument} has no channel {name!r}{nearest(name, names)}"
    if rule.source and rule.source not in (sources := {track.source for track in tracks}):
        yield f"there is no source {rule.source!r}{nearest(rule.source, sources)}"
    for track in planner.tracks(rule.site):
        if any(placement.rule_id == entry.id for placement in planner.placements(track)):
            yield from _unit_warnings(planner, series := Series(*track[:2]))
            for use in planner.outline(track):
                for doubt in doubts(planner.units, series, use):
                    yield f"{doubt}, so it is suspect here until a `channel` rule gives its `unit`"


def _unit_warnings(planner: Planner, series: Series) -> Iterator[str]:
    units = planner.units.units(series)
    if unlike := units.unsettled():
        null = _listed(unit for unit in unlike if not converts(unit, units.working_unit or ""))
        yield (
            f"{series} is in {units.working_unit}, to which {null} does not convert, so those "
            "values are null; calibrate the instrument, or give its channel another name here"
        )
    if not units.mixed.get("decoded") or planner.rulebook.for_series(series, only=_gives_unit):
        return
    placements = (each for found in planner.placed(series).values() for each in found)
    for theirs in dict.fromkeys(Series(*placement.instrument[:2]) for placement in placements):
        if not planner.units.units(theirs).unit:
            yield (
                f"{series} comes in several units and {theirs} states none, so its values there "
                "are null; give its `unit` in a `channel` rule"
            )


def site_surprises(planner: Planner, rule: Rule, devices: Iterable[str]) -> Iterator[str]:
    """Says what some other rule does not do for a site, though it may look as if it did."""
    rulebook = planner.rulebook
    if rule.device and rulebook.deployments_at(rule.device):
        is_dated_rename = isinstance(rule, ChannelRule) and rule.rename and (rule.start or rule.end)
        if (rule.records or is_dated_rename) and not any(
            map(planner.knows, planner.tracks(rule.device))
        ):
            yield f"{rule.device} is a site and has no files; name the instrument instead"
    if not (isinstance(rule, ChannelRule) and rule.rename and rule.channel):
        return
    old = rule.channel[0]
    passing_on = (
        e.rule for d in devices for e in rulebook.deployments_of(d) if not e.rule.channels
    )
    for site in sorted({deployment.site for deployment in passing_on}):
        steps = (entry for entry in rulebook.of_kind(Step, site) if entry.rule.device == site)
        if rulebook.current_name(site, old) == old and (
            left := [entry.id for entry in steps if _names(entry.rule, old)]
        ):
            yield (
                f"this renames the channel at {site} too, where rules {left} name the old one; "
                f"rename it for {site} as well"
            )


def _names(step: Step, channel: str) -> bool:
    read = (name.channel for name in step.references if not name.device)
    return not isinstance(step, Deployment) and channel in (*(step.channel or ()), *read)


def _gives_unit(rule: Rule) -> bool:
    return isinstance(rule, ChannelRule) and bool(rule.unit)


def _listed(names: Iterable[str]) -> str:
    return first_few(sorted(names))
