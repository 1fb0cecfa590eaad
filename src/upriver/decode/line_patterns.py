"""Reads in bulk the lines of a log that differ only in their numbers.

One line is read in the ordinary way, and becomes a pattern for the others.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from upriver.decode.json_fields import Fields
from upriver.decode.message_parts import BadMessage

LINE = "\n"  # the column of the lines' numbers. No line can name it.

_MOST_PATTERNS, _FEWEST_LINES = 8, 200
_MOST_NAMES, _LONGEST_LINE = 32, 1000  # of a line that becomes a pattern
_NUMBER = r"-?[0-9]{1,20}(?:\.[0-9]{1,20})?"
# Beside these, the length of a number bears on where it ends.
_FRAGILE = re.compile(r"[0-9],[-+0-9]|[=:] *[-+]?[0-9]+(:[^0-9]|:[0-9]+$)")


class _Pattern(NamedTuple):
    text: str
    cells: list[pl.Expr]


def read_alike(
    lines: pl.DataFrame, fields: Callable[[str], Fields]
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Returns tables of some lines' cells, and the other lines.

    The lines are in the column `text`. Their numbers come first, as `LINE`, also in each table.
    """
    tables = []
    for attempt in range(_MOST_PATTERNS):
        if len(lines) < _FEWEST_LINES:
            break
        pattern = _pattern_of(lines["text"][len(lines) * attempt // _MOST_PATTERNS], fields)
        if pattern:
            found = lines.with_columns(groups=pl.col("text").str.extract_groups(pattern.text))
            fits = found["groups"].struct.field("1").is_not_null()
            tables.append(found.filter(fits).select(LINE, *pattern.cells))
            lines = lines.filter(~fits)
    return tables, lines


def _pattern_of(line: str, fields: Callable[[str], Fields]) -> _Pattern | None:
    """Returns the pattern of the lines that give the same names as this one."""
    row = {} if len(line) > _LONGEST_LINE or _FRAGILE.search(line) else _read(line, fields)
    if not 0 < len(row) <= _MOST_NAMES:
        return None
    text, at, groups, cells = "^", 0, 0, []
    for name, cell in row.items():
        if not re.search("[0-9]", cell):
            cells.append(pl.lit(cell).alias(name))
            continue
        start = _place_of(name, row, line, at, fields)
        if start is None:
            return None
        text += f"{_escaped(line[at:start])}({_like(cell, is_first=not groups)})"
        at, groups = start + len(cell), groups + 1
        cells.append(pl.col("groups").struct.field(str(groups)).alias(name))
    return _Pattern(f"{text}{_escaped(line[at:])}$", cells) if groups else None


def _place_of(
    name: str, row: Fields, line: str, at: int, fields: Callable[[str], Fields]
) -> int | None:
    """Returns where a cell stands: there, another last digit changes that cell and nothing else."""
    cell = row[name]
    other = re.sub("[0-9](?=[^0-9]*$)", lambda digit: "2" if digit[0] == "1" else "1", cell)
    while (at := line.find(cell, at)) >= 0:
        if _read(line[:at] + other + line[at + len(cell) :], fields) == row | {name: other}:
            return at
        at += 1
    return None


def _like(cell: str, *, is_first: bool) -> str:
    """Returns the pattern of a cell. A first one keeps the digits that show it to be a time."""
    if is_first and (count := re.fullmatch(r"([0-9]{2})([0-9]{4,})(\.[0-9]+)?", cell)):
        return f"{count[1]}[0-9]{{{len(count[2])}}}" + r"\.[0-9]{1,9}" * bool(count[3])
    if re.fullmatch(_NUMBER, cell):
        return _NUMBER
    kept = 2 * bool(re.match("[0-9]{4}", cell))
    return cell[:kept] + "[0-9]".join(map(_escaped, re.split("[0-9]", cell[kept:])))


def _escaped(text: str) -> str:
    return "".join(rf"\U{ord(sign):08X}" for sign in text)


def _read(line: str, fields: Callable[[str], Fields]) -> Fields:
    with suppress(BadMessage):
        return fields(line)
    return {}
