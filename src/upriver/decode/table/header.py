"""Reads the names and units above a table's rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat, zip_longest
from statistics import median

from upriver.decode.table import aligned, dates, numbers
from upriver.decode.table.found import FoundTable, Row, is_value, looks_like_units, usual_width
from upriver.decode.table.labels import is_only_a_unit
from upriver.decode.table.layout import Header, Label, Shape
from upriver.decode.table.listed import listed_names, names_between_other_signs
from upriver.decode.table.time_names import TIME_NAME
from upriver.model.commits import Json
from upriver.model.errors import InputError

TRAILING_WORD = "qualifier"  # the column of the words that follow some rows' numbers
_RULE = re.compile(r"[-=_*#; ]*")  # a line that is only drawn
_IN_PLACE_OF_UNIT = re.compile(r"flag( code)?|see legend", re.I)
_NEVER_OF_TIME = re.compile(r"(°|deg ?)[CF]|%|[hk]Pa|mbar|m/s|[mµu]g/L|[mµu]S/cm|m?V|cm|ft", re.I)


class NoHeaderError(InputError):
    """A table has no header. `typical` has each column's median, its text, or None if blank."""

    def __init__(self, rows: Sequence[Row], names: Sequence[str] | None) -> None:
        width = usual_width(rows)
        super().__init__(
            f"the table has no header, and no one known header of the device fits its {width} "
            "columns",
            code="no_header",
            advice="name them with {columns}" + ", as in {choices}" * bool(names),
            setting="columns",
            choices=[[*names]] if names else [],
        )
        self.typical = [_typical([row.cell(n) for row in rows[:50]]) for n in range(width)]


def _typical(cells: list[str]) -> float | str | None:
    read = (numbers.read_number(cell, numbers.UNDECIDED) for cell in cells)
    found = [number for number in read if number is not None and -99 < number < 1e300]
    words = [cell for cell in cells if cell and not numbers.is_number(cell)]
    return words[0][:40] if len(words) > len(found) else median(found) if found else None


def read_header(
    found: FoundTable, lines: list[str], about_line: str | None, *, has_units: bool
) -> Header | None:
    """Returns a table's header, or None if it has none."""
    if found.is_given:
        header = _given(found, lines) if found.names else None
    else:
        header = _inferred(found, lines, has_units=has_units)
    for row in found.preamble if header and about_line else ():
        if header and re.search(about_line or "", found.separator.join(row.cells)):
            header.about = row.cells
    if header and found.names:
        header.written = found.names.cells
        header.units = header.units or _units_above(found, len(header.names))
    return header


def with_names_above(header: Header, found: FoundTable) -> Header:
    """Takes the names from the row above, where the time's name stands in the row of units."""
    above = found.preamble[-1] if found.preamble else None
    is_complete = header.units or header.joined or found.is_given or found.is_spaced
    if is_complete or not (above and found.names) or above.last_line != found.names.line - 1:
        return header
    pairs = [(above.cell(n), name) for n, name in enumerate(header.names)]
    lower = [name for upper, name in pairs if upper]
    has_blank_time = any(TIME_NAME.search(name) and not upper for upper, name in pairs)
    others = [name for upper, name in pairs if name and not (upper or TIME_NAME.search(name))]
    is_named = len(lower) > len(others) and not any(map(is_value, above.cells))
    # A name that has its unit in it, as `Temp (°C)` does, is no unit.
    bare = [name if re.fullmatch(r"[(\[].*|deg \w+|[^\s(\[_]+", name) else "name" for name in lower]
    are_units = looks_like_units(bare, is_below_names=True) and not looks_like_units(above.cells)
    if not (has_blank_time and is_named and are_units):
        return header
    return header.model_copy(
        update={
            "joined": [upper or name for upper, name in pairs],
            "units": [name if upper else "" for upper, name in pairs],
            "groups": [],
            "lines": [above.line, found.names.line],
        }
    )


def with_spanning_groups(header: Header) -> Header:
    """Gives a column the heading to its left, if its name repeats or is only a unit."""
    groups, counts = [*header.groups], Counter(header.names)
    for place, name in enumerate(header.names[: len(groups)]):
        if place and not groups[place] and (is_only_a_unit(name) or (name and counts[name] > 1)):
            groups[place] = groups[place - 1]
    return header.model_copy(update={"groups": groups})


def refuse_shifted_units(header: Header, labels: Sequence[Label], shape: Shape) -> None:
    """Raises if the row of units has one such as °C under a column of the time."""
    for label, name, unit in zip(labels, header.names, header.units, strict=False):
        if label.key in shape.clock.columns and _NEVER_OF_TIME.fullmatch(unit.strip("()[]")):
            raise InputError(
                f"the unit {unit} stands under {name!r}, so the units may be out of line",
                line=header.lines[-1] if header.lines else None,
                code="units_do_not_fit",
                advice="leave the units out with {choices}, and give them with {units}",
                setting="header_rows",
                choices=[header.lines[:1]],
            )


