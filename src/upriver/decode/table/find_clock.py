"""Works out a table's clock from its column names and a sample of its cells."""

import re
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from upriver.decode.placing import no_date
from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import EPOCH, Clock, Part, origins
from upriver.decode.table.profile import Profile
from upriver.model import times
from upriver.model.errors import InputError, nearest
from upriver.model.rules import matches

Sample = Mapping[str, Sequence[str]]

NO_TIME_COLUMN, UNREADABLE_TIME = "no_time_column", "unreadable_time"  # errors' codes
TIME_NAME = re.compile(
    r"time|date|stamp|epoch|unix|zeit|datum|fecha|heure|tid\b|yymmdd|(^|[^a-z])(ts|t|dt|utc|year|yy)$|_at$"
    r"|mmddyy|ddmmyy|s since \d",
    re.I,
)
PLAIN_TIME_NAME = re.compile(
    r"(obs\w*?|valid|sample|measurement)?[ _]?(date|time|date[ _]?time|timestamp|epoch)([ _]?utc)?"
    r"|ts|t|dt|(measured|observed|recorded|created)_at",
    re.I,
)
# The time of something that a reading tells of, and of something that was done with the reading.
TOLD_EVENT = re.compile(
    r"storm|sunrise|sunset|moon|(^|[\W_])last[_ ]?(rain|strike|lightning)", re.I
)
_OTHER_EVENT = re.compile(r"receiv|creat|upload|modif|updat|deploy|ingest|insert", re.I)
_NAMES_A_TIME_OF_DAY = "time|hour|zeit|uhr|heure|tid|tijd|klo|hora"
_NAMED_FORMATS: dict[str, Part] = {"unix": "epoch", "spreadsheet": "serial"}
_COUNTS = ("seconds", "minutes", "hours", "days")  # since the start
_DAY_OF_YEAR = re.compile(r"(doy|jday|yday|day.?of.?(the.)?year|julian.?days?)([\W_].*)?", re.I)
_PART_NAMES: dict[Part, str] = {
    "year": r"years?|yr|yyyy|yy|jahr|ann[ée]e|a[ñn]o|anno|jaar|år|vuosi|year_rtm",
    "month": r"months?|mon?|mm|monat|mois|m[eê]s|mese|maand|månad|kk|kuukausi",
    "day": r"days?|dd|dy|tag|dom|jour|d[ií]a|giorno|dag|pv|päivä",
    "day_of_year": r"doy|jday|yday|ddd|day ?_?of ?_?(the )?year|julian[ _]?(day|date)?|"
    r"days?|day_rtm",
    "minute": r"minut[eo]?s?|mins?|mn|mi|mm",
    "second": r"seconds?|secs?|ss|time \(fract\. sec\)",
    "millisecond": r"ms|msec|millis(econds?)?",
}
_TIME_OF_DAY = (
    r"hhmm(ss)?|hrmn|hour[ _]?minute(_rtm)?|time|hours?|hr|hh?|"
    r"stunde|heure|hora|ora|uur|klo|utc|gmt|lst|[a-z][sd]t"
)
SIX_DIGITS = re.compile("mmddyy(?!y)|ddmmyy(?!y)|(?<!y)yymmdd", re.I)
_SHORT_DATE = re.compile(r"\d\d(0[1-9]|[12]\d|3[01])\d\d")
_ORDER_HINTS: dict[dates.DateOrder, str] = {
    "ymd": r"yy?.?mm?.?dd?\b",
    "dmy": r"(\bdd?.mm?m?.y|tt.mm.jj|jj.mm.aa)",
    "mdy": r"\bmm?.dd?.y",
}


