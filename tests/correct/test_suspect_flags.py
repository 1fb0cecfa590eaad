"""A suspect flag leaves failed values failed, unless it is aimed at them."""

from itertools import permutations

import pytest
from helpers import at, column, table

X = {"device": "d", "channel": "x"}
RANGE = {"kind": "check", **X, "test": "gross_range", "fail_span": [0, 50]}
SUSPECT = {"kind": "flag", **X, "flag": "suspect"}
VALUES = [1, 2, 99, 3, 4, 5]


@pytest.fixture
def checked(workspace, write):
    workspace.ingest(write(table(VALUES)), "d")
    workspace.add_rules(RANGE)
    return workspace


@pytest.mark.parametrize("order", [*permutations(["file", "check", "flag"])], ids="-".join)
def test_a_doubted_period_keeps_its_failures_out_of_means(workspace, write, order):
    rules = {"check": RANGE, "flag": SUSPECT | {"from": at(0), "until": at(9)}}
    for step in order:
        if step in rules:
            workspace.add_rules(rules[step])
        else:
            workspace.ingest(write(table(VALUES)), "d")
    assert column(workspace, "d", "x", "flag") == [3, 3, 4, 3, 3, 3]
    assert column(workspace, "d", "x", every="1h", agg="max") == [5]


def test_a_flag_that_is_aimed_at_a_failure_overrules_it(checked):
    aimed = SUSPECT | {"from": at(1), "through": at(3)}
    assert checked.add_rules(aimed | {"overrule": False}, dry_run=True).effects[0].rows_changed == 2
    [rule] = checked.add_rules(aimed).added
    assert checked.add_rules(aimed).unchanged == [rule]
    checked.add_rules(aimed | {"id": rule, "reason": "a flood"})
    assert column(checked, "d", "x", "flag") == [1, 3, 3, 3, 1, 1]
    assert checked.verify(rebuild=True).problems == []


@pytest.mark.parametrize(
    ("keys", "flag"),
    [({"overrule": True}, 3), ({"flag": 1, "overrule": False}, 4), ({"flag": 1, "overrule": True}, 1)],
)  # fmt: skip
def test_the_rule_may_say_it(checked, keys, flag):
    checked.add_rules(SUSPECT | keys)
    assert column(checked, "d", "x", "flag")[2] == flag


def test_a_flag_for_one_time_overrules_a_check_that_comes_later(workspace, write):
    workspace.ingest(write(table(VALUES)), "d")
    workspace.add_rules([SUSPECT | {"from": at(2), "through": at(2)}, RANGE])
    assert column(workspace, "d", "x", "flag") == [1, 1, 3, 1, 1, 1]
