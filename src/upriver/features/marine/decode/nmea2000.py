"""NMEA 2000: frames and fast packets are joined here, and the nmea2000 library unpacks them."""

import binascii
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from upriver.decode.decoder import Content, Output, Survey
from upriver.decode.message_parts import (
    BadMessage,
    ReadingBatch,
    make_room,
    mostly,
    opening_lines,
    rfc3339,
)
from upriver.features.marine.decode import frames, paths
from upriver.features.marine.decode.log_clock import (
    DATED,
    ELAPSED,
    STAMP,
    MessageClock,
    Moment,
    epoch_time,
    survey_times,
    without_server_prefix,
)
from upriver.features.marine.decode.paths import Pairs, PathDecoder
from upriver.features.marine.decode.pgn_fields import PgnMessage
from upriver.features.marine.decode.pgns import PGNS, source_suffix
from upriver.features.marine.decode.target_pgns import TARGET_PGNS, read_target
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.extras import require_extra
from upriver.model.readings import Repeats
from upriver.model.times import DAY, MINUTE, SECOND

# canboat's plain form: time, priority, PGN, source, destination, length and bytes.
_PLAIN = re.compile(
    rb"([^,]{0,40}),[0-7],(\d{1,6}),(\d{1,3}),\d{1,3},(\d{1,4})((?:,[0-9A-Fa-f]{2}){1,1785}),?"
)
# Digital Yacht's iKonvert: PGN, priority, source, destination, seconds, milliseconds and Base64.
_IKONVERT = re.compile(
    rb"!PDGY,(\d{1,6}),[0-7],(\d{1,3}),\d{1,3},(\d{1,8})\.(\d{1,3}),([A-Za-z0-9+/=]{4,2380})"
)
_IKONVERT_STATUS = b"$PDGY,"
# Actisense's N2K ASCII: the time of day; source, destination and priority; PGN; and bytes.
_ACTISENSE = re.compile(
    rb"A(\d\d)(\d\d)(\d\d(?:\.\d{1,9})?) ([0-9A-F]{3,5}) ([0-9A-F]{1,5})"
    rb" ((?: ?[0-9A-F]{2}){1,1785})",
    re.I,
)
_DATED = re.compile(rb"(\d{4}-\d\d-\d\d)[-TZ ](\d\d:.*)")
_MARINE_PGNS = range(126208, 131072)
PACKET_LIFE = 2 * SECOND
_SYSTEM_TIME, _SATELLITES = 126992, (0, 1)  # Its other sources are radio and local clocks.
_NO_DAY, _TIME_UNIT = 0xFFFD, 100_000


class PgnPacket(NamedTuple):
    """One line of NMEA 2000: a frame or a whole message."""

    moment: Moment | None
    pgn: int
    sender: int
    data: bytes
    is_frame: bool  # If not, it is either a frame or a whole message.
    is_whole: bool = False  # Its gateway always joins fast packets itself.


def _packet(line: bytes) -> PgnPacket:
    logged, line = without_server_prefix(line)
    if plain := _PLAIN.fullmatch(line):
        data, length = bytes.fromhex(plain[5].replace(b",", b"").decode()), int(plain[4])
        if len(data) < length:
            raise BadMessage("a message that is cut short")
        moment = logged or _moment(plain[1])
        return PgnPacket(moment, int(plain[2]), int(plain[3]), data[:length], is_frame=False)
    if packet := _from_gateway(line):
        return packet._replace(moment=logged or packet.moment)
    frame = frames.frame_in(line)
    if frame is None or not frame.extended:
        raise BadMessage("not an NMEA 2000 message")
    return PgnPacket(logged or frame.moment, frame.pgn, frame.sender, frame.data, is_frame=True)


def _from_gateway(line: bytes) -> PgnPacket | None:
    """Reads a whole message in the form of an iKonvert or of an Actisense gateway."""
    if found := _IKONVERT.fullmatch(line):
        try:
            data = binascii.a2b_base64(found[5], strict_mode=True)
        except binascii.Error:
            raise BadMessage("a message that is cut short") from None
        # The milliseconds are not padded: 482.36 comes before 482.117.
        moment = int(found[3]) * SECOND + int(found[4]) * 10**6, ELAPSED, ""
        return PgnPacket(moment, int(found[1]), int(found[2]), data, False, is_whole=True)
    if found := _ACTISENSE.fullmatch(line):
        clock = frames.clock_moment(b":".join(found.group(1, 2, 3)))
        pgn, sender, data = (
            int(found[5], 16),
            int(found[4], 16) >> 12,
            bytes.fromhex(found[6].decode()),
        )
        return PgnPacket(clock, pgn, sender, data, False, is_whole=True)
    return None


def _is_message(line: bytes) -> bool:
    is_whole = _PLAIN.fullmatch(line) or _IKONVERT.fullmatch(line) or _ACTISENSE.fullmatch(line)
    return bool(is_whole) or line.startswith(_IKONVERT_STATUS) or frames.frame_in(line) is not None


def _moment(text: bytes) -> Moment | None:
    if dated := _DATED.fullmatch(text):
        return rfc3339((dated[1] + b"T" + dated[2]).decode("latin_1")), STAMP, ""
    if re.fullmatch(rb"[12]\d{9}(\d{3})?(\.\d+)?", text):
        return epoch_time(text), STAMP, ""
    return frames.clock_moment(text)


