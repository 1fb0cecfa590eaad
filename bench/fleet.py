"""What a fleet costs its coordinator: flow meters that report each minute, processed hourly.

UPRIVER_BENCH_DEVICES sets the size of the fleet whose runs are measured.
"""

import os
import socket
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from bench.measure import apart, cpu_seconds, free_port, judge, print_table
from bench.workers import cluster_of, run, started

DEVICES = int(os.environ.get("UPRIVER_BENCH_DEVICES", 5000))
FLEET, CONNECTIONS, HOURS = 100_000, 10, 3
LISTENING_SECONDS = 30
START, HOUR = 1_780_000_200, 3600

STORAGE = '[storage]\nurl = "../shared"\n'
DEFAULTS = [
    {"kind": "warmup", "channel": "rate", "gap": "10m", "duration": "600s"},
    {"kind": "low_cutoff", "channel": "rate", "cutoff": 0.009},
]


def line(device: int, minute: int) -> bytes:
    rate = (device * 31 + minute * 17) % 997 / 1000
    return b"flow_%06d rate=%.3f %d000000000" % (device, rate, START + 60 * minute)


def create(path: Path) -> None:
    import upriver

    own = {"kind": "calibration", "channel": "rate", "equation": "linear", "b": 0.12}
    calibrations = [own | {"device": f"flow_{n:06}", "m": 1 + n / 1e6} for n in range(DEVICES)]
    from upriver.workspace import engine_of

    with upriver.init(path) as workspace:
        (path / "upriver.toml").write_text(STORAGE)
        # As the rules are stored, without the search for a misspelt name that each would get.
        with engine_of(workspace)._store.committing("rules add", "bench") as commit:
            for rule in (*DEFAULTS, *calibrations):
                engine_of(workspace)._store.rules.write(commit, rule)
            commit.summary = "the fleet's rules"


def store_hour(path: Path, hour: int) -> None:
    from upriver.engine.engine import Engine
    from upriver.engine.ticks.live import Arrived, LiveRun, Source

    with Engine(path, "bench") as engine:
        live = LiveRun(engine, decodes=False)
        about = "fleet", "tcp://127.0.0.1:1", "lineprotocol", "fleet", None
        sources = [Source(*about, stream=n + 1 if hour else None) for n in range(CONNECTIONS)]
        for minute in range(60 * hour, 60 * hour + 60):
            parts = [
                [line(device, minute) for device in range(first, DEVICES, CONNECTIONS)]
                for first in range(CONNECTIONS)
            ]
            live.commit([Arrived(s, p, [0] * len(p)) for s, p in zip(sources, parts, strict=True)])
            engine._store.flush()


def catalog_bytes(path: Path) -> int:
    """Without the data that passes through it on the way to storage."""
    from upriver.store import Store

    with closing(Store(path / "store")) as store:
        one = store.database.one
        pages = one("PRAGMA page_count") - one("PRAGMA freelist_count")
        return pages * one("PRAGMA page_size") - (one("SELECT sum(length(data)) FROM blobs") or 0)


def storing_seconds(path: Path) -> float:
    """The CPU time that `serve` takes to store an hour of the whole fleet, at its real pace."""
    import upriver

    upriver.init(path).close()
    port = free_port()
    (path / "upriver.toml").write_text(
        f'{STORAGE}[serve]\ntick = "1s"\nprocess_every = "36500d"\n[collect.fleet]\nlisten = true\n'
        f'url = "tcp://127.0.0.1:{port}"\nformat = "lineprotocol"\ndevice = "fleet"'
    )
    each = FLEET // 60 // 10 // CONNECTIONS + 1  # lines, ten times a second
    with ExitStack() as stack:
        pid = stack.enter_context(started(["upriver", "-C", path, "serve", "--port", 0], "Serving"))
        time.sleep(3)
        address = ("127.0.0.1", port)
        feeds = [stack.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        before, began, sent = cpu_seconds(pid), time.monotonic(), 0
        for step in range(10 * LISTENING_SECONDS):
            for feed in feeds:
                feed.sendall(b"".join(line(sent + n, 0) + b"\n" for n in range(each)))
                sent += each
            time.sleep(max(0, began + step / 10 - time.monotonic()))
        time.sleep(2)
        return (cpu_seconds(pid) - before) / sent * FLEET * 60


def main() -> None:
    rows, scale = [], FLEET / DEVICES
    with tempfile.TemporaryDirectory() as scratch:
        storing = storing_seconds(Path(scratch, "listening"))
        apart(create, path := Path(scratch, "fleet"))
        with cluster_of(2) as cluster:
            for hour in range(HOURS):
                before = apart(catalog_bytes, path)
                apart(store_hour, path, hour)
                cost = run(path, cluster)
                assert f"decoded {60 * DEVICES:,} readings" in cost.summary, cost.summary
                grown = (apart(catalog_bytes, path) - before) / 1e6
                rows.append([hour + 1, cost.coordinating, sum(cost.workers), cost.megabytes, grown])
    heads = ["Coordinator's CPU s", "Workers' CPU s", "Coordinator's MB", "Catalog's growth, MB"]
    print_table([f"Hour of {DEVICES:,} devices", *heads], rows)
    busy = storing + cost.coordinating * scale
    print(
        f"\nAn hour of {FLEET:,} devices takes the coordinator {storing:,.0f} CPU s to store and, "
        f"in proportion, {cost.coordinating * scale:,.0f} to run; the workers take "
        f"{sum(cost.workers) * scale:,.0f}, and the catalog grows by {grown * scale:,.0f} MB. "
        f"Half of one core is reached at {FLEET * HOUR / 2 / busy:,.0f} devices.\n"
    )
    judge(f"{FLEET:,} devices take under half of one core: {busy / HOUR:.0%}", busy < HOUR / 2)
