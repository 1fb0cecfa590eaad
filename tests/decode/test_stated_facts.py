"""What a file states of its names, units, scale and dates is used, and nothing more."""

import json
from datetime import datetime

import openpyxl
import pytest
from helpers import at, column, moments

from upriver import InputError
from upriver.decode.table.unit_endings import units_in_endings


def rows(form, count=3):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(count))


def units(workspace):
    return {name: unit or None for name, unit in workspace.series()["channel", "unit"].rows()}


def question(workspace, path, **options):
    with pytest.raises(InputError) as raised:
        workspace.ingest(path, "d", timezone="UTC", **options)
    return raised.value.details.code


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def test_units_at_the_ends_of_names():
    stated = {
        "Temperature C": "°C", "temp.F": "°F", "AirTemp_C_Avg": "°C", "Dry_Bulb _C_22": "°C",
        "WSE_ft": "ft", "rain_in": "in", "mbar": "mbar", "do.mg.l": "mg/L", "wind_speed_ms": "m/s",
        "batt_v": "V", "flow_rate_cfs": "cfs", "PM2.5_ugm3": "µg/m³", "light.lum.per.sqft": "lum/ft²",
    }  # fmt: skip
    others = [
        "phase_C", "TA_F", "level_in", "temp_10_cm", "snow_depth_10_cm", "rain_rate_mm", "time_ms",
        "temp_flag_C", "depth_m_flag", "temp_probe_C", "strain_mm", "precip_0.1_mm",
        "probe_C", "flow_in", "wind_N", "pump_s", "count_m", "soil_MPS_6", "temp_PSU", "temp_CFS",
    ]  # fmt: skip
    assert units_in_endings((*stated, *others)) == stated
    assert units_in_endings(("temp_A", "temp_C", "temp_F", "rain_in", "rain_out")) == {}


def test_a_stated_unit_wins_over_a_name(workspace, write):
    workspace.ingest(write("time,temp_C,depth_m\n,degF,\n" + rows("{t},5{n},1")), "d")
    assert units(workspace) == {"temp_C": "degF", "depth_m": "m"}


@pytest.mark.parametrize("lower", ["Celsius,FNU,mg/L", "°C,°C,%", "(deg C),[NTU],(V)"])
def test_names_above_the_row_with_the_times_name(lower, workspace, write):
    header = f",Ch1,Ch2,Ch3\n,Water,Air,Third\nTime,{lower}\n"
    workspace.ingest(write(header + rows("{t},1{n},2{n},3{n}") + header + at(9) + ",7,8,9\n"), "d")
    stated = [unit.strip("()[]") for unit in lower.split(",")]
    assert units(workspace) == dict(zip(["Water", "Air", "Third"], stated, strict=True))
    assert column(workspace, "d", "Air") == [20, 21, 22, 8]


def test_names_with_units_in_them_are_no_units(workspace, write):
    workspace.ingest(write(",North,South\nTime,Temp (°C),RH (%)\n" + rows("{t},1{n},2{n}")), "d")
    assert units(workspace) == {"Temp (°C)": "°C", "RH (%)": "%"}


@pytest.mark.parametrize(
    ("answer", "first"), [({"multipliers": {"*": 1}}, 10.5), ({"accept": "unscaled"}, 5.25)]
)
def test_factors_above_numbers_with_decimals_are_a_question(answer, first, workspace, write):
    path = write("ScaleFactor,0.5,0.25\n\nTime,a,b\n" + rows("{t},1{n}.5,2{n}.5"))
    assert question(workspace, path) == "unclear_scale"
    workspace.ingest(path, "d", **answer)
    assert column(workspace, "d", "a")[0] == first


def test_factors_above_whole_numbers_are_applied(workspace, write):
    workspace.ingest(write("ScaleFactor,0.5,0.25\n\nTime,a,b\n" + rows("{t},1{n},2{n}")), "d")
    assert column(workspace, "d", "a") == [5, 5.5, 6]


def test_seconds_past_a_midnight(workspace, write):
    above = "Time is number of seconds past midnight of 9/19/2018, as usual\nTime,a,b\n"
    workspace.ingest(write(above + rows("4032{n}.0,1,2")), "d", timezone="UTC")
    assert moments(workspace.query("d", "a"))[0] == "2018-09-19 11:12:00"


