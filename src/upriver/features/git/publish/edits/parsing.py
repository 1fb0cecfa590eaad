"""Reads a processed file as someone saved it. What cannot be read is refused, never skipped."""

import csv
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from upriver.decode.table.dates import is_date
from upriver.decode.table.labels import clean_name
from upriver.decode.table.locate import check_width
from upriver.decode.table.sniffing import find_header
from upriver.features.git.publish.cells import decimal_mark, plain
from upriver.features.git.publish.edits.logged_lines import LoggedLines
from upriver.features.git.publish.edits.timestamps import are_readable, read_times
from upriver.features.git.publish.sheet import TIME, DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.model.errors import InputError
from upriver.model.text import encoding_of

LARGEST_FILE = MOST_CELLS = 200 * 10**6

_SEPARATOR = "\x1f"
_OPENING_LINES = 20
_TIME_NAMES = (TIME, "timestamp", "datetime", "date_time")
_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d)"
_MERGE_MARK = r"^(<{7}|={7}|>{7}|\|{7})"


def check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"the file is larger than the limit of {LARGEST_FILE // 10**6} MB")


def read_sheet(data: bytes, values: DeviceValues, logged: LoggedLines) -> DataSheet:
    """Parses a processed file. Its columns take their channels' current names."""
    text = _text(data)
    if not text.strip():
        return DataSheet(np.empty(0, np.int64), {})
    opening = frozenset(text[: 2**16].split("\n")[:_OPENING_LINES])
    lines = pl.Series([text]).str.replace_all(r"\r+\n?", "\n").str.split("\n")[0]
    if (marks := lines.str.contains(_MERGE_MARK)).any():
        raise InputError("it has the marks of an unresolved merge", line=marks.arg_true()[0] + 1)
    head = lines.head(_OPENING_LINES).to_list()
    header, delimiter, names = _header(head, values)
    check_width(len(names))
    if len(names) * len(lines) > MOST_CELLS:  # with those that short rows leave out
        raise InputError(f"the file has more than the limit of {MOST_CELLS:,} cells")
    as_logged = header > 0 and head[header - 1].lstrip('"').startswith("TOA5")

    rows = pl.DataFrame({"text": lines}).with_row_index("line", 1)[header + 1 + 2 * as_logged :]
    rows = rows.filter(pl.col("text").str.contains(r'[^\s,;"]'))
    rows = rows.with_columns(cells=_split(rows["text"], delimiter))
    when = _time_column(names, rows["cells"].head(_OPENING_LINES).to_list())
    rows = rows.with_columns(
        stamp=pl.col("cells").list.get(when, null_on_oob=True).str.strip_chars().fill_null(""),
        short=pl.col("cells").list.len() < len(names),
        long=pl.col("cells").list.slice(len(names)).list.join("").str.strip_chars() != "",
    )
    rows = rows.with_columns(dated=are_readable(rows["stamp"]))
    if (odd := rows.filter(pl.col("short") | pl.col("long") | ~pl.col("dated"))).height:
        # A file from before Upriver has the logger's broken lines too, and those are nobody's edit.
        rows = rows.filter(
            ~pl.col("line").is_in(odd.filter(logged.has(odd["text"]))["line"].implode())
        )
        if as_logged and odd["line"][-1] == len(lines):  # cut in mid-upload
            rows = rows.filter(pl.col("line") < len(lines))
        for row in rows.filter(pl.col("long") | ~pl.col("dated")).head(1).iter_rows(named=True):
            raise InputError(_fault(row, len(names)), line=row["line"])

    columns = _columns(names, when, rows["cells"], delimiter, values, header + 1)
    numbers = rows["line"].cast(pl.Int64).to_numpy()
    times = read_times(rows["stamp"], numbers, columns, values)
    short = frozenset(times[rows["short"].to_numpy()].tolist())
    unfinished = int(times[-1]) if len(times) and numbers[-1] == len(lines) else None
    zoneless = not rows["stamp"].str.contains(_ZONE).all()
    sheet = DataSheet(times, columns, numbers, opening, short, unfinished, as_logged, zoneless)
    return _without_copies(sheet.take(times.argsort(kind="stable")))


