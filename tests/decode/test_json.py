"""JSON in the shapes that services send, on one line and indented. The samples are constructed."""

import json

import pytest
from helpers import column, moments

import upriver

TIMES = ["2024-03-14T00:00:00", "2024-03-14T01:00:00", "2024-03-14T02:00:00"]
ZULU, EPOCHS, VALUES = (
    [f"{t}Z" for t in TIMES],
    [1710374400, 1710378000, 1710381600],
    [1.5, 2.5, 3.5],
)
PAIRS = [*zip(ZULU, VALUES, strict=True)]


def usgs(name, values, site="01", statistic="00003"):
    rows = [{"value": str(v), "qualifiers": ["P"], "dateTime": t} for t, v in zip(ZULU, values, strict=True)]  # fmt: skip
    variable = {"variableName": name, "unit": {"unitCode": "m"}, "option": statistic, "noDataValue": -999999.0}  # fmt: skip
    source = {"siteName": "Creek", "siteCode": [{"value": site}], "timeZoneInfo": {"defaultTimeZone": {"zoneOffset": "-05:00"}}}  # fmt: skip
    return {"sourceInfo": source, "variable": variable, "values": [{"value": rows}]}


SHAPES = {
    "nested": ({"value": {"timeSeries": [usgs("x", VALUES), usgs("y", [7, 8, 9])]}}, "m"),
    "parallel": ({"utc_offset_seconds": 3600, "timezone": "Europe/Berlin", "hourly_units": {"time": "iso8601", "x": "m"},
                  "hourly": {"time": ["2024-03-14T01:00", "2024-03-14T02:00", "2024-03-14T03:00"], "x": VALUES}}, "m"),
    "head and values": ({"head": {"environment": {"station_name": "a"}, "fields": [{"name": "x", "units": "m"}, {"name": "y"}]},
                         "data": [{"time": t, "no": 1, "vals": [v, 0]} for t, v in PAIRS]}, "m"),
    "named rows": ({"table": {"columnNames": ["time", "x"], "columnUnits": ["UTC", "m"], "rows": PAIRS}}, "m"),
    "first row names": ([["time", "x"], *PAIRS], None),
    "by time": ({"parameter": {"x": dict(PAIRS), "y": dict.fromkeys(ZULU, 0)}}, None),
    "rows by time": ({t: {"x": v} for t, v in PAIRS}, None),
    "pairs": ([{"target": "x", "datapoints": [*zip(VALUES, EPOCHS, strict=True)]}], None),
    "rows with timed parts": ([{"time": t, "x": v, "gateways": [{"time": t, "rssi": -80}] * 2} for t, v in PAIRS], None),
}  # fmt: skip


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_the_same_series(name, indent, workspace, write):
    document, unit = SHAPES[name]
    [report] = workspace.ingest(write(json.dumps(document, indent=indent) + "\n"), "d").files
    found = workspace.query("d", "x")
    assert (moments(found), found["value"].to_list()) == (
        [t.replace("T", " ") for t in TIMES],
        VALUES,
    )
    assert (workspace.series().filter(channel="x")["unit"].item(), report.skipped) == (unit, [])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("sensors", [1, 2])
def test_one_object_is_dated_by_its_own_time(sensors, indent, workspace, write):
    conditions = [{"temp": 62.7, "rain_storm_start_at": EPOCHS[0]}, {"bar": 30.1}][:sensors]
    reply = {"data": {"did": "A", "conditions": conditions, "ts": EPOCHS[2]}, "error": None}
    workspace.ingest(write(json.dumps(reply, indent=indent)), "d")
    assert moments(workspace.query("d", "data.conditions.0.temp")) == ["2024-03-14 02:00:00"]


def test_series_keep_apart_by_station_and_statistic(workspace, write):
    series = [usgs("x", VALUES), usgs("x", [7, -999999, 9], statistic="00001"), usgs("x", [4, 5, 6], "02")]  # fmt: skip
    path = write(json.dumps({"timeSeries": series}))
    with pytest.raises(upriver.InputError, match="device_column='station'"):
        workspace.ingest(path, "d")
    workspace.ingest(path, device_column="station")
    assert column(workspace, "01", "x (00001)") == [7, None, 9]
    assert column(workspace, "02", "x") == [4, 5, 6]


