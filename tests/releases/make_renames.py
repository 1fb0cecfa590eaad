"""Writes `0.1.0/renames.tar.xz`: rules on channels that a later decoder names otherwise.

Run it with that release, from `tests/`: PYTHONPATH=RELEASE/src python -m releases.make_renames
"""

import json
import shutil
import tarfile

from releases.answers import FIXTURES, ask
from releases.make_faults import ROOT, anonymous, at

import upriver

RULES = [
    {"kind": "mask", "device": "dust", "channel": "values.0.value", "until": at(1)},
    {"kind": "formula", "device": "dust", "channel": "twice", "expression": "2 * `values.1.value`"},
    {"kind": "mask", "device": "shuffled", "channel": "values.0.value", "until": at(1)},
]


def log(*rows):
    """Each row has a number for each kind of particle."""
    lists = ([{"value_type": kind, "value": n} for kind, n in row.items()] for row in rows)
    return "".join(json.dumps({"time": at(m), "values": v}) + "\n" for m, v in enumerate(lists))


FILES = {
    "dust": log({"P1": 3, "P2": 4}, {"P1": 5, "P2": 6}),
    "shuffled": log({"P1": 3, "P2": 4}, {"P2": 6, "P1": 5}),
}


def main():
    assert upriver.__version__ == "0.1.0"
    ROOT.mkdir()
    try:
        with upriver.init(ROOT / "workspace", author="fixture") as workspace:
            for device, text in FILES.items():
                (path := ROOT / f"{device}.jsonl").write_text(text)
                workspace.ingest(path, device)
            workspace.add_rules(RULES)
            calls = [ask(workspace, "query", device) for device in FILES]
        (ROOT / "expected.json").write_text(json.dumps({"workspace": calls}))
        with tarfile.open(FIXTURES / "renames.tar.xz", "x:xz") as archive:
            archive.add(ROOT, ".", filter=anonymous)
    finally:
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
