"""A computer without a battery clock, with a GPS receiver and a thermometer on real sockets."""

import json
import shlex
import socket
import struct
from contextlib import asynccontextmanager

import pytest
from collecting import in_event_loop
from gateway import gateway, rmc
from helpers import column
from servers import free_port

from upriver.engine.ticks.clock_problems import clock_problems
from upriver.features.marine.decode.nmea2000 import Nmea2000
from upriver.features.marine.decode.signalk import SignalK
from upriver.model import computer_clock
from upriver.model.times import DAY, HOUR, SECOND, format_time, parse_time
from upriver.workspace import engine_of

WEEK = 7 * DAY


class Boat:
    def __init__(self, workspace, computer):
        self.workspace, self.computer, self.measured = workspace, computer, []

    @asynccontextmanager
    async def running(self):
        self.ports = {name: free_port(socket.SOCK_DGRAM) for name in ("gps", "cabin")}
        settings = "".join(
            f'[collect.{name}]\nurl = "udp://127.0.0.1:{port}"\ndevice = "{name}"\n'
            + 'format = "nmea0183"\n' * (name == "gps")
            for name, port in self.ports.items()
        )
        async with gateway(self.workspace, settings) as self.gateway:
            await self.gateway.at_rest()
            self.sent = 0
            yield
            await self.gateway.at_rest()

    async def send(self, name, message):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(message, ("127.0.0.1", self.ports[name]))
        self.sent += 1
        await self.gateway.stored(self.sent)

    async def measure(self):
        self.computer.wait("1m")
        self.measured.append(self.computer.true)
        await self.send("cabin", b"temp=%d" % len(self.measured))

    async def fixes(self, count, ahead=0, *, pace=1, status="A"):
        start = self.computer.true + ahead
        for n in range(count):
            await self.send("gps", rmc(start + n * pace * SECOND, status))
            self.computer.wait("1s")
        await self.gateway.at_rest()

    def errors(self, **options):
        """By how many seconds each of the thermometer's readings is misdated."""
        frame = self.workspace.query("cabin", "temp", **options).sort("value")
        pairs = zip(frame["time"].to_physical(), self.measured, strict=False)
        return [round((time - true) / SECOND) for time, true in pairs]

    def problems(self):
        with engine_of(self.workspace).snapshot() as snapshot:
            return [*clock_problems(snapshot)]

    async def first_boot(self):
        async with self.running():
            await self.measure()


@pytest.fixture
def boat(workspace, computer):
    return Boat(workspace, computer)


@pytest.mark.parametrize("clock", ["1970", "resumed"])
@in_event_loop
async def test_gps_dates_the_whole_boot_and_every_collector(boat, computer, workspace, cli, clock):
    await boat.first_boot()
    computer.reboot("3d", clock=clock)
    async with boat.running():
        await boat.measure()
    async with boat.running():  # The service starts again within the boot.
        await boat.measure()
        assert [p.code for p in boat.problems()] == ["behind"] * (clock == "1970")
        await boat.fixes(6)
        await boat.measure()
        assert computer_clock.now() == computer.true
    assert (boat.errors(), boat.problems()) == ([0, 0, 0, 0], [])
    fixes = workspace.query("gps", "navigation.datetime")
    assert [f"{time:%H:%M:%S}" for time in fixes["time"]] == [text[11:19] for text in fixes["text"]]

    [trace] = workspace.trace("cabin", "temp", format_time(boat.measured[1]))
    [delivery] = trace.deliveries
    assert (delivery.corrected_arrival, delivery.raw) == (trace.time, "temp=2")
    assert delivery.arrival == format_time(boat.measured[1] + computer.error)
    assert "behind: GPS fixes" in delivery.rules[0]["rule"]["reason"]
    assert "clock    arrival" in cli("trace", "cabin", "temp", trace.time).out
    assert workspace.verify(rebuild=True).problems == []


@in_event_loop
async def test_a_correction_is_undone_and_stays_so(boat, computer, workspace):
    computer.reboot(clock="1970")
    async with boat.running():
        await boat.measure()
        await boat.fixes(6)
        [commit] = [entry["commit"] for entry in workspace.log() if entry["action"] == "clock"]
        wrong = round(computer.error / SECOND)
        assert (boat.errors(), boat.errors(as_of=commit - 1)) == ([0], [wrong])
        workspace.undo(commit)
        await boat.fixes(12)
    async with boat.running():
        await boat.fixes(20)
    assert boat.errors() == [wrong]


