"""A table that pairs logger columns with the names under which they are published."""

import re
from collections import Counter
from pathlib import Path

from upriver.decode.table.labels import clean_name
from upriver.decode.table.rows import split_line
from upriver.decode.table.sniffing import SEPARATORS
from upriver.model.errors import InputError
from upriver.model.text import read_text

_HEADINGS = (
    re.compile(r"(logger|column|raw|old|original|from)([ _](name|column))?", re.I),
    re.compile(r"(published|new|to|rename)([ _](name|column))?|name", re.I),
)


def read_names(path: Path) -> dict[str, str]:
    """Returns each column's published name, in the file's order and without the time column."""
    lines = [line for line in read_text(path).split("\n") if not line.startswith(("#", "sep="))]
    separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in lines))
    rows = [[clean_name(cell) for cell in split_line(line, separator)] for line in lines]
    columns = [0, 1]
    for index, row in enumerate(rows):
        found = [next((n for n, c in enumerate(row) if h.fullmatch(c)), None) for h in _HEADINGS]
        if None not in found:
            rows, columns = rows[index + 1 :], [n or 0 for n in found]
            break
    pairs = [[row[n] for n in columns] for row in rows if len(row) > max(columns)]
    names = {old: new for old, new in pairs if old and new and old != "TIMESTAMP"}
    if not names:
        raise InputError("expected two columns: logger_name,published_name", file=str(path))
    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            raise InputError(f"{count} columns would all be named {name!r}", file=str(path))
    return names
