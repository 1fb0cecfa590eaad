"""Finds a series' visits, and judges new ones against the others and against the channel."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import cast

from upriver.correct.deployment import Placement, compared_name
from upriver.correct.drift import Drift
from upriver.correct.grades import Grading
from upriver.correct.ratings.rating import Rating
from upriver.correct.step import Step
from upriver.correct.visit import GrabSample, VisitRule
from upriver.correct.visit_steps import (
    PlacedVisit,
    grade_tables,
    in_sequence,
    unit_fault,
    visit_steps,
)
from upriver.engine.meaning.units import UnitBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.series_graph import SeriesGraph
from upriver.model import periods
from upriver.model.descriptions import ChannelRule
from upriver.model.readings import Track
from upriver.model.rules import Revision, Rule, is_glob
from upriver.model.spans import ALWAYS, BEGINNING, Span, instant
from upriver.model.times import DAY

_BRIEF_BREAK = DAY  # between two deployments of one instrument at one site

Stay = tuple[Track, Span]
"""A sensor's other name for a time: a site's track for an instrument's, or the reverse."""


def _visits_of(rulebook: Rulebook, track: Track, span: Span = ALWAYS) -> list[Revision[VisitRule]]:
    """Lists the visits to a track, in the order that they were added.

    A visit to every channel is none to a rated discharge, which follows its stage.
    """
    found = rulebook.for_track(track, span, only=lambda rule: isinstance(rule, VisitRule))
    if not all(entry.rule.channel for entry in found):
        ratings = rulebook.for_track(track, only=lambda rule: isinstance(rule, Rating))
        found = [
            entry
            for entry in found
            if entry.rule.channel or not any(r.rule.span.overlaps(entry.rule.span) for r in ratings)
        ]
    return cast(list[Revision[VisitRule]], found)


def placed_visits_of(
    rulebook: Rulebook, track: Track, placements: Callable[[], list[Placement]]
) -> list[PlacedVisit]:
    """Lists a track's own visits in time order. `placements` gives a site's instruments.

    A site and its instrument share a sensor, so a visit to either ends the other's errors too.
    """
    if not (visits := _visits_of(rulebook, track)):
        return []
    at_sites = [*_at_sites(rulebook, track)]
    instruments = [(placement.instrument, placement.span) for placement in placements()]
    # An instrument's errors go on growing when it is moved, so only its first visit needs those.
    first = min(entry.rule.span.start for entry in visits)
    restarts = [*_put_in(instruments), *(time for time in _put_in(at_sites) if time < first)]
    restarts += _ends_of_visits(rulebook, [*instruments, *at_sites])
    return [*in_sequence(visits, restarts)]


def _placed(units: UnitBook, track: Track) -> list[PlacedVisit]:
    return placed_visits_of(units.rulebook, track, lambda: units.placements(track).get(track, []))


def _at_sites(rulebook: Rulebook, track: Track) -> Iterator[Stay]:
    """Yields the sites' tracks that an instrument's is deployed as, in time order."""
    for rule in (entry.rule for entry in rulebook.deployments_of(track.device)):
        if rule.source not in (None, track.source):
            continue
        for own, name in (rule.channels or {track.channel: track.channel}).items():
            if rulebook.current_name(track.device, own) == track.channel:
                name = compared_name(name, track.device) if rule.compare else name
                at_site = Track(rule.site, rulebook.current_name(rule.site, name), track.source)
                yield at_site, rule.span


def _put_in(stays: list[Stay]) -> Iterator[int]:
    """Yields the start of each stay that does not go on from another, as after a renamed column."""
    stops: dict[str, int] = {}
    for other, span in stays:
        stop = stops.get(other.device, BEGINNING)
        if span.start - stop > _BRIEF_BREAK:
            yield span.start
        stops[other.device] = max(stop, span.stop)


def _ends_of_visits(rulebook: Rulebook, stays: list[Stay]) -> Iterator[int]:
    """Yields the end of each visit that was logged under the sensor's other name."""
    visits_of = cache(partial(_visits_of, rulebook))
    for other, span in stays:
        yield from filter(span.holds, (entry.rule.span.stop - 1 for entry in visits_of(other)))


