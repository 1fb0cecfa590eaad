"""A device's track over the ground."""

from itertools import chain

import polars as pl

from upriver.api.aggregates.periods import Periods
from upriver.api.query.options import QueryOptions, prepare
from upriver.api.query.priorities import POSITION, POSITION_NAMES, TIMEOUT, Ranking
from upriver.api.query.values import UTC_TIME
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.model import times
from upriver.model.errors import NotFoundError
from upriver.model.readings import JSON_MARK, Flag, Track
from upriver.model.rows import NO_ROWS, Rows
from upriver.model.spans import Span

# A receiver reports each fix in several sentences, which arrive one after another.
_SAME_BURST, _SAME_FIX = times.SECOND // 20, times.SECOND // 2


def positions(
    snapshot: Snapshot, device: str, options: QueryOptions, every: str | None = None
) -> pl.DataFrame:
    """Returns each usable fix's time, latitude and longitude; with `every`, each period's first."""
    query = prepare(snapshot, device, [], options)
    periods = Periods.parse(every, query.zone) if every else None
    if not (channels := position_channels(query.channels)):
        raise NotFoundError(f"{device} has no {POSITION}, nor a latitude and a longitude")
    track = fixes_in(query.snapshot, channels, query.span).cast({"time": UTC_TIME})
    if not periods or track.is_empty():
        return track
    runs = periods.runs(track["time"].to_physical().to_numpy())
    return track[pl.Series(runs.firsts).filter(pl.Series(runs.starts).is_first_distinct())]


def fixes_in(snapshot: Snapshot, channels: list[Channel], span: Span) -> pl.DataFrame:
    """Returns the usable fixes in a range, with times in nanoseconds."""
    is_format_1 = snapshot.format == 1
    ranking = None if is_format_1 else Ranking.of(snapshot, channels[0].device, channels[0].name)
    first = _usable(snapshot, channels[0], span, ranking)
    others = [_usable(snapshot, channel, span, None) for channel in channels[1:]]
    if others:
        east = others[0].select("time", "source", longitude="value")
        fixes = (
            first.rename({"value": "latitude"})
            .join(east, on=["time", "source"])
            .sort("time", maintain_order=True)
        )
    else:
        text = pl.col("text").str.strip_prefix(JSON_MARK)
        fixes = first.with_columns(
            text.str.json_path_match(f"$.{name}").cast(pl.Float64, strict=False).alias(name)
            for name in ("latitude", "longitude")
        )
    fixes = fixes.select("time", "source", "latitude", "longitude").drop_nulls()
    return _one_for_each_fix(_as_format_1(fixes) if is_format_1 else fixes).drop("source")


def position_channels(channels: list[Channel]) -> list[Channel]:
    """Finds the channel that holds positions, or a latitude and a longitude, or none."""
    by_name = {channel.name.lower(): channel for channel in channels}
    for names in POSITION_NAMES:
        if set(names) <= set(by_name):
            return [by_name[name] for name in names]
    return []


def _usable(
    snapshot: Snapshot, channel: Channel, span: Span, ranking: Ranking | None
) -> pl.DataFrame:
    def counting(source: str, rows: Rows) -> Rows:
        rows = rows[rows.flag < Flag.FAIL]
        return (
            rows[ranking.keeps(Track(channel.device, channel.name, source), rows)]
            if ranking
            else rows
        )

    frames = (
        counting(source, rows).to_frame(with_notes=False).with_columns(source=pl.lit(source))
        for source, track in channel.tracks.items()
        for rows in chain([NO_ROWS], snapshot.scan(track, "corrected", span))
    )
    return pl.concat(frames).sort("time", maintain_order=True)


def _as_format_1(fixes: pl.DataFrame) -> pl.DataFrame:
    """Chooses among sources as release 0.1.0 did, so that its commits keep their answers."""
    sources = fixes.partition_by("source", maintain_order=True)
    track, *others = sorted(sources, key=len, reverse=True) or [fixes]
    for other in others:
        known = track.select("time", nearby=True).sort("time")
        near = other.sort("time").join_asof(known, on="time", strategy="nearest", tolerance=TIMEOUT)
        track = pl.concat([track, near.filter(pl.col("nearby").is_null()).drop("nearby")])
    return track.sort("time", maintain_order=True)


def _one_for_each_fix(fixes: pl.DataFrame) -> pl.DataFrame:
    step = pl.col("time").to_physical().diff()
    unmoved = (pl.col("latitude").diff() == 0) & (pl.col("longitude").diff() == 0)
    repeated = (step < _SAME_BURST) | (unmoved & (step < _SAME_FIX))
    return fixes.filter(~repeated.fill_null(False))
