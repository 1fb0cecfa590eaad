"""InfluxDB line protocol. A device is a measurement with its tags, and a channel is a field."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from upriver.decode.columns import Columns, Reading
from upriver.decode.decoder import Output, Readings
from upriver.decode.lines import LONGEST_LINE, TOO_LONG
from upriver.decode.message_parts import (
    FALSE,
    TRUE,
    BadMessage,
    Batch,
    Value,
    as_value,
    in_range,
    mostly,
)
from upriver.decode.messages import MessageDecoder
from upriver.decode.plain_points import PlainPoints
from upriver.model.errors import InputError
from upriver.model.readings import Repeats, Track
from upriver.model.rows import constant
from upriver.model.times import HOUR, MINUTE, SECOND

PRECISIONS = {
    "ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": HOUR,
}  # fmt: skip
MOST_LINES_IN_A_POINT = 1000
LONGEST_SERIES_KEY = 4096
_WORTH_KEEPING = range(2**14, 2**21)  # bytes

_PRECISION = re.compile(rf"# precision=({'|'.join(PRECISIONS)})\r?")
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
    device: str
    fields: list[tuple[str, Value]]
    time: int | None


class BadLine(NamedTuple):
    line: int
    error: str


class _OpenString(BadMessage):
    """The point may go on in the next line."""


def with_precision(body: bytes, precision: str) -> bytes:
    """A request's body as it is stored, so that it can be decoded without the request."""
    # A body that happens to start with such a comment must not overrule its request.
    if _unit(precision) == 1 and not body.startswith(b"# precision="):
        return body
    return f"# precision={precision}\n".encode() + body


def bad_lines(body: bytes, precision: str = "ns") -> list[BadLine]:
    """The lines of a request's body that give no readings, counted from 1."""
    stored = with_precision(body, precision)
    first = 1 if stored is body else 0
    others = _parse_body(stored).others
    return [BadLine(index + first, point) for index, point in others if isinstance(point, str)]


def _unit(precision: str) -> int:
    if precision not in PRECISIONS:
        raise InputError(f"the precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    return PRECISIONS[precision]


def _text(data: bytes) -> str:
    return data.decode(errors="replace").removeprefix("\ufeff")


@lru_cache(4096)
def _device(key: str) -> str:
    """Commas and equals signs stay escaped, so that different keys stay different."""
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
    return Point(device, fields, in_range(int(stamp[1]) * unit) if stamp[1] else None)


class _Points:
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
            elif self._in_file and (stated := _PRECISION.fullmatch(text)):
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


class _Parsed:
    """Positions are the indices of lines."""

    def __init__(self, points: _Points) -> None:
        self.others, self._plain = [*points], points.plain

    def plain(self) -> Columns | None:
        return self._plain.columns() if self._plain.is_plain.any() else None


def _parse_body(body: bytes) -> _Parsed:
    """A request is parsed for its answer, and a moment later for its readings."""
    return (_parse_once if len(body) in _WORTH_KEEPING else _parse_once.__wrapped__)(body)


@lru_cache(2)
def _parse_once(body: bytes) -> _Parsed:
    lines = _text(body).split("\n")
    stated = _PRECISION.fullmatch(lines[0])
    return _Parsed(_Points(lines, PRECISIONS[stated[1]] if stated else 1, complete=True))


class LineProtocol(MessageDecoder):
    repeats = Repeats.LAST_WINS

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        def is_point(line: bytes) -> bool:
            # A log of `time key=value` lines has the same shape.
            return line[:1].isalpha() and not bad_lines(line)

        return mostly(head, is_point)

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        if arrivals is None:
            return self._read_file([_text(line) for line in messages], first, complete=False)
        gathered = _Gathered()
        for position, (body, arrival) in enumerate(zip(messages, arrivals, strict=True), first):
            gathered.add(_parse_body(body), position, 0, arrival)
        return gathered.output()

    def _read_file(self, lines: list[str], first: int, *, complete: bool) -> Output:
        first, held = self.memory.pop("held", (first, []))
        lines, gathered = held + lines, _Gathered()
        stated = _PRECISION.fullmatch(lines[0]) if lines else None
        unit = PRECISIONS[stated[1]] if stated else self.memory.get("unit", 1)
        points = _Points(lines, unit, complete=complete, in_file=True)
        gathered.add(_Parsed(points), first, 1, self.arrival)
        self.memory["unit"] = points.unit
        if points.done < len(lines):
            self.memory["held"] = [first + points.done, lines[points.done :]]
        return gathered.output()

    def finish(self) -> Output:
        yield from super().finish()
        yield from self._read_file([], 0, complete=True)


class _Gathered:
    """Readings in the order of their lines, however each was read, since the last write wins."""

    def __init__(self) -> None:
        self._batch, self._parts = Batch(), list[Columns]()

    def add(self, parsed: _Parsed, first: int, step: int, arrival: int) -> None:
        """A line's position is `first` plus `step` times its index."""
        rows: list[Reading] = []
        for index, point in parsed.others:
            if isinstance(point, str):
                self._batch.reject(first + step * index, point)
            else:
                time = arrival if point.time is None else point.time
                rows += [(index, time, Track(point.device, name), v) for name, v in point.fields]
        if plain := parsed.plain():
            both = Columns.merged([plain, *([Columns.of(rows)] if rows else [])])
            lines = both.position + first if step else constant("position", first, len(both))
            self._parts.append(replace(both, position=lines))
        else:
            self._batch.rows += [(first + step * n, time, track, v) for n, time, track, v in rows]

    def output(self) -> Output:
        if self._parts:
            others, self._batch.rows = self._batch.rows, []
            yield Readings(
                Columns.merged([*self._parts, *([Columns.of(others)] if others else [])])
            )
        yield from self._batch.output()
