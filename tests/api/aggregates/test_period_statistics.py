from datetime import timedelta
from math import pi

import numpy as np
import polars as pl
import pytest
from helpers import START, at, column, table

import upriver

DAILY = {"every": "1d"}


def timed(seconds, values, name="x"):
    lines = (
        f"{START + timedelta(seconds=float(s))}Z,{v}\n"
        for s, v in zip(seconds, values, strict=True)
    )
    return f"time,{name}\n" + "".join(lines)


def kind(name, **more):
    return {"kind": "channel", "channel": "x", "value_kind": name, **more}


# Weights


def test_a_storm_logged_by_the_minute_counts_for_its_hour(workspace, data):
    workspace.ingest(data / "faults/values/storm.csv", "d", timezone="UTC")
    assert workspace.query("d", **DAILY)["value", "flag", "reason"].rows() == [(5.125, 2, None)]
    found = workspace.query("d", agg="median,p99,count,coverage", **DAILY)
    assert found["median", "p99", "count", "coverage"].row(0) == (1, 100, 83, 1)


@pytest.mark.parametrize("step", [1, 7, 15])
def test_evenly_spaced_values_weigh_the_same_despite_gaps_masks_and_failures(
    workspace, write, step
):
    random = np.random.default_rng(step)
    minutes = np.flatnonzero(random.random(3000) > 0.15) * step + 3
    minutes = minutes[(minutes < 500) | (minutes > 1300)].tolist()
    workspace.ingest(write(table(dict(zip(minutes, random.normal(9, 3, len(minutes)).round(2), strict=True)))), "d")  # fmt: skip
    check = {"kind": "check", "test": "gross_range", "fail_span": [4, 14]}
    workspace.add_rules([check, {"kind": "mask", "from": at(2000), "until": at(2200)}])
    value = pl.col("value")
    for every in ("1h", "1d"):
        rows = workspace.query("d").group_by(pl.col("time").dt.truncate(every), maintain_order=True)
        usable = value.filter(pl.col("flag") < 4)
        expected = rows.agg(
            mean=usable.mean(), std=usable.std(), median=usable.median(), min=usable.min(),
            p90=usable.quantile(0.9, "linear"), p0=usable.min(), p100=usable.max(),
        ).drop("time")  # fmt: skip
        found = workspace.query("d", every=every, agg=expected.columns)[expected.columns]
        np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), rtol=1e-11)
        assert found["mean"].equals(expected["mean"].round_sig_figs(13))


def test_jittery_live_data_with_a_change_of_rate(workspace, write):
    seconds = np.concatenate([np.arange(0, 43200, 600), np.arange(43200, 86400, 10)])
    jittered = seconds + np.random.default_rng(0).uniform(0, 1.5, len(seconds))
    workspace.ingest(write(timed(jittered, np.where(seconds < 43200, 10, 20))), "d")
    [(mean, flag)] = workspace.query("d", **DAILY)["value", "flag"].rows()
    assert (mean, flag) == (pytest.approx(15, abs=0.001), 2)


def test_the_first_of_a_slower_rate_does_not_outweigh_its_hour(workspace, write):
    values = dict.fromkeys(range(59), 0) | dict.fromkeys(range(59, 900, 60), 60)
    workspace.ingest(write(table(values)), "d")
    assert column(workspace, "d", "x", every="1h")[:2] == [1, 60]


def test_bursts_weigh_the_same_and_cover_their_hours(workspace, write):
    seconds = [3600 * hour + n for hour in range(24) for n in range(10 if hour < 12 else 30)]
    values = ["NAN" if s % 3600 < 5 else 1 if s < 43200 else 3 for s in seconds]
    workspace.ingest(write(timed(seconds, values)), "d")
    assert workspace.query("d", agg="mean,coverage", **DAILY)["mean", "coverage"].row(0) == (2, 1)
    assert set(column(workspace, "d", "x", "flag", every="1h")) == {2}


