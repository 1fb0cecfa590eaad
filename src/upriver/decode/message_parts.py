"""What the message formats share: values, times and faults."""

import gc
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import filterfalse, islice
from typing import Any, Self

import numpy as np

from upriver.decode.columns import Columns
from upriver.decode.decoder import Output, Readings, Rejects
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.documents import DEEPEST, check_tree
from upriver.model.errors import InputError
from upriver.model.notes import NO_NOTE, number_of
from upriver.model.readings import JSON_MARK, Flag, Track
from upriver.model.rows import Column
from upriver.model.source_words import read_words
from upriver.model.times import EARLIEST, LATEST

Value = float | str | None

TRUE, FALSE = JSON_MARK + "true", JSON_MARK + "false"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_DECIMAL = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d+)?", re.A)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class BadMessage(Exception):
    """A message cannot be read. Its text is the cause, by which such messages are counted."""


class ReadingBatch:
    """The readings and rejects that some messages gave."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, Track, Value]] = []
        self.faults: defaultdict[str, list[int]] = defaultdict(list)

    def reject(self, position: int, cause: object) -> None:
        self.faults[str(cause)].append(position)

    def read_each(
        self,
        read: Callable[[Self, int, bytes, int | None], None],
        messages: Sequence[bytes],
        first: int,
        arrivals: Sequence[int] | None,
    ) -> Output:
        """Calls `read` with this batch, and each message's position, bytes and arrival."""
        for position, message in enumerate(messages, first):
            if message.strip():
                try:
                    read(self, position, message, arrivals[position - first] if arrivals else None)
                except BadMessage as fault:
                    self.reject(position, fault)
        return self.output()

    def output(self) -> Output:
        if self.rows:
            yield Readings(Columns.of(self.rows))
        for cause, positions in self.faults.items():
            yield Rejects(cause, positions)


def with_words(output: Output, words: str, are_about: Callable[[Columns], Column]) -> Output:
    """Flags and qualifies some of a batch's readings with a source's words."""
    flag, note = read_words(words)
    for part in output:
        if isinstance(part, Readings):
            columns = part.columns()
            chosen = are_about(columns)
            flags = np.where(chosen, flag, Flag.NOT_EVALUATED).astype(np.int8)
            notes = np.where(chosen, number_of(note), NO_NOTE).astype(np.int32)
            yield part._replace(rows=replace(columns, flag=flags, note=notes))
        else:
            yield part


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pauses garbage collection, which takes a quarter of the time though rows hold no cycles."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def as_json(value: object) -> str:
    return JSON_MARK + _encode(value)


def as_value(value: object) -> Value:
    """Returns a parsed JSON value as a reading holds it."""
    if value is None:
        return None
    if isinstance(value, str):
        return as_json(value) if value.startswith(JSON_MARK) else as_text(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value) if abs(value) < 1e308 else None
    return as_json(value)


def as_text(text: str) -> str:
    """Returns text that UTF-8 can store. JSON can spell half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def decimal(text: str) -> float | None:
    """Returns a plain, finite number, or None for any other text."""
    return _finite(text) if _DECIMAL.fullmatch(text) else None


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode
LONGEST_NAME = 1024
MOST_UNFINISHED = 64


def parse_json(message: bytes) -> Any:
    try:
        parsed = _decode(message.removeprefix(BYTE_ORDER_MARK).decode(errors="replace"))
    except (ValueError, RecursionError):
        raise BadMessage("not JSON") from None
    if message.count(b"{") + message.count(b"[") > DEEPEST:
        try:
            check_tree(parsed)
        except InputError as error:
            raise BadMessage(f"JSON that cannot be read: {error}") from None
    return parsed


def as_name(text: str) -> str:
    """Returns text as a name, or raises if it is long: it repeats for all that lies under it."""
    if len(text) > LONGEST_NAME:
        raise BadMessage(f"a name longer than the limit of {LONGEST_NAME:,} characters")
    return as_text(text)


def flattened(tree: Json, prefix: str = "") -> Iterator[tuple[str, Value]]:
    """Yields the leaves of nested objects, named by their dotted paths."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, as_name(f"{prefix}{key}."))
        elif key:
            yield as_name(prefix + key), as_value(value)


def in_range(time: int) -> int:
    """Returns a time, or raises if it cannot be stored."""
    if not EARLIEST <= time < LATEST:
        raise BadMessage(f"a time outside the years {times.FIRST_YEAR} to {times.LAST_YEAR - 1}")
    return time


def rfc3339(text: object) -> int:
    """Parses a time. These formats are in UTC by definition, so a time without a zone is too."""
    if not isinstance(text, str) or len(text) > 64:
        raise BadMessage("an unreadable time")
    return _rfc3339(text)


@lru_cache(256)
def _rfc3339(text: str) -> int:
    try:
        return in_range(times.parse_time(text, "UTC"))
    except InputError:
        raise BadMessage("an unreadable time") from None


def opening_lines(head: bytes, count: int = 60) -> list[bytes]:
    """Returns the first lines that are neither blank nor comments."""
    lines = (line.strip(b" \t\0") for line in head.removeprefix(BYTE_ORDER_MARK).splitlines())
    return list(islice((line for line in lines if line and not line.startswith(b"#")), count))


def mostly(head: bytes, fits: Callable[[bytes], object]) -> bool:
    """Tells whether most of a file's first lines fit. A log may start or end in mid-line."""
    lines = _judged_lines(head)
    misfits = islice(filterfalse(fits, lines), len(lines) // 2, None)
    return bool(lines) and next(misfits, None) is None


@lru_cache(1)  # Each format asks in turn.
def _judged_lines(head: bytes) -> list[bytes]:
    return opening_lines(head)


def make_room(waiting: Json, most: int = MOST_UNFINISHED) -> None:
    """Drops the oldest of some unfinished messages, each a list that starts with its time."""
    if len(waiting) >= most:
        del waiting[min(waiting, key=lambda key: (waiting[key][0], key))]
