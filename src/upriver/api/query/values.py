"""Lists series and reads their values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import tau
from numbers import Integral
from typing import TypedDict, cast, get_args

import polars as pl

from upriver.api.query import aggregating, units
from upriver.api.query.layout import FlagStyle, QueryLayout
from upriver.api.ranges import typed_span
from upriver.engine import levels
from upriver.engine.channels import Channel
from upriver.engine.snapshot import CommitLike, Snapshot
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.readings import LEVELS, VALUES, Flag, Level, Track
from upriver.model.spans import BEGINNING, Span

UTC_TIME = pl.Datetime("ns", "UTC")

_SERIES = pl.Schema(
    {
        "device": pl.String(),
        "channel": pl.String(),
        "unit": pl.String(),
        "count": pl.Int64(),
        "first": pl.Int64(),
        "last": pl.Int64(),
        "angle": pl.Boolean(),
        "serial": pl.String(),
        "sources": pl.List(pl.String),
        "name": pl.String(),
        "description": pl.String(),
    }
)


class QueryOptions(TypedDict, total=False):
    """The options of a query, as `Workspace.query` describes them."""

    start: times.TimeLike | None
    until: times.TimeLike | None
    through: times.TimeLike | None
    level: str  # "corrected" or "decoded"
    as_of: CommitLike | None
    every: str | None  # a period such as "1h" or "1d"
    agg: str | None  # one of aggregating.METHODS
    speed: str | None  # the channel that weights directions
    timezone: str | None  # which periods follow; "device" is the device's own
    units: str | Sequence[str] | Mapping[str, str] | None
    wide: bool
    flags: str  # "qartod", "site" or "none"
    tests: bool
    after: int | None  # only rows later than this time of an earlier answer, in nanoseconds


def series(snapshot: Snapshot, device: str | None, *, passing_devices: bool) -> pl.DataFrame:
    """Lists each channel with its unit, its number of rows, and its first and last time."""
    if device:
        channels = snapshot.find_channels(snapshot.device_name(device))
    else:
        left_out = set() if passing_devices else set(snapshot.passing_devices())
        devices = [name for name in snapshot.devices() if name not in left_out]
        channels = [channel for name in devices for channel in snapshot.channels(name)]
    rows = [_series_row(snapshot, channel) for channel in channels]
    return pl.DataFrame(rows, _SERIES, orient="row").cast({"first": UTC_TIME, "last": UTC_TIME})


def _series_row(snapshot: Snapshot, channel: Channel) -> tuple[object, ...]:
    counts, firsts, lasts = zip(*map(snapshot.count_and_ends, channel.tracks.values()), strict=True)
    return (
        channel.device,
        channel.name,
        channel.unit,
        sum(counts),
        min(firsts),
        max(lasts),
        channel.angle,
        channel.serial,
        list(filter(None, channel.tracks)),
        channel.label,
        channel.description,
    )


def batches(
    snapshot: Snapshot, device: str, channels: Sequence[str], options: QueryOptions
) -> Iterator[pl.DataFrame]:
    """Yields a query's answer in frames of bounded size. There is always at least one."""
    for frame in prepare(snapshot, device, channels, options).batches():
        yield frame.with_columns(pl.col("time").cast(UTC_TIME))


def zone_named(snapshot: Snapshot, device: str, name: str | None) -> str:
    """Returns a zone's name as Upriver spells it. The name `device` means the device's own."""
    if name not in ("device", "local"):
        return times.zone_name(str(name or "UTC"))
    if zone := snapshot.rules.zone_of(snapshot.device_name(device)):
        return zone
    raise InputError(f"{device} does not have one known zone; name the zone to use")


def prepare(
    snapshot: Snapshot, device: str, names: Sequence[str], options: QueryOptions
) -> "Query":
    """Checks a query's options, and finds its commit, its range and its channels."""
    device = snapshot.device_name(device)
    zone = zone_named(snapshot, device, options.get("timezone"))
    typed_in = snapshot.rules.zone_of(device)
    # Readings stamped in UTC say nothing of where the device is.
    if options.get("timezone") and typed_in in (None, "UTC"):
        typed_in = snapshot.rules.described_zone(device) or zone
    then = snapshot.at(options.get("as_of"), typed_in)
    for key, choices in (("level", LEVELS), ("flags", get_args(FlagStyle))):
        if options.get(key, choices[0]) not in choices:
            raise InputError(f"{key} is {' or '.join(choices)}, not {options.get(key)!r}")
    span = typed_span(options.get("start"), options.get("until"), options.get("through"), typed_in)
    channels = then.find_channels(device, names)
    level = cast(Level, options.get("level", "corrected"))
    speed = options.get("speed")
    weights = then.find_channels(device, [speed]) if speed else []
    return Query(then, channels, weights, level, span, zone, options)


