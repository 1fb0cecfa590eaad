"""The Python API: one flat class, whose methods only pass their arguments on.

The work is done in `upriver.api` and the features. Each method imports what it needs, so that a
small query does not load the code that ingests.

The methods stand under the headings of docs/reference/python.md, in this order:

    Files                        Review                 Tokens
    Values                       Approval               Boats
    Charts                       History                Hazards
    Rules                        Problems and alerts    Data packages
    Sites, visits and ratings    Upkeep
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.engine.snapshot import CommitLike
from upriver.model.progress import Progress
from upriver.model.times import TimeLike

if TYPE_CHECKING:
    from upriver.api.alerts.alerter import AlertsSent
    from upriver.api.approving import Approved, ApprovedRange, HeldChart
    from upriver.api.backups.entries import BackupsMade, BackupsVerified
    from upriver.api.backups.restoring import ListedBackup
    from upriver.api.charts.charts import Chart, Course, Preview
    from upriver.api.charts.pairs import Pairs
    from upriver.api.conflicts.settling import ConflictRun, Settled
    from upriver.api.connections import ConnectionReport
    from upriver.api.erasing import Erased
    from upriver.api.files.listing import StoredFile
    from upriver.api.history.log import Difference
    from upriver.api.ingest.read_options import ReadOptions
    from upriver.api.ingest.reports import Ingested
    from upriver.api.maps.stations import StationPosition
    from upriver.api.problems.problem import OpenProblem
    from upriver.api.pruning import Pruned
    from upriver.api.query.options import QueryOptions
    from upriver.api.ratings.fitting import RatingFit
    from upriver.api.ratings.report import RatingReport
    from upriver.api.review.deciding import Adjustment
    from upriver.api.review.previews import DecisionPreview
    from upriver.api.review.proposals import Proposal, ProposalOutcome
    from upriver.api.review.queue import ReviewQueue
    from upriver.api.review.subjects import Subject
    from upriver.api.rules.adding import Rules
    from upriver.api.rules.importing import Imported
    from upriver.api.sites import DeploymentPeriod
    from upriver.api.status.overview import DeviceOverview, Overview
    from upriver.api.status.status import Status
    from upriver.api.visits.comparisons import Residual
    from upriver.api.visits.entering import EnteredVisit
    from upriver.api.visits.listing import FieldVisit
    from upriver.api.water_year.summary import WaterYear
    from upriver.engine.approvals.holding import HeldChange
    from upriver.engine.change import Change
    from upriver.engine.tracing import Trace
    from upriver.engine.upkeep import Verification
    from upriver.features.edi.building import BuiltPackage
    from upriver.features.edi.pasta import PackageEvaluation
    from upriver.features.hazards.analysis import Volcano
    from upriver.features.hazards.api.events import HazardDetail, HazardEvent
    from upriver.features.marine.target_list import AisTarget

BUCKETS = 600


class Workspace:
    """An open workspace, for use by one thread at a time. Many may share one folder.

    A time may be a `datetime` or text; one without a zone is in the device's. `start` and `through`
    are included in a range, and `until` is not. `as_of` is a commit's number, or a time that means
    the last commit made by then. With `dry_run`, a method tells what it would do and does nothing.
    """

    def __init__(self, path: PathName | None = None, *, author: str | None = None) -> None:
        """Opens the workspace in a folder; without one, the nearest from here upward."""
        self._engine = Engine(path, author, spares_backup=True)

    def close(self) -> None:
        """Closes the workspace. Every change is already on the disk."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        """The workspace's folder."""
        return self._engine.path

    @property
    def author(self) -> str:
        """Who makes the changes. By default `UPRIVER_AUTHOR`, or else the login."""
        return self._engine.author

    @author.setter
    def author(self, name: str) -> None:
        self._engine.author = name

    @property
    def progress(self) -> Progress:
        """A function of (task, done, total) that long work calls as it goes."""
        return self._engine.progress

    @progress.setter
    def progress(self, report: Progress) -> None:
        self._engine.progress = report

    # Files

    def ingest(
        self,
        paths: PathName | Iterable[PathName],
        device: str | None = None,
        *,
        timezone: str | None = None,
        format: str | None = None,
        start: TimeLike | None = None,
        missing: float | str | Sequence[float | str] = (),
        date_order: str | None = None,
        decimal: str | None = None,
        time_column: str | Sequence[str] | None = None,
        device_column: str | None = None,
        columns: Sequence[str] | None = None,
        later_columns: Sequence[str] | None = None,
        arrays: Mapping[str, Sequence[str]] | None = None,
        station: str | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        header_rows: int | Sequence[int] | None = None,
        first_row: int | None = None,
        rows_path: str | None = None,
        time_format: str | None = None,
        force_timezone: str | None = None,
        wide: bool | None = None,
        channel_column: str | None = None,
        value_column: str | None = None,
        unit_column: str | None = None,
        ignore_column: str | Sequence[str] | None = None,
        keep_rows: Mapping[str, str | Sequence[str]] | None = None,
        units: Mapping[str, str] | None = None,
        multipliers: Mapping[str, float] | None = None,
        accept: str | Sequence[str] | None = None,
        run: bool = True,
        dry_run: bool = False,
    ) -> Ingested:
        """Stores files or folders, decodes them, and brings values up to date, in one commit.

        The options say what a file cannot say about itself, and become rules about these files:
        its clock's `timezone`, its `format`, the `start` of a log without dates, its `missing`
        value codes, its `date_order` (dmy, mdy or ymd) and `decimal` mark, which column holds the
        time or the device, the names of its `columns`, and those of a CR10X's `arrays`. The
        others give any part of a table's layout, and `accept` takes a result that is in doubt.
        `station` confirms that a file whose header names it belongs to the device.
        `later_columns` names the cells of rows that have another width than the header.
        A `device` such as `{station}` is filled in from each file's header or folder.
        A `dry_run` has each table's `layout` in its report.

        Without `run`, the files are only stored. If any file cannot be decoded, the rest are still
        committed, and the InputError has every file's report in its `result`.
        """
        from upriver.api.ingest.ingesting import ingest
        from upriver.api.ingest.read_options import ReadOptions

        options = ReadOptions(
            timezone=timezone, format=format, start=start, missing=missing, date_order=date_order,
            decimal=decimal, time_column=time_column, device_column=device_column, columns=columns,
            arrays=arrays, encoding=encoding, separator=separator, header_rows=header_rows,
            first_row=first_row, rows_path=rows_path, time_format=time_format,
            force_timezone=force_timezone, wide=wide, channel_column=channel_column,
            value_column=value_column, unit_column=unit_column, ignore_column=ignore_column,
            keep_rows=keep_rows, units=units, multipliers=multipliers, accept=accept,
            station=station, later_columns=later_columns,
        )  # fmt: skip
        return ingest(self._engine, paths, device, options, run=run, dry_run=dry_run)

    def files(self, device: str | None = None) -> list[StoredFile]:
        """Lists the stored files, the last to arrive first, each with its `state`."""
        from upriver.api.files.listing import list_files

        with self._engine.snapshot() as snapshot:
            return list_files(snapshot, device)

    def file(self, file: str | int) -> StoredFile:
        """Describes a file, by its name or a record, with its `layout` and first rows."""
        from upriver.api.files.listing import find_file, show_file

        with self._engine.snapshot() as snapshot:
            return show_file(snapshot, find_file(snapshot, file))

    def reread_file(
        self,
        file: str | int,
        *,
        reason: str | None = None,
        dry_run: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Ingested:
        """Reads a stored file with other options of `ingest`. Its report has any open question."""
        from upriver.api.files.changing import reread

        return reread(self._engine, file, options, reason, dry_run=dry_run)

    def move_file(
        self,
        file: str | int,
        device: str,
        *,
        reason: str | None = None,
        dry_run: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Ingested:
        """Gives a file to another device, with the rules on how to read it."""
        from upriver.api.files.moving import move

        return move(self._engine, file, device, options, reason, dry_run=dry_run)

    def leave_out(
        self, *files: str | int, reason: str | None = None, dry_run: bool = False
    ) -> Ingested:
        """Takes some files' readings away. Their bytes stay."""
        from upriver.api.files.changing import leave_out

        return leave_out(self._engine, files, reason, dry_run=dry_run)

    def bring_back(
        self, *files: str | int, reason: str | None = None, dry_run: bool = False
    ) -> Ingested:
        """Reads files again that were left out, moved or undone."""
        from upriver.api.files.changing import bring_back

        return bring_back(self._engine, files, reason, dry_run=dry_run)

    def conflicts(self, device: str | None = None) -> list[ConflictRun]:
        """Lists the runs of readings on which a device's files disagree, with their `remedies`."""
        from upriver.api.conflicts.settling import list_conflicts

        with self._engine.snapshot() as snapshot:
            return list_conflicts(snapshot, device)

    def settle(
        self, device: str, remedy: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Settled:
        """Settles a run of conflicts, by the `id` of one of its remedies."""
        from upriver.api.conflicts.settling import settle

        return settle(self._engine, device, remedy, reason, dry_run=dry_run)

    def raw(self, record: int | str) -> bytes:
        """Returns a record's bytes, by its id or its number."""
        return b"".join(self.raw_blocks(record))

    def raw_blocks(self, record: int | str) -> Generator[bytes, None, None]:
        """Yields a record's bytes, a few megabytes at a time."""
        return self._engine.streaming(lambda snapshot: snapshot.raw(snapshot.record(record).number))

    # Values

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

        names = _names(channels)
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
            return describe_query(snapshot, device, _names(channels), options).as_json()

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
            names = _names(channels)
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

        options = _range(start, until, through, as_of, timezone)
        with self._engine.snapshot() as snapshot:
            return positions(snapshot, device, options, every)

    def zone(
        self, device: str, name: str | None = "device", *, as_of: CommitLike | None = None
    ) -> str:
        """Returns the device's zone, or the zone with another `name` as Upriver spells it."""
        from upriver.api.query.options import zone_as_of

        with self._engine.snapshot() as snapshot:
            return zone_as_of(snapshot, device, name, as_of)

    # Charts

    def plot(
        self,
        device: str,
        *channels: str,
        output: PathName,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        timezone: str | None = None,
    ) -> Path:
        """Writes a PNG, SVG or PDF with a panel for each series: decoded, corrected and flags."""
        from upriver.api.charts.image_files import plot

        options = _range(start, until, through, as_of, timezone)
        return plot(self._engine, device, channels, options, output)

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
        """Returns the points that draw some channels, before and after their rules.

        Each of `buckets` nearly equal stretches of time keeps its first, lowest, highest and last
        row, and one with each of the flags 3, 4 and 9. `last="7d"` shows the data's last week.
        """
        from upriver.api.charts.charts import chart

        options = _range(start, until, through, as_of)
        with self._engine.snapshot() as snapshot:
            return chart(snapshot, device, channels, options, last=last, buckets=buckets)

    def pairs(
        self,
        x: Sequence[Any],
        y: Sequence[Any],
        *,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> Pairs:
        """Pairs two series' values by time, and fits a line. Failed values and limits are left out.

        Each is a device and a channel, and optionally a source and a unit to convert to.
        """
        from upriver.api.charts.pairs import PairedSeries, pairs

        options = _range(start, None, through, as_of)
        with self._engine.snapshot() as snapshot:
            return pairs(snapshot, PairedSeries(*x), PairedSeries(*y), options)

    def course(
        self,
        device: str,
        *,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        buckets: int = BUCKETS,
    ) -> Course:
        """Returns `positions`, thinned to the ends and the furthest fixes of each bucket."""
        from upriver.api.charts.charts import course

        with self._engine.snapshot() as snapshot:
            return course(snapshot, device, _range(start, None, through, as_of), buckets)

    # Rules

    def add_rules(
        self, rules: Rules, *, stack: bool = False, propose: bool = False, dry_run: bool = False
    ) -> Change:
        """Adds rules from a TOML file or from dictionaries, all in one commit or none of them.

        A rule that is already in force is left alone. One with an `id` revises that rule.
        A rule that would repeat or spoil what another does is refused, unless `stack` is given.
        With `propose`, they are stored as a proposal, and no value changes.
        """
        from upriver.api.rules.adding import add_rules

        return add_rules(self._engine, rules, stack=stack, propose=propose, dry_run=dry_run)

    def end_rule(
        self,
        rule: int,
        *,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        stack: bool = False,
        dry_run: bool = False,
    ) -> Change:
        """Ends a rule, such as a deployment, at a time. It still holds before that."""
        from upriver.api.rules.adding import end_rule

        return end_rule(self._engine, rule, until, through, stack=stack, dry_run=dry_run)

    def revoke(self, *rules: int, reason: str | None = None, dry_run: bool = False) -> Change:
        """Takes rules out of force, by their ids. Their revisions stay in the history."""
        from upriver.api.rules.adding import revoke

        return revoke(self._engine, rules, reason, dry_run=dry_run)

    def import_rules(
        self,
        path: PathName,
        device: str | None = None,
        *,
        names: PathName | None = None,
        settle: str | Mapping[str, str] | None = None,
        channel: str | None = None,
        timezone: str | None = None,
        date_order: str | None = None,
        replaces: PathName | None = None,
        derives: str = "discharge",
        extend: bool = False,
        stack: bool = False,
        propose: bool = False,
        dry_run: bool = False,
    ) -> Imported:
        """Turns a maintenance log, drift log, calibration table or ioos_qc file into rules.

        Importing it again after editing it updates them. `names` is a table of logger columns
        and published names. `settle` extends maintenance entries, for all channels or by glob.
        `replaces` names the imported file that this is a new version of, where that is in doubt.
        `stack` settles such a doubt the other way, and lets a correction apply twice.

        A rating reads the stage in `channel`, and `derives` names its result. With `extend`, it
        goes on beyond its table. With `propose`, the rules are stored as a proposal.
        """
        from upriver.api.rules.importing import import_rules

        return import_rules(
            self._engine, path, device, names=names, settle=settle, channel=channel,
            timezone=timezone, date_order=date_order, replaces=replaces, derives=derives,
            extend=extend, stack=stack, propose=propose, dry_run=dry_run,
        )  # fmt: skip

    def preview(
        self,
        rules: Rules,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        buckets: int = BUCKETS,
        stack: bool = False,
    ) -> Preview:
        """Does a dry run of `add_rules`, and draws the chart as it would then be."""
        from upriver.api.charts.charts import preview

        options = _range(start, None, through)
        return preview(self._engine, rules, device, channels, options, buckets=buckets, stack=stack)

    @contextmanager
    def as_previewed(self, preview: str | None) -> Iterator[None]:
        """Refuses the change inside the block unless it is the one whose dry run gave `preview`."""
        from upriver.engine.previews import PreviewToken

        self._engine.previewed = None if preview is None else PreviewToken.parse(preview)
        try:
            yield
        finally:
            self._engine.previewed = None

    def rules(
        self, device: str | None = None, *, as_of: CommitLike | None = None, history: bool = False
    ) -> pl.DataFrame:
        """Lists the rules in force, or with `history` every revision. `rule` is the keys' JSON."""
        from upriver.api.rules.listing import list_rules

        with self._engine.snapshot() as snapshot:
            return list_rules(snapshot.at(as_of), device, history=history)

    def export_rules(self, device: str | None = None, *, as_of: CommitLike | None = None) -> str:
        """Returns the rules as TOML for `add_rules`, here or in another workspace.

        Rules that name a record mean nothing elsewhere, so they are written as comments.
        """
        from upriver.api.rules.listing import export_rules

        with self._engine.snapshot() as snapshot:
            return export_rules(snapshot.at(as_of), device)

    # Sites, visits and ratings

    def stations(self) -> list[StationPosition]:
        """Lists the devices and sites, each with the position that a rule or its last fix gives."""
        from upriver.api.maps.stations import stations

        with self._engine.snapshot() as snapshot:
            return stations(snapshot)

    def deployments(
        self,
        name: str | None = None,
        *,
        at: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> list[DeploymentPeriod]:
        """Lists what stood at a site, or where an instrument has been; without a name, all.

        With `at`, it lists only the deployments of that time.
        """
        from upriver.api.sites import list_deployments

        with self._engine.snapshot() as snapshot:
            return list_deployments(snapshot, name, at, as_of)

    def add_visit(
        self,
        device: str,
        start: TimeLike,
        end: TimeLike,
        channels: Mapping[str, Mapping[str, Any]],
        *,
        notes: str | None = None,
        timezone: str | None = None,
        stack: bool = False,
        dry_run: bool = False,
    ) -> EnteredVisit:
        """Records one visit, as the form does. The entry is stored as a record.

        `channels` has each visited channel's readings, with any of the keys `dirty`, `clean`,
        `reference_before`, `reference_after`, `standards`, `readings`, `form`, `unit` and `sample`.
        Entering a visit again with the same start revises it. `stack` takes readings that look
        like a slip, and corrects values that a drift corrects too.
        """
        from upriver.api.visits.entering import add_visit

        return add_visit(
            self._engine, device, start, end, channels, notes=notes, timezone=timezone,
            stack=stack, dry_run=dry_run,
        )  # fmt: skip

    def visits(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> list[FieldVisit]:
        """Lists visits in time order, each with the errors that it found and the grade it gave."""
        from upriver.api.visits.listing import list_visits, selection

        with self._engine.snapshot() as snapshot:
            return list_visits(*selection(snapshot, device, channels, start, until, as_of))

    def residuals(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> list[Residual]:
        """Sets each reference reading and grab sample beside the nearest corrected value."""
        from upriver.api.visits.comparisons import list_residuals
        from upriver.api.visits.listing import selection

        with self._engine.snapshot() as snapshot:
            return list_residuals(*selection(snapshot, device, channels, start, until, as_of))

    def rating(
        self, device: str, channel: str = "discharge", *, as_of: CommitLike | None = None
    ) -> RatingReport:
        """Lists a channel's ratings and shifts, and sets each gauging against its rating."""
        from upriver.api.ratings.report import rating_report

        with self._engine.snapshot() as snapshot:
            return rating_report(snapshot.at(as_of), device, channel)

    def fit_rating(
        self,
        device: str,
        stage: str,
        *,
        channel: str = "discharge",
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        offset: float | None = None,
        valid_from: TimeLike | None = None,
        unit: str | None = None,
    ) -> RatingFit:
        """Fits c · (stage - e) ^ beta to the gaugings in a range. `offset` fixes e.

        It changes nothing. Give its `rule`, which starts at `valid_from`, to `add_rules`.
        """
        from upriver.api.ratings.fitting import fit_rating

        with self._engine.snapshot() as snapshot:
            return fit_rating(
                snapshot, device, stage, channel=channel, start=start, until=until, offset=offset,
                valid_from=valid_from, unit=unit,
            )  # fmt: skip

    def water_year(
        self,
        device: str,
        *channels: str,
        year: int | None = None,
        first_month: int = 10,
        timezone: str | None = None,
        as_of: CommitLike | None = None,
    ) -> WaterYear:
        """Sums up a station's year: deployments, visits, ratings, and each channel's daily values.

        A year is named for its end; by default it is the latest. Days are in the device's zone.
        """
        from upriver.api.water_year.summary import water_year

        with self._engine.snapshot() as snapshot:
            then = snapshot.at(as_of, snapshot.rules.zone_of(snapshot.device_name(device)))
            return water_year(then, device, channels, year, first_month, timezone)

    # Review

    def suggest(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        propose: bool = False,
    ) -> list[dict[str, Any]]:
        """Finds visits, faults and drift, best first, each with its evidence and a `rule` for it.

        It changes no value. Give an entry to `accept` or `reject`. With `propose`, each is stored
        as a proposal, and has its id in `proposal`.
        """
        from upriver.api.review.proposing import with_proposals
        from upriver.api.suggesting import suggest

        with self._engine.snapshot() as snapshot:
            found = suggest(snapshot, device, channels, start, until)
        return with_proposals(self._engine, found) if propose else found

    def proposals(self, device: str | None = None, *, decided: bool = False) -> list[Proposal]:
        """Lists the proposals that wait, oldest first. With `decided`, it lists all."""
        from upriver.api.review.proposals import list_proposals

        with self._engine.snapshot() as snapshot:
            return list_proposals(snapshot, device, decided=decided)

    def proposal(self, id: int) -> ProposalOutcome:
        """Returns a proposal, with the effect that accepting it would have on today's data."""
        from upriver.api.review.proposals import show_proposal

        return show_proposal(self._engine, id)

    def review(
        self,
        device: str | None = None,
        *,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
    ) -> ReviewQueue:
        """Lists a device's proposals, suggestions, runs of failed checks and held changes.

        Without a device, it lists every proposal and held change.
        """
        from upriver.api.review.queue import review

        with self._engine.snapshot() as snapshot:
            return review(snapshot, device, start, until, through)

    def accept(
        self,
        subject: Subject,
        *,
        adjust: Adjustment = None,
        reason: str | None = None,
        stack: bool = False,
        dry_run: bool = False,
    ) -> Change:
        """Applies a proposal, by its id, or an entry of `suggest` or an item of `review`.

        The proposer stays the rules' author, and you are their reviewer. `adjust` has new values
        for some keys of its one rule, or is a list of rules to take instead of its own.
        """
        from upriver.api.review.deciding import accept

        return accept(self._engine, subject, adjust, reason, stack=stack, dry_run=dry_run)

    def reject(
        self, subject: Subject, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Turns down whatever `accept` takes. It is not listed or suggested again."""
        from upriver.api.review.deciding import reject

        return reject(self._engine, subject, reason, dry_run=dry_run)

    def withdraw(
        self, proposal: int, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Takes back a proposal of your own. What was suggested may be suggested again."""
        from upriver.api.review.deciding import withdraw

        return withdraw(self._engine, proposal, reason, dry_run=dry_run)

    def preview_acceptance(
        self,
        subject: Subject,
        *,
        adjust: Adjustment = None,
        stack: bool = False,
        zoom: float = 1,
        buckets: int = BUCKETS,
    ) -> DecisionPreview:
        """Does a dry run of `accept`, and draws the values before and after it."""
        from upriver.api.review.previews import preview_decision

        return preview_decision(
            self._engine, subject, adjust, stack=stack, zoom=zoom, buckets=buckets
        )

    # Approval

    def approve(
        self,
        device: str,
        *channels: str,
        start: TimeLike,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        reason: str,
        as_of: CommitLike | None = None,
        dry_run: bool = False,
    ) -> Approved:
        """Keeps the values of a range as they are, or as they were `as_of`, until it is reopened.

        Without channels it approves the whole device. Changes that would reach it are held.
        """
        from upriver.api.approving import ChosenRange, approve

        chosen = ChosenRange(device, channels, start, until, through)
        return approve(self._engine, chosen, reason, as_of, dry_run=dry_run)

    def reopen(
        self,
        device: str,
        *channels: str,
        start: TimeLike,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        reason: str,
        dry_run: bool = False,
    ) -> Change:
        """Makes all or part of an approved range provisional, and applies what was held there."""
        from upriver.api.approving import ChosenRange, reopen

        chosen = ChosenRange(device, channels, start, until, through)
        return reopen(self._engine, chosen, reason, dry_run=dry_run)

    def approvals(
        self, device: str | None = None, *, as_of: CommitLike | None = None
    ) -> list[ApprovedRange]:
        """Lists the approved ranges, with who approved each and why."""
        from upriver.api.approving import list_approvals

        with self._engine.snapshot() as snapshot:
            return list_approvals(snapshot.at(as_of), device)

    def held(self, device: str | None = None, *channels: str) -> list[HeldChange]:
        """Lists the changes that approvals hold back, with the effect that each would have."""
        from upriver.api.approving import list_held

        with self._engine.snapshot() as snapshot:
            return list_held(snapshot, device, channels)

    def held_chart(
        self,
        device: str,
        *channels: str,
        start: TimeLike,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        buckets: int = BUCKETS,
    ) -> HeldChart:
        """Does a dry run of `reopen`, and draws the range before and after."""
        from upriver.api.approving import ChosenRange, held_chart

        return held_chart(
            self._engine, ChosenRange(device, channels, start, until, through), buckets
        )

    # History

    def trace(
        self,
        device: str | int,
        channel: str | None = None,
        time: TimeLike | None = None,
        *,
        as_of: CommitLike | None = None,
        limit: int | None = None,
    ) -> list[Trace]:
        """Follows the value at one time back to its raw bytes, once for each source.

        Given only a record's id or number, it traces each value that came from that record.
        """
        from upriver.api.history.tracing import trace

        with self._engine.snapshot() as snapshot:
            return trace(snapshot, device, channel, time, as_of, limit)

    def log(self, limit: int | None = None, *, before: int | None = None) -> list[dict[str, Any]]:
        """Lists commits, newest first, each with its records, its rules and its run's lineage."""
        from upriver.api.history.log import log

        with self._engine.snapshot() as snapshot:
            return log(snapshot, limit, before)

    def commit(self, number: int) -> dict[str, Any]:
        """Returns one entry of the log, or a live tick, which the log leaves out."""
        from upriver.api.history.log import entry

        with self._engine.snapshot() as snapshot:
            return entry(snapshot, snapshot.commit(number))

    def commit_number(self, as_of: CommitLike | None = None, device: str | None = None) -> int:
        """Returns the commit that `as_of` means, or the latest. A time is in `device`'s zone."""
        with self._engine.snapshot() as snapshot:
            zone = None
            if device and as_of is not None:
                zone = snapshot.rules.zone_of(snapshot.device_name(device))
            return snapshot.at(as_of, zone).number

    def lineage(self, run: str) -> dict[str, Any]:
        """Returns what a run did, by its UUID."""
        with self._engine.snapshot() as snapshot:
            return snapshot.lineage(run.strip().lower())

    def diff(self, before: CommitLike, after: CommitLike | None = None) -> Difference:
        """Sums up what changed between two commits, or since one. Commit 0 is empty."""
        from upriver.api.history.log import diff

        with self._engine.snapshot() as snapshot:
            return diff(snapshot.at(before), snapshot.at(after))

    def diff_rows(self, before: CommitLike, after: CommitLike | None = None) -> pl.DataFrame:
        """Returns every row that differs, with its value, flag, reason and code at both."""
        from upriver.api.history.log import diff_rows

        with self._engine.snapshot() as snapshot:
            return diff_rows(snapshot.at(before), snapshot.at(after), self._engine.row_limit)

    def undo(self, commit: int, *, reason: str | None = None, dry_run: bool = False) -> Change:
        """Makes a commit that puts another's rules back and leaves its files out. Raw stays."""
        from upriver.api.history.undoing import undo

        return undo(self._engine, commit, reason, dry_run=dry_run)

    # Problems and alerts

    def status(self) -> Status:
        """Reports gaps, conflicts, bytes that gave no readings, lag, and how the service is."""
        from upriver.api.status.status import status

        with self._engine.snapshot() as snapshot:
            return status(snapshot, self.progress)

    def overview(
        self, cards: Callable[[list[DeviceOverview]], Iterable[DeviceOverview]] | None = None
    ) -> Overview:
        """Reports each device's latest values, and what needs attention in its last week of data.

        `cards` picks, from the list of devices, those whose latest values are wanted.
        """
        from upriver.api.problems.listing import ProblemFinder
        from upriver.api.status.overview import overview

        with self._engine.snapshot() as snapshot:
            finder = ProblemFinder()
            return overview(snapshot, finder.fleet, finder.find(snapshot), cards)

    def problems(self) -> list[OpenProblem]:
        """Lists what needs attention now, the gravest first."""
        from upriver.api.problems.listing import ProblemFinder

        with self._engine.snapshot() as snapshot:
            return ProblemFinder().find(snapshot).problems

    def connections(self) -> list[ConnectionReport]:
        """Lists the collectors and publishers, with their last messages and how those were read."""
        from upriver.api.connections import list_connections

        with self._engine.snapshot() as snapshot:
            return list_connections(snapshot)

    def acknowledge(self, *ids: str, reason: str | None = None) -> list[OpenProblem]:
        """Marks problems as known until they end, by their ids or by globs, and returns them."""
        from upriver.api.problems.acknowledging import acknowledge

        return acknowledge(self._engine, self.problems(), ids, reason)

    def unacknowledge(self, *ids: str) -> list[OpenProblem]:
        """Takes acknowledgements back, and returns their problems."""
        from upriver.api.problems.acknowledging import unacknowledge

        return unacknowledge(self._engine, self.problems(), ids)

    def send_alerts(self) -> AlertsSent:
        """Sends the alerts and heartbeats that are due, unless a service is running to do that."""
        from upriver.api.alerts.sending import send_due

        return send_due(self._engine)

    def send_test_alert(self, name: str | None = None) -> AlertsSent:
        """Sends a test message to one entry `[alert.NAME]`, or to all, and pings heartbeats."""
        from upriver.api.alerts.sending import send_test

        return send_test(self.path, name)

    # Upkeep

    def run(
        self,
        device: str | None = None,
        *,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        decode: bool = False,
        cluster: str | None = None,
        dry_run: bool = False,
    ) -> Change:
        """Does any pending work. Given a device or a range, it also computes that again.

        With `decode`, the device's records, or all, are decoded again too. With the address of
        a Dask `cluster`, its workers do the work.
        """
        from upriver.api.upkeep import run

        return run(
            self._engine, device, start=start, until=until, decode=decode, cluster=cluster,
            dry_run=dry_run,
        )  # fmt: skip

    def verify(
        self, *, rebuild: bool = False, repair: bool = False, backup: PathName | None = None
    ) -> Verification:
        """Checks every checksum. With `rebuild`, it compares all values with a run from scratch.

        `repair` first repairs what is damaged, with the help of a `backup` if one is given.
        """
        from upriver.api.upkeep import verify

        return verify(self._engine, rebuild=rebuild, repair=repair, backup=backup)

    def backup(self, path: PathName, *, thin: bool = False) -> int:
        """Copies the workspace as of its latest commit, and returns that commit's number.

        A `thin` copy leaves out what has moved to storage, and reads it from there.
        """
        from upriver.api.upkeep import backup

        return backup(self._engine, path, thin=thin)

    def make_backups(self, name: str | None = None) -> BackupsMade:
        """Makes the backup of one entry `[backup.NAME]` now, or of all."""
        from upriver.api.backups.entries import make_backups

        return make_backups(self._engine, name)

    def backups(self, name: str | None = None) -> dict[str, list[ListedBackup]]:
        """Lists the backups that are kept, by entry and oldest first."""
        from upriver.api.backups.entries import list_backups

        return list_backups(self.path, name)

    def verify_backups(self, name: str | None = None) -> BackupsVerified:
        """Reads every backup that is kept, and tests that each entry's newest can be restored."""
        from upriver.api.backups.entries import verify_backups

        return verify_backups(self._engine, name)

    def compact(self) -> None:
        """Merges all small chunks now. That also happens by itself, and changes no answer."""
        self._engine.compact()
        self._engine.move_to_storage()

    def prune(
        self,
        before: CommitLike | None = None,
        *,
        keep: Collection[int] = (),
        release: Collection[int] = (),
        objects: bool = False,
        grace: str = "7d",
        forget: Collection[str] = (),
        dry_run: bool = False,
    ) -> Pruned:
        """Drops the values that were superseded by a commit or a time, and frees their space.

        Earlier commits can then no longer be read, except those that an archive or an approval
        cites, and those in `keep` until they are in `release`. Raw data and rules stay.

        With `objects`, it also deletes what nothing has needed in storage for the time of `grace`.
        `forget` has the ids of thin backups and copies that no longer exist.
        """
        from upriver.api.pruning import prune

        return prune(
            self._engine, before, keep=keep, release=release, objects=objects, grace=grace,
            forget=forget, dry_run=dry_run,
        )  # fmt: skip

    def erase(
        self,
        records: int | str | Sequence[int | str] = (),
        *,
        reason: str,
        containing: str | None = None,
        dry_run: bool = False,
    ) -> Erased:
        """Removes records for good, with all that came from them in any commit.

        Each is a record's id or number, or a stored file's name. `containing` adds every file and
        message that holds a text. The result lists the copies that are out of its reach.
        """
        from upriver.api.erasing import erase

        names = [records] if isinstance(records, int | str) else records
        return erase(self._engine, names, reason=reason, containing=containing, dry_run=dry_run)

    # Tokens

    def add_token(self, name: str, *scopes: str) -> str:
        """Makes a token for the HTTP server. Only its hash is stored, so it is shown just once."""
        from upriver.api.tokens import add_token

        return add_token(self._engine, name, scopes)

    def tokens(self) -> pl.DataFrame:
        """Lists the tokens' names and scopes, and when each was made."""
        from upriver.api.tokens import list_tokens

        return list_tokens(self._engine)

    def revoke_token(self, name: str) -> None:
        """Removes a token. A running service refuses it from its next request."""
        self._engine.require_writable()
        self._engine.tokens.revoke(name)

    # Boats

    def device_name(self, name: str) -> str:
        """Returns the own vessel's name for `self` or `vessels.self`, or else the name itself."""
        with self._engine.snapshot() as snapshot:
            return snapshot.device_name(name)

    def ais_targets(self) -> list[str]:
        """Lists the devices that are known only because a receiver heard them."""
        with self._engine.snapshot() as snapshot:
            return snapshot.passing_devices()

    def targets(self, search: str = "") -> list[AisTarget]:
        """Describes AIS targets, the last heard first. `search` is a name, call sign or MMSI."""
        from upriver.features.marine.target_list import list_targets

        with self._engine.snapshot() as snapshot:
            return list_targets(snapshot, search)

    def access_requests(self) -> pl.DataFrame:
        """Lists the devices and apps that have asked for access, and wait for an answer."""
        from upriver.features.marine.signalk.access_requests import waiting

        return waiting(self._engine)

    def approve_access(self, client: str) -> str:
        """Gives a client that has asked a token that may read. Returns the token's name."""
        from upriver.features.marine.signalk.access_requests import approve

        return approve(self._engine, client)

    def deny_access(self, client: str) -> None:
        """Refuses a client's request for access."""
        from upriver.features.marine.signalk.access_requests import deny

        deny(self._engine, client)

    # Hazards

    def hazard_setup(
        self,
        hazard: str | None = None,
        *,
        population: PathName | None = None,
        buildings: PathName | None = None,
        places: PathName | None = None,
        areas: PathName | None = None,
        area_name: str | None = None,
        fatality_model: str | None = None,
        needs: PathName | None = None,
        template: PathName | None = None,
        volcanoes: PathName | None = None,
        region: str | None = None,
        duration: int | str | None = None,
        level: str | None = None,
    ) -> Change:
        """Sets keys of the `hazards` rule, for all hazards or for one, and does what then waits.

        `needs`, `template` and `volcanoes` are files to read. An empty text takes a key away.
        """
        from upriver.features.hazards.api.setup import set_up

        keys = {
            "population": population, "buildings": buildings, "places": places, "areas": areas,
            "area_name": area_name, "fatality_model": fatality_model, "needs": needs,
            "template": template, "volcanoes": volcanoes, "region": region, "duration": duration,
            "level": level,
        }  # fmt: skip
        return set_up(self._engine, hazard, keys)

    def volcanoes(self) -> list[Volcano]:
        """Lists the volcanoes that the ash form offers."""
        from upriver.features.hazards.api.ash import volcanoes

        return volcanoes(self._engine)

    def add_ash(self, file: PathName | None, form: Mapping[str, object]) -> Ingested:
        """Stores an ash fall with its form, and makes its layer and impact.

        A wrong form raises an InputError whose `fields` say what is wrong with each.
        """
        from upriver.features.hazards.api.ash import add_ash

        return add_ash(self._engine, file, form)

    def hazard_events(
        self, hazard: str | None = None, *, limit: int | None = None, withdrawn: bool = False
    ) -> list[HazardEvent]:
        """Lists events, the latest first. `hazard` is earthquake, flood or ash.

        With `withdrawn`, it lists the withdrawn ones instead.
        """
        from upriver.features.hazards.api.events import list_events

        with self._engine.snapshot() as snapshot:
            return list_events(snapshot, hazard, limit, withdrawn=withdrawn)

    def hazard_event(self, event: str, version: int | None = None) -> HazardDetail:
        """Returns an event with its impact, its files, and the lineage of every version."""
        from upriver.features.hazards.api.events import describe_event

        with self._engine.snapshot() as snapshot:
            return describe_event(snapshot, event, version)

    def hazard_file(self, event: str, name: str, version: int | None = None) -> bytes:
        """Returns one of the files that `hazard_event` lists."""
        from upriver.features.hazards.api.events import read_file

        with self._engine.snapshot() as snapshot:
            return read_file(snapshot, event, name, version)

    def hazard_report(self, event: str, version: int | None = None) -> str:
        """Returns the report as HTML, headed by its version, issue time and present standing."""
        from upriver.features.hazards.api.reports import issued_report

        with self._engine.snapshot() as snapshot:
            return issued_report(snapshot, event, version)

    def hazard_withdraw(
        self, event: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Takes an event off the lists and away from publishers. Its files and versions stay."""
        from upriver.features.hazards.api.withdrawing import withdraw

        return withdraw(self._engine, event, reason, dry_run=dry_run)

    def hazard_restore(
        self, event: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Brings a withdrawn event back."""
        from upriver.features.hazards.api.withdrawing import restore

        return restore(self._engine, event, reason, dry_run=dry_run)

    def hazard_map(self, event: str, version: int | None = None) -> dict[str, Any]:
        """Returns GeoJSON with a coloured shape for each class of the layer, and a `legend`."""
        from upriver.features.hazards.api.events import draw_classes

        return draw_classes(self._engine, event, version)

    def recalculate(self, event: str) -> Change:
        """Converts and analyses an event again from its raw data, under today's rules."""
        from upriver.features.hazards.api.events import recalculate

        return recalculate(self._engine, event)

    # Data packages

    def archive_init(
        self, device: str | Sequence[str], description: PathName | None = None
    ) -> Path:
        """Writes the description of a package of some devices, by default to `archive.toml`."""
        from upriver.features.edi.api import write_description

        devices = [device] if isinstance(device, str) else device
        with self._engine.snapshot() as snapshot:
            return write_description(snapshot, devices, description)

    def archive(
        self,
        description: PathName | None = None,
        *,
        output: PathName | None = None,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        replace: bool = False,
        approve: bool = False,
    ) -> BuiltPackage:
        """Builds a package in `output`/ID, and compares it with the revision before it there.

        With `approve`, it approves the values that it packs.
        """
        from upriver.features.edi.api import build_package

        options = _range(start, until, through, as_of)
        return build_package(
            self._engine, description, output, options, replace=replace, approve=approve
        )

    def archive_reserve(self, scope: str = "edi", *, server: str = "staging") -> str:
        """Reserves a new package's id. `server` is staging, production or a PASTA address."""
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return str(pasta.reserve(scope))

    def archive_evaluate(self, package: PathName, *, server: str = "staging") -> PackageEvaluation:
        """Has EDI check a built package, and publishes nothing."""
        from upriver.features.edi.package import Package
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return pasta.evaluate(Package(Path(package)))

    def archive_upload(self, package: PathName, *, server: str = "staging") -> PackageEvaluation:
        """Publishes a built package or its new revision, and waits for the DOI."""
        from upriver.features.edi.package import Package
        from upriver.features.edi.pasta import connected

        with connected(server) as pasta:
            return pasta.upload(Package(Path(package)))


def engine_of(workspace: Workspace) -> Engine:
    """Returns a workspace's engine, for Upriver's own front ends. It is no part of the API."""
    return workspace._engine  # noqa: SLF001


def _names(channels: Iterable[str | Sequence[str]]) -> list[str]:
    return [name for given in channels for name in ([given] if isinstance(given, str) else given)]


def _range(
    start: TimeLike | None,
    until: TimeLike | None,
    through: TimeLike | None,
    as_of: CommitLike | None = None,
    timezone: str | None = None,
) -> QueryOptions:
    return {
        "start": start,
        "until": until,
        "through": through,
        "as_of": as_of,
        "timezone": timezone,
    }
