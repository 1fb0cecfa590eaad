"""The rules in force at one commit, arranged for the questions that are asked of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import attrgetter
from typing import Any

from upriver.correct.deployment import Deployment, may_follow_instrument
from upriver.correct.fill import Fill
from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.correct.order import Order
from upriver.engine.planning.rule_search import Family, RuleSearch
from upriver.model.commits import StoredRule
from upriver.model.descriptions import (
    ChannelRule,
    ClockRule,
    DecodeRule,
    DeviceRule,
    FileRule,
    FormatSettings,
    UncheckedSettings,
    merged_settings,
)
from upriver.model.ids import record_number
from upriver.model.readings import Track
from upriver.model.records import Record, Stream
from upriver.model.renames import Rename, renames_of
from upriver.model.rows import Column
from upriver.model.rules import Revision, SeriesRule, is_glob, matches
from upriver.model.spans import ALWAYS, Span, within
from upriver.store import Store

Choice = Callable[[SeriesRule], object]


@dataclass(frozen=True)
class StreamRules:
    """All that the rules say about how to read one stream."""

    settings: FormatSettings
    zones: list[tuple[Span, str]]
    default_zone: str | None
    clocks: list[ClockRule]
    excluded: frozenset[int]
    zone_choices: tuple[str, ...] = ()  # to offer, while the stream's zone is in question
    other_station: tuple[str, str] | None = None  # its own and its device's, until confirmed
    open_record: int | None = None  # one whose last line release 0.1.0 read without its ending
    # The missing-value codes that its device has ever had, each list with the channels it is for.
    codes: Sequence[tuple[Sequence[str] | None, Sequence[float]]] = field(default=(), compare=False)
    arrival_errors: Sequence[tuple[Span, int]] = ()  # of the computer's clock, by what it showed
    # By column, the unit that it states and the one given for the file before, until one is given.
    doubted_units: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def true_arrivals(self, arrivals: Column) -> Column:
        """Returns times of arrival with the errors of the computer's clock corrected."""
        true = arrivals
        for span, error in self.arrival_errors:
            true = true + error * ((arrivals >= span.start) & (arrivals < span.stop))
        return true

    def arrived_by(self, last: int | None) -> "StreamRules":
        """Returns the rules as far as they bear on messages up to an arrival, or on none."""
        so_far = [] if last is None else [Span(stop=last + 1)]
        parts = ((within(so_far, span), error) for span, error in self.arrival_errors)
        return replace(self, arrival_errors=[(part[0], error) for part, error in parts if part])

    def is_known_code(self, channel: str, number: float) -> bool:
        """Tells whether someone has already said what a number in a channel means."""
        listed = (codes for channels, codes in self.codes if matches(channels, channel))
        return number in DEFAULT_MISSING or any(number in codes for codes in listed)

    def during(self, written: Span) -> "StreamRules":
        zones = [zone for zone in self.zones if zone[0].overlaps(written)]
        clocks = [clock for clock in self.clocks if clock.span.overlaps(written)]
        return replace(self, zones=zones, clocks=clocks)

    def without_zones(self) -> "StreamRules":
        return replace(self, zones=[], default_zone=None, zone_choices=())


def _in_time(entry: Revision[Deployment]) -> tuple[Span, int]:
    return entry.rule.span, entry.id


