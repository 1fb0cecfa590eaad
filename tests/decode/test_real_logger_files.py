"""Every figure that data/loggers/SOURCES.md gives for a real file."""

import random

import polars as pl
import pytest
from helpers import moments

from upriver.model.clocks import local_times

# file, format, channel, rows, first and last time as written, count and sum of the numbers
FACTS = [
    ("bvr/platform_20210405.dat", "toa5", "wtr_5", 4041, "2021-03-08 12:00:00", "2021-04-05 13:20:00", 4041, 36203.160135),
    ("bvr/platform_20210405_2.dat.backup", "toa5", "wtr_5", 7, "2021-04-05 13:30:00", "2021-04-05 14:30:00", 7, 69.043663),
    ("bvr/platform_20210416.dat", "toa5", "wtr_5", 1555, "2021-04-05 14:40:00", "2021-04-16 09:40:00", 1555, 19250.501529),
    ("bvr/waterquality_20210416.dat", "toa5", "wtr_5", 1, "2021-04-16 09:50:00", "2021-04-16 09:50:00", 1, 14.41567),
    ("bvr/waterquality_20210531.dat", "toa5", "wtr_5", 6475, "2021-04-16 10:00:00", "2021-06-10 14:50:00", 6475, 109180.40289),
    ("bvr/platform_20210610.dat", "toa5", "wtr_5", 1474, "2021-05-31 09:10:00", "2021-06-10 14:40:00", 1474, 33413.50868),
    ("bvr/temptest_duplicates.dat", "toa5", "RECORD", 26 // 2, "2020-08-17 10:20:00", "2020-08-17 11:08:00", 26 // 2, 156 / 2),
    ("fcr/waterlevel_nul_tail.csv", "toa5", "Lvl_psi", 4001, "2020-05-15 15:10:00", "2020-06-12 10:00:00", 4001, 53659.9511907),
    ("fcr/waterlevel_nul_middle.csv", "toa5", "wtr_pt_9", 21509, "2020-05-15 15:10:00", "2020-10-12 01:00:00", 21491, 228163.345731),
    ("fcr/waterlevel_spreadsheet_edit.csv", "toa5", "wtr_pt_9", 500, "2020-10-08 07:50:00", "2020-10-11 20:00:00", 211, 2628.10542),
    ("fcr/catwalk_before_clock_change.dat", "toa5", "wtr_1", 300, "2019-04-13 08:50:00", "2019-04-15 10:40:00", 300, 4487.35427),
    ("fcr/catwalk_after_clock_change.dat", "toa5", "wtr_1", 300, "2019-04-15 10:00:00", "2019-04-17 11:50:00", 300, 4153.85157),
    ("fcr/met_inf.csv", "toa5", "Albedo_Avg", 3240, "2019-11-20 16:01:00", "2019-11-22 22:00:00", 3190, -8749.628),
    ("campbell/daily_7999.dat", "toa5", "AirTC_Avg", 1272, "2014-11-02 00:00:00", "2018-04-26 00:00:00", 1272, 4102.523),
    ("campbell/array_cr10x.dat", "array", "field 5", 664, "2022-01-07 16:45:00", "2022-01-14 14:30:00", 664, -23818.258),
    ("campbell/tob1_bench.dat", "tob1", "temp(4)", 61, "2026-02-19 09:46:17", "2026-02-19 09:46:17", 61, 403576),
    ("campbell/tob1_bench_as_toa5.dat", "toa5", "temp(4)", 61, "2026-02-19 09:46:17", "2026-02-19 09:46:17", 61, 403576),
    ("hobo/u23_hoboware.csv", "hobo", "Temp, °F", 1000, "2017-01-13 01:00:00", "2017-02-23 16:00:00", 1000, 31941.170),
    ("hobo/h08_hoboware.csv", "hobo", "GCap. RH", 997, "2000-05-25 10:52:42", "2000-06-05 12:28:42", 997, 102292.50),
    ("hobo/pressure_events.csv", "hobo", "Abs Pres", 991, "2026-05-14 13:10:00", "2026-05-21 10:04:39", 990, 14529.6646),
    ("hobo/event_only.csv", "hobo", "End Of File", 1, "2020-07-29 07:09:18", "2020-07-29 07:09:18", 0, 0),
    ("exo/kor_reservoir.csv", "exo", "Temp °C", 145, "2021-07-01 14:30:00", "2021-07-02 14:30:00", 145, 3939.052),
    ("exo/kor_repeated_headers.csv", "exo", "Temp °C", 5, "2017-11-08 14:37:41", "2017-11-08 15:27:47", 5, 48.061),
    ("exo/kor_columns_change.csv", "exo", "Battery V", 142, "2016-09-14 22:03:09", "2016-09-16 19:45:00", 142, 901.02),
    ("solinst/levelogger.xle", "xle", "LEVEL", 1000, "2017-05-04 12:45:00", "2017-05-14 22:30:00", 1000, 11066.183),
    ("minidot/daily.txt", "minidot", "DO (mg/l)", 145, "2022-12-14 16:00:00", "2022-12-15 16:00:00", 145, 1660.677),
    ("minidot/concatenated.txt", "minidot", "Dissolved Oxygen", 500, "2026-03-06 05:42:00", "2026-03-09 16:52:00", 500, 521.792),
]  # fmt: skip
STATED_ZONES = {
    "hobo/u23_hoboware.csv": "UTC-08:00",
    "hobo/h08_hoboware.csv": "UTC-07:00",
    "hobo/pressure_events.csv": "UTC-05:00",
    "hobo/event_only.csv": "UTC-04:00",
    "minidot/daily.txt": "UTC",
    "minidot/concatenated.txt": "UTC",
}


@pytest.mark.parametrize("fact", FACTS, ids=lambda fact: fact[0])
def test_facts(fact, workspace, data):
    name, format, channel, rows, first, last, count, total = fact
    flag = None if name in STATED_ZONES else "UTC+03:00"
    path = data / "loggers" / name
    [report] = workspace.ingest(path, "d", timezone=flag).files
    assert (report.format, report.zones) == (format, [flag or STATED_ZONES[name]])
    assert workspace.raw(report.record) == path.read_bytes()
    if not any(word in name for word in ("nul", "array")):
        assert report.skipped == []

    times = workspace.query("d")["time"].unique().sort().to_physical()
    written = moments(local_times(times, report.zones[0]).to_frame())
    assert (len(written), written[0], written[-1]) == (rows, first, last)
    values = workspace.query("d", channel, level="decoded")["value"]
    assert (values.count(), values.sum()) == (count, pytest.approx(total, abs=1e-6))


@pytest.mark.parametrize("seed", range(2))
def test_beaverdam_in_any_order_any_number_of_times(seed, workspace, data):
    files = [data / "loggers" / fact[0] for fact in FACTS[:6]] * 2
    random.Random(seed).shuffle(files)
    for path in files:
        workspace.ingest(path, "bvr", timezone="UTC-05:00")
    assert len(workspace.log()) == 6
    rows = workspace.query("bvr", "wtr_5")
    assert (rows.height, rows["time"].n_unique()) == (13553, 13553)
    assert rows["value"].sum() == pytest.approx(198131.032567, abs=1e-6)
    assert workspace.query("bvr", "RECORD")["value"].n_unique() == 10515
    counts = dict(workspace.series("bvr").select("channel", "count").rows())
    assert (counts["Turb_1"], counts["Turbidity_FNU_1"], counts["EXO_pressure"]) == (7, 9505, 13553)
    first = workspace.query("bvr", start="2021-04-05 14:40", until="2021-04-05 14:41", wide=True)
    assert first.select("Turbidity_FNU_1", "TSS_mgL_1", "EXO_pressure").row(0) == (2.59, 0, 2.32)


def test_a_clock_set_back_is_a_conflict_until_each_file_has_its_zone(workspace, data):
    before, after = (
        data / f"loggers/fcr/catwalk_{w}_clock_change.dat" for w in ("before", "after")
    )
    workspace.ingest([before, after], "fcr", timezone="UTC-05:00")
    disputed = workspace.query("fcr", "wtr_1").filter(pl.col("flag") == 3)
    assert (disputed.height, disputed["time"].n_unique()) == (10, 5)
    assert workspace.status().devices[0].conflicts[0].times == 5

    workspace.ingest(before, "fcr", timezone="UTC-04:00")
    assert set(workspace.series("fcr")["count"]) == {600}
    assert workspace.query("fcr")["time"].n_unique() == 600
    assert workspace.status().devices[0].conflicts == []


def test_the_nul_run_is_reported_and_the_row_after_it_is_kept(cli, data):
    path = data / "loggers/fcr/waterlevel_nul_middle.csv"
    assert "NUL bytes" in cli("ingest", path, "--device", "d", "--timezone", "EST").out
    assert "NUL bytes" in cli("status").out
    assert ",21130,13.32859" in cli("trace", "d", "Lvl_psi", "2020-10-09 09:10").out


def test_tob1_gives_the_readings_of_its_toa5_twin(workspace, data):
    for name in ("tob1_bench.dat", "tob1_bench_as_toa5.dat"):
        workspace.ingest(data / "loggers/campbell" / name, name, timezone="UTC")
    binary, text = (
        workspace.query(name, wide=True, flags="none").drop("temp_Avg(3)", "temp(3)")
        for name in ("tob1_bench.dat", "tob1_bench_as_toa5.dat")
    )
    assert binary["RECORD"].to_list() == list(range(5351, 5412))
    assert binary.to_dict(as_series=False) == text.to_dict(as_series=False)


def test_the_second_array_needs_its_layout(workspace, data):
    path = data / "loggers/campbell/array_cr10x.dat"
    [report] = workspace.ingest(path, "d", timezone="UTC").files
    assert [(skipped.count, "411" in skipped.cause) for skipped in report.skipped] == [(7, True)]
    arrays = {
        "115": ["year", "day", "hhmm", "level", "b", "c", "d"],
        "411": ["year", "day", "signature", *(f"daily {n}" for n in range(13))],
    }
    assert workspace.ingest(path, "d", arrays=arrays).files[0].skipped == []
    assert workspace.query("d", "signature").height == 7
    assert "2022-01-08 00:00:00" in moments(workspace.query("d", "level"))


def test_infinities_and_overflow_codes_are_not_measurements(workspace, data):
    workspace.ingest(data / "loggers/fcr/met_inf.csv", "met", timezone="UTC")
    assert workspace.query("met", "Albedo_Avg")["value"].count() == 3189
    workspace.ingest(data / "loggers/campbell/daily_7999.dat", "daily", timezone="UTC")
    assert workspace.query("daily", "NetTot_Tot")["value"].max() == 7999
    workspace.add_rules({"kind": "channel", "channel": "*_Tot", "missing": [7999, -7999]})
    assert workspace.query("daily", "NetTot_Tot")["value"].abs().max() < 7999


@pytest.mark.parametrize(
    ("name", "channel", "unit", "serial"),
    [
        ("bvr/waterquality_20210416.dat", "wtr_5", "°C", "13030"),
        ("hobo/u23_hoboware.csv", "RH, %", "%", "10173910"),
        ("exo/kor_reservoir.csv", "SpCond µS/cm", "µS/cm", "20M101642"),
        ("solinst/levelogger.xle", "TEMPERATURE", "°C", "2064734"),
        ("minidot/daily.txt", "T (deg C)", "deg C", "7450-055639"),
        ("minidot/concatenated.txt", "Dissolved Oxygen", "mg/l", "7450-055639"),
    ],
)
def test_units_and_serial_numbers_become_metadata(name, channel, unit, serial, workspace, data):
    workspace.ingest(data / "loggers" / name, "d", timezone="UTC")
    assert workspace.series().filter(channel=channel).select("unit", "serial").row(0) == (
        unit,
        serial,
    )


def test_exo_columns_of_one_name_are_told_apart_by_serial_number(workspace, data):
    workspace.ingest(data / "loggers/exo/kor_columns_change.csv", "d", timezone="UTC")
    rows = workspace.query("d", "Temp °C")
    assert rows["source"].drop_nulls().n_unique() > 1
    assert set(rows["flag"]) == {2}
