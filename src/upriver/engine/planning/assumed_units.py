"""Finds where a rating or a site takes numbers that have no unit as if they were in its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from upriver.correct.assumed_unit import AssumedUnit
from upriver.correct.deployment import Deployment
from upriver.correct.plan import Use
from upriver.correct.ratings.rating import Rating
from upriver.engine.meaning.units import Series, UnitBook
from upriver.model.meaning import Evidence
from upriver.model.readings import Track
from upriver.model.spans import Span, union
from upriver.model.units import parse_unit


def doubting_uses(units: UnitBook, track: Track, uses: Iterable[Use]) -> list[Use]:
    """Returns the steps that carry that doubt, for some of a track's uses."""
    spans = defaultdict[tuple[str, str], list[Span]](list)
    for use in uses:
        for doubt in doubts(units, Series(*track[:2]), use):
            stage = "formula" if isinstance(use.step, Rating) else "missing"
            spans[doubt, stage] += use.spans
    return [
        Use(AssumedUnit(doubt=doubt, runs_with=stage), union(found))
        for (doubt, stage), found in sorted(spans.items())
    ]


def doubts(units: UnitBook, series: Series, use: Use) -> Iterator[str]:
    """Says which of a use's inputs has no unit, and what it is taken to be in."""
    step = use.step
    if isinstance(step, Rating) and step.stage_unit:
        stage = units.input_of(series, step.input)
        if stage and not units.stage_unit(stage):
            yield f"{stage.channel} has no unit, and is taken to be in {step.stage_unit}"
    elif isinstance(step, Deployment) and (unit := _borrowed_unit(units, series)):
        for instrument in (Series(*t[:2]) for link in use.leads for t in link.tracks):
            theirs = units.units(instrument)
            if theirs.is_converted and not theirs.unit:
                yield f"{instrument} has no unit, and is taken to be in {unit}"


def _borrowed_unit(units: UnitBook, site: Series) -> str | None:
    """Returns a site's one unit, if only its instruments give it and there are others like it."""
    own = units.units(site)
    if own.mixed.get("decoded") or own.evidence.get("decoded") != Evidence.FORMAT:
        return None
    known = parse_unit(own.decoded_unit) if own.decoded_unit else None
    is_ph = (own.decoded_unit or "").casefold() == "ph"  # Pint reads that as picohenry.
    return None if known is None or known.dimensionless or is_ph else own.decoded_unit
