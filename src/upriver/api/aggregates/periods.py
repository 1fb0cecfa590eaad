"""Periods of the clock and the calendar, in a zone and from an anchor."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from upriver.engine.summaries.tables import distinct, firsts_of, spread
from upriver.model import times
from upriver.model.clocks import NANOSECONDS
from upriver.model.errors import InputError
from upriver.model.rows import Column
from upriver.model.spans import Span
from upriver.model.times import DAY, HOUR, MINUTE, SECOND

_SHORTEST = {"ns": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_SHORTEST |= {"mo": 28 * DAY, "y": 365 * DAY}
_MONTHS = {"mo": 1, "y": 12}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_FIRST_MONDAY = 4 * DAY
_LAST_SECOND = 2**63 // SECOND - 2 * DAY // SECOND  # that nanoseconds can hold, in any zone
_ANCHOR = re.compile(
    r"(?:((?:\d{4}-)?\d\d?-\d\d?)|([a-z]{3,9}))?[t ]*(\d\d?:\d\d(?::\d\d)?)?", re.A
)


class Runs(NamedTuple):
    """Runs of times that are in one period."""

    firsts: Column  # the index at which each run begins
    starts: Column  # of their periods
    stops: Column


@dataclass(frozen=True)
class Periods:
    """Periods that follow each other, and follow a zone's clock."""

    count: int
    unit: str
    zone: str = "UTC"
    anchor: int = 0  # a written time at which one of them starts

    @classmethod
    def parse(cls, every: str, zone: str = "UTC", anchor: str | None = None) -> "Periods":
        match = re.fullmatch(r"([1-9]\d{0,4}) ?(s|m|min|h|d|w|mo|y)", every.strip(), re.A)
        if not match or (match[2] in ("w", "mo", "y") and int(match[1]) > 100):
            raise InputError(f"{every!r} is not a period such as 15m, 1h, 1d, 1w, 1mo or 1y")
        unit = match[2].replace("min", "m")
        return cls(int(match[1]), unit, zone, _parse_anchor(str(anchor or ""), unit))

    def __str__(self) -> str:
        return f"{self.count}{self.unit}"

    @property
    def length(self) -> int:
        """The usual length, or that of the shortest month or year."""
        return self.count * _SHORTEST[self.unit]

    @property
    def overlap(self) -> int:
        """How far from the rest of its period a time can lie, once the clocks have been changed."""
        return 3 * HOUR if self._is_by_clock and times.fixed_offset(self.zone) is None else 0

    def runs(self, time: Column) -> Runs:
        """Divides some times, in order and at least one, by their periods."""
        if self._is_by_clock:
            starts = self._starts(time)
            firsts = firsts_of(starts)
            return Runs(firsts, starts[firsts], self._stops(starts[firsts]))
        edges = self._edges(Span(int(time[0]), int(time[-1]) + 1))
        places = time.searchsorted(edges)
        used = np.flatnonzero(places[1:] > places[:-1])
        return Runs(places[used], edges[used], edges[used + 1])

    def start_of(self, time: int) -> int:
        return int(self.runs(np.array([time])).starts[0])

    def starting_in(self, span: Span) -> Column:
        """Returns the starts of the periods that start in a range."""
        if not self._is_by_clock:
            time = self._edges(span)[:-1]
        else:
            # A change of the clocks leaves periods that are shorter than the rest.
            step = min(self.length, 15 * MINUTE) if self.overlap else self.length
            time = np.append(np.arange(span.start, span.stop, step), span.stop - 1)
            time = distinct(np.sort(self._starts(time)))
        return time[slice(*time.searchsorted(span))]

    def ends(self, starts: Column) -> Column:
        """Returns the end of each of some periods, given their starts in order."""
        if not len(starts):
            return starts
        runs = self.runs(starts)
        return spread(runs.stops, runs.firsts, len(starts))

    @property
    def _is_by_clock(self) -> bool:
        """Whether a period's start is worked out from a time, and not looked up in a calendar."""
        is_anchored = self.anchor != 0 and self.length > HOUR
        return self.unit == "ns" or (self.unit in ("s", "m", "h") and not is_anchored)

    def _starts(self, time: Column) -> Column:
        length, offset = self.length, times.fixed_offset(self.zone)
        if offset is not None:
            shift = (self.anchor - offset) % length
            starts: Column = (time // length - (time % length < shift)) * length + shift
            return starts
        period, shift = str(self), self.anchor % length
        local = (pl.first() - shift).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(self.zone)
        start = local.dt.truncate(period)
        if HOUR % length and length % HOUR:
            # Polars puts a start that the clocks skip an hour later, after its first readings.
            as_written = local.dt.replace_time_zone(None).dt.truncate(period)
            is_skipped = start.dt.replace_time_zone(None) != as_written
            start = pl.when(is_skipped).then(start.dt.truncate("1h")).otherwise(start)
        return _evaluated(start.to_physical() + shift, time)

    def _stops(self, starts: Column) -> Column:
        stops = starts + self.length
        if not self.overlap or HOUR % self.length == 0:
            return stops
        following, later = self._starts(stops), self._starts(stops + HOUR)
        return np.where(following > starts, following, np.where(later > starts, later, stops))

    def _edges(self, span: Span) -> Column:
        """Returns the starts of the periods that hold a range, and of some on either side."""
        # In seconds, since long periods reach beyond what nanoseconds hold.
        first, last = (span.start - 2 * DAY) // SECOND, (span.stop + 2 * DAY) // SECOND
        anchor, step = self.anchor // SECOND, self.length // SECOND
        if self.unit in _MONTHS:
            months = np.array([anchor, first, last], "M8[s]").astype("M8[M]")
            origin, first, last = months.astype(np.int64).tolist()
            into_month = anchor - int(months[0].astype("M8[s]").astype(np.int64))
            step = self.count * _MONTHS[self.unit]
            numbers = np.arange((first - origin) // step - 1, (last - origin) // step + 2)
            seconds = (origin + step * numbers).astype("M8[M]").astype("M8[s]").astype(np.int64)
            seconds += into_month
        else:
            seconds = anchor + step * np.arange(
                (first - anchor) // step, (last - anchor) // step + 2
            )
        written: Column = distinct(seconds.clip(-_LAST_SECOND, _LAST_SECOND)) * SECOND
        if (offset := times.fixed_offset(self.zone)) is not None:
            return written - offset
        # Where daylight saving skips midnight, the day starts at one o'clock.
        starts = (
            (pl.first() + shift)
            .cast(NANOSECONDS)
            .dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            for shift in (0, HOUR)
        )
        return _evaluated(pl.coalesce(starts).to_physical().drop_nulls(), written)


def _evaluated(expression: pl.Expr, time: Column) -> Column:
    frame = pl.Series("time", np.ascontiguousarray(time)).to_frame()
    return frame.select(expression).to_series().to_numpy()


def _parse_anchor(text: str, unit: str) -> int:
    """Returns the written time that `09:00`, `10-01`, `sunday` or a whole date stands for."""
    refusal = InputError(
        f"{text!r} is not the start of a period",
        advice="{anchor} is a time such as 09:00, a day such as 10-01, sunday or 2024-01-03, "
        "or a day and a time",
    )
    if not (match := _ANCHOR.fullmatch(text.strip().lower())):
        raise refusal
    date, weekday, clock = match.groups()
    days = [n for n, name in enumerate(_WEEKDAYS) if weekday and name.startswith(weekday)]
    if weekday and not days:
        raise refusal
    date = date and (date if date.count("-") == 2 else f"1970-{date}")
    try:
        written = times.parse_written(f"{date or '1970-01-01'} {clock or '00:00'}")[0]
    except InputError:
        raise refusal from None
    if days and unit in _MONTHS:
        raise InputError("months and years start on a date such as 10-01, not on a weekday")
    if unit == "mo" and times.to_datetime(written).day > 28:
        raise InputError(
            "not every month has that day; a month can start on the 28th at the latest"
        )
    if days or (unit == "w" and not date):
        written += _FIRST_MONDAY + sum(days) * DAY
    return written
