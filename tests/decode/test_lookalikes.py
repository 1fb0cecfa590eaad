"""Cells and names that look like a time, a unit or a device, and are something else."""

import json

import pytest
from helpers import at, column

from upriver import InputError
from upriver.decode.table.labels import plain_labels
from upriver.decode.table.unit_endings import units_in_endings


def rows(form, count=3):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(count))


def units(workspace):
    return {name: unit or None for name, unit in workspace.series()["channel", "unit"].rows()}


@pytest.fixture
def ingest(workspace, write):
    return lambda text, **more: workspace.ingest(write(text), "d", timezone="UTC", **more).files[0]


def question(ingest, text, **options):
    with pytest.raises(InputError) as raised:
        ingest(text, **options)
    return raised.value.details


@pytest.mark.parametrize(
    ("header", "row", "hour"),
    [
        ("time,x,kind", "2024-03-14 04:0{n},{n},PM", "04"),
        ("time,pollutant,x", "2024-03-14 04:0{n},PM,{n}", "04"),
        ("time,shift,x", "2024-03-14 14:0{n},AM,{n}", "14"),
        ("date,time,half,x", "2024-03-14,4:0{n},PM,{n}", "16"),
        ("time,x,AM/PM", "2024-03-14 4:0{n},{n},PM", "16"),
        ("time,half,x", "2024-03-14 12:0{n},PM,{n}", "12"),
        ("time,half,x", "2024-03-14 12:0{n},AM,{n}", "00"),
    ],
)
def test_only_a_clocks_own_pm_moves_it(header, row, hour, ingest):
    assert ingest(f"{header}\n{rows(row)}").first == f"2024-03-14T{hour}:00:00Z"


@pytest.mark.parametrize(("name", "version"), [("S/W", "3.1.{n}"), ("Firmware", "3.1.1{n}")])
def test_versions_are_no_dates(name, version, workspace, ingest):
    sensors = f"Model,Submodel,S/N,{name}\n" + rows("pH,2,21H10{n}," + version, 9)
    file = ingest(sensors + "\nDate,Time,temp,pH\n09/15/2021,11:20:52AM,23.8,7.1\n")
    assert (file.first, column(workspace, "d", "temp")) == ("2021-09-15T11:20:52Z", [23.8])


@pytest.mark.parametrize(
    "stamp",
    [
        "As of 11:0{n} PM, Thu Sep 27 2018",
        "Last Updated: 11:0{n} PM, Thu Sep 27 2018",
        "11:0{n} pm on 27 September 2018",
        "23:0{n} UTC Sep 27, 2018",
        "as of 2018-09-27 23:0{n}",
    ],
)
def test_times_and_extremes_in_words(stamp, workspace, ingest):
    file = ingest("date,high,baro\n" + rows(f'"{stamp}",8{{n}} °F at 4:34 PM,29.9{{n}} in Hg'))
    assert file.first == "2018-09-27T23:00:00Z"
    assert column(workspace, "d", "high") == [80, 81, 82]
    assert units(workspace) == {"high": "°F", "baro": "in Hg"}


def test_a_named_time_column_is_found_above_odd_cells(workspace, ingest):
    text = "when,wind\n" + rows("day 14 of 03/2024 at 10h0{n},{n} mph")
    assert question(ingest, text, time_column="when").code == "unreadable_time"
    ingest(text, time_column="when", time_format="day %d of %m/%Y at %Hh%M")
    assert column(workspace, "d", "wind") == [0, 1, 2]


def test_unix_times_among_written_ones_are_in_utc(workspace, write):
    text = "time,x\n" + rows("2024-03-14 10:0{n}:00,{n}") + "1710414000,3\n1710414060000,4\n12,5\n"
    [file] = workspace.ingest(write(text), "d", timezone="UTC+01:00").files
    assert (file.first, file.last) == ("2024-03-14T09:00:00Z", "2024-03-14T11:01:00Z")
    assert column(workspace, "d", "x") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("cell", ["Mai 6{n}", "1{n}. Okt", "1{n}-Jun", "Jun-7{n}", "1{n}.05.2021"])
def test_numbers_that_became_dates_are_reported(cell, ingest):
    file = ingest(f"time;temp;hum\n{rows('{t};' + cell + ';40')}{at(5)};14.2;40\n")
    assert [(each.cause, each.count) for each in file.skipped] == [("temp is not a number", 3)]


@pytest.mark.parametrize(
    "months",
    [
        "JAN FEV MAR AVR MAI JUIN JUIL AOUT SEP OCT NOV DEC",
        "JAN FEV MAR AVR MAI JUI JUI AOU SEP OCT NOV DEC",
        "Jan Febuary Mar Apr Mei Jun Jul Agt Sep Okt Nop Des",
    ],
)
def test_months_in_unknown_spellings_are_known_by_their_place(months, workspace, ingest):
    cells = ",".join(f"{month}.5" for month in range(12))
    ingest(f"year,{months.replace(' ', ',')},total\n" + rows("199{n}," + cells + ",72"))
    assert column(workspace, "d", "value") == [month + 0.5 for month in range(12)] * 3
    assert units(workspace).keys() == {"value", "total"}


