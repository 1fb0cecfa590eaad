"""The two requests behind the pages: a chart of millions of points, and the overview.

Each is the CPU time of a real server for one request over HTTP, after one to warm it.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl

import upriver
from bench.measure import Work, apart, cpu_seconds, judge, measure, print_table, resident_megabytes
from bench.series import minutes, signal, write_sites

POINTS = 5_000_000  # nine and a half years of minutes
_RULES = {
    "no rules": [],
    "a mask": [{"kind": "mask", "from": "2018-03-01T00:00Z", "until": "2018-03-08T00:00Z"}],
    "a calibration of every row": [
        {"kind": "calibration", "equation": "linear", "m": 1.1, "b": 0.1}
    ],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _charts(Path(folder))
        _overviews(Path(folder))


def _charts(folder: Path) -> None:
    path, rows = folder / "long", []
    apart(_make_series, path)
    for name, rules in _RULES.items():
        apart(_add_rules, path, rules)
        reading = measure(_reading, path)
        with _served(path) as server:
            seconds, megabytes = server.cost("/api/v1/chart?device=d&channel=x")
        rows.append((name, reading.seconds, seconds, seconds / reading.seconds, megabytes))
    print_table(
        (f"{POINTS:,} points with", "`query`, s", "Chart, s", "Ratio", "The server's peak, MB"),
        rows,
    )
    for name, _, _, ratio, _ in rows:
        judge(f"a chart with {name} costs at most twice reading the points", ratio <= 2)
    print()


def _overviews(folder: Path) -> None:
    seconds = {}
    for devices, days in ((100, 8), (1000, 8), (10, 365), (10, 3650)):
        path = folder / f"{devices}-{days}"
        apart(_make_devices, path, devices, days)
        with _served(path) as server:
            seconds[devices, days] = server.cost("/")[0]
    print_table(("Devices", "Days of data", "Overview, s"), [(*k, s) for k, s in seconds.items()])
    more, older = seconds[1000, 8] / seconds[100, 8], seconds[10, 3650] / seconds[10, 365]
    judge(f"1,000 devices cost at most 12 times 100 ({more:.1f})", more <= 12)
    judge(f"ten years of data cost at most twice one ({older:.1f})", older <= 2)


def _make_series(path: Path) -> None:
    table = path.with_suffix(".csv")
    pl.DataFrame({"time": minutes(POINTS), "x": signal(POINTS)}).fill_nan(None).write_csv(
        table, datetime_format="%Y-%m-%dT%H:%MZ"
    )
    with upriver.init(path) as workspace:
        workspace.ingest(table, "d")


def _add_rules(path: Path, rules: list[dict[str, object]]) -> None:
    with upriver.open(path) as workspace:
        workspace.add_rules(rules)


def _reading(path: Path) -> Work:
    def read() -> None:
        with upriver.open(path) as workspace:
            workspace.query("d", "x")

    read()
    return read


def _make_devices(path: Path, devices: int, days: int) -> None:
    """Each has a rule."""
    write_sites(table := path.with_suffix(".csv"), devices, days)
    names = [f"site_{number:04}" for number in range(devices)]
    with upriver.init(path) as workspace:
        workspace.ingest(table, device_column="site")
        workspace.add_rules({"kind": "channel", "device": name, "unit": "degC"} for name in names)


class _Server:
    def __init__(self, process: subprocess.Popen[str], url: str) -> None:
        self._pid, self._url = process.pid, url

    def cost(self, path: str) -> tuple[float, float]:
        """Seconds of CPU, as the mean over enough requests for the kernel's coarse count."""
        with httpx.Client(base_url=self._url, trust_env=False, timeout=300) as client:
            client.get(path).raise_for_status()
            started, requests = cpu_seconds(self._pid), 0
            while requests < 3 or cpu_seconds(self._pid) - started < 1:
                client.get(path).raise_for_status()
                requests += 1
        return (cpu_seconds(self._pid) - started) / requests, resident_megabytes(self._pid)


@contextmanager
def _served(path: Path) -> Iterator[_Server]:
    command = [sys.executable, "-m", "upriver", "-C", str(path), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield _Server(process, process.stderr.readline().split()[-1])
        finally:
            process.terminate()
