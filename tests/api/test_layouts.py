"""Doubt shows in every layout, and a failed value is left out where it cannot show."""

import csv
import io
import json
import random

import polars as pl
import pytest
from helpers import at, table

from upriver.api.query.layout import aligned
from upriver.engine import levels
from upriver.store.rows import parquet

CHECK = {"kind": "check", "device": "d", "test": "gross_range", "fail_span": [-5, 40]}


@pytest.fixture
def bad(workspace, data):
    workspace.ingest(data / "faults/values/bad.csv", "d", timezone="UTC")
    workspace.add_rules(CHECK)
    return workspace


def coded(code, first, last, **keys):
    keys = keys or {"kind": "flag", "flag": 3}
    return {"device": "d", "from": at(first), "through": at(last), "code": code} | keys


def rows(cli, *words):
    return list(csv.DictReader(io.StringIO(cli("query", "d", "--format", "csv", *words).out)))


@pytest.mark.parametrize("flags", ["site", "none"])
def test_a_wide_table_without_qartod_flags_leaves_a_failed_value_out(bad, cli, flags):
    found = rows(cli, "--wide", "--flags", flags)
    assert [row["temp"] for row in found] == ["10.0", "10.1", "", "10.2", "", "10.1"]
    if flags == "site":
        assert [row["temp_flag"] for row in found] == ["0", "0", "", "0", "", "0"]


def test_another_rules_code_does_not_make_a_failed_value_pass(bad):
    bad.add_rules({"kind": "calibration", "equation": "linear", "m": 1, "b": 0, "code": "C"})
    assert bad.query("d", wide=True, flags="site").row(2)[1:] == (None, "C")


@pytest.mark.parametrize("flags", ["qartod", "site", "none"])
def test_a_long_table_always_has_the_flag(bad, cli, flags):
    row = rows(cli, "--flags", flags)[2]
    assert (row["value"], row["flag"]) == ("85.0", "4") and "gross_range" in row["reason"]


@pytest.mark.parametrize(("layout", "names"), [((), ("value", "flag")), (["--wide"], ("temp", "temp_flag"))])  # fmt: skip
def test_failed_values_are_left_out_on_request_and_their_flags_stay(bad, cli, layout, names):
    found = rows(cli, "--drop-failed", *layout)
    assert [[row[name] for name in names] for row in found[1:3]] == [["10.1", "1"], ["", "4"]]


def test_failed_text_is_left_out_too(workspace, write):
    workspace.ingest(write(table(["on", "off"])), "d")
    workspace.add_rules({"kind": "flag", "flag": 4, "from": at(1)})
    assert workspace.query("d", wide=True, flags="none")["x"].to_list() == ["on", None]


@pytest.mark.parametrize("format", ["gpx", "geojson"])
def test_a_track_leaves_a_failed_fix_out(workspace, write, cli, format):
    fixes = "".join(f"{at(n)},{north},4\n" for n, north in enumerate([52.1, 85.5, 52.2]))
    workspace.ingest(write(f"time,lat,lon\n{fixes}"), "d")
    workspace.add_rules(CHECK | {"channel": "lat", "fail_span": [50, 60]})
    track = cli("query", "d", "--format", format).out
    assert "52.1" in track and "52.2" in track and "85.5" not in track


@pytest.mark.parametrize("flags", ["qartod", "site"])
@pytest.mark.parametrize("is_compacted", [False, True])
def test_every_qualifier_shows_long_and_wide(workspace, write, cli, flags, is_compacted):
    workspace.ingest(write("time,x,y\n" + "".join(f"{at(n)},{n},1\n" for n in range(4))), "d")
    workspace.add_rules(coded("ICE", 1, 2) | {"channel": "x"})
    workspace.add_rules(coded("D", 2, 3, kind="drift", channel="x", offset=1))
    if is_compacted:
        workspace.compact()
    wide = workspace.query("d", wide=True, flags=flags)
    assert wide.columns == ["time", "x", "x_flag", "x_qualifiers", "y", "y_flag"]
    assert wide["x_qualifiers"].to_list() == [None, "ICE", "D; ICE", "D"]
    long = json.loads(cli("query", "d", "x", "--json", "--flags", flags).out)
    assert [row["qualifiers"] for row in long] == [None, "ICE", "D; ICE", "D"]


def test_the_column_of_qualifiers_depends_only_on_the_answer(workspace, write):
    before = workspace.ingest(write(table(range(5))), "d").commit
    added = workspace.add_rules(coded("ICE", 3, 3))
    workspace.revoke(*added.added)
    for _ in range(2):
        assert "qualifiers" in workspace.query("d", as_of=added.commit)
        assert "qualifiers" in workspace.query("d", as_of=added.commit, after=2**62)
        assert "qualifiers" not in workspace.query("d", as_of=added.commit, until=at(3))
        assert "qualifiers" not in workspace.query("d", as_of=added.commit, flags="site")
        assert "qualifiers" not in workspace.query("d", as_of=before)
        assert "qualifiers" not in workspace.query("d")
        workspace.compact()


def test_a_qualifier_late_in_a_long_table_has_its_column_from_the_start(
    workspace, write, monkeypatch
):
    monkeypatch.setattr(levels, "WINDOW_ROWS", 50)
    monkeypatch.setattr(parquet, "SHARED_GROUP", 50)
    monkeypatch.setattr(parquet, "ROW_GROUP", 50)
    workspace.ingest(write(table(range(600))), "d")
    workspace.add_rules([CHECK, coded("ICE", 599, 599)])
    workspace.compact()
    batches = [*workspace.query_batches("d", wide=True)]
    assert len(batches) > 5 and pl.concat(batches)["x_qualifiers"].to_list()[-2:] == [None, "ICE"]


@pytest.mark.parametrize("seed", range(20))
def test_aligning_keeps_every_row_at_its_time(seed):
    choose = random.Random(seed)
    times = [sorted(choose.choices(range(8), k=choose.randrange(9))) for _ in range(3)]
    frames = [
        pl.DataFrame({"time": own, "value": range(len(own))}, {"time": pl.Int64, "value": pl.Int64})
        for own in times
    ]
    places = [{(t, own[:n].count(t)): n for n, t in enumerate(own)} for own in times]
    keys = sorted({key for own in places for key in own})
    shared, spread = aligned(frames)
    assert shared.to_list() == [time for time, _ in keys]
    assert [f["value"].to_list() for f in spread] == [[*map(own.get, keys)] for own in places]


def test_a_code_that_only_failures_get_keeps_the_value_in_a_table_of_site_codes(workspace, write):
    workspace.ingest(write(table([10, 85])), "d")
    workspace.add_rules(CHECK | {"code": "F"})
    assert workspace.query("d", wide=True, flags="site").row(1)[1:] == (85, "F")
    assert workspace.query("d", wide=True).columns == ["time", "x", "x_flag"]
    workspace.add_rules(coded("F", 0, 1, kind="drift", offset=1))
    assert workspace.query("d", wide=True, flags="site").row(1)[1:] == (None, "F")
