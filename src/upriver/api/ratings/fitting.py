"""Fits a rating to a channel's gaugings, and words it as a rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upriver.api.ranges import typed_span
from upriver.api.ratings.report import (
    gaugings_of,
    in_units,
    known_device,
    periods_of,
    unit_of_stage,
)
from upriver.correct.kinds import parse_rule
from upriver.correct.ratings.fitting import fit_power_law
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import InputError
from upriver.model.times import TimeLike, format_time, parse_time
from upriver.model.wording import plural


@dataclass
class FittedGauging:
    """A gauging against the fitted curve."""

    rule: int
    time: str
    stage: float
    discharge: float
    fitted: float | None
    residual_percent: float | None  # how far the gauging lies above the curve
    left_out: str | None  # why the fit did not use it


@dataclass
class RatingFit:
    """The curve Q = c · (h - e) ^ beta that fits some gaugings best, and the rule that uses it."""

    c: float
    e: float
    beta: float
    count: int
    deviation: float  # of the residuals in ln Q; 0.05 is about 5%
    stages: tuple[float, float]  # the lowest and the highest that were gauged
    stage_unit: str | None
    unit: str | None
    gaugings: list[FittedGauging]
    rule: dict[str, Any]


def fit_rating(
    snapshot: Snapshot,
    device: str,
    stage: str,
    *,
    channel: str,
    start: TimeLike | None,
    until: TimeLike | None,
    offset: float | None,
    valid_from: TimeLike | None,
    unit: str | None,
) -> RatingFit:
    """See `Workspace.fit_rating`."""
    device = known_device(snapshot, device)
    channel, zone = snapshot.rules.current_name(device, channel), snapshot.rules.zone_of(device)
    if snapshot.tracks(device):
        stage = snapshot.find_channels(device, [stage])[0].name
    span = typed_span(start, until, None, zone)
    entries = [e for e in gaugings_of(snapshot, device, channel) if span.holds(e.rule.at)]
    if not entries:
        raise InputError(f"{device} has no gaugings of {channel} to fit; import a sheet of them")

    # A gauging that states no unit is in that of the rating, or else of the stage channel.
    ratings = [period.rating.rule for period in periods_of(snapshot, device, channel)]
    stage_units = [*(r.stage_unit for r in ratings), unit_of_stage(snapshot, device, stage)]
    stage_unit = _one_unit([e.rule.stage_unit for e in entries], stage_units)
    unit = unit or _one_unit([e.rule.discharge_unit for e in entries], [r.unit for r in ratings])
    stages, flows = np.array([in_units(entry, stage_unit, unit) for entry in entries]).T
    is_used = np.array([entry.rule.unfit_because is None for entry in entries])
    law = fit_power_law(stages[is_used], flows[is_used], offset)

    fitted = law.c * np.maximum(stages - law.e, 0) ** law.beta
    gaugings = [
        FittedGauging(
            entry.id, format_time(entry.rule.at), h, q, rated or None,
            100 * (q - rated) / rated if rated else None, entry.rule.unfit_because,
        )
        for entry, (h, q, rated) in zip(entries, np.c_[stages, flows, fitted].tolist(), strict=True)
    ]  # fmt: skip
    count, gauged = int(is_used.sum()), (float(min(stages[is_used])), float(max(stages[is_used])))
    keys = {"kind": "rating", "device": device, "channel": channel, "stage": stage}
    rule: dict[str, Any] = keys | {"stage_unit": stage_unit, "unit": unit, "stages": gauged}
    rule |= {"c": law.c, "e": law.e, "beta": law.beta}
    rule["from"] = None if valid_from is None else format_time(parse_time(valid_from, zone))
    rule["reason"] = f"fitted to {plural(count, 'gauging')}"
    body = parse_rule(rule).body()
    return RatingFit(*law[:3], count, law.deviation, gauged, stage_unit, unit, gaugings, body)


def _one_unit(stated: list[str | None], usual: list[str | None]) -> str | None:
    """Returns the gaugings' first unit, or the usual one if any of them states none."""
    units = [*stated, *usual] if all(stated) else [*usual, *stated]
    return next(filter(None, units), None)
