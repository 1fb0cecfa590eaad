"""A vessel and a shore as processes, with a real broker between them."""

import asyncio
import itertools
import threading
from contextlib import contextmanager, suppress

import pytest
from collecting import Recorder, in_event_loop, until
from feeds import lines, listener, rows
from helpers import at, table
from servers import free_port, wait_for
from serving import connect

from upriver.clients.mqtt import connect as connect_to_broker
from upriver.clients.mqtt import send, subscribe
from upriver.features.relay import protocol as relay
from upriver.features.relay.collector import ShoreCollector, ShoreSettings
from upriver.features.relay.protocol import Parcel, Receipt


def vessel_settings(broker, topic, more=""):
    keys = f'url = "{broker.url}"\ntopic = "{topic}"\nvessel = "ada"\ninterval = "50ms"'
    return f'[publish.shore]\ntype = "relay"\n{keys}\n{more}\n'


def shore_settings(broker, topic):
    return f'[collect.fleet]\nurl = "relay+{broker.url}"\ntopic = "{topic}"\n'


@contextmanager
def flowing(port):
    """Readings without a pause, which go on after the vessel has been killed."""
    done, numbers = threading.Event(), itertools.count(0, 5)

    def feed():
        while not done.is_set():
            with suppress(OSError), connect(port) as connection:
                while not done.wait(0.02):
                    connection.sendall(lines(first := next(numbers), first + 5))

    (thread := threading.Thread(target=feed)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_the_shore_ends_with_the_vessels_values_whoever_is_killed(broker, serve, another):
    vessel, shore, port = another("vessel"), another("shore"), free_port()
    vessel.add_rules({"kind": "check", "test": "spike", "suspect_threshold": 2})
    ashore = serve(shore, shore_settings(broker, "kill"))
    aboard = serve(vessel, listener(port) + vessel_settings(broker, "kill", "raw = true"))

    def grows(workspace):
        had = len(rows(workspace))
        wait_for(lambda: len(rows(workspace)) > had + 50, "more rows")

    def agree():
        wait_for(lambda: rows(shore) == rows(vessel), "the shore to catch up")

    with flowing(port):
        grows(shore)
        broker.kill()
        try:
            grows(vessel)
        finally:
            broker.start()
        grows(shore)
        aboard.kill()
        aboard = serve(vessel)
        grows(shore)
        ashore.kill()
        grows(vessel)
        ashore = serve(shore)
        grows(shore)
    agree()
    before = rows(shore)
    assert {row[3] for row in before} == {1, 2, 3}

    masking = vessel.add_rules({"kind": "mask", "from": at(2), "until": at(20), "reason": "ashore"})
    deriving = vessel.add_rules({"kind": "formula", "channel": "z", "expression": "x + y"})
    agree()
    assert {"z"} < {row[1] for row in rows(shore)}
    assert "mask: ashore" in {row[4] for row in rows(shore)}
    vessel.undo(deriving.commit)
    vessel.undo(masking.commit)
    agree()
    assert rows(shore)[:200] == before[:200]

    for time in (rows(vessel)[0][0], rows(vessel)[-1][0]):
        [delivery] = vessel.trace("boat", "x", time)[0].deliveries
        assert shore.raw(delivery.record) == vessel.raw(delivery.record)
    assert shore.verify(rebuild=True).problems == []
    ashore.stop()
    aboard.stop()


def test_an_idle_vessel_fills_a_new_shore_and_says_when_there_is_none(
    broker, serve, another, write
):
    vessel = another("vessel")
    vessel.ingest(write(table(range(3000))), "boat")
    serve(vessel, vessel_settings(broker, "new", 'timeout = "2s"'))
    wait_for(lambda: "no answer from the shore" in str(vessel.status().service), "the failure")
    for shore in map(another, ("first", "second")):
        served = serve(shore, shore_settings(broker, "new"))
        wait_for(lambda: rows(shore) == rows(vessel), "a full copy")  # noqa: B023
        served.kill()


def test_a_running_copy_of_the_vessel_is_noticed(broker, serve, another, write, tmp_path):
    vessel, shore = another("vessel"), another("shore")
    vessel.ingest(write(table([0])), "boat")
    vessel.backup(tmp_path / "copy")
    copy = another("copy")
    copy.ingest(write(table({1: 1})), "boat")
    serve(shore, shore_settings(broker, "copy"))
    aboard = serve(vessel, vessel_settings(broker, "copy"))
    wait_for(lambda: len(rows(shore)) == 1, "the vessel's row")
    serve(copy, vessel_settings(broker, "copy"))
    wait_for(lambda: len(rows(shore)) == 2, "the copy's row")
    vessel.ingest(write(table({2: 2})), "boat")
    wait_for(lambda: relay.NAME_TAKEN in aboard.messages, "the complaint")


@in_event_loop
async def test_a_receipt_waits_for_the_store(broker, tmp_path):
    settings, sink = ShoreSettings(url=f"relay+{broker.url}", topic="wait"), Recorder()
    sink.durable.clear()
    async with connect_to_broker(settings, tmp_path) as client:
        await subscribe(client, settings.to_all, settings.to_vessel("ada"), "wait/echo")
        task = asyncio.create_task(ShoreCollector(settings, tmp_path).run(sink))
        assert (await anext(client.messages)).topic.value == settings.to_all
        send(client, settings.to_shore("ada"), relay.pack(Parcel(id="a"))[:-1])
        await until(lambda: sink.messages)
        send(client, "wait/echo", b"")
        assert (await anext(client.messages)).topic.value == "wait/echo"
        sink.durable.set()
        assert Receipt.model_validate_json((await anext(client.messages)).payload).refusal
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
