"""1,000 series decoded and corrected, then run again: here, and on one and two Dask workers.

UPRIVER_BENCH_READINGS sets how many readings they hold.
"""

import os
import tempfile
from pathlib import Path

from bench.measure import apart, judge, print_table
from bench.series import write_toa5
from bench.workers import Run, cluster_of, run

READINGS = int(float(os.environ.get("UPRIVER_BENCH_READINGS", 100e6)))
DEVICES, CHANNELS = 100, 10
SMALLER = 5  # times, for the workspace that memory is compared with
EVERYTHING = {"start": "2000-01-01T00:00Z"}

RULES = [
    {"kind": "warmup", "channel": "*", "gap": "10m", "duration": "600s"},
    {"kind": "low_cutoff", "channel": "*", "cutoff": 10.5},
    {"kind": "calibration", "channel": "*", "equation": "linear", "m": 0.9, "b": 0.33},
    {"kind": "check", "channel": "*", "test": "spike", "suspect_threshold": 2},
]


def store_files(folder: Path, readings: int, copies: list[str]) -> None:
    """Workspaces that have the files and the rules, and have decoded nothing yet."""
    import upriver

    folder.mkdir()
    write_toa5(path := folder / "table.dat", readings // (DEVICES * CHANNELS), CHANNELS)
    table = path.read_bytes()
    with upriver.init(folder / "stored") as workspace:
        workspace.add_rules(RULES)
        for number in range(DEVICES):
            path.write_bytes(table.replace(b"Simulated", b"Station%d" % number, 1))
            workspace.ingest(path, f"d{number:03}", timezone="UTC", run=False)
        (workspace.path / "upriver.toml").write_text('[storage]\nurl = "../shared"\ncache = 0\n')
        workspace.compact()
        for name in copies:
            workspace.backup(folder / name, thin=True)


def row(name: str, cost: Run, readings: int) -> list[object]:
    assert f"computed {readings:,} values" in cost.summary, cost.summary
    shared = [f"{cost.coordinating / cost.cpu:.1%}", cost.worker_megabytes]
    return [name, f"{readings:,}", cost.wall, cost.cpu, cost.megabytes] + (
        shared if cost.workers else ["", ""]
    )


def main() -> None:
    rows, first, again = [], {}, {}
    fewer = READINGS // SMALLER
    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        apart(store_files, large, READINGS, ["1", "2"])
        apart(store_files, small, fewer, ["2"])
        for folder, readings, workers in (
            (small, fewer, 2),
            (large, READINGS, 1),
            (large, READINGS, 2),
        ):
            key, path = (readings, workers), folder / str(workers)
            with cluster_of(workers) as cluster:
                first[key], again[key] = run(path, cluster), run(path, cluster, **EVERYTHING)
            name = ("one worker", "two workers")[workers - 1]
            rows.append(row(f"First run, {name}", first[key], readings))
            rows.append(row(f"Re-run, {name}", again[key], readings))
        here = {n: run(f / "2", None, **EVERYTHING) for f, n in ((small, fewer), (large, READINGS))}
        rows += [row("Re-run, no cluster", cost, readings) for readings, cost in here.items()]

    heads = ["Work", "Readings", "Seconds", "CPU s", "Peak MB", "Coordinator's CPU", "Worker's MB"]
    print_table(heads, rows)
    print()
    few, many = again[fewer, 2], again[READINGS, 2]
    for name, growth in (
        ("with no cluster", here[READINGS].megabytes / here[fewer].megabytes),
        ("of the coordinator", many.megabytes / few.megabytes),
        ("of a worker", many.worker_megabytes / few.worker_megabytes),
    ):
        judge(
            f"memory {name} does not grow: {growth:.2f} for {SMALLER} times the data", growth < 1.25
        )
    for name, runs in (("a first run", first), ("a re-run", again)):
        one, two = runs[READINGS, 1], runs[READINGS, 2]
        # As if the coordinator's work all came before or after the workers', on a core of its own.
        by_cpu = one.cpu / (two.coordinating + max(two.workers))
        speed, share = one.wall / two.wall, two.coordinating / two.cpu
        judge(
            f"in {name}, two workers are 1.6 times as fast as one: "
            f"{speed:.2f} ({by_cpu:.2f} by CPU time)",
            speed >= 1.6,
        )
        judge(f"and the coordinator and scheduler take under a tenth: {share:.1%}", share < 0.1)
