"""NMEA 0183 over TCP in, Signal K over a WebSocket out: throughput, latency, memory and idling.

BENCH_SECONDS shortens the steady run, which is otherwise ten minutes.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from operator import xor
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
from websockets.exceptions import WebSocketException

from bench.growth import MOST_MEMORY, MOST_TIME, TIMES, judge_ratios
from bench.measure import judge, print_table
from bench.sailing import BOAT, PARSER, parser_cost, plaka
from bench.servers import PATIENCE, Launch, Running, running, signalk_server, upriver_server

COPIES = 3
RATE, SERIES, TICK = 2000, 20, 0.1
BURST = 10  # lines sent together
IDLE_AFTER, IDLE_SECONDS = 10, 20  # The service counts as idle after the first.
RULES = [
    {"kind": "calibration", "channel": "sensors.*", "equation": "linear", "m": 1.01, "b": -0.2},
    {"kind": "check", "channel": "sensors.*", "test": "gross_range", "fail_span": [250, 350]},
    {"kind": "check", "channel": "sensors.*", "test": "spike", "suspect_threshold": 5},
]
_SPEED = f"device={BOAT}&channel=navigation.speedOverGround"
VISITS = (
    *("/", f"/series?device={BOAT}", "/checks"),
    *(f"/api/v1/{path}" for path in ("series", "status", f"chart?{_SPEED}", f"values?{_SPEED}")),
)


class Flood(NamedTuple):
    lines_per_second: float  # of the server's CPU
    megabytes: float
    values: int | str


def sentence(body: str) -> bytes:
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n".encode()


def flood(
    launch: Launch, content: bytes, visits: Sequence[str] = (), copies: int = COPIES
) -> Flood:
    """As fast as the server takes it. One copy of the log goes first, and then the visits."""
    with ThreadPoolExecutor(1) as sender, running(launch) as server:

        def pass_through(lines: bytes) -> int:
            # The log has no water temperature, so that marks its end.
            sender.submit(server.feed.sendall, lines + sentence("IIMTW,15.0,C"))
            values, message = 0, b""
            while b"environment.water.temperature" not in message:
                message = server.stream.recv(PATIENCE, decode=False)
                values += message.count(b'"path"')
            return values

        pass_through(content)
        with httpx.Client(trust_env=False, timeout=PATIENCE) as client:
            for path in visits:
                client.get(f"http://127.0.0.1:{server.port}{path}").raise_for_status()
        before = server.cpu_seconds()
        values = pass_through(content * copies)
        rate = content.count(b"\n") * copies / (server.cpu_seconds() - before)
        return Flood(rate, server.megabytes(peak=True), values)


def compare_throughput(is_apart: bool) -> None:
    content = plaka()
    ours, longer = (flood(upriver_server, content, VISITS, n) for n in (COPIES, TIMES * COPIES))
    try:
        if not is_apart:
            raise OSError("no network namespace could be made for it")
        peer, theirs = "signalk-server 2.23.0, storing nothing", flood(signalk_server, content)
    except (OSError, WebSocketException) as error:
        print(f"signalk-server did not run ({error}), so the peer is its parser alone.\n")
        with tempfile.NamedTemporaryFile() as log:
            Path(log.name).write_bytes(content * COPIES)
            cost = parser_cost(Path(log.name))
        rate = content.count(b"\n") * COPIES / cost.seconds
        peer, theirs = f"{PARSER}, only decoding", Flood(rate, cost.megabytes, "none")
    heads = ["Program", "Lines per CPU s", "Peak MB", "Values sent"]
    rows = {"Upriver, storing durably": ours, f"The same, {TIMES} times as long": longer}
    print_table(heads, ([name, *row] for name, row in (rows | {peer: theirs}).items()))
    print()
    judge(f"as many lines a CPU second as {peer}", ours.lines_per_second >= theirs.lines_per_second)
    peak = ours.megabytes
    judge(f"under 200 MB, with the pages and the API in use ({peak:.0f})", peak < 200)
    slowing = ours.lines_per_second / longer.lines_per_second
    judge_ratios("lines", "time", {"live": TIMES * slowing}, MOST_TIME)
    judge_ratios("lines", "memory", {"live": longer.megabytes / peak}, MOST_MEMORY)


def send_steadily(server: Running, lines: int, sent_at: list[deque[float]]) -> list[float]:
    """Returns the server's resident size, second by second."""
    sizes, start = [], time.monotonic()
    for first in range(0, lines, BURST):
        numbers = range(first, first + BURST)
        burst = (sentence(f"IIXDR,C,{15 + n % 97 / 100:.2f},C,T{n % SERIES}") for n in numbers)
        data = b"".join(burst)
        # Time counts from when a line is due, so a feed that is held up counts against the server.
        due = start + first / RATE
        time.sleep(max(0, due - time.monotonic()))
        for number in numbers:
            sent_at[number % SERIES].append(due)
        server.feed.sendall(data)
        if first % RATE == 0:
            sizes.append(server.megabytes(peak=False))
    return sizes


