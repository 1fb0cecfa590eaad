"""Reads series' values."""

from collections.abc import Iterator, Sequence

import polars as pl

from upriver.api.query.layout import with_column
from upriver.api.query.options import Query, QueryOptions, prepare
from upriver.api.query.plain import plain_batches
from upriver.engine.snapshot import Snapshot
from upriver.model.clocks import frame_zone
from upriver.model.errors import InputError

UTC_TIME = pl.Datetime("ns", "UTC")
_PERIOD_OPTIONS = ("agg", "speed", "anchor", "min_coverage", "keep_empty", "closing")


def batches(
    snapshot: Snapshot, device: str, channels: Sequence[str], options: QueryOptions
) -> Iterator[pl.DataFrame]:
    """Yields a query's answer in frames of bounded size. There is always at least one."""
    yield from with_datetimes(prepare(snapshot, device, channels, options))


def with_datetimes(query: Query) -> Iterator[pl.DataFrame]:
    """Yields a checked query's frames as users get them."""
    # Periods are labelled in their zone, so that a local day has its own date.
    zone = frame_zone(query.zone) if query.options.get("every") else "UTC"
    for frame in answer(query):
        yield with_column(frame, frame.get_column("time").cast(pl.Datetime("ns", zone)))


def answer(query: Query) -> Iterator[pl.DataFrame]:
    """Yields a checked query's frames, with times in nanoseconds."""
    if query.options.get("every"):
        from upriver.api.aggregates.answer import Aggregation

        return Aggregation(query).batches()
    if any(query.options.get(key) not in (None, False, "", []) for key in _PERIOD_OPTIONS):
        raise InputError(
            "an aggregate needs a period",
            code="no_period",
            advice="give {every}, such as {choices}",
            setting="every",
            choices=["1h"],
        )
    return plain_batches(query)
