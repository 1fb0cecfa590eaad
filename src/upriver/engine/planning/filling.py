"""Settles how a track's fills work at each time, from what its values mean."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from upriver.correct.counter import Counter
from upriver.correct.estimating import Scale
from upriver.correct.fill import Fill, PlannedFill
from upriver.correct.plan import Link, Use
from upriver.engine.meaning.meanings import MeaningBook
from upriver.engine.meaning.units import Series, UnitBook
from upriver.engine.planning.rulebook import Rulebook
from upriver.model import periods
from upriver.model.expressions import Reference
from upriver.model.meaning import Meaning
from upriver.model.periods import Periods
from upriver.model.readings import Track
from upriver.model.spans import Span, union, within
from upriver.model.units import converts, is_same_unit


def fillable(rulebook: Rulebook, book: MeaningBook, track: Track) -> Periods[Meaning | None]:
    """Returns what matters to a fill of a track's meaning, or None where nothing may be filled.

    That is under a `counter` rule, whose next amount already holds what fell in a gap.
    """
    found: Periods[Meaning | None] = [
        (span, _bare(meaning)) for span, meaning in book.meanings(track, "corrected")
    ]
    counted = _counted(rulebook, track)
    for placement in book.placements(track):
        theirs = _counted(rulebook, placement.instrument)
        counted += [part for span in placement.spans for part in within(theirs, span)]
    for span in counted:
        periods.overwrite(found, span, None)
    return periods.merged(found)


def planned(use: Use, fill: Fill, meanings: Periods[Meaning | None]) -> Iterator[Use]:
    """Divides a fill's use by the kinds of number that the track holds in its ranges."""
    spans: dict[Scale, list[Span]] = {}
    for whole in use.spans:
        for span, meaning in periods.during(meanings, whole):
            if meaning and (scale := fill.scale_of(meaning)):
                spans.setdefault(scale, []).append(span)
    for scale, own in spans.items():
        step = PlannedFill.model_construct(**dict(fill), scale=scale)
        yield replace(use, step=step, spans=union(own))


def in_own_unit(
    units: UnitBook, track: Track, fill: Fill, links: Mapping[Reference, Link | None]
) -> Iterator[tuple[Reference, Link]]:
    """Converts the channels that a fill takes as they are. It reads none that does not convert."""
    for name, unit, target in unlike_units(units, track, fill):
        if (link := links[name]) and converts(unit, target):
            yield name, link._replace(in_unit=(unit, target))
        elif link:
            yield name, Link((), link.level)


def unlike_units(units: UnitBook, track: Track, fill: Fill) -> Iterator[tuple[Reference, str, str]]:
    """Yields each channel that a fill takes in another unit, with that unit and the track's.

    A regression needs no common unit, unless it only turns a direction.
    """
    series = Series(track.device, track.channel)
    target = units.units(series).unit
    for name in fill.choices if target else ():
        theirs = units.units(units.input_of(series, name) or series)
        unit = theirs.working_unit or theirs.unit if name.level == "decoded" else theirs.unit
        if not (unit and target) or is_same_unit(unit, target):
            continue
        if converts(unit, target) or not fill.fitted_on:
            yield name, unit, target


def _bare(meaning: Meaning) -> Meaning:
    return Meaning(
        kind=meaning.kind,
        is_direction=meaning.is_direction,
        is_signed=meaning.is_signed,
        input_circle=meaning.full_circle,
    )


def _counted(rulebook: Rulebook, track: Track) -> list[Span]:
    return [e.rule.span for e in rulebook.for_track(track, only=lambda r: isinstance(r, Counter))]