@dataclass
class Query:
    """A checked query, ready to be read from the snapshot of its commit."""

    snapshot: Snapshot
    channels: list[Channel]
    weights: list[Channel]
    level: Level
    span: Span
    zone: str
    options: QueryOptions

    def __post_init__(self) -> None:
        self.after, self.unsent = self.options.get("after"), self.span
        if self.after is not None:
            if not isinstance(self.after, Integral):
                raise InputError('after is nanoseconds, as in frame["time"].dt.epoch("ns")[-1]')
            self.after = min(max(int(self.after), BEGINNING), times.LATEST)
            early = aggregating.clock_change(self.zone) if self.options.get("every") else 0
            self.unsent = self.span.clip(Span(self.after + 1).widen(early, 0))
        wanted = self.options.get("units") or ()
        self.targets = units.choose_units(wanted, self.channels, self.level, self.snapshot.rules)
        self.tracks = {
            Track(channel.device, channel.name, source): (number, channel)
            for channel in self.channels
            for source, number in channel.tracks.items()
        }

    def batches(self) -> Iterator[pl.DataFrame]:
        options, tracks = self.options, list(self.tracks)
        with_text = {t for t, (n, _) in self.tracks.items() if self.snapshot.has_text(n)}
        if every := options.get("every"):
            if options.get("tests"):
                raise InputError(
                    "tests judge single values", advice="leave out {every} to see them"
                )
            period, method = aggregating.parse_period(str(every)), self._method
            with_text = {track for track in with_text if self._is_all_text(track, period)}
            self.snapshot.expect_tracks(len(tracks))
            found = [self._periods(t, period, as_text=t in with_text) for t in tracks]
            groups = aggregating.side_by_side(found)
            with_text = set() if method == "count" else with_text
        elif options.get("agg") or options.get("speed"):
            raise InputError(
                "an aggregate needs a period",
                code="no_period",
                advice="give {every}, such as {choices}",
                setting="every",
                choices=["1h"],
            )
        else:
            numbers = [number for number, _ in self.tracks.values()]
            windows = self.snapshot.windows(numbers, self.unsent)
            groups = ([self._read(track, window) for track in tracks] for window in windows)

        flags = cast(FlagStyle, options.get("flags", "qartod"))
        tests = {t: self._tests(t) for t in tracks} if options.get("tests") else {}
        shown = {
            t: self.targets.get(c.name) or units.unit_of(c, self.level)
            for t, (_, c) in self.tracks.items()
        }
        layout = QueryLayout(
            tracks or [Track("", "")],
            with_text,
            tests,
            flags,
            shown if options.get("units") and options.get("agg") != "count" else {},
        )
        for frames in groups:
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
                units.convert(frame["value"], unit, target),
                units.convert_members(frame["text"], unit, target),
            )
        return frame

    def _tests(self, track: Track) -> list[str]:
        from upriver.correct.checks.check import Check

        rules = (entry.rule for entry in self.snapshot.rules.for_track(track))
        return list(dict.fromkeys(rule.label for rule in rules if isinstance(rule, Check)))

    @cached_property
    def _method(self) -> str:
        method = str(self.options.get("agg") or ("weighted" if self.weights else "mean"))
        aggregating.check_method(method)
        if (method == "weighted") != (len(self.weights) == 1):
            raise InputError(
                "only a weighted mean has weights, and it needs them",
                advice="{agg:weighted} goes with {speed}, which names one speed channel",
            )
        if self.weights and not (self.options.get("agg") or any(c.angle for c in self.channels)):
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
        is_angle = channel.angle or (
            method in ("circular", "weighted")
            and not any(c.angle for c in self.channels)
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
        return self.snapshot.ending_intervals(self.channels)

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
