"""The package's table, and what its metadata must say of each column."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from upriver.model.clocks import NANOSECONDS
from upriver.model.errors import InputError
from upriver.model.times import SECOND
from upriver.pipeline.channels import Channel
from upriver.workspace.encoding import as_text

MISSING = "NA"


@dataclass
class Column:
    """One channel from one source, with its flags."""

    channel: Channel
    source: str
    name: str
    flag_name: str
    is_text: bool
    count: int = 0  # of the values that are not missing
    flags: set[str] = field(default_factory=set)


@dataclass
class Table:
    columns: list[Column]
    rows: int
    first: int
    last: int
    decimals: int  # of its seconds


def write_table(
    path: Path, channels: list[Channel], batches: Callable[[], Iterator[pl.DataFrame]]
) -> Table:
    """`batches` gives a wide query with flags. It is read twice, as all times share one format."""
    table = _survey(channels, batches())
    time_format = f"%Y-%m-%dT%H:%M:%S{f'%.{table.decimals}f' if table.decimals else ''}Z"
    names = [name for column in table.columns for name in (column.name, column.flag_name)]
    header = pl.DataFrame({"name": ["time", *names]}).select(as_text("name"))
    for column, pair in zip(table.columns, header["name"][1:].reshape((-1, 2)), strict=True):
        column.name, column.flag_name = pair
    with path.open("wb") as file:
        file.write(header.transpose().write_csv(include_header=False).encode())
        for frame in batches():
            texts = (as_text(c.name) for c in frame if c.dtype == pl.String)
            safe = frame.with_columns(pl.col("time").cast(NANOSECONDS), *texts)
            text = safe.write_csv(
                include_header=False, null_value=MISSING, datetime_format=time_format
            )
            file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    return table


def _survey(channels: list[Channel], batches: Iterator[pl.DataFrame]) -> Table:
    table = None
    for frame in (frame for frame in batches if frame.height):
        times = frame["time"]
        table = table or Table(_columns(channels, frame), 0, times[0], 0, 0)
        table.rows, table.last = table.rows + frame.height, times[-1]
        while (times % (SECOND // 10**table.decimals) != 0).any():
            table.decimals += 3
        for column in table.columns:
            column.count += frame[column.name].count()
            column.flags.update(map(str, frame[column.flag_name].drop_nulls().unique()))
    if table is None:
        raise InputError("there are no values in that range")
    return table


def _columns(channels: list[Channel], frame: pl.DataFrame) -> list[Column]:
    tracks = [(channel, source) for channel in channels for source in channel.tracks]
    names = zip(tracks, frame.columns[1::2], frame.columns[2::2], strict=True)
    return [
        Column(*track, name, flag, frame[name].dtype == pl.String) for track, name, flag in names
    ]
