"""The NMEA 0183 sentences that stand alone, and the Signal K paths of their fields."""

import math
from collections.abc import Callable

from upriver.decode.message_parts import Value
from upriver.features.marine.decode import paths, route_sentences
from upriver.features.marine.decode.fields import (
    Fields,
    Sentence,
    east,
    either,
    kelvin,
    midnight,
    number,
    position,
    sided,
    time_of_day,
)
from upriver.features.marine.decode.log_clock import DATED, DOUBTFUL, TIME_OF_DAY, Moment
from upriver.features.marine.decode.paths import (
    DEGREE,
    FOOT,
    KM_PER_HOUR,
    KNOT,
    NAUTICAL_MILE,
    Values,
)
from upriver.features.marine.decode.transducers import read_xdr
from upriver.model.times import DAY, SECOND

_SPEED_UNITS = {b"N": KNOT, b"K": KM_PER_HOUR, b"M": 1.0, b"S": 0.44704}
_WINDS = {
    b"R": ("environment.wind.angleApparent", "environment.wind.speedApparent"),
    b"T": ("environment.wind.angleTrueWater", "environment.wind.speedTrue"),
}
# GNS has a letter for each constellation; these are GGA's numbers for them, best first.
_FIX_MODES = {"R": 4, "F": 5, "P": 3, "D": 2, "A": 1, "E": 6, "M": 7, "S": 8, "N": 0}
_GNSS_STATUS = {b"S": "Safe", b"C": "Caution", b"U": "Unsafe", b"V": "Not Valid"}
_INCH_OF_MERCURY = 3386.389
# GPS counts from January 1980, so that is the year that a receiver shows after a cold start.
_FIRST_TRUSTED_DAY = 4018 * DAY


def _scaled(*columns: tuple[str, int, float]) -> Callable[[Fields], Values]:
    return lambda f: [(path, number(f[at], scale)) for path, at, scale in columns if f[at]]


def _moment(time_field: bytes, day: int | None, valid: bool) -> Moment | None:
    if (time := time_of_day(time_field)) is None:
        return None
    if not valid or (day is not None and day < _FIRST_TRUSTED_DAY):
        return time, DOUBTFUL, ""
    return (time, TIME_OF_DAY, "") if day is None else (day + time, DATED, "")


def _rmc_clock(f: Fields) -> Moment | None:
    return _moment(f[0], midnight(f[8][:2], f[8][2:4], f[8][4:]), f[1] != b"V")


def _zda_clock(f: Fields) -> Moment | None:
    return _moment(f[0], midnight(f[1], f[2], f[3]) if f[1] else None, valid=True)


