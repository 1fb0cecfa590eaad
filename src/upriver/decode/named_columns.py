"""Formats whose fields have names and types of their own: JSON Lines and Parquet."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import polars as pl

from upriver.decode.decoder import Content, LayoutPart, Output, Rejects, Survey
from upriver.decode.document import WholeFile
from upriver.decode.json_fields import Fields, by_label
from upriver.decode.lines import (
    LONGEST_LINE,
    TOO_LONG,
    LineDecoder,
    all_lines,
    head_text,
    survey_encoding,
    without_padding,
)
from upriver.decode.message_parts import BadMessage, as_name, as_text
from upriver.decode.table.cells import Table
from upriver.decode.table.find_clock import find_clock, kept_rows
from upriver.decode.table.labels import make_unique, plain_labels
from upriver.decode.table.layout import Shape
from upriver.decode.table.locate import SURVEYED_LINES
from upriver.decode.table.profile import Profile
from upriver.decode.table.shape import find_shape
from upriver.decode.table.time_names import abbreviated_zone, stated_zone
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.table_rows import MOST_COLUMNS, column

CELLS_AT_ONCE = 2**21  # More are read in parts, to bound the memory.

Faults = defaultdict[str, list[int]]  # lines, by their cause
Tables = Iterator[tuple[pl.DataFrame, pl.Series]]


def _survey(
    batches: Callable[[], Iterator[pl.DataFrame]],
    settings: FormatSettings,
    *,
    of_objects: bool,
    is_thorough: bool,
) -> tuple[Shape, bool]:
    def as_text(cells: pl.Series) -> pl.Series:
        return cells.alias("").cast(pl.String)

    def whole_columns(keys: Sequence[str]) -> Iterator[dict[str, pl.Series]]:
        for batch in batches():
            yield {key: as_text(batch[key]) for key in keys if key in batch.columns}

    first, known = next(batches(), pl.DataFrame()).head(SURVEYED_LINES), Profile.given(settings)
    sample = {
        name: as_text(cells).fill_null("").to_list() for name, cells in first.to_dict().items()
    }
    kept = kept_rows(sample, known)
    clock = find_clock(kept, known, of_objects=of_objects, may_ask=not settings.is_unchecked)
    clock.start = known.start if clock.needs_start else None
    clock.carries_date = False
    return find_shape(clock, kept, whole_columns, known, settings, is_thorough=is_thorough)


def _read(
    shape: Shape,
    settings: FormatSettings,
    cells: pl.DataFrame,
    positions: pl.Series,
    *,
    blank_is_missing: bool,
    may_outgrow: bool = False,
) -> Output:
    cells = cells.with_columns(
        column(key).cast(pl.String) if key in cells else pl.lit(None, pl.String).alias(key)
        for key in dict.fromkeys(shape.structure())
    )
    labels = make_unique(plain_labels(cells.columns))
    for label, name in zip(labels, cells.columns, strict=True):
        label.key = name
    said = " ".join(shape.clock.columns)
    table = Table(
        shape,
        labels,
        settings,
        stated_zone(said),
        abbreviated_zone(said),
        blank_is_missing,
        may_outgrow,
    )
    return table.read(positions, cells.to_dict())


class JsonLines(LineDecoder):
    """Reads one object a line. A nested field is named by its path: `wind.speed`."""

    version = 2
    is_checked = True

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state, layout["encoding"])
        self._shape = Shape.model_validate(layout["shape"])

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return without_padding(head[:256]).lstrip(b" \t\r\n[").startswith(b"{")

    @classmethod
    def fields(cls, line: str, settings: FormatSettings) -> Fields:
        """Returns a line's cells by their names, or nothing for a line that is no row."""
        if not line.strip("[], \t"):
            return {}
        return by_label(_fields(line)) if "[" in line else _fields(line)

    @classmethod
    def tables(cls, first: int, text: str, settings: FormatSettings, faults: Faults) -> Tables:
        """Yields lines as tables of text, with their numbers. Those left out go into `faults`."""
        lines = enumerate(text.split("\n")[:-1], first)
        return objects(lines, partial(cls.fields, settings=settings), faults)

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        encoding = survey_encoding(content, settings)

        def batches() -> Iterator[pl.DataFrame]:
            head = (1, head_text(content, encoding.name) + "\n")
            for first, text in chain([head], all_lines(content, encoding.name)):
                tables = cls.tables(first, text, settings, defaultdict(list))
                yield from (cells for cells, _ in tables)

        shape, settled = _survey(batches, settings, of_objects=True, is_thorough=content.is_doubted)
        layout = {"encoding": encoding.name, "encoding_is_open": encoding.is_open}
        settled = settled and encoding.is_settled and not content.fits_in_head
        return Survey(layout | {"shape": shape.model_dump(mode="json")}, settled)

    def layout_parts(self) -> list[LayoutPart]:
        return self._shape.parts()

    def read(self, first: int, text: str) -> Output:
        faults = defaultdict[str, list[int]](list)
        for cells, lines in self.tables(first, text, self.settings, faults):
            yield from _read(
                self._shape,
                self.settings,
                cells,
                lines,
                blank_is_missing=False,
                may_outgrow=self.may_outgrow,
            )
        yield from (Rejects(cause, lines, are_lost_rows=True) for cause, lines in faults.items())


