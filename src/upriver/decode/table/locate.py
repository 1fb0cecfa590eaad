"""Finds the table in a text file: its separator, its header and its first row."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import EPOCH, SINCE
from upriver.decode.table.find_clock import TIME_NAME
from upriver.decode.table.rows import WHITESPACE, WIDE_SPACE, row_length, split_line
from upriver.decode.table.sniffing import SEPARATORS
from upriver.model.errors import InputError
from upriver.model.table_rows import MOST_COLUMNS

SURVEYED_LINES = 1000
_SEPARATORS = (*SEPARATORS, WIDE_SPACE, WHITESPACE)
_HEADER_WITHIN = 8
_JUDGED_CELLS = 24

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%/^²³µ].*|deg.*|volts?|units?|none|unitless|yyyy.*|dd.mm.*|mm.dd.*|hh:mm.*|"
    r"mmddyy|ddmmyy|hhmm(ss)?|\w+ since .*|[mn]?secs?|ms|"
    r"ts|rn|utc|smp|avg|m?v|[cfk]|[mck]?m|ft|in|s|psi|[hk]pa|mbar|pp[mtb]|psu|[nf][tn]u|-",
    re.I,
)
_DATE_AND_TIME = re.compile(r"date(\sand\s|\s?[&/]\s?|[\s_]?)time", re.I)
_ANCHORS: tuple[Callable[[str], object], ...] = (
    dates.is_date,
    lambda cell: EPOCH.fullmatch(cell) or re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", cell),
    re.compile(r"(18|19|20|21)\d\d(\.0)?").fullmatch,
    re.compile(r"[2-6]\d{4}([.,]\d+)?").fullmatch,
    dates.is_clock,
    re.compile(r"\d{5,6}").fullmatch,
    re.compile(r"\d\d").fullmatch,
)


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
        return sum(map(is_value, self.cells[:_JUDGED_CELLS]))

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


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the table has more than the limit of {MOST_COLUMNS:,} columns")


@lru_cache(maxsize=2**14)
def is_value(cell: str) -> bool:
    return bool(cell) and (numbers.is_number(cell) or dates.is_date(cell) or dates.is_clock(cell))


def looks_like_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) >= max(len(filled), 1)


def separators(lines: list[str]) -> list[str]:
    """Returns the separator that yields the most numbers and dates; for spaces, both kinds."""
    if declared := re.match(r'"?sep=(.)', lines[0], re.I):
        return [declared[1]]
    judged = [line[:2000] for line in lines if line.strip()]
    judged = judged[:: len(judged) // 60 + 1] + judged[-10:]

    def merit(separator: str) -> float:
        rows = [Row(0, 0, split_line(line, separator)) for line in judged]
        values = sum(row.values for row in rows if len(row.cells) > 1)
        # Spaces also part a date from its time, and split the cells of other separators.
        return values * {WHITESPACE: 0.4, WIDE_SPACE: 0.65}.get(separator, 1)

    best = max(_SEPARATORS, key=merit)
    return [*dict.fromkeys([best, WIDE_SPACE, WHITESPACE])] if best[0] == WHITESPACE else [best]


def candidates(text: str) -> Iterator[FoundTable]:
    """Yields ways to read a file's opening as a table, the likeliest first."""
    lines = [line.rpartition("\0")[2] for line in text.split("\n")[:SURVEYED_LINES]]
    for separator in separators(lines):
        rows, index = [], 0
        while index < len(lines):
            ahead = lines[index : index + 4]
            length = row_length(dict(enumerate(ahead)).get, separator, 0) or 1
            row = Row(index + 1, index + length, split_line("\n".join(ahead[:length]), separator))
            row.indented = ahead[0].startswith(WIDE_SPACE * 4)
            check_width(len(row.cells))
            if row.filled:
                rows.append(row)
            index += length
        yield from (replace(found, separator=separator) for found in _tables(rows))


