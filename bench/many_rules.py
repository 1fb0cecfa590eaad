"""What rules cost as they add up: over the years on one station, and across a fleet.

`python -m bench.many_rules PART...` measures `years`, `fleets` or `whole_series` alone, and
UPRIVER_BENCH_SHARE scales the sizes down.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import upriver
from bench.measure import Work, apart, judge, measure, megabytes_in, print_table
from bench.series import START, minutes, signal
from upriver.api.problems.listing import ProblemFinder
from upriver.engine.engine import Engine
from upriver.engine.ticks.live import Arrived, LiveRun, Source

Keys = dict[str, object]

SHARE = float(os.environ.get("UPRIVER_BENCH_SHARE", 1))
RULES, CHANNELS, ONE_BY_ONE = int(10_000 * SHARE), 20, 40
FLEETS = [int(devices * SHARE) for devices in (1000, 4900, 5100, 20_000)]
TICKS = 24
NOW = 1_780_000_000  # seconds; years after the masks
ABOUT = 1.5  # times

CHECKS: dict[str, Keys] = {
    "gross_range": {"fail_span": [0, 30], "suspect_span": [1, 25]},
    "rate_of_change": {"threshold": 0.1},
    "spike": {"suspect_threshold": 2, "fail_threshold": 5},
    "flat_line": {"suspect_threshold": "5m", "fail_threshold": "10m", "tolerance": 0.001},
}


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


@contextmanager
def ticking(path: Path, device: str) -> Iterator[Callable[[list[bytes]], None]]:
    """Gives a function that commits some lines as the service would, with the flush after it."""
    source = Source("feed", "tcp://127.0.0.1:1", "lineprotocol", device, None)
    with Engine(path, "bench") as engine:
        live = LiveRun(engine, decodes=True)

        def tick(lines: list[bytes]) -> None:
            live.commit([Arrived(source, lines, [0] * len(lines))])
            engine.flush_if_due()
            assert live.fault is None, live.fault

        yield tick


def hour(number: float) -> str:
    return f"{(START + np.timedelta64(int(number * 60), 'm')).astype('M8[m]')}Z"


def mask(number: int) -> Keys:
    """One hour in every three."""
    start = 3 * number
    return {"kind": "mask", "device": "station", "from": hour(start), "until": hour(start + 1)}


def make_station(path: Path, masks: int) -> float:
    """Ten-minute readings, calibrated, with masks at their start. Returns what those took."""
    times = minutes(180 * (RULES + 100))[::10]
    columns = {f"x{n}": signal(len(times), n) for n in range(CHANNELS)}
    frame = pl.DataFrame({"time": times, **columns}).fill_nan(None)
    frame.write_csv(file := path.with_suffix(".csv"), datetime_format="%Y-%m-%dT%H:%MZ")
    with upriver.init(path) as workspace:
        workspace.ingest(file, "station")
        workspace.add_rules(
            {"kind": "calibration", "channel": "x0", "equation": "linear", "m": 2, "b": 0}
        )
        return timed(workspace.add_rules, [*map(mask, range(masks))])


def _adding(path: Path, number: int) -> Work:
    return lambda: upriver.open(path).add_rules(mask(number))


def _asking(path: Path, what: str) -> Work:
    workspace, day = upriver.open(path), {"start": hour(0), "until": hour(24)}
    return {
        "query": lambda: workspace.query("station", **day),
        "trace": lambda: workspace.trace("station", "x0", hour(0)),
        "status": workspace.status,
    }[what]


def one_by_one(path: Path) -> tuple[float, float]:
    """Returns the seconds and the kilobytes that one more mask takes."""
    before = megabytes_in(path / "store")
    with upriver.open(path) as workspace:
        times = [timed(workspace.add_rules, mask(RULES + n)) for n in range(ONE_BY_ONE)]
    return median(times), (megabytes_in(path / "store") - before) * 1000 / ONE_BY_ONE


def station_tick(path: Path) -> float:
    fields = ",".join(f"x{n}=1.5" for n in range(CHANNELS))
    with ticking(path, "station") as tick:
        lines = (f"station {fields} {NOW + n}000000000".encode() for n in range(100))
        return median([timed(tick, [line]) for line in lines])


def station_costs(path: Path, masks: int) -> dict[str, float]:
    at_once = apart(make_station, path, masks)
    found = {"All the masks in one commit, ms each": 1000 * at_once / masks}
    for name, what in {"A day's query": "query", "A trace": "trace", "`status`": "status"}.items():
        found[f"{name}, ms"] = 1000 * measure(_asking, path, what, repeats=2).seconds
    seconds, kilobytes = apart(one_by_one, path)
    fresh = (measure(_adding, path, RULES + ONE_BY_ONE + n, repeats=1) for n in range(3))
    return found | {
        "One more mask, ms": 1000 * seconds,
        "One more from a fresh process, ms": 1000 * min(cost.seconds for cost in fresh),
        "One more mask, kB": kilobytes,
        "A tick, ms": 1000 * apart(station_tick, path),
    }


def years(folder: Path) -> None:
    few, many = (station_costs(folder / f"masks{masks}", masks) for masks in (10, RULES))
    heads = [f"On {CHANNELS} channels", "With 10 masks", f"With {RULES:,}", "Ratio"]
    print_table(heads, ((name, few[name], many[name], many[name] / few[name]) for name in few))
    print()
    size = many["One more mask, kB"]
    judge(f"one more of {RULES:,} rules takes a few kB: {size:.1f}", size < 5)
    for name in ("One more mask, ms", "One more from a fresh process, ms", "A tick, ms"):
        ratio = many[name] / few[name]
        what = name.removesuffix(", ms").lower()
        judge(f"{what} costs about the same with {RULES:,} rules: {ratio:.2f} times", ratio < ABOUT)


def fleet_tick(path: Path, devices: int, test: str) -> tuple[float, float]:
    """Returns the ms that a series costs the first tick, and on average each of the others."""
    own = [{"device": f"meter_{n:05}", "channel": "rate"} for n in range(devices)]
    rules = [
        rule
        for n, keys in enumerate(own)
        for rule in (
            keys | {"kind": "calibration", "equation": "linear", "m": 1 + n / 1e6, "b": 0.1},
            keys | {"kind": "check", "test": test, **CHECKS[test]},
        )
    ]
    with upriver.init(path) as workspace:
        workspace.add_rules(rules)
    rates, costs = signal(devices * TICKS).reshape(TICKS, devices), []
    with ticking(path, "fleet") as tick:
        for minute, row in enumerate(np.nan_to_num(rates).tolist()):
            stamp = (NOW + 60 * minute) * 10**9
            lines = [b"meter_%05d rate=%.3f %d" % (n, rate, stamp) for n, rate in enumerate(row)]
            costs.append(1000 * timed(tick, lines) / devices)
    return costs[0], sum(costs[2:]) / len(costs[2:])


def fleets(folder: Path) -> None:
    cases = [("gross_range", devices) for devices in FLEETS]
    cases += [(test, FLEETS[2]) for test in CHECKS if test != "gross_range"]
    costs = {(test, n): apart(fleet_tick, folder / f"{test}{n}", n, test) for test, n in cases}
    heads = ["Each device's check", "Devices", "First tick, µs a series", "Later ticks"]
    rows = ((test, f"{n:,}", 1000 * a, 1000 * b) for (test, n), (a, b) in costs.items())
    print_table(heads, rows)
    print()
    worst = max(later for _, later in costs.values())
    judge(f"a tick costs 0.1 ms for each series with its own rules: {worst:.3f}", worst <= 0.1)
    ratio = costs["gross_range", FLEETS[-1]][1] / costs["gross_range", FLEETS[0]][1]
    judge(f"that is flat to {FLEETS[-1]:,} devices: {ratio:.2f} times", ratio < ABOUT)


def fleet_looks(path: Path, devices: int) -> dict[str, float]:
    """Returns the seconds of a service's looks for problems, and of a tick of the same fleet."""
    with upriver.init(path) as workspace:
        workspace.add_rules({"kind": "check", "test": "gross_range", **CHECKS["gross_range"]})
    finder, start = ProblemFinder(is_brief=False), int(time.time()) - 60 * 13

    def lines(*minutes: int) -> list[bytes]:
        stamps = [(start + 60 * minute) * 10**9 for minute in minutes]
        return [b"meter_%05d rate=9 %d" % (n, stamp) for stamp in stamps for n in range(devices)]

    def look() -> None:
        with Engine(path) as engine, engine.snapshot() as snapshot:
            assert not finder.find(snapshot).problems

    with ticking(path, "fleet") as tick:
        tick(lines(*range(12)))
        return {
            "The first look": timed(look),
            "A look with nothing new": timed(look),
            "A tick with a row of each device": timed(tick, lines(12)),
            "A look after it": timed(look),
        }


