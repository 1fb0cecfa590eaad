"""InaSAFE's keyword sidecar: the ISO 19115 file that says what a layer's values mean."""

import json
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from upriver.features.hazards.analysis.classes import EARTHQUAKE, FLOOD, Hazard
from upriver.features.hazards.analysis.inputs import parse_json, parse_number, parse_xml
from upriver.model.errors import InputError

Keywords = dict[str, Any]

_EXPOSURES = ("population", "structure", "road", "place", "land_cover")
_NAMESPACES = {
    "xmlns:gmd": "http://www.isotc211.org/2005/gmd",
    "xmlns:gco": "http://www.isotc211.org/2005/gco",
}
_TYPES = {str: "gco:CharacterString", int: "gco:Integer", dict: "gco:Dictionary"}


def hazard_keywords(hazard: Hazard, title: str, extra: Keywords) -> Keywords:
    keywords: Keywords = {
        "title": title,
        "keyword_version": "5.0",
        "layer_purpose": "hazard",
        "hazard": hazard.key,
        "hazard_category": "single_event",
        "extra_keywords": extra,
    }
    by_exposure = {exposure: _classifications(hazard, exposure) for exposure in _EXPOSURES}
    if hazard is FLOOD:
        return keywords | {
            "layer_geometry": "polygon",
            "layer_mode": "classified",
            "inasafe_fields": {"hazard_value_field": "state"},
            "value_map": by_exposure,
        }
    return keywords | {
        "layer_geometry": "raster",
        "layer_mode": "continuous",
        "continuous_hazard_unit": hazard.unit,
        "active_band": 1,
        "thresholds": by_exposure,
    }


def class_values(hazard: Hazard) -> dict[str, list[float]]:
    """Returns each class's range of values, or for a flood its states."""
    if hazard is FLOOD:
        return {each.key: [each.through] for each in hazard.classes}
    return {each.key: [each.above, each.through] for each in hazard.classes}


def _classifications(hazard: Hazard, exposure: str) -> Keywords:
    if hazard is EARTHQUAKE and exposure == "land_cover":
        generic = {"low": [0, 2], "medium": [2, 3], "high": [3, 4]}
        return {"generic_hazard_classes": {"active": True, "classes": generic}}
    known = {hazard.classification: {"active": True, "classes": class_values(hazard)}}
    if hazard is FLOOD:
        wet_or_dry = {"dry": [0, 1], "wet": [2, 3, 4]}
        known["flood_hazard_classes"] = {"active": False, "classes": wet_or_dry}
    return known


def write_sidecar(keywords: Keywords) -> bytes:
    root = Element("gmd:MD_Metadata", _NAMESPACES)
    about = nest(root, "gmd:identificationInfo", "gmd:MD_DataIdentification")
    title = nest(about, "gmd:citation", "gmd:CI_Citation", "gmd:title", _TYPES[str])
    title.text = keywords["title"]
    branch = nest(about, "gmd:supplementalInformation", "inasafe")
    for key, value in keywords.items():
        if key != "title":
            text = json.dumps(value) if isinstance(value, dict) else str(value)
            nest(branch, key, _TYPES[type(value)]).text = text
    return to_xml(root)


def read_sidecar(data: bytes) -> Keywords:
    about = parse_xml(data).find("identificationInfo/MD_DataIdentification")
    if about is None or (branch := about.find("supplementalInformation/inasafe")) is None:
        raise InputError("the sidecar holds no InaSAFE keywords")
    keywords: Keywords = {"title": about.findtext("citation/*/title/*", "").strip()}
    for key in branch:
        if not (text := "".join(key.itertext()).strip()):
            continue
        if key.find("Dictionary") is not None:
            keywords[key.tag] = parse_json(text)
        elif key.find("Integer") is not None:
            keywords[key.tag] = int(parse_number(text, f"the keyword {key.tag}"))
        else:
            keywords[key.tag] = text
    return keywords


def nest(parent: Element, *tags: str) -> Element:
    """Adds each tag inside the one before, and returns the innermost."""
    for tag in tags:
        parent = SubElement(parent, tag)
    return parent


def to_xml(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
