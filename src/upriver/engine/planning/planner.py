"""Each track's plan, with the names in its rules resolved to the tracks that they stand for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from operator import attrgetter

from upriver.correct.calibration import Calibration
from upriver.correct.conversion import UnitConversion
from upriver.correct.derivation import DerivingStep
from upriver.correct.fill import Fill
from upriver.correct.mask import Conditional
from upriver.correct.order import Order
from upriver.correct.plan import Link, Plan, Use, make_plan
from upriver.correct.ratings.dating import RatingPart
from upriver.correct.ratings.rating import Rating
from upriver.correct.runner import NO_RULES
from upriver.correct.step import Step
from upriver.correct.visit import VisitRule
from upriver.engine.meaning.meanings import MeaningBook
from upriver.engine.meaning.units import Series, SettledUnits, UnitBook
from upriver.engine.planning import filling, site_steps
from upriver.engine.planning.assumed_units import doubting_uses
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.series_graph import SeriesGraph
from upriver.engine.planning.visits import steps_of_visits
from upriver.model.expressions import Reference
from upriver.model.ids import record_number
from upriver.model.meaning import Meaning
from upriver.model.periods import Periods
from upriver.model.readings import Track
from upriver.model.rules import Revision, SeriesRule
from upriver.model.spans import ALWAYS, Span
from upriver.model.units import converts, is_same_unit
from upriver.store import Store

_FEW_STEPS = 8


@dataclass
class _DevicePlans:
    """What has been worked out about one device's tracks."""

    outlines: dict[Track, list[Use]] = field(default_factory=dict)
    bases: dict[Track, str | None] = field(default_factory=dict)
    plans: dict[Track, Plan] = field(default_factory=dict)  # the last that was made
    visits: dict[Track, list[Revision[Step]]] = field(default_factory=dict)  # as steps
    has_moved: dict[tuple[Track, int], bool] = field(default_factory=dict)  # a rule's line
    fillable: dict[Track, Periods[Meaning | None]] = field(default_factory=dict)


