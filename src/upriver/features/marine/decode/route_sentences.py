"""The NMEA 0183 sentences about waypoints and steering."""

from collections.abc import Callable

from upriver.features.marine.decode.fields import Fields, Sentence, number, position, sided, text
from upriver.features.marine.decode.paths import DEGREE, KNOT, NAUTICAL_MILE, Values, alarm

_RHUMB = "navigation.courseRhumbline"


def _cross_track(size: bytes, steer: bytes, unit: bytes) -> tuple[str, float | None]:
    scale = 1000.0 if unit == b"K" else NAUTICAL_MILE
    return f"{_RHUMB}.crossTrackError", sided(size, steer, scale, b"L", b"R")


def _bearing(path: str, f: Fields, at: int) -> tuple[str, float | None]:
    return path + ("Magnetic" if f[at + 1] == b"M" else "True"), number(f[at], DEGREE)


def _alarm(name: str, status: bytes, message: str) -> tuple[str, str | None]:
    return f"notifications.{name}", alarm(status == b"A", message) if status else None


def _apb(f: Fields) -> Values:
    return (
        _cross_track(*f[2:5]),
        _alarm("arrivalCircleEntered", f[5], "Inside the waypoint's arrival circle"),
        _alarm("perpendicularPassed", f[6], "Abeam of the waypoint or past it"),
        _bearing(f"{_RHUMB}.bearingTrack", f, 7),
        _bearing(f"{_RHUMB}.bearingOriginToDestination", f, 7),
        (f"{_RHUMB}.nextPoint.ID", text(f[9])),
        _bearing(f"{_RHUMB}.bearingToDestination", f, 10),
        _bearing(f"{_RHUMB}.nextPoint.bearing", f, 10),
        _bearing("steering.autopilot.target.heading", f, 12),
    )


def _bod(f: Fields) -> Values:
    return (
        _bearing(f"{_RHUMB}.bearingTrack", f, 0),
        _bearing(f"{_RHUMB}.bearingTrack", f, 2),
        (f"{_RHUMB}.nextPoint.ID", text(f[4])),
        (f"{_RHUMB}.previousPoint.ID", text(f[5])),
    )


def _to_waypoint(course: str) -> Callable[[Fields], Values]:
    return lambda f: (
        (f"{course}.nextPoint.position", position(f, 1)),
        _bearing(f"{course}.bearingTrack", f, 5),
        _bearing(f"{course}.bearingTrack", f, 7),
        (f"{course}.nextPoint.distance", number(f[9], 1000.0 if f[10] == b"K" else NAUTICAL_MILE)),
        (f"{course}.nextPoint.ID", text(f[11])),
    )


def _rmb(f: Fields) -> Values:
    return (
        _cross_track(f[1], f[2], b"N"),
        (f"{_RHUMB}.previousPoint.ID", text(f[3])),
        (f"{_RHUMB}.nextPoint.ID", text(f[4])),
        (f"{_RHUMB}.nextPoint.position", position(f, 5)),
        (f"{_RHUMB}.nextPoint.distance", number(f[9], NAUTICAL_MILE)),
        (f"{_RHUMB}.nextPoint.bearingTrue", number(f[10], DEGREE)),
        (f"{_RHUMB}.nextPoint.velocityMadeGood", number(f[11], KNOT)),
    )


def _hsc(f: Fields) -> Values:
    return [_bearing("steering.autopilot.target.heading", f, at) for at in (0, 2)]


SENTENCES = {
    b"XTE": Sentence(5, lambda f: [_cross_track(*f[2:5])], (0, 1)),
    b"APB": Sentence(14, _apb, (0, 1)),
    b"BOD": Sentence(6, _bod),
    b"BWC": Sentence(12, _to_waypoint("navigation.courseGreatCircle")),
    b"BWR": Sentence(12, _to_waypoint(_RHUMB)),
    b"RMB": Sentence(13, _rmb, (0,)),
    b"HSC": Sentence(4, _hsc),
    b"WCV": Sentence(3, lambda f: [(f"{_RHUMB}.nextPoint.velocityMadeGood", number(f[0], KNOT))]),
}
