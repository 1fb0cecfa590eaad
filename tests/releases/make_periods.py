"""Writes `0.1.0/periods.tar.xz`: uneven readings, and release 0.1.0's aggregates of them.

Run it with that release, from `tests/`: PYTHONPATH=RELEASE/src python -m releases.make_periods
"""

import json
import shutil
import tarfile
from datetime import datetime, timedelta
from random import Random

from releases.answers import FIXTURES
from releases.make_faults import ROOT, anonymous

import upriver

START = datetime(2024, 11, 2)  # New York's clocks go back on the next day.
HEADER = (
    '"TOA5","S","CR1000","1","x","CPU:a.CR1","1","T"\n'
    '"TIMESTAMP","RECORD","temp","rain","WindDir","speed","pump"\n'
    '"TS","RN","degC","mm","deg","m/s",""\n'
    '"","","Smp","Tot","Smp","Avg","Smp"\n'
)
RULES = [
    {"kind": "check", "channel": "temp", "test": "gross_range", "fail_span": [3, 15], "suspect_span": [4, 14]},
    {"kind": "flag", "channel": "pump", "flag": 3, "code": "P", "from": "2024-11-03T00:00Z"},
    {"kind": "mask", "from": "2024-11-02T03:00Z", "until": "2024-11-02T09:00Z"},
    {"kind": "channel", "channel": "speed", "ends_interval": True},
]  # fmt: skip
QUERIES = [
    {"every": every, "timezone": zone, **more}
    for every, zone in [("1d", "UTC"), ("1d", "America/New_York"), ("1mo", "UTC+05:45")]
    for more in [
        {},
        {"speed": "speed"},
        {"units": "degF", "wide": True},
        {"flags": "site"},
        *({"agg": agg} for agg in ("mean", "min", "max", "sum", "count", "circular")),
    ]
] + [{"every": every, "timezone": "America/New_York"} for every in ("45m", "2h")]


def logger_file(minutes, random):
    lines = (
        f'"{START + timedelta(minutes=m)}",{m},{random.gauss(9, 3):.2f},{random.choice([0, 0.2])},'
        f'{random.randint(-170, 170)},{random.random():.2f},"{random.choice(["on", "off"])}"\n'
        for m in minutes
    )
    return HEADER + "".join(lines)


def rows_of(frame):
    """With times as numbers, whatever zone they are shown in."""
    return frame.with_columns(frame["time"].dt.epoch("ns")).to_dicts()


def fill(workspace):
    """Returns what the release answers to each of `QUERIES`."""
    random = Random(0)
    uneven = [*range(0, 720, 60), *range(720, 780), *range(780, 2400, 20), 3000]
    for minutes in (uneven, [60, 1200]):  # The second file disputes two times.
        (path := ROOT / "logger.dat").write_text(logger_file(minutes, random))
        workspace.ingest(path, "d", timezone="UTC")
        path.unlink()
    workspace.add_rules(RULES)
    workspace.compact()
    return [rows_of(workspace.query("d", **options)) for options in QUERIES]


def main():
    assert upriver.__version__ == "0.1.0"
    ROOT.mkdir()
    try:
        with upriver.init(ROOT / "workspace", author="fixture") as workspace:
            (ROOT / "expected.json").write_text(json.dumps({"workspace": fill(workspace)}))
        with tarfile.open(FIXTURES / "periods.tar.xz", "x:xz") as archive:
            archive.add(ROOT, ".", filter=anonymous)
    finally:
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
