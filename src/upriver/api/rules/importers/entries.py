"""What importers share: the entries they produce, and reading a log as a table."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from upriver.correct.kinds import parse_rule
from upriver.correct.ratings.shift import DISCHARGE
from upriver.correct.visit import VisitRule
from upriver.decode.placing import NO_ZONE
from upriver.decode.table import dates, numbers
from upriver.decode.table.dates import DateOrder
from upriver.decode.table.rows import row_length, split_line
from upriver.decode.table.sniffing import find_header, likely_decimal
from upriver.model import times
from upriver.model.errors import InputError, nearest
from upriver.model.rules import Rule

RuleKeys = dict[str, Any]


@dataclass
class Context:
    """What the user said, and what the workspace knows of the device."""

    device: str | None
    channels: list[str]  # in the order of the logger's columns
    current_name: Callable[[str], str]
    zone_of: Callable[[str], str | None]
    channels_of: Callable[[str], list[str]]
    interval_of: Callable[[str], int | None]
    channel: str | None = None
    settle: Mapping[str, int] = field(default_factory=dict)
    date_order: DateOrder | None = None
    derives: str = DISCHARGE
    extend: bool = False
    # Gives the id of a shift that is in force at a time, and began no earlier than another.
    shift_at: Callable[[int, int], int | None] = lambda _time, _since: None
    # Gives the name and the unit of the channel that a device and a name mean, or raises.
    find_channel: Callable[[str, str], tuple[str, str | None]] = lambda _, name: (name, None)
    sites: Collection[str] = ()
    find_device: Callable[[str], str] = lambda name: name
    # Raises if a visit's readings contradict the record, and gives any warnings.
    check_visit: Callable[[VisitRule], list[str]] = lambda _: []

    def the_device(self) -> str:
        """Returns the device, or raises if none was named."""
        if self.device is None:
            raise InputError(
                "no device is named",
                code="no_device",
                advice="say which device this is about with {device}",
                setting="device",
            )
        return self.device

    def rating_keys(self) -> RuleKeys:
        """Returns the keys of a rating that its file cannot give."""
        device = self.the_device()
        if self.channel is None:
            raise InputError(
                "a rating needs the channel that holds the stage",
                code="no_channel",
                advice="give it with {channel}",
                setting="channel",
                choices=self.channels,
            )
        keys = {"kind": "rating", "device": device, "channel": self.derives}
        return keys | {"stage": self.resolve(self.channel), "extend": self.extend}

    def resolve(self, name: str) -> str:
        """Returns the current name of the channel that a log names, or raises."""
        if not self.channels:
            raise InputError(f"{self.the_device()} has no readings yet; ingest its files first")
        current = self.current_name(name)
        close = [known for known in self.channels if known.casefold() == current.casefold()]
        if current not in self.channels and len(close) != 1:
            raise InputError(f"{self.device} has no column {name!r}{nearest(name, self.channels)}")
        return current if current in self.channels else close[0]


@dataclass
class Entry:
    """The rules that one entry of a log gives, or why it gives none.

    Rules beside a problem are a stand-in, for as long as no earlier version of the entry has any.
    """

    line: int | None
    rules: list[Rule] = field(default_factory=list)
    problem: str | None = None
    # For a file that tells only of the present: which imported rules it replaces. The rest stay.
    supersedes: Callable[[Rule], bool] | None = None
    warnings: list[str] = field(default_factory=list)


def attempt(
    line: int | None, translate: Callable[[], Iterable[RuleKeys]], zone: str | None = None
) -> Entry:
    """Translates one entry. If that fails, the entry holds the problem, and the rest go on."""
    try:
        bodies = ({key: v for key, v in keys.items() if v is not None} for keys in translate())
        return Entry(line, [parse_rule(body, zone) for body in bodies])
    except InputError as error:
        return Entry(line, problem=replace(error.details, file=None, line=None).message())


def heading(name: str) -> str:
    """Returns a column's name in lower case, with underscores between its words."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


