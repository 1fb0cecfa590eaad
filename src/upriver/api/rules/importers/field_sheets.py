"""Reads a sheet that people fill in by hand: its headings, units, numbers, times and channels."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from upriver.api.rules.importers.entries import Context, LogClock, LogTable, find_table, heading
from upriver.correct.visit_steps import unit_fault
from upriver.decode.table import dates, numbers
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.units import convert_numbers, converts, is_same_unit

_MONITOR = r"(?:(?:monitor|sonde|sensor)_)?(?:reading_)?(?:{})(?:_reading|_value)?"
_METER = r"(?:ref|reference|(?:field|reference|ref)_meter)_(?:{})(?:_clean(?:ing)?)?"
# What else each column may be called, in lower case with underscores.
_OTHER_NAMES = {
    "channel": r"parameter|variable",
    "notes": r"note|comments?|remarks|reason",
    "timezone": r"(time_)?zone",
    "time": r"date_?time|timestamp",
    "start": r"start_time|time_(in|start|started)|started|arrival(_time)?|arrived",
    "end": r"end_time|time_(out|end|ended)|ended|finish(ed|_time)?|departure(_time)?|departed",
    "unit": "units",
    "site": r"station|(site|station)_(name|id|code)",
    "dirty": _MONITOR.format(r"dirty|fouled|(before|pre)_?clean(ing)?"),
    "clean": _MONITOR.format(r"clean(ed)?|(after|post)_?clean(ing)?"),
    "reference_before": _METER.format("before|pre"),
    "reference_after": _METER.format("after|post"),
}
_STANDARD = re.compile(r"(reading_in_)?(?:(standard|std)|reading)(_\d+)?(_reading|_value)?")
_COMMON = ("channel", "device", "site", "date", "timezone", "unit", "notes")
_BLANK = ("", "na", "n/a", "n.a.", "nan", "null", "none", "-", "--", "\u2013", "—")
_WITH_REMARK = re.compile(r"(.*?)\s*(?:[(\[](.*)[)\]]|, (.*))", re.S)
# What a heading of times may hold that is meant as a zone, unlike "local" or "dd/mm/yyyy".
_ZONE = re.compile(r"Z|[A-Z]{2,4}T|(?i:utc|gmt).*|[+-][\d:]+|(?!Month|Year)[A-Z][a-z]{3,}/.+")
_CLOCK_WITHOUT_COLON = re.compile(r"(?!0\.)([01]?\d|2[0-3])[.h]?([0-5]\d)(?: ?hrs?|\.0)?")
_CLOCK_OF_STAMP = re.compile(r"[T ,]+\d{1,2}:\d\d.*")
_OFFSET_OF_STAMP = re.compile(r":\d\d ?(Z|UTC|[+-]\d\d:?\d\d)$")
_SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # a spreadsheet's count of days, 1954 to 2091
_PART_OF_DAY = re.compile(r"0[.,]\d+")
_DAY_0 = datetime(1899, 12, 30)


class Cell(NamedTuple):
    """A cell's text, and what stands in brackets in its heading: a unit, or a zone."""

    text: str
    remark: str | None = None


class Measure(NamedTuple):
    """A number from a sheet."""

    value: float
    unit: str | None


Row = dict[str, Cell]  # by column, without the blank cells


def column_of(title: str) -> str:
    """Returns the column that a heading means: `Standard 1 (µS/cm)` is `standard_1`."""
    match = _WITH_REMARK.fullmatch(title)
    name = re.sub(r"(?<=[a-z])(?=\d)", "_", heading(match[1] if match else title))
    if numbered := _STANDARD.fullmatch(name):
        before, standard, number, after = numbered.groups()
        is_standard = standard and not before and after != "_reading"
        return f"{'standard' if is_standard else 'reading'}{number or '_1'}"
    usual = (usual for usual, others in _OTHER_NAMES.items() if re.fullmatch(others, name))
    return next(usual, name)


def remark_of(title: str) -> str | None:
    match = _WITH_REMARK.fullmatch(title)
    return (match[2] or match[3] or "").strip() or None if match else None


def find_sheet(
    text: str,
    context: Context,
    required: Collection[str],
    time_columns: Collection[str],
    is_numeric: Callable[[str], object],
) -> "FieldSheet | None":
    """Returns the sheet that has the required columns, if the text is one."""
    table = find_table(text, required, column_of)
    return FieldSheet(table, context, required, time_columns, is_numeric) if table else None


