"""Reads a table's times from the columns that hold their parts."""

import re
from collections.abc import Mapping
from functools import reduce
from typing import Literal

import polars as pl
from pydantic import BaseModel

from upriver.decode.table import dates, few_rows
from upriver.decode.table.dates import DateOrder
from upriver.decode.table.time_formats import pattern_of, split_times
from upriver.model import times

Part = Literal[
    "stamp", "epoch", "serial", "since", "year", "month", "day", "day_of_year", "clock", "hhmm",
    "hhmmss", "day_fraction", "hour", "minute", "second", "millisecond", "nanosecond", "half",
    "zone", "formatted", "dated_clock",
]  # fmt: skip

_WITH_YEAR = {"stamp", "epoch", "serial", "since", "year"}
_WORDS = {
    "stamp": "date", "epoch": "unix", "serial": "spreadsheet", "since": "count since a date",
    "clock": "time of day", "dated_clock": "time of day", "half": "AM or PM",
}  # fmt: skip
_LEAP_YEAR = 2000
_COUNTED: dict[str, tuple[int, int]] = {  # the length of one, and how many there can be
    "hour": (times.HOUR, 24),
    "minute": (times.MINUTE, 59),
    "second": (times.SECOND, 61),
    "millisecond": (10**6, 999),
    "nanosecond": (1, 999_999_999),
}
_SERIAL_OF_1970 = 25569  # Spreadsheets count days from 1899-12-30.
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}

# A heading such as `days since 2000-01-01`, after the CF conventions.
SINCE = re.compile(
    rf"(?<![a-z])({'|'.join(_SECONDS_IN)})s?[ _]since[ _]"
    r"(\d{4}[-/][^)\]]*|\d\d?[-/.]\d\d?[-/.]\d{4}[^)\]]*|\d{4}(?![^)\]]))",
    re.I,
)
# The counts of days that have a name, with their number on 1 January 1970.
DAY_COUNTS = {"mjd": 40_587.0, "julian": 2_440_587.5, "matlab": 719_529.0}
_FIRST_GREGORIAN_YEAR, _DAYS_IN_400_YEARS = 1583, 146_097

RANGE = re.compile(r"((?:^|[ T])[0-9]{1,2}:[0-9]{2})-([0-9]{1,2}:[0-9]{2})$")
_DOT_NET = r"/Date\(([0-9]{12,13})(?:[-+][0-9]{4})?\)/"  # Its count is in UTC, whatever follows.
_RECENT_EPOCH = r"^(1[0-9]|2[0-4])[0-9]{8}([0-9]{3}|\.[0-9]+)?$"  # from 2001 to 2049
EPOCH = re.compile(r"[1-4]?\d{9}(\d{3}){0,3}([.,]\d+)?|1\.\d+[eE]\+?(0?9|12)|" + _DOT_NET, re.A)


