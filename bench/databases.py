"""A first load from PostgreSQL and of a WeeWX archive, beside SQLAlchemy only fetching the rows."""

import asyncio
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.measure import Cost, Work, judge, measure, megabytes_in, print_table

SIZES, METERS = (500_000, 2_000_000), 100
ARCHIVE_ROWS, USED_COLUMNS, ALL_COLUMNS = 200_000, 25, 112

METER = """
CREATE TABLE meter AS SELECT gen_random_uuid() AS id, 'flow_' || n % {meters} AS serial_number,
    random()::numeric(12, 6) AS rate, (n / 1e4)::numeric(12, 6) AS length,
    '2026-01-01'::timestamp + n * interval '601 ms' AS measured_at
FROM generate_series(1, {rows}) n;
CREATE INDEX ON meter (measured_at); ANALYZE meter
"""


def collecting(folder: Path, settings: str | None) -> Work:
    """Without settings, a comparison of the whole table that finds nothing."""
    import upriver
    from upriver.service.once import collect_once

    if settings:
        shutil.rmtree(folder, ignore_errors=True)
        with upriver.init(folder) as workspace:
            workspace.add_rules({"kind": "decode", "timezone": "UTC"})
        keys = 'preset = "rriv"\nrule_tables = []'
        (folder / "upriver.toml").write_text(f"[collect.meters]\n{settings}{keys}")

    def work() -> None:
        collected = asyncio.run(collect_once(folder, "meters", "bench"))
        assert bool(collected.count) == bool(settings) and not collected.problems

    return work


def ingesting(archive: Path, folder: Path) -> Work:
    import upriver

    return lambda: upriver.init(folder).ingest(archive, "station")


def fetching(url: str, password: str | None, table: str) -> Work:
    from upriver.clients.databases import Database

    connection = Database(url, password).engine.connect()
    return lambda: connection.exec_driver_sql(f"SELECT * FROM {table}").fetchall()


def write_archive(path: Path) -> None:
    names = ", ".join(f"extraTemp{n} REAL" for n in range(ALL_COLUMNS))
    cells = ["abs(random() % 9000) / 97.0"] * USED_COLUMNS + ["NULL"] * (ALL_COLUMNS - USED_COLUMNS)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            f"""CREATE TABLE archive (dateTime INTEGER PRIMARY KEY, usUnits, interval, {names});
            WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT {ARCHIVE_ROWS})
            INSERT INTO archive SELECT 1500000000 + 300 * n, 1, 5, {", ".join(cells)} FROM r"""
        )


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    import databases

    os.environ[databases.PASSWORD_VARIABLE] = databases.PASSWORD
    table, peaks = [], []
    with TemporaryDirectory() as scratch, databases.running(databases.Postgres) as server:
        folder, archive = Path(scratch, "workspace"), Path(scratch, "weewx.sdb")

        def note(what: str, rows: int, ours: Cost, theirs: Cost) -> None:
            speed, size = rows / ours.seconds / 1e3, megabytes_in(folder) * 1e6 / rows
            ratio = theirs.seconds / ours.seconds
            table.append([what, f"{rows:,}", speed, ratio, ours.megabytes, theirs.megabytes, size])

        for rows in SIZES:
            (database := databases.FreshDatabase(server)).execute(
                METER.format(meters=METERS, rows=rows)
            )
            theirs = measure(fetching, database.url, database.password, "meter", repeats=1)
            note(
                "First load",
                rows,
                ours := measure(collecting, folder, database.settings, repeats=1),
                theirs,
            )
            peaks.append(ours.megabytes)
        note("Nothing changed", rows, measure(collecting, folder, None, repeats=1), theirs)

        write_archive(archive)
        shutil.rmtree(folder)
        theirs = measure(fetching, f"sqlite:///{archive}", None, "archive", repeats=1)
        note("WeeWX archive", ARCHIVE_ROWS, measure(ingesting, archive, folder, repeats=1), theirs)
    heads = ["Work", "Rows", "Thousand rows per CPU s", "Times a fetch", "Peak MB", "Its peak MB"]
    print_table([*heads, "Stored bytes a row"], table)
    print()
    judge("four times the rows take under 1.5 times the memory", peaks[1] < 1.5 * peaks[0])
