"""A channel's ratings and shifts, with each gauging set against the curve of its time."""

import math
from dataclasses import dataclass

import numpy as np

from upriver.correct.ratings.curve import Curve
from upriver.correct.ratings.dating import RatingPart, RatingPeriod, rating_periods
from upriver.correct.ratings.gauging import Gauging
from upriver.correct.ratings.rating import ShiftedRating
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import InputError
from upriver.model.readings import Track
from upriver.model.rules import Revision
from upriver.model.spans import ALWAYS, BEGINNING, END, Span
from upriver.model.times import format_time
from upriver.model.units import convert_numbers, converts, length_in_name

_DRAWN_POINTS = 100


@dataclass
class ListedShift:
    """A shift, and the range in which it holds or is prorated to the next."""

    rule: int
    start: str | None
    until: str | None
    is_prorated: bool
    points: list[tuple[float | None, float]]  # (stage, shift); a constant one has no stage
    reason: str | None


@dataclass
class ListedRating:
    """A rating, and the range in which it is in force."""

    rule: int
    name: str | None
    start: str | None
    until: str | None
    stage: str
    stage_unit: str | None
    unit: str | None
    stages: tuple[float, float]  # the lowest and the highest
    is_extended: bool
    points: list[tuple[float, float]]  # (stage, discharge), where its segments meet
    offsets: list[float]
    curve: list[tuple[float, float]]  # enough points to draw it with straight lines
    shifts: list[ListedShift]


@dataclass
class ComparedGauging:
    """A gauging in the units of the rating at its time. The fields from `rating` on need one."""

    rule: int
    number: str | None
    time: str
    stage: float
    discharge: float
    stage_unit: str | None
    unit: str | None
    quality: str | None
    control: str | None
    error_percent: float | None
    rating: int | None = None
    rated: float | None = None  # by the base rating
    residual_percent: float | None = None  # how far the gauging lies above that
    implied_shift: float | None = None  # which would make the rating give the gauged discharge
    low_shift: float | None = None  # the same for the ends of its error band
    high_shift: float | None = None
    applied_shift: float | None = None
    shifted: float | None = None  # by the rating with the applied shift
    shifted_residual_percent: float | None = None
    is_within_error: bool | None = None  # whether `shifted` lies in its error band


@dataclass
class RatingReport:
    """All that turns a device's stage into one channel's discharge, oldest first."""

    device: str
    channel: str
    ratings: list[ListedRating]
    gaugings: list[ComparedGauging]


def rating_report(
    snapshot: Snapshot, device: str, channel: str, span: Span = ALWAYS
) -> RatingReport:
    """Lists the ratings, shifts and gaugings of a range."""
    device = known_device(snapshot, device)
    channel = snapshot.rules.current_name(device, channel)
    periods = [each for each in periods_of(snapshot, device, channel) if each.span.overlaps(span)]
    listed = {period.rating.id: _listed(snapshot, period, span) for period in periods}
    gaugings = []
    for entry in (e for e in gaugings_of(snapshot, device, channel) if span.holds(e.rule.at)):
        period = next((period for period in periods if period.span.holds(entry.rule.at)), None)
        if period and not are_alike(entry.rule.discharge_unit, period.rating.rule.unit):
            period = None
        gaugings.append(_gauging(entry, period and listed[period.rating.id]))
        if period:
            _compare(gaugings[-1], period.rating, entry.rule.at)
    return RatingReport(device, channel, [*listed.values()], gaugings)


def known_device(snapshot: Snapshot, device: str) -> str:
    """Returns a device's own name, or raises if neither readings nor rules know it."""
    device = snapshot.device_name(device)
    if not (snapshot.tracks(device) or rated_channels(snapshot, device)):
        raise snapshot.unknown_device(device)
    return device


def rated_channels(snapshot: Snapshot, device: str) -> list[str]:
    """Lists a device's channels that have a rating, a shift or a gauging."""
    rules = snapshot.rules
    examples = (family.example for family in rules.families(device))
    names = [rule.channel[0] for rule in examples if isinstance(rule, RatingPart)]
    names += [entry.rule.channel for entry in rules.of_kind(Gauging, device)]
    return sorted({rules.current_name(device, name) for name in names})


def periods_of(snapshot: Snapshot, device: str, channel: str) -> list[RatingPeriod]:
    series = Track(device, channel)
    return rating_periods(
        snapshot.rules.for_series(series, only=lambda r: isinstance(r, RatingPart))
    )


def shift_at(snapshot: Snapshot, device: str, channel: str, time: int, since: int) -> int | None:
    """Returns the id of the shift that is in force at a time, unless it is zero or too early."""
    ratings = (each for each in periods_of(snapshot, device, channel) if each.span.holds(time))
    shifts = (each for period in ratings for each in period.rating.rule.shifts.periods)
    shift = next((each.first for each in shifts if each.span.holds(time)), None)
    if shift is None or shift.rule.span.start < since:
        return None
    return shift.id if any(amount for _, amount in shift.rule.diagram(None)) else None


