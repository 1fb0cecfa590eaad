"""The room that a workspace takes and gives back, what a tick writes, and what a small file costs.

`python -m bench.space PART...` measures only some of `removal`, `ticks`, `unread_query`,
`small_files` and `other_small_files`.
"""

import asyncio
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import upriver
from bench.measure import judge, megabytes_in, own_seconds, print_table
from bench.sailing import BOAT, plaka
from bench.series import write_toa5
from upriver.engine.ticks.live import Arrived, LiveRun, Source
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


def sailing(workspace: upriver.Workspace, count: int) -> Iterator[int]:
    """Stores the sailing log a tick at a time, and yields each tick's number before it."""
    lines, source = plaka().splitlines(), Source.of_collector("gps", "tcp://", "nmea0183", BOAT)
    engine = engine_of(workspace)
    run = LiveRun(engine, decodes=True)
    for tick in range(count):
        yield tick
        messages = lines[tick * SENTENCES_A_TICK : (tick + 1) * SENTENCES_A_TICK]
        run.commit([Arrived(source, messages, [time.time_ns()] * len(messages))])
        engine.flush_if_due()


def ticks(folder: Path) -> None:
    with upriver.init(folder / "workspace") as workspace:
        for tick in sailing(workspace, 2 * TICKS):
            if tick == TICKS:  # The first half brings the log to its full length.
                before = bytes_written()
        each = (bytes_written() - before) / TICKS
    ways = ("By write calls", "To the block layer")
    rows = [(way, n / 1e3, n * TICKS_A_DAY / 1e9) for way, n in zip(ways, each, strict=True)]
    print_table(["20 sentences a second", "kB a tick", "GB a day"], rows)
    for way, _, daily in rows:
        judge(f"{way}, at most {MOST_GIGABYTES_A_DAY} GB a day", 0 < daily <= MOST_GIGABYTES_A_DAY)


def unread_query(folder: Path) -> None:
    """The longest write-ahead log of some ticks, and of as many beside an answer left unread."""
    (file := folder / "table.csv").write_text(table(0, ROWS // 10))
    longest = [0.0, 0.0]
    with upriver.init(folder / "workspace") as workspace, upriver.open(workspace.path) as reader:
        workspace.ingest(file, "d")
        workspace.compact()
        log = workspace.path / "store" / "upriver.db-wal"
        with closing(reader.query_batches("d")) as batches:
            for tick in sailing(workspace, 3 * TICKS):
                if tick == TICKS:
                    rows = next(batches).height
                longest[tick >= TICKS] = max(longest[tick >= TICKS], megabytes_in(log))
            assert rows + sum(batch.height for batch in batches) == CHANNELS * (ROWS // 10) > rows
    cases = (f"{TICKS:,} ticks", f"{2 * TICKS:,} more, beside an unread query")
    print_table(["During", "The longest log, MB"], zip(cases, longest, strict=True))
    judge("a query left unread does not grow the log", longest[1] <= 1.25 * longest[0])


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


def other_small_files(folder: Path) -> None:
    """A tenth as many files of other everyday kinds."""
    hours = range(FILES // 10)
    write_toa5(whole := folder / "whole.dat", 60 * len(hours), CHANNELS)
    lines = whole.read_bytes().decode().splitlines(keepends=True)
    iso, stamp = [table(60 * hour, 60) for hour in hours], r"(\d{4})-(..)-(..)T(.{8})Z"
    european = (text.replace(",", ";").replace(".", ",") for text in iso)
    kinds = {
        "TOA5": (["".join(lines[:4] + lines[4 + 60 * n : 64 + 60 * n]) for n in hours], None),
        "01/31/2020": ([re.sub(stamp, r"\2/\3/\1 \4", text) for text in iso], "mdy"),
        "31.01.2020, with decimal commas": (
            [re.sub(stamp, r"\3.\2.\1 \4", text) for text in european],
            "dmy",
        ),
    }
    rows = []
    for number, (kind, (texts, order)) in enumerate(kinds.items()):
        (files := folder / f"files-{number}").mkdir()
        for hour, text in enumerate(texts):
            (files / f"{hour:06}.txt").write_bytes(text.encode())
        with upriver.init(folder / f"workspace-{number}") as workspace:
            workspace.ingest(files / "000000.txt", "warming", timezone="UTC", date_order=order)
            started = own_seconds()
            workspace.ingest(files, "d", timezone="UTC", date_order=order)
            rows.append((kind, len(texts), 1000 * (own_seconds() - started) / len(texts)))
    print_table(["Kind", "Files", "CPU ms a file"], rows)
    for kind, _, each in rows:
        most = MOST_MILLISECONDS_A_FILE
        judge(f"{kind}: a file takes at most {most} ms", each <= most)


def main(*names: str) -> None:
    for part in (removal, ticks, unread_query, small_files, other_small_files):
        if part.__name__ in names or not names:
            with TemporaryDirectory() as scratch:
                part(Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
