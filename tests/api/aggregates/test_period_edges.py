from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import at, table

import upriver
from upriver.api.aggregates.periods import Periods
from upriver.model.spans import Span
from upriver.model.times import DAY, EARLIEST, HOUR, LATEST, MINUTE, format_time, parse_time

ZONES = ["UTC", "America/New_York", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("every", ["1d", "10d", "1w", "3w", "1mo", "5mo", "1y", "7y"])
def test_calendar_periods_are_those_of_polars(every, zone):
    time = np.sort(np.random.default_rng(0).integers(-20 * 365 * DAY, 60 * 365 * DAY, 3000))

    def local(times):
        in_zone = pl.Series(times).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(zone)
        return in_zone.dt.replace_time_zone(None)

    firsts, starts, stops = Periods.parse(every, zone).runs(time)
    counts = np.diff(firsts, append=len(time))
    assert local(starts.repeat(counts)).dt.date().equals(local(time).dt.truncate(every).dt.date())
    assert ((starts.repeat(counts) <= time) & (time < stops.repeat(counts))).all()


@pytest.mark.parametrize("zone", ZONES[:3])
@pytest.mark.parametrize("every", ["15m", "1h", "2h", "6h", "1d"])
@pytest.mark.parametrize("anchor", [None, "09:30"])
def test_periods_follow_each_other_through_changes_of_the_clocks(every, zone, anchor):
    year, periods = Span(parse_time("2018-01-01Z"), parse_time("2019-01-01Z")), Periods.parse(every, zone, anchor)  # fmt: skip
    runs = periods.runs(np.arange(*year, 15 * MINUTE))
    assert np.array_equal(runs.stops[:-1], runs.starts[1:])
    assert np.array_equal(periods.starting_in(year), runs.starts[runs.starts >= year.start])


@pytest.mark.parametrize("every", ["99999s", "99999h", "99999d", "100w", "100mo", "100y"])
def test_the_longest_periods_hold_the_earliest_and_latest_times(every):
    time = np.array([EARLIEST, 0, LATEST - 1])
    firsts, starts, stops = Periods.parse(every, "UTC-05:00").runs(time)
    assert (starts <= time[firsts]).all() and (time[firsts] < stops).all()


@pytest.mark.parametrize(
    ("every", "anchor", "start"),
    [
        ("1y", "10-01", "2023-10-01T00:00:00-04:00"),
        ("1y", "10-01 09:00", "2023-10-01T09:00:00-04:00"),
        ("3mo", "12-01", "2024-03-01T00:00:00-05:00"),
        ("1mo", "01-15", "2024-02-15T00:00:00-05:00"),
        ("1d", "09:00", "2024-03-09T09:00:00-05:00"),
        ("1d", "02:30", "2024-03-10T03:30:00-04:00"),
        ("1w", "Sunday", "2024-03-10T00:00:00-05:00"),
        ("1w", "09:00", "2024-03-04T09:00:00-05:00"),
        ("10d", "2024-03-03", "2024-03-03T00:00:00-05:00"),
        ("12h", "07:00", "2024-03-10T07:00:00-04:00"),
        ("1h", "00:50", "2024-03-10T07:50:00-04:00"),
    ],
)
def test_an_anchor_says_when_periods_start(every, anchor, start):
    periods = Periods.parse(every, "America/New_York", anchor)
    found = periods.start_of(parse_time("2024-03-10T08:30-04:00"))
    assert format_time(found, "America/New_York") == start


@pytest.mark.parametrize(
    ("every", "anchor"),
    [("1d", "25:00"), ("1y", "13-01"), ("1y", "02-29"), ("1mo", "01-31"), ("1y", "monday"), ("1w", "soon"), ("1d", "9")],
)  # fmt: skip
def test_a_wrong_anchor_is_refused(every, anchor):
    with pytest.raises(upriver.InputError):
        Periods.parse(every, "UTC", anchor)


def test_water_years_and_rain_days(workspace, write, cli):
    days = (datetime(2022, 10, 1) + timedelta(hours=12 * n) for n in range(2 * 731))
    workspace.ingest(write("time,q\n" + "".join(f"{day}Z,1\n" for day in days)), "d")
    rows = cli(*["query", "d", "--every", "1y", "--anchor", "10-01", "--agg", "sum", "--json"]).json
    assert [(row["time"], row["value"], row["flag"]) for row in rows] == [
        ("2022-10-01T00:00:00Z", 730, 2),
        ("2023-10-01T00:00:00Z", 732, 2),
    ]
    found = workspace.query("d", every="1d", anchor="09:00", agg="count")[:2]
    assert [(f"{t:%d %H}", n) for t, n in found["time", "value"].rows()] == [
        ("30 09", 1),
        ("01 09", 2),
    ]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC+10:00", "UTC+05:45", "UTC-03:30", "UTC+12:45"])
def test_a_local_day_is_labelled_as_that_day(workspace, write, zone):
    workspace.ingest(write("time,x\n2024-06-02 00:10,1\n2024-06-02 23:50,3\n"), "d", timezone=zone)
    found = workspace.query("d", every="1d", timezone="device")
    assert found["time"].dt.date().to_list() == [date(2024, 6, 2)]
    assert found["time"].dt.epoch("ns")[0] == parse_time("2024-06-02", zone)


def test_empty_periods_have_rows_on_request(workspace, write):
    workspace.ingest(write(table({0: 1, 60: None, 240: 5})), "d")
    workspace.ingest(write(table({120: 7}, "y"), "y.csv"), "d")
    hourly = {"every": "1h", "keep_empty": True}
    assert workspace.query("d", "x", **hourly)["value", "flag", "reason"].rows() == [
        (1, 2, None),
        (None, 9, "no usable values"),
        (None, 9, "no readings"),
        (None, 9, "no readings"),
        (5, 2, None),
    ]
    wide = workspace.query("d", agg="count", wide=True, start=at(-30), until=at(360), **hourly)
    assert wide["x"].to_list() == [0, 1, 0, 0, 0, 1, 0] and wide["y"].sum() == 1
    rest = workspace.query("d", agg="count", wide=True, until=at(360), after=parse_time(at(0)) + 2 * HOUR, **hourly)  # fmt: skip
    assert rest.equals(wide[4:])
    assert workspace.query("d", "x", start=at(600), until=at(720), **hourly)["flag"].to_list() == [
        9,
        9,
    ]
    assert workspace.query("d", start=at(600), **hourly).is_empty()
    with pytest.raises(upriver.InputError, match="limit with empty periods"):
        workspace.query("d", every="1s", keep_empty=True, start="1900-01-01")


def test_a_table_without_flags_hides_a_mean_of_limits_but_not_their_count(workspace, write):
    workspace.ingest(write(table(["<0.01", 1, 2])), "d")
    found = workspace.query("d", every="1h", agg="mean,count", wide=True, flags="none")
    assert found.select("x_mean", "x_count").rows() == [(None, 3)]
