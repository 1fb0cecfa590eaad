"""The steps of a site's track: its deployments, and the rules that its instruments leave it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import cast

from upriver.correct.calibration import Calibration, Uncalibrated
from upriver.correct.counter import Counter
from upriver.correct.deployment import Placement
from upriver.correct.plan import Link, Use
from upriver.correct.step import Step
from upriver.engine.planning.rulebook import Rulebook
from upriver.model.expressions import Reference
from upriver.model.rules import Revision, SeriesRule
from upriver.model.spans import BEGINNING, END, Span, within, without


def deployed(rulebook: Rulebook, placement: Placement) -> Use:
    """Returns the use of a deployment, which takes its rows from an instrument's track."""
    [entry], instrument = rulebook.numbered([placement.rule_id]), placement.instrument
    name, link = Reference(instrument.channel, instrument.device), Link((instrument,), "corrected")
    step = cast(Step, entry.rule)
    return Use(step, [*placement.spans], entry.id, entry.revision, {name: link}, (link,))


def of_site(
    rulebook: Rulebook,
    placements: list[Placement],
    rules: Sequence[Revision[SeriesRule]],
    uses: list[Use],
) -> Iterator[Use]:
    """Yields a track's deployments, and its other uses outside where an instrument has them."""
    yield from (deployed(rulebook, placement) for placement in placements)
    left = {
        entry.id: [
            span
            for placement in placements
            if rulebook.leaves_to(entry.rule, placement.instrument)
            for span in placement.spans
        ]
        for entry in rules
        if entry.rule.device != placements[0].site.device
    }
    calibrations = [entry for entry in rules if isinstance(entry.rule, Calibration)]
    first_own = min((e.rule.span.start for e in calibrations if e.id not in left), default=END)
    calibrated = [span for entry in calibrations for span in left.get(entry.id, ())]
    for use in uses:
        holes = left.get(use.rule_id, [])
        if isinstance(use.step, Uncalibrated):
            holes = within(calibrated, Span(stop=first_own))
        spans = without(use.spans, holes) if holes else use.spans
        if isinstance(use.step, Counter):  # One gauge's total says nothing of another's.
            spans = _cut_at_swaps(spans, placements)
        if spans:
            yield use if spans is use.spans else replace(use, spans=spans)


def _cut_at_swaps(spans: list[Span], placements: list[Placement]) -> list[Span]:
    edges = sorted({BEGINNING, END, *(edge for each in placements for edge in each.span)})
    return [part for ends in pairwise(edges) for part in within(spans, Span(*ends))]
