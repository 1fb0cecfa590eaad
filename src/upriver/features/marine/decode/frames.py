"""Parses CAN frames as collectors and logging tools write them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from upriver.decode.decoder import Content
from upriver.decode.message_parts import BYTE_ORDER_MARK, BadMessage, parse_json
from upriver.features.marine.decode.log_clock import (
    STAMP,
    TIME_OF_DAY,
    Moment,
    epoch_time,
    whole_lines,
)
from upriver.model.times import DAY, SECOND

_STAMP = rb"(?:\((?P<epoch>\d{1,13}\.\d+)\)\s+)?\S+\s+"
_ID = rb"(?P<id>[0-9A-F]{8}|[0-9A-F]{3})"
_BYTES = rb"(?P<data>(?: [0-9A-F]{2}){0,64})"
_MAY_BE_FRAME = re.compile(rb"[#\[]| [RTrt] ")  # Every file's first lines are asked.
_FORMS = [
    re.compile(pattern, re.I)
    for pattern in (
        # candump's log, Yacht Devices' raw form, and candump's screen output.
        _STAMP + _ID + rb"#(?:R\d?|(?:#[0-9A-F])?(?P<data>(?:[0-9A-F]{2}){0,64}))(?: [RT])?",
        rb"(?P<clock>\d\d:\d\d:\d\d\.\d+) [RT] " + _ID + _BYTES,
        _STAMP + _ID + rb"\s+\[\d\d?\] ?" + _BYTES + rb"(?:\s+'.*')?",
    )
]
_CLOCK = re.compile(rb"([01]?\d|2[0-3]):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_ID_BITS = 29


class CanFrame(NamedTuple):
    """A CAN frame, with the time that its log gave it."""

    moment: Moment | None
    id: int
    extended: bool
    data: bytes

    @property
    def sender(self) -> int:
        return self.id & 0xFF

    @property
    def pgn(self) -> int:
        """The parameter group. If its middle byte is below 240, the low byte is left out."""
        number = self.id >> 8 & 0x3FFFF
        return number if number >> 8 & 0xFF >= 240 else number & 0x3FF00


def stripped(line: bytes) -> bytes:
    """Returns a line without surrounding space, or nothing if it is a comment."""
    line = line.removeprefix(BYTE_ORDER_MARK).strip()
    return b"" if line.startswith(b"#") else line


def clock_moment(text: bytes) -> Moment | None:
    if not (face := _CLOCK.fullmatch(text)):
        return None
    return (int(face[1]) * 60 + int(face[2])) * 60 * SECOND + epoch_time(face[3]), TIME_OF_DAY, ""


def parse_frame(line: bytes) -> CanFrame:
    if line.startswith(b"{"):
        return _from_json(line)
    found = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if found is None:
        raise BadMessage("not a CAN frame")
    parts, moment = found.groupdict(), None
    if parts.get("clock"):
        moment = clock_moment(parts["clock"])
    elif parts.get("epoch"):
        time = epoch_time(parts["epoch"])
        # Times in the 1970s were counted from the start of the capture or of the computer.
        moment = (time, STAMP, "") if time > 3652 * DAY else (time % DAY, TIME_OF_DAY, "")
    number = int(parts["id"], 16)
    if number >> _ID_BITS:
        raise BadMessage("a CAN error frame")
    data = bytes.fromhex((parts["data"] or b"").decode())
    return CanFrame(moment, number, len(parts["id"]) == 8, data)


def _from_json(message: bytes) -> CanFrame:
    match parse_json(message):
        case {"id": int(number), "data": str(digits), **rest} if 0 <= number < 1 << _ID_BITS:
            with suppress(ValueError):
                extended = bool(rest.get("extended")) or number > 0x7FF
                return CanFrame(None, number, extended, bytes.fromhex(digits))
    raise BadMessage("not a CAN frame")


def frame_in(line: bytes) -> CanFrame | None:
    """Returns the frame in a line, or None if there is none."""
    if not (line.startswith(b"{") or _MAY_BE_FRAME.search(line)):
        return None
    try:
        return parse_frame(line)
    except BadMessage:
        return None


def moments_in(content: Content, moment_of: Callable[[bytes], Moment | None]) -> Iterator[Moment]:
    """Yields the times that a log's readable lines state."""
    for line in filter(None, map(stripped, whole_lines(content))):
        with suppress(BadMessage):
            if moment := moment_of(line):
                yield moment