# Coverage


def test_a_years_mean_from_46_days_is_incomplete(workspace, write):
    workspace.ingest(write(table(dict.fromkeys(range(0, 46 * 1440, 60), 4.42))), "d")
    workspace.add_rules({"kind": "check", "test": "gross_range", "fail_span": [0, 30]})

    def yearly(**options):
        return workspace.query("d", every="1y", **options)["value", "flag", "reason"].row(0)

    thin = "incomplete: covers 12.5% of the period"
    assert yearly() == (4.42, 3, thin)
    assert yearly(min_coverage="50%") == (None, 9, thin)
    assert yearly(min_coverage=0.1) == yearly(min_coverage=0) == (4.42, 1, None)
    assert yearly(agg="count") == (46 * 24, 1, None)
    assert column(workspace, "d", "x", "flag", every="1mo") == [1, 3]
    assert column(workspace, "d", "x", "flag", until=at(1440 + 600), **DAILY) == [1, 3]


def test_a_total_needs_more_than_a_mean(workspace, write):
    workspace.ingest(write(table({m: 1 for m in range(0, 2880, 60) if m != 600})), "d")
    assert column(workspace, "d", "x", "flag", agg="sum", **DAILY) == [3, 2]
    assert column(workspace, "d", "x", "flag", agg="mean", **DAILY) == [2, 2]
    assert column(workspace, "d", "x", agg="coverage", **DAILY) == [0.958333, 1]


@pytest.mark.parametrize("step", [7, 25, 45, 1440])
def test_a_whole_record_is_complete_however_its_times_fall(workspace, write, step):
    workspace.ingest(write(table(dict.fromkeys(range(720, 720 + 200 * step, step), 1))), "d")
    for every in ("1h", "1d"):
        assert set(column(workspace, "d", "x", agg="coverage", every=every)[1:-1]) <= {1}


def test_days_of_23_and_25_hours_are_complete(workspace, write):
    workspace.ingest(write(table(dict.fromkeys(range(300, 300 + 366 * 1440, 60), 1))), "d")
    found = workspace.query("d", agg="sum,coverage", timezone="America/New_York", **DAILY)
    assert set(found["sum", "coverage", "flag"].rows()) == {(23, 1, 2), (24, 1, 2), (25, 1, 2)}


def test_between_a_gauges_tips_no_rain_fell(workspace, write):
    steps = np.random.default_rng(5).lognormal(6, 2.2, 600).round() + 1
    workspace.ingest(write(timed(steps.cumsum(), [0.25] * len(steps))), "d")
    found = workspace.query("d", agg="sum", **DAILY)
    assert found["value"].sum() == 150 and set(found["flag"][1:-1]) == {2}


def test_grab_samples_stand_for_the_weeks_between_them(workspace, write):
    days = [5, 33, 66, 92, 127, 150, 186, 213, 247, 275, 310, 338, 370, 401]
    workspace.ingest(write(table({day * 1440 + 600: 1 for day in days})), "d")
    assert column(workspace, "d", "x", "flag", every="1y") == [2, 3]
    assert set(column(workspace, "d", "x", "flag", **DAILY)) == {2}


# Directions


@pytest.mark.parametrize(
    ("values", "mean", "median"),
    [([350, 10, 30], 10, 10), ([340, 350, 0], 350, 350), ([-10, -20, -30], -20, -20), ([170, 180, -170], 180, 180)],
)  # fmt: skip
def test_directions_are_circular_and_keep_their_range(workspace, write, values, mean, median):
    workspace.ingest(write(table(values, "wind_dir")), "d")
    found = workspace.query("d", every="1h", agg="mean,median,std,trapezoid")
    assert found["mean", "median", "trapezoid"].row(0) == (mean, median, mean)
    assert found["std"][0] == pytest.approx(np.std(np.unwrap(values, period=360)), rel=0.01)


