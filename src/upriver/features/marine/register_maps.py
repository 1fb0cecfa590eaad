"""Compares a rule's Modbus registers with what the collectors are set to read."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from upriver.engine.planning.rulebook import Rulebook
from upriver.features.marine.collect.modbus_groups import ModbusGroup
from upriver.model.descriptions import DecodeRule

Collectors = Mapping[str, Mapping[str, Any]]


def unread_entries(
    rulebook: Rulebook, changed: Collection[int], collectors: Collectors
) -> Iterator[tuple[int, str]]:
    """Warns of each register mapping that no collector reads, since it would give no channel."""
    for entry in rulebook.numbered(changed):
        rule = entry.rule
        if not (isinstance(rule, DecodeRule) and rule.registers and not rule.record):
            continue
        reads = [(g.slave, g.function, g.address, g.count) for g in _groups(rule, collectors)]
        if not reads:
            continue
        for mapping in rule.registers:
            if not any(mapping.lies_within(*read) for read in reads):
                needs = f"all that {mapping.path} needs of slave {mapping.slave}"
                yield entry.id, f"none of the collector's `groups` reads {needs}"


def _groups(rule: DecodeRule, collectors: Collectors) -> Iterator[ModbusGroup]:
    for name, keys in collectors.items():
        if rule.collector in (None, name) and rule.selects_device(str(keys.get("device", ""))):
            with suppress(ValidationError):  # Faults in the settings are for the service to report.
                yield from TypeAdapter(list[ModbusGroup]).validate_python(keys.get("groups", []))
