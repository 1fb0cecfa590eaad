"""Finds the regular expressions whose time can double with each character of a line."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

_parser: Any = import_module("re._parser")  # `re` has no public way to a pattern's parts.
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT)


def repeats_a_choice(pattern: str) -> bool:
    """Tells whether `*` or `+` repeats a group that can match in several ways, as `(a+)*` does."""
    repeated = (
        argument[2]
        for code, argument in _parts(_parser.parse(pattern))
        if code in _REPEATS and argument[1] == _parser.MAXREPEAT
    )
    return any(
        code == _parser.BRANCH or (code in _REPEATS and argument[0] != argument[1])
        for group in repeated
        for code, argument in _parts(group)
    )


def _parts(node: Any) -> Iterator[tuple[Any, Any]]:
    """Yields the code and the argument of each part, at any depth."""
    if isinstance(node, _parser.SubPattern):
        for code, argument in node:
            yield code, argument
            yield from _parts(argument)
    elif isinstance(node, list | tuple):
        for each in node:
            yield from _parts(each)
