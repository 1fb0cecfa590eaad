"""A device's table in a package, and what the metadata must say of each column."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from upriver.api.query.file_formats import as_text
from upriver.api.query.layout import QueryLayout, Role
from upriver.api.query.options import Query
from upriver.api.query.plain import plain_batches, plain_layout
from upriver.engine.meaning.channels import Channel
from upriver.model.clocks import NANOSECONDS
from upriver.model.errors import InputError
from upriver.model.files import sync_file
from upriver.model.meaning import Meaning
from upriver.model.notes import SEPARATOR
from upriver.model.spans import Span
from upriver.model.times import SECOND

MISSING = "NA"
MILLISECOND = SECOND // 1000  # the finest step of any time format that EDI prefers


@dataclass
class PackageColumn:
    """The columns of one channel from one source."""

    channel: Channel
    source: str
    names: dict[Role, str]  # of its values, its flags, and any codes, qualifiers and grades
    is_text: bool
    meanings: list[tuple[Span, Meaning]]
    count: int = 0  # of the values that are not missing
    is_approved: bool = False  # throughout the table
    qualifiers: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.names["value"]


@dataclass
class PackageTable:
    """What a device's table holds: its columns, its range of time and its number of rows."""

    device: str
    file: str
    columns: list[PackageColumn]
    first: int = 0
    last: int = 0
    rows: int = 0
    decimals: int = 0  # of its seconds
    is_cut: bool = False  # Some times are finer than they are written.
    rest_column: str | None = None  # has the nanoseconds, if rows cannot be told apart without
    codes: set[str] = field(default_factory=set)

    @property
    def span(self) -> Span:
        return Span(self.first, self.last + 1)

    @property
    def purpose(self) -> str:
        """Its description. A later release finds the same device's table by it."""
        return f"Corrected values of {self.device}, each with its quality flag"


def write_table(path: Path, query: Query, *, with_codes: bool) -> PackageTable:
    """Writes a wide query as CSV. It reads the values twice, since all times share one format."""
    layout = replace(plain_layout(query), with_codes=with_codes, approved={})
    table = PackageTable(query.channels[0].device, path.name, _columns(query, layout))
    _survey(table, plain_batches(query, layout))
    for column in table.columns:
        approved = query.snapshot.approved_spans(column.channel.tracks[column.source], table.span)
        column.is_approved = approved == [table.span]
    time_format = f"%Y-%m-%dT%H:%M:%S{f'%.{table.decimals}f' if table.decimals else ''}Z"
    for column in table.columns:
        names = pl.DataFrame({"name": [*column.names.values()]}).select(as_text("name"))
        column.names = dict(zip(column.names, names["name"], strict=True))
    header = ["time", *(name for column in table.columns for name in column.names.values())]
    if table.rest_column:
        while table.rest_column in header:
            table.rest_column += "_"
        header.append(table.rest_column)
    rest = [(pl.col("time") % MILLISECOND).alias(table.rest_column)] if table.rest_column else []
    time = (pl.col("time") // MILLISECOND * MILLISECOND).cast(NANOSECONDS)
    with path.open("wb") as file:
        file.write(pl.DataFrame([header], orient="row").write_csv(include_header=False).encode())
        for frame in plain_batches(query, layout):
            texts = (as_text(c.name) for c in frame if c.dtype == pl.String)
            numbers = pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0")
            safe = frame.with_columns(time, *texts, numbers, *rest)
            safe.write_csv(
                file, include_header=False, null_value=MISSING, datetime_format=time_format
            )
    sync_file(path)
    return table


def _columns(query: Query, layout: QueryLayout) -> list[PackageColumn]:
    return [
        PackageColumn(
            channel,
            track.source,
            {column.role: column.name for column in columns},
            track in layout.with_text,
            query.snapshot.meanings(channel, query.level, query.span, track.source),
        )
        for (track, (_, channel)), columns in zip(
            query.tracks.items(), layout.wide_columns, strict=True
        )
    ]


def _survey(table: PackageTable, batches: Iterator[pl.DataFrame]) -> None:
    """Fills in what only the rows can tell."""
    for frame in filter(len, batches):
        times = frame["time"]
        table.first = table.first if table.rows else times[0]
        before = times.shift(fill_value=table.last if table.rows else times[0])
        table.rows, table.last = table.rows + frame.height, times[-1]
        if (times % SECOND != 0).any():
            table.decimals = 3
            table.is_cut |= (times % MILLISECOND != 0).any()
        if ((times != before) & (times // MILLISECOND == before // MILLISECOND)).any():
            table.rest_column = "nanosecond"
        for column in table.columns:
            column.count += frame[column.name].count()
            table.codes.update(_distinct(frame, column.names.get("code")))
            for cell in _distinct(frame, column.names.get("qualifiers")):
                column.qualifiers.update(cell.split(SEPARATOR))
    if not table.rows:
        raise InputError(f"{table.device} has no values in that range")


def _distinct(frame: pl.DataFrame, name: str | None) -> list[str]:
    # Polars takes some names, such as ^a$, for patterns.
    return frame[name].alias("cell").drop_nulls().unique().to_list() if name else []
