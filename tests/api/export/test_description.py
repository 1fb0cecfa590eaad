"""Every format carries the same description, from the command line, Python and HTTP."""

import csv
import io
import json
import re

import pandas
import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers import at, table

import upriver
from upriver.api.query.file_formats import comment_lines

CHECK = {"kind": "check", "device": "d", "test": "gross_range", "fail_span": [-5, 40]}


@pytest.fixture
def station(workspace, write):
    workspace.ingest(write(f"time,temp\n,degC\n{at(0)},10\n{at(1)},85\n{at(2)},11\n"), "d")
    ice = {"kind": "flag", "device": "d", "flag": 3, "from": at(2), "code": "ICE"}
    place = {"kind": "device", "device": "d", "latitude": -44.5, "timezone": "Etc/GMT+5"}
    workspace.add_rules([CHECK, place, ice | {"reason": 'visit #3,=1+1; "@x'}])
    return workspace


def comments(text):
    about = {"series": [], "places": []}
    for key, value in re.findall(r"^# (\w+): (.*)$", text, re.M):
        about[key] = [*about[key], json.loads(value)] if key in about else json.loads(value)
    return about


def test_what_a_description_says(station):
    about = station.describe("d", wide=True, units="degF", through="2024-01-01", timezone="device")
    assert (about["upriver"], about["commit"], about["timezone"]) == (upriver.__version__, 2, "Etc/GMT+5")  # fmt: skip
    assert about["query"]["until"] == "2024-01-02T05:00:00Z"
    [series] = about["series"]
    assert (series["channel"], series["unit"], series["kind"]) == ("temp", "degF", "sample")
    assert series["columns"] == {"value": "temp", "unit": "temp_unit", "flag": "temp_flag", "qualifiers": "temp_qualifiers"}  # fmt: skip
    assert [*about["flags"]] == ["1", "2", "3", "4", "9"]
    assert about["qualifiers"] == {"ICE": "The site's code for: visit #3,=1+1; \"@x"}
    assert about["places"][0]["latitude"] == -44.5
    assert station.describe("d", until=at(2))["qualifiers"] == {}


@pytest.mark.parametrize("options", [{"wide": True, "units": {"temp": "K"}}, {"start": "2023-12-31 19:01"}, {"every": "1d", "timezone": "device"}])  # fmt: skip
def test_the_described_query_gives_the_same_answer_later(station, write, options):
    rows, about = station.query("d", **options), station.describe("d", **options)
    station.ingest(write(table([1], "other")), "d")
    station.add_rules([{"kind": "mask"}, {"kind": "device", "device": "d", "timezone": "UTC"}])
    again = json.loads(json.dumps(about["query"]))
    device, channels = again.pop("device"), again.pop("channels")
    assert station.query(device, channels, **again).equals(rows)
    assert station.describe(device, channels, **again) == about


def test_parquet_always_has_it(station, cli, tmp_path):
    cli("query", "d", "--wide", "-o", path := tmp_path / "cli.parquet")
    schema = pq.read_schema(path)
    assert json.loads(schema.metadata[b"upriver"]) == station.describe("d", wide=True)
    assert schema.field("temp").metadata == {b"unit": b"degC", b"kind": b"sample"}
    assert pl.read_parquet(path).equals(station.query("d", wide=True))
    assert station.export("d", output=tmp_path / "own.parquet", wide=True).read_bytes() == path.read_bytes()  # fmt: skip


def test_csv_has_it_on_request_and_its_text_stays_text(station, cli, tmp_path):
    plain = cli("query", "d", "--format", "csv").out
    text = cli("query", "d", "--format", "csv", "--metadata").out
    assert plain.startswith("time,") and comments(text) == station.describe("d")
    assert station.export("d", output=tmp_path / "x", format="csv", metadata=True).read_text() == text  # fmt: skip
    rows = [*csv.reader(line for line in text.splitlines() if not line.startswith("#"))]
    assert rows == [*csv.reader(plain.splitlines())]
    assert pandas.read_csv(io.StringIO(text), comment="#").equals(pandas.read_csv(io.StringIO(plain)))  # fmt: skip
    assert pl.read_csv(text.encode(), comment_prefix="#")["qualifiers"][2] == "ICE"
    cells = re.split("[,;]", "".join(re.findall("^#.*", text, re.M)))
    assert not [cell for cell in cells if re.match(r'[\s"\\]*[=+\-@]', cell)]


def test_json_has_it_on_request(station, cli):
    described = cli("query", "d", "--json", "--metadata").json
    assert described == {
        "metadata": station.describe("d"),
        "rows": cli("query", "d", "--json").json,
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.xls", {}, "names no format"),
        ("a.csv", {"format": "netcfd"}, "the nearest is 'netcdf'"),
        ("a.csv", {"evry": "1d"}, "the nearest is 'every'"),
        ("a.nc", {"agg": "max"}, "needs a period"),
        ("no/a.csv", {}, "there is no folder"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(station, tmp_path, name, options, message):
    (folder := tmp_path / "out").mkdir()
    with pytest.raises(upriver.InputError, match=message):
        station.export("d", output=folder / name, **options)
    assert [*folder.iterdir()] == []


def test_each_statistic_is_described(station, tmp_path):
    options = {"every": "1d", "agg": ["auto", "max", "count"], "wide": True}
    schema = pq.read_schema(station.export("d", output=tmp_path / "a.parquet", **options))
    [series] = json.loads(schema.metadata[b"upriver"])["series"]
    assert series["statistics"] == {"value": "mean", "max": "max", "count": "count"}
    assert [*series["columns"].values()] == schema.names[1:]
    assert schema.field("temp_max").metadata == {b"statistic": b"max", b"unit": b"degC"}
    assert schema.field("temp_count").metadata == {b"statistic": b"count"}


def test_times_as_of_a_commit_are_written_in_the_zone_of_that_commit(station, cli):
    words = ("query", "d", "--as-of", 2, "--timezone", "device", "--format", "csv")
    before = cli(*words).out
    station.add_rules({"kind": "device", "device": "d", "timezone": "Asia/Tokyo"})
    assert cli(*words).out == before and "-05:00" in before


@pytest.mark.parametrize("space", ["\u2028", "\x85", "\xa0", "\r\n", "\t"])
def test_no_white_space_lets_text_out_of_a_comment(space):
    name = f'6" pipe{space}=1,{space}=2;-3'
    [line] = comment_lines({"name": name}).decode().splitlines()
    assert json.loads(line.removeprefix("# name: ")) == name
    assert not any(cell.strip().startswith(("=", "-")) for cell in re.split("[,;\t]", line))


@pytest.mark.parametrize("options", [{"ends_interval": True}, {"agg": "trapezoid"}])
def test_a_qualifier_from_beyond_the_range_is_shown_and_explained(workspace, write, options):
    workspace.ingest(write(table([1] * 61)), "d")
    workspace.add_rules({"kind": "qualifier", "device": "d", "code": "ICE", "from": at(60)})
    if "agg" not in options:
        workspace.add_rules({"kind": "channel", "device": "d", **options})
    query = {"every": "1h", "start": at(0), "until": at(60), "agg": options.get("agg")}
    assert workspace.query("d", **query)["qualifiers"].to_list() == ["ICE"]
    assert [*workspace.describe("d", **query)["qualifiers"]] == ["ICE"]
