"""Where a hazard is, and in which class: one view of raster and polygon layers."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.features import shapes as trace_shapes
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from upriver.features.hazards.analysis.classes import FLOOD, Floats, Hazard, Ranks
from upriver.features.hazards.analysis.flood import read_flood
from upriver.features.hazards.analysis.geometry import ExposureFrame, Shapes, locate, repaired
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.rasters import Bounds, Grid, read_grid
from upriver.model.errors import InputError

MOST_CLASS_EDGES = 2_000_000
_COVERAGE_SAMPLES = 250_000


@dataclass(frozen=True)
class Footprint:
    """The area that a hazard covers, by class."""

    hazard: Hazard
    extent: Bounds
    polygons: Shapes  # worst class first
    ranks: Ranks  # of the polygons
    detail: float  # the size in degrees of the smallest thing that the layer resolves
    grid: Grid | None = None

    def rank_at(self, x: Floats, y: Floats) -> Ranks:
        """Returns the rank at each point. The points must lie within the extent."""
        if self.grid is not None:
            return self.hazard.rank(self.grid.values.ravel()[self.grid.cell_at(x, y)])
        return np.append(self.ranks, np.uint8(0))[locate(self.polygons, x, y)]

    def worst_rank_touching(self, shapes: Shapes) -> Ranks:
        worst, rest = np.zeros(len(shapes), np.uint8), np.arange(len(shapes))
        if self.grid is not None:
            # Nearly every building lies in one cell, which is far quicker to look up.
            west, south, east, north = shapely.bounds(shapes).T
            in_one_cell = self.grid.cell_at(west, south) == self.grid.cell_at(east, north)
            worst[in_one_cell] = self.rank_at(west, south)[in_one_cell]
            rest = rest[~in_one_cell]
        tree = shapely.STRtree(shapes[rest])
        polygon, touched = tree.query(self.polygons, predicate="intersects")
        np.maximum.at(worst, rest[touched], self.ranks[polygon])
        return worst

    def zones(self) -> dict[int, BaseGeometry]:
        """Returns one shape for each rank that occurs. The shapes do not overlap."""
        zones: dict[int, BaseGeometry] = {}
        for rank in np.unique(self.ranks)[::-1].tolist():
            parts = self.polygons[self.ranks == rank]
            if self.grid is not None:
                zones[rank] = shapely.MultiPolygon(list(parts))
            else:
                worse = shapely.union_all(list(zones.values()))
                zones[rank] = shapely.difference(shapely.union_all(parts), worse)
        return {rank: zone for rank, zone in zones.items() if not zone.is_empty}

    def affected(self, ranks: Ranks) -> NDArray[np.bool_]:
        by_rank = [self.hazard.is_affected(rank) for rank in range(len(self.hazard.classes) + 1)]
        return np.array(by_rank)[ranks]

    def share_covered(self, frame: ExposureFrame) -> float:
        """Returns the share of the affected area that lies within an exposure's bounds."""
        if self.grid is None:
            polygons = self.polygons[self.affected(self.ranks)]
            x, y = shapely.get_coordinates(shapely.point_on_surface(polygons)).T
            weights = shapely.area(polygons)
        else:
            rows, columns = np.nonzero(self.affected(self.hazard.rank(self.grid.values)))
            step = len(rows) // _COVERAGE_SAMPLES + 1
            longitudes, latitudes = self.grid.centres()
            x, y = longitudes[columns[::step]], latitudes[rows[::step]]
            weights = np.cos(np.radians(y))
        total = weights.sum()
        return float(weights[frame.covers(x, y)].sum() / total) if total else 1.0


def footprint_of(layer: Layer, notes: list[str]) -> Footprint | None:
    """Returns a layer's footprint, or None for a flood in which no area has any state."""
    if layer.hazard is FLOOD:
        return _from_polygons(layer.data)
    grid = read_grid(layer.data, notes, layer.keywords.get("active_band", 1))
    top = layer.hazard.classes[-1]
    if beyond := np.count_nonzero(grid.values > top.through):
        notes.append(
            f"Cells above {top.through:g} {layer.hazard.unit} are off the scale, "
            f"and count as not exposed: {beyond:,}."
        )
    footprint = _from_grid(layer.hazard, grid)
    if not len(footprint.ranks):
        notes.append("No cell of the hazard raster is in any class; check its values and unit.")
    return footprint


def _from_polygons(data: bytes) -> Footprint | None:
    reply = read_flood(data)
    polygons = repaired(shapely.force_2d(np.array(reply.polygons, object)))
    states = np.array(reply.states, np.uint8)
    order = np.argsort(states, kind="stable")[::-1]
    wet = order[states[order] > 0]
    if not len(wet):
        return None
    west, south, east, north = shapely.total_bounds(polygons).tolist()
    detail = float(np.sqrt(np.median(shapely.area(polygons[wet])))) / 4
    return Footprint(FLOOD, (west, south, east, north), polygons[wet], states[wet], detail)


def _from_grid(hazard: Hazard, grid: Grid) -> Footprint:
    ranks = hazard.rank(grid.values)
    if sum(np.count_nonzero(np.diff(ranks, axis=axis)) for axis in (0, 1)) > MOST_CLASS_EDGES:
        raise InputError(
            "the hazard raster is too speckled: neighbouring cells differ in class "
            f"in more than the limit of {MOST_CLASS_EDGES:,} places"
        )
    traced = trace_shapes(ranks, mask=ranks > 0, transform=grid.transform)
    zones = sorted(((int(rank), shape(outline)) for outline, rank in traced), key=lambda z: -z[0])
    return Footprint(
        hazard,
        grid.bounds,
        np.array([polygon for _, polygon in zones], object),
        np.array([rank for rank, _ in zones], np.uint8),
        min(grid.dx, grid.dy),
        grid,
    )
