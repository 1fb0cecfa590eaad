"""Statistics of rain, wind and laboratory results, as they come from the field."""

import numpy as np
import pytest
from helpers import column

from upriver.model.times import HOUR, SECOND, format_time, parse_time

START = parse_time("2024-06-01T00:00Z")


def load(workspace, write, name, cells, times=None):
    times = range(0, len(cells) * HOUR, HOUR) if times is None else times
    rows = "".join(
        f"{format_time(START + int(t))},{c}\n" for t, c in zip(times, cells, strict=True)
    )
    workspace.ingest(write(f"time,{name}\n{rows}"), "d")


@pytest.mark.parametrize(
    ("name", "daily"),
    [
        *((name, 24) for name in ("rain", "precip_mm", "Rainfall (mm)", "PRCP", "Rain_2")),
        *((name, 1) for name in ("rain_rate", "Rain (mm/h)", "rain_24h", "dailyrainin", "drain")),
    ],
)
def test_rain_is_summed_and_its_rate_is_not(workspace, write, name, daily):
    load(workspace, write, name, [1] * 24)
    assert workspace.query("d", every="1d").select("value", "flag").rows() == [(daily, 2)]


@pytest.mark.parametrize("seed", range(3))
def test_the_silence_between_storms_is_no_gap_in_a_gauge_s_tips(workspace, write, seed):
    steps = np.random.default_rng(seed).integers(20, 900, (5, 30)).cumsum(1) * SECOND
    times = steps + (np.array([0, 3, 4, 9, 12])[:, None] * 24 + 5) * HOUR
    load(workspace, write, "rain", [0.2] * times.size, times.ravel())
    days = workspace.query("d", every="1d").select("value", "flag").rows()
    assert days[1:-1] == [(6, 2)] * 3


def test_an_hour_s_total_does_not_pass_for_that_of_its_last_quarter(workspace, write):
    load(workspace, write, "Rain_Tot", [1] * 6)
    quarters = workspace.query("d", every="15m").select("value", "flag", "reason").rows()
    assert quarters == [(1, 3, "the total is of a longer time than the period")] * 6
    assert column(workspace, "d", "Rain_Tot", "flag", every="1h") == [2] * 6


@pytest.mark.parametrize(("name", "mean", "count"), [("DD", 90, 12), ("WindDir", 45, 24)])
def test_zero_is_calm_only_in_a_weather_report(workspace, write, name, mean, count):
    load(workspace, write, name, [90, 0] * 12)
    day = workspace.query("d", every="1d", agg="mean,count")
    assert day.select("mean", "count").rows() == [(mean, count)]


def test_a_code_for_variable_wind_is_no_direction(workspace, write):
    load(workspace, write, "DD", [170, 990, 190, 540] * 6)
    day = workspace.query("d", every="1d", agg="mean,max,count")
    assert day.select("mean", "max", "count").rows() == [(180, 540, 18)]


@pytest.mark.parametrize(
    ("cells", "median", "qualifier"),
    [
        ([0.5, "<0.01", "<0.01", 0.3, 0.4], 0.3, None),
        ([0.5, "<0.01", "<0.01", 0.3], 0.155, "<"),
        ([0.5, "<0.01", "<0.01"], 0.01, "<"),
        ([0.1, 0.2, "<1"], 0.2, "<"),
        ([10, 20, ">2400"], 20, None),
        ([10, ">2400", ">2400"], 2400, ">"),
    ],
)
def test_a_median_is_a_limit_only_if_limits_can_move_it(workspace, write, cells, median, qualifier):
    load(workspace, write, "no3", cells)
    [day] = workspace.query("d", every="1d", agg="median").to_dicts()
    assert (day["value"], day["qualifiers"]) == (median, qualifier)
