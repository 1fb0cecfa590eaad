"""SMET and its successor NEAD: station files whose header is lines of `key = value`."""

import math
import re
from collections.abc import Sequence

from upriver.decode.lines import opening_lines
from upriver.decode.makers.described import DescribedTable, numbers_in
from upriver.decode.table.declared import declared_by
from upriver.decode.table.numbers import read_number
from upriver.decode.table.profile import Profile
from upriver.model.equations import ZERO_CELSIUS
from upriver.model.errors import InputError
from upriver.model.meaning import FileStation, Kind, Stamp, Traits

_KEY = re.compile(r"[#\s]*(\w+)\s*=(.*)")
_DATA = re.compile(r"[#\s]*\[DATA\]")
_STAMPS: dict[str, Stamp] = {"beginning": "start", "end": "end"}

# What SMET's own fields are, once their multipliers and offsets are applied.
_UNITS = {
    **dict.fromkeys(["TA", "TD", "TSS", "TSG"], "K"),
    **dict.fromkeys(["ISWR", "RSWR", "OSWR", "ILWR", "OLWR"], "W/m2"),
    **dict.fromkeys(["VW", "VW_MAX"], "m/s"),
    "P": "Pa",
    "RH": "ratio",
    "DW": "°",
    "HS": "m",
    "PSUM": "mm",
    "PINT": "mm/h",
}
_TRAITS = {
    "PSUM": Traits(Kind.TOTAL, "end"),
    "PINT": Traits(Kind.MEAN, "end"),
    "VW_MAX": Traits(Kind.MAXIMUM),
    "DW": Traits(is_direction=True),
}


class Smet(DescribedTable):
    """Reads SMET in ASCII. Values come out in the SI units that its header leads to."""

    signature = r"\A\W{0,4}SMET \d\.\d+ (ASCII|BINARY)"
    other_lines = "^[#;]"

    @classmethod
    def station(cls, head: bytes) -> FileStation | None:
        lines = opening_lines(head) if cls.recognises(head) else []
        name = _keys(lines).get("station_id")
        return FileStation(name, "") if name else None

    @classmethod
    def declared(cls, lines: list[str]) -> Profile:
        if "BINARY" in lines[0]:
            raise InputError("this SMET file is binary; have MeteoIO write it as ASCII")
        keys = _keys(lines)
        data = next((n for n, line in enumerate(lines, 1) if _DATA.match(line)), None)
        if data is None or not keys.get("fields"):
            raise InputError("the header lacks its `fields`, or the [DATA] line that ends it")
        delimiter = keys.get("field_delimiter") or keys.get("column_delimiter") or " "
        separator = delimiter if len(delimiter) == 1 else " "

        def listed(*names: str) -> list[str]:
            text = next((keys[name] for name in names if keys.get(name)), "")
            has_separator = separator != " " and separator in text
            return [word.strip() for word in text.split(separator if has_separator else None)]

        def for_each_field(*names: str) -> list[str]:
            """Returns a list with a place for the timestamp, which some writers leave out."""
            words = listed(*names)
            if words and len(words) == len(fields) - 1 and "timestamp" in fields:
                words.insert(fields.index("timestamp"), "")
            return words

        fields = listed("fields")
        multipliers = _by_field(fields, for_each_field("units_multiplier", "scale_factor"), 1)
        offsets = _by_field(fields, for_each_field("units_offset", "add_value"), 0)
        if re.search(r"SMET (0\.|1\.0)", lines[0]):  # These versions add before they multiply.
            offsets = {name: add * multipliers.get(name, 1) for name, add in offsets.items()}
        words = for_each_field("units", "plot_unit")
        stated = dict(zip(fields, words, strict=True)) if len(words) == len(fields) else {}
        units = {name: unit for name, unit in stated.items() if unit not in ("", "-", "time")}
        code = read_number(keys.get("nodata", ""), ".")
        stamp = _STAMPS.get(keys.get("timestamp_meaning", ""))
        return Profile(
            separator=separator,
            header_rows=[],
            first_row=data + 1,
            columns=fields,
            time_column=["timestamp"] if "timestamp" in fields else None,
            timezone=declared_by([("tz", keys.get("tz") or keys.get("timezone", ""))], []).timezone,
            missing={} if code is None or not math.isfinite(code) else {"*": [code]},
            multipliers=multipliers,
            offsets=offsets,
            units=cls._units(fields, units, multipliers, offsets),
            traits={name: _traits(name, stamp) for name in fields if stamp or name in _TRAITS},
        )

    @classmethod
    def _units(
        cls,
        fields: Sequence[str],
        stated: dict[str, str],
        multipliers: dict[str, float],
        offsets: dict[str, float],
    ) -> dict[str, str]:
        """Returns the units that values have once they are scaled."""
        return {name: _UNITS[name] for name in fields if name in _UNITS} | stated


class Nead(Smet):
    """Reads NEAD, and iCSV, which grew out of it."""

    signature = r"\A\W{0,6}(NEAD|iCSV) \d\.\d+ "
    other_lines = "^#"

    @classmethod
    def _units(
        cls,
        fields: Sequence[str],
        stated: dict[str, str],
        multipliers: dict[str, float],
        offsets: dict[str, float],
    ) -> dict[str, str]:
        # Writers differ on whether `units` are those before scaling, so a scaled field has none.
        units = {name: stated[name] for name in stated.keys() - {*multipliers, *offsets}}
        in_kelvin = (name for name, add in offsets.items() if add == ZERO_CELSIUS)
        return dict(sorted(units.items())) | dict.fromkeys(in_kelvin, "K")


def _keys(lines: Sequence[str]) -> dict[str, str]:
    """Returns the header's values by key, without the comments after them."""
    keys = {}
    for line in lines:
        if _DATA.match(line):
            break
        # Where the header is not all behind `#`, such a line is a comment.
        is_comment = line.lstrip().startswith("#") and not lines[0].startswith("#")
        if not is_comment and (entry := _KEY.match(line)):
            comment = "#" if lines[0].startswith("#") or "delimiter" in entry[1] else "[#;]"
            keys[entry[1]] = re.split(comment, entry[2])[0].strip()
    return keys


def _by_field(fields: list[str], words: list[str], neutral: float) -> dict[str, float]:
    """Returns the multipliers or the offsets that change anything."""
    if not words:
        return {}
    filled = [word or str(neutral) for word in words]
    numbers = numbers_in(filled, len(fields), "line of multipliers or offsets")
    return {name: number for name, number in zip(fields, numbers, strict=True) if number != neutral}


def _traits(name: str, stamp: Stamp | None) -> Traits:
    traits = _TRAITS.get(name, Traits())
    return traits._replace(stamp=stamp or traits.stamp)
