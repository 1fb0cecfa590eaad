"""However live messages fall into ticks, the values and the records are the same."""

import json
import random
from contextlib import closing
from uuid import uuid4

import pytest
from helpers import at, column

import upriver
from upriver.decode.lineprotocol import LineProtocol
from upriver.model.times import MINUTE, parse_time
from upriver.pipeline.live import Arrived, LiveRun, Source
from upriver.store import Store, history, store

START = parse_time(at(0))


def delta(minute, value):
    update = {"timestamp": at(minute), "values": [{"path": "x", "value": value}]}
    return json.dumps({"updates": [update]}).encode()


def point(minute, value):
    return f"d x={value} {START + minute * MINUTE}".encode()


@pytest.fixture
def live(workspace, monkeypatch):
    monkeypatch.setattr(store, "_TAIL_COMMITS", 4)
    monkeypatch.setattr(history, "_PACKED", 3)
    with closing(Store(workspace.path / "store")) as opened:
        run = LiveRun(opened, "tester", decodes=True)

        def tick(*parts):
            run.commit(
                [
                    Arrived(source, messages, [START] * len(messages), *ids)
                    for source, messages, *ids in parts
                ]
            )
            opened.tidy()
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
        broken.setattr("upriver.pipeline.live.Derivation", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in live((source, [point(0, 1)])).fault
    assert (workspace.raw(1), workspace.series().height) == (point(0, 1), 0)
    assert live((source, [point(1, 2)])).fault is None
    assert column(workspace, "d", "x") == [1, 2]
