"""Storing files and bringing values up to date with them."""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from upriver.correct.baseline import DEFAULT_MISSING
from upriver.correct.kinds import parse_rule
from upriver.decode import formats
from upriver.decode.table.numbers import read_number
from upriver.model import times
from upriver.model.descriptions import ChannelRule, DecodeRule, DeviceRule
from upriver.model.errors import InputError
from upriver.model.rules import is_glob
from upriver.model.spans import ALWAYS, union
from upriver.pipeline import levels
from upriver.pipeline.channels import find_channels
from upriver.pipeline.events.inputs import HAZARD_OF_FORMAT
from upriver.pipeline.intake import Decoded
from upriver.pipeline.processing import process
from upriver.pipeline.rulebook import Rulebook
from upriver.pipeline.stream_state import StreamState
from upriver.store import Store
from upriver.store.history import Commit
from upriver.store.journal import Record, Stream
from upriver.store.storage import UnavailableError
from upriver.workspace.base import Change, Verbs, plural
from upriver.workspace.folder import PathName
from upriver.workspace.hazard import files as hazard_files
from upriver.workspace.ingest.delivery import Via, deliver, files_in, origin_of
from upriver.workspace.query import units

_BY_HAND = ("ingest", "upload")  # in place of a collector, where options can be given


@dataclass
class Skipped:
    """Lines, rows or cells that gave no reading, for one cause."""

    cause: str
    count: int
    positions: list[int]  # the first ten


@dataclass
class FileReport:
    file: str
    record: str
    new_bytes: int = 0
    format: str | None = None
    readings: int = 0  # those that this change decoded
    channels: int = 0
    first: str | None = None
    last: str | None = None
    zones: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    event: str | None = None  # of a hazard file
    error: str | None = None  # why nothing could be decoded; the bytes are stored all the same


@dataclass
class Ingested(Change):
    files: list[FileReport] = field(default_factory=list)


class UndecodedError(InputError):
    """Some files are stored but could not be decoded. `result` tells of all of them."""

    def __init__(self, result: Ingested) -> None:
        errors = [report.error for report in result.files if report.error]
        more = f" (and {plural(len(errors) - 1, 'other file')})" if len(errors) > 1 else ""
        super().__init__(errors[0] + more)
        self.result = result


