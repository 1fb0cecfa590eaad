"""The package's table, and what its metadata must say of each column."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from upriver.api.query.file_formats import as_text
from upriver.engine.channels import Channel
from upriver.model.clocks import NANOSECONDS
from upriver.model.errors import InputError
from upriver.model.times import SECOND

MISSING = "NA"


Batches = Callable[[], Iterator[pl.DataFrame]]
"""A function that yields the batches of a wide query with flags."""


@dataclass
class PackageColumn:
    """The columns of one channel from one source."""

    channel: Channel
    source: str
    names: list[str]  # of its values, its flags and, if wanted, the site's codes
    is_text: bool
    count: int = 0  # of the values that are not missing

    @property
    def name(self) -> str:
        return self.names[0]


@dataclass
class PackageTable:
    """What a package's table holds: its columns, its range of time and its number of rows."""

    columns: list[PackageColumn]
    first: int
    last: int = 0
    rows: int = 0
    decimals: int = 0  # of its seconds
    codes: set[str] = field(default_factory=set)


def write_table(
    path: Path, channels: list[Channel], flags: Batches, codes: Batches | None
) -> PackageTable:
    """Writes the table as CSV. It reads the values twice, since all times share one format."""

    def batches() -> Iterator[pl.DataFrame]:
        return map(_with_codes, flags(), codes()) if codes else flags()

    table = _survey(channels, batches())
    time_format = f"%Y-%m-%dT%H:%M:%S{f'%.{table.decimals}f' if table.decimals else ''}Z"
    for column in table.columns:
        column.names = (
            pl.DataFrame({"name": column.names}).select(as_text("name"))["name"].to_list()
        )
    header = ["time", *(name for column in table.columns for name in column.names)]
    with path.open("wb") as file:
        file.write(pl.DataFrame([header], orient="row").write_csv(include_header=False).encode())
        for frame in batches():
            texts = (as_text(c.name) for c in frame if c.dtype == pl.String)
            numbers = pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0")
            safe = frame.with_columns(pl.col("time").cast(NANOSECONDS), *texts, numbers)
            text = safe.write_csv(
                include_header=False, null_value=MISSING, datetime_format=time_format
            )
            file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    return table


def _with_codes(flagged: pl.DataFrame, coded: pl.DataFrame) -> pl.DataFrame:
    """Adds a column of the site's codes after each column of flags.

    The flags stay, since a value can fail a check that has no code.
    """
    columns, taken = [flagged["time"]], set(flagged.columns)
    for values, flags in zip(flagged.columns[1::2], flagged.columns[2::2], strict=True):
        name = f"{values}_code"
        while name in taken:
            name += "_"
        taken.add(name)
        columns += [flagged[values], flagged[flags], coded[flags].alias(name)]
    return pl.DataFrame(columns)


def _survey(channels: list[Channel], batches: Iterator[pl.DataFrame]) -> PackageTable:
    table = None
    for frame in (frame for frame in batches if frame.height):
        times = frame["time"]
        table = table or PackageTable(_columns(channels, frame), times[0])
        table.rows, table.last = table.rows + frame.height, times[-1]
        while (times % (SECOND // 10**table.decimals) != 0).any():
            table.decimals += 3
        for column in table.columns:
            column.count += frame[column.name].count()
            for name in column.names[2:]:
                table.codes.update(frame[name].alias("code").drop_nulls().unique())
    if table is None:
        raise InputError("there are no values in that range")
    return table


def _columns(channels: list[Channel], frame: pl.DataFrame) -> list[PackageColumn]:
    tracks = [(channel, source) for channel in channels for source in channel.tracks]
    width = (frame.width - 1) // len(tracks)
    groups = (frame.columns[start : start + width] for start in range(1, frame.width, width))
    return [
        PackageColumn(*track, names, frame[names[0]].dtype == pl.String)
        for track, names in zip(tracks, groups, strict=True)
    ]
