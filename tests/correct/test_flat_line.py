"""The quick look at a live signal gives the flags that the windows themselves give."""

import numpy as np

from upriver.correct.checks.variation import FlatLine
from upriver.correct.kinds import parse_rule
from upriver.model.times import SECOND

KEYS = {"suspect_threshold": "6s", "fail_threshold": "9s", "tolerance": 1}


def test_uneven_times_get_the_same_flags_with_and_without_the_quick_look(monkeypatch):
    chance, check = (
        np.random.default_rng(0),
        parse_rule({"kind": "check", "test": "flat_line", **KEYS}),
    )
    series = [
        (
            chance.integers(0, 5, rows).cumsum() * SECOND,
            chance.choice([0, 0.6, 1.2, 5, np.nan], rows),
        )
        for rows in chance.integers(1, 12, 2000)
    ]
    quick = [check.judge(time, value, {}).tolist() for time, value in series]
    monkeypatch.setattr(FlatLine, "_steps_in_every_window", lambda *_: False)
    assert quick == [check.judge(time, value, {}).tolist() for time, value in series]
    assert {flag for flags in quick for flag in flags} == {1, 3, 4}
