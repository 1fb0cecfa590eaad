"""Converts an ash fall GeoTIFF and the facts of its eruption into a layer."""

from dataclasses import dataclass
from datetime import UTC
from time import time_ns

from upriver.features.hazards.analysis.classes import ASH
from upriver.features.hazards.analysis.inputs import (
    check_choice,
    check_name,
    parse_number,
    path_part,
    unpack,
)
from upriver.features.hazards.analysis.keywords import hazard_keywords
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.rasters import is_tiff, read_grid
from upriver.features.hazards.analysis.volcanoes import Volcano
from upriver.model.errors import InputError
from upriver.model.times import (
    DAY,
    SECOND,
    TimeLike,
    parse_time,
    parse_written,
    to_datetime,
    zone_info,
    zone_name,
)

ALERT_LEVELS = {"normal": "Normal", "waspada": "Advisory", "siaga": "Watch", "awas": "Warning"}
FORECAST_DAYS = (1, 3)
NUMBERS = {
    "latitude": ("the latitude", -90, 90),
    "longitude": ("the longitude", -180, 180),
    "vent_height": ("the vent height in metres", -11_000, 9_000),
    "eruption_height": ("the eruption height in metres", 0, 100_000),
}


@dataclass(frozen=True)
class Eruption:
    """The facts of an eruption, as the upload form gives them."""

    volcano: Volcano
    time: TimeLike  # with an offset, or in the volcano's zone
    alert_level: str | None = None
    eruption_height: int = 0  # metres above the vent
    forecast_duration: int = 1  # days


def convert_ash(data: bytes, eruption: Eruption) -> Layer:
    """Makes the layer of an ash fall. The whole raster is checked, and kept unchanged."""
    volcano = eruption.volcano
    name = path_part(volcano.name, "the volcano's name")
    _check_form(eruption)
    zone = zone_name(volcano.timezone) if volcano.timezone else parse_written(eruption.time)[1]
    if zone is None:
        raise InputError(
            f"the time {eruption.time} has no zone",
            code="no_zone",
            advice="add an offset or give {timezone}",
            setting="timezone",
        )
    time = eruption_time(eruption.time, zone) // SECOND * SECOND
    local = to_datetime(time).replace(tzinfo=UTC).astimezone(zone_info(zone))
    event_id = f"{local:%Y%m%d%H%M%z}_{name}"
    facts = {
        "event_id": event_id,
        "name": volcano.name.strip(),
        "alert_level": alert_level(eruption.alert_level),
        "latitude": _text(volcano.latitude),
        "longitude": _text(volcano.longitude),
        "height": _text(volcano.vent_height),
        "eruption_height": _text(eruption.eruption_height),
        "eruption_event_time": str(local),
        "forecast_duration": _text(eruption.forecast_duration),
    }
    extra = {f"volcano_{key}": fact for key, fact in facts.items()}
    extra |= {"time_zone": zone, "region": volcano.region or ""}
    data = unpack(data)
    notes: list[str] = []
    west, south, east, north = _bounds(data, notes)
    x, y = volcano.longitude, volcano.latitude
    if (
        x is not None
        and y is not None
        and ((x - west) % 360 > east - west or not south <= y <= north)
    ):
        notes.append(
            f"{facts['name']} lies outside the ash raster; check that the file is its own."
        )
    keywords = hazard_keywords(ASH, event_id, extra)
    return Layer(ASH, "ash_fall.tif", data, keywords, event_id, time, notes=tuple(notes))


def check_raster(data: bytes) -> None:
    """Raises InputError unless the bytes are a whole GeoTIFF that can be an ash fall."""
    _bounds(unpack(data), [])


def _bounds(data: bytes, notes: list[str]) -> tuple[float, float, float, float]:
    if not is_tiff(data):
        raise InputError("the file is not a GeoTIFF")
    return read_grid(data, notes).bounds


def eruption_time(written: TimeLike, zone: str) -> int:
    """Parses an eruption's time, and refuses one over a day ahead.

    A mistyped year would otherwise stay at the top of the list of events.
    """
    if (time := parse_time(written, zone)) > time_ns() + DAY:
        raise InputError(f"the eruption's time, {written}, is over a day ahead")
    return time


def _check_form(eruption: Eruption) -> None:
    volcano = eruption.volcano
    check_choice(eruption.forecast_duration, "the forecast duration in days", FORECAST_DAYS)
    if volcano.region:
        check_name(volcano.region, "the region")
    if (volcano.latitude is None) != (volcano.longitude is None):
        raise InputError("the volcano needs both a latitude and a longitude, or neither")
    for key, number in (vars(volcano) | vars(eruption)).items():
        if key in NUMBERS and number is not None:
            parse_number(number, *NUMBERS[key])


def alert_level(text: str | None) -> str:
    """Returns the Indonesian name of an alert level, which may be given in English."""
    if not text:
        return ""
    from_english = {english.lower(): key for key, english in ALERT_LEVELS.items()}
    folded = text.strip().lower()
    level = from_english.get(folded, folded)
    check_choice(level, "the alert level", ALERT_LEVELS)
    return level


def _text(number: float | None) -> str:
    return "" if number is None else f"{number:.10g}"
