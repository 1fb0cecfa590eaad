"""A sync that adds a day to a Git repository, on a young workspace and on one ten times as old."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.measure import apart, judge, own_seconds, print_table
from bench.series import write_toa5

DAY, DAYS, CHANNELS = 1440, 7, 10
GENERATION = 30 * DAY  # The logger starts its file afresh, and the processed file rotates.
AGES = {"3 months": 3, "30 months": 30}
SETTINGS = """[publish.lake]
type = "git"
device = "d"
lake = "lake"
site = "buoy"
series = "water"
raw = "../raw.git"
processed = "../processed.git"
"""


def seconds_per_sync(months: int) -> tuple[float, float]:
    """For a day of new data, and for an edit of ten thousand cells."""
    import upriver
    from upriver.features.git.publish.draft import SyncRequest
    from upriver.service.settings import Settings

    def git(*words: str) -> None:
        identity = ["-c", "user.name=bench", "-c", "user.email=", "-c", "commit.gpgSign=false"]
        subprocess.run(["git", *identity, *words], cwd=scratch, check=True, capture_output=True)

    def sync(rotate: bool = False) -> float:
        publisher = Settings(workspace.path, ["lake"]).publishers["lake"]
        publisher.request, started = SyncRequest(rotate=rotate), own_seconds()
        synced = publisher.sync_once("lake", "bench")
        assert synced.count and not synced.problems, synced
        return own_seconds() - started

    def receive(first: int, stop: int) -> None:
        path.write_bytes(b"".join(lines[:4] + lines[4 + first : 4 + stop]))
        workspace.ingest(path, "d", timezone="UTC")

    with tempfile.TemporaryDirectory() as scratch, upriver.init(Path(scratch, "w")) as workspace:
        (workspace.path / "upriver.toml").write_text(SETTINGS)
        for side in ("raw", "processed"):
            git("init", "--bare", f"{side}.git")
        now = months * GENERATION
        write_toa5(path := Path(scratch, "t.dat"), now + DAYS * DAY, CHANNELS)
        lines = path.read_bytes().splitlines(keepends=True)
        for first in range(0, now, GENERATION):
            receive(first, first + GENERATION)
            sync(rotate=True)
        costs = []
        for day in range(1, DAYS + 1):
            receive(now, now + day * DAY)
            costs.append(sync())

        git("clone", "--branch", "lake-buoy-data", "processed.git", "clone")
        newest = Path(scratch, "clone", f"lake-water-processed_{months + 1}.csv")
        header, *rows = newest.read_text().splitlines()
        edited = (f"{row.rpartition(',')[0]},{n}" for n, row in enumerate(rows, 100))
        newest.write_text("\n".join([header, *edited, ""]))
        git("-C", "clone", "commit", "--no-verify", "-am", "Edit")
        git("-C", "clone", "push", "--no-verify")
        receive(now - 1, now + 1)
        return statistics.mean(costs), sync()


def main() -> None:
    young, old = (apart(seconds_per_sync, months) for months in AGES.values())
    names = ("Adds a day", f"Takes an edit of {DAYS * DAY:,} cells")
    rows = [[name, a, b, b / a] for name, a, b in zip(names, young, old, strict=True)]
    print_table(["A sync that", *(f"CPU s, {age}" for age in AGES), "Ratio"], rows)
    print()
    judge("about the same work (within 1.5 times) to add a day", old[0] / young[0] <= 1.5)
