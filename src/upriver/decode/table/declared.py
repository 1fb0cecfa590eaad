"""Reads what the lines above any table declare: its zone, missing values, units and multipliers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import SINCE, origins
from upriver.decode.table.found import JUDGED_CELLS, Row, is_value, looks_like_units
from upriver.decode.table.labels import clean_name
from upriver.decode.table.profile import Profile
from upriver.decode.table.time_names import stated_zone
from upriver.decode.table.unit_endings import units_in_endings
from upriver.model import times
from upriver.model.errors import InputError

_ABOUT_ZONE = r"time ?_?zone|times? (are|is|in) |^instrument number ?= ?utc"  # the last is Diver's
_ZONE = re.compile(r"time ?zone|tz|(utc|gmt) offset( hours)?")
_MISSING = re.compile(
    r"(no ?data|missing( data)?|fill|na ?n|invalid|bad)( ?(value|code|indicator|flag)s?)+|no ?data"
)
_MISSING_AMONG_WORDS = re.compile(r"\w +(missing_value)=(-?9{3,}(?:\.9+)?)(?!\S)")
_UNIT = re.compile("units?|einheit|unité|unidad|eenheid")
_ONLY_A_UNIT = re.compile(r"(?:in )?((?:deg\w* )?[^\s\d_.-][^\s_.-]{0,11})(?: \(.{1,8}\))?", re.I)
_MULTIPLIERS = re.compile(r"units multiplier|multipliers|scale factors?")
_OFFSETS = re.compile(r"units offset|add (offset|value)")
_SETTING = re.compile(r"\W*(\w[\w ]{0,40}?)\s*[:=\t,;][\s,;:=]*(.*?)[\s,;]*")
_AFTER_A_DATE = re.compile(
    r"(seconds|minutes|hours|days) (?:past|after|from|since) midnight (?:of |on )?"
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?!\d| ?\(?(?-i:[A-Z]{2,3}[TC]))",
    re.I,
)
_START = re.compile(
    r"\W*(?:\w+[ _])?(?:start|begin|first)(?:ed|ning)?(?:[ _](?:date|time|at|of \w+)){0,2}"
    r"(?:[:=\t,;]| (?=\d))[\s:=]*(.+)",
    re.I,
)


class StatedTimes(NamedTuple):
    """What the lines above a table say of its times."""

    counts: str | None = None  # such as `days since 2000-01-01`
    start: int | None = None  # as written
    start_time: str | None = None  # the same in words, if it has a time of day
    stamps: tuple[str, ...] = ()  # all its dates that have a time of day


SILENT = StatedTimes()


def times_above(preamble: Sequence[Row]) -> StatedTimes:
    """Returns the one origin of counts, and the one start, that a preamble states plainly."""
    lines = [" ".join(filter(None, row.cells))[:300] for row in preamble]
    lines = [_AFTER_A_DATE.sub(_as_count, line) for line in lines]
    cells = (cell for row in preamble for cell in row.cells[:JUDGED_CELLS] if ":" in cell)
    dated = tuple(filter(dates.is_date, cells))
    said = (match[0].strip("\"' ;") for match in map(SINCE.search, lines) if match)
    counts = {count for count in said if origins(count)}
    labelled = (match[1] for match in map(_START.fullmatch, lines) if match)
    stamps = pl.Series([*{*filter(dates.is_date, labelled)}], dtype=pl.String)
    count = counts.pop() if len(counts) == 1 else None
    if len(stamps) != 1 or not re.search(r"\d{4}", stamps[0]):
        return StatedTimes(count, stamps=dated)
    orders = dates.fitting_orders([stamps])
    start, offset = dates.read_stamps(stamps, orders[0] if len(orders) == 1 else None, None).row(0)
    if start is None or ":" not in stamps[0]:
        return StatedTimes(count, start, stamps=dated)
    zone = "" if offset is None else f" {times.offset_name(offset)}"
    return StatedTimes(count, start, times.format_written(start) + zone, dated)


def _as_count(words: re.Match[str]) -> str:
    """Rewrites `seconds past midnight of 9/19/2018` as CF has it, if the date has one reading."""
    date = pl.Series([words[2]])
    orders = dates.fitting_orders([date])
    start = dates.read_stamps(date, orders[0] if len(orders) == 1 else None, None)["written"][0]
    return words[0] if start is None else f"({words[1]} since {times.format_written(start)})"


def declared_above(
    preamble: Sequence[Row], lines: Sequence[str], keys: Sequence[str], time: Sequence[str]
) -> Profile:
    """Returns what a preamble declares about a table whose columns have these keys."""
    declared = declared_by(_settings(preamble, lines), keys, time)
    return Profile(timezone=offset_above(preamble)).over(declared)


def declared_by(
    settings: Iterable[tuple[str, str]], keys: Sequence[str], time: Sequence[str] = ()
) -> Profile:
    """Returns what some names and values, such as `nodata` and `-777`, declare about a table.

    A list has an entry for each of its columns, or for each but those of its `time`.
    """
    others = [key for key in keys if key not in time]
    lists = {len(others): others, len(keys): keys}
    zone = None
    missing: list[float] = []
    by_column: dict[str, dict[str, float]] = {"multipliers": {}, "offsets": {}}
    units: dict[str, str] = {}
    for spelt, value in settings:
        name = clean_name(re.sub("_|(?<=[a-z])(?=[A-Z])", " ", spelt)).lower()
        words = re.split(r"\s*[,;]\s*|\s+", value)
        found = [number for word in words if (number := _number(word)) is not None]
        if name == "utc offset seconds" and len(found) == 1:
            zone = _zone_named(str(found[0] / 3600)) or zone
        elif _ZONE.fullmatch(name):
            zone = zone or _zone_named(value)
        elif _MISSING.fullmatch(name) and len(found) == len(words):
            missing += found
        elif name == "units" and len(words) in lists and len(words) > 1:
            pairs = zip(lists[len(words)], words, strict=True)
            units = {key: unit for key, unit in pairs if unit != "-"}
        elif _UNIT.fullmatch(name) and len(others) == 1 and value:
            units = {others[0]: value} if looks_like_units([value], is_below_names=True) else {}
        elif stated := _ONLY_A_UNIT.fullmatch(value):
            units |= _units_of_quantity(name, stated[1], others)
        for part, pattern, neutral in (("multipliers", _MULTIPLIERS, 1), ("offsets", _OFFSETS, 0)):
            if pattern.fullmatch(name) and len(found) == len(words) and len(found) in lists:
                factors = zip(lists[len(found)], found, strict=True)
                by_column[part] = {key: number for key, number in factors if number != neutral}

    codes = {"*": [*dict.fromkeys(missing)]} if missing else {}
    if len(set(missing)) > 1 and len(missing) in lists:
        codes = {key: [code] for key, code in zip(lists[len(missing)], missing, strict=True)}
    return Profile(
        timezone=zone,
        missing=codes,
        units=units,
        multipliers=by_column["multipliers"],
        offsets=by_column["offsets"],
    )


def _units_of_quantity(name: str, text: str, keys: Sequence[str]) -> dict[str, str]:
    """Returns the unit that a line such as `Temperature unit: °F` gives a column such as `temp`."""
    quantity = re.sub(r"^units? (of|for) | units?$", "", name)
    meant = [k for k in keys if k.lower() == quantity or (k[3:] and quantity.startswith(k.lower()))]
    if not (meant and quantity.isalpha()):
        return {}
    unit = units_in_endings((spelt := f"{quantity}_{text}",)).get(spelt)
    return dict.fromkeys(meant, unit) if unit else {}


def offset_above(preamble: Sequence[Row]) -> str | None:
    """Returns the offset from UTC that a preamble spells out, as in `Times are GMT-05:00`.

    It is None if the lines disagree.
    """
    zones = set()
    for line in (clean_name(" ".join(row.cells)) for row in preamble):
        offset = re.search(r"(time|utc|gmt)[ _]?(offset|zone)\W*?([-+]\d\d?:\d\d)", line, re.I)
        if offset:
            zones.add(times.zone_name(offset[3]))
        elif re.search(_ABOUT_ZONE, line, re.I) and (zone := stated_zone(line)):
            zones.add(zone)
    return zones.pop() if len(zones) == 1 else None


def start_above(preamble: Sequence[Row], day_of_year: str) -> int | None:
    """Returns a date in a preamble that falls on the first row's day of the year."""
    words = [word for row in preamble for cell in row.cells for word in cell.split()]
    stamps, day = pl.Series([*filter(dates.is_date, words)], dtype=pl.String), _number(day_of_year)
    for order in dates.ORDERS if day and len(stamps) else ():
        for written in dates.read_stamps(stamps, order, None)["written"].drop_nulls():
            if times.to_datetime(written).timetuple().tm_yday == int(day or 0):
                return int(written)
    return None


