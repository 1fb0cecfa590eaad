"""What counts as the present: old values, a path's best source, the track, and problems."""

import json
import time
from contextlib import closing

import pytest
from features.marine.signalk.support import BOAT, OTHER, Boat, ago, delta
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st
from servers import free_port, wait_for

import upriver
from upriver.api.query.priorities import Ranking
from upriver.model.spans import ALWAYS
from upriver.model.times import MINUTE, SECOND, parse_time
from upriver.workspace import engine_of

SELF, HISTORY = "/v1/api/vessels/self", "/v2/api/history/values"
PRIORITY = {"kind": "channel", "channel": "depth.*", "priority": ["bow", "stern"], "priority_timeout": "3s"}  # fmt: skip


@pytest.fixture(scope="module")
def sailing(tmp_path_factory, data):
    with upriver.init(tmp_path_factory.mktemp("sailing") / "workspace") as workspace:
        workspace.ingest(data / "faults/clients/old_ais.log", BOAT)
        workspace.add_rules({"kind": "check", "test": "gross_range", "channel": "depth.*", "fail_span": [1, 999]})  # fmt: skip
        workspace.add_rules(PRIORITY)
        with closing(Boat(workspace)) as boat:
            yield boat
            boat.served.stop()


def test_a_plotter_is_sent_neither_old_ships_nor_a_dead_receiver(sailing):
    [ghost] = sailing.workspace.ais_targets()
    then = {"": {"name": "Tern"}, "navigation.headingTrue": 1}
    sailing.send_all([delta(then, ago(7200), OTHER), delta({"navigation.log": 5}, ago(60), OTHER)])
    name = OTHER.partition(".")[2]
    wait_for(lambda: name in sailing.get("/v1/api/vessels"), "the ship")
    assert {f"vessels.{name}" for name in sailing.get("/v1/api/vessels")} == {BOAT, OTHER}
    assert sailing.get(f"/v1/api/{ghost.replace('.', '/')}/navigation/position/value")
    assert len(sailing.get("/v1/snapshot/vessels", time="2024-06-01T12:30:00Z")) == 2

    with sailing.listen() as client:
        for path in ("", "navigation.*"):  # as Freeboard-SK subscribes
            client.ask("subscribe", path, "vessels.*", policy="fixed", period=20)
        assert client.values(2) == [{"name": "Tern"}, 5]
        time.sleep(0.2)
        sailing.send("navigation.log", 6, context=OTHER)
        assert client.values(1) == [6]


def test_a_stored_value_is_repeated_only_for_the_rest_of_its_hour(sailing):
    sailing.send_all([delta({"fading": 1}, ago(3601))])
    wait_for(lambda: sailing.http.get(f"{SELF}/fading").is_success, "the value")
    with sailing.listen() as client:
        client.ask("subscribe", "fading", policy="ideal", period=20)
        time.sleep(0.2)
        sailing.send("fading", 2)
        assert client.values(2) == [1, 2]


def test_a_ship_that_has_sailed_on_is_no_problem_of_ours(workspace, write):
    lines = (json.dumps(delta({"a": 1}, ago(10**6), context)) + "\n" for context in (BOAT, OTHER))
    workspace.ingest(write("".join(lines), "old.json"), "deck")
    with closing(Boat(workspace)) as boat:
        [stale] = boat.get(f"{SELF}/notifications/upriver/stale").values()
    assert BOAT in stale["value"]["message"]


def soundings(path, start):
    """Each second. The bow's sounder is silent from 3 to 8, and fails its check at 12."""
    for second in range(14):
        moment = ago(-second, start)
        yield delta({path: 100 + second}, moment, source="stern")
        if not 3 <= second <= 8:
            yield delta({path: 0 if second == 12 else 10 + second}, moment, source="bow")


