"""What `growth` measures. Each of a scene's paths finds the workspace as the one before left it."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from bench.checks import RULES
from bench.sailing import BOAT, plaka
from bench.series import write_sites, write_toa5

CHANNELS, DAY = 10, 1440
CALIBRATION = {"kind": "calibration", "equation": "linear", "m": 1.1, "b": 0.1}
ICEBERG = 'url = "sqlite:///FOLDER/iceberg.db"\nwarehouse = "FOLDER/iceberg"'
# A file is in memory whole, so this is flat only once files rotate: by default at 20 MB.
GIT = """device = "d"
lake = "lake"
site = "buoy"
series = "water"
raw = "raw.git"
processed = "new.git"
max_size = 2_000_000"""

Step = Callable[[Any, Path, int], object]
"""From the workspace, the scene's folder and its size."""


class Scene(NamedTuple):
    size: int  # large enough that buffers are full, so that flat memory shows as flat
    unit: str
    write: Callable[[Path, int], object]
    paths: dict[str, Step]
    is_streamed: bool = True  # or else its memory is meant to be linear


def write_table(folder: Path, rows: int) -> None:
    write_toa5(folder / "in", rows, channels=2)


def write_devices(folder: Path, devices: int) -> None:
    """The readings are as many for any number, so that what grows is the cost of a device."""
    write_sites(folder / "in", devices, days=3000 // devices)


def write_days(folder: Path, days: int) -> None:
    write_toa5(whole := folder / "whole", days * DAY, channels=40)
    lines = whole.read_bytes().splitlines(keepends=True)
    (folder / "in").mkdir()
    for first in range(4, len(lines), DAY):
        (folder / "in" / f"{first:09}.dat").write_bytes(b"".join(lines[:4] + lines[first:][:DAY]))


def write_log(folder: Path, copies: int) -> None:
    (folder / "in").write_bytes(plaka() * copies)


def write_points(folder: Path, lines: int) -> None:
    with (folder / "in").open("w") as file:
        file.writelines(
            f"logger,site={n % 10} x={n % 997 / 100},y={n % 89} {(1_700_000_000 + n) * 10**9}\n"
            for n in range(lines)
        )


def write_hazard(folder: Path, points: int) -> None:
    from bench.series import write_grid

    write_grid(folder / "in", round(points**0.5))


def write_stored(folder: Path, readings: int) -> None:
    import upriver

    write_toa5(folder / "in", readings // CHANNELS, CHANNELS)
    with upriver.init(folder / "workspace") as workspace:
        workspace.add_rules(CALIBRATION | {"channel": "sensor_*"})
        workspace.ingest(folder / "in", "d", timezone="UTC")
    for side in ("raw.git", "new.git"):
        subprocess.run(["git", "init", "--quiet", "--bare", workspace.path / side], check=True)


def ingest(device: str | None, **options: Any) -> Step:
    return lambda w, folder, _: w.ingest(folder / "in", device, **options)


def ingest_each(workspace: Any, folder: Path, _: int) -> None:
    for path in sorted((folder / "in").iterdir()):
        workspace.ingest(path, "each", timezone="UTC")


def export(name: str, **options: Any) -> Step:
    def write(workspace: Any, folder: Path, _: int) -> None:
        from upriver.cli.export import export

        export(workspace.query_batches("d", **options), None, folder / name)
        (folder / name).unlink()

    return write


def publish(kind: str, keys: str) -> Step:
    def sync(workspace: Any, folder: Path, _: int) -> None:
        from upriver.service.settings import Settings

        text = f'[publish.{kind}]\ntype = "{kind}"\n{keys}'.replace("FOLDER", str(folder))
        (workspace.path / "upriver.toml").write_text(text)
        publisher: Any = Settings(workspace.path).publishers[kind]
        synced = publisher.sync_once(kind, "bench")
        assert synced.count and not synced.problems, synced

    return sync


def verify(*, rebuild: bool) -> Step:
    def check(workspace: Any, *_: object) -> None:
        assert not workspace.verify(rebuild=rebuild).problems

    return check


UPKEEP: dict[str, Step] = {
    "series": lambda w, *_: w.series(),
    "status": lambda w, *_: w.status(),
    "status again": lambda w, *_: w.status(),
    "overview": lambda w, *_: w.overview(lambda devices: devices[:24]),
    "verify": verify(rebuild=False),
    "backup": lambda w, folder, _: w.backup(folder / "copy"),
}

SCENES = {
    "rows": Scene(
        1_100_000,
        "rows of two channels",
        write_table,
        {
            "ingest a table": ingest("d", timezone="UTC"),
            "four checks": lambda w, *_: w.add_rules(r | {"channel": "sensor_1"} for r in RULES),
            "change a rule": lambda w, *_: w.add_rules(CALIBRATION | {"channel": "sensor_1"}),
            "diff": lambda w, *_: w.diff(2, 3),
            "export CSV": export("out.csv", wide=True, flags="none"),
            "export Parquet": export("out.parquet"),
            "hourly means": export("hours.csv", every="1h"),
            "compact": lambda w, *_: w.compact(),
            "chart": lambda w, *_: w.chart("d", "sensor_1"),
            **UPKEEP,
            "verify --rebuild": verify(rebuild=True),
        },
    ),
    "devices": Scene(
        150,
        "devices",
        write_devices,
        {
            "ingest": ingest(None, device_column="site"),
            "a rule for each": lambda w, _, devices: w.add_rules(
                CALIBRATION | {"device": f"site_{n:04}", "channel": "x"} for n in range(devices)
            ),
            "query one": lambda w, *_: w.query("site_0001"),
            **UPKEEP,
        },
    ),
    "files": Scene(
        20,
        "daily files",
        write_days,
        {
            "ingest one by one": ingest_each,
            "ingest the folder": ingest("d", timezone="UTC"),
            "calibrate every channel": lambda w, *_: w.add_rules(
                CALIBRATION | {"device": "d", "channel": "sensor_*"}
            ),
            "export CSV": export("out.csv", wide=True),
            "log": lambda w, *_: w.log(),
            "query a day": lambda w, *_: w.query("each", until="2015-01-02"),
            "status": UPKEEP["status"],
            "compact": lambda w, *_: w.compact(),
        },
    ),
    "nmea": Scene(
        13, "copies of an NMEA log", write_log, {"ingest": ingest(BOAT, start="2014-08-15")}
    ),
    "points": Scene(600_000, "lines of line protocol", write_points, {"ingest": ingest("d")}),
    "publishers": Scene(
        1_200_000,
        "values to publish",
        write_stored,
        {
            "Parquet": publish("parquet", 'url = "archive"\nlayout = "month"'),
            "Iceberg": publish("iceberg", ICEBERG),
        },
    ),
    "git": Scene(400_000, "values to publish to Git", write_stored, {"Git": publish("git", GIT)}),
    # A grid is one array, so its memory is linear.
    "hazards": Scene(
        100_000, "grid points", write_hazard, {"ingest": ingest("quakes")}, is_streamed=False
    ),
}
