"""One series as a chart shows it, from its outline."""

from bisect import bisect, bisect_left
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from upriver.api.charts.layers import ChartLayer, layers_of
from upriver.api.charts.outline import Outline, rows_of
from upriver.api.query.values import UTC_TIME
from upriver.api.rules.standing import Standing
from upriver.correct.missing_codes import DEFAULT_MISSING, are_codes
from upriver.correct.repeats import merge_repeats
from upriver.correct.step import Step
from upriver.engine.lineage import describe_span
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import tables, thinning
from upriver.engine.summaries.cache import Summaries
from upriver.engine.summaries.findings import can_have_gaps
from upriver.engine.summaries.reader import TrackReader
from upriver.engine.summaries.tables import Table
from upriver.model.cadence import gaps_in
from upriver.model.labels import labels_of
from upriver.model.notes import note_of, qualifier_text
from upriver.model.readings import Track
from upriver.model.rows import NO_ROWS, Column, Rows
from upriver.model.spans import Span, instant
from upriver.model.times import format_time

ROWS_A_BUCKET = 4  # which `thinning.extremes` keeps


@dataclass
class ChartPoints:
    """Columns of one length. Each point is a stored row, which `trace` finds by its time."""

    time: list[str]
    value: list[float | str | None]
    flag: list[int]
    reason: list[str | None]
    qualifiers: list[str | None]
    grade: list[str | None]


@dataclass
class ChartGap:
    """A gap, by the times of the rows on either side."""

    after: str
    before: str


@dataclass
class RuleRange:
    """A rule, and a range in which it acts. Where another takes its place, it does not."""

    id: int
    commit: int
    author: str
    start: str | None
    through: str | None
    rule: dict[str, Any]
    unit: str | None  # of the values on which it acts
    superseded_from: str | None


@dataclass
class ChartSeries:
    """One series, thinned for drawing, before and after its rules."""

    device: str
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
    layers: list[ChartLayer]


