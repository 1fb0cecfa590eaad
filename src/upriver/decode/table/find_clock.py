"""Works out a table's clock from its column names and a sample of its cells."""

import re
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from upriver.decode.table import dates
from upriver.decode.table.clock import EPOCH, Clock, Part
from upriver.model import times
from upriver.model.errors import InputError, nearest

Sample = Mapping[str, Sequence[str]]

TIME_NAME = re.compile(
    r"time|date|stamp|epoch|unix|zeit|datum|fecha|heure|(^|[^a-z])(ts|t|dt|utc|year|yy)$|_at$", re.I
)
_OTHER_EVENT = re.compile(r"receiv|creat|upload|modif|updat|deploy|ingest|insert", re.I)
_PART_NAMES: dict[Part, str] = {
    "year": r"years?|yr|yyyy|yy|jahr|year_rtm",
    "month": r"months?|mon?|mm|monat",
    "day": r"days?|dd|dy|tag|dom",
    "day_of_year": r"doy|jday|yday|ddd|day ?_?of ?_?(the )?year|julian[ _]?(day|date)?|"
    r"days?|day_rtm",
    "hhmm": r"hhmm|hrmn|hour[ _]?minute(_rtm)?|time|hours?|hr|utc|gmt|lst|[a-z][sd]t",
    "hour": r"hours?|hr|hh|h|stunde|time",
    "minute": r"minutes?|mins?|mn|mi|mm",
    "second": r"seconds?|secs?|ss|time \(fract\. sec\)",
    "millisecond": r"ms|msec|millis(econds?)?",
}
_ORDER_HINTS: dict[dates.DateOrder, str] = {
    "ymd": r"yy.?mm.?dd",
    "dmy": r"(dd?.mm?m?.yy|tt.mm.jj|jj.mm.aa)",
    "mdy": r"mm?.dd?.yy",
}


def find_clock(sample: Sample, chosen: Sequence[str] | None = None) -> Clock | None:
    """`chosen` limits the search to columns that the user or the format has named."""
    for name in chosen or ():
        if name not in sample:
            raise InputError(f"there is no time column {name!r}{nearest(name, sample)}")
    columns = {name: [c for c in sample[name] if c] for name in chosen or sample}
    finder = _Finder({name: cells for name, cells in columns.items() if cells}, bool(chosen))
    candidates = [*finder.stamps(), *finder.counts(), *finder.calendar()] or finder.time_of_day({})
    clocks = [Clock(parts=parts) for parts in candidates if parts]
    if not clocks:
        return None
    clock = max(clocks, key=lambda clock: _merit(clock, sample))
    if stamp := clock.parts.get("stamp"):
        clock.iso_form = dates.iso_form(columns[stamp][0])
    return clock


def hinted_order(*labels: str | None) -> dates.DateOrder | None:
    """From a heading or unit such as `Date (MM/DD/YYYY)`."""
    text = " ".join(filter(None, labels))
    return next((o for o, hint in _ORDER_HINTS.items() if re.search(hint, text, re.I)), None)


def stated_zone(label: str) -> str | None:
    """From a heading such as `Date Time, GMT-05:00` or `time_utc`."""
    match = re.search(r"(?<![a-z])(utc|gmt)( ?[-+−]\d\d?(:?\d\d)?)?(?![a-z])", label, re.I)
    return times.zone_name(match[0]) if match else None


def abbreviated_zone(label: str) -> str | None:
    words = re.findall("[A-Z]+", label.upper())
    return next((times.ABBREVIATIONS[w] for w in words if w in times.ABBREVIATIONS), None)


def _merit(clock: Clock, sample: Sample) -> tuple[bool, ...]:
    """Of several clocks, the one that moves, is about the measurement, and needs no zone."""
    name = next(iter(clock.parts.values()))
    cells = {name: pl.Series(sample[name][:50], dtype=pl.String) for name in clock.parts.values()}
    written, offset = clock.model_copy(update={"order": "dmy"}).read(cells)
    return (
        not _OTHER_EVENT.search(name),
        any(column.n_unique() > 1 for column in cells.values()),
        bool((written.fill_null(1) % times.DAY != 0).any()),
        offset.count() > 0 or stated_zone(name) is not None,
        bool(TIME_NAME.search(name)),
    )


