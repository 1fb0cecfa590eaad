"""The files that an analysis gives, named as InaSAFE names its layers."""

import json

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from upriver.features.hazards.analysis.classes import EARTHQUAKE
from upriver.features.hazards.analysis.contours import contour_fields, mmi_contours
from upriver.features.hazards.analysis.footprint import Footprint, footprint_of
from upriver.features.hazards.analysis.geometry import cut_at_antimeridian
from upriver.features.hazards.analysis.impact import Classified, Impact
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.report import render_report
from upriver.features.hazards.analysis.summary import classes_beyond_the_data, summarise
from upriver.features.hazards.analysis.tallies import Fields

Feature = tuple[BaseGeometry, Fields]

_DECIMALS = 7  # about a centimetre


def impact_files(impact: Impact, template: str | None = None) -> dict[str, bytes]:
    """Returns the summary, the report and the GeoJSON layers, by file name."""
    summary, layers = summarise(impact), {}
    footprint = impact.footprint
    layers["hazard_summary"] = _zones(impact, footprint) if footprint else []
    if footprint and footprint.grid and footprint.hazard is EARTHQUAKE:
        contours = mmi_contours(footprint.grid).items()
        layers["earthquake_contour"] = [(lines, contour_fields(mmi)) for mmi, lines in contours]
    if impact.exposure.areas:
        layers["aggregation_summary"] = list(
            zip(impact.areas, map(_flat, summary["areas"]), strict=False)
        )
    if impact.exposure.buildings:
        layers["impact_buildings"] = _exposed(impact, impact.buildings)
    if impact.exposure.places:
        layers["impact_places"] = _exposed(impact, impact.places)
    return {
        "analysis_summary.json": json.dumps(summary, indent=2).encode() + b"\n",
        "report.html": render_report(impact, template).encode(errors="replace"),
        **{f"{name}.geojson": _geojson(features) for name, features in layers.items()},
    }


def class_map(layer: Layer) -> Fields:
    """Returns a layer's classes as coloured GeoJSON. Its `legend` has the worst class first."""
    footprint = footprint_of(layer, [])
    features: list[Feature] = []
    for rank, zone in (footprint.zones() if footprint else {}).items():
        each = layer.hazard.classes[rank - 1]
        fields = {"hazard_class": each.key, "label": each.label, "colour": each.colour}
        features.append((zone, fields | {"affected": each.affected}))
    collection: Fields = json.loads(_geojson(features))
    return collection | {"legend": [fields for _, fields in features]}


def _zones(impact: Impact, footprint: Footprint) -> list[Feature]:
    found = {kind: getattr(impact, kind) for kind in impact.exposure.kinds}
    zones, beyond = [], classes_beyond_the_data(impact)
    for rank, zone in footprint.zones().items():
        counts = {
            kind: each and round(float(each.counts[:, rank].sum()), 2)
            for kind, each in found.items()
        }
        counts |= {kind: None for kind, ranks in beyond.items() if rank in ranks}
        colour = {"colour": footprint.hazard.classes[rank - 1].colour}
        zones.append((zone, _class(impact, rank) | colour | counts))
    return zones


def _exposed(impact: Impact, found: Classified | None) -> list[Feature]:
    if found is None:
        return []
    shapes, fields = found.features.shapes, found.features.fields
    return [
        (shapes[n], {name: cells[n] for name, cells in fields.items()} | _class(impact, rank))
        for n, rank in enumerate(found.ranks.tolist())
        if rank
    ]


def _class(impact: Impact, rank: int) -> Fields:
    hazard = impact.layer.hazard
    return {"hazard_class": hazard.class_key(rank), "affected": hazard.is_affected(rank)}


def _flat(row: Fields) -> Fields:
    """Flattens nested fields, which a GIS shows badly."""
    flat: Fields = {}
    for key, value in row.items():
        nested = isinstance(value, dict)
        flat |= {f"{key}_{inner}": value[inner] for inner in value} if nested else {key: value}
    return flat


def _geojson(features: list[Feature]) -> bytes:
    shapes = cut_at_antimeridian(np.array([shape for shape, _ in features], object))
    shapes = shapely.transform(shapely.orient_polygons(shapes), lambda xy: xy.round(_DECIMALS))
    lines = ",\n".join(
        f'{{"type":"Feature","properties":{json.dumps(fields)},"geometry":{geometry}}}'
        for (_, fields), geometry in zip(features, shapely.to_geojson(shapes), strict=True)
    )
    return f'{{"type":"FeatureCollection","features":[\n{lines}\n]}}\n'.encode()