@dataclass
class LogTable:
    """A log as a table of text, with the title lines above it."""

    titles: list[str]
    separator: str
    names: list[str]
    rows: dict[int, list[str]]  # by line
    headings: list[str] = field(default_factory=list)  # the names as they were written

    def cell(self, line: int, *names: str) -> str | None:
        """Returns a row's cell in the first of these columns, or None if blank, NA or NULL."""
        cells = dict(zip(self.names, self.rows[line], strict=False))
        if self.names[-1].startswith("note"):  # Notes are free text, with separators in them.
            cells[self.names[-1]] = f"{self.separator} ".join(
                filter(None, self.rows[line][len(self.names) - 1 :])
            )
        text = next((cells[name] for name in names if name in cells), "")
        return None if text.upper() in ("", "NA", "N/A", "NULL", "NONE") else text

    def number(self, line: int, name: str) -> float | None:
        if (text := self.cell(line, name)) is None:
            return None
        decimal = likely_decimal([text], doubt_counts=self.separator == ";")
        value = numbers.read_number(text, decimal)
        if value is None:  # Points may group the digits of a whole number.
            value = numbers.read_number(text, ",")
        if value is None:
            raise InputError(f"{name} is {text!r}, which is not a number")
        return value

    def entries(self, translate: Callable[[int], Iterable[RuleKeys]]) -> list[Entry]:
        return [attempt(line, partial(translate, line)) for line in self.rows]

    def clock(self, names: Sequence[str], order: DateOrder | None) -> "LogClock":
        """Reads the times in some columns, which share one order of day and month."""
        cells = pl.Series(
            [self.cell(line, n) for line in self.rows for n in names], dtype=pl.String
        )
        orders = dates.possible_orders([cells])
        if order is None and len(orders) > 1:
            raise dates.ambiguous_order("the dates", orders)
        stamps = dates.read_stamps(cells, order or next(iter(orders), None), None)
        return LogClock(self, dict(zip(cells, stamps.rows(), strict=True)))


@dataclass
class LogClock:
    """The times in a log's cells, as written."""

    table: LogTable
    stamps: dict[str, tuple[int | None, int | None]]

    def time(self, line: int, name: str, zone: str | None, *, included: bool = False) -> int | None:
        """Returns a cell's time in UTC. With `included`, a bare date means the end of its day."""
        if (text := self.table.cell(line, name)) is None:
            return None
        written, offset = self.stamps[text]
        if written is None:
            raise InputError(f"{name} is {text!r}, which is not a time")
        if offset is None and zone is None:
            raise InputError(
                f"{text} has no zone",
                code=NO_ZONE,
                advice="the device has no one zone, so give {timezone}",
                setting="timezone",
            )
        has_clock = ":" in text or written % times.DAY
        typed = times.format_written(written)[: None if has_clock else 10]
        zone = zone if offset is None else times.offset_name(offset)
        return times.parse_time(typed, zone, end_of_day=included)


def typed(time: int | None) -> str | None:
    """Returns a time as a rule spells it."""
    return None if time is None else times.format_time(time)


def find_table(
    text: str, required: Collection[str], name_of: Callable[[str], str] = heading
) -> LogTable | None:
    """Returns the table whose header has these names, in any case and with any separator."""
    lines = [
        line.strip().strip("|") if line.lstrip().startswith("|") else line
        for line in text.split("\n")
    ]
    found = find_header(lines[:100], lambda cells: {*required} <= {*map(name_of, cells)})
    if found is None:
        return None
    index, separator, cells = found
    names = [name_of(cell) for cell in cells]
    while not names[-1]:
        names.pop()
    above = (cell for title in lines[:index] for cell in split_line(title, separator))
    rows = _rows(lines, index + 1, separator, len(names))
    return LogTable(list(filter(None, above)), separator, names, rows, cells)


def _rows(lines: list[str], index: int, separator: str, width: int) -> dict[int, list[str]]:
    rows = {}
    while index < len(lines):
        length = row_length(dict(enumerate(lines[index : index + 20])).get, separator, width) or 1
        line = "\n".join(lines[index : index + length])
        if re.search(r"\w", line) and not line.startswith("#"):
            rows[index + 1] = split_line(line, separator)
        index += length
    return rows
