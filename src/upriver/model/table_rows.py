r"""Rows of a database table, as records hold them.

A heading line says what the columns mean. Each row after it is a line of cells, as the database
writes them, between tabs. As in PostgreSQL's COPY, \N is null, and a backslash, tab or line break
in a cell is escaped.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, Field

MARK = "\\sql "  # No escape makes these characters, so no row starts with them.
NULL = "\\N"
SQLITE_FILE = b"SQLite format 3\0"  # how one starts
MOST_COLUMNS = 10_000  # of any table

_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}

_Names = Annotated[tuple[str, ...], Field(max_length=MOST_COLUMNS, fail_fast=True)]


class Heading(BaseModel, frozen=True, defer_build=True):
    """The line before a table's rows, which says what their columns mean."""

    table: str
    preset: str | None = None
    columns: _Names  # without those that have only ever been null
    time: str
    device: str | None = None
    long: tuple[str, str] | None = None  # the columns with a row's channel and its value
    channels: _Names = ()  # of a wide table
    system: int | None = None  # the system of units for the readings, if rows name their own
    snapshot: int | None = None  # of an Iceberg table
    deleted: bool = False  # These rows are gone, and only the cells that name them are given.
    outdated: bool = False  # These rows are from an older copy, and replace nothing.

    def line(self) -> bytes:
        return (MARK + self.model_dump_json(exclude_defaults=True)).encode()

    @classmethod
    def read(cls, line: str) -> "Heading":
        """Parses a heading line. Raises ValueError if it is not a valid one."""
        heading = cls.model_validate_json(line.removeprefix(MARK))
        named = {heading.time, heading.device or heading.time, *(heading.long or ())}
        if not named.union(heading.channels) <= set(heading.columns):
            raise ValueError("it names a column that it does not list")
        if len(set(heading.columns)) < len(heading.columns):
            raise ValueError("it lists a column twice")
        return heading


def column(name: str) -> pl.Expr:
    """Selects a column by its exact name; `pl.col` would take `*` or `^a$` for a pattern."""
    return pl.selectors.by_name(name).as_expr()


def as_lines(cells: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Writes each row as a line of escaped cells."""
    escaped = (column(name).str.replace_many(_ESCAPES).fill_null(NULL) for name in names)
    return cells.select(pl.concat_str(escaped, separator="\t")).to_series()


def as_cells(lines: pl.Series, names: Sequence[str]) -> dict[str, pl.Series]:
    """Splits lines into their cells, by column. It undoes `as_lines`."""
    fields = lines.str.split_exact("\t", len(names) - 1).struct.unnest()
    plain = {escape: character for character, escape in _ESCAPES.items()}
    cells = fields.select(
        pl.when(pl.col(field) != NULL).then(pl.col(field).str.replace_many(plain))
        for field in fields.columns
    )
    return dict(zip(names, cells, strict=True))


def written_out(cells: Sequence[Any]) -> pl.Series:
    r"""Writes a SQLite column, whose cells each have their own type, as text. Numbers stay exact.

    Text and blobs are both given as bytes, and those that are not UTF-8 are written as \xNN.
    """
    if cells.count(None) == len(cells):
        return pl.Series(dtype=pl.String).clear(len(cells))
    if bytes in set(map(type, cells)):
        cells = [c.decode(errors="backslashreplace") if type(c) is bytes else c for c in cells]
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def as_cell(name: str, dtype: pl.DataType) -> pl.Expr:
    """Converts a typed column to the text that a CSV would have. Doubles stay doubles."""
    cells = column(name)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if dtype.is_nested():
        return pl.struct(cells).struct.json_encode()
    if dtype == pl.Binary:
        return cells.bin.encode("hex")
    if dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    return cells if dtype == pl.Float64 else cells.cast(pl.String)
