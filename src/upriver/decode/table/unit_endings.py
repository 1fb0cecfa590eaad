"""Finds the unit with which a name ends, where no bracket marks it: `temp_C`, `wind.speed.mph`."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain

from upriver.decode.table.unit_words import is_unit

_PER, _MICRO = "(?:_per_|[_/p])?", "[uµμ]"
# These mean nothing else, whatever is measured. Each has its spellings, with `_` between words.
_PLAIN = {
    "°C": "[°º˚*]_?c|℃|deg(rees?)?_?c(elsius)?|cel[sc]ius",
    "°F": "[°º˚*]_?f|℉|deg(rees?)?_?f(ahrenheit)?|fahrenheit", "K": "deg_?k|kelvin",
    "%": r"%(_?(sat|rh|rf|vol|local))?|(pct|percent)(_?sat)?(?!_\d)",
    "hPa": "hpa", "kPa": "kpa", "MPa": "(?-i:MPa)", "mbar": "mbars?|millibars?", "dbar": "dbars?",
    "inHg": "in_?hg", "mmHg": "mm_?hg", "cmH2O": "cm_?h2o", "mH2O": "mh2o",
    "µatm": f"{_MICRO}atm", "mV": "(?-i:mV)|millivolts", "V": "volts", "mA": "(?-i:mA)",
    "kW": "(?<=_)kw", "kWh": "kwh", "Wh": "(?-i:Wh)", "W": "watts", "Hz": "hz", "rpm": "rpm",
    "ppm": "ppmv?", "ppb": "ppbv?", "NTU": "ntu", "FNU": "fnu", "FTU": "ftu", "RFU": "rfu",
    "QSU": "qsu", "h": "(?<=_)hrs", "lux": "lux|(?<=_)lx", "Torr": "torr", "Ω": "ohms?",
    "dBm": "dbm", "dBA": "dba",
    "mph": "mph|mi(_per_|[_/])hr?", "km/h": f"kph|km{_PER}hr?", "knots": "knots|kts",
    "m/s": "m(_per_|/)s(ec)?|m_?s-1", "cm/s": "cm(_per_|[_/])s", "ft/s": "ft(_per_|[_/])s",
    "mm/h": "mm(_per_|[_/])(hr?|hour)", "mm/d": "mm(_per_|[_/])d(ay)?",
    "m³/s": f"m[3³]{_PER}s(ec)?", "m³/h": f"m[3³]{_PER}hr?", "m³/m³": "m[3³][_/]?m-?[3³]",
    "L/s": "l(_per_|/)s", "L/min": "l(_per_|[_/])min",
    "mg/L": f"mg{_PER}_?l", "µg/L": f"{_MICRO}g{_PER}_?l", "µmol/L": f"{_MICRO}mol{_PER}l",
    "‰": "permil", "meq/L": f"meq{_PER}l", "Bq/m³": f"bq{_PER}m[3³]",
    "mL/L": "ml(_per_|[_/p])l", "mmol/L": f"mmol{_PER}l", "µmol/kg": f"{_MICRO}mol{_PER}kg",
    "µmol/m²/s": f"{_MICRO}mol{_PER}m-?[2²]{_PER}s(-?1)?",
    "µS/cm": f"{_MICRO}s{_PER}cm", "mS/cm": f"ms{_PER}cm", "dS/m": "ds[_/]m",
    "W/m²": f"w{_PER}m[-^]?[2²]", "MJ/m²": f"mj{_PER}m-?[2²]",
    "µg/m³": f"{_MICRO}g{_PER}m[-^]?[3³]", "mg/m³": f"mg{_PER}m[-^]?[3³]",
    "ng/m³": f"ng{_PER}m[-^]?[3³]", "µM": "(?-i:[uµμ]M)(?<=_..)",
    "kg/m³": f"kg{_PER}m[-^]?[3³]", "lum/ft²": "lum(ens?)?(_per_|/)(sq_?ft|ft[2²])",
}  # fmt: skip
_NO_RATE = r"^(?!.*(rate|intens|hourly|/h)).*"
_WORD = "(?<![a-z])(?:{})(?![a-z])".format
_RAIN = (
    r"precip|prcp|snow|niederschlag|neerslag|pluie|lluvia|chuva|(ly|total|event)rain|"
    rf"(?<![a-z])(rain|swe|regen)|{_WORD('ppt')}"
)
_LENGTH = (
    r"depth|level|stage|elev|height|altitude|distance|visib|diam|thick|evap|secchi|pegel|tiefe|"
    r"displacement|position|width|length|"
    rf"h[öo]e?he|wasserstand|niveau|n[ií]vel|profund|profond|hauteur|altura|{_RAIN}|"
    + _WORD("dep|alt|wse|wl|dtw|head|tide|hs|p?et[o0]?")
)
# These are units only after the name of what they measure.
_BY_QUANTITY = {
    r"(?<!at)temp(?!o|lat)|dew_?p|(dry|wet)_?bulb|chill|heat_?index|feels_?like": {
        "°C": "c|oc", "°F": "f", "K": "k",
    },
    # Flux networks mark a filled series with F, as in `Tair_f`.
    _WORD("tmp|t_?(air|soil|water|min|max|avg|mean)|air_?t|sst") + "|^t_|(?-i:[a-z]T_)": {
        "°C": "c|oc", "K": "k",
    },
    rf"{_NO_RATE}({_LENGTH})": {
        "m": "m(_?(a[hos]d|a?[ms]sl|asl|bg[sl]|btoc))?|met(er|re|ro)s?",
        "cm": "cm", "mm": "mm", "km": "km", "ft": "ft|feet",
        "in": "inch(es)?", "µm": f"{_MICRO}m",
    },
    rf"{_NO_RATE}({_RAIN})": {"in": "in"},
    r"batt|volt|pwr|supply|(?<![a-z])v?bat_": {"V": "v|volt", "mV": "mv"},
    r"speed|gust|veloc|wind(?!ow)|(?<![a-z])(wspd|ws|vel|sog)_": {
        "m/s": "m_?s|mps", "knots": "kn|kt",
    },
    r"dir|heading|bearing|course|angle|azimuth|pitch|roll|tilt|(?<![a-z])(lat|lon|wd)": {
        "°": "deg(rees?(_north|_east)?|_?[tm])?|°",
    },
    r"^(?!.*(vel|speed)).*(flow|disch|caudal|d[ée]bit|abfluss|(?<![a-z])q_)|^cfs$": {
        "cfs": "cfs", "m³/s": "cms|cumecs?", "L/s": "l_?s|lps", "L/min": "lpm", "gpm": "gpm",
    },
    r"(?<![a-z])sal": {"PSU": "psu", "ppt": "ppt"},
    r"pres|baro|druck": {"Pa": "pa", "mbar": "mb", "bar": "bar", "psi": "psi(_?[ag])?"},
    r"sat|hum|moist|oxy|(?<![a-z])(rh|o?do)_": {"%": "perc"},
    r"power|leistung": {"W": "w"},
    r"noise|sound|rssi|snr|l[ac]?eq": {"dB": "db"},
    r"^(?!.*(speed|veloc|dir|water|temp)).*current": {"A": "a|amps?"},
    r"(weight|mass)_k?g$": {"kg": "kg", "g": "g"},
    r"duration|elapsed|period|uptime|sunshine": {"s": "s|secs?|seconds", "h": "h|hrs?|hours"},
    r"^(feet|met(er|re)s|inches)$": {"ft": "feet", "m": "met(er|re)s", "in": "inches"},
}  # fmt: skip
# What may follow a unit: a statistic, a place, or the number of a sensor.
_AFTER = (
    r"(_(avg|average|mean|median|max|min|tot|total|sum|sd|std|corr|corrected|cal|dry|wet|"
    r"(in|out)(side|door)|top|bottom|surface|\d+(c?m|h)?|\d\d[a-z]\d{6}))*"
)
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
# Words also part where a unit is glued on: `tempC`, `precipMM`, `RH%`, `Temp/°C`, `tempf`.
_BETWEEN_WORDS = re.compile(
    r"[\s._:()\[\]]+|-(?=[^\W\d]|\d\d[A-Z]\d{6}| )|"
    r"(?<=[a-z]{3})(?=([A-Z]|MM|Mm|Cm|Ft|In|Inches|Kmp?h|[MK]ph|MPH|KMH|"
    r"[hk]Pa|Hpa|Mb|Pct|Deg[CF]?|Degrees?)$)|"
    r"(?<=[^\W\d])(?=%$|[°º][CF]$)|(?<=^AirT)(?=[CF](_|$))|"
    r"(?<=emperature)(?=[CF](Avg|Max|Min)$)|(?<=emperature[CF])(?=(Avg|Max|Min)$)|"
    r"(?<=\w)/(?=[°º%]|[hk]Pa$|mbar$|pp[mb]$)|(?<=[^\W\d]{4})/(?=m?V$|[cm]?m$)|"
    r"(?<=temp)(?=[cf]$)|(?<=speed|.gust)(?=(mph|kmh|kph)$)|(?<=rain)(?=(mm|in)$)"
)
# Beside a name that ends in one of these, the same ending tells sensors apart.
_SIBLINGS: dict[str, Sequence[str]] = {
    **dict.fromkeys("cfgkmvw", "abdehlnrstuxyz"),
    "a": "bc",
    "in": ["out"],
}
_OF_PLACES = ("m", "cm", "mm", "ft", "in", "%")  # After a number, these say where or which.


@lru_cache(64)
def units_in_endings(names: tuple[str, ...]) -> dict[str, str]:
    """Returns the unit of each name that ends in one. `temp_C` has none beside `temp_B`."""
    words = {
        name: re.sub("_+", "_", _BETWEEN_WORDS.sub("_", name[:200])).strip("_") for name in names
    }
    taken = {each.lower() for each in words.values()}
    found = {name: _unit(each, taken) or _compound(name) for name, each in words.items()}
    return {name: unit for name, unit in found.items() if unit}


def _compound(name: str) -> str | None:
    """Returns any unit with a stroke or a negative power that ends a name: `flux g/m2/d`."""
    for gap in re.finditer(r"[ _]+", name[:200]):
        stem, ending = name[: gap.start()], name[gap.end() :]
        is_compound = re.search(r"\w[\w ]\w?/\w|\w/\w\w|[a-z]-[123]\b", ending)
        is_of_element = re.fullmatch(r"[mµμu]?g[ -]?[NPC]/\w+", ending)  # `mg N/L`
        if is_compound and is_unit(ending, is_bare=not is_of_element):
            return None if _OTHER_THING.search(f"{stem.lower()}_") else ending
    return None


def _unit(name: str, taken: set[str]) -> str | None:
    quantities = (quantity for quantity in _BY_QUANTITY if re.search(quantity, name, re.I))
    for quantity in chain([""], quantities):
        pattern, units = _endings(quantity)
        if ending := pattern.search(name):
            group = next(group for group in units if ending[group])
            stem, letters = name[: ending.start()].lower(), ending[group].lower()
            rest = name[ending.end(group) :].lower()
            siblings = _SIBLINGS.get(letters, ())
            is_lettered = any(f"{stem}{other}{rest}" in taken for other in siblings)
            is_place = units[group] in _OF_PLACES and re.search(r"(?<![a-z\d])\d+_$", stem)
            is_other = _OTHER_THING.search(stem) or _START_OF_UNIT.search(stem)
            return None if is_lettered or is_place or is_other else units[group]
    return None


@cache
def _endings(quantity: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """Returns a pattern for the endings of a quantity, or of any, and each of its groups' unit."""
    spellings = _BY_QUANTITY.get(quantity, _PLAIN)
    units = {f"unit{number}": unit for number, unit in enumerate(spellings)}
    options = "|".join(f"(?P<{group}>{spellings[unit]})" for group, unit in units.items())
    return re.compile(rf"(?:^|(?<=_))(?:{options}){_AFTER}$", re.I), units
