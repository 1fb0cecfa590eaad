"""Chunks: the rows of many tracks as one small Parquet file, and back again."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

ROW_GROUP = 2**17
_SHARED_GROUP = 2**14
_MOST_DECIMALS = 12
_SAMPLE = 64


class Place(NamedTuple):
    row_group: int
    first_row: int
    rows: int
    decimals: int | None


def encode(frames: Sequence[pl.DataFrame]) -> tuple[bytes, list[Place]]:
    """Small frames share a row group. A column with one value goes in the file's metadata."""
    scaled = [_as_integers(frame["value"]) for frame in frames]
    whole = pl.concat(
        [frame.with_columns(column) for frame, (column, _) in zip(frames, scaled, strict=True)]
    )
    constants = {c.name: c[0] for c in whole.drop("time", "value") if _is_constant(c)}
    table = whole.drop(constants).to_arrow()
    table = table.replace_schema_metadata({"constants": json.dumps(constants)})
    integers = [name for name in table.column_names if whole.schema[name] == pl.Int64]

    places: list[Place] = []
    group_sizes: list[int] = []
    for frame, (_, decimals) in zip(frames, scaled, strict=True):
        if not group_sizes or group_sizes[-1] + frame.height > _SHARED_GROUP:
            group_sizes.append(0)
        places.append(Place(len(group_sizes) - 1, group_sizes[-1], frame.height, decimals))
        group_sizes[-1] += frame.height

    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in table.column_names if name not in integers],
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.add_key_value_metadata(table.schema.metadata)
        first = 0
        for size in group_sizes:
            writer.write_table(table.slice(first, size), row_group_size=size)
            first += size
    return sink.getvalue().to_pybytes(), places


def read_group(source: bytes | Path, row_group: int, schema: pl.Schema) -> pl.DataFrame:
    """A row group with its values still as integers."""
    opened = pa.BufferReader(source) if isinstance(source, bytes) else source
    metadata = pq.read_metadata(opened)
    constants = json.loads(metadata.metadata[b"constants"])
    words = [n for n, dtype in schema.items() if dtype == pl.Categorical and n not in constants]
    options = {"metadata": metadata, "read_dictionary": words, "page_checksum_verification": True}
    with pq.ParquetFile(opened, **options) as file:
        frame = pl.DataFrame(file.read_row_group(row_group, use_threads=False))
    return frame.select(
        pl.lit(constants[name], dtype).alias(name) if name in constants else pl.col(name)
        for name, dtype in schema.items()
    )


def with_numbers(frame: pl.DataFrame, decimals: int | None) -> pl.DataFrame:
    """Rows of one piece, with their values as numbers again."""
    if frame.is_empty():
        return frame.cast({"value": pl.Float64})
    integers = frame["value"].to_arrow()
    # The buffer as it lies: whatever is under a null is never looked at.
    stored = np.frombuffer(integers.buffers()[1], np.int64, integers.offset + len(integers))
    numbers = stored if decimals is None else stored / 10.0**decimals
    buffers = [integers.buffers()[0], pa.py_buffer(numbers)]
    values = pa.Array.from_buffers(pa.float64(), len(integers), buffers, offset=integers.offset)
    return frame.with_columns(pl.Series("value", values))


def _as_integers(column: pl.Series) -> tuple[pl.Series, int | None]:
    """Loggers write a few decimal digits, which as integers take a third of a double's room."""
    numbers = column.to_numpy()
    missing = np.isnan(numbers) if column.has_nulls() else None
    integers, decimals = _scaled(numbers if missing is None else np.where(missing, 0, numbers))
    return pl.Series("value", pa.array(integers, mask=missing)), decimals


def _scaled(numbers: NDArray[np.float64]) -> tuple[NDArray[np.int64], int | None]:
    """The fewest decimals that give every number back exactly, or else the bits."""
    sample = numbers[:_SAMPLE]
    largest = max(numbers.max(), -numbers.min())
    for decimals in range(_MOST_DECIMALS + 1):
        factor = 10.0**decimals
        if largest >= 2**53 / factor:
            break
        if (np.rint(sample * factor) / factor == sample).all():
            integers = np.rint(numbers * factor)
            inexact = integers / factor != numbers
            if not inexact.any():
                return integers.astype(np.int64), decimals
            sample = numbers[inexact][:_SAMPLE]
    return numbers.view(np.int64), None


def _is_constant(column: pl.Series) -> bool:
    if column.has_nulls():
        return column.null_count() == len(column)
    return bool(column[0] == column[-1] and (column == column[0]).all())
