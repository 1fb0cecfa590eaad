"""Each channel's units at one commit, from its streams' headings and its rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from upriver.correct.calibration import Calibration
from upriver.correct.channel_units import ChannelUnits, is_converted, settle
from upriver.correct.derivation import DerivingStep
from upriver.correct.order import Order
from upriver.correct.result_units import TrackEvidence
from upriver.engine.approvals.meanings import in_approved_unit
from upriver.engine.meaning.newer_units import with_newer_units
from upriver.engine.planning.placements import ByTrack
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.series_graph import Series as Series
from upriver.engine.planning.series_graph import SeriesGraph
from upriver.model.descriptions import ChannelRule
from upriver.model.expressions import OWN_VALUE, Reference
from upriver.model.graphs import inputs_first
from upriver.model.headings import ColumnHeading
from upriver.model.readings import Track
from upriver.model.rules import Revision, SeriesRule
from upriver.model.spans import ALWAYS
from upriver.model.units import converts, distinct_units, is_same_unit, length_in_name
from upriver.store import Store

BySource = dict[str, list[ColumnHeading]]  # by source

_UNDATED = {"start": None, "until": None, "through": None}


@dataclass
class _DeviceUnits:
    """What is known about one device, by channel."""

    sources: dict[str, dict[str, int]] = field(default_factory=dict)
    headings: dict[str, BySource] = field(default_factory=dict)
    units: dict[str, ChannelUnits] = field(default_factory=dict)


SettledUnits = dict[str, _DeviceUnits]  # by device


class UnitBook:
    """Settles and caches channels' units. It is valid until the rules or the headings change."""

    def __init__(
        self,
        store: Store,
        rulebook: Rulebook,
        as_of: int | None = None,
        graph: SeriesGraph | None = None,
        settled: SettledUnits | None = None,
    ) -> None:
        """Without a `graph` that its owner keeps up to date, it makes one if it meets a site.

        Books that are given the same `settled` share what they have worked out.
        """
        self._store, self.rulebook, self._as_of, self._graph = store, rulebook, as_of, graph
        self._devices = {} if settled is None else settled

    @property
    def device_count(self) -> int:
        return len(self._devices)

    def forget(self, device: str) -> None:
        self._devices.pop(device, None)

    def units(self, series: Series) -> ChannelUnits:
        if not self._known(series):
            for each in inputs_first(series, self._unsettled_inputs, set()):
                approved = self._store.approvals.of(each.device, self._as_of).series(each.channel)
                settled = in_approved_unit(self._settle(each), approved)
                self._device(each).units[each.channel] = settled
        return self._device(series).units[series.channel]

    def comes_in_one_unit(self, series: Series) -> bool:
        """Tells quickly that only a rule could make a measured series need converting."""
        tracks, store = [*self.sources(series).values()], self._store
        if len(tracks) != 1 or store.approvals.of(series.device, self._as_of):
            return False
        return not store.headings.differ(tracks[0], self._as_of)

    def sources(self, series: Series) -> dict[str, int]:
        """Returns every track that a series has had, by source."""
        return self._device(series).sources.get(series.channel, {})

    def headings(self, series: Series) -> BySource:
        """Returns the headings of each source that has readings."""
        known = self._device(series).headings
        if series.channel not in known:
            sources = {number: source for source, number in self.sources(series).items()}
            found: BySource = {}
            for heading in _with_last_relayed(self._store.headings.of_tracks(sources, self._as_of)):
                found.setdefault(sources[heading.track], []).append(heading)
            known[series.channel] = dict(sorted(found.items()))
        return known[series.channel]

    def placements(self, series: Series) -> ByTrack:
        """Returns what deployments give each of a series' tracks, if it is a site's."""
        if not self.rulebook.deployments_at(series.device):
            return {}
        self._graph = self._graph or SeriesGraph(self._store, self.rulebook, self._as_of)
        return self._graph.placed(series)

    def input_of(self, series: Series, reference: Reference) -> Series | None:
        """Returns the other series that a name in one of a series' rules stands for, if any."""
        device = reference.device or series.device
        named = Series(device, self.rulebook.current_name(device, reference.channel))
        is_own = reference._replace(level=None) == OWN_VALUE or named[:2] == series[:2]
        return None if is_own else named

    def stage_unit(self, stage: Series) -> str | None:
        """Returns the unit of a rating's input. If nothing states one, its name may."""
        return self.units(stage).unit or length_in_name(stage.channel)

    def choices(self, series: Series, formula: DerivingStep) -> dict[Reference, str]:
        """Returns the units of the other channels among which a formula only chooses."""
        inputs = self._chosen_inputs(series, formula)
        units = {reference: self.units(each).unit for reference, each in inputs.items()}
        return {reference: unit for reference, unit in units.items() if unit}

    def chosen_unit(self, series: Series, formula: DerivingStep) -> str | None:
        """Returns the one unit in which a formula is given its choices, if theirs may differ."""
        if any(self.input_of(series, name) is None for name in formula.choices):
            return (self.units(series).held or self.units(series)).unit
        units = [*self.choices(series, formula).values()]
        if len(distinct_units(units)) < 2:
            return None
        return formula.unit if formula.unit and converts(units[0], formula.unit) else units[0]

    def _chosen_inputs(self, series: Series, formula: DerivingStep) -> dict[Reference, Series]:
        return {name: each for name in formula.choices if (each := self.input_of(series, name))}

    def _unsettled_inputs(self, series: Series) -> Iterator[Series]:
        """Gives the inputs whose unit its formulas may pass on, unless that is known."""
        rules = (family.example for family in self.rulebook.families_of(series))
        names = (name for r in rules if isinstance(r, DerivingStep) for name in r.references)
        inputs = [self.input_of(series, name) for name in names if name.level != "decoded"]
        placed = (each for found in self.placements(series).values() for each in found)
        inputs += map(_series_of, dict.fromkeys(each.instrument for each in placed))
        return (each for each in inputs if each and not self._known(each))

    def _settle(self, series: Series) -> ChannelUnits:
        headings, placed = self._extremes(series), self.placements(series)
        sources = sorted({*headings, *(track.source for track in placed)})
        tracks = [series._replace(source=source) for source in sources or [""]]
        rules = None if placed else self._few_rules(tracks, headings)
        entries: list[list[Revision[SeriesRule]]] = [[] for _ in tracks]
        if rules is None:
            headings = self.headings(series)
            entries = [self.rulebook.for_track(track, only=_bears_on_units) for track in tracks]
            if placed and not headings:
                entries = [self._of_site(own, placed) for own in entries]
            rules = [[entry.rule for entry in own] for own in entries]
        if not (placed or all(map(is_converted, rules))):
            return ChannelUnits(is_converted=False)
        if not (headings or placed):
            rules = [self._with_inherited_units(series, rules[0])]
        names, evidence = self.rulebook.names_of(series), {}
        for track, own, numbered in zip(tracks, rules, entries, strict=True):
            placements = placed.get(track, ())
            instruments = {placement.instrument for placement in placements}
            unit_of = {each: self._unit_of_values(_series_of(each)) for each in instruments}
            deployed = [(span, unit_of[p.instrument]) for p in placements for span in p.spans]
            given = filter(None, map(self._known, instruments))
            is_spread = any(units.is_spread for units in given)
            said = TrackEvidence(headings.get(track.source, ()), own, names, deployed, is_spread)
            evidence[track.source] = with_newer_units(self._store, series.channel, said, numbered)
        return settle(evidence)

    def _of_site(
        self, entries: list[Revision[SeriesRule]], placed: ByTrack
    ) -> list[Revision[SeriesRule]]:
        """Leaves out the rules for many devices that were the instruments' to follow."""
        instruments = {each.instrument for found in placed.values() for each in found}
        leaves = self.rulebook.leaves_to
        return [e for e in entries if not any(leaves(e.rule, track) for track in instruments)]

    def _unit_of_values(self, series: Series) -> str | None:
        """Returns an instrument's unit. If its values are left in several, nothing converts it."""
        if (units := self._known(series) or ChannelUnits()).is_converted:
            return units.unit
        written = (heading.unit for each in self.headings(series).values() for heading in each)
        return " or ".join(distinct_units(written)) or None

    def _few_rules(self, tracks: list[Track], headings: BySource) -> list[list[SeriesRule]] | None:
        """Returns rules that stand for all of some tracks', unless units can differ over time.

        Years of work leave thousands of headings and calibrations, nearly always in one unit.
        """
        stated = {heading.unit for each in headings.values() for heading in each} - {""}
        if len(stated) > 1:
            return None
        found = []
        for track in tracks:
            examples = [family.example for family in self.rulebook.families_of(track)]
            described = [e.rule for e in self.rulebook.for_track(track, only=_describes_units)]
            calibrations = [rule for rule in examples if isinstance(rule, Calibration)]
            formulas = [rule for rule in examples if isinstance(rule, DerivingStep)]
            if (
                any(rule.span != ALWAYS or _contradicts(rule, stated) for rule in described)
                or len({rule.unit for rule in calibrations}) > 1
                or any(rule.unit or not headings for rule in formulas)
            ):
                return None
            found.append([*described, *(r.model_copy(update=_UNDATED) for r in calibrations[:1])])
        return found

    def _extremes(self, series: Series) -> BySource:
        """Returns enough of each source's headings to tell whether their units differ."""
        extremes = self._store.headings.extremes
        sources = sorted(self.sources(series).items())
        return {source: found for source, n in sources if (found := extremes(n, self._as_of))}

    def _with_inherited_units(self, series: Series, rules: list[SeriesRule]) -> list[SeriesRule]:
        """Gives each formula that only chooses among channels their unit, if no rule names one."""
        if any(isinstance(rule, ChannelRule) and rule.unit for rule in rules):
            return rules

        def inherited(formula: DerivingStep) -> DerivingStep:
            inputs = filter(None, map(self._known, self._chosen_inputs(series, formula).values()))
            unit = next((units.unit for units in inputs if units.unit), None)
            return formula.model_copy(update={"unit": unit})

        return [inherited(r) if isinstance(r, DerivingStep) and not r.unit else r for r in rules]

    def _known(self, series: Series) -> ChannelUnits | None:
        return self._device(series).units.get(series.channel)

    def _device(self, series: Series) -> _DeviceUnits:
        if series.device not in self._devices:
            device = self._devices[series.device] = _DeviceUnits()
            for track, number in self._store.catalog.tracks(series.device).items():
                device.sources.setdefault(track.channel, {})[track.source] = number
        return self._devices[series.device]


def _series_of(track: Track) -> Series:
    return track._replace(source="")


def _with_last_relayed(headings: list[ColumnHeading]) -> list[ColumnHeading]:
    """Gives all the relayed headings the unit that was relayed last."""
    relayed = (heading for heading in headings if heading.is_relayed)
    if (last := max(relayed, key=lambda heading: heading.record, default=None)) is None:
        return headings
    return [h._replace(unit=last.unit) if h.is_relayed else h for h in headings]


def _bears_on_units(rule: SeriesRule) -> bool:
    return isinstance(rule, ChannelRule | Calibration | DerivingStep | Order)


def _contradicts(rule: SeriesRule, stated: set[str]) -> bool:
    unit = rule.unit if isinstance(rule, ChannelRule) else None
    return any(not is_same_unit(unit, other) for other in stated) if unit else False


def _describes_units(rule: SeriesRule) -> bool:
    if not isinstance(rule, ChannelRule):
        return False
    return bool(rule.unit or rule.convert_to or rule.convert is not None)
