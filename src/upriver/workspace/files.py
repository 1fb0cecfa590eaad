"""The methods that take files in, read them another way, and give their bytes back."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

from upriver.engine.folder import PathName
from upriver.model.times import TimeLike
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.conflicts.settling import ConflictRun, Settled
    from upriver.api.files.listing import StoredFile
    from upriver.api.ingest.read_options import ReadOptions
    from upriver.api.ingest.reports import Ingested


class FileMethods(BaseWorkspace):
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
