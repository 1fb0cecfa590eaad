"""A version of a processed file, or a stretch of the workspace, as rows of text cells."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from upriver.api.query.file_formats import as_text
from upriver.correct.edit import BLANK
from upriver.correct.samples import Indices, Times
from upriver.model.clocks import rfc3339
from upriver.model.spans import Span

TIME = "time"

Cell = float | str
Cells = tuple[Cell, ...]
"""A column at one time: a single cell, unless several rows have that time and disagree."""


@dataclass(frozen=True)
class DataSheet:
    """A table of text cells in time order. Numbers have a decimal point, and a blank is null."""

    times: Times
    columns: dict[str, pl.Series]
    # Of a file:
    lines: Times | None = None
    opening: frozenset[str] = frozenset()  # its first lines as written, which show their style
    short: frozenset[int] = frozenset()  # the times of rows that end early
    unfinished: int | None = None  # the time of a last line that has no line ending
    as_logged: bool = False  # it has the logger's own header
    zoneless: bool = False  # its times do not say their zone

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def concat(cls, parts: Sequence["DataSheet"]) -> "DataSheet":
        """Joins sheets that have the same columns."""
        columns = {name: pl.concat(p.columns[name] for p in parts) for name in parts[0].columns}
        return cls(np.concatenate([part.times for part in parts]), columns)

    @property
    def span(self) -> Span:
        return Span(int(self.times[0]), int(self.times[-1]) + 1)

    def take(self, rows: Indices) -> "DataSheet":
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self
        columns = {name: column.gather(rows) for name, column in self.columns.items()}
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, times=self.times[rows], columns=columns, lines=lines)

    def only(self, times: Collection[int]) -> "DataSheet":
        return self.take(np.flatnonzero(np.isin(self.times, np.fromiter(times, np.int64))))

    def between(self, span: Span) -> "DataSheet":
        return self.take(np.arange(*self.times.searchsorted(span)))

    def column(self, name: str) -> pl.Series:
        """Returns a column, which is all blank if the sheet lacks it."""
        if name in self.columns:
            return self.columns[name]
        return pl.repeat(None, len(self), dtype=pl.String, eager=True)

    def repeated(self) -> Times:
        """Returns the times that have several rows."""
        return np.unique(self.times[1:][self.times[1:] == self.times[:-1]])

    def by_time(self, name: str) -> dict[int, Cells]:
        found: dict[int, Cells] = {}
        for time, cell in zip(self.times.tolist(), cells_of(self.column(name)), strict=True):
            found[time] = (*found.get(time, ()), cell)
        return {time: collapsed(cells) for time, cells in found.items()}

    def line_of(self, time: int) -> int | None:
        """Returns the line in the file of the last row with that time."""
        if self.lines is None or not (rows := self.lines[self.times == time]).size:
            return None
        return int(rows.max())

    def to_csv(self) -> bytes:
        names = pl.DataFrame({"name": [TIME, *self.columns]}).select(as_text("name")).transpose()
        cells = [rfc3339(pl.Series(self.times), "UTC"), *self.columns.values()]
        table = pl.DataFrame({str(n): column.replace("", None) for n, column in enumerate(cells)})
        return "".join(part.write_csv(include_header=False) for part in (names, table)).encode()


def numbers_of(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64, strict=False)


def cells_of(column: pl.Series) -> list[Cell]:
    pairs = zip(numbers_of(column).to_list(), column.to_list(), strict=True)
    return [text or BLANK if number is None else number for number, text in pairs]


def collapsed(cells: Iterable[Cell]) -> Cells:
    """Returns one cell if they all agree, and otherwise all of them."""
    cells = tuple(cells)
    return cells[:1] if len(set(cells)) == 1 else cells


NO_SHEET = DataSheet(np.empty(0, np.int64), {})