def receive(server: Running, lines: int, sent_at: list[deque[float]]) -> list[float]:
    """Each line gives one value, and each series keeps its order. Returns the delays."""
    delays: list[float] = []
    while len(delays) < lines:
        message = server.stream.recv(PATIENCE)
        now = time.monotonic()
        for update in json.loads(message)["updates"]:
            for item in update["values"]:
                assert item["value"] is not None
                series = int(item["path"].split(".")[1][1:])
                delays.append(now - sent_at[series].popleft())
    return delays


def load_when_idle(server: Running) -> float:
    """The feed and the client stay connected."""
    time.sleep(IDLE_AFTER + 1)
    before = server.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (server.cpu_seconds() - before) / IDLE_SECONDS


def run_steadily(seconds: int) -> None:
    sent_at, lines = [deque[float]() for _ in range(SERIES)], seconds * RATE
    with ThreadPoolExecutor(1) as sender, running(partial(upriver_server, rules=RULES)) as server:
        # The first lines make the server load its decoder and plan its rules.
        send_steadily(server, RATE, sent_at)
        receive(server, RATE, sent_at)
        before = server.cpu_seconds()
        sending = sender.submit(send_steadily, server, lines, sent_at)
        delays = np.array(receive(server, lines, sent_at)) * 1000
        load = (server.cpu_seconds() - before) / seconds
        idle_load = load_when_idle(server)
    quarters = [float(np.median(part)) for part in np.array_split(sending.result(), 4)]
    p50, p99, worst = np.percentile(delays, [50, 99, 100]).tolist()
    print(
        f"\n{RATE:,} lines a second for {seconds} s, with {len(RULES)} rules on {SERIES} series\n"
    )
    heads = ["p50 ms", "p99 ms", "Worst ms", "% of a core", *(f"MB, quarter {n}" for n in "1234")]
    print_table(heads, [[p50, p99, worst, 100 * load, *quarters]])
    print()
    judge("p99 latency within 1.5 ticks", p99 <= 1500 * TICK)
    judge(
        "flat memory: the last quarter within 5% of the second", quarters[3] <= 1.05 * quarters[1]
    )
    judge(f"under 1% of a core when idle ({100 * idle_load:.2f})", idle_load < 0.01)


def main() -> None:
    """Runs the comparison in a network namespace of its own, if one can be made."""
    isolate = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    isolate += ["sh", "-c", 'PATH="$PATH:/usr/sbin"; ip link set lo up && exec "$@"', "sh"]
    try:
        subprocess.run([*isolate, "true"], check=True)
    except (OSError, subprocess.CalledProcessError):
        compare_throughput(is_apart=False)
    else:
        inside = "from bench.live import compare_throughput; compare_throughput(is_apart=True)"
        subprocess.run([*isolate, sys.executable, "-c", inside], check=True)
    run_steadily(max(4, int(os.environ.get("BENCH_SECONDS", 600))))
