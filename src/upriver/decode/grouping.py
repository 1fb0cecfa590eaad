"""Notices that a table holds one series after another, whatever the column that names them is.

Such rows are in order of that column first, so their times begin again just where it changes.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from upriver.decode.decoder import Block, Column
from upriver.decode.identities import LATITUDE, names_in, several_devices
from upriver.decode.placing import Times
from upriver.decode.table import dates
from upriver.decode.table.time_names import PART_NAMES, TIME_NAME
from upriver.decode.table.unexplained import REMARK
from upriver.model.times import DAY

_SHORTEST_RUN = 3  # rows. A number that changes sooner is a measurement.
_MOST_OTHER_CHANGES = 200
_CODE = re.compile(r"[A-Z]{1,4}[-_]?[0-9]{3,}[A-Z]?")
_NUMERIC_ID = re.compile(r"(?!.?999)[0-9]{3,}")  # Nines stand for a missing value.
_OF_CODES = re.compile(r"^(code?|c[oó]digo|kode?|id|wmo|usaf)$", re.I)
_REPLACEABLE = re.compile(
    r"seri|s/?n$|logger|device|sensor|probe|sonde|instrum|model|deploy|file|firmware|version|prog",
    re.I,
)
_OF_THE_CALENDAR = re.compile("|".join([*PART_NAMES.values(), "week", "season", "quarter"]), re.I)


class ColumnRuns(NamedTuple):
    """Where a column's cell has changed so far."""

    first: str
    last: str
    is_text: bool
    changes: int = 0
    at_restarts: int = 0
    since: int = 0  # the row of the last change

    def with_cells(self, column: Column, restarts: np.ndarray, passed: int) -> "ColumnRuns | None":
        """Adds the rows that follow `passed` others. Returns None if the cells are no names."""
        if column.text is None:
            values = column.value.to_numpy()
            rows = np.flatnonzero(~np.isnan(values))
            codes = values[rows]
        else:
            names = names_in(column)
            rows = np.flatnonzero(names.is_not_null().to_numpy())
            codes = names.drop_nulls().rle_id().to_numpy()
        if not len(rows):
            return self
        is_new = _cell(column, int(rows[0])) != self.last
        changed = rows[np.concatenate([[is_new], codes[1:] != codes[:-1]])]
        if not len(changed):
            return self
        lengths = np.diff(changed, prepend=self.since - passed)
        if not self.is_text and lengths.min() < _SHORTEST_RUN:
            return None
        runs = self._replace(
            last=_cell(column, int(rows[-1])),
            changes=self.changes + len(changed),
            at_restarts=self.at_restarts + int(restarts[changed].sum()),
            since=passed + int(changed[-1]),
        )
        return runs if runs.changes - runs.at_restarts <= _MOST_OTHER_CHANGES else None


@dataclass
class Grouping:
    """The columns of one sequence of rows that may name its series. The names are stored."""

    columns: dict[str, ColumnRuns] = field(default_factory=dict)
    last_time: int = 0
    rows: int = 0
    restarts: int = 0
    is_yearly: bool = True

    def __post_init__(self) -> None:
        self.columns = {name: ColumnRuns(*runs) for name, runs in self.columns.items()}

    @classmethod
    def starting_with(cls, block: Block, times: Times) -> "Grouping":
        """Follows the columns that start with a word or a whole number, and any latitude."""
        columns = {}
        for column in block.columns:
            is_text = column.text is not None and column.text[0] is not None
            number = column.value[0]
            is_steady = number is not None and (number % 1 == 0 or _is_latitude(column.channel))
            if is_text or is_steady:
                columns[column.channel] = ColumnRuns(_cell(column, 0), _cell(column, 0), is_text)
        return cls(columns, int(times[0]))

    def add(self, block: Block, times: Times) -> None:
        steps = np.diff(times, prepend=self.last_time)
        restarts = steps > 0 if block.newest_first else steps < 0
        for column in (each for each in block.columns if each.channel in self.columns):
            if runs := self.columns[column.channel].with_cells(column, restarts, self.rows):
                self.columns[column.channel] = runs
            else:
                del self.columns[column.channel]
        self.is_yearly = self.is_yearly and bool((abs(steps[steps != 0]) >= 364 * DAY).all())
        self.last_time, self.rows = int(times[-1]), self.rows + len(times)
        self.restarts += int(restarts.sum())

    def refuse_series(self, *, may_move: bool) -> None:
        """Raises if a column changes with a restart of the times or a move, or holds codes."""
        moves = [runs for name, runs in self.columns.items() if _is_latitude(name) and not may_move]
        for name, runs in sorted(self.columns.items(), key=lambda entry: not entry[1].is_text):
            if not runs.changes or 4 * runs.changes > self.rows or _tells_of_its_row(name, runs):
                continue
            is_elsewhere = runs.is_text and any(
                (move.changes, move.since) == (runs.changes, runs.since) for move in moves
            )
            is_recoded = not may_move and 10 * runs.changes <= self.rows and _are_codes(name, runs)
            if is_elsewhere or is_recoded or self._restarts_with(runs):
                raise several_devices(name, [runs.first, runs.last])

    def _restarts_with(self, runs: ColumnRuns) -> bool:
        if self.is_yearly:  # Years are often sorted into kinds, such as wet and dry.
            return False
        are_ids = all(map(_NUMERIC_ID.fullmatch, (runs.first, runs.last)))
        is_code = are_ids or (runs.first, runs.last) == ("1", str(runs.changes + 1))
        is_name = runs.is_text or (is_code and self.rows - runs.since >= _SHORTEST_RUN)
        coincides = 2 * runs.at_restarts >= self.restarts and 3 * runs.at_restarts >= runs.changes
        # A clock that was set back now and then adds restarts of its own.
        is_no_chance = runs.at_restarts == runs.changes and 100 * self.restarts <= self.rows
        return is_name and (coincides or is_no_chance)


def _cell(column: Column, row: int) -> str:
    text = None if column.text is None else column.text[row]
    return text or f"{column.value[row]:.15g}"


def _are_codes(name: str, runs: ColumnRuns) -> bool:
    """Tells whether a column has codes such as `M0470`, which are not a logger's."""
    is_named = _OF_CODES.search(name) and runs.first.isdigit() and len(runs.first) >= 5
    are_alike = _CODE.fullmatch(runs.first) and _CODE.fullmatch(runs.last)
    return bool(is_named or are_alike) and runs.first != runs.last and not _REPLACEABLE.search(name)


def _is_latitude(name: str) -> bool:
    return bool(LATITUDE.fullmatch(name))


def _tells_of_its_row(name: str, runs: ColumnRuns) -> bool:
    """Tells whether a column holds remarks or parts of the time, which name no series."""
    if REMARK.search(name) or TIME_NAME.search(name) or _OF_THE_CALENDAR.fullmatch(name):
        return True
    is_year = re.fullmatch(r"(19|20)\d\d([-/]\d+)?", runs.first)
    return bool(is_year or dates.is_date(runs.first) or dates.month_number(runs.first))
