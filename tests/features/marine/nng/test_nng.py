"""GOSK's messages over real NNG sockets."""

import asyncio
import base64
import json
from contextlib import closing

import pynng
import pytest
from collecting import collecting, in_event_loop
from feeds import lines, listener, rows
from helpers import at
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from servers import free_port, wait_for
from serving import connect, values

import upriver
from upriver.engine.feed import Feed
from upriver.model.times import parse_time
from upriver.store import Store

BOAT = "vessels.urn:mrn:imo:mmsi:234567890"
GPS = {"collector": "GPS", "timestamp": "2022-02-09T16:12:29.481162381Z", "uuid": "49175a7e-c4cb-455c-ae99-05eca8f7997d", "value": "JEdQR0xMLDM3MjMuMjQ3NSxOLDEyMTU4LjM0MTYsVywxNjEyMjkuNDg3LEEsQSo0MQ=="}  # fmt: skip
ENGINE = {"collector": "CAT 3512", "timestamp": "2022-02-09T12:03:57.431272983Z", "uuid": "c67ae38f-64c6-427d-a91d-282a25623cc2", "value": "AQAEyOwAAgABjnA="}  # fmt: skip
REGISTERS = {"kind": "decode", "collector": "CAT 3512", "registers": [{"path": "propulsion.0.fuel.used", "expression": "to_uint32(registers[51436], registers[51437]) / 1000"}]}  # fmt: skip


def in_both_dialects(message, kind):
    """Since 2022, GOSK drops a raw message that lacks these, or has anything but strings."""
    return message | {"connector": message["collector"], "type": kind}


def publisher(kind, port, catch_up=None):
    more = f'catch_up = "tcp://:{catch_up}"\n' if catch_up else ""
    return f'[publish.{kind}]\ntype = "nng"\nmessages = "{kind}"\nurl = "tcp://:{port}"\n{more}'


def subscriber(port, format, device=BOAT, more=""):
    keys = f'url = "nng+tcp://127.0.0.1:{port}"\nformat = "{format}"\ndevice = "{device}"'
    return f"[collect.bus]\n{keys}\n{more}\n"


def dialled(kind, port, **options):
    socket = kind(recv_timeout=15_000, reconnect_time_min=20, reconnect_time_max=20, **options)
    socket.dial(f"tcp://127.0.0.1:{port}", block=False)
    wait_for(lambda: socket.pipes, f"port {port}")
    return socket


def is_connected(workspace):
    return "state='waiting'" not in str(workspace.status().service)


def records(workspace):
    with closing(Store(workspace.path / "store")) as store, store.reading():
        found = Feed(store).messages(0, 10**6)
    return [(m.id, m.arrival, m.stream.collector, m.data) for m in found]