def moves_corrections(rule: Rule) -> bool:
    """Tells whether a site's rule can change when its instruments count as clean."""
    is_rename = isinstance(rule, ChannelRule) and bool(rule.rename)
    return is_rename or isinstance(rule, VisitRule)


def restarting_rules(rulebook: Rulebook, track: Track) -> Iterator[int]:
    """Yields the rules of sites on which the corrections of an instrument's track depend."""
    if (at_sites := [*_at_sites(rulebook, track)]) and _visits_of(rulebook, track):
        yield from (entry.id for entry in rulebook.deployments_of(track.device))
        for other, span in at_sites:
            yield from (entry.id for entry in _visits_of(rulebook, other, span))


def steps_of_visits(units: UnitBook, track: Track) -> list[Revision[Step]]:
    """Returns the masks and corrections that a track's visits give it, over all time."""
    if not (visits := _placed(units, track)):
        return []
    gradings = _gradings(units.rulebook, track)
    return [*visit_steps(visits, gradings, track.channel, _unit(units, track))]


def visit_conflicts(units: UnitBook, changed: Collection[int]) -> Iterator[tuple[str, list[int]]]:
    """Yields why any changed visit or sample cannot stand, with the rules at fault."""
    for entry in units.rulebook.numbered(changed):
        if not isinstance(rule := entry.rule, VisitRule | GrabSample):
            continue
        if isinstance(rule, VisitRule) and not rule.has_readings:
            continue
        track = track_of(units.rulebook, rule)
        if fault := unit_fault(rule.unit, _unit(units, track)):
            yield fault, [entry.id]
        if isinstance(rule, VisitRule):
            for other in rivals_of(units.rulebook, rule):
                if other != entry.id:
                    cause = f"rule {other} already has readings of {track} from this visit"
                    yield f"{cause}; revise or revoke it", [entry.id, other]


def rivals_of(rulebook: Rulebook, visit: VisitRule) -> list[int]:
    """Lists the visits in force whose readings are of the same sensor and occasion as these."""
    if not visit.has_readings:
        return []
    track = track_of(rulebook, visit)
    found = [
        entry
        for series in (track, *_same_sensor(rulebook, track, visit.span))
        for entry in rulebook.for_series(series, visit.span, lambda it: isinstance(it, VisitRule))
    ]
    return [
        entry.id
        for entry in cast(list[Revision[VisitRule]], found)
        if entry.rule.has_readings
        and (not visit.source or entry.rule.source in (None, visit.source))
    ]


def _same_sensor(rulebook: Rulebook, track: Track, span: Span) -> Iterator[Track]:
    """Yields the site's series that an instrument's feeds as a range begins, or the reverse."""
    yield from (other for other, stay in _at_sites(rulebook, track) if stay.holds(span.start - 1))
    for rule in (entry.rule for entry in rulebook.deployments_at(track.device)):
        for name in (rule.channels or [track.channel]) if rule.span.holds(span.start - 1) else ():
            own = Track(rule.instrument, rulebook.current_name(rule.instrument, name), track.source)
            if (track, rule.span) in _at_sites(rulebook, own):
                yield own


def visit_warnings(units: UnitBook, changed: Collection[int]) -> Iterator[str]:
    """Says where changed visits correct nothing, or give no grade."""
    yield from _lone_samples(units, changed)
    rulebook, changed = units.rulebook, set(changed)
    rules = (entry.rule for entry in rulebook.numbered(changed))
    tracks = {track_of(rulebook, r) for r in rules if isinstance(r, VisitRule) and r.has_readings}
    for track in sorted(tracks):
        placed_visits = [s for s in _placed(units, track) if s.visit.id in changed]
        for placed in placed_visits:
            origin = rulebook.stored[placed.visit.id].origin or {}
            place = f" ({origin['file']}, line {origin['line']})" if origin.get("line") else ""
            for warning in _idle_readings(placed, track.channel):
                yield f"rule {placed.visit.id}{place}: {warning}"
        if not all(_is_graded(units, track, placed) for placed in placed_visits):
            yield (
                f"{track} is corrected but not graded, since its name and unit fit no row of "
                "USGS's table; a grading rule gives it a table"
            )


