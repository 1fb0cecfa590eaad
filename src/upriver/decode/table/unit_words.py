"""Tells a unit from whatever else stands where units do: a place, a sensor's name, a statistic.

A text is a unit only if it is built from known symbols and words. This does not ask Pint, which
takes long to load, and reads almost any few letters as a prefix and a symbol.
"""

import re
import unicodedata
from functools import lru_cache

_SYMBOLS = (
    r"['o]?[cfk]|°[a-z]{0,5}|c°|deg(s|[cfkntm])?|gr|m?rad|arc(sec|min)|dps|sr|%\w*|‰|pct|"  # angles
    r"[kdcmμun]?m|ft|in|mi|nmi|yd|[mhμu]?l|dl|cc|gal|af|ha|ac|[kmμunp]?g|lbs?|oz|t|"  # size, mass
    r"[mμun]?s(ecs?)?|mins?|h|hrs?|d|yrs?|[kmg]?hz|[rbc]pm|cp[sh]|"  # time
    r"[mk]ph|kmp?h|[mf]ps|kts?|kns?|bft|cf[smd]|cms|[gl]p[mhds]|m[gl]d|sccm|sl[p]?m|"  # speed, flow
    r"[hkmd]?pa|[mdc]?bars?|mb|psi[agd]?|cb|atm|torr|(mm|cm|in)hg|(m|cm|mm|in|ft)(h2o|wc|ws|ce)|"
    r"[kmμu]?v|v[ad]c|[mμun]?ah?|[kmgμu]?(wh?|j)|k?(va|var)h?|[km]?(ω|ohms?)|[mμud]s|k?n|[nμu]t|"
    r"db[amczv]?|k?lux|k?lx|lm|lum|cd|fc|[μu]e|[kμu]?bq|pci|[mμun]?sv|k?cal|btu|ly|du|"
    r"[mμunp]?(mol|eq|mhos?)|[μu]atm|pp[mbt]v?|pmil|psu|pss(78)?|[nfj][tna]r?u|[rq][fs]u|su|au|cfu|mpn|"
    r"ph|rh|vwc|aqi|uvi|ppfd|με|m(asl|amsl|sl|btoc|bgl|aod|ahd|nap|snm)|nap|wm|[uμm]g[lm]|[uμm]scm|"
    r"[сc]?м|мм|км|с|ч|мин|[гк]?па|мбар|[мк]?г|л|к?вт|в|град|"  # noqa: RUF001
    r"度|米|毫米|厘米|公尺|百帕|秒|分|時間|小时"
)
_WORDS = (
    r"(kilo|hecto|deci|centi|mill?i|micro|mikro|nano|mega)?"
    r"(m[eèé]t(er|re|ro|ri)|[ck]ent[ií]metro|mil[ií]metro|lit(er|re|ro)|gram(me|o)?|volt(io)?|"
    r"amp(ere|ère)?|watt|joule|ohm|pascal|bar|hertz|siemens|mole?|mho|second[eo]?|sekunde|segundo|"
    r"einstein|newton|tesla|strain|gallon|ton(ne)?|bel|n)(s|n|en)?|"
    r"(inch|foot|feet|yard|mile|knot|knoten|n(oe|œ)ud|nudo|acre|pound|degree|degr[eé]|gra[du][oi]?|"
    r"radian|celsius|celcius|fahrenheit|kelvin|centigrade|percent(age)?|pro[cz]ent|porcent(aje)?|"
    r"permil(le)?|minut[eo]|hour|hora|heure|stunde|uur|day|week|month|year|count|pulse|tip|step|"
    r"unit|unitless|dimensionless|ratio|fraction|index|lumen|cumec|o[ck]ta|eighth|tenth|"
    r"beaufort|langley|part|particle)(s|es|n|en)?|stup\w+"
)
_KNOWN = re.compile(rf"(?:{_SYMBOLS}|{_WORDS})(?:-?[1-4])?|[ckm]?m[23][sh]|ms-1|k?gm-?[23]", re.I)
_BEFORE = re.compile(r"(cubic|square|sq|cu|std|standard|decimal|vol|wt|rel|nautical)[ .-]*", re.I)
_BETWEEN = re.compile(r"(?:[\s_*·⋅/()+]|\.(?!\d)|-(?!\d))+")
# A factor that a unit may start with. Any other number makes a depth, a period or a level of it.
_FACTOR = re.compile(r"(0[.,]0*1|1/10+|[x*] ?10+|x? ?10(\^|\*\*)?-\d+|x? ?10\^\d+|1e-?\d+) ?")
# Settings, forms of dates, and capitals that more often name a country, an element or a sensor.
_NO_UNIT = re.compile(
    r".*(=|:|yy|dd\b|hh|\bw/ |(?i:/(max|out|y)\b|max/|\by/)).*|[UD]S|No|NM|AC|N[Aa]\b.*|Mg|ATM|"
    r"[TDH]|[A-Z]-?\d|[A-Z] (?!m-?\d)\w+|[A-Z][a-z]+ \d+",
    re.S,
)
_PLAIN_SIGNS = str.maketrans("−\N{MULTIPLICATION SIGN}", "-x")
_PROSE = ("in", "min", "a", "day", "unit", "index", "step", "count")  # as in `in air`, `min temp`
_IN_WORDS = {
    "°C": r"((deg(rees?)?|gra[du]\w*|degr[ée]s?)\.? ?|°)?(c|cel[sc]ius|centigrade)",
    "°F": r"(deg(rees?)?\.? ?|°)?(f|fahrenheit)",
    "°": r"deg(rees?)?|graden|grados",
    "%": r"per ?cents?|procent(en)?|prozent",
    "h": r"hours?|uur",
    "ft³/s": r"cubic feet per second",
    "m³/s": r"cubic met(er|re)s per second",
    "m/s": r"met(er|re)s per second",
    "mph": r"miles per hour",
    "mg/L": r"milligrams per lit(er|re)",
    "µS/cm": r"microsiemens per centimet(er|re)( at 25 degrees celsius)?",
}


