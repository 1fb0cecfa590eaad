"""Writes `0.1.0/flags.tar.xz`: suspect flags of release 0.1.0 over values that failed a check.

Run it with that release, from `tests/`: PYTHONPATH=RELEASE/src python -m releases.make_flags
"""

from releases import make_faults
from releases.answers import ask
from releases.make_faults import ROOT, at


def fill(workspace):
    rows = "".join(f"{at(hour)},{99 if hour in (1, 5) else hour}\n" for hour in range(8))
    (path := ROOT / "x.csv").write_text(f"time,x\n{rows}")
    workspace.ingest(path, "d", timezone="UTC")
    workspace.add_rules([{"kind": "check", "test": "gross_range", "fail_span": [0, 50]}])
    suspect = {"kind": "flag", "device": "d", "flag": 3}
    workspace.add_rules([suspect | {"from": at(1), "until": at(2)}, suspect | {"from": at(3)}])
    return [ask(workspace, "query", "d")]


if __name__ == "__main__":
    make_faults.main("flags", fill)