def _units_above(found: FoundTable, width: int) -> list[str]:
    """Returns a row of units that stands just above the names, if there is one."""
    for row in reversed(found.preamble[-2:]):
        is_full = len(row.cells) == width and row.filled >= max(3, 0.6 * width)
        has_values = any(is_value(cell) and re.search(r"\d", cell) for cell in row.cells[1:])
        if is_full and not has_values and looks_like_units(row.cells):
            return ["", *row.cells[1:]]  # The first cell is a caption, over the time.
        others = [cell for cell in row.cells if not _IN_PLACE_OF_UNIT.fullmatch(cell)]
        if is_full and not has_values and others[3:] and looks_like_units(others):
            return ["", *(cell if looks_like_units([cell]) else "" for cell in row.cells[1:])]
    return []


def _given(found: FoundTable, lines: list[str]) -> Header:
    """Reads rows that are known to be the header. Those that are not units make up the names."""
    rows = [*filter(None, [found.names]), *found.below_names]
    first, *others = (_cells(row, found, lines) for row in rows)
    units = next(filter(looks_like_units, others), [])
    after_units = others[others.index(units) + 1 :] if units else []
    parts = [first, *others[: others.index(units) if units else None]]
    names = [" ".join(filter(None, cells)) for cells in zip_longest(*parts, fillvalue="")]
    if len(parts) == 2 and len(set(names)) < len(names):
        names = _joined(first, parts[1], found.data) or names
    width = max(usual_width([Row(0, 0, names)]), min(len(names), usual_width(found.data)))
    return Header(
        names=_uncommented(names[:width]),
        units=units,
        below_units=next(iter(after_units), []),
        lines=[row.line for row in rows],
    )


def _inferred(found: FoundTable, lines: list[str], *, has_units: bool) -> Header | None:
    row = found.names
    if row and found.is_spaced and row.cell(0) in ("#", "%") and _is_shifted(found, row):
        uncommented = replace(row, cells=row.cells[1:])
        row = row if _is_shifted(found, uncommented) else uncommented
    is_shifted = row and _is_shifted(found, row)
    is_plain = row and row.filled > 1 and any(map(TIME_NAME.search, row.cells)) and not is_shifted
    if not is_plain and (listed := listed_names(found, lines, usual_width(found.data))):
        return Header(names=listed)
    if row is None or is_shifted:
        return _by_position(found, lines) if found.is_spaced else None

    below_rows = [row for row in found.below_names if not _is_aside(row, found)]
    below, *further = [_cells(each, found, lines) for each in below_rows] or [[]]
    names = [""] * _lacks_row_names(row.cells, found.data) + row.cells
    width = max(usual_width([Row(0, 0, names)]), min(len(names), usual_width(found.data)))
    header = Header(
        names=_uncommented(names[:width]),
        units=below if has_units or looks_like_units(below, is_below_names=True) else [],
        below_units=next(iter(further), []),
        lines=[row.line],
    )
    if found.preamble and not header.units and looks_like_units(header.names, is_below_names=True):
        header.joined = names_between_other_signs(found.preamble[-1], lines, width)
        if header.joined:
            header.units = header.names
            return header
    _add_rows_above(header, found, row, lines)
    if not (header.units or header.groups or header.joined):
        header.joined = _joined(names[:width], below, found.data)
        header.lines += [each.line for each in below_rows[:1] if header.joined]
        if header.joined and further and looks_like_units(further[0], is_below_names=True):
            header.units, header.below_units, below_rows = further[0], [], below_rows[1:2]
    header.lines += [each.line for each in below_rows if header.units]
    if found.is_spaced and not header.joined and _ends_in_a_word(found.data, width):
        header.names.append(TRAILING_WORD)
    return header


def _is_aside(row: Row, found: FoundTable) -> bool:
    """Tells whether a line below the names is only drawn, or a remark that has no cells."""
    if _RULE.fullmatch("".join(row.cells)):
        return True
    is_under_time = found.names and TIME_NAME.search(found.names.cell(0))
    return len(row.cells) == 1 and " " in row.cell(0) and not (found.is_spaced or is_under_time)


def _ends_in_a_word(rows: list[Row], width: int) -> bool:
    """Tells whether some rows have a word such as `Provisional` after their last number."""
    longer = [row.cells for row in rows if len(row.cells) == width + 1]
    return bool(longer) and all(map(has_trailing_word, longer))


