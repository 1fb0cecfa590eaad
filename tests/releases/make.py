"""Writes a small workspace of this store format, and what it answers, for later versions to open.

Run it once for each new format, from `tests/`: python -m releases.make
"""

import json
import tarfile
import tempfile
from hashlib import sha256
from pathlib import Path

from features.hazards.made import geotiff, grid_xml
from helpers import at, ingest_via, store_of, table, toa5_rows
from publishing import delta, tick
from soak.senders import HEADER

import upriver
from upriver.api.ingest.delivery import Via
from upriver.store.migrations import MIGRATIONS

HERE = Path(__file__).parent
RANGE = {"device": "buoy", "channel": "x", "from": at(10), "until": at(30)}
RULES = [
    {"kind": "mask", **RANGE, "until": at(12), "reason": "on deck", "code": "1"},
    {"kind": "drift", **RANGE, "offset": 0.5},
    {"kind": "calibration", **RANGE, "equation": "linear", "m": 1.1, "b": 0.2},
    {"kind": "check", **RANGE, "test": "spike", "suspect_threshold": 0.01},
    {"kind": "flag", **RANGE, "from": at(25), "flag": 3},
    {"kind": "edit", "device": "buoy", "channel": "y", "at": at(3), "value": 7},
    {"kind": "formula", "device": "buoy", "channel": "sum", "expression": "x + y"},
    {"kind": "low_cutoff", "device": "meter", "cutoff": 2},
    {"kind": "warmup", "device": "meter", "gap": "600s", "duration": "60s"},
    {"kind": "channel", "device": "buoy", "channel": "x", "unit": "degC"},
]


def fill(workspace):
    def ingest(name, content, device, **options):
        (path := workspace.path / name).write_bytes(content)
        result = ingest_via(workspace, path, device, Via("ingest", name, name), **options)
        path.unlink()
        return result

    ingest("buoy.dat", (HEADER + toa5_rows(0, 40)).encode(), "buoy", timezone="UTC")
    ingest("meter.csv", table([1, 2, 3, None, 5]).encode(), "meter")
    workspace.add_rules(RULES)
    ingest("buoy.dat", (HEADER + toa5_rows(0, 60)).encode(), "buoy")
    workspace.undo(ingest("disputed.csv", table([1, 9]).encode(), "meter").commit)
    workspace.revoke(workspace.add_rules({"kind": "mask", **RANGE}).added[0], reason="a slip")
    position = {"latitude": 58.2, "longitude": 11.1}
    tick(workspace, *(delta(at(n), depth=n, position=position) for n in range(300)), device="boat")
    workspace.compact()
    (workspace.path / "people.tif").write_bytes(geotiff([[1000, 2000], [3000, 4000]], 99.5, 1.5))
    workspace.hazard_setup(population=workspace.path / "people.tif")
    ingest("grid.xml", grid_xml([[7, 7], [7, 5]]), "quakes")
    workspace.run()
    tick(workspace, delta(at(300), depth=None, name="Ada"), device="boat")
    workspace.add_token("reader", "read")
    # A cached checksum is named by this machine's path.
    store_of(workspace).database.run("DELETE FROM bookmarks WHERE name LIKE 'checksum of %'")
    store_of(workspace).database.run("VACUUM")


def answers(workspace, commits):
    """Only what users were promised, so that a later version may say more."""

    def rows(device, **options):
        frame = workspace.query(device, **options)
        text = frame["text"] if "text" in frame else [None] * len(frame)
        cells = frame["time"].to_physical(), *frame["channel", "value", "flag", "reason"], text
        return sorted(map(repr, zip(*cells, strict=True)))

    def state(found):
        return {key: getattr(found, key) for key in ("value", "flag", "reason")}

    def digest(found):
        return sha256(found if isinstance(found, bytes) else repr(found).encode()).hexdigest()

    log = [entry for entry in workspace.log() if entry["commit"] <= commits[-1]]
    first = {"buoy": 1, "meter": 2, "boat": 9}
    [trace] = workspace.trace("buoy", "x", at(26), as_of=commits[-1])
    event = workspace.hazard_event("quake")
    return {
        "values": {
            f"{device} {level} {commit}": digest(rows(device, level=level, as_of=commit))
            for device, since in first.items()
            for level in ("decoded", "corrected")
            for commit in commits
            if commit >= since
        },
        "log": [[e["commit"], e["time"], e["author"], e["run"] and e["run"]["id"]] for e in log],
        "raw": {r["record"]: digest(workspace.raw(r["record"])) for e in log for r in e["records"]},
        "rules": [*map(json.loads, workspace.rules(history=True)["rule"])],
        "trace": [trace.deliveries[0].raw, [[s.kind, state(s.after[0])] for s in trace.steps]],
        "files": {f.name: digest(workspace.hazard_file("quake", f.name)) for f in event.files},
    }


def main():
    name = HERE / f"format-{len(MIGRATIONS)}"
    with tempfile.TemporaryDirectory() as folder:
        with upriver.init(folder, author="fixture") as workspace:
            fill(workspace)
            commits = [*range(1, 11), 150, workspace.commit_number()]
            found = {"commits": commits, "answers": answers(workspace, commits)}
        with tarfile.open(name.with_suffix(".tar.xz"), "x:xz") as archive:
            archive.add(folder, ".", filter=lambda f: f.replace(uname="", gname="", deep=False))
    name.with_suffix(".json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
