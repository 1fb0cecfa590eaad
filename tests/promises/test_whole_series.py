"""A check on a whole series gives the flags of one run, without computing them all for each row."""

import random

import numpy as np
import pytest
from helpers import at, column, table

from upriver.engine import levels, whole_series
from upriver.engine.evaluation import Evaluation

CHECK = {"kind": "check", "test": "attenuated_signal", "suspect_threshold": 2, "fail_threshold": 1}
BEFORE = [
    {"kind": "calibration", "equation": "linear", "m": 1.5, "b": 7},
    {"kind": "counter", "channel": "x", "max_per_hour": 600, "max_gap": "3m", "glitch": "2m"},
    CHECK | {"on": "sensor", "check_type": "range", "suspect_threshold": 9, "fail_threshold": 4},
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_flags_of_the_whole_series(seed, workspace, write, monkeypatch):
    monkeypatch.setattr(whole_series, "UNTALLIED_ROWS", 2)
    monkeypatch.setattr(levels, "WINDOW_ROWS", 16)
    chance, verdicts = random.Random(seed), set()
    dated = {"from": at(5), "until": at(15)} if seed == 1 else {}
    workspace.add_rules([*BEFORE[:seed], CHECK | dated])
    for step in range(16):
        late = step > 2 and chance.random() < 0.2
        minutes = [chance.randrange(4 * step + 1)] if late else range(4 * step, 4 * step + 4)
        rows = {minute: round(20 + chance.gauss(0, step / 2), 2) for minute in minutes}
        workspace.ingest(write(table(rows), f"{step}.csv"), "d")
        if step % 5 == 4:
            start = chance.randrange(4 * step)
            workspace.add_rules({"kind": "mask", "from": at(start), "until": at(start + 3)})
        # A trace runs the check itself, over the whole series.
        for minute in chance.sample([5, 9, *minutes], 2):
            for trace in workspace.trace("d", "x", at(minute)) if step > 4 else ():
                assert trace.reproduced
                verdicts.add(trace.tests.get("attenuated_signal"))
    assert len(verdicts) > 1
    assert workspace.verify(rebuild=True).problems == []


def test_one_new_row_does_not_compute_the_series_again(workspace, write, monkeypatch):
    values = np.random.default_rng(0).normal(0, 1.5, 5000).round(2)
    workspace.ingest(write(table(dict(enumerate(values.tolist())))), "d")
    workspace.add_rules(CHECK)
    computed, compute = [], Evaluation.values

    def counted(*given):
        computed.append(len((result := compute(*given)).rows))
        return result

    monkeypatch.setattr(Evaluation, "values", counted)
    workspace.ingest(write(table({5000: 1}), "next.csv"), "d")
    assert sum(computed) < 600
    assert set(column(workspace, "d", "x", "flag")) == {3}
    workspace.ingest(write(table({5001: 1000}), "wild.csv"), "d")
    assert set(column(workspace, "d", "x", "flag")) == {1}


def test_a_deviation_that_equals_a_threshold_passes_it(workspace, write):
    workspace.add_rules(CHECK)
    for minute, value in enumerate([0, 2, 0, 2, 1]):
        workspace.ingest(write(table({minute: value}), f"{minute}.csv"), "d")
        assert set(column(workspace, "d", "x", "flag")) == {3 if minute % 2 else 4}
