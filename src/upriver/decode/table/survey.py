"""Works out a text table's layout, from its opening and from what its brand is known to write."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

import polars as pl
from pydantic import BaseModel

from upriver.decode.decoder import Content, Decoder, Survey
from upriver.decode.lines import (
    all_lines,
    encoding_for,
    head_text,
)
from upriver.decode.table import locate
from upriver.decode.table.find_clock import NO_TIME_COLUMN
from upriver.decode.table.header import (
    Header,
    NoHeaderError,
    preamble_zone,
    read_header,
    splits_decimals,
    usual_width,
)
from upriver.decode.table.labels import clean_name, make_unique, plain_labels
from upriver.decode.table.locate import FoundTable
from upriver.decode.table.rows import split_rows
from upriver.decode.table.shape import Label, Shape, find_shape, settle_dates
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

_BINARY = {
    (b"\xd0\xcf\x11\xe0",): "an old Office file, such as .xls; save it as .xlsx or CSV",
    (b'"TOB2"', b'"TOB3"'): "a Campbell card's own format; convert it to TOA5 with CardConvert",
    (b"CDF\x01", b"CDF\x02", b"\x89HDF"): "NetCDF or HDF; export it as CSV or Parquet",
}


class Layout(BaseModel):
    """How a text table is laid out. It is stored with the stream."""

    encoding: str
    separator: str
    first_line: int
    header: Header
    rows_below_names: int
    has_units: bool
    preamble: list[list[str]]
    zone: str | None
    shape: Shape


class TableFormat(Decoder):
    """The part of a text table's decoder that works before any row is read."""

    signature: ClassVar[str] = ""  # matches near the start of every file of this format
    about_line: ClassVar[str | None] = None  # matches the line above the names that labels need
    other_lines: ClassVar[str | None] = None  # matches more lines that precede a repeated header
    rows_are_whole: ClassVar[bool] = False  # a short row is damaged, never just trimmed
    blank_is_missing: ClassVar[bool] = True
    time_columns: ClassVar[Sequence[str] | None] = None

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        """Returns each column's channel name and unit."""
        labels = plain_labels(header.joined or header.names, header.units)
        for label, group in zip(labels, header.groups, strict=False):
            label.key = label.channel = f"{clean_name(group)} {label.key}".strip()
        return labels

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = head[:4096].replace(b"\0", b"").replace(b"\r", b"\n").decode("latin_1")
        return bool(re.search(cls.signature, start, re.M))

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        for start, advice in _BINARY.items():
            if content.head.startswith(start):
                raise InputError(f"this is {advice}")
        encoding = encoding_for(content.head)
        text = head_text(content, encoding)
        headless = None
        for found, header in cls.tables(text, settings):
            separator = found.separator
            if header is None:
                headless = headless or found
                continue
            if headless and found.data[-1].line < headless.data[0].line:
                continue  # dated lines of its preamble
            keys = [label.key for label in make_unique(cls.label(header))]
            sample = {key: [row.cell(n) for row in found.data] for n, key in enumerate(keys)}
            preferred = [key for key in keys if key in (cls.time_columns or ())] or None
            if shape := find_shape(sample, settings, separator=separator, time_columns=preferred):
                break
        else:
            if headless:
                raise NoHeaderError(usual_width(headless.data))
            raise InputError(
                "found no table with a time column",
                code=NO_TIME_COLUMN,
                advice="if there is one, name it with {time_column}",
                setting="time_column",
            )

        stamp = keys.index(next(iter(shape.clock.parts.values())))

        def whole_column() -> Iterator[pl.Series]:
            for first, lines in all_lines(content, encoding):
                for rows in split_rows(
                    lines,
                    first,
                    separator,
                    [False] * len(keys),
                    fit=lambda cells: (cells + [""] * len(keys))[: len(keys)],
                    more_may_follow=False,
                ):
                    yield rows.columns[stamp]

        hint = " ".join(header.units[stamp : stamp + 1])
        settled = settle_dates(shape, sample, settings, hint, whole_column)
        shape.split_decimal = (
            separator == "," and not cls.rows_are_whole and splits_decimals(found.data, len(keys))
        )
        cls.adjust(shape, found, text.split("\n"))
        last_heading = ([found.names, *found.below_names] if found.names else found.preamble)[-1:]
        layout = Layout(
            encoding=encoding,
            separator=separator,
            first_line=last_heading[0].last_line + 1 if last_heading and last_heading[0] else 1,
            header=header,
            rows_below_names=len(found.below_names),
            has_units=bool(header.units),
            preamble=[row.cells for row in found.preamble],
            zone=preamble_zone(found.preamble),
            shape=shape,
        )
        return Survey(layout.model_dump(mode="json"), settled and not content.fits_in_head)

    @classmethod
    def tables(
        cls, text: str, settings: FormatSettings
    ) -> Iterator[tuple[FoundTable, Header | None]]:
        """Yields ways to read a file's opening, the likeliest first."""
        lines, has_units = text.split("\n"), cls.rows_are_whole
        for found in locate.candidates(text):
            yield found, read_header(found, lines, settings, cls.about_line, has_units=has_units)

    @classmethod
    def adjust(cls, shape: Shape, found: FoundTable, lines: list[str]) -> None:
        """Corrects the survey with what the brand knows."""
