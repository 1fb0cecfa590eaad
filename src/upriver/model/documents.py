"""TOML, JSON and YAML from outside, within limits that keep their parsers and readers safe."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

from upriver.model.errors import InputError

DEEPEST = 100
MOST_VALUES = 2_000_000
TOO_DEEP = f"it is nested deeper than the limit of {DEEPEST} levels"

_TOO_MANY = "it holds more than the limit of {:,} values"
# tomllib's memory grows with the square of a key's parts.
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}"""
)


def _members(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def check_tree(
    root: Any, members: Callable[[Any], Iterable[Any]] = _members, most: int = MOST_VALUES
) -> None:
    """Refuses a document that is too deep or too large.

    A part that is shared, as by YAML's aliases, counts each time.
    """
    level, room = [root], most
    for _ in range(DEEPEST + 1):
        if not (level := [*islice(chain.from_iterable(map(members, level)), room + 1)]):
            return
        if (room := room - len(level)) < 0:
            raise InputError(_TOO_MANY.format(most))
    raise InputError(TOO_DEEP)


def check_marks(text: str | bytes, most: int = MOST_VALUES) -> None:
    """Refuses text with too many values before it is parsed.

    A value of two characters can take a hundred bytes.
    """
    marks: Any = ",=[{" if isinstance(text, str) else b",=[{"
    if sum(map(text.count, marks)) > most:
        raise InputError(_TOO_MANY.format(most))


def parse_json(text: str) -> Any:
    """Parses a JSON file that a person keeps."""
    check_marks(text)
    try:
        check_tree(document := json.loads(text))
        json.dumps(document, ensure_ascii=False).encode()  # JSON can spell half a character.
    except InputError:
        raise
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise InputError(f"this is not JSON: {error.msg}", line=error.lineno) from None
    except ValueError:
        raise InputError("the JSON has an endless number, or text that is not Unicode") from None
    return document


def parse_toml(text: str, *, quote: bool = True) -> dict[str, Any]:
    """Parses TOML. Without `quote`, an error does not repeat its line, which may hold a secret."""
    check_marks(text)
    if _LONG_KEY.search(text):
        raise InputError(TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError as error:  # also for a number of thousands of digits
        raise _not_toml(str(error), text, quote) from None
    check_tree(document)
    return document


def _not_toml(message: str, text: str, quote: bool) -> InputError:
    place = re.search(r" \(at line (\d+), column \d+\)$", message)
    if place is None:
        return InputError(f"this is not valid TOML: {message}")
    line = text.split("\n")[int(place[1]) - 1]
    hint = ""
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        hint = '; it has curly quotes, where TOML needs straight ones (")'
    elif re.search(r"= *(\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?!:)|\d+[a-z]+|[A-Za-z])", line):
        hint = '; put the value in "quotes"'
    cause, shown = message.replace(place[0], "").lower(), f": {line.strip():.200}" * quote
    return InputError(f"this is not valid TOML ({cause}){shown}{hint}", line=int(place[1]))
