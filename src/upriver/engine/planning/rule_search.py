"""Finds rules in the store as they are asked for, so that few questions go through them all."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

from upriver.correct.calibration import Calibration
from upriver.correct.kinds import KINDS, may_be, parse_rule
from upriver.correct.ratings.dating import RatingPart
from upriver.correct.step import Step
from upriver.model.commits import StoredRule
from upriver.model.errors import NotFoundError
from upriver.model.rules import Revision, Rule, SeriesRule
from upriver.model.spans import ALWAYS, BEGINNING, END, Span, instant
from upriver.store import Store
from upriver.store.rule_index import ANY_DEVICE, IndexEntry, index_entry
from upriver.store.rules import FamilyKey, RulesInForce

Kind = TypeVar("Kind", bound=Rule)

SMALL_FAMILY = 4  # One with no more rules is held whole, which saves searching it.
_MANY_DEVICES = 16
_RULES_READ_AHEAD = 16  # for each device, on average


class Family(NamedTuple):
    """Rules that differ only in when, why and by how much they act."""

    key: FamilyKey
    first: list[Revision[SeriesRule]]  # those that start first

    @property
    def example(self) -> SeriesRule:
        """One of the rules. All select the same tracks, read the same inputs and look as far."""
        return self.first[0].rule

    @property
    def is_small(self) -> bool:
        return len(self.first) <= SMALL_FAMILY


class StoredRules(Mapping[int, StoredRule]):
    """The rules in force as they are stored, by id. Iterating loads them all."""

    def __init__(self, in_force: RulesInForce) -> None:
        self._in_force, self._loaded = in_force, dict[int, StoredRule]()
        self._is_whole = False

    def among(self, ids: Iterable[int]) -> list[StoredRule]:
        """Returns those of some rules that are in force, oldest first."""
        ids = sorted(set(ids))
        if not self._is_whole and (absent := [n for n in ids if n not in self._loaded]):
            self._loaded |= {rule.id: rule for rule in self._in_force.load(absent)}
        return [self._loaded[number] for number in ids if number in self._loaded]

    def remember(self, rules: Iterable[StoredRule]) -> None:
        """Keeps some rules in force that were loaded in another way."""
        self._loaded |= {rule.id: rule for rule in rules}

    def __getitem__(self, number: int) -> StoredRule:
        if number not in self._loaded:
            self.among([number])
        return self._loaded[number]

    def __iter__(self) -> Iterator[int]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def _whole(self) -> dict[int, StoredRule]:
        if not self._is_whole:
            self._loaded, self._is_whole = {rule.id: rule for rule in self._in_force.load()}, True
        return self._loaded


class RuleSearch:
    """The rules in force at one commit. Each is loaded and parsed on first use."""

    def __init__(self, store: Store, as_of: int | None = None) -> None:
        self._store, self._in_force = store, store.rules.in_force(as_of)
        self.stored = StoredRules(self._in_force)
        self._kinds = self._in_force.kinds()
        for kind, number in self._kinds.items():
            if kind not in KINDS:
                raise NotFoundError(f"rule {number} needs the package that adds the kind {kind!r}")
        self._device_kinds: dict[str, list[str]] = {}
        self._parsed: dict[int, Revision[Rule]] = {}
        self._families: dict[str, list[Family]] = {}
        self._placed: dict[IndexEntry, list[int]] = {}
        # All the series rules that name a device, by their starts, if they were read ahead.
        self._read_ahead: dict[str, dict[FamilyKey, list[int]]] = {}
        self._examples: dict[int, SeriesRule] = {}  # by family, whatever the device

    @cached_property
    def rules(self) -> list[Revision[Rule]]:
        """All the rules. There may be very many."""
        return self.numbered(self.stored)

    def read_ahead(self, devices: Collection[str]) -> None:
        """Loads many devices' series rules in one search, unless they have many each.

        It changes no answer, but saves a fleet several searches for each device.
        """
        wanted = {ANY_DEVICE, *devices} - self._read_ahead.keys()
        if len(wanted) < _MANY_DEVICES:
            return
        most = _RULES_READ_AHEAD * len(wanted)
        if (found := self._in_force.naming(self._names(SeriesRule), wanted, most)) is None:
            return
        self.stored.remember(rule for _, rule in found)
        self._read_ahead |= {device: {} for device in wanted}
        for family, rule in found:
            self._read_ahead[family.device].setdefault(family, []).append(rule.id)

    def numbered(self, ids: Iterable[int]) -> list[Revision[Rule]]:
        """Returns those of some rules that are in force."""
        return [*map(self._entry, self.stored.among(ids))]

    def of_kind(
        self, kind: type[Kind], device: str | None = None, span: Span = ALWAYS
    ) -> Iterator[Revision[Kind]]:
        """Yields the rules of a kind, oldest first. It may leave out those outside `span`."""
        for entry in map(self._entry, self.stored_of_kind(kind, device, span)):
            is_selected = device is None or entry.rule.selects_device(device)
            if is_selected and isinstance(entry.rule, kind):
                yield Revision(entry.id, entry.revision, entry.rule)

    def stored_of_kind(
        self, kind: type[Rule], device: str | None = None, span: Span = ALWAYS
    ) -> list[StoredRule]:
        """Lists the rules that `of_kind` chooses from, without parsing them."""
        if device in self._read_ahead and span == ALWAYS and issubclass(kind, SeriesRule):
            families = (self._read_ahead[device] | self._read_ahead[ANY_DEVICE]).items()
            found = [n for family, ids in families if may_be(family.kind, kind) for n in ids]
            return self.stored.among(found) if found else []
        kinds = self._names(kind, device)
        return self.stored.among(self._in_force.of_kinds(kinds, device, span)) if kinds else []

    def placed_like(self, rule: Rule) -> list[int]:
        """Lists the rules that may have the same kind, device and range as this one."""
        place = index_entry(rule.body())._replace(family=0, reads_device=False)
        if place not in self._placed:
            self._placed[place] = sorted(self._in_force.placed_like(place))
        return self._placed[place]

    def named_devices(self, kind: type[Rule]) -> list[str]:
        """Lists the devices that rules of a kind name in full."""
        return self._in_force.devices(self._names(kind))

    def examples(self) -> list[Rule]:
        """Returns one rule of each family, counting devices' like families as one."""
        return [entry.rule for entry in self.numbered(self._in_force.examples())]

    def reading(self, device: str) -> list[Step]:
        """Returns one step of each family that reads a device by its name."""
        return self._reading.get(device, [])

    def families(self, device: str) -> list[Family]:
        """Lists the families of rules for a device's channels."""
        defaults = (f for f in self._named(ANY_DEVICE) if f.example.selects_device(device))
        return sorted([*defaults, *self._named(device)], key=lambda family: family.first[0].id)

    def examples_for(self, device: str) -> list[SeriesRule]:
        """Returns one rule of each of a device's families, or another device's that is like it.

        So a fleet's rules need not all be parsed to tell what they read, and how far they look.
        """
        if device not in self._read_ahead:
            return [family.example for family in self.families(device)]
        found = [f.example for f in self._named(ANY_DEVICE) if f.example.selects_device(device)]
        for key, ids in self._read_ahead[device].items():
            if key.family not in self._examples:
                self._examples[key.family] = self._series_rules(ids[:1])[0].rule
            found.append(self._examples[key.family])
        return found

    def members(self, family: Family, span: Span) -> tuple[list[Revision[SeriesRule]], Span]:
        """Returns a family's rules that decide what it does in a range, and perhaps others.

        Also returns the wider range for which they are enough.
        """
        if family.is_small:
            return family.first, ALWAYS
        before, after = self._in_force.starts_around(family.key, span)
        if isinstance(family.example, Calibration):
            # Each ends where the next starts, and the first decides about the time before it.
            since = Span(span.start if before is None else before, span.stop)
            earliest = min(entry.rule.span.start for entry in family.first)
            ids = [*self._in_force.starting(family.key, instant(earliest))]
            ids += self._in_force.starting(family.key, since)
        elif isinstance(family.example, RatingPart):
            # A shift turns into the next, unless another rating starts between them.
            first = span.start if before is None else before
            last = span.stop if after is None else after + 1
            ids = self._in_force.starting(family.key, Span(first, last))
        else:
            ids = self._in_force.members(family.key, span)
        return self._series_rules(ids), Span(span.start, END if after is None else after)

    def decided_by(self, rule: Calibration) -> Span:
        """Returns a range outside which it makes no difference whether a calibration is there."""
        entry = index_entry(rule.body())
        family = FamilyKey(entry.kind, entry.device, entry.family)
        before, after = self._in_force.starts_around(family, instant(entry.start))
        return Span(BEGINNING if before is None else entry.start, END if after is None else after)

    def forget(self, devices: Collection[str]) -> None:
        """Frees what is cached for some devices."""
        for device in devices:
            self._families.pop(device, None)
            self._device_kinds.pop(device, None)
            self._read_ahead.pop(device, None)

    def _named(self, device: str) -> list[Family]:
        if device not in self._families:
            found = self._first_of_families(device, SMALL_FAMILY + 1)
            self._families[device] = [Family(k, self._series_rules(v)) for k, v in found.items()]
        return self._families[device]

    def _first_of_families(self, device: str, most: int) -> dict[FamilyKey, list[int]]:
        if device in self._read_ahead:
            return {family: ids[:most] for family, ids in self._read_ahead[device].items()}
        kinds = self._names(SeriesRule, device)
        found = self._in_force.families(kinds, device, most) if kinds else {}
        self.stored.among(number for ids in found.values() for number in ids)
        return found

    @cached_property
    def _reading(self) -> dict[str, list[Step]]:
        found: dict[str, list[Step]] = {}
        examples = self.numbered(self._in_force.reading_devices(self._names(Step)))
        for rule in (entry.rule for entry in examples):
            if isinstance(rule, Step):
                for device in {name.device for name in rule.references if name.device}:
                    found.setdefault(device, []).append(rule)
        return found

    def _names(self, kind: type[Rule], device: str | None = None) -> list[str]:
        """Lists the kinds in use that may be of a class. It imports none that a device lacks."""
        names = [*self._kinds]
        if device is not None and names:
            if device not in self._device_kinds:
                self._device_kinds[device] = self._in_force.kinds_for(device, names)
            names = self._device_kinds[device]
        return [name for name in names if may_be(name, kind)]

    def _series_rules(self, ids: Iterable[int]) -> list[Revision[SeriesRule]]:
        return cast(list[Revision[SeriesRule]], self.numbered(ids))

    def _entry(self, stored: StoredRule) -> Revision[Rule]:
        if stored.id not in self._parsed:
            rule = parse_rule(stored.body or {})
            self._parsed[stored.id] = Revision(stored.id, stored.revision, rule)
        return self._parsed[stored.id]