def _fault(row: dict[str, Any], width: int) -> str:
    if row["text"].count('"') % 2:
        return "a cell has a line break or an unclosed quote"
    if row["dated"]:
        return f"the row has {len(row['cells'])} cells, and the header {width}"
    return f"{row['stamp'][:40]!r} is not a time" if row["stamp"] else "the row has no time"


def _text(data: bytes) -> str:
    if not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.replace(b"\0", b"")  # A power cut leaves runs of them in a logger's file.
    return data.decode("ascii" if data.isascii() else encoding_of(data)).lstrip("\ufeff")


def _header(head: Sequence[str], values: DeviceValues) -> tuple[int, str, list[str]]:
    """Finds the header, and returns its line's index, its separator and its names."""

    def names_in(cells: list[str]) -> list[str]:
        return [clean_name(cell).removeprefix("'") for cell in cells]

    def known_names(cells: list[str]) -> int:
        names = names_in(cells)
        if len(names) < 2 or names[0].startswith("TOA5"):
            return 0
        return sum(n.casefold() in _TIME_NAMES or bool(values.column_for(n)) for n in names)

    found = find_header(head, known_names)
    if found is None:
        raise InputError("it has no header that names the time and the columns", line=1)
    number, delimiter, cells = found
    return number, delimiter, names_in(cells)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # an endless cell
        return [line]


def _split(lines: pl.Series, delimiter: str) -> pl.Series:
    """Splits lines into cells. Only those whose quotes matter go through the slow reader."""
    joined = lines.str.replace_all(delimiter, _SEPARATOR, literal=True)
    if lines.str.contains('"', literal=True).any():
        cell = f'(?:"[^"{_SEPARATOR}]*"|[^"{_SEPARATOR}]*)'
        hard = (~joined.str.contains(f"^{cell}(?:{_SEPARATOR}{cell})*$")).arg_true()
        joined = joined.str.replace_all('"', "", literal=True)
        if len(hard):
            joined.scatter(hard, [_SEPARATOR.join(_cells(line, delimiter)) for line in lines[hard]])
    return joined.str.split(_SEPARATOR)


def _time_column(names: list[str], rows: list[list[str]]) -> int:
    dated = [n for n in range(len(names)) if any(is_date(r[n]) for r in rows if n < len(r))]
    named = [n for n, name in enumerate(names) if name.casefold() in _TIME_NAMES]
    if not (found := [n for n in named if n in dated] or named or dated):
        raise InputError(f"it has no column `{TIME}`")
    return found[0]


def _columns(
    names: list[str], when: int, rows: pl.Series, delimiter: str, values: DeviceValues, line: int
) -> dict[str, pl.Series]:
    places = [place for place in range(len(names)) if place != when]
    written = {place: rows.list.get(place, null_on_oob=True) for place in places}
    decimal, columns = decimal_mark(written.values(), delimiter), {}
    for place in places:
        cells, heading = plain(written[place], decimal), names[place]
        name = values.column_for(heading) or heading or f"number {place + 1}, which has no name"
        is_empty = cells.null_count() == len(cells)
        if name not in values.tracks and (is_empty or _numbers_the_rows(heading, cells)):
            continue
        if name in columns:
            raise InputError(f"it has two columns for {name!r}", line=line)
        columns[name] = cells
    return columns


def _numbers_the_rows(heading: str, cells: pl.Series) -> bool:
    """Tells whether a column is the row numbers that R and pandas write by default."""
    numbers = cells.cast(pl.Int64, strict=False)
    unnamed = re.fullmatch(r"|X|\.\.\.1|Unnamed: 0", heading)
    return bool(unnamed) and not numbers.has_nulls() and numbers.n_unique() == len(cells)


def _without_copies(sheet: DataSheet) -> DataSheet:
    if not len(sheet.repeated()):
        return sheet
    table = pl.DataFrame({str(n): c for n, c in enumerate([sheet.times, *sheet.columns.values()])})
    is_first = table.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    return sheet.take(np.flatnonzero(is_first.to_numpy()))
