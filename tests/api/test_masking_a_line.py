"""A mask with `record` and `line` picks one of the readings that share a time."""

import pytest
from helpers import at

import upriver


def rows(*values):
    return "time,x\n" + "".join(f"{at(0)},{value}\n" for value in values)


def mask(workspace, record, **keys):
    workspace.add_rules({"kind": "mask", "device": "d", "record": record} | keys)
    values = workspace.query("d")
    return values.filter(values["flag"] != 9)


@pytest.mark.parametrize("wrong", [9, "NAN", -9999])
def test_the_other_reading_is_left_without_a_conflict(workspace, write, wrong):
    workspace.ingest(write(rows(2, wrong)), "d")
    assert mask(workspace, 1, line=3).select("value", "flag").rows() == [(2, 2)]


def test_one_of_two_texts_is_masked(workspace, write):
    workspace.ingest(write(rows("open", "shut")), "d")
    assert mask(workspace, 1, line=2)["text"].to_list() == ["shut"]


def test_downloads_that_repeat_the_reading_do_not_bring_it_back(workspace, write):
    workspace.ingest([write(rows(9), "a.csv"), write(rows(2, 9), "b.csv")], "d")
    assert mask(workspace, 2, line=3)["value"].to_list() == [2]
    workspace.ingest(write(rows(9.0, 2.0), "c.csv"), "d")
    assert workspace.query("d").drop_nulls("value").select("value", "flag").rows() == [(2, 2)]
    assert workspace.verify(rebuild=True).problems == []


def test_a_line_needs_its_record(workspace):
    with pytest.raises(upriver.InputError, match="`line` needs the one `record`"):
        workspace.add_rules({"kind": "mask", "device": "d", "line": 3})
