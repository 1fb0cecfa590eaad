"""Turns requests and files of line protocol into readings."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from upriver.decode.columns import Columns, Reading
from upriver.decode.decoder import Output, Readings
from upriver.decode.lineprotocol.precisions import PRECISIONS
from upriver.decode.lineprotocol.syntax import STATED_PRECISION, Points
from upriver.decode.message_parts import (
    ReadingBatch,
    mostly,
)
from upriver.decode.messages import MessageDecoder
from upriver.model.errors import InputError
from upriver.model.readings import Repeats, Track
from upriver.model.rows import constant

# Bytes of a body. Parsing takes many times its size, so a larger one is parsed in slices.
_WORTH_KEEPING, _LARGEST_WHOLE, _SLICE = 2**14, 2**21, 2**19
_LINES_AT_ONCE = 2**13
_BREAK, _QUOTE = b'\n"'


class BadLine(NamedTuple):
    """A line of a request that gives no readings, and why."""

    line: int
    error: str


def with_precision(body: bytes, precision: str) -> bytes:
    """Returns a request's body as it is stored, so that it can be decoded without the request."""
    # A body that happens to start with such a comment must not overrule its request.
    if _unit(precision) == 1 and not body.startswith(b"# precision="):
        return body
    return f"# precision={precision}\n".encode() + body


def bad_lines(body: bytes, precision: str = "ns") -> list[BadLine]:
    """Returns the lines of a request's body that give no readings, counted from 1."""
    stored = with_precision(body, precision)
    first = 1 if stored is body else 0
    return [
        BadLine(first + (parsed.lines_before or 0) + index, point)
        for parsed in _parse_body(stored)
        for index, point in parsed.others
        if isinstance(point, str)
    ]


def _unit(precision: str) -> int:
    if precision not in PRECISIONS:
        raise InputError(f"the precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    return PRECISIONS[precision]


def _text(data: bytes) -> str:
    return data.decode(errors="replace").removeprefix("\ufeff")


class _Parsed:
    """Parsed lines. Positions are their indices."""

    def __init__(self, points: Points, lines_before: int | None = None) -> None:
        self.others, self._plain = [*points], points.plain
        self.lines_before = lines_before  # if it is a slice of a body

    def plain(self) -> Columns | None:
        return self._plain.columns() if self._plain.is_plain.any() else None


_recent = deque[tuple[bytes, _Parsed]](maxlen=2)


def _parse_body(body: bytes) -> Iterable[_Parsed]:
    """Parses a request. The result is kept: its readings are wanted just after its answer."""
    if len(body) > _LARGEST_WHOLE:
        return _parse_slices(body)
    for known, parsed in _recent.copy():  # Comparing bodies is far quicker than hashing them.
        if known == body:
            return [parsed]
    lines = _text(body).split("\n")
    parsed = _Parsed(Points(lines, _stated_unit(lines[0]), complete=True))
    if len(body) >= _WORTH_KEEPING:
        _recent.append((body, parsed))
    return [parsed]


def _parse_slices(body: bytes) -> Iterator[_Parsed]:
    """Parses a large body in slices. A point whose string is still open goes with the next."""
    stop = _line_end(body, 0)
    lines, done = [_text(body[:stop])], 0
    unit = _stated_unit(lines[0])
    while lines or stop < len(body):
        if (start := stop + 1) <= len(body):
            stop = _line_end(body, start + _SLICE)
            lines += body[start:stop].decode(errors="replace").split("\n")
        points = Points(lines, unit, complete=stop == len(body))
        yield _Parsed(points, done)
        lines, done = lines[points.done :], done + points.done


def _is_lone_line(body: bytes) -> bool:
    """Tells whether a message is one line that cannot change how the next is read."""
    return _BREAK not in body and _QUOTE not in body


def _line_end(body: bytes, start: int) -> int:
    return found if (found := body.find(b"\n", start)) >= 0 else len(body)


def _stated_unit(first_line: str, usual: int = 1) -> int:
    return PRECISIONS[stated[1]] if (stated := STATED_PRECISION.fullmatch(first_line)) else usual


class LineProtocol(MessageDecoder):
    """Reads line protocol. Of two writes for one time, the last wins."""

    repeats = Repeats.LAST_WINS

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        def is_point(line: bytes) -> bool:
            # A log of `time key=value` lines has the same shape.
            return line[:1].isalpha() and b"=" in line and not bad_lines(line)

        return mostly(head, is_point)

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        if arrivals is None:
            return self._read_file([_text(line) for line in messages], first, complete=False)
        gathered, start = _Gathered(), 0
        for are_lines, run in groupby(messages, _is_lone_line):
            bodies = [*run]
            if are_lines:  # as from a socket. Parsing them together is several times as fast.
                for at in range(0, len(bodies), _LINES_AT_ONCE):
                    lines = [*map(_text, bodies[at : at + _LINES_AT_ONCE])]
                    parsed, place = _Parsed(Points(lines, 1, complete=True)), start + at
                    gathered.add(parsed, first + place, 1, arrivals[place : place + len(lines)])
            else:
                for place, body in enumerate(bodies, start):
                    for parsed in _parse_body(body):
                        gathered.add(parsed, first + place, 0, arrivals[place])
            start += len(bodies)
        return gathered.output()

    def _read_file(self, lines: list[str], first: int, *, complete: bool) -> Output:
        first, held = self.memory.pop("held", (first, []))
        lines, gathered = held + lines, _Gathered()
        unit = _stated_unit(lines[0] if lines else "", self.memory.get("unit", 1))
        points = Points(lines, unit, complete=complete, in_file=True)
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
        self._batch, self._parts = ReadingBatch(), list[Columns]()

    def add(self, parsed: _Parsed, first: int, step: int, arrival: int | Sequence[int]) -> None:
        """Adds parsed lines, with their one arrival or each line's own.

        A line's position is `first` plus `step` times its index.
        """
        rows: list[Reading] = []
        for index, point in parsed.others:
            if isinstance(point, str):
                self._batch.reject(first + step * index, point)
            else:
                if (time := point.time) is None:
                    time = arrival if isinstance(arrival, int) else arrival[index]
                rows += [(index, time, Track(point.device, name), v) for name, v in point.fields]
        # Slices share a position, so only their order among the parts tells which came last.
        if (plain := parsed.plain()) or (rows and parsed.lines_before is not None):
            both = Columns.merged([*filter(None, [plain]), *([Columns.of(rows)] if rows else [])])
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
