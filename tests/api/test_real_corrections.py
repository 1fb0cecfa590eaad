"""Corrections and flags that technicians and ioos_qc made on real series."""

import json

import polars as pl
import pytest

pytestmark = pytest.mark.slow

SERIES = {
    "water_level": ("water_level.csv", 3600),
    "logan_main_street_2019": ("logan_main_street_2019.csv", 900),
    "sand_island_salinity": ("sand_island_salinity.csv", 60),
}


@pytest.fixture
def beaverdam(workspace, data):
    folder = data / "loggers/bvr"
    files = [*folder.glob("platform_*"), *folder.glob("waterquality_*")]
    workspace.ingest(files, "bvr", timezone="UTC-05:00")
    return folder


def test_seven_ramps_reproduce_the_technicians_values(workspace, data):
    folder = data / "corrections"
    workspace.ingest(folder / "logan_main_street_2019.csv", "logan", timezone="UTC-07:00")
    events = folder / "logan_main_street_2019_drift_events.csv"
    assert workspace.import_rules(events, "logan").imported == 7
    matched = 0
    for name, start, end, _, expected in pl.read_csv(events).rows():
        rows = workspace.query("logan", f"{name}*", start=start, through=end, wide=True)
        rows = rows.filter(pl.col(f"{name}_qual").is_null())
        assert rows.height == expected
        assert ((rows[name] - rows[f"{name}_cor"]).abs() < 1e-6).all(ignore_nulls=False)
        matched += rows.height
    assert matched == 28729


def test_drift_logs_name_their_channel_in_a_title(workspace, data):
    folder = data / "corrections"
    workspace.ingest(folder / "logan_main_street_2019.csv", "logan", timezone="UTC-07:00")
    ph = workspace.import_rules(folder / "logan_main_street_ph_calib_dates.csv", "logan")
    assert (ph.imported, [effect.channel for effect in ph.effects]) == (45, ["ph"])
    conductance = folder / "logan_main_street_cond_calib_dates.csv"
    with pytest.raises(ValueError, match=r"headed 'SpCond'.*`channel`"):
        workspace.import_rules(conductance, "logan")
    result = workspace.import_rules(conductance, "logan", channel="cond")
    assert (result.imported, result.revoked) == (45, [])


@pytest.mark.parametrize("name", SERIES)
def test_flags_equal_those_of_ioos_qc(name, workspace, data, write):
    folder, (file, interval) = data / "corrections", SERIES[name]
    config = json.loads((folder / "qartod_configs.json").read_text())[name]
    workspace.ingest(folder / file, "d", timezone="UTC")
    result = workspace.import_rules(write(json.dumps({name: config}), "qc.json"), "d")
    assert result.untranslated == []
    assert f'"interval": "{interval // 60}m"'.replace("60m", "1h") in "".join(
        workspace.rules()["rule"]
    )

    found = workspace.query("d", config["column"], tests=True)
    expected = pl.read_csv(folder / f"{name}_qartod_flags.csv")
    if "climatology" in expected:  # ioos_qc calls a missing value good when a period is given.
        missing = pl.col("gross_range") == 9
        assert expected.filter(missing).height == 30
        expected = expected.with_columns(
            pl.when(missing).then(9).otherwise(test).alias(test)
            for test in ("climatology", "aggregate")
        )
    for test in config["tests"]:
        assert found[f"test_{test}"].to_list() == expected[test].to_list(), test
    assert found["flag"].to_list() == expected["aggregate"].to_list()


