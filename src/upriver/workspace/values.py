"""The methods that query and export values."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from upriver.engine.folder import PathName
from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.arguments import channel_names, range_options
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.query.options import QueryOptions


class ValueMethods(BaseWorkspace):
    def series(self, device: str | None = None, *, ais_targets: bool = True) -> pl.DataFrame:
        """Lists each channel with its meaning, its number of rows, and its first and last time."""
        from upriver.api.query.series import series

        with self._engine.snapshot() as snapshot:
            return series(snapshot, device, passing_devices=ais_targets)

    def query(
        self,
        device: str,
        *channels: str | Sequence[str],
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        level: str = "corrected",
        as_of: CommitLike | None = None,
        every: str | None = None,
        agg: str | Sequence[str] | None = None,
        anchor: str | None = None,
        min_coverage: float | str | None = None,
        keep_empty: bool = False,
        closing: bool | None = None,
        speed: str | None = None,
        timezone: str | None = None,
        units: str | Sequence[str] | Mapping[str, str] | None = None,
        wide: bool = False,
        flags: str = "qartod",
        tests: bool = False,
        drop_failed: bool = False,
        min_grade: str | None = None,
        approved: bool = False,
        after: int | None = None,
    ) -> pl.DataFrame:
        """Returns values in time order. Channels are names or globs; none means all.

        The columns are time (UTC), device, channel, value, flag and reason, with `source` and
        `text` if any of the channels has them.

        start, until, through: the range. `until` is left out, and the other two are included.
        as_of: a commit's number or a time, for the answer as it was then.
        level: "corrected", or "decoded" for the readings before any rule.
        every: a period to aggregate over, such as "15m", "1d" or "1mo".
        agg: a statistic or a list of them, such as "mean", "max", "p90" or "coverage". The default
            follows each channel's kind. Several take a column each, in place of `value`.
        anchor: when periods start, such as "09:00", or "10-01" for water years.
        min_coverage: the part of a period, from 0 to 1, below which it has no value.
        keep_empty: gives rows for periods without readings too.
        closing: whether extremes take in the reading at a period's end, as with "trapezoid".
        speed: the channel that weights directions.
        timezone: the zone that periods follow and are labelled in; "device" is the device's own.
        units: the unit to convert to, for all channels or by channel; or "nautical".
        wide: gives a column for each channel.
        flags: "qartod", "site" for the rules' own codes, or "none".
        tests: adds each check's own flag.
        drop_failed: makes failed values null. Their flags stay.
        min_grade: leaves out the values with a worse grade than this, such as "good", or with none.
        approved: leaves out provisional values, and periods that are not wholly approved.
        after: gives only rows later than this time of an earlier answer, in nanoseconds.
        """
        batches = self.query_batches(
            device, *channels, start=start, until=until, through=through, level=level, as_of=as_of,
            every=every, agg=agg, speed=speed, timezone=timezone, units=units, wide=wide,
            flags=flags, tests=tests, drop_failed=drop_failed, after=after, anchor=anchor,
            min_coverage=min_coverage, keep_empty=keep_empty, closing=closing, min_grade=min_grade,
            approved=approved,
        )  # fmt: skip
        with self._engine.snapshot():  # One for all the batches is quicker.
            return pl.concat(batches)

    def query_batches(
        self,
        device: str,
        *channels: str | Sequence[str],
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        level: str = "corrected",
        as_of: CommitLike | None = None,
        every: str | None = None,
        agg: str | Sequence[str] | None = None,
        anchor: str | None = None,
        min_coverage: float | str | None = None,
        keep_empty: bool = False,
        closing: bool | None = None,
        speed: str | None = None,
        timezone: str | None = None,
        units: str | Sequence[str] | Mapping[str, str] | None = None,
        wide: bool = False,
        flags: str = "qartod",
        tests: bool = False,
        drop_failed: bool = False,
        min_grade: str | None = None,
        approved: bool = False,
        after: int | None = None,
    ) -> Generator[pl.DataFrame, None, None]:
        """Yields what `query` returns, in frames of bounded size. There is always at least one."""
        from upriver.api.query.options import QueryOptions
        from upriver.api.query.values import batches

        names = channel_names(channels)
        options = QueryOptions(
            start=start, until=until, through=through, level=level, as_of=as_of, every=every,
            agg=agg, speed=speed, timezone=timezone, units=units, wide=wide, flags=flags,
            tests=tests, drop_failed=drop_failed, after=after, anchor=anchor,
            min_coverage=min_coverage, keep_empty=keep_empty, closing=closing, min_grade=min_grade,
            approved=approved,
        )  # fmt: skip
        return self._engine.streaming(lambda snapshot: batches(snapshot, device, names, options))

    def describe(
        self, device: str, *channels: str | Sequence[str], **options: Unpack[QueryOptions]
    ) -> dict[str, Any]:
        """Describes what `query` returns: its units, kinds, flags, qualifiers and commit."""
        from upriver.api.export.files import describe_query

        with self._engine.snapshot() as snapshot:
            return describe_query(snapshot, device, channel_names(channels), options).as_json()

    def export(
        self,
        device: str,
        *channels: str | Sequence[str],
        output: PathName,
        format: str | None = None,
        metadata: bool = False,
        **options: Unpack[QueryOptions],
    ) -> Path:
        """Saves what `query` returns, in bounded memory. The file appears once it is whole.

        format: "csv", "json", "parquet", "netcdf", "xlsx", or "excel_csv" for CSV that is made for
            a spreadsheet. By default the file's extension chooses.
        metadata: adds the answer's description to CSV or JSON. The other formats always have it.
        """
        from upriver.api.export.files import export

        with self._engine.snapshot() as snapshot:
            names = channel_names(channels)
            return export(snapshot, device, names, options, output, format, metadata=metadata)

    def positions(
        self,
        device: str,
        *,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        every: str | None = None,
        timezone: str | None = None,
    ) -> pl.DataFrame:
        """Returns time, latitude and longitude for each fix that is not masked or failed.

        With `every`, it keeps only each period's first fix, at its own time.
        """
        from upriver.api.query.positions import positions

        options = range_options(start, until, through, as_of, timezone)
        with self._engine.snapshot() as snapshot:
            return positions(snapshot, device, options, every)

    def zone(
        self, device: str, name: str | None = "device", *, as_of: CommitLike | None = None
    ) -> str:
        """Returns the device's zone, or the zone with another `name` as Upriver spells it."""
        from upriver.api.query.options import zone_as_of

        with self._engine.snapshot() as snapshot:
            return zone_as_of(snapshot, device, name, as_of)
