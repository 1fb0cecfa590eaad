"""Simulated instruments that go on sending. What each sends depends only on the time."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from upriver.decode.checksums import checksum
from upriver.model import times
from upriver.model.errors import NotFoundError
from upriver.model.times import DAY, HOUR, MINUTE, SECOND
from upriver.workspace import Workspace

METER, STATION = "simulated_meter", "simulated_weather"
VESSEL = "vessels.urn:mrn:signalk:uuid:00000000-0000-4000-8000-000000000001"
URL = "simulated:"

_METRES_A_DEGREE, _KNOTS = 111_320, 3600 / 1852


class Instrument(NamedTuple):
    """A simulated device that sends lines at a fixed interval."""

    name: str
    format: str
    device: str
    interval: int
    history: int  # how far back a new demo starts
    lines_at: Callable[[int], list[str]]

    def messages(self, after: int, through: int) -> tuple[list[bytes], list[int]]:
        """Returns the messages that it sends in a period, and their times of arrival."""
        first = max(after, through - self.history) // self.interval + 1
        moments = range(first * self.interval, through + 1, self.interval)
        sent = [(line.encode(), moment) for moment in moments for line in self.lines_at(moment)]
        return [line for line, _ in sent], [moment for _, moment in sent]

    def last_reading_time(self, workspace: Workspace) -> int:
        """Returns the time of its latest stored reading, or 0 if there is none."""
        try:
            return int(workspace.series(self.device)["last"].to_physical().sort()[-1])
        except NotFoundError:
            return 0


def _wave(time: int, period: float, peak_at: float = 0) -> float:
    return math.cos(math.tau * (time - peak_at) / period)


def _meter(time: int) -> list[str]:
    rate = max(_wave(time, DAY, 12 * HOUR), 0) + Random(time).gauss(0, 0.002)
    return [f"{METER} rate={rate:.4f} {time}"]


def _station(time: int) -> list[str]:
    noise, front = Random(time).gauss, _wave(time, 4.3 * DAY)
    warmth = _wave(time, DAY, 14 * HOUR)
    fields = {
        "air_temp": 14 + 5 * warmth + 2 * front + noise(0, 0.1),
        "humidity": 68 - 17 * warmth - 8 * front + noise(0, 0.7),
        "pressure": 1012 + 9 * front + noise(0, 0.05),
        "wind_speed": abs(4.5 - 2 * front + 1.5 * warmth + noise(0, 0.6)),
        "wind_direction": (300 + 80 * _wave(time, 2.9 * DAY) + noise(0, 8)) % 360,
    }
    return [f"{STATION} {','.join(f'{k}={v:.1f}' for k, v in fields.items())} {time}"]


def _offset(time: int) -> tuple[float, float]:
    """Returns the vessel's position on a figure of eight, in metres east and north."""
    turn = math.tau * (time % (2 * HOUR)) / (2 * HOUR)
    return 3600 * math.sin(turn), 1300 * math.sin(2 * turn) + 500 * math.cos(turn)


def _vessel(time: int) -> list[str]:
    (east, north), (then_east, then_north) = _offset(time), _offset(time + SECOND)
    latitude = 58.2 + north / _METRES_A_DEGREE
    longitude = 11.1 + east / _METRES_A_DEGREE / math.cos(math.radians(latitude))
    knots = math.hypot(then_east - east, then_north - north) * _KNOTS
    course = math.degrees(math.atan2(then_east - east, then_north - north)) % 360
    depth = 42 - east / 150 + 4 * math.sin(north / 300) + Random(time).gauss(0, 0.15)
    clock = times.to_datetime(time)
    place = f"{_degrees(latitude, 2)},N,{_degrees(longitude, 3)},E"
    bodies = (
        f"GPRMC,{clock:%H%M%S},A,{place},{knots:.1f},{course:.1f},{clock:%d%m%y},,,A",
        f"SDDPT,{depth:.1f},",
    )
    return [*map(_sentence, bodies)]


def passage() -> str:
    """Returns a log of two hours under way, in which the sounder sometimes loses the bottom."""
    start = times.parse_time("2025-06-07T10:00Z")
    sent = [_vessel(time) for time in range(start, start + 2 * HOUR, 10 * SECOND)]
    for lines in sent[50::100]:
        lines[1] = _sentence("SDDPT,0.0,")
    return "".join(line for lines in sent for line in lines)


def _sentence(body: str) -> str:
    return f"${body}*{checksum(body.encode()):02X}\r\n"


def _degrees(angle: float, digits: int) -> str:
    whole, ten_thousandths = divmod(round(angle * 600_000), 600_000)
    return f"{whole:0{digits}}{ten_thousandths / 10_000:07.4f}"


INSTRUMENTS = (
    Instrument("meter", "lineprotocol", METER, 5 * MINUTE, 14 * DAY, _meter),
    Instrument("weather", "lineprotocol", STATION, MINUTE, 7 * DAY, _station),
    Instrument("boat", "nmea0183", VESSEL, 2 * SECOND, 100 * MINUTE, _vessel),
)
