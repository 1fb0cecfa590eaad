"""The `counter` rule: resets, glitches and jumps."""

import random

import polars as pl
import pytest
from helpers import at, column, table
from promises.counter import amounts

import upriver

N = None
RULE = {"kind": "counter", "device": "d", "channel": "x", "max_per_hour": 300}


def every_ten_minutes(totals):
    return table({10 * n: total for n, total in enumerate(totals)})


@pytest.mark.parametrize(
    ("totals", "expected"),
    [
        ([0.1, 0.3, 0.3, 0, 0.2], [N, 0.2, 0, 0, 0.2]),
        ([10, 10.5, 0.3, 0.8], [N, 0.5, 0.3, 0.5]),  # It rains across the reset.
        ([0, 1, 2, 3, 0, 0], [N, 1, 1, 1, 0, 0]),  # a shower just before it
        ([4, 0, 1, 2, 3, 4], [N, 0, 1, 1, 1, 1]),  # a shower just after it
        ([12.4, 0, 12.4, 12.6], [N, N, 0, 0.2]),
        ([12.4, 0, 0, 0, 12.6], [N, N, N, N, 0.2]),
        ([12.4, 0, 0.2, 12.6], [N, N, N, 0.2]),  # It counts on while its total is lost.
        ([12.4, 40, 12.4], [N, N, 0]),
        ([0, 25.5, 0], [N, N, 0]),
        ([0, 25.5, 0, 25.5, 0, 25.5, 0], [N, N, 0, N, 0, N, 0]),
        ([12.4, 0, 12.6, 0, 12.9, 0, 0.1], [N, N, 0.2, N, 0.3, 0, 0.1]),  # two, and then a reset
        ([12.4, 0, 12.6, 999, 12.9, 0, 0], [N, N, 0.2, N, 0.3, 0, 0]),
        ([12.4, 0, 999, 12.4], [N, N, N, 0]),
        ([12.4, 500, 999, 12.4, 12.6], [N, N, N, N, 0.2]),
        ([12.4, *[999] * 9, 12.4], [N, N, *[0] * 8, N]),
        ([12.4, 12.3, 12.3, 12.5], [N, N, 0, 0.2]),  # A small step back is no reset.
        ([12.4, 500, 500.2], [N, N, 0.2]),  # Someone enters the year's total.
        ([1, N, -9999, 3], [N, N, N, 2]),
        ([1, -5, -5], [N, N, 0]),
    ],
)
def test_totals_become_amounts(totals, expected, workspace, write):
    workspace.ingest(write(every_ten_minutes(totals)), "d", accept="outlying_constant")
    workspace.add_rules(RULE)
    assert column(workspace, "d", "x") == expected
    assert column(workspace, "d", "x", level="decoded") == totals


def test_a_gauge_that_flickers_for_longer_than_max_gap_makes_no_rain(workspace, write):
    workspace.add_rules(RULE | {"max_gap": "30m"})
    for part in range(6):
        totals = {10 * n: 0 if n % 2 else 9 for n in range(5 * part, 5 * part + 5)}
        workspace.ingest(write(table(totals), f"{part}.csv"), "d")
    assert column(workspace, "d", "x") == [N, N, 0, N, 0, *[N] * 25]


def test_each_null_says_why(workspace, write):
    workspace.ingest(write(table({0: 9, 10: 0, 20: 9, 30: 8, 200: 8, 210: 400, 3000: 401})), "d")
    workspace.add_rules(RULE)
    reasons = ["no reading before", "glitch", N, "fell without a reset", N, "rose too fast", "no reading before"]  # fmt: skip
    assert column(workspace, "d", "x", "reason") == [r and f"counter: {r}" for r in reasons]


def test_one_tip_between_close_readings_is_rain(workspace, write):
    workspace.ingest(write("time,x\n2024-01-01T00:00:00Z,0\n2024-01-01T00:00:02Z,0.3\n"), "d")
    workspace.add_rules(RULE)
    assert column(workspace, "d", "x") == [N, 0.3]


