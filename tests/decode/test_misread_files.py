"""The small files that release 0.1.0 misread or refused, with the values that are right."""

import shlex
from datetime import datetime, timedelta

import pytest
from helpers import moments

from upriver.cli.wording import as_flag

MINUTE, HOUR = 60, 3600
UTC = {"timezone": "UTC"}

# file, options, and for some channels the first time in UTC, the seconds between rows, the values
CASES = [
    ("01_two_row_header.txt", UTC, {
        "Temp Out": ("2024-03-14 00:10", 600, [11.0, 11.2, 11.4, 11.6]),
        "Hi Temp": ("2024-03-14 00:10", 600, [11.5, 11.6, 11.8, 11.9]),
        "Wind Speed": ("2024-03-14 00:10", 600, [3, 4, 5, 6]),
        "Rain Rate": ("2024-03-14 00:10", 600, [0, 1.2, 2.4, 0]),
    }),
    ("04_nested_json.json", {}, {"flow": ("2024-03-14 05:00", 900, [10, 11, 12, 13])}),
    ("04b_json_parallel_arrays.json", {}, {"temperature": ("2024-03-14 00:00", HOUR, [1, 2, 3, 4])}),
    ("05_nines_as_missing.txt", UTC, {
        "WDIR": ("2024-03-14 00:00", 600, [99, None, 120, 130]),
        "WSPD": ("2024-03-14 00:00", 600, [4, None, 5, 6]),
        "WVHT": ("2024-03-14 00:00", 600, [None, 1.2, None, 1.4]),
        "PRES": ("2024-03-14 00:00", 600, [999, 1000.5, None, 1001]),
        "ATMP": ("2024-03-14 00:00", 600, [10, None, 10.4, 10.6]),
    }),
    ("05b_declared_missing.smet", {}, {
        "TA": ("2024-03-13 23:00", HOUR, [270, None, 271, 272]),
        "HS": ("2024-03-13 23:00", HOUR, [0.5, 0.51, 0.52, 0.53]),
    }),
    ("06_long_table_other_names.csv", {}, {
        "Temperature": ("2024-03-14 00:00", HOUR, [5, 6]),
        "Noise": ("2024-03-14 00:05", HOUR, [200, 210]),
        "Seawater depth": ("2024-03-14 00:10", HOUR, [20, 21]),
    }),
    ("08_date_only_when_it_changes.tsv", UTC, {"Speed": ("2024-03-14 23:57", MINUTE, [1, 2, 3, 4, 5, 6])}),
    ("08b_date_lines_between_rows.txt", UTC, {"Temp": ("2024-03-14 22:00", HOUR, [12.0, 12.1, 12.2, 12.3])}),
    ("09_header_offset_with_dst.csv", {"timezone": "America/Vancouver"}, {
        "Temp, (*C)": ("2023-11-05 07:30", 1800, [9.0, 9.1, 9.2, 9.3, 9.4, 9.5]),
    }),
    ("10_zone_in_header.txt", {}, {"CO2": ("2024-03-14 11:00", 1, [420, 421, 422])}),
    ("13_compact_time.csv", UTC, {"T2m": ("2024-03-14 00:10", HOUR, [3, 3.5, 4, 4.5])}),
    ("13b_iso_interval.csv", UTC, {"GHI": ("2024-03-14 12:00", MINUTE, [10, 11, 12, 13])}),
    ("13c_day_of_year.tsv", UTC, {"CO2_ppm": ("2024-03-14 06:00", 3 * HOUR, [400, 401, 402, 403])}),
    ("13d_seconds_of_day.ict", {}, {
        "O3": ("2024-03-14 12:00", MINUTE, [40, None, 42, 43]),
    }),
    ("13f_local_am_pm.csv", {}, {"Temp, °C": ("2024-03-14 21:30", 900, [4.5, 4.6, 4.7, 4.8])}),
    ("14_zipped_table.zip", UTC, {"TT_TU": ("2024-03-14 00:00", HOUR, [5, 6, 7, 8])}),
    ("15_commented_header.txt", UTC, {"Temp.": ("2022-04-14 05:00", 1, [5.0, 5.1, 5.2])}),
    ("16_summary_rows.txt", UTC, {"CO2": ("2024-03-14 12:00", 1, [400, 402, 404])}),
    ("17_ikonvert.log", {"start": "2024-03-14"}, {"*headingMagnetic": ("2024-03-14 00:00", 1, [1, 1.01, 1.02, 1.03, 1.04])}),
    ("17b_actisense_ascii.log", {"start": "2024-03-14"}, {"*headingMagnetic": ("2024-03-14 12:00", 1, [1, 1.01, 1.02, 1.03, 1.04])}),
    ("19_one_false_gps_date.log", {}, {"*speedApparent": ("2024-03-14 12:00", 2, [10, 11])}),
    ("18_julian_day_wraps.cnv", UTC, {"tv290C": ("2023-12-31 12:00", 6 * HOUR, [4.0, None, 4.2, 4.3])}),
]  # fmt: skip


