"""Finds the columns that hold a whole date, or a count of time."""

import re
from itertools import pairwise
from statistics import median

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import DAY_COUNTS, EPOCH, Part, origins
from upriver.decode.table.sampled_columns import SampledColumns
from upriver.decode.table.time_names import (
    PERHAPS_TIME_NAME,
    PLAIN_TIME_NAME,
    SIX_DIGITS,
    TIME_OF_DAY_WORDS,
)
from upriver.decode.table.time_of_day import with_any_time_of_day, with_extras

_SHORT_DATE = re.compile(r"\d\d(0[1-9]|[12]\d|3[01])\d\d")
_DAY_COUNT_NAMES = {
    "mjd": r"(?<![a-z])mjd|modified.?julian",
    "julian": r"(?<![a-z])jd|julian",
    "matlab": r"datenum|matlab|mtime",
}
_LONGEST_SERIAL_STEP = 0.05  # days


def stamps(table: SampledColumns, *, under_any_name: bool = False) -> list[dict[Part, str]]:
    """Finds dates. Digits alone need a time's name, unless `under_any_name`."""
    found: list[dict[Part, str]] = []
    for name, cells in table.columns.items():
        may_be_time = table.may_be_time(name) or (under_any_name and len(set(cells)) > 2)
        if table.mostly(name, dates.is_date) or (
            may_be_time and table.mostly(name, _is_compact_date)
        ):
            has_clock = any(re.search(r"\d[:.]\d\d", c[8:]) and "00:00:00" not in c for c in cells)
            whole = has_clock or bool(re.match("[0-9]{9}", cells[0]))
            found.append(
                with_extras(table, {"stamp": name})
                if whole
                else with_any_time_of_day(table, {"stamp": name})
            )
        elif has_six_digits(table, name):
            parts = with_any_time_of_day(table, {"stamp": name})
            # Without a time of day, 201206 may as well be a month.
            if len(parts) > 1 or SIX_DIGITS.search(name):
                found.append(parts)
    return _with_dated_clock(table, found)


def _with_dated_clock(table: SampledColumns, found: list[dict[Part, str]]) -> list[dict[Part, str]]:
    """Joins `Date` with a `Time` to which a spreadsheet has given a date of its own."""
    stamps = [parts["stamp"] for parts in found if len(parts) == 1]
    for date, time in pairwise(stamps):
        days = {re.split("[ T]", cell)[0] for cell in table.columns[time]}
        is_time = re.fullmatch(TIME_OF_DAY_WORDS, time, re.I) and len(days) == 1
        has_own = any(re.search("[ T][0:]*[1-9][0-9]*:|:0*[1-9]", c) for c in table.columns[date])
        if is_time and not has_own and not table.columns[date][0].startswith(days.pop()):
            return [{"stamp": date, "dated_clock": time}]
    return found


def unnamed_epochs(table: SampledColumns) -> list[dict[Part, str]]:
    """Finds Unix times under a name such as `x` or `from`."""
    names = filter(PERHAPS_TIME_NAME.fullmatch, table.columns)
    name = next((name for name in names if table.mostly(name, EPOCH.fullmatch)), None)
    return [{"epoch": name}] if name else []


def has_six_digits(table: SampledColumns, name: str) -> bool:
    """Tells whether a column has dates such as 061324.

    Five digits are a spreadsheet's day number, unless the heading says otherwise.
    """
    if SIX_DIGITS.search(name):
        return table.mostly(name, re.compile(r"\d{5,6}").fullmatch)
    is_date = table.named_by_user or re.search("date|datum|fecha", name, re.I)
    return bool(is_date) and table.mostly(name, _SHORT_DATE.fullmatch)


def counts(table: SampledColumns, stated: str | None) -> list[dict[Part, str]]:
    """Finds counts of time. `stated` is a header's words such as `days since 2000-01-01`."""
    found: list[dict[Part, str]] = []
    for name in table.columns:
        if origins(name) and table.mostly(name, numbers.is_number):
            found.append({"since": name})
        elif time_format := _day_count(table, name) or _as_stated(table, name, stated):
            found.append({"since": name})
            table.formats[name] = time_format
        elif not table.may_be_time(name):
            continue
        elif table.mostly(name, EPOCH.fullmatch) and not table.mostly(name, _is_compact_date):
            found.append({"epoch": name})
        elif table.within(name, 20_000, 70_000) and re.search("date|time|serial", name, re.I):
            whole_days = all(cell.isdigit() for cell in table.columns[name])
            if ("date" in name.lower() or not whole_days) and not SIX_DIGITS.search(name):
                found.append(
                    with_any_time_of_day(table, {"serial": name})
                    if whole_days
                    else {"serial": name}
                )
    return found


def _day_count(table: SampledColumns, name: str) -> str | None:
    """Returns the count of days that a column's name and its numbers both show."""
    for count, pattern in _DAY_COUNT_NAMES.items():
        days = DAY_COUNTS[count]
        if re.search(pattern, name, re.I) and table.within(name, days - 25_567, days + 47_482):
            return count  # from 1900 to 2100
    return None


def _as_stated(table: SampledColumns, name: str, stated: str | None) -> str | None:
    if not stated or not (table.named_by_user or PLAIN_TIME_NAME.fullmatch(name)):
        return None
    is_unix = origins(stated)[0][:2] == (1, 0)
    is_count = table.mostly(name, numbers.is_number)
    return stated if is_count and not (is_unix or table.mostly(name, _is_compact_date)) else None


def may_be_seconds(table: SampledColumns, name: str) -> bool:
    """Tells whether numbers like a spreadsheet's days step too far to be told from seconds."""
    counts = (numbers.read_number(cell, ".") for cell in table.columns[name])
    steps = [abs(b - a) for a, b in pairwise(filter(None, counts)) if a != b]
    is_named = re.search("date|serial|day|excel", name, re.I)
    return not is_named and bool(steps) and median(steps) > _LONGEST_SERIAL_STEP


def _is_compact_date(cell: str) -> bool:
    return bool(
        re.fullmatch(
            r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d){0,2})?(\.0)?",
            cell,
        )
    )
