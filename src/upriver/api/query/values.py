"""Reads series' values."""

from collections.abc import Iterator, Sequence

import polars as pl

from upriver.api.query.options import Query, QueryOptions, prepare
from upriver.api.query.plain import plain_batches
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import InputError

UTC_TIME = pl.Datetime("ns", "UTC")


def batches(
    snapshot: Snapshot, device: str, channels: Sequence[str], options: QueryOptions
) -> Iterator[pl.DataFrame]:
    """Yields a query's answer in frames of bounded size. There is always at least one."""
    for frame in answer(prepare(snapshot, device, channels, options)):
        yield frame.with_columns(pl.col("time").cast(UTC_TIME))


def answer(query: Query) -> Iterator[pl.DataFrame]:
    """Yields a checked query's frames, with times in nanoseconds."""
    if query.options.get("every"):
        from upriver.api.query.periods import period_batches

        return period_batches(query)
    if query.options.get("agg") or query.options.get("speed"):
        raise InputError(
            "an aggregate needs a period",
            code="no_period",
            advice="give {every}, such as {choices}",
            setting="every",
            choices=["1h"],
        )
    return plain_batches(query)
