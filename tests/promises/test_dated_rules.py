"""Rules are found by time. Hundreds of them give the model's values, and cost the rest nothing."""

import os
import random

import pytest
from helpers import at, column, store_of, table
from promises.test_histories import History, random_rule, typed

import upriver
from upriver.engine.planning import planner, rule_search


def dated_rule(chance, like):
    """Returns a rule of the same family at another time."""
    start = chance.randrange(45)
    if "at" in like:
        return like | {"at": start}
    keys = {key: value for key, value in like.items() if key not in ("until", "through")}
    is_open = like["kind"] == "calibration" and chance.random() < 0.6
    return keys | {"from": start} | ({} if is_open else {"until": start + chance.randint(1, 4)})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", 6))))
def test_families_of_dated_rules_give_the_values_of_one_run(seed, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(rule_search, "SMALL_FAMILY", 1 + seed % 2)
    monkeypatch.setattr(planner, "_FEW_STEPS", 0)
    chance = random.Random(seed)
    history = History(workspace, tmp_path, chance)
    calibration = {"kind": "calibration", "channel": "a", "equation": "linear", "m": 1, "b": 0}
    families = [calibration | {"device": "d"}, calibration | {"unit": "m"}]
    families += [random_rule(chance, []) for _ in range(5)]

    def add_rule():
        rule = dated_rule(chance, chance.choice(families))
        rule |= {"m": chance.randint(2, 9)} if "m" in rule else {}
        try:
            change = workspace.add_rules(typed(rule), stack=True)
        except upriver.InputError as error:
            assert "overlap" in str(error)
        else:
            history.rules |= dict.fromkeys(change.added, rule)
            for revoked in change.revoked:
                del history.rules[revoked]

    for step in range(60):
        chance.choice([add_rule] * 9 + [history.deliver] * 3 + [history.revoke] * 2)()
        if step % 3 == 2:
            history.check()
    history.check_traces()
    history.reader.close()
    assert workspace.run("d").effects == []
    assert workspace.verify(rebuild=True).problems == []


KINDS = [
    {"kind": "mask"},
    {"kind": "mask", "where": "y > 100"},
    {"kind": "drift", "offset": 1},
    {"kind": "formula", "channel": "x", "expression": "value + 1"},
    {"kind": "calibration", "equation": "linear", "m": 2, "b": 0},
    {"kind": "check", "test": "spike", "suspect_threshold": 1},
]


def test_a_change_a_query_and_a_trace_leave_other_times_rules_unread(workspace, write, monkeypatch):
    rows = "".join(f"{at(minute)},1,2\n" for minute in range(0, 700, 5))
    workspace.ingest(write(f"time,x,y\n{rows}"), "d")

    def rules(*numbers):
        return [
            {"device": "d", "from": at(10 * n), "until": at(10 * n + 6), **kind}
            for n in numbers
            for kind in KINDS[1:] + KINDS[: n % 2]
        ]

    workspace.add_rules(rules(*range(60)))
    parsed, parse = [], rule_search.parse_rule
    monkeypatch.setattr(rule_search, "parse_rule", lambda body: parsed.append(1) or parse(body))
    for work in (
        lambda: workspace.add_rules(rules(60)),
        lambda: workspace.revoke(100),
        lambda: workspace.ingest(write(table({700: 1}), "next.csv"), "d"),
        lambda: workspace.query("d"),
        lambda: workspace.trace("d", "x", at(300)),
        workspace.status,
    ):
        parsed.clear()
        work()
        assert len(parsed) < 90  # of 330; a change opens the rules several times
    assert workspace.verify(rebuild=True).problems == []


def test_channels_share_a_rules_intervals_until_one_of_them_differs(workspace, write):
    workspace.ingest(write(f"time,x,y,z\n{at(0)},1,2,3\n{at(5)},4,5,6\n"), "d")

    def intervals():
        return store_of(workspace).database.one("SELECT count(*) FROM plans")

    first = workspace.add_rules({"kind": "mask", "from": at(0), "until": at(1)})
    before = intervals()
    workspace.add_rules({"kind": "mask", "from": at(5), "until": at(6)})
    assert intervals() == before + 2  # the mask, and where values are stored
    workspace.add_rules({"id": 1, "kind": "mask", "channel": "y", "from": at(0), "until": at(1)})
    assert [column(workspace, "d", name)[0] for name in "xyz"] == [1, None, 3]
    assert workspace.query("d", "x", as_of=first.commit)["value"].to_list() == [None, 4]
