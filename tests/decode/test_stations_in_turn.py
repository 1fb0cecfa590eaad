"""Stations that follow each other in one table, under a name that says nothing."""

import pytest
from helpers import at

from upriver import InputError
from upriver.decode import checking


def stations(*parts):
    rows = (f"{at(n)},{name},{n % 7}\n" for name, minutes in parts for n in minutes)
    return "time,enw,x\n" + "".join(rows)


@pytest.mark.parametrize("overlap", [12, 100])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_short_overlap_is_a_question_however_large_the_table(
    workspace, write, monkeypatch, overlap, order
):
    monkeypatch.setattr(checking, "_CELLS_COMPARED", 100)
    parts = [("Aber", range(1000)[::order]), ("Bala", range(1000 - overlap, 2000)[::order])]
    path = write(stations(*parts[::order]))
    with pytest.raises(InputError) as asked:
        workspace.ingest(path, "d")
    assert (asked.value.details.code, asked.value.details.choices) == ("several_devices", ["enw"])
    assert workspace.ingest(path, "d", device_column="enw").files[0].readings == 2000 + overlap


def test_it_is_seen_in_a_file_that_grows(workspace, write):
    workspace.ingest(write(stations(("Aber", range(2000)))), "d")
    with pytest.raises(InputError, match="Aber, Bala"):
        workspace.ingest(write(stations(("Aber", range(2000)), ("Bala", range(1988, 2100)))), "d")


def test_a_clock_that_is_set_back_under_one_name_is_no_question(workspace, write):
    parts = ("old", range(1000)), ("new", range(1000, 1500)), ("new", range(1488, 2000))
    assert workspace.ingest(write(stations(*parts)), "d").files[0].readings
