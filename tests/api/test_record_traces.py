import pytest
from helpers import at, table

import upriver


def test_a_record_leads_to_its_own_values_and_those_derived_from_them(workspace, write, cli):
    first = workspace.ingest(write(table([1, 2])), "d")
    workspace.ingest(write(table([1, 2, 3])), "d")
    workspace.ingest(write(table([9], "other"), "other.csv"), "d")
    for channel, expression in [("y", "x * 2"), ("z", "y + 1"), ("unrelated", "other")]:
        workspace.add_rules({"kind": "formula", "channel": channel, "expression": expression})
    [record] = workspace.log()[-2]["records"]

    def found(*words):
        traces = cli("trace", *words, "--json").json
        return [(t["channel"], t["time"], t["values"][0]["value"]) for t in traces]

    assert found(record["record"]) == [("x", at(2), 3), ("y", at(2), 6), ("z", at(2), 7)]
    assert found(1, "--as-of", first.commit) == [("x", at(0), 1), ("x", at(1), 2)]
    assert found(1, "-n", 1) == [("x", at(0), 1)]
    assert f"record {record['record']}" in cli("trace", record["record"]).out

    workspace.undo(first.commit + 1)
    assert "no value came from" in cli("trace", record["record"]).err


def test_other_arguments_are_refused(workspace, cli):
    assert "there is no record d" in cli("trace", "d", code=1).err
    assert "DEVICE CHANNEL TIME" in cli("trace", "d", "x", code=2).err
    with pytest.raises(upriver.InputError, match="only a record's id"):
        workspace.trace("d", "x")
