"""Every kind of rule, and how a table of keys becomes one."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from upriver.correct.calibration import EQUATIONS
from upriver.correct.checks import TESTS
from upriver.correct.counter import Counter
from upriver.correct.drift import Drift
from upriver.correct.edit import Edit
from upriver.correct.formula import FormulaRule
from upriver.correct.low_cutoff import LowCutoff
from upriver.correct.mask import Mask
from upriver.correct.order import Order
from upriver.correct.verdict import Verdict
from upriver.correct.warmup import Warmup
from upriver.features.hazards.rules import EruptionRule, HazardsRule
from upriver.model.descriptions import ChannelRule, ClockRule, DecodeRule, DeviceRule
from upriver.model.errors import nearest_or_all
from upriver.model.keys import KeyFault, parse_keys
from upriver.model.registry import Registry
from upriver.model.rules import Rule


class Variants(NamedTuple):
    """A kind whose keys depend on one more choice."""

    key: str
    classes: Mapping[str, type[Rule]]


_OWN: dict[str, type[Rule] | Variants] = {
    "mask": Mask,
    "warmup": Warmup,
    "counter": Counter,
    "low_cutoff": LowCutoff,
    "drift": Drift,
    "calibration": Variants("equation", EQUATIONS),
    "formula": FormulaRule,
    "edit": Edit,
    "check": Variants("test", TESTS),
    "flag": Verdict,
    "order": Order,
    "device": DeviceRule,
    "channel": ChannelRule,
    "decode": DecodeRule,
    "clock": ClockRule,
    "hazards": HazardsRule,
    "eruption": EruptionRule,
}
KINDS = Registry[type[Rule] | Variants]("upriver.rules", _OWN)


def parse_rule(keys: Mapping[str, Any], zone: str | None = None) -> Rule:
    """`zone` is for times typed without one."""
    keys = dict(keys)
    chosen = KINDS[_choose(keys, "kind", KINDS)]
    if isinstance(chosen, Variants):
        chosen = chosen.classes[_choose(keys, chosen.key, chosen.classes)]
    return parse_keys(chosen, keys, "the rule", zone=zone)


@cache
def may_be(name: str, base: type[Rule]) -> bool:
    """Whether any rule of the kind with this name is of that class."""
    kind = KINDS[name]
    classes = kind.classes.values() if isinstance(kind, Variants) else [kind]
    return any(issubclass(each, base) for each in classes)


def _choose(keys: dict[str, Any], key: str, choices: Mapping[str, object]) -> str:
    if key not in keys:
        raise KeyFault(f"the rule needs `{key}`: one of {', '.join(choices)}", None)
    choice = str(keys[key]).strip().lower().replace(" ", "_").replace("-", "_")
    if choice not in choices:
        hint = nearest_or_all(choice, choices)
        raise KeyFault(f"there is no {key} {keys[key]!r}{hint}", key)
    keys[key] = choice
    return choice