def test_the_best_source_is_the_same_live_in_history_in_playback_and_in_the_tree(sailing):
    path, start = "depth.below", (time.time_ns() // SECOND - 600) * SECOND
    expected = [10, 11, 12, None, None, 105, 106, 107, 108, 19, 20, 21, None, 23]
    sent = [value for value in expected if value]
    with sailing.listen() as client:
        client.ask("subscribe", path)
        sailing.send_all(soundings(path, start))
        sailing.send(path, 50)
        assert client.values(len(sent) + 1) == [*sent, 50]
    with sailing.listen(f"subscribe=self&startTime={ago(0, start)}&playbackRate=50", "playback") as client:  # fmt: skip
        assert client.values(len(sent)) == sent

    span = {"from": ago(0, start), "to": ago(-13, start)}
    rows = sailing.get(HISTORY, paths=f"{path},{path}:last,{path}:max", resolution=1, **span)[
        "data"
    ]
    assert [row[1:] for row in rows] == [[value] * 3 for value in expected]
    [(_, mean)] = sailing.get(HISTORY, paths=path, resolution=60, **span | {"to": ago(-2, start)})["data"]  # fmt: skip
    assert mean == 11

    for second, value in enumerate([10, 11, 12, 12, 12, 105, 106, 107, 108, 19, 20, 21, 21, 23]):
        leaf = sailing.get("/v1/snapshot/vessels/self/depth/below", time=ago(-second, start))
        assert (leaf["value"], leaf["values"]["stern"]["value"]) == (value, 100 + second)


def test_a_new_subscriber_gets_only_the_best_source(sailing):
    sailing.send_all(delta({"depth.keel": v}, ago(age), source=s) for s, v, age in (("bow", 5, 2), ("stern", 6, 1)))  # fmt: skip
    wait_for(lambda: "values" in sailing.http.get(f"{SELF}/depth/keel").json(), "both")
    with sailing.listen() as client:
        client.ask("subscribe", "depth.keel")
    assert [u["values"][0]["value"] for d in client.deltas for u in d["updates"]] == [5]


def test_a_priority_that_names_none_of_a_channels_sources_is_reported(sailing):
    sailing.send_all(delta({"other": 5}, source=source) for source in ("port", "starboard"))
    wait_for(lambda: "values" in sailing.http.get(f"{SELF}/other").json(), "both")
    [warning] = sailing.workspace.add_rules(
        PRIORITY | {"channel": "other", "priority": "prot"}, dry_run=True
    ).warnings
    assert "port, starboard" in warning
    with pytest.raises(upriver.InputError, match="no range"):
        sailing.workspace.add_rules(PRIORITY | {"from": "2024-01-01T00:00:00Z"})


def test_the_plotter_and_the_exported_track_follow_the_same_antenna(sailing):
    """Without a rule, it is the one that reports more often, though its name comes last."""
    ship, start = "vessels.urn:mrn:imo:mmsi:211000009", (time.time_ns() // MINUTE - 9) * MINUTE
    fixes = [("mast", n, 50) for n in range(70)] + [("aft", n + 0.7, 51) for n in range(0, 70, 4)]
    sailing.send_all(
        delta({"navigation.position": {"latitude": north, "longitude": n / 100}}, ago(-n, start), ship, source=name)
        for name, n, north in sorted(fixes, key=lambda fix: fix[1])
    )  # fmt: skip
    address = f"/v1/api/{ship.replace('.', '/')}"
    wait_for(lambda: "0.69" in sailing.http.get(f"{address}/navigation/position").text, "the fixes")

    def latitudes():
        [line] = sailing.get(f"{address}/track", resolution="1s")["coordinates"]
        exported = sailing.workspace.positions(ship)["latitude"].to_list()
        assert [north for _, north in line][1:] == exported[-len(line) + 1 :]
        return set(exported[1:]), sailing.get(f"{address}/navigation/position/value")["latitude"]

    assert latitudes() == ({50}, 50)
    before = sailing.workspace.add_rules({"kind": "channel", "device": ship, "priority": "aft"}).commit - 1  # fmt: skip
    assert latitudes() == ({51}, 51)
    assert set(sailing.workspace.positions(ship, as_of=before)["latitude"]) == {50}


READINGS = st.dictionaries(st.tuples(st.integers(0, 20), st.sampled_from("abcd")), st.booleans(), min_size=2)  # fmt: skip


@trials(max_examples=12, derandomize=True, deadline=None)
@given(READINGS)
def test_what_counts_is_what_the_rule_in_words_says(tmp_path_factory, readings):
    """Each reading is at a second, from a source, and has a value or not."""
    readings = readings | {(-9, "a"): True, (-9, "d"): True}
    rank, start = {"a": 0, "b": 1, "c": 2, "d": 3}, parse_time("2024-01-01T00:00:00Z")

    def gives_way(second, source):
        return any(
            has_value and other != source and second - 3 < then <= second
            and (rank[other] < rank[source] or not readings[second, source])
            for (then, other), has_value in readings.items()
        )  # fmt: skip

    folder = tmp_path_factory.mktemp("ranked")
    lines = [delta({"x": rank[s] if v else None}, ago(-t, start), source=s) for (t, s), v in readings.items()]  # fmt: skip
    (folder / "log.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
    with upriver.init(folder / "workspace") as workspace:
        workspace.ingest(folder / "log.json", BOAT)
        workspace.add_rules(PRIORITY | {"channel": "x", "priority": ["a", "b", "c"]})
        with engine_of(workspace).snapshot() as snapshot:
            rows = Ranking.of(snapshot, BOAT, "x").rows(ALWAYS)
    found = sorted(
        zip(((rows.time - start) // SECOND).tolist(), map(str, rows.cells()), strict=True)
    )
    kept = [key for key in readings if not gives_way(*key)]
    assert found == sorted((t, str(float(rank[s]) if readings[t, s] else None)) for t, s in kept)


def test_the_track_breaks_at_silences_and_takes_freeboards_parameters(sailing):
    minutes = [100, 99, 98, 50, 49]
    fixes = (delta({"navigation.position": {"latitude": m / 10, "longitude": 4}}, ago(60 * m), OTHER) for m in minutes)  # fmt: skip
    sailing.send_all(fixes)
    address = f"/v1/api/{OTHER.replace('.', '/')}/track"
    wait_for(lambda: "4.9" in sailing.http.get(address).text, "the fixes")

    def lines(**asked):
        return [[y for _, y in line] for line in sailing.get(address, **asked)["coordinates"]]

    assert lines() == [[10, 9.9, 9.8], [5, 4.9]]
    assert lines(timespan="1h", resolution="5s") == [[5, 4.9]]
    assert lines(timespan="23h", resolution="1m", timespanOffset=1) == [[10, 9.9, 9.8]]
    own = sailing.get("/v1/api/self/track", timespan="30000d")
    assert own == {"type": "MultiLineString", "coordinates": [[[4, 52], [4, 52]]]}
    sailing.get("/v1/api/self/track", 400, timespanOffset="soon")
    sailing.get("/v1/api/vessels/nobody/track", 404)


def test_a_problem_is_a_notification_until_it_is_over(workspace, write, faults):
    workspace.ingest(write(json.dumps(delta({"a": 1}, ago(10**6))) + "\n", "old.json"), BOAT)
    dead = f'[collect.engine]\nurl = "tcp://127.0.0.1:{free_port()}"\nformat = "signalk"\ndevice = "{BOAT}"'
    with closing(Boat(workspace, dead)) as boat:
        wait_for(lambda: "cannot connect" in boat.served.messages, "the failure")
        with boat.listen() as client:
            client.ask("subscribe", "notifications.*", period=100)
            standing = {item["path"].split(".")[2]: item for item in client.take(2)}
            assert faults(boat.get("/v1/api"), "signalk") == []
            boat.send("a", 2)
            [over] = client.take(1)
    assert standing["connection"]["path"] == "notifications.upriver.connection.engine"
    assert standing["connection"]["value"]["message"].startswith("Collector engine: cannot connect")
    assert [standing[kind]["value"]["state"] for kind in ("connection", "stale")] == [
        "alarm",
        "warn",
    ]
    assert (over["path"], over["value"]["state"]) == (standing["stale"]["path"], "normal")