def test_beaverdams_maintenance_log(beaverdam, workspace, cli):
    words = ["rules", "import", beaverdam / "maintenance_log.csv", "--device", "bvr"]
    result = cli(*words, "--names", beaverdam / "column_names.csv")
    assert "157 of 158 entries" in result.out
    assert "line 124" in result.err and "LvlDepth_m_13" in result.err
    assert "warning" not in result.err
    for channel, count, total in (
        ("ThermistorTemp_C_5", 13522, 197567.088005),
        ("EXOCond_uScm_1.5", 13457, 280053.64),
        ("EXOTemp_C_1.5", 13462, 206676.494),
    ):
        values = workspace.query("bvr", channel)["value"]
        assert (values.count(), values.sum()) == (count, pytest.approx(total, abs=1e-6))
    codes = workspace.query("bvr", "EXOTemp_C_1.5", flags="site")["code"]
    assert set(codes.drop_nulls()) == {"0", "1", "5"}
    assert "Nothing changed" in cli(*words).out
    assert workspace.verify(rebuild=True).problems == []


def test_settling_time_extends_maintenance(beaverdam, workspace):
    log, names = beaverdam / "maintenance_log.csv", beaverdam / "column_names.csv"
    workspace.import_rules(log, "bvr", names=names, settle={"Thermistor*": "30m"})
    visit = {"start": "2021-05-03 10:00", "through": "2021-05-03 11:30"}
    assert workspace.query("bvr", "ThermistorTemp_C_5", **visit)["value"].null_count() == 6
    assert workspace.query("bvr", "EXOTemp_C_1.5", **visit)["value"].null_count() == 3


def test_the_older_maintenance_log(workspace, data):
    folder = data / "loggers/fcr"
    workspace.ingest(folder / "catwalk_before_clock_change.dat", "fcr", timezone="UTC-04:00")
    workspace.ingest(folder / "catwalk_after_clock_change.dat", "fcr", timezone="UTC-05:00")
    result = workspace.import_rules(folder / "catwalk_maintenance_log.txt", "fcr")
    assert (result.entries, result.imported) == (89, 87)
    # These two are about columns that the logger gained a year after these files.
    assert [entry.problem[-9:] for entry in result.untranslated] == ["number 40", "number 41"]
    [rule] = workspace.rules().filter(pl.col("reason").str.contains("switched_time"))["rule"]
    keys = json.loads(rule)
    assert (keys["kind"], keys["from"], keys["code"]) == ("mask", "2019-04-15T14:50:00Z", "4")
    assert keys["channel"] == workspace.series("fcr")["channel"].to_list()[1:]


def test_wind_direction_is_averaged_on_the_circle(workspace, data):
    workspace.ingest(data / "weather/midc_minutes_2018-10-18.csv", "midc")
    assert workspace.zone("midc") == "UTC-07:00"
    direction, speed = "Avg Wind Direction @ 3m [deg from N]", "Avg Wind Speed @ 3m [m/s]"

    def first_hour(**options):
        return round(workspace.query("midc", direction, every="1h", **options)["value"][0], 2)

    assert (first_hour(), first_hour(agg="circular"), first_hour(speed=speed)) == (
        333.78,
        333.78,
        329.71,
    )
    coded = workspace.query("midc").filter(reason="missing-value code -7999")
    assert coded["time"].n_unique() == 1247


def test_a_local_day_has_25_hours_when_the_clocks_go_back(workspace, data):
    workspace.ingest(data / "weather/newark_hourly_2013.csv", "ewr")
    assert workspace.query("ewr", "precip", every="1y", agg="sum")["value"].item() == pytest.approx(
        43.88
    )
    days = workspace.query(
        "ewr", "temp", every="1d", timezone="America/New_York",
        start="2013-11-03T00:00-04:00", until="2013-11-05T00:00-05:00",
    )  # fmt: skip
    assert days["time"].diff().dt.total_hours().to_list() == [None, 25]


def test_local_hours_give_the_same_times_as_the_utc_column(workspace, data):
    path = data / "weather/newark_hourly_2013.csv"
    workspace.ingest(path, "utc")
    workspace.ingest(
        path, "local", time_column=["year", "month", "day", "hour"], timezone="America/New_York"
    )
    utc, local = (workspace.query(name, "temp").drop("device") for name in ("utc", "local"))
    assert utc.height == 8703 and local.equals(utc)
