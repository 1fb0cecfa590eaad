"""Lists series, with what their values mean."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from upriver.api.query.values import UTC_TIME
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.findings import FindingsCache
from upriver.model.meaning import Evidence
from upriver.model.spans import instant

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
        "kind": pl.String(),
        "stamp": pl.String(),
        "reading_units": pl.List(pl.String),
        "unit_from": pl.String(),
        "kind_from": pl.String(),
        "angle_from": pl.String(),
    }
)


def series(snapshot: Snapshot, device: str | None, *, passing_devices: bool) -> pl.DataFrame:
    """Lists each channel with its meaning, its number of rows, and its first and last time."""
    by_device: Iterable[list[Channel]]
    if device:
        by_device = [snapshot.find_channels(snapshot.device_name(device))]
    else:
        left_out = set() if passing_devices else set(snapshot.passing_devices())
        by_device = (snapshot.channels(name) for name in snapshot.devices() if name not in left_out)
    # A device at a time, since a fleet's channels take far more memory than their rows.
    cache, rows = FindingsCache(snapshot), []
    for channels in filter(None, by_device):
        tracks = [number for channel in channels for number in channel.tracks.values()]
        extents = cache.extents(channels[0].device, tracks)
        rows += [_series_row(snapshot, channel, extents) for channel in channels]
    return pl.DataFrame(rows, _SERIES, orient="row").cast({"first": UTC_TIME, "last": UTC_TIME})


def _series_row(
    snapshot: Snapshot, channel: Channel, extents: Mapping[int, list[int]]
) -> tuple[object, ...]:
    counts, firsts, lasts = zip(*(extents[n] for n in channel.tracks.values()), strict=True)
    last, source = max(zip(lasts, channel.tracks, strict=True))
    [(_, meaning)] = snapshot.meanings(channel, "corrected", instant(last), source)
    evidence: list[Evidence | None] = [meaning.unit_from, meaning.kind_from, meaning.direction_from]
    return (
        channel.device,
        channel.name,
        channel.unit,
        sum(counts),
        min(firsts),
        last,
        meaning.is_direction,
        channel.serial,
        list(filter(None, channel.tracks)),
        channel.label,
        channel.description,
        meaning.kind.value,
        meaning.stamp,
        channel.units.mixed.get("decoded") or [*filter(None, [channel.decoded_unit])],
        *(each and each.value for each in evidence),
    )


def in_words(row: Mapping[str, Any]) -> str:
    """Says what a row of `series` has settled about its values, and from what."""
    kind = row["kind"] + ("" if row["stamp"] == "instant" else f" at interval {row['stamp']}")
    parts = [kind if row["kind_from"] == Evidence.DEFAULT else f"{kind} (by {row['kind_from']})"]
    if row["angle"]:
        parts.append(f"direction (by {row['angle_from']})")
    if len(row["reading_units"]) > 1:
        parts.append(f"read in {' and '.join(row['reading_units'])}")
    if row["unit_from"] == Evidence.RULE:
        parts.append("unit by rule")
    return ", ".join(parts)
