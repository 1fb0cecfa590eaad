"""Parses any line of line protocol, one at a time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from upriver.decode.lineprotocol.plain import PlainPoints
from upriver.decode.lineprotocol.precisions import PRECISIONS, nanoseconds
from upriver.decode.lines import LONGEST_LINE, TOO_LONG
from upriver.decode.message_parts import (
    FALSE,
    TRUE,
    BadMessage,
    Value,
    as_value,
    in_range,
)

MOST_LINES_IN_A_POINT = 1000
LONGEST_SERIES_KEY = 4096


STATED_PRECISION = re.compile(rf"# precision=({'|'.join(PRECISIONS)})\r?")
# A backslash escapes only the characters that would otherwise end a name.
_NAME = r"(?:\\[ ,=]|[^ ,=\n])++"
_KEY = re.compile(r"((?:\\ |[^ \n])++) ++")
_MEASUREMENT = re.compile(r"(?:\\[ ,]|[^ ,])++")
_TAG = re.compile(rf",({_NAME})=({_NAME})")
_STRING = r'(?:[^"\\]++|\\.)*+"'
_FIELD = re.compile(rf'({_NAME})=(?:"({_STRING})|([^ ,"\r\n]++)|("))(,?)', re.S)
_CLOSES_STRING = re.compile(_STRING, re.S)
_TIME = re.compile(r"(?: ++(-?[0-9]{1,19}))?[ \t\r]*")
_FLOAT = re.compile(r"-?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_INTEGER = re.compile(r"-?[0-9]{1,19}i|[0-9]{1,20}u")
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), TRUE) | dict.fromkeys(
    ("f", "F", "false", "False", "FALSE"), FALSE
)


class Point(NamedTuple):
    """One line's fields, with its device and its time if it has one."""

    device: str
    fields: list[tuple[str, Value]]
    time: int | None


class _OpenString(BadMessage):
    """The point may go on in the next line."""


@lru_cache(4096)
def _device(key: str) -> str:
    """Returns a key's device name. Commas and equals signs stay escaped, to keep keys apart."""
    if not (measurement := _MEASUREMENT.match(key)):
        raise BadMessage("no measurement")
    tags, at = {}, measurement.end()
    while at < len(key):
        if not (tag := _TAG.match(key, at)):
            raise BadMessage("a tag that is not key=value")
        if tag[1] in tags:
            raise BadMessage("a repeated tag key")
        tags[tag[1]], at = tag[2], tag.end()
    parts = [measurement[0], *(f"{name}={value}" for name, value in sorted(tags.items()))]
    return ",".join(parts).replace("\\ ", " ")


def _device_if_valid(key: str) -> str:
    try:
        return _device(key)
    except BadMessage:
        return ""


def _bare_value(text: str) -> Value:
    if _FLOAT.fullmatch(text):
        if abs(number := float(text)) < float("inf"):
            return number
    elif _INTEGER.fullmatch(text):
        if -(2**63) <= (whole := int(text[:-1])) < (2**63 if text[-1] == "i" else 2**64):
            return float(whole)
    elif text in _BOOLEANS:
        return _BOOLEANS[text]
    else:
        raise BadMessage("a field value that is no number, boolean or quoted string")
    raise BadMessage("a number out of range")


def _point(text: str, unit: int) -> Point:
    if len(text) > LONGEST_LINE:
        raise BadMessage(TOO_LONG)
    if not (key := _KEY.match(text)):
        raise BadMessage("no fields")
    if len(key[1]) > LONGEST_SERIES_KEY:
        raise BadMessage(f"a measurement and tags longer than {LONGEST_SERIES_KEY} characters")
    device, fields, at, more = _device(key[1]), [], key.end(), ","
    while more:
        if not (field := _FIELD.match(text, at)):
            raise BadMessage("a field that is not key=value")
        name, quoted, bare, unclosed, more = field.groups()
        if unclosed:
            raise _OpenString("a string with no closing quote")
        value = _bare_value(bare) if bare else as_value(re.sub(r'\\(["\\])', r"\1", quoted[:-1]))
        fields.append((re.sub(r"\\([ ,=])", r"\1", name) if "\\" in name else name, value))
        at = field.end()
    if not (stamp := _TIME.fullmatch(text, at)):
        raise BadMessage("an unreadable timestamp")
    return Point(device, fields, in_range(nanoseconds(int(stamp[1]), unit)) if stamp[1] else None)


class Points:
    """Goes through lines, giving each point or error with the index of its first line.

    It leaves out those that are `plain`. Unless the lines are `complete`, it stops at a point
    whose string is still open.
    """

    def __init__(
        self, lines: list[str], unit: int, *, complete: bool, in_file: bool = False
    ) -> None:
        self._lines, self._complete, self._in_file = lines, complete, in_file
        self.unit, self.done = unit, 0
        self.plain = PlainPoints(lines, unit, _device_if_valid)

    def __iter__(self) -> Iterator[tuple[int, Point | str]]:
        is_plain = self.plain.is_plain
        waiting = np.flatnonzero(~is_plain).tolist()[::-1]
        while waiting:
            if (index := waiting.pop()) < self.done:
                continue
            text = self._lines[index].lstrip(" \t\r")
            self.done = index + 1
            if text and text[0] != "#":
                try:
                    point = self._joined(text, index)
                except BadMessage as fault:
                    yield index, str(fault)
                    continue
                if point is None:
                    self.done, is_plain[index:] = index, False
                    return
                if self.done > index + 1:
                    is_plain[index : self.done] = False
                yield index, point
            elif self._in_file and (stated := STATED_PRECISION.fullmatch(text)):
                if self.unit != PRECISIONS[stated[1]] and is_plain[index:].any():
                    waiting, is_plain[index:] = [*range(len(self._lines) - 1, index, -1)], False
                self.unit = PRECISIONS[stated[1]]
        self.done = len(self._lines)

    def _joined(self, text: str, index: int) -> Point | None:
        stop = index + 1
        while True:
            try:
                point = _point(text, self.unit)
            except _OpenString:
                closed = False
                while not closed:
                    if stop - index >= MOST_LINES_IN_A_POINT or len(text) > LONGEST_LINE:
                        raise
                    if stop == len(self._lines):
                        if self._complete:
                            raise
                        return None
                    text += "\n" + self._lines[stop]
                    closed = bool(_CLOSES_STRING.match(self._lines[stop]))
                    stop += 1
            else:
                self.done = stop
                return point
