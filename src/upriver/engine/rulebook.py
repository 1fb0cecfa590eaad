"""The rules in force at one commit, arranged for the questions that are asked of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from upriver.correct.kinds import KINDS, may_be, parse_rule
from upriver.model.descriptions import (
    ChannelRule,
    ClockRule,
    DecodeRule,
    DeviceRule,
    FileRule,
    FormatSettings,
)
from upriver.model.errors import NotFoundError
from upriver.model.ids import record_number
from upriver.model.readings import Track
from upriver.model.records import Stream
from upriver.model.rules import Revision, Rule, SeriesRule, is_glob, matches
from upriver.model.spans import ALWAYS, Span
from upriver.store import Store

Kind = TypeVar("Kind", bound=Rule)


class Rename(NamedTuple):
    """A channel's change of name over a range."""

    span: Span
    old: str
    new: str


@dataclass(frozen=True)
class StreamRules:
    """All that the rules say about how to read one stream."""

    settings: FormatSettings
    zones: list[tuple[Span, str]]
    default_zone: str | None
    clocks: list[ClockRule]
    excluded: frozenset[int]
    zone_choices: tuple[str, ...] = ()  # to offer, while the stream's zone is in question

    def during(self, written: Span) -> "StreamRules":
        zones = [zone for zone in self.zones if zone[0].overlaps(written)]
        clocks = [clock for clock in self.clocks if clock.span.overlaps(written)]
        return replace(self, zones=zones, clocks=clocks)

    def without_zones(self) -> "StreamRules":
        return replace(self, zones=[], default_zone=None, zone_choices=())


