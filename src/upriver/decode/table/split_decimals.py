"""Decimal commas without quotes between commas, which make two cells of a number."""

import re
from collections.abc import Iterator
from itertools import islice

from upriver.decode.table.found import FoundTable, Row
from upriver.model.errors import InputError

_HALVES = re.compile(r"-?[0-9]+,[0-9]+")
_MOST_CELLS = 40  # of a row that is joined again


def has_split_decimal(cells: list[str], width: int) -> bool:
    """Tells whether an unquoted decimal comma has split a row's last number in two."""
    return len(cells) == width + 1 and bool(re.fullmatch(r"-?\d+ \d+", " ".join(cells[-2:])))


def splits_decimals(rows: list[Row], width: int) -> bool:
    """Tells whether a table's last column has unquoted decimal commas."""
    last_are_whole = all(re.fullmatch(r"-?\d+", row.cell(width - 1)) for row in rows)
    return (
        last_are_whole and sum(has_split_decimal(row.cells, width) for row in rows) > len(rows) / 3
    )


def may_split_elsewhere(rows: list[Row], width: int) -> bool:
    """Tells whether the decimal comma could as well be in the column before: `12,5,61`."""
    cells = [row.cell(width - 2) for row in rows]
    are_whole = all(re.fullmatch(r"-?\d{1,4}", cell) for cell in cells)
    is_after_time = any(":" in cell for cell in rows[0].cells[: max(width - 2, 0)])
    return are_whole and is_after_time


def gained_a_column(rows: list[Row], width: int) -> bool:
    """Tells whether rows that fit the header all come first. Whole numbers would be scattered."""
    if any(row.cell(width - 1) == "-0" or re.fullmatch(r"0\d+", row.cell(width)) for row in rows):
        return False  # As in -0,25 and 3,05: nobody writes whole numbers so.
    are_wider = [len(row.cells) > width for row in rows]
    return not all(are_wider) and are_wider == sorted(are_wider)


def rejoined(cells: list[str], width: int) -> list[str] | None:
    """Returns a row with its numbers whole again, if just one way gives it the header's width."""
    if not width < len(cells) <= _MOST_CELLS:
        return None
    ways = [*islice(_joinings(cells, len(cells) - width), 2)]
    return ways[0] if len(ways) == 1 else None


def _joinings(cells: list[str], count: int) -> Iterator[list[str]]:
    if not count:
        yield cells
    elif _most_pairs(cells) >= count:
        if _HALVES.fullmatch(number := ",".join(cells[:2])):
            yield from ([number, *rest] for rest in _joinings(cells[2:], count - 1))
        yield from ([cells[0], *rest] for rest in _joinings(cells[1:], count))


def _most_pairs(cells: list[str]) -> int:
    count = place = 0
    while place + 1 < len(cells):
        is_pair = bool(_HALVES.fullmatch(",".join(cells[place : place + 2])))
        count, place = count + is_pair, place + 1 + is_pair
    return count


def joins_decimals(found: FoundTable, width: int, decimal: str | None) -> bool:
    """Tells whether rows are wider than their header by numbers that are to be joined again.

    Without a given `decimal`, it asks where only blank cells would be left over.
    """
    rows = found.data[:50]
    if found.separator != "," or decimal == "." or splits_decimals(found.data, width):
        return False
    width = max(width, len(found.names.cells) if found.names else 0)
    joined = [row for row in rows if rejoined(row.cells, width)]
    has_points = any(re.fullmatch(r"-?\d+\.\d+", cell) for row in joined for cell in row.cells)
    if 2 * len(joined) <= len(rows) or has_points:
        return False
    ends_blank = not any(any(row.cells[width:]) for row in rows)
    if not decimal and ends_blank and {len(row.cells) for row in rows} != {width + 1}:
        raise InputError(
            "the rows have more cells than the header, as if decimal commas had split numbers",
            line=joined[0].line,
            code="ambiguous_decimal",
            advice="say which mark it is with {choices}",
            setting="decimal",
            choices=[",", "."],
        )
    return decimal == ","