@lru_cache(4096)
def is_unit(text: str, *, is_bare: bool = False) -> bool:
    """Tells whether a text is a unit, which may say what it is of: `mg N/L`, `m MSL`.

    With `is_bare`, it may have nothing but units in it.
    """
    plain = unicodedata.normalize("NFKC", text.replace("˚", "°")).translate(_PLAIN_SIGNS).strip()
    plain = re.sub("\ufffd(?=[CF]?$)", "°", plain).replace("\ufffd", "μ")  # lost in an earlier copy
    if len(plain) > 60 or _NO_UNIT.fullmatch(plain):
        return False
    if factor := _FACTOR.match(plain):
        plain = plain[factor.end() :]
    plain = re.sub(r"\^|\*\*|[{}]|(?<=PSS)-", "", re.sub(r"(?i)[ _]per[ _]", "/", plain))
    over, _, under = plain.partition("/")
    above, below = _terms(over), _terms(under)
    if above[1:] and above[0].lower() in _PROSE and above[1].lower() not in ("hg", "h2o", "wc"):
        return False
    if is_bare:
        return bool(above or below) and all(map(_KNOWN.fullmatch, above + below))
    if above and _KNOWN.fullmatch(above[0]):
        return True
    # Anything can be counted in a volume, an area or a time: `cells/mL`, `#/cm3`.
    is_rate = len(above) < 3 and below and _KNOWN.fullmatch(below[0].lstrip("0123456789"))
    return bool(is_rate) and not re.fullmatch(r"[%°].*|[CFK]|min|in", below[0])


def _terms(text: str) -> list[str]:
    text = text.strip()
    if (before := _BEFORE.match(text)) and not _KNOWN.fullmatch(_BETWEEN.split(text)[0]):
        text = text[before.end() :] or text
    return [*filter(None, _BETWEEN.split(text))]


def as_symbol(unit: str) -> str:
    """Returns the symbol of a unit that is written in words, with any factor: `0.1 °C`."""
    factor = _FACTOR.match(unit)
    words = unit[factor.end() if factor else 0 :]
    symbols = (symbol for symbol, spelt in _IN_WORDS.items() if re.fullmatch(spelt, words, re.I))
    return unit.removesuffix(words) + next(symbols, words)