class IngestVerbs(Verbs):
    def ingest(
        self,
        paths: PathName | Iterable[PathName],
        device: str | None = None,
        *,
        timezone: str | None = None,
        format: str | None = None,
        start: times.TimeLike | None = None,
        missing: Sequence[float | str] = (),
        date_order: str | None = None,
        decimal: str | None = None,
        time_column: str | Sequence[str] | None = None,
        device_column: str | None = None,
        columns: Sequence[str] | None = None,
        arrays: Mapping[str, Sequence[str]] | None = None,
        eruption: Mapping[str, Any] | None = None,
        run: bool = True,
        dry_run: bool = False,
        via: Mapping[Path, Via] | None = None,
    ) -> Ingested:
        """Stores files or folders, decodes them, and brings values up to date, in one commit.

        The options become rules about these files. If any file cannot be decoded, the rest are
        still committed and UndecodedError is raised. A hazard's layer and impact follow in commits
        of their own, which with `via` are left to the service.
        """
        device = self.device_name((device or device_column or "").strip())
        if not device or is_glob(device) or not device.isprintable():
            raise InputError("name the device with --device: any printable text without * or ?")
        files = files_in(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))
        codes = {str(code): read_number(str(code), ".") for code in missing}
        keys = {
            "timezone": timezone,
            "format": format and format.lower(),
            "start_date": start,
            "date_order": date_order,
            "decimal": decimal,
            "time_column": time_column,
            "device_column": device_column,
            "columns": columns,
            "arrays": arrays,
            "missing": [word for word, number in codes.items() if number is None] or None,
        }
        given = {key: value for key, value in keys.items() if value is not None}
        given = parse_rule({"kind": "decode", "device": device, **given}).body()
        if format:
            formats.decoder_for(format.lower())

        wanted_start = None if start is None else times.parse_written(start)[0]
        numbers = [n for n in codes.values() if n is not None and math.isfinite(n)]
        commit = partial(
            self._commit_files, files, device, given, numbers, wanted_start, via, eruption
        )
        try:
            result = commit(run=run, dry_run=dry_run)
        except UnavailableError as error:
            if dry_run or not run:
                raise
            result = commit(run=False, dry_run=False)
            result.warnings.append(f"stored, and left for `upriver run` to decode: {error}")
        if run and not dry_run and (eruption or not via):
            form = (result.unchanged or result.added)[-1] if eruption else None
            hazard_files.make_products(self, result, form, analyse=not via)
        if any(report.error for report in result.files):
            raise UndecodedError(result)
        return result

    def _commit_files(
        self,
        files: list[Path],
        device: str,
        given: dict[str, Any],
        missing: list[float],
        wanted_start: int | None,
        via: Mapping[Path, Via] | None,
        eruption: Mapping[str, Any] | None,
        *,
        run: bool,
        dry_run: bool,
    ) -> Ingested:
        result, store = Ingested(dry_run=dry_run), self._store
        with self._changing("ingest", result) as (commit, before):
            records = {}
            for done, path in enumerate(files):
                self.progress("Storing", done, len(files))
                origin = origin_of(path, device, via[path] if via else None)
                could_be = partial(_could_be, before, origin.name, wanted_start)
                is_news = hazard_files.is_news_each_time(path, origin)
                could_be_known = (lambda _: False) if is_news else could_be
                records[path] = deliver(
                    store, path, origin, commit.id, could_be_known, given.get("format")
                )
            flags = _Flags(store, commit, before, result)
            flags.include_again(
                record for path, record in records.items() if not (via and via[path].is_automatic)
            )
            flags.bind(given, records.values())
            flags.add_missing(device, missing)
            if eruption:
                keys = {**eruption, "record": [record.id for record in records.values()]}
                hazard_files.write_eruption(store, commit, before, keys, result)

            had_readings = {r.stream for r in records.values() if store.catalog.yields_of(r.stream)}
            # What failed before may work now, say with a library that was missing.
            failed = {decoding.stream for decoding in store.catalog.failed_decodings()}
            retry = failed & {record.stream for record in records.values() if run}
            processed = process(
                store, commit, before, pending=run, restart=retry, progress=self.progress
            )
            decoded = processed.decoded
            result.files = [
                describe_file(
                    store, via[path].name if via else str(path), record, commit.id, decoded
                )
                for path, record in records.items()
            ]
            for report, record in zip(result.files, records.values(), strict=True):
                if report.error and record.stream in had_readings:
                    report.error += " (until then, none of this file's readings are shown)"
                if report.readings and given.get("timezone") not in (None, *report.zones):
                    result.warnings.append(f"{report.file} states its own zone, which was used")
            result.warnings += processed.notices + _new_doubts(store, processed.rulebook, decoded)
            changed = {r.stream for r in records.values() if r.commit == commit.id}
            if changed or commit.run or result.added or result.revised or result.revoked:
                names = origin.name if len(files) == 1 else plural(len(files), "file")
                readings = plural(sum(decoded.readings.values()), "reading")
                if all(report.format in HAZARD_OF_FORMAT for report in result.files):
                    readings = "stored"
                commit.summary = f"{device}: {names}, {readings}".encode(errors="replace").decode()
        return result


def _could_be(rulebook: Rulebook, name: str, start: int | None, stream: Stream) -> bool:
    """Two days of a log without dates can have the same bytes."""
    known = start and rulebook.for_stream(stream).settings.start_date
    return known in (None, start) or stream.name == name


def _new_doubts(store: Store, rulebook: Rulebook, decoded: Decoded) -> list[str]:
    doubts, disputed = [], Counter[str]()
    for number, spans in decoded.dirty.items():
        if count := sum(levels.conflicts(store, number, span) for span in union(spans)):
            disputed[store.catalog.track(number).device] += count
    for device, count in disputed.items():
        doubts.append(
            f"{plural(count, 'reading')} of {device} disagree with others at the same time; "
            "see `upriver status`"
        )
    for device, channel in store.catalog.in_several_units(decoded.dirty):
        [found] = find_channels(store, rulebook, device, [channel])
        if mixed := units.mixed(found, "decoded"):
            doubts.append(f"{device} {channel} is now in several units: {', '.join(mixed)}")
    return doubts