def test_a_fall_at_the_time_of_the_reset_is_one(workspace, write):
    totals = {n * 60: total for n, total in enumerate([0, 0, 0.3, 0, 0, 0, 0.4, 0])}
    workspace.ingest(write(table(totals)), "d")
    workspace.add_rules(RULE)
    assert column(workspace, "d", "x") == [N, 0, N, 0, 0, 0, N, 0]
    with pytest.raises(upriver.InputError, match="needs a `timezone`"):
        workspace.add_rules(RULE | {"resets_at": "00:00"})
    workspace.add_rules(RULE | {"resets_at": "00:00", "timezone": "UTC-02:00"})
    assert column(workspace, "d", "x") == [N, 0, 0.3, 0, 0, 0, N, 0]


def test_a_second_rule_replaces_the_first_and_a_limit_is_required(workspace, write):
    workspace.ingest(write(every_ten_minutes([1, 2, 4, 7])), "d")
    workspace.add_rules([RULE, RULE | {"max_per_hour": 15}])
    assert column(workspace, "d", "x") == [N, 1, 2, N]
    with pytest.raises(upriver.InputError, match="give `max_per_hour`"):
        workspace.add_rules({"kind": "counter"})


def test_a_formula_keeps_the_total_beside_the_amounts(workspace, write):
    workspace.ingest(write(table({30: 1, 60: 3, 90: 0.5})), "d")
    copy = {"kind": "formula", "channel": "rain", "expression": "x"}
    workspace.add_rules([copy, RULE | {"channel": "rain"}])
    assert column(workspace, "d", "x") == [1, 3, 0.5]
    assert column(workspace, "d", "rain", every="1h", agg="sum") == [2, 0.5]


@pytest.mark.parametrize(("period", "keys", "inches"), [("year", {}, 43.88), ("day", {"resets_at": "00:00", "timezone": "America/New_York"}, 43.67)])  # fmt: skip
def test_a_year_of_real_rain_comes_back_from_a_counter_with_glitches(
    period, keys, inches, workspace, write, data
):
    hours = pl.read_csv(data / "weather/newark_hourly_2013.csv", infer_schema=False)
    rain = pl.col("precip").cast(pl.Float64)
    hours = hours.select(
        "hour",
        rain=rain,
        time=pl.col("time_hour").str.to_datetime(time_zone="UTC").dt.offset_by("1h"),
        x=rain.cum_sum().over(["month", "day"] if period == "day" else "year").round(2),
    )
    # Dry afternoons on which the gauge reports 0, or an inch too many.
    is_dry = (pl.col("hour") == "15") & (pl.col("rain") + pl.col("rain").shift(-1) == 0)
    wrong = pl.when(pl.int_range(pl.len()) % 2 == 0).then(0).otherwise(pl.col("x") + 1)
    spoilt = hours.select("time", x=pl.when(is_dry).then(wrong).otherwise("x"))
    assert (spoilt["x"] != hours["x"]).sum() > 150
    workspace.ingest(write(spoilt.write_csv()), "d")
    workspace.add_rules(RULE | {"max_per_hour": 12, **keys})
    found = workspace.query("d", "x")["value"].fill_null(0)
    assert found.sum() == pytest.approx(inches)
    # No reset shows where a day's first hour brings as much as the whole day before.
    before = pl.col("x").shift(fill_value=0)
    visible = pl.when(pl.col("x") < before).then("rain").otherwise(pl.col("x") - before)
    assert found.to_list() == pytest.approx(hours.select(visible).to_series().to_list())


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival_gives_the_brute_force_amounts(seed, workspace, write):
    chance, total, readings = random.Random(seed), 0, []
    for minute in (m for m in range(150) if m % 50 < 44 and chance.random() < 0.9):
        total = chance.choice([total] * 6 + [total + 1] * 5 + [0, total + 9])
        readings.append((minute, chance.choice([total] * 8 + [0, total + 3, 99])))
    limits = {"max_per_hour": 60, "glitch": 3, "max_gap": 6}
    workspace.add_rules(RULE | limits | {"glitch": "3m", "max_gap": "6m"})
    cuts = [0, *sorted(chance.sample(range(1, len(readings)), 24)), len(readings)]
    for number in chance.sample(range(25), 25):
        part = readings[cuts[number] : cuts[number + 1]]
        workspace.ingest(write(table(dict(part)), f"{number}.csv"), "d", accept="outlying_constant")
    expected = amounts(limits, readings)
    assert column(workspace, "d", "x") == [expected.get(minute) for minute, _ in readings]
    assert workspace.trace("d", "x", at(readings[60][0]))[0].reproduced
