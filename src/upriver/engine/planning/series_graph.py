"""Which series exist, measured, deployed or derived, and which of them each one's rules read."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from upriver.correct.deployment import Deployment, Placement
from upriver.correct.derivation import DerivingStep
from upriver.correct.plan import Link
from upriver.correct.step import Step
from upriver.engine.planning.placements import ByTrack, SitePlacements
from upriver.engine.planning.rule_search import Family
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.expressions import OWN_VALUE, Reference
from upriver.model.graphs import inputs_first
from upriver.model.readings import Level, Track
from upriver.model.rules import is_glob
from upriver.store import Store

Series = Track  # with no source


@dataclass
class _DeviceSeries:
    """What has been worked out about one device's series."""

    measured: dict[str, list[Track]]  # by channel
    tracks: list[Track] | None = None
    placements: SitePlacements | None = None
    derivable: dict[Series, bool] = field(default_factory=dict)
    needs: dict[Series, set[Series]] = field(default_factory=dict)
    cyclic: dict[Series, bool] = field(default_factory=dict)


class SeriesGraph:
    """Resolves names in rules. It is valid until they change, or which tracks have readings."""

    def __init__(self, store: Store, rulebook: Rulebook, as_of: int | None = None) -> None:
        self._store, self.rulebook, self._as_of = store, rulebook, as_of
        self._devices: dict[str, _DeviceSeries] = {}
        commit = store.history.head() + 1 if as_of is None else as_of  # the one being made
        self._format = store.history.format_of(commit)
        self._as_format_1 = self._format == 1

    def forget(self, devices: Collection[str]) -> None:
        """Drops what is cached for some devices.

        Give those whose tracks or rules have changed, and any that read those.
        """
        for device in devices:
            self._devices.pop(device, None)

    def tracks(self, device: str) -> list[Track]:
        """Lists a device's tracks that have readings, and those that rules give rows."""
        known = self._device(device)
        if known.tracks is None:
            placed = self._site(device).channels if self.rulebook.deployments_at(device) else ()
            channels = dict.fromkeys([*known.measured, *placed, *self._derived_channels(device)])
            known.tracks = [t for c in channels for t in self.sources(Series(device, c))]
        return known.tracks

    def sources(self, series: Series) -> list[Track]:
        """Lists the tracks of one series."""
        known = self._device(series.device)
        if with_readings := self._with_readings(series):
            return with_readings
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
        return not self._with_readings(track)

    def placed(self, series: Series) -> ByTrack:
        """Returns what deployments give each of a series' tracks, if it is a site's."""
        if not self.rulebook.deployments_at(series.device):
            return {}
        return self._site(series.device).of(series.channel, self._with_values)

    def placements(self, track: Track) -> list[Placement]:
        """Lists the instruments' tracks that give a site's track its readings, in time order."""
        return self.placed(track).get(track, [])

    def knows(self, track: Track) -> bool:
        """Tells whether it has already counted this track as one with readings."""
        known = self._devices.get(track.device)
        return known is not None and track in known.measured.get(track.channel, ())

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
            known[series] = self._instruments(series) | {
                needed
                for step in self._steps(series)
                for reference, level in step.references.items()
                if (target := self.target(series, reference))
                for needed in self._behind(target, self._level(target, reference.level or level))
            }
        return known[series]

    def _behind(self, series: Series, level: Level) -> set[Series]:
        """Returns the series whose corrected values one level of a series consists of."""
        return {series} if level == "corrected" else self._instruments(series)

    def _instruments(self, series: Series) -> set[Series]:
        placements = (each for found in self.placed(series).values() for each in found)
        return {Series(*placement.instrument[:2]) for placement in placements}

    def _with_readings(self, series: Series) -> list[Track]:
        """Lists a series' tracks that have readings: their own, or an instrument's values."""
        measured = self._device(series.device).measured.get(series.channel, [])
        return sorted({*measured, *placed}) if (placed := self.placed(series)) else measured

    def _derived_channels(self, device: str) -> list[str]:
        return [
            self.rulebook.current_name(device, name)
            for family in self.rulebook.families(device)
            if isinstance(family.example, DerivingStep)
            for name in family.example.channel
            if not is_glob(name)
        ]

    def _site(self, site: str) -> SitePlacements:
        def channels_of(device: str) -> list[str]:
            columns = (track.channel for track in self._store.catalog.tracks(device))
            measured, approvals = self._device(device).measured, self._store.approvals
            approved = approvals.of(device, self._as_of)
            present = (name for name in columns if name in measured or approved.series(name))
            return [*present, *self._derived_channels(device)]

        known = self._device(site)
        if known.placements is None:
            known.placements = SitePlacements(self.rulebook, site, channels_of)
        return known.placements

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

    def _link(self, track: Track, reference: Reference, default: Level) -> Link | None:
        """Returns the tracks that a name in one of a track's rules reads, and at which level."""
        if (target := self.target(track, reference)) is None:
            return None
        level = self._level(target, reference.level or default)
        # Cycles are refused with the rule. One that new or lost data makes later gets no input.
        series = Series(track.device, track.channel)
        if any(self.cycle(series, needed) for needed in self._behind(target, level)):
            return Link((), level)
        tracks = self._with_values(target) if level == "corrected" else self.sources(target)
        own_source = [t for t in tracks if (t.device, t.source) == (track.device, track.source)]
        read = tuple(own_source or tracks)
        if level == "corrected":
            return Link(read, level)
        return Link(read, level, placements=tuple(p for t in read for p in self.placements(t)))

    def _with_values(self, series: Series) -> list[Track]:
        """Lists a series' tracks. Approved ones stay when their readings or formula are gone."""
        pins = self._store.approvals.pins(series, as_of=self._as_of)
        kept = {source for pin in pins if pin.series for source in pin.series.meanings}
        return sorted({*self.sources(series), *(series._replace(source=each) for each in kept)})

    def _level(self, series: Series, wanted: Level) -> Level:
        """Returns the level to read. A derived series has no decoded level."""
        return "corrected" if self.is_derived(series) and any(self._deriving(series)) else wanted

    def _deriving(self, series: Series) -> Iterator[DerivingStep]:
        """Yields one of each family of formulas that make rows for a series."""
        for step in self._steps(series):
            if isinstance(step, DerivingStep) and self._leads(series, step):
                yield step

    def _leads(self, series: Series, formula: DerivingStep) -> list[Reference]:
        """Lists the inputs at whose times a formula makes rows for a series."""
        if formula.source or set(self.rulebook.names_of(series)).isdisjoint(formula.channel):
            return []
        own = {name for name in formula.references if self.target(series, name) in (None, series)}
        if self._as_format_1:
            return [] if own else [*formula.references][:1]
        return formula.leads(frozenset(own))

    def _steps(self, series: Series) -> Iterator[Step]:
        """Yields one of each family of a series' steps."""
        for track in self._with_readings(series) or [series]:
            rules = (family.example for family in self._families(track))
            yield from (rule for rule in rules if isinstance(rule, Step))

    def _families(self, track: Track) -> list[Family]:
        """Lists the families of a track's rules. Its deployments are among its `placements`."""
        return [
            f for f in self.rulebook.families_of(track) if not isinstance(f.example, Deployment)
        ]

    def _device(self, device: str) -> _DeviceSeries:
        if device not in self._devices:
            measured: dict[str, list[Track]] = {}
            for track, number in sorted(self._store.catalog.tracks(device).items()):
                if self._store.chunks.has_rows("decoded", number, self._as_of):
                    measured.setdefault(track.channel, []).append(track)
            self._devices[device] = _DeviceSeries(measured)
        return self._devices[device]