def test_years_sorted_by_kind_are_one_series(workspace, ingest):
    kinds = {"wet": range(1990, 2002, 2), "dry": range(1991, 2003, 2)}
    lines = (f"{year},{year - 1990},{kind}\n" for kind, years in kinds.items() for year in years)
    ingest("year,flow,kind\n" + "".join(lines))
    assert column(workspace, "d", "flow") == [*range(12)]


@pytest.mark.parametrize("keys", [("150180060", "150180110"), ("20100301", "1100204500")])
def test_stations_whose_numbers_look_like_times_stay_apart(keys, workspace, ingest):
    series = {key: [{"time": at(n), "value": n} for n in range(3)] for key in keys}
    ingest(json.dumps(series), accept="numeric_names")
    assert units(workspace).keys() == {*keys}


def test_keys_that_date_their_rows_name_no_channel(workspace, ingest):
    days = {"20240314": "2024-03-14", "1710460800": "2024-03-15"}
    series = {k: [{"time": f"{day} 10:0{n}", "x": n} for n in range(3)] for k, day in days.items()}
    ingest(json.dumps(series))
    assert column(workspace, "d", "x") == [0, 1, 2] * 2


def test_captions_in_rows_are_offered_as_names(ingest):
    text = rows(
        "14:53:1{n} 2011-08-02     device: 0  80.4\n14:53:1{n} 2011-08-02     device: 1  75.0"
    )
    [names] = question(ingest, text).choices
    assert [*names] == ["time", "date", "column 3", "device", "column 5"]
    assert question(ingest, text, columns=names).code == "several_devices"


@pytest.mark.parametrize(
    "line",
    [
        "14/03/2024 - 10:0{n}:00 - Temp -{n}.5 - Hum. 61 %  - Wind 0.1 -Pm 2.5 4.9",
        "{t}, Temp -{n}.5, Hum. 61%, Pm 2.5 4.9",
        "{t} | Temp -{n},5 | Hum. 61 % | Pm 2.5 4,9",
    ],
)
def test_names_and_values_without_a_sign_between_them(line, workspace, ingest):
    assert ingest("Air logger\n" + rows(line, 4)).format == "pairs"
    assert column(workspace, "d", "Temp") == [-0.5, -1.5, -2.5, -3.5]
    assert column(workspace, "d", "Pm 2.5") == [4.9] * 4
    assert units(workspace)["Hum. (%)"] == "%"


@pytest.mark.parametrize("row", ["{t},Site 1,Plot 2,2{n}.5", "{t},Site 1,2{n}.5", "{t} A 2{n} B 4"])
def test_numbered_places_are_no_names_and_values(row, ingest):
    assert question(ingest, rows(row)).code == "no_header"


def test_capitals_in_brackets_are_units_only_if_known():
    others = ["CO(GT)", "S1(CO)", "S3(NOx)", "S5(O3)", "Hardness (as CaCO3)", "Temp (TOP)"]
    stated = ["NTU", "CFS", "PSU", "KPa", "MJ", "DegC", "InHg", "Hz", "PPM", "VDC", "KWh"]
    labels = plain_labels([*others, *(f"x ({unit})" for unit in stated)])
    assert [label.unit for label in labels] == [None] * len(others) + stated


def test_an_ending_is_a_whole_unit():
    stated = {"tempC": "°C", "q_cms": "m³/s", "SPC-uS/cm": "µS/cm", "temp_2_m_C": "°C"}
    stated["O2_mgpL"] = "mg/L"
    others = [
        "precip_kg_m_2", "rain_l_m_2", "batt_m_v", "batt_milli_volts", "press_k_pa", "press_m_bar",
        "level_acre_ft", "flow_velocity_cms", "phaseC",
    ]  # fmt: skip
    assert units_in_endings((*stated, *others)) == stated
    assert units_in_endings(("tempA", "tempC")) == {}


@pytest.mark.parametrize(
    ("line", "unit"),
    [
        ("temperature, degrees Celsius (ºC)", "°C"),
        ("Temperature unit: F", "°F"),
        ("Unit of temp = degC", "°C"),
        ("Temperature: 25 °C", None),
        ("Temperature offset: °C", None),
        ("Temperature: on", None),
    ],
)
def test_a_quantitys_unit_above_the_table(line, unit, workspace, ingest):
    ingest(f"{line}\n\ntime,temp,lid\n" + rows("{t},2{n},1"))
    assert units(workspace) == {"temp": unit, "lid": None}


@pytest.mark.parametrize(("last", "unit"), [("", "CFS"), (":e", "CFS"), ("4", None)])
def test_a_unit_in_the_next_cell_of_the_header(last, unit, workspace, ingest):
    ingest("time,flow,(CFS)\n" + rows("{t},3.{n}," + last))
    assert units(workspace)["flow"] == unit


def test_a_name_does_not_overrule_the_unit_that_a_rule_gave_it(workspace, ingest):
    ingest(f"time,temp_A,temp_F\n{at(0)},19,20\n")
    workspace.add_rules({"kind": "channel", "device": "d", "channel": "temp_F", "unit": "degC"})
    ingest(f"time,temp_F\n{at(1)},21\n")
    assert column(workspace, "d", "temp_F") == [20, 21]
