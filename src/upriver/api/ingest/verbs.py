"""Storing files and bringing values up to date with them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from upriver.api.base import Verbs
from upriver.api.ingest.delivery import Via, deliver, files_in, origin_of
from upriver.api.ingest.options import OptionRules
from upriver.api.ingest.reports import Ingested, UndecodedError, describe_file, new_doubts
from upriver.correct.kinds import parse_rule
from upriver.decode import formats
from upriver.decode.table.numbers import read_number
from upriver.engine.decoding import retry
from upriver.engine.folder import PathName
from upriver.engine.processing import LostReadingsError, process
from upriver.engine.rulebook import Rulebook
from upriver.features.hazards.api import files as hazard_files
from upriver.features.hazards.events.inputs import HAZARD_OF_FORMAT
from upriver.model import times
from upriver.model.errors import InputError, UnavailableError
from upriver.model.records import Stream
from upriver.model.rules import is_glob
from upriver.model.text import plural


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
        attempt = partial(
            self._commit_files, files, device, given, numbers, wanted_start, via, eruption
        )

        def commit(*, run: bool, dry_run: bool) -> Ingested:
            try:
                return attempt(run=run, dry_run=dry_run)
            except LostReadingsError as error:
                return attempt(run=run, dry_run=dry_run, refused=error.causes)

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
        refused: Mapping[int, str] = {},
    ) -> Ingested:
        """`refused` has the streams that the options would make unreadable, and why."""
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
            options = OptionRules(store, commit, before, result)
            options.include_again(
                record for path, record in records.items() if not (via and via[path].is_automatic)
            )
            options.bind(given, (r for r in records.values() if r.stream not in refused))
            options.add_missing(device, missing)
            if eruption:
                keys = {**eruption, "record": [record.id for record in records.values()]}
                hazard_files.write_eruption(store, commit, before, keys, result)

            changed = {r.stream for r in records.values() if r.commit == commit.id}
            # What failed before may work now, say with a library that was missing.
            for stream in {record.stream for record in records.values() if run} - changed:
                retry(store, stream)
            processed = process(store, commit, before, pending=run, progress=self.progress)
            if not refused:
                processed.refuse_losses()
            decoded = processed.decoded
            result.files = [
                describe_file(
                    store, via[path].name if via else str(path), record, commit.id, decoded
                )
                for path, record in records.items()
            ]
            for report, record in zip(result.files, records.values(), strict=True):
                if cause := refused.get(record.stream):
                    report.error = f"{cause} (the options were not applied to this file)"
                if report.readings and given.get("timezone") not in (None, *report.zones):
                    result.warnings.append(f"{report.file} states its own zone, which was used")
            result.warnings += processed.notices + new_doubts(store, processed.rulebook, decoded)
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
