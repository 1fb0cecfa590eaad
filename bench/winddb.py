"""Exporting 100 and 1,000 stations, and updating one of them as the daemon does."""

import json
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.measure import apart, judge, print_table

COUNTS = (100, 1000)
STEP, HOURS, UPDATES, REPEATS = 600, 24, 200, 3
TYPES = ("AVG_WIND", "GUST_WIND", "WIND_DIRECTION", "AIR_TEMP")

# As the two programs create them: neither has an index by station name.
TABLES = {
    "osod": """CREATE TABLE osod (instance varchar(255), sample_tstamp datetime,
        windspeed_avg float, windspeed_min float, windspeed_max float, wind_dir int,
        airtemp_avg float, humidity int, airpressure int)""",
    "vivad": """CREATE TABLE vivad_samples (station_id int, station_name varchar(255),
        sample_tstamp datetime, sample_type varchar(255), sample_value varchar(255),
        UNIQUE (station_id, sample_tstamp, sample_type))""",
}


def add_samples(folder: Path, numbers: range, times: range) -> None:
    """Even stations are osod's, and odd ones vivad's."""
    pairs = [(number, when) for when in times for number in numbers]
    with closing(sqlite3.connect(folder / "osod.db")) as osod, osod:
        rows = [(f"s{n}", t, t % 97 / 7) for n, t in pairs if n % 2 == 0]
        osod.executemany("INSERT INTO osod VALUES (?, ?, ?, 1, 19, 270, 12.5, 80, 1011)", rows)
    with closing(sqlite3.connect(folder / "vivad.db")) as vivad, vivad:
        long = [(n, f"s{n}", t, type, t % 97) for n, t in pairs if n % 2 for type in TYPES]
        vivad.executemany("INSERT INTO vivad_samples VALUES (?, ?, ?, ?, ?)", long)


def milliseconds(count: int) -> list[float]:
    """Of CPU: a first export, one with nothing new, and the mean update of one station."""
    from upriver.features.weather.winddb.configuration import Configuration
    from upriver.features.weather.winddb.export import Exporter, ExportReport
    from upriver.features.weather.winddb.registry import StationRegistry
    from upriver.features.weather.winddb.tree import Station, Tree

    with tempfile.TemporaryDirectory() as scratch:
        folder, now = Path(scratch), int(time.time())
        for handler, table in TABLES.items():
            with closing(sqlite3.connect(folder / f"{handler}.db")) as database:
                database.execute(table)
        add_samples(folder, range(count), range(now - STEP // 2, now - HOURS * 3600, -STEP)[::-1])
        keys = {handler: {"db": str(folder / f"{handler}.db")} for handler in TABLES}
        (folder / "winddb.conf").write_text(json.dumps(keys))
        registry, tree = StationRegistry(folder / "wind.db"), Tree(folder / "out")
        for number in range(count):
            station = Station(f"s{number}", None, STEP, 57.0, 12.0, None)
            registry.add(station, list(TABLES)[number % 2], replace=False)
        tree.folder.mkdir()

        def exporter() -> Exporter:
            return Exporter(registry, Configuration(folder / "winddb.conf"), tree, minutes=180)

        exporter().load()  # The libraries' start is the same for any number, and would flatter.
        costs = []
        for _ in ("first", "unchanged"):
            started, running = time.process_time(), exporter()
            assert running.export() == ExportReport()
            costs.append(time.process_time() - started)
        assert tree.changed == 2 + count // 2 * 4 * (7 + len(TYPES))

        updates = []
        for turn in range(UPDATES):
            number, before = turn % min(COUNTS), tree.changed
            add_samples(folder, range(number, number + 1), range(now + turn, now + turn + 1))
            started = time.process_time()
            running.group_of[f"s{number}"].update(f"s{number}", ExportReport())
            updates.append(time.process_time() - started)
            assert tree.changed > before
    return [1000 * cost for cost in (*costs, statistics.mean(updates))]


def main() -> None:
    runs = [[apart(milliseconds, count) for count in COUNTS] for _ in range(REPEATS)]
    few, many = ([*map(min, zip(*costs, strict=True))] for costs in zip(*runs, strict=True))
    names = ("Export all", "Export all, nothing new", "Update one in the daemon")
    rows = [(name, a, b, b / a) for name, a, b in zip(names, few, many, strict=True)]
    print_table(["", *(f"CPU ms, {count:,} stations" for count in COUNTS), "Ratio"], rows)
    print()
    judge("1,000 stations take at most 12 times as long as 100", max(rows[0][3], rows[1][3]) <= 12)
    judge("updating one costs the same (within 1.25 times) among 1,000", rows[2][3] <= 1.25)
