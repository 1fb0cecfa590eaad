"""Gross range, spike, rate of change and flat line over five million one-minute points."""

import shutil
import tempfile
from pathlib import Path

from bench.measure import Work, apart, judge, measure, print_table
from bench.series import minutes, signal

POINTS = 5_000_000
TESTS = {
    "gross_range": {"fail_span": [0, 30], "suspect_span": [9.9, 20.1]},
    "spike": {"suspect_threshold": 1, "fail_threshold": 3},
    "rate_of_change": {"threshold": 0.02},
    "flat_line": {"suspect_threshold": 1800, "fail_threshold": 3600, "tolerance": 0.01},
}
RULES = [{"kind": "check", "test": test, "interval": 60, **keys} for test, keys in TESTS.items()]


def in_memory() -> Work:
    from upriver.correct.kinds import parse_rule
    from upriver.correct.plan import make_plan
    from upriver.correct.runner import correct
    from upriver.model.rows import Rows
    from upriver.model.rules import Revision

    plan = make_plan(Revision(n, 1, parse_rule(rule)) for n, rule in enumerate(RULES, 1))
    readings = Rows.of(minutes(POINTS).view("int64"), value=signal(POINTS))
    return lambda: correct(readings, plan)


def fill(folder: Path) -> None:
    import polars as pl

    import upriver

    frame = pl.DataFrame({"time": minutes(POINTS), "x": signal(POINTS)})
    with upriver.init(folder) as workspace:
        frame.write_csv(folder / "x.csv", datetime_format="%Y-%m-%d %H:%M:%S")
        workspace.ingest(folder / "x.csv", "d", timezone="UTC")
    (folder / "x.csv").unlink()


def store_to_store(filled: Path, folder: Path) -> Work:
    import upriver

    shutil.rmtree(folder, ignore_errors=True)
    workspace = upriver.open(shutil.copytree(filled, folder))
    return lambda: workspace.add_rules(RULES)


def with_ioos_qc() -> Work:
    from ioos_qc import qartod

    time, value = minutes(POINTS), signal(POINTS)
    return lambda: qartod.qartod_compare(
        [
            qartod.gross_range_test(value, **TESTS["gross_range"]),
            qartod.spike_test(value, **TESTS["spike"]),
            qartod.rate_of_change_test(value, time, **TESTS["rate_of_change"]),
            qartod.flat_line_test(value, time, **TESTS["flat_line"]),
        ]
    )


def with_saqc() -> Work:
    """SaQC has one level of severity, and no QARTOD spike or rate test; these are its nearest."""
    import pandas as pd
    import saqc

    frame = pd.DataFrame({"x": signal(POINTS)}, index=minutes(POINTS))
    return lambda: (
        saqc.SaQC(frame)
        .flagRange("x", min=0, max=30)
        .flagGeneric("x", func=lambda x: (x - (x.shift(1) + x.shift(-1)) / 2).abs() > 3)
        .flagGeneric("x", func=lambda x: x.diff().abs() / 60 > 0.02)
        .flagConstants("x", thresh=0.01, window="60min")
        .flags["x"]
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        apart(fill, Path(scratch, "filled"))
        stored = measure(store_to_store, Path(scratch, "filled"), Path(scratch, "w"))
    memory, ioos_qc, saqc = measure(in_memory), measure(with_ioos_qc, repeats=1), measure(with_saqc)
    costs = {
        "Upriver, in memory": memory,
        "Upriver, store to store": stored,
        "ioos_qc": ioos_qc,
        "SaQC": saqc,
    }
    print_table(
        ["Program", "M points per CPU s", "Times ioos_qc", "Times SaQC", "Peak MB"],
        (
            [
                name,
                POINTS / c.seconds / 1e6,
                ioos_qc.seconds / c.seconds,
                saqc.seconds / c.seconds,
                c.megabytes,
            ]
            for name, c in costs.items()
        ),
    )
    print()
    judge("in memory, 20 times ioos_qc", ioos_qc.seconds >= 20 * memory.seconds)
    judge("in memory, 5 times SaQC", saqc.seconds >= 5 * memory.seconds)
    judge("store to store, 5 times ioos_qc", ioos_qc.seconds >= 5 * stored.seconds)
    judge("under 500 MB", max(memory.megabytes, stored.megabytes) < 500)
