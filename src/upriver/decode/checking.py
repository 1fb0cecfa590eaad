"""Checks what a table gave before it is accepted, and asks if it looks like a misreading.

`Findings` are counted as the rows go by, and kept with the stream. They come out the same however
it was cut into pieces, so a file that grew is judged as the whole file is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from upriver.decode import identities
from upriver.decode.decoder import Block, Rejects
from upriver.decode.grouping import Grouping
from upriver.decode.identities import IDENTITY, PLACE, several_devices
from upriver.decode.outlying import Spread, refuse_codes
from upriver.decode.overlaps import Placed, refuse_overlaps
from upriver.decode.placing import Times
from upriver.decode.row_order import RowOrder
from upriver.decode.table.dates import NEAR_FUTURE_YEAR
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails, InputError, details_of
from upriver.model.times import DAY, format_written, parse_written
from upriver.model.wording import plural

OTHER_NAMES = "a heading of another table"
NO_READABLE_TIME = "no readable time"
_NAME_LATER_COLUMNS = "if the columns changed, name all of the later rows' with {later_columns}"

FEWEST_ROWS = 3  # Fewer skipped rows are only reported.
_MANY_ROWS = 10
_MOST_GROUPINGS = 8  # A long table's first few channels show as much as all.
_FAR_FUTURE = parse_written("2050-1-1")[0]
_NEAR_FUTURE, _YEAR = parse_written(f"{NEAR_FUTURE_YEAR}-1-1")[0], 366 * DAY
MOST_SINGLE_READINGS = 500
_CELLS_COMPARED = 2**21  # Of a larger file, the rows at some of its times are compared.


@dataclass
class Findings:
    """What is counted of a table's result. The fields' names are stored."""

    rows: int = 0
    has_readings: bool = False
    lost: dict[str, tuple[int, int]] = field(default_factory=dict)  # by cause: rows, the first
    mendable: list[str] = field(default_factory=list)  # those causes that other names would end
    revisits: int = 0  # rows whose time lies within those of the rows before them
    periods: dict[str, tuple[int, int]] = field(default_factory=dict)  # of each sequence of rows
    channels: dict[str, Spread] = field(default_factory=dict)
    # For each column that names devices, by its sequence and its name with a tab between.
    devices: dict[str, identities.NamedPeriods] = field(default_factory=dict)
    order: dict[str, Any] = field(default_factory=dict)  # the fields of a `RowOrder`
    # By sequence, the fields of a `Grouping`, or nothing once no column can name its series.
    groupings: dict[str, dict[str, Any]] = field(default_factory=dict)
    lines: tuple[int, int] | None = None  # of the first and the last row
    other_names: list[int] = field(default_factory=list)  # the first lines that head other tables
    future_rows: int = 0
    starts_in_future: bool = False
    has_serial: bool = False  # Its header names an instrument, which may well be moved.

    def __post_init__(self) -> None:
        self.lost, self.periods = dict(self.lost), dict(self.periods)
        self.devices, self.groupings = dict(self.devices), dict(self.groupings)
        self.channels = {name: Spread(*spread) for name, spread in self.channels.items()}

    def add_block(self, block: Block, times: Times, arrival: int) -> None:
        self.rows += len(times)
        first, last = self.periods.get(block.sequence, (int(times[0]) + 1, int(times[0]) - 1))
        if times[0] <= last or (times[1:] <= times[:-1]).any():
            earliest = np.minimum.accumulate(np.concatenate([[first], times[:-1]]))
            latest = np.maximum.accumulate(np.concatenate([[last], times[:-1]]))
            self.revisits += int(((times >= earliest) & (times <= latest)).sum())
        self.periods[block.sequence] = (min(first, int(times.min())), max(last, int(times.max())))
        for column in block.columns:
            self.has_readings = self.has_readings or column.present is None or column.present.any()
            self.has_serial = self.has_serial or bool(column.serial)
            spread = self.channels.get(column.channel) or Spread()
            self.channels[column.channel] = spread.with_values(column.value, block.suspected_codes)
            if block.device is None and _may_name_devices(column.channel):
                key = f"{block.sequence}\t{column.channel}"
                self.devices[key] = identities.with_names(self.devices.get(key, {}), column, times)
        future = max(arrival + _YEAR, _NEAR_FUTURE) if block.has_short_years else _FAR_FUTURE
        if self.periods[block.sequence][1] >= future:
            self.future_rows += int((times >= future).sum())
            self.starts_in_future |= self.rows == len(times) and bool(times[0] >= future)
        ends = [block.position[0], block.position[-1], *(self.lines or ())]
        self.lines = (min(ends), max(ends))
        if not block.sequence:
            order = RowOrder(**self.order)
            order.add(block)
            self.order = vars(order)
        if block.device is None:
            self._add_grouping(block, times)

    def _add_grouping(self, block: Block, times: Times) -> None:
        if block.sequence in self.groupings:
            grouping = Grouping(**self.groupings[block.sequence])
        elif len(self.groupings) < _MOST_GROUPINGS:
            grouping = Grouping.starting_with(block, times)
        else:
            return
        if grouping.columns:
            grouping.add(block, times)
        self.groupings[block.sequence] = vars(grouping) if grouping.columns else {}

    def add_rejects(self, rejects: Rejects) -> None:
        if rejects.cause == OTHER_NAMES:
            self.other_names = sorted({*self.other_names, *rejects.positions})[:_MANY_ROWS]
        if rejects.are_lost_rows:
            details = details_of(rejects.cause)
            if details.setting == "later_columns" and details.cause not in self.mendable:
                self.mendable = [*self.mendable, details.cause]
            cause = details.cause if details.cause in self.mendable else rejects.cause
            count, first = self.lost.get(cause, (0, rejects.positions[0]))
            self.lost[cause] = (
                count + len(rejects.positions),
                min(first, *rejects.positions),
            )


def check(
    findings: Findings,
    settings: FormatSettings,
    is_known_code: Callable[[str, float], bool],
    read_again: Callable[[], Placed],
) -> None:
    """Raises the first question about a table's result that the settings do not answer."""
    if not settings.accepts("skipped_rows"):
        _refuse_lost_rows(findings)
    if not settings.accepts("second_table"):
        _refuse_second_table(findings)
    order = RowOrder(**findings.order)
    if not settings.accepts("shared_times"):
        order.refuse_restarts()
        for key, periods in sorted(findings.devices.items()):
            column = key.partition("\t")[2]
            overlap = IDENTITY.fullmatch(column) and identities.overlap(periods)
            if overlap or (not findings.has_serial and identities.are_places(column, periods)):
                raise several_devices(column, periods)
    if not (settings.accepts("times_go_back") or settings.accepts("shared_times")):
        order.refuse_patterns(findings.revisits)
    if not settings.accepts("shared_times") and _may_hold_several_series(findings):
        refuse_overlaps(read_again(), _cells(findings) // _CELLS_COMPARED + 1, settings)
    if not (settings.accepts("shared_times") or settings.device_column):
        _refuse_grouped_series(findings)
    if not (findings.has_readings or settings.accepts("nothing_read")):
        raise nothing_read("nothing could be read: the table has times, but no values")
    if not settings.accepts("single_readings"):
        _refuse_single_readings(findings)
    if not settings.accepts("outlying_constant"):
        refuse_codes(findings.channels, is_known_code)
    is_future = findings.future_rows >= FEWEST_ROWS or findings.starts_in_future
    if is_future and not settings.accepts("future_times"):
        _refuse_future(findings)


def _refuse_grouped_series(findings: Findings) -> None:
    if len(findings.channels) < 2:  # Names alone are no series.
        return
    for _, fields in sorted(findings.groupings.items()):
        Grouping(**fields).refuse_series(may_move=findings.has_serial)


def _cells(findings: Findings) -> int:
    return findings.rows * len(findings.channels) // len(findings.periods)


def _may_hold_several_series(findings: Findings) -> bool:
    """Tells whether enough rows return to earlier times for the table to be read again.

    Fewer will do if a column of words could name the series, and reading again is cheap.
    """
    if findings.revisits > max(findings.rows / 10, 1):
        return True
    if findings.revisits < max(findings.rows / 100, _MANY_ROWS):
        return False
    has_words = any(spread.least is None for spread in findings.channels.values())
    return has_words and _cells(findings) < _CELLS_COMPARED


def _may_name_devices(column: str) -> bool:
    return bool(IDENTITY.fullmatch(column) or PLACE.fullmatch(column))


@cache
def other_width(width: int) -> str:
    """Returns the cause for a row that does not fit a header of this width."""
    return ErrorDetails(
        f"not the {width} cells that the header has",
        "other_width",
        advice=_NAME_LATER_COLUMNS,
        setting="later_columns",
    ).message()


def nothing_read(cause: str, line: int | None = None) -> InputError:
    return InputError(
        cause,
        line=line,
        code="nothing_read",
        advice="a dry run shows the layout, and each part of it can be given; to keep the file "
        "without readings, give {choices}",
        setting="accept",
        choices=["nothing_read"],
    )


def _refuse_lost_rows(findings: Findings) -> None:
    lost = sum(count for count, _ in findings.lost.values())
    are_most = lost > findings.rows and lost >= FEWEST_ROWS
    are_many = lost > findings.rows / 9 and lost >= _MANY_ROWS
    if not findings.rows or not (are_most or are_many):
        return
    cause, (_, line) = max(sorted(findings.lost.items()), key=lambda entry: entry[1][0])
    message = f"{lost:,} of {lost + findings.rows:,} rows would be skipped, most for this: {cause}"
    if cause in findings.mendable:
        raise InputError(
            message,
            line=line,
            code="skipped_rows",
            advice=_NAME_LATER_COLUMNS + "; if not, say where the table is with {header_rows} and "
            "{columns}, or skip those rows with {accept:skipped_rows}",
            setting="later_columns",
        )
    raise InputError(
        message,
        line=line,
        code="skipped_rows",
        advice="say how the times are written with {time_format}, or skip them with {choices}"
        if cause == NO_READABLE_TIME
        else "say where the table is with {header_rows} and {columns}, or skip them with {choices}",
        setting="accept",
        choices=["skipped_rows"],
    )


def _refuse_second_table(findings: Findings) -> None:
    first, last = findings.lines or (0, 0)
    for line in (line for line in findings.other_names if first < line < last):
        raise InputError(
            "this line seems to head another table, whose rows would get the first one's names",
            line=line,
            code="second_table",
            advice="save each table on its own, or if it is all one, give {choices}",
            setting="accept",
            choices=["second_table"],
        )


def _refuse_future(findings: Findings) -> None:
    last = format_written(max(last for _, last in findings.periods.values()))[:10]
    raise InputError(
        f"{plural(findings.future_rows, 'row')} would be dated far in the future, up to {last}",
        code="future_times",
        advice="for years of two digits, give the earliest date with {start}; otherwise say how "
        "the times are written with {time_format}, or keep them with {choices}",
        setting="accept",
        choices=["future_times"],
    )


def _refuse_single_readings(findings: Findings) -> None:
    counts = [spread.readings for spread in findings.channels.values()]
    single = counts.count(1)
    if single >= MOST_SINGLE_READINGS and 2 * single > len(counts):
        raise InputError(
            f"{plural(single, 'channel')} would have one reading each",
            code="single_readings",
            advice="say where the rows are with {header_rows}, {channel_column} or in JSON "
            "{rows_path}, or keep these channels with {choices}",
            setting="accept",
            choices=["single_readings"],
        )
