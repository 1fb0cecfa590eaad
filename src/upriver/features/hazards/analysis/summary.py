"""An impact as plain values: the JSON that is printed, stored and handed to the report."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import shapely
from numpy.typing import NDArray

from upriver.features.hazards.analysis.classes import EARTHQUAKE
from upriver.features.hazards.analysis.geometry import Shapes, within
from upriver.features.hazards.analysis.impact import Classified, Impact
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.population import People
from upriver.features.hazards.analysis.tallies import Fields, class_fields, people_fields
from upriver.model.times import format_time

OUTSIDE_AREAS = "Outside all areas"


def describe(layer: Layer) -> Fields:
    """Returns the facts that identify a layer's event."""
    return {
        "hazard": layer.hazard.key,
        "event_id": layer.event_id or None,
        "time": None if layer.time is None else format_time(layer.time),
        "important": layer.important,
        "event": layer.event,
    }


def summarise(impact: Impact) -> Fields:
    """Returns an impact's figures as JSON values.

    Those for people are at the top level. Without overlap they are absent, never zero.
    """
    counted = {kind: getattr(impact, kind) for kind in impact.exposure.kinds}
    figures = _figures(impact, slice(None))
    _mark_unknown(impact, figures, classes_beyond_the_data(impact))
    for kind in ("buildings", "places"):
        if kind in counted:
            figures.setdefault(kind, None)
    if impact.places:
        figures["places"]["list"] = place_rows(impact, impact.places)
    if impact.population:
        figures["needs_profile"] = impact.needs.name
        if impact.layer.hazard is EARTHQUAKE:
            figures["fatality_model"] = impact.fatality_model
    if impact.exposure.areas:
        figures["areas"] = area_rows(impact)
    coverage = {
        kind: found and round(found.coverage, 4)
        for kind, found in counted.items()
        if kind != "places"
    }
    return describe(impact.layer) | {
        "overlap": any(counted.values()),
        "message": _message(impact),
        "coverage": coverage,
        "notes": list(dict.fromkeys(impact.notes)),
        **figures,
    }


def area_rows(impact: Impact) -> list[Fields]:
    """Returns a row for each area in the file's order, and one for anything outside them all."""
    beyond = _beyond_the_data(impact)
    rows = [
        {"aggregation_name": name} | _figures(impact, slice(n, n + 1), beyond[n])
        for n, name in enumerate([*impact.area_names, OUTSIDE_AREAS])
    ]
    if (footprint := impact.footprint) and len(impact.areas):
        for kind, ranks in classes_beyond_the_data(impact).items():
            parts = np.flatnonzero(np.isin(footprint.ranks, list(ranks)))
            part, area = shapely.STRtree(impact.areas).query(
                footprint.polygons[parts], "intersects"
            )
            for n, rank in set(zip(area, footprint.ranks[parts[part]], strict=True)):
                _mark_unknown(impact, rows[n], {kind: {rank}})
    found = (impact.population, impact.buildings, impact.places)
    return rows if any(each.counts[-1].any() for each in found if each) else rows[:-1]


def place_rows(impact: Impact, places: Classified) -> list[Fields]:
    """Returns a row for each place: the worst class first, and within a class the largest."""
    hazard, footprint = impact.layer.hazard, impact.footprint
    x, y = shapely.get_coordinates(places.points).T
    values = np.full(len(x), np.nan)
    if footprint and (grid := footprint.grid):
        values = np.where(within(grid.bounds, x, y), grid.values.flat[grid.cell_at(x, y)], values)
    sizes = _populations(places)
    rows = [
        {
            "name": name,
            "hazard_class": hazard.class_key(places.ranks[n]),
            "hazard_value": None if np.isnan(values[n]) else float(f"{values[n]:.6g}"),
            "population": sizes[n],
            "longitude": round((float(x[n]) + 180) % 360 - 180, 7),
            "latitude": round(float(y[n]), 7),
        }
        for n, name in enumerate(places.features.names())
    ]
    order = sorted(range(len(rows)), key=lambda n: (-int(places.ranks[n]), -(sizes[n] or 0)))
    return [rows[n] for n in order]


