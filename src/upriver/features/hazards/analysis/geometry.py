"""Coordinate systems, the antimeridian, and points in polygons."""

import math
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from shapely.geometry.base import BaseGeometry

from upriver.features.hazards.analysis.classes import Floats, Indices
from upriver.features.hazards.analysis.rasters import WGS84, Bounds, in_degrees
from upriver.model.errors import InputError

Shapes = NDArray[Any]  # of Shapely geometries

KM_PER_DEGREE = 111.195
_TURNS = (0, -360, 360)
_SAMPLES = 33


class ExposureFrame:
    """An exposure file's coordinate system and bounds, seen from a hazard's extent."""

    def __init__(self, crs: str, bounds: Bounds, extent: Bounds) -> None:
        try:
            system = CRS(crs)
            self.geographic = system.is_geographic
            self._transformer = Transformer.from_crs(
                system, WGS84, always_xy=True, force_over=self.geographic
            )
        except ProjError:
            raise InputError("the coordinate system cannot be converted to degrees") from None
        if self.geographic and not in_degrees(bounds):
            raise InputError("the coordinates are not degrees; assign the right coordinate system")
        metres_per_unit = system.axis_info[0].unit_conversion_factor
        self.degrees_per_unit = 1 if self.geographic else metres_per_unit / 1000 / KM_PER_DEGREE
        self._bounds, self._extent = bounds, extent
        self._turns = _TURNS if self.geographic else (0,)

    def to_degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Converts points to degrees.

        Longitudes are shifted by whole turns to lie nearest the hazard.
        """
        longitude, latitude = self._convert(x, y, "FORWARD")
        middle = (self._extent[0] + self._extent[2]) / 2
        return longitude + 360 * np.round((middle - longitude) / 360), latitude

    def covers(self, longitude: Floats, latitude: Floats) -> NDArray[np.bool_]:
        """Tells for each point whether it lies within the file's bounds."""
        x, y = self._convert(longitude, latitude, "INVERSE")
        inside = [within(self._bounds, x + turn, y) for turn in self._turns]
        return np.asarray(np.any(inside, axis=0))

    def boxes(self) -> list[Bounds]:
        """Returns the parts of the file under the hazard, in the file's coordinates."""
        west, south, east, north = self._extent
        across, up = np.meshgrid(
            np.linspace(west, east, _SAMPLES), np.linspace(south, north, _SAMPLES)
        )
        x, y = self._convert(across.ravel(), up.ravel(), "INVERSE")
        if not (valid := np.isfinite(x + y)).any():
            return []
        x, y = x[valid], y[valid]
        # A projected edge can bulge between two samples.
        margin = 1e-9 if self.geographic else max(np.ptp(x), np.ptp(y)) / _SAMPLES
        left, bottom, right, top = self._bounds
        bottom, top = max(bottom, y.min() - margin), min(top, y.max() + margin)
        spans = (
            (max(left, x.min() - margin + turn), min(right, x.max() + margin + turn))
            for turn in self._turns
        )
        return [(low, bottom, high, top) for low, high in spans if low <= high and bottom <= top]

    def outlines(self) -> list[Floats]:
        """Returns the edges of `boxes`, as points in degrees."""
        rings = (shapely.box(*box).exterior for box in self.boxes())
        edges = (ring.segmentize(ring.length / 200) for ring in rings if ring.length)
        return [np.column_stack(self.to_degrees(*np.array(edge.coords).T)) for edge in edges]

    def place(self, shapes: Shapes) -> Shapes:
        """Converts shapes to degrees. Those outside the hazard's extent become None."""

        def convert(points: Floats) -> Floats:
            x, y = points.T
            # Shapes in degrees move whole, below, as wrapping each point could tear them.
            moved = self._convert(x, y, "FORWARD") if self.geographic else self.to_degrees(x, y)
            return np.nan_to_num(np.column_stack(moved), nan=1e6)

        shapes = repaired(shapely.transform(shapes, convert))
        placed = np.full(len(shapes), None)
        west, south, east, north = self._extent
        for turn in self._turns:
            box = shapely.box(west - turn, south, east - turn, north)
            near = np.flatnonzero(shapely.intersects(box, shapes))
            moved, earlier = shifted(shapes[near], turn), placed[near]
            placed[near] = np.where(
                shapely.is_missing(earlier), moved, shapely.union(earlier, moved)
            )
        return placed

    def _convert(self, x: Floats, y: Floats, direction: str) -> tuple[Floats, Floats]:
        """Transforms points. They become NaN where the projection is not defined."""
        # pyproj takes an array of one number for a scalar, with a warning; a list is safe.
        xx, yy = (x.tolist(), y.tolist()) if len(x) == 1 else (x, y)
        moved = np.array(self._transformer.transform(xx, yy, direction=direction))
        moved[~np.isfinite(moved)] = np.nan
        return moved[0], moved[1]


def round_length(most: float) -> float:
    """Rounds a scale bar's length down to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most)


def within(bounds: Bounds, x: Floats, y: Floats) -> NDArray[np.bool_]:
    west, south, east, north = bounds
    return (x >= west) & (x <= east) & (y >= south) & (y <= north)


def shifted(shapes: Shapes, degrees: float) -> Shapes:
    offset = np.array([degrees, 0])
    return shapely.transform(shapes, lambda points: points + offset) if degrees else shapes


def repaired(shapes: Shapes) -> Shapes:
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken])
    return shapes


def cut_at_antimeridian(shapes: Shapes) -> Shapes:
    """Brings longitudes within 180 degrees and splits shapes that cross, as GeoJSON requires."""
    west, _, east, _ = shapely.bounds(shapes).T
    cut = shapes.copy()
    for turn in _TURNS[1:]:
        whole = (west + turn >= -180) & (east + turn <= 180) & ((west < -180) | (east > 180))
        cut[whole] = shifted(shapes[whole], turn)
    west, _, east, _ = shapely.bounds(cut).T
    for index in np.flatnonzero((west < -180) | (east > 180)):
        cut[index] = _cut_in_two(cut[index])
    return cut


def _cut_in_two(shape: BaseGeometry) -> BaseGeometry:
    parts, dimensions = shapely.get_parts(shape), int(shapely.get_dimensions(shape))
    sides = [
        shifted(shapely.intersection(parts, shapely.box(-180 - turn, -91, 180 - turn, 91)), turn)
        for turn in _TURNS
    ]
    pieces = shapely.get_parts(np.concatenate(sides))
    pieces = pieces[(shapely.get_dimensions(pieces) == dimensions) & ~shapely.is_empty(pieces)]
    collect = (shapely.MultiPoint, shapely.MultiLineString, shapely.MultiPolygon)[dimensions]
    return collect(list(pieces))


def locate(polygons: Shapes, x: Floats, y: Floats) -> Indices:
    """Returns the index of the first polygon that holds each point.

    A point in no polygon gets `len(polygons)`.
    """
    found = np.full(len(x), len(polygons), np.intp)
    if not (len(x) and len(polygons)):
        return found
    order = np.argsort(y, kind="stable")
    x, y = x[order], y[order]
    west, south, east, north = shapely.bounds(polygons).T
    starts, stops = np.searchsorted(y, south), np.searchsorted(y, north, "right")
    near = (starts < stops) & (west <= x.max()) & (east >= x.min())
    for index in np.flatnonzero(near)[::-1]:
        band = x[starts[index] : stops[index]]
        boxed = starts[index] + np.flatnonzero((band >= west[index]) & (band <= east[index]))
        shapely.prepare(polygons[index])
        found[order[boxed[shapely.intersects_xy(polygons[index], x[boxed], y[boxed])]]] = index
    return found
