"""What a table held when it was last read, in pages by time, so that changes can be found.

Only the table ever compares two times, since only it knows how its own types sort.
"""

import io
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from upriver.collect.tables.table import Bound, Chunk, TableLayout
from upriver.model.table_rows import as_lines, column

ENTRIES = pl.Schema({"key": pl.String, "identity": pl.String, "checksum": pl.UInt32})


class Page(NamedTuple):
    """A range of times in the ledger. Together, the pages cover all time without a gap."""

    start: Bound
    stop: Bound
    rows: int

    @property
    def name(self) -> str:
        return json.dumps(self)


def in_order(names: Sequence[str]) -> list[Page]:
    """Returns the pages with these names, in order of time."""
    by_start = {page.start: page for page in (Page(*json.loads(name)) for name in names)}
    pages = [by_start.pop(None, Page(None, None, 0))]
    while pages[-1].stop is not None:
        pages.append(by_start.pop(pages[-1].stop))
    return pages


def entries_of(cells: pl.DataFrame, layout: TableLayout) -> pl.DataFrame:
    """Returns each row's key, identity and checksum.

    A null adds nothing to a checksum, so a new column changes only the rows that use it.
    """
    others = [c.name for c in cells if c.name not in layout.keys and c.count()]
    named_cells = (pl.lit(f"\0{name}\0") + column(name) for name in sorted(others))
    texts = cells.select(
        pl.concat_str(column(layout.time).str.head(0), *named_cells, ignore_nulls=True)
    )
    checksums = map(zlib.crc32, texts.to_series().cast(pl.Binary).to_list())
    identity = cells[layout.identity] if layout.identity else [None] * len(cells)
    return pl.DataFrame(
        {
            "key": as_lines(cells, layout.keys),
            "identity": identity,
            "checksum": np.fromiter(checksums, np.uint32, len(cells)),
        },
        ENTRIES,
    )


def split_into_pages(
    start: Bound, chunk: Chunk, entries: pl.DataFrame, rows: int
) -> Iterator[tuple[Page, pl.DataFrame]]:
    """Yields a chunk's entries in pages of about that many rows. No time is in two pages."""
    times, first = chunk.times, 0
    while True:
        cut = first + rows
        while cut < len(times) and times[cut] == times[cut - 1]:
            cut += 1
        part, is_last = entries[first:cut], cut >= len(times)
        yield Page(start, chunk.stop if is_last else times[cut], len(part)), part
        if is_last:
            return
        start, first = times[cut], cut


def packed(entries: pl.DataFrame) -> bytes:
    """Compresses one page's entries for storing."""
    # A slice of newer strings would bring all their bytes along.
    table = entries[ENTRIES.names()].to_arrow(compat_level=pl.CompatLevel.oldest())
    data, options = io.BytesIO(), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(data, table.schema, options=options) as stream:
        stream.write_table(table)
    return data.getvalue()


def unpacked(pages: Sequence[bytes]) -> pl.DataFrame:
    """Reads the entries of stored pages."""
    tables = [pa.ipc.open_stream(page).read_all() for page in pages]
    return pl.DataFrame(pa.concat_tables(tables).combine_chunks() if tables else None, ENTRIES)
