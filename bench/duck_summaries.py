"""What summaries serve: daily means beside DuckDB's, and charts and status as history grows.

Each is timed in a fresh process that has loaded the code and just opened the workspace.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

import upriver
from bench.measure import Work, apart, judge, measure, megabytes_in, print_table

if TYPE_CHECKING:
    from bench.duck import Scene

TIMES = 10  # as long a history
ABOUT_THE_SAME = 1.5  # times
ZONE = "America/New_York"

_WORK: dict[str, Callable[[upriver.Workspace, str], object]] = {
    "Daily means": lambda workspace, device: workspace.query(device, every="1d"),
    "New York's days": lambda workspace, device: workspace.query(device, every="1d", timezone=ZONE),
    "A chart": lambda workspace, device: workspace.chart(device),
    "`status`": lambda workspace, _: workspace.status(),
    "`series`": lambda workspace, _: workspace.series(),
    "The overview": lambda workspace, _: workspace.overview(),
}
_DAILY = "SELECT date_trunc('day', time) AS day, avg(COLUMNS('sensor.*')) FROM readings GROUP BY day ORDER BY day"  # noqa: E501


def _upriver(path: Path, name: str, is_first: bool) -> Work:
    from bench.duck import DEVICE

    with upriver.open(path.with_name("brief")) as brief:
        _WORK[name](brief, DEVICE)  # It loads the code.
    if is_first:
        shutil.rmtree(path / "store/summaries", ignore_errors=True)
    workspace = upriver.open(path)
    return lambda: _WORK[name](workspace, DEVICE)


def _after_a_row(path: Path, name: str) -> Work:
    """The same, when every track has changed since the last look."""
    from bench.duck import CHANNELS, DEVICE

    work = _upriver(path, name, False)
    with upriver.open(path) as workspace:
        _WORK[name](workspace, DEVICE)
        after = workspace.series().select(time=pl.col("last").max() + pl.duration(minutes=1))
        row = after.with_columns(pl.lit(15.25).alias(channel) for channel in CHANNELS)
        row.write_csv(file := path.with_suffix(".csv"), datetime_format="%Y-%m-%dT%H:%MZ")
        workspace.ingest(file, DEVICE)
    return work


def _duckdb(scene: "Scene", is_first: bool) -> Work:
    database = scene.connect()
    database.sql("SELECT * FROM readings LIMIT 0" if is_first else _DAILY).pl()
    return lambda: database.sql(_DAILY).pl()


def _first_and_later(path: Path, name: str) -> tuple[float, float]:
    first = measure(_upriver, path, name, True, repeats=1)
    return first.seconds, measure(_upriver, path, name, False).seconds


def _make_brief(scene: "Scene") -> None:
    from bench.duck import make_workspace, table

    if not (path := scene.plain.with_name("brief")).exists():
        make_workspace(path, table(0.02))


def _make_long(scene: "Scene", path: Path) -> None:
    from bench.duck import DEVICE, YEARS, table

    shutil.copytree(scene.plain, path)
    frame, file = table(YEARS), path.with_suffix(".csv")
    with upriver.open(path) as workspace:
        for _ in range(TIMES - 1):
            frame = frame.with_columns(pl.col("time") - pl.duration(minutes=frame.height))
            frame.write_csv(file, datetime_format="%Y-%m-%dT%H:%MZ")
            workspace.ingest(file, DEVICE)
    file.unlink()


def daily(scene: "Scene") -> None:
    apart(_make_brief, scene)
    peer = [measure(_duckdb, scene, is_first).seconds for is_first in (True, False)]
    found = {
        (name, rules): _first_and_later(path, name)
        for rules, path in (("no rules", scene.plain), ("rules", scene.with_rules))
        for name in [*_WORK][:3]
    }
    print_table(
        ("All channels", "With", "First time, s", "Later, ms", "Times DuckDB"),
        [
            ("DuckDB's daily means", "", peer[0], 1000 * peer[1], 1),
            *((*key, a, 1000 * b, b / peer[1]) for key, (a, b) in found.items()),
        ],
    )
    for rules in ("no rules", "rules"):
        means, local, chart = (found[name, rules][1] for name in [*_WORK][:3])
        judge(f"daily means with {rules} are faster than DuckDB's", max(means, local) < peer[1])
        judge(f"a chart with {rules} costs under twice the daily means", chart < 2 * means)


def decades(scene: "Scene") -> None:
    apart(_make_brief, scene)
    apart(_make_long, scene, long := scene.plain.with_name("long"))
    found = {
        name: (_first_and_later(scene.plain, name)[1], *_first_and_later(long, name))
        for name in [*_WORK][2:]
    }
    with upriver.open(long) as workspace:
        for name in ("A chart", "`status`"):
            _WORK[name](workspace, workspace.series()["device"][0])
    sizes = [megabytes_in(long / "store" / part) for part in ("summaries", "chunks")]
    short = shutil.copytree(scene.plain, scene.plain.with_name("short"))
    for name in ("`status`", "The overview"):
        few, many = (measure(_after_a_row, path, name).seconds for path in (short, long))
        found[f"{name}, after a new row"] = few, float("nan"), many
    print_table(
        ("All channels", "Later, ms", f"{TIMES} times the years: first time, s", "Later, ms"),
        [(name, 1000 * few, first, 1000 * many) for name, (few, first, many) in found.items()],
    )
    print("\nThose summaries take {:.0f} MB, beside {:.0f} MB of chunks.\n".format(*sizes))
    for name, (few, _, many) in found.items():
        is_flat = many <= ABOUT_THE_SAME * few
        judge(f"{name.lower()} costs about the same for {TIMES} times the years", is_flat)