@pytest.mark.parametrize(
    ("clock", "count", "ahead", "options"),
    [
        ("right", 1, 3 * DAY, {}),
        ("right", 8, -1024 * WEEK, {}),
        ("right", 8, 1024 * WEEK, {}),
        ("right", 8, -DAY, {}),
        ("right", 8, DAY, {"pace": 3}),
        ("right", 8, DAY, {"pace": 0}),
        ("right", 8, DAY, {"status": "V"}),
        ("1970", 8, -1024 * WEEK, {}),
        ("1970", 8, -30 * DAY, {}),
    ],
    ids=["one", "rollover", "forward", "replay", "fast", "frozen", "void", "1970 rollover", "1970 replay"],
)  # fmt: skip
@in_event_loop
async def test_false_fixes_move_nothing(boat, computer, workspace, clock, count, ahead, options):
    await boat.first_boot()
    computer.reboot("1d", clock=clock)
    async with boat.running():
        await boat.measure()
        await boat.fixes(count, ahead, **options)
    assert boat.errors() == [0, round(computer.error / SECOND)]
    assert workspace.rules().is_empty()


@in_event_loop
async def test_a_clock_ahead_of_gps_is_reported_unless_it_is_known_to_be_right(boat, computer):
    async with boat.running():
        await boat.fixes(6, -1024 * WEEK)
        assert boat.problems() == []
        await boat.fixes(6, -2 * HOUR)
        assert "2 hours ahead of GPS" in boat.problems()[0].cause
        assert "system_clock:ahead" in [problem.id for problem in boat.workspace.problems()]
        await boat.fixes(6)
        await boat.fixes(8, -2 * HOUR)
        assert boat.problems() == []
        computer.wait("1h")
        computer.has_time_server = True
        await boat.fixes(6, -2 * HOUR)
    assert boat.problems() == [] and boat.workspace.rules().is_empty()


@in_event_loop
async def test_a_burst_of_false_fixes_gives_way_to_more_true_ones(boat, computer):
    async with boat.running():
        await boat.measure()
        await boat.fixes(5, HOUR)
        await boat.fixes(8)
        await boat.measure()
        await boat.fixes(6, HOUR)
    assert boat.errors() == [0, 0]


@in_event_loop
async def test_a_time_server_after_gps_ends_the_correction(boat, computer, workspace):
    computer.reboot(clock="1970")
    async with boat.running():
        await boat.fixes(6)
        await boat.measure()
        computer.wait("5s")
        await boat.gateway.at_rest()
        computer.set()
        computer.has_time_server = True
        await boat.measure()
        assert boat.errors() == [0, 0]  # It was never wrong, not even for a tick.
    assert (boat.problems(), workspace.verify(rebuild=True).problems) == ([], [])


@in_event_loop
async def test_drift_moves_only_what_comes_after_it(boat, computer):
    async with boat.running():
        await boat.fixes(6)
        await boat.measure()
        computer.wait("3d")
        computer.error -= 12 * SECOND  # The uptime has lost as much.
        computer._booted += 12 * SECOND
        await boat.fixes(6)
        await boat.measure()
    assert (boat.errors(), boat.problems()) == ([0, 0], [])


@pytest.mark.parametrize("clock", ["1970", "resumed"])
@pytest.mark.parametrize("is_serving", [True, False])
@in_event_loop
async def test_a_step_forward_corrects_a_clock_that_was_in_doubt(boat, computer, clock, is_serving):
    await boat.first_boot()
    computer.reboot("2h", clock=clock)
    async with boat.running():
        await boat.measure()
        computer.wait("1s")
        await boat.gateway.at_rest()
        if is_serving:
            computer.set()
            await boat.measure()
    computer.set()
    async with boat.running():
        await boat.measure()
    assert (set(boat.errors()), boat.problems()) == ({0}, [])


@in_event_loop
async def test_a_paused_machine_keeps_its_readings(boat, computer):
    await boat.first_boot()
    computer.reboot("30s")
    computer.has_time_server = True
    async with boat.running():
        await boat.measure()
        computer.wait("8h")
        computer._booted += 8 * HOUR
        await boat.measure()
    assert (boat.errors(), boat.problems()) == ([0, 0, 0], [])


@in_event_loop
async def test_a_step_without_evidence_is_reported_with_its_remedy(boat, computer, cli):
    computer.error = -DAY
    async with boat.running():
        await boat.measure()
        computer.wait("1s")
        await boat.gateway.at_rest()
        computer.set()
        await boat.measure()
    [problem] = boat.problems()
    assert (boat.errors(), problem.code) == ([-86400, 0], "misdated")
    assert "set forward by 24 hours" in problem.cause
    cli(*shlex.split(problem.command)[1:])
    assert (boat.errors(), boat.problems()) == ([0, 0], [])