class Rulebook:
    """The rules in force at one commit."""

    def __init__(self, store: Store, as_of: int | None = None) -> None:
        self._store = store
        self.stored = {rule.id: rule for rule in store.history.rules(as_of) if rule.body}
        # By the one device that they name, or under None if they may select several.
        self._by_device: dict[str | None, list[int]] = defaultdict(list)
        for number, rule in self.stored.items():
            kind, device = map((rule.body or {}).get, ("kind", "device"))
            if kind not in KINDS:
                raise NotFoundError(f"rule {number} needs the package that adds the kind {kind!r}")
            self._by_device[None if device is None or is_glob(device) else device].append(number)
        self._parsed: dict[int, Revision[Rule]] = {}
        self._renames: dict[str, tuple[list[Rename], dict[str, str]]] = {}
        self._series_rules: dict[str, list[Revision[SeriesRule]]] = {}
        self._channel_rules: dict[str, dict[str | None, list[Revision[SeriesRule]]]] = {}

    @cached_property
    def rules(self) -> list[Revision[Rule]]:
        return [*map(self._entry, self.stored)]

    def numbered(self, ids: Iterable[int]) -> list[Revision[Rule]]:
        """Returns those of some rules that are in force."""
        return [self._entry(number) for number in sorted(set(ids)) if number in self.stored]

    def of_kind(self, kind: type[Kind], device: str | None = None) -> Iterator[Revision[Kind]]:
        numbers: Iterable[int] = self.stored
        if device is not None:
            numbers = sorted([*self._by_device[None], *self._by_device.get(device, ())])
        for entry in map(self._entry, self._that_may_be(kind, numbers)):
            is_selected = device is None or entry.rule.selects_device(device)
            if is_selected and isinstance(entry.rule, kind):
                yield Revision(entry.id, entry.revision, entry.rule)

    def for_device(self, device: str) -> list[Revision[SeriesRule]]:
        if device not in self._series_rules:
            self._series_rules[device] = list(self.of_kind(SeriesRule, device))
        return self._series_rules[device]

    def for_series(self, series: Track) -> list[Revision[SeriesRule]]:
        """Lists the rules for a series' device and channel, whatever source they name."""
        names, by_channel = self.names_of(series), self._by_channel(series.device)
        found = {entry.id: entry for name in names for entry in by_channel.get(name, ())}
        for entry in by_channel.get(None, ()):
            if any(matches(entry.rule.channel, name) for name in names):
                found[entry.id] = entry
        return [found[number] for number in sorted(found)]

    def for_track(self, track: Track) -> list[Revision[SeriesRule]]:
        return [e for e in self.for_series(track) if e.rule.source in (None, track.source)]

    def names_of(self, track: Track) -> list[str]:
        """Lists a channel's name and its old ones.

        It answers to all, so no rule silently lapses.
        """
        aliases = self._renaming(track.device)[1]
        return [track.channel, *(old for old, new in aliases.items() if new == track.channel)]

    def current_name(self, device: str, channel: str) -> str:
        return self._renaming(device)[1].get(channel, channel)

    def renames(self, device: str) -> list[Rename]:
        """Lists a device's renames in order.

        Each applies to the names that those before it leave.
        """
        return self._renaming(device)[0]

    def about_stream(self, stream: Stream) -> list[Revision[FileRule]]:
        found = self.numbered(self._file_rules[None] | self._file_rules[stream.id])
        entries = [
            Revision(e.id, e.revision, e.rule) for e in found if isinstance(e.rule, FileRule)
        ]
        chosen = [e for e in entries if e.rule.record or e.rule.selects_device(stream.device)]
        chosen = [e for e in chosen if e.rule.collector in (None, stream.collector)]
        return sorted(
            chosen, key=lambda entry: (bool(entry.rule.device or entry.rule.record), entry.id)
        )

    def for_stream(self, stream: Stream) -> StreamRules:
        rules = [entry.rule for entry in self.about_stream(stream)]
        decodes = [rule for rule in rules if isinstance(rule, DecodeRule)]
        settings = {key: value for rule in decodes for key, value in rule.settings().items()}
        zoned = [(rule.span, rule.timezone) for rule in decodes if rule.timezone]
        defaults = [rule.default_timezone for rule in decodes if rule.default_timezone]
        undated = [(span, zone) for span, zone in zoned if span == ALWAYS]
        excluded = (record for rule in decodes if rule.exclude for record in rule.records)
        default = defaults[-1] if defaults else self.described_zone(stream.device)
        choices: tuple[str, ...] = ()
        for rule in decodes:
            if rule.ask_timezone or (rule.timezone and rule.span == ALWAYS):
                choices = rule.ask_timezone
        if choices:
            undated, default = [], None
        return StreamRules(
            FormatSettings.model_validate(settings),
            undated[-1:] + [(span, zone) for span, zone in zoned if span != ALWAYS],
            default,
            [rule for rule in rules if isinstance(rule, ClockRule)],
            frozenset(map(record_number, excluded)),
            choices,
        )

    def described_zone(self, device: str) -> str | None:
        """Returns the zone that a `device` rule gives."""
        rules = [entry.rule for entry in self.of_kind(DeviceRule, device)]
        rules.sort(key=lambda rule: rule.device == device)
        return next((rule.timezone for rule in reversed(rules) if rule.timezone), None)

    def zone_of(self, device: str) -> str | None:
        """Returns the device's one known zone, for times typed without one."""
        zones = self._store.catalog.zones(device) or {
            zone for e in self.of_kind(DecodeRule, device) if (zone := e.rule.timezone)
        }
        return self.described_zone(device) or (zones.pop() if len(zones) == 1 else None)

    def _entry(self, number: int) -> Revision[Rule]:
        """Parses a rule on first use, so that one device's query does not parse a fleet's."""
        if number not in self._parsed:
            stored = self.stored[number]
            self._parsed[number] = Revision(number, stored.revision, parse_rule(stored.body or {}))
        return self._parsed[number]

    def _by_channel(self, device: str) -> dict[str | None, list[Revision[SeriesRule]]]:
        """Groups a device's rules by each channel that they name, or under None for a glob."""
        if device not in self._channel_rules:
            found = self._channel_rules[device] = {}
            for entry in self.for_device(device):
                for name in entry.rule.channel or ["*"]:
                    found.setdefault(None if is_glob(name) else name, []).append(entry)
        return self._channel_rules[device]

    def _that_may_be(self, kind: type[Rule], numbers: Iterable[int]) -> Iterator[int]:
        """Picks rules by kind without parsing them, since years of files leave a rule for each."""
        return (n for n in numbers if may_be((self.stored[n].body or {})["kind"], kind))

    @cached_property
    def _file_rules(self) -> dict[int | None, set[int]]:
        """The file rules, by the stream of each record that they name, or under None."""
        named: dict[int, list[int]] = {}
        for rule in self._that_may_be(FileRule, self.stored):
            named[rule] = [*map(record_number, self.stored[rule].records)]
        streams = self._store.journal.streams_of({n for each in named.values() for n in each})
        by_stream: dict[int | None, set[int]] = defaultdict(set)
        for rule, records in named.items():
            for stream in [*map(streams.get, records)] or [None]:
                by_stream[stream].add(rule)
        return by_stream

    def _renaming(self, device: str) -> tuple[list[Rename], dict[str, str]]:
        if device not in self._renames:
            renames, aliases = [], dict[str, str]()
            for rule in (entry.rule for entry in self.for_device(device)):
                if not (isinstance(rule, ChannelRule) and rule.rename and rule.channel):
                    continue
                old = aliases.get(rule.channel[0], rule.channel[0])
                renames.append(Rename(rule.span, old, rule.rename))
                if rule.span == ALWAYS:
                    aliases = {a: rule.rename if b == old else b for a, b in aliases.items()}
                    aliases[old] = rule.rename
                aliases.pop(rule.rename, None)
            self._renames[device] = renames, aliases
        return self._renames[device]
