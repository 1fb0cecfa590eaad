"""Which device names Signal K takes for a vessel, and what stands for the own one."""

import re
from collections.abc import Iterable

SELF = ("self", "vessels.self")

_VESSEL = re.compile(
    r"vessels\.(urn:mrn:(imo:mmsi:\d{9}|signalk:uuid:[0-9A-Fa-f-]{36})|(https?|mailto|tel):\S+)",
    re.A,
)


def is_vessel(device: str) -> bool:
    return bool(_VESSEL.fullmatch(device))


def only_vessel(devices: Iterable[str]) -> str | None:
    vessels = set(filter(is_vessel, devices))
    return vessels.pop() if len(vessels) == 1 else None