class Rulebook(RuleSearch):
    """The rules in force at one commit."""

    def __init__(self, store: Store, as_of: int | None = None) -> None:
        super().__init__(store, as_of)
        self._as_of = as_of
        self._renames: dict[str, tuple[list[Rename], dict[str, str]]] = {}
        self._channel_families: dict[str, dict[str | None, list[Family]]] = {}
        self._deployments: dict[str, list[Revision[Deployment]]] = {}

    def for_series(
        self, series: Track, span: Span = ALWAYS, only: Choice | None = None
    ) -> list[Revision[SeriesRule]]:
        """Lists the rules for a series' device and channel, whatever source they name.

        A series may have thousands, so narrow the search: to those that overlap `span`, and to
        those that `only` accepts. That sees one rule of each family.
        """
        families = [f for f in self._of_series(series) if only is None or only(f.example)]
        found = [entry for family in families for entry in self.members(family, span)[0]]
        return sorted((e for e in found if e.rule.span.overlaps(span)), key=attrgetter("id"))

    def for_track(
        self, track: Track, span: Span = ALWAYS, only: Choice | None = None
    ) -> list[Revision[SeriesRule]]:
        found = self.for_series(track, span, only)
        return [entry for entry in found if entry.rule.source in (None, track.source)]

    def families_of(self, track: Track) -> list[Family]:
        return [f for f in self._of_series(track) if f.example.source in (None, track.source)]

    def selects(self, rule: SeriesRule, track: Track) -> bool:
        """Tells whether a rule is about a track, whether or not it is in force."""
        return (
            rule.selects_device(track.device)
            and rule.source in (None, track.source)
            and any(matches(rule.channel, name) for name in self.names_of(track))
        )

    def sites(self) -> list[str]:
        """Lists the places at which any instrument is or was deployed."""
        return self.named_devices(Deployment)

    def deployments_at(self, site: str) -> list[Revision[Deployment]]:
        """Lists what stood at a site, in time order. A device that is no site has none."""
        if site not in self._deployments:
            self._deployments[site] = sorted(self.of_kind(Deployment, site), key=_in_time)
        return self._deployments[site]

    def deployments_of(self, instrument: str) -> list[Revision[Deployment]]:
        """Lists where an instrument has been, in time order."""
        sites = {rule.site for rule in self.reading(instrument) if isinstance(rule, Deployment)}
        found = (entry for site in sites for entry in self.deployments_at(site))
        return sorted((e for e in found if e.rule.instrument == instrument), key=_in_time)

    def leaves_to(self, rule: SeriesRule, instrument: Track) -> bool:
        """Tells whether a site leaves a rule for many devices to one of its instruments.

        So no rule acts on a value twice. A fill can, since it leaves its own estimates alone.
        """
        if not rule.selects_device(instrument.device) or isinstance(rule, Fill | Order):
            return False
        return self.selects(rule, instrument) or not may_follow_instrument(rule)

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

    def about_boot(self, boot: str | None) -> list[Revision[ClockRule]]:
        """Lists the rules that correct the computer's clock in one boot."""
        found = self.numbered(numbers) if boot and (numbers := self._boot_rules.get(boot)) else ()
        return [Revision(e.id, e.revision, e.rule) for e in found if isinstance(e.rule, ClockRule)]

    def about_arrival(self, record: Record) -> list[Revision[ClockRule]]:
        """Lists the rules that correct the time at which a record arrived."""
        return [e for e in self.about_boot(record.boot) if e.rule.span.holds(record.arrival)]

    def true_arrival(self, record: Record) -> int:
        """Returns when a record arrived, with the error of the computer's clock corrected."""
        return record.arrival + sum(entry.rule.offset for entry in self.about_arrival(record))

    def for_stream(self, stream: Stream) -> StreamRules:
        rules = [entry.rule for entry in self.about_stream(stream)]
        decodes = [rule for rule in rules if isinstance(rule, DecodeRule)]
        settings = reduce(merged_settings, (rule.settings() for rule in decodes), dict[str, Any]())
        is_unchecked, open_record = self._store.history.unchecked(stream.id)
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
        asked = next((rule.ask_station for rule in decodes if rule.ask_station), None)
        return StreamRules(
            (UncheckedSettings if is_unchecked else FormatSettings).model_validate(settings),
            undated[-1:] + [(span, zone) for span, zone in zoned if span != ALWAYS],
            default,
            [rule for rule in rules if isinstance(rule, ClockRule)],
            frozenset(map(record_number, excluded)),
            choices,
            None if not asked or asked[0] in self.confirmed_stations(stream) else asked,
            open_record,
            () if stream.format else self._codes_of(stream.device),
            [(e.rule.span, e.rule.offset) for e in self.about_boot(stream.context.boot)],
            {
                column: units
                for rule in decodes
                for column, units in rule.ask_units.items()
                if not any(matches([key], column) for key in settings.get("units", ()))
            },
        )

    def unit_questions(self, stream: Stream) -> list[DecodeRule]:
        """Lists the rules that ask about a file's units, answered or not."""
        rules = (entry.rule for entry in self.about_stream(stream))
        return [rule for rule in rules if isinstance(rule, DecodeRule) and rule.ask_units]

    def zone_rules(self, device: str) -> dict[int | None, list[StoredRule]]:
        """Finds the rules that give a device's streams a zone: by stream, or under None for all."""
        found: dict[int | None, list[StoredRule]] = {}
        with_zones = {
            rule.id: rule
            for rule in self.stored.among(set[int]().union(*self._file_rules.values()))
            if rule.body and (rule.body.get("timezone") or rule.body.get("default_timezone"))
        }
        for stream, numbers in self._file_rules.items():
            if rules := [with_zones[number] for number in numbers if number in with_zones]:
                found[stream] = rules
        general = self.numbered(rule.id for rule in found.pop(None, ()))
        own = self._store.journal.of_device(device, filter(None, found))
        found = {stream: found[stream] for stream in own}
        if rules := [with_zones[e.id] for e in general if e.rule.selects_device(device)]:
            found[None] = rules
        return found

    def confirmed_stations(self, stream: Stream) -> set[str]:
        """Returns the stations that rules let a stream's header name."""
        rules = (entry.rule for entry in self.about_stream(stream))
        return {name for r in rules if isinstance(r, DecodeRule) for name in r.station or ()}

    def _codes_of(self, device: str) -> list[tuple[Sequence[str] | None, Sequence[float]]]:
        return [(r.channel, r.missing or ()) for r in self._code_rules if r.selects_device(device)]

    @cached_property
    def _code_rules(self) -> list[ChannelRule]:
        """The rules with missing-value codes, also revoked ones: no undo reopens a question."""
        return [*map(ChannelRule.model_validate, self._store.rules.bodies_with_missing_codes())]

    def described_zone(self, device: str) -> str | None:
        """Returns the zone that a `device` rule gives."""
        rules = [entry.rule for entry in self.of_kind(DeviceRule, device)]
        rules.sort(key=lambda rule: rule.device == device)
        return next((rule.timezone for rule in reversed(rules) if rule.timezone), None)

    def file_zones(self, device: str) -> set[str]:
        """Returns the zones that a device's readings were written in."""
        return self._store.headings.zones(device, self._as_of)

    def zone_of(self, device: str) -> str | None:
        """Returns the device's one known zone, for times typed without one.

        A site that has none of its own has its instruments', if they agree.
        """
        if described := self.described_zone(device):
            return described
        zones = self._zones_in_files(device)
        for name in () if zones else {e.rule.instrument for e in self.deployments_at(device)}:
            described = self.described_zone(name)
            zones |= {described} if described else self._zones_in_files(name)
        return zones.pop() if len(zones) == 1 else None

    def _zones_in_files(self, device: str) -> set[str]:
        return self.file_zones(device) or {
            zone for e in self.of_kind(DecodeRule, device) if (zone := e.rule.timezone)
        }

    def forget(self, devices: Collection[str]) -> None:
        super().forget(devices)
        for device in devices:
            self._renames.pop(device, None)
            self._channel_families.pop(device, None)
            self._deployments.pop(device, None)

    def _of_series(self, series: Track) -> list[Family]:
        if not (by_channel := self._by_channel(series.device)):
            return []
        names = self.names_of(series)
        found = {
            family.first[0].id: family for name in names for family in by_channel.get(name, ())
        }
        for family in by_channel.get(None, ()):
            if any(matches(family.example.channel, name) for name in names):
                found[family.first[0].id] = family
        return [found[number] for number in sorted(found)]

    def _by_channel(self, device: str) -> dict[str | None, list[Family]]:
        """Groups a device's families by each channel that they name, or under None for a glob."""
        if device not in self._channel_families:
            found = self._channel_families[device] = {}
            for family in self.families(device):
                for name in family.example.channel or ["*"]:
                    found.setdefault(None if is_glob(name) else name, []).append(family)
        return self._channel_families[device]

    @cached_property
    def _file_rules(self) -> dict[int | None, set[int]]:
        """The file rules, by the stream of each record that they name, or under None."""
        # They are not parsed, since years of files leave a rule for each.
        rules = (r for r in self.stored_of_kind(FileRule) if "boot" not in (r.body or ()))
        named = {rule.id: [*map(record_number, rule.records)] for rule in rules}
        streams = self._store.journal.streams_of({n for each in named.values() for n in each})
        by_stream: dict[int | None, set[int]] = defaultdict(set)
        for rule, records in named.items():
            for stream in [*map(streams.get, records)] or [None]:
                by_stream[stream].add(rule)
        return by_stream

    @cached_property
    def _boot_rules(self) -> dict[str, set[int]]:
        by_boot: dict[str, set[int]] = {}
        for rule in self.stored_of_kind(ClockRule):
            if rule.body and "boot" in rule.body:
                by_boot.setdefault(rule.body["boot"], set()).add(rule.id)
        return by_boot

    def _renaming(self, device: str) -> tuple[list[Rename], dict[str, str]]:
        if device not in self._renames:
            self._renames[device] = renames_of(e.rule for e in self.of_kind(ChannelRule, device))
        return self._renames[device]
