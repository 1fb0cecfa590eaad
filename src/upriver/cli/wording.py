"""Words errors and warnings for the command line, where a setting is a flag."""

import shlex
from typing import Any

from upriver.model.errors import details_of

_WITH_COMMAS = ("columns", "header_rows")  # Other lists repeat their flag.


def as_flag(setting: str, value: Any) -> str:
    """Spells a setting as it is typed on the command line."""
    flag = "--array" if setting == "arrays" else f"--{setting.replace('_', '-')}"
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        texts = {key: its if isinstance(its, str) else ",".join(its) for key, its in value.items()}
        return " ".join(as_flag(setting, f"{key}={text}") for key, text in texts.items())
    if isinstance(value, list) and setting not in _WITH_COMMAS:
        return " ".join(as_flag(setting, each) for each in value)
    return f"{flag} {shlex.quote(as_typed(value))}"


def as_typed(value: Any) -> str:
    """Spells a value. A list has commas, and double quotes around any entry with one."""
    if not isinstance(value, list):
        return str(value)
    texts = (str(each).replace('"', '""') for each in value)
    return ",".join(f'"{text}"' if "," in text or '"' in text else text for text in texts)


def with_flags(message: str) -> str:
    """Returns a message with its settings as flags. Plain text stays as it is."""
    return details_of(message).worded(as_flag)
