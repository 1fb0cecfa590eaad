"""Units as EML names them."""

import re
from functools import cache
from typing import Any, NamedTuple

from upriver.model.units import parse_unit

# EML's name for each, from its closed list.
STANDARD = {
    "degC": "celsius",
    "degF": "fahrenheit",
    "K": "kelvin",
    "km": "kilometer",
    "m": "meter",
    "cm": "centimeter",
    "mm": "millimeter",
    "ft": "foot",
    "inch": "inch",
    "nmi": "nauticalMile",
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
    "hour": "hour",
    "Hz": "hertz",
    "m/s": "meterPerSecond",
    "cm/s": "centimeterPerSecond",
    "km/hour": "kilometerPerHour",
    "mph": "milePerHour",
    "knot": "knot",
    "mm/day": "millimeterPerDay",
    "inch/hour": "inchPerHour",
    "degree": "degree",
    "rad": "radian",
    "Pa": "pascal",
    "hPa": "hectopascal",
    "kPa": "kilopascal",
    "millibar": "millibar",
    "decibar": "decibar",
    "bar": "bar",
    "psi": "poundPerInchSquared",
    "volt": "volt",
    "mV": "millivolt",
    "A": "ampere",
    "ohm": "ohm",
    "W": "watt",
    "W/m^2": "wattPerMeterSquared",
    "kW/m^2": "kilowattPerMeterSquared",
    "umol/m^2/s": "micromolePerMeterSquaredPerSecond",
    "lux": "lux",
    "S/m": "siemensPerMeter",
    "kg": "kilogram",
    "g": "gram",
    "L": "liter",
    "m^3": "meterCubed",
    "L/s": "literPerSecond",
    "m^3/s": "meterCubedPerSecond",
    "ft^3/s": "footCubedPerSecond",
    "g/L": "gramPerLiter",
    "mg/L": "milligramPerLiter",
    "ug/L": "microgramPerLiter",
    "umol/L": "micromolePerLiter",
    "percent": "percent",
}
_CUSTOM = {"uS/cm": "microsiemensPerCentimeter", "mS/cm": "millisiemensPerCentimeter"}
# Not physical units. RN is how Campbell loggers label the record number.
_AS_WRITTEN = {"RN": "number", "count": "number", "counts": "number", "unitless": "dimensionless"}
_WITHOUT_TRUE_ZERO = ("celsius", "fahrenheit", "degree", "radian", "pH")


class EmlUnit(NamedTuple):
    """A unit from EML's standard list, or a custom one with its definition."""

    name: str
    definition: str | None  # A custom unit has one.

    @property
    def scale(self) -> str:
        return "interval" if self.name in _WITHOUT_TRUE_ZERO else "ratio"


def eml_unit(written: str | None) -> EmlUnit:
    """Returns EML's unit for a written one.

    An unknown unit keeps its spelling, and a missing one is never guessed.
    """
    if not written:
        return EmlUnit("unspecified", "Neither the instrument nor the authors gave a unit.")
    name = _AS_WRITTEN.get(written) or _known().get(parse_unit(written))
    if name and name not in _CUSTOM.values():
        return EmlUnit(name, None)
    # Escaped, so that two spellings never share an id.
    escaped = re.sub(r"[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):x}_", written)
    return EmlUnit(name or escaped, f"The unit written {written}.")


@cache
def _known() -> dict[Any, str]:
    return {parse_unit(text): name for text, name in (STANDARD | _CUSTOM).items()}
