"""Finds the sets of columns that could be a table's clock."""

import re
from collections.abc import Callable
from itertools import pairwise
from statistics import median

import polars as pl

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import DAY_COUNTS, EPOCH, Part, origins
from upriver.decode.table.time_names import (
    DURATION,
    EXTREME,
    HOUR_WORDS,
    PART_NAMES,
    PERHAPS_TIME_NAME,
    PLAIN_TIME_NAME,
    SIX_DIGITS,
    TIME_NAME,
    TIME_OF_DAY_WORDS,
    TOLD_EVENT,
    Sample,
    stated_zone,
)
from upriver.model import times

_OF_THE_ROW = (
    r"(?:(?:sample|obs|local|utc|gmt|date|time|datetime|timestamp)[ _.])?"  # as in `sample_year`
)
_DAY_OF_YEAR = re.compile(r"(doy|jday|yday|day.?of.?(the.)?year|julian.?days?)([\W_].*)?", re.I)
_SHORT_DATE = re.compile(r"\d\d(0[1-9]|[12]\d|3[01])\d\d")
_TIME_OF_DAY = re.compile(
    rf"#?{_OF_THE_ROW}(hhmm(ss)?|hrmn|hour[ _]?minute(_rtm)?|time|hh|utc|gmt|{HOUR_WORDS})"
    r"( ?[(\[,].*)?",
    re.I,
)
# Names that measurements have too: heat flux, humidity, hours of sun, a surface's temperature.
_PERHAPS_TIME_OF_DAY = re.compile(
    rf"#?(h|hr|hours|(?P<zone>[a-z][sd]t)|(time|{HOUR_WORDS})[ _]\w+)( ?[(\[,].*)?", re.I
)
_TIME_OF = re.compile(rf"(uhrzeit|{TIME_OF_DAY_WORDS})([ _]?of|[ _](de|der|van)\b)?", re.I)
_HALF = re.compile(r"[ap]\.? ?m\.?", re.I)
_OF_ZONES = re.compile(r"^tz|zone|offset", re.I)
_OWN_ZONE = re.compile(r":\d\d(\.\d+)? ?(z|utc|gmt|[-+]\d\d:?\d\d)$", re.I)
_FRACTION = re.compile(r"[.,]0*[1-9]")
_DAY_COUNT_NAMES = {
    "mjd": r"(?<![a-z])mjd|modified.?julian",
    "julian": r"(?<![a-z])jd|julian",
    "matlab": r"datenum|matlab|mtime",
}
_CALENDAR: dict[Part, tuple[int, int]] = {  # the least and the most of each part
    "month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59),
}  # fmt: skip
_CALENDAR_WITHIN = 6  # columns
_LONGEST_SERIAL_STEP = 0.05  # days


