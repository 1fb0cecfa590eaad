"""Each track's plan, with the names in its rules resolved to the tracks that they stand for."""

from collections.abc import Iterator

from upriver.correct.engine import NO_RULES
from upriver.correct.formula import FormulaRule
from upriver.correct.plan import Link, Plan, make_plan
from upriver.correct.step import Step
from upriver.model.expressions import OWN_VALUE, Reference
from upriver.model.readings import Level, Track
from upriver.model.rules import is_glob
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store

Series = Track  # with no source


class Planner:
    """Valid until the rules change, or which tracks have readings."""

    def __init__(self, store: Store, rulebook: Rulebook, as_of: int | None = None) -> None:
        self._store, self._rulebook, self._as_of = store, rulebook, as_of
        self._measured: dict[str, dict[str, list[Track]]] = {}
        self._needs: dict[Series, set[Series]] = {}
        self._plans: dict[Track, Plan] = {}

    def tracks(self, device: str) -> list[Track]:
        """Those with readings, and those that formulas derive."""
        measured = self._measured_by(device)
        named = {
            self._rulebook.current_name(device, name): None
            for entry in self._rulebook.for_device(device)
            if isinstance(entry.rule, FormulaRule)
            for name in entry.rule.channel
            if not is_glob(name)
        }
        channels = measured | named
        return [track for channel in channels for track in self.sources(Series(device, channel))]

    def sources(self, series: Series) -> list[Track]:
        if measured := self._measured_by(series.device).get(series.channel):
            return measured
        leads = (
            self._link(series, *next(iter(f.references.items()))) for f in self._deriving(series)
        )
        return [series] if any(link and link.tracks for link in leads) else []

    def knows(self, track: Track) -> bool:
        """Whether it has already counted this track as one with readings."""
        return track in self._measured.get(track.device, {}).get(track.channel, ())

    def forget(self, devices: set[str]) -> None:
        """For devices whose tracks have changed, together with any that read other devices."""
        self._measured = {d: found for d, found in self._measured.items() if d not in devices}
        self._needs = {s: found for s, found in self._needs.items() if s.device not in devices}
        self._plans = {t: found for t, found in self._plans.items() if t.device not in devices}

    def plan(self, track: Track) -> Plan:
        if track not in self._plans:
            self._plans[track] = self._plan(track)
        return self._plans[track]

    def target(self, track: Track, reference: Reference) -> Series | None:
        """The series that a name in one of a track's rules stands for. None is its own value."""
        device = reference.device or track.device
        if reference._replace(level=None) == OWN_VALUE:
            series = Series(track.device, track.channel)
        else:
            series = Series(device, self._rulebook.current_name(device, reference.channel))
        return None if series[:2] == track[:2] and reference.level is None else series

    def cycle(self, start: Series, end: Series) -> list[Series] | None:
        """A chain of dependence from one series to another, if there is one."""
        chains, seen = [[start]], {start}
        for chain in chains:
            if chain[-1] == end:
                return chain
            for needed in sorted(self.needs(chain[-1]) - seen):
                seen.add(needed)
                chains.append([*chain, needed])
        return None

    def needs(self, series: Series) -> set[Series]:
        """The series whose corrected values this one's depend on directly."""
        if series not in self._needs:
            self._needs[series] = {
                target
                for step in self._steps(series)
                for reference, level in step.references.items()
                if (target := self.target(series, reference))
                and self._level(target, reference.level or level) == "corrected"
            }
        return self._needs[series]

    def _plan(self, track: Track) -> Plan:
        series = Series(track.device, track.channel)
        sources = self.sources(series)
        if track not in sources:
            return NO_RULES
        derived = track.channel not in self._measured_by(track.device)
        plan = make_plan(self._rulebook.for_track(track), derived=derived)
        deriving = [*self._deriving(series)] if not track.source else []
        for use in plan.uses:
            for reference, level in use.step.references.items():
                use.links[reference] = self._link(track, reference, level)
            if any(use.step is formula for formula in deriving):
                use.lead = next(iter(use.links.values()))
        return plan

    def _link(self, track: Track, reference: Reference, default: Level) -> Link | None:
        if (target := self.target(track, reference)) is None:
            return None
        level = self._level(target, reference.level or default)
        # Cycles are refused with the rule. One that arises later, as data comes or goes, is cut.
        if level == "corrected" and self.cycle(target, Series(track.device, track.channel)):
            return Link((), level)
        tracks = self.sources(target)
        own_source = [t for t in tracks if (t.device, t.source) == (track.device, track.source)]
        return Link(tuple(own_source or tracks), level)

    def _level(self, series: Series, wanted: Level) -> Level:
        """A derived series has no decoded level."""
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
