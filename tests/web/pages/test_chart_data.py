import numpy as np
import polars as pl
import pytest
from helpers import at, column, table
from hypothesis import given
from hypothesis import strategies as st

import upriver
from upriver.engine.summaries import thinning
from upriver.model.spans import Span


@given(
    st.lists(st.tuples(st.integers(0, 200), st.none() | st.integers(-5, 5)), min_size=1),
    st.integers(1, 12),
)
def test_thinning_keeps_each_buckets_ends_and_extremes(rows, buckets):
    rows.sort(key=lambda row: row[0])
    time, values = np.array([t for t, _ in rows]), np.array([v for _, v in rows], float)
    edges = thinning.bucket_edges(Span(0, 201), buckets)
    wanted = set()
    for bucket in range(buckets):
        inside = [n for n, t in enumerate(time) if sum(edges <= t) == bucket + 1]
        if known := [n for n in inside if rows[n][1] is not None]:
            wanted |= {min(known, key=values.__getitem__), max(known, key=values.__getitem__)}
        wanted |= {*inside[:1], *inside[-1:]}
    assert thinning.extremes(values, thinning.bucket_starts(time, edges)).tolist() == sorted(wanted)


def test_one_spike_one_flag_and_one_gap_show_in_ten_years(workspace, tmp_path):
    time = np.datetime64("2015-01-01T00:00", "ms") + np.arange(526_000) * np.timedelta64(10, "m")
    values = np.sin(np.arange(len(time)) / 20).round(3)
    values[300_001], values[400_000], values[400_005] = 9, -9999, -7
    rows = pl.DataFrame({"time": time, "x": values}).filter(pl.row_index() != 200_000)
    rows.write_csv(tmp_path / "long.csv", datetime_format="%Y-%m-%dT%H:%MZ")
    workspace.ingest(tmp_path / "long.csv", "d")
    moment = [f"{time[n].astype('datetime64[s]')}Z" for n in (100_003, 199_999, 200_001, 300_001)]
    workspace.add_rules(
        [
            {"kind": "flag", "flag": 3, "from": moment[0], "through": moment[0]},
            {"kind": "calibration", "equation": "linear", "m": 2, "b": 0},
        ]
    )

    [series] = workspace.chart("d", "x", buckets=100).series
    shown = series.corrected
    assert (series.rows, series.is_thinned) == (525_999, True) and len(shown.time) < 500
    assert shown.time[shown.value.index(18)] == moment[3]
    assert shown.time[shown.flag.index(3)] == moment[0]
    assert shown.reason[shown.flag.index(9)] == "missing-value code -9999"
    decoded = [value for value in series.decoded.value if value is not None]
    assert (min(decoded), max(decoded)) == (-7, 9)
    assert [(gap.after, gap.before) for gap in series.gaps] == [(moment[1], moment[2])]
    assert [rule.rule["kind"] for rule in series.rules] == ["flag", "calibration"]
    assert workspace.trace("d", "x", moment[3])[0].values[0].value == 18


def test_ranges_and_the_past(workspace, write):
    first = workspace.ingest(write(table(range(100))), "d").commit
    later = workspace.ingest(write(table({200: 1, 201: 2}), "later.csv"), "d").commit
    workspace.add_rules({"kind": "mask", "from": at(10), "through": at(11)})

    def shown(**options):
        return workspace.chart("d", **options).series[0]

    assert shown(start=at(9), through=at(12)).corrected.value == [9, None, None, 12]
    assert shown(start=at(9), through=at(12)).decoded.value == [9, 10, 11, 12]
    assert shown(start=at(9), through=at(12), as_of=first).corrected.value == [9, 10, 11, 12]
    assert (shown(start=at(50)).decoded, shown(start=at(50)).rules) == (None, [])
    assert shown(last="1m").corrected.value == [1, 2]
    assert shown(start=at(300)).rows == shown(through=at(-5)).rows == 0
    assert [gap.before for gap in shown(start=at(90), through=at(150)).gaps] == [at(200)]
    assert [gap.after for gap in shown(start=at(150)).gaps] == [at(99)]
    workspace.undo(later)
    assert shown(last="1m").corrected.value == [98, 99]
    assert workspace.chart("d", as_of=0).series == []
    with pytest.raises(upriver.InputError, match="buckets"):
        shown(buckets=0)


def test_a_preview_is_what_applying_gives_and_stores_nothing(workspace, write):
    workspace.ingest(write(table([1, 1, 1, 1, 1])), "d")
    rules = [{"kind": "drift", "device": "d", "from": at(0), "through": at(4), "offset": 2}]
    preview = workspace.preview(rules, "d", "x")
    assert preview.after.series[0].corrected.value == [1, 1.5, 2, 2.5, 3]
    assert (workspace.commit_number(), column(workspace, "d", "x")) == (1, [1] * 5)
    assert workspace.add_rules(rules).effects == preview.change.effects
    assert workspace.chart("d", "x").series == preview.after.series


def test_a_thinned_course_keeps_its_ends_and_its_furthest_fix(workspace, write):
    rows = [f"{at(n)},{59 if n == 777 else 58 + n / 1e4},{11 + n / 1e4}" for n in range(2000)]
    workspace.ingest(write("time,lat,lon\n" + "\n".join(rows) + "\n"), "drifter")
    course = workspace.course("drifter", buckets=10)
    assert course.fixes == 2000 and len(course.time) <= 40
    assert (course.time[0], course.time[-1]) == (at(0), at(1999))
    assert course.time[course.latitude.index(59)] == at(777)
    assert workspace.course("drifter", start=at(5), through=at(7)).time == [at(5), at(6), at(7)]
