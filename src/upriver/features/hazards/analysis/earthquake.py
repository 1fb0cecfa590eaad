"""Converts a ShakeMap grid into a raster of intensity."""

from pathlib import PurePath

from upriver.features.hazards.analysis.classes import EARTHQUAKE
from upriver.features.hazards.analysis.inputs import check_choice
from upriver.features.hazards.analysis.keywords import Keywords, hazard_keywords
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.rasters import to_geotiff
from upriver.features.hazards.analysis.shakegrid import read_shake_grid
from upriver.model.times import format_time

SOURCE_TYPES = ("initial", "corrected")


def source_type_of(path: PurePath) -> str:
    """Returns `corrected` for a grid in the folder of data-informed ones, else `initial`."""
    return "corrected" if "shakemaps-corrected" in path.parts else "initial"


def convert_earthquake(
    data: bytes, *, source_type: str = "initial", timezone: str | None = None
) -> Layer:
    """Makes the layer of a ShakeMap grid.xml.

    `timezone` is used only if the event time's suffix is absent or unknown.
    """
    check_choice(source_type, "the source type", SOURCE_TYPES)
    grid = read_shake_grid(data, timezone)
    facts: Keywords = {
        "event_id": grid.event_id,
        "event_time": format_time(grid.time, grid.zone)[:19],
        "latitude": grid.latitude,
        "longitude": grid.longitude,
        "magnitude": grid.magnitude,
        "depth": grid.depth,
        "location": grid.location,
        "x_minimum": grid.lattice.west,
        "x_maximum": grid.lattice.east,
        "y_minimum": grid.lattice.south,
        "y_maximum": grid.lattice.north,
        "source": source_type,
    }
    if grid.scenario:
        facts["scenario"] = True
    extra = {"time_zone": grid.zone} | {f"earthquake_{key}": fact for key, fact in facts.items()}
    return Layer(
        EARTHQUAKE,
        "hazard-use_ascii.tif",  # the name that an existing InaSAFE Realtime site looks for
        to_geotiff(grid.mmi),
        hazard_keywords(EARTHQUAKE, "hazard", extra),
        grid.event_id,
        grid.time,
        issued=grid.issued,
    )
