"""The whole wide table as a Polars frame, from Upriver and from DuckDB."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

import upriver
from bench.measure import Work, judge, measure, print_table

if TYPE_CHECKING:
    from bench.duck import Scene


def _upriver(path: Path, device: str) -> Work:
    with upriver.open(path) as workspace:
        workspace.query(device, wide=True, until="2000-01-01T00:00Z")  # It loads the code.
    workspace = upriver.open(path)
    return lambda: workspace.query(device, wide=True)


def _duckdb(scene: "Scene") -> Work:
    database = scene.connect()
    database.sql("SELECT * FROM readings LIMIT 0").pl()
    return lambda: database.sql("SELECT * FROM readings").pl()


def _polars(file: Path) -> Work:
    return lambda: pl.read_parquet(file)


def part(scene: "Scene") -> None:
    from bench.duck import DEVICE

    file = scene.database.with_name("wide.parquet")
    with scene.connect() as database:
        database.sql("SELECT * FROM readings").pl().write_parquet(file)
    peer = measure(_duckdb, scene)
    ours = {
        "Upriver, without rules": measure(_upriver, scene.plain, DEVICE),
        "Upriver, with rules": measure(_upriver, scene.with_rules, DEVICE),
    }
    costs = {"DuckDB": peer, "Polars, from Parquet": measure(_polars, file)} | ours
    print_table(
        ["The whole wide table", "CPU s", "Times DuckDB", "Peak MB"],
        ([name, c.seconds, c.seconds / peer.seconds, c.megabytes] for name, c in costs.items()),
    )
    for name, cost in ours.items():
        judge(f"the wide table within 5 times DuckDB ({name})", cost.seconds <= 5 * peer.seconds)
