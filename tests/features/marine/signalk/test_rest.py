"""Discovery, the tree and snapshots."""

import gzip
import json
import re

import httpx
import pytest
from features.marine.signalk.support import BOAT, OTHER, REMEMBERING, delta
from helpers import at
from servers import free_port, wait_for
from serving import connect

SELF = "/v1/api/vessels/self"


def test_discovery_leads_to_the_tree_and_agrees_with_the_hello(past, faults):
    found = httpx.get(f"{past.served.url}/signalk").json()
    endpoint = found["endpoints"]["v1"]
    assert faults(found, "discovery") == []
    assert httpx.get(endpoint["signalk-http"]).json()["self"] == past.get("/v1/api/self") == BOAT
    assert endpoint["signalk-ws"] == f"ws{past.served.url[4:]}/signalk/v1/stream"
    with past.listen() as client:
        assert faults(client.hello, "hello") == []
        assert client.hello["name"] == found["server"]["id"]
        assert client.hello["version"] == endpoint["version"]


def test_apps_are_told_a_version_that_switches_their_features_on(past):
    version = tuple(map(int, past.get("/")["server"]["version"].split(".")))
    assert version >= (2, 22, 1)
    assert past.get("/v2/features", enabled=1) == {"apis": ["history"], "plugins": []}
    assert past.get("/v2/features", enabled=0)["apis"] == []


def test_every_branch_is_that_part_of_the_whole_tree(past):
    def compare(path, node):
        assert past.get(path) == node, path
        for key, inner in node.items() if isinstance(node, dict) else ():
            compare(f"{path}/{key}", inner)

    tree = past.get("/v1/api/")
    assert sorted(tree) == ["self", "sources", "version", "vessels"]
    assert {f"vessels.{name}" for name in tree["vessels"]} == {BOAT, OTHER}
    compare("/v1/api", tree)


def test_a_leaf_has_its_unit_its_record_and_each_source(past):
    log = past.get(f"{SELF}/navigation/log")
    assert (log["value"], log["timestamp"], log["$source"]) == (8, at(4), "spare_log")
    assert log["meta"]["units"] == "m"
    assert {name: it["value"] for name, it in log["values"].items()} == {"probe": 7, "spare_log": 8}
    assert b"spare log" in past.workspace.raw(log["uuid"])
    assert past.get(f"{SELF}/name") == 'Sea "Dog"'
    assert past.get(f"{SELF}/navigation/position/value/latitude") == 65


@pytest.mark.parametrize(("minute", "depth"), [(2, 12), (3, None), (4, 14), (5, None)])
def test_a_snapshot_shows_failed_and_masked_values_as_null(past, minute, depth):
    leaf = past.get("/v1/snapshot/vessels/self/environment/depth/belowTransducer", time=at(minute))
    assert (leaf["value"], leaf["timestamp"]) == (depth, at(minute))


@pytest.mark.parametrize(
    ("path", "parameters", "status", "words"),
    [
        (f"{SELF}/navigation/nothing", {}, 404, "nothing at"),
        (f"{SELF}/name/deeper", {}, 404, "nothing at"),
        ("/v1/api/logger", {}, 404, "nothing at"),
        ("/v1/snapshot/", {}, 400, "`time` is needed"),
        ("/v1/snapshot/", {"time": "noon"}, 400, "not a time"),
        ("/v1/snapshot/", {"time": at(-1)}, 400, "no values"),
    ],
)
def test_refusals(past, path, parameters, status, words):
    assert words in past.get(path, status, **parameters)["message"]


def test_real_logs_give_a_valid_tree(serve, workspace, data, write, faults):
    logs = data / "marine" / "nmea0183"
    start = gzip.decompress((logs / "plaka.log.gz").read_bytes()).splitlines(keepends=True)[:500]
    workspace.ingest(write(b"".join(start), "plaka.log"), BOAT, start="2014-08-15")
    workspace.ingest([logs / "gps.log", logs / "nais400-merrimac.log"], BOAT)
    tree = httpx.get(f"{serve(workspace, REMEMBERING).url}/signalk/v1/api/", timeout=20).json()
    assert tree["self"] == BOAT
    assert len(tree["vessels"]) > 20
    assert faults(tree, "signalk") == []


def test_the_own_vessel_and_the_latest_others_are_listed(serve, workspace, write):
    names = [f"urn:mrn:imo:mmsi:24400000{n}" for n in range(4)]
    lines = [delta({"a": 1}, at(-n), f"vessels.{name}") for n, name in enumerate(names)]
    workspace.ingest(write("".join(json.dumps(line) + "\n" for line in lines), "d.json"), BOAT)
    api = serve(workspace, f'{REMEMBERING}self = "vessels.{names[3]}"\ncontexts = 2').url
    assert set(httpx.get(f"{api}/signalk/v1/api/vessels").json()) == {names[0], names[3]}
    assert httpx.get(f"{api}/signalk/v1/api/vessels/{names[2]}/a/value").json() == 1


def test_a_source_dated_ahead_leads_only_until_another_is_heard(serve, workspace, write):
    def leader_after(source, time):
        update = {"$source": source, "timestamp": time, "values": [{"path": "a", "value": 1}]}
        workspace.ingest(write(json.dumps({"updates": [update]}) + "\n", f"{source}.json"), BOAT)
        return httpx.get(f"{api}/signalk{SELF}/a").json()["$source"]

    api = serve(workspace, f'[signalk]\nself = "{BOAT}"').url
    heard = {"first": at(0), "ahead": "2140-01-01T00:00:00Z", "sound": at(2), "older": at(1)}
    assert [leader_after(*each) for each in heard.items()] == ["first", "ahead", "sound", "sound"]


def test_without_any_vessel_the_own_one_is_valid_and_stays_the_same(serve, workspace, faults):
    trees = []
    for _ in range(2):
        served = serve(workspace)
        trees.append(httpx.get(f"{served.url}/signalk/v1/api").json())
        served.stop()
    assert trees[0] == trees[1]
    assert faults(trees[0], "signalk") == []


def test_a_wrong_own_vessel_is_refused_at_the_start(workspace, cli):
    (workspace.path / "upriver.toml").write_text('[signalk]\nself = "dinghy"')
    assert "is not a vessel" in cli("serve", "--port", 0, code=1).err


def test_a_boat_with_a_plain_name_is_told_which_to_use(serve, workspace):
    port = free_port()

    def served_as(device, format="signalk"):
        keys = f'url = "tcp://:{port}"\nlisten = true\nformat = "{format}"\ndevice = "{device}"'
        return serve(workspace, f"[collect.deck]\n{keys}")

    (served := served_as("myboat", "lineprotocol")).stop()
    assert "warning" not in served.messages
    (served := served_as("myboat")).stop()
    assert "[collect.deck]: 'myboat' is stored, but is not the own vessel" in served.messages

    served = served_as(re.findall(r'device = "(.*?)"', served.messages)[-1])
    with connect(port) as feed:
        feed.sendall(json.dumps(delta({"a": 1}, context="vessels.self")).encode() + b"\n")
    wait_for(lambda: "a" in httpx.get(f"{served.url}/signalk{SELF}").json(), "the value")
    assert "warning" not in served.messages
