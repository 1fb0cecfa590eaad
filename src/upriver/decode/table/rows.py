"""Splits lines into cells. Plain lines go through Polars in bulk, and the rest one at a time."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import ior

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.decode.lines import LONGEST_LINE
from upriver.decode.table import few_rows

MOST_LINES_IN_A_CELL = 20
WHITESPACE, WIDE_SPACE = " ", "  "  # separators: any spaces, or two and more
# Quoted text, a unit in brackets, or a word with any such unit after it.
_WORD = re.compile(r'"[^"]*"|[(\[][^()\[\]]*[)\]](?!\S)|\S+(?: [(\[][^)\]]*[)\]])?')
_CROWDED = re.compile(  # unlike 1 234.5
    r"-?[0-9.]+( (-[0-9]+|[0-9]{4,})(\.[0-9]+)?)+|-?[0-9]+\.[0-9]+( -?[0-9]+\.[0-9]+)+|"
    r"[0-9][-/.0-9]{6,7} 1[0-2]:[0-9]{2}[ap]"  # WeatherLink's date, and its widest times
)

CELLS_AT_ONCE = 2**20  # More are split in parts, to bound the memory.
_CELLS_A_LINE = 8  # A line takes as much memory as that many cells.
_BYTES_AT_ONCE = 2**17


def split_line(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        return [cell.strip('"') for cell in _WORD.findall(line)]
    if separator == WIDE_SPACE:
        return [cell.strip('"') for cell in re.split(r"\s{2,}", line.strip())]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
        cells = next(reader)
        # A spreadsheet that expects another separator saves a whole row as one cell.
        if len(cells) == 1 and line[0] == '"' and separator in cells[0]:
            cells = next(csv.reader(cells, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell beyond the module's size limit
        return [line]
    return [cell.strip() for cell in cells]


def part_numbers(cells: list[str]) -> list[str]:
    """Parts numbers that are so wide that one space is left between their columns."""
    return [
        part for cell in cells for part in (cell.split() if _CROWDED.fullmatch(cell) else [cell])
    ]


def in_columns(cells: list[str], line: str, extents: Sequence[tuple[int, int]]) -> list[str]:
    """Puts blanks among a short row's cells, if each stands within one of the padded columns."""
    placed: list[str] = []
    line, stop = line.expandtabs(), 0
    for cell in cells:
        start = line.find(cell, stop)
        stop = start + len(cell)
        under = [n for n, (first, last) in enumerate(extents) if start < last and stop > first]
        if len(under) != 1 or under[0] < len(placed):
            return cells
        placed += [""] * (under[0] - len(placed)) + [cell]
    return placed


def row_length(line_at: Callable[[int], str | None], separator: str, width: int) -> int | None:
    """Counts the lines of the row at line 0: more than one if a quoted cell holds line breaks.

    Returns None if that depends on lines that have not arrived. An unclosed quote, as in a row that
    was cut short, never swallows the rows after it.
    """
    first = line_at(0) or ""
    if first.count('"') % 2 == 0 or not re.search(
        rf'(^|{re.escape(separator)}) *"[^"]*(""[^"]*)*$', first
    ):
        return 1
    joined = first
    for count in range(1, MOST_LINES_IN_A_CELL):
        if (line := line_at(count)) is None:
            return None
        joined += "\n" + line
        if joined.count('"') % 2 == 0:
            fits = not width or len(split_line(joined, separator)) == width
            return count + 1 if fits and not re.match(r'"\w', line) else 1
        if width and line.count(separator) >= width - 1 and '"' not in line and line[:1].isdigit():
            return 1
    return 1


