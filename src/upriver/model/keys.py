"""Parses tables of keys, as in rules and settings, and explains what is wrong with one."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from upriver.model.errors import InputError, nearest_or_all

_MOST_FAULTS = 10_000


class Keys(BaseModel):
    """A table in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,  # A refused URL may hold a password.
    )

    def fingerprint(self, include: set[str] | None = None, exclude: set[str] | None = None) -> str:
        """Returns a hash of the keys. Defaults do not count, so a new key changes no hash."""
        text = self.model_dump_json(include=include, exclude=exclude, exclude_defaults=True)
        return hashlib.sha256(text.encode()).hexdigest()


KeysT = TypeVar("KeysT", bound=Keys)


class KeyFault(InputError):
    """A wrong key or value. It names the key, so that a file's line can be found."""

    def __init__(self, message: str, key: str | None) -> None:
        super().__init__(message)
        self.key = key


def parse_keys(kind: type[KeysT], keys: Mapping[str, Any], subject: str, **context: Any) -> KeysT:
    """Validates a table, or raises KeyFault. `subject` is what the messages call the table."""
    try:
        return kind.model_validate(keys, context=context)
    except ValidationError as error:
        raise _explained(error, kind, subject) from None


def keys_of(kind: type[Keys]) -> list[str]:
    return [field.alias or name for name, field in kind.model_fields.items()]


def _explained(error: ValidationError, kind: type[Keys], subject: str) -> KeyFault:
    if error.error_count() > _MOST_FAULTS:  # Listing them would take a kilobyte for each.
        return KeyFault(f"{subject} has {error.error_count():,} wrong values", None)
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if isinstance(part, str) and "[" not in part]
    key = path[0] if path else None
    if problem["type"] == "extra_forbidden":
        *outer, unknown = map(str, problem["loc"])
        hint = f" in `{key}`" if outer else nearest_or_all(unknown, keys_of(kind))
        return KeyFault(f"unknown key {unknown!r}{hint}", key or unknown)
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], str):
        return KeyFault(f"{subject} needs `{'.'.join(path)}`", None)
    if cause := problem.get("ctx", {}).get("error"):
        return KeyFault(f"`{key}`: {cause}" if key else str(cause), key)
    message = problem["msg"].replace("Input should", "it should").replace("Tuple", "the list")
    message = message.replace("a valid tuple", "a list in square brackets")
    return KeyFault(f"`{key}` is {problem['input']!r:.200}, but {message}", key)
