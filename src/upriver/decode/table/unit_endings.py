"""Finds the unit with which a name ends, where no bracket marks it: `temp_C`, `wind.speed.mph`."""

import re
from collections.abc import Sequence
from functools import lru_cache

# These mean nothing else, whatever is measured. Each has its spellings, with `_` between words.
_PLAIN = {
    "°C": "[°º]_?c|deg(rees?)?_?c|celsius", "°F": "[°º]_?f|deg(rees?)?_?f|fahrenheit",
    "%": r"%|(pct|percent)(?!_\d)", "hPa": "hpa", "kPa": "kpa", "mbar": "mbar", "dbar": "dbar",
    "inHg": "in_?hg", "mmHg": "mm_?hg", "mV": "(?-i:mV)", "V": "volts", "ppm": "ppm", "ppb": "ppb",
    "NTU": "ntu", "FNU": "fnu", "RFU": "rfu", "lux": "lux", "dBm": "dbm",
    "mph": "mph", "km/h": "km?ph|km(_?per_?|[_/])?h", "knots": "knots|kts",
    "m/s": "m(_per_|/)s", "m³/s": "m[3³](_per_|[_/])?s", "L/s": "l(_per_|/)s",
    "mg/L": "mg(_per_|[_/]|p_?)?l", "µg/L": "[uµμ]g(_per_|[_/]|p_?)?l",
    "µS/cm": "[uµμ]s(_per_|[_/p])?cm", "mS/cm": "ms(_per_|[_/p])?cm", "W/m²": "w(_per_|[_/])?m[2²]",
    "µg/m³": "[uµμ]g(_per_|[_/])?m[3³]", "lum/ft²": "lum(ens?)?(_per_|/)(sq_?ft|ft[2²])",
}  # fmt: skip
_NO_RATE = r"^(?!.*(rate|intens|hourly|/h)).*"
# These are units only after the name of what they measure.
_BY_QUANTITY = {
    r"temp(?!o)|dew_?p|(dry|wet)_?bulb": {"°C": "c", "°F": "f"},
    rf"{_NO_RATE}(depth|level|stage|elev|height|altitude|precip|(?<![a-z])(rain|wse|swe))": {
        "m": "m|met(er|re)s", "cm": "cm", "mm": "mm", "ft": "ft|feet", "in": "inch(es)?",
    },
    rf"{_NO_RATE}(precip|snow|(?<![a-z])(rain|swe))": {"in": "in"},
    r"batt|volt": {"V": "v", "mV": "mv"},
    r"speed|gust|velocity": {"m/s": "m_?s|mps"},
    r"^(?!.*(vel|speed)).*(flow|disch|(?<![a-z])q_)": {"cfs": "cfs", "m³/s": "cms|cumecs?"},
    r"(?<![a-z])sal": {"PSU": "psu"},
    r"press|baro": {"Pa": "pa", "mbar": "mb", "bar": "bar", "psi": "psi"},
}  # fmt: skip
_AFTER = r"(_(avg|mean|max|min|tot|total|sum|\d+))*"
# What a name says before these is not what the column holds: `temp_flag_C`.
_OTHER_THING = re.compile(
    r"(?<![a-z])(flag|qc|comment|note|status|code|id|count|raw|type|sensor|probe|per|at|"
    r"tenths?|x\d+)_"
)
# After these, an ending is only the rest of a unit: `precip_kg_m_2`, `batt_milli_volts`.
_START_OF_UNIT = re.compile(
    r"(?<![a-z])(?<!\d_)([hkmu]|[kmuµn]?(g|l|mol|j)|milli|centi|deci|hecto|kilo|micro|"
    r"sq|square|cu|cubic|acre|ac)_$"
)
_BETWEEN_WORDS = re.compile(  # also in `tempC` and `precipMM`
    r"[\s._]+|-(?=[^\W\d])|(?<=[a-z]{3})(?=([A-Z]|MM|Inches|Kmph)$)"
)
# Beside a name that ends in one of these, the same ending tells sensors apart.
_SIBLINGS: dict[str, Sequence[str]] = {
    **dict.fromkeys("cfmv", "abdeghlnrstuwxyz"),
    "in": ["out"],
}
_OF_PLACES = ("m", "cm", "mm", "ft", "in", "%")  # After a number, these say where or which.


@lru_cache(64)
def units_in_endings(names: tuple[str, ...]) -> dict[str, str]:
    """Returns the unit of each name that ends in one. `temp_C` has none beside `temp_B`."""
    words = {name: _BETWEEN_WORDS.sub("_", name[:200]).strip("_") for name in names}
    taken = {each.lower() for each in words.values()}
    found = {name: _unit(each, taken) for name, each in words.items()}
    return {name: unit for name, unit in found.items() if unit}


def _unit(name: str, taken: set[str]) -> str | None:
    spellings = [*_PLAIN.items()]
    for quantity, units in _BY_QUANTITY.items():
        spellings += units.items() if re.search(quantity, name, re.I) else ()
    for unit, spelling in spellings:
        if ending := re.search(rf"(?:^|(?<=_))(?P<unit>{spelling}){_AFTER}$", name, re.I):
            stem, letters = name[: ending.start()].lower(), ending["unit"].lower()
            rest = name[ending.end("unit") :].lower()
            siblings = _SIBLINGS.get(letters, ())
            is_lettered = any(f"{stem}{other}{rest}" in taken for other in siblings)
            is_place = unit in _OF_PLACES and re.search(r"(?<![a-z\d])\d+_$", stem)
            is_other = _OTHER_THING.search(stem) or _START_OF_UNIT.search(stem)
            return None if is_lettered or is_place or is_other else unit
    return None
