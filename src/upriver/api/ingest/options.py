"""The rules that an ingest's options stand for."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any

from upriver.api.base import Change
from upriver.api.ingest.zones import DeviceZones
from upriver.correct.baseline import DEFAULT_MISSING
from upriver.correct.kinds import parse_rule
from upriver.engine.rulebook import Rulebook
from upriver.model.commits import Commit
from upriver.model.descriptions import ChannelRule, DecodeRule, FormatSettings
from upriver.model.records import Record
from upriver.model.spans import ALWAYS
from upriver.store import Store


class OptionRules:
    def __init__(self, store: Store, commit: Commit, before: Rulebook, change: Change) -> None:
        self._store, self._commit, self._before, self._change = store, commit, before, change

    def bind(self, given: dict[str, Any], records: Iterable[Record]) -> None:
        """Ties the options to those files that they would read differently."""
        journal, wanted = self._store.journal, DecodeRule.model_validate(given)
        zones = cache(partial(DeviceZones, self._store, self._before, given["device"]))
        groups: dict[str | None, list[str]] = {}
        for record in {record.stream: record for record in records}.values():
            now = self._before.for_stream(stream := journal.stream(record.stream))
            zone = next((zone for span, zone in now.zones if span == ALWAYS), None)
            is_new = journal.first_record(record.stream).commit == self._commit.id
            settings, inherited = now.settings.model_dump(), None
            if (is_new or not now.default_zone) and not (zone or wanted.timezone):
                read_with = FormatSettings.model_validate(settings | wanted.settings())
                followed = zones().for_file(stream, read_with)
                inherited = followed if followed != now.default_zone else None
            same = wanted.timezone in (None, zone) and settings | wanted.settings() == settings
            if not same or inherited or (is_new and wanted.timezone):
                groups.setdefault(inherited, []).append(record.id)
        for inherited, ids in groups.items():
            self._write(given | {"default_timezone": inherited, "record": ids})

    def include_again(self, records: Iterable[Record]) -> None:
        """Ingesting a file after its ingest was undone brings it back."""
        journal = self._store.journal
        origins = {
            n: r.origin for n, r in self._before.stored.items() if "undo" in (r.origin or {})
        }
        undone = [
            (entry, origins[entry.id])
            for entry in self._before.numbered(origins)
            if isinstance(entry.rule, DecodeRule) and entry.rule.exclude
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

    def _write(self, keys: dict[str, Any]) -> None:
        self._change.added.append(
            self._store.history.write_rule(self._commit, parse_rule(keys).body())
        )