def _tables(rows: list[Row]) -> Iterator[FoundTable]:
    """Yields the tables that have an anchor: a column of dates, or of numbers like times.

    The anchor that accounts for the most values wins, so a date in a title does not.
    """
    spread = rows[:: len(rows) // 60 + 1] + rows[-10:]
    options = []
    for rank, is_anchor in enumerate(_ANCHORS):
        weights: Counter[int] = Counter()
        for row in spread:
            for index, cell in enumerate(row.cells if rank == 0 else row.cells[:_JUDGED_CELLS]):
                weights[index] += row.values if cell and is_anchor(cell) else 0
        options += [(weight, rank, index) for index, weight in weights.most_common(3) if weight]
    best = max((weight for weight, _, _ in options), default=0)
    for _, rank, index in sorted(options, key=lambda o: (o[0] < best / 2, o[1], -o[0])):
        if located := _around(rows, index, _ANCHORS[rank]):
            yield located
    # Times that count from a stated start may be any numbers.
    for number, row in enumerate(rows):
        for index in (n for n, cell in enumerate(row.cells) if "since" in cell):
            if SINCE.search(row.cells[index]):
                body = [r for r in rows[number:] if numbers.is_number(r.cell(index))]
                if body and (located := _around(rows, index, numbers.is_number, body[0].line)):
                    yield located
                return


def _around(
    rows: list[Row], anchor: int, is_anchor: Callable[[str], object], line: int = 1
) -> FoundTable | None:
    """Returns the table whose rows have times in the column `anchor`, if there is one."""
    anchored = [n for n, r in enumerate(rows) if r.line >= line and is_anchor(r.cell(anchor))]
    body = [rows[n] for n in anchored[len(anchored) // 2 :][:50]]
    typical = sorted(row.filled for row in body)[len(body) // 2]
    leading_values = [
        index
        for index in range(anchor)
        if 2 * sum(is_value(r.cell(index)) for r in body) > len(body)
    ]
    if dates.is_clock(body[0].cell(anchor + 1)) and ":" not in body[0].cell(anchor):
        rows = _with_time_heading(rows, anchor, set(anchored))
    for start in anchored:
        row = rows[start]
        labelled = anchor > 0 and row.cell(anchor - 1).endswith((":", "="))
        if labelled or any(row.cell(n) and not is_value(row.cell(n)) for n in leading_values):
            continue
        above = range(max(start - _HEADER_WITHIN, 0), start)
        # A later section may have other columns, so a full row is judged with its own kind.
        alike = [rows[n] for n in anchored if n >= start and len(rows[n].cells) == len(row.cells)]
        header = _header(rows, above, anchor, _used(alike[:50] if row.values >= 3 else body))
        if header is None and 2 * row.filled <= typical:
            continue  # a dated line of the preamble
        data = [rows[n] for n in anchored if n >= start]
        if header is None:
            return FoundTable(rows[:start], None, [], data)
        if _is_side_table(rows, [n for n in anchored if n >= start], header, anchor):
            continue
        first = next(n for n in range(header + 1, start + 1) if n == start or _has_numbers(rows[n]))
        # Until the next header, which may have other columns.
        heading = rows[header].cell(anchor)
        end = next((r.line for r in rows[start + 1 :] if heading and heading in r.cells), None)
        data = [row for row in data if end is None or row.line < end]
        return FoundTable(rows[:header], rows[header], rows[header + 1 : first], data)
    return None


def _with_time_heading(rows: list[Row], anchor: int, anchored: set[int]) -> list[Row]:
    """Splits a heading such as `Date and Time` that stands over two cells and shifts the rest."""
    widened, shifted = [], False
    for number, row in enumerate(rows):
        heading, following = row.cell(anchor), row.cell(anchor + 1)
        shifted &= number not in anchored
        if _DATE_AND_TIME.fullmatch(heading) and following and not TIME_NAME.search(following):
            cells, shifted = ["Date", "Time"], True
        else:
            cells = [heading, ""]
        cells = [*row.cells[:anchor], *cells, *row.cells[anchor + 1 :]]
        widened.append(replace(row, cells=cells) if shifted else row)
    return widened


def _is_side_table(rows: list[Row], anchored: list[int], header: int, anchor: int) -> bool:
    """Tells whether dated rows are only notes, before a longer table under another heading."""
    count = next((n for n, index in enumerate(anchored) if index != anchored[0] + n), len(anchored))
    if not (later := anchored[count:]):
        return False
    only_notes = 2 * sum(rows[n].values > 1 for n in anchored[:count]) < count
    if not only_notes and (count > 3 or len(later) <= count):
        return False
    following = _header(
        rows, range(anchored[count - 1] + 1, later[0]), anchor, _used([rows[n] for n in later[:50]])
    )
    heading = "" if following is None else rows[following].cell(anchor)
    has_readings = only_notes and rows[later[0]].values > 1
    is_other = heading != rows[header].cell(anchor) and len(later) > count
    return bool(TIME_NAME.search(heading)) and (has_readings or is_other)


def _used(rows: list[Row]) -> set[int]:
    """Returns the columns that more than the odd row fills."""
    counts = Counter(index for row in rows for index, cell in enumerate(row.cells) if cell)
    return {index for index, count in counts.items() if count > len(rows) / 3}


def _has_numbers(row: Row) -> bool:
    digits = [cell for cell in row.cells if is_value(cell) and any(map(str.isdigit, cell))]
    return 2 * len(digits) >= row.filled


def _header(rows: list[Row], above: range, anchor: int, used: set[int]) -> int | None:
    """Returns the index of the row that best names the columns, if any does."""

    def names_the_columns(row: Row) -> bool:
        unnamed = (0, len(row.cells))  # a row counter, and what follows an unquoted decimal comma
        named = sum(bool(row.cell(index)) or index in unnamed for index in used)
        wordy = TIME_NAME.search(row.cell(anchor)) or not _has_numbers(row)
        heading = row.cell(anchor)
        return (
            named >= 0.7 * len(used)
            and bool(wordy)
            and not (is_value(heading) or heading.endswith(":"))
        )

    def merit(index: int) -> tuple[int, ...]:
        row = rows[index]
        heading = row.cell(anchor)
        return (
            sum(row.cell(n) == heading for n in used) <= 1,
            bool(TIME_NAME.search(heading)),
            not looks_like_units(row.cells),
            len({row.cell(n) for n in used} - {""}),
            index,
        )

    def is_setting(index: int) -> bool:
        """Tells whether a line is of the preamble, and has the table's width by chance."""
        cells = [rows[index].cell(n) for n in used]
        if any(c in (":", "=") or (":" in c and is_value(c)) for c in cells):
            return True
        odd = any("=" in cell or (is_value(cell) and index != above[-1]) for cell in cells)
        return odd and not TIME_NAME.search(rows[index].cell(anchor))

    options = [n for n in above if names_the_columns(rows[n]) and not is_setting(n)]
    best = max(options, key=merit, default=None)
    if best is not None and anchor and _has_numbers(rows[best]):
        # Columns that are only numbered, and then described row by row.
        return next((n for n in options if rows[n].cell(0) == "Property"), best)
    return best
