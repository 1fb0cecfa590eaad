"""Answers a query with periods."""

from collections.abc import Iterator
from functools import cached_property
from math import tau

import polars as pl

from upriver.api.query import aggregating, units
from upriver.api.query.layout import QueryLayout
from upriver.api.query.options import Query
from upriver.engine import levels
from upriver.model.errors import InputError
from upriver.model.readings import VALUES, Flag, Track
from upriver.model.spans import Span
from upriver.model.units import convert, convert_members


class PeriodQuery(Query):
    def batches(self) -> Iterator[pl.DataFrame]:
        options, tracks = self.options, list(self.tracks)
        if options.get("tests"):
            raise InputError("tests judge single values", advice="leave out {every} to see them")
        period, method = aggregating.parse_period(str(options["every"])), self._method
        with_text = {t for t in self.tracks_with_text() if self._is_all_text(t, period)}
        self.snapshot.expect_tracks(len(tracks))
        found = [self._periods(t, period, as_text=t in with_text) for t in tracks]
        with_text = set() if method == "count" else with_text
        shown = {} if method == "count" else self.shown_units()
        layout = QueryLayout(tracks or [Track("", "")], with_text, {}, self.flags, shown)
        for frames in aggregating.side_by_side(found):
            if options.get("wide"):
                yield layout.wide(frames) if frames else VALUES.to_frame().select("time")
            else:
                yield layout.long(frames or [VALUES.to_frame()])

    def _read(self, track: Track, span: Span, *, mark_conflicts: bool = False) -> pl.DataFrame:
        number, channel = self.tracks[track]
        rows = self.snapshot.rows(number, self.level, span)
        frame = rows.to_frame()
        if mark_conflicts:
            frame = frame.with_columns(pl.Series("in_conflict", levels.in_conflict(rows)))
        if target := self.targets.get(channel.name):
            unit = units.unit_of(channel, self.level) or ""
            frame = frame.with_columns(
                convert(frame["value"], unit, target),
                convert_members(frame["text"], unit, target),
            )
        return frame

    @cached_property
    def _method(self) -> str:
        method = str(self.options.get("agg") or ("weighted" if self.weights else "mean"))
        aggregating.check_method(method)
        if (method == "weighted") != (len(self.weights) == 1):
            raise InputError(
                "only a weighted mean has weights, and it needs them",
                advice="{agg:weighted} goes with {speed}, which names one speed channel",
            )
        if self.weights and not (
            self.options.get("agg")
            or any(self.snapshot.meaning(c).is_direction for c in self.channels)
        ):
            raise InputError(
                "none of these channels is known to be a direction",
                advice="{speed} weights directions, so if they are, add {agg:weighted}",
            )
        return method

    def _is_all_text(self, track: Track, period: str) -> bool:
        """Tells whether a track has only text.

        The whole range counts, so that the rest of an answer has the same columns.
        """
        frames = self._to_aggregate(track, self.span, period)
        has_numbers = self.snapshot.has_numbers(self.tracks[track][0])
        return aggregating.is_all_text(frames, may_have_numbers=has_numbers)

    def _periods(self, track: Track, period: str, *, as_text: bool) -> Iterator[pl.DataFrame]:
        found = self._aggregate_text(track, period) if as_text else self._aggregate(track, period)
        if self.after is None:
            return found
        # The rest of the period that was sent last would come again under its start.
        return filter(len, (rows.filter(pl.col("time") > self.after) for rows in found))

    def _aggregate(self, track: Track, period: str) -> Iterator[pl.DataFrame]:
        channel, method = self.tracks[track][1], self._method
        if method != "count":
            units.refuse_mixed(channel, self.level)
        is_angle = self.snapshot.meaning(channel).is_direction or (
            method in ("circular", "weighted")
            and not any(self.snapshot.meaning(c).is_direction for c in self.channels)
            and channel not in self.weights
        )
        if method in ("mean", "circular", "weighted"):
            method = "mean" if not is_angle else "weighted" if self.weights else "circular"
        unit = self.targets.get(channel.name) or channel.unit_at(self.level) or ""
        frames = self._to_aggregate(track, self.unsent, period, weighted=method == "weighted")
        turn = tau if unit.lower().startswith("rad") else 360
        return aggregating.aggregate(frames, period, self.zone, method, turn)

    def _aggregate_text(self, track: Track, period: str) -> Iterator[pl.DataFrame]:
        frames = self._to_aggregate(track, self.unsent, period)
        if self.options.get("agg") != "count":
            return aggregating.first_readings(frames, period, self.zone)
        one_each = pl.when(pl.col("text").is_not_null()).then(1.0)
        ones = (frame.with_columns(value=one_each) for frame in frames)
        return aggregating.aggregate(ones, period, self.zone, "count", tau)

    @cached_property
    def _ending_intervals(self) -> set[str]:
        return {c.name for c in self.channels if self.snapshot.meaning(c).stamp == "end"}

    def _to_aggregate(
        self, track: Track, span: Span, period: str, *, weighted: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Reads a track's rows for aggregating.

        A time that ends an interval counts as the last moment inside it.
        """
        number, channel = self.tracks[track]
        shift = int(channel.name in self._ending_intervals)

        def read(window: Span) -> pl.DataFrame:
            frame = self._read(track, window, mark_conflicts=True)
            if weighted:
                frame = frame.join(self._speeds(window), on="time", how="left")
            return frame.with_columns(pl.col("time") - shift)

        # Every track holds a window's periods at once, so each has a share of the room.
        share = max(levels.WINDOW_ROWS // len(self.tracks), 1)
        small = self.snapshot.windows_of(number, span.widen(-shift, shift), share)
        longest = share * aggregating.length_of(period)
        # A generator would keep its last frame while the other tracks take their turns.
        return map(read, aggregating.joined_windows(small, longest, len(self.tracks)))

    def _speeds(self, span: Span) -> pl.DataFrame:
        tracks = self.weights[0].tracks.values()
        speeds = pl.concat(self.snapshot.rows(t, self.level, span).to_frame() for t in tracks)
        usable = speeds.filter(pl.col("flag") != Flag.FAIL)
        return usable.group_by("time").agg(weight=pl.mean("value"))


def period_batches(query: Query) -> Iterator[pl.DataFrame]:
    """Yields the periods in frames of bounded size. There is always at least one."""
    about = query.channels, query.weights, query.level, query.span, query.zone, query.options
    return PeriodQuery(query.snapshot, *about).batches()
