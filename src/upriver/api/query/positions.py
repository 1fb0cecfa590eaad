"""A device's track over the ground."""

import polars as pl

from upriver.api.aggregates.periods import Periods
from upriver.api.query.options import QueryOptions, prepare
from upriver.api.query.values import batches
from upriver.engine.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model import times
from upriver.model.errors import NotFoundError
from upriver.model.readings import Flag

POSITION = "navigation.position"

# A receiver reports each fix in several sentences, which arrive one after another.
_SAME_BURST, _SAME_FIX = times.SECOND // 20, times.SECOND // 2
_SOURCE_SILENCE = 5 * times.SECOND


def positions(
    snapshot: Snapshot, device: str, options: QueryOptions, every: str | None = None
) -> pl.DataFrame:
    """Returns each usable fix's time, latitude and longitude; with `every`, each period's first."""
    query = prepare(snapshot, device, [], options)
    periods = Periods.parse(every, query.zone) if every else None
    names = [channel.name for channel in position_channels(query.channels)]
    if not names:
        raise NotFoundError(f"{device} has no {POSITION}, nor a latitude and a longitude")
    first, *others = (_usable(pl.concat(batches(snapshot, device, [n], options))) for n in names)
    if others:
        east = others[0].select("time", "source", longitude="value")
        fixes = first.rename({"value": "latitude"}).join(east, on=["time", "source"])
    else:
        text = pl.col("text") if "text" in first else pl.lit(None, pl.String)
        fixes = first.with_columns(
            text.str.json_path_match(f"$.{name}").cast(pl.Float64, strict=False).alias(name)
            for name in ("latitude", "longitude")
        )
    fixes = fixes.select("time", "source", "latitude", "longitude").drop_nulls()
    track = _one_for_each_fix(_from_one_source(fixes)).drop("source")
    if not periods or track.is_empty():
        return track
    runs = periods.runs(track["time"].to_physical().to_numpy())
    return track[pl.Series(runs.firsts).filter(pl.Series(runs.starts).is_first_distinct())]


def position_channels(channels: list[Channel]) -> list[Channel]:
    """Finds the channel that holds positions, or a latitude and a longitude, or none."""
    by_name = {channel.name.lower(): channel for channel in channels}
    for names in ((POSITION,), ("latitude", "longitude"), ("lat", "lon")):
        if set(names) <= set(by_name):
            return [by_name[name] for name in names]
    return []


def _usable(rows: pl.DataFrame) -> pl.DataFrame:
    source = pl.col("source").fill_null("") if "source" in rows else pl.lit("")
    return rows.filter(pl.col("flag") < Flag.FAIL).with_columns(source=source)


def _from_one_source(fixes: pl.DataFrame) -> pl.DataFrame:
    """Keeps the main source's fixes, and others only in its gaps.

    Two antennas would make the track zigzag.
    """
    sources = fixes.partition_by("source", maintain_order=True)
    track, *others = sorted(sources, key=len, reverse=True) or [fixes]
    for other in others:
        known = track.select("time", nearby=True).sort("time")
        near = other.sort("time").join_asof(
            known, on="time", strategy="nearest", tolerance=_SOURCE_SILENCE
        )
        track = pl.concat([track, near.filter(pl.col("nearby").is_null()).drop("nearby")])
    return track.sort("time", maintain_order=True)


def _one_for_each_fix(fixes: pl.DataFrame) -> pl.DataFrame:
    step = pl.col("time").to_physical().diff()
    unmoved = (pl.col("latitude").diff() == 0) & (pl.col("longitude").diff() == 0)
    repeated = (step < _SAME_BURST) | (unmoved & (step < _SAME_FIX))
    return fixes.filter(~repeated.fill_null(False))
