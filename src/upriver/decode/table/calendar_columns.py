"""Finds dates whose year, month and day have a column each."""

import re
from itertools import pairwise

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import Part
from upriver.decode.table.sampled_columns import SampledColumns
from upriver.decode.table.time_names import (
    PART_NAMES,
    PLAIN_TIME_NAME,
)
from upriver.decode.table.time_of_day import with_any_time_of_day
from upriver.model import times

_DAY_OF_YEAR = re.compile(r"(doy|jday|yday|day.?of.?(the.)?year|julian.?days?)([\W_].*)?", re.I)
_CALENDAR: dict[Part, tuple[int, int]] = {  # the least and the most of each part
    "month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59),
}  # fmt: skip
_CALENDAR_WITHIN = 6  # columns


def calendar(table: SampledColumns) -> list[dict[Part, str]]:
    parts: dict[Part, str] = {}
    if not table.take(parts, "year", 0, times.LAST_YEAR):
        return []
    if table.take(parts, "month", 1, 12):
        found = table.take(parts, "day", 1, 31)
    elif has_months(table) and table.take(parts, "day", 1, 31):
        return [parts]
    else:
        found = table.take(parts, "day_of_year", 1, 367)
    dated = with_any_time_of_day(table, parts) if found else {}
    finer = [each for each in calendar_by_values(table) if each.items() > dated.items()]
    return (finer or [dated]) if found else []


def has_months(table: SampledColumns) -> bool:
    """Tells whether a table has a column for each month of the year."""
    return [*filter(None, map(dates.month_number, table.sample))] == [*range(1, 13)]


def calendar_by_values(table: SampledColumns) -> list[dict[Part, str]]:
    """Finds a year, month, day and any hour and minute that stand in a row, under any names.

    Their times must rise from row to row, and the days or the hours run through their range.
    """
    names = [*table.columns]
    for place, year in enumerate(names[:_CALENDAR_WITHIN]):
        if not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in table.sample[year]):
            continue
        parts: dict[Part, str] = {"year": year}
        for (part, ends), name in zip(_CALENDAR.items(), names[place + 1 :], strict=False):
            are_whole = all(re.fullmatch("[0-9]{1,2}", cell) for cell in table.sample[name])
            if not (are_whole and table.within(name, *ends)):
                break
            parts[part] = name
            rows = [[*map(int, row)] for row in table.rows_of(parts)]
            if part != "month" and all(a < b for a, b in pairwise(rows)):
                return [parts] if _runs_through(table, parts) else []
    return []


def _runs_through(table: SampledColumns, parts: dict[Part, str]) -> bool:
    """Tells days and hours from the numbers of a few stations or depths."""
    has_initials = [name.lower() for name in parts.values()][:3] == ["y", "m", "d"]
    if "hour" not in parts:
        return has_initials or len(set(table.columns[parts["day"]])) >= 28
    hours = {*map(int, table.columns[parts["hour"]])}
    is_even = len({b - a for a, b in pairwise(sorted(hours))}) == 1
    return is_even and max(hours) >= 18 and len(hours) >= 4


def days_of_year(table: SampledColumns, start: int | None) -> list[dict[Part, str]]:
    """Finds days of the year, or months and days, that stand without a named year."""
    parts: dict[Part, str] = {}
    if table.take(parts, "month", 1, 12) and table.take(parts, "day", 1, 31):
        return [with_any_time_of_day(table, _with_year(table, parts, start))]
    names = [name for name in table.columns if _DAY_OF_YEAR.fullmatch(name)]
    return [_counted_from(table, name) for name in names if table.within(name, 1, 367)]


def _with_year(table: SampledColumns, parts: dict[Part, str], start: int | None) -> dict[Part, str]:
    """Adds a neighbouring column that counts years from that of `start`, whatever its name.

    Years that are only counted on from the start would miss a gap of a year or more.
    """
    year = None if start is None else times.format_written(start)[:4]
    for name, cells in table.columns.items():
        if cells[0] == year and table.distance(name, parts) <= 2:
            are_years = all(re.fullmatch("[0-9]{4}", cell) for cell in cells)
            rows = pairwise(zip(table.sample[name], table.sample[parts["month"]], strict=True))
            keeps_to_months = all(a[0] == b[0] for a, b in rows if a[1] == b[1])
            if are_years and keeps_to_months and sorted(cells) == [*cells]:
                return {"year": name, **parts}
    return parts


def _counted_from(table: SampledColumns, days: str) -> dict[Part, str]:
    are_whole = all(cell.isdigit() for cell in table.columns[days])
    return (
        with_any_time_of_day(table, {"day_of_year": days}) if are_whole else {"day_of_year": days}
    )


def months_or_years(table: SampledColumns) -> list[dict[Part, str]]:
    """Finds the columns of a table that has a row for each month, or for each year."""
    parts: dict[Part, str] = {}
    if not table.take(parts, "year", times.FIRST_YEAR, times.LAST_YEAR):
        return []
    if any(re.fullmatch(r"\d+[.,]\d*[1-9]\d*", cell) for cell in table.columns[parts["year"]]):
        return []
    if not table.take(parts, "month", 1, 12) and table.named_by_user and len(table.columns) == 1:
        return [parts]
    periods = table.rows_of(parts)
    others = [name for name in table.columns if name not in parts.values()]
    is_finer = table.named_by_user or any(
        re.fullmatch(PART_NAMES["day"], name, re.I) or PLAIN_TIME_NAME.fullmatch(name)
        for name in others
        if len(name) > 1 and not {*map(str.lower, table.columns[name])} <= numbers.MISSING_WORDS
    )
    fewest = 2 if "month" in parts else max(len(periods), 2)
    return [parts] if len(set(periods)) >= fewest and not (others and is_finer) else []