@pytest.fixture
def files(data):
    return data / "faults/files"


def rows(workspace, channel, device="d"):
    found = workspace.query(device, channel)
    return [*zip(moments(found), found["value"], strict=True)]


def evenly(first, seconds, values):
    start = datetime.fromisoformat(first)
    return [(str(start + timedelta(seconds=seconds * n)), v) for n, v in enumerate(values)]


def channels(workspace):
    return workspace.series()["channel"].to_list()


@pytest.mark.parametrize(("name", "options", "expected"), CASES, ids=[case[0] for case in CASES])
def test_it_is_read_rightly(name, options, expected, files, workspace):
    assert workspace.ingest(files / name, "d", **options).warnings == []
    for channel, series in expected.items():
        assert rows(workspace, channel) == evenly(*series)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("01_two_row_header.txt", "Temp Out,Hi Temp,Low Temp,Out Hum,Dew Pt.,Wind Speed,Wind Dir,Bar,Rain,Rain Rate"),
        ("03_dotted_date_as_time.csv", "Temperatur"),
        ("04_nested_json.json", "flow"),
        ("15_commented_header.txt", "Datasets,Druck,Temp.,Lat"),
    ],
)  # fmt: skip
def test_it_has_these_channels_and_no_others(name, expected, files, workspace):
    workspace.ingest(files / name, "d", timezone="UTC")
    assert channels(workspace) == expected.split(",")


@pytest.mark.parametrize("options", [{}, {"time_column": ["Datum", "Uhrzeit"]}])
def test_a_dotted_date_is_not_also_the_time_of_day(options, files, workspace):
    workspace.ingest(files / "03_dotted_date_as_time.csv", "d", timezone="UTC", **options)
    days = (
        evenly("2024-03-14 09:00", HOUR, [4.5, 5.5, 6.5]),
        evenly("2024-03-15 09:00", HOUR, [3.5, 2.5]),
    )
    assert rows(workspace, "Temperatur") == [*days[0], *days[1]]


def test_each_channel_of_a_long_table_has_its_unit(files, workspace):
    workspace.ingest(files / "06_long_table_other_names.csv", "d")
    units = dict(workspace.series().select("channel", "unit").rows())
    assert [units[name] for name in ("Temperature", "Noise", "Seawater depth")] == ["°C", "mV", "m"]


def test_rows_from_before_the_clock_was_set_are_counted(files, workspace):
    [report] = workspace.ingest(files / "07_untimed_rows_first.csv", "d", timezone="UTC").files
    assert [each.count for each in report.skipped] == [20]
    read = {
        name: [row for row in rows(workspace, name) if row[1]] for name in ("Oxygen", "Temperature")
    }
    assert read == {
        "Oxygen": evenly("2024-03-14 00:00", 2 * HOUR, [101, 102]),
        "Temperature": evenly("2024-03-14 01:00", 2 * HOUR, [4, 5]),
    }


@pytest.mark.parametrize(
    ("name", "channel", "first"),
    [("10_zone_in_header.txt", "CO2", "2024-03-14 11:00:00"), ("13f_local_am_pm.csv", "Temp, °C", "2024-03-14 21:30:00")],
)  # fmt: skip
def test_a_zone_that_the_header_contradicts_is_not_used_in_silence(
    name, channel, first, files, cli, workspace
):
    said = cli("ingest", files / name, "--device", "d", "--timezone", "UTC").err
    assert "--force-timezone UTC" in said and rows(workspace, channel)[0][0] == first


@pytest.mark.parametrize(
    ("name", "flag", "device", "channel", "expected"),
    [
        ("11_stations_in_one_file.csv", "--device-column Vlinder", "mast02", "Temperatuur", ("2024-03-14 00:00", 300, [8.0, 8.1, 8.2])),
        ("12_rows_wider_than_header.csv", "--columns 'Tag,Date,Time,CO2,Flow,column 6,column 7'", "d", "CO2", ("2024-03-14 09:00", 1, [420, 421, 422, 423])),
    ],
)  # fmt: skip
def test_it_asks_and_the_flag_that_it_names_settles_it(
    name, flag, device, channel, expected, files, cli, workspace
):
    words = ("ingest", files / name, "--device", "d", "--timezone", "UTC")
    assert flag in cli(*words, code=1).err
    details = workspace.status().undecoded[0].details
    assert as_flag(details.setting, details.choices[0]) == flag
    cli(*words, *shlex.split(flag))
    assert rows(workspace, channel, device) == evenly(*expected)
