"""Line protocol over HTTP, a one-day query and bytes on disk, against InfluxDB 1.6."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import numpy as np

from bench.measure import cpu_seconds, free_port, judge, megabytes_in, print_table

READINGS = int(os.environ.get("BENCH_READINGS", 10_000_000))
BATCH, STEP, START = 5000, 10, 1_700_006_400  # lines; seconds; a midnight
DAY, QUERIES = 86_400, 100

_INFLUX = """
reporting-disabled = true
bind-address = "127.0.0.1:{rpc}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
cache-snapshot-write-cold-duration = "3s"
compact-full-write-cold-duration = "5s"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
"""


class Server(NamedTuple):
    name: str
    command: Callable[[Path, int], list[str]]
    one_day: tuple[str, dict[str, str]]
    settle: Callable[[Path], tuple[float, float]]  # returns MB of readings, and MB in all


def _upriver(folder: Path, port: int) -> list[str]:
    import upriver

    upriver.init(folder).close()
    return [sys.executable, "-m", "upriver", "-C", str(folder), "serve", "--port", str(port)]


def _upriver_size(folder: Path) -> tuple[float, float]:
    import upriver
    from upriver.workspace import engine_of

    with upriver.open(folder) as workspace:
        workspace.compact()
        raw = engine_of(workspace)._store.database.one(
            "SELECT sum(size) FROM blobs WHERE kind = 'raw'"
        )
    return megabytes_in(folder) - raw / 1e6, megabytes_in(folder)


def _influx(folder: Path, port: int) -> list[str]:
    settings = folder / "influxdb.conf"
    settings.write_text(_INFLUX.format(folder=folder, port=port, rpc=free_port()))
    return ["influxd", "run", "-config", str(settings)]


def _influx_size(folder: Path) -> tuple[float, float]:
    time.sleep(20)  # It compacts once writes have stopped.
    # Its series files are left out, since they are mostly unused room.
    return (sum(map(megabytes_in, folder.rglob("*.tsm"))),) * 2


_RANGE = f"time >= {START}s AND time < {START + DAY}s"
SERVERS = (
    Server(
        "Upriver",
        _upriver,
        (
            "/api/v1/values",
            {"device": "logger,site=0", "channel": "f0", "level": "decoded", "format": "csv"}
            | {"from": "2023-11-15T00:00Z", "until": "2023-11-16T00:00Z"},
        ),
        _upriver_size,
    ),
    Server(
        "InfluxDB 1.6",
        _influx,
        ("/query", {"db": "bench", "q": f"SELECT f0 FROM logger WHERE site = '0' AND {_RANGE}"}),
        _influx_size,
    ),
)


def bodies(devices: int, fields: int) -> Iterator[bytes]:
    """Random walks with two decimals, every device in turn at each time."""
    random, levels = np.random.default_rng(0), np.full((devices, fields), 20.0)
    form = "logger,site=%d " + ",".join(f"f{n}=%.2f" for n in range(fields)) + " %d\n"
    steps = BATCH // devices
    for first in range(0, READINGS // (devices * fields), steps):
        walks = levels + random.normal(0, 0.05, (steps, devices, fields)).cumsum(0)
        levels = walks[-1]
        yield "".join(
            form % (site, *values, (START + (first + step) * STEP) * 10**9)
            for step, rows in enumerate(walks.tolist())
            for site, values in enumerate(rows)
        ).encode()


@contextmanager
def _running(server: Server, folder: Path) -> Iterator[tuple[int, httpx.Client]]:
    port = free_port()
    process = subprocess.Popen(server.command(folder, port), stderr=subprocess.DEVNULL)
    options = {"trust_env": False, "timeout": 120, "headers": {"Accept": "application/csv"}}
    try:
        transport = httpx.HTTPTransport(retries=8)
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", transport=transport, **options
        ) as to:
            del to.headers["Accept-Encoding"]
            to.post("/query", params={"q": "CREATE DATABASE bench"}).raise_for_status()
            yield process.pid, to
    finally:
        process.terminate()
        process.wait()


def _ingest(pid: int, http: httpx.Client, requests: list[bytes]) -> float:
    started = cpu_seconds(pid)
    for body in requests:
        http.post("/write?db=bench", content=body).raise_for_status()
    return READINGS / (cpu_seconds(pid) - started) / 1e6


def _ingest_afresh(server: Server, requests: list[bytes]) -> float:
    with TemporaryDirectory() as scratch, _running(server, Path(scratch)) as (pid, http):
        return _ingest(pid, http, requests)


def _measure(server: Server, requests: list[bytes], series: int) -> tuple[float, ...]:
    """Ingest varies by a tenth, so it is the best of three servers."""
    earlier = [_ingest_afresh(server, requests) for _ in range(2)]
    with TemporaryDirectory() as scratch, _running(server, Path(scratch)) as (pid, http):
        rate = max(*earlier, _ingest(pid, http, requests))
        sizes = server.settle(Path(scratch))
        path, parameters = server.one_day
        rows = min(DAY // STEP, READINGS // series)
        assert http.get(path, params=parameters).text.count("\n") == rows + 1
        started = cpu_seconds(pid)
        for _ in range(QUERIES):
            http.get(path, params=parameters).raise_for_status()
        query = (cpu_seconds(pid) - started) / QUERIES * 1000
        return rate, query, *(size * 1e6 / READINGS for size in sizes)


def main() -> None:
    if not shutil.which("influxd"):
        print("Skipped: InfluxDB is not installed.")
        return
    rows = []
    for devices, fields in ((10, 5), (100, 10)):
        requests, series = [*bodies(devices, fields)], devices * fields
        rows += [[series, each.name, *_measure(each, requests, series)] for each in SERVERS]
    heads = ["Series", "Program", "M readings per CPU s", "One day, CPU ms"]
    print_table([*heads, "Bytes a reading", "With raw"], rows)
    print()
    for ours, theirs in zip(rows[::2], rows[1::2], strict=True):
        judge(f"ahead on ingest with {ours[0]} series", ours[2] > theirs[2])
        judge(f"ahead on the query with {ours[0]} series", ours[3] < theirs[3])
        judge(f"ahead on size with {ours[0]} series", ours[4] < theirs[4])
