"""Writes `0.1.0/units.tar.xz`: a workspace of release 0.1.0 whose channels changed their units.

Run it with that release, from `tests/`: PYTHONPATH=RELEASE/src python -m releases.make_units
"""

from releases import make_faults
from releases.answers import ask
from releases.make_faults import ROOT, at


def logger_file(first_hour, unit, stage):
    header = (
        f'"TOA5","S","CR6","1"\n"TIMESTAMP","Stage","Rain"\n"TS","{unit}","mm"\n"","Smp","Tot"\n'
    )
    return header + "".join(f'"2024-01-01 {first_hour + n:02}:00:00",{stage},1\n' for n in (0, 1))


METRES, CENTIMETRES = logger_file(0, "m", 0.5), logger_file(2, "cm", 50)
FLOW = {"kind": "formula", "channel": "Flow", "expression": "2 * Stage"}
DIVIDED = {"kind": "formula", "channel": "Stage", "expression": "value / 100", "from": at(2)}
# Each device's files, in the order of their arrival, and its rules.
DEVICES = {
    "unnoticed": ([METRES, CENTIMETRES], [FLOW]),
    "backwards": ([CENTIMETRES, METRES], [FLOW]),
    "one_file": ([METRES + CENTIMETRES + logger_file(4, "m", 0.5)], [FLOW]),
    "divided": ([METRES, CENTIMETRES], [FLOW, DIVIDED]),
    "named": (
        [METRES, CENTIMETRES],
        [FLOW, DIVIDED, {"kind": "channel", "channel": "Stage", "unit": "m"}],
    ),
    "two_formulas": (
        [METRES, CENTIMETRES],
        [FLOW | {"until": at(2)}, FLOW | {"from": at(2), "expression": "Stage / 50"}],
    ),
    "millivolts": (
        [logger_file(0, "mV", 50), logger_file(2, "m", 0.5)],
        [
            FLOW,
            {"kind": "formula", "channel": "Stage", "expression": "value / 100", "until": at(2)},
        ],
    ),
}


def fill(workspace):
    """Returns what the release answers."""
    calls = []
    for device, (files, rules) in DEVICES.items():
        for number, content in enumerate(files):
            (path := ROOT / f"{number}.dat").write_text(content)
            workspace.ingest(path, device, timezone="UTC")
            path.unlink()
        workspace.add_rules([rule | {"device": device} for rule in rules])
        calls.append(ask(workspace, "query", device, wide=True))
        calls.append(ask(workspace, "query", device, level="decoded"))
        calls.append(ask(workspace, "query", device, "Rain", every="1d", agg="sum"))
    workspace.compact()
    return calls


if __name__ == "__main__":
    make_faults.main("units", fill)
