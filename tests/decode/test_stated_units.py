"""A unit that a file states is taken, wherever it stands. What is no unit never becomes one."""

import pytest
from helpers import at, column

from upriver import InputError
from upriver.decode.table.labels import plain_labels
from upriver.decode.table.unit_endings import units_in_endings


def rows(form, count=3):
    return "".join(form.format(t=at(n), n=n) + "\n" for n in range(count))


def unit_of(name):
    return plain_labels(["time", name])[1].unit or units_in_endings((name,)).get(name)


@pytest.fixture
def units(workspace, write):
    def ingest(text, **options):
        workspace.ingest(write(text), "d", timezone="UTC", **options)
        return {name: unit for name, unit in workspace.series()["channel", "unit"].rows() if unit}

    return ingest


def test_units_in_names():
    stated = {
        "Sample Temp. (°C) [A T1]": "°C", "Depth (m) north": "m", "T [ITS-90, deg C]": "deg C",
        "PAR (µmol photons m⁻² s⁻¹)": "µmol photons m⁻² s⁻¹", "Algae (cells/mL)": "cells/mL",
        "Level (ft NAVD88)": "ft NAVD88", "Rain (0.01 in)": "0.01 in", "Leq dB(A)": "dB(A)",
        "Flow, cubic feet per second": "ft³/s", "Снег (мм)": "мм", "Current (A)": "A",
        "DEP m": "m", "fDOM QSU": "QSU", "°C-21J100620": "°C", "RH%": "%", "p/hPa": "hPa",
        "tempf": "°F", "dailyrainin": "in", "WindSpeedMPH": "mph", "GasT_C": "°C", "CFS": "cfs",
        "salinity_ppt": "ppt", "rain_mm_h": "mm/h", "Radon pCi/L": "pCi/L", "NO3 mg N/L": "mg N/L",
        "wind_dir_deg": "°", "CO2_ppm_dry": "ppm", "Temp (Kelvin)": "Kelvin",
        "oxygen/% airsat.": "% airsat.", "TemperatureCAvg": "°C", "Rn_bq_m3": "Bq/m³",
        "BV (Volts)": "Volts", "Q (cumecs)": "cumecs", "Light (lum/sqft)": "lum/sqft",
        "wind_avg_mi_h": "mph",
    }  # fmt: skip
    assert {name: unit_of(name) for name in stated} == stated


def test_what_only_stands_where_units_do():
    names = [
        "U_[R350-B]", "Status [A T1]", "Mast 1, Sun2", "Mast (Standard w/ POA)", "Temp (DHT22)",
        "Temp (in)", "Temp (min)", "Temp (W)", "Level (A)", "Temp (10 cm)", "Soil temp (0.1 m)",
        "Rain (24h)", "Nitrate (N)", "Potassium (K)", "Sodium (Na)", "ratio Na/K", "Erie, PA",
        "Valid (Y/N)", "Temp (°C) Flag", "Tair_f", "template_c", "window_ms", "KW", "Flow (DS)",
    ]  # fmt: skip
    assert [name for name in names if unit_of(name)] == []
    assert units_in_endings(("current_a", "current_b")) == {}


@pytest.mark.parametrize(
    ("preamble", "stated"),
    [
        (
            "# WS = Wind (in 0.1 m/s) at 10 m / Wind (in 0.1 m/s)\n"
            "# TA = Temperatuur (in 0.1 graden Celsius) / Temperature (in 0.1 degrees Celsius)",
            {"WS": "0.1 m/s", "TA": "0.1 °C"},
        ),
        ("WS in m/s, TA in deg C", {"WS": "m/s", "TA": "°C"}),
        ("# WS    Wind speed, miles per hour (Mean)", {"WS": "mph"}),
        ("# 2. WS: speed of the wind in knots at the mast", {"WS": "knots"}),
        ("WS,wind speed,km/h,\nTA,air temperature,K,", {"WS": "km/h", "TA": "K"}),
        ("WS,,\nUNIT: m/s,,\nOffset: 0.0 m,,\nTA,,\nUNIT: °F,,", {"WS": "m/s", "TA": "°F"}),
        ("TA (°C): 25\nWS = 3 m/s", {}),  # settings
        ("TA offset (K)\nWSX = gust (m/s)\nta = other (°C)", {}),  # other names
        ("TA = air (°C)\nTA = air (°F)", {}),
        ("TA = measured in a screen\nWS = from mast (B2)", {}),
        ("Unit: cm", {}),  # It does not say of which.
    ],
)
def test_units_in_a_legend(preamble, stated, units):
    assert units(f"{preamble}\n\ntime,WS,TA\n" + rows("{t},3{n},12{n}")) == stated


