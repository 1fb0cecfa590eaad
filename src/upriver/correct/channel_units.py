"""Settles a channel's units: its readings', the one that its rules work in, and its values'.

Rules work in the unit of the first reading to arrive, so that a later file in another unit
changes neither what a rule means nor any earlier value.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from upriver.correct.calibration import Calibration
from upriver.correct.conversion import RowUnits, UnitConversion, Units
from upriver.correct.formula import FormulaRule
from upriver.correct.order import Order
from upriver.model import periods
from upriver.model.descriptions import ChannelRule
from upriver.model.expressions import OWN_VALUE, parse_expression
from upriver.model.headings import ColumnHeading
from upriver.model.meaning import Evidence
from upriver.model.readings import Level
from upriver.model.rules import Rule, is_glob
from upriver.model.spans import ALWAYS, Span
from upriver.model.units import convert_numbers, converts, distinct_units, is_same_unit

Transform = Calibration | FormulaRule

_TRIAL_VALUES = np.array([10.0, 100.0, 1000.0])
# A conversion by hand may have rounded factors, or a small offset of its own.
_NEARLY = 0.1


class TrackEvidence(NamedTuple):
    """All that is said about one track's units."""

    headings: Sequence[ColumnHeading]
    rules: Sequence[Rule]  # in the order that they were added
    names: Sequence[str]  # the channel's, with its former ones

    @property
    def is_derived(self) -> bool:
        return not self.headings


@dataclass
class TrackUnits:
    """The units of one track's readings, and the steps that convert it, if it needs any."""

    readings: RowUnits
    first: UnitConversion | None = None  # before any rule
    last: UnitConversion | None = None  # after calibrations and formulas
    by_hand: list[Span] = field(default_factory=list)  # where a rule converts the readings
    unstated: list[Span] = field(default_factory=list)  # outside the dated rules that give its unit


@dataclass
class ChannelUnits:
    """A channel's unit at each level, and how its tracks come to be in it."""

    unit: str | None = None
    decoded_unit: str | None = None
    working_unit: str | None = None  # in which the rules are given the readings
    evidence: dict[Level, Evidence | None] = field(default_factory=dict)
    # The units that a level's rows are stored in, if there are several.
    mixed: dict[Level, list[str]] = field(default_factory=dict)
    tracks: dict[str, TrackUnits] = field(default_factory=dict)  # by source
    is_converted: bool = True
    is_chosen: bool = False  # whether a rule says which unit the rules work in

    def at(self, level: Level) -> str | None:
        return self.unit if level == "corrected" else self.decoded_unit

    def unsettled(self) -> list[str]:
        """Lists the channel's units, if they differ and no rule says how to bring them together."""
        if not self.is_converted:
            return self.mixed["corrected"]
        several, target = self.mixed["decoded"], self.working_unit or ""
        is_settled = self.is_chosen or self.evidence["decoded"] == Evidence.RULE
        return [] if is_settled and all(converts(unit, target) for unit in several) else several

    def in_spelling(self, spellings: Iterable[str]) -> "ChannelUnits":
        """Returns the units in the first of the files' spellings that means the same."""
        if self.evidence["decoded"] != Evidence.FORMAT or not self.decoded_unit:
            return self
        same = (unit for unit in spellings if unit and is_same_unit(unit, self.decoded_unit))
        spelt = next(same, self.decoded_unit)
        is_ruled = self.evidence["corrected"] == Evidence.RULE
        return replace(self, decoded_unit=spelt, unit=self.unit if is_ruled else spelt)


def settle(tracks: Mapping[str, TrackEvidence]) -> ChannelUnits:
    """Works out the units of a channel from its tracks', which are given by source."""
    ruled = {source: ruled_units(track.rules) for source, track in tracks.items()}
    several = distinct_units(_reading_units(tracks, ruled))
    by_hand = {source: _conversions_by_hand(track, several) for source, track in tracks.items()}
    rules = [rule for track in tracks.values() for rule in track.rules]
    chosen = [
        *(target for each in by_hand.values() for _, _, target in each[:1] if target in several),
        *(r.convert_to for r in _channel_rules(rules) if r.convert_to and r.span == ALWAYS),
    ]
    working = (chosen[-1] if chosen else several[0]) if several else None
    only = several[0] if len(several) == 1 else None

    units = ChannelUnits(working, only or working, working, is_chosen=bool(chosen))
    units.mixed["decoded"] = [] if only else several
    results = {}
    for source, track in tracks.items():
        own = units.tracks[source] = _track_units(track, ruled[source], only)
        own.by_hand = [rule.span for rule, _, _ in by_hand[source]]
        targets = _working_units(track, working, by_hand[source])
        if track.is_derived:  # A `channel` rule then says what the formula gives.
            targets = [(span, unit or only) for span, unit in ruled[source]]
        elif several and len(distinct_units([*several, *(unit for _, unit in targets)])) > 1:
            own.first = UnitConversion(units=own.readings, targets=targets)
        results[source] = _results(track, targets, by_hand[source])

    stated = _stated_unit(tracks, results)
    units.unit = stated or working
    for source, each in results.items():
        units.tracks[source].last = _final_conversion(each, units.unit)

    is_ruled = any(unit == units.decoded_unit for each in ruled.values() for _, unit in each)
    of_readings = (Evidence.RULE if is_ruled else Evidence.FORMAT) if several else None
    units.evidence["decoded"] = of_readings
    units.evidence["corrected"] = Evidence.RULE if stated or (chosen and several) else of_readings
    return units


