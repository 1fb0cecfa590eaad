"""Finds the table in a text file: its separator, its header and its first row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from upriver.decode.table.anchors import anchored_tables
from upriver.decode.table.dates import is_date
from upriver.decode.table.found import (
    JUDGED_CELLS,
    FoundTable,
    Row,
    has_numbers,
    is_digits,
    looks_like_units,
    usual_width,
)
from upriver.decode.table.numbers import unit_beside
from upriver.decode.table.profile import Profile
from upriver.decode.table.rows import WHITESPACE, WIDE_SPACE, part_numbers, row_length, split_line
from upriver.decode.table.sniffing import SEPARATORS
from upriver.decode.table.time_names import TIME_NAME
from upriver.model.errors import InputError
from upriver.model.table_rows import MOST_COLUMNS

SURVEYED_LINES = 1000
_SEPARATORS = (*SEPARATORS, WIDE_SPACE, WHITESPACE)
_SPACED_NUMBERS = re.compile(r"(^|\t) *([-\d.]+ +){2}[-\d.]+(\s|$)")  # within a cell between tabs


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the table has more than the limit of {MOST_COLUMNS:,} columns")


def separators(lines: list[str]) -> list[str]:
    """Returns the separator that yields the most numbers and dates; for spaces, each kind."""
    if declared := re.match(r'"?sep=(.)', lines[0], re.I):
        return [declared[1]]
    judged = [line[:2000] for line in lines if line.strip()]
    judged = judged[:: len(judged) // 60 + 1] + judged[-10:]

    def merit(separator: str) -> float:
        rows = [Row(0, 0, split_line(line, separator)) for line in judged]
        values = sum(row.values for row in rows if len(row.cells) > 1)
        if separator[0] != WHITESPACE:
            parted = (row.cells[:JUDGED_CELLS] for row in rows if len(row.cells) > 1 and row.values)
            values += sum(bool(unit_beside(cell)) for cells in parted for cell in cells)
        # Spaces also part a date from its time, and split the cells of other separators.
        weight = {WHITESPACE: 0.4, WIDE_SPACE: 0.65}.get(separator, 1)
        # A sign that gives the names and every row one width is hardly there by chance.
        is_regular = weight == 1 and len({len(row.cells) for row in rows}) == 1
        return values * weight * (2 if is_regular and not rows[0].values else 1)

    best = max(_SEPARATORS, key=merit)
    if best == "\t" and 2 * sum(bool(_SPACED_NUMBERS.search(n)) for n in judged) > len(judged):
        return [best, WHITESPACE]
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
        plain = cache(partial(_plain_table, rows, known.time_column or ()))
        last_resorts.append((separator, plain))
        for each in anchored_tables(rows):
            data = [row for row in each.data if row.line > skipped]
            if data and (each.names or not _yields_to(data, plain())):
                yield replace(each, separator=separator, data=data)
    for separator, plain in last_resorts:
        if (table := plain()) and (data := [row for row in table.data if row.line > skipped]):
            yield replace(table, separator=separator, data=data)
    # The user's name for the time shows where the header is, however odd the cells below it are.
    is_sought = known.is_given("time_column") and known.header_rows is None
    for separator in (options if known.separator else _SEPARATORS) if is_sought else ():
        rows, names = _rows(lines, separator), set(known.time_column or ())
        for line in [row.line for row in rows if names <= set(row.cells)][:1]:
            found = [*_under(rows, [line], max(line, skipped))]
            yield from (replace(each, separator=separator) for each in found)


def _yields_to(rows: list[Row], table: FoundTable | None) -> bool:
    """Tells whether rows without a header are only the preamble, or a part, of a longer table."""
    if table is None or len(table.data) <= len(rows):
        return False
    is_part = table.data[0].line < rows[0].line and not any(map(is_date, rows[0].cells))
    return is_part or rows[-1].line < table.data[0].line


def _rows(lines: list[str], separator: str) -> list[Row]:
    rows, index = [], 0
    while index < len(lines):
        ahead = lines[index : index + 4]
        length = row_length(dict(enumerate(ahead)).get, separator, 0) or 1
        row = Row(index + 1, index + length, split_line("\n".join(ahead[:length]), separator))
        row.cells = part_numbers(row.cells) if separator == WIDE_SPACE else row.cells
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
        if len(row.cells) > 1 and any(map(is_digits, row.cells[:JUDGED_CELLS])) and not is_heading:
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

    header = max((n for n in wide_enough if not has_numbers(rows[n])), key=merit, default=None)
    if header is None:
        return FoundTable(rows[: run[0]], None, [], data, is_plain=True)
    return FoundTable(rows[:header], rows[header], rows[header + 1 : run[0]], data, is_plain=True)
