"""Reads a Parquet file in frames of bounded size, since a few bytes can stand for many cells."""

import io
from collections.abc import Iterator
from contextlib import suppress

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from upriver.decode.table.locate import check_width
from upriver.model.errors import InputError
from upriver.model.table_rows import as_cell

MOST_CELLS = 1_000_000_000
LARGEST_ROW_GROUP = 2**30  # unpacked
MOST_TEXT = 256 * 2**20  # in one batch

BATCH_ROWS, _BATCH_CELLS = 2**16, 2**22


def batches(data: bytes, *, only_text: bool = False) -> Iterator[pl.DataFrame]:
    """Yields a file's rows. Doubles stay doubles, and other types become their text in a CSV.

    With `only_text`, columns of numbers and times are not read, and come as one row of "0".
    """
    try:
        about = pq.read_metadata(io.BytesIO(data))
        check_width(about.num_columns)
        groups = [about.row_group(n) for n in range(about.num_row_groups)]
        if any(group.total_byte_size > LARGEST_ROW_GROUP for group in groups):
            raise InputError("a row group unpacks to more than the limit of 1 GiB")
        _check_footer(data, about)
        chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
        if (cells := sum(chunk.num_values for chunk in chunks)) > MOST_CELLS:
            raise InputError(f"the file has more than the limit of {MOST_CELLS:,} cells")
        check_width(width := max(cells // max(about.num_rows, 1), 1))  # with the items of lists
        names = about.schema.to_arrow_schema().names
        coded = {c.path_in_schema for c in chunks if c.has_dictionary_page} & {*names}
        coded -= {c.path_in_schema for c in chunks if "DELTA" in "".join(c.encodings)}
        file = pq.ParquetFile(io.BytesIO(data), metadata=about, read_dictionary=[*coded])
        wanted = None
        if only_text:
            wanted = [f.name for f in file.schema_arrow if not pa.types.is_primitive(f.type)]
            yield pl.DataFrame({name: "0" for name in names if name not in wanted})
        for batch in file.iter_batches(min(BATCH_ROWS, _BATCH_CELLS // width), columns=wanted):
            frame = pl.DataFrame(_written_out(batch).flatten())
            yield frame.select(as_cell(name, dtype) for name, dtype in frame.schema.items())
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"this is not a whole Parquet file ({error})") from error


class _FooterPassed(Exception):
    pass


class _Unread(io.BytesIO):
    def read(self, size: int | None = -1) -> bytes:
        raise _FooterPassed


def _check_footer(data: bytes, about: pq.FileMetaData) -> None:
    """Raises if a column's description is damaged.

    PyArrow ends the process if asked about such a column, but raises if asked to read it. To plan
    its reads it goes through every column, so it is stopped before the first.
    """
    with suppress(_FooterPassed):
        next(pq.ParquetFile(_Unread(data), metadata=about, pre_buffer=True).iter_batches(), None)


def _written_out(batch: pa.RecordBatch) -> pa.Table:
    """Expands dictionary columns, after checking how much text that makes."""
    batch.validate(full=True)
    columns, size = batch.columns, 0
    for place, cells in enumerate(columns):
        if isinstance(cells, pa.ExtensionArray):  # such as JSON, which Polars cannot make text of
            columns[place] = cells.storage
        elif pa.types.is_dictionary(cells.type):
            size += pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
            if size > MOST_TEXT:
                raise InputError(f"{len(batch):,} rows hold more text than the limit of 256 MiB")
            columns[place] = cells.dictionary_decode()
    return pa.table(columns, batch.schema.names)
