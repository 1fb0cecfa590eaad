"""A Dask cluster on loopback, and what one run costs each of its processes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from bench.measure import apart, cpu_seconds, free_port, resident_megabytes

PATIENCE = 120  # seconds
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(NamedTuple):
    address: str
    scheduler: int
    workers: list[int]


class Run(NamedTuple):
    summary: str
    wall: float
    own: float  # CPU seconds of the process that ran it
    megabytes: float
    scheduler: float = 0.0
    workers: tuple[float, ...] = ()
    worker_megabytes: float = 0.0

    @property
    def coordinating(self) -> float:
        return self.own + self.scheduler

    @property
    def cpu(self) -> float:
        return self.coordinating + sum(self.workers)


@contextmanager
def started(command: list[Any], ready: str, **variables: str) -> Iterator[int]:
    """A Python module as a process, once its messages say that it is ready."""
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        words, env = [sys.executable, "-m", *map(str, command)], os.environ | variables
        process = subprocess.Popen(words, stderr=output, env=env | {"TMPDIR": folder})
        try:
            deadline = time.monotonic() + PATIENCE
            while ready not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text())
                time.sleep(0.05)
            yield process.pid
        finally:
            process.kill()
            process.wait()


@contextmanager
def cluster_of(workers: int) -> Iterator[Cluster]:
    """Each worker has one thread, and has loaded Upriver."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    scheduler = ["distributed.cli.dask_scheduler", *LOOPBACK, "--port", port]
    worker = ["distributed.cli.dask_worker", *LOOPBACK, "--no-nanny", "--nthreads", 1, address]
    worker += ["--preload", "upriver.engine.cluster.units"]
    with ExitStack() as stack:
        first = stack.enter_context(started(scheduler, "Scheduler at"))
        others = [
            stack.enter_context(started(worker, "Registered to", POLARS_MAX_THREADS="1"))
            for _ in range(workers)
        ]
        yield Cluster(address, first, others)


def run(workspace: Path, cluster: Cluster | None, **options: Any) -> Run:
    if cluster is None:
        return apart(_run, workspace, options)
    processes = [cluster.scheduler, *cluster.workers]
    before = [*map(cpu_seconds, processes)]
    done = apart(_run, workspace, options | {"cluster": cluster.address})
    scheduler, *workers = (cpu_seconds(p) - b for p, b in zip(processes, before, strict=True))
    peak = max(map(resident_megabytes, cluster.workers))
    return done._replace(scheduler=scheduler, workers=tuple(workers), worker_megabytes=peak)


def _run(path: Path, options: dict[str, Any]) -> Run:
    import upriver
    import upriver.api.upkeep  # Imports are not timed, here or on the workers.
    import upriver.engine.transaction

    if "cluster" in options:
        import distributed  # noqa: F401

    with upriver.open(path) as workspace:
        wall, cpu = time.monotonic(), time.process_time()
        summary = workspace.run(**options).summary
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    return Run(summary, wall, cpu, resident_megabytes(os.getpid()))
