"""The list of volcanoes that fills in the ash form."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from upriver.features.hazards.analysis.inputs import parse_number
from upriver.model.errors import InputError, nearest
from upriver.model.times import zone_name

_REQUIRED = ("name", "latitude", "longitude")
_SYNONYMS = {
    "volcano": "name", "volcanoname": "name", "lat": "latitude", "lon": "longitude",
    "long": "longitude", "province": "region", "ventheight": "elevation",
}  # fmt: skip
_HEADER_WITHIN = 50  # lines
_UNKNOWN = ("", "-", "na", "nan", "n/a", "#n/a", "null")


@dataclass(frozen=True)
class Volcano:
    """A volcano's name and, where they are known, its place and time zone."""

    name: str
    latitude: float | None = None
    longitude: float | None = None
    vent_height: float | None = None  # metres above the sea
    region: str | None = None
    timezone: str | None = None


def read_volcanoes(text: str) -> list[Volcano]:
    """Parses a CSV list of volcanoes.

    It has the columns Name, Latitude and Longitude, and may have Elevation, Province and TimeZone.
    """
    volcanoes = []
    for line, row in _rows(text):
        try:
            volcanoes.append(_volcano(row))
        except InputError as error:
            raise error.at(None, line) from None
    if not (named := [volcano for volcano in volcanoes if volcano.name]):
        raise InputError("the list names no volcano")
    return named


def find_volcano(volcanoes: Sequence[Volcano], name: str) -> Volcano:
    found = {each for each in volcanoes if _folded(each.name) == _folded(name)}
    if len(found) > 1:
        raise InputError(f"the list has {len(found)} volcanoes named {name!r}; rename one")
    if not found:
        hint = nearest(name, (each.name for each in volcanoes))
        raise InputError(f"the list has no volcano named {name!r}{hint}")
    return found.pop()


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        heads: list[str] = []
        try:
            for cells in reader:
                if heads and sum(bool(cell.strip()) for cell in cells) > 1:
                    yield reader.line_num, dict(zip(heads, map(str.strip, cells), strict=False))
                elif not heads and set(_REQUIRED) <= set(map(_column, cells)):
                    heads = list(map(_column, cells))
                elif not heads and reader.line_num > _HEADER_WITHIN:
                    break
        except csv.Error as error:
            raise InputError(f"this is not valid CSV ({error})", line=reader.line_num) from None
        if heads:
            return
    raise InputError("the list of volcanoes needs the columns Name, Latitude and Longitude")


def _volcano(row: dict[str, str]) -> Volcano:
    known = {key: cell for key, cell in row.items() if cell.lower() not in _UNKNOWN}

    def number(key: str, limit: float) -> float | None:
        if key not in known:
            return None
        text = known[key].replace("−", "-")
        if key == "elevation" and re.fullmatch(r"-?[1-9][.,]\d{3}", text):
            raise InputError(f"the elevation {text} is ambiguous; write whole metres, as in 2968")
        return parse_number(text.replace(",", "."), f"the {key}", -limit, limit)

    return Volcano(
        known.get("name", ""),
        number("latitude", 90),
        number("longitude", 180),
        number("elevation", 11_000),
        known.get("region"),
        zone_name(known["timezone"]) if "timezone" in known else None,
    )


def _column(head: str) -> str:
    key = re.sub(r"\((m|deg|°)\)|[\W_]", "", head.lower())
    return _SYNONYMS.get(key, key)


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
