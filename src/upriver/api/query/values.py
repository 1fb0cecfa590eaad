"""Lists series and reads their values."""

from collections.abc import Iterator, Sequence

import polars as pl

from upriver.api.query.options import Query, QueryOptions, prepare
from upriver.api.query.plain import plain_batches
from upriver.engine.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model.errors import InputError

UTC_TIME = pl.Datetime("ns", "UTC")

_SERIES = pl.Schema(
    {
        "device": pl.String(),
        "channel": pl.String(),
        "unit": pl.String(),
        "count": pl.Int64(),
        "first": pl.Int64(),
        "last": pl.Int64(),
        "angle": pl.Boolean(),
        "serial": pl.String(),
        "sources": pl.List(pl.String),
        "name": pl.String(),
        "description": pl.String(),
    }
)


def series(snapshot: Snapshot, device: str | None, *, passing_devices: bool) -> pl.DataFrame:
    """Lists each channel with its unit, its number of rows, and its first and last time."""
    if device:
        channels = snapshot.find_channels(snapshot.device_name(device))
    else:
        left_out = set() if passing_devices else set(snapshot.passing_devices())
        devices = [name for name in snapshot.devices() if name not in left_out]
        channels = [channel for name in devices for channel in snapshot.channels(name)]
    rows = [_series_row(snapshot, channel) for channel in channels]
    return pl.DataFrame(rows, _SERIES, orient="row").cast({"first": UTC_TIME, "last": UTC_TIME})


def _series_row(snapshot: Snapshot, channel: Channel) -> tuple[object, ...]:
    counts, firsts, lasts = zip(*map(snapshot.count_and_ends, channel.tracks.values()), strict=True)
    return (
        channel.device,
        channel.name,
        channel.unit,
        sum(counts),
        min(firsts),
        max(lasts),
        channel.angle,
        channel.serial,
        list(filter(None, channel.tracks)),
        channel.label,
        channel.description,
    )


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
