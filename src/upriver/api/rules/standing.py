"""How a step stands among a channel's other rules: where it acts, and in which unit."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from upriver.correct.calibration import Calibration
from upriver.correct.derivation import DerivingStep
from upriver.correct.order import DEFAULT_ORDER, Order
from upriver.correct.plan import make_plan
from upriver.correct.ratings.dating import RatingPart
from upriver.correct.result_units import calibrations_in_force
from upriver.correct.step import Step
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model import periods
from upriver.model.readings import Track
from upriver.model.rules import Rule, is_glob
from upriver.model.spans import Span


class StepUnit(NamedTuple):
    """The unit that values have when a step acts on them."""

    unit: str | None
    is_converted_later: bool  # by a calibration or a formula, so its numbers are not the chart's


class Standing:
    """Answers for many rules of one snapshot, and works each channel out only once."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._slot_spans = cache(self._plan_slot)
        self._converters = cache(self._find_converters)
        self._channels = cache(snapshot.channels)

    def spans(self, track: Track, number: int, step: Step) -> list[Span]:
        """Returns the parts of a rule's range in which no other rule takes its place on a track."""
        slot = _slot_of(step)
        return self._slot_spans(track, slot).get(number, []) if slot else [step.span]

    def superseded_from(self, tracks: Sequence[Track], number: int, step: Step) -> int | None:
        """Returns the time from which others replace a rule on all these tracks, if they do."""
        stops = (span.stop for track in tracks for span in self.spans(track, number, step))
        stop = max(stops, default=step.span.start)
        return stop if tracks and stop < step.span.stop else None

    def selected(self, step: Step) -> list[tuple[Channel, Track]]:
        """Lists the tracks that a rule for one device selects. A default rule gets none."""
        if step.device is None or is_glob(step.device):
            return []
        return [
            (channel, track)
            for channel in self._channels(step.device)
            for track in (Track(channel.device, channel.name, name) for name in channel.tracks)
            if self._snapshot.rules.selects(step, track)
        ]

    def unit_met(self, channel: Channel, track: Track, stage: str, span: Span) -> StepUnit:
        """Returns the unit of a track's values at a stage, at the end of a rule's range."""
        time = span.stop - 1
        rules, calibrations = self._converters(track)
        rules = [rule for rule in rules if rule.span.holds(time)]
        stages = next((r.stages for r in reversed(rules) if isinstance(r, Order)), DEFAULT_ORDER)
        converting: dict[str, Sequence[Calibration | DerivingStep]] = {
            "calibration": [rule for _, rule in periods.during(calibrations, Span(time, time + 1))],
            "formula": [rule for rule in rules if isinstance(rule, DerivingStep)],
        }
        if not self._snapshot.extents(channel.tracks[track.source], "decoded"):
            stages = ("formula", *(name for name in stages if name != "formula"))
        earlier = [*takewhile(lambda name: name != stage, stages)]
        if converting.keys() <= {*earlier}:
            return StepUnit(channel.unit, False)
        own = channel.units.tracks.get(track.source)
        unit = channel.units.working_unit
        if own and own.first:
            unit = periods.value_at(own.first.targets, time)
        for name in earlier:
            for rule in converting.pop(name, ()):
                unit = rule.unit or unit
        return StepUnit(unit, any(converting.values()))

    def _plan_slot(self, track: Track, slot: str) -> dict[int, list[Span]]:
        rivals = self._snapshot.rules.for_track(track, only=lambda rule: _slot_of(rule) == slot)
        return {use.rule_id: use.spans for use in make_plan(rivals).uses}

    def _find_converters(self, track: Track) -> tuple[list[Rule], list[tuple[Span, Calibration]]]:
        """Returns a track's formulas and orders, and where each of its calibrations applies."""
        found = self._snapshot.rules.for_track(
            track, only=lambda rule: isinstance(rule, Calibration | DerivingStep | Order)
        )
        rules: list[Rule] = [entry.rule for entry in found]
        return [r for r in rules if not isinstance(r, Calibration)], calibrations_in_force(rules)


def _slot_of(rule: Rule) -> str | None:
    """Names the rules that can take this one's place."""
    if isinstance(rule, RatingPart):
        return "rating"
    return rule.slot if isinstance(rule, Step) else None
