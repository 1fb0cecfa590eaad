"""Finds the zone of a file that comes without one: that of its device's newest data."""

from dataclasses import replace
from functools import cached_property

from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.transaction import Transaction
from upriver.model.commits import StoredRule
from upriver.model.decodings import FileTimes
from upriver.model.descriptions import DecodeRule, DeviceRule, FormatSettings
from upriver.model.records import Stream
from upriver.model.spans import ALWAYS
from upriver.model.times import DAY


class DeviceZones:
    """The zones of a device's files, under one set of rules."""

    def __init__(self, transaction: Transaction, rulebook: Rulebook, device: str) -> None:
        self._transaction, self._rulebook, self._device = transaction, rulebook, device
        self._zone_rules = rulebook.zone_rules(device)
        self._described, self._described_at = self._device_rule(device)
        self._not_in: dict[str, list[FileTimes]] = {}  # by zone

    @cached_property
    def _files(self) -> list[FileTimes]:
        """There may be very many. Without zone rules they have nothing to pass on."""
        return self._transaction.file_times(self._device)

    @cached_property
    def _zoned(self) -> list[FileTimes]:
        # Of a file that has failed, `needs_zone` only tells whether the zone is the cause.
        return [file for file in self._files if file.stop and (file.needs_zone or file.has_failed)]

    @cached_property
    def _readable(self) -> dict[int, FileTimes]:
        return {file.stream: file for file in self._zoned if not file.has_failed}

    @cached_property
    def _newest(self) -> FileTimes | None:
        return max(self._zoned, key=lambda file: file.stop or 0, default=None)

    @cached_property
    def _others(self) -> list[int]:
        """Where the files in other zones end."""
        return [file.stop or 0 for file in self._zoned if self._zone not in file.zones]

    def for_file(self, stream: Stream, settings: FormatSettings) -> str | None:
        """Returns the zone for a file that is read with `settings`, or None if it is in doubt."""
        if not self._zone_rules:
            return self._rulebook.described_zone(self._device)
        zone, newest, others = self._zone, self._newest, self._others
        if zone is None or zone == self._described or not (newest and others):
            return zone
        if (decoding := self._transaction.decoding(stream.id)) and not decoding.error:
            return None

        # The clock has been in several zones, so only what continues the newest data follows it.
        rules = replace(self._rulebook.for_stream(stream), settings=settings, default_zone=zone)
        is_read, span = self._transaction.try_decoding(stream, rules)
        if span is None:
            return zone if is_read else None
        return zone if span.start >= max(others) and span.stop >= (newest.stop or 0) else None

    def overtaken(self, stream: Stream) -> tuple[str, str] | None:
        """Returns a file's zone and a newer file's, if its unread rows reach that one's period."""
        own = self._readable.get(stream.id) if self._zone_rules else None
        if own is None or not (zone := self._given(own)[0]):
            return None
        transaction, stop = self._transaction, own.stop or 0
        if zone not in self._not_in:
            self._not_in[zone] = [file for file in self._zoned if {*file.zones} != {zone}]
        newer = [file for file in self._not_in[zone] if (file.stop or 0) > stop]
        tracks = {e.track for e in transaction.stream_extents(stream.id)} if newer else set()
        starts: dict[int, str] = {}
        for file in newer:
            other = self._given(file)[0]
            if other and other != zone:
                extents = transaction.stream_extents(file.stream)
                starts |= {extent.start: other for extent in extents if extent.track in tracks}
        if not starts:
            return None
        _, span = transaction.try_decoding(stream, transaction.rules.for_stream(stream))
        # The same row lies up to a day apart in two zones.
        if span is None or span.stop <= stop or span.stop + DAY <= min(starts):
            return None
        return zone, starts[max(starts)]

    def heirs(self, zone: str, since: int) -> list[Stream]:
        """Lists the files that inherited a zone after a commit, if nothing gives it any more."""
        if self._has_source(zone):
            return []
        files = (f for f in self._zoned if self._given(f)[0] == zone and self._inherited(f) > since)
        return [self._transaction.stream(file.stream) for file in files]

    def _inherited(self, file: FileTimes) -> int:
        """Returns the ingest in which a file inherited its zone, or 0 if it did not."""
        if self._own_zone(file):
            return 0
        for entry in reversed(self._rulebook.about_stream(self._transaction.stream(file.stream))):
            if isinstance(entry.rule, DecodeRule) and entry.rule.default_timezone:
                commit = self._transaction.commit(self._transaction.revisions(entry.id)[0].commit)
                return commit.id if commit.action == "ingest" else 0
        return 0

    def _has_source(self, zone: str) -> bool:
        """Tells whether the newest file that was given a zone has this one, or a rule gives it."""
        unread = (file for file in self._files if not file.stop)
        if zone == self._described or any(self._own_zone(file) == zone for file in unread):
            return True
        heirs = self._plain_heirs()
        sources = (file for file in self._zoned if file.stream not in heirs)
        for file in sorted(sources, key=lambda file: file.stop or 0, reverse=True):
            if not self._inherited(file) and (given := self._given(file)[0]):
                return given == zone
        return False

    def _plain_heirs(self) -> set[int | None]:
        """Finds the files whose only zone is one that an ingest passed on. It parses no rules."""
        if None in self._zone_rules:
            return set()
        ingests = self._transaction.commits_of("ingest")

        def is_passed_on(rule: StoredRule) -> bool:
            body = rule.body or {}
            is_default = not (body.get("timezone") or body.get("collector"))
            return is_default and rule.revision == 1 and rule.commit in ingests

        return {file for file, rules in self._zone_rules.items() if all(map(is_passed_on, rules))}

    def _own_zone(self, file: FileTimes) -> str | None:
        """Returns the zone that was given for a whole file, unless the file was undone."""
        stream = self._transaction.stream(file.stream)
        rules = self._rulebook.for_stream(stream)
        if not file.stop and stream.last_record in rules.excluded:
            return None
        return next((zone for span, zone in rules.zones if span == ALWAYS), None)

    @cached_property
    def _zone(self) -> str | None:
        """The zone of the newest data, or None if it is in doubt."""
        newest = self._newest
        # A file without readings has no times, and may be the newest if it came later.
        later = [
            file
            for file in self._files
            if not file.stop and file.last_record > (newest.last_record if newest else 0)
        ]
        candidates = [(file, *self._given(file)) for file in later]
        candidates = [(file, zone, commit) for file, zone, commit in candidates if commit]
        candidates += [(newest, *self._given(newest))] if newest else []
        if all(commit < self._described_at for *_, commit in candidates):
            return self._described
        zones = {zone for _, zone, _ in candidates}
        if len(zones) != 1 or any(file.has_failed and file.needs_zone for file, *_ in candidates):
            return None
        zone = zones.pop()
        is_inherited = all(self._inherited(file) for file, *_ in candidates)
        if zone and is_inherited and not self._has_source(zone):
            return None
        if newest is None:
            return zone
        # Files that state their zone are evidence too, if the same logger may have written them.
        alike = (file for file in self._files if file.stop and file.decoder == newest.decoder)
        as_new = (file for file in alike if (file.stop or 0) >= (newest.stop or 0))
        return zone if all(zone in file.zones for file in as_new) else None

    def _given(self, file: FileTimes) -> tuple[str | None, int]:
        """Returns the zone that rules give a file, and the commit that gave it."""
        stream = self._transaction.stream(file.stream)
        rules = self._rulebook.for_stream(stream)
        if not file.stop and stream.last_record in rules.excluded:
            return None, 0
        commits = [
            self._rulebook.stored[entry.id].commit
            for entry in self._rulebook.about_stream(stream)
            if isinstance(entry.rule, DecodeRule)
            and entry.rule.span == ALWAYS
            and (entry.rule.timezone or entry.rule.default_timezone)
        ]
        undated = (zone for span, zone in rules.zones if span == ALWAYS)
        return next(undated, rules.default_zone), max(commits, default=0)

    def _device_rule(self, device: str) -> tuple[str | None, int]:
        """Returns the zone in a `device` rule for just this device, and the rule's commit."""
        for entry in reversed([*self._rulebook.of_kind(DeviceRule, device)]):
            if entry.rule.device == device and (zone := entry.rule.timezone):
                since = 0
                for revision in reversed(self._transaction.revisions(entry.id)):
                    if (revision.body or {}).get("timezone") != zone:
                        break
                    since = revision.commit
                return zone, since
        return None, 0
