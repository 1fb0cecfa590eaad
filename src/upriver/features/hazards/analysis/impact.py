"""Lays a hazard over people, buildings, places and areas."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from upriver.features.hazards.analysis.classes import Ranks
from upriver.features.hazards.analysis.fatalities import FATALITY_MODELS
from upriver.features.hazards.analysis.footprint import Footprint, footprint_of
from upriver.features.hazards.analysis.geometry import Shapes, locate
from upriver.features.hazards.analysis.inputs import check_choice, naming
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.needs import BNPB, NeedsProfile
from upriver.features.hazards.analysis.population import People, count_people
from upriver.features.hazards.analysis.rasters import open_raster
from upriver.features.hazards.analysis.tallies import Tally, tally
from upriver.features.hazards.analysis.vectors import Features, read_features
from upriver.model.errors import InputError


@dataclass(frozen=True)
class Exposure:
    """The files of what a hazard may affect.

    They are paths, since they can be of national size and only a part is read.
    """

    population: Path | None = None  # a raster of people per cell
    buildings: Path | None = None
    places: Path | None = None
    areas: Path | None = None
    area_name: str | None = None  # the field that names an area; by default the likeliest

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in ("population", "buildings", "places") if getattr(self, kind)]


@dataclass(frozen=True)
class Classified:
    """Buildings or places, each with its class."""

    features: Features
    points: Shapes  # one inside each, which decides its area
    ranks: Ranks
    counts: Tally
    coverage: float


@dataclass
class Impact:
    """The result of an analysis.

    An exposure is None if it was not given, or if it does not overlap the hazard.
    """

    layer: Layer
    exposure: Exposure
    fatality_model: str
    needs: NeedsProfile
    notes: list[str]
    footprint: Footprint | None = None
    areas: Shapes = field(default_factory=lambda: np.array([], object))
    area_names: list[str] = field(default_factory=list)
    population: People | None = None
    buildings: Classified | None = None
    places: Classified | None = None


def analyse(
    layer: Layer,
    exposure: Exposure,
    *,
    fatality_model: str = "itb_bayesian",
    needs: NeedsProfile = BNPB,
) -> Impact:
    """Counts the people, buildings and places in each class of a hazard layer."""
    check_choice(fatality_model, "the fatality model", FATALITY_MODELS)
    if not exposure.kinds:
        raise InputError(
            "there is nothing to count", advice="give {population}, {buildings} or {places}"
        )
    for path in (exposure.population, exposure.buildings, exposure.places, exposure.areas):
        if path and not path.is_file():
            raise InputError("there is no such file", file=str(path))
    impact = Impact(layer, exposure, fatality_model, needs, list(layer.notes))
    impact.footprint = footprint = footprint_of(layer, impact.notes)
    if footprint is None:
        return impact
    if exposure.areas:
        _add_areas(impact, exposure.areas, footprint)
    if exposure.population:
        impact.population = count_people(exposure.population, footprint, impact.areas, impact.notes)
    if exposure.buildings:
        impact.buildings = _classify(impact, exposure.buildings, "buildings", footprint)
    if exposure.places:
        impact.places = _classify(impact, exposure.places, "places", footprint)
    return impact


def check_exposure(key: str, path: Path) -> None:
    """Raises InputError if one of an Exposure's files cannot be opened. It reads very little."""
    if key == "population":
        with naming(path), open_raster(path):
            return
    read_features(path, (0, 0, 1e-6, 1e-6), key, [])


def _add_areas(impact: Impact, path: Path, footprint: Footprint) -> None:
    areas = read_features(path, footprint.extent, "areas", impact.notes)
    with naming(path):
        if len(areas.shapes) and shapely.get_dimensions(areas.shapes).max() < 2:
            raise InputError("the areas are not polygons")
        impact.areas, impact.area_names = areas.shapes, areas.names(impact.exposure.area_name)
    if not impact.area_names:
        impact.notes.append("None of the areas overlaps the hazard.")


def _classify(impact: Impact, path: Path, kind: str, footprint: Footprint) -> Classified | None:
    features = read_features(path, footprint.extent, kind, impact.notes)
    if not len(features.shapes):
        return None
    points = shapely.point_on_surface(features.shapes)
    x, y = shapely.get_coordinates(points).T
    ranks = footprint.worst_rank_touching(features.shapes)
    shape = (len(impact.areas) + 1, len(footprint.hazard.classes) + 1)
    counts = tally(shape, locate(impact.areas, x, y), ranks)
    # The bounds of a list of places say nothing of the region that it covers.
    coverage = footprint.share_covered(features.frame) if kind == "buildings" else 1.0
    return Classified(features, points, ranks, counts, coverage)
