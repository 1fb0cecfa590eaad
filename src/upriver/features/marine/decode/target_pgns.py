"""The NMEA 2000 messages that carry AIS."""

from collections.abc import Callable

from upriver.decode.message_parts import BadMessage
from upriver.features.marine.decode import targets
from upriver.features.marine.decode.paths import Values
from upriver.features.marine.decode.pgn_fields import PgnMessage

_OWN_TRANSMISSION = (2, 3, 4)


def _place(m: PgnMessage) -> Values:
    return [("navigation.position", m.position())]


def _motion(m: PgnMessage) -> Values:
    heading = "heading" if m.raw("trueHeading") is None else "trueHeading"
    names = {"speedOverGround": "sog", "courseOverGroundTrue": "cog", "headingTrue": heading}
    return [*_place(m), *m.under("navigation", names)]


def _class_a(m: PgnMessage) -> Values:
    return [
        *_motion(m),
        ("navigation.rateOfTurn", m.number("rateOfTurn")),
        ("navigation.state", targets.STATES.get(m.code("navStatus"))),
        ("navigation.specialManeuver", targets.MANEUVERS.get(m.code("specialManeuverIndicator"))),
    ]


def _static(m: PgnMessage) -> Values:
    sizes = ("length", "beam", "positionReferenceFromBow", "positionReferenceFromStarboard")
    return [
        *targets.particulars(
            m.text("name"),
            m.text("callsign"),
            m.code("typeOfShip"),
            max(m.code("imoNumber"), 0),
            m.text("destination"),
            m.number("draft"),
        ),
        *targets.hull(*map(m.number, sizes)),
        ("navigation.destination.eta", m.datetime("etaDate", "etaTime")),
    ]


def _aid(m: PgnMessage) -> Values:
    off_position, virtual = (
        m.code(flag) == 1 for flag in ("offPositionIndicator", "virtualAtonFlag")
    )
    return [
        *_place(m),
        *targets.particulars(m.text("atonName")),
        *targets.aid(m.code("atonType"), off_position, virtual),
        *targets.hull(m.number("lengthDiameter"), m.number("beamDiameter")),
    ]


# Each with the context's group and the station's class.
TARGET_PGNS: dict[int, tuple[str, str | None, Callable[[PgnMessage], Values]]] = {
    129038: ("vessels", "A", _class_a),
    129039: ("vessels", "B", _motion),
    129040: ("vessels", "B", lambda m: [*_motion(m), *_static(m)]),
    129041: ("atons", "ATON", _aid),
    129793: ("atons", "BASE", _place),
    129794: ("vessels", "A", _static),
    129798: ("aircraft", None, _motion),
    129809: ("vessels", "B", _static),
    129810: ("vessels", None, _static),
}


def read_target(pgn: int, m: PgnMessage) -> tuple[str, Values]:
    """Returns an AIS message's device and values. The device is empty for the own vessel."""
    group, station_class, read = TARGET_PGNS[pgn]
    if (mmsi := m.code("userId")) <= 0:
        raise BadMessage("an AIS message without an MMSI")
    own = m.code("aisTransceiverInformation") in _OWN_TRANSMISSION
    identity = [("mmsi", f"{mmsi:09}"), ("sensors.ais.class", station_class)]
    return "" if own else targets.context(group, mmsi), [*identity, *read(m)]
