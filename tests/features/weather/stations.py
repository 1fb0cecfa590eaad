"""Station databases with their programs' own schemas, and a reader of the tree."""

import json
import sqlite3
from contextlib import closing

OSOD = """CREATE TABLE IF NOT EXISTS osod (instance varchar(255), pollrate int, sample_tstamp datetime,
    create_tstamp datetime, airtemp_avg float, airpressure int, humidity int, windspeed_max float,
    windspeed_avg float, windspeed_min float, wind_dir int)"""
VIVAD = """CREATE TABLE IF NOT EXISTS vivad_samples (station_id int, station_name varchar(255),
    store_tstamp datetime, sample_tstamp datetime, sample_type varchar(255), sample_value varchar(255),
    UNIQUE (station_id, sample_tstamp, sample_type) ON CONFLICT IGNORE)"""
AWSX = """CREATE TABLE awsx (id int unsigned AUTO_INCREMENT PRIMARY KEY, tstamp datetime DEFAULT '2003-03-21',
    create_stamp timestamp DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, station varchar(255),
    wind_avg float, wind_min float DEFAULT 1.1, wind_max float DEFAULT 9.7, wind_dir int DEFAULT 140,
    wind_stability int DEFAULT 1, air_pressure int DEFAULT 1011, temp_avg float DEFAULT 11.9,
    humidity float DEFAULT 84.9) ENGINE=MyISAM CHARSET=latin1"""


def execute(path, statement, *rows):
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(statement, rows) if rows else database.execute(statement)


def add_osod(*rows, path="osod.db"):
    """Each row is a station, a time and a mean wind."""
    execute(path, "PRAGMA journal_mode=WAL")
    execute(path, OSOD)
    execute(path, "INSERT INTO osod VALUES (?, 60, ?, 0, 12.5, 1011, 80, 9, ?, 1, 270)", *rows)


def add_vivad(*rows):
    """Each row is a station, a time, a type and a value."""
    execute("vivad.db", VIVAD)
    execute("vivad.db", "INSERT INTO vivad_samples VALUES (length(?1), ?1, 0, ?2, ?3, ?4)", *rows)


def samples(folder, station, capability="wspeed/avg"):
    """As (time, value) pairs; none if there is no file."""
    try:
        text = (folder / station / capability / "samples.json").read_text()
    except FileNotFoundError:
        return []
    return [(sample["tstamp"], sample["svalue"]) for sample in json.loads(text)["samples"]]


def index(folder):
    return {entry["id"]: entry for entry in json.loads((folder / "index.json").read_text())}


def files(folder):
    """Each file's identity, which changes when it is replaced."""
    found = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    return {str(p.relative_to(folder)): (s.st_ino, s.st_mtime_ns) for p, s in found.items()}
