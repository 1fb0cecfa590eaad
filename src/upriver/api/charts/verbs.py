"""What a chart needs: any number of rows as a few thousand points, before and after the rules."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from upriver.api.base import Change, CommitLike
from upriver.api.charts.series import ROWS_A_BUCKET, ChartSeries, Drawing, formatted
from upriver.api.query.positions import PositionVerbs, position_channels
from upriver.api.query.verbs import QueryOptions
from upriver.api.rules.toml_files import drafts_of
from upriver.api.rules.verbs import Keys, RuleVerbs
from upriver.engine import levels, thinning
from upriver.engine.folder import PathName
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.readings import LEVELS
from upriver.model.rows import Column
from upriver.model.spans import ALWAYS, BEGINNING, END, Span
from upriver.model.times import TimeLike
from upriver.store import Store

MOST_CHANNELS = 24
BUCKETS, MOST_BUCKETS = 600, 4000


@dataclass
class Chart:
    device: str
    commit: int
    start: str | None  # these four are None if the channels have no rows
    through: str | None
    first: str | None
    last: str | None
    series: list[ChartSeries]


@dataclass
class Preview:
    change: Change
    after: Chart


@dataclass
class Course:
    """A track over the ground, as columns of one length."""

    fixes: int
    time: list[str]
    latitude: list[float]
    longitude: list[float]


class ChartVerbs(PositionVerbs, RuleVerbs):
    def chart(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        last: str | None = None,
        as_of: CommitLike | None = None,
        buckets: int = BUCKETS,
    ) -> Chart:
        """The first, lowest, highest and last row in each of so many equal stretches of time,
        and one with each of the flags 3, 4 and 9. `last="7d"` is the data's last week.
        """
        options = QueryOptions(start=start, until=until, through=through, as_of=as_of)
        return self._chart(device, list(channels), options, last, buckets, MOST_CHANNELS)

    def _chart(
        self,
        device: str,
        channels: list[str],
        options: QueryOptions,
        last: str | None,
        buckets: int,
        most_channels: int,
    ) -> Chart:
        store = self._store
        with store.reading():
            query = self._prepare(device, channels, options)
            if len(query.channels) > most_channels:
                raise InputError(f"a chart shows up to {most_channels} channels; name some")
            commit = store.history.head() if query.as_of is None else query.as_of
            whole = _extent(store, (number for number, _ in query.tracks.values()), query.as_of)
            if whole is None:
                return Chart(self.device_name(device), commit, None, None, None, None, [])
            span = _shown(query.span, whole, last)
            drawing = Drawing(store, query.rulebook, span, query.as_of, _edges(span, buckets))
            series = [drawing.of(track, *found) for track, found in query.tracks.items()]
        ends = (span.start, span.stop - 1, whole.start, whole.stop - 1)
        start, through, first, last = map(times.format_time, ends)
        return Chart(self.device_name(device), commit, start, through, first, last, series)

    def preview(
        self,
        rules: PathName | Keys | Iterable[Keys],
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        buckets: int = BUCKETS,
        stack: bool = False,
    ) -> Preview:
        """A dry run of `add_rules`, with the chart as it would then be."""
        change = Change(dry_run=True)
        with self._changing("rules add", change) as (commit, before):
            self._add_drafts(commit, before, drafts_of(rules), change, stack=stack)
            after = self.chart(device, *channels, start=start, through=through, buckets=buckets)
        return Preview(change, after)

    def course(
        self,
        device: str,
        *,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        buckets: int = BUCKETS,
    ) -> Course:
        """`positions`, thinned to the ends and the furthest fixes of each stretch of time."""
        store, fixes, parts = self._store, 0, []
        with store.reading():
            query = self._prepare(
                device, [], QueryOptions(start=start, through=through, as_of=as_of)
            )
            tracks = [n for c in position_channels(query.channels) for n in c.tracks.values()]
            if not (whole := _extent(store, tracks, query.as_of)):
                return Course(0, [], [], [])
            span = _shown(query.span, whole, None)
            edges = _edges(span, buckets)
            for window in levels.windows(store, tracks, span, query.as_of):
                first, final = times.format_time(window.start), times.format_time(window.stop - 1)
                found = self.positions(device, start=first, through=final, as_of=query.as_of)
                fixes += found.height
                if found.height > ROWS_A_BUCKET * buckets or span != window:
                    found = _outline(found, edges)
                parts.append(found)
        kept = pl.concat(parts)
        time = formatted(kept["time"].to_physical().to_numpy())
        return Course(fixes, time, kept["latitude"].to_list(), kept["longitude"].to_list())


def _extent(store: Store, tracks: Iterable[int], as_of: int | None) -> Span | None:
    """From the first row to the last. The catalog's ranges also hold rows that were withdrawn."""
    ends: list[Span] = []
    for track in tracks:
        extents = [e for level in LEVELS for e in store.chunks.extents(level, track, ALWAYS, as_of)]
        first = min(extents, key=lambda extent: extent.start, default=None)
        last = max(extents, key=lambda extent: extent.stop, default=None)
        if first and last and as_of is None and first.is_exact and last.is_exact:
            ends.append(Span(first.start, last.stop))
        elif opening := next(levels.scan(store, track, "corrected", ALWAYS, as_of), None):
            ends.append(opening.span.hull(levels.latest(store, track, as_of=as_of).span))
    return Span(min(e.start for e in ends), max(e.stop for e in ends)) if ends else None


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


def _edges(span: Span, buckets: int) -> Column:
    if not 0 < buckets <= MOST_BUCKETS:
        raise InputError(f"a chart has 1 to {MOST_BUCKETS} buckets, not {buckets}")
    return thinning.bucket_edges(span, buckets)


def _outline(fixes: pl.DataFrame, edges: Column) -> pl.DataFrame:
    if fixes.is_empty():
        return fixes
    starts = thinning.bucket_starts(fixes["time"].to_physical().to_numpy(), edges)
    north, east = (
        thinning.extremes(fixes[n].to_numpy(), starts) for n in ("latitude", "longitude")
    )
    return fixes[np.union1d(north, east)]
