"""The stations' databases, with the columns that their programs make."""

import shutil

import pytest
from helpers import column, moments
from tables import collect, follow

from upriver import UpriverError
from upriver.features.weather.stations import AWSX_UNITS


def units(workspace, device):
    return dict(workspace.series(device).select("channel", "unit").rows())


def test_weewx_agrees_with_its_ingested_archive(workspace, sqlite, data):
    shutil.copyfile(data / "weather/weewx5_newark.sdb", sqlite.path)
    workspace.ingest(sqlite.path, "file")
    follow(workspace, sqlite, 'preset = "weewx"\ndevice = "live"', None)
    collect(workspace)
    assert workspace.query("live").drop("device").equals(workspace.query("file").drop("device"))
    assert units(workspace, "live") == units(workspace, "file")

    sqlite.execute(
        "INSERT INTO archive (dateTime, usUnits, interval, outTemp) VALUES (1385877600, 17, 60, 10)"
    )
    sqlite.execute("UPDATE archive SET rain = 0.52 WHERE dateTime = 1380603600")
    collect(workspace)
    assert column(workspace, "live", "outTemp")[-1] == 50
    assert sum(filter(None, column(workspace, "live", "rain"))) == pytest.approx(4)


def test_weewx_in_mariadb(workspace, mariadb):
    mariadb.execute(
        "CREATE TABLE archive (dateTime int NOT NULL UNIQUE PRIMARY KEY, usUnits int NOT NULL, `interval` int NOT NULL, rain real)"
    )
    mariadb.execute("INSERT INTO archive VALUES (1700000000, 16, 5, 0.02)")
    follow(workspace, mariadb, 'preset = "weewx"\ndevice = "wx"', None)
    collect(workspace)
    assert units(workspace, "wx") == {"interval": "min", "rain": "cm"}
    assert column(workspace, "wx", "rain") == [0.02]


def test_awsxd_is_dated_by_arrival(workspace, mariadb, tiny_pages):
    fields = ", ".join(
        f"{name} {'char(1)' if name == 'power_supply' else 'float'}" for name in AWSX_UNITS
    )
    mariadb.execute(
        f"CREATE TABLE awsx (tstamp datetime, create_stamp timestamp, station varchar(20), {fields}) CHARSET latin1"
    )
    rows = [
        (f"2013-06-01 12:0{n}:00", direction) for n, direction in enumerate([244, -1, 0, 10, 20])
    ]
    mariadb.execute(
        "INSERT INTO awsx (tstamp, create_stamp, station, wind_avg, wind_dir, power_supply) VALUES ('2003-03-19', %s, 'Råö', 4.7, %s, 'E')",
        *rows,
    )
    follow(workspace, mariadb, 'preset = "awsxd"', None)
    collect(workspace)
    assert units(workspace, "Råö") == {"wind_avg": "m/s", "wind_dir": "°", "power_supply": None}
    assert moments(workspace.query("Råö", "wind_avg")) == [at for at, _ in rows]
    assert column(workspace, "Råö", "wind_avg") == [4.7] * 5
    assert column(workspace, "Råö", "wind_dir") == [244, None, 0, 10, 20]
    assert collect(workspace).count == 0


@pytest.mark.parametrize(
    ("kind", "rows", "speeds", "flags"),
    [
        ("float", [("2013-05-19", 9, 18), ("2013-05-20", 2.5, 5), ("2013-06-01", 9, 18)], [2.5, 2.5, 9], [3, 2, 2]),
        ("int", [("2013-05-19", 9, 18), ("2020-01-01", 36, 40)], [2.5, 10], [3, 3]),
    ],
    ids=["upgraded", "never upgraded"],
)  # fmt: skip
def test_speeds_that_awsxd_stored_unconverted(workspace, mariadb, kind, rows, speeds, flags):
    mariadb.execute(f"CREATE TABLE awsx (create_stamp timestamp, station text, wind_avg {kind}, wind_max {kind})")  # fmt: skip
    mariadb.execute("INSERT INTO awsx VALUES (%s, 'a', %s, %s)", *rows)
    mariadb.execute("INSERT INTO awsx VALUES ('2014-01-01', 'b', 1, 1)")
    follow(workspace, mariadb, 'preset = "awsxd"', None)
    collect(workspace)
    assert workspace.query("a", "wind_avg").select("value", "flag").rows() == [*zip(speeds, flags, strict=True)]  # fmt: skip
    workspace.add_rules({"kind": "decode", "wind_unit": "km/h"})
    assert workspace.query("a", "wind_avg").select("value", "flag").rows() == [(speed, 2) for speed in speeds]  # fmt: skip


def test_osod_repeats_a_row_at_each_poll(workspace, sqlite):
    sqlite.execute(
        "CREATE TABLE osod (instance varchar, pollrate int, sample_tstamp int, create_tstamp float, windspeed_avg float)"
    )
    follow(workspace, sqlite, 'preset = "osod"\ndevice = "onsala"', None)
    for poll in range(3):
        sqlite.execute(
            "INSERT INTO osod VALUES (NULL, 60, 1348384242, %s, 3.5)", [1348384250.25 + 60 * poll]
        )
        collect(workspace)
    assert workspace.query("onsala").select("channel", "value", "flag").rows() == [
        ("windspeed_avg", 3.5, 2)
    ]
    assert len(workspace.raw(3).splitlines()) == 2


def test_vivad_has_a_row_of_text_for_each_reading(workspace, sqlite):
    sqlite.execute(
        "CREATE TABLE vivad_samples (station_id int, station_name text, store_tstamp int, sample_tstamp int, sample_type text, sample_value text)"
    )
    rows = [
        (1400000000, "AVG_WIND", "7.5"),
        (1400000000, "WATER_LEVEL", "−12"),
        (1400000060, "AVG_WIND", "fel"),
    ]
    sqlite.execute("INSERT INTO vivad_samples VALUES (1, 'Vinga ', 0, %s, %s, %s)", *rows)
    follow(workspace, sqlite, 'preset = "vivad"', None)
    collect(workspace)
    assert units(workspace, "Vinga") == {"AVG_WIND": "m/s", "WATER_LEVEL": "cm"}
    assert workspace.query("Vinga")["value"].to_list() == [7.5, -12, None]
    assert workspace.status().partly_decoded[0].skipped[0].cause == "AVG_WIND is not a number"


def test_the_format_weewx_implies_its_preset(workspace, sqlite):
    sqlite.execute("CREATE TABLE archive (dateTime int, usUnits int, outTemp real)")
    sqlite.execute("INSERT INTO archive VALUES (1700000000, 1, 50)")
    follow(workspace, sqlite, 'format = "weewx"\ndevice = "wx"', None)
    collect(workspace)
    assert units(workspace, "wx") == {"outTemp": "°F"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('preset = "weewix"', "the nearest is 'weewx'"),
        ('preset = "weewx"\nformat = "sql"\ndevice = "wx"', 'in the format "weewx"'),
    ],
)
def test_mistaken_settings(workspace, sqlite, keys, message):
    follow(workspace, sqlite, keys)
    with pytest.raises(UpriverError, match=message):
        collect(workspace)
