"""Each track's plan, with the names in its rules resolved to the tracks that they stand for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from operator import attrgetter

from upriver.correct.calibration import Calibration
from upriver.correct.conversion import UnitConversion
from upriver.correct.formula import FormulaRule
from upriver.correct.mask import Conditional
from upriver.correct.order import Order
from upriver.correct.plan import Link, Plan, Use, make_plan
from upriver.correct.runner import NO_RULES
from upriver.correct.step import Step
from upriver.engine.rulebook import Rulebook
from upriver.engine.units import Series, UnitBook
from upriver.model.expressions import OWN_VALUE, Reference
from upriver.model.graphs import inputs_first
from upriver.model.ids import record_number
from upriver.model.readings import Level, Track
from upriver.model.rules import Revision, SeriesRule, is_glob
from upriver.model.spans import ALWAYS, Span
from upriver.store import Store

_FEW_STEPS = 8


@dataclass
class _Device:
    """What has been worked out about one device."""

    measured: dict[str, list[Track]]  # by channel
    tracks: list[Track] | None = None
    derivable: dict[Series, bool] = field(default_factory=dict)
    needs: dict[Series, set[Series]] = field(default_factory=dict)
    cyclic: dict[Series, bool] = field(default_factory=dict)
    outlines: dict[Track, list[Use]] = field(default_factory=dict)
    bases: dict[Track, str | None] = field(default_factory=dict)
    plans: dict[Track, Plan] = field(default_factory=dict)  # the last that was made
    has_moved: dict[tuple[Track, int], bool] = field(default_factory=dict)  # a rule's line


class Planner:
    """Makes and caches plans. It is valid until the rules change, or which tracks have readings."""

    def __init__(self, store: Store, rulebook: Rulebook, as_of: int | None = None) -> None:
        self._store, self.rulebook, self._as_of = store, rulebook, as_of
        self._devices: dict[str, _Device] = {}
        commit = store.history.head() + 1 if as_of is None else as_of  # the one being made
        self._as_format_1 = store.history.format_of(commit) == 1
        self._units = UnitBook(store, rulebook, as_of)

    @property
    def units(self) -> UnitBook:
        self._units.rulebook = self.rulebook  # A live run replaces it when the rules change.
        return self._units

    def tracks(self, device: str) -> list[Track]:
        """Lists a device's tracks that have readings, and those that formulas derive."""
        known = self._device(device)
        if known.tracks is None:
            named = {
                self.rulebook.current_name(device, name): None
                for family in self.rulebook.families(device)
                if isinstance(family.example, FormulaRule)
                for name in family.example.channel
                if not is_glob(name)
            }
            channels = known.measured | named
            known.tracks = [t for c in channels for t in self.sources(Series(device, c))]
        return known.tracks

    def sources(self, series: Series) -> list[Track]:
        """Lists the tracks of one series."""
        known = self._device(series.device)
        if measured := known.measured.get(series.channel):
            return measured
        if series not in known.derivable:
            # Inputs first, so that each formula finds the answer for its input ready.
            for each in inputs_first(series, self._undecided_leads, set()):
                leads = (
                    self._link(each, reference, formula.references[reference])
                    for formula in self._deriving(each)
                    for reference in self._leads(each, formula)
                )
                is_derivable = any(link and link.tracks for link in leads)
                self._device(each.device).derivable[each] = is_derivable
        return [series] if known.derivable[series] else []

    def is_derived(self, track: Track) -> bool:
        """Tells whether only formulas can give a track rows."""
        return track.channel not in self._device(track.device).measured

    def knows(self, track: Track) -> bool:
        """Tells whether it has already counted this track as one with readings."""
        known = self._devices.get(track.device)
        return known is not None and track in known.measured.get(track.channel, ())

    def forget(self, devices: Iterable[str]) -> None:
        """Drops what is cached for some devices.

        Give those whose tracks or rules have changed, and any that read those.
        """
        for device in devices:
            self._devices.pop(device, None)
            self._units.forget(device)

    def outline(self, track: Track) -> list[Use]:
        """Returns one use of each family of a track's steps: all that its plans read or reach."""
        known = self._device(track.device).outlines
        if track not in known:
            families = self.rulebook.families_of(track) if self._exists(track) else []
            steps = (family.example for family in families)
            known[track] = [
                self._resolved(Use(step, [ALWAYS]), track)
                for step in steps
                if isinstance(step, Step)
            ]
        return known[track]

    def plan(self, track: Track, span: Span = ALWAYS) -> Plan:
        """Returns a track's plan for a range. It holds few of the rules for other times."""
        if not self._exists(track):
            return NO_RULES
        known = self._device(track.device).plans
        if track not in known or not _suits(known[track], span):
            known[track] = self._plan(track, *self._rules_near(track, span))
        return known[track]

    def basis(self, track: Track) -> str | None:
        """Digests all that a track's plan depends on, other than its steps and orders.

        It is None if no step can ever touch the track.
        """
        known = self._device(track.device).bases
        if track not in known:
            known[track] = self._basis(track) if self._exists(track) else None
        return known[track]

    def _basis(self, track: Track) -> str | None:
        outline, rulebook = self.outline(track), self.rulebook
        bare = self._plan(track, rulebook.for_track(track, only=_describes), ALWAYS)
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
        return blake2b(repr(about).encode(), digest_size=8).hexdigest()

    def target(self, track: Track, reference: Reference) -> Series | None:
        """Returns the series that a name in one of a track's rules stands for.

        None is its own value.
        """
        device = reference.device or track.device
        if reference._replace(level=None) == OWN_VALUE:
            series = Series(track.device, track.channel)
        else:
            series = Series(device, self.rulebook.current_name(device, reference.channel))
        return None if series[:2] == track[:2] and reference.level is None else series

    def cycle(self, series: Series, needed: Series) -> list[Series] | None:
        """Returns the chain by which one of a series' inputs depends on that series, if it does."""
        if not self._leads_to_cycle(needed):
            return None
        queue, needed_by = [needed], {needed: needed}
        for each in queue:
            if each == series:
                chain = [series]
                while chain[-1] != needed:
                    chain.append(needed_by[chain[-1]])
                return chain[::-1]
            for further in sorted(self.needs(each)):
                if further not in needed_by:
                    needed_by[further] = each
                    queue.append(further)
        return None

    def needs(self, series: Series) -> set[Series]:
        """Returns the series whose corrected values this one's depend on directly."""
        known = self._device(series.device).needs
        if series not in known:
            known[series] = {
                target
                for step in self._steps(series)
                for reference, level in step.references.items()
                if (target := self.target(series, reference))
                and self._level(target, reference.level or level) == "corrected"
            }
        return known[series]

    def _undecided_leads(self, series: Series) -> Iterator[Series]:
        """Yields the inputs whose times its formulas take, if they are not yet known to exist."""
        for formula in self._deriving(series):
            for reference in self._leads(series, formula):
                lead = self.target(series, reference)
                if (
                    lead
                    and self.is_derived(lead)
                    and lead not in self._device(lead.device).derivable
                ):
                    yield lead

    def _leads_to_cycle(self, series: Series) -> bool:
        """Tells whether it is part of a cycle, or depends on one."""

        def known(each: Series) -> bool | None:
            return self._device(each.device).cyclic.get(each)

        if known(series) is None:
            for each in inputs_first(
                series, lambda s: [n for n in self.needs(s) if known(n) is None], set()
            ):
                # An input that is not known by now is still waiting for this series.
                is_cyclic = any(known(needed) is not False for needed in self.needs(each))
                self._device(each.device).cyclic[each] = is_cyclic
        return bool(known(series))

    def _exists(self, track: Track) -> bool:
        return track in self.sources(Series(track.device, track.channel))

    def _rules_near(self, track: Track, span: Span) -> tuple[list[Revision[SeriesRule]], Span]:
        """Returns the rules that decide a range, and the wider range for which they are enough."""
        rules, enough = [], ALWAYS
        for family in self.rulebook.families_of(track):
            members, searched = self.rulebook.members(family, span)
            enough = enough.clip(searched)
            for entry in (self._following(member, track) for member in members):
                own = entry.rule.span
                if own.overlaps(span) or isinstance(entry.rule, Calibration):
                    rules.append(entry)
                elif own.stop <= span.start:
                    enough = enough.clip(Span(start=own.stop))
                else:
                    enough = enough.clip(Span(stop=own.start))
        return sorted(rules, key=attrgetter("id")), enough

    def _plan(self, track: Track, rules: Iterable[Revision[SeriesRule]], span: Span) -> Plan:
        conversions = self._conversions(track)
        plan = make_plan(rules, derived=self.is_derived(track), conversions=conversions)
        plan.span, plan.as_format_1 = span, self._as_format_1
        for use in plan.uses:
            self._resolved(use, track)
        return plan

    def _resolved(self, use: Use, track: Track) -> Use:
        """Gives a use the tracks that its names stand for."""
        for reference, level in use.step.references.items():
            use.links[reference] = self._link(track, reference, level)
        if use.links and isinstance(use.step, FormulaRule):
            series = Series(track.device, track.channel)
            use.links |= self._in_one_unit(series, use.step, use.links)
            leads = [] if track.source else self._leads(series, use.step)
            use.leads = tuple(filter(None, map(use.links.get, leads)))
        return use

    def _conversions(self, track: Track) -> list[UnitConversion]:
        if self._as_format_1:
            return []
        units = self.units.units(Series(track.device, track.channel)).tracks.get(track.source)
        return [*filter(None, (units.first, units.last))] if units else []

    def _in_one_unit(
        self, series: Series, formula: FormulaRule, links: dict[Reference, Link | None]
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

    def _following(self, entry: Revision[SeriesRule], track: Track) -> Revision[SeriesRule]:
        """Returns a rule, without its range if it names a line whose reading has left that."""
        rule = entry.rule
        if not isinstance(rule, Conditional) or rule.line is None or rule.span == ALWAYS:
            return entry
        known = self._device(track.device).has_moved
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

    def _link(self, track: Track, reference: Reference, default: Level) -> Link | None:
        if (target := self.target(track, reference)) is None:
            return None
        level = self._level(target, reference.level or default)
        # Cycles are refused with the rule. One that new or lost data makes later gets no input.
        if level == "corrected" and self.cycle(Series(track.device, track.channel), target):
            return Link((), level)
        tracks = self.sources(target)
        own_source = [t for t in tracks if (t.device, t.source) == (track.device, track.source)]
        read = tuple(own_source or tracks)
        if level == "corrected":
            return Link(read, level)
        firsts = [next((c for c in self._conversions(t) if c.of_readings), None) for t in read]
        return Link(read, level, tuple(firsts) if any(firsts) else ())

    def _level(self, series: Series, wanted: Level) -> Level:
        """Returns the level to read. A derived series has no decoded level."""
        return "corrected" if self.is_derived(series) and any(self._deriving(series)) else wanted

    def _deriving(self, series: Series) -> Iterator[FormulaRule]:
        """Yields one of each family of formulas that make rows for a series."""
        for step in self._steps(series):
            if isinstance(step, FormulaRule) and self._leads(series, step):
                yield step

    def _leads(self, series: Series, formula: FormulaRule) -> list[Reference]:
        """Lists the inputs at whose times a formula makes rows for a series."""
        if formula.source or set(self.rulebook.names_of(series)).isdisjoint(formula.channel):
            return []
        own = {name for name in formula.references if self.target(series, name) in (None, series)}
        if self._as_format_1:
            return [] if own else [*formula.references][:1]
        return formula.leads(frozenset(own))

    def _steps(self, series: Series) -> Iterator[Step]:
        """Yields one of each family of a series' steps."""
        for track in self._device(series.device).measured.get(series.channel) or [series]:
            rules = (family.example for family in self.rulebook.families_of(track))
            yield from (rule for rule in rules if isinstance(rule, Step))

    def _device(self, device: str) -> _Device:
        if device not in self._devices:
            measured: dict[str, list[Track]] = {}
            for track, number in sorted(self._store.catalog.tracks(device).items()):
                if self._store.chunks.has_rows("decoded", number, self._as_of):
                    measured.setdefault(track.channel, []).append(track)
            self._devices[device] = _Device(measured)
        return self._devices[device]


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
