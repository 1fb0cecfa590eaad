"""Files that say twice when a row was measured, or say it in a way that was once misread."""

import json

import pytest
from helpers import column

from upriver import InputError

NOON = 1710417600  # on 2024-03-14, in UTC


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", **options)
    return raised.value.result.files[0].details


def written(workspace, channel, form="%F %R"):
    return [f"{time:{form}}" for time in column(workspace, "d", channel, "time")]


def twins(names, zone):
    rows = (f"{NOON + 60 * n},2024-03-14T15:0{n}:00{zone},{n}.5\n" for n in range(3))
    return f"{names},x\n" + "".join(rows)


@pytest.mark.parametrize(("name", "first"), [("UNIX time", "12:00"), ("ISO time", "15:00")])
def test_local_time_marked_as_utc_beside_unix_time_is_a_question(name, first, workspace, write):
    path = write(twins("UNIX time,ISO time", "Z"))
    asked = question(workspace, path)
    assert (asked.code, name in asked.choices) == ("two_time_columns", True)
    workspace.ingest(path, "d", time_column=name)
    assert written(workspace, "x", "%R")[0] == first


@pytest.mark.parametrize(
    ("names", "zone"), [("epoch,time", "+03:00"), ("epoch,time", ""), ("time,received_at", "Z")]
)
def test_times_that_do_not_contradict_each_other_are_no_question(names, zone, workspace, write):
    workspace.ingest(write(twins(names, zone)), "d")
    assert written(workspace, "x", "%R") == ["12:00", "12:01", "12:02"]


def test_years_under_an_unknown_name_keep_their_gaps(workspace, write):
    path = write("blwyddyn,month,day,x\n1990,11,30,1\n1990,12,31,2\n1994,1,1,3\n")
    assert question(workspace, path, timezone="UTC").code == "no_date"
    workspace.ingest(path, "d", timezone="UTC", start="1990-11-30")
    assert written(workspace, "x", "%F") == ["1990-11-30", "1990-12-31", "1994-01-01"]


def test_a_measurement_that_begins_like_the_year_stays_a_channel(workspace, write):
    path = write("mV,month,day,x\n1990,11,28,1\n1991,11,29,2\n1994,11,30,3\n")
    workspace.ingest(path, "d", timezone="UTC", start="1990-11-28")
    assert column(workspace, "d", "mV") == [1990, 1991, 1994]


def test_a_monthly_table_whose_days_are_all_missing(workspace, write):
    workspace.ingest(write("Year,Month,Day,x\n1950,1,NA,1\n1950,2,NA,2\n"), "d", timezone="UTC")
    assert written(workspace, "x", "%F") == ["1950-01-01", "1950-02-01"]


def test_milliseconds_after_a_colon(workspace, write):
    text = "Time,Date,x\n10:57:01:000,2024-03-14,1\n10:57:01:050,2024-03-14,2\n"
    workspace.ingest(write(text), "d", timezone="UTC")
    assert written(workspace, "x", "%T.%f") == ["10:57:01.000000", "10:57:01.050000"]


FORECAST = {"forecast": {"daily": [{"day": f"2024-03-1{n}", "o3": n} for n in (5, 6)]}}


def test_a_forecast_is_not_read_in_place_of_the_readings(workspace, write):
    now = {"o3": 29.5, "time": {"iso": "2024-03-14T14:00:00+02:00"}}
    path = write(json.dumps({"data": now | FORECAST}))
    asked = question(workspace, path)
    assert (asked.code, [*asked.choices]) == ("forecast_rows", ["data", "data.forecast.daily"])
    workspace.ingest(path, "d", rows_path="data")
    assert (written(workspace, "o3"), column(workspace, "d", "o3")) == (
        ["2024-03-14 12:00"],
        [29.5],
    )


def test_a_forecast_alone_is_read(workspace, write):
    workspace.ingest(write(json.dumps(FORECAST)), "d", timezone="UTC")
    assert column(workspace, "d", "o3") == [5, 6]


def test_percent_of_something_in_each_cell(workspace, write):
    text = "time,Oxy/% air sat.,rh\n2024-03-14T12:00Z,96.5,22% RH\n2024-03-14T13:00Z,97,23% RH\n"
    workspace.ingest(write(text), "d")
    assert column(workspace, "d", "rh") == [22, 23]
    units = dict(workspace.series().select("channel", "unit").rows())
    assert units == {"Oxy/% air sat.": "% air sat.", "rh": "% RH"}
