"""PGNs that the real logs do not cover, packed from canboat's field layouts."""

import math
import struct

import pytest
from decode.messages.support import close, from_file, live

from upriver.model.errors import InputError


def plain(pgn, layout, *fields):
    payload = struct.pack("<" + layout, *fields)
    return f"2011-11-24-22:42:04.388,2,{pgn},7,255,{len(payload)},{payload.hex(',')}"


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (plain(127488, "BHHbH", 1, 7200, 500, 127, 0xFFFF), {"propulsion.starboard.revolutions": 30, "propulsion.starboard.boostPressure": 50_000}),
        (plain(127489, "BHHHhhIHHBHHbb", 0, 3000, 3500, 0xFFFF, 1410, 36, 7200, 0xFFFF, 0xFFFF, 255, 0, 0, 40, 127), {"propulsion.port.oilPressure": 300_000, "propulsion.port.oilTemperature": 350, "propulsion.port.alternatorVoltage": 14.1, "propulsion.port.fuel.rate": 1e-6, "propulsion.port.runTime": 7200, "propulsion.port.engineLoad": 0.4}),
        (plain(127505, "BhIB", 0x12, 12_500, 2000, 255), {"tanks.freshWater.2.currentLevel": 0.5, "tanks.freshWater.2.capacity": 0.2}),
        (plain(130306, "BHHBH", 0, 500, 50_000, 0xFA, 0xFFFF), {"environment.wind.angleApparent": 5 - math.tau, "environment.wind.speedApparent": 5}),
        (plain(130306, "BHHBH", 0, 500, 50_000, 0xF8, 0xFFFF), {"environment.wind.directionTrue": 5, "environment.wind.speedOverGround": 5}),
        (plain(130312, "BBBHHB", 0, 0, 3, 30_000, 0xFFFF, 255), {"environment.inside.engineRoom.temperature": 300}),
        (plain(130312, "BBBHHB", 0, 2, 3, 30_000, 0xFFFF, 255), {"environment.inside.engineRoom.2.temperature": 300}),
        (plain(130313, "BBBhhB", 0, 0, 1, 12_500, 0x7FFF, 255), {"environment.outside.humidity": 0.5}),
        (plain(127257, "BhhhB", 0, 0x7FFF, 100, -200, 255), {"navigation.attitude": {"roll": -0.02, "pitch": 0.01}}),
    ],
)  # fmt: skip
def test_values(line, values):
    decoded = live("nmea2000", [line])
    assert close(decoded.values, values), decoded.values
    assert set(decoded.times) == {"2011-11-24T22:42:04.388Z"}


def test_the_plain_form_may_hold_frames():
    frames = ["200effffffffffff", "2101210a014f3801", "2200ffffffffffff"]
    log = "\n".join(plain(128275, "8s", bytes.fromhex(frame)) for frame in frames)
    assert from_file("nmea2000", log).values == {
        "navigation.log": 17441025,
        "navigation.trip.log": 79951,
    }


def test_a_gateway_log_needs_its_first_day():
    log = "23:59:59.900 R 09F11213 00 16 3A FF 7F FF 7F FD\n00:00:00.000 R 09F11213 00 16 3A FF 7F FF 7F FD\n"
    with pytest.raises(InputError, match="`start`"):
        from_file("nmea2000", log)
    assert from_file("nmea2000", log, start_date="2020-12-31").times == [
        "2020-12-31T23:59:59.900Z",
        "2021-01-01T00:00:00Z",
    ]
