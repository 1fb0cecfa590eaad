"""Chooses the units in which pages show channels that are stored in SI units."""

import re
from dataclasses import dataclass

from upriver.api.query.units import nautical_candidates

_OF_A_BOAT = re.compile(r"(environment|navigation|performance|propulsion|steering)\.")

# Pint gives the same, as a test checks, but would cost a serving process 12 MB.
FROM_SI = {
    ("m", "nmi"): (5.399568035e-4, 0.0),
    ("Hz", "1/min"): (60.0, 0.0),
    ("m/s", "knot"): (1.943844492, 0.0),
    ("rad", "degree"): (57.29577951, 0.0),
    ("rad/s", "degree/min"): (3437.746771, 0.0),
    ("K", "degC"): (1.0, -273.15),
    ("Pa", "hPa"): (0.01, 0.0),
}


@dataclass(frozen=True)
class Conversion:
    """A unit to show, which is reached by `value * factor + offset`."""

    unit: str
    factor: float
    offset: float


def nautical(channel: str, unit: str | None) -> Conversion | None:
    """Returns the conversion to the unit that a navigator reads, if the channel has one."""
    if not (unit and _OF_A_BOAT.match(channel)):
        return None
    for target in nautical_candidates(channel):
        if found := FROM_SI.get((unit, target)):
            return Conversion(target, *found)
    return None
