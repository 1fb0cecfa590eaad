"""Upriver beside DuckDB, which reads its own table of the same values.

The data is five years of one-minute readings in eight channels. `python -m bench.duck PART...`
measures only some parts, and DUCK_YEARS sets another length.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

import upriver
from bench import duck_calibrate, duck_summaries, duck_wide
from bench.measure import apart
from bench.series import minutes, signal

if TYPE_CHECKING:
    import duckdb

YEARS = float(os.environ.get("DUCK_YEARS", 5))
DEVICE = "station"
CHANNELS = [f"sensor_{number}" for number in range(8)]
RULES: list[dict[str, object]] = [
    {"kind": "calibration", "device": DEVICE, "equation": "linear", "m": 1.1, "b": 0.1},
    {"kind": "check", "device": DEVICE, "test": "gross_range", "fail_span": [0, 25]},
    {"kind": "mask", "device": DEVICE, "from": "2015-03-01T00:00Z", "until": "2015-03-08T00:00Z"},
]


class Scene(NamedTuple):
    """The same values three ways. A part that changes one works on a copy."""

    plain: Path  # a workspace without rules
    with_rules: Path  # the same, with RULES
    database: Path  # DuckDB's file: the table `readings` has `time` and CHANNELS

    def connect(self, *, read_only: bool = True) -> "duckdb.DuckDBPyConnection":
        import duckdb

        return duckdb.connect(self.database, read_only=read_only)


def table(years: float) -> pl.DataFrame:
    rows = round(years * 365.25 * 1440)
    columns = {name: signal(rows, seed) for seed, name in enumerate(CHANNELS)}
    return pl.DataFrame({"time": minutes(rows), **columns}).fill_nan(None)


def make_workspace(path: Path, frame: pl.DataFrame) -> None:
    frame.write_csv(file := path.with_suffix(".csv"), datetime_format="%Y-%m-%dT%H:%MZ")
    with upriver.init(path) as workspace:
        workspace.ingest(file, DEVICE)
    file.unlink()


def _make(scene: Scene) -> None:
    make_workspace(scene.plain, frame := table(YEARS))
    shutil.copytree(scene.plain, scene.with_rules)
    with upriver.open(scene.with_rules) as workspace:
        workspace.add_rules(RULES)
    with scene.connect(read_only=False) as database:
        database.from_arrow(frame.to_arrow()).create("readings")


# Each part prints its own table, and judges its own targets.
PARTS: dict[str, Callable[[Scene], None]] = {
    "daily": duck_summaries.daily,
    "decades": duck_summaries.decades,
    "wide": duck_wide.part,
    "calibrate": duck_calibrate.part,
}


def main(*names: str) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        apart(_make, scene := Scene(folder / "plain", folder / "rules", folder / "table.duckdb"))
        for name in names or PARTS:
            PARTS[name](scene)
            print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
