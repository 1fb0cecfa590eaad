"""One series as a chart shows it, read a window at a time."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from upriver.api.query.values import UTC_TIME
from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.correct.repeats import merge_repeats
from upriver.correct.step import Step
from upriver.engine import thinning
from upriver.engine.channels import Channel
from upriver.engine.lineage import describe_span
from upriver.engine.snapshot import Snapshot
from upriver.model.notes import note_of
from upriver.model.readings import Flag, Level, Track
from upriver.model.rows import NO_ROWS, Column, Rows, is_constant
from upriver.model.spans import Span, within

ROWS_A_BUCKET = 4  # which `thinning.extremes` keeps
_WINDOW_ROWS = 2**15
_MARKED = (Flag.SUSPECT, Flag.FAIL, Flag.MISSING)


@dataclass
class ChartPoints:
    """Columns of one length. Each point is a stored row, which `trace` finds by its time."""

    time: list[str]
    value: list[float | str | None]
    flag: list[int]
    reason: list[str | None]


@dataclass
class ChartGap:
    """A gap, by the times of the rows on either side."""

    after: str
    before: str


@dataclass
class RuleRange:
    """A rule, and the range that a chart marks for it."""

    id: int
    commit: int
    author: str
    start: str | None
    through: str | None
    rule: dict[str, Any]


@dataclass
class ChartSeries:
    """One series, thinned for drawing, before and after its rules."""

    channel: str
    source: str
    name: str | None
    unit: str | None
    decoded_unit: str | None
    rows: int
    is_thinned: bool
    corrected: ChartPoints
    decoded: ChartPoints | None  # None where no rule is in force
    gap_count: int
    gaps: list[ChartGap]  # the longest that starts in each bucket
    rules: list[RuleRange]


@dataclass
class Drawing:
    """Draws series over one range, which `edges` divides into buckets."""

    snapshot: Snapshot
    span: Span
    edges: Column

    def of(self, track: Track, number: int, channel: Channel) -> ChartSeries:
        cover = self.snapshot.corrected_spans(number, self.span)
        windows = self._windows(number, "corrected" if cover == [self.span] else "decoded")
        corrected, silences = [], np.empty((0, 2), np.int64)
        count, gap_count, previous = 0, 0, NO_ROWS
        for window in windows:
            if not (rows := self.snapshot.rows(number, "corrected", window)):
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
            gaps=[*map(ChartGap, *map(formatted, silences.T))],
            rules=self._rules(track),
        )

    def _windows(self, number: int, level: Level) -> list[Span]:
        """Divides the range where stored slices end, so that rows are seldom copied to join two."""
        edges, held = [self.span.start], 0
        for extent in self.snapshot.extents(number, level, self.span):
            if held >= _WINDOW_ROWS and extent.start > edges[-1]:
                edges.append(extent.start)
                held = 0
            held += extent.rows
        parts = (Span(*pair) for pair in pairwise([*edges, self.span.stop]))
        return [w for part in parts for w in self.snapshot.windows([number], part)]

    def _before(self, number: int, rows: Rows) -> Rows:
        """Returns the row before the range, if the range may begin in a gap."""
        if not self._would_show(rows.span.start - self.span.start):
            return NO_ROWS
        return self.snapshot.latest_row(number, self.span.start)

    def _after(self, number: int, rows: Rows) -> Rows:
        if not self._would_show(self.span.stop - rows.span.stop):
            return NO_ROWS
        later = self.snapshot.scan(number, "corrected", Span(self.span.stop))
        return next(later, NO_ROWS)[:1]

    def _would_show(self, length: int) -> bool:
        return length * len(self.edges) > self.span.stop - self.span.start

    def _decoded(self, number: int, cover: list[Span], corrected: Rows) -> Rows:
        """Thins the readings.

        Where no rule is in force the levels are alike, and nothing is read again.
        """
        windows, parts = self._windows(number, "decoded"), []
        for window in windows:
            if not within(cover, window):
                parts.append(corrected.between(window))
                continue
            rows = self._readings(number, window)
            kept = self._thinned(rows, len(windows))
            # A code such as -9999 is no measurement, and would hide its bucket's real minimum.
            if np.isin(kept.value, DEFAULT_MISSING).any():
                values = np.where(np.isin(rows.value, DEFAULT_MISSING), np.nan, rows.value)
                kept = self._thinned(rows.replace(value=values), len(windows))
            parts.append(kept)
        return Rows.concat(parts)

    def _readings(self, number: int, span: Span) -> Rows:
        """Reads the readings of a range, all in the channel's decoded unit."""
        channel = self.snapshot.channel_of(number)
        if not (channel.is_mixed("decoded") and channel.units.is_converted):
            return merge_repeats(self.snapshot.deliveries(number, span))
        return self.snapshot.rows_in(channel, self.snapshot.track(number).source, "decoded", span)

    def _thinned(self, rows: Rows, windows: int) -> Rows:
        if len(rows) * windows <= ROWS_A_BUCKET * len(self.edges):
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
        for entry in self.snapshot.rules.for_track(track, self.span):
            if isinstance(entry.rule, Step):
                stored, ends = self.snapshot.rules.stored[entry.id], describe_span(entry.rule.span)
                about = (entry.id, stored.commit, stored.author)
                ranges.append(RuleRange(*about, ends["from"], ends["through"], stored.body or {}))
        return ranges


def _points(rows: Rows) -> ChartPoints:
    reasons = [note_of(note).reason for note in rows.note.tolist()]
    return ChartPoints(formatted(rows.time), rows.cells(), rows.flag.tolist(), reasons)


def formatted(time: Column) -> list[str]:
    column = pl.Series(np.ascontiguousarray(time), dtype=pl.Int64).cast(UTC_TIME)
    return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").to_list()