def find_clock(sample: Sample, known: Profile, *, of_objects: bool = False) -> Clock:
    """Returns a table's clock, or asks for it. `of_objects` is for rows that are JSON objects."""
    chosen = [name for name in known.time_column or () if name in sample]
    for name in known.time_column or () if known.is_given("time_column") else ():
        if name not in sample:
            cause = f"there is no time column {name!r}{nearest(name, sample)}"
            raise InputError(cause, code=NO_TIME_COLUMN, setting="time_column")
    ignored = [
        name for name in sample if known.ignore_column and matches(known.ignore_column, name)
    ]
    filled = {name: [c for c in sample[name] if c] for name in chosen or sample}
    columns = {name: cells for name, cells in filled.items() if cells and name not in ignored}
    if known.time_format:
        return _formatted_clock(sample, chosen, [*columns], known)

    finder = _Finder(columns, bool(chosen))
    candidates = [*finder.stamps(), *finder.counts(), *finder.calendar()]
    candidates = candidates or finder.days_of_year() or finder.time_of_day({})
    clocks = [Clock(parts=parts) for parts in candidates if parts]
    if not clocks:
        raise (
            _unreadable(sample, [*columns], known)
            if chosen and columns
            else no_time_column(columns)
        )
    for clock in clocks:
        clock.six_digits = "stamp" in clock.parts and finder.has_six_digits(clock.parts["stamp"])
    clock = _best(clocks, sample, of_objects=of_objects and not chosen)
    if not chosen or len(chosen) > 1:
        _refuse_lost_time_of_day(clock, sample, [*columns])
    if not chosen:
        _refuse_two_tables(clock, sample)
    if stamp := clock.parts.get("stamp"):
        clock.iso_form = dates.iso_form(columns[stamp][0])
        has_gaps = 3 * len(columns[stamp]) <= 2 * len(sample[stamp])
        clock.carries_date = has_gaps and bool(clock.parts.keys() & {"clock", "hhmm", "hhmmss"})
    return clock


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
    named = [name for name in columns if TIME_NAME.search(name)]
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
    likely = [*_COUNTS, "%j", "%Y%m", "%Y", "%H%M%S", "%H%M"] if are_counts else []
    fitting = [
        each
        for each in likely
        if each != known.time_format and _reads(_clock_in(each, columns, 0), sample)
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
    if time_format in _COUNTS and known.start is None:
        raise no_date()
    runs = [filled[n : n + count] for count in range(1, 7) for n in range(len(filled[:30]))]
    runs.sort(key=lambda run: not TIME_NAME.search(run[0]))
    if "%" not in time_format:  # Any number is a count of something, so only a name can tell.
        runs = [[name] for name in filled if TIME_NAME.search(name)]
    for columns in [chosen] if chosen else runs:
        if _reads(clock := _clock_in(time_format, columns, known.start or 0), sample):
            return clock
    if named := chosen or [name for name in filled if TIME_NAME.search(name)][:1]:
        raise _unreadable(sample, named, known)
    raise no_time_column({})


def _clock_in(time_format: str, columns: list[str], start: int) -> Clock:
    if time_format in _NAMED_FORMATS:
        return Clock(parts={_NAMED_FORMATS[time_format]: columns[0]})
    if time_format in _COUNTS:
        time_format += f" since {times.format_written(start)}"
    if origins(time_format):
        return Clock(parts={"since": columns[0]}, format=time_format)
    return Clock(parts={"formatted": columns[0]}, joined=columns[1:], format=time_format)


def _reads(clock: Clock, sample: Sample) -> bool:
    """Tells whether a clock reads most of a sample's rows."""
    cells = {name: pl.Series(sample[name], dtype=pl.String) for name in clock.columns}
    written = clock.read(cells)[0]
    return 2 * written.count() >= max(len(written), 1)


def _best(clocks: list[Clock], sample: Sample, *, of_objects: bool) -> Clock:
    """Returns the likeliest clock. Among an object's fields, only a name can break a tie."""
    if len(clocks) == 1:
        return clocks[0]
    merits = [_merit(clock, sample) for clock in clocks]
    best = [clock for clock, merit in zip(clocks, merits, strict=True) if merit == max(merits)]
    if not of_objects:
        return best[0]
    names = [clock.columns[0] for clock in best]
    plain = [name for name in names if PLAIN_TIME_NAME.fullmatch(name.rpartition(".")[2])]
    is_one_row = len(sample[names[0]]) == 1
    if not plain and is_one_row and len({sample[name][0] for name in names}) > 1:
        raise InputError(
            "there are several times, and none is plainly that of the readings",
            code="two_time_columns",
            advice="say which with {choices}",
            setting="time_column",
            choices=names[:5],
        )
    return best[names.index(min(plain, key=lambda name: name.count(".")))] if plain else best[0]


def hinted_order(*labels: str | None) -> dates.DateOrder | None:
    """Returns the order of dates that a heading or unit such as `Date (MM/DD/YYYY)` states."""
    text = " ".join(filter(None, labels))
    return next((o for o, hint in _ORDER_HINTS.items() if re.search(hint, text, re.I)), None)


def stated_zone(label: str) -> str | None:
    """Returns the zone that a heading such as `Date Time, GMT-05:00` or `time_utc` states."""
    match = re.search(r"(?<![a-z])(utc|gmt)( ?[-+−]\d\d?(:?\d\d)?)?(?![a-z])", label, re.I)
    return times.zone_name(match[0]) if match else None


def abbreviated_zone(label: str) -> str | None:
    """Returns the zone that a heading names by an abbreviation such as EST."""
    words = re.findall("[A-Z]+", label.upper())
    zones = {times.ABBREVIATIONS[word] for word in words if word in times.ABBREVIATIONS}
    return zones.pop() if len(zones) == 1 else None


def _refuse_lost_time_of_day(clock: Clock, sample: Sample, columns: list[str]) -> None:
    """Raises if dates repeat beside an unreadable time, which would put every row at midnight."""
    dated = list(zip(*(sample[name] for name in clock.columns), strict=True))
    if len(clock.parts) > 1 or len(set(dated)) == len(dated) or ":" in dated[0][0]:
        return
    for name in columns:
        if name not in clock.columns and re.match(_NAMES_A_TIME_OF_DAY, name, re.I):
            raise InputError(
                f"cannot read the time of day {max(sample[name])!r} in {name!r}",
                code=UNREADABLE_TIME,
                advice="say how the date and the time are written with {time_format}, such as "
                "%d.%m.%Y %H:%M",
                setting="time_format",
            )


def _refuse_two_tables(clock: Clock, sample: Sample) -> None:
    """Raises if tables stand side by side, since all would be given the first one's times."""
    stamp, names = clock.parts.get("stamp", ""), list(sample)
    first = re.sub(r" \(\d+\)$", "", stamp)
    second = f"{first} (2)"
    if {first, second} <= sample.keys() and names.index(second) > names.index(first) + 1:
        pairs = [pair for pair in zip(sample[first], sample[second], strict=True) if all(pair)]
        if any(one != other and dates.is_date(other) for one, other in pairs):
            raise InputError(
                f"two columns named {first!r} hold different times; save each table on its own",
                code="two_time_columns",
                advice="or read all at one's times with {choices}",
                setting="time_column",
                choices=[first, second],
            )


def _merit(clock: Clock, sample: Sample) -> tuple[bool, ...]:
    """Ranks a clock. The best moves, is about the measurement, and needs no zone."""
    name = next(iter(clock.parts.values()))
    cells = {name: pl.Series(sample[name][:50], dtype=pl.String) for name in clock.parts.values()}
    written, offset = clock.model_copy(update={"order": "dmy"}).read(cells)
    return (
        not TOLD_EVENT.search(name),
        not _OTHER_EVENT.search(name),
        any(column.n_unique() > 1 for column in cells.values()),
        bool((written.fill_null(1) % times.DAY != 0).any()),
        offset.count() > 0 or stated_zone(name) is not None,
        written.drop_nulls().n_unique() == len(written),
        bool(TIME_NAME.search(name)),
    )


class _Finder:
    """Finds the sets of columns that could be a clock."""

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
            elif self.has_six_digits(name):
                parts = self._dated({"stamp": name})
                # Without a time of day, 201206 may as well be a month.
                if len(parts) > 1 or SIX_DIGITS.search(name):
                    found.append(parts)
        return found

    def has_six_digits(self, name: str) -> bool:
        """Tells whether a column has dates such as 061324.

        Five digits are a spreadsheet's day number, unless the heading says otherwise.
        """
        if SIX_DIGITS.search(name):
            return self._mostly(name, re.compile(r"\d{5,6}").fullmatch)
        is_date = self.named_by_user or re.search("date|datum|fecha", name, re.I)
        return bool(is_date) and self._mostly(name, _SHORT_DATE.fullmatch)

    def counts(self) -> list[dict[Part, str]]:
        found: list[dict[Part, str]] = []
        for name in filter(self._may_be_time, self.columns):
            if origins(name) and self._mostly(name, numbers.is_number):
                found.append({"since": name})
            elif self._mostly(name, EPOCH.fullmatch) and not self._mostly(name, _is_compact_date):
                found.append({"epoch": name})
            elif self._within(name, 20_000, 70_000) and re.search("date|time|serial", name, re.I):
                whole_days = all(cell.isdigit() for cell in self.columns[name])
                if ("date" in name.lower() or not whole_days) and not SIX_DIGITS.search(name):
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

    def days_of_year(self) -> list[dict[Part, str]]:
        """Finds days of the year, or months and days, that stand without a year."""
        parts: dict[Part, str] = {}
        if self._take(parts, "month", 1, 12) and self._take(parts, "day", 1, 31):
            return [self._dated(parts)]
        names = [name for name in self.columns if _DAY_OF_YEAR.fullmatch(name)]
        return [self._counted_from(name) for name in names if self._within(name, 1, 367)]

    def _counted_from(self, days: str) -> dict[Part, str]:
        are_whole = all(cell.isdigit() for cell in self.columns[days])
        return self._dated({"day_of_year": days}) if are_whole else {"day_of_year": days}

    def time_of_day(self, parts: dict[Part, str]) -> list[dict[Part, str]]:
        free = [name for name in self.columns if name not in parts.values()]
        clocks = [name for name in free if self._mostly(name, dates.is_clock)]
        if clocks:
            name = max(clocks, key=lambda name: bool(TIME_NAME.search(name)))
            return [self._with_extras(parts | {"clock": name})]
        for name in self.columns if parts else ():
            if name not in parts.values() and (part := self._numeric_time(name)):
                parts = parts | {part: name}
                if part == "hour" and self._take(parts, "minute", 0, 59):
                    self._take(parts, "second", 0, 61)
                return [self._with_extras(parts)]
        return []

    def _numeric_time(self, name: str) -> Part | None:
        """Returns the part of a time of day that a column holds, by its name and digits."""
        if not re.fullmatch(rf"#?({_TIME_OF_DAY})( ?[(\[,].*)?", name, re.I) or not self._within(
            name, 0, 240000
        ):
            return None
        cells = self.columns[name]
        if all(cell.isdigit() for cell in cells):
            longest = max(map(len, cells))
            hours = (
                longest <= 2
                and self._within(name, 0, 24)
                and not re.search("mm|mn|min", name, re.I)
            )
            return "hour" if hours else "hhmm" if longest <= 4 else "hhmmss"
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
        for name in (name for name in self.columns if name not in parts.values()):
            if self._mostly(name, lambda cell: cell.upper() in ("AM", "PM")):
                parts["half"] = name
            elif re.search(r"^tz|zone|offset", name, re.I) and self._mostly(name, _is_offset):
                # Of several, the one that follows the time is its own.
                names = [*self.columns]
                time = max(names.index(key) for part, key in parts.items() if part != "zone")
                if "zone" not in parts or names.index(parts["zone"]) < time:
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
