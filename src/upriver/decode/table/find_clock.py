"""Works out a table's clock from its column names and a sample of its cells."""

import re
from collections.abc import Sequence

import polars as pl

from upriver.decode.placing import no_date
from upriver.decode.table import dates, numbers
from upriver.decode.table.calendar_columns import (
    calendar,
    calendar_by_values,
    days_of_year,
    has_months,
    months_or_years,
)
from upriver.decode.table.clock import DAY_COUNTS, RANGE, Clock, Part
from upriver.decode.table.clock_columns import (
    counts,
    has_six_digits,
    may_be_seconds,
    stamps,
    unnamed_epochs,
)
from upriver.decode.table.declared import SILENT, StatedTimes
from upriver.decode.table.formatted import (
    COUNTS,
    OF_DATES,
    by_spelling,
    clock_in,
    fitting_formats,
    of_months,
    reads,
    runs_of_times,
)
from upriver.decode.table.other_times import refuse_namesakes, refuse_other_clocks
from upriver.decode.table.profile import Profile
from upriver.decode.table.sampled_columns import SampledColumns
from upriver.decode.table.time_names import (
    DURATION,
    EXTREME,
    OTHER_EVENT,
    PART_NAMES,
    PLAIN_TIME_NAME,
    TIME_NAME,
    TIME_OF_DAY_WORDS,
    TOLD_EVENT,
    Sample,
    stated_zone,
)
from upriver.decode.table.time_of_day import time_of_day
from upriver.model import times
from upriver.model.errors import InputError, nearest
from upriver.model.rules import matches

NO_TIME_COLUMN, UNREADABLE_TIME = "no_time_column", "unreadable_time"  # errors' codes
_LIKELY_YEARS = (2000, 2050)  # of Unix times. Counts from other origins mostly fall outside them.
_OTHER_ORIGINS = ("seconds since 2000-01-01", "seconds since 1904-01-01")
_PARTIAL = (  # times without a year, or without a day
    *(f"{date} {clock}" for date in ("%b %d", "%d %b", "%m/%d", "%d/%m", "%d.%m.", "%m-%d")
      for clock in ("%H:%M", "%H:%M:%S", "%I:%M %p")),
    "%b-%y", "%b %y", "%b-%d", "%b %d", "%d-%b", "%d %b",
)  # fmt: skip
_ELAPSED = re.compile(
    r"((elapsed|relative)[ _]?)?(time|t|elapsed)[ _]?[(\[_]"
    r"(?P<unit>s|secs?|seconds|min|minutes|h|hours)[)\]]?",
    re.I,
)
_SHORT_STAMP = re.compile(r"\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])([0-5]\d){1,2}")
_VERSION = re.compile(  # 3.1.12 looks like a date.
    r"((?<!con)version|firmware|(?<![a-z])(ver|rev|fw))\.?$", re.I
)
_ROUNDED = re.compile(r"1[.,]\d{1,6}[eE].*")  # as a spreadsheet shows a Unix time
# The parts that may be written only where they change, with those that each row must then have.
_CARRIED_OVER = {"stamp": {"clock", "hhmm", "hhmmss"}, "year": {"month", "day_of_year"}}
_WITH_YEAR = re.compile(r"[0-9]+[^0-9]+[0-9]+[^0-9]+[0-9]|(19|20)[0-9]{2}")


