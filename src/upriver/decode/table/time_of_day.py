"""Finds the columns that give a date its time of day and its zone."""

import re
from itertools import pairwise

import polars as pl

from upriver.decode.table import dates
from upriver.decode.table.clock import Part
from upriver.decode.table.sampled_columns import OF_THE_ROW, SampledColumns
from upriver.decode.table.time_names import (
    DURATION,
    EXTREME,
    HOUR_WORDS,
    PART_NAMES,
    TIME_NAME,
    TIME_OF_DAY_WORDS,
    TOLD_EVENT,
    stated_zone,
)
from upriver.model import times

_TIME_OF_DAY = re.compile(
    rf"#?{OF_THE_ROW}(hhmm(ss)?|hrmn|hour[ _]?minute(_rtm)?|time|hh|utc|gmt|{HOUR_WORDS})"
    r"( ?[(\[,].*)?",
    re.I,
)
# Names that measurements have too: heat flux, humidity, hours of sun, a surface's temperature.
_PERHAPS_TIME_OF_DAY = re.compile(
    rf"#?(h|hr|hours|(?P<zone>[a-z][sd]t)|(time|{HOUR_WORDS})[ _]\w+)( ?[(\[,].*)?", re.I
)
_TIME_OF = re.compile(rf"(uhrzeit|{TIME_OF_DAY_WORDS})([ _]?of|[ _](de|der|van)\b)?", re.I)
_HALF = re.compile(r"[ap]\.? ?m\.?", re.I)
_OF_HALVES = re.compile(r"a\.?m\W{0,3}p\.?m|am_pm|meridi", re.I)
_OF_SUBJECTS = re.compile(r"param|pollut|variab|channel|sensor|site|station|state", re.I)
_PAST_NOON = re.compile(r"(^|[ T])(1[3-9]|2[0-4]):[0-9]{2}")
_OF_ZONES = re.compile(r"^tz|zone|offset", re.I)
_OWN_ZONE = re.compile(r":\d\d(\.\d+)? ?(z|utc|gmt|[-+]\d\d:?\d\d)$", re.I)


def time_of_day(table: SampledColumns, parts: dict[Part, str]) -> list[dict[Part, str]]:
    """Adds to a date's columns those of its time of day. It is empty if there are none."""
    free = [name for name in table.columns if name not in parts.values()]
    free.sort(key=lambda name: _kinship(table, name, parts), reverse=True)
    clocks = [name for name in free if table.mostly(name, dates.is_clock)]
    if clocks := [name for name in clocks if _is_the_rows_time(table, name, parts)]:
        # Beside local and UTC times of day, the date turns with only one of them.
        own = (name for name in clocks if parts and clocks[1:] and _turns_with(table, name, parts))
        return [with_extras(table, parts | {"clock": next(own, clocks[0])})]
    for name in free if parts else ():
        if _names_a_time(table, name, parts) and (part := _numeric_time(table, name)):
            parts = parts | {part: name}
            if part == "hour" and table.take(parts, "minute", 0, 59):
                table.take(parts, "second", 0, 61)
            return [with_extras(table, parts)]
    return []


def with_any_time_of_day(table: SampledColumns, parts: dict[Part, str]) -> dict[Part, str]:
    return next(iter(time_of_day(table, parts)), parts)


def with_extras(table: SampledColumns, parts: dict[Part, str]) -> dict[Part, str]:
    if "clock" in parts:
        fraction = table.take(parts, "second", 0, 1)
        whole_minutes = all(cell.count(":") == 1 for cell in table.columns[parts["clock"]])
        if not fraction and whole_minutes:
            table.take(parts, "second", 0, 61)
        has_fraction = table.take(parts, "millisecond", 0, 999) or fraction
        if not (has_fraction or any(re.search("[.,]", c) for c in table.columns[parts["clock"]])):
            table.take(parts, "nanosecond", 0, 999_999_999)
    # Beside a time that states its own zone, a column of zones says where the station is.
    has_zone = any(
        stated_zone(key) or _OWN_ZONE.search(table.columns[key][0]) for key in parts.values()
    )
    for name in (name for name in table.columns if name not in parts.values()):
        if _tells_the_half(table, name, parts):
            parts["half"] = name
        elif not has_zone and _OF_ZONES.search(name) and table.mostly(name, _is_offset):
            # Of several, the one that follows the time is its own.
            names = [*table.columns]
            time = max(names.index(key) for part, key in parts.items() if part != "zone")
            if "zone" not in parts or names.index(parts["zone"]) < time:
                parts["zone"] = name
    return parts


def _tells_the_half(table: SampledColumns, name: str, parts: dict[Part, str]) -> bool:
    """Tells a clock's AM and PM from those of a pollutant, a place or a shift."""
    if not table.mostly(name, _HALF.fullmatch):
        return False
    if any(_PAST_NOON.search(cell) for key in parts.values() for cell in table.columns[key]):
        return False
    has_both = {cell[0].lower() for cell in table.columns[name]} >= {"a", "p"}
    is_beside = table.distance(name, parts) <= 2 and not _OF_SUBJECTS.search(name)
    return bool(has_both or is_beside or table.named_by_user or _OF_HALVES.search(name))


def _turns_with(table: SampledColumns, name: str, parts: dict[Part, str]) -> bool:
    """Tells whether a time of day never passes midnight within one date."""
    faces = dates.read_clocks(pl.Series(table.sample[name], dtype=pl.String))["written"]
    rows = pairwise(zip(table.rows_of(parts), faces.forward_fill().fill_null(0), strict=True))
    steps = [b - a for (one, a), (other, b) in rows if one == other]
    return all(abs(step) < 12 * times.HOUR for step in steps)


