"""`make soak-memory`: the campaign's service, left alone under a light load, and what it holds.

It reports and sets no limit. SOAK_MINUTES is how long it runs, and SOAK_SPEED makes all that it
does so many times more frequent.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pytest
from soak.installation import Pace

from bench.measure import cpu_seconds, print_table, resident_megabytes

MINUTES = float(os.environ.get("SOAK_MINUTES", 60))
SPEED = int(os.environ.get("SOAK_SPEED", 1))
PERIODS, SAMPLE_SECONDS = 6, 5
INTERVALS = {"publish": 120, "alert": 30, "backup": 300, "run": 30}  # seconds
PACE = Pace(**{job: f"{1000 * every // SPEED}ms" for job, every in INTERVALS.items()}, patience=600)
PAUSES = {"station": 1, "logger": 20, "technician": 30, "reviewer": 60, "tank": 60}  # seconds


class Sample(NamedTuple):
    megabytes: float
    files: int
    threads: int
    wal_megabytes: float
    cpu_seconds: float


@pytest.mark.parametrize("mode", ["ticks", "cluster"])
def test_an_undisturbed_service(installation, mode):
    installation.make_senders(0)
    installation.station.sizes = (1, 1, 10)
    for name, pause in PAUSES.items():
        getattr(installation, name).pause = pause / SPEED
    installation.start(PACE, on_cluster=mode == "cluster")
    installation.advances(installation.station)
    processes = {
        "gateway": (installation.gateway.process.pid, installation.path),
        "shore": (installation.shore_service.process.pid, installation.folder / "shore"),
    }
    if mode == "cluster":
        processes["scheduler"] = installation.cluster.dask.scheduler.pid, None
        processes["worker"] = installation.cluster.worker.pid, None
    rows, seconds = {name: [] for name in processes}, MINUTES * 60 / PERIODS
    for period in range(PERIODS):
        installation.quake(period)
        samples, end = {name: [] for name in processes}, time.monotonic() + seconds
        while time.monotonic() < end:
            for name, process in processes.items():
                samples[name].append(sample(*process))
            assert not [sender.failure for sender in installation.senders if sender.failure]
            time.sleep(SAMPLE_SECONDS)
        for name, process in processes.items():
            last = sample(*process)
            rows[name].append([name, f"{(period + 1) * seconds / 60:g}", *summary(samples[name], last, seconds)])  # fmt: skip
        print(f"\n{mode}:", *rows["gateway"][-1], end="", flush=True)

    print(f"\n\nValues computed by: {mode}. Each pair is the period's median / its most.\n")
    heads = ["Process", "Until minute", "Resident MB", "Open files", "Threads", "WAL MB", "Cores"]
    print_table(heads, (row for own in rows.values() for row in own))
    print(flush=True)
    installation.finish()


def sample(pid, workspace):
    files, threads = (len([*Path(f"/proc/{pid}", name).iterdir()]) for name in ("fd", "task"))
    wal = 0
    with suppress(FileNotFoundError):
        wal = (workspace / "store/upriver.db-wal").stat().st_size if workspace else 0
    return Sample(resident_megabytes(pid, peak=False), files, threads, wal / 1e6, cpu_seconds(pid))


def summary(samples, last, seconds):
    *columns, used = zip(*samples, last, strict=True)
    pairs = [f"{median(column):.0f} / {max(column):.0f}" for column in columns]
    return [*pairs, f"{(used[-1] - used[0]) / seconds:.3f}"]