@dataclass
class Drawing:
    """Draws series over one range, in about equal buckets."""

    snapshot: Snapshot
    span: Span
    buckets: int

    def __post_init__(self) -> None:
        # A bucket is made of whole cells of an outline, at least two.
        self._bits = max(((self.span.stop - self.span.start) // self.buckets).bit_length() - 2, 0)
        self._edges = thinning.bucket_edges(self.span, self.buckets) >> self._bits << self._bits
        self._standing = Standing(self.snapshot)

    def of(self, track: Track, channel: Channel, reader: TrackReader) -> ChartSeries:
        number = reader.track
        recipe = Outline(self._bits, self.snapshot.has_text(number))
        outline = self._outline(recipe, Summaries(reader), self.span)
        count = int(outline["rows"].sum()) if outline else 0
        is_few = count <= ROWS_A_BUCKET * self.buckets
        shown = reader.read(self.span) if is_few else rows_of(outline)
        gap_count, gaps = 0, np.empty((0, 2), np.int64)
        if outline and can_have_gaps(self.snapshot, number):
            gap_count, gaps = self._gaps(reader, outline)
        decoded = None
        if cover := self.snapshot.corrected_spans(number, self.span):
            decoded = self._decoded(recipe, channel, track.source, cover, None if is_few else shown)
        return ChartSeries(
            device=track.device,
            channel=channel.name,
            source=track.source,
            name=channel.label,
            unit=channel.unit,
            decoded_unit=channel.decoded_unit,
            rows=count,
            is_thinned=len(shown) < count,
            corrected=_points(shown),
            decoded=None if decoded is None else _points(decoded),
            gap_count=gap_count,
            gaps=[*map(ChartGap, *map(formatted, gaps.T))] if gap_count else [],
            rules=self._rules(track, channel),
            layers=layers_of(self.snapshot, channel, track.source, self.span),
        )

    def _outline(self, recipe: Outline, summaries: Summaries, span: Span) -> Table:
        cells = tables.concat(summaries.read(recipe, span))
        return cells and recipe.merge(cells, thinning.bucket_starts(cells["time"], self._edges))

    def _gaps(self, reader: TrackReader, outline: Table) -> tuple[int, Column]:
        """Counts the gaps, and returns each bucket's longest. The range may begin in one more."""
        time, silence = outline["time"], outline["silence"]
        longest = tables.first_extreme(np.fmax, silence, np.flatnonzero(outline["rows"]))
        longest = longest[silence[longest] > 0]
        gaps = np.column_stack([time[longest], time[longest] + silence[longest].view(np.int64)])
        count, first = int(outline["gaps"].sum()), int(time[0])
        if (first - self.span.start) * self.buckets > self.span.stop - self.span.start:
            around = gaps_in(reader.read(reader.reach(instant(first))).time)
            opening = around[around[:, 1] == first]
            count, gaps = count + len(opening), np.concatenate([opening, gaps])
        return count, gaps

    def _decoded(
        self,
        recipe: Outline,
        channel: Channel,
        source: str,
        cover: list[Span],
        corrected: Rows | None,
    ) -> Rows:
        """Thins the readings, unless `corrected` is None because there are few.

        Where no rule is in force the levels are alike, and nothing is read again.
        """
        number = channel.tracks[source]
        converts = channel.is_mixed("decoded") and channel.units.is_converted

        def read(span: Span) -> Rows:
            if converts:
                rows = self.snapshot.rows_in(channel, source, "decoded", span)
            else:
                rows = merge_repeats(self.snapshot.deliveries(number, span))
            # A code such as -9999 is no measurement, and would hide its bucket's real minimum.
            if not (rows.value <= max(DEFAULT_MISSING)).any():
                return rows
            return rows.replace(value=np.where(are_codes(rows), np.nan, rows.value))

        if corrected is None:
            return read(self.span)
        edges = [
            self.span.start,
            *self._edges[self._edges > self.span.start].tolist(),
            self.span.stop,
        ]
        start = edges[bisect(edges, cover[0].start) - 1]
        stop = edges[bisect_left(edges, cover[-1].stop)]
        reader = TrackReader(self.snapshot, number, "decoded", read)
        outline = self._outline(
            recipe, Summaries(reader, "without codes", is_kept=not converts), Span(start, stop)
        )
        before, after = corrected.between(Span(stop=start)), corrected.between(Span(stop))
        return Rows.concat([before, rows_of(outline) if outline else NO_ROWS, after])

    def _rules(self, track: Track, channel: Channel) -> list[RuleRange]:
        ranges, standing = [], self._standing
        for entry in self.snapshot.rules.for_track(track, self.span):
            if not isinstance(step := entry.rule, Step):
                continue
            stored = self.snapshot.rules.stored[entry.id]
            unit = None
            if _has_unit(type(step)):
                unit = standing.unit_met(channel, track, step.stage, step.span).unit
            replaced = standing.superseded_from([track], entry.id, step)
            since = None if replaced is None else format_time(replaced)
            about, spans = (
                (entry.id, stored.commit, stored.author),
                standing.spans(track, entry.id, step),
            )
            ranges += [
                RuleRange(*about, ends["from"], ends["through"], stored.body or {}, unit, since)
                for ends in map(describe_span, filter(self.span.overlaps, spans))
            ]
        return ranges


@cache
def _has_unit(kind: type[Step]) -> bool:
    return any(label and label.has_unit for label in labels_of(kind).values())


def _points(rows: Rows) -> ChartPoints:
    used = rows.notes_used()
    legend, places = [*map(note_of, used)], np.searchsorted(used, rows.note)
    reasons = np.array([note.reason for note in legend], object)[places].tolist()
    qualifiers = np.array([qualifier_text(n.qualifiers) for n in legend], object)[places].tolist()
    grades = np.array([n.grade and n.grade.value for n in legend], object)[places].tolist()
    return ChartPoints(
        formatted(rows.time), rows.cells(), rows.flag.tolist(), reasons, qualifiers, grades
    )


def formatted(time: Column) -> list[str]:
    column = pl.Series(np.ascontiguousarray(time), dtype=pl.Int64).cast(UTC_TIME)
    return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").to_list()
