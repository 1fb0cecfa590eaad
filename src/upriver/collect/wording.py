"""Words errors for a collector's report, where a setting is an option of `rules add decode`."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from upriver.model.errors import ErrorDetails

_RULE_KEYS = {"start": "start_date"}
# The forms of values that are typed differently for a rule than for `ingest`.
_EXAMPLES = {
    "start": "DATE",
    "columns": ["time", "a", "b"],
    "later_columns": ["NAME", "..."],
    "wide": True,
}


def as_rule_command(details: ErrorDetails, selection: Mapping[str, Any]) -> str:
    """Returns a message that advises a `decode` rule. `selection` has the rule's other keys."""
    options = " ".join(_as_option(key, value) for key, value in selection.items())
    advice = replace(details, note=None).worded(_as_option)
    which = "that is an option of" if details.setting else "any option goes to"
    text = f"{advice}; for collected files, {which} `upriver rules add decode {options}`"
    return ErrorDetails(text, note=details.note).worded(_as_option)


def _as_option(setting: str, value: Any) -> str:
    flag = f"--{_RULE_KEYS.get(setting, setting).replace('_', '-')}"
    value = _EXAMPLES.get(setting) if value is None else value
    return flag if value is None else f"{flag} {shlex.quote(_as_toml(value))}"


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_as_key(key)} = {_as_json(each)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    return value if isinstance(value, str) else _as_json(value)


def _as_key(key: str) -> str:
    return key if key.isascii() and key.isalnum() else _as_json(key)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