def test_the_documented_raw_messages_round_trip_in_either_dialect(serve, workspace, cli):
    bus, raw, mapped = free_port(), free_port(), free_port()
    later = {**ENGINE, "connector": "port", "type": "modbus", "uuid": ENGINE["uuid"][:-1] + "3"}
    del later["collector"]
    bad = [b"\xff{", json.dumps(GPS | {"uuid": "x"}).encode(), json.dumps(GPS | {"value": "é"}).encode(), json.dumps(GPS | {"timestamp": "9999-01-01"}).encode()]  # fmt: skip
    workspace.add_rules(REGISTERS | {"collector": None})
    settings = subscriber(bus, "nmea0183", more='formats = { "CAT 3512" = "modbus" }')
    with pynng.Pub0(listen=f"tcp://127.0.0.1:{bus}") as gosk:
        served = serve(workspace, settings + publisher("raw", raw) + publisher("mapped", mapped))
        with dialled(pynng.Sub0, raw, topics=b"") as raws, dialled(pynng.Sub0, mapped, topics=b"") as deltas:  # fmt: skip
            assert str(raws.pipes[0].remote_address) == f"127.0.0.1:{raw}"
            wait_for(lambda: is_connected(workspace), "connections")
            wait_for(lambda: gosk.pipes, "the subscriber")
            for message in (GPS, GPS, ENGINE):
                gosk.send(json.dumps(message).encode())
            assert [json.loads(raws.recv()) for _ in range(2)] == [in_both_dialects(GPS, "nmea0183"), in_both_dialects(ENGINE, "modbus")]  # fmt: skip
            found = [json.loads(deltas.recv())["updates"][0]["values"][0] for _ in range(2)]
            assert {v["path"]: v["uuid"] for v in found} == {"navigation.position": GPS["uuid"], "propulsion.0.fuel.used": ENGINE["uuid"]}  # fmt: skip
        for message in (*bad, json.dumps(later).encode()):
            gosk.send(message)
        wait_for(lambda: len(records(workspace)) == 7, "the rest")
        served.stop()
    assert [record[3] for record in records(workspace)[2:6]] == bad
    assert records(workspace)[6][:3] == (later["uuid"], parse_time(later["timestamp"]), "port")
    assert cli("raw", GPS["uuid"]).data == b"$GPGLL,3723.2475,N,12158.3416,W,161229.487,A,A*41"
    for uuid in (ENGINE["uuid"], later["uuid"]):
        assert [t["values"][0]["value"] for t in cli("trace", uuid, "--json").json] == [102]


@in_event_loop
async def test_broadcasts_that_find_no_room_are_counted(monkeypatch):
    monkeypatch.setattr("upriver.features.marine.nng.collector._BACKLOG", 1)
    with pynng.Pub0(listen=f"tcp://127.0.0.1:{(port := free_port())}") as gosk:
        async with collecting(f"nng+tcp://127.0.0.1:{port}") as sink:
            await sink.until(lambda: sink.streams and gosk.pipes)
            sink.keeping_up.clear()
            gosk.send(b"stuck")
            await sink.received(1)
            sent = 0
            while not sink.losses:
                gosk.send(b"more")
                sent += 1
                await asyncio.sleep(0.01)
            sink.keeping_up.set()
            await sink.until(lambda: len(sink.messages) + sink.losses == 1 + sent)


def test_mapped_messages_are_read_in_either_dialect(serve, workspace):
    port, source = free_port(), {"label": "CAT 3512", "type": "MODBUS"}
    value = {"path": "propulsion.0.revolutions", "value": 16.341667}
    documented = {"source": source | {"src": "tcp://127.0.0.1:5020"}, "timestamp": at(0), "values": [value | {"uuid": GPS["uuid"]}]}  # fmt: skip
    later = {"source": source | {"uuid": GPS["uuid"], "transferUuid": ENGINE["uuid"]}, "timestamp": at(1), "values": [value]}  # fmt: skip
    with pynng.Pub0(listen=f"tcp://127.0.0.1:{port}") as gosk:
        serve(workspace, subscriber(port, "signalk"))
        wait_for(lambda: gosk.pipes and is_connected(workspace), "it")
        gosk.send(json.dumps({"context": BOAT, "updates": [documented]}).encode())
        gosk.send(json.dumps({"context": BOAT, "origin": BOAT, "updates": [later]}).encode())
        wait_for(lambda: values(workspace, BOAT, value["path"]) == [16.341667] * 2, "values")
    # Both came with one UUID. Each is kept whole, under an id of its own.
    kept = {uuid: data for uuid, _, _, data in records(workspace)}
    assert len(kept) == 2 and all(GPS["uuid"].encode() in data for data in kept.values())
    assert all(len(workspace.trace(uuid)) == 1 for uuid in kept)
    traces = workspace.trace(GPS["uuid"].upper())
    assert [(t.time, t.deliveries[0].made_from) for t in traces] == [(at(n), GPS["uuid"]) for n in (0, 1)]  # fmt: skip
    with pytest.raises(upriver.NotFoundError, match="there is no record"):
        workspace.trace(ENGINE["uuid"])  # Only the transfer had that one.


