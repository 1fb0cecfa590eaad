"""Days that respect the end of an interval, on WeeWX's own archive and on plain tables."""

import polars as pl
import pytest
from helpers import column, moments, table

NEW_YORK = "America/New_York"
THIRD = {"start": "2013-11-03T00:00-04:00", "until": "2013-11-04T00:00-05:00"}


@pytest.fixture
def newark(workspace, data):
    workspace.ingest(data / "weather/weewx5_newark.sdb", "newark")
    return workspace


def test_newark_gives_the_figures_that_weewx_does(newark):
    def daily(channel, **options):
        return column(newark, "newark", channel, every="1d", timezone=NEW_YORK, **options)

    assert sum(daily("interval", agg="count")) == 1451
    assert sum(daily("rain", agg="sum")) == pytest.approx(3.48)
    assert daily("outTemp", agg="count", **THIRD) == [24]
    assert daily("outTemp", **THIRD) == [pytest.approx(46.535, abs=5e-4)]
    assert daily("windDir", speed="windSpeed", **THIRD) == [pytest.approx(349.4847, abs=5e-5)]


def test_every_day_matches_the_hours_that_the_archive_was_made_from(newark, data):
    hours = pl.read_csv(data / "weather/newark_hourly_2013.csv", null_values="NA", infer_schema_length=None)  # fmt: skip
    days = hours.filter(pl.col("month").is_in([10, 11])).group_by("month", "day")
    expected = days.agg(pl.sum("precip"), pl.mean("temp")).sort("month", "day")
    daily = {"every": "1d", "timezone": NEW_YORK}
    assert column(newark, "newark", "rain", agg="sum", **daily) == pytest.approx(expected["precip"].to_list())  # fmt: skip
    assert column(newark, "newark", "outTemp", **daily) == pytest.approx(expected["temp"].to_list())


def test_the_command_line_weights_directions(newark, cli):
    words = "query newark windDir --every 1d --speed windSpeed --from 2013-11-03 --through 2013-11-03 --format csv"
    newark.add_rules({"kind": "device", "device": "newark", "timezone": NEW_YORK})
    [_, row] = cli(*words.split(), "--timezone", "device").out.splitlines()
    assert row.startswith("2013-11-03T00:00:00-04:00,newark,windDir,349.484")


def test_a_typed_range_follows_the_days_unless_the_device_has_a_zone(newark):
    third = {"every": "1d", "timezone": NEW_YORK, "start": "2013-11-03", "through": "2013-11-03"}
    assert column(newark, "newark", "outTemp", **third) == [pytest.approx(46.535, abs=5e-4)]
    newark.add_rules({"kind": "device", "device": "newark", "timezone": "UTC+09:00"})
    first = newark.query("newark", "outTemp", start="2013-11-03", timezone=NEW_YORK)["time"][0]
    assert f"{first:%d %H}" == "02 15"


def test_a_derived_channel_keeps_the_convention_and_a_rule_can_end_it(newark):
    third = {"every": "1d", "timezone": NEW_YORK, **THIRD}
    newark.add_rules({"kind": "formula", "channel": "copy", "expression": "outTemp"})
    assert column(newark, "newark", "copy", **third) == [pytest.approx(46.535, abs=5e-4)]
    newark.add_rules({"kind": "channel", "channel": "outTemp", "ends_interval": False})
    [shifted] = column(newark, "newark", "outTemp", **third)
    assert abs(shifted - 46.535) > 0.1
    assert column(newark, "newark", "copy", **third) == [shifted]


def test_any_channel_can_end_its_intervals(workspace, write):
    workspace.ingest(write(table({0: 1, 30: 2, 60: 4, 90: 8})), "d")
    hourly = {"every": "1h", "agg": "sum"}
    assert column(workspace, "d", "x", **hourly) == [3, 12]
    workspace.add_rules({"kind": "channel", "channel": "x", "ends_interval": True})
    found = workspace.query("d", "x", **hourly)
    assert found["value"].to_list() == [1, 6, 8]
    assert moments(found)[0] == "2023-12-31 23:00:00"
    assert column(workspace, "d", "x", start="2024-01-01T00:00Z", until="2024-01-01T01:00Z", **hourly) == [6]  # fmt: skip
    assert moments(workspace.query("d", "x"))[0] == "2024-01-01 00:00:00"