@in_event_loop
async def test_a_boot_that_was_never_put_right_is_reported(boat, computer):
    await boat.first_boot()
    computer.reboot("1h", clock="1970")
    assert "has not been set" in boat.problems()[0].cause  # also without a service
    assert "system_clock:behind" in [problem.id for problem in boat.workspace.problems()]
    async with boat.running():
        await boat.measure()
    computer.reboot("1h")
    async with boat.running():
        await boat.measure()
    assert [problem.code for problem in boat.problems()] == ["misdated"]
    computer.wait("8d")
    assert boat.problems() == []


@pytest.mark.parametrize("clock", ["1970", "resumed"])
@in_event_loop
async def test_as_of_a_time_never_shows_what_came_later(boat, computer, workspace, caplog, clock):
    await boat.first_boot()
    computer.reboot("3d", clock=clock)
    while_down = format_time(computer.true - DAY)
    async with boat.running():
        await boat.measure()
        await boat.fixes(6)
        computer.wait("1m")
        corrected = format_time(computer.true)
        await boat.measure()
    computer.wait("1m")
    assert column(workspace, "cabin", "temp", as_of=while_down) == [1]
    assert column(workspace, "cabin", "temp", as_of=corrected) == [1, 2]
    assert ("clock was wrong" in caplog.text) == (clock == "1970")
    dates = [entry["time"] for entry in workspace.log()][:-1]
    assert all(while_down < date <= format_time(computer.true) for date in dates)


def test_the_time_on_an_nmea_2000_bus():
    def system_time(source, day):
        data = struct.pack("<BBHI", 1, 0xF0 | source, day, 36_000 * 10**4)
        return b"2026-06-01T00:00:00.000Z,3,126992,7,255,8," + data.hex(",").encode()

    messages = [b"noise", system_time(0, 20_000), system_time(5, 20_000), system_time(0, 0xFFFF)]
    assert [*Nmea2000.gps_times(messages)] == [(1, 20_000 * DAY + 10 * HOUR), (3, None)]


def test_the_real_clocks_agree_with_themselves():
    first, second = computer_clock.read(), computer_clock.read()
    assert second.has_setting(first.boot, first.booted) and second.uptime > first.uptime

    class Faked(computer_clock.ComputerClock):
        def wall(self):
            return 0

    assert not Faked().is_synchronised()


@in_event_loop
async def test_a_file_that_is_dated_by_its_arrival_follows_the_clock_of_each_boot(computer, workspace):  # fmt: skip
    (workspace.path / "in").mkdir()
    log, written = workspace.path / "in/soil.lp", []
    settings = '[collect.drop]\nurl = "folder://in"\ndevice = "d"\nformat = "lineprotocol"\nsettle = "0.01s"\n'  # fmt: skip
    for number in (1, 2):  # Both boots show the same times.
        computer.reboot("1d", clock="1970")
        async with gateway(workspace, settings) as running:
            await running.at_rest()
            computer.wait("1m")
            with log.open("a") as file:
                file.write(f"soil wet={number}\n")
            written.append(computer.true)
            while not running.service.components["drop"].messages:
                await running.at_rest()
            await running.at_rest()
            computer.wait("1m")
            computer.set()
            await running.at_rest()
    assert workspace.query("soil", "wet")["time"].to_physical().to_list() == written
    [trace] = workspace.trace("soil", "wet", format_time(written[0]))
    assert trace.deliveries[0].corrected_arrival == trace.time
    assert workspace.verify(rebuild=True).problems == []


def test_signal_k_tells_gps_time_only_from_an_instrument():
    def delta(source, value="2026-06-01T00:00:01.000Z", path="navigation.datetime"):
        return json.dumps({"updates": [source | {"values": [{"path": path, "value": value}]}]}).encode()  # fmt: skip

    messages = [
        delta({"$source": "gps.GP"}),
        delta({"source": {"label": "can0", "src": "160"}}),
        delta({"source": {"label": "GPS", "type": "nmea0183"}}, None),
        delta({"$source": "signalk-datetime"}),
        delta({"$source": "gps.GP"}, 5),
        delta({"$source": "gps.GP"}, path="navigation.datetime.other"),
    ]
    fix = parse_time("2026-06-01T00:00:01Z")
    assert [*SignalK.gps_times(messages)] == [(0, fix), (1, fix), (2, None)]