@pytest.mark.parametrize("stamp", ["04/23/24 13:55", "04/23/2024 13:55", "04/23/19 13:55"])
def test_only_a_recent_time_of_the_same_form_shows_the_order(stamp, workspace, write):
    path = write(f"Calibrated,{stamp}\n\nTime,a,b\n" + rows("07/02/24 11:28:3{n},1,2"))
    if stamp == "04/23/24 13:55":
        workspace.ingest(path, "d", timezone="UTC")
        assert moments(workspace.query("d", "a"))[0] == "2024-07-02 11:28:30"
    else:
        assert question(workspace, path) == "ambiguous_date_order"


def test_columns_of_days_show_that_rows_are_months(workspace, write):
    names = ";".join(f"Rain{day:02}" for day in range(1, 32))
    lines = "".join(f"01/{month:02}/1982" + f";{month}" * 31 + "\n" for month in (3, 5, 7, 8))
    workspace.ingest(write(f"Date;{names}\n{lines}"), "d", timezone="UTC")
    assert moments(workspace.query("d", "Rain"))[31] == "1982-05-01 00:00:00"


@pytest.mark.parametrize("months", [range(1, 13), ["Jan", "Apr", "Jul", "Oct"]])
def test_a_year_that_is_written_once(months, workspace, write):
    lines = (f"{y if m == months[0] else ''},{m},{y}.5\n" for y in (1992, 1993) for m in months)
    workspace.ingest(write("year,month,x\n" + "".join(lines)), "d", timezone="UTC")
    values = workspace.query("d", "x")
    assert len(values) == 2 * len(months)
    assert (values["time"].dt.year() + 0.5 == values["value"]).all()


def test_a_word_after_late_rows_qualifies_them(workspace, write):
    lines = [f"{1900 + n // 12} {n % 12 + 1:3} {n % 7}.5  1{n % 5}.5" for n in range(1203)]
    text = "yyyy  mm tmax rain\n" + "\n".join(lines[:-2]) + "\n"
    text += "".join(f"{line}  Provisional\n" for line in lines[-2:])
    assert workspace.ingest(write(text), "d", timezone="UTC").files[0].skipped == []
    qualifiers = column(workspace, "d", "rain", "qualifiers")
    assert [bool(each) for each in qualifiers[-3:]] == [False, True, True]


def test_davis_names_that_end_in_a_number_over_crowded_cells(workspace, write):
    header = (
        "                 Temp     Hi    Low    In   In Air  Soil 1   Soil\n"
        "  Date    Time     Out   Temp   Temp    EMC Density  Moist.  Temp 1\n" + "-" * 67 + "\n"
    )
    lines = rows("19.11.16   0:0{n}    4.5    4.6    4.4   8.86 1.178{n}      12     6.5")
    workspace.ingest(write(header + lines), "d", timezone="UTC")
    assert column(workspace, "d", "In Air Density") == [1.178, 1.1781, 1.1782]
    assert column(workspace, "d", "Soil Temp 1") == [6.5] * 3


def test_sheets_of_two_stations_with_names_spelt_differently(workspace, tmp_path):
    def sheet(name, station, level):
        return [["ID", "time", name], *([station, at(n), level + n] for n in range(9))]

    sheets = {"a": sheet("Total(mm)", 1740, 0.5), "b": sheet("total (mm)", "1111X", 20.5)}
    path = workbook(tmp_path / "rain.xlsx", **sheets)
    assert question(workspace, path) == "several_devices"
    workspace.ingest(path, None, device_column="sheet_name")
    assert column(workspace, "b", "Total(mm)")[0] == 20.5
    assert column(workspace, "b", "ID", "text")[0] == "1111X"


def test_a_sheet_of_settings_gives_no_channel(workspace, tmp_path):
    settings = [["Serial", "22176663"], ["Model", "MX"], ["Maker", "Onset"]]
    settings += [["Created", at(0)], ["Name", "pond"], ["Mode", "fixed"], ["Configured", at(1)]]
    data = [["Time", "x"], *([datetime(2024, 3, 14, n), n] for n in range(3))]
    path = workbook(tmp_path / "pond.xlsx", Details=settings, Data=data)
    workspace.ingest(path, "d", timezone="UTC")
    assert [*units(workspace)] == ["x"]


@pytest.mark.parametrize(
    ("beside", "named"),
    [
        ({"key": "NO2"}, {"NO2": None}),
        ({"parameter": "level", "unit": "cm"}, {"level": "cm"}),
        ({"name": "Oslo", "key": "c0ffee" * 5}, {"value": None}),
    ],
)
def test_what_stands_beside_a_lone_series_names_it(beside, named, workspace, write):
    values = [{"date": at(n), "value": n} for n in range(3)]
    workspace.ingest(write(json.dumps(beside | {"values": values}), "reply.json"), "d")
    assert units(workspace) == named
