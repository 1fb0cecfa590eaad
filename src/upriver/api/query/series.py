"""Lists series, with what their values mean."""

import polars as pl

from upriver.api.query.values import UTC_TIME
from upriver.engine.channels import Channel
from upriver.engine.snapshot import Snapshot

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
