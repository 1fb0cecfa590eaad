"""Users' names and reasons are not taken for the built-in reasons that they resemble."""

import pytest
from helpers import at, table

CHECK = {"kind": "check", "test": "gross_range", "fail_span": [0, 100], "suspect_span": [0, 2]}
CALIBRATION = {"kind": "calibration", "equation": "linear", "m": 1, "b": 0, "unit": "m", "from": at(3)}  # fmt: skip


def conflicts(workspace):
    return sum(found.times for found in workspace.status().devices[0].conflicts)


@pytest.mark.parametrize(
    ("other", "count"),
    [
        (CHECK | {"on": "sensor"}, 3),
        (CHECK | {"on": "sensor", "name": "mask"}, 3),
        (CHECK | {"name": "uncalibrated"}, 3),
        ({"kind": "mask", "until": at(1), "reason": "new; uncalibrated"}, 2),
    ],
)
def test_uncalibrated_rows_are_counted(other, count, workspace, write):
    workspace.ingest(write(table([1, 5, 500, 5])), "d")
    [effect] = workspace.add_rules([CALIBRATION, other]).effects
    assert effect.uncalibrated == count


@pytest.mark.parametrize(
    "rule",
    [
        CHECK | {"name": "conflict"},
        {"kind": "mask", "reason": "two sensors; conflict"},
        {"kind": "flag", "flag": 3, "reason": "two sensors; conflict"},
        {"kind": "low_cutoff", "cutoff": 9, "reason": "two sensors; conflict"},
    ],
)
def test_the_word_alone_is_no_conflict(rule, workspace, write):
    workspace.ingest(write(table([1, 5, 500])), "d")
    workspace.add_rules(rule)
    assert conflicts(workspace) == 0


@pytest.mark.parametrize("names", [("conflict", "range"), ("flag",)])
def test_checks_do_not_hide_a_conflict(names, workspace, write):
    for value in (4, 6):
        workspace.ingest(write(table([value]), f"{value}.csv"), "d")
    workspace.add_rules([CHECK | {"name": name} for name in names])
    assert conflicts(workspace) == 1
    assert workspace.query("d", every="1h", agg="sum")["value"].to_list() == [5]


@pytest.mark.parametrize("reason", ["a timing conflict", "both are real; conflict"])
def test_a_flag_settles_a_conflict_whatever_its_reason(reason, workspace, write):
    for value in (4, 6):
        workspace.ingest(write(table([value]), f"{value}.csv"), "d")
    workspace.add_rules({"kind": "flag", "flag": 3, "reason": reason})
    assert conflicts(workspace) == 0
    assert workspace.query("d", every="1h", agg="sum")["value"].to_list() == [10]