def find_clock(
    sample: Sample,
    known: Profile,
    stated: StatedTimes = SILENT,
    *,
    of_objects: bool = False,
    may_ask: bool = True,
) -> Clock:
    """Returns a table's clock, or asks for it. `of_objects` is for rows that are JSON objects.

    Unless it `may_ask`, it takes the likeliest of any clocks that it finds.
    """
    chosen = [name for name in known.time_column or () if name in sample]
    for name in known.time_column or () if known.is_given("time_column") else ():
        if name not in sample:
            cause = f"there is no time column {name!r}{nearest(name, sample)}"
            raise InputError(cause, code=NO_TIME_COLUMN, setting="time_column")
    ignored = [
        name for name in sample if known.ignore_column and matches(known.ignore_column, name)
    ]
    ignored += [] if chosen else [*filter(_VERSION.search, sample)]
    filled = {name: [c for c in sample[name] if c] for name in chosen or sample}
    columns = {name: cells for name, cells in filled.items() if cells and name not in ignored}
    if known.time_format:
        return _formatted_clock(sample, chosen, [*columns], known)

    table = SampledColumns(sample, columns, bool(chosen))
    clocks = _candidates(table, sample, known, stated)
    if not clocks:
        for run in [] if chosen else runs_of_times(columns):
            if fitting_formats(sample, run):
                raise _unreadable(sample, run, known)
        raise (
            _unreadable(sample, [*columns], known)
            if chosen and columns
            else no_time_column(columns)
        )
    likely = [clock for clock in clocks if not _is_doubtful_count(clock, table)]
    clock = _best(likely or clocks, sample, of_objects=of_objects and not chosen, may_ask=may_ask)
    if may_ask and not likely:
        raise _doubtful_count(clock, columns)
    if not chosen or len(chosen) > 1:
        clock = _with_time_of_day(clock, sample, columns)
    if not chosen:
        refuse_namesakes(clock, sample, may_ask=may_ask)
    if may_ask and not chosen:
        _refuse_lost_date(clock, columns)
        unignored = {name: sample[name] for name in columns}
        refuse_other_clocks(clock, likely, unignored, of_objects=of_objects)
    clock.is_local = may_ask and "local" in clock.parts.get("epoch", "").lower()
    if may_ask and (key := clock.parts.get("clock") or clock.parts.get("stamp")):
        ends = {match[2] for match in map(RANGE.search, columns[key][:50]) if match}
        clock.ranges = key if len(ends) > 2 else None  # A zone has two offsets at most.
    if stamp := clock.parts.get("stamp"):
        clock.iso_form = dates.iso_form(columns[stamp][0])
        clock.takes_unix = may_ask and not columns[stamp][0].removesuffix(".0").isdigit()
    first, key = next(iter(clock.parts.items()))
    if clock.parts.keys() & _CARRIED_OVER.get(first, set()) and (may_ask or first == "stamp"):
        clock.carries_date = 3 * len(columns[key]) <= 2 * len(sample[key])
    return clock


def _candidates(
    table: SampledColumns, sample: Sample, known: Profile, stated: StatedTimes
) -> list[Clock]:
    """Returns the clocks of the surest kind that a table has."""
    found = [*stamps(table), *counts(table, stated.counts), *calendar(table)]
    found = found or stamps(table, under_any_name=True)
    if not found and (spelt := by_spelling(sample, runs_of_times(table.columns))):
        return [spelt]
    if not found and has_months(table) and (days := _days_of_months(table, known.start)):
        return [days]
    found = found or days_of_year(table, known.start) or time_of_day(table, {})
    found = found or calendar_by_values(table) or months_or_years(table)
    found = found or unnamed_epochs(table)
    clocks = [Clock(parts=parts) for parts in found if parts]
    for clock in clocks:
        clock.six_digits = "stamp" in clock.parts and has_six_digits(table, clock.parts["stamp"])
        clock.format = table.formats.get(clock.columns[0])
    return clocks or of_months(sample, [*table.columns]) or _elapsed(table.columns, stated)


def _days_of_months(table: SampledColumns, start: int | None) -> Clock | None:
    """Returns the clock of a year's table that has its days down and its months across."""
    parts: dict[Part, str] = {}
    if not table.take(parts, "day", 1, 31):
        return None
    if start is None:
        raise InputError(
            "the table has days and months, but no year",
            code="no_date",
            advice="give the first day of its year with {start}",
            setting="start",
        )
    origin = f"days since {times.to_datetime(start).year - 1}-12-31"
    return Clock(parts={"since": parts["day"]}, format=origin, has_only_days=True)


def _elapsed(columns: Sample, stated: StatedTimes) -> list[Clock]:
    """Returns the clock of a column such as `Time (s)` that runs from the header's start."""
    for name, cells in columns.items() if stated.start_time else ():
        if (named := _ELAPSED.fullmatch(name)) and numbers.read_number(cells[0], ".") == 0:
            unit = next(each for each in COUNTS if each[0] == named["unit"][0].lower())
            return [Clock(parts={"since": name}, format=f"{unit} since {stated.start_time}")]
    return []


def _is_doubtful_count(clock: Clock, table: SampledColumns) -> bool:
    """Tells whether a clock's numbers may well count something else, or from another origin."""
    if name := clock.parts.get("serial"):
        return may_be_seconds(table, name) or has_six_digits(table, name)
    if not (name := clock.parts.get("epoch")):
        return False
    cells = {*table.columns[name]}
    if all(map(_ROUNDED.fullmatch, cells)) and len(cells) > 1:
        return True
    if "unix" in name.lower():
        return False
    if len(cells) >= 10 and all(map(_SHORT_STAMP.fullmatch, cells)):
        return True
    written = clock.read({name: pl.Series(table.columns[name])})[0]
    first, last = (times.parse_written(f"{year}-1-1")[0] for year in _LIKELY_YEARS)
    return not written.is_between(first, last).any()


