"""Finds the cells and quoted strings that enclose text in a line, without changing a byte."""

import re
from typing import NamedTuple

from upriver.decode.message_parts import BYTE_ORDER_MARK

Span = tuple[int, int]

DATE_OR_TIME = re.compile(rb"\d[-/.]\d+[-/.]\d|\d:\d\d")
_EPOCH_TIME = re.compile(rb"\b\d{10,19}\b")
_TIME_WORD = re.compile(rb"time|date|stamp|epoch|utc|\bts\b", re.I)
_QUOTED = re.compile(rb'(?<![\w.])"((?:\\.|""|[^"\\])*+)"')
_CELLS = {
    mark: re.compile(rb'%b(?: *"((?:""|[^"])*+)"? *(?=%b|$)|([^%b]*))' % ((escaped,) * 3))
    for mark, escaped in {b",": b",", b";": b";", b"\t": rb"\t", b"|": rb"\|"}.items()
} | {b" ": re.compile(rb'"([^"]*)"|(\S+)')}


def cells(line: bytes, separator: bytes) -> list[Span]:
    """Returns where each cell's text lies, inside any quotes."""
    # The separator put in front lets an empty first cell match like any other.
    found = _CELLS[separator].finditer(separator + line)
    spans = [cell.span(cell.lastindex or 0) for cell in found]
    return [(start - 1, end - 1) for start, end in spans]


def quoted(line: bytes) -> list[Span]:
    """Returns where the text of each string in double quotes lies."""
    return [string.span(1) for string in _QUOTED.finditer(line)]


def end_of_span_at(spans: list[Span], position: int) -> int | None:
    return next((end for start, end in spans if start <= position <= end), None)


class ColumnNames(NamedTuple):
    """A table's header: its separator, and its names in lower case."""

    separator: bytes
    names: list[bytes]

    @classmethod
    def of(cls, line: bytes) -> "ColumnNames | None":
        """Returns a line as a header, if it could be one."""
        line = line.removeprefix(BYTE_ORDER_MARK).lower()
        if DATE_OR_TIME.search(line) or (b"&" in line and b"=" in line) or line.startswith(b"{"):
            return None
        if _EPOCH_TIME.search(line):
            return None
        separator = max((b",", b";", b"\t", b"|"), key=line.count)
        if separator not in line:
            separator = b" "
        header = cls(separator, [line[a:b].strip(b"# '") for a, b in cells(line, separator)])
        is_prose = separator == b" " and (b":" in line or not header.has_time)
        return header if len(header.names) > 1 and not is_prose else None

    @property
    def has_time(self) -> bool:
        return any(map(_TIME_WORD.search, self.names))
