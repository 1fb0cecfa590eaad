"""The room that a workspace takes and gives back, what a tick writes, and what a small file costs.

`python -m bench.space PART...` measures only some of `removal`, `ticks` and `small_files`.
"""

import asyncio
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import upriver
from bench.measure import judge, megabytes_in, own_seconds, print_table
from bench.sailing import BOAT, plaka
from upriver.engine.live import Arrived, LiveRun, Source
from upriver.service.once import collect_once
from upriver.workspace import engine_of

ROWS, CHANNELS = 1_000_000, 4
TICKS, TICKS_A_DAY, SENTENCES_A_TICK = 1024, 864_000, 2
MOST_GIGABYTES_A_DAY = 7.5
FILES = int(os.environ.get("SPACE_FILES", 20_000))
MOST_MILLISECONDS_A_FILE = 5
START = datetime(2020, 1, 1, tzinfo=UTC)


def table(first: int, rows: int) -> str:
    """One-minute readings with two decimals."""
    start, chance = START + timedelta(minutes=first), np.random.default_rng(first)
    times = pl.datetime_range(start, start + timedelta(minutes=rows - 1), "1m", eager=True)
    walks = {f"c{n}": (chance.normal(0, 0.1, rows).cumsum() + 20).round(2) for n in range(CHANNELS)}
    return pl.DataFrame({"time": times} | walks).write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ")


def removal(folder: Path) -> None:
    (big := folder / "big.csv").write_text(table(0, ROWS))
    (stray := folder / "stray.csv").write_text(table(ROWS, 1440))
    calibration = {
        "kind": "calibration",
        "device": "d",
        "equation": "linear",
        "m": 1.0137,
        "b": 0.2,
    }
    with upriver.init(folder / "workspace") as workspace:
        steps = {
            "Ingest": lambda: workspace.ingest([big, stray], "d"),
            "Calibrate": lambda: workspace.add_rules(calibration | {"channel": "c*"}),
            "Undo and compact": lambda: (workspace.undo(2), workspace.compact()),
            "Prune": lambda: workspace.prune(3),
            "Erase a day's file": lambda: workspace.erase("stray.csv", reason="a benchmark"),
        }
        rows = []
        for name, step in steps.items():
            started = own_seconds()
            step()
            rows.append((name, own_seconds() - started, megabytes_in(workspace.path)))
    print_table([f"{ROWS * CHANNELS:,} readings", "CPU s", "MB afterwards"], rows)
    judge("prune gives back all but 2% of an undone calibration", rows[3][2] < 1.02 * rows[0][2])


def bytes_written() -> np.ndarray:
    """By this process's write calls, and to the block layer."""
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return np.array([int(counts["wchar"]), int(counts["write_bytes"])])


def ticks(folder: Path) -> None:
    lines, source = plaka().splitlines(), Source.of_collector("gps", "tcp://", "nmea0183", BOAT)
    with upriver.init(folder / "workspace") as workspace:
        engine = engine_of(workspace)
        run = LiveRun(engine, decodes=True)
        for tick in range(2 * TICKS):
            if tick == TICKS:  # The first half brings the log to its full length.
                before = bytes_written()
            messages = lines[tick * SENTENCES_A_TICK : (tick + 1) * SENTENCES_A_TICK]
            run.commit([Arrived(source, messages, [time.time_ns()] * len(messages))])
            engine.flush_if_due()
        each = (bytes_written() - before) / TICKS
    ways = ("By write calls", "To the block layer")
    rows = [(way, n / 1e3, n * TICKS_A_DAY / 1e9) for way, n in zip(ways, each, strict=True)]
    print_table(["20 sentences a second", "kB a tick", "GB a day"], rows)
    for way, _, daily in rows:
        judge(f"{way}, at most {MOST_GIGABYTES_A_DAY} GB a day", 0 < daily <= MOST_GIGABYTES_A_DAY)


def by_ingest(workspace: upriver.Workspace, files: Path) -> None:
    workspace.ingest(files, "d")


def by_collector(workspace: upriver.Workspace, files: Path) -> None:
    settings = f'[collect.drop]\nurl = "folder://{files}"\ndevice = "d"\nsettle = "10ms"\n'
    (workspace.path / "upriver.toml").write_text(settings)
    asyncio.run(collect_once(workspace.path, "drop", workspace.author))


def small_files(folder: Path) -> None:
    rows = []
    for count in (FILES // 10, FILES):
        (files := folder / f"files-{count}").mkdir()
        for hour in range(count):
            (files / f"{hour:06}.csv").write_text(table(60 * hour, 60))
        for store in (by_ingest, by_collector):
            with upriver.init(folder / f"{store.__name__}-{count}") as workspace:
                workspace.ingest(next(files.iterdir()), "warming", dry_run=True)
                started = own_seconds()
                store(workspace, files)
                each = (own_seconds() - started) / count
                workspace.series("d")
                started = own_seconds()
                workspace.series("d")
                asking = own_seconds() - started
            size = megabytes_in(workspace.path) / megabytes_in(files)
            rows.append((store.__name__.replace("_", " "), count, 1000 * each, size, 1000 * asking))
    print_table(["Stored", "Files", "CPU ms a file", "Size / files", "`series` ms"], rows)
    for (way, _, few, *_), (_, _, many, size, _) in zip(rows[:2], rows[2:], strict=True):
        judge(f"{way}, ten times the files cost at most 1.2 times as much each", many <= 1.2 * few)
        most = MOST_MILLISECONDS_A_FILE
        judge(f"{way}, a file takes at most {most} ms", many <= most)
        judge(f"{way}, small files take no more room than their own size", size <= 1)


def main(*names: str) -> None:
    for part in (removal, ticks, small_files):
        if part.__name__ in names or not names:
            with TemporaryDirectory() as scratch:
                part(Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
