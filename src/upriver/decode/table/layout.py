"""A table's layout: all that is needed to read its rows, and where each part of that came from.

Layouts are stored with their streams, so a new field needs a default.
"""

from typing import Any, Literal

from pydantic import BaseModel

from upriver.decode.decoder import LayoutPart, Origin
from upriver.decode.table.clock import Clock
from upriver.decode.table.crosstabs import Crosstab
from upriver.model import times
from upriver.model.descriptions import SEPARATOR_NAMES
from upriver.model.meaning import Traits


class Header(BaseModel):
    """The names and units above a table's rows."""

    names: list[str]
    units: list[str] = []
    below_units: list[str] = []  # the next row, such as TOA5's processing
    groups: list[str] = []  # a row above the names, where they repeat without it
    joined: list[str] = []  # the names with the rows that complete them
    about: list[str] = []  # the cells of the maker's own line above the names
    written: list[str] = []  # the row of names as it stands in the file, to know it again
    lines: list[int] = []  # the rows that the names and units are from
    rows_below: int = 0  # still expected before the data


class Label(BaseModel):
    """A column's heading. `key` is unique in the table; `channel` need not be, given a source."""

    key: str
    channel: str
    unit: str | None = None
    serial: str | None = None
    source: str = ""
    skip: bool = False
    traits: Traits | None = None


class Role(BaseModel):
    """What a column's cells hold, and how its numbers are written."""

    # Text columns are mostly words; strings are never numbers, whatever they look like.
    holds: Literal["numbers", "text", "strings", "either"] = "either"
    decimal: str = "."
    is_open: bool = False  # None of its own cells has shown the decimal mark yet.
    unit_in_cells: str | None = None
    label_in_cells: str | None = None  # before each number, as in `Temp: 21.5`
    often_blank: bool = True
    looks_like_qartod: bool = False
    mark_in_cells: str | None = None  # after some of its numbers, as in `4.2s`
    is_no_counter: bool = False  # It is named as a row counter is, but holds something else.


class Shape(BaseModel):
    """What each of a table's columns is for. The last eight fields are as in a `Profile`."""

    clock: Clock
    roles: dict[str, Role]
    long: dict[str, str] = {}  # for a table with a row per reading: the column for each part
    about_the_value: list[str] = []  # in such a table, the columns that are no channels
    device: str | None = None
    # The column that is part of each channel's name: a profile's depth, or a given channel column.
    depth: str | None = None
    crosstab: Crosstab | None = None
    split_decimal: bool = False  # an unquoted decimal comma makes two cells of the last
    joins_decimals: bool = False  # the same, of any columns
    unit_columns: dict[str, str] = {}  # in a wide table, those with a column of their units
    has_side_notes: bool = False  # Words beyond the last column are no part of their row.
    decimal: str = "."
    decimal_is_open: bool = False  # No cell of any column has shown it yet.
    newest_first: bool = False
    suspected_codes: list[float] = []  # numbers that the preamble seems to call missing
    origins: dict[str, Origin] = {}  # by setting, for the parts that were not inferred
    beside: list["Shape"] = []  # the tables to its right, which have times of their own
    keys: list[str] = []  # its own columns, if it is one of several tables
    ignore_column: list[str] = []
    keep_rows: dict[str, list[str]] = {}
    units: dict[str, str] = {}
    missing: dict[str, list[float]] = {}
    multipliers: dict[str, float] = {}
    offsets: dict[str, float] = {}
    traits: dict[str, Traits] = {}
    serial: str | None = None

    def role(self, key: str) -> Role:
        return self.roles.get(key) or Role(decimal=self.decimal)

    def structure(self) -> list[str]:
        """Lists the columns that say when, whose or what a row's readings are."""
        others = filter(None, [self.device, self.depth])
        return [*self.clock.columns, *self.long.values(), *others, *self.keep_rows]

    def is_channel(self, key: str) -> bool:
        return key not in (*self.structure(), *self.about_the_value, *self.ignore_column)

    def parts(self) -> list[LayoutPart]:
        clock = self.clock
        missing = [
            f"{code:.15g}" if name == "*" else f"{name}={code:.15g}"
            for name, codes in self.missing.items()
            for code in codes
        ]
        is_of_channels = "channel_column" in self.origins and not self.long
        return self.as_parts(
            time_column=[key for shape in (self, *self.beside) for key in shape.clock.columns],
            time_format=clock.described(),
            date_order=clock.order,
            start=None if clock.start is None else times.format_written(clock.start),
            decimal=self.decimal if self.decimal in ".," else None,
            wide=not (self.long or self.crosstab),
            columns_are=self.crosstab and f"{self.crosstab.step}s",
            **{f"{part}_column": key for part, key in self.long.items()},
            device_column=self.device,
            **{"channel_column" if is_of_channels else "depth_column": self.depth},
            ignore_column=self.ignore_column,
            keep_rows=self.keep_rows,
            units=self.units,
            missing=missing,
            multipliers=self.multipliers,
            offsets=self.offsets,
        )

    def as_parts(self, **values: Any) -> list[LayoutPart]:
        """Pairs some settings' values with their origins. Those without a value are left out."""
        return [
            LayoutPart(setting, value, self.origins.get(setting, "inferred"))
            for setting, value in values.items()
            if value or value is False
        ]


class Layout(BaseModel):
    """How a text table is laid out."""

    encoding: str
    encoding_is_open: bool = False  # Its head is plain ASCII.
    separator: str
    first_line: int
    header: Header
    rows_below_names: int
    has_units: bool
    preamble: list[list[str]]
    extents: list[tuple[int, int]] = []  # where each column stands, in a table padded with spaces
    zone: str | None
    shape: Shape

    def parts(self) -> list[LayoutPart]:
        """Lists the parts in the form in which each could be given."""
        separator = self.separator[0]
        text = self.shape.as_parts(
            encoding=self.encoding.replace("_", "-"),
            separator=SEPARATOR_NAMES.get(separator, separator),
            header_rows=self.header.lines or [0],
            first_row=self.first_line,
            columns=self.header.joined or self.header.names,
        )
        return [*text, *self.shape.parts()]