def _doubtful_count(clock: Clock, columns: Sample) -> InputError:
    name, is_unix = clock.columns[0], "epoch" in clock.parts
    first = clock.read({key: pl.Series(columns[key][:1]) for key in clock.columns})[0][0]
    as_what = "as Unix time" if is_unix else "as a spreadsheet's day"
    doubt = (
        "has lost digits" if _ROUNDED.fullmatch(columns[name][0]) else "may count something else"
    )
    spelt = fitting_formats(columns, [name])
    as_dates = spelt if columns[name][0].startswith("0") else []  # No spreadsheet pads its days.
    others = [*as_dates, "spreadsheet", "seconds"]
    return InputError(
        f"{columns[name][0]} in {name!r} {doubt}"
        + (f"; {as_what} it is {times.format_written(first)[:10]}" if first else ""),
        code="unclear_count",
        advice="say what it counts with {choices}",
        setting="time_format",
        choices=["unix", *(spelt or _OTHER_ORIGINS)] if is_unix else others,
    )


def kept_rows(sample: Sample, known: Profile) -> Sample:
    """Returns the rows of a sample that the row filter keeps, or all if it keeps none of them."""
    kept = range(len(next(iter(sample.values()), ())))
    rows: Sequence[int] = kept
    for name in known.keep_rows.keys() & sample.keys():
        rows = [row for row in rows if sample[name][row] in known.keep_rows[name]]
    if not rows or rows is kept:
        return sample
    return {name: [cells[row] for row in rows] for name, cells in sample.items()}


def no_time_column(columns: Sample) -> InputError:
    """Returns the question for a table in which no time was found, with the columns that may be."""
    months = re.compile(PART_NAMES["month"], re.I)
    named = [name for name in columns if TIME_NAME.search(name) or months.fullmatch(name)]
    return InputError(
        "found no table with a time column",
        code=NO_TIME_COLUMN,
        advice="if there is one, name it with {time_column}" + ", such as {choices}" * bool(named),
        setting="time_column",
        choices=named[:3],
    )


def _unreadable(sample: Sample, columns: list[str], known: Profile) -> InputError:
    """Returns the question for time columns whose cells are in no known form."""
    example = " ".join(next(filter(None, sample[name]), "") for name in columns)
    are_counts = len(columns) == 1 and numbers.is_number(example)
    likely = [*COUNTS, "%j", "%Y%m", "%Y", "%H%M%S", "%H%M"] if are_counts else [*_PARTIAL]
    if re.fullmatch(r"(18|19|20)\d\d([.,]\d+)?", example):
        likely.sort(key=lambda each: each != "%Y")
    days = numbers.read_number(example, ".") or 0
    likely = [name for name, start in DAY_COUNTS.items() if 0 < days - start < 30_000] + likely
    if 1 < len(columns) <= 6:
        likely = [" ".join(["%Y", "%m", "%d", "%H", "%M", "%S"][: len(columns)])]
    fitting = [
        each
        for each in fitting_formats(sample, columns) or likely
        if each != known.time_format and reads(clock_in(each, columns, 0), sample)
    ]
    return InputError(
        f"cannot read a time in {example!r}" + f" as {known.time_format}" * bool(known.time_format),
        code=UNREADABLE_TIME,
        advice="say how it is written with {time_format}, such as "
        + ("{choices}" if fitting else "%d.%m.%Y %H:%M"),
        setting="time_format",
        choices=fitting,
    )


def _formatted_clock(sample: Sample, chosen: list[str], filled: list[str], known: Profile) -> Clock:
    """Returns the clock for a known format: in the chosen columns, or the first that it fits."""
    time_format = known.time_format or ""
    if time_format in COUNTS and known.start is None:
        raise no_date()
    runs = [filled[n : n + count] for count in range(1, 7) for n in range(len(filled[:30]))]
    runs.sort(key=lambda run: not TIME_NAME.search(run[0]))
    if "%" not in time_format:  # Any number is a count of something, so only a name can tell.
        runs = [[name] for name in filled if TIME_NAME.search(name)]
    for columns in [chosen] if chosen else runs:
        if reads(clock := clock_in(time_format, columns, known.start or 0), sample):
            return clock
    if named := chosen or [name for name in filled if TIME_NAME.search(name)][:1]:
        raise _unreadable(sample, named, known)
    raise no_time_column({})