class ClockColumns:
    """Searches a sample. `columns` has the filled cells of those that may be chosen."""

    def __init__(self, sample: Sample, columns: Sample, named_by_user: bool) -> None:
        self.columns = columns
        self.named_by_user = named_by_user
        self.formats: dict[str, str] = {}  # of the counts whose names do not give their origin
        self._sample = sample
        self._places = {name: place for place, name in enumerate(columns)}

    def stamps(self, *, under_any_name: bool = False) -> list[dict[Part, str]]:
        """Finds dates. Digits alone need a time's name, unless `under_any_name`."""
        found: list[dict[Part, str]] = []
        for name, cells in self.columns.items():
            may_be_time = self._may_be_time(name) or (under_any_name and len(set(cells)) > 2)
            if self._mostly(name, dates.is_date) or (
                may_be_time and self._mostly(name, _is_compact_date)
            ):
                has_clock = any(
                    re.search(r"\d[:.]\d\d", c[8:]) and "00:00:00" not in c for c in cells
                )
                whole = has_clock or bool(re.match("[0-9]{9}", cells[0]))
                found.append(
                    self._with_extras({"stamp": name}) if whole else self._dated({"stamp": name})
                )
            elif self.has_six_digits(name):
                parts = self._dated({"stamp": name})
                # Without a time of day, 201206 may as well be a month.
                if len(parts) > 1 or SIX_DIGITS.search(name):
                    found.append(parts)
        return self._with_dated_clock(found)

    def _with_dated_clock(self, found: list[dict[Part, str]]) -> list[dict[Part, str]]:
        """Joins `Date` with a `Time` to which a spreadsheet has given a date of its own."""
        stamps = [parts["stamp"] for parts in found if len(parts) == 1]
        for date, time in pairwise(stamps):
            days = {re.split("[ T]", cell)[0] for cell in self.columns[time]}
            is_time = re.fullmatch(TIME_OF_DAY_WORDS, time, re.I) and len(days) == 1
            has_own = any(
                re.search("[ T][0:]*[1-9][0-9]*:|:0*[1-9]", c) for c in self.columns[date]
            )
            if is_time and not has_own and not self.columns[date][0].startswith(days.pop()):
                return [{"stamp": date, "dated_clock": time}]
        return found

    def unnamed_epochs(self) -> list[dict[Part, str]]:
        """Finds Unix times under a name such as `x` or `from`."""
        names = filter(PERHAPS_TIME_NAME.fullmatch, self.columns)
        name = next((name for name in names if self._mostly(name, EPOCH.fullmatch)), None)
        return [{"epoch": name}] if name else []

    def has_six_digits(self, name: str) -> bool:
        """Tells whether a column has dates such as 061324.

        Five digits are a spreadsheet's day number, unless the heading says otherwise.
        """
        if SIX_DIGITS.search(name):
            return self._mostly(name, re.compile(r"\d{5,6}").fullmatch)
        is_date = self.named_by_user or re.search("date|datum|fecha", name, re.I)
        return bool(is_date) and self._mostly(name, _SHORT_DATE.fullmatch)

    def counts(self, stated: str | None) -> list[dict[Part, str]]:
        """Finds counts of time. `stated` is a header's words such as `days since 2000-01-01`."""
        found: list[dict[Part, str]] = []
        for name in self.columns:
            if origins(name) and self._mostly(name, numbers.is_number):
                found.append({"since": name})
            elif time_format := self._day_count(name) or self._as_stated(name, stated):
                found.append({"since": name})
                self.formats[name] = time_format
            elif not self._may_be_time(name):
                continue
            elif self._mostly(name, EPOCH.fullmatch) and not self._mostly(name, _is_compact_date):
                found.append({"epoch": name})
            elif self._within(name, 20_000, 70_000) and re.search("date|time|serial", name, re.I):
                whole_days = all(cell.isdigit() for cell in self.columns[name])
                if ("date" in name.lower() or not whole_days) and not SIX_DIGITS.search(name):
                    found.append(self._dated({"serial": name}) if whole_days else {"serial": name})
        return found

    def _day_count(self, name: str) -> str | None:
        """Returns the count of days that a column's name and its numbers both show."""
        for count, pattern in _DAY_COUNT_NAMES.items():
            days = DAY_COUNTS[count]
            if re.search(pattern, name, re.I) and self._within(name, days - 25_567, days + 47_482):
                return count  # from 1900 to 2100
        return None

    def _as_stated(self, name: str, stated: str | None) -> str | None:
        if not stated or not (self.named_by_user or PLAIN_TIME_NAME.fullmatch(name)):
            return None
        is_unix = origins(stated)[0][:2] == (1, 0)
        is_count = self._mostly(name, numbers.is_number)
        return (
            stated if is_count and not (is_unix or self._mostly(name, _is_compact_date)) else None
        )

    def may_be_seconds(self, name: str) -> bool:
        """Tells whether numbers like a spreadsheet's days step too far to be told from seconds."""
        counts = (numbers.read_number(cell, ".") for cell in self.columns[name])
        steps = [abs(b - a) for a, b in pairwise(filter(None, counts)) if a != b]
        is_named = re.search("date|serial|day|excel", name, re.I)
        return not is_named and bool(steps) and median(steps) > _LONGEST_SERIAL_STEP

    def calendar(self) -> list[dict[Part, str]]:
        parts: dict[Part, str] = {}
        if not self._take(parts, "year", 0, times.LAST_YEAR):
            return []
        if self._take(parts, "month", 1, 12):
            found = self._take(parts, "day", 1, 31)
        else:
            found = self._take(parts, "day_of_year", 1, 367)
        dated = self._dated(parts) if found else {}
        finer = [each for each in self.calendar_by_values() if each.items() > dated.items()]
        return (finer or [dated]) if found else []

    def calendar_by_values(self) -> list[dict[Part, str]]:
        """Finds a year, month, day and any hour and minute that stand in a row, under any names.

        Their times must rise from row to row, and the days or the hours run through their range.
        """
        names = [*self.columns]
        for place, year in enumerate(names[:_CALENDAR_WITHIN]):
            if not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in self._sample[year]):
                continue
            parts: dict[Part, str] = {"year": year}
            for (part, ends), name in zip(_CALENDAR.items(), names[place + 1 :], strict=False):
                are_whole = all(re.fullmatch("[0-9]{1,2}", cell) for cell in self._sample[name])
                if not (are_whole and self._within(name, *ends)):
                    break
                parts[part] = name
                rows = [[*map(int, row)] for row in self._dates(parts)]
                if part != "month" and all(a < b for a, b in pairwise(rows)):
                    return [parts] if self._runs_through(parts) else []
        return []

    def _runs_through(self, parts: dict[Part, str]) -> bool:
        """Tells days and hours from the numbers of a few stations or depths."""
        has_initials = [name.lower() for name in parts.values()][:3] == ["y", "m", "d"]
        if "hour" not in parts:
            return has_initials or len(set(self.columns[parts["day"]])) >= 28
        hours = {*map(int, self.columns[parts["hour"]])}
        is_even = len({b - a for a, b in pairwise(sorted(hours))}) == 1
        return is_even and max(hours) >= 18 and len(hours) >= 4

    def days_of_year(self, start: int | None) -> list[dict[Part, str]]:
        """Finds days of the year, or months and days, that stand without a named year."""
        parts: dict[Part, str] = {}
        if self._take(parts, "month", 1, 12) and self._take(parts, "day", 1, 31):
            return [self._dated(self._with_year(parts, start))]
        names = [name for name in self.columns if _DAY_OF_YEAR.fullmatch(name)]
        return [self._counted_from(name) for name in names if self._within(name, 1, 367)]

    def _with_year(self, parts: dict[Part, str], start: int | None) -> dict[Part, str]:
        """Adds a neighbouring column that counts years from that of `start`, whatever its name.

        Years that are only counted on from the start would miss a gap of a year or more.
        """
        year = None if start is None else times.format_written(start)[:4]
        for name, cells in self.columns.items():
            if cells[0] == year and self._distance(name, parts) <= 2:
                are_years = all(re.fullmatch("[0-9]{4}", cell) for cell in cells)
                rows = pairwise(zip(self._sample[name], self._sample[parts["month"]], strict=True))
                keeps_to_months = all(a[0] == b[0] for a, b in rows if a[1] == b[1])
                if are_years and keeps_to_months and sorted(cells) == [*cells]:
                    return {"year": name, **parts}
        return parts

    def _counted_from(self, days: str) -> dict[Part, str]:
        are_whole = all(cell.isdigit() for cell in self.columns[days])
        return self._dated({"day_of_year": days}) if are_whole else {"day_of_year": days}

    def months_or_years(self) -> list[dict[Part, str]]:
        """Finds the columns of a table that has a row for each month, or for each year."""
        parts: dict[Part, str] = {}
        if not self._take(parts, "year", times.FIRST_YEAR, times.LAST_YEAR):
            return []
        self._take(parts, "month", 1, 12)
        periods = self._dates(parts)
        others = [name for name in self.columns if name not in parts.values()]
        is_finer = self.named_by_user or any(
            re.fullmatch(PART_NAMES["day"], name, re.I) or PLAIN_TIME_NAME.fullmatch(name)
            for name in others
            if len(name) > 1 and not {*map(str.lower, self.columns[name])} <= numbers.MISSING_WORDS
        )
        fewest = 2 if "month" in parts else max(len(periods), 2)
        return [parts] if len(set(periods)) >= fewest and not (others and is_finer) else []

    def time_of_day(self, parts: dict[Part, str]) -> list[dict[Part, str]]:
        """Adds to a date's columns those of its time of day. It is empty if there are none."""
        free = [name for name in self.columns if name not in parts.values()]
        free.sort(key=lambda name: self._kinship(name, parts), reverse=True)
        clocks = [name for name in free if self._mostly(name, dates.is_clock)]
        if clocks := [name for name in clocks if self._is_the_rows_time(name, parts)]:
            # Beside local and UTC times of day, the date turns with only one of them.
            own = (name for name in clocks if len(clocks) > 1 and self._turns_with(name, parts))
            return [self._with_extras(parts | {"clock": next(own, clocks[0])})]
        for name in free if parts else ():
            if self._names_a_time(name, parts) and (part := self._numeric_time(name)):
                parts = parts | {part: name}
                if part == "hour" and self._take(parts, "minute", 0, 59):
                    self._take(parts, "second", 0, 61)
                return [self._with_extras(parts)]
        return []

    def _turns_with(self, name: str, parts: dict[Part, str]) -> bool:
        """Tells whether a time of day never passes midnight within one date."""
        faces = dates.read_clocks(pl.Series(self._sample[name], dtype=pl.String))["written"]
        rows = pairwise(zip(self._dates(parts), faces.forward_fill().fill_null(0), strict=True))
        steps = [b - a for (one, a), (other, b) in rows if one == other]
        return all(abs(step) < 12 * times.HOUR for step in steps)

    def _kinship(self, name: str, parts: dict[Part, str]) -> tuple[int, ...]:
        """Ranks a column as the time of day of a date. `Time GMT` goes with `Date GMT`."""
        words = {word for key in parts.values() for word in re.findall("[a-z]+", key.lower())}
        return (
            not any(pattern.search(name) for pattern in (DURATION, TOLD_EVENT, EXTREME)),
            bool(TIME_NAME.search(name) or _TIME_OF_DAY.fullmatch(name)),
            len(words & set(re.findall("[a-z]+", name.lower()))),
            -self._distance(name, parts),
        )

    def _distance(self, name: str, parts: dict[Part, str]) -> int:
        """Returns 1 for the column after one of the parts, 2 for that before, and so on."""
        steps = (self._places[name] - self._places[key] for key in parts.values())
        return min((2 * abs(step) - (step > 0) for step in steps), default=0)

    def _is_the_rows_time(self, name: str, parts: dict[Part, str]) -> bool:
        """Tells a row's own time of day from a daily table's sunrise, or time of the maximum."""
        if self.named_by_user or not parts:
            return True
        if DURATION.search(name) or re.search(r"\.\d+\.", name):  # The latter is an array's entry.
            return False
        if TOLD_EVENT.search(name) or EXTREME.search(name) or self._times_one_channel(name):
            return self._advances(name, parts)
        days = self._dates(parts)
        is_named = TIME_NAME.search(name) or re.search(rf"\b({TIME_OF_DAY_WORDS})", name, re.I)
        return bool(is_named) or self._distance(name, parts) <= 2 or len(set(days)) < len(days)

    def _times_one_channel(self, name: str) -> bool:
        """Tells whether a time of day is that of one channel alone, as `horatmin` is of `tmin`."""
        owners = {_letters(key): key for key in self.columns}

        def owner(key: str) -> str | None:
            rest = _letters(_TIME_OF.sub("", key, count=1))
            other = owners.get(rest) if rest else None
            return other if other and other != key and self._within(other, -1e9, 1e9) else None

        if not (own := owner(name)):
            return False
        return bool(EXTREME.search(own)) or sum(bool(owner(key)) for key in self.columns) > 1

    def _names_a_time(self, name: str, parts: dict[Part, str]) -> bool:
        """Tells whether a column of numbers is a time of day. A doubtful name needs more signs."""
        if self.named_by_user and len(self.columns) == len(parts) + 1:
            return True
        if _TIME_OF_DAY.fullmatch(name):
            return True
        if not (perhaps := _PERHAPS_TIME_OF_DAY.fullmatch(name)) or DURATION.search(name):
            return False
        cells, days = self.columns[name], self._dates(parts)
        are_whole = all(map(str.isdigit, cells))
        if self.named_by_user or (self._advances(name, parts) and not perhaps["zone"]):
            return True
        if not are_whole or self._distance(name, parts) > 2 or EXTREME.search(name):
            return False
        is_regular = len(set(days)) < len(days) or len(set(cells)) == 1
        is_padded = any(len(cell) > 1 and cell[0] == "0" for cell in cells)
        after = [key for key in self.columns if self._places[key] == self._places[name] + 1]
        has_minutes = re.fullmatch(PART_NAMES["minute"], "".join(after), re.I)
        is_in_range = is_padded or self._within(name, 0, 24) or self._advances(name, parts)
        return is_in_range and bool(is_regular or is_padded or has_minutes)

    def _advances(self, name: str, parts: dict[Part, str]) -> bool:
        """Tells whether a column runs one way through the rows of each date, as times do."""
        faces = ([*map(int, re.findall("[0-9]{1,9}", cell))] for cell in self._sample[name])
        rows = pairwise(zip(self._dates(parts), faces, strict=True))
        rises = [a < b for (one, a), (other, b) in rows if one == other and a != b]
        is_frequent = len(rises) > len(set(self._dates(parts)))
        return is_frequent and max(rises.count(True), rises.count(False)) >= 0.75 * len(rises)

    def _dates(self, parts: dict[Part, str]) -> list[tuple[str, ...]]:
        return [*zip(*(self._sample[name] for name in parts.values()), strict=True)]

    def _numeric_time(self, name: str) -> Part | None:
        """Returns the part of a time of day that a column holds, by its digits."""
        if not self._within(name, 0, 240000):
            return None
        cells = self.columns[name]
        if all(cell.isdigit() for cell in cells):
            longest = max(map(len, cells))
            hours = (
                longest <= 2
                and self._within(name, 0, 24)
                and not re.search("mm|mn|min", name, re.I)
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
        if not self._within(name, 0, 24):
            return "hhmm" if self._within(name, 0, 2400) else None
        if name.lower().startswith("h"):
            return "hour"
        if self._within(name, 0, 1) and max(map(len, cells)) > 4:
            return "day_fraction"
        endings = {cell.partition(".")[2] for cell in cells}
        on_the_clock = all(len(end) == 2 and end < "60" for end in endings)
        return "clock" if on_the_clock and not endings <= {"00", "25", "50"} else "hour"

    def _dated(self, parts: dict[Part, str]) -> dict[Part, str]:
        return next(iter(self.time_of_day(parts)), parts)

    def _with_extras(self, parts: dict[Part, str]) -> dict[Part, str]:
        if "clock" in parts:
            fraction = self._take(parts, "second", 0, 1)
            whole_minutes = all(cell.count(":") == 1 for cell in self.columns[parts["clock"]])
            if not fraction and whole_minutes:
                self._take(parts, "second", 0, 61)
            self._take(parts, "millisecond", 0, 999)
        # Beside a time that states its own zone, a column of zones says where the station is.
        has_zone = any(
            stated_zone(key) or _OWN_ZONE.search(self.columns[key][0]) for key in parts.values()
        )
        for name in (name for name in self.columns if name not in parts.values()):
            if self._mostly(name, _HALF.fullmatch):
                parts["half"] = name
            elif not has_zone and _OF_ZONES.search(name) and self._mostly(name, _is_offset):
                # Of several, the one that follows the time is its own.
                names = [*self.columns]
                time = max(names.index(key) for part, key in parts.items() if part != "zone")
                if "zone" not in parts or names.index(parts["zone"]) < time:
                    parts["zone"] = name
        return parts

    def _take(self, parts: dict[Part, str], part: Part, least: float, most: float) -> bool:
        pattern = re.compile(rf"#?{_OF_THE_ROW}({PART_NAMES[part]})( ?[(\[].*)?", re.I)
        for name in self.columns:
            free = name not in parts.values()
            if free and pattern.fullmatch(name) and self._holds(name, part, parts, least, most):
                parts[part] = name
                return True
        return False

    def _holds(
        self, name: str, part: Part, parts: dict[Part, str], least: float, most: float
    ) -> bool:
        """Tells whether a column has a part's numbers. `Min`, `mm` and `ms` may be measurements."""
        if part == "month" and self._mostly(name, dates.month_number):
            return True
        is_short = len(re.sub(r"\W", "", name)) <= 3 and not self.named_by_user
        if is_short and part in ("month", "minute", "millisecond"):
            is_apart = part != "month" and self._distance(name, parts) > 2
            if is_apart or any(map(_FRACTION.search, self.columns[name])):
                return False
        return self._within(name, least, most)

    def _may_be_time(self, name: str) -> bool:
        return self.named_by_user or bool(TIME_NAME.search(name))

    def _mostly(self, name: str, test: Callable[[str], object]) -> bool:
        cells = self.columns[name]
        spread = cells[:: len(cells) // 40 + 1]
        return 2 * sum(bool(test(cell)) for cell in spread) >= len(spread)

    def _within(self, name: str, least: float, most: float) -> bool:
        cells = pl.Series(self.columns[name]).str.replace(",", ".", literal=True)
        inside = cells.cast(pl.Float64, strict=False).is_between(least, most)
        return inside.sum() >= 0.9 * len(cells)


def _letters(name: str) -> str:
    """Returns a name in lower case, without its marks and any unit in brackets."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def _is_compact_date(cell: str) -> bool:
    return bool(
        re.fullmatch(
            r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d){0,2})?(\.0)?",
            cell,
        )
    )


def _is_offset(cell: str) -> bool:
    return not dates.read_offsets(pl.Series([cell])).has_nulls()
