"""What a chart needs: any number of rows as a few thousand points, before and after the rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from upriver.correct.baseline import DEFAULT_MISSING
from upriver.correct.repeats import merge_repeats
from upriver.correct.step import Step
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.notes import words_of
from upriver.model.readings import LEVELS, Flag, Level, Track
from upriver.model.rows import NO_ROWS, Column, Rows, is_constant
from upriver.model.spans import ALWAYS, BEGINNING, END, Span, within
from upriver.model.times import TimeLike
from upriver.pipeline import levels, thinning
from upriver.pipeline.channels import Channel
from upriver.pipeline.lineage import describe_span
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store
from upriver.workspace.base import Change, CommitLike
from upriver.workspace.plotting import MOST_PANELS
from upriver.workspace.positions import PositionVerbs, position_channels
from upriver.workspace.querying import UTC_TIME, QueryOptions
from upriver.workspace.rule_files import Draft
from upriver.workspace.rules import Keys, RuleVerbs

BUCKETS, MOST_BUCKETS = 600, 4000

_ROWS_A_BUCKET = 4  # which `thinning.extremes` keeps
_WINDOW_ROWS = 2**15
_MARKED = (Flag.SUSPECT, Flag.FAIL, Flag.MISSING)


@dataclass
class Points:
    """Columns of one length. Each point is a stored row, which `trace` finds by its time."""

    time: list[str]
    value: list[float | str | None]
    flag: list[int]
    reason: list[str | None]


@dataclass
class Silence:
    after: str
    before: str


@dataclass
class RuleRange:
    id: int
    commit: int
    author: str
    start: str | None
    through: str | None
    rule: dict[str, Any]


@dataclass
class ChartSeries:
    channel: str
    source: str
    name: str | None
    unit: str | None
    decoded_unit: str | None
    rows: int
    is_thinned: bool
    corrected: Points
    decoded: Points | None  # None where no rule is in force
    gap_count: int
    gaps: list[Silence]  # the longest that starts in each bucket
    rules: list[RuleRange]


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
        through: TimeLike | None = None,
        last: str | None = None,
        as_of: CommitLike | None = None,
        buckets: int = BUCKETS,
    ) -> Chart:
        """The first, lowest, highest and last row in each of so many equal stretches of time,
        and one with each of the flags 3, 4 and 9. `last="7d"` is the data's last week.
        """
        store = self._store
        with store.reading():
            options = QueryOptions(start=start, through=through, as_of=as_of)
            query = self._prepare(device, list(channels), options)
            if len(query.channels) > MOST_PANELS:
                raise InputError(f"a chart shows up to {MOST_PANELS} channels; name some")
            commit = store.history.head() if query.as_of is None else query.as_of
            whole = _extent(store, (number for number, _ in query.tracks.values()), query.as_of)
            if whole is None:
                return Chart(self.device_name(device), commit, None, None, None, None, [])
            span = _shown(query.span, whole, last)
            drawing = _Drawing(store, query.rulebook, span, query.as_of, _edges(span, buckets))
            series = [drawing.of(track, *found) for track, found in query.tracks.items()]
        ends = (span.start, span.stop - 1, whole.start, whole.stop - 1)
        start, through, first, last = map(times.format_time, ends)
        return Chart(self.device_name(device), commit, start, through, first, last, series)

    def preview(
        self,
        rules: Iterable[Keys],
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        buckets: int = BUCKETS,
    ) -> Preview:
        """A dry run of `add_rules`, with the chart as it would then be."""
        change = Change(dry_run=True)
        with self._changing("rules add", change) as (commit, before):
            self._add_drafts(commit, before, [*map(Draft, rules)], change)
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
                if found.height > _ROWS_A_BUCKET * buckets or span != window:
                    found = _outline(found, edges)
                parts.append(found)
        kept = pl.concat(parts)
        time = _formatted(kept["time"].to_physical().to_numpy())
        return Course(fixes, time, kept["latitude"].to_list(), kept["longitude"].to_list())


@dataclass
class _Drawing:
    store: Store
    rulebook: Rulebook
    span: Span
    as_of: int | None
    edges: Column

    def of(self, track: Track, number: int, channel: Channel) -> ChartSeries:
        store, as_of = self.store, self.as_of
        cover = within(store.catalog.plan(number, as_of).cover, self.span)
        windows = self._windows(number, "corrected" if cover == [self.span] else "decoded")
        corrected, silences = [], np.empty((0, 2), np.int64)
        count, gap_count, previous = 0, 0, NO_ROWS
        for window in windows:
            if not (rows := levels.read(store, number, "corrected", window, as_of)):
                continue
            corrected.append(self._thinned(rows, len(windows)))
            if not rows.has_text:
                before = previous or self._before(number, rows)
                after = self._after(number, rows) if window == windows[-1] else NO_ROWS
                found = thinning.gaps(np.concatenate([before.time, rows.time, after.time]))
                silences = self._longest_in_each(np.concatenate([silences, found]))
                gap_count, previous = gap_count + len(found), rows[-1:]
            count += len(rows)
        shown = Rows.concat(corrected)
        return ChartSeries(
            channel=channel.name,
            source=track.source,
            name=channel.label,
            unit=channel.unit,
            decoded_unit=channel.decoded_unit,
            rows=count,
            is_thinned=len(shown) < count,
            corrected=_points(shown),
            decoded=_points(self._decoded(number, cover, shown)) if cover else None,
            gap_count=gap_count,
            gaps=[*map(Silence, *map(_formatted, silences.T))],
            rules=self._rules(track),
        )

    def _windows(self, number: int, level: Level) -> list[Span]:
        """They end where stored pieces do, so that rows are seldom copied to join two."""
        edges, held = [self.span.start], 0
        for extent in self.store.chunks.extents(level, number, self.span, self.as_of):
            if held >= _WINDOW_ROWS and extent.start > edges[-1]:
                edges.append(extent.start)
                held = 0
            held += extent.rows
        parts = (Span(*pair) for pair in pairwise([*edges, self.span.stop]))
        return [w for part in parts for w in levels.windows(self.store, [number], part, self.as_of)]

    def _before(self, number: int, rows: Rows) -> Rows:
        """The row before the range, if the range may begin in a gap."""
        if not self._would_show(rows.span.start - self.span.start):
            return NO_ROWS
        return levels.latest(self.store, number, self.span.start, self.as_of)

    def _after(self, number: int, rows: Rows) -> Rows:
        if not self._would_show(self.span.stop - rows.span.stop):
            return NO_ROWS
        later = levels.scan(self.store, number, "corrected", Span(self.span.stop), self.as_of)
        return next(later, NO_ROWS)[:1]

    def _would_show(self, length: int) -> bool:
        return length * len(self.edges) > self.span.stop - self.span.start

    def _decoded(self, number: int, cover: list[Span], corrected: Rows) -> Rows:
        """Where no rule is in force the levels are alike, and nothing is read again."""
        windows, parts = self._windows(number, "decoded"), []
        for window in windows:
            if not within(cover, window):
                parts.append(corrected.between(window))
                continue
            rows = merge_repeats(self.store.chunks.read("decoded", number, window, self.as_of))
            kept = self._thinned(rows, len(windows))
            # A code such as -9999 is no measurement, and would hide its bucket's real minimum.
            if np.isin(kept.value, DEFAULT_MISSING).any():
                values = np.where(np.isin(rows.value, DEFAULT_MISSING), np.nan, rows.value)
                kept = self._thinned(rows.replace(value=values), len(windows))
            parts.append(kept)
        return Rows.concat(parts)

    def _thinned(self, rows: Rows, windows: int) -> Rows:
        if len(rows) * windows <= _ROWS_A_BUCKET * len(self.edges):
            return rows
        starts = thinning.bucket_starts(rows.time, self.edges)
        chosen = [thinning.extremes(rows.value, starts)]
        if not is_constant(rows.flag):
            marked = np.flatnonzero(rows.flag >= Flag.SUSPECT.value)
            flags = rows.flag[marked]
            chosen += [thinning.first_in_each(marked[flags == f.value], starts) for f in _MARKED]
        return rows[np.unique(np.concatenate(chosen))]

    def _longest_in_each(self, silences: Column) -> Column:
        silences = silences[np.argsort(silences[:, 0] - silences[:, 1], kind="stable")]
        buckets = self.edges.searchsorted(silences[:, 0], "right")
        return silences[np.unique(buckets, return_index=True)[1]]

    def _rules(self, track: Track) -> list[RuleRange]:
        ranges = []
        for entry in self.rulebook.for_track(track):
            if isinstance(entry.rule, Step) and entry.rule.span.overlaps(self.span):
                stored, ends = self.rulebook.stored[entry.id], describe_span(entry.rule.span)
                about = (entry.id, stored.commit, stored.author)
                ranges.append(RuleRange(*about, ends["from"], ends["through"], stored.body or {}))
        return ranges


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


def _points(rows: Rows) -> Points:
    reasons = [words_of(note).reason for note in rows.note.tolist()]
    return Points(_formatted(rows.time), rows.cells(), rows.flag.tolist(), reasons)


def _formatted(time: Column) -> list[str]:
    column = pl.Series(np.ascontiguousarray(time), dtype=pl.Int64).cast(UTC_TIME)
    return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").to_list()
