"""Which of winddb's types and functions a channel is, going by its name."""

import re

# The names of stations' programs and of Signal K. Of several for one capability, the first wins.
_KNOWN = {
    "environment.wind.speedOverGround": "wspeed/avg",
    "environment.wind.speedTrue": "wspeed/avg",
    "environment.wind.directionTrue": "wdir/avg",
    "environment.outside.temperature": "airtemp/avg",
    "environment.outside.relativeHumidity": "humidity/avg",
    "environment.outside.humidity": "humidity/avg",
    "environment.outside.pressure": "airpressure/avg",
    "wind_avg": "wspeed/avg",
    "AVG_WIND": "wspeed/avg",
    "windspeedmph": "wspeed/avg",
    "wind_max": "wspeed/max",
    "windgustmph": "wspeed/max",
    "wind_min": "wspeed/min",
    "wind_stability": "wdir/stddev",
    "outTemp": "airtemp/avg",
    "tempf": "airtemp/avg",
    "outHumidity": "humidity/avg",
    "barometer": "airpressure/avg",
    "baromin": "airpressure/avg",
    "baromrelin": "airpressure/avg",
}
# Names that mean the air only beside a channel that marks the device as a weather station.
_OF_A_STATION = {"temp_avg": ("airtemp/avg", "wind_stability")}

# Otherwise, all of a name's words must be understood, so `wind_speed_apparent` is left alone.
_TYPES = {
    "wspeed": r"wind ?(speed|spd)|wspe?d|ws|(wind )?gust|gust wind|wind gust speed",
    "wdir": r"wind ?dir(ection)?|wdir|wd",
    "airtemp": r"air ?(temp(erature)?|tc?|tf)|temp(erature)? air|t ?air|atmp",
    "humidity": r"(air |rel |relative )?humid(ity)?|rh",
    "airpressure": r"(air|atm|atmospheric|baro|barometric|station|sea level) ?pres(s|sure)?"
    r"|bp|baro",
    "visibility": r"visib(ility)?",
}
_FUNCTIONS = {
    "stddev": r"std|stddev|stdev|sd|sd1",
    "max": r"max|maximum|peak",
    "min": r"min|minimum",
    "avg": r"avg|average|mean|smp|wvt|s|d1",
}
_SUFFIXES = re.compile(r"@.*|[(\[].*|,.*")  # a height, a unit
_UNIT_WORDS = re.compile(
    r"ms|mps|mph|kmh|kph|kts?|knots|deg|c|f|degc|degf|pct|percent|[hk]?pa|mb|mbar|inhg|mmhg|k?m"
    r"|\d+m"
)


def usual_capabilities(names: list[str]) -> dict[str, str]:
    """Guesses the capabilities of one device's channels. The likelier ones come first."""
    found = {name: capability for name, capability in _KNOWN.items() if name in names}
    for name, (capability, mark) in _OF_A_STATION.items():
        if name in names and mark in names:
            found[name] = capability
    for name in names:
        if name not in found and (guessed := _by_words(name)):
            found[name] = guessed
    return found


def _by_words(name: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", _SUFFIXES.sub("", name))
    words = [w for w in re.findall(r"[^\W_]+", spaced.lower()) if not _UNIT_WORDS.fullmatch(w)]
    stated = [
        f for f, pattern in _FUNCTIONS.items() if any(re.fullmatch(pattern, w) for w in words)
    ]
    rest = " ".join(w for w in words if not re.fullmatch("|".join(_FUNCTIONS.values()), w))
    type = next((type for type, pattern in _TYPES.items() if re.fullmatch(pattern, rest)), None)
    if not type or ("gust" in rest and stated not in ([], ["max"])):
        return None
    return f"{type}/{'max' if 'gust' in rest else next(iter(stated), 'avg')}"