def _populations(places: Classified) -> list[int | None]:
    fields = {name.lower(): cells for name, cells in places.features.fields.items()}
    cells = fields.get("population") or fields.get("pop_max") or [None] * len(places.ranks)
    digits = [str(cell).partition(".")[0] for cell in cells]
    return [int(text) if text.isdecimal() and len(text) < 12 else None for text in digits]


def classes_beyond_the_data(impact: Impact) -> dict[str, set[int]]:
    """Returns, for each exposure, the ranks that occur only where its file does not reach."""
    beyond = {}
    for kind, found in _bounded(impact).items():
        assert impact.footprint
        polygons, ranks = impact.footprint.polygons, impact.footprint.ranks
        empty = found.counts.sum(axis=0)[ranks] == 0
        polygons, ranks = polygons[empty], ranks[empty]
        beyond[kind] = set(ranks.tolist()) - set(ranks[_reaches(found, polygons)].tolist())
    return beyond


def _beyond_the_data(impact: Impact) -> list[set[str]]:
    """Returns, for each row of areas, the exposures whose files do not reach it."""
    beyond = [set[str]() for _ in range(len(impact.areas) + 1)]
    for kind, found in _bounded(impact).items():
        for n in np.flatnonzero(~found.counts[:-1].any(axis=1) & ~_reaches(found, impact.areas)):
            beyond[n].add(kind)
    return beyond


def _bounded(impact: Impact) -> dict[str, People | Classified]:
    """Returns the exposures whose bounds show what they cover. A list of places is not one."""
    return {kind: found for kind in ("population", "buildings") if (found := getattr(impact, kind))}


def _reaches(found: People | Classified, shapes: Shapes) -> NDArray[np.bool_]:
    rings = found.features.frame.outlines() if isinstance(found, Classified) else found.outlines
    reached = np.zeros(len(shapes), np.bool_)
    for ring in rings:
        outline = shapely.MultiPoint(ring[np.isfinite(ring).all(axis=1)]).convex_hull
        reached |= shapely.relate_pattern(shapes, outline, "T********")
    return reached


def _mark_unknown(impact: Impact, figures: Fields, unknown: Mapping[str, set[int]]) -> None:
    """Sets to None the counts of classes that an exposure's file does not reach."""
    for kind, ranks in unknown.items():
        counts = figures.get(kind, figures) or {}  # Those of people are at the top level.
        fields = {impact.layer.hazard.classes[rank - 1].count_field for rank in ranks}
        counts.update(dict.fromkeys(fields & counts.keys()))


def _figures(impact: Impact, areas: slice, unknown: Collection[str] = ()) -> Fields:
    hazard, figures = impact.layer.hazard, {}
    if impact.population and "population" not in unknown:
        by_rank = impact.population.counts[areas].sum(axis=0)
        figures = people_fields(hazard, by_rank, impact.fatality_model, impact.needs)
    for kind, found in (("buildings", impact.buildings), ("places", impact.places)):
        if found:
            by_rank = found.counts[areas].sum(axis=0)
            figures[kind] = None if kind in unknown else class_fields(hazard, by_rank)
    return figures


def _message(impact: Impact) -> str:
    if impact.footprint is None:
        return "The layer reports no flooded area."
    sentences = []
    for kind in impact.exposure.kinds:
        found, things = getattr(impact, kind), "people" if kind == "population" else kind
        if found is None:
            sentences.append(
                f"The hazard does not overlap the {kind} data, "
                f"so the number of {things} affected is unknown."
            )
        elif found.coverage < 0.995:
            share = f"{math.floor(found.coverage * 100)}%" if found.coverage >= 0.01 else "under 1%"
            sentences.append(
                f"The {kind} data covers {share} of the affected area; "
                f"{things} beyond it are not counted."
            )
    return " ".join(sentences)
