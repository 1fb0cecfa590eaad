import asyncio
import base64
import termios
from contextlib import asynccontextmanager

import pytest
from collecting import collecting, in_event_loop, terminal
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from servers import free_port

from upriver.model.errors import UpriverError

EXAMPLE = base64.b64decode("AQAEyOwAAgABjnA=")
ENGINE = {"slave": 1, "function": 4, "address": 51436, "count": 2, "interval": "10ms"}
MUTE_SLAVE = 9


def device():
    blocks = (
        [SimData(0, values=[True, False, True] + [False] * 13, datatype=DataType.BITS)],
        [SimData(0, values=[False, True] * 8, datatype=DataType.BITS)],
        [SimData(0, values=list(range(125)), datatype=DataType.REGISTERS)],
        [SimData(51436, values=[1, 36464], datatype=DataType.REGISTERS)],
    )
    return SimDevice(1, blocks)


@asynccontextmanager
async def serving(server):
    await server.serve_forever(background=True)
    try:
        yield server
    finally:
        await server.shutdown()


@asynccontextmanager
async def over_tcp(*groups, **keys):
    def mute(sending, packet):
        return b"" if sending and packet[6] == MUTE_SLAVE else packet

    port = free_port()
    server = ModbusTcpServer(device(), address=("127.0.0.1", port), trace_packet=mute)
    async with (
        serving(server),
        collecting(f"modbus+tcp://127.0.0.1:{port}", groups=groups, **keys) as sink,
    ):
        yield sink, server


@pytest.mark.parametrize(
    ("function", "address", "count", "expected"),
    [
        (4, 51436, 2, EXAMPLE),
        (1, 0, 3, bytes.fromhex("01 0001 0000 0003 ff00 0000 ff00")),
        (2, 1, 9, bytes.fromhex("01 0002 0001 0009" + "ff00 0000" * 4 + "ff00")),
        (3, 0, 125, bytes.fromhex("01 0003 0000 007d" + "".join(f"{n:04x}" for n in range(125)))),
    ],
    ids=["input registers", "coils", "discrete inputs", "holding registers"],
)
@in_event_loop
async def test_each_read_is_one_message(function, address, count, expected):
    group = ENGINE | {"function": function, "address": address, "count": count}
    async with over_tcp(group) as (sink, _):
        assert set(await sink.received(3)) == {expected}


@in_event_loop
async def test_each_group_has_its_own_interval():
    async with over_tcp(ENGINE, ENGINE | {"count": 1, "interval": "1h"}) as (sink, _):
        messages = await sink.received(10)
    assert messages.count(EXAMPLE) == len(messages) - 1


@in_event_loop
async def test_failing_groups_are_reported_once_and_the_others_go_on(caplog):
    # More unanswered reads in a row than pymodbus would put up with.
    mute = [ENGINE | {"slave": MUTE_SLAVE, "function": function} for function in (1, 2, 3, 4)]
    mute += [group | {"address": 0} for group in mute]
    async with over_tcp(*mute, ENGINE | {"address": 7}, ENGINE, timeout="100ms") as (sink, _):
        await sink.until(lambda: caplog.text.count(": no answer") >= len(mute))
        assert set(await sink.received(len(sink.messages) + 2)) == {EXAMPLE}
        assert "address 7: refused with exception code 2 (it lacks some of" in sink.warning
        assert sink.warning.count("no answer") == len(mute)
    assert sink.warning is None
    assert caplog.text.count("slave 1, function 4, address 7: refused with exception code 2") == 1
    assert not [record for record in caplog.records if record.name.startswith("pymodbus")]


@in_event_loop
async def test_a_connection_on_which_no_read_succeeds_is_ended():
    async with over_tcp(ENGINE | {"slave": MUTE_SLAVE}, timeout="200ms", silence="1ms") as (
        sink,
        _,
    ):
        with pytest.raises(UpriverError, match=r"succeeded for 1ms \(slave 9.*no answer"):
            await sink.task


@in_event_loop
async def test_a_server_that_is_gone_ends_the_run():
    async with over_tcp(ENGINE, timeout="300ms") as (sink, server):
        await sink.received(1)
        await server.shutdown()
        with pytest.raises(UpriverError, match="was closed"):
            await sink.task
    async with collecting(f"modbus+tcp://127.0.0.1:{free_port()}", groups=[ENGINE]) as sink:
        with pytest.raises(UpriverError, match=r"cannot connect.*Connection refused"):
            await sink.task


@in_event_loop
async def test_a_port_that_cannot_be_opened_says_why(tmp_path):
    async with collecting(f"modbus+rtu://{tmp_path}/ttyUSB0", groups=[ENGINE]) as sink:
        with pytest.raises(UpriverError, match="No such file"):
            await sink.task


@in_event_loop
async def test_a_port_that_refuses_its_settings_says_so(monkeypatch):
    def refuse(*_):
        raise termios.error(22, "Invalid argument")

    with terminal() as (_, port):
        monkeypatch.setattr(termios, "tcsetattr", refuse)
        for url, keys in (("modbus+rtu", {"groups": [ENGINE]}), ("serial", {})):
            async with collecting(f"{url}://{port}", **keys) as sink:
                with pytest.raises(UpriverError, match="does not take that `baud_rate`"):
                    await sink.task


def test_an_entry_that_no_group_reads_is_warned_of(workspace):
    (workspace.path / "upriver.toml").write_text(
        """[collect.engine]
        groups = [{ slave = 1, function = 3, address = 0, count = 2 },
                  { slave = 1, function = 3, address = 2, count = 2 }]"""
    )
    entries = [
        {"path": "read", "expression": "registers[2] + registers[3]"},
        {"path": "split", "expression": "registers[1] + registers[2]"},
        {"path": "beyond", "expression": "registers[40001]"},
        {"path": "coil", "expression": "coils[0]"},
        {"path": "other", "expression": "registers[0]", "slave": 2},
    ]
    rule = {"kind": "decode", "collector": "engine", "registers": entries}
    warned = [text.split("all that ")[1].split()[0] for text in workspace.add_rules(rule).warnings]
    assert warned == ["split", "beyond", "coil", "other"]


@in_event_loop
async def test_rtu_gives_the_same_messages():
    loop = asyncio.get_running_loop()
    with terminal() as (one, server_port), terminal() as (other, port):
        loop.add_reader(one, lambda: other.write(one.read(1024)))
        loop.add_reader(other, lambda: one.write(other.read(1024)))
        # A pseudo-terminal has no parity.
        async with (
            serving(ModbusSerialServer(device(), port=server_port)),
            collecting(f"modbus+rtu://{port}", groups=[ENGINE], parity="none") as sink,
        ):
            assert set(await sink.received(3)) == {EXAMPLE}
        loop.remove_reader(one)
        loop.remove_reader(other)
