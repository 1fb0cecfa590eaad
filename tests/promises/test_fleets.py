"""Tracks that a tick derives together get the bits and the history that each would get alone."""

import os
import random
from contextlib import ExitStack

import pytest
from helpers import at, column
from promises.model import Model
from promises.test_histories import observed, random_rule, typed
from scaling import derived

import upriver
from upriver.engine.engine import Engine
from upriver.engine.ticks import appending, live_plans
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.times import MINUTE, parse_time
from upriver.store import store
from upriver.store.rows import ends, tail

DEVICES = [f"d{number}" for number in range(6)]
CHECKS = [
    {"test": "gross_range", "fail_span": [1, 8]},
    {"test": "spike", "suspect_threshold": 1.01, "fail_threshold": 4.01},
    {"test": "rate_of_change", "threshold": 0.0301},
    {"test": "flat_line", "suspect_threshold": 2, "fail_threshold": 5, "tolerance": 1.51},
    {"test": "attenuated_signal", "suspect_threshold": 2.013, "fail_threshold": 0.713}
    | {"test_period": 7, "min_obs": 2},
]
OTHERS = [
    {"kind": "warmup", "gap": 3, "duration": 2},
    {"kind": "low_cutoff", "cutoff": 2.5, "hold": True},
    {"kind": "formula", "expression": "value * 2"},
    {"kind": "offset", "offset": 0.25},
    {"kind": "check", "on": "sensor", **CHECKS[1]},
    {"kind": "check", "from": 0, "until": 12, **CHECKS[1]},
    {"kind": "mask", "from": 9, "until": 11},
]


class Station:
    """A workspace with a live run."""

    def __init__(self, stack, path):
        self.workspace = stack.enter_context(upriver.init(path))
        self.engine = stack.enter_context(Engine(path, "tester"))
        self.run = LiveRun(self.engine, decodes=True)
        self.source = Source("in", "tcp://test", "lineprotocol", "fleet", None)

    def tick(self, readings):
        first = parse_time(at(0))
        lines = [f"{d} a={value} {first + m * MINUTE}".encode() for d, m, value in readings]
        self.run.commit([Arrived(self.source, lines, [first] * len(lines))])
        self.engine.flush_if_due()
        assert self.run.fault is None


def rows_with_history(station):
    return {key: rows for key, rows in derived(station.workspace).items() if len(key) == 2}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 6))))
def test_a_fleet_gets_together_what_each_device_gets_alone(seed, tmp_path, monkeypatch):
    chance, together_did = random.Random(seed), []
    monkeypatch.setattr(store, "TAIL_COMMITS", chance.choice([2, 5, 20]))
    monkeypatch.setattr(tail, "MANY_TRACKS", chance.choice([2, 100]))
    monkeypatch.setattr(ends, "MOST_ROWS", chance.choice([15, 1000]))
    monkeypatch.setattr(appending, "MOST_TRACKS", chance.choice([4, 100]))
    correct = appending.correct_together
    monkeypatch.setattr(
        appending, "correct_together", lambda *given: together_did.append(1) or correct(*given)
    )
    rules = [{"channel": "a", **rule} for rule in chance.sample(OTHERS, 2)]
    for n, device in enumerate(DEVICES):
        own = {"device": device, "channel": "a"}
        rules += [
            own | {"kind": "calibration", "equation": "linear", "m": 1 + n / 7, "b": 0, "from": 0},
            own | {"kind": "check", **CHECKS[seed % len(CHECKS)]},
        ]
    with ExitStack() as stack:
        together, alone = (Station(stack, tmp_path / name) for name in ("together", "alone"))
        for station in (together, alone):
            station.workspace.add_rules([*map(typed, rules)])
        sent = {}
        for minute in range(30):
            if minute % 6 == 5:
                rule = random_rule(chance, []) | {"device": chance.choice(DEVICES), "channel": "a"}
                if rule["kind"] != "calibration" and "b" not in rule.get("where", "") + rule.get(
                    "expression", ""
                ):
                    for station in (together, alone):
                        added = station.workspace.add_rules(typed(rule), stack=True).added
                    rules += [rule] * len(added)
            readings = [
                (device, time, chance.choice([minute % 9, 4, 4, 9.5, -9999]))
                for device in DEVICES
                if chance.random() < 0.9
                for time in [minute if chance.random() < 0.95 else chance.randint(0, minute)]
            ]
            sent |= {(device, time): value for device, time, value in readings}
            for station, fewest in ((together, 1), (alone, len(DEVICES) + 1)):
                monkeypatch.setattr(appending, "FEWEST_TRACKS", fewest)
                station.tick(readings)

        assert len(together_did) > 15
        assert rows_with_history(together) == rows_with_history(alone)
        for device in DEVICES:
            own = [rule for rule in rules if rule.get("device", device) == device]
            model = Model([("a", m, v, 0) for (d, m), v in sent.items() if d == device], own)
            expected = [pytest.approx(row) for row in model.values("a")]
            assert observed(together.workspace, "a", device=device) == expected
        assert together.workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize("check", CHECKS[1:], ids=lambda check: check["test"])