def test_an_apparent_wind_of_170_and_190_degrees_is_astern(workspace, write):
    lines = "$GPRMC,12000{}.00,A,5800.0,N,01100.0,E,5,0,010624,,,A", "$WIMWV,{},R,10.0,N,A"
    sentences = [line.format(cell) for n, angle in enumerate((170, 190)) for line, cell in zip(lines, (n, angle), strict=True)]  # fmt: skip
    checksums = (np.bitwise_xor.reduce([*line[1:].encode()]) for line in sentences)
    log = "".join(f"{line}*{n:02X}\r\n" for line, n in zip(sentences, checksums, strict=True))
    workspace.ingest(write(log, "boat.nmea"), "boat")
    [mean] = column(workspace, "boat", "environment.wind.angleApparent", every="1m")
    assert abs(mean) == pytest.approx(pi)


# Kinds


def test_a_total_at_midnight_falls_in_the_day_that_it_ends(workspace, data):
    workspace.ingest(data / "faults/values/rain.dat", "d", timezone="UTC")
    for options in ({}, {"agg": "sum"}):
        found = workspace.query("d", **DAILY, **options)
        assert [(time.day, mm) for time, mm in found["time", "value"].rows()] == [(1, 12), (2, 0)]


@pytest.mark.parametrize(
    ("name", "value"),
    [("sample", 3), ("mean", 3), ("total", 9), ("minimum", 1), ("maximum", 6), ("counter", 2), ("state", 2)],
)  # fmt: skip
def test_the_usual_statistic_follows_the_kind(workspace, write, name, value):
    workspace.ingest(write(table({10: 1, 20: 6, 30: 2})), "d")
    workspace.add_rules(kind(name))
    assert column(workspace, "d", "x", every="1h") == [value]


@pytest.mark.parametrize("name", ["counter", "state"])
def test_counters_and_states_are_never_averaged(workspace, write, name):
    workspace.ingest(write(table([1, 6, 2])), "d")
    workspace.add_rules(kind(name))
    for agg in ("mean", "median", "trapezoid", "std"):
        found = workspace.query("d", every="1h", agg=agg)["value", "flag", "reason"]
        assert found.rows() == [(None, 9, f"a {name} has no {agg}")]
    assert column(workspace, "d", "x", every="1h", agg="max") == [6]


def test_each_period_follows_the_kind_of_its_own_time(workspace, write):
    workspace.ingest(write(table(dict.fromkeys(range(5, 180, 10), 2))), "d")
    workspace.add_rules(kind("total", **{"from": at(90)}))
    found = workspace.query("d", every="1h")
    assert found["value"].to_list() == [2, None, 12] and "change their kind" in found["reason"][1]
    assert column(workspace, "d", "x", every="1h", agg="max") == [2, 2, 2]


def test_an_interval_mean_is_weighted_by_the_time_before_it(workspace, write):
    values = dict.fromkeys(range(60, 721, 60), 10) | dict.fromkeys(range(730, 1441, 10), 20)
    workspace.ingest(write(table(values)), "d")
    workspace.add_rules(kind("mean", ends_interval=True))
    found = workspace.query("d", agg="mean,trapezoid,coverage", keep_empty=True, **DAILY)
    assert found["mean", "trapezoid", "coverage"].rows() == [(15, 15, 1)]


# Doubt


def test_flags_reasons_and_qualifiers_pass_into_periods(workspace, write):
    workspace.ingest(write(table(dict.fromkeys(range(0, 240, 15), 1))), "d")

    def flag(minute, flag, reason, code):
        return {"kind": "flag", "flag": flag, "from": at(minute), "through": at(minute), "reason": reason, "code": code}  # fmt: skip

    workspace.add_rules(
        [flag(0, 3, "weed", "W"), flag(30, 3, "boat", "B"), flag(75, 4, "dry", "D"), flag(180, 3, "ice", "ICE")]
    )  # fmt: skip
    doubt = ["flag", "reason", "qualifiers"]
    assert workspace.query("d", every="1h")[doubt].rows() == [
        (3, "flag: weed; flag: boat", "B; W"),
        (2, None, None),
        (2, None, None),
        (3, "flag: ice", "ICE"),
    ]
    assert workspace.query("d", every="1h", agg="trapezoid")[doubt].row(2) == (
        3,
        "flag: ice",
        "ICE",
    )


