"""Frames as the bytes of a CSV, JSON or Parquet file, a part at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from typing import Any, Literal

import polars as pl
import pyarrow as pa

from upriver.api.export.legend import UNITLESS
from upriver.api.query.layout import with_column
from upriver.model import times
from upriver.model.clocks import rfc3339

Frames = Iterable[pl.DataFrame]
About = dict[str, Any] | None  # an answer's description, as JSON
Encoder = Callable[[Frames, str, About], Iterator[bytes]]
"""The second argument is the zone that times are written in."""
Quoting = Literal["necessary", "non_numeric"]

# A spreadsheet runs a cell that starts like this. A number with a sign is only a number.
_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r]"
_UNSAFE_IN_JSON = re.compile(r'[,;][ "\\]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[^\S \n]')
_FEW_CELLS, _CELLS_AT_ONCE = 100, 350_000
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def with_text_times(frame: pl.DataFrame, zone: str) -> pl.DataFrame:
    for column in [column for column in frame if isinstance(column.dtype, pl.Datetime)]:
        frame = with_column(frame, rfc3339(column.to_physical(), zone))
    return frame


def _text_pairs(frame: pl.DataFrame) -> dict[str, str]:
    """Pairs a long table's columns for numbers and for text, which print as one."""
    pairs = {"value": "text", "value_before": "text_before"} if "channel" in frame else {}
    return {value: text for value, text in pairs.items() if text in frame}


def _without_json_column(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop("is_json", strict=False) if _text_pairs(frame) else frame


def as_text(name: str) -> pl.Expr:
    cell = pl.selectors.by_name(name).as_expr()
    is_formula = cell.str.contains(_FORMULA) & ~cell.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + cell).otherwise(cell).alias(name)


def in_slices(frames: Frames) -> Iterator[pl.DataFrame]:
    """Divides frames, since rows grow several times as text.

    An empty one stays, for its columns.
    """
    for frame in frames:
        rows = max(_CELLS_AT_ONCE // max(frame.width, 1), 1000)
        yield from frame.iter_slices(rows) if frame.height else [frame]


def _may_hold_formulas(column: pl.Series) -> bool:
    """Tells quickly. A column of names has few distinct cells, and is cleared by those."""
    if column.dtype != pl.String or column.null_count() == len(column):
        return False
    distinct = column.unique() if (first := column.min()) != column.max() else [str(first)]
    return len(distinct) > _FEW_CELLS or any(re.match(_FORMULA, cell or "") for cell in distinct)


def comment_lines(about: About) -> bytes:
    """Writes a description as lines of `# key: JSON`, with a line for each item of a list.

    A spreadsheet splits them at commas, so what could then start a formula is written as an escape.
    So is unusual white space, since some programs take U+2028 for the end of a line.
    """
    lines = (
        f"# {key}: {json.dumps(item, ensure_ascii=False)}\n"
        for key, value in (about or {}).items()
        for item in (value if isinstance(value, list) else [value])
    )
    escaped = _UNSAFE_IN_JSON.sub(lambda m: f"{m[0][:-1]}\\u{ord(m[0][-1]):04x}", "".join(lines))
    return escaped.encode()


def as_csv(frames: Frames, zone: str, about: About = None) -> Iterator[bytes]:
    """Writes frames as CSV, after any description.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    # A reader that skips comments would end a line at a # that is not in quotes.
    quotes: Quoting = "non_numeric" if about else "necessary"
    for index, frame in enumerate(in_slices(frames)):
        frame = _without_json_column(frame)
        if texts := [as_text(column.name) for column in frame if _may_hold_formulas(column)]:
            frame = frame.with_columns(texts)
        for value, text in _text_pairs(frame).items():
            frame = frame.with_columns(pl.coalesce(pl.col(value).cast(pl.String), text)).drop(text)
        header = b"" if index else comment_lines(about) + _header(tuple(frame.columns), quotes)
        rows = BytesIO()
        with_text_times(frame, zone).write_csv(rows, include_header=False, quote_style=quotes)
        yield header + rows.getvalue()


@lru_cache(16)
def _header(names: tuple[str, ...], quotes: Quoting) -> bytes:
    row = pl.DataFrame({"name": names}).select(as_text("name")).transpose()
    return row.write_csv(include_header=False, quote_style=quotes).encode()


def heads_of(frame: pl.DataFrame) -> list[str]:
    """Returns the keys of `rows_of`."""
    merged = _text_pairs(frame).values()
    return [name for name in _without_json_column(frame).columns if name not in merged]


def rows_of(frame: pl.DataFrame, zone: str, *, parse_json: bool = True) -> list[dict[str, object]]:
    """Returns a frame's rows as dictionaries, with numbers and text under one key."""
    rows = with_text_times(frame, zone).to_dicts()
    for value, text in _text_pairs(frame).items():
        for row in rows:
            words, is_json = row.pop(text), row.pop("is_json", False) and parse_json
            row[value] = row[value] if words is None else json.loads(words) if is_json else words
    return rows


def as_json(frames: Frames, zone: str, about: About = None) -> Iterator[bytes]:
    """Writes an array of rows; with a description, an object with `metadata` and `rows`."""
    if about:
        yield f'{{"metadata": {json.dumps(about)},\n"rows": '.encode()
        yield from as_json(frames, zone)
        yield b"}\n"
        return
    opening = "[\n"
    for frame in frames:
        for part in frame.iter_slices(1000):
            yield (opening + ",\n".join(map(json.dumps, rows_of(part, zone)))).encode()
            opening = ",\n"
    yield b"[]\n" if opening == "[\n" else b"\n]\n"


def as_parquet(frames: Frames, zone: str, about: About = None) -> Iterator[bytes]:
    """Writes frames as Parquet, with any description under the key `upriver`."""
    import pyarrow.parquet as pq

    name = zone if times.fixed_offset(zone) in (None, 0) else zone.removeprefix("UTC")
    writer, written = None, BytesIO()
    for frame in frames:
        table = frame.to_arrow()
        table = table.set_column(0, "time", table["time"].cast(pa.timestamp("ns", name)))
        writer = writer or pq.ParquetWriter(
            written, _described(table.schema, about), compression="zstd"
        )
        writer.write_table(table)
        yield written.getvalue()
        written.truncate(written.seek(0))  # The writer counts its own offsets.
    if writer:
        writer.close()
    yield written.getvalue()


def _described(schema: pa.Schema, about: About) -> pa.Schema:
    """Adds a description to a schema, and to each column of a wide table its unit and kind."""
    if not about:
        return schema
    own = {
        name: _field_metadata(series, role)
        for series in about["series"]
        for role, name in series.get("columns", {}).items()
    }
    fields = (
        field.with_metadata(own[field.name]) if own.get(field.name) else field for field in schema
    )
    return pa.schema(fields, {"upriver": json.dumps(about)})


def _field_metadata(series: dict[str, Any], role: str) -> dict[str, str]:
    if statistic := series.get("statistics", {}).get(role):
        has_unit = "unit" in series and statistic not in UNITLESS
        return {"statistic": statistic} | ({"unit": series["unit"]} if has_unit else {})
    return {key: series[key] for key in ("unit", "kind") if key in series and role == "value"}


ENCODERS: dict[str, Encoder] = {"csv": as_csv, "json": as_json, "parquet": as_parquet}