def _settings(preamble: Sequence[Row], lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields names and values: those of `name: value` lines, and of a row of names over another."""
    for row in preamble:
        if setting := _SETTING.fullmatch(lines[row.line - 1][:2000].replace('"', "").rstrip()):
            yield setting[1], setting[2]
        if code := _MISSING_AMONG_WORDS.search(lines[row.line - 1][:2000]):
            yield code[1], code[2]
    for upper, lower in pairwise(preamble):
        is_table = upper.filled > 2 and not upper.values and any(map(is_value, lower.cells))
        if is_table and len(upper.cells) == len(lower.cells):
            yield from zip(upper.cells, lower.cells, strict=True)


def _number(word: str) -> float | None:
    number = numbers.read_number(word, ".")
    return number if number is not None and abs(number) < 1e300 else None


def _zone_named(value: str) -> str | None:
    """Returns the zone that a name, or a number of hours east of UTC, stands for."""
    if (hours := _number(value)) is not None:
        return times.offset_name(round(hours * 60) * times.MINUTE) if abs(hours) <= 14 else None
    # An abbreviation is left alone, since a clock that is said to be in EST may follow summer time.
    if "/" in value or value.upper() in ("UTC", "GMT"):
        with suppress(InputError):
            return times.zone_name(value.split()[0])
    return None
