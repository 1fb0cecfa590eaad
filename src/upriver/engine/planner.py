"""Each track's plan, with the names in its rules resolved to the tracks that they stand for."""

from collections.abc import Iterator

from upriver.correct.formula import FormulaRule
from upriver.correct.mask import Conditional
from upriver.correct.plan import Link, Plan, make_plan
from upriver.correct.runner import NO_RULES
from upriver.correct.step import Step
from upriver.engine.rulebook import Rulebook
from upriver.model.expressions import OWN_VALUE, Reference
from upriver.model.graphs import inputs_first
from upriver.model.ids import record_number
from upriver.model.readings import Level, Track
from upriver.model.rules import Revision, SeriesRule, is_glob
from upriver.model.spans import ALWAYS
from upriver.store import Store

Series = Track  # with no source


class Planner:
    """Makes and caches plans. It is valid until the rules change, or which tracks have readings."""

    def __init__(self, store: Store, rulebook: Rulebook, as_of: int | None = None) -> None:
        self._store, self._rulebook, self._as_of = store, rulebook, as_of
        self._measured: dict[str, dict[str, list[Track]]] = {}
        self._needs: dict[Series, set[Series]] = {}
        self._plans: dict[Track, Plan] = {}
        self._tracks: dict[str, list[Track]] = {}
        self._derivable: dict[Series, bool] = {}
        self._cyclic: dict[Series, bool] = {}

    def tracks(self, device: str) -> list[Track]:
        """Lists a device's tracks that have readings, and those that formulas derive."""
        if device not in self._tracks:
            named = {
                self._rulebook.current_name(device, name): None
                for entry in self._rulebook.for_device(device)
                if isinstance(entry.rule, FormulaRule)
                for name in entry.rule.channel
                if not is_glob(name)
            }
            channels = self._measured_by(device) | named
            self._tracks[device] = [t for c in channels for t in self.sources(Series(device, c))]
        return self._tracks[device]

    def sources(self, series: Series) -> list[Track]:
        """Lists the tracks of one series."""
        if measured := self._measured_by(series.device).get(series.channel):
            return measured
        if series not in self._derivable:
            # Inputs first, so that each formula finds the answer for its input ready.
            for each in inputs_first(series, self._undecided_leads, set()):
                leads = (
                    self._link(each, *next(iter(formula.references.items())))
                    for formula in self._deriving(each)
                )
                self._derivable[each] = any(link and link.tracks for link in leads)
        return [series] if self._derivable[series] else []

    def knows(self, track: Track) -> bool:
        """Tells whether it has already counted this track as one with readings."""
        return track in self._measured.get(track.device, {}).get(track.channel, ())

    def forget(self, devices: set[str]) -> None:
        """Drops what is cached for some devices.

        Give those whose tracks have changed, and any that read other devices.
        """
        self._measured = {d: found for d, found in self._measured.items() if d not in devices}
        self._tracks = {d: found for d, found in self._tracks.items() if d not in devices}
        for known in (self._needs, self._plans, self._derivable, self._cyclic):
            for track in [track for track in known if track.device in devices]:
                del known[track]

    def plan(self, track: Track) -> Plan:
        if track not in self._plans:
            self._plans[track] = self._plan(track)
        return self._plans[track]

    def target(self, track: Track, reference: Reference) -> Series | None:
        """Returns the series that a name in one of a track's rules stands for.

        None is its own value.
        """
        device = reference.device or track.device
        if reference._replace(level=None) == OWN_VALUE:
            series = Series(track.device, track.channel)
        else:
            series = Series(device, self._rulebook.current_name(device, reference.channel))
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
        if series not in self._needs:
            self._needs[series] = {
                target
                for step in self._steps(series)
                for reference, level in step.references.items()
                if (target := self.target(series, reference))
                and self._level(target, reference.level or level) == "corrected"
            }
        return self._needs[series]

    def _undecided_leads(self, series: Series) -> Iterator[Series]:
        """Yields the inputs whose times its formulas take, if they are not yet known to exist."""
        for formula in self._deriving(series):
            lead = self.target(series, next(iter(formula.references)))
            if (
                lead
                and lead not in self._derivable
                and lead.channel not in self._measured_by(lead.device)
            ):
                yield lead

    def _leads_to_cycle(self, series: Series) -> bool:
        """Tells whether it is part of a cycle, or depends on one."""
        known = self._cyclic
        if series not in known:
            for each in inputs_first(
                series, lambda s: [n for n in self.needs(s) if n not in known], set()
            ):
                # An input that is not known by now is still waiting for this series.
                known[each] = any(known.get(needed, True) for needed in self.needs(each))
        return known[series]

    def _plan(self, track: Track) -> Plan:
        series = Series(track.device, track.channel)
        sources = self.sources(series)
        if track not in sources:
            return NO_RULES
        derived = track.channel not in self._measured_by(track.device)
        rules = [self._following(entry, track) for entry in self._rulebook.for_track(track)]
        plan = make_plan(rules, derived=derived)
        deriving = [*self._deriving(series)] if not track.source else []
        for use in plan.uses:
            for reference, level in use.step.references.items():
                use.links[reference] = self._link(track, reference, level)
            if any(use.step is formula for formula in deriving):
                use.lead = next(iter(use.links.values()))
        return plan

    def _following(self, entry: Revision[SeriesRule], track: Track) -> Revision[SeriesRule]:
        """Returns a rule, without its range if it names a line whose reading has left that."""
        rule = entry.rule
        if not isinstance(rule, Conditional) or rule.line is None or rule.span == ALWAYS:
            return entry
        number = self._store.catalog.tracks(track.device).get(track)
        if number is None:
            return entry
        rows = self._store.chunks.read("decoded", number, rule.span, self._as_of)
        if ((rows.record == record_number(rule.records[0])) & (rows.position == rule.line)).any():
            return entry
        undated = rule.model_copy(update={"start": None, "until": None, "through": None})
        return Revision(entry.id, entry.revision, undated)

    def _link(self, track: Track, reference: Reference, default: Level) -> Link | None:
        if (target := self.target(track, reference)) is None:
            return None
        level = self._level(target, reference.level or default)
        # Cycles are refused with the rule. One that new or lost data makes later gets no input.
        if level == "corrected" and self.cycle(Series(track.device, track.channel), target):
            return Link((), level)
        tracks = self.sources(target)
        own_source = [t for t in tracks if (t.device, t.source) == (track.device, track.source)]
        return Link(tuple(own_source or tracks), level)

    def _level(self, series: Series, wanted: Level) -> Level:
        """Returns the level to read. A derived series has no decoded level."""
        measured = series.channel in self._measured_by(series.device)
        return "corrected" if not measured and any(self._deriving(series)) else wanted

    def _deriving(self, series: Series) -> Iterator[FormulaRule]:
        names = self._rulebook.names_of(series)
        for step in self._steps(series):
            if isinstance(step, FormulaRule) and set(names) & set(step.channel) and not step.source:
                targets = [self.target(series, reference) for reference in step.references]
                if targets and all(target and target != series for target in targets):
                    yield step

    def _steps(self, series: Series) -> Iterator[Step]:
        for track in self._measured_by(series.device).get(series.channel) or [series]:
            rules = (entry.rule for entry in self._rulebook.for_track(track))
            yield from (rule for rule in rules if isinstance(rule, Step))

    def _measured_by(self, device: str) -> dict[str, list[Track]]:
        if device not in self._measured:
            found = self._measured[device] = {}
            for track, number in sorted(self._store.catalog.tracks(device).items()):
                if self._store.chunks.has_rows("decoded", number, self._as_of):
                    found.setdefault(track.channel, []).append(track)
        return self._measured[device]