def problems(folder: Path) -> None:
    costs = apart(fleet_looks, folder / "problems", FLEETS[-1])
    print_table([f"Problems of {FLEETS[-1]:,} devices", "Seconds"], costs.items())
    print()
    ratio = costs["A look after it"] / costs["A tick with a row of each device"]
    judge(f"a look costs no more than storing what is new: {ratio:.2f} times", ratio <= 1)


def whole_series_tick(path: Path, rows: int) -> float:
    frame = pl.DataFrame({"time": minutes(rows), "x": signal(rows)}).fill_nan(None)
    frame.write_csv(file := path.with_suffix(".csv"), datetime_format="%Y-%m-%dT%H:%MZ")
    check = {"test": "attenuated_signal", "suspect_threshold": 1, "fail_threshold": 0.1}
    with upriver.init(path) as workspace:
        workspace.ingest(file, "station")
        workspace.add_rules({"kind": "check", **check})
    with ticking(path, "station") as tick:
        lines = (f"station x=15 {NOW + n}000000000".encode() for n in range(30))
        return 1000 * median([timed(tick, [line]) for line in lines])


def whole_series(folder: Path) -> None:
    sizes = [int(rows * SHARE) for rows in (20_000, 2_000_000)]
    few, many = (apart(whole_series_tick, folder / f"rows{rows}", rows) for rows in sizes)
    heads = ["`attenuated_signal` without a period", *(f"{rows:,} rows" for rows in sizes)]
    print_table(heads, [("One more row, ms", few, many)])
    print()
    judge(f"one more row costs about the same: {many / few:.2f} times", many / few < ABOUT)


PARTS = {"years": years, "fleets": fleets, "problems": problems, "whole_series": whole_series}


def main(*names: str) -> None:
    for name in names or PARTS:
        with TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
        print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
