"""Headers that say little, and cells that look like something else."""

from datetime import date, timedelta

import pytest
from helpers import at, column, moments

from upriver import InputError


def rows(form, count=3):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(count))


def units(workspace):
    return {name: unit or None for name, unit in workspace.series()["channel", "unit"].rows()}


def days(name, first, stop):
    start = date(2020, 1, 1)
    return "".join(f"{name},{start + timedelta(n)},{n % 7 + first}\n" for n in range(first, stop))


def test_stations_that_overlap_a_little_are_a_question(workspace, write):
    path = write("Kennung,date,rain\n" + days("M47", 0, 400) + days("M46", 380, 420))
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", timezone="UTC")
    assert raised.value.details.code == "several_devices"
    assert [*raised.value.details.choices] == ["Kennung"]


def test_one_station_that_overlaps_itself_a_little_is_read(workspace, write):
    path = write("Kennung,date,rain\n" + days("M47", 0, 400) + days("M47", 380, 420))
    workspace.ingest(path, "d", timezone="UTC")
    assert column(workspace, "d", "rain", "flag").count(3) == 40


def test_a_heading_spans_a_column_that_is_named_by_its_unit(workspace, write):
    header = "HEADING,Timecode,Water temp,,Pressure,\nUNITS,Timecode,Raw,°C,Raw,bar\n"
    workspace.ingest(write(header + rows("DATA,{t},2941{n},16.{n},2634{n},1.0{n}")), "d")
    assert units(workspace).items() >= {"Water temp °C": "°C", "Pressure bar": "bar"}.items()
    assert column(workspace, "d", "Pressure bar") == [1, 1.01, 1.02]


def test_an_id_with_a_letter_is_text(workspace, write):
    text = "time,indicativo,where,load\n" + rows("{t},1111X,0016A,00{n:02}A", 20)
    workspace.ingest(write(text), "d")
    assert units(workspace) == {"indicativo": None, "where": None, "load": "A"}
    assert column(workspace, "d", "where", "text")[0] == "0016A"


def test_a_padded_date_is_no_spreadsheets_day(workspace, write):
    workspace.ingest(write("date,time,x\n" + rows("041523,16211{n},1")), "d", timezone="UTC")
    assert moments(workspace.query("d", "x"))[0] == "2023-04-15 16:21:10"


def test_a_padded_date_alone_is_a_question(workspace, write):
    path = write("date,x\n" + rows("041{n}23,1.{n}", 6))
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", timezone="UTC")
    assert raised.value.details.setting == "time_format"
    workspace.ingest(path, "d", timezone="UTC", time_format="%m%d%y")
    assert moments(workspace.query("d", "x"))[0] == "2023-04-10 00:00:00"


def test_parts_of_a_time_in_two_letters(workspace, write):
    path = write("yr,mo,da,hr,mn,sc,Hs\n" + rows("22,09,29,1{n},19,06,0.5{n}", 6))
    workspace.ingest(path, "d", timezone="UTC")
    assert moments(workspace.query("d"))[:2] == ["2022-09-29 10:19:06", "2022-09-29 11:19:06"]


def test_conductance_after_the_minutes_is_no_second(workspace, write):
    path = write("year,month,day,hour,minute,SC\n" + rows("2022,9,29,1{n},19,4{n}"))
    workspace.ingest(path, "d", timezone="UTC")
    assert column(workspace, "d", "SC") == [40, 41, 42]


def test_units_before_a_serial_number_or_without_a_space(workspace, write):
    stated = {"Temp (°C) LGR S/N: 2002435, #2002435": "°C", "precipMM": "mm", "gustKmph": "km/h"}
    workspace.ingest(write(";".join(["time", *stated]) + "\n" + rows("{t};1;2;3")), "d")
    assert units(workspace) == stated


def test_units_among_flags_above_the_names(workspace, write):
    above = "when,See Legend,C,Flag Code,mb,Flag Code,mm,Flag Code\n"
    names = "DateTimeStamp,Historical,ATemp,F_ATemp,BP,F_BP,Prcp,F_Prcp\n"
    workspace.ingest(write(above + names + rows("{t},0,2{n},<0>,101{n},<0>,0,<0>")), "d")
    stated = {name: unit for name, unit in units(workspace).items() if unit}
    assert stated == {"ATemp": "C", "BP": "mb", "Prcp": "mm"}