def test_another_table_is_reported_and_can_be_chosen(workspace, write):
    path = write(json.dumps({"hourly": {"time": ZULU, "x": VALUES}, "daily": {"time": ZULU[:2], "y": [1, 2]}}))  # fmt: skip
    [other] = workspace.ingest(path, "d").files[0].skipped
    assert (other.details.setting, other.details.choices) == ("rows_path", ["daily"])
    workspace.ingest(path, "e", rows_path="daily")
    assert column(workspace, "e", "y") == [1, 2]
    with pytest.raises(upriver.InputError, match="no rows at 'dialy'; try `rows_path='hourly'`"):
        workspace.ingest(path, "f", rows_path="dialy")


def test_rows_without_names_or_a_known_time_can_be_read_as_given(workspace, write):
    path = write(json.dumps({"obs": [[3600 * n, v, 0] for n, v in enumerate(VALUES)]}))
    layout = {
        "rows_path": "obs",
        "columns": ["t", "x", "y"],
        "time_format": "seconds since 2024-03-14T00:00Z",
    }
    workspace.ingest(path, "d", **layout)
    assert moments(workspace.query("d", "x"))[-1] == "2024-03-14 02:00:00"


def readings(value):
    return [{"type": "x", "value": value, "unit": "m"}, {"type": "y", "value": 9, "unit": "s"}]


KEYED = {
    "arrays by time": ({"body": {t: [v] for t, v in zip(EPOCHS, VALUES, strict=True)}, "time_server": EPOCHS[2] + 5}, "value", None),
    "start and step": ({"body": [{"beg_time": EPOCHS[0], "step_time": 3600, "value": [[v, 0] for v in VALUES]}]}, "value.0", None),
    "series by name": ({"y": [[t, 9] for t in ZULU], "x": PAIRS}, "x", None),
    "series with units": ({"data": {n: {"unit": u, "list": dict(PAIRS)} for n, u in ("ys", "xm")}}, "x", "m"),
    "rows by day": ({f"2024-03-1{n}": [{"time": t, "x": v}] for n, (t, v) in enumerate(PAIRS)}, "x", None),
    "rows by id": ({f"-N{n:018}": {"timestamp": t, "x": v} for n, (t, v) in enumerate(PAIRS)}, "x", None),
    "numbered cells": ({"time": dict(enumerate(ZULU)), "x": dict(enumerate(VALUES))}, "x", None),
    "entries that move": ([{"time": t, "r": readings(v)[:: (-1) ** n]} for n, (t, v) in enumerate(PAIRS)], "r.x.value", "m"),
    "points": ({"type": "FeatureCollection", "features": [{"geometry": {"type": "Point", "coordinates": [1, 2]},
                "properties": {"time": t, "x": {"value": v, "unitCode": "wmoUnit:m"}}} for t, v in PAIRS]}, "properties.x.value", "m"),
    "an envelope": ({"statusCode": 200, "data": [{"time": t, "x": v} for t, v in PAIRS]}, "x", None),
}  # fmt: skip


@pytest.mark.parametrize("name", KEYED)
def test_keys_and_places_do_not_hide_a_series(name, workspace, write):
    document, channel, unit = KEYED[name]
    [report] = workspace.ingest(write(json.dumps(document)), "d").files
    found = workspace.query("d", channel)
    assert (moments(found), found["value"].to_list()) == (
        [t.replace("T", " ") for t in TIMES],
        VALUES,
    )
    assert (workspace.series().filter(channel=channel)["unit"].item(), report.skipped) == (unit, [])


def test_entries_are_named_in_json_lines_too(workspace, write):
    rows = [{"time": t, "r": readings(v)[:: (-1) ** n]} for n, (t, v) in enumerate(PAIRS)]
    workspace.ingest(write("".join(json.dumps(row) + "\n" for row in rows)), "d")
    assert column(workspace, "d", "r.x.value") == VALUES


@pytest.mark.parametrize(
    ("document", "code"),
    [
        ({"start": ZULU[0], "interval": 10, "values": [*range(20)]}, "numeric_names"),
        ({"log": {f"k{n}": {"ts": t, "x": 1} for n, t in enumerate(EPOCHS)}}, "two_time_columns"),
    ],
)
def test_a_series_is_not_spread_over_channels_at_one_time(document, code, workspace, write):
    with pytest.raises(upriver.InputError) as raised:
        workspace.ingest(write(json.dumps(document)), "d")
    assert raised.value.details.code == code