def test_sentences_that_arrive_at_one_time_are_derived_together_too(check, tmp_path, monkeypatch):
    chance, tracks_done, correct = random.Random(0), [], appending.correct_together
    monkeypatch.setattr(store, "TAIL_COMMITS", 5)
    monkeypatch.setattr(
        appending,
        "correct_together",
        lambda rows, chains: tracks_done.append(len(chains)) or correct(rows, chains),
    )
    with ExitStack() as stack:
        together, alone = (Station(stack, tmp_path / name) for name in ("together", "alone"))
        for station in (together, alone):
            station.workspace.add_rules(typed({"kind": "check", **check}))
            station.source = Source("in", "tcp://test", "nmea0183", "boat", None)
        time = parse_time(at(0))
        for tick in range(12):
            lines = [b"$IIXDR,C,%d,C,T%d" % (chance.choice([4, 4, 9]), n % 3) for n in range(9)]
            times = [time := time + MINUTE * (chance.random() < 0.3) for _ in lines]
            for station, fewest in ((together, 1), (alone, 4)):
                monkeypatch.setattr(appending, "FEWEST_TRACKS", fewest)
                if tick == 8:  # Another connection may repeat what the last one said.
                    station.source = Source("in", "tcp://test", "nmea0183", "boat", None)
                station.run.commit([Arrived(station.source, lines, times)])
                station.engine.flush_if_due()

        assert tracks_done[:7] == [3] * 7
        assert rows_with_history(together) == rows_with_history(alone)
        assert together.workspace.verify(rebuild=True).problems == []


def test_a_device_is_visited_only_when_it_or_what_it_reads_changes(tmp_path, monkeypatch):
    visited, run = set(), live_plans.Derivation.run

    def watched(self, tracks, *rest):
        visited.update(track.device for track in tracks)
        run(self, tracks, *rest)

    with ExitStack() as stack:
        station = Station(stack, tmp_path / "station")
        chain = [("well", "a - air.a"), ("sum", "2 * well.b")]
        station.workspace.add_rules(
            {"kind": "formula", "device": device, "channel": "b", "expression": expression}
            for device, expression in chain
        )
        station.tick([("well", 0, 10), ("other", 0, 1)])
        monkeypatch.setattr(live_plans.Derivation, "run", watched)
        station.tick([("another", 1, 1)])
        station.workspace.add_rules({"kind": "mask", "device": "other"})
        assert visited == {"another", "other"}
        station.tick([("air", 0, 3)])
        assert station.workspace.query("sum", "b")["value"].to_list() == [14]


def test_a_silent_device_is_forgotten_and_then_planned_again(tmp_path, monkeypatch):
    monkeypatch.setattr(live_plans, "SILENT_SECONDS", 0)
    with ExitStack() as stack:
        station = Station(stack, tmp_path / "station")
        station.workspace.add_rules({"kind": "calibration", "equation": "linear", "m": 2, "b": 0})
        for minute, device in enumerate(["ship", "own", "own", "own"]):
            station.tick([(device, minute, 1)])
        assert [*station.run._plans._devices] == ["own"]
        station.tick([("ship", 9, 3)])
        assert column(station.workspace, "ship", "a") == [2, 6]


@pytest.mark.parametrize("check", CHECKS[1:3], ids=lambda check: check["test"])
def test_a_late_reading_before_a_check_begins_is_seen_by_its_first_row(check, tmp_path):
    with ExitStack() as stack:
        station = Station(stack, tmp_path / "station")
        station.workspace.add_rules(typed({"kind": "check", "from": 10, **check}))
        station.tick([("d", minute, 1) for minute in (8, 10, 11, 12)])
        station.tick([("d", 9, 100)])
        assert column(station.workspace, "d", "a", "flag")[2] > 2
        assert station.workspace.verify(rebuild=True).problems == []
