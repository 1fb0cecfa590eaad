"""PGNs that the real logs do not cover, packed from canboat's field layouts."""

import math
import struct

import pytest
from decode.messages.support import close, from_file, live

from upriver.model.errors import InputError

AC = {"voltage": 230, "current": 5, "frequency": 50, "breakerSize": 16, "realPower": 1000, "reactivePower": 100, "powerFactor": 0.95}  # fmt: skip


def plain(pgn, layout, *fields):
    payload = struct.pack("<" + layout, *fields)
    return f"2011-11-24-22:42:04.388,2,{pgn},7,255,{len(payload)},{payload.hex(',')}"


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (plain(127488, "BHHbH", 1, 7200, 500, 127, 0xFFFF), {"propulsion.starboard.revolutions": 30, "propulsion.starboard.boostPressure": 50_000}),
        (plain(127489, "BHHHhhIHHBHHbb", 0, 3000, 3500, 0xFFFF, 1410, 36, 7200, 0xFFFF, 0xFFFF, 255, 0xFFFF, 0xFFFF, 40, 127), {"propulsion.port.oilPressure": 300_000, "propulsion.port.oilTemperature": 350, "propulsion.port.alternatorVoltage": 14.1, "propulsion.port.fuel.rate": 1e-6, "propulsion.port.runTime": 7200, "propulsion.port.engineLoad": 0.4}),
        (plain(127505, "BhIB", 0x12, 12_500, 2000, 255), {"tanks.freshWater.2.currentLevel": 0.5, "tanks.freshWater.2.capacity": 0.2}),
        (plain(130306, "BHHBH", 0, 500, 50_000, 0xFA, 0xFFFF), {"environment.wind.angleApparent": 5 - math.tau, "environment.wind.speedApparent": 5}),
        (plain(130306, "BHHBH", 0, 500, 50_000, 0xF8, 0xFFFF), {"environment.wind.directionTrue": 5, "environment.wind.speedOverGround": 5}),
        (plain(130312, "BBBHHB", 0, 0, 3, 30_000, 0xFFFF, 255), {"environment.inside.engineRoom.temperature": 300}),
        (plain(130312, "BBBHHB", 0, 2, 3, 30_000, 0xFFFF, 255), {"environment.inside.engineRoom.temperature": 300}),
        (plain(130312, "BBBHHB", 0, 2, 2, 30_000, 0xFFFF, 255), {"environment.inside.2.temperature": 300}),
        (plain(130306, "BHHBH", 0, 500, 50_000, 0xFB, 0xFFFF), {"environment.wind.angleTrueWater": 5 - math.tau, "environment.wind.speedTrue": 5}),
        (plain(127501, "BB6s", 2, 0b11_10_01_00, b"\xff" * 6), {f"electrical.switches.bank.2.{end}": n for end, n in {"1.state": 0, "1.order": 1, "2.state": 1, "2.order": 2}.items()}),
        (plain(127503, "BBBHHHHIIb", 1, 1, 0xFD, 23_000, 50, 5000, 160, 1000, 100, 95), {f"electrical.ac.1.B.{end}": n for end, n in (AC | {"acceptability": "Good"}).items()}),
        (plain(127504, "BBBHHHHIIb", 1, 1, 0xE0, 23_000, 50, 5000, 160, 1000, 100, 95), {f"electrical.inverters.1.A.{end}": n for end, n in (AC | {"waveform": "Sine wave"}).items()}),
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


def test_true_wind_and_a_second_sea_temperature_have_the_schemas_paths(data):
    log = (data / "faults/clients/n2k_true_wind_and_sea_temperature.raw").read_bytes()
    assert close(
        from_file("nmea2000", log).values,
        {
            "environment.wind.angleTrueWater": 1,
            "environment.wind.speedTrue": 10.94,
            "environment.water.temperature": 305.06,
        },
    )


def test_what_one_sender_reports_twice_on_a_path_is_kept_apart(workspace, write):
    lines = [plain(130312, "BBBHHB", 0, n, 0, 29_000 + n, 0xFFFF, 255) for n in (0, 1)]
    lines += [plain(130306, "BHHBH", 0, 100 * n, 0, 0xF8 + n, 0xFFFF) for n in (3, 4)]
    workspace.ingest(write("\n".join(lines) + "\n", "bus.raw"), "boat")
    found = workspace.query("boat", "*.temperature", "*.speedTrue").select("source", "value")
    assert set(found.rows()) == {("7", 290), ("7.1", 290.01), ("7.boat", 3), ("7", 4)}


def test_engine_alarms_are_raised_and_cleared():
    unknown = (0xFFFF, 0xFFFF, 0xFFFF, 0x7FFF, 0x7FFF, 0xFFFFFFFF, 0xFFFF, 0xFFFF, 255)
    line = plain(127489, "BHHHhhIHHBHHbb", 1, *unknown, 0b100, 0b1000_0000, 127, 127)
    found = from_file("nmea2000", f"{line}\n".encode()).values
    states = {p.removeprefix("notifications.propulsion.starboard."): v["state"] for p, v in found.items()}  # fmt: skip
    assert {name for name in states if states[name] == "alarm"} == {"lowOilPressure", "shuttingDown"}  # fmt: skip
    assert [*states.values()].count("normal") == 22


def test_a_route_is_on_the_course_that_its_sender_steers():
    points = [(n, 3, 1, name, n * 10**8, 5 * 10**7) for n, name in enumerate((b"A", b"B", b"C"), 1)]
    route = plain(129285, "HHHHBBB4sB" + "HBBcii" * 3, 0, 3, 1, 1, 0xE0, 6, 1, b"Home", 255, *sum(points, ()))  # fmt: skip
    leg = plain(129284, "BIB28s", 0, 100_000, 0b0100_0000, b"\xff" * 28)
    decoded = from_file("nmea2000", f"{route}\n{leg}\n{route}\n".encode())
    found = {row.channel: row.value for row in decoded.rows if row.position == 3}
    expected = {
        "activeRoute.name": "Home",
        "previousPoint.name": "A",
        "previousPoint.position": {"latitude": 10, "longitude": 5},
        "nextPoint.name": "B",
        "followingPoint.name": "C",
        "followingPoint.position": {"latitude": 30, "longitude": 5},
    }
    assert found == {f"navigation.courseRhumbline.{end}": v for end, v in expected.items()}
    assert [*decoded.rejects] == ["a route before its sender's first PGN 129284"]
