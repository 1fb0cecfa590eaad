"""What a file says about its own readings stays with them."""

import polars as pl
import pytest
from helpers import at, column, table


def shown(workspace, channel, device="d"):
    frame = workspace.query(device, channel)
    qualifiers = "qualifiers" if "qualifiers" in frame else pl.lit(None)
    return frame.select("value", "flag", qualifiers).rows()


def test_values_below_a_limit(workspace, data):
    [report] = workspace.ingest(data / "faults/values/censored.csv", "d", timezone="UTC").files
    assert shown(workspace, "no3")[:3] == [(0.5, 2, None), (0.01, 2, "<"), (0.01, 2, "<")]
    assert not report.skipped


def test_grab_samples(workspace, data):
    workspace.ingest(data / "faults/values/grab.csv", device_column="site", timezone="UTC")
    assert shown(workspace, "no3", "A") == [(0.5, 2, None), (0.01, 2, "<; ND")]
    assert shown(workspace, "no3", "B") == [(2.5, 2, None), (99, 4, "REJECTED")]
    assert column(workspace, "B", "no3", "reason")[1] == "source: REJECTED"


@pytest.mark.parametrize("mark", ".,")
def test_limits_as_people_write_them_even_if_nothing_else_is_there(mark, workspace, write):
    cells = ["< 0.01", "≤0.02", ">2400", ">= 1.5", "<0.01", "Ice", "ND", "<LOD"]
    text = "time;x\n" + "".join(f"{at(n)};{c.replace('.', mark)}\n" for n, c in enumerate(cells))
    workspace.ingest(write(text), "d")
    assert shown(workspace, "x") == [
        *[(0.01, 2, "<"), (0.02, 2, "<"), (2400, 2, ">"), (1.5, 2, ">"), (0.01, 2, "<")],
        *[(None, 9, "Ice"), (None, 9, "ND"), (None, 9, "<LOD")],
    ]


NOTHING = [(2, None)] * 3
WORDS = [(1, None), (4, "bad"), (2, "odd")]


@pytest.mark.parametrize(
    ("name", "cells", "of_temp", "of_rh"),
    [
        ("quality", "good,bad,odd", WORDS, WORDS),
        ("temp_quality", "good,bad,odd", WORDS, NOTHING),
        ("TempFlag", "good,bad,odd", WORDS, NOTHING),
        ("Flag_rh", "0,7,0", NOTHING, [(2, None), (2, "7"), (2, None)]),
        ("temp_qc", "1,3,4", [(1, None), (3, "suspect"), (4, "fail")], NOTHING),
        ("temp_qartod_spike", "4,9,4", [(4, "fail"), (2, None), (4, "fail")], NOTHING),
        ("temp_qc", "12,1,4", NOTHING, NOTHING),
        ("temp_flag", "0,1,4", [(2, None), (2, "1"), (2, "4")], NOTHING),
        ("temp_cd", "A:e,P <,P", [(2, "A; e; estimated"), (2, "<; P"), (2, "P")], NOTHING),
        ("QC", ",Rejected by lab,not bad", *[[(2, None), (4, "Rejected by lab"), (2, "not bad")]] * 2),
        ("quality", "1,2,4", NOTHING, NOTHING),
        ("air_quality", "good,bad,poor", NOTHING, NOTHING),
        ("status", "ok,failed,ok", NOTHING, NOTHING),
    ],
)  # fmt: skip
def test_a_wide_table(name, cells, of_temp, of_rh, workspace, write):
    rows = (f"{at(n)},1.5,{cell},50\n" for n, cell in enumerate(cells.split(",")))
    workspace.ingest(write(f"time,temp (degC),{name},rh\n" + "".join(rows)), "d")
    assert [row[1:] for row in shown(workspace, "temp")] == of_temp
    assert [row[1:] for row in shown(workspace, "rh")] == of_rh
    assert name in workspace.series()["channel"]  # Rules may read it.


def test_columns_of_one_name_qualify_the_column_before(workspace, write):
    workspace.ingest(write(f"time,a,flag,b,flag\n{at(0)},1,bad,2,ok\n{at(1)},1,ok,2,E\n"), "d")
    assert shown(workspace, "a") == [(1, 4, "bad"), (1, 1, None)]
    assert shown(workspace, "b") == [(2, 1, None), (2, 2, "E; estimated")]


def test_a_state_called_ice_stays_text(workspace, write):
    workspace.ingest(write(f"time,x,road\n{at(0)},1,Dry\n{at(1)},2,Ice\n"), "d")
    assert column(workspace, "d", "road", "text") == ["Dry", "Ice"]


def test_a_usgs_file(workspace, data, write):
    text = (data / "hydrometry/kentucky_03290500_daily.rdb").read_text()
    text = text.replace("171\tA", "171\tA:e", 1).replace("190\tA", "Ice\tP", 1)
    workspace.ingest(write(text, "daily.rdb"), "d", timezone="UTC")
    found = shown(workspace, "06_00060_00003")
    assert found[:2] == [(171, 2, "A; e; estimated"), (None, 9, "Ice; P")]
    assert {row[1:] for row in found[2:5]} == {(2, "A")}


def test_an_export_is_read_back_with_its_doubt(workspace, write, tmp_path):
    workspace.ingest(write(table([1, "<2", 85])), "d")
    workspace.add_rules(
        {"kind": "check", "device": "d", "test": "gross_range", "fail_span": [0, 9]}
    )
    workspace.query("d", wide=True).write_csv(tmp_path / "wide.csv")
    workspace.ingest(tmp_path / "wide.csv", "copy")
    assert shown(workspace, "x", "copy") == [(1, 1, None), (2, 1, "<"), (85, 4, "fail")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_reading_sent_twice_has_the_doubt_of_both(order, workspace, write):
    for word in ("P", "REJECTED")[::order]:
        workspace.ingest(write(f"time,x,qualifier\n{at(0)},1,{word}\n", f"{word}.csv"), "d")
    assert shown(workspace, "x") == [(1, 4, "P; REJECTED")]
    workspace.add_rules({"kind": "edit", "device": "d", "channel": "x", "at": at(0), "value": 2})
    assert shown(workspace, "x") == [(2, 2, "P")]


def test_a_word_long_after_the_survey_counts(workspace, write):
    rows = "".join(f"{at(n)},{n},\n" for n in range(12_000))
    workspace.ingest(write(f"time,x,x_flag\n{rows}{at(12_000)},<1,bad\n"), "d")
    assert shown(workspace, "x")[-2:] == [(11_999, 2, None), (1, 4, "<; bad")]