def gaugings_of(snapshot: Snapshot, device: str, channel: str) -> list[Revision[Gauging]]:
    rules = snapshot.rules
    found = rules.of_kind(Gauging, device)
    own = (entry for entry in found if rules.current_name(device, entry.rule.channel) == channel)
    return sorted(own, key=lambda entry: (entry.rule.at, entry.id))


def unit_of_stage(snapshot: Snapshot, device: str, stage: str) -> str | None:
    """Returns a stage channel's unit, as a rating takes it."""
    name = snapshot.rules.current_name(device, stage)
    units = (each.unit_at("corrected") for each in snapshot.channels(device) if each.name == name)
    return next(units, None) or length_in_name(name)


def in_units(
    entry: Revision[Gauging], stage_unit: str | None, unit: str | None
) -> tuple[float, float]:
    """Returns a gauging's stage and discharge. Without a unit of its own, it is in these."""
    gauging = entry.rule
    if not are_alike(gauging.discharge_unit, unit):
        own = gauging.discharge_unit
        raise InputError(f"gauging {entry.id} is in {own}, which does not convert to {unit}")
    stage = in_unit(gauging.stage, gauging.stage_unit, stage_unit)
    return stage, in_unit(gauging.discharge, gauging.discharge_unit, unit)


def are_alike(unit: str | None, other: str | None) -> bool:
    """Tells whether two units convert. One that is not stated is taken to be the other."""
    return not (unit and other) or converts(unit, other)


def in_unit(value: float, unit: str | None, target: str | None) -> float:
    """Converts a number between two units that `are_alike`."""
    return float(convert_numbers(np.array([value]), unit, target)[0]) if unit and target else value


def _listed(snapshot: Snapshot, period: RatingPeriod, span: Span) -> ListedRating:
    rating, curve = period.rating.rule, period.rating.rule.curve
    stage = rating.stage_channel
    shifts = []
    for each in (each for each in rating.shifts.periods if each.span.overlaps(span)):
        shift = each.first.rule
        points = [(h if shift.points else None, s) for h, s in shift.diagram(rating.stage_unit)]
        start, until = _ends(each.span.clip(period.span))
        shifts.append(
            ListedShift(each.first.id, start, until, bool(each.last), points, shift.reason)
        )
    flows = curve.discharge(curve.edges)
    return ListedRating(
        period.rating.id,
        rating.name,
        *_ends(period.span),
        stage,
        rating.stage_unit or unit_of_stage(snapshot, rating.device or "", stage),
        rating.unit,
        curve.stages,
        rating.extend,
        [*(rating.points or zip(curve.edges.tolist(), flows.tolist(), strict=True))],
        [*rating.offset] if rating.e is None else [rating.e],
        _drawn(curve),
        shifts,
    )


def _drawn(curve: Curve) -> list[tuple[float, float]]:
    low, high = curve.stages
    shares = np.linspace(0, 1, _DRAWN_POINTS) ** 2  # It bends most at its foot.
    stages = low + (high - low) * shares
    return [*zip(stages.tolist(), curve.discharge(stages).tolist(), strict=True)]


def _ends(span: Span) -> tuple[str | None, str | None]:
    start, stop = (None if time in (BEGINNING, END) else format_time(time) for time in span)
    return start, stop


def _gauging(entry: Revision[Gauging], rating: ListedRating | None) -> ComparedGauging:
    gauging = entry.rule
    stage_unit = (rating and rating.stage_unit) or gauging.stage_unit
    unit = (rating and rating.unit) or gauging.discharge_unit
    return ComparedGauging(
        entry.id,
        gauging.number,
        format_time(gauging.at),
        *in_units(entry, stage_unit, unit),
        stage_unit,
        unit,
        gauging.quality,
        gauging.control,
        gauging.error_percent,
    )


def _compare(gauging: ComparedGauging, entry: Revision[ShiftedRating], time: int) -> None:
    """Fills in how a gauging stands to a rating."""
    rating, stage = entry.rule, np.array([gauging.stage])
    shift = rating.shift(stage, np.array([time]))
    rated = rating.discharge(np.append(stage, stage + shift))
    band = np.nan if gauging.error_percent is None else gauging.error_percent / 100
    needed = rating.curve.stage(gauging.discharge * np.array([1, 1 - band, 1 + band]))
    if not rating.extend:
        needed[rating.curve.is_beyond(needed)] = np.nan
    with np.errstate(all="ignore"):
        residuals = 100 * (gauging.discharge - rated) / rated

    gauging.rating, gauging.applied_shift = entry.id, float(shift[0])
    gauging.rated, gauging.shifted = map(_known, rated)
    gauging.residual_percent, gauging.shifted_residual_percent = map(_known, residuals)
    gauging.implied_shift, gauging.low_shift, gauging.high_shift = map(_known, needed - stage)
    if gauging.shifted is not None and gauging.error_percent is not None:
        gauging.is_within_error = (
            abs(gauging.shifted - gauging.discharge) <= band * gauging.discharge
        )


def _known(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
