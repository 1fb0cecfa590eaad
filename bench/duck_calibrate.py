"""Calibrating every value, beside DuckDB's update of its own table."""

import shutil
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

import upriver
from bench.measure import Work, judge, measure, print_table

if TYPE_CHECKING:
    from bench.duck import Scene

M, B = 1.1, 0.1
MOST = 3  # times


def _calibrating(original: Path) -> Work:
    from bench.duck import DEVICE

    copy = shutil.copytree(original, Path(mkdtemp(dir=original.parent), "workspace"))
    workspace = upriver.open(copy)
    rule = {"kind": "calibration", "device": DEVICE, "equation": "linear", "m": M, "b": B}
    return lambda: workspace.add_rules(rule)


def _updating(original: Path) -> Work:
    import duckdb

    from bench.duck import CHANNELS

    database = duckdb.connect(shutil.copy(original, mkdtemp(dir=original.parent)))
    changes = ", ".join(f"{name} = {M} * {name} + {B}" for name in CHANNELS)
    return lambda: database.execute(f"UPDATE readings SET {changes}")


def part(scene: "Scene") -> None:
    ours, theirs = measure(_calibrating, scene.plain), measure(_updating, scene.database)
    ratio = ours.seconds / theirs.seconds
    heads = ["Work", "Upriver, CPU s", "DuckDB", "Ratio", "Upriver, peak MB", "DuckDB"]
    row = [
        "Calibrate every value",
        ours.seconds,
        theirs.seconds,
        ratio,
        ours.megabytes,
        theirs.megabytes,
    ]
    print_table(heads, [row])
    print()
    judge(
        f"calibrating every value takes at most {MOST} times DuckDB's update: {ratio:.2f}",
        ratio <= MOST,
    )