def describe_file(
    store: Store, name: str, record: Record, commit: int, decoded: Decoded
) -> FileReport:
    report = FileReport(name, record.id, record.size if record.commit == commit else 0)
    if decoding := store.catalog.decoding(record.stream):
        state, yields = StreamState(**decoding.progress), store.catalog.yields_of(record.stream)
        report.format, report.zones, report.channels = (
            state.format,
            decoding.zones,
            len({row.track for row in yields}),
        )
        report.readings = decoded.readings.get(record.stream, 0)
        report.skipped = [Skipped(cause, *found) for cause, found in state.all_rejects().items()]
        if decoding.error:
            report.error = str(InputError(decoding.error, file=name, line=state.error_line))
            collector = store.journal.stream(record.stream).collector
            if "--" in decoding.error and collector not in _BY_HAND:
                command = f"upriver rules add decode --collector {shlex.quote(collector)}"
                report.error += f"; for collected files, that is an option of `{command}`"
        if yields:
            report.first = times.format_time(min(row.start for row in yields))
            report.last = times.format_time(max(row.stop for row in yields) - 1)
    return report


class _Flags:
    """Writes the rules that an ingest's options stand for."""

    def __init__(self, store: Store, commit: Commit, before: Rulebook, change: Change) -> None:
        self._store, self._commit, self._before, self._change = store, commit, before, change

    def bind(self, given: dict[str, Any], records: Iterable[Record]) -> None:
        """Ties the options to those files that they would read differently."""
        journal, wanted = self._store.journal, DecodeRule.model_validate(given)
        default_zone = self._default_zone(given["device"])
        groups: dict[str | None, list[str]] = {}
        for record in {record.stream: record for record in records}.values():
            now = self._before.for_stream(journal.stream(record.stream))
            zone = next((zone for span, zone in now.zones if span == ALWAYS), None)
            is_new = journal.records_of(record.stream)[0].commit == self._commit.id
            lacks_default = now.default_zone is None or (
                is_new and now.default_zone != default_zone
            )
            inherited = default_zone if lacks_default and not (zone or wanted.timezone) else None
            settings = now.settings.model_dump()
            same = wanted.timezone in (None, zone) and settings | wanted.settings() == settings
            if not same or inherited or (is_new and wanted.timezone):
                groups.setdefault(inherited, []).append(record.id)
        for inherited, ids in groups.items():
            self._write(given | {"default_timezone": inherited, "record": ids})

    def include_again(self, records: Iterable[Record]) -> None:
        """Ingesting a file after its ingest was undone brings it back."""
        journal = self._store.journal
        undone = [
            (entry, origin)
            for entry in self._before.of_kind(DecodeRule)
            if entry.rule.exclude
            and "undo" in (origin := self._before.stored[entry.id].origin or {})
        ]
        wanted = {
            earlier.id
            for record in (records if undone else ())
            for earlier in journal.records_of(record.stream)
            if earlier.number <= record.number
        }
        for entry, origin in undone:
            if (left := [r for r in entry.rule.records if r not in wanted]) != list(
                entry.rule.records
            ):
                body = entry.rule.body() | {"record": left} if left else None
                self._store.history.write_rule(self._commit, body, rule=entry.id, origin=origin)
                (self._change.revised if left else self._change.revoked).append(entry.id)

    def add_missing(self, device: str, codes: list[float]) -> None:
        current: Sequence[float] = DEFAULT_MISSING
        for entry in self._before.of_kind(ChannelRule, device):
            if (
                entry.rule.missing is not None
                and not entry.rule.channel
                and entry.rule.span == ALWAYS
            ):
                current = entry.rule.missing
        if new := [code for code in codes if code not in current]:
            self._write({"kind": "channel", "device": device, "missing": [*current, *new]})

    def _default_zone(self, device: str) -> str | None:
        """The zone most recently given for the device or for any of its files."""
        zones = [
            rule.timezone
            for rule in (entry.rule for entry in self._before.rules)
            if isinstance(rule, DecodeRule | DeviceRule) and rule.device == device
            if rule.timezone and rule.span == ALWAYS
        ]
        return zones[-1] if zones else None

    def _write(self, keys: dict[str, Any]) -> None:
        self._change.added.append(
            self._store.history.write_rule(self._commit, parse_rule(keys).body())
        )
