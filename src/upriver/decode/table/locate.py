"""Finds the table in a text file: its separator, its header and its first row."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import EPOCH, SINCE
from upriver.decode.table.find_clock import TIME_NAME
from upriver.decode.table.profile import Profile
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


def usual_width(rows: Sequence[Row]) -> int:
    """Returns the usual number of cells, not counting empty ones at the end."""
    widths = sorted(
        next((n for n in range(len(row.cells), 0, -1) if row.cells[n - 1]), 0) for row in rows
    )
    return widths[len(widths) * 9 // 10] if widths else 0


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


def tables(lines: list[str], known: Profile) -> Iterator[FoundTable]:
    """Yields ways to read a file's opening as a table, the likeliest first."""
    skipped = max([0, *(known.header_rows or ()), (known.first_row or 1) - 1])
    lines = [line.rpartition("\0")[2] for line in lines[: skipped + SURVEYED_LINES]]
    if known.separator:
        options = [WHITESPACE, WIDE_SPACE] if known.separator == WHITESPACE else [known.separator]
    else:
        options = separators(lines[skipped:] or [""])
    last_resorts = []
    for separator in options:
        rows = _rows(lines, separator)
        if known.header_rows is not None:
            found = [*_under(rows, known.header_rows, skipped)]
            yield from (replace(each, separator=separator) for each in found)
            continue
        plain = _plain_table(rows, known.time_column or ())
        last_resorts += [replace(plain, separator=separator)] if plain else []
        for each in _tables(rows):
            data = [row for row in each.data if row.line > skipped]
            is_preamble = plain and len(plain.data) > len(data) and not each.names
            if data and not (plain and is_preamble and data[-1].line < plain.data[0].line):
                yield replace(each, separator=separator, data=data)
    for each in last_resorts:
        if data := [row for row in each.data if row.line > skipped]:
            yield replace(each, data=data)


def _rows(lines: list[str], separator: str) -> list[Row]:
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
    return rows


def _under(rows: list[Row], header_rows: Sequence[int], skipped: int) -> Iterator[FoundTable]:
    """Yields the table under a header whose lines are known, if it has any rows."""
    header = [row for row in rows if row.line in header_rows]
    later = [row for row in rows if row.line > skipped and len(row.cells) > 1]
    data = [row for row in later if any(re.search(r"\d", cell) for cell in row.cells)]
    widths = Counter(len(row.cells) for row in data)
    # Footers and remarks have a width of their own.
    data = [row for row in data if 10 * widths[len(row.cells)] > max(widths.values())]
    if data:
        preamble = [row for row in rows if row.line < (header or data)[0].line]
        yield FoundTable(preamble, next(iter(header), None), header[1:], data, is_given=True)


def _plain_table(rows: list[Row], time_columns: Sequence[str]) -> FoundTable | None:
    """Returns the longest run of rows that have one width and numbers, with any names above it."""
    runs: list[list[int]] = []
    for index, row in enumerate(rows):
        is_heading = bool(time_columns) and set(time_columns) <= set(row.cells)
        if (
            len(row.cells) > 1
            and any(map(_is_digits, row.cells[:_JUDGED_CELLS]))
            and not is_heading
        ):
            follows = (
                runs and runs[-1][-1] == index - 1 and len(rows[index - 1].cells) == len(row.cells)
            )
            runs += [] if follows else [[]]
            runs[-1].append(index)
    if not (run := max(reversed(runs), key=len, default=None)):
        return None
    data = [rows[index] for index in run]
    above = range(max(run[0] - 4, 0), run[0])
    wide_enough = [n for n in above if rows[n].filled > max(0.7 * usual_width(data) - 1, 1)]

    def merit(index: int) -> tuple[bool, bool, bool, int]:
        cells = rows[index].cells
        has_time = any(map(TIME_NAME.search, cells))
        return set(time_columns) <= set(cells), not looks_like_units(cells), has_time, index

    header = max((n for n in wide_enough if not _has_numbers(rows[n])), key=merit, default=None)
    if header is None:
        return FoundTable(rows[: run[0]], None, [], data, is_plain=True)
    return FoundTable(rows[:header], rows[header], rows[header + 1 : run[0]], data, is_plain=True)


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
        used = _used(alike[:50] if row.values >= 3 else body)
        header = _header_over_untimed(rows, start, anchor)
        header = _header(rows, above, anchor, used) if header is None else header
        if header is None and 2 * row.filled <= typical:
            continue  # a dated line of the preamble
        data = _with_undated(rows, [n for n in anchored if n >= start], anchor)
        if header is None:
            return FoundTable(rows[:start], None, [], data)
        if _is_side_table(rows, [n for n in anchored if n >= start], header, anchor):
            continue
        first = next(
            n for n in range(header + 1, start + 1) if n == start or _is_like(rows[n], data)
        )
        # Until the next header, which may have other columns.
        heading = rows[header].cell(anchor)
        end = next((r.line for r in rows[start + 1 :] if heading and heading in r.cells), None)
        data = [row for row in data if end is None or row.line < end]
        return FoundTable(rows[:header], rows[header], rows[header + 1 : first], data)
    return None


def _with_undated(rows: list[Row], anchored: list[int], anchor: int) -> list[Row]:
    """Returns the anchored rows, and those among them that have a time of day but no date."""
    first, chosen = rows[anchored[0]], set(anchored)
    for clock in (n for n in (anchor + 1, anchor - 1) if n >= 0 and dates.is_clock(first.cell(n))):
        later = range(anchored[0], len(rows))
        chosen |= {
            n for n in later if not rows[n].cell(anchor) and dates.is_clock(rows[n].cell(clock))
        }
    return [rows[n] for n in sorted(chosen)]


def _is_like(row: Row, data: list[Row]) -> bool:
    """Tells whether a row above the first with a time is one of data all the same."""
    numeric = {n for each in data[:20] for n, cell in enumerate(each.cells) if _is_digits(cell)}
    cells = [row.cell(n) for n in numeric if row.cell(n)]
    return _has_numbers(row) or (bool(cells) and all(map(_is_digits, cells)))


def _is_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and is_value(cell) and numbers.is_number(cell)


def _header_over_untimed(rows: list[Row], start: int, anchor: int) -> int | None:
    """Returns the header's index, if rows without a time come between it and the others."""
    width, top = len(rows[start].cells), start
    while top and len(rows[top - 1].cells) == width and any(map(_is_digits, rows[top - 1].cells)):
        if TIME_NAME.search(cell := rows[top - 1].cell(anchor)) and not re.search(r"\d", cell):
            return None
        top -= 1
    if start - top < _HEADER_WITHIN // 2:
        return None
    above = range(max(top - 3, 0), top)
    named = (n for n in above if len(rows[n].cells) == width and rows[n].filled > 1)
    return next((n for n in named if TIME_NAME.search(rows[n].cell(anchor))), None)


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