def test_a_legend_yields_to_the_names_and_to_options(units, workspace):
    text = "level_m = level (ft)\nTA = air (°F)\nRH = rain (in 0.1 mm)\n\ntime,level_m,TA,RH\n"
    found = units(text + rows("{t},1.{n},2{n},1{n}"), units={"TA": "°C"})
    assert found == {"level_m": "m", "TA": "°C", "RH": "0.1 mm"}
    assert column(workspace, "d", "RH") == [10, 11, 12]


def test_the_unit_of_a_lone_column_of_numbers(units):
    text = "# Unit of measure:   m³/s\ntime;remark;Value\n" + rows("{t};fine;4{n}.5")
    assert units(text) == {"Value": "m³/s"}


def test_captions_and_padding_in_a_row_of_units(units, workspace):
    text = "Heading,time,Note,Level,CHK\nUnit,,,(ft______),CHK\n" + rows("Data,{t},4E,1.{n},7{n}")
    assert units(text) == {"Level": "ft"}
    assert workspace.query("d", "Note")["text"].to_list() == ["4E"] * 3


def test_a_remark_in_a_row_of_units(units):
    assert units("time,Lena,Gauge\n,m3/s,Station ID\n" + rows("{t},3{n}.5,18")) == {"Lena": "m3/s"}


def test_units_that_are_out_of_line_are_a_question(units):
    text = "yyyy,mm,tmax,tmin,rain\ndegC,degC,mm,,\n" + rows("1990,1{n},8.{n},2.{n},4{n}")
    with pytest.raises(InputError) as raised:
        units(text)
    details = raised.value.details
    assert details.code == "units_do_not_fit"
    assert units(text, **{details.setting: details.choices[0]}) == {}


def test_columns_of_units_in_a_long_table(units):
    text = "time,Channel,Value,O2_Unit,Temp,Temp_Unit\n" + rows("{t},oxy,23{n}.5,µmol/L,2{n}.5,°C")
    assert units(text) == {"oxy": "µmol/L", "Temp": "°C"}


def test_a_heading_spans_the_repeated_names_under_it(units, workspace):
    units(",North,,South,\ntime,Temp,RH,Temp,RH\n" + rows("{t},1.{n},5{n},2.{n},6{n}"))
    assert column(workspace, "d", "North RH") == [50, 51, 52]
    assert column(workspace, "d", "South RH") == [60, 61, 62]


def test_a_padded_table_with_spaces_in_its_cells_has_a_header(units):
    head = "FECHA     HORA  TEMP   NOMBRE\n                [°C]\n"
    text = head + rows("01022018    1{n}  20.{n}   LAGO DEL NORTE", 4)
    with pytest.raises(InputError) as raised:
        units(text)
    assert raised.value.details.code != "no_header"
    assert units(text, time_format="%d%m%Y %H") == {"TEMP": "°C"}


def test_a_unit_between_pairs_does_not_join_the_next_name(units):
    text = rows("{t} FREQ=1.{n} MHz SAL=3{n}.5 PSU VOLTAGE=1.2 V")
    assert units(text) == {"FREQ (MHz)": "MHz", "SAL (PSU)": "PSU", "VOLTAGE (V)": "V"}
