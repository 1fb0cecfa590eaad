"""Users' names and reasons are not taken for the built-in reasons that they resemble."""

import pytest
from helpers import at, table
from publishing import delta, tick

import upriver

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


def test_readings_at_one_time_are_not_merged_by_a_check_named_conflict(workspace):
    tick(workspace, delta(at(0), x=4), delta(at(0), x=6))
    workspace.add_rules(CHECK | {"name": "conflict"})
    [device] = workspace.series()["device"]
    assert workspace.query(device)["reason"].to_list() == ["conflict"] * 2
    assert workspace.query(device, every="1h", agg="sum")["value"].to_list() == [10]
    assert not workspace.trace(device, "x", at(0))[0].in_conflict


def test_a_conflict_is_found_behind_a_check_that_already_says_the_word(workspace, write):
    workspace.add_rules(CHECK | {"name": "conflict"})
    for value in (4, 6):
        workspace.ingest(write(table([value]), f"{value}.csv"), "d")
    assert workspace.query("d")["reason"].to_list() == ["conflict"] * 2
    assert workspace.query("d", every="1h", agg="sum")["value"].to_list() == [5]
    assert workspace.trace("d", "x", at(0))[0].in_conflict
    assert workspace.verify(rebuild=True).problems == []


def test_a_check_whose_name_resembles_a_flag_settles_nothing(workspace, write):
    for value in (4, 6):
        workspace.ingest(write(table([value]), f"{value}.csv"), "d")
    workspace.add_rules(CHECK | {"name": "high; flag: ask Ann"})
    workspace.compact()
    with upriver.open(workspace.path) as reopened:
        assert reopened.query("d")["reason"].to_list() == ["high; flag: ask Ann; conflict"] * 2
        assert conflicts(reopened) == 1
