"""Channels as release 0.1.0 described them, for its commits and for those that stay unconverted.

It converted nothing, and gave a channel one meaning for all time.
"""

import re
from collections.abc import Iterable, Sequence

from upriver.correct.channel_units import ChannelUnits
from upriver.correct.counter import Counter
from upriver.correct.formula import FormulaRule
from upriver.model.descriptions import ChannelRule
from upriver.model.expressions import Reference
from upriver.model.rules import Rule
from upriver.model.units import parse_unit

_DIRECTION = re.compile(
    r"wind.?dir|gust.?dir|direction|heading|bearing|azimuth|course|(^|[\W_])(wd|w?dir|cog)($|[\W_])",
    re.I,
)
_SPREAD = re.compile(r"std|dev|sigma|(^|[\W_])sd\d?($|[\W_])|(flag|qc|qual)$", re.I)
_ANGULAR = re.compile(r"(°|deg|rad)(?! ?[cf]$)", re.I)


def units_as_written(latest_first: Iterable[str], rules: Iterable[Rule]) -> ChannelUnits:
    """Returns a channel's units, given those of its files."""
    of_readings, of_results = [*filter(None, dict.fromkeys(latest_first))], []
    for rule in rules:
        if not (unit := getattr(rule, "unit", None)):
            continue
        if isinstance(rule, ChannelRule):
            of_readings = [unit]
        else:
            of_results.append(unit)
    decoded_unit = next(iter(of_readings), None)
    units = ChannelUnits(of_results[-1] if of_results else decoded_unit, decoded_unit)
    units.mixed = {
        "decoded": _several(of_readings),
        "corrected": _several(of_results or of_readings),
    }
    units.is_converted = False
    return units


def _several(units: list[str]) -> list[str]:
    known = {parse_unit(unit): unit for unit in units} if len(set(units)) > 1 else {}
    known.pop(None, None)
    return list(known.values()) if len(known) > 1 else []


def was_direction(name: str, unit: str | None, rules: Sequence[Rule]) -> bool:
    for rule in reversed(rules):
        if isinstance(rule, ChannelRule) and rule.angle is not None:
            return rule.angle
    is_named_so = _DIRECTION.search(name) and not _SPREAD.search(name)
    return bool(is_named_so and _ANGULAR.match(unit or "deg"))


def ended_intervals(rules: Sequence[Rule], by_format: bool) -> tuple[bool, list[Reference]]:
    """Tells whether a channel's times ended intervals, or else whose times would if they did."""
    ends, leads = by_format, list[Reference]()
    for rule in reversed(rules):
        if isinstance(rule, ChannelRule) and rule.ends_interval is not None:
            return rule.ends_interval, []
        ends |= isinstance(rule, Counter)
        leads += [*rule.references][:1] if isinstance(rule, FormulaRule) else []
    return ends, leads