def _kinship(table: SampledColumns, name: str, parts: dict[Part, str]) -> tuple[int, ...]:
    """Ranks a column as the time of day of a date. `Time GMT` goes with `Date GMT`."""
    words = {word for key in parts.values() for word in re.findall("[a-z]+", key.lower())}
    return (
        not any(pattern.search(name) for pattern in (DURATION, TOLD_EVENT, EXTREME)),
        bool(TIME_NAME.search(name) or _TIME_OF_DAY.fullmatch(name)),
        len(words & set(re.findall("[a-z]+", name.lower()))),
        -table.distance(name, parts),
    )


def _is_the_rows_time(table: SampledColumns, name: str, parts: dict[Part, str]) -> bool:
    """Tells a row's own time of day from a daily table's sunrise, or time of the maximum."""
    if table.named_by_user or not parts:
        return True
    if DURATION.search(name) or re.search(r"\.\d+\.", name):  # The latter is an array's entry.
        return False
    if TOLD_EVENT.search(name) or EXTREME.search(name) or _times_one_channel(table, name):
        return _advances(table, name, parts)
    days = table.rows_of(parts)
    is_named = TIME_NAME.search(name) or re.search(rf"\b({TIME_OF_DAY_WORDS})", name, re.I)
    return bool(is_named) or table.distance(name, parts) <= 2 or len(set(days)) < len(days)


def _times_one_channel(table: SampledColumns, name: str) -> bool:
    """Tells whether a time of day is that of one channel alone, as `horatmin` is of `tmin`."""
    owners = {_letters(key): key for key in table.columns}

    def owner(key: str) -> str | None:
        rest = _letters(_TIME_OF.sub("", key, count=1))
        other = owners.get(rest) if rest else None
        return other if other and other != key and table.within(other, -1e9, 1e9) else None

    if not (own := owner(name)):
        return False
    return bool(EXTREME.search(own)) or sum(bool(owner(key)) for key in table.columns) > 1


def _names_a_time(table: SampledColumns, name: str, parts: dict[Part, str]) -> bool:
    """Tells whether a column of numbers is a time of day. A doubtful name needs more signs."""
    if table.named_by_user and len(table.columns) == len(parts) + 1:
        return True
    if _TIME_OF_DAY.fullmatch(name):
        return True
    if not (perhaps := _PERHAPS_TIME_OF_DAY.fullmatch(name)) or DURATION.search(name):
        return False
    cells, days = table.columns[name], table.rows_of(parts)
    are_whole = all(map(str.isdigit, cells))
    if table.named_by_user or (_advances(table, name, parts) and not perhaps["zone"]):
        return True
    if not are_whole or table.distance(name, parts) > 2 or EXTREME.search(name):
        return False
    is_regular = len(set(days)) < len(days) or len(set(cells)) == 1
    is_padded = any(len(cell) > 1 and cell[0] == "0" for cell in cells)
    after = [key for key in table.columns if table.places[key] == table.places[name] + 1]
    has_minutes = re.fullmatch(PART_NAMES["minute"], "".join(after), re.I)
    is_in_range = is_padded or table.within(name, 0, 24) or _advances(table, name, parts)
    return is_in_range and bool(is_regular or is_padded or has_minutes)


def _advances(table: SampledColumns, name: str, parts: dict[Part, str]) -> bool:
    """Tells whether a column runs one way through the rows of each date, as times do."""
    faces = ([*map(int, re.findall("[0-9]{1,9}", cell))] for cell in table.sample[name])
    rows = pairwise(zip(table.rows_of(parts), faces, strict=True))
    rises = [a < b for (one, a), (other, b) in rows if one == other and a != b]
    is_frequent = len(rises) > len(set(table.rows_of(parts)))
    return is_frequent and max(rises.count(True), rises.count(False)) >= 0.75 * len(rises)


def _numeric_time(table: SampledColumns, name: str) -> Part | None:
    """Returns the part of a time of day that a column holds, by its digits."""
    if not table.within(name, 0, 240000):
        return None
    cells = table.columns[name]
    if all(cell.isdigit() for cell in cells):
        longest = max(map(len, cells))
        hours = (
            longest <= 2 and table.within(name, 0, 24) and not re.search("mm|mn|min", name, re.I)
        )
        if hours:
            return "hour"
        # Counts of seconds or minutes pass 59, which the digits of a clock do not.
        pattern = r"([01]\d|2[0-4])[0-5]\d" + r"[0-6]\d" * (longest > 4)
        faces = {cell.zfill(4 if longest <= 4 else 6) for cell in cells}
        strays = sum(not re.fullmatch(pattern, face) for face in faces)
        if strays > max(2, len(faces) / 10):
            return None
        return "hhmm" if longest <= 4 else "hhmmss"
    if not table.within(name, 0, 24):
        return "hhmm" if table.within(name, 0, 2400) else None
    if name.lower().startswith("h"):
        return "hour"
    if table.within(name, 0, 1) and max(map(len, cells)) > 4:
        return "day_fraction"
    endings = {cell.partition(".")[2] for cell in cells}
    on_the_clock = all(len(end) == 2 and end < "60" for end in endings)
    return "clock" if on_the_clock and not endings <= {"00", "25", "50"} else "hour"


def _letters(name: str) -> str:
    """Returns a name in lower case, without its marks and any unit in brackets."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def _is_offset(cell: str) -> bool:
    return not dates.read_offsets(pl.Series([cell])).has_nulls()
