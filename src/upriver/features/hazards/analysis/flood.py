"""Converts a PetaBencana reply into a layer of polygons with a `state`."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from upriver.features.hazards.analysis.classes import FLOOD
from upriver.features.hazards.analysis.inputs import check_choice, check_name, parse_json, unpack
from upriver.features.hazards.analysis.keywords import hazard_keywords
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.topojson import topology_features
from upriver.model.commits import Json
from upriver.model.errors import InputError
from upriver.model.times import (
    SECOND,
    TimeLike,
    format_time,
    parse_time,
    parse_written,
    to_datetime,
    zone_name,
)

DURATIONS = (1, 3, 6)
LEVELS = ("rw", "village", "subdistrict")

# A reply in which everything is dry may have no `state` at all, but has one of the others.
_KNOWN_PROPERTIES = {"state", "area_id", "pkey"}
_STATES = {spelling: n for n in range(5) for spelling in (str(n), f"{n}.0")}


@dataclass(frozen=True)
class FloodReply:
    """The areas of a parsed reply, each with its shape and its state."""

    features: list[Json]
    polygons: list[BaseGeometry]
    states: list[int]  # 0 is dry
    query_time: object
    shapeless: int  # areas that have no geometry, and are left out

    @property
    def important(self) -> bool:
        return any(map(FLOOD.is_affected, self.states))


def convert_flood(
    data: bytes,
    *,
    time: TimeLike | None = None,
    received: TimeLike | None = None,
    timezone: str = "Asia/Jakarta",
    duration: int = 6,
    level: str = "rw",
    region: str = "Jakarta",
    source: str = "PetaBencana",
) -> Layer:
    """Makes the layer of a PetaBencana reply.

    The event's time is `time`, else the latest that the reply states, else `received`.
    """
    check_choice(duration, "the duration in hours", DURATIONS)
    check_choice(level, "the level", LEVELS)
    check_name(region, "the region")
    check_name(source, "the source")
    zone, reply = zone_name(timezone), read_flood(data)
    notes = [f"Areas left out for having no shape: {reply.shapeless}."] if reply.shapeless else []
    moment = parse_time(time, zone) if time else _stated_time(reply, zone, notes)
    if moment is None:
        if received is None:
            raise InputError(
                "the flood reply states no time",
                code="no_time",
                advice="give one with {time}",
                setting="time",
            )
        moment = parse_time(received, zone)
        notes.append("The reply states no time, so the event has the time when it was received.")
    moment -= moment % SECOND
    event_id = f"{to_datetime(moment):%Y%m%d%H}-{duration}-{level}"
    extra = {
        "time_zone": zone,
        "flood_event_id": event_id,
        "flood_event_time": format_time(moment)[:19],  # in UTC, whatever `time_zone` says
    }
    title = f"{region} Floods - {format_time(moment, zone).replace('T', ' ')}"
    collection = {"type": "FeatureCollection", "features": reply.features}
    return Layer(
        FLOOD,
        "flood_data.json",
        json.dumps(collection, separators=(",", ":")).encode(),
        hazard_keywords(FLOOD, title, extra) | {"source": source},
        event_id,
        moment,
        reply.important,
        tuple(notes),
    )


def read_flood(data: bytes) -> FloodReply:
    """Parses a reply in GeoJSON or TopoJSON, with or without the server's wrapper."""
    document = _unwrap(parse_json(unpack(data)))
    listed = topology_features(document) if document["type"] == "Topology" else _features(document)
    features, polygons, states = [], [], []
    for number, feature in enumerate(listed, 1):
        try:
            properties, polygon = _properties(feature), _polygon(feature.get("geometry"))
        except InputError as error:
            raise InputError(f"feature {number} {error.message}") from None
        if polygon is not None:
            geometry = feature["geometry"]
            features.append({"type": "Feature", "properties": properties, "geometry": geometry})
            polygons.append(polygon)
            states.append(properties["state"] or 0)
    shapeless = len(listed) - len(features)
    if shapeless and not features:
        raise InputError("no area in the flood reply has a shape")
    return FloodReply(features, polygons, states, document.get("QueryTime"), shapeless)


def _unwrap(document: Any) -> Json:
    if isinstance(document, dict):
        if (status := document.get("statusCode", 200)) not in (200, "200"):
            cause = document.get("message") or document.get("error") or "no message"
            raise InputError(f"the flood server answered with error {status!s:.20}: {cause!s:.200}")
        document = document.get("result", document)
    if isinstance(document, dict) and document.get("type") in ("FeatureCollection", "Topology"):
        return document
    raise InputError("the JSON is not a flood reply: it holds no FeatureCollection or Topology")


def _features(collection: Json) -> list[Json]:
    if "features" in collection:
        features = [] if collection["features"] is None else collection["features"]
        if isinstance(features, list) and all(isinstance(feature, dict) for feature in features):
            return features
    raise InputError("the FeatureCollection has no list of features")


def _properties(feature: Json) -> Json:
    properties = feature.get("properties")
    if not isinstance(properties, dict) or not _KNOWN_PROPERTIES & properties.keys():
        raise InputError("has no `state`, so this is not a flood reply")
    state = properties.get("state")
    if state in (None, ""):
        return properties | {"state": None}
    if str(state).strip() not in _STATES:
        raise InputError(f"has the state {state!r:.40}, where 0 to 4 or null is expected")
    return properties | {"state": _STATES[str(state).strip()]}


def _polygon(geometry: Any) -> BaseGeometry | None:
    if geometry is None:
        return None
    if not isinstance(geometry, dict) or geometry.get("type") not in ("Polygon", "MultiPolygon"):
        raise InputError("is not a Polygon or MultiPolygon")
    try:
        with np.errstate(invalid="ignore"):
            polygon = shape(geometry)
    except (ShapelyError, LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError("has malformed coordinates") from None
    if not (np.abs(shapely.get_coordinates(polygon)) <= (360, 90)).all():
        raise InputError("has coordinates that are not longitude and latitude")
    return None if polygon.is_empty else polygon


def _stated_time(reply: FloodReply, zone: str, notes: list[str]) -> int | None:
    """Returns the latest time that the reply states, if it states any."""
    updates = (feature["properties"].get("last_updated") for feature in reply.features)
    times = {}
    for text in {str(stamp) for stamp in (reply.query_time, *updates) if stamp}:
        with suppress(InputError):  # one area's bad stamp must not hold back a flood warning
            times[text] = parse_time(text, zone)
    if not times:
        return None
    latest = max(sorted(times), key=times.__getitem__)
    if parse_written(latest)[1] is None:
        notes.append(f"The reply's times have no zone, and were read as {zone}.")
    return times[latest]
