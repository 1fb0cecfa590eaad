"""Turns a table of keys into a rule of the kind that it names."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from upriver import registries
from upriver.correct.calibration import EQUATIONS, Calibration
from upriver.correct.checks import TESTS
from upriver.correct.checks.check import Check
from upriver.model.errors import nearest_or_all
from upriver.model.keys import KeyFault, parse_keys
from upriver.model.registry import Registry
from upriver.model.rules import Rule


class Variants(NamedTuple):
    """The classes of one kind of rule, of which the value of `key` chooses one."""

    key: str
    classes: Mapping[str, type[Rule]]
    base: type[Rule]  # of them all


CALIBRATIONS = Variants("equation", EQUATIONS, Calibration)
CHECKS = Variants("test", TESTS, Check)
KINDS = Registry[type[Rule] | Variants](registries.RULE_KINDS, "upriver.rules")


def parse_rule(keys: Mapping[str, Any], zone: str | None = None) -> Rule:
    """Returns the rule that some keys describe. `zone` is for times typed without one."""
    keys = dict(keys)
    chosen = KINDS[_choose(keys, "kind", KINDS)]
    if isinstance(chosen, Variants):
        chosen = chosen.classes[_choose(keys, chosen.key, chosen.classes)]
    return parse_keys(chosen, keys, "the rule", zone=zone)


@cache
def may_be(name: str, base: type[Rule]) -> bool:
    """Returns whether a rule of the named kind can be an instance of `base`."""
    kind = KINDS[name]
    if isinstance(kind, Variants):  # Their classes are imported only when a rule is parsed.
        return issubclass(kind.base, base) or issubclass(base, kind.base)
    return issubclass(kind, base)


def _choose(keys: dict[str, Any], key: str, choices: Mapping[str, object]) -> str:
    if key not in keys:
        raise KeyFault(f"the rule needs `{key}`: one of {', '.join(choices)}", None)
    choice = str(keys[key]).strip().lower().replace(" ", "_").replace("-", "_")
    if choice not in choices:
        hint = nearest_or_all(choice, choices)
        raise KeyFault(f"there is no {key} {keys[key]!r}{hint}", key)
    keys[key] = choice
    return choice
