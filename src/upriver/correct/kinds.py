"""Every kind of rule, and how a table of keys becomes one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from upriver.correct.calibration import EQUATIONS
from upriver.correct.checks import TESTS
from upriver.correct.drift import Drift
from upriver.correct.edit import Edit
from upriver.correct.formula import FormulaRule
from upriver.correct.low_cutoff import LowCutoff
from upriver.correct.mask import Mask
from upriver.correct.order import Order
from upriver.correct.verdict import Verdict
from upriver.correct.warmup import Warmup
from upriver.model.descriptions import ChannelRule, ClockRule, DecodeRule, DeviceRule
from upriver.model.errors import InputError, nearest
from upriver.model.rules import Rule


class Variants(NamedTuple):
    """A kind whose keys depend on one more choice."""

    key: str
    classes: Mapping[str, type[Rule]]


KINDS: dict[str, type[Rule] | Variants] = {
    "mask": Mask,
    "warmup": Warmup,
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
}


class RuleError(InputError):
    """Names the key at fault, so that a file's line can be found."""

    def __init__(self, message: str, key: str | None) -> None:
        super().__init__(message)
        self.key = key


def parse_rule(keys: Mapping[str, Any], zone: str | None = None) -> Rule:
    """`zone` is for times typed without one."""
    keys = dict(keys)
    chosen = KINDS[_choose(keys, "kind", KINDS)]
    if isinstance(chosen, Variants):
        chosen = chosen.classes[_choose(keys, chosen.key, chosen.classes)]
    try:
        return chosen.model_validate(keys, context={"zone": zone})
    except ValidationError as error:
        raise _explained(error, chosen) from None


def keys_of(kind: type[Rule]) -> list[str]:
    return [field.alias or name for name, field in kind.model_fields.items()]


def _choose(keys: dict[str, Any], key: str, choices: Mapping[str, object]) -> str:
    if key not in keys:
        raise RuleError(f"the rule needs `{key}`: one of {', '.join(choices)}", None)
    choice = str(keys[key]).strip().lower().replace(" ", "_").replace("-", "_")
    if choice not in choices:
        hint = nearest(choice, choices) or f"; it is one of {', '.join(choices)}"
        raise RuleError(f"there is no {key} {keys[key]!r}{hint}", key)
    keys[key] = choice
    return choice


def _explained(error: ValidationError, kind: type[Rule]) -> RuleError:
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if isinstance(part, str) and "[" not in part]
    key = path[0] if path else None
    if problem["type"] == "extra_forbidden":
        hint = nearest(path[-1], keys_of(kind)) or f"; the keys are {', '.join(keys_of(kind))}"
        return RuleError(f"unknown key {path[-1]!r}{hint if len(path) == 1 else ''}", key)
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
        return RuleError(f"the rule needs `{'.'.join(path)}`", None)
    if cause := problem.get("ctx", {}).get("error"):
        return RuleError(f"`{key}`: {cause}" if key else str(cause), key)
    message = problem["msg"].replace("Input should", "it should").replace("Tuple", "the list")
    return RuleError(f"`{key}` is {problem['input']!r}, but {message}", key)
