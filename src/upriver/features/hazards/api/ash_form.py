"""The ash upload form of InaSAFE Realtime, checked field by field."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from upriver.features.hazards.analysis import Volcano, find_volcano
from upriver.features.hazards.analysis.ash import FORECAST_DAYS, NUMBERS, alert_level, eruption_time
from upriver.features.hazards.analysis.inputs import (
    check_choice,
    check_name,
    parse_number,
    path_part,
    read_input,
)
from upriver.features.hazards.analysis.rasters import is_tiff
from upriver.model import times
from upriver.model.errors import FormError, InputError, nearest

T = TypeVar("T")

FILE = "hazard_file"
# The zone's name decides the time, so the offset that the original form also sends is not read.
_FIELDS = (
    "volcano_name", "volcano", "alert_level", "eruption_height", "event_time",
    "event_time_zone_string", "event_time_zone_offset", "forecast_duration",
    "latitude", "longitude", "vent_height", "region",
)  # fmt: skip


def eruption_keys(
    file: Path | None, typed: Mapping[str, object], volcanoes: Sequence[Volcano]
) -> dict[str, Any]:
    """Turns a form into the keys of an `eruption` rule. FormError names every wrong field."""
    form = _Form(typed)
    name = "volcano" if "volcano_name" not in form.given and "volcano" in form.given else None
    # A position makes the list unnecessary, so that a new vent can be reported at once.
    listed = [] if {"latitude", "longitude"} <= form.given.keys() else volcanoes
    volcano = form.need(name or "volcano_name", partial(_volcano, listed)) or Volcano("")
    place: dict[str, Any] = {
        key: form.read(key, partial(_number, key))
        for key in ("latitude", "longitude", "vent_height")
    }
    place["region"] = form.read("region", _region)
    place["timezone"] = form.read("event_time_zone_string", times.zone_name)
    volcano = replace(volcano, **{key: value for key, value in place.items() if value is not None})
    for one, other in (("latitude", "longitude"), ("longitude", "latitude")):
        if getattr(volcano, other) is None and (one in form.given or getattr(volcano, one)):
            form.errors.setdefault(other, f"it is needed with the {one}")

    keys = asdict(volcano)
    keys |= {
        "volcano": keys.pop("name"),
        "alert_level": form.need("alert_level", alert_level),
        "eruption_height": form.read("eruption_height", _eruption_height),
        "forecast_duration": form.read("forecast_duration", _days),
    }
    if written := form.need("event_time", _written):
        if zone := keys["timezone"] or written[1]:
            moment = form.read("event_time", partial(eruption_time, zone=zone))
            keys |= {"timezone": zone, "time": times.format_time(moment or 0)}
        elif volcano.name:
            form.errors.setdefault("event_time_zone_string", "it is needed, such as Asia/Jakarta")
    try:
        if not (file and is_tiff(read_input(file))):
            form.errors[FILE] = "the file is not a GeoTIFF" if file else "it is needed"
    except InputError as error:
        form.errors[FILE] = error.message
    if form.errors:
        raise FormError(form.errors)
    return {key: value for key, value in keys.items() if value is not None}


class _Form:
    """Reads a form's fields, and collects an error for each wrong one."""

    def __init__(self, typed: Mapping[str, object]) -> None:
        texts = {key: str(value).strip() for key, value in typed.items() if value is not None}
        self.given = {key: text for key, text in texts.items() if text}
        self.errors = {
            key: f"there is no such field{nearest(key, _FIELDS)}"
            for key in self.given
            if key not in _FIELDS
        }

    def read(self, field: str, parse: Callable[[str], T]) -> T | None:
        try:
            return parse(self.given[field]) if field in self.given else None
        except InputError as error:
            self.errors[field] = error.message
            return None

    def need(self, field: str, parse: Callable[[str], T]) -> T | None:
        if field not in self.given:
            self.errors[field] = "it is needed"
        return self.read(field, parse)


def _volcano(listed: Sequence[Volcano], name: str) -> Volcano:
    path_part(name, "the volcano's name")
    return find_volcano(listed, name) if listed else Volcano(name)


def _number(key: str, text: str) -> float:
    return parse_number(text, *NUMBERS[key])


def _eruption_height(text: str) -> int:
    if not (height := _number("eruption_height", text)).is_integer():
        raise InputError(f"the eruption height is {height:g}, not a whole number of metres")
    return int(height)


def _days(text: str) -> int:
    check_choice(text, "the forecast duration in days", [*map(str, FORECAST_DAYS)])
    return int(text)


def _region(text: str) -> str:
    check_name(text, "the region")
    return text


def _written(text: str) -> tuple[int, str | None]:
    if times.is_date(text):
        raise InputError(f"{text} has no time of day; write it as 2017-02-21 19:04:00")
    return times.parse_written(text)
