"""Infers where a table is from its anchor: a column of dates, or of numbers like times."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from upriver.decode.table import dates, numbers
from upriver.decode.table.clock import EPOCH, SINCE
from upriver.decode.table.found import (
    DATA_TYPE,
    JUDGED_CELLS,
    FoundTable,
    Row,
    has_numbers,
    is_digits,
    is_value,
    looks_like_units,
)
from upriver.decode.table.time_names import TIME_NAME

_HEADER_WITHIN = 8
_YEAR = re.compile(r"(18|19|20|21)\d\d(\.0)?")
_TAG = re.compile(r"#[A-Z]+")
_DATE_AND_TIME = re.compile(r"date(\sand\s|\s?[&/]\s?|[\s_]?)time|time ?stamp", re.I)
_ANCHORS: tuple[Callable[[str], object], ...] = (
    dates.is_date,
    lambda cell: EPOCH.fullmatch(cell) or re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", cell),
    _YEAR.fullmatch,
    re.compile(r"[2-6]\d{4}([.,]\d+)?").fullmatch,
    dates.is_clock,
    re.compile(r"\d{5,6}").fullmatch,
    re.compile(r"\d\d").fullmatch,
)


def anchored_tables(rows: list[Row]) -> Iterator[FoundTable]:
    """Yields the tables that have an anchor: a column of dates, or of numbers like times.

    The anchor that accounts for the most values wins, so a date in a title does not.
    """
    spread = rows[:: len(rows) // 60 + 1] + rows[-10:]
    options = []
    for rank, is_anchor in enumerate(_ANCHORS):
        weights: Counter[int] = Counter()
        for row in spread:
            for index, cell in enumerate(row.cells if rank == 0 else row.cells[:JUDGED_CELLS]):
                weights[index] += row.values if cell and is_anchor(cell) else 0
        options += [(weight, rank, index) for index, weight in weights.most_common(3) if weight]
    best = max((weight for weight, _, _ in options), default=0)
    for _, rank, index in sorted(options, key=lambda o: (o[0] < best / 2, o[1], -o[0])):
        if located := _around(rows, index, _ANCHORS[rank]):
            yield located
    # Times that count from a stated start may be any numbers.
    for number, row in enumerate(rows):
        for index in (n for n, cell in enumerate(row.cells) if "since" in cell.lower()):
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
        if _is_dated_setting(rows, anchored, start, anchor):
            continue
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
    """Returns the anchored rows, and those that have a time but no date, or a month but no year."""
    first, chosen = rows[anchored[0]], set(anchored)
    is_finer = _is_within_year if _YEAR.fullmatch(first.cell(anchor)) else dates.is_clock
    for finer in (n for n in (anchor + 1, anchor - 1) if n >= 0 and is_finer(first.cell(n))):
        later = range(anchored[0], len(rows))
        chosen |= {n for n in later if not rows[n].cell(anchor) and is_finer(rows[n].cell(finer))}
    return [rows[n] for n in sorted(chosen)]


def _is_within_year(cell: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,3}", cell) or dates.month_number(cell))


def _is_like(row: Row, data: list[Row]) -> bool:
    """Tells whether a row above the first with a time is one of data all the same."""
    if not any(map(is_digits, row.cells)):
        return has_numbers(row)
    numeric = {n for each in data[:20] for n, cell in enumerate(each.cells) if is_digits(cell)}
    cells = [row.cell(n) for n in numeric if row.cell(n)]
    return has_numbers(row) or (bool(cells) and all(map(is_digits, cells)))


def _header_over_untimed(rows: list[Row], start: int, anchor: int) -> int | None:
    """Returns the header's index, if rows without a time come between it and the others."""
    width, top = len(rows[start].cells), start
    while top and len(rows[top - 1].cells) == width and any(map(is_digits, rows[top - 1].cells)):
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


def _is_dated_setting(rows: list[Row], anchored: list[int], start: int, anchor: int) -> bool:
    """Tells whether a row is one of a few under a label such as `valid since:`, above the table."""
    first = last = start
    while first - 1 in anchored[:20]:
        first -= 1
    while last + 1 in anchored[:20]:
        last += 1
    if not first or last - first >= 3 or len(anchored) <= 20 or start not in anchored[:10]:
        return False
    return all(rows[n].cell(anchor).endswith(":") for n in (first - 1, last + 1))


def _continues_a_list(above: Row, row: Row) -> bool:
    """Tells whether a row is a setting, as `#USER ab` or `data,last,2014-09-30`, in a list."""
    if all(len(each.cells) == 2 and _TAG.fullmatch(each.cells[0]) for each in (above, row)):
        return not any(map(TIME_NAME.search, row.cells))
    is_alike = row.cell(0) == above.cell(0) != "" and len(row.cells) == len(above.cells) == 3
    return is_alike and dates.is_date(row.cells[-1])


def _used(rows: list[Row]) -> set[int]:
    """Returns the columns that more than the odd row fills."""
    counts = Counter(index for row in rows for index, cell in enumerate(row.cells) if cell)
    return {index for index, count in counts.items() if count > len(rows) / 3}


def _header(rows: list[Row], above: range, anchor: int, used: set[int]) -> int | None:
    """Returns the index of the row that best names the columns, if any does."""

    def names_the_columns(row: Row) -> bool:
        unnamed = (0, len(row.cells))  # a row counter, and what follows an unquoted decimal comma
        named = sum(bool(row.cell(index)) or index in unnamed for index in used)
        wordy = TIME_NAME.search(row.cell(anchor)) or not has_numbers(row)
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
            not any(re.fullmatch(DATA_TYPE, cell, re.I) for cell in row.cells[:JUDGED_CELLS]),
            bool(TIME_NAME.search(heading)),
            row.filled > 1,
            not looks_like_units(row.cells),
            not looks_like_units([heading]),
            len({row.cell(n) for n in used} - {""}),
            index,
        )

    def is_setting(index: int) -> bool:
        """Tells whether a line is of the preamble, and has the table's width by chance."""
        cells = [rows[index].cell(n) for n in used]
        if sum(map(dates.is_clock, cells)) >= 24:  # a column for each hour
            return False
        if any(c in (":", "=") or (":" in c and is_value(c)) for c in cells):
            return True
        odd = any("=" in cell or (is_value(cell) and index != above[-1]) for cell in cells)
        return odd and not TIME_NAME.search(rows[index].cell(anchor))

    options = [n for n in above if names_the_columns(rows[n]) and not is_setting(n)]
    best = max(options, key=merit, default=None)
    if best and _continues_a_list(rows[best - 1], rows[best]):
        return None
    if best is not None and anchor and has_numbers(rows[best]):
        # Columns that are only numbered, and then described row by row.
        return next((n for n in options if rows[n].cell(0) == "Property"), best)
    return best