def _lone_samples(units: UnitBook, changed: Collection[int]) -> Iterator[str]:
    """Names each changed sample that has no channel to be compared with."""
    for entry in units.rulebook.numbered(changed):
        rule = entry.rule
        if isinstance(rule, GrabSample) and not units.sources(track_of(units.rulebook, rule)):
            yield f"rule {entry.id}: {rule.device} has no channel {rule.channel!r}"


def track_of(rulebook: Rulebook, rule: VisitRule | GrabSample) -> Track:
    """Returns the one track that a sample, or a visit with readings, is of."""
    device = rule.device or ""
    if isinstance(rule, GrabSample):
        return Track(device, rulebook.current_name(device, rule.channel))
    [name] = rule.channel or ()
    return Track(device, rulebook.current_name(device, name), rule.source or "")


def _idle_readings(placed: PlacedVisit, channel: str) -> Iterator[str]:
    visit = placed.visit.rule
    if placed.since is None:
        if any((*visit.fouling.corrections, *visit.drift.corrections)):
            yield (
                f"this is the first visit to {channel}, so its corrections have no time to grow "
                "from and are not applied; add a visit for when the sensor was put in clean"
            )
    elif (visit.dirty is None) != (visit.clean is None):
        lacking = "dirty" if visit.dirty is None else "clean"
        yield f"there is no {lacking} reading of {channel}, so it gets no fouling correction"


def tracks_with_visits(graph: SeriesGraph, changed: Collection[int]) -> list[Track]:
    """Lists the tracks whose visits may correct what changed drifts do, or the reverse."""
    rulebook, found = graph.rulebook, set[Track]()
    for rule in (entry.rule for entry in rulebook.numbered(changed)):
        if isinstance(rule, VisitRule) and rule.corrects:
            found.add(track_of(rulebook, rule))
        elif isinstance(rule, Drift) and rule.device:
            for track in (t for t in graph.tracks(rule.device) if rulebook.selects(rule, t)):
                found |= {track, *_same_sensor(rulebook, track, instant(rule.span.stop))}
    return sorted(found)


def drifts_under_visits(units: UnitBook, track: Track) -> set[tuple[int, int]]:
    """Returns the ids of each drift and each of a track's visits that correct the same values."""
    rulebook, found = units.rulebook, set[tuple[int, int]]()
    for placed in _placed(units, track):
        visit, period = placed.visit.rule, placed.period
        if not (period and any((*visit.fouling.corrections, *visit.drift.corrections))):
            continue
        inside = Span(period.start + 1, period.stop)
        for sensor in (track, *_same_sensor(rulebook, track, visit.span)):
            drifts = rulebook.for_track(sensor, inside, lambda rule: isinstance(rule, Drift))
            found |= {(drift.id, placed.visit.id) for drift in drifts}
    return found


def _is_graded(units: UnitBook, track: Track, placed: PlacedVisit) -> bool:
    """Tells whether a visit's period has a table, or a rule that says that it needs none."""
    gradings = _gradings(units.rulebook, track)
    if not placed.period or any(rule.table == "none" for rule in gradings):
        return True
    tables = grade_tables(gradings, track.channel, _unit(units, track) or placed.visit.rule.unit)
    return any(table for _, table in periods.during(tables, placed.period))


def _gradings(rulebook: Rulebook, track: Track) -> list[Grading]:
    """Lists the rules for grading a track. Its device's own come last, and so win."""
    found = rulebook.for_track(track, only=lambda rule: isinstance(rule, Grading))
    rules = [cast(Grading, entry.rule) for entry in found]
    return sorted(rules, key=lambda rule: not is_glob(rule.device or "*"))


def _unit(units: UnitBook, track: Track) -> str | None:
    return units.units(track._replace(source="")).unit
