"""Detects a file's hazard, and loads layers that Upriver or InaSAFE wrote."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from upriver.features.hazards.analysis.classes import ASH, EARTHQUAKE, FLOOD, HAZARDS, Hazard
from upriver.features.hazards.analysis.earthquake import convert_earthquake, source_type_of
from upriver.features.hazards.analysis.flood import convert_flood, read_flood
from upriver.features.hazards.analysis.inputs import (
    check_choice,
    modified,
    naming,
    read_input,
    unpack,
)
from upriver.features.hazards.analysis.keywords import (
    Keywords,
    class_values,
    hazard_keywords,
    read_sidecar,
)
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.rasters import is_ascii_grid, is_tiff
from upriver.model.errors import InputError
from upriver.model.times import parse_time, zone_name

_EVENT_KEYWORDS = {
    EARTHQUAKE.key: ("earthquake_event_id", "earthquake_event_time"),
    FLOOD.key: ("flood_event_id", "flood_event_time"),
    ASH.key: ("volcano_event_id", "volcano_eruption_event_time"),
}


def detect_hazard(data: bytes) -> Hazard:
    """Returns the hazard that some raw bytes are of, going by how they start."""
    data = unpack(data)
    if is_tiff(data):
        return ASH
    start = data[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    if start.startswith(b"<"):
        return EARTHQUAKE
    if start.startswith(b"{"):
        return FLOOD
    raise InputError("the file is not a GeoTIFF, a ShakeMap grid.xml or a flood reply in JSON")


def is_raster(data: bytes) -> bool:
    return is_tiff(data) or is_ascii_grid(data)


def open_layer(path: Path, hazard: str | None = None) -> Layer:
    """Reads a layer. A raw grid or flood reply is converted into one."""
    known = HAZARDS | {"ash": ASH}
    if hazard:
        check_choice(hazard, "the hazard", known)
    data = read_input(path)
    with naming(path):
        if not is_raster(data):
            if detect_hazard(data) is EARTHQUAKE:
                return convert_earthquake(data, source_type=source_type_of(path.absolute()))
            if sidecar_of(path) is None:
                return convert_flood(data, received=modified(path))
    return read_layer(path, known[hazard] if hazard else None)


def read_layer(path: Path, hazard: Hazard | None = None) -> Layer:
    """Reads a layer and the sidecar beside it. If `hazard` is given, the sidecar is not read."""
    data, sidecar = read_input(path), None if hazard else sidecar_of(path)
    with naming(path):
        return load_layer(path.name, data, read_input(sidecar) if sidecar else None, hazard)


def sidecar_of(layer: Path) -> Path | None:
    sidecar = layer.with_suffix(".xml")
    return sidecar if sidecar != layer and sidecar.is_file() else None


def load_layer(
    name: str, data: bytes, sidecar: bytes | None = None, hazard: Hazard | None = None
) -> Layer:
    """Makes a layer from the bytes that `Layer.files` gave.

    Without a sidecar, `hazard` says what the values are.
    """
    if sidecar is not None:
        keywords = read_sidecar(sidecar)
    elif hazard is not None:
        keywords = hazard_keywords(hazard, name, {})
    else:
        raise InputError(
            "the layer has no .xml sidecar to say what its values are",
            advice="make one with `upriver hazard convert`, or give {hazard}",
        )
    check_choice(str(keywords.get("hazard")), "the sidecar's hazard", HAZARDS)
    hazard = HAZARDS[keywords["hazard"]]
    if is_raster(data) == (hazard is FLOOD):
        form = "GeoJSON polygons" if hazard is FLOOD else "a GeoTIFF or an ASCII grid"
        raise InputError(f"a layer of {hazard.key} must be {form}")
    _check_meaning(hazard, keywords)
    event_id, time = _identity(hazard, keywords.get("extra_keywords", {}))
    important = hazard is not FLOOD or read_flood(data).important
    return Layer(hazard, name, data, keywords, event_id, time, important)


def _check_meaning(hazard: Hazard, keywords: Keywords) -> None:
    """Refuses a sidecar with its own unit or classes, since analysis uses the standard ones."""
    unit = keywords.get("continuous_hazard_unit", hazard.unit)
    if hazard.unit and unit != hazard.unit:
        raise InputError(f"the sidecar gives the unit as {unit!r:.40}, not {hazard.unit}")
    if not isinstance(keywords.get("active_band", 1), int):
        raise InputError("the sidecar's active_band is not a whole number")
    by_exposure = _table(keywords, "value_map" if hazard is FLOOD else "thresholds")
    standard = class_values(hazard)
    for exposure in by_exposure:
        classes = _table(by_exposure, exposure, hazard.classification, "classes")
        if any(standard.get(key) != values for key, values in classes.items() if values):
            raise InputError(
                f"the sidecar sets its own class limits for {exposure:.40}",
                advice="give {hazard} to use the standard ones",
            )


def _table(keywords: Any, *path: str) -> Keywords:
    for key in path:
        keywords = keywords.get(key, {})
        if not isinstance(keywords, dict):
            raise InputError(f"the sidecar's {key:.40} is not a JSON object")
    return dict(keywords)


def _identity(hazard: Hazard, extra: Any) -> tuple[str, int | None]:
    if not isinstance(extra, dict):
        raise InputError("the sidecar's extra_keywords is not a JSON object")
    id_key, time_key = _EVENT_KEYWORDS[hazard.key]
    time = None
    with suppress(InputError):  # older sidecars have no time, and the analysis needs none
        zone = "UTC" if hazard is FLOOD else extra.get("time_zone")
        time = parse_time(str(extra.get(time_key)), zone_name(str(zone)) if zone else None)
    return str(extra.get(id_key) or ""), time
