"""Looks at rows that return to times which earlier rows have passed: they may be other series."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.decode import identities
from upriver.decode.decoder import Block
from upriver.decode.identities import IDENTIFIER, IDENTITY, SHEET, several_devices
from upriver.decode.placing import Times
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.times import DAY

_FEWEST_SURPLUS = 3

Placed = Iterable[tuple[Block, Times]]
"""Blocks with their times in UTC."""


class _Overlap(NamedTuple):
    rows: int  # distinct ones
    disputed: int  # those that disagree with another at their time
    surplus: int  # those of them that are not the first at their time
    line: int
    names: dict[str, list[str]]  # the columns that tell such rows apart, with some of their cells


def refuse_overlaps(placed: Placed, step: int, settings: FormatSettings) -> None:
    """Raises if many rows disagree with others at their time, or a column tells series apart.

    It looks at one time in `step`.
    """
    sequences = defaultdict[str, list[pl.DataFrame]](list)
    for block, times in placed:
        columns = {"time": pl.Series(times), "line": block.position}
        for column in block.columns:
            name = f"{column.source}\t{column.channel}"
            columns[f"number\t{name}"] = column.value
            columns |= {} if column.text is None else {f"text\t{name}": column.text}
        if block.sheet:
            columns[f"text\t\t{SHEET}"] = pl.repeat(block.sheet, len(times), eager=True)
        scattered = (times.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)
        sequences[block.sequence].append(pl.DataFrame(columns).filter(scattered % step == 0))
    tables = [pl.concat(frames, how="diagonal") for frames in sequences.values()]
    for rows in () if settings.device_column else tables:
        _refuse_series_in_turn(rows)
    overlaps = [*map(_overlap, tables)]
    disputed = [overlap for overlap in overlaps if overlap.disputed]
    share = sum(each.disputed for each in disputed) / max(sum(each.rows for each in overlaps), 1)
    # Gauges that mostly agree, as on dry days, still each have a row at every time.
    are_shared = any(2 * rows["time"].is_duplicated().sum() > len(rows) for rows in tables)
    surplus = sum(each.surplus for each in disputed)
    if share <= 0.1 and not (are_shared and surplus >= _FEWEST_SURPLUS):
        return
    names = [name for name in disputed[0].names if all(name in each.names for each in disputed)]
    if names and not settings.device_column:
        name = max(names, key=lambda name: (bool(IDENTITY.fullmatch(name)), name == SHEET))
        raise several_devices(name, disputed[0].names[name])
    if share > 0.2 and surplus >= _FEWEST_SURPLUS:
        raise InputError(
            f"{'most' if share > 0.5 else 'many'} rows have the time of another row, "
            "but other values",
            line=min(each.line for each in disputed),
            code="shared_times",
            advice="name all parts of the time with {time_column}, what tells the rows apart with "
            "{device_column} or {channel_column}, or keep them as conflicts with {choices}",
            setting="accept",
            choices=["shared_times"],
        )


def _overlap(rows: pl.DataFrame) -> _Overlap:
    cells = [name for name in rows.columns[2:] if rows[name].count()]
    numeric = [name for name in cells if name.startswith("number")]
    rows = rows.unique(["time", *cells], keep="first", maintain_order=True)
    if not numeric:
        return _Overlap(len(rows), 0, 0, 0, {})
    # Rows that fill different columns complete each other, whatever counter they also have.
    measured = [name for name in numeric if not IDENTIFIER.search(name.split("\t", 2)[2])]
    filled = [pl.col(name).count() for name in measured or numeric]
    overlaps = 2 * pl.sum_horizontal(n > 1 for n in filled) > pl.sum_horizontal(
        n > 0 for n in filled
    )
    differs = pl.any_horizontal(pl.col(name).min() != pl.col(name).max() for name in numeric)
    times = rows.group_by("time").agg(is_disputed=overlaps & differs).filter("is_disputed")
    disputed = rows.join(times.select("time"), on="time", how="semi")
    if disputed.is_empty():
        return _Overlap(len(rows), 0, 0, 0, {})
    names = {
        name.split("\t", 2)[2]: _as_names(disputed[name])
        for name in cells
        if _tells_apart(disputed, name)
    }
    first = disputed["line"].to_numpy().min()
    return _Overlap(len(rows), len(disputed), len(disputed) - len(times), int(first), names)


def _tells_apart(disputed: pl.DataFrame, column: str) -> bool:
    """Tells whether a column has a few names, of which each time has each once at most."""
    kind, _, channel = column.split("\t", 2)
    if kind != "text" and not IDENTIFIER.search(channel):
        return False
    most_at_once = int(disputed["time"].unique_counts().to_numpy().max())
    are_few = disputed[column].n_unique() <= min(2 * most_at_once, max(len(disputed) // 2, 2))
    return are_few and disputed.n_unique(["time", column]) >= 0.9 * len(disputed)


def _as_names(cells: pl.Series) -> list[str]:
    names: Sequence[object] = cells.drop_nulls().unique().sort().head(3).to_list()
    return [str(name).removesuffix(".0") for name in names]


def _refuse_series_in_turn(rows: pl.DataFrame) -> None:
    """Raises if the times begin again just where a column changes, whatever it is called."""
    if 2 * rows["time"].is_duplicated().sum() > len(rows):
        return  # Rows that share their times are judged by their values.
    if (rows["time"].sort().diff() >= 364 * DAY).all():
        return  # Years are often sorted into kinds, such as wet and dry.
    steps = rows["time"].diff().fill_null(0)
    restarts = min(steps < 0, steps > 0, key=pl.Series.sum)
    for column in rows.columns[2:] if restarts.any() else ():
        cells = rows[column]
        changes = (cells != cells.shift()).fill_null(False)
        is_in_runs = changes.sum() < cells.n_unique() <= len(rows) / 2
        if cells.has_nulls() or not is_in_runs or (restarts & ~changes).any():
            continue
        periods = rows.group_by(cells.alias("name")).agg(
            first=pl.col("time").min(), last=pl.col("time").max()
        )
        if identities.overlap({str(name): (a, b) for name, a, b in periods.rows()}):
            raise several_devices(column.split("\t", 2)[2], _as_names(cells))