def objects(
    lines: Iterable[tuple[int, str]], fields: Callable[[str], Fields], faults: Faults
) -> Tables:
    """Reads numbered lines one at a time, into tables of a bounded size."""
    rows: dict[int, dict[str, str]] = {}
    names: dict[str, str] = {}

    def table() -> tuple[pl.DataFrame, pl.Series]:
        cells = {name: [row.get(name) for row in rows.values()] for name in names}
        return pl.DataFrame(cells, dict.fromkeys(names, pl.String)), pl.Series([*rows])

    for number, line in lines:
        try:
            if line.strip() and (row := fields(line)):
                rows[number] = row
                names |= row
        except BadMessage as fault:
            faults[str(fault)].append(number)
        # Where each object has fields of its own, the table grows with the square of the lines.
        if len(rows) * len(names) > CELLS_AT_ONCE:
            yield table()
            rows, names = {}, {}
    if rows:
        yield table()


def _fields(line: str) -> dict[str, str]:
    if len(line) > LONGEST_LINE:
        raise BadMessage(TOO_LONG)
    text = line.strip("[], \t")  # The lines may be the entries of an array.
    try:
        # Numbers stay as written, so that a time in nanoseconds keeps every digit.
        parsed = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except (ValueError, RecursionError):
        parsed = None
    fields = dict(islice(flattened(parsed), MOST_COLUMNS + 1)) if isinstance(parsed, dict) else {}
    if not fields:
        raise BadMessage("not a JSON object")
    if len(fields) > MOST_COLUMNS:
        raise BadMessage(f"an object with more than the limit of {MOST_COLUMNS:,} fields")
    return fields


def flattened(fields: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields the leaves of nested objects and lists as text, named by their dotted paths."""
    for name, value in fields.items():
        if isinstance(value, dict | list):
            nested = value if isinstance(value, dict) else dict(enumerate(value))
            yield from flattened(nested, as_name(f"{prefix}{name}."))
        else:
            text = (
                "NaN" if value is None else str(value).lower() if isinstance(value, bool) else value
            )
            yield as_name(f"{prefix}{name}"), as_text(text)


class Parquet(WholeFile):
    """Reads a Parquet file's columns as a table."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"PAR1")

    def finish(self) -> Output:
        data = bytes(self.data)
        batches = partial(_batches, data)
        shape, _ = _survey(
            batches, self.settings, of_objects=False, is_thorough=not self.may_outgrow
        )
        self._parts = shape.parts()
        first = 1
        for batch in _batches(data):
            positions = pl.int_range(first, first + batch.height, eager=True)
            yield from _read(
                shape,
                self.settings,
                batch,
                positions,
                blank_is_missing=True,
                may_outgrow=self.may_outgrow,
            )
            first += batch.height

    def layout_parts(self) -> list[LayoutPart]:
        return self._parts

    def excerpt(self, content: Content, position: int) -> str:
        for batch in _batches(b"".join(content.read())):
            if position <= batch.height:
                return json.dumps(batch.row(position - 1, named=True), ensure_ascii=False)
            position -= batch.height
        return ""


def _batches(data: bytes) -> Iterator[pl.DataFrame]:
    from upriver.decode.parquet_batches import batches  # PyArrow's reader takes long to load.

    return batches(data)
