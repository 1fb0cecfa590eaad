"""An approved period's statistics depend on the rows beside it, and still do not change."""

import pytest
from helpers import at, table

import upriver

TEMP = {"device": "d", "channel": "temp"}


def periods(workspace, every="4m", **options):
    statistics = ["mean", "trapezoid", "coverage"]
    return workspace.query("d", "temp", every=every, agg=statistics, approved=True, **options)


@pytest.fixture
def across(logged):
    """The minutes 4 to 9 under two approvals, of which the later keeps earlier values."""
    logged.add_rules({"kind": "offset", **TEMP, "offset": 1})
    logged.approve("d", start=at(4), until=at(6), reason="reviewed")
    logged.approve("d", start=at(6), until=at(10), reason="as published", as_of=1)
    before = periods(logged)
    logged.add_rules({"kind": "edit", **TEMP, "at": at(3), "value": 99})
    logged.add_rules({"kind": "mask", **TEMP, "until": at(4)})
    return before


def test_partly_reopening_leaves_the_other_periods(logged, across):
    logged.reopen("d", start=at(8), until=at(10), reason="a doubt")
    logged.add_rules({"kind": "offset", "device": "d", "channel": "level", "offset": 1})
    assert periods(logged).equals(across) and across.height == 1


def test_pruning_leaves_them(logged, across):
    before = periods(logged, "5m")
    logged.prune(
        before=logged.add_rules({"kind": "edit", **TEMP, "at": at(10), "value": 99}).commit
    )
    assert periods(logged, "5m").equals(before) and before.height == 1


def test_erasing_a_file_that_came_later_leaves_them(approved, write):
    before = periods(approved, "2m")
    approved.ingest(write(table({3: 99, 5.5: 1, 6.5: 1}, "temp"), "late.csv"), "d")
    approved.add_rules({"kind": "edit", **TEMP, "at": at(6), "value": 99})
    approved.erase("late.csv", reason="not ours")
    assert periods(approved, "2m").equals(before) and before.height == 2


def test_erasing_their_neighbours_needs_the_nearest_reopened(workspace, write):
    workspace.ingest(write(table([n % 7 for n in range(1500)], "temp"), "ours.csv"), "d")
    workspace.ingest(write(table({1500: 50, 1501: 60}, "temp"), "next.csv"), "d")
    workspace.add_rules({"kind": "offset", **TEMP, "offset": 1})
    workspace.approve("d", start=at(0), until=at(1500), reason="reviewed")
    before = periods(workspace)
    with pytest.raises(upriver.InputError, match=f"reopened first: d temp from {at(476)} "):
        workspace.erase("next.csv", reason="not ours")
    workspace.reopen("d", start=at(476), until=at(1500), reason="not ours")
    workspace.add_rules({"kind": "edit", **TEMP, "at": at(476), "value": 99})
    workspace.erase("next.csv", reason="not ours")
    assert periods(workspace).equals(before.head(119))
