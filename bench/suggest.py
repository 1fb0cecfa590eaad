"""How well `suggest` agrees with two stations' technicians, beside ioos_qc and SaQC."""

import runpy
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.measure import judge, print_table
from bench.needs import DATA

STATIONS = ("MainStreet2019", "Mendon2019")
RAW = ["datetime", "temp", "cond", "ph", "do", "turb", "stage"]
# The peers need limits for each channel: the range, and the size of a spike.
LIMITS = {"temp": (-2, 35, 1), "cond": (50, 3000, 50), "ph": (5, 11, 0.3), "do": (2, 20, 1)}

Proposals = list[dict[str, Any]]


def with_upriver(table: Any) -> tuple[Proposals, float]:
    import upriver

    with tempfile.TemporaryDirectory() as scratch, upriver.init(Path(scratch, "w")) as workspace:
        table[RAW].to_csv(Path(scratch, "raw.csv"), index=False)
        workspace.ingest(Path(scratch, "raw.csv"), "station", timezone="UTC")
        started = time.process_time()
        return workspace.suggest("station"), time.process_time() - started


def by_ioos_qc(values: Any, low: float, high: float, spike: float) -> Any:
    from ioos_qc import qartod

    value, times = values.to_numpy(), values.index.to_numpy()
    flags = [
        qartod.gross_range_test(value, fail_span=[low, high]),
        qartod.spike_test(value, suspect_threshold=spike, fail_threshold=3 * spike),
        qartod.rate_of_change_test(value, times, threshold=2 * spike / 900),
        qartod.flat_line_test(value, times, 8 * 3600, 24 * 3600, tolerance=1e-6),
    ]
    return np.isin(qartod.qartod_compare(flags), (3, 4))


def by_saqc(values: Any, low: float, high: float, spike: float) -> Any:
    import saqc

    checked = saqc.SaQC(values.to_frame("x")).flagRange("x", min=low, max=high)
    checked = checked.flagConstants("x", thresh=1e-6, window="8h").flagUniLOF("x", thresh=3)
    return (checked.flags["x"] > 0).to_numpy()


def with_peer(table: Any, flagged: Callable[..., Any]) -> tuple[Proposals, float]:
    """Joins a peer's flags across 24 hours, which is the setting that scores best."""
    import pandas as pd

    table, proposals, started = (
        table.set_index(pd.to_datetime(table["datetime"])),
        [],
        time.process_time(),
    )
    for channel, limits in LIMITS.items():
        values = table[channel].where(~table[channel].isin([-9999, 7999])).dropna()
        times = values.index[flagged(values, *limits)].to_series()
        for _, group in times.groupby((times.diff() > pd.Timedelta("24h")).cumsum()):
            span = {"from": str(group.iloc[0]), "through": str(group.iloc[-1])}
            proposals.append({"kind": "mask", "channel": channel, **span})
    return proposals, time.process_time() - started


def main() -> None:
    score = runpy.run_path(str(DATA / "suggest/score.py"))
    tables = [score["read"](DATA / f"suggest/{name}.csv.gz") for name in STATIONS]
    results = {
        "Upriver": [with_upriver(table) for table in tables],
        "ioos_qc": [with_peer(table, by_ioos_qc) for table in tables],
        "SaQC": [with_peer(table, by_saqc) for table in tables],
    }
    rows = {}
    for name, found in results.items():
        counts = [
            score["tally"](table, each) for table, (each, _) in zip(tables, found, strict=True)
        ]
        summary = score["summary"](sum(counts, Counter()))
        scores = [summary[part]["f1"] for part in ("faults", "steps")]
        rows[name] = [*scores, max(len(each) for each, _ in found), max(s for _, s in found)]
    print_table(
        ["Program", "Faults F1", "Steps F1", "Most proposals", "Most CPU s"],
        ([name, *row] for name, row in rows.items()),
    )
    print()
    faults, steps, proposals, seconds = rows["Upriver"]
    judge("F1 of 0.70 for faults and 0.75 for steps", faults >= 0.7 and steps >= 0.75)
    judge("at most 50 proposals and 2 CPU seconds for a station", proposals <= 50 and seconds <= 2)