def _track_units(track: TrackEvidence, ruled: Units, only: str | None) -> TrackUnits:
    by_line = defaultdict(list)
    for heading in track.headings:
        by_line[heading.stream].append((heading.line, heading.unit))
    units = TrackUnits(RowUnits(ruled, by_line, only))
    if len(ruled) > 1 and not any(heading.unit for heading in track.headings):
        units.unstated = [span for span, unit in ruled if not unit]
    return units


def is_converted(rules: Iterable[Rule]) -> bool:
    """Tells whether no rule keeps a channel's readings in the units that they came in."""
    said = [rule.convert for rule in _channel_rules(rules) if rule.convert is not None]
    return said[-1] if said else True


def ruled_units(rules: Iterable[Rule]) -> Units:
    """Returns the unit that `channel` rules give the readings at each time."""
    units: Units = periods.always(None)
    for rule in _channel_rules(rules):
        if rule.unit:
            periods.overwrite(units, rule.span, rule.unit)
    return periods.merged(units)


def _channel_rules(rules: Iterable[Rule]) -> list[ChannelRule]:
    return [rule for rule in rules if isinstance(rule, ChannelRule)]


def _as_they_arrived(tracks: Mapping[str, TrackEvidence]) -> list[tuple[ColumnHeading, str]]:
    headings = [(heading, source) for source, track in tracks.items() for heading in track.headings]
    return sorted(headings, key=lambda pair: (pair[0].record, pair[0].line, pair[1]))


def _reading_units(tracks: Mapping[str, TrackEvidence], ruled: Mapping[str, Units]) -> list[str]:
    """Lists the units that readings may be in, beginning with the first to arrive."""
    headings = _as_they_arrived(tracks)
    first = [periods.value_at(ruled[source], h.time) or h.unit for h, source in headings]
    by_rule = [unit for units in ruled.values() for _, unit in units]
    has_gaps = {source for source, units in ruled.items() if not all(u for _, u in units)}
    in_gaps = [heading.unit for heading, source in headings if source in has_gaps]
    return [unit for unit in dict.fromkeys([*first, *by_rule, *in_gaps]) if unit]


def _conversions_by_hand(
    track: TrackEvidence, units: Sequence[str]
) -> list[tuple[Transform, str, str]]:
    """Finds the dated rules that do a conversion, each with the unit it takes and that it gives."""
    found = []
    for rule in track.rules if len(units) > 1 else ():
        if not isinstance(rule, Transform) or rule.span == ALWAYS:
            continue
        results = _tried(rule, track.names)
        for unit, target in product(units, [rule.unit] if rule.unit else units):
            if results is None or not converts(unit, target):
                continue
            converted = convert_numbers(_TRIAL_VALUES, unit, target)
            if (abs(results - converted) < _NEARLY * abs(_TRIAL_VALUES - converted)).all():
                found.append((rule, unit, target))
                break
    return found


def _tried(rule: Transform, names: Sequence[str]) -> np.ndarray | None:
    """Returns what a rule makes of some numbers, or None if it reads other channels."""
    if isinstance(rule, Calibration):
        with np.errstate(all="ignore"):
            return rule.convert(_TRIAL_VALUES)
    if any(name.channel not in (OWN_VALUE.channel, *names) for name in rule.references):
        return None
    inputs = dict.fromkeys(rule.references, _TRIAL_VALUES)
    return parse_expression(rule.expression).evaluate(inputs, len(_TRIAL_VALUES))