@dataclass
class SplitRows:
    """Lines cut into cells. `odd` rows have another number of cells than was expected."""

    positions: pl.Series
    columns: list[pl.Series]
    odd: dict[int, list[str]] = field(default_factory=dict)
    too_long: list[int] = field(default_factory=list)
    undecided: str = ""

    def include(self, rows: dict[int, list[str]]) -> None:
        """Adds rows of the right width, in their places."""
        extra = pl.DataFrame(
            list(rows.values()), [(c.name, pl.String) for c in self.columns], orient="row"
        )
        positions = pl.concat([self.positions, pl.Series(list(rows), dtype=pl.Int64)])
        order = positions.arg_sort()
        self.positions = positions.gather(order)
        self.columns = pl.concat([pl.DataFrame(self.columns), extra])[order].get_columns()


def split_rows(
    text: str,
    first_line: int,
    separator: str,
    numeric: Sequence[bool],
    *,
    fit: Callable[[list[str]], list[str] | None],
    more_may_follow: bool,
    extents: Sequence[tuple[int, int]] = (),
) -> Iterator[SplitRows]:
    """Yields lines of text as columns of cells.

    `fit` brings an irregular row to the right width, or returns None. Columns marked `numeric` come
    back as numbers if every cell allows it. Only the last part has `undecided` lines. `extents`
    are where the columns stand, if they are padded with spaces.
    """
    width, start = max(len(numeric), _CELLS_A_LINE), 0
    data = text.encode() if len(text) > _BYTES_AT_ONCE else b""
    ends, marks, quotes = (
        _counts(data, "\n", separator[0], '"') if data else (text.count("\n"), 0, 0)
    )
    # Short lines under a wide header would take many times their size.
    if ends * width > max(len(text), CELLS_AT_ONCE):
        count = max(CELLS_AT_ONCE // width, 2 * MOST_LINES_IN_A_CELL)
        while lines := re.compile(f"(?:.*+\n){{{count}}}+").match(text, start):
            rows = _split(lines[0], first_line, separator, numeric, fit, True, extents)
            yield replace(rows, undecided="")
            first_line += count - rows.undecided.count("\n")
            start = lines.end() - len(rows.undecided)
    elif marks == ends * (len(numeric) - 1) > 0 and quotes % 2 == 0:
        columns = _read_if_regular(data, separator, numeric, ends)
        if columns:
            yield SplitRows(pl.int_range(first_line, first_line + ends, eager=True), columns)
            return
    del data
    yield _split(text[start:], first_line, separator, numeric, fit, more_may_follow, extents)


def _counts(data: bytes, *signs: str) -> list[int]:
    """Counts each of some signs, many times faster than `bytes.count` does."""
    characters, counts = np.frombuffer(data, np.uint8), [0] * len(signs)
    for start in range(0, len(characters), _BYTES_AT_ONCE):
        part = characters[start : start + _BYTES_AT_ONCE]
        for index, sign in enumerate(signs):
            counts[index] += int(np.count_nonzero(part == ord(sign)))
    return counts


def _read_if_regular(
    data: bytes, separator: str, numeric: Sequence[bool], lines: int
) -> list[pl.Series] | None:
    """Reads lines that have the right number of separators in all, without looking at each.

    Polars refuses a line with too many cells. So none has too few, unless a cell holds a separator.
    """
    if separator[0] == WHITESPACE:
        return None
    try:
        columns = _read_plain(data, separator, numeric)
    except pl.exceptions.PolarsError:
        return None
    has_quotes = b'"' in data
    for cells in (cells for cells in columns if cells.dtype == pl.String):
        is_long = (cells.str.len_bytes() > LONGEST_LINE // (2 * len(columns))).any()
        if is_long or (has_quotes and cells.str.contains_any([separator, '"']).any()):
            return None
    return columns if len(columns[0]) == lines else None


def _split(
    text: str,
    first_line: int,
    separator: str,
    numeric: Sequence[bool],
    fit: Callable[[list[str]], list[str] | None],
    more_may_follow: bool,
    extents: Sequence[tuple[int, int]],
) -> SplitRows:
    data = text.encode()
    width = len(numeric)
    ends, plain = _plain_lines(data, separator, width)
    starts = np.concatenate([[0], ends[:-1] + 1])

    def line(index: int) -> str | None:
        return data[starts[index] : ends[index]].decode() if index < len(ends) else None

    rows = SplitRows(pl.Series(dtype=pl.Int64), [])
    fitted: dict[int, list[str]] = {}
    taken = 0
    for index in np.flatnonzero(~plain).tolist():
        if index < taken:
            continue
        if ends[index] - starts[index] > LONGEST_LINE:
            rows.too_long.append(first_line + index)
            continue
        length = row_length(lambda ahead: line(index + ahead), separator, width)  # noqa: B023
        if length is None and more_may_follow:
            rows.undecided, plain[index:] = data[starts[index] :].decode(), False
            break
        taken = index + (length or 1)
        plain[index:taken] = False
        written = data[starts[index] : ends[taken - 1]].decode()
        cells = split_line(written, separator)
        if len(cells) < len(extents) == width:
            cells = in_columns(cells, written, extents)
        if any(cells):
            right = fit(cells)
            (fitted if right else rows.odd)[first_line + index] = right or cells

    if not plain.all():
        data = np.frombuffer(data, np.uint8)[np.repeat(plain, ends - starts + 1)].tobytes()
    rows.positions = pl.Series(np.flatnonzero(plain) + first_line)
    rows.columns = _read_plain(data, separator, [False] * width if fitted else numeric)
    if fitted:
        rows.include(fitted)
    return rows


def _plain_lines(
    data: bytes, separator: str, width: int
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Returns where lines end, and which have `width` cells and quotes only around whole cells."""
    characters = np.frombuffer(data, np.uint8)
    newline, mark, quote = ord("\n"), ord(separator[0]), ord('"')
    places = _places_of(characters, newline, mark, quote)
    signs = characters[places]  # From here on, positions are among these.
    ends, quotes = np.flatnonzero(signs == newline), np.flatnonzero(signs == quote)
    counts = np.diff(quotes.searchsorted(ends), prepend=0)
    is_paired = counts & 1 == 0
    plain = is_paired & (np.diff(ends, prepend=-1) - counts == width)
    if not is_paired.all():
        quotes = quotes[np.repeat(is_paired, counts)]
    opening, closing = quotes[::2], quotes[1::2]
    before, after = characters[places[opening] - 1], characters[places[closing] + 1]
    simple = ((before == newline) | (before == mark)) & ((after == newline) | (after == mark))
    plain[ends.searchsorted(opening[~simple | (closing > opening + 1)])] = False
    ends = places[ends]
    plain &= (
        (np.diff(ends, prepend=-1) <= LONGEST_LINE) & (separator[0] != WHITESPACE) & (width > 1)
    )
    return ends, plain


def _places_of(characters: NDArray[np.uint8], *signs: int) -> NDArray[np.intp]:
    """Returns where any of some signs stand. It goes through parts that fit a processor's cache."""
    places = [np.empty(0, np.intp)]
    for start in range(0, len(characters), _BYTES_AT_ONCE):
        part = characters[start : start + _BYTES_AT_ONCE]
        places.append(np.flatnonzero(reduce(ior, (part == sign for sign in signs))) + start)
    return np.concatenate(places)


def _read_plain(data: bytes, separator: str, numeric: Sequence[bool]) -> list[pl.Series]:
    if data and (few := few_rows.split_columns(data, separator, numeric)):
        return few
    schema = pl.Schema({str(n): pl.Float64 if is_ else pl.String for n, is_ in enumerate(numeric)})
    if not data:
        return schema.to_frame().get_columns()
    try:
        # The empty first line keeps Polars from taking the data for a compressed file.
        frame = pl.read_csv(
            b"\n" + data, has_header=False, skip_lines=1, separator=separator, schema=schema
        )
    except pl.exceptions.ComputeError:
        if not any(numeric):
            raise
        return _read_plain(data, separator, [False] * len(numeric))
    return frame.rechunk().get_columns()
