"""The history API and playback."""

import gzip
from contextlib import ExitStack, closing
from math import degrees, tau

import numpy as np
import pytest
from features.marine.signalk.support import BOAT, OTHER, Boat
from helpers import at
from websockets.exceptions import InvalidStatus

from upriver.engine.summaries.reader import TrackReader
from upriver.features.marine.signalk.statistics import AnswerPeriods, pick, summarise
from upriver.features.marine.signalk.stream import MOST_PLAYBACKS
from upriver.model.rows import Rows
from upriver.model.spans import Span
from upriver.model.times import DAY, parse_time
from upriver.workspace import engine_of

HISTORY = "/v2/api/history"
SPEED, DEPTH = "navigation.speedOverGround", "environment.depth.belowTransducer"
VOYAGE = {"from": at(0), "to": at(5)}


def column(past, paths, resolution):
    answer = past.get(f"{HISTORY}/values", paths=paths, resolution=resolution, **VOYAGE)
    return [value for _, value in answer["data"]]


def test_grafanas_older_address_gives_the_same(past):
    asked = VOYAGE | {"context": "vessels.self", "paths": f"{SPEED}:average", "resolution": "0.5"}
    for name in ("values", "paths", "contexts"):
        assert past.get(f"/v1/history/{name}", **asked) == past.get(f"{HISTORY}/{name}", **asked)
    past.get("/v1/history/values", 400)  # which is how it tests a connection


def test_the_answer_has_a_row_for_each_period_and_null_for_gaps(past):
    paths = f"{DEPTH},navigation.position,navigation.log:max,unknown"
    answer = past.get(f"{HISTORY}/values", paths=paths, resolution=60, to=at(4), duration="PT2M")
    methods = {DEPTH: "average", "navigation.position": "first", "navigation.log": "max", "unknown": "average"}  # fmt: skip
    assert answer == {
        "context": BOAT,
        "range": {"from": at(2), "to": at(4)},
        "values": [{"path": path, "method": method} for path, method in methods.items()],
        "data": [
            [at(2), 12, [20, 62], None, None],
            [at(3), None, [20, 63], None, None],
            [at(4), 14, [20, 64], 8, None],
        ],
    }


@pytest.mark.parametrize(
    ("paths", "resolution", "expected"),
    [
        (SPEED, "3m", [3, 6]),
        (f"{SPEED}:avg", "180.0", [3, 6]),
        (f"{SPEED}:min", "3m", [1, 4]),
        (f"{SPEED}:max", "3m", [6, 9]),
        (f"{SPEED}:mid", "3m", [3.5, 6.5]),
        (f"{SPEED}:first", "3m", [1, 4]),
        (f"{SPEED}:last", "3m", [6, 9]),
        (f"{SPEED}:middle_index", "3m", [2, 5]),
        (f"{SPEED}:sma:2", "1m", [1, 1.5, 4, 5, 4.5, 7]),
        (f"{SPEED}:ema:0.5", "2m", [1.5, 3.25, 5.125]),
        (f"{SPEED}:max:sma:2", "2m", [2, 4, 7.5]),
        (f"{DEPTH}:max", "3m", [12, 14]),
        (f"{DEPTH}:first", "3m", [10, 14]),
        (f"{DEPTH}:last", "1h", [14]),
        ("name", "1h", ['Sea "Dog"']),
    ],
)
def test_methods(past, paths, resolution, expected):
    assert column(past, paths, resolution) == expected


@pytest.mark.parametrize(
    ("paths", "resolution", "expected"),
    [
        ("navigation.headingTrue", "2m", [0, 345]),  # North and south then cancel.
        ("environment.wind.angleApparent", "2m", [-175, -20, 10]),
        ("navigation.headingTrue:sma:2", "1m", [350, 0, 355, 345, 355]),
    ],
)
def test_angles_are_averaged_on_the_circle(past, paths, resolution, expected):
    assert [*map(degrees, column(past, paths, resolution))] == pytest.approx(expected)


def test_a_period_may_span_the_parts_that_are_read():
    rows = Rows.of(np.arange(100), value=np.random.default_rng(1).uniform(0, tau, 100))
    periods = AnswerPeriods(0, 30, 4)

    def parts():
        return (rows[first : first + 7] for first in range(0, 100, 7))

    assert pick(parts, periods, "middle_index") == rows.value[[15, 45, 75, 95]].tolist()


