"""Finds the zone of a file that comes without one: that of its device's newest data."""

from dataclasses import replace

from upriver.engine.transaction import Transaction
from upriver.model.decodings import FileTimes
from upriver.model.descriptions import DecodeRule, DeviceRule, FormatSettings
from upriver.model.records import Stream
from upriver.model.spans import ALWAYS


class DeviceZones:
    """The zones of a device's files, as a commit finds them."""

    def __init__(self, transaction: Transaction, device: str) -> None:
        self._transaction, self._rulebook = transaction, transaction.rules_before
        self._files = transaction.file_times(device)
        self._described, self._described_at = self._device_rule(device)
        # Of a file that has failed, `needs_zone` only tells whether the zone is the cause.
        self._zoned = [f for f in self._files if f.stop and (f.needs_zone or f.has_failed)]
        self._newest = max(self._zoned, key=lambda file: file.stop or 0, default=None)
        self._zone = self._newest_zone()

    def for_file(self, stream: Stream, settings: FormatSettings) -> str | None:
        """Returns the zone for a file that is read with `settings`, or None if it is in doubt."""
        zone, newest = self._zone, self._newest
        others = [file.stop or 0 for file in self._zoned if zone not in file.zones]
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

    def _newest_zone(self) -> str | None:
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
