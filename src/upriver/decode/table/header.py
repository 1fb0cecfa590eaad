"""Reads the lines above a table's rows."""

import re
from itertools import zip_longest

from pydantic import BaseModel

from upriver.decode.table import dates, locate, numbers
from upriver.decode.table.find_clock import TIME_NAME, stated_zone
from upriver.decode.table.labels import clean_name
from upriver.decode.table.listed import listed_names
from upriver.decode.table.locate import FoundTable, Row
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.times import zone_name

_ABOUT_ZONE = r"time ?_?zone|times? (are|is|in) |^instrument number ?= ?utc"  # the last is Diver's


class NoHeaderError(InputError):
    """A table has no header. `width` is how many names it needs."""

    def __init__(self, width: int) -> None:
        super().__init__(
            f"the table has no header, and the device has no one known header of {width} columns",
            code="no_header",
            advice="name them with {columns}",
            setting="columns",
        )
        self.width = width


class Header(BaseModel):
    """The names and units above a table's rows."""

    names: list[str]
    units: list[str] = []
    below_units: list[str] = []  # the next row, such as TOA5's processing
    groups: list[str] = []  # a row above the names, where they repeat without it
    joined: list[str] = []  # the names with the row below them, where that completes them
    about: list[str] = []  # the cells of the brand's own line above the names
    rows_below: int = 0  # still expected before the data


def read_header(
    found: FoundTable,
    lines: list[str],
    settings: FormatSettings,
    about_line: str | None,
    *,
    has_units: bool,
) -> Header | None:
    """Returns a table's header, or None if it has none."""
    separator, width = found.separator, usual_width(found.data)
    if settings.columns:
        if len(settings.columns) != width:
            raise InputError(
                f"{len(settings.columns)} columns are named, but the table has {width}",
                code="wrong_column_count",
                advice="name each with {columns}",
                setting="columns",
            )
        return Header(names=list(settings.columns))
    row = found.names
    is_shifted = row and _is_shifted(found, row)
    is_plain = row and row.filled > 1 and any(map(TIME_NAME.search, row.cells)) and not is_shifted
    if not is_plain and (listed := listed_names(found, lines, width)):
        return Header(names=listed)
    if found.names is None or is_shifted:
        return None
    below = found.below_names[0].cells if found.below_names else []
    about = [
        row.cells
        for row in found.preamble
        if about_line and re.search(about_line, separator.join(row.cells))
    ]
    names = found.names.cells
    width = max(usual_width([found.names]), min(len(names), usual_width(found.data)))
    units = below if has_units or locate.looks_like_units(below) else []
    groups = _groups(found, names[:width])
    return Header(
        names=[names[0].lstrip("#% ") or names[0], *names[1:width]],
        units=units,
        below_units=found.below_names[1].cells if len(found.below_names) > 1 else [],
        groups=groups,
        joined=[] if units or groups else _joined(names[:width], below, found.data),
        about=about[-1] if about else [],
    )


def usual_width(rows: list[Row]) -> int:
    """Returns the usual number of cells, not counting empty ones at the end."""
    widths = sorted(
        next((n for n in range(len(row.cells), 0, -1) if row.cells[n - 1]), 0) for row in rows
    )
    return widths[len(widths) * 9 // 10] if widths else 0


def _is_shifted(found: FoundTable, names: Row) -> bool:
    """Tells whether names between spaces are out of step with the cells below them."""
    if found.separator[0] != " ":
        return False
    pairs = zip(names.cells, found.data[0].cells, strict=False)
    has_clock = any(dates.is_date(cell) and ":" in cell for cell in found.data[0].cells)
    stray = has_clock and any(name == "Time" and numbers.is_number(cell) for name, cell in pairs)
    return stray or usual_width([names]) != usual_width(found.data)


def _joined(names: list[str], below: list[str], data: list[Row]) -> list[str]:
    """Joins a name that stands over several columns with each one's own name in the next row."""
    width = min(usual_width(data), len(names))
    pairs = list(zip_longest(names[:width], below[:width], fillvalue=""))
    spans = any(lower and not upper for upper, lower in pairs[1:])
    named = [pair for pair in pairs if pair[0]]
    if not spans and len(set(named)) == len(dict(named)):
        return []
    joined, spanning = [], ""
    for upper, lower in pairs:
        spanning = upper or spanning
        joined.append(f"{spanning} {lower}".strip() if lower else upper)
    return joined + names[width:]


def _groups(found: FoundTable, names: list[str]) -> list[str]:
    """Returns whichever of the two rows above repeated names tells them apart."""
    if len(set(filter(None, names))) == sum(map(bool, names)):
        return []
    first = found.data[0]
    options = [
        [
            row.cell(n)
            if numbers.is_number(first.cell(n)) or not locate.is_value(first.cell(n))
            else ""
            for n in range(len(names))
        ]
        for row in found.preamble[-2:][::-1]
    ]
    return max([[], *options], key=lambda groups: len(set(zip_longest(names, groups))))


def has_split_decimal(cells: list[str], width: int) -> bool:
    """Tells whether an unquoted decimal comma has split a row's last number in two."""
    return len(cells) == width + 1 and bool(re.fullmatch(r"-?\d+ \d+", " ".join(cells[-2:])))


def splits_decimals(rows: list[Row], width: int) -> bool:
    """Tells whether a table's last column has unquoted decimal commas."""
    last_are_whole = all(re.fullmatch(r"-?\d+", row.cell(width - 1)) for row in rows)
    return (
        last_are_whole and sum(has_split_decimal(row.cells, width) for row in rows) > len(rows) / 3
    )


def preamble_zone(preamble: list[Row]) -> str | None:
    """Returns the zone that the lines above a header state, if they do."""
    for line in (clean_name(" ".join(row.cells)) for row in preamble):
        offset = re.search(r"(time|utc|gmt)[ _]?(offset|zone)\W*?([-+]\d\d?:\d\d)", line, re.I)
        about_zone = re.search(_ABOUT_ZONE, line, re.I)
        if offset:
            return zone_name(offset[3])
        zone = stated_zone(line) if about_zone else None
        if zone:
            return zone
    return None


def names_in(*layout_and_state: Json | None) -> list[list[str]]:
    """Returns the first and the latest header of a stream, if it is a text table."""
    headers = (Header(**kept["header"]) for kept in layout_and_state if kept and "header" in kept)
    return [header.joined or header.names for header in headers]
