"""Writes `0.1.0/faults.tar.xz`: a workspace in which release 0.1.0 gave wrong values.

Run it with that release, from `tests/`: PYTHONPATH=RELEASE/src python -m releases.make_faults
"""

import json
import shutil
import tarfile
from pathlib import Path

from releases.answers import FIXTURES, ask

import upriver

ROOT = Path("/tmp/upriver-fixture")


def at(hour):
    return f"2024-01-01T{hour:02}:00:00Z"


def table(header, *rows):
    return f"time,{header}\n" + "".join(f"{at(n)},{row}\n" for n, row in enumerate(rows))


FILES = {
    "lab": table("nitrate,temp", "0.4,8", "<0.02,9", "0.3,10"),
    "probe": table("oxygen,quality", "9,good", "55,bad", "8,good"),
    "meter": table("power", -998, -999, -1000, 5, -999, 6),
    "weir": table("stage", 1, 2, 3),
    "tank": table("level", 1, 85, 3),
    "sound": table("x", 1, 2, -9999),
}
RULES = [
    {"kind": "flag", "device": "weir", "channel": "stage", "flag": 3, "code": "ICE", "from": at(1)},
    {"kind": "formula", "device": "weir", "channel": "flow", "expression": "2 * stage"},
    {"kind": "drift", "device": "weir", "channel": "stage", "offset": 1, "code": "5", "from": at(0), "through": at(2)},
    {"kind": "edit", "device": "tank", "channel": "level", "at": at(1), "value": 2},
    {"kind": "mask", "device": "tank", "from": at(1), "until": at(2)},
    {"kind": "calibration", "device": "sound", "equation": "linear", "m": 2, "b": 0},
]  # fmt: skip


def fill(workspace):
    """Returns what the release answers."""
    for device, content in FILES.items():
        (path := ROOT / f"{device}.csv").write_text(content)
        workspace.ingest(path, device)
        path.unlink()
    for rule in RULES:
        workspace.add_rules(rule)
    workspace.compact()
    calls = [ask(workspace, "query", device, flags="site") for device in FILES]
    for device, channel in (("weir", "flow"), ("tank", "level"), ("meter", "power")):
        calls.append(ask(workspace, "trace", device, channel, at(1)))
    return calls


def anonymous(entry):
    return entry.replace(uname="", gname="", deep=False)


def main(name, fill):
    assert upriver.__version__ == "0.1.0"
    ROOT.mkdir()
    try:
        with upriver.init(ROOT / "workspace", author="fixture") as workspace:
            (ROOT / "expected.json").write_text(json.dumps({"workspace": fill(workspace)}))
        with tarfile.open(FIXTURES / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(ROOT, ".", filter=anonymous)
    finally:
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main("faults", fill)