def has_trailing_word(cells: Sequence[str]) -> bool:
    """Tells whether a row's last cell is a word, and the cell before it is none."""
    return cells[-1].isalpha() and not re.search(r"[^\W\d]{2}", cells[-2])


def _by_position(found: FoundTable, lines: list[str]) -> Header | None:
    """Finds names that have spaces in them, or a comment mark before them, by where they stand."""
    extents = aligned.column_extents(found.data, lines)
    above = [*found.preamble, *filter(None, [found.names]), *found.below_names]
    above = [row for row in above if not _RULE.fullmatch("".join(row.cells))][-3:]
    cells = [aligned.cells_over(lines[row.line - 1], extents) for row in above]
    for index, row in reversed([*enumerate(above)]):
        names, below = cells[index], next(iter(cells[index + 1 :]), [])
        is_wordy = not any(map(is_value, names)) and not re.search("[:=] ", " ".join(names))
        if looks_like_units(names) or not is_wordy:
            continue
        if aligned.lines_up(lines[row.line - 1], extents):
            units = below if looks_like_units(below) else []
            header = Header(names=names, units=units, lines=[row.line])
            _add_rows_above(header, found, row, lines)
            header.lines += [above[index + 1].line] if units else []
            return header
    return None


def _add_rows_above(header: Header, found: FoundTable, names: Row, lines: list[str]) -> None:
    """Completes the names with a row above them, if that holds their first halves."""
    above = [row for row in found.preamble if row.line < names.line][-2:]
    if found.is_spaced and above and above[-1].last_line == names.line - 1:
        extents = aligned.column_extents(found.data, lines)
        upper = aligned.upper_halves(lines[names.line - 2], lines[names.line - 1], extents)
        if len(upper) == len(header.names) and not any(map(is_value, upper)):
            header.joined = [
                " ".join(pair).strip() for pair in zip(upper, header.names, strict=True)
            ]
            header.lines.insert(0, above[-1].line)
            return
    if len(set(filter(None, header.names))) == sum(map(bool, header.names)):
        return
    # Whichever of the two rows above repeated names tells them apart.
    first, distinct = found.data[0], len(set(header.names))
    for row in reversed(above):
        if found.is_spaced and len(row.cells) != len(header.names):
            continue
        cells = _over_columns(row, names, found, lines)
        groups = [
            cell if numbers.is_number(first.cell(n)) or not is_value(first.cell(n)) else ""
            for n, cell in zip(range(len(header.names)), chain(cells, repeat("")), strict=False)
        ]
        if (count := len(set(zip(header.names, groups, strict=True)))) > distinct:
            header.groups, header.lines, distinct = groups, [row.line, names.line], count


def _over_columns(row: Row, names: Row, found: FoundTable, lines: list[str]) -> list[str]:
    """Returns the cells of a row above the names. Where those are aligned, its words are too."""
    extents = aligned.column_extents(found.data, lines) if found.is_spaced else []
    if not aligned.lines_up(lines[names.line - 1], extents):
        return row.cells
    return aligned.cells_over(lines[row.line - 1], extents)


def _cells(row: Row, found: FoundTable, lines: list[str]) -> list[str]:
    """Returns a header row's cells. Between spaces, only its position tells a cell's column."""
    if not found.is_spaced or len(row.cells) == usual_width(found.data):
        return row.cells
    extents = aligned.column_extents(found.data, lines)
    unmarked = row.cells[1:] if _RULE.fullmatch(row.cell(0)) else row.cells
    if len(unmarked) == usual_width(found.data) or not extents:
        return unmarked
    return aligned.cells_over(lines[row.line - 1], extents)


def _uncommented(names: list[str]) -> list[str]:
    return [name.lstrip("#% ") or name for name in names[:1]] + names[1:]


def _lacks_row_names(names: list[str], data: list[Row]) -> bool:
    """Tells whether the rows start with a cell that has no heading, as R writes them."""
    first = data[0]
    is_one_short = all(len(row.cells) == len(names) + 1 for row in data)
    return is_one_short and any(
        TIME_NAME.search(name) and dates.is_date(first.cell(n + 1)) and first.cell(0).isdigit()
        for n, name in enumerate(names)
        if not dates.is_date(first.cell(n))
    )


def _is_shifted(found: FoundTable, names: Row) -> bool:
    """Tells whether names between spaces are out of step with the cells below them."""
    if not found.is_spaced:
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


def names_in(*layout_and_state: Json | None) -> list[list[str]]:
    """Returns the first and the latest header of a stream, if it is a text table."""
    headers = (Header(**kept["header"]) for kept in layout_and_state if kept and "header" in kept)
    return [header.joined or header.names for header in headers]
