"""What a chart needs: any number of rows as a few thousand points, before and after the rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from upriver.api.charts.series import ROWS_A_BUCKET, ChartSeries, Drawing, formatted
from upriver.api.query.options import QueryOptions, prepare
from upriver.api.query.positions import position_channels, positions
from upriver.api.rules.adding import Rules, add_drafts
from upriver.api.rules.toml_files import drafts_of
from upriver.engine.change import Change
from upriver.engine.engine import Engine, repeatable
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import thinning
from upriver.engine.summaries.reader import TrackReader
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.rows import Column
from upriver.model.spans import BEGINNING, END, Span

MOST_CHANNELS = 24
MOST_BUCKETS = 4000


@dataclass
class Chart:
    """Some of a device's series, thinned for drawing."""

    device: str
    commit: int
    start: str | None  # these four are None if the channels have no rows
    through: str | None
    first: str | None
    last: str | None
    series: list[ChartSeries]


@dataclass
class Preview:
    """What some rules would change, and the chart as it would then be."""

    change: Change
    after: Chart
    units_before: dict[str, str | None]  # by channel


@dataclass
class Course:
    """A track over the ground, as columns of one length."""

    fixes: int
    time: list[str]
    latitude: list[float]
    longitude: list[float]


def chart(
    snapshot: Snapshot,
    device: str,
    channels: Sequence[str],
    options: QueryOptions,
    *,
    last: str | None = None,
    buckets: int,
    most_channels: int = MOST_CHANNELS,
) -> Chart:
    """Thins each channel to the few rows in each of `buckets` stretches of time that draw it."""
    query, device = prepare(snapshot, device, channels, options), snapshot.device_name(device)
    if len(query.channels) > most_channels:
        raise InputError(f"a chart shows up to {most_channels} channels; name some")
    then = query.snapshot
    readers = {track: TrackReader(then, n, "corrected") for track, (n, _) in query.tracks.items()}
    whole = _extent(readers.values())
    if whole is None:
        return Chart(device, then.number, None, None, None, None, [])
    span = _shown(query.span, whole, last)
    drawing = Drawing(then, span, _checked(buckets))
    series = [
        drawing.of(track, channel, readers[track]) for track, (_, channel) in query.tracks.items()
    ]
    ends = (span.start, span.stop - 1, whole.start, whole.stop - 1)
    start, through, first, final = map(times.format_time, ends)
    return Chart(device, then.number, start, through, first, final, series)


@repeatable
def preview(
    engine: Engine,
    rules: Rules,
    device: str,
    channels: Sequence[str],
    options: QueryOptions,
    *,
    buckets: int,
    stack: bool,
) -> Preview:
    """Adds rules in a dry run, and draws the chart as it would then be."""
    drafts, change = drafts_of(rules), Change(dry_run=True)
    with engine.changing("rules add", change) as transaction:
        before = transaction.at(transaction.id - 1).channels(transaction.device_name(device))
        add_drafts(transaction, drafts, stack=stack)
        after = chart(transaction, device, channels, options, buckets=buckets)
    return Preview(change, after, {channel.name: channel.unit for channel in before})


def course(snapshot: Snapshot, device: str, options: QueryOptions, buckets: int) -> Course:
    """Thins a device's positions to the ends and the furthest fixes of each stretch of time."""
    query, fixes, parts = prepare(snapshot, device, [], options), 0, []
    tracks = [n for c in position_channels(query.channels) for n in c.tracks.values()]
    if not (whole := _extent(TrackReader(query.snapshot, n, "corrected") for n in tracks)):
        return Course(0, [], [], [])
    span = _shown(query.span, whole, None)
    edges = thinning.bucket_edges(span, _checked(buckets))
    for window in query.snapshot.windows(tracks, span):
        first, final = times.format_time(window.start), times.format_time(window.stop - 1)
        part = QueryOptions(start=first, through=final, as_of=query.snapshot.as_of)
        found = positions(snapshot, device, part)
        fixes += found.height
        if found.height > ROWS_A_BUCKET * buckets or span != window:
            found = _outline(found, edges)
        parts.append(found)
    kept = pl.concat(parts)
    time = formatted(kept["time"].to_physical().to_numpy())
    return Course(fixes, time, kept["latitude"].to_list(), kept["longitude"].to_list())


def _extent(readers: Iterable[TrackReader]) -> Span | None:
    ends = [span for reader in readers if (span := reader.extent())]
    return reduce(Span.hull, ends) if ends else None


def _shown(asked: Span, whole: Span, last: str | None) -> Span:
    if asked.is_empty:
        raise InputError("the range ends before it starts")
    stop = asked.stop if asked.stop != END else max(whole.stop, asked.start + 1)
    start = asked.start if asked.start != BEGINNING else min(whole.start, stop - 1)
    if last is not None:
        if (length := times.parse_duration(last)) <= 0:
            raise InputError("`last` is a duration such as 7d")
        start = max(start, stop - 1 - length)
    return Span(start, stop)


def _checked(buckets: int) -> int:
    if not 0 < buckets <= MOST_BUCKETS:
        raise InputError(f"a chart has 1 to {MOST_BUCKETS} buckets, not {buckets}")
    return buckets


def _outline(fixes: pl.DataFrame, edges: Column) -> pl.DataFrame:
    if fixes.is_empty():
        return fixes
    starts = thinning.bucket_starts(fixes["time"].to_physical().to_numpy(), edges)
    north, east = (
        thinning.extremes(fixes[n].to_numpy(), starts) for n in ("latitude", "longitude")
    )
    return fixes[np.union1d(north, east)]
