"""Tables in the shapes that agencies and field crews keep, which were once misread."""

import json

import pytest
from helpers import at, column, table

from upriver import InputError


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", **options)
    return raised.value.result.files[0].details


def written(workspace, channel):
    return [f"{time:%Y-%m-%d %H:%M}" for time in column(workspace, "d", channel, "time")]


@pytest.mark.parametrize(
    "names",
    ["tmin,horatmin,racha,horaracha", "Pegel,Zeit Pegel,Wind,Zeit Wind", "Tmin,TminTime,x,note"],
)
def test_the_time_of_one_channel_does_not_date_a_daily_row(names, workspace, write):
    text = f"fecha,{names}\n2024-03-01,1,05:50,9,13:10\n2024-03-02,2,06:10,8,21:00\n"
    workspace.ingest(write(text.replace("note", "sunset")), "d", timezone="UTC")
    assert written(workspace, names.split(",")[0]) == ["2024-03-01 00:00", "2024-03-02 00:00"]


def test_the_time_of_the_only_reading_dates_its_row(workspace, write):
    text = "Date,Level,Level Time\n2024-03-01,1,05:50\n2024-03-02,2,06:10\n"
    workspace.ingest(write(text), "d", timezone="UTC")
    assert written(workspace, "Level") == ["2024-03-01 05:50", "2024-03-02 06:10"]


@pytest.mark.parametrize("code", ["-1E+10", "1e10", "9.9e37", "-3.4028235e38", "9999999"])
def test_a_few_huge_codes_are_a_question(code, workspace, write):
    path = write(table([code] * 3 + [1.5] * 400, "x"))
    asked = question(workspace, path)
    assert asked.code == "outlying_constant"
    workspace.ingest(path, "d", missing=asked.choices)
    assert column(workspace, "d", "x") == [None] * 3 + [1.5] * 400


def visits(name, first_well, second_well):
    rows = [f"{at(n)},71,1\n" for n in first_well] + [f"{at(n)},73,9\n" for n in second_well]
    return f"time,{name},level\n" + "".join(rows)


@pytest.mark.parametrize("name", ["Location ID", "WellName", "id_stacji", "site"])
@pytest.mark.parametrize("count", [3, 1100])
def test_places_visited_at_different_moments_are_kept_apart(name, count, workspace, write):
    path = write(visits(name, range(2, 2 * count + 2, 2), [1, 3, 5]))
    asked = question(workspace, path)
    assert (asked.code, asked.choices) == ("several_devices", [name])
    workspace.ingest(path, device_column=name)
    assert column(workspace, "73", "level") == [9, 9, 9]


def test_a_second_place_is_noticed_when_a_file_grows(workspace, write):
    workspace.ingest(write(visits("site", [2, 4, 6], [])), "d")
    assert question(workspace, write(visits("site", [2, 4, 6], [3, 5]))).code == "several_devices"


def test_a_replaced_logger_is_no_question(workspace, write):
    workspace.ingest(write(visits("serial", [1, 2, 3], [4, 5, 6])), "d")
    assert column(workspace, "d", "level") == [1, 1, 1, 9, 9, 9]


def test_codes_in_angle_brackets_are_flags_and_no_limits(workspace, write):
    flags = ["<0> ", "<0> ", "<-3> [STS]", "<1> [SDO] (CCU)", "<0> "]
    rows = "".join(f"{at(n)},{n},{flag},400,Error\n" for n, flag in enumerate(flags))
    workspace.ingest(write("time,Turb,F_Turb,CO2,F_CO2\n" + rows), "d")
    assert column(workspace, "d", "Turb", "flag") == [1, 1, 4, 3, 1]
    assert column(workspace, "d", "F_Turb") == [None] * 5
    assert 4 not in column(workspace, "d", "CO2", "flag")


def test_a_year_may_end_at_hour_0_of_a_day_past_its_last(workspace, write):
    text = "Year,DoY,Hour,NEE\n1998,365,23,1\n1998,365,23.5,2\n1998,366,0,3\n1998,366,0.5,4\n"
    [report] = workspace.ingest(write(text), "d", timezone="UTC").files
    assert written(workspace, "NEE")[1:] == ["1998-12-31 23:30", "1999-01-01 00:00"]
    assert report.skipped[0].positions == [5]


def test_spaces_and_tabs_may_both_separate_cells(workspace, write):
    rows = "".join(f"1980 01 0{n} 12\t{n}.5\t0.00\t7.25\t1.5\t2.5\t3.5\n" for n in (1, 2, 3))
    workspace.ingest(write("Year Mnth Day Hr rain a b c d e\n" + rows), "d", timezone="UTC")
    assert column(workspace, "d", "rain") == [1.5, 2.5, 3.5]
    assert written(workspace, "rain")[0] == "1980-01-01 12:00"


def test_slashes_are_missing_values(workspace, write):
    assert workspace.ingest(write(table([1, "/////", 3], "x")), "d").files[0].skipped == []
    assert column(workspace, "d", "x") == [1, None, 3]


@pytest.mark.parametrize("above", ["", "Sample #,1,2,3,4,5\n"])
def test_dates_along_a_line_are_named_as_the_cause(above, workspace, write):
    dates = ",".join(f"2024-03-0{n}" for n in range(1, 6))
    text = f"{above}Date,{dates}\nrain,1.5,2,3,4,5\nwind,5.5,4,3,2,1\n"
    assert question(workspace, write(text), timezone="UTC").code == "times_across"


def test_times_and_values_in_turn_in_one_array(workspace, write):
    reply = {"timestamp": at(99), "data-stream": [at(0), 1.5, at(1), None, at(2), 2.5]}
    workspace.ingest(write(json.dumps(reply), "flow.json"), "d")
    assert column(workspace, "d", "value") == [1.5, None, 2.5]


@pytest.mark.parametrize("indent", [None, 1])
def test_readings_with_their_own_time_do_not_take_the_replys(indent, workspace, write):
    reply = {"time": "2024-03-02T09:00Z", "pond": {"time": "2024-03-01T07:00Z", "temp": 4}}
    path = write(json.dumps(reply, indent=indent) + "\n", "reply.json")
    asked = question(workspace, path)
    assert (asked.code, asked.choices) == ("two_time_columns", ["pond.time", "time"])
    workspace.ingest(path, "d", time_column="pond.time")
    assert written(workspace, "pond.temp") == ["2024-03-01 07:00"]


def test_a_dated_calibration_beside_the_readings_is_no_question(workspace, write):
    reply = {"time": at(0), "temp": 4, "ph": 7, "calibration": {"date": "2020-01-05", "slope": 1}}
    workspace.ingest(write(json.dumps(reply) + "\n", "reply.json"), "d")
    assert column(workspace, "d", "temp") == [4]
