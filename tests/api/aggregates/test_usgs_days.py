"""Daily figures beside those that USGS published."""

import polars as pl
import pytest
from helpers import column


def in_three_figures(values):
    return pl.Series(values).round_sig_figs(3).to_list()


def test_trapezoids_match_the_sandy_river(workspace, data):
    workspace.ingest(data / "hydrometry/sandy_01047200_unit.csv", "sandy")
    published = pl.read_csv(data / "hydrometry/sandy_01047200_daily.csv")["published_cfs"]
    days = {"start": "2016-11-07T00:00-05:00", "until": "2016-11-30T00:00-05:00"}
    found = column(
        workspace, "sandy", "published_cfs", every="1d", agg="trapezoid", timezone="EST", **days
    )
    assert len(found) == 23 and in_three_figures(found) == published[6:29].to_list()
    assert (found[9], found[16]) == pytest.approx((216.9245, 27.0750), abs=5e-5)


def test_trapezoids_match_the_kentucky_river_on_daylight_saving_days(workspace, data):
    workspace.ingest(data / "hydrometry/kentucky_03290500_unit.rdb", "kentucky")
    daily = {"every": "1d", "timezone": "America/New_York"}
    found = column(workspace, "kentucky", "06_00060", agg="trapezoid", **daily)[:7]
    assert found == pytest.approx(
        [2864.53, 2891.61, 13225.63, 19013.02, 11831.25, 8417.19, 5770.83], abs=0.006
    )
    assert in_three_figures(found) == [2860, 2890, 13200, 19000, 11800, 8420, 5770]
    assert column(workspace, "kentucky", "06_00060", **daily)[0] == pytest.approx(
        2866.15, abs=0.006
    )


def test_the_missouris_oxygen_extremes_take_in_the_closing_midnight(workspace, data, cli):
    workspace.ingest(data / "hydrometry/missouri_06934500_oxygen_unit.csv", "hermann")
    published = pl.read_csv(data / "hydrometry/missouri_06934500_oxygen_daily.csv")
    july = {"every": "1d", "timezone": "UTC-06:00", "until": "2015-08-01T00:00-06:00"}
    found = workspace.query("hermann", agg=["trapezoid", "min", "max"], **july)
    assert len(found) == 31 and found["min", "max"].equals(published["min", "max"])
    assert (found["trapezoid"].round(1) == published["mean"]).sum() == 30

    rows = cli(
        *[
            "query",
            "hermann",
            "--every",
            "1d",
            "--timezone",
            "UTC-6",
            "--agg",
            "max",
            "--closing",
            "--json",
        ]
    ).json
    assert [row["value"] for row in rows[:31]] == published["max"].to_list()
    assert workspace.query("hermann", agg="max", **july)["value"][24] == 5.3
    assert workspace.query("hermann", agg="trapezoid,max", closing=False, **july)["max"][24] == 5.3
