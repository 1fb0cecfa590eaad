"""A live service, while 100 million readings of the device that it collects are calibrated.

RECALIBRATED sets another number of readings.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGSTOP

import httpx
import numpy as np
import polars as pl

from bench.live import RULES, SERIES, sentence
from bench.measure import apart, judge, print_table
from bench.sailing import BOAT
from bench.series import minutes, signal
from bench.servers import PATIENCE, Running, running, upriver_server

READINGS, CHANNELS = int(os.environ.get("RECALIBRATED", 10**8)), 20
BURST_SECONDS, POST_SECONDS = 0.04, 0.2  # A burst has a line for each series: 500 a second.
PREVIEW_SECONDS = 4
CALIBRATION = {"kind": "calibration", "device": BOAT, "equation": "linear", "m": 1.01, "b": 0}


def add_history(path: Path) -> None:
    import upriver

    rows, file = READINGS // CHANNELS, path.with_name("history.csv")
    columns = {f"logged_{number}": signal(rows, number) for number in range(CHANNELS)}
    table = pl.DataFrame({"time": minutes(rows), **columns}).fill_nan(None)
    table.write_csv(file, datetime_format="%Y-%m-%dT%H:%MZ")
    del table, columns
    with upriver.open(path) as workspace:
        workspace.ingest(file, BOAT)
    file.unlink()


def delays_of_feed(server: Running, is_over: threading.Event) -> list[float]:
    """Sends NMEA lines until it is over. Returns the seconds until each one's value came out."""
    due_times, delays = [deque[float]() for _ in range(SERIES)], list[float]()
    burst = b"".join(sentence(f"IIXDR,C,15.{n:02},C,T{n}") for n in range(SERIES))
    due = time.monotonic()
    while not is_over.is_set() or any(due_times):
        if not is_over.is_set() and time.monotonic() >= due:
            for waiting in due_times:
                waiting.append(due)
            server.feed.sendall(burst)
            due += BURST_SECONDS
        try:
            wait = PATIENCE if is_over.is_set() else max(0, due - time.monotonic())
            message = json.loads(server.stream.recv(wait))
        except TimeoutError:
            if wait == PATIENCE:
                raise
            continue
        for path in (item["path"] for each in message["updates"] for item in each["values"]):
            if path.startswith("sensors."):
                delays.append(time.monotonic() - due_times[int(path.split(".")[1][1:])].popleft())
    return delays


def refusals_of_sender(server: Running, is_over: threading.Event) -> int:
    refused = 0
    with httpx.Client(trust_env=False, timeout=PATIENCE) as client:
        while not is_over.wait(POST_SECONDS):
            reply = client.post(f"http://127.0.0.1:{server.port}/write?db=d", content="meter x=1")
            refused += not reply.is_success
    return refused


def beside(server: Running, change: Callable[[], object]) -> list[float]:
    """Returns the change's seconds, the feed's p50, p99 and worst delay, and the refusals."""
    is_over = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        feed = pool.submit(delays_of_feed, server, is_over)
        sender = pool.submit(refusals_of_sender, server, is_over)
        started = time.monotonic()
        try:
            change()
            seconds = time.monotonic() - started
            time.sleep(1)  # The ticks after it plan their rules again.
        finally:
            is_over.set()
    delays = np.percentile(feed.result(), [50, 99, 100]) * 1000
    return [seconds, *delays.tolist(), sender.result()]


def main() -> None:
    paths, added = list[Path](), list[int]()

    def launch(folder: Path, feed: int, port: int) -> list[str | Path]:
        command = upriver_server(folder, feed, port, [r for r in RULES if r["kind"] == "check"])
        paths.append(folder / "workspace")
        apart(add_history, paths[0])
        return command

    def command(option: str) -> list[str | Path]:
        rules = paths[0].with_name("rules.toml")
        rules.write_text("[[rule]]\n" + "".join(f"{k} = {v!r}\n" for k, v in CALIBRATION.items()))
        return [sys.executable, "-m", "upriver", "-C", paths[0], "rules", "add", rules, option]

    def suspended_preview() -> None:
        """It is stopped in the middle of its work, as by Ctrl-Z."""
        with subprocess.Popen(command("--dry-run"), stdout=subprocess.DEVNULL) as preview:
            try:
                time.sleep(PREVIEW_SECONDS)
                preview.send_signal(SIGSTOP)
                time.sleep(PREVIEW_SECONDS)
            finally:
                preview.kill()
        assert preview.returncode <= 0, "the preview failed"

    def by_command() -> None:
        added.extend(json.loads(subprocess.check_output(command("--json")))["added"])

    def over_http() -> None:
        url = f"http://127.0.0.1:{server.port}/api/v1/rules"
        revised = CALIBRATION | {"id": added[0], "m": 1.02}
        reply = httpx.post(url, json=[revised], timeout=None, trust_env=False).raise_for_status()
        assert sum(each["values_changed"] for each in reply.json()["effects"]) > 0.99 * READINGS

    with running(launch) as server:
        beside(server, lambda: time.sleep(1))  # The server loads its decoders.
        rows = {
            "No change": beside(server, lambda: time.sleep(5)),
            "A preview, which is then suspended": beside(server, suspended_preview),
            "A calibration, from the command line": beside(server, by_command),
            "Its revision, through the service's own API": beside(server, over_http),
        }
    print(f"{READINGS:,} readings\n")
    heads = ["Meanwhile", "Seconds", "p50 ms", "p99 ms", "Worst ms", "Requests refused"]
    print_table(heads, ([name, *row] for name, row in rows.items()))
    print()
    judge(
        "no sender is refused during a recalibration or its preview",
        not any(r[-1] for r in rows.values()),
    )
    p99 = max(row[2] for row in rows.values())
    judge(f"the live p99 stays under a second ({p99:.0f} ms)", p99 < 1000)
