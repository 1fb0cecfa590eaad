"""Finds column names that a file gives somewhere other than in a row above its table."""

import re

from upriver.decode.table import dates
from upriver.decode.table.found import FoundTable, Row
from upriver.decode.table.time_names import TIME_NAME

# `Column 2: Depth (m)`, `# name 2 = Depth`, or the same between tabs after a tag.
_NUMBERED = re.compile(
    r"(?:#\w*\t|\W*)(?:channel|column|col\.?|field|name|series)"
    r"[ \t]?(\d{1,4}) *[:=\t][ \t]*([^\t]+)",
    re.I,
)
# `#Fields: date time temp`, or `fields = timestamp,TA`.
_IN_ONE_LINE = re.compile(
    r"\W*(?:data.)?(?:fields|columns|layout)\s*[:=(]\s*([^|]*?)\)?(?:\|.*)?", re.I
)
_SECTION = re.compile(r"\[channel ?(\d{1,4})\b", re.I)
_NAME = re.compile(r"(?:identification|name)\s*=\s*(.+)", re.I)
_UNIT = re.compile(r"(?:unit\s*=|range\s*=\s*[-\d.,]+)\s*(.+)", re.I)


def listed_names(found: FoundTable, lines: list[str], width: int) -> list[str] | None:
    """Returns a name for every column, if the file lists them.

    A list may leave out the time, and a row counter before it.
    """
    first = found.data[0]
    leading = _leading_names(first)
    above = [line.strip() for line in lines[: first.line - 1]]
    lists = filter(None, (_IN_ONE_LINE.fullmatch(line[:2000]) for line in above))
    options = [
        _numbered(above),
        *(re.split(r"\s*,\s*" if "," in m[1] else r"\s+", m[1]) for m in lists),
    ]
    last = found.names or next(reversed(found.preamble), None)
    if last and (last.filled == 1 or last.indented or not found.names):
        # Names between spaces over cells between commas, or only over the readings.
        spaced = re.findall(r"\w\S*(?: [(\[][^)\]]*[)\]])?", lines[last.line - 1])
        if spaced and (last.indented or (TIME_NAME.search(spaced[0]) and len(spaced) == width)):
            options.append(spaced)
    if last:
        options.append(names_between_other_signs(last, lines, width))
    for names in options:
        if len(names) == width and any(map(TIME_NAME.search, names)):
            return names
        if names and leading and len(leading) + len(names) == width:
            return [*leading, *names]
    return None


def names_between_other_signs(row: Row, lines: list[str], width: int) -> list[str]:
    """Returns a line's names, if they have another separator than the table's cells."""
    parted = re.split(r" *[,;\t] *", lines[row.line - 1].lstrip("#% ").strip())
    are_names = row.filled == 1 and len(parted) == width and TIME_NAME.search(parted[0])
    return parted if are_names else []


def _leading_names(row: Row) -> list[str]:
    for counter in ([], ["#"]):
        if dates.is_date(row.cell(len(counter))):
            apart = dates.is_clock(row.cell(len(counter) + 1))
            return [*counter, "date", "time"] if apart else [*counter, "time"]
    return []


def _numbered(lines: list[str]) -> list[str]:
    names: dict[int, str] = {}
    units: dict[int, str] = {}
    section = None
    for line in (line[:200] for line in lines):
        if match := _NUMBERED.match(line):
            names[int(match[1])] = match[2]
        elif line.startswith("["):
            match = _SECTION.match(line)
            section = int(match[1]) if match else None
        elif section is not None and (match := _NAME.match(line)):
            names[section] = match[1]
        elif section is not None and (match := _UNIT.match(line)):
            units[section] = match[1]
    return [names[n] + (f" ({units[n]})" if n in units else "") for n in sorted(names)]
