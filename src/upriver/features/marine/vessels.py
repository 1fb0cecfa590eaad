"""Recognises the names of vessels, and finds the own vessel."""

import re
from collections.abc import Iterable
from pathlib import Path

from upriver.engine.folder import read_settings
from upriver.engine.snapshot import Snapshot

SELF = ("self", "vessels.self")
HEADLINE_CHANNELS = re.compile(r"speedOverGround|depth\.|wind\.speed|water\.temperature")

_VESSEL = re.compile(
    r"vessels\.(urn:mrn:(imo:mmsi:\d{9}|signalk:uuid:[0-9A-Fa-f-]{36})|(https?|mailto|tel):\S+)",
    re.A,
)


def is_vessel(device: str) -> bool:
    return bool(_VESSEL.fullmatch(device))


def only_vessel(devices: Iterable[str]) -> str | None:
    """Returns the vessel among some devices, if there is exactly one."""
    vessels = set(filter(is_vessel, devices))
    return vessels.pop() if len(vessels) == 1 else None


def named_vessel(folder: Path) -> str | None:
    """Returns the own vessel, if `upriver.toml` says which it is."""
    settings = read_settings(folder)
    if own := settings.get("signalk", {}).get("self"):
        return str(own)
    entries = settings.get("collect", {}).values()
    return only_vessel(str(keys.get("device")) for keys in entries if isinstance(keys, dict))


def own_vessel(snapshot: Snapshot) -> str | None:
    """Returns the vessel that the settings name, or else the only one with records of its own."""
    return named_vessel(snapshot.path) or only_vessel(s.device for s in snapshot.streams())
