"""A first pass over an answer, since a NetCDF file's shape is fixed before its first row."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from upriver.api.export.columns import AnswerColumn, AnswerColumns
from upriver.api.export.intervals import IntervalLengths, Times
from upriver.api.query.layout import aligned
from upriver.api.query.options import Query
from upriver.model.meaning import Meaning, Stamp
from upriver.model.notes import SEPARATOR
from upriver.model.times import SECOND


@dataclass
class SeriesSurvey:
    """What one column of an answer holds."""

    column: AnswerColumn
    meanings: list[Meaning]
    has_numbers: bool = False
    has_text: bool = False
    repeats: int = 1  # the most rows at one time
    qualifiers: set[str] = field(default_factory=set)
    intervals: IntervalLengths = field(default_factory=IntervalLengths)

    @property
    def stamps(self) -> set[Stamp]:
        return {meaning.stamp for meaning in self.meanings}

    @property
    def has_intervals(self) -> bool:
        return not self.column.statistics and bool(self.stamps - {"instant"})

    def add(self, frame: pl.DataFrame) -> None:
        self.has_numbers |= any(frame[name].count() for name in self.column.measures)
        self.has_text |= bool(frame["text"].count())
        self.repeats = max(self.repeats, int(ranks(frame["time"].to_numpy()).max(initial=0)) + 1)
        for cell in frame["qualifiers"].drop_nulls().unique():
            self.qualifiers.update(cell.split(SEPARATOR))
        if self.has_intervals:
            self.intervals.add(frame["time"].to_numpy())


@dataclass
class AnswerSurvey:
    """The size of an answer, the precision of its times, and what each column holds."""

    series: list[SeriesSurvey]
    rows: int = 0
    distinct_times: int = 0
    first: int = 0
    last: int = 0
    tick: int = SECOND  # the longest of 1 s, 1 ms, 1 µs and 1 ns that divides every time
    intervals: IntervalLengths = field(default_factory=IntervalLengths)  # of all series together

    def add(self, frames: list[pl.DataFrame]) -> None:
        for series, frame in zip(self.series, frames, strict=True):
            series.add(frame)
        times = aligned([frame.select("time") for frame in frames])[0].to_numpy()
        self.first, self.last = self.first if self.rows else int(times[0]), int(times[-1])
        self.rows += len(times)
        self.distinct_times += int((ranks(times) == 0).sum())
        while (times % self.tick).any():
            self.tick //= 1000
        if own := [f["time"] for s, f in zip(self.series, frames, strict=True) if s.has_intervals]:
            self.intervals.add(pl.concat(own).to_numpy())

    def shared_stamp(self) -> Stamp | None:
        """Tells which end of their intervals the times mark, if all intervals are the same."""
        series = [each for each in self.series if each.has_intervals]
        stamps = {stamp for each in series for stamp in each.stamps}
        if len(stamps) != 1 or not self.intervals.steps:
            return None
        [stamp] = stamps
        agree = all(each.intervals.agrees_with(self.intervals, stamp) for each in series)
        return stamp if agree else None


def survey(query: Query, answer: AnswerColumns) -> AnswerSurvey:
    found = AnswerSurvey([])
    for column in answer.columns:
        parts = query.snapshot.meanings(
            column.channel, query.level, query.span, column.track.source
        )
        found.series.append(SeriesSurvey(column, [meaning for _, meaning in parts] or [Meaning()]))
    for frames in answer.frames():
        if any(map(len, frames)):
            found.add(frames)
    return found


def ranks(times: Times) -> Times:
    """Returns, for each of some times in order, how many before it are the same."""
    if (times[1:] > times[:-1]).all():
        return np.zeros(len(times), np.int64)
    return np.arange(len(times)) - times.searchsorted(times)
