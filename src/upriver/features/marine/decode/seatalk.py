"""SeaTalk 1 datagrams, which bridges pass on as $STALK or $PSMDST with a field for each byte."""

from collections.abc import Callable

from upriver.decode.message_parts import BadMessage, Value
from upriver.features.marine.decode import paths
from upriver.features.marine.decode.fields import Fields, midnight
from upriver.features.marine.decode.paths import DEGREE, FOOT, KNOT, NAUTICAL_MILE, Pairs, Values
from upriver.model.commits import Json
from upriver.model.times import DAY, MINUTE, SECOND

_RHUMB = "navigation.courseRhumbline"


def _word(d: bytes, at: int) -> int:
    return d[at] | d[at + 1] << 8


def _signed(byte: int) -> int:
    return byte - 256 if byte > 127 else byte


def _coarse_angle(d: bytes) -> int:
    return (d[1] >> 4 & 3) * 90 + (d[2] & 0x3F) * 2


def _heading_and_rudder(d: bytes, rudder: int) -> list[tuple[str, Value]]:
    return [
        ("navigation.headingMagnetic", (_coarse_angle(d) + (d[1] >> 6).bit_count()) % 360 * DEGREE),
        ("steering.rudderAngle", _signed(d[rudder]) * DEGREE),
    ]


def _autopilot(d: bytes) -> Values:
    modes = ((8, "route"), (4, "wind"), (2, "auto"))
    mode = next((name for bit, name in modes if d[4] & bit), "standby")
    target = None if mode == "standby" else ((d[2] >> 6) * 90 + d[3] / 2) * DEGREE
    return [
        *_heading_and_rudder(d, 6),
        ("steering.autopilot.state", mode),
        ("steering.autopilot.target.headingMagnetic", target),
    ]


def _logs(d: bytes) -> Values:
    return (
        ("navigation.log", (_word(d, 2) | d[1] >> 4 << 16) / 10 * NAUTICAL_MILE),
        ("navigation.trip.log", (_word(d, 4) | (d[6] & 15) << 16) / 100 * NAUTICAL_MILE),
    )


def _speeds(d: bytes) -> Values:
    current, average = (_word(d, at) / 100 * KNOT for at in (2, 4))
    return (
        ("navigation.speedThroughWater", current if d[6] & 0x40 else None),
        ("navigation.averageSpeedThroughWater", None if d[6] & 0x80 else average),
    )


def _waypoint_name(d: bytes) -> Values:
    packed = d[2] | d[4] << 8 | d[6] << 16
    name = "".join(chr(0x30 + (packed >> shift & 0x3F)) for shift in (0, 6, 12, 18))
    return [(f"{_RHUMB}.nextPoint.ID", name if packed else None)]


def _to_waypoint(d: bytes) -> Values:
    off_track = (d[2] << 4 | d[1] >> 4) / 100 * NAUTICAL_MILE * (-1 if d[6] & 0x40 else 1)
    bearing = ((d[3] & 3) * 90 + ((d[4] & 15) << 4 | d[3] >> 4) / 2) * DEGREE
    north = "True" if d[3] & 8 else "Magnetic"
    distance = (d[5] << 4 | d[4] >> 4) / (100 if d[6] & 0x10 else 10) * NAUTICAL_MILE
    return (
        (f"{_RHUMB}.crossTrackError", off_track if d[6] & 1 else None),
        (f"{_RHUMB}.bearingToDestination{north}", bearing if d[6] & 2 else None),
        (f"{_RHUMB}.nextPoint.distance", distance if d[6] & 4 else None),
    )


_DATAGRAMS: dict[int, Callable[[bytes], Values]] = {
    0x00: lambda d: [
        ("environment.depth.belowTransducer", None if d[2] & 4 else _word(d, 3) / 10 * FOOT)
    ],
    0x10: lambda d: [
        ("environment.wind.angleApparent", paths.signed((d[2] << 8 | d[3]) / 2 * DEGREE))
    ],
    0x11: lambda d: [("environment.wind.speedApparent", ((d[2] & 0x7F) + (d[3] & 15) / 10) * KNOT)],
    0x20: lambda d: [("navigation.speedThroughWater", _word(d, 2) / 10 * KNOT)],
    0x21: lambda d: [
        ("navigation.trip.log", (_word(d, 2) | (d[4] & 15) << 16) / 100 * NAUTICAL_MILE)
    ],
    0x22: lambda d: [("navigation.log", _word(d, 2) / 10 * NAUTICAL_MILE)],
    0x25: _logs,
    0x26: _speeds,
    0x27: lambda d: [
        ("environment.water.temperature", (_word(d, 2) - 100) / 10 + paths.ZERO_CELSIUS)
    ],
    0x52: lambda d: [("navigation.speedOverGround", _word(d, 2) / 10 * KNOT)],
    0x53: lambda d: [
        ("navigation.courseOverGroundMagnetic", (_coarse_angle(d) + (d[1] >> 6) / 2) * DEGREE)
    ],
    0x57: lambda d: [("navigation.gnss.satellites", float(d[1] >> 4))],
    0x82: _waypoint_name,
    0x84: _autopilot,
    0x85: _to_waypoint,
    0x99: lambda d: [("navigation.magneticVariation", -_signed(d[2]) * DEGREE)],
    0x9C: lambda d: _heading_and_rudder(d, 3),
}


def _coordinate(d: bytes) -> float:
    return d[2] + (_word(d, 3) & 0x7FFF) / 6000


def _join_pairs(d: bytes, held: Json, now: int) -> Values:
    """Joins the datagrams that come in pairs: latitude and longitude, or time and date."""
    if d[0] == 0x50:
        held["latitude"] = [now, -_coordinate(d) if d[4] & 0x80 else _coordinate(d)]
    elif d[0] == 0x51:
        since, latitude = held.pop("latitude", (now, None))
        longitude = _coordinate(d) if d[4] & 0x80 else -_coordinate(d)
        if abs(now - since) <= MINUTE:
            return [("navigation.position", paths.position(latitude, longitude))]
    elif d[0] == 0x54:
        seconds = d[3] * 3600 + (d[2] >> 2) * 60 + ((d[2] & 3) << 4 | d[1] >> 4)
        held["time"] = [now, seconds * SECOND]
    else:
        since, time = held.pop("time", (now, None))
        day = midnight(b"%d" % d[2], b"%d" % (d[1] >> 4), b"%d" % (2000 + d[3]))
        if day is not None and time is not None and time < DAY and abs(now - since) <= MINUTE:
            return [("navigation.datetime", paths.datetime_text(day + time))]
    return ()


def read_seatalk(talker: str, f: Fields, memory: Json, now: int) -> Pairs:
    datagram = bytes(int(field, 16) for field in (f[1:] if f[0] == b"R" else f) if field)
    if len(datagram) < 3 + (datagram[1] & 15):
        raise BadMessage("a SeaTalk datagram that is cut short")
    if datagram[0] in (0x50, 0x51, 0x54, 0x56):
        values = _join_pairs(datagram, memory.setdefault("seatalk", {}), now)
    elif datagram[0] in _DATAGRAMS:
        values = _DATAGRAMS[datagram[0]](datagram)
    else:
        raise BadMessage(f"SeaTalk datagram {datagram[0]:02X} is not decoded")
    return paths.on_tracks("", talker, values)