def test_a_limit_passes_into_what_it_bounds(workspace, data):
    workspace.ingest(data / "faults/values/censored.csv", "d", timezone="UTC")

    def monthly(agg):
        return workspace.query("d", every="1mo", agg=agg)["qualifiers"].item()

    names = ["mean", "sum", "min", "max", "last", "count", "std", "min,max"]
    assert [*map(monthly, names)] == ["<", "<", "<", None, None, None, "censored", "censored"]


# Several statistics


@pytest.fixture
def two_hours(workspace, write):
    rows = [
        (0, 3, "on"),
        (20, 9, "off"),
        (40, 9, "on"),
        (60, 1, "off"),
        (80, 2, "on"),
        (100, 0, "on"),
    ]
    workspace.ingest(
        write("time,x,pump\n" + "".join(f"{at(m)},{x},{p}\n" for m, x, p in rows)), "d"
    )
    return workspace


def test_several_statistics_take_a_column_each(two_hours, cli):
    words = ["query", "d", "x", "--every", "1h", "--format", "csv"]
    assert cli(*words, "--agg", "min", "--agg", "max,time_of_max", "--agg", "count").out.splitlines() == [
        "time,device,channel,min,max,time_of_max,count,flag,reason",
        f"{at(0)},d,x,3.0,9.0,{at(20)},3,2,",
        f"{at(60)},d,x,0.0,2.0,{at(80)},3,2,",
    ]  # fmt: skip
    assert (
        cli(*words, "--agg", "max").out.splitlines()[0] == "time,device,channel,value,flag,reason"
    )
    assert cli(*words, "--agg", "auto,coverage", "--wide").out.splitlines()[:2] == [
        "time,x,x_coverage,x_flag",
        f"{at(0)},7.0,1.0,2",
    ]


def test_text_beside_several_statistics(two_hours, cli):
    words = ["query", "d", "--every", "1h", "--agg", "min,max,count", "--json"]
    number, text = cli(*words).json[:2]
    assert (number["min"], number["value"], text["min"], text["value"]) == (3, None, None, "on")
    assert cli(*words, "--wide").json[1] == {
        "time": at(60), "x_min": 0, "x_max": 2, "x_count": 3, "x_flag": 2,
        "pump": "off", "pump_count": 3, "pump_flag": 2,
    }  # fmt: skip
    assert column(two_hours, "d", "pump", "text", every="1h", agg="last") == ["on", "on"]


def test_statistics_are_in_the_unit_that_was_asked_for(workspace, write):
    workspace.ingest(write(f"time,x\n,degC\n{at(0)},0\n{at(1)},10\n{at(2)},20\n"), "d")
    found = workspace.query("d", every="1h", agg="mean,std,max", units="degF")
    assert found["mean", "std", "max", "unit"].row(0) == (50, 18, 68, "degF")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"every": "1h", "agg": "min,mediam"}, "median"),
        ({"every": "1h", "agg": "p101"}, "no aggregate"),
        ({"every": "1h", "min_coverage": 80}, "from 0 to 1"),
        ({"every": "1h", "min_coverage": "nan"}, "from 0 to 1"),
        ({"every": "1h", "agg": "weighted"}, "needs them"),
        ({"anchor": "09:00"}, "needs a period"),
        ({"keep_empty": True}, "needs a period"),
    ],
)
def test_wrong_options_are_refused(two_hours, options, words):
    with pytest.raises(upriver.InputError, match=words):
        two_hours.query("d", **options)