@cache
def _library() -> Any:
    require_extra("marine", "nmea2000")
    from nmea2000 import backend

    return backend


def _joined(packet: PgnPacket, memory: Json, now: int) -> bytes | None:
    """Returns a fast packet's bytes once its last frame has come.

    The library can join frames too, but its state cannot be saved.
    """
    if len(packet.data) < 2:
        raise BadMessage("a message that is cut short")
    waiting = memory.setdefault("packets", {})
    sequence, index = divmod(packet.data[0], 32)
    key = f"{packet.sender} {packet.pgn} {sequence}"
    since, expected, length, earlier = waiting.pop(key, (now, 0, 0, ""))
    if index == 0:
        length, data = packet.data[1], packet.data[2:]
    elif index == expected and abs(now - since) <= PACKET_LIFE:
        data = bytes.fromhex(earlier) + packet.data[1:]
    else:
        raise BadMessage("a fast-packet frame without those before it")
    if len(data) >= length:
        return data[:length]
    if len(packet.data) != 8:
        raise BadMessage("a message that is cut short")
    make_room(waiting)
    waiting[key] = [now, index + 1, length, data.hex()]
    return None


def _read(packet: PgnPacket, memory: Json, now: int) -> Pairs:
    if not packet.is_frame and len(packet.data) > 8:
        memory["whole"] = True  # This log's writer joins fast packets itself.
    pgn, data = packet.pgn, packet.data
    if pgn not in PGNS and pgn not in TARGET_PGNS:
        raise BadMessage(f"PGN {pgn} is not decoded")
    library = _library()
    if library.is_fast_pgn(pgn):
        if packet.is_frame or (len(data) == 8 and not (packet.is_whole or memory.get("whole"))):
            if (joined := _joined(packet, memory, now)) is None:
                return ()
            data = joined
    elif (packet.is_frame or packet.is_whole) and len(data) < 8:
        raise BadMessage("a message that is cut short")
    decoded = library.decode(pgn, data, units="si")
    if decoded is None:
        raise BadMessage(f"an unreadable PGN {pgn}")
    recalled = memory.setdefault("senders", {}).setdefault(str(packet.sender), {})
    message = PgnMessage({field.id: field for field in decoded.fields}, recalled)
    device, values = ("", PGNS[pgn](message)) if pgn in PGNS else read_target(pgn, message)
    return paths.on_tracks(device, f"{packet.sender}{source_suffix(pgn, message)}", values)


def _gps_time(packet: PgnPacket) -> Iterator[int | None]:
    """Yields the time if a packet has a GPS receiver's, or None if the receiver knows none."""
    if packet.pgn == _SYSTEM_TIME and len(packet.data) >= 8:
        _, source, day, time = struct.unpack("<BBHI", packet.data[:8])
        if source & 0xF in _SATELLITES:
            is_known = day < _NO_DAY and time < DAY // _TIME_UNIT
            yield day * DAY + time * _TIME_UNIT if is_known else None


def _file_time(packet: PgnPacket, position: int, clock: MessageClock) -> int:
    """Dates a line of a log. After a gateway's restart, GPS tells how much time was lost."""
    now = clock.time_of(packet.moment, position, None)
    if clock.is_uncertain and packet.moment and packet.moment[1] is ELAPSED:
        fix = next(_gps_time(packet), None)
        if fix and fix > now - MINUTE:
            return clock.advance((fix, DATED, ""), position)
    return now


def read_line(line: bytes, memory: Json, now: int) -> Pairs:
    return _read(_packet(line), memory, now)


class Nmea2000(PathDecoder):
    """The format `nmea2000`."""

    version = 2
    repeats = Repeats.SEVERAL
    one_of_several = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        """Looks for marine PGNs, since J1939 and other CAN traffic is framed alike."""
        if not mostly(head, _is_message):
            return False
        lines, marine = opening_lines(head, 1000), 0
        for line in lines:
            with suppress(BadMessage):
                marine += _packet(line).pgn in _MARINE_PGNS
        return 10 * marine >= len(lines)

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        return survey_times(frames.moments_in(content, lambda line: _packet(line).moment), settings)

    @staticmethod
    def gps_times(messages: Sequence[bytes]) -> Iterator[tuple[int, int | None]]:
        for place, message in enumerate(messages):
            for line in filter(None, map(frames.stripped, message.splitlines())):
                with suppress(BadMessage):
                    yield from ((place, time) for time in _gps_time(_packet(line)))

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        batch = ReadingBatch()
        clock = MessageClock(self.layout, self.memory, self.settings, self.arrival)
        for position, message in enumerate(messages, first):
            # A gateway's datagram may hold several lines.
            lines = [message] if message.startswith(b"{") else message.splitlines()
            for line in filter(None, map(frames.stripped, lines)):
                if line.startswith(_IKONVERT_STATUS):
                    continue
                try:
                    packet = _packet(line)
                    if arrivals:
                        now = clock.time_of(packet.moment, position, arrivals[position - first])
                    else:
                        now = _file_time(packet, position, clock)
                    pairs = _read(packet, self.memory, now)
                    batch.rows += [(position, now, track, value) for track, value in pairs]
                except BadMessage as fault:
                    batch.reject(position, fault)
        return clock.flagged(batch.output())

    def unit(self, channel: str) -> str | None:
        return paths.unit_of(channel)