class FieldSheet:
    """A sheet's rows by line. Whatever is wrong with one is raised only when that row is read."""

    def __init__(
        self,
        table: LogTable,
        context: Context,
        required: Collection[str],
        time_columns: Collection[str],
        is_numeric: Callable[[str], object],
    ) -> None:
        self._context, self._separator = context, table.separator
        self._time_columns, self._is_numeric = time_columns, is_numeric
        self.rows: dict[int, Row] = {}
        self._overlong: set[int] = set()
        names, remarks = self._columns(table.headings)
        for line, cells in table.rows.items():
            if {*required} <= {*map(column_of, cells)}:  # The next sheet of a workbook begins.
                names, remarks = self._columns(cells)
                continue
            named = zip(names, self._fitted(line, cells, names), remarks, strict=False)
            row = {n: Cell(it, remark) for n, it, remark in named if it.casefold() not in _BLANK}
            if self._holds_units(row):
                above = zip(names, remarks, strict=False)
                remarks = [row[n].text.strip("()[]") if n in row else old for n, old in above]
            elif row:
                self.rows[line] = row | self._with_colons(row)

    def text(self, line: int, column: str) -> str | None:
        return self.rows[line][column].text if column in self.rows[line] else None

    def unread_numbers(self) -> Iterator[str]:
        """Warns of each column that has numbers and is not read, as after a slip in its heading."""
        for name in self.unread_columns():
            yield f"the column {name!r} has numbers, but is none of those that are read"

    def unread_columns(self) -> list[str]:
        """Lists the columns that have numbers and are not read."""
        known = {*_COMMON, *self._time_columns, *(f"{n}_date" for n in self._time_columns)}
        cells = (pair for row in self.rows.values() for pair in row.items())
        with_numbers = dict.fromkeys(name for name, cell in cells if numbers.is_number(cell.text))
        return [name for name in with_numbers if name not in known and not self._is_numeric(name)]

    def device(self, line: int) -> str:
        """Returns the device that a row is about."""
        given, named = self._context.device, self._named(line, "device")
        # A sheet of one site may call it anything, or be given to the instrument that stood there.
        are_sites = {given, *self._sites} <= {*self._context.sites}
        if not named and (not given or len(self._sites) > 1 or are_sites):
            named = self._named(line, "site")
        if given and named and named != given:
            raise InputError(
                f"it is for {named}",
                code="other_device",
                advice="leave out {device} to import every device's",
            )
        return named or self._context.the_device()

    def channel(self, line: int) -> tuple[str, str | None]:
        """Returns the name and the unit of the channel that a row is about."""
        if not (name := self.text(line, "channel") or self._context.channel):
            raise InputError("the row names no channel")
        return self._context.find_channel(self.device(line), name)

    def time(self, line: int, column: str, *, included: bool = False) -> int | None:
        """Returns a cell's time in UTC. With `included`, a bare date means the end of its day."""
        if column not in self.rows[line]:
            return None
        if dates.is_clock(text := self._clock.table.cell(line, column) or ""):
            raise InputError(f"{column} is {text!r}, which has no date")
        return self._clock.time(line, column, self._zone(line, column), included=included)

    def measures(self, line: int, unit: str | None) -> tuple[dict[str, float], str | None]:
        """Returns a row's numbers by column, all in one unit, and that unit if the sheet says it.

        `unit` is the channel's, to which they must convert.
        """
        if line in self._overlong:
            raise InputError("the row has more cells than the header; is there a stray separator?")
        found = {n: self._measure(line, n, unit) for n in self.rows[line] if self._is_numeric(n)}
        stated = next((each.unit for each in found.values() if each.unit), None)
        values = {}
        for name, (value, own) in found.items():
            if fault := unit_fault(own, unit):
                raise InputError(f"{name}: {fault}")
            if own and stated and not converts(own, stated):
                raise InputError(f"{name} is in {own}, but the row's other numbers are in {stated}")
            if stated and not own and not is_same_unit(unit or stated, stated):
                raise InputError(
                    f"{name} has no unit, while the row's other numbers are in {stated}"
                )
            values[name] = _converted(value, own, stated) if own and stated else value
        return values, stated

    def _columns(self, titles: list[str]) -> tuple[list[str], list[str | None]]:
        names = [column_of(title) for title in titles]
        while not names[-1]:
            names.pop()
        for name, count in Counter(names).items():
            if count > 1 and (self._is_numeric(name) or name in (*self._time_columns, "channel")):
                raise InputError(f"{count} columns are headed {name!r}")
        return names, [*map(remark_of, titles)]

    def _fitted(self, line: int, cells: list[str], names: list[str]) -> list[str]:
        """Returns a cell for each column. Notes at the end of a row may hold separators."""
        last = len(names) - 1
        if not any(cells[last + 1 :]):
            return cells
        if names[last] != "notes" or not cells[last] or numbers.is_number(cells[last]):
            self._overlong.add(line)
        return [*cells[:last], f"{self._separator} ".join(filter(None, cells[last:]))]

    def _holds_units(self, row: Row) -> bool:
        """Tells whether a row is the second line of a header."""
        has_words = any(self._is_numeric(name) for name in row)
        has_digits = any(re.match(r"[-+]?\d", cell.text) for cell in row.values())
        return has_words and not has_digits and "channel" not in row

    def _with_colons(self, row: Row) -> Row:
        """Returns a row's times of day such as 0930 and 9.30, written with a colon."""
        return {
            name: cell._replace(text=f"{clock[1]}:{clock[2]}")
            for name, cell in row.items()
            if name in self._time_columns and name != "date"
            if (clock := _CLOCK_WITHOUT_COLON.fullmatch(cell.text)) and self._day(row, name)
        }

    def _day(self, row: Row, column: str) -> str | None:
        """Returns the cell from which a time of day in a column takes its date."""
        sources = (f"{column}_date", "date", "start_date", "start")
        return next((row[name].text for name in sources if name in row and name != column), None)

    def _named(self, line: int, column: str) -> str | None:
        return (name := self.text(line, column)) and self._context.find_device(name)

    @cached_property
    def _sites(self) -> set[str | None]:
        return {self._named(line, "site") for line in self.rows} - {None}

    @cached_property
    def _clock(self) -> LogClock:
        names = [*self._time_columns]
        rows = {line: [self._stamp(line, name) for name in names] for line in self.rows}
        return LogTable([], self._separator, names, rows).clock(names, self._context.date_order)

    def _stamp(self, line: int, column: str) -> str:
        """Returns a time's text. A time of day takes its date from another column."""
        text = self.text(line, column) or ""
        dated = self._day(self.rows[line], column) or ""
        if _SERIAL.fullmatch(dated) and _PART_OF_DAY.fullmatch(text):
            text = dated[:5] + text[1:]
        text, dated = _spelt_out(text), _spelt_out(dated)
        if not (dated and dates.is_clock(text)) or dates.is_clock(dated):
            return text
        offset = None if _OFFSET_OF_STAMP.search(text) else _OFFSET_OF_STAMP.search(dated)
        return f"{_CLOCK_OF_STAMP.sub('', dated)} {text}{offset[1] if offset else ''}"

    def _zone(self, line: int, column: str) -> str | None:
        if own := self.text(line, "timezone"):
            return times.zone_name(own)
        row = self.rows[line]
        # People often write the zone over only the first column of times.
        for name in (column, *self._time_columns, "date"):
            remark = row[name].remark if name in row else None
            if remark and _ZONE.fullmatch(remark):
                return times.zone_name(remark)
        return self._context.zone_of(self.device(line))

    def _measure(self, line: int, column: str, unit: str | None) -> Measure:
        text, remark = self.rows[line][column]
        beside = numbers.unit_beside(text)
        if not (beside and unit and converts(beside, unit)):  # The o in 48o is a slip, and no unit.
            beside = None
        digits = text.removesuffix(beside or "").strip()
        value = numbers.read_number(digits, self._decimal(column, digits))
        if value is None or not math.isfinite(value):
            raise InputError(f"{column} is {text!r}, which is not a number")
        return Measure(value, beside or self.text(line, "unit") or remark)

    def _decimal(self, column: str, text: str) -> str:
        """Returns a cell's decimal mark. For one such as 1.413, the rest of the sheet must tell."""
        if not _is_doubtful(text):
            return max(numbers.decimal_marks(text), default=".")
        own = "," if "," in text else "."
        usual = "," if self._separator == ";" else "."
        shown = self._decimal_marks
        if shown == {own} or (own == usual and len(shown) != 1):
            return own
        if shown == {usual} or (self._separator == "," and not shown):
            return usual
        whole = re.sub(r"[.,]", "", text)
        raise InputError(
            f"{column} is {text!r}, which may be a decimal or a thousands mark; "
            f"write {whole} or {text}0"
        )

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some number in the sheet can only have as its decimal mark."""
        cells = (c for row in self.rows.values() for n, c in row.items() if self._is_numeric(n))
        texts = (cell.text for cell in cells if {*cell.text} & {".", ","})
        fits = (numbers.decimal_marks(text) for text in texts if not _is_doubtful(text))
        return {max(marks) for marks in fits if marks}


def _spelt_out(text: str) -> str:
    """Writes a spreadsheet's count of days as a time, unless rounding has blurred the minute."""
    if not (serial := _SERIAL.fullmatch(text)):
        return text
    time = _DAY_0 + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if not serial[1]:
        return f"{time:%Y-%m-%d}"
    is_exact = len(serial[1]) > 5 or not time.second  # Five decimals tell the second.
    return f"{time:%Y-%m-%d %H:%M:%S}" if is_exact else text


def _is_doubtful(text: str) -> bool:
    """Tells whether a cell is one number with a decimal point, and another with a decimal comma."""
    point, comma = (numbers.read_number(text, mark) for mark in ".,")
    return point is not None and comma is not None and abs(point - comma) > 0


def _converted(value: float, unit: str, target: str) -> float:
    return float(convert_numbers(np.array([value]), unit, target)[0])