def _best(clocks: list[Clock], sample: Sample, *, of_objects: bool, may_ask: bool) -> Clock:
    """Returns the likeliest clock. Among an object's fields, only a name can break a tie."""
    if len(clocks) == 1:
        return clocks[0]
    merits = [_merit(clock, sample, may_ask=may_ask) for clock in clocks]
    best = [clock for clock, merit in zip(clocks, merits, strict=True) if merit == max(merits)]
    if not may_ask:
        return best[0]
    if not of_objects:
        return _keeping_to_its_day(best, sample)
    names = [clock.columns[0] for clock in best]
    plain = [name for name in names if PLAIN_TIME_NAME.fullmatch(name.rpartition(".")[2])]
    outermost = min((name.count(".") for name in plain), default=0)
    plain = [name for name in plain if name.count(".") == outermost]
    # Times deep inside an object are those of its parts, and none of them dates the others.
    rivals = names if not plain else plain if outermost else []
    if len(sample[names[0]]) == 1 and len({sample[name][0] for name in rivals}) > 1:
        raise InputError(
            "there are several times, and none is plainly that of the readings",
            code="two_time_columns",
            advice="say which with {choices}",
            setting="time_column",
            choices=names[:5],
        )
    return best[names.index(plain[0])] if plain else best[0]


def _keeping_to_its_day(clocks: list[Clock], sample: Sample) -> Clock:
    """Returns the first clock, unless another is the same but for the days that it steps back.

    A survey by night keeps the evening's date for the hours after midnight, beside the true one.
    """

    def read(clock: Clock) -> pl.Series:
        cells = {key: pl.Series(sample[key], dtype=pl.String) for key in clock.columns}
        return clock.read(cells)[0]

    def steps_back(written: pl.Series) -> int:
        return int(written.diff().is_between(-times.DAY, -12 * times.HOUR).sum())

    if len(clocks) == 1 or len(clocks[0].parts) == 1:
        return clocks[0]
    first = read(clocks[0])
    for other in clocks[1:]:
        written = read(other)
        is_same = ((written - first).abs() // times.MINUTE).is_in([0, 24 * 60 - 1, 24 * 60]).all()
        if is_same and written.count() >= first.count() and steps_back(written) < steps_back(first):
            return other
    return clocks[0]


def _with_time_of_day(clock: Clock, sample: Sample, columns: Sample) -> Clock:
    """Completes dates that repeat with a time of day in a new spelling, or asks how that is read.

    Otherwise every row would lie at midnight.
    """
    dated = list(zip(*(sample[name] for name in clock.columns), strict=True))
    if len(clock.parts) > 1 or len(set(dated)) == len(dated) or ":" in dated[0][0]:
        return clock
    for name in columns:
        is_other = name in clock.columns or EXTREME.search(name) or TOLD_EVENT.search(name)
        if not is_other and re.match(TIME_OF_DAY_WORDS, name, re.I):
            last = max(columns[name])
            if dates.is_date(last) or "zone" in name.lower():
                continue
            run = [clock.columns[0], name]
            if spelt := by_spelling(sample, [run]):
                return spelt
            raise InputError(
                f"cannot read the time of day {max(sample[name])!r} in {name!r}",
                code=UNREADABLE_TIME,
                advice="say how the date and the time are written with {time_format}, such as "
                "%d.%m.%Y %H:%M",
                setting="time_format",
                choices=fitting_formats(sample, run),
            )
    return clock


def _refuse_lost_date(clock: Clock, columns: Sample) -> None:
    """Raises if days would be counted from a start, beside dates in a form that is not known."""
    for name, cells in columns.items() if clock.needs_start else ():
        if name not in clock.columns and OF_DATES.match(name) and _WITH_YEAR.search(cells[0]):
            raise InputError(
                f"cannot read the date {cells[0]!r} in {name!r}",
                code=UNREADABLE_TIME,
                advice="name the time's columns with {time_column}, and say how they are written "
                "with {time_format}, such as %d.%m.%Y %H:%M",
                setting="time_format",
            )


def _merit(clock: Clock, sample: Sample, *, may_ask: bool) -> tuple[bool, ...]:
    """Ranks a clock. The best is about the measurement, moves, is full, and needs no zone."""
    name = next(iter(clock.parts.values()))
    cells = {name: pl.Series(sample[name][:50], dtype=pl.String) for name in clock.parts.values()}
    written, offset = clock.model_copy(update={"order": "dmy"}).read(cells)
    is_full = len(clock.parts) > 1 or 2 * sum(map(bool, sample[name])) >= len(sample[name])
    return (
        not (TOLD_EVENT.search(name) or DURATION.search(name)),
        not EXTREME.search(name),
        not OTHER_EVENT.search(name),
        any(column.n_unique() > 1 for column in cells.values()),
        is_full or not may_ask,
        bool((written.fill_null(1) % times.DAY != 0).any()),
        offset.count() > 0 or stated_zone(name) is not None,
        written.drop_nulls().n_unique() == len(written),
        bool(TIME_NAME.search(name)),
    )
