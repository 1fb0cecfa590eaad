"""Words errors and warnings for the command line, where a setting is a flag."""

import shlex
from typing import Any

from upriver.model.errors import details_of


def as_flag(setting: str, value: Any) -> str:
    """Spells a setting as it is typed on the command line."""
    flag = "--array" if setting == "arrays" else f"--{setting.replace('_', '-')}"
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        return " ".join(as_flag(setting, f"{k}={','.join(names)}") for k, names in value.items())
    return f"{flag} {shlex.quote(str(value))}"


def with_flags(message: str) -> str:
    """Returns a message with its settings as flags. Plain text stays as it is."""
    return details_of(message).worded(as_flag)