class Planner(SeriesGraph):
    """Makes and caches plans. It is valid until the rules change, or which tracks have readings."""

    def __init__(self, store: Store, rulebook: Rulebook, as_of: int | None = None) -> None:
        super().__init__(store, rulebook, as_of)
        self._planned = defaultdict[str, _DevicePlans](_DevicePlans)
        self._units: SettledUnits = {}
        self._meanings: MeaningBook | None = None

    @property
    def units(self) -> UnitBook:
        # The book refers to the planner, so keeping it would make a cycle that holds the store.
        return UnitBook(self._store, self.rulebook, self._as_of, self, self._units)

    def forget(self, devices: Collection[str]) -> None:
        super().forget(devices)
        for device in devices:
            self._planned.pop(device, None)
            self._units.pop(device, None)
            self._meanings = None

    def outline(self, track: Track) -> list[Use]:
        """Returns one use of each family of a track's steps: all that its plans read or reach."""
        known = self._planned[track.device].outlines
        if track not in known:
            families = self._families(track) if self._exists(track) else []
            steps = (family.example for family in families)
            instruments = {each.instrument: each for each in self.placements(track)}
            known[track] = [site_steps.deployed(self.rulebook, p) for p in instruments.values()]
            known[track] += [
                self._resolved(Use(step, [ALWAYS]), track)
                for step in steps
                if isinstance(step, Step)
            ]
        return known[track]

    def plan(self, track: Track, span: Span = ALWAYS) -> Plan:
        """Returns a track's plan for a range. It holds few of the rules for other times."""
        if not self._exists(track):
            return NO_RULES
        known = self._planned[track.device].plans
        if track not in known or not _suits(known[track], span):
            known[track] = self._plan(track, *self._rules_near(track, span))
        return known[track]

    def basis(self, track: Track) -> str | None:
        """Digests all that a track's plan depends on, other than its steps and orders.

        It is None if no step can ever touch the track.
        """
        known = self._planned[track.device].bases
        if track not in known:
            known[track] = self._basis(track) if self._exists(track) else None
        return known[track]

    def _basis(self, track: Track) -> str | None:
        outline, rulebook = self.outline(track), self.rulebook
        described = rulebook.for_track(track, only=_describes)
        series = Series(track.device, track.channel)
        if not (outline or described) and self.units.comes_in_one_unit(series):
            return None
        bare = self._plan(track, described, ALWAYS)
        if not (outline or bare.cover):
            return None
        lines = rulebook.for_track(track, only=_names_a_line)
        about = (
            rulebook.names_of(track)[1:],
            sorted(bare.signature.items()),
            sorted(
                {repr((n, link.key)) for use in outline for n, link in use.links.items() if link}
            ),
            [entry.id for entry in lines if self._following(entry, track) is not entry],
        )
        # A visit's steps depend on the other visits and on the unit, so all of them count.
        visits = [(e.id, e.revision, e.rule.span, e.rule.variant) for e in self._visit_steps(track)]
        fills = self._fillable(track) if any(isinstance(u.step, Fill) for u in outline) else []
        doubts = [use.key for use in doubting_uses(self.units, track, outline)]
        return blake2b(repr((*about, *visits, *fills, *doubts)).encode(), digest_size=8).hexdigest()

    def _visit_steps(self, track: Track) -> list[Revision[Step]]:
        known = self._planned[track.device].visits
        if track not in known:
            known[track] = steps_of_visits(self.units, track)
        return known[track]

    def _rules_near(self, track: Track, span: Span) -> tuple[list[Revision[SeriesRule]], Span]:
        """Returns the rules that decide a range, and the wider range for which they are enough."""
        rules, enough = [], ALWAYS
        found: list[Revision[SeriesRule]] = [*self._visit_steps(track)]
        for placement in self.placements(track):
            enough = enough.clip(_clear_of(placement.span, span))
        for family in self._families(track):
            if not isinstance(family.example, VisitRule):
                members, searched = self.rulebook.members(family, span)
                enough = enough.clip(searched)
                found += [self._following(member, track) for member in members]
        for entry in found:
            own = entry.rule.span
            if own.overlaps(span) or isinstance(entry.rule, Calibration | RatingPart):
                rules.append(entry)
            else:
                enough = enough.clip(_clear_of(own, span))
        return sorted(rules, key=attrgetter("id")), enough

    def _plan(self, track: Track, rules: Sequence[Revision[SeriesRule]], span: Span) -> Plan:
        conversions = self._conversions(track)
        plan = make_plan(rules, derived=self.is_derived(track), conversions=conversions)
        plan.span, plan.as_format_1 = span, self._as_format_1
        for use in plan.uses:
            self._resolved(use, track)
        plan.uses = [each for use in plan.uses for each in self._by_meaning(use, track)]
        if placements := [each for each in self.placements(track) if each.span.overlaps(span)]:
            plan.uses = [*site_steps.of_site(self.rulebook, placements, rules, plan.uses)]
        plan.uses += doubting_uses(self.units, track, plan.uses)
        return plan

    def _by_meaning(self, use: Use, track: Track) -> Iterable[Use]:
        if not isinstance(use.step, Fill):
            return [use]
        return filling.planned(use, use.step, self._fillable(track))

    def _fillable(self, track: Track) -> Periods[Meaning | None]:
        known = self._planned[track.device].fillable
        if track not in known:
            if self._meanings is None:
                self._meanings = MeaningBook(self._store, self.rulebook, self._as_of, self._format)
            known[track] = filling.fillable(self.rulebook, self._meanings, track)
        return known[track]

    def _resolved(self, use: Use, track: Track) -> Use:
        """Gives a use the tracks that its names stand for."""
        for reference, level in use.step.references.items():
            use.links[reference] = self._with_conversions(self._link(track, reference, level))
        if use.links and isinstance(use.step, DerivingStep):
            series = Series(track.device, track.channel)
            use.links |= self._in_one_unit(series, use.step, use.links)
            if isinstance(use.step, Rating):
                use.links[use.step.input] = self._stage(series, use.step, use.links[use.step.input])
            leads = [] if track.source else self._leads(series, use.step)
            use.leads = tuple(filter(None, map(use.links.get, leads)))
        elif use.links and isinstance(use.step, Fill):
            use.links |= filling.in_own_unit(self.units, track, use.step, use.links)
        return use

    def _conversions(self, track: Track) -> list[UnitConversion]:
        if self._as_format_1:
            return []
        channel = self.units.units(Series(track.device, track.channel))
        units = channel.tracks.get(track.source)
        return [*filter(None, (units.first, units.last, channel.to_approved))] if units else []

    def _with_conversions(self, link: Link | None) -> Link | None:
        """Gives a link to readings the conversions that come before their tracks' rules."""
        if link is None or link.level == "corrected":
            return link
        conversions = map(self._conversions, link.tracks)
        firsts = tuple(next((c for c in own if c.of_readings), None) for own in conversions)
        return link._replace(conversions=firsts) if any(firsts) else link

    def _in_one_unit(
        self, series: Series, formula: DerivingStep, links: dict[Reference, Link | None]
    ) -> dict[Reference, Link]:
        """Converts the channels among which a formula chooses, where their units differ."""
        if self._as_format_1 or not (target := self.units.chosen_unit(series, formula)):
            return {}
        return {
            name: link._replace(
                conversions=(UnitConversion.between(unit, target),) * len(link.tracks)
            )
            for name, unit in self.units.choices(series, formula).items()
            if unit != target and (link := links[name]) and link.level == "corrected"
        }

    def _stage(self, series: Series, rating: Rating, link: Link | None) -> Link | None:
        """Converts a rating's stage to the rating's unit. It reads none that does not convert."""
        stage, target = self.units.input_of(series, rating.input), rating.stage_unit
        unit = stage and self.units.stage_unit(stage)
        if not (link and unit and target) or is_same_unit(unit, target):
            return link
        if not converts(unit, target):
            return Link((), link.level)
        return link._replace(conversions=(UnitConversion.between(unit, target),) * len(link.tracks))

    def _following(self, entry: Revision[SeriesRule], track: Track) -> Revision[SeriesRule]:
        """Returns a rule, without its range if it names a line whose reading has left that."""
        rule = entry.rule
        if not isinstance(rule, Conditional) or rule.line is None or rule.span == ALWAYS:
            return entry
        known = self._planned[track.device].has_moved
        if (track, entry.id) not in known:
            known[track, entry.id] = self._has_moved(rule, track)
        if not known[track, entry.id]:
            return entry
        undated = rule.model_copy(update={"start": None, "until": None, "through": None})
        return Revision(entry.id, entry.revision, undated)

    def _has_moved(self, rule: Conditional, track: Track) -> bool:
        number = self._store.catalog.tracks(track.device).get(track)
        if number is None:
            return False
        rows = self._store.chunks.read("decoded", number, rule.span, self._as_of)
        is_its_line = (rows.record == record_number(rule.records[0])) & (rows.position == rule.line)
        return not is_its_line.any()


def _clear_of(other: Span, span: Span) -> Span:
    """Returns how far a range can be widened without reaching another that it does not overlap."""
    if other.overlaps(span):
        return ALWAYS
    return Span(start=other.stop) if other.stop <= span.start else Span(stop=other.start)


def _suits(plan: Plan, span: Span) -> bool:
    """Tells whether a plan has all the rules for a range, and few others."""
    if not plan.span.contains(span):
        return False
    elsewhere = (use for use in plan.uses if not use.spans[0].hull(use.spans[-1]).overlaps(span))
    return len(plan.uses) <= _FEW_STEPS or sum(1 for _ in elsewhere) <= _FEW_STEPS


def _describes(rule: SeriesRule) -> bool:
    return not isinstance(rule, Step | Order)


def _names_a_line(rule: SeriesRule) -> bool:
    return isinstance(rule, Conditional) and rule.line is not None
