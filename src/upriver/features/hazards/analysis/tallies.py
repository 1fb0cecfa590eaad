"""Turns counts by class into the fields of InaSAFE's summary tables."""

from typing import Any

import numpy as np

from upriver.features.hazards.analysis.classes import (
    EARTHQUAKE,
    NOT_EXPOSED,
    Floats,
    Hazard,
    Indices,
    Ranks,
)
from upriver.features.hazards.analysis.fatalities import FATALITY_MODELS
from upriver.features.hazards.analysis.needs import NeedsProfile, relief_fields

Fields = dict[str, Any]
# A row for each area and a last one for what lies in none; a column for each rank.
Tally = Floats


def tally(
    shape: tuple[int, ...], areas: Indices, ranks: Ranks, weights: Floats | None = None
) -> Tally:
    """Counts items, or sums their weights, by area and rank."""
    rows, columns = shape
    counts = np.bincount(areas * columns + ranks, weights, minlength=rows * columns)
    return counts.reshape(shape).astype(np.float64)


def class_fields(hazard: Hazard, by_rank: Floats) -> Fields:
    by_class = list(zip(hazard.classes, by_rank[1:], strict=True))
    counts = {each.count_field: count for each, count in by_class} | {
        f"{NOT_EXPOSED}_hazard_count": by_rank[0],
        "total_affected": sum(count for each, count in by_class if each.affected),
        "total_not_affected": sum(count for each, count in by_class if not each.affected),
        "total_exposed": by_rank[1:].sum(),
        "total_not_exposed": by_rank[0],
        "total": by_rank.sum(),
    }
    return {field: _rounded(float(count)) for field, count in counts.items()}


def people_fields(hazard: Hazard, by_rank: Floats, model: str, profile: NeedsProfile) -> Fields:
    fields, survivors = class_fields(hazard, by_rank), by_rank[1:]
    if hazard is EARTHQUAKE:
        deaths = {
            name: by_rank[1:] * [each.rate(mmi) for mmi in range(1, len(by_rank))]
            for name, each in FATALITY_MODELS.items()
        }
        totals = {name: round(by_class.sum()) for name, by_class in deaths.items()}
        fields |= {"fatalities": totals[model], "fatalities_by_model": totals}
        survivors = survivors - deaths[model]
    displaced = round(float(survivors @ [each.displacement_rate for each in hazard.classes]))
    return fields | {"displaced": displaced} | relief_fields(displaced, profile)


def _rounded(count: float) -> float:
    count = round(count, 2)
    return int(count) if count.is_integer() else count
