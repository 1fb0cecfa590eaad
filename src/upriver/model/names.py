"""What a channel's name and unit suggest about its values. This is the weakest evidence."""

import re
from functools import lru_cache

from upriver.model.meaning import Kind, Traits

_WORD = re.compile(r"[A-Z]+(?![a-zà-ÿ])|[A-ZÀ-Þ]?[a-zà-ÿ]+|\d+")
_ANGULAR = re.compile(
    r"([°º]|deg(rees?|r[ée]s?)?|grad(en|os|i|er)?|rad(ians?)?)"
    r"([ _.]*\(?(t|m|true|mag(netic)?|(from )?(true )?n(orth)?|azimuth)\)?)?\.?|0 ?- ?3(59|60)°?",
    re.I,
)
_COMPASS = re.compile(r".*(true|from n(orth)?|mag(netic)?|azimuth)\)?|[°º] ?[tm]|compass", re.I)
_STATE_UNITS = ("bool", "boolean", "code", "enum", "flag", "on/off", "state", "status")

# These are searched for in a name's words, in lower case with spaces between them.
_DIRECTION = re.compile(
    r"(wind|gust|wave|wnd) ?dir|direction|direc?ci[oó]n|dire[cç]?[cç][aã]o|direzione|richtung"
    r"|richting|retning|riktning|heading|bearing|azimut|(?<!water )\bcourse|\b00036\b"
    r"|\b([wg]?dir|[mta]?wd|wdr|drct|ddvec|hd[gmt]|cog|kurs|koers|vane|[at]wa)\b|\bd( 1|u) wvt\b"
    r"|\bangle (apparent|true)|wind angle|\bset (true|magnetic)$"
    r"|^(dd|ddd|dw|wr|dxn|dxy)( \d+( m)?)?( (avg|mean|max|deg))?$"
)
_NO_DIRECTION = re.compile(
    r"std|\b(dev|deviation|stdev|sigma|sig|sd|sdu|var|variance|spread|range|abweichung|écart"
    r"|ecart|err|error|accuracy|temp|temperature|lat|latitude|lon|longitude|roll|pitch|count"
    r"|rate|alarm|sw|radiation)\b|(flag|qc|qual|quality)$"
)
_STATE = re.compile(r"\b(status|state|mode|flags?)$")
_DEVIATION = re.compile(r" (std|sd|std ?dev|stdev)$")
_COUNTER = re.compile(r"\b(cum|cumulative|accumulated|odometer|counter)\b")
_RAIN_TOTAL = re.compile(r"(rain|precip).* (tot|sum)$")
# Rain that is named with nothing but its unit or a gauge's number is an amount, and no rate.
_RAIN = re.compile(
    r"(rain( ?fall)?|precip(itation)?|prcp|niederschlag|neerslag)( (amount|depth|tips))?"
    r"( (mm|cm|in|inch(es)?))?( \d)?"
)
_DEPTH = re.compile(r"mm|cm|m|in(ch(es)?)?|millimet(er|re)s?|tips|l/m[²2]|kg/m[²2]", re.I)
_STATISTICS = {"avg": Kind.MEAN, "mean": Kind.MEAN, "min": Kind.MINIMUM, "max": Kind.MAXIMUM}

# The USGS names a daily column after its series, parameter and statistic, and dates it by its day.
_USGS_COLUMN = re.compile(r"\w+_\d{5}_(\d{5})")
_USGS_STATISTICS = {
    "00001": Traits(Kind.MAXIMUM, "start"),
    "00002": Traits(Kind.MINIMUM, "start"),
    "00003": Traits(Kind.MEAN, "start"),
    "00006": Traits(Kind.TOTAL, "start"),
    "00008": Traits(Kind.MEAN, "start"),  # a median
    "00011": Traits(Kind.SAMPLE, "instant"),
}


def traits_of_code(name: str) -> Traits | None:
    """Returns what a USGS statistic code in a column's name states."""
    match = _USGS_COLUMN.fullmatch(name)
    return _USGS_STATISTICS.get(match[1]) if match else None


def zero_is_calm(name: str) -> bool:
    """Tells whether a direction has a weather report's name. There north is 360, and 0 is calm."""
    return name.upper() in ("DD", "DDVEC")


def traits_of_unit(unit: str | None) -> Traits:
    if not unit:
        return Traits()
    if _COMPASS.fullmatch(unit):
        return Traits(is_direction=True)
    kind = Kind.STATE if unit.lower() in _STATE_UNITS else None
    return Traits(kind, is_direction=None if _ANGULAR.fullmatch(unit) else False)


@lru_cache(4096)
def traits_of_name(name: str, unit: str | None) -> Traits:
    # In Signal K, everything about a passage is below `course`, times and distances too.
    name = re.sub(r"\bcourse(GreatCircle|Rhumbline)?\.", "", name[:200])
    name = re.sub(r" ?[(\[][^()\[\]]*[)\]]$", "", name)
    words = " ".join(_WORD.findall(name)).lower()
    is_direction = bool(_DIRECTION.search(words)) and not _NO_DIRECTION.search(words)
    traits = Traits(is_direction=is_direction or None)

    # Only Campbell's own endings show which end of its interval a time marks.
    if name.endswith("_WVT"):
        return traits._replace(kind=Kind.MEAN, stamp="end")
    if name.endswith("_Tot") and not re.search(r"/ ?[lL]|pp[mb]|%", unit or ""):
        return traits._replace(kind=Kind.TOTAL, stamp="end")
    if _COUNTER.search(words):
        return traits._replace(kind=Kind.COUNTER)
    if _RAIN_TOTAL.search(words) or (_RAIN.fullmatch(words) and _DEPTH.fullmatch(unit or "mm")):
        return traits._replace(kind=Kind.TOTAL)
    if _STATE.search(words) and not unit:
        return traits._replace(kind=Kind.STATE)
    if _DEVIATION.search(words):
        return traits._replace(kind=Kind.MEAN, is_spread=True)
    # After a duration, as in `rain_10min`, "min" is minutes.
    last = re.search(r"(?<!\d) (\w+)$", words)
    return traits._replace(kind=_STATISTICS.get(last[1]) if last else None)
