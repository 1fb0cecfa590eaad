"""Converts TopoJSON polygons into GeoJSON features."""

from collections.abc import Iterator

import numpy as np

from upriver.features.hazards.analysis.classes import Floats
from upriver.model.commits import Json
from upriver.model.errors import InputError

# Arcs are shared, so a small file can unfold to any size.
MOST_POINTS = 5_000_000


def topology_features(topology: Json) -> list[Json]:
    try:
        arcs = _Arcs(topology)
        return [feature for item in topology["objects"].values() for feature in arcs.features(item)]
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise InputError("the TopoJSON is malformed: its objects and arcs do not fit") from None


class _Arcs:
    def __init__(self, topology: Json) -> None:
        transform = topology.get("transform")
        self._arcs = [_positions(arc, transform) for arc in topology.get("arcs") or []]
        self._points = 0

    def features(self, item: Json) -> Iterator[Json]:
        if item.get("type") == "GeometryCollection":
            for member in item["geometries"]:
                yield from self.features(member)
        else:
            properties = item.get("properties")
            yield {"type": "Feature", "properties": properties, "geometry": self._geometry(item)}

    def _geometry(self, item: Json) -> Json | None:
        kind = item.get("type")
        if kind == "Polygon":
            return {"type": kind, "coordinates": self._polygon(item["arcs"])}
        if kind == "MultiPolygon":
            return {"type": kind, "coordinates": [self._polygon(part) for part in item["arcs"]]}
        return {"type": kind} if kind else None

    def _polygon(self, rings: list[list[int]]) -> list[list[list[float]]]:
        return [self._ring(ring) for ring in rings]

    def _ring(self, references: list[int]) -> list[list[float]]:
        points: list[list[float]] = []
        for reference in references:
            arc = self._arcs[reference] if reference >= 0 else self._arcs[~reference][::-1]
            self._points += len(arc)
            if self._points > MOST_POINTS:
                raise InputError(f"the TopoJSON has more than the limit of {MOST_POINTS:,} points")
            points[-1:] = arc.tolist()  # an arc starts on the point where the last one ended
        # Quantisation can collapse a small ring, and GeoJSON wants four points.
        return points + points[:1] * (4 - len(points))


def _positions(arc: list[list[float]], transform: Json | None) -> Floats:
    points = np.array([point[:2] for point in arc], np.float64).reshape(-1, 2)
    if transform:
        scale, shift = (np.array(transform[key], np.float64) for key in ("scale", "translate"))
        points = points.cumsum(axis=0) * scale + shift
    return points
