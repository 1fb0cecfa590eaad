"""A table as it is found in a file's opening: its rows, and what their cells look like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from upriver.decode.table import dates, numbers
from upriver.decode.table.rows import WHITESPACE
from upriver.decode.table.unit_words import is_unit

JUDGED_CELLS = 24  # of a row, since a very wide one shows no more than its start
DATA_TYPE = "double|float|integer|string"  # These stand where units do.
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%/^²³µ].*|deg.*|volts?|units?|none|unitless|yyyy.*|dd.mm.*|mm.dd.*|hh:mm.*|"
    rf"{DATA_TYPE}|"
    r"mmddyy|ddmmyy|hhmm(ss)?|\w+ since .*|[mn]?secs?|ms|"
    r"ts|rn|utc|smp|avg|m?v|[cfk]|[mck]?m|ft|in|s|psi|[hk]pa|mbar|pp[mtb]|psu|[nf][tn]u|-|"
    r"grad( ?c)?|celsius|fahrenheit|kelvin|percent|prozent|met(er|re)s?|knots|kts|mph|mb|dbar|cfs",
    re.I,
)
_MORE_OFTEN_A_NAME = re.compile(r"min|count|index|day|month|year|hour|minute|[prn]h|[dhnt]", re.I)


@dataclass
class Row:
    """The cells of one row, and the lines that it takes."""

    line: int
    last_line: int
    cells: list[str]
    indented: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def values(self) -> int:
        return sum(map(is_value, self.cells[:JUDGED_CELLS]))

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass
class FoundTable:
    """One way to read a file's opening as a preamble, a header and rows of data."""

    preamble: list[Row]
    names: Row | None
    below_names: list[Row]  # units and the like
    data: list[Row]
    separator: str = ","
    is_given: bool = False  # Its header's rows were named, and not inferred.
    is_plain: bool = False  # It was found by its regular rows alone, without any time.

    @property
    def is_spaced(self) -> bool:
        return self.separator[0] == WHITESPACE

    @property
    def first_line(self) -> int:
        """The line after the header, or else after the preamble."""
        above = [*self.preamble, *filter(None, [self.names]), *self.below_names]
        return max((row.last_line for row in above), default=0) + 1

    def columns(self, keys: Sequence[str]) -> dict[str, Sequence[str]]:
        """Returns the cells under each key. Those that a row lacks are blank."""
        rows = [keys, *(row.cells[: len(keys)] for row in self.data)]
        return {key: cells for key, *cells in zip_longest(*rows, fillvalue="")}


def usual_width(rows: Sequence[Row]) -> int:
    """Returns the usual number of cells, not counting empty ones at the end."""
    widths = sorted(
        next((n for n in range(len(row.cells), 0, -1) if row.cells[n - 1]), 0) for row in rows
    )
    return widths[len(widths) * 9 // 10] if widths else 0


@lru_cache(maxsize=2**14)
def is_value(cell: str) -> bool:
    return bool(cell) and (numbers.is_number(cell) or dates.is_date(cell) or dates.is_clock(cell))


def looks_like_units(cells: list[str], *, is_below_names: bool = False) -> bool:
    filled = [cell for cell in cells if cell]
    units = [c for c in filled if _UNIT.fullmatch(c) or (is_below_names and _is_wordy_unit(c))]
    return 2 * len(units) >= max(len(filled), 1)


def _is_wordy_unit(cell: str) -> bool:
    """Tells whether a cell is a unit that could also be a name, so it counts only below names."""
    return is_unit(cell, is_bare=True) and not _MORE_OFTEN_A_NAME.fullmatch(cell)


def is_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and is_value(cell) and numbers.is_number(cell)


def has_numbers(row: Row) -> bool:
    digits = [cell for cell in row.cells if is_value(cell) and any(map(str.isdigit, cell))]
    return 2 * len(digits) >= row.filled
