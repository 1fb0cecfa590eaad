"""Publishing to PostgreSQL beside a bare COPY of the same rows, and the other two destinations."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.measure import Work, judge, measure, megabytes_in, print_table
from bench.series import write_toa5

DEVICES, CHANNELS, MINUTES = 10, 10, 10_000
ROWS = DEVICES * CHANNELS * MINUTES
ROUNDS = 3
CALIBRATION = {"kind": "calibration", "equation": "linear", "m": 1.1, "b": 0.12}
IN_FILES = {
    "Parquet, by hour": 'type = "parquet"\nurl = "FOLDER"',
    "Parquet, by month": 'type = "parquet"\nurl = "FOLDER"\nlayout = "month"',
    "Iceberg": 'type = "iceberg"\nurl = "sqlite:///FOLDER/catalog.db"\nwarehouse = "FOLDER"',
}


def fill(folder: Path, devices: int) -> Path:
    import upriver

    with upriver.init(folder) as workspace:
        workspace.add_rules(CALIBRATION | {"channel": "sensor_*"})
        write_toa5(path := folder / "logger.dat", MINUTES, CHANNELS)
        for device in range(devices):
            workspace.ingest(path, f"logger_{device}", timezone="UTC")
    return folder


def publishing(folder: Path, keys: str) -> Work:
    from upriver.service.settings import Settings

    (folder / "upriver.toml").write_text(f"[publish.out]\n{keys}")
    publisher: Any = Settings(folder).publishers["out"]
    return lambda: publisher.sync_once("out", "bench")


def seconds(work: Callable[[], object]) -> float:
    """By the clock, since both the client and the server work."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def bare_copy(database: Any, like: str) -> Work:
    """The published rows, ready in memory in PostgreSQL's binary format."""
    database.execute(f"DROP TABLE IF EXISTS bare; CREATE TABLE bare ({like}); CHECKPOINT")
    data = bytearray()
    with database.connect() as connection:
        sql = "COPY upriver.series_values TO STDOUT (FORMAT binary)"
        with connection.cursor().copy(sql) as copy:
            for row in copy:
                data += row

    def load() -> None:
        with database.connect() as connection:
            cursor = connection.cursor()
            with cursor.copy("COPY bare FROM STDIN (FORMAT binary)") as copy:
                copy.write(data)
            assert cursor.rowcount == ROWS

    return load


def against_copy(folder: Path, database: Any, keys: str) -> None:
    contenders: dict[str, Callable[[], Work]] = {
        "Upriver, from the store": lambda: publishing(folder, keys),
        "Bare COPY": lambda: bare_copy(database, "LIKE upriver.series_values INCLUDING ALL"),
        "Bare COPY, without the key": lambda: bare_copy(database, "LIKE upriver.series_values"),
    }
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        database.execute("DROP SCHEMA IF EXISTS upriver CASCADE; CHECKPOINT")
        for name, prepare in contenders.items():
            best[name] = min(best[name], seconds(prepare()))
    rows = [[name, ROWS / took / 1000, best["Bare COPY"] / took] for name, took in best.items()]
    print_table([f"{ROWS:,} rows into PostgreSQL", "Thousand rows a second", "Ratio"], rows)
    print()
    ratio = best["Bare COPY"] / best["Upriver, from the store"]
    judge("at least half the rate of a bare COPY into a table with the same key", ratio >= 0.5)


def first_syncs(short: Path, long: Path, database: Any, keys: str) -> None:
    rows = []
    for name, settings in ({"PostgreSQL": keys} | IN_FILES).items():
        costs = []
        for folder in (short, long):
            database.execute("DROP SCHEMA IF EXISTS upriver CASCADE")
            with TemporaryDirectory() as out:
                elsewhere = settings.replace("FOLDER", out)
                costs.append(measure(publishing, folder, elsewhere, repeats=1))
                size = 1e6 * megabytes_in(Path(out)) / ROWS
        size = size or database.execute(_SIZE)[0][0] / ROWS
        rows.append([name, ROWS / costs[1].seconds / 1000, size, *(c.megabytes for c in costs)])
    heads = ["First sync", "Thousand rows a CPU second", "Bytes a row"]
    print_table([*heads, f"MB, {ROWS // 2:,} rows", f"MB, {ROWS:,} rows"], rows)


_SIZE = "SELECT pg_total_relation_size('upriver.series_values')"


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import databases

    os.environ[databases.PASSWORD_VARIABLE] = databases.PASSWORD
    with TemporaryDirectory() as scratch, databases.running(databases.Postgres) as server:
        database = databases.FreshDatabase(server)
        keys = f'type = "postgresql"\n{database.settings}'
        long = fill(Path(scratch, "long"), DEVICES)
        against_copy(long, database, keys)
        print()
        first_syncs(fill(Path(scratch, "short"), DEVICES // 2), long, database, keys)
