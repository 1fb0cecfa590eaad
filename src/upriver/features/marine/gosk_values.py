"""What GOSK calls things, and which values it can read."""

import json

from upriver.features.marine.deltas import DERIVED
from upriver.model.records import Stream

IN_VESSEL_INFO = ("name", "mmsi")  # the only paths that GOSK keeps in a vessel's root

_TYPES_BY_FORMAT = {"can": "canbus", "jsonl": "json", None: "file"}
_OBJECTS = (
    {"altitude", "latitude", "longitude"},
    {"id", "description"},
    {"overall", "hull", "waterline"},
    {"current", "currentPort", "currentStarboard"},
    {"x", "y", "z"},
)


def type_of(stream: Stream | None) -> str:
    """Returns the `type` of a stream's messages, as GOSK spells it."""
    return _TYPES_BY_FORMAT.get(stream.format, stream.format or "") if stream else "rule"


def source_of(stream: Stream | None) -> dict[str, str]:
    """Returns the `source` of a mapped message, as GOSK's design document has it."""
    if stream is None:
        return {"label": DERIVED, "type": "RULE", "src": ""}
    protocol = (stream.format or "file").upper()
    return {"label": stream.collector, "type": protocol, "src": stream.name}


def is_readable(value: str) -> bool:
    """Tells whether GOSK is sure to read a value's JSON. It drops any message that it cannot."""
    if value.startswith("{"):
        keys = json.loads(value).keys()
        return any(keys <= known for known in _OBJECTS)
    return not value.startswith(("[", "true", "false"))