class _Finder:
    def __init__(self, columns: Sample, named_by_user: bool) -> None:
        self.columns = columns
        self.named_by_user = named_by_user

    def stamps(self) -> list[dict[Part, str]]:
        found: list[dict[Part, str]] = []
        for name, cells in self.columns.items():
            if self._mostly(name, dates.is_date) or (
                self._may_be_time(name) and self._mostly(name, _is_compact_date)
            ):
                has_clock = any(
                    re.search(r"\d[:.]\d\d", c[8:]) and "00:00:00" not in c for c in cells
                )
                whole = has_clock or (cells[0].isdigit() and len(cells[0]) > 8)
                found.append(
                    self._with_extras({"stamp": name}) if whole else self._dated({"stamp": name})
                )
        return found

    def counts(self) -> list[dict[Part, str]]:
        found: list[dict[Part, str]] = []
        for name in filter(self._may_be_time, self.columns):
            if self._mostly(name, EPOCH.fullmatch) and not self._mostly(name, _is_compact_date):
                found.append({"epoch": name})
            elif self._within(name, 20_000, 70_000) and re.search("date|time|serial", name, re.I):
                whole_days = all(cell.isdigit() for cell in self.columns[name])
                if "date" in name.lower() or not whole_days:
                    found.append(self._dated({"serial": name}) if whole_days else {"serial": name})
        return found

    def calendar(self) -> list[dict[Part, str]]:
        parts: dict[Part, str] = {}
        if not self._take(parts, "year", 0, times.LAST_YEAR):
            return []
        if self._take(parts, "month", 1, 12):
            found = self._take(parts, "day", 1, 31)
        else:
            found = self._take(parts, "day_of_year", 1, 367)
        return [self._dated(parts)] if found else []

    def time_of_day(self, parts: dict[Part, str]) -> list[dict[Part, str]]:
        clocks = [name for name in self.columns if self._mostly(name, dates.is_clock)]
        if clocks:
            name = max(clocks, key=lambda name: bool(TIME_NAME.search(name)))
            return [self._with_extras(parts | {"clock": name})]
        parts = dict(parts)
        # A column of small numbers holds hours, unless its name or its padding says hhmm.
        if self._take(parts, "hour", 0, 24) and len(self.columns[parts["hour"]][0]) != 4:
            if self._take(parts, "minute", 0, 59):
                self._take(parts, "second", 0, 61)
        else:
            parts.pop("hour", None)
            if not self._take(parts, "hhmm", 0, 2400):
                return []
        return [self._with_extras(parts)] if parts.keys() & {"stamp", "serial", "year"} else []

    def _dated(self, parts: dict[Part, str]) -> dict[Part, str]:
        return next(iter(self.time_of_day(parts)), parts)

    def _with_extras(self, parts: dict[Part, str]) -> dict[Part, str]:
        if "clock" in parts:
            fraction = self._take(parts, "second", 0, 1)
            whole_minutes = all(cell.count(":") == 1 for cell in self.columns[parts["clock"]])
            if not fraction and whole_minutes:
                self._take(parts, "second", 0, 61)
            self._take(parts, "millisecond", 0, 999)
        for name in (name for name in self.columns if name not in parts.values()):
            if self._mostly(name, lambda cell: cell.upper() in ("AM", "PM")):
                parts["half"] = name
            elif re.search(r"^tz|zone|offset", name, re.I) and self._mostly(name, _is_offset):
                parts["zone"] = name
        return parts

    def _take(self, parts: dict[Part, str], part: Part, least: float, most: float) -> bool:
        pattern = re.compile(rf"#?({_PART_NAMES[part]})( ?[(\[].*)?", re.I)
        for name in self.columns:
            free = name not in parts.values()
            if free and pattern.fullmatch(name) and self._within(name, least, most):
                parts[part] = name
                return True
        return False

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


def _is_compact_date(cell: str) -> bool:
    return bool(
        re.fullmatch(
            r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d){0,2})?", cell
        )
    )


def _is_offset(cell: str) -> bool:
    return not dates.read_offsets(pl.Series([cell])).has_nulls()