class Clock(BaseModel):
    """The columns of a table that tell the time, and how their dates are written."""

    parts: dict[Part, str]  # the column that holds each
    order: DateOrder | None = None
    iso_form: str | None = None
    six_digits: bool = False  # Its dates are such as 061324.
    format: str | None = None  # of the part `formatted`; for `since`, as in `days since 2000-01-01`
    joined: list[str] = []  # further columns that follow the formatted one, each after a space
    start: int | None = None  # the first date, if the rows lack theirs or their year
    carries_date: bool = False  # A row without a date or a year has that of the row before it.
    ranges: str | None = None  # a column whose cells end like 10:00-11:00, which is no offset
    midnight_ends_day: bool = False  # 00:00 is written for 24:00.
    is_local: bool = False  # Its Unix times count on the local clock.
    takes_unix: bool = True  # Where one column has the whole time, a row may have a Unix time.
    has_only_days: bool = False  # It counts the days 1 to 31 from the start of a given year.
    first_year: int | None = None  # of the hundred that its years are in, if they have two digits

    @property
    def columns(self) -> list[str]:
        return [*self.parts.values(), *self.joined]

    @property
    def undated(self) -> bool:
        return not (self._known_parts() & _WITH_YEAR or self.yearless)

    @property
    def yearless(self) -> Literal["day_of_year", "month"] | None:
        parts = self._known_parts()
        if parts & _WITH_YEAR:
            return None
        return "day_of_year" if "day_of_year" in parts else "month" if "month" in parts else None

    @property
    def needs_start(self) -> bool:
        return not self._known_parts() & _WITH_YEAR

    @property
    def lacks_month(self) -> bool:
        """Whether its days are those of the months that head other columns."""
        return [*self.parts] == ["year", "day"] or self.has_only_days

    def described(self) -> str:
        """Returns the format, or else in words what each column holds."""
        words = ", ".join(_WORDS.get(part, part.replace("_", " ")) for part in self.parts)
        described = "date and time" if [*self.parts] == ["stamp"] else self.format or words
        described += f", from {self.first_year} on" * bool(self.first_year)
        return described + ", with 00:00 for 24:00" * self.midnight_ends_day

    def _known_parts(self) -> set[str]:
        if "formatted" in self.parts:
            return set(pattern_of(self.format or "").groupindex)
        return set(self.parts)

    def carry_dates(
        self, columns: Mapping[str, pl.Series], before: tuple[str | None, int | None]
    ) -> tuple[pl.Series, tuple[str | None, int | None]]:
        """Fills in blank dates, given the date and the time of day before these rows.

        Returns the same two after them. No date is carried past a time of day that steps back.
        A column of years is filled in likewise, by the time within each year.
        """
        finer = Clock(parts=dict([*self.parts.items()][1:]))
        rows = pl.DataFrame({"date": columns[self.columns[0]], "time": finer.read(columns)[0]})
        rows = pl.concat([pl.DataFrame([before], rows.schema, orient="row"), rows])
        date, time = pl.col("date"), pl.col("time").forward_fill()
        unknown = pl.when(date.is_null() & (time < time.shift())).then(pl.lit("?"))
        filled = rows.select(unknown.otherwise(date).forward_fill().alias("date"), time)
        is_row = rows["time"].is_not_null()[1:]
        stamps = filled["date"][1:].zip_with(is_row, rows["date"][1:]).alias("")
        return stamps, filled.row(-1)

    def stamps(self, cells: pl.Series) -> pl.Series:
        """Returns the dates in a form that `dates` reads. Spreadsheets drop a leading zero."""
        if not self.six_digits:
            return cells
        return cells.str.replace(r"^([0-9]{1,2})([0-9]{2})([0-9]{2})$", "${1}-${2}-${3}")

    def read(self, columns: Mapping[str, pl.Series]) -> tuple[pl.Series, pl.Series]:
        """Returns each row's time as written, null if unreadable, and any offset it states."""
        if self.ranges:
            starts = columns[self.ranges].str.replace(RANGE.pattern, "${1}")
            columns = {**columns, self.ranges: starts}
        written, offset = self._read(columns)
        if self.first_year and self.first_year < dates.FIRST_SHORT_YEAR:
            written = _before_year(written, self.first_year + 100)
        if self.midnight_ends_day:
            written += (written % times.DAY == 0).cast(pl.Int64) * times.DAY
        if self.takes_unix and written.has_nulls() and [*self.parts] == ["stamp"]:
            cells = columns[self.parts["stamp"]]
            unix = _where(written.is_null() & cells.str.contains(_RECENT_EPOCH), _epochs(cells))
            written, offset = written.fill_null(unix), offset.fill_null(unix * 0)
        return written, offset

    def _read(self, columns: Mapping[str, pl.Series]) -> tuple[pl.Series, pl.Series]:
        cells: dict[str, pl.Series] = {part: columns[name] for part, name in self.parts.items()}
        if [*cells] == ["stamp"] and (few := few_rows.read_stamps(cells["stamp"], self.order)):
            return few
        if "formatted" in cells:
            text = reduce(
                lambda left, name: left + " " + columns[name], self.joined, cells["formatted"]
            )
            cells = split_times(text, self.format or "")
        if "month" in cells:
            cells["month"] = dates.month_numbers(cells["month"])
        rows = len(next(iter(cells.values())))
        written = pl.zeros(rows, pl.Int64, eager=True)
        offset = pl.repeat(None, rows, dtype=pl.Int64, eager=True)
        if "stamp" in cells:
            written, offset = dates.read_stamps(
                self.stamps(cells["stamp"]), self.order, self.iso_form
            )
        elif "since" in cells:
            written, offset = _since(cells["since"], self.parts["since"], self.format)
        elif "epoch" in cells:
            written, offset = _epochs(cells["epoch"]), offset if self.is_local else written
        elif "serial" in cells:
            written = _elapsed(cells["serial"], 86_400, 1, 90_000) - _SERIAL_OF_1970 * times.DAY
        elif "formatted" in self.parts and [*cells] == ["year"]:
            written = _decimal_years(cells["year"])  # Never inferred: 2020.11 may be November.
        elif "year" in cells:
            written = _calendar(cells)
        elif self.yearless:
            year = pl.repeat(str(_LEAP_YEAR), rows, eager=True)
            written = (
                _calendar(cells | {"year": year}) - times.parse_written(f"{_LEAP_YEAR}-1-1")[0]
            )

        of_day = pl.zeros(rows, pl.Int64, eager=True) if len(cells) > 1 or self.undated else None
        if of_day is None:
            return written, offset
        if "dated_clock" in cells:
            faces = cells["dated_clock"].str.replace(r"^[-/.0-9]{6,10}[ T]", "")
            of_day = dates.read_clocks(faces)["written"]
        if "clock" in cells:
            of_day, stated = dates.read_clocks(cells["clock"])
            offset = stated.fill_null(offset)
        if "hhmm" in cells:
            hhmm = _whole(cells["hhmm"])
            valid = hhmm.is_between(0, 2400) & (hhmm % 100 < 60)
            of_day = _where(valid, hhmm // 100 * times.HOUR + hhmm % 100 * times.MINUTE)
        if "hhmmss" in cells:
            faces = cells["hhmmss"].str.pad_start(6, "0").str.replace(r"^(..)(..)", "${1}:${2}:")
            of_day = dates.read_clocks(faces)["written"]
        if "day_fraction" in cells:
            seconds = (_numbers(cells["day_fraction"]) * 86_400).round()
            of_day = _where(seconds.is_between(0, 86_400), seconds).cast(pl.Int64) * times.SECOND
        for part in cells.keys() & _COUNTED.keys():
            count, (length, most) = _numbers(cells[part]), _COUNTED[part]
            of_day += (_where(count.is_between(0, most), count) * length).round().cast(pl.Int64)
        if "half" in cells:
            afternoon = cells["half"].str.to_lowercase().str.starts_with("p").cast(pl.Int64)
            face = of_day + written % times.DAY  # The hour may be written with the date.
            of_day += face % (12 * times.HOUR) + afternoon * 12 * times.HOUR - face
        if "zone" in cells:
            offset = dates.read_offsets(cells["zone"]).fill_null(offset)
        if "day_of_year" in cells and "year" in cells and len(cells) > 2 and written.has_nulls():
            # Flux tables end their year at hour 0 of a day past its last.
            eve = (_whole(cells["day_of_year"]) - 1).cast(pl.String)
            year_end = _calendar(cells | {"day_of_year": eve}) + times.DAY
            written = written.fill_null(_where(of_day == 0, year_end))
        return written + of_day, offset


def _where(condition: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(~condition.fill_null(False), None)


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _whole(cells: pl.Series) -> pl.Series:
    numbers = _numbers(cells)
    return _where(numbers == numbers.floor(), numbers).cast(pl.Int64, strict=False)


def _calendar(cells: Mapping[str, pl.Series]) -> pl.Series:
    year = _whole(cells["year"].str.strip_chars_end("*#"))  # the marks of footnotes
    one = pl.ones(len(year), pl.Int64, eager=True)
    if "day_of_year" not in cells:
        month, day = (_whole(cells[part]) if part in cells else one for part in ("month", "day"))
        return dates.midnights(year, month, day)
    start, end = dates.midnights(year, one, one), dates.midnights(year, one * 12, one * 31)
    elapsed = _elapsed(cells["day_of_year"], 86_400, 1, 367) - times.DAY
    return _where(start + elapsed < end + times.DAY, start + elapsed)


def _decimal_years(cells: pl.Series) -> pl.Series:
    """Reads years such as 1958.2027 to the second. The decimals are a share of that year."""
    counts = _numbers(cells)
    year, one = counts.floor().cast(pl.Int64), pl.ones(len(cells), pl.Int64, eager=True)
    start = dates.midnights(year, one, one)
    seconds = (dates.midnights(year, one * 12, one * 31) + times.DAY - start) // times.SECOND
    return start + ((counts - year) * seconds).round().cast(pl.Int64) * times.SECOND


def _epochs(cells: pl.Series) -> pl.Series:
    """Reads Unix times in s, ms, µs or ns. Since 1973 their sizes do not overlap."""
    whole = cells.cast(pl.Int64, strict=False)
    fraction = pl.zeros(len(cells), pl.Int64, eager=True)
    if whole.has_nulls():
        digits = cells.str.extract_groups(r"^([0-9]+)[.,]([0-9]{0,9})[0-9]*$").struct.unnest()
        whole = whole.fill_null(cells.str.extract(f"^{_DOT_NET}$").cast(pl.Int64))
        exponent_form = _numbers(cells).round().cast(pl.Int64, strict=False)
        whole = whole.fill_null(digits["1"].cast(pl.Int64, strict=False)).fill_null(exponent_form)
        fraction = digits["2"].str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    count, billionths = pl.lit(whole), pl.lit(fraction)
    return pl.select(
        pl.coalesce(
            pl.when(count.is_between(10**17 // unit, 5 * 10**18 // unit)).then(
                count * unit + billionths // (times.SECOND // unit)
            )
            for unit in (times.SECOND, 10**6, 10**3, 1)
        )
    ).to_series()


def _before_year(written: pl.Series, year: int) -> pl.Series:
    """Moves times back by whole centuries, until they lie before a year."""
    moments = written.cast(pl.Datetime("ns"))
    centuries = ((moments.dt.year() - year) // 100 + 1).clip(0)
    return moments.dt.offset_by((centuries * -100).cast(pl.String) + "y").to_physical()


def origins(heading: str) -> list[tuple[int, int, int | None]]:
    """Returns, for each `hours since TIME`, the seconds in one count, the time and its offset."""
    found = []
    for unit, origin in SINCE.findall(heading):
        origin += "-1-1" * origin.isdigit()
        # The calendar repeats after 400 years. Before it began, programs disagree on the days.
        year = int(origin[:4]) if origin[:4].isdigit() else 0
        is_early = _FIRST_GREGORIAN_YEAR <= year < times.FIRST_YEAR
        origin = f"{year + 400}{origin[4:]}" if is_early else origin
        start, offset = dates.read_stamps(pl.Series([origin]), None, None).row(0)
        if start is not None:
            start -= is_early * _DAYS_IN_400_YEARS * times.DAY
            found.append((_SECONDS_IN[unit.lower()], start, offset))
    return found


def _since(cells: pl.Series, heading: str, time_format: str | None) -> tuple[pl.Series, pl.Series]:
    if time_format in DAY_COUNTS:
        seconds, start, offset = 86_400, -round(DAY_COUNTS[time_format] * 24) * times.HOUR, None
    else:
        [(seconds, start, offset), *_] = origins(time_format or heading)
    least, most = ((end - start) / times.SECOND / seconds for end in (times.EARLIEST, times.LATEST))
    # The count alone, or its origin, may not fit in nanoseconds.
    origin, rest = divmod(start, times.SECOND)
    written = _elapsed(cells, seconds, least, most, origin) + rest
    return written, pl.repeat(offset, len(cells), dtype=pl.Int64, eager=True)


def _elapsed(cells: pl.Series, unit: int, least: float, most: float, origin: int = 0) -> pl.Series:
    """Converts counts of `unit` seconds after `origin` to nanoseconds, to the millisecond."""
    counts = _numbers(cells)
    seconds = exact = _where(counts.is_between(least, most), counts) * unit
    # A cell with few decimals may be within its own rounding of a whole second or minute.
    decimals = cells.str.extract(r"[.,]([0-9]*)$").str.len_bytes().fill_null(0).cast(pl.Float64)
    blur = unit * 0.1**decimals
    for step, within in ((1, blur), (60, blur / 2)) if unit > 60 else ():
        whole = (exact / step).round() * step
        seconds = whole.zip_with((exact - whole).abs() <= within, seconds)
    return ((seconds * 1000).round().cast(pl.Int64) + origin * 1000) * 10**6
