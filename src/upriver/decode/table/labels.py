"""Turns a header's cells into channel names and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from upriver.decode.table.clock import SINCE
from upriver.decode.table.found import DATA_TYPE
from upriver.decode.table.layout import Label
from upriver.decode.table.time_names import SIX_DIGITS
from upriver.decode.table.unit_words import as_symbol, is_unit

_IN_BRACKETS = re.compile(r"[(\[{（]((?:[^()\[\]{}（）]|\([^()]*\))+)[)\]}）]")
# Symbols that need no brackets: `Temp °C`, `p in hPa`, `kPa Pressure`. `10 cm` is a depth.
_SYMBOL = (
    r"°[CF]|℃|%|[hk]Pa|mbar|mV|[mc]m|k?m/[sh]|[µμum]S/cm|[µμum]g/[lL]|W/m[²2]|m³/s|l/s|pp[mb]|"
    r"[NF][TN]U"
)
_BARE_UNIT = re.compile(rf".*[^\d\s] ({_SYMBOL})|(?!%)({_SYMBOL}) \D+")
# `Temp, °C`, `oxygen/% air sat.` or `°C Soil Temperature`.
_BESIDE_NAME = re.compile(r".+, ([^,]+)|[^/]{3,}/([°%].*)|(\S*[°%/]\S*) .+")
_SERIAL_AFTER_UNIT = re.compile(r"(?<=[)\]]),? ((LGR|SEN) S/N|#\d{5}).*")
# After a unit, these make a column say something about the readings: `Temp (°C) Flag`.
_ABOUT_READINGS = re.compile(
    r"[)\]][\W_]*(flags?|q[ac]|quality|code|status|count|date|time|symbol|grade)\b", re.I
)
# Symbols that also stand for a side, a sensor or a statistic, with the names where they do.
_NOT_AFTER = {
    r"in|min": r"temp|hum|\brh|dew|speed|volt|batt|co2",
    r"min": r"press|baro|level|flow|wind",
    r"A": r"^(?!.*(curr|amp|strom|corr?[ie]ente|courant|\bi))",
    r"N": r"^(?!.*(force|load|tension|thrust))",
    r"[SW]": r"\b(lat|lon)|wind|veloc|sul[fp]",
    r"[CFK]": r"^(?!.*temp).*(phase|current|carbon|fluori|potass|kalium)",
    r"(?i)(?!o?[cfk]$|deg|gra|cel|cen|fah|kel|m?v|k?ohm|count|tenth)[a-z]+": r"temp[a-z]*\W*[(\[]",
    r"(?![KM][WV]|[CM]M|FT)[A-Z]{2}": r", \w\w$",  # a state, as in `Erie, PA`
    r"0[.,]0*1 ?c?m": r"temp|moist|[sv]wc",
}
_COUNTER = re.compile(r"|Unnamed: 0|Line ?#|Scan No|Property")  # as a first column's name


def clean_name(name: str) -> str:
    """Returns a name with single spaces, in Unicode's composed form."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def is_only_a_unit(name: str) -> bool:
    """Tells whether a name is a unit's symbol, which does not say what is measured."""
    return bool(re.fullmatch(f"{_SYMBOL}|d?bar|psi", name))


def plain_labels(names: Sequence[str], units: Sequence[str] = ()) -> list[Label]:
    """Makes each column a channel of its own name, with the unit below it or in brackets."""
    labels = []
    for index, written in enumerate(names):
        name, unit, is_counter = _named(index, written, units[index] if index < len(units) else "")
        labels.append(Label(key=name, channel=name, unit=unit or None, skip=is_counter))
    return labels


@lru_cache(256)  # A folder's files have one header.
def _named(index: int, name: str, below: str) -> tuple[str, str, bool]:
    """Returns a column's name, its unit, and whether it only counts the rows."""
    name, below = clean_name(name), clean_name(below)
    unit = re.sub(r"^[(\[] ?(.*?) ?[)\]]$", r"\1", below).rstrip("_")
    is_caption = index == 0 and re.fullmatch("units?:?|datau", unit, re.I)
    is_caption = is_caption or re.search(r"(?i)\b(id|code|flag|name)$", unit)
    if not unit or is_caption or (unit.lower() == name.lower() and not is_unit(unit)):
        unit = _unit_in(name)
    is_counter = name == "#" or (index == 0 and bool(_COUNTER.fullmatch(name)))
    name = name or f"column {index + 1}"
    if SINCE.search(below) or SIX_DIGITS.search(below):
        name += f" ({unit})"  # Without it, these times are only numbers.
    return name, "" if re.fullmatch(f"none|-|{DATA_TYPE}", unit, re.I) else unit, is_counter


def units_in_brackets(text: str) -> list[str]:
    """Returns the units in a text's brackets: `(°C)`, `(in 0.1 mm)`, `[ITS-90, deg C]`."""
    found = []
    for inside in _IN_BRACKETS.findall(text):
        parts = (re.sub(r"^(in|en|em) (?!Hg|H2O)", "", p.strip()) for p in re.split(", |;", inside))
        found += [*filter(is_unit, parts)][:1]
    return found


def fits(unit: str, name: str) -> bool:
    """Tells whether a symbol is a unit beside this name. In `Temp (in)` it is not."""
    doubts = (names for symbol, names in _NOT_AFTER.items() if re.fullmatch(symbol, unit))
    return not any(re.search(names, name.replace("_", " "), re.I) for names in doubts)


def _unit_in(name: str) -> str:
    """Returns the unit in a name, which may stand before a remark: `Temp (°C) (avg)`."""
    name = _SERIAL_AFTER_UNIT.sub("", name)[:300]
    if _ABOUT_READINGS.search(name):
        return ""
    if weighted := re.search(r"\bdB ?\([ACZ]\)", name):
        return weighted[0]
    options = units_in_brackets(name)
    rest = clean_name(_IN_BRACKETS.sub("", name))
    if beside := _BESIDE_NAME.fullmatch(rest):
        text = beside[beside.lastindex or 0]
        options += [as_symbol(text) if text.count(" ") > 1 else text] if is_unit(text) else []
    if bare := _BARE_UNIT.fullmatch(rest):
        options.append(bare[1] or bare[2])
    return next((unit for unit in options if fits(unit, name)), "")


def make_unique(labels: list[Label]) -> list[Label]:
    """Tells apart columns of one name: as sources if their serials differ, or else by number."""
    names = Counter(label.channel for label in labels)
    serials = Counter((label.channel, label.serial) for label in labels)
    keys: set[str] = set()
    latest: dict[str, int] = {}
    for label in labels:
        by_serial = names[label.channel] > 1 and serials[label.channel, label.serial] == 1
        if by_serial and label.serial:
            label.source = label.serial
        key, number = label.key, 1
        while label.key in keys:
            number = latest[key] = latest.get(key, 1) + 1
            label.key = f"{key} ({number})"
        keys.add(label.key)
        if number > 1 and not label.source:
            label.channel += f" ({number})"
    return labels
