"""Units and quantities as the CF conventions name them. What is not certain gets no name."""

import re
import unicodedata
from typing import Any

from upriver.model.units import is_convertible, parse_unit

# UDUNITS refuses these, or takes them for something else: pH is a picohenry there.
_AS_WRITTEN = (
    (r"pH( units?)?|std\.? units|[FN]T[RU]U?|FNU|RFU|psu|pss(-?78)?|counts?|RN|unitless|1", "1"),
    (r"cfs", "ft3 s-1"),
    (r"cms|cumecs?", "m3 s-1"),
    (r"ppm", "1e-6"),
    (r"ppb", "1e-9"),
    (r"‰", "1e-3"),
)
_PREFIXES = {"nano": "n", "micro": "u", "milli": "m", "centi": "c", "deci": "d", "": ""}
_PREFIXES |= {"hecto": "h", "kilo": "k", "mega": "M"}
_METRIC = {
    "meter": "m", "gram": "g", "second": "s", "liter": "L", "mole": "mol", "pascal": "Pa",
    "bar": "bar", "volt": "V", "ampere": "A", "ohm": "ohm", "siemens": "S", "watt": "W",
    "joule": "J", "hertz": "Hz", "lux": "lx", "kelvin": "K",
}  # fmt: skip
# UDUNITS' symbol for each of Pint's names.
SYMBOLS = {
    prefix + name: letter + symbol
    for prefix, letter in _PREFIXES.items()
    for name, symbol in _METRIC.items()
} | {
    "degree_Celsius": "degC", "degree_Fahrenheit": "degF", "degree": "degree", "radian": "rad",
    "minute": "min", "hour": "h", "day": "d", "inch": "in", "foot": "ft", "mile": "mi",
    "nautical_mile": "nautical_mile", "knot": "knot", "percent": "percent",
    "gallon": "US_liquid_gallon", "pound_force_per_square_inch": "psi", "inch_Hg": "inch_Hg",
    "millimeter_Hg": "mm_Hg", "standard_atmosphere": "atm", "revolutions_per_minute": "rpm",
    "mile_per_hour": "(mi h-1)", "kilometer_per_hour": "(km h-1)", "meter_per_second": "(m s-1)",
    "watt_hour": "(W h)", "kilowatt_hour": "(kW h)", "ampere_hour": "(A h)",
}  # fmt: skip

# A standard name, a unit that its values must convert to, and the channels that are sure to hold
# it. Their names are compared in small letters, without punctuation, a unit or a logger's suffix.
STANDARD_NAMES = (
    ("air_temperature", "K", "airtemp|airtc|outtemp|environmentoutsidetemperature"),
    ("dew_point_temperature", "K", "dewpoint|environmentoutsidedewpointtemperature"),
    ("sea_water_temperature", "K", "seatemp|seatemperature|seawatertemp"),
    ("soil_temperature", "K", "soiltemp"),
    ("relative_humidity", "percent", "rh|relhumidity|outhumidity"),
    ("air_pressure", "Pa", "environmentoutsidepressure"),
    ("wind_speed", "m/s", "windspd|environmentwindspeedoverground"),
    ("wind_speed_of_gust", "m/s", "windgust"),
    ("wind_from_direction", "degree", "winddir|winddirection|environmentwinddirectiontrue"),
    ("water_volume_transport_in_river_channel", "m^3/s", "discharge|streamflow"),
    ("water_surface_height_above_reference_datum", "m", "stage|gageheight|gaugeheight"),
    ("platform_speed_wrt_ground", "m/s", "navigationspeedoverground"),
    ("platform_speed_wrt_sea_water", "m/s", "navigationspeedthroughwater"),
    ("platform_course", "degree", "navigationcourseovergroundtrue"),
    ("platform_orientation", "degree", "navigationheadingtrue"),
    ("sea_floor_depth_below_sea_surface", "m", "environmentdepthbelowsurface"),
)
_CHECKS = (
    "gross_range", "climatology", "spike", "rate_of_change", "flat_line", "attenuated_signal",
    "location",
)  # fmt: skip
CHECK_NAMES = {check: f"{check}_test_quality_flag" for check in _CHECKS}

_LONGEST_NAME = 120


def udunits(unit: str | None, channel: str = "") -> str | None:
    """Returns a unit as UDUNITS writes it, or None if that is not certain."""
    if not (unit := (unit or "").strip()):
        return None
    if unit.lower() == "ppt":  # Parts per thousand or per trillion, as the quantity decides.
        return "1e-3" if re.search(r"(?<![a-z])sal", channel, re.I) else None
    for pattern, written in _AS_WRITTEN:
        if re.fullmatch(pattern, unit, re.I):
            return written
    if (parsed := parse_unit(_with_powers(unit))) is None:
        return None
    from pint.util import to_units_container

    factors: Any = to_units_container(parsed)
    powers = sorted(factors.items(), key=lambda part: part[1] < 0)
    if not all(name in SYMBOLS for name, _ in powers):
        return None
    parts = [SYMBOLS[name] + (f"{float(power):g}" if power != 1 else "") for name, power in powers]
    return re.sub(r"^\(([^()]*)\)$", r"\1", " ".join(parts)) or "1"


def is_temperature(written: str | None) -> bool:
    """Tells whether a unit that `udunits` returned involves a temperature."""
    return bool(re.search(r"\b([numcdhkM]?K|degC|degF)(?![a-z])", written or ""))


def standard_name(channel: str, written: str | None) -> str | None:
    """Returns a channel's standard name, if its name and its unit from `udunits` agree on one."""
    bare = re.sub(r"(, .*| ?[(\[].*[)\]]|_(Avg|Min|Max))$", "", channel)
    letters = re.sub(r"[\W_]", "", bare).lower()
    for name, unit, channels in STANDARD_NAMES:
        if re.fullmatch(f"{channels}|{name.replace('_', '')}", letters):
            fits = written and is_convertible(_with_powers(written), unit)
            return name if fits else None
    return None


def identifier(text: str, taken: set[str], prefix: str = "v") -> str:
    """Makes a name of letters, digits and underscores that is not yet in `taken`, and adds it.

    One that would not start with a letter gets the `prefix`. `taken` is in small letters, since
    CF's names should differ by more than their case.
    """
    plain = unicodedata.normalize("NFKD", text.replace("µ", "u")).encode("ascii", "ignore").decode()
    stem = re.sub(r"[\W_]+", "_", plain)[:_LONGEST_NAME].strip("_")
    name = stem = stem if stem[:1].isalpha() else f"{prefix}_{stem}".rstrip("_")
    number = 1
    while name.lower() in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name.lower())
    return name


def _with_powers(unit: str) -> str:
    """Respells UDUNITS' "m s-1" for Pint."""
    return re.sub(r"(?<=[A-Za-z])(-\d)\b", r"^\1", unit)
