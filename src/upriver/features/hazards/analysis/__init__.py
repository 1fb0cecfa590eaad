"""Converts hazard files to InaSAFE layers, and works out their impact. It keeps no state."""

# ruff: noqa: E402

from upriver.model.extras import require_extra

require_extra("hazards", "jinja2", "pyogrio", "pyproj", "rasterio", "shapely")

from upriver.features.hazards.analysis.ash import Eruption, convert_ash
from upriver.features.hazards.analysis.classes import ASH, EARTHQUAKE, FLOOD, HAZARDS
from upriver.features.hazards.analysis.earthquake import convert_earthquake, source_type_of
from upriver.features.hazards.analysis.flood import convert_flood
from upriver.features.hazards.analysis.impact import Exposure, Impact, analyse, check_exposure
from upriver.features.hazards.analysis.layer import Layer
from upriver.features.hazards.analysis.loading import (
    detect_hazard,
    load_layer,
    open_layer,
    read_layer,
)
from upriver.features.hazards.analysis.needs import NeedsProfile, read_needs_profile
from upriver.features.hazards.analysis.outputs import class_map, impact_files
from upriver.features.hazards.analysis.report import check_template, default_template, render_report
from upriver.features.hazards.analysis.summary import describe, summarise
from upriver.features.hazards.analysis.volcanoes import Volcano, find_volcano, read_volcanoes

__all__ = [
    "ASH",
    "EARTHQUAKE",
    "FLOOD",
    "HAZARDS",
    "Eruption",
    "Exposure",
    "Impact",
    "Layer",
    "NeedsProfile",
    "Volcano",
    "analyse",
    "check_exposure",
    "check_template",
    "class_map",
    "convert_ash",
    "convert_earthquake",
    "convert_flood",
    "default_template",
    "describe",
    "detect_hazard",
    "find_volcano",
    "impact_files",
    "load_layer",
    "open_layer",
    "read_layer",
    "read_needs_profile",
    "read_volcanoes",
    "render_report",
    "source_type_of",
    "summarise",
]
