"""Signal K's units, and the values that several formats build alike."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache

from upriver.decode.message_parts import Value, as_json
from upriver.decode.messages import MessageDecoder
from upriver.features.marine.decode.log_clock import assumed_pause
from upriver.model.commits import Json
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import ErrorDetails
from upriver.model.meaning import Kind, Traits
from upriver.model.readings import JSON_MARK, Track
from upriver.model.times import DAY

Values = Sequence[tuple[str, Value]]
"""Paths with their values. None stands for a field that was left empty, and gives no reading."""

Pairs = Sequence[tuple[Track, Value]]

DEGREE = math.pi / 180
NAUTICAL_MILE = 1852.0
KNOT = NAUTICAL_MILE / 3600
KM_PER_HOUR = 1 / 3.6
FOOT = 0.3048
ZERO_CELSIUS = 273.15

FIX_QUALITIES = dict(enumerate((
    "no GPS", "GNSS Fix", "DGNSS fix", "Precise GNSS", "RTK fixed integer", "RTK float",
    "Estimated (DR) mode", "Manual input", "Simulator mode",
)))  # fmt: skip

# Each is matched against the end of a path; the first that fits decides.
_UNITS = {
    "rad/s": r"rateOfTurn",
    "m3/s": r"fuel\.(rate|averageRate)",
    "m3": r"tanks\..*\.(capacity|currentVolume)|fuel\.used",
    "C": r"capacity\.(dischargeSinceFull|nominalCharge|remainingCharge)",
    "J": r"capacity\.(nominal|actual|remaining)",
    "ratio": r"\w*[hH]umidity|currentLevel|stateOf(Charge|Health)|engine(Load|Torque)|trimState"
    r"|salinity|chargeEfficiencyFactor|polarSpeedRatio|powerFactor",
    "rad": r"(heading|courseOverGround|bearing\w*|\w*[dD]irection|tack|set)(True|Magnetic|Compass)"
    r"|angle(Apparent|TrueWater|TrueGround)|\w+Angle|magnetic(Variation|Deviation)",
    "m/s": r"(speed|averageSpeed)(OverGround|ThroughWater|Apparent|True)|\w+Speed|gust|drift"
    r"|velocityMadeGood\w*",
    "K": r"\w*[tT]emperature",
    "Pa": r"\w*[pP]ressure",
    "Hz": r"revolutions|frequency",
    "V": r"\w*[vV]oltage",
    "A": r"electrical\..*\.(current|breakerSize)",
    "W": r"power|realPower|reactivePower",
    "s": r"\w+AgeOfService|differentialAge|runTime|timeRemaining|timeToGo|period",
    "m": r"depth\.\w+|log|distance|crossTrackError|\w*[aA]ltitude|geoidalSeparation|beam|airHeight"
    r"|from(Bow|Center)|\w*[hH]eight|water\.level",
}
_TRAITS = {
    Traits(is_direction=True, is_signed=True): (
        r"angle(Apparent|TrueWater|TrueGround)|windAngle(Apparent|True)|thrustAngle"
    ),
    Traits(is_direction=True, is_signed=False): (
        r"(heading|courseOverGround|bearing\w*|\w*[dD]irection|tack|set)(True|Magnetic|Compass)"
    ),
    Traits(Kind.COUNTER): r"log|runTime|fuel\.used|lifetime(Dis|Re)charge|yieldToday",
    Traits(Kind.STATE): r"state|mode",
}


@lru_cache(4096)
def unit_of(path: str) -> str | None:
    ending = path[-200:]
    fitting = (unit for unit, end in _UNITS.items() if re.search(rf"(?:^|\.)(?:{end})$", ending))
    return next(fitting, None)


@lru_cache(4096)
def traits_of(path: str) -> Traits | None:
    """Returns what Signal K's schema says that a path's values are."""
    fitting = (
        traits for traits, end in _TRAITS.items() if re.search(rf"\.(?:{end})$", path[-200:])
    )
    return next(fitting, None)


class PathDecoder(MessageDecoder):
    """A decoder whose channels are Signal K paths."""

    @classmethod
    def traits(cls, channel: str) -> Traits | None:
        return traits_of(channel)

    @classmethod
    def assumption(cls, state: Json | None, settings: FormatSettings) -> ErrorDetails | None:
        return assumed_pause(state["memory"], settings) if state else None


def on_tracks(device: str, source: str, values: Values) -> Pairs:
    """Pairs each value that is present with its track."""
    return [(Track(device, path, source), value) for path, value in values if value is not None]


def position(latitude: float | None, longitude: float | None) -> str | None:
    """Encodes a position, or returns None if a part is missing or out of range, as in AIS's 91°."""
    if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
        return None
    return f'{JSON_MARK}{{"latitude":{latitude!r},"longitude":{longitude!r}}}'


def signed(angle: float) -> float:
    """Converts an angle to the range from −π to π, in which port is negative."""
    return angle - math.tau if angle > math.pi else angle


def datetime_text(time: int) -> str:
    days, rest = divmod(time, DAY)
    seconds, milliseconds = divmod(rest // 10**6, 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
    return f"{_date_text(days)}T{clock}Z"


@lru_cache(64)
def _date_text(days: int) -> str:
    return str(date(1970, 1, 1) + timedelta(days))


def depths(below_transducer: float | None, offset: float | None) -> Values:
    """Returns the depths that a sounding and its transducer's offset give.

    A positive offset is from the surface to the transducer, a negative one on to the keel.
    """
    values = [("environment.depth.belowTransducer", below_transducer)]
    if below_transducer is not None and offset:
        gap, depth = (
            ("surfaceToTransducer", "belowSurface")
            if offset > 0
            else ("transducerToKeel", "belowKeel")
        )
        values += [
            (f"environment.depth.{gap}", abs(offset)),
            (f"environment.depth.{depth}", below_transducer + offset),
        ]
    return values


def composite(parts: Mapping[str, float | None]) -> str | None:
    """Encodes the parts that are known as an object, or returns None if none is."""
    known = {name: value for name, value in parts.items() if value is not None}
    return as_json(known) if known else None


@lru_cache(1024)
def alarm(is_raised: bool, message: str) -> str:
    """Encodes an instrument's alarm as the value of a notification."""
    state, method = ("alarm", ["visual", "sound"]) if is_raised else ("normal", [])
    return as_json({"state": state, "method": method, "message": message})