@in_event_loop
async def test_a_modbus_read_passes_through_three_processes(serve, workspace):
    port, raw, mapped = free_port(), free_port(), free_port()
    url = f"modbus+tcp://127.0.0.1:{port}"
    group = '{ slave = 1, function = 4, address = 51436, count = 2, interval = "50ms" }'
    polling = f'[collect."CAT 3512"]\nurl = "{url}"\nformat = "modbus"\ndevice = "{BOAT}"\ngroups = [{group}]\n'
    workspace.add_rules(REGISTERS)

    def first_messages():
        settings = polling + publisher("raw", raw) + publisher("mapped", mapped)
        parts = [serve(workspace, settings, "--only", "raw", "--only", "mapped")]
        with dialled(pynng.Sub0, raw, topics=b"") as raws, dialled(pynng.Sub0, mapped, topics=b"") as deltas:  # fmt: skip
            parts += [serve(workspace, None, "--only", name) for name in ("store", "CAT 3512")]
            found = json.loads(raws.recv()), json.loads(deltas.recv())
        for part in parts:
            part.stop()
        return found

    device = SimDevice(1, [SimData(51436, values=[1, 36464], datatype=DataType.REGISTERS)])
    server = ModbusTcpServer(device, address=("127.0.0.1", port))
    await server.serve_forever(background=True)
    try:
        message, delta = await asyncio.to_thread(first_messages)
    finally:
        await server.shutdown()

    stamp, uuid = message["timestamp"], message["uuid"]
    assert message == in_both_dialects(ENGINE, "modbus") | {"timestamp": stamp, "uuid": uuid}
    assert workspace.raw(uuid) == base64.b64decode(ENGINE["value"])
    source = {"label": "CAT 3512", "type": "MODBUS", "src": url, "uuid": uuid}
    value = {"path": "propulsion.0.fuel.used", "value": 102, "uuid": uuid}
    update = {"source": source, "timestamp": stamp, "values": [value]}
    assert delta == {"context": BOAT, "origin": BOAT, "updates": [update]}


@pytest.mark.parametrize(("kind", "format"), [("raw", "jsonl"), ("mapped", "signalk")])
def test_a_subscriber_misses_nothing_of_a_burst_or_while_down(kind, format, serve, another):
    vessel, copy = another("vessel"), another("copy")
    feed, port, catch_up = free_port(), free_port(), free_port()
    sending = serve(vessel, listener(feed) + publisher(kind, port, catch_up))
    settings = subscriber(port, format, "boat", f'catch_up = "nng+tcp://127.0.0.1:{catch_up}"')
    receiving = serve(copy, settings)

    def has(workspace, count):
        wait_for(lambda: len(values(workspace, "boat", "y")) >= count, f"{count} values")

    with connect(feed) as connection:
        connection.sendall(lines(0, 10_000))
        has(copy, 1)
        receiving.kill()
        connection.sendall(lines(10_000, 11_000))
        has(vessel, 11_000)
        receiving = serve(copy)
        has(copy, 11_000)
        connection.sendall(lines(11_000, 12_000))
        has(copy, 12_000)
    wait_for(lambda: rows(copy) == rows(vessel), "every value")
    if kind == "raw":
        assert records(copy) == records(vessel)
    else:
        assert len(copy.trace("boat", "x", at(0))[0].deliveries) == 1

    with dialled(pynng.Req0, catch_up) as asker:
        asker.send(b"[]")
        assert "error" in json.loads(asker.recv())
        for cursor in (GPS["uuid"], "1:1:0:1:0:0", "\ud800"):
            asker.send(json.dumps({"after": cursor}).encode())
            heading, first, *_ = json.loads(asker.recv())
            assert (heading["starts_over"], records(vessel)[0][0] in str(first)) == (True, True)
    receiving.stop()
    sending.stop()