def _rmc(f: Fields) -> Values:
    values: list[tuple[str, Value]] = [
        ("navigation.position", position(f, 2)),
        ("navigation.speedOverGround", number(f[6], KNOT)),
        ("navigation.courseOverGroundTrue", number(f[7], DEGREE)),
        ("navigation.magneticVariation", east(f[9], f[10])),
    ]
    if (moment := _rmc_clock(f)) and moment[1] is DATED:
        values.append(("navigation.datetime", paths.datetime_text(moment[0])))
        values.append(("navigation.magneticVariationAgeOfService", float(moment[0] // SECOND)))
    return values


def _zda(f: Fields) -> Values:
    if f[1] and (moment := _zda_clock(f)) and moment[1] is DATED:
        return [("navigation.datetime", paths.datetime_text(moment[0]))]
    return ()


def _fix(f: Fields, quality: int | None, separation: int, age: int) -> list[tuple[str, Value]]:
    values: list[tuple[str, Value]] = [
        (
            "navigation.gnss.methodQuality",
            None if quality is None else paths.FIX_QUALITIES.get(quality),
        ),
        ("navigation.gnss.satellites", number(f[6])),
    ]
    if quality != 0:
        values += [
            ("navigation.position", position(f, 1)),
            ("navigation.gnss.horizontalDilution", number(f[7])),
            ("navigation.gnss.antennaAltitude", number(f[8])),
            ("navigation.gnss.geoidalSeparation", number(f[separation])),
            ("navigation.gnss.differentialAge", number(f[age])),
            ("navigation.gnss.differentialReference", number(f[age + 1])),
        ]
    return values


def _gga(f: Fields) -> Values:
    return _fix(f, int(f[5]) if f[5] else None, separation=10, age=12)


def _gns(f: Fields) -> Values:
    quality = next((code for mode, code in _FIX_MODES.items() if ord(mode) in f[5]), None)
    status = ("navigation.gnss.status", _GNSS_STATUS.get(f[12]))
    return [*_fix(f, quality, separation=9, age=10), status]


def _vtg(f: Fields) -> Values:
    if f[8] == b"N":
        return ()
    # Before version 2.0 it had four numbers and no letters.
    true, magnetic, knots, km = f[:4] if f[1] not in (b"T", b"") else f[:8:2]
    return (
        ("navigation.courseOverGroundTrue", number(true, DEGREE)),
        ("navigation.courseOverGroundMagnetic", number(magnetic, DEGREE)),
        ("navigation.speedOverGround", either(km, KM_PER_HOUR, knots, KNOT)),
    )


def _hdg(f: Fields) -> Values:
    compass, deviation, variation = number(f[0], DEGREE), east(f[1], f[2]), east(f[3], f[4])
    values = [
        ("navigation.magneticDeviation", deviation),
        ("navigation.magneticVariation", variation),
    ]
    if compass is not None:
        magnetic = compass + (deviation or 0.0)
        values.append(("navigation.headingMagnetic", magnetic % math.tau))
        if deviation is not None:
            values.append(("navigation.headingCompass", compass))
        if variation is not None:
            values.append(("navigation.headingTrue", (magnetic + variation) % math.tau))
    return values


def _vhw(f: Fields) -> Values:
    return (
        ("navigation.headingTrue", number(f[0], DEGREE)),
        ("navigation.headingMagnetic", number(f[2], DEGREE)),
        ("navigation.speedThroughWater", either(f[4], KNOT, f[6], KM_PER_HOUR)),
    )


def _mwv(f: Fields) -> Values:
    if not (f[0] or f[2]):
        return ()
    angle_path, speed_path = _WINDS[f[1]]
    degrees = number(f[0])
    return (
        (angle_path, degrees and (degrees - 360 if degrees > 180 else degrees) * DEGREE),
        (speed_path, number(f[2], _SPEED_UNITS[f[3]]) if f[2] else None),
    )


def _vwr(f: Fields) -> Values:
    speed = number(f[2], KNOT) if f[2] else either(f[4], 1.0, f[6], KM_PER_HOUR)
    angle_path, speed_path = _WINDS[b"R"]
    return (angle_path, sided(f[0], f[1], DEGREE, b"R", b"L")), (speed_path, speed)


def _vwt(f: Fields) -> Values:
    speed = number(f[4]) if f[4] else either(f[2], KNOT, f[6], KM_PER_HOUR)
    angle_path, speed_path = _WINDS[b"T"]
    return (angle_path, sided(f[0], f[1], DEGREE, b"R", b"L")), (speed_path, speed)


def _mwd(f: Fields) -> Values:
    if not (f[0] or f[2]):
        return ()
    return (
        ("environment.wind.directionTrue", number(f[0], DEGREE)),
        ("environment.wind.directionMagnetic", number(f[2], DEGREE)),
        ("environment.wind.speedTrue", either(f[6], 1.0, f[4], KNOT)),
    )


def _depth(path: str) -> Sentence:
    def read(f: Fields) -> Values:
        return [(path, number(f[2]) if f[2] else either(f[0], FOOT, f[4], 6 * FOOT))]

    return Sentence(4, read)


def _mda(f: Fields) -> Values:
    return (
        ("environment.outside.pressure", either(f[2], 1e5, f[0], _INCH_OF_MERCURY)),
        ("environment.outside.temperature", kelvin(f[4])),
        ("environment.water.temperature", kelvin(f[6])),
        ("environment.outside.humidity", number(f[8], 0.01)),
        ("environment.outside.dewPointTemperature", kelvin(f[10])),
        ("environment.wind.directionTrue", number(f[12], DEGREE)),
        ("environment.wind.directionMagnetic", number(f[14], DEGREE)),
        ("environment.wind.speedOverGround", either(f[18], 1.0, f[16], KNOT)),
    )


def _rpm(f: Fields) -> Values:
    name = f"{'shaft' if f[0] == b'S' else 'engine'}_{int(f[1] or 0)}"
    return [(f"propulsion.{name}.revolutions", number(f[2], 1 / 60))]


def _vdr(f: Fields) -> Values:
    parts = {
        "setTrue": number(f[0], DEGREE),
        "setMagnetic": number(f[2], DEGREE),
        "drift": number(f[4], KNOT),
    }
    return [("environment.current", paths.composite(parts))]


def _pnkep(f: Fields) -> Values:
    if f[0] == b"01":
        return [("performance.targetSpeed", either(f[1], KNOT, f[3], KM_PER_HOUR))]
    path = {b"02": "performance.tackMagnetic", b"03": "performance.targetAngle"}.get(f[0])
    return [(path, number(f[1], DEGREE))] if path else ()


SENTENCES: dict[bytes, Sentence] = {
    b"RMC": Sentence(11, _rmc, (1,), _rmc_clock),
    b"ZDA": Sentence(5, _zda, (), _zda_clock),
    b"GGA": Sentence(14, _gga, (), lambda f: _moment(f[0], None, f[5] not in (b"0", b""))),
    b"GNS": Sentence(12, _gns, (), lambda f: _moment(f[0], None, bool(f[5].strip(b"N")))),
    b"GLL": Sentence(
        4,
        lambda f: [("navigation.position", position(f, 0))],
        (5,),
        lambda f: _moment(f[4], None, f[5] != b"V"),
    ),
    b"GSA": Sentence(17, _scaled(("navigation.gnss.positionDilution", 14, 1.0))),
    b"VTG": Sentence(8, _vtg),
    b"HDG": Sentence(5, _hdg),
    b"HDM": Sentence(2, _scaled(("navigation.headingMagnetic", 0, DEGREE))),
    b"HDT": Sentence(2, _scaled(("navigation.headingTrue", 0, DEGREE))),
    b"THS": Sentence(2, _scaled(("navigation.headingTrue", 0, DEGREE)), (1,)),
    b"ROT": Sentence(2, _scaled(("navigation.rateOfTurn", 0, DEGREE / 60)), (1,)),
    b"RSA": Sentence(2, _scaled(("steering.rudderAngle", 0, DEGREE)), (1,)),
    b"VHW": Sentence(6, _vhw),
    b"VLW": Sentence(
        4, _scaled(("navigation.log", 0, NAUTICAL_MILE), ("navigation.trip.log", 2, NAUTICAL_MILE))
    ),
    b"VPW": Sentence(
        4, lambda f: [("performance.velocityMadeGood", either(f[2], 1.0, f[0], KNOT))]
    ),
    b"VDR": Sentence(6, _vdr),
    b"MWV": Sentence(4, _mwv, (4,)),
    b"VWR": Sentence(8, _vwr),
    b"VWT": Sentence(8, _vwt),
    b"MWD": Sentence(8, _mwd),
    b"DBT": _depth("environment.depth.belowTransducer"),
    b"DBK": _depth("environment.depth.belowKeel"),
    b"DBS": _depth("environment.depth.belowSurface"),
    b"DPT": Sentence(2, lambda f: paths.depths(number(f[0]), number(f[1]))),
    b"MTW": Sentence(2, lambda f: [("environment.water.temperature", kelvin(f[0], f[1]))]),
    b"MTA": Sentence(2, lambda f: [("environment.outside.temperature", kelvin(f[0], f[1]))]),
    b"MDA": Sentence(20, _mda),
    b"RPM": Sentence(5, _rpm, (4,)),
    b"XDR": Sentence(4, read_xdr),
    b"PNKEP": Sentence(2, _pnkep),
    **route_sentences.SENTENCES,
}