def test_an_average_is_weighted_by_time_as_a_querys_is(workspace, data):
    workspace.ingest(data / "faults/values/storm.csv", "d", timezone="UTC")
    day = Span(parse_time("2024-06-01Z"), parse_time("2024-06-02Z"))
    with engine_of(workspace).snapshot() as snapshot:
        readers = [TrackReader(snapshot, n, "corrected") for n in snapshot.tracks("d").values()]
        assert summarise(readers, day, AnswerPeriods(day.start, DAY, 1), "average", None) == [5.125]


def test_paths_and_contexts_are_those_of_the_range(past):
    assert past.get(f"{HISTORY}/contexts", **VOYAGE) == [BOAT, OTHER]
    assert past.get(f"{HISTORY}/contexts", **{"from": at(2)}) == [BOAT]
    assert past.get(f"{HISTORY}/paths", context=OTHER, **VOYAGE) == [SPEED]
    assert "navigation.log" in past.get(f"{HISTORY}/paths", **VOYAGE)
    assert "navigation.log" not in past.get(f"{HISTORY}/paths", to=at(3), duration=120)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"paths": ""}, "`paths` is needed"),
        ({"paths": "a:median"}, "methods are"),
        ({"paths": "a:sma:0"}, "whole number"),
        ({"paths": "a:ema:nan"}, "weight"),
        ({"paths": "navigation.position:max"}, "not a number"),
        ({"paths": "a," * 50 + "a"}, "limit is 50"),
        ({"from": "1990-01-01", "resolution": "1s"}, "limit is 200,000"),
        ({"resolution": "0"}, "above 0"),
        ({"from": ""}, "`from` or `duration`"),
        ({"from": at(9)}, "after"),
        ({"duration": "PT1H"}, "at most two"),
        ({"context": "logger", "paths": "x"}, "Signal K context"),
        ({"bbox": "0,0,1,1"}, "not supported"),
    ],
)
def test_refusals(past, parameters, words):
    query = VOYAGE | {"paths": SPEED} | parameters
    assert words in past.get(f"{HISTORY}/values", 400, **query)["message"]


def test_playback_gives_corrected_values_in_order_with_their_own_times(past, faults):
    with past.listen(f"startTime={at(2)}&playbackRate=600", "playback") as client:
        played = client.take(21)
    assert (client.hello["startTime"], client.hello["playbackRate"]) == (at(2), 600)
    assert "timestamp" not in client.hello
    assert faults(client.hello, "hello") == []
    assert [fault for delta in client.deltas for fault in faults(delta, "delta")] == []
    times = [item["timestamp"] for item in played]
    assert times == sorted(times)
    depths = [(item["timestamp"], item["value"]) for item in played if item["path"] == DEPTH]
    assert depths == [(at(2), 12), (at(3), None), (at(4), 14), (at(5), None)]


def test_a_fast_playback_of_a_real_log_misses_nothing(workspace, data, write):
    log = gzip.decompress((data / "marine" / "nmea0183" / "plaka.log.gz").read_bytes())
    [report] = workspace.ingest(write(log, "plaka.log"), BOAT, start="2014-08-15").files
    query = "startTime=2014-08-15T09:55:00Z&playbackRate=10000"
    with closing(Boat(workspace)) as boat, boat.listen(query, "playback") as client:
        played = client.take(report.readings)
        boat.served.stop()
    stored = workspace.query(BOAT, DEPTH)["value"].to_list()
    assert [item["value"] for item in played if item["path"] == DEPTH] == stored


def test_a_subscription_during_playback_starts_from_the_value_of_that_time(past):
    with past.listen(
        f"subscribe=none&startTime={at(2)[:-3]}30Z&playbackRate=0.001", "playback"
    ) as client:
        client.ask("subscribe", SPEED)
        assert client.values(1) == [6]


@pytest.mark.parametrize(
    "query",
    [
        "",
        f"startTime={at(6)}",
        f"startTime={at(0)}&playbackRate=0",
        f"startTime={at(0)}&subscribe=some",
    ],
)
def test_playback_refusals(past, query):
    with pytest.raises(InvalidStatus, match="400"), past.listen(query, "playback"):
        pass


def test_playbacks_are_limited(past):
    with ExitStack() as stack, pytest.raises(InvalidStatus, match="503"):
        for _ in range(MOST_PLAYBACKS + 1):
            stack.enter_context(past.listen(f"startTime={at(0)}", "playback"))
