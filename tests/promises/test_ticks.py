"""However live messages fall into ticks, the values and the records are the same."""

import json
import random
from contextlib import closing
from uuid import uuid4

import pytest
from helpers import at, column

import upriver
from upriver.decode.lineprotocol.decoder import LineProtocol
from upriver.engine.deriving import Derivation
from upriver.engine.engine import Engine
from upriver.engine.feed import Feed
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.features.marine.signalk.state import latest_values
from upriver.features.marine.signalk.tree import TreeBranch
from upriver.model.spans import BEGINNING, END
from upriver.model.times import MINUTE, parse_time
from upriver.store import Store, history, store

START = parse_time(at(0))


def delta(minute, value):
    update = {"timestamp": at(minute), "values": [{"path": "x", "value": value}]}
    return json.dumps({"updates": [update]}).encode()


def point(minute, value):
    return f"d x={value} {START + minute * MINUTE}".encode()


@pytest.fixture
def live(workspace, monkeypatch):
    monkeypatch.setattr(store, "TAIL_COMMITS", 4)
    monkeypatch.setattr(history, "TICKS_PER_PACK", 3)
    with Engine(workspace.path, "tester") as opened:
        run = LiveRun(opened, decodes=True)

        def tick(*parts):
            run.commit(
                [
                    Arrived(source, messages, [START] * len(messages), *ids)
                    for source, messages, *ids in parts
                ]
            )
            opened.flush_if_due()
            return run

        yield tick


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("format", ["signalk", "lineprotocol"])
def test_any_ticks_give_what_the_formats_convention_says(format, seed, live, workspace):
    chance, encode = random.Random(seed), delta if format == "signalk" else point
    sources = [Source(name, "tcp://test", format, "d", None) for name in "ab"]
    workspace.add_rules(
        {"kind": "calibration", "equation": "linear", "m": 2, "b": 0, "from": at(4)}
    )
    sent, answers = [], {}
    for _ in range(25):
        parts = []
        for source in chance.sample(sources, chance.randint(1, 2)):
            readings = [
                (chance.randrange(12), chance.randrange(3)) for _ in range(chance.choice([1, 1, 5]))
            ]
            sent += [(source, *reading) for reading in readings]
            parts.append((source, [encode(*reading) for reading in readings]))
        assert live(*parts).fault is None

        if format == "lineprotocol":  # The last write wins.
            kept = {minute: value for _, minute, value in sent}.items()
        else:  # A stream may repeat itself; the other stream saying the same adds nothing.
            kept = [
                reading
                for reading in {tuple(row[1:]) for row in sent}
                for _ in range(max(sent.count((source, *reading)) for source in sources))
            ]
        found = workspace.query("d", "x")
        expected = [(minute, value * (1 + (minute >= 4))) for minute, value in kept]
        assert sorted(zip(found["time"].dt.minute(), found["value"], strict=True)) == sorted(
            expected
        )
        assert set(found["flag"]) == {2}
        answers[workspace.status().commit] = found

    with upriver.open(workspace.path) as fresh:
        assert [fresh.raw(n) for n in range(1, len(sent) + 1)] == [encode(*row[1:]) for row in sent]
        assert all(
            fresh.query("d", "x", as_of=commit).equals(found) for commit, found in answers.items()
        )
        assert fresh.diff(0).effects[0].rows_added == found.height
        assert fresh.verify(rebuild=True).problems == []


def test_a_forwarded_record_keeps_its_id_and_is_stored_once(live, workspace):
    source, first, second = (
        Source("in", "tcp://test", "signalk", "d", None),
        str(uuid4()),
        str(uuid4()),
    )
    live((source, [delta(0, 1)], [first]))
    live((source, [delta(0, 1), delta(1, 2)], [first, second]))
    assert column(workspace, "d", "x") == [1, 2]
    assert workspace.raw(second) == delta(1, 2)
    assert workspace.trace("d", "x", at(1))[0].deliveries[0].record == second
    workspace.add_rules({"kind": "mask", "record": first})
    assert column(workspace, "d", "x") == [None, 2]
    workspace.add_rules({"kind": "decode", "record": second, "exclude": True})
    assert column(workspace, "d", "x") == [None]


def test_a_fault_in_a_decoder_costs_only_the_message_that_provokes_it(live, workspace, monkeypatch):
    read = LineProtocol.read

    def faulty(self, messages, *rest):
        return {}[0] if point(1, 2) in messages else read(self, messages, *rest)

    monkeypatch.setattr(LineProtocol, "read", faulty)
    live(
        (Source("in", "tcp://test", "lineprotocol", "d", None), [point(n, n + 1) for n in range(4)])
    )
    assert column(workspace, "d", "x") == [1, 3, 4]
    assert workspace.status().partly_decoded[0].skipped[0].positions == [2]