def _working_units(
    track: TrackEvidence, usual: str | None, by_hand: Sequence[tuple[Transform, str, str]]
) -> Units:
    """Returns the unit in which the rules are given the readings at each time."""
    units: Units = periods.always(usual)
    takes = {id(rule): unit for rule, unit, _ in by_hand}
    for span, calibration in _calibrations(track.rules) if by_hand else ():
        periods.overwrite(units, span, takes.get(id(calibration), usual))
    for rule, unit, _ in by_hand:
        if isinstance(rule, FormulaRule):
            periods.overwrite(units, rule.span, unit)
    for said in _channel_rules(track.rules):
        if said.convert_to and said.span != ALWAYS:
            periods.overwrite(units, said.span, said.convert_to)
    return periods.merged(units)


def _calibrations(rules: Iterable[Rule]) -> list[tuple[Span, Calibration]]:
    """Lists the calibrations with the ranges in which each is the one that applies."""
    in_force: periods.Periods[Calibration | None] = periods.always(None)
    found = [rule for rule in rules if isinstance(rule, Calibration)]
    for rule in sorted(found, key=lambda r: (not is_glob(r.device or "*"), r.span.start)):
        periods.overwrite(in_force, rule.span, rule)
    return [(span, rule) for span, rule in in_force if rule]


class _ResultUnit(NamedTuple):
    """The unit of what the rules make of a period."""

    unit: str | None
    rule_place: int | None = None  # among the track's rules, of the one that gave the unit
    is_adjusted: bool = False  # by a dated rule that names no unit, and so may have changed it


def _results(
    track: TrackEvidence, working: Units, by_hand: Sequence[tuple[Transform, str, str]]
) -> periods.Periods[_ResultUnit]:
    results = [(span, _ResultUnit(unit)) for span, unit in working]
    gives = {id(rule): target for rule, _, target in by_hand}
    places = {id(rule): place for place, rule in enumerate(track.rules)}

    def follow(span: Span, rule: Transform) -> None:
        if unit := rule.unit or gives.get(id(rule)):
            periods.overwrite(
                results, span, _ResultUnit(unit, places[id(rule)] if rule.unit else None)
            )
        elif rule.span != ALWAYS:
            for part, result in periods.during(results, span):
                periods.overwrite(results, part, result._replace(is_adjusted=True))

    calibrations = _calibrations(track.rules)
    # Where the readings are either calibrated or null, they are all in the calibrations' unit.
    if any(calibration.unit for _, calibration in calibrations):
        first_span, first = calibrations[0]
        periods.overwrite(
            results, ALWAYS if first.unit else Span(first_span.start), _ResultUnit(None)
        )
    for span, calibration in calibrations:
        follow(span, calibration)
    for rule in track.rules:
        if isinstance(rule, FormulaRule):
            follow(rule.span, rule)
    for late in _calibrated_last(track):
        for span, calibration in calibrations:
            if span.overlaps(late):
                follow(span.clip(late), calibration)
    return results


def _calibrated_last(track: TrackEvidence) -> list[Span]:
    """Lists the ranges in which calibrations run after formulas."""
    is_last = periods.always(track.is_derived)
    for rule in track.rules:
        if isinstance(rule, Order) and not track.is_derived:
            swapped = rule.stages.index("calibration") > rule.stages.index("formula")
            periods.overwrite(is_last, rule.span, swapped)
    return [span for span, swapped in is_last if swapped]


def _stated_unit(
    tracks: Mapping[str, TrackEvidence], results: Mapping[str, periods.Periods[_ResultUnit]]
) -> str | None:
    """Returns the unit that the earliest calibration or formula gives the channel, if any does.

    A formula for a later period leaves the channel in a unit that it can be converted back to.
    """
    given = {result.rule_place: result.unit for each in results.values() for _, result in each}
    places = [place for place in given if place is not None]
    if not (stated := given[min(places)] if places else None):
        return None
    for heading, source in _as_they_arrived(tracks)[:1]:
        first = periods.value_at(results[source], heading.time)
        has_formula = any(isinstance(r, FormulaRule) and r.unit for r in tracks[source].rules)
        if has_formula and first.unit and first.rule_place is None and converts(stated, first.unit):
            return None
    return stated


def _final_conversion(
    results: periods.Periods[_ResultUnit], target: str | None
) -> UnitConversion | None:
    def differs(result: _ResultUnit) -> bool:
        if not (result.unit and target) or is_same_unit(result.unit, target):
            return False
        return converts(result.unit, target) or not result.is_adjusted

    units = periods.merged((span, each.unit if differs(each) else None) for span, each in results)
    if not any(unit for _, unit in units):
        return None
    targets = periods.merged((span, unit and target) for span, unit in units)
    return UnitConversion(units=RowUnits(units), targets=targets, of_readings=False)
