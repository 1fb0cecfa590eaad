"""Frames as CSV, JSON, Parquet or an aligned table."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from upriver.cli.app import table_lines
from upriver.model import times
from upriver.model.clocks import rfc3339
from upriver.model.errors import InputError

Frames = Iterable[pl.DataFrame]

# A spreadsheet runs a cell that starts like this. A number with a sign is only a number.
_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r]"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def export(frames: Frames, format: str | None, output: Path | None, zone: str = "UTC") -> None:
    """Without a format: that of the file's extension, or on the terminal a table."""
    suffix = output.suffix.lower().lstrip(".") if output else "table"
    if format is None and suffix not in (*_WRITERS, "txt", ""):
        raise InputError(f"cannot write .{suffix}; use .csv, .json or .parquet, or give --format")
    name = format or (suffix if suffix in _WRITERS else "csv")
    if name == "parquet" and output is None and sys.stdout.isatty():
        raise InputError("Parquet is binary; give a file with -o")
    with writing_to(output) as file:
        _WRITERS[name](frames, file, zone)


@contextmanager
def writing_to(output: Path | None) -> Iterator[BinaryIO]:
    """A file is replaced only once the new one is whole."""
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif output.exists() and not output.is_file():
        with output.open("wb") as device:
            yield device
    else:
        output = output.resolve()
        if not output.parent.is_dir():
            raise InputError(f"there is no folder {output.parent}")
        unfinished = output.with_name(f".{output.name}.part")
        try:
            with unfinished.open("wb") as file:
                yield file
            unfinished.replace(output)
        finally:
            unfinished.unlink(missing_ok=True)


def with_text_times(frame: pl.DataFrame, zone: str) -> pl.DataFrame:
    columns = (column for column in frame if isinstance(column.dtype, pl.Datetime))
    return frame.with_columns(rfc3339(column.to_physical(), zone) for column in columns)


def _text_pairs(frame: pl.DataFrame) -> dict[str, str]:
    """In a long table, the columns for numbers and for text that print as one."""
    pairs = {"value": "text", "value_before": "text_before"} if "channel" in frame else {}
    return {value: text for value, text in pairs.items() if text in frame}


def _without_json_column(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop("is_json", strict=False) if _text_pairs(frame) else frame


def _as_text(name: str) -> pl.Expr:
    cell = pl.selectors.by_name(name).as_expr()
    is_formula = cell.str.contains(_FORMULA) & ~cell.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + cell).otherwise(cell).alias(name)


def _csv(frames: Frames, file: BinaryIO, zone: str) -> None:
    for index, frame in enumerate(frames):
        frame = _without_json_column(frame)
        frame = frame.with_columns(_as_text(c.name) for c in frame if c.dtype == pl.String)
        for value, text in _text_pairs(frame).items():
            frame = frame.with_columns(pl.coalesce(pl.col(value).cast(pl.String), text)).drop(text)
        if index == 0:
            names = pl.DataFrame({"name": frame.columns}).select(_as_text("name")).transpose()
            file.write(names.write_csv(include_header=False).encode())
        file.write(with_text_times(frame, zone).write_csv(include_header=False).encode())


def _rows(frame: pl.DataFrame, zone: str) -> list[dict[str, object]]:
    rows = with_text_times(frame, zone).to_dicts()
    for value, text in _text_pairs(frame).items():
        for row in rows:
            words, is_json = row.pop(text), row.pop("is_json", False)
            row[value] = row[value] if words is None else json.loads(words) if is_json else words
    return rows


def _json(frames: Frames, file: BinaryIO, zone: str) -> None:
    opening = "[\n"
    for frame in frames:
        for part in frame.iter_slices():
            file.write((opening + ",\n".join(map(json.dumps, _rows(part, zone)))).encode())
            opening = ",\n"
    file.write(b"[]\n" if opening == "[\n" else b"\n]\n")


def _table(frames: Frames, file: BinaryIO, zone: str) -> None:
    for index, frame in enumerate(map(_without_json_column, frames)):
        heads = [name for name in frame.columns if name not in _text_pairs(frame).values()]
        for number, part in enumerate(frame.iter_slices(50_000) if frame.height else [frame]):
            lines = list(table_lines(heads, ([*row.values()] for row in _rows(part, zone))))
            file.write("".join(f"{line}\n" for line in lines[bool(index or number) :]).encode())


def _parquet(frames: Frames, file: BinaryIO, zone: str) -> None:
    name = zone if times.fixed_offset(zone) in (None, 0) else zone.removeprefix("UTC")
    writer = None
    for frame in frames:
        table = frame.to_arrow()
        table = table.set_column(0, "time", table["time"].cast(pa.timestamp("ns", name)))
        writer = writer or pq.ParquetWriter(file, table.schema, compression="zstd")
        writer.write_table(table)
    if writer:
        writer.close()


_WRITERS: dict[str, Callable[[Frames, BinaryIO, str], None]] = {
    "table": _table,
    "csv": _csv,
    "json": _json,
    "parquet": _parquet,
}
