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

# `Temp (°C)`, also with a serial number after it; `Temp, °C`; or `°C Soil Temperature`.
_UNIT_IN_NAME = re.compile(
    r".+?[ _]?[(\[（]([^()\[\]]*[^()\[\]\d,\s][^()\[\]]*)[)\]）](?: \(\d+\))?"
    r"|[^,]+, (\S{1,8})|(\S*[°%/]\S*) .+"
)
# Symbols that need no brackets: `Temp °C`, `p in hPa`, `kPa Pressure`. `10 cm` is a depth.
_SYMBOL = (
    r"°[CF]|℃|%|[hk]Pa|mbar|mV|[mc]m|k?m/[sh]|[µμum]S/cm|[µμum]g/[lL]|W/m[²2]|m³/s|l/s|pp[mb]|"
    r"[NF][TN]U"
)
_BARE_UNIT = re.compile(rf".*[^\d\s] ({_SYMBOL})|(?!%)({_SYMBOL}) \D+")
_SERIAL_AFTER_UNIT = re.compile(r"(?<=[)\]]),? ((LGR|SEN) S/N|#\d{5}).*")
# What else stands in brackets: a height or depth, a statistic, or which of several sensors it is.
_NO_UNIT = re.compile(
    r"-?(?!0[.,]0*1 ?c?m)[\d.,]+ ?(c?m|ft)|avg|average|mean|median|max(imum)?|minimum|sum|total|"
    r"std(ev)?|raw|[xy]|(sensor|probe|port|ch|channel) ?\d+|[a-z]{3,}/%|.*=.*|[a-z]{4,} \d+|"
    r"(?-i:US|CN|EU|No)|calc|corr|obs|sim|name|mode|flag|code|air|top|low|high|left|out|old|new",
    re.I,
)
# A long word is a unit only if it is known as one. Symbols are short, or have signs and digits.
_WORDS = re.compile(r"([^\W\d_]{5}|[a-z]{3,}_)[^\W\d]*( [^\W\d]+| ?#)*", re.I)
_UNIT_WORD = re.compile(
    r"met(er|re|ro|ri)|mètre|lit(er|re|ro)|gram|inch|feet|foot|yard|mile|knot|noeud|nudo|deg|gra[du]|"
    r"stup|celsius|fahrenheit|kelvin|centigr|per ?cent|prozent|procent|porcent|volt|amp|watt|joule|"
    r"ohm|pascal|bars?$|hertz|siemens|mol|mho|second|sekund|segund|minut|hour|day|week|month|year|"
    r"count|puls|tips|step|unit|ratio|fraction|index|radian|lumen|lux|cumec|gallon|ton|pound|okta|"
    r"beaufort|decibel|langley|h2o|hg|part|einstein|dimensionless|^m(asl|amsl|btoc|aod|ahd)",
    re.I,
)
# So are capitals, which more often name a gas, a method or a place: `NOx(GT)`, `Sensor (O3)`.
_CAPITALS = re.compile(r"([A-Z][a-z]?\d?){2,6}|[HNO]\d|as [A-Z]\w*")
_UNIT_IN_CAPITALS = re.compile(
    r"[NFJ][TNA]R?U|[RQ][FS]U|PSU|PSS|PP[MBT]V?|PSI[AGD]?|[CF][FMP]S|CF[MD]|[GLR]P[MHDS]|M[GL]D|"
    r"[MK][PM]H|MPS|K[TN]S?|[MCKNU]M|FT|IN|[MK]?[GL]|[MD]B[AMCZ]?|[HKM]PA|PA|ATM|TORR|[KMG]?HZ|"
    r"[KMG]?(WH?|VA?R?H?|AH?|J)|V[AD]C|[MUK]?S|RH|VWC|SEC|MIN|HRS?|DU|AU|SU|AF|LBS?|LX|CP[MS]|MPN|"
    r"CFU|PCT|AQI|PPFD|O[CF]|[CKM]?M[23]S?|WM2|[UM]G(L|M3)|[UM]SCM|MWS|MSL",
    re.I,
)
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
    unit = re.sub(r"^[(\[] ?(.*?) ?[)\]]$", r"\1", below) or _unit_in(name)
    is_counter = name == "#" or (index == 0 and bool(_COUNTER.fullmatch(name)))
    name = name or f"column {index + 1}"
    if SINCE.search(below) or SIX_DIGITS.search(below):
        name += f" ({unit})"  # Without it, these times are only numbers.
    return name, "" if re.fullmatch(f"none|-|{DATA_TYPE}", unit, re.I) else unit, is_counter


def _unit_in(name: str) -> str:
    """Returns the unit in a name, which may stand before a remark: `Temp (°C) (avg)`."""
    name = _SERIAL_AFTER_UNIT.sub("", name)
    for _ in range(3):
        if not (match := _UNIT_IN_NAME.fullmatch(name)):
            break
        group = match.lastindex or 0
        text = match[group]
        is_code = _CAPITALS.fullmatch(text) and not _UNIT_IN_CAPITALS.fullmatch(text)
        is_remark = (is_code or _WORDS.fullmatch(text)) and not _UNIT_WORD.search(text)
        if not (is_remark or _NO_UNIT.fullmatch(text)):
            return text
        name = name[: match.start(group)].rstrip(" _,([（")
    bare = _BARE_UNIT.fullmatch(name)
    return bare[bare.lastindex or 0] if bare else ""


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
