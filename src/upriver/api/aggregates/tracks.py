"""One track's periods, from its rows or its summaries to frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import or_

import numpy as np
import polars as pl

from upriver.api.aggregates.approved import PeriodSource, period_sources
from upriver.api.aggregates.merging import merge
from upriver.api.aggregates.percentiles import Distribution
from upriver.api.aggregates.periods import Periods
from upriver.api.aggregates.results import Results
from upriver.api.aggregates.statistics import (
    TALLIES,
    TIMES,
    Finished,
    Statistic,
    statistic,
    undefined,
)
from upriver.api.aggregates.totals import LONGEST_LINE, Need, Totals
from upriver.api.query.grades import blanked_below
from upriver.api.query.options import Query
from upriver.engine import levels
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import tables
from upriver.engine.summaries.approved import SummaryRange, remembered
from upriver.engine.summaries.cache import Summaries
from upriver.engine.summaries.qualifiers import notes_of, notes_table, remembered_notes
from upriver.engine.summaries.reader import TrackReader
from upriver.engine.summaries.tables import Table
from upriver.model.meaning import Meaning
from upriver.model.names import zero_is_calm
from upriver.model.notes import Note
from upriver.model.readings import Flag, Track
from upriver.model.rows import Column, Rows
from upriver.model.spans import ALWAYS, Span, union, without
from upriver.model.times import DAY

_MOST_SHARES = 64  # of a window's rows, among tracks that are read side by side


@dataclass
class TrackPeriods:
    """Aggregates one track of a query."""

    query: Query
    track: Track
    periods: Periods
    results: Results
    takes_closing: bool  # Extremes take in the reading at a period's end.
    is_direction: bool = False  # whatever is known of it

    def __post_init__(self) -> None:
        self._number, self._channel = self.query.tracks[self.track]
        self._snapshot, self._level = self.query.snapshot, self.query.level

    @cached_property
    def meanings(self) -> list[tuple[Span, Meaning]]:
        """The parts of the query's range, each with as much of its meaning as matters here."""
        query, found = self.query, list[tuple[Span, Meaning]]()
        span = query.span.widen(0, 1)  # A time at the very end may end an interval inside.
        target = query.targets.get(self._channel.name)
        for part, known in self._snapshot.meanings(
            self._channel, self._level, span, self.track.source
        ):
            meaning = Meaning(kind=known.kind, stamp=known.stamp)
            if known.is_direction or self.is_direction:
                unit = target or self._channel.unit_at(self._level)
                meaning = replace(meaning, unit=unit, input_circle=known.input_circle)
                meaning = replace(meaning, is_direction=True, is_signed=known.is_signed)
            if found and found[-1][1] == meaning:
                part = found.pop()[0].hull(part)
            found.append((part, meaning))
        return found or [(span, Meaning())]

    @cached_property
    def is_text(self) -> bool:
        """Whether it has only text. The whole range counts, so that all pages have one layout."""
        if not self._snapshot.has_text(self._number):
            return False
        has_text, may_have_numbers = False, self._snapshot.has_numbers(self._number)
        for rows in self._snapshot.scan(self._number, self._level, self.query.span):
            usable = rows[rows.flag != Flag.FAIL.value]
            if not np.isnan(usable.value).all():
                return False
            has_text |= usable.has_text
            if has_text and not may_have_numbers:
                break
        return has_text

    def qualified_notes(self) -> Iterator[tuple[Note, bool]]:
        """Yields the qualified notes that periods can take, each with whether it is usable."""
        used, ranges = self.span_used, []
        for source in self._sources:
            span = used.clip(source.span.widen(0, 1))
            summarise = partial(self._notes_from, source, span)
            ranges.append(self._range_of(source, span, summarise, is_kept=source.is_whole))
        for table in remembered(self._reader, "notes", DAY, ranges):
            yield from notes_of(table)

    def _notes_from(self, source: PeriodSource, span: Span) -> Iterable[Table]:
        if source.is_whole:
            return [notes_table(*source.view, self._level, span)]
        return remembered_notes(self._reader_of(source), span)

    @staticmethod
    def _range_of(
        source: PeriodSource, span: Span, summarise: Callable[[], Iterable[Table]], *, is_kept: bool
    ) -> SummaryRange:
        approved = source.span if is_kept else None
        return SummaryRange(span, summarise, approved, source.is_lasting)

    def approved_starts(self) -> list[Span]:
        """Returns the ranges in which the periods start that are wholly approved."""
        spans = union(source.span for source in self._sources if source.is_approved)
        return [Span(self.periods.start_of(span.start), span.stop) for span in spans]

    @property
    def span_used(self) -> Span:
        """The query's range, with any readings beyond its ends that go into its periods."""
        if Need.LINE in self._needs:
            return self.query.span.widen(LONGEST_LINE, LONGEST_LINE + 1)
        has_ending = any(meaning.stamp == "end" for _, meaning in self.meanings)
        return self.query.span.widen(0, int(has_ending or Need.CLOSING in self._needs))

    def statistics(self, meaning: Meaning | None = None) -> dict[str, Statistic]:
        """Tells what each name in the query means here. By default, for the latest values."""
        meaning = meaning or self.meanings[-1][1]
        return {
            name: statistic(name, meaning, of_text=self.is_text) for name in self.results.titles
        }

    def frames(self, at_once: int) -> Iterator[pl.DataFrame]:
        """Yields a row for each period that has readings, in order. No frame is empty.

        `at_once` is how many periods are taken before other tracks are read.
        """
        after = self.query.after
        for table in whole_periods(self._entries(at_once), self.periods):
            values = self._distribution.take(int(table["start"][-1])) if self._distribution else {}
            # The rest of the period that was sent last would come again under its start.
            if after is None or tables.size(table := tables.take(table, table["start"] > after)):
                yield self._frame(table, values)

    def extent(self) -> Span | None:
        """Returns the range of the times at which its readings in the query's range count."""
        ends = []
        for span, meaning in self.meanings:
            shift = int(meaning.stamp == "end")
            if found := self._reader.extent(span.clip(self.query.span.widen(-shift, shift))):
                ends.append(found.widen(shift, -shift))
        return reduce(Span.hull, ends) if ends else None

    @cached_property
    def _distinct(self) -> list[Meaning]:
        """Each has a bit in the column `meanings`."""
        return [*dict.fromkeys(meaning for _, meaning in self.meanings)]

    @cached_property
    def _needs(self) -> Need:
        needs = reduce(or_, (self.results.needs(self.statistics(each)) for each in self._distinct))
        has_extremes = not self.is_text and {"min", "max", *TIMES} & {*self.results.titles}
        return needs | Need.CLOSING if self.takes_closing and has_extremes else needs

    @cached_property
    def _distribution(self) -> Distribution | None:
        return Distribution() if Need.VALUES in self._needs else None

    @cached_property
    def _sources(self) -> list[PeriodSource]:
        query = self.query
        if self._level == "decoded":
            return [PeriodSource(ALWAYS, (self._snapshot, self._number))]
        speeds = [*query.weights[0].tracks.values()] if self._is_weighted else []
        found = period_sources(self._snapshot, self._number, self.periods, query.span, speeds)
        return [each for each in found if each.is_approved or not query.options.get("approved")]

    @cached_property
    def _reader(self) -> TrackReader:
        return self._new_reader(self._snapshot, self._number)

    def _reader_of(self, source: PeriodSource) -> TrackReader:
        return self._new_reader(*source.view) if source.is_read_as_approved else self._reader

    def _new_reader(self, snapshot: Snapshot, track: int) -> TrackReader:
        channel = replace(self._channel, tracks=self._channel.tracks | {self.track.source: track})
        target = self.query.targets.get(channel.name)
        read = partial(snapshot.rows_in, channel, self.track.source, self._level, unit=target)
        return TrackReader(snapshot, track, self._level, read)

    def _filtered(self, reader: TrackReader) -> TrackReader:
        """Returns the reader of the values that go into periods."""
        least = self.query.min_grade
        if least is None:
            return reader
        return TrackReader(
            reader.snapshot,
            reader.track,
            self._level,
            lambda s: blanked_below(reader.read(s), least),
        )

    def _entries(self, at_once: int) -> Iterator[Table]:
        query, rows = self.query, levels.WINDOW_ROWS
        unsent = query.span.clip(query.unsent.widen(self.periods.overlap, 0))
        if unsent.clip(self._reader.contents.span).length > at_once * self.periods.length:
            # It will hold its window while the other tracks take their turns.
            rows = max(rows // min(len(query.tracks), _MOST_SHARES), 1)
        for span, meaning in self.meanings:
            recipe, bit = self._recipe(meaning), np.int64(1 << self._distinct.index(meaning))
            ranges, shift = [], recipe.origin
            for source in (each for each in self._sources if each.span.overlaps(query.span)):
                # A value that ends the source's last interval is read as the others in it are.
                ends_source = span.start < source.span.stop <= span.stop
                own = Span(span.start, min(span.stop, source.span.stop)).widen(0, ends_source)
                wanted = own.clip(unsent.clip(source.span).widen(-shift, shift))
                if not wanted.is_empty:
                    summarise = partial(self._entries_from, source, recipe, wanted, rows)
                    is_kept = self._is_kept and source.is_whole and unsent.contains(source.span)
                    ranges.append(self._range_of(source, wanted, summarise, is_kept=is_kept))
            for table in remembered(self._reader, (self._variant, recipe), recipe.entry, ranges):
                yield table | {"meanings": np.broadcast_to(bit, tables.size(table))}

    def _entries_from(
        self, source: PeriodSource, recipe: Totals, span: Span, rows: int
    ) -> Iterator[Table]:
        reader = self._filtered(self._reader_of(source))
        if recipe.speeds:
            recipe = replace(recipe, speeds=partial(self._speeds, source=source))
        whole = self.query.span if len(self._sources) > 1 and not source.is_approved else None
        summaries = Summaries(reader, self._variant, is_kept=self._is_kept)
        yield from summaries.read(recipe, span, rows, part_of=whole)
        source.lacks_neighbours |= reader.lacks_neighbours

    @cached_property
    def _is_kept(self) -> bool:
        """Whether its summaries depend on nothing but their names and the track's own rows."""
        return not (self._distribution or self._is_weighted or self._channel.is_mixed(self._level))

    @cached_property
    def _variant(self) -> object:
        """How its rows are converted and filtered before they are summed up."""
        query, channel, level = self.query, self._channel, self._level
        target = query.targets.get(channel.name)
        is_spread = self._snapshot.meaning(channel, level).is_spread if target else False
        conversion = target and (channel.unit_at(level), target, is_spread)
        return (conversion, query.min_grade.value) if query.min_grade else conversion

    @property
    def _is_weighted(self) -> bool:
        return bool(self.query.weights) and any(each.is_direction for each in self._distinct)

    def _recipe(self, meaning: Meaning) -> Totals:
        return Totals(
            self.periods,
            self._needs,
            meaning.stamp,
            meaning.full_circle,
            of_text=self.is_text,
            of_events=any(each.name == "sum" for each in self.statistics(meaning).values()),
            of_directions=meaning.is_direction and self.results.shows_doubt,
            zero_is_calm=zero_is_calm(self._channel.name),
            weighs_time=self.results.shows_doubt,
            speeds=self._speeds if self._is_weighted and meaning.is_direction else None,
            distribution=self._distribution,
        )

    def _speeds(self, time: Column, source: PeriodSource | None = None) -> Column:
        """Returns the mean of the usable speeds at each of some times, or NaN."""
        speed, span = self.query.weights[0], Span(int(time[0]), int(time[-1]) + 1)
        views = [(self._snapshot, span.clip(source.span) if source else span)]
        if source:  # Beside approved periods, they are as they were then.
            views += [(source.view[0], part) for part in without([span], [source.span])]
        rows = Rows.concat(
            [v.rows_in(speed, s, self._level, part) for v, part in views for s in speed.tracks]
        )
        rows = rows[
            ~np.isnan(rows.value) & (rows.flag != Flag.FAIL.value) & np.isin(rows.time, time)
        ]
        places = time.searchsorted(rows.time)
        means = np.bincount(places, rows.value, len(time)) / np.bincount(places, None, len(time))
        return means[time.searchsorted(time)]

    def _frame(self, table: Table, values: Table) -> pl.DataFrame:
        frames = []
        for bits in np.unique(table["meanings"]).tolist() if len(self._distinct) > 1 else [1]:
            held = [each for n, each in enumerate(self._distinct) if bits >> n & 1]
            own = (
                tables.take(table, table["meanings"] == bits) if len(self._distinct) > 1 else table
            )
            periods = Finished(own, held[-1], self.query.span, values)
            frames.append(self.results.frame(periods, self._shared(held), of_text=self.is_text))
        return frames[0] if len(frames) == 1 else pl.concat(frames).sort("time")

    def _shared(self, meanings: list[Meaning]) -> dict[str, Statistic]:
        """Returns the statistics of periods in which values have all of some meanings."""
        *others, statistics = map(self.statistics, meanings)
        for name, last in statistics.items():
            if name not in TALLIES and any(other[name][:2] != last[:2] for other in others):
                reason = "the values change their kind in this period"
                statistics[name] = undefined(name, reason)._replace(row=last.row)
        return statistics


def whole_periods(entries: Iterable[Table], periods: Periods) -> Iterator[Table]:
    """Merges entries into periods, and yields each once no later entry can add to it."""
    held: Table = {}
    for table in entries:
        held = tables.concat([held, table])
        is_open = held["stop"] >= held["time"][-1] - periods.overlap
        is_over = held["start"] < held["start"][is_open].min(initial=held["start"][-1])
        if is_over.any():
            yield by_period(tables.take(held, is_over))
            held = tables.take(held, ~is_over)
    if held:
        yield by_period(held)


@np.errstate(all="ignore")
def by_period(entries: Table) -> Table:
    """Merges the entries of each period."""
    starts = entries["start"]
    if (starts[1:] < starts[:-1]).any():
        entries = tables.take(entries, starts.argsort(kind="stable"))
    return merge(entries, tables.firsts_of(entries["start"]))