def test_messages_are_stored_even_when_values_cannot_be_made(live, workspace, monkeypatch):
    source = Source("in", "tcp://test", "lineprotocol", "d", None)
    with monkeypatch.context() as broken:
        broken.setattr("upriver.engine.ticks.live_plans.Derivation", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in live((source, [point(0, 1)])).fault
    assert (workspace.raw(1), workspace.series().height) == (point(0, 1), 0)
    assert live((source, [point(1, 2)])).fault is None
    assert column(workspace, "d", "x") == [1, 2]


def test_a_stream_that_fails_does_not_hold_up_the_others(live, workspace, monkeypatch):
    good, bad = (Source(name, "tcp://test", "signalk", name, None) for name in ("good", "bad"))
    run = Derivation.run

    def fail_on_bad(self, tracks, *rest):
        run(self, tracks, *rest)
        if any(track.device == "bad" for track in tracks):
            raise ZeroDivisionError

    with monkeypatch.context() as broken:
        broken.setattr(Derivation, "run", fail_on_bad)
        for minute in range(3):
            assert live((good, [delta(minute, 1)]), (bad, [delta(minute, 2)])).fault
    assert (column(workspace, "good", "x"), workspace.series().height) == ([1, 1, 1], 1)
    workspace.run()
    assert column(workspace, "bad", "x") == [2, 2, 2]


def test_formulas_reach_devices_that_are_first_seen_live(live, workspace):
    workspace.add_rules({"kind": "formula", "device": "*", "channel": "y", "expression": "2 * x"})
    sources = {name: Source(name, "tcp://test", "signalk", name, None) for name in "abc"}
    for minute, name in enumerate("aabacbc"):
        live((sources[name], [delta(minute, minute)]))
    assert [column(workspace, name, "y") for name in "abc"] == [[0, 2, 6], [4, 10], [8, 12]]
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize("odd", [b"2021-03-14 02:30:00,9", b"13/45/2021 00:00,9", b'"\xff,,,9'])
@pytest.mark.parametrize("together", [False, True])
def test_one_odd_line_costs_a_live_table_only_that_line(odd, together, live, workspace):
    workspace.add_rules({"kind": "decode", "device": "d", "timezone": "America/New_York"})
    source = Source("in", "tcp://test", "csv", "d", None)
    lines = [b"time,x", b"2021-03-14 01:00:00,1", odd, b"2021-03-14 03:00:00,2"]
    for messages in [lines] if together else [[line] for line in lines]:
        live((source, messages))
    assert column(workspace, "d", "x") == [1, 2]
    assert workspace.status().partly_decoded[0].skipped[0].positions == [3]
    assert workspace.verify(rebuild=True).problems == []


def test_a_zone_rule_leaves_alone_a_stream_whose_times_have_zones(live, workspace, monkeypatch):
    live((Source("in", "tcp://test", "signalk", "d", None), [delta(0, 1)]))
    monkeypatch.delattr("upriver.engine.processing.StreamDecoding")
    workspace.add_rules({"kind": "decode", "device": "d", "timezone": "America/New_York"})
    assert column(workspace, "d", "x") == [1]


def test_a_time_far_ahead_does_not_hide_the_values_that_follow(live, workspace):
    vessel = "vessels.urn:mrn:imo:mmsi:234567890"
    workspace.add_rules({"kind": "formula", "device": "*", "channel": "y", "expression": "2 * x"})
    source = Source("in", "tcp://test", "signalk", vessel, None)
    with closing(Store(workspace.path / "store")) as opened:
        feed = Feed(opened)
        for value, message in enumerate(
            [delta(0, 0), delta(1, 1).replace(b'"20', b'"21'), delta(2, 2)]
        ):
            after = feed.skip_to_now()
            live((source, [message]))
            with opened.reading():
                fresh = feed.fresh(after, opened.history.head())
                branch = TreeBranch.at("", vessel)
                latest = latest_values(feed, branch, vessel, 10, BEGINNING, END)
            for found in (fresh, [entry.value for entry in latest]):
                values = {part.track.channel: part.rows.value.tolist() for part in found}
                assert values == {"x": [value], "y": [2 * value]}


def test_a_damaged_old_chunk_does_not_keep_new_values_out(live, workspace, caplog):
    source = Source("in", "tcp://test", "signalk", "old", None)
    for minute in range(4):
        live((source, [delta(minute, 1)]))
    with closing(Store(workspace.path / "store")) as opened, opened.database.writing():
        opened.database.run("UPDATE blobs SET data = zeroblob(size) WHERE kind = 'decoded'")
    source = Source("in", "tcp://test", "signalk", "new", None)
    assert not any(live((source, [delta(minute, 2)])).fault for minute in range(80))
    assert column(workspace, "new", "x") == [2] * 80
    assert "is damaged" in caplog.text


def test_a_live_stream_that_changes_its_unit_is_converted(live, workspace):
    def header(unit):
        lines = ('"TOA5","S","CR6","1"', '"TIMESTAMP","x"', f'"TS","{unit}"', '"","Smp"')
        return [line.encode() for line in lines]

    def row(minute, value):
        return f'"2024-01-01 00:{minute:02}:00",{value}'.encode()

    workspace.add_rules({"kind": "device", "device": "d", "timezone": "UTC"})
    workspace.add_rules({"kind": "formula", "channel": "y", "expression": "2 * x"})
    source = Source("a", "tcp://test", "toa5", "d", None)
    for messages in ([*header("m"), row(0, 1)], [row(1, 2)], header("cm"), [row(2, 300)]):
        live((source, messages))
    live((source, [row(3, 400)]))
    assert column(workspace, "d", "y") == [2, 4, 6, 8]
    assert workspace.verify(rebuild=True).problems == []
