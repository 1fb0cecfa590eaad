"""Clocks that are read by a format: one that was given, or that the cells' spelling shows."""

import re
from itertools import pairwise

import polars as pl

from upriver.decode.table import numbers
from upriver.decode.table.clock import DAY_COUNTS, Clock, Part, origins
from upriver.decode.table.time_formats import formats_like
from upriver.decode.table.time_names import (
    PART_NAMES,
    TIME_NAME,
    TIME_OF_DAY_WORDS,
    Sample,
)
from upriver.model import times

_NAMED_FORMATS: dict[str, Part] = {"unix": "epoch", "spreadsheet": "serial"}
COUNTS = ("seconds", "minutes", "hours", "days")  # since the start
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%b-%Y")
_JUDGED_COLUMNS = 30
OF_DATES = re.compile(r"(date|datum|fecha)(?![a-z])", re.I)


def clock_in(time_format: str, columns: list[str], start: int) -> Clock:
    if time_format in _NAMED_FORMATS:
        return Clock(parts={_NAMED_FORMATS[time_format]: columns[0]})
    if time_format in COUNTS:
        time_format += f" since {times.format_written(start)}"
    if time_format in DAY_COUNTS or origins(time_format):
        return Clock(parts={"since": columns[0]}, format=time_format)
    return Clock(parts={"formatted": columns[0]}, joined=columns[1:], format=time_format)


def reads(clock: Clock, sample: Sample) -> bool:
    """Tells whether a clock reads most of a sample's rows."""
    cells = {name: pl.Series(sample[name], dtype=pl.String) for name in clock.columns}
    written = clock.read(cells)[0]
    return 2 * written.count() >= max(len(written), 1)


def runs_of_times(columns: Sample) -> list[list[str]]:
    """Lists the columns that have a time's name, each first with any such column after it."""
    names = [*columns][:_JUDGED_COLUMNS]
    runs = []
    for name, following in pairwise([*names, ""]):
        if TIME_NAME.search(name):
            is_pair = TIME_NAME.search(following) or re.match(TIME_OF_DAY_WORDS, following, re.I)
            is_measured = len(following) == 1 and ":" in columns[name][0]  # as `T` after `Time`
            runs += [] if is_measured else [[name, following]] * bool(is_pair)
            runs.append([name])
    return runs


def fitting_formats(sample: Sample, run: list[str]) -> list[str]:
    """Returns the formats that read nearly all rows of some columns, each in a way of its own."""
    rows = [row for row in zip(*(sample[name] for name in run), strict=True) if all(row)]
    cells = {name: pl.Series([row[n] for row in rows]) for n, name in enumerate(run)}
    fitting: dict[tuple[int, ...], str] = {}
    for time_format in formats_like(" ".join(rows[0])) if rows else ():
        written = clock_in(time_format, run, 0).read(cells)[0]
        if written.count() >= 0.9 * len(rows):
            fitting.setdefault(tuple(written), time_format)
    return [*fitting.values()]


def by_spelling(sample: Sample, runs: list[list[str]]) -> Clock | None:
    """Returns the clock of columns whose spelling is new, if it has just one reading."""
    for run in runs:
        first = next(filter(None, sample[run[0]]), "")
        is_count = numbers.is_number(first) and not (first.isdigit() and OF_DATES.match(run[0]))
        fitting = [] if is_count else fitting_formats(sample, run)
        if len(fitting) == 1 and "%Y" in fitting[0]:
            # A date alone would lose the time of day that stands beside it.
            is_whole = len(run) > 1 or "%H" in fitting[0] or len(runs) == 1
            return clock_in(fitting[0], run, 0) if is_whole else None
    return None


def of_months(sample: Sample, columns: list[str]) -> list[Clock]:
    """Returns the clock of a column of months, such as `2024-03`, if there is one."""
    for name in columns:
        is_month = re.search(r"month|yyyymm$|aaaamm$|jjjjmm$", name, re.I)
        is_named = is_month or TIME_NAME.search(name) or re.fullmatch(PART_NAMES["month"], name)
        # Under another name, 201206 may as well be a day.
        forms = (*_MONTH_FORMATS, *["%Y%m"] * bool(is_month))
        for form in forms if is_named or name == columns[0] else ():
            if reads(clock := clock_in(form, [name], 0), sample):
                return [clock]
    return []
