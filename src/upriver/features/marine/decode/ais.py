"""AIS in VDM and VDO sentences: fragments are joined here, and pyais unpacks the bits."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from upriver.decode.message_parts import BadMessage, make_room
from upriver.features.marine.decode import paths, targets
from upriver.features.marine.decode.fields import Fields
from upriver.features.marine.decode.paths import DEGREE, KNOT, Pairs, Values
from upriver.model import times
from upriver.model.commits import Json
from upriver.model.extras import require_extra

_ARMOURED = re.compile(rb"[0-W`-w]{1,200}")
FRAGMENT_LIFE = times.MINUTE


class AisReport(NamedTuple):
    """A whole AIS message, with its payload and its time."""

    message: Any  # as pyais gives it
    payload: bytes
    now: int

    def bits(self, start: int, count: int) -> int:
        """Reads a field from the payload, where pyais would round it or merge its codes."""
        first, stop = start // 6, (start + count + 5) // 6
        value = 0
        for letter in self.payload[first:stop]:
            value = value << 6 | letter - (48 if letter < 96 else 56)
        return value >> stop * 6 - start - count & (1 << count) - 1


def _place(report: AisReport) -> Values:
    # pyais rounds to six decimals, which is fine enough to give the 1/10,000 minutes back.
    latitude, longitude = (
        round(degrees * 600_000) / 600_000 for degrees in (report.message.lat, report.message.lon)
    )
    return [("navigation.position", paths.position(latitude, longitude))]


def _motion(report: AisReport, unknown_speed: float = 102.3) -> Values:
    speed, course = report.message.speed, report.message.course
    heading = getattr(report.message, "heading", 511)
    return [
        *_place(report),
        ("navigation.speedOverGround", speed * KNOT if speed < unknown_speed else None),
        ("navigation.courseOverGroundTrue", course * DEGREE if course < 360 else None),
        ("navigation.headingTrue", heading * DEGREE if heading < 360 else None),
    ]


def _hull(message: Any) -> Values:
    if not hasattr(message, "to_bow"):  # A tender sends its mother ship's number instead.
        return ()
    length, beam = message.to_bow + message.to_stern, message.to_port + message.to_starboard
    return targets.hull(length, beam, message.to_bow, message.to_starboard)


def _class_a(report: AisReport) -> Values:
    turn = (report.bits(42, 8) ^ 128) - 128
    rate = math.copysign((turn / 4.733) ** 2, turn) * DEGREE / 60 if abs(turn) < 127 else None
    return [
        *_motion(report),
        ("navigation.rateOfTurn", rate),
        ("navigation.state", targets.STATES.get(report.bits(38, 4))),
        ("navigation.specialManeuver", targets.MANEUVERS.get(report.bits(143, 2))),
    ]


def _arrival(message: Any, now: int) -> str | None:
    """Returns the estimated time of arrival, in the year that puts it nearest to now."""
    epoch, this_year, candidates = datetime(1970, 1, 1), times.to_datetime(now).year, []
    for year in range(this_year - 1, this_year + 2):
        try:
            face = datetime(year, message.month, message.day, message.hour, message.minute)
        except ValueError:
            continue
        candidates.append(times.nanoseconds(face - epoch))
    return paths.datetime_text(min(candidates, key=lambda t: abs(t - now))) if candidates else None


def _voyage(report: AisReport) -> Values:
    m, ship_type = report.message, report.bits(232, 8)
    return [
        *targets.particulars(m.shipname, m.callsign, ship_type, m.imo, m.destination, m.draught),
        *_hull(m),
        ("navigation.destination.eta", _arrival(m, report.now)),
    ]


def _class_b_extended(report: AisReport) -> Values:
    named = targets.particulars(report.message.shipname, ship_type=report.bits(263, 8))
    return [*_motion(report), *named, *_hull(report.message)]


def _class_b_static(report: AisReport) -> Values:
    m = report.message
    if m.partno == 0:
        return targets.particulars(m.shipname)
    return [*targets.particulars(callsign=m.callsign, ship_type=report.bits(40, 8)), *_hull(m)]


def _aid(report: AisReport) -> Values:
    m = report.message
    # pyais trims each part, so a space where the name continues has to be put back.
    name = (m.name or "").ljust(20) + (m.name_ext or "") if report.bits(157, 6) else m.name
    return [
        *_place(report),
        *targets.particulars(name),
        *targets.aid(report.bits(38, 5), m.off_position, m.virtual_aid),
        *_hull(m),
    ]


def _aircraft(report: AisReport) -> Values:
    altitude = report.message.alt
    height = ("navigation.gnss.antennaAltitude", float(altitude) if altitude < 4095 else None)
    return [*_motion(report, unknown_speed=1023), height]


def _long_range(report: AisReport) -> Values:
    state = ("navigation.state", targets.STATES.get(report.bits(40, 4)))
    return [*_motion(report, unknown_speed=63), state]


def _broadcast(report: AisReport) -> Values:
    m = report.message
    application = [
        ("sensors.ais.designatedAreaCode", float(m.dac)),
        ("sensors.ais.functionalId", float(m.fid)),
    ]
    if (m.dac, m.fid) != (200, 10) or len(report.payload) < 28:
        return application
    inland_vessel = [*targets.hull(m.length, m.beam), *targets.particulars(draft=m.draught)]
    return [*application, *inland_vessel]


class _Kind(NamedTuple):
    bits: int  # the fewest that hold the fields that are read
    group: str
    station_class: str | None
    read: Callable[[AisReport], Values]


_KINDS = {
    **dict.fromkeys((1, 2, 3), _Kind(145, "vessels", "A", _class_a)),
    4: _Kind(134, "atons", "BASE", _place),
    5: _Kind(420, "vessels", "A", _voyage),
    8: _Kind(56, "vessels", None, _broadcast),
    9: _Kind(128, "aircraft", None, _aircraft),
    11: _Kind(134, "vessels", None, _place),
    18: _Kind(133, "vessels", "B", _motion),
    19: _Kind(301, "vessels", "B", _class_b_extended),
    21: _Kind(270, "atons", "ATON", _aid),
    24: _Kind(160, "vessels", None, _class_b_static),
    27: _Kind(94, "vessels", None, _long_range),
}


@cache
def _pyais() -> ModuleType:
    require_extra("marine", "pyais")
    import pyais

    return pyais


def _joined(f: Fields, key: str, memory: Json, now: int) -> bytes | None:
    """Returns a message's payload once its last fragment has come."""
    total, part, payload = int(f[0]), int(f[1]), f[4]
    if not payload:
        raise BadMessage("an AIS sentence with no payload")
    if not (1 <= part <= total <= 9 and _ARMOURED.fullmatch(payload)):
        raise ValueError(f)
    if total == 1:
        return payload
    waiting = memory.setdefault("fragments", {})
    key += f" {total} {f[2][:8].hex()} {f[3][:8].hex()}"
    since, expected, earlier = waiting.pop(key, (now, 1, ""))
    if part > 1:
        # Sequence ids recur, so an old fragment may belong to another message.
        if part != expected or abs(now - since) > FRAGMENT_LIFE:
            raise BadMessage("an AIS fragment without those before it")
        payload = earlier.encode() + payload
    if part == total:
        return payload
    make_room(waiting)
    waiting[key] = [now, part + 1, payload.decode()]
    return None


def read_ais(talker: str, f: Fields, memory: Json, now: int, *, own: bool, station: str) -> Pairs:
    """Reads a VDM or VDO sentence. A fragment gives nothing until its message is whole."""
    payload = _joined(f, f"{talker} {own:d} {station}", memory, now)
    if payload is None:
        return ()
    number = AisReport(None, payload, now).bits(0, 6)
    if (kind := _KINDS.get(number)) is None:
        raise BadMessage(f"AIS messages of type {number} are not decoded")
    if 6 * len(payload) < kind.bits:
        raise BadMessage("an AIS message that is cut short")
    pyais = _pyais()
    try:
        message = pyais.decode(b"!AIVDM,1,1,,A,%b,%d*00" % (payload, int(f[5] or 0)))
        values = kind.read(AisReport(message, payload, now))
    except (pyais.exceptions.AISBaseException, TypeError) as error:
        raise ValueError(payload) from error
    identity = [("mmsi", f"{message.mmsi:09}"), ("sensors.ais.class", kind.station_class)]
    device = "" if own else targets.context(kind.group, message.mmsi)
    return paths.on_tracks(device, talker, [*identity, *values])
