"""Draws a hazard's classes as SVG paths, with labels for readers who cannot tell the colours."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape

from upriver.features.hazards.analysis.geometry import KM_PER_DEGREE, round_length
from upriver.features.hazards.api.events import HazardDetail

WIDTH, HEIGHT = 1000, 750

_MARGIN = 0.94
_MOST_PLACES = 10
_LETTER, _LINE = 19, 44  # the room that a label takes on a phone, in the map's units
_ROOM = 9
_SOURCES = {"earthquake": "Epicentre", "volcano": "Vent"}


class MapZone(NamedTuple):
    """The area of one hazard class, as an SVG path."""

    label: str
    colour: str
    path: str


class MapLabel(NamedTuple):
    """A text on the map, at a position in the map's units."""

    kind: str  # source, zone or place
    text: str
    x: float
    y: float


@dataclass
class Map:
    """All that the template needs to draw a map."""

    zones: list[MapZone]
    labels: list[MapLabel]
    source: str | None  # what the diamond marks
    scale_km: float
    scale_share: float  # of the width


def draw_map(classes: dict[str, Any], event: HazardDetail) -> Map | None:
    """Lays out the GeoJSON of an event's classes. Returns None if it has no shapes."""
    shapes = [shape(feature["geometry"]) for feature in classes["features"]]
    if not len(corners := shapely.get_coordinates(shapes)):
        return None
    projection = _Projection(corners)
    zones, labels, source = [], list[MapLabel](), None

    def place(kind: str, text: str, x: float, y: float) -> bool:
        new = MapLabel(kind, text, round(x, 1), round(y, 1))
        fits = 0 < x < WIDTH and 0 < y < HEIGHT and not any(_collide(new, o) for o in labels)
        if fits:
            labels.append(new)
        return fits

    for prefix, name in _SOURCES.items():
        position = [event.keywords.get(f"{prefix}_{axis}") for axis in ("longitude", "latitude")]
        if None not in position and "" not in position:
            source = (
                name if place("source", "", *projection(np.array([position], float))[0]) else None
            )
    for feature, outline in zip(classes["features"], shapes, strict=True):
        drawn, about = shapely.transform(outline, projection), feature["properties"]
        zones.append(MapZone(about["label"], about["colour"], _path(drawn)))
        for x, y, room in _spots(drawn):
            # A label would hide a small zone, so it points at it from above.
            kind, lift = ("zone", 0) if room > _ROOM else ("zone above", _LINE * 0.7)
            if place(kind, about["hazard_class"].replace("_", " "), x, y - lift):
                break
    for town in ((event.impact or {}).get("places") or {}).get("list", [])[:_MOST_PLACES]:
        position = [town["longitude"], town["latitude"]]
        place("place", str(town["name"] or ""), *projection(np.array([position]))[0])
    quarter = WIDTH / 4 / projection.scale * KM_PER_DEGREE
    length = round_length(quarter)
    return Map(zones, labels, source, length, length / quarter / 4)


class _Projection:
    """Turns degrees into the map's units.

    Longitudes shrink with the middle latitude. A layer across the 180th meridian stays whole.
    """

    def __init__(self, corners: NDArray[np.float64]) -> None:
        self._is_across = bool(np.ptp(corners[:, 0] % 360) < np.ptp(corners[:, 0]) - 1)
        corners = self._joined(corners)
        self._middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        self._squeeze = np.array([max(math.cos(math.radians(self._middle[1])), 0.01), -1])
        extent = np.maximum(np.ptp(corners * self._squeeze, axis=0), 1e-6)
        self.scale = float(_MARGIN * ((WIDTH, HEIGHT) / extent).min())

    def __call__(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        offsets = (self._joined(points) - self._middle) * self._squeeze * self.scale
        return np.asarray(offsets + np.array([WIDTH, HEIGHT]) / 2)

    def _joined(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack([points[:, 0] % 360, points[:, 1]]) if self._is_across else points


def _path(outline: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(shapely.simplify(outline, 0.3)))
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in shapely.get_coordinates(ring)) + "Z"
        for ring in rings
    )


def _spots(outline: shapely.Geometry) -> list[list[float]]:
    """Lists points inside a zone, each with its distance from the edge, the furthest first."""
    west, north, east, south = shapely.bounds(outline)
    x, y = np.meshgrid(np.linspace(west, east, 25), np.linspace(north, south, 25))
    points = np.asarray(shapely.points(np.column_stack([x.ravel(), y.ravel()])))
    inside = [shapely.point_on_surface(outline), *points[shapely.contains(outline, points)]]
    room = shapely.distance(inside, shapely.boundary(outline))
    spots = np.column_stack([shapely.get_coordinates(inside), room])
    return list(spots[np.argsort(-room)].tolist())


def _collide(one: MapLabel, other: MapLabel) -> bool:
    reach = _LETTER * (len(one.text) + len(other.text) + 2) / 2
    return abs(one.x - other.x) < reach and abs(one.y - other.y) < _LINE
