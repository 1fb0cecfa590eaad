"""Formulas that read each other, in chains far longer than Python's stack."""

import pytest
from helpers import at, column, table

import upriver

pytestmark = pytest.mark.slow

LENGTH = 1050
LAST = f"c{LENGTH}"


def step(n, expression=None):
    return {"kind": "formula", "device": "d", "channel": f"c{n}", "expression": expression or f"c{n - 1} + 1"}  # fmt: skip


def test_every_verb_follows_a_long_chain(workspace, write):
    record = workspace.ingest(write(table([1], "c0")), "d").files[0].record
    added = workspace.add_rules([step(n) for n in range(LENGTH, 0, -1)])
    assert column(workspace, "d", LAST) == [LENGTH + 1]
    assert len(workspace.trace(record)) == LENGTH + 1
    [trace] = workspace.trace("d", LAST, at(0))
    assert trace.reproduced

    workspace.add_rules({"kind": "channel", "channel": "c0", "ends_interval": True})
    [day] = workspace.query("d", LAST, every="1d")["time"]
    assert f"{day:%F}" == "2023-12-31"
    workspace.ingest(write(table([1, 2], "c0")), "d")
    assert column(workspace, "d", LAST) == [LENGTH + 1, LENGTH + 2]
    assert workspace.status().devices[0].conflicts == []
    assert workspace.verify(rebuild=True).problems == []
    workspace.undo(added.commit)
    assert workspace.series()["channel"].to_list() == ["c0"]


def test_a_long_cycle_is_refused_in_few_words(workspace, write):
    workspace.ingest(write(table([1], "c0")), "d")
    with pytest.raises(
        upriver.InputError, match=r"cycle: c1 needs c0 needs c400 .{,150} needs c1;"
    ):
        workspace.add_rules([*map(step, range(1, 401)), step(0, "value + c400")])


def test_channels_without_readings_that_name_each_other_have_no_values(workspace, write):
    workspace.ingest(write(table([1], "c0")), "d")
    assert workspace.add_rules([step(1, "decoded(c2)"), step(2, "value + c1")]).effects == []
