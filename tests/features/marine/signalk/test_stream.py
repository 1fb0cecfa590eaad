"""The WebSocket stream of a running service."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from features.marine.signalk.support import BOAT, OTHER, Boat
from servers import program, wait_for
from serving import values
from websockets.exceptions import ConnectionClosed, InvalidStatus

from upriver.features.marine.signalk.outbox import TRY_AGAIN_LATER


def test_cached_values_come_first_unless_they_are_declined(past, faults):
    with past.listen("") as client:
        cached = {item["path"]: item for item in client.take(8)}
    assert [fault for delta in client.deltas for fault in faults(delta, "delta")] == []
    assert {item["context"] for item in cached.values()} == {BOAT}
    assert cached["navigation.speedOverGround"]["value"] == 9
    assert cached["environment.depth.belowTransducer"]["value"] is None
    assert cached[""]["value"] == {"name": 'Sea "Dog"'}

    with past.listen("subscribe=all&sendCachedValues=false") as client:
        client.ask("subscribe", "navigation.speed*", OTHER)
        [delta] = client.deltas
    [update] = delta["updates"]
    assert (delta["context"], update["meta"][0]["value"]["units"]) == (OTHER, "m/s")


def test_the_url_chooses_the_contexts_and_each_value_names_its_record(boat, faults):
    fresh = "sendCachedValues=false"
    with boat.listen(fresh) as own, boat.listen(f"subscribe=all&{fresh}") as everything:
        boat.send("url.x", 0, context="logger")
        boat.send("url.x", 1, context=OTHER)
        boat.send("url.x", 2, 'a "text"')
        mine = own.take(2)
        assert [item["value"] for item in mine] == [2, 'a "text"']
        assert sorted(item["context"] for item in everything.take(3)) == [BOAT, BOAT, OTHER]
    assert [fault for delta in everything.deltas for fault in faults(delta, "delta")] == []
    for item in mine:
        [update] = json.loads(boat.workspace.raw(item["uuid"]))["updates"]
        assert update["values"] == [{"path": "url.x", "value": item["value"]}]


def test_subscriptions_add_up_and_can_be_narrowed_and_ended(boat):
    with boat.listen() as client:
        client.ask("subscribe", "tanks.*.level", policy="instant")
        client.ask("subscribe", "mark", "vessels.*", policy="instant")
        client.ask("unsubscribe", "tanks.aft.*")
        boat.send("tanks.aft.level", 1)
        boat.send("tanks.fore.size", 2)
        boat.send("tanks.fore.port.level", 3)
        boat.send("mark", 4, context=OTHER)
        assert sorted(client.values(2)) == [3, 4]
        client.ask("unsubscribe", "*", "*")
        client.ask("subscribe", "end", policy="instant")
        boat.send("tanks.fore.port.level", 5)
        boat.send("end", 6)
        assert client.values(1) == [6]


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_opencpn_connects_with_the_origin_that_its_library_sends(boat, scheme):
    query, host = "subscribe=all&sendCachedValues=false", boat.served.url.removeprefix("http://")
    with boat.listen(query, origin=f"{scheme}://{host}") as client:
        assert client.hello["self"] == BOAT
    with pytest.raises(InvalidStatus, match="403"), boat.listen(origin=f"{scheme}://127.0.0.1:1"):
        pass


def test_a_path_that_appears_later_comes_after_its_unit(boat, faults):
    with boat.listen("subscribe=none&sendMeta=all") as client:
        client.ask("subscribe", "late.*")
        for value in (280, 281):
            boat.send("late.temperature", value)
            assert client.values(1) == [value]
    metas = [[m["value"]["units"] for m in d["updates"][0].get("meta", [])] for d in client.deltas]
    assert metas == [["K"], [], []]
    assert faults(client.deltas[0], "delta") == []


def test_live_values_are_corrected(boat):
    boat.workspace.add_rules({"kind": "calibration", "channel": "c.x", "equation": "linear", "m": 2, "b": 0})  # fmt: skip
    boat.workspace.add_rules({"kind": "check", "channel": "c.x", "test": "gross_range", "fail_span": [0, 9]})  # fmt: skip
    with boat.listen() as client:
        client.ask("subscribe", "c.x", policy="instant")
        boat.send("c.x", 1, 5, None, 2)
        assert client.values(4) == [2, None, None, 4]


def test_under_ideal_a_value_is_repeated_until_a_rule_masks_it(boat):
    with boat.listen() as client:
        client.ask("subscribe", "ideal", policy="ideal", period=50)
        boat.send("ideal", 7)
        assert client.values(3) == [7, 7, 7]
        boat.workspace.add_rules({"kind": "mask", "channel": "ideal", "reason": "broken"})
        wait_for(lambda: client.values(1) == [None], "the masked value")


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("nonsense", "JSON object"),
        ("[" * 60_000, "JSON object"),
        (" " * 70_000, "limited to"),
        ('{"subscribe": "all"}', "must be a list"),
        ('{"subscribe": [{"path": 1}]}', "`path`"),
        ('{"subscribe": [{"policy": []}]}', "`policy`"),
        ('{"subscribe": [{"period": -1}]}', "`period`"),
        ('{"subscribe": [{"minPeriod": NaN}]}', "`minPeriod`"),
        ('{"subscribe": [{"format": "full"}]}', "`format`"),
        (json.dumps({"subscribe": [{}] * 501}), "limit is 500"),
        ('{"put": {}}', "read-only"),
        ('{"delete": {}}', "takes only"),
        ('{"accessRequest": 1}', "`clientId`"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_message_is_answered_and_the_connection_stays(boat, message, words):
    with boat.listen() as client:
        client.socket.send("{}")
        client.socket.send(message)
        assert words in client.message()["errorMessage"]
        client.ask("subscribe", "nothing")


def test_a_client_that_does_not_read_is_let_go_and_delays_nobody(boat):
    rounds, text = 80, "x" * 50_000
    with boat.listen(max_queue=1, compression=None) as slow, boat.listen() as quick:
        for client in (slow, quick):
            client.ask("subscribe", "bulk", policy="instant")
        for _ in range(rounds):
            boat.send("bulk", *[text] * 6)
            assert quick.values(6) == [text] * 6
        with pytest.raises(ConnectionClosed) as closed:
            slow.take(6 * rounds)
    assert closed.value.rcvd.code == TRY_AGAIN_LATER


def test_what_a_client_was_sent_is_in_the_store_after_a_kill(workspace):
    with closing(Boat(workspace)) as boat, boat.listen("") as client:
        sent = []
        for first in range(0, 3000, 500):
            boat.send("count", *range(first, first + 500))
            sent += client.take(300)
        boat.served.kill()
        with pytest.raises(ConnectionClosed):
            while True:
                sent += client.take(1)
    assert {item["value"] for item in sent} <= set(values(workspace, BOAT, "count"))
    assert f'"value": {sent[-1]["value"]}}}'.encode() in workspace.raw(sent[-1]["uuid"])


def test_the_service_stops_cleanly_in_mid_stream(workspace):
    with closing(Boat(workspace)) as boat, boat.listen("", max_queue=1) as client:
        client.ask("subscribe", "count", policy="ideal", period=20)
        boat.send("count", *range(5000))
        assert client.values(1) == [0]
        boat.served.stop()


def test_the_javascript_client_works(boat):
    command = [program("node"), Path(__file__).with_name("client.js"), boat.served.url, boat.feed.getpeername()[1]]  # fmt: skip
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=30)
    assert done.returncode == 0, f"`make test` installs the client\n{done.stderr}"
    assert json.loads(done.stdout) == {"self": BOAT, "streamed": 3.5, "fetched": 3.5, "mmsi": "234567890"}  # fmt: skip
