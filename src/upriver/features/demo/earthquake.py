"""A simulated earthquake under a simulated island, which lies in open ocean."""

import json
from pathlib import Path

import numpy as np

from upriver.model.extras import require_extra
from upriver.model.rows import Column
from upriver.workspace import Workspace

_WEST, _NORTH, _STEP, _CELLS = 95.0, -19.0, 0.02, 101
_EPICENTRE = (95.85, -19.9)
_TOWNS = {
    "West Harbour": (95.62, -20.02, 84_000),
    "Ridge": (96.0, -19.93, 21_000),
    "East Harbour": (96.48, -20.12, 150_000),
    "South Point": (96.08, -20.42, 9_000),
}


def add_earthquake(workspace: Workspace, folder: Path) -> None:
    """Adds the earthquake and its exposure to a workspace.

    Without the hazards extra, it raises MissingExtraError before it changes anything.
    """
    require_extra("hazards", "rasterio")
    steps = np.arange(_CELLS) * _STEP
    east, north = np.meshgrid(_WEST + steps, _NORTH - steps)
    grid, people, towns = (folder / n for n in ("grid.xml", "people.tif", "towns.geojson"))
    grid.write_text(_shakemap(east, north))
    _write_people(people, east, north)
    features = [
        {
            "type": "Feature",
            "properties": {"name": name, "population": count},
            "geometry": {"type": "Point", "coordinates": place},
        }
        for name, (*place, count) in _TOWNS.items()
    ]
    towns.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    workspace.hazard_setup(population=people, places=towns)
    workspace.ingest(grid, "simulated_seismometers")


def _shakemap(east: Column, north: Column) -> str:
    x, y = (east - _EPICENTRE[0]) * 105, (north - _EPICENTRE[1]) * 111  # km
    along, across = 0.87 * x - 0.5 * y, 0.5 * x + 0.87 * y  # the fault
    distance = np.hypot(np.hypot(np.maximum(abs(along) - 14, 0), across), 10)
    ground = 0.2 * np.sin(x / 9 + np.cos(y / 13)) * np.cos(y / 11)
    mmi = 12.6 - 4.2 * np.log10(distance) + ground
    cells = zip(east.flat, north.flat, mmi.flat, strict=True)
    rows = "".join(f"{lon:.2f} {lat:.2f} {value:.2f}\n" for lon, lat, value in cells)
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<shakemap_grid event_id="simulated" shakemap_event_type="SCENARIO">
<event magnitude="6.6" depth="10" lat="{_EPICENTRE[1]}" lon="{_EPICENTRE[0]}"
  event_timestamp="2025-06-09T03:12:00Z" event_description="Simulated island"/>
<grid_specification lon_min="{east.min()}" lon_max="{east.max()}"
  lat_min="{north.min()}" lat_max="{north.max()}" nlon="{_CELLS}" nlat="{_CELLS}"/>
<grid_field index="1" name="LON" units="dd"/>
<grid_field index="2" name="LAT" units="dd"/>
<grid_field index="3" name="MMI" units="intensity"/>
<grid_data>
{rows}</grid_data>
</shakemap_grid>
"""


def _write_people(path: Path, east: Column, north: Column) -> None:
    import rasterio

    people = np.zeros_like(east)
    for lon, lat, count in _TOWNS.values():
        spread = np.exp(-((east - lon) ** 2 + (north - lat) ** 2) / 0.008)
        people += count * spread / spread.sum()
    corner = rasterio.Affine(_STEP, 0, _WEST - _STEP / 2, 0, -_STEP, _NORTH + _STEP / 2)
    shape = {"width": _CELLS, "height": _CELLS, "count": 1, "dtype": "float32"}
    with rasterio.open(path, "w", "GTiff", crs="EPSG:4326", transform=corner, **shape) as raster:
        raster.write(people.round().astype(np.float32), 1)
