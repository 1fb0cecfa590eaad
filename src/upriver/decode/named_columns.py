"""Formats whose fields have names and types of their own: JSON Lines and Parquet."""

import io
import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from upriver.decode.decoder import Content, Json, Output, Rejects, Survey
from upriver.decode.document import WholeFile
from upriver.decode.lines import (
    LineDecoder,
    all_lines,
    encoding_for,
    head_text,
    narrowed,
)
from upriver.decode.message_parts import as_text
from upriver.decode.table.cells import Table
from upriver.decode.table.find_clock import abbreviated_zone, stated_zone
from upriver.decode.table.labels import plain_labels, told_apart
from upriver.decode.table.locate import MOST_COLUMNS, SURVEYED_LINES
from upriver.decode.table.shape import Shape, find_shape, settle_dates
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.table_rows import as_cell

_BATCH_ROWS = 2**16


def _survey(batches: Iterator[pl.DataFrame], settings: FormatSettings) -> tuple[Shape, bool]:
    first = next(batches, pl.DataFrame())
    sample = {c.name: c.head(SURVEYED_LINES).cast(pl.String).fill_null("").to_list() for c in first}
    shape = find_shape(sample, settings)
    if shape is None:
        raise InputError("found no field with a time; if there is one, name it with --time-column")
    stamp = next(iter(shape.clock.parts.values()))

    def whole_column() -> Iterator[pl.Series]:
        yield first[stamp]
        yield from (batch[stamp] for batch in batches if stamp in batch.columns)

    return shape, settle_dates(shape, sample, settings, "", whole_column)


def _read(
    shape: Shape,
    settings: FormatSettings,
    cells: pl.DataFrame,
    positions: pl.Series,
    *,
    blank_is_missing: bool,
) -> Output:
    needed = [
        *shape.clock.parts.values(),
        *shape.long.values(),
        *filter(None, [shape.device, shape.depth]),
    ]
    cells = cells.with_columns(
        pl.col(key).cast(pl.String) if key in cells else pl.lit(None, pl.String).alias(key)
        for key in needed
    )
    labels = told_apart(plain_labels(cells.columns))
    for label, name in zip(labels, cells.columns, strict=True):
        label.key = name
    said = " ".join(shape.clock.parts.values())
    table = Table(
        shape, labels, settings, stated_zone(said), abbreviated_zone(said), blank_is_missing
    )
    return table.read(positions, cells.to_dict())


class JsonLines(LineDecoder):
    """One object a line. A nested field is named by its path: `wind.speed`."""

    def __init__(self, layout: Json, settings: FormatSettings, state: Json | None) -> None:
        super().__init__(layout, settings, state, layout["encoding"])
        self._shape = Shape.model_validate(layout["shape"])

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return narrowed(head[:256]).lstrip(b" \t\r\n[").startswith(b"{")

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        encoding = encoding_for(content.head)

        def batches() -> Iterator[pl.DataFrame]:
            yield _objects(1, head_text(content, encoding) + "\n")[0]
            yield from (_objects(*lines)[0] for lines in all_lines(content, encoding))

        shape, settled = _survey(batches(), settings)
        layout = {"encoding": encoding, "shape": shape.model_dump(mode="json")}
        return Survey(layout, settled and not content.fits_in_head)

    def read(self, first: int, text: str) -> Output:
        cells, positions, bad = _objects(first, text)
        if bad:
            yield Rejects("not a JSON object", bad)
        if positions:
            lines = pl.Series(positions)
            yield from _read(self._shape, self.settings, cells, lines, blank_is_missing=False)


def _objects(first: int, text: str) -> tuple[pl.DataFrame, list[int], list[int]]:
    """The lines as a table of text, their numbers, and the numbers of those left out."""
    rows, positions, bad = [], [], []
    for number, line in enumerate(text.split("\n")[:-1], first):
        try:
            # Numbers stay as written, so that a time in nanoseconds keeps every digit.
            parsed = json.loads(
                line.rstrip(", "), parse_float=str, parse_int=str, parse_constant=str
            )
            fields = dict(_flattened(parsed)) if isinstance(parsed, dict) else None
        except (ValueError, RecursionError):
            fields = None
        if fields:
            rows.append(fields)
            positions.append(number)
        elif line.strip("[] \t"):
            bad.append(number)
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) > MOST_COLUMNS:
        raise InputError(f"the objects have more than the limit of {MOST_COLUMNS:,} fields")
    columns = [pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names]
    return pl.DataFrame(columns), positions, bad


def _flattened(fields: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict | list):
            nested = value if isinstance(value, dict) else dict(enumerate(value))
            yield from _flattened(nested, f"{prefix}{name}.")
        else:
            text = (
                "NaN" if value is None else str(value).lower() if isinstance(value, bool) else value
            )
            yield as_text(f"{prefix}{name}"), as_text(text)


class Parquet(WholeFile):
    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"PAR1")

    def finish(self) -> Output:
        data = bytes(self.data)
        shape, _ = _survey(_batches(data), self.settings)
        first = 1
        for batch in _batches(data):
            positions = pl.int_range(first, first + batch.height, eager=True)
            yield from _read(shape, self.settings, batch, positions, blank_is_missing=True)
            first += batch.height

    def excerpt(self, content: Content, position: int) -> str:
        for batch in _batches(b"".join(content.read())):
            if position <= batch.height:
                return json.dumps(batch.row(position - 1, named=True), ensure_ascii=False)
            position -= batch.height
        return ""


def _batches(data: bytes) -> Iterator[pl.DataFrame]:
    """Doubles stay doubles, and every other type becomes the text that it would be in a CSV."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        for batch in pq.ParquetFile(io.BytesIO(data)).iter_batches(_BATCH_ROWS):
            frame = pl.DataFrame(pa.Table.from_batches([batch]).flatten())
            yield frame.select(as_cell(name, dtype) for name, dtype in frame.schema.items())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this is not a whole Parquet file ({error})") from error
