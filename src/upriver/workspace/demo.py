"""A workspace of simulated data. Nothing in it was measured."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from upriver.model.errors import InputError
from upriver.workspace import Workspace, folder
from upriver.workspace.folder import PathName

BUOY, METER = "simulated_buoy", "simulated_meter"
SHOWN = (BUOY, "conductivity", "2025-06-10 12:00")

_START = datetime(2025, 6, 1)
_DAYS = 14

_RULES = f"""\
[[rule]]
kind = "mask"
device = "{BUOY}"
channel = ["water_temp", "conductivity"]
from = 2025-06-05T10:00:00
through = 2025-06-05T11:00:00
reason = "sonde on deck for cleaning (simulated)"

[[rule]]
kind = "drift"
device = "{BUOY}"
channel = "conductivity"
from = 2025-06-05T11:00:00
through = 2025-06-14T23:50:00
offset = 6.0
reason = "fouling, measured at the next visit (simulated)"

[[rule]]
kind = "check"
test = "spike"
device = "{BUOY}"
channel = "water_temp"
method = "differential"
suspect_threshold = 0.5
fail_threshold = 2

[[rule]]
kind = "low_cutoff"
channel = "rate"
cutoff = 0.009

[[rule]]
kind = "calibration"
device = "{METER}"
channel = "rate"
from = 2025-06-01T00:00:00Z
equation = "linear"
m = 1.1
b = 0.12
reason = "bench check (simulated)"
"""


def create_demo(path: PathName) -> Workspace:
    """Making it again in the same folder changes nothing."""
    files = Path(path, "simulated")
    if Path(path).exists() and any(Path(path).iterdir()) and not files.is_dir():
        raise InputError(f"{path} is not empty; simulated data goes into a folder of its own")
    files.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    texts = {"buoy.dat": _buoy(random), "meter.csv": _meter(random), "rules.toml": _RULES}
    for name, text in texts.items():
        (files / name).write_bytes(text.encode())
    workspace = Workspace(folder.create(path), author="demo")
    workspace.ingest(files / "buoy.dat", BUOY, timezone="UTC-05:00")
    workspace.ingest(files / "meter.csv", METER)
    workspace.add_rules(files / "rules.toml")
    return workspace


def _buoy(random: np.random.Generator) -> str:
    day = np.arange(_DAYS * 144) / 144
    temperature = (
        19 + 0.15 * day + 1.4 * np.sin(2 * np.pi * (day - 0.4)) + random.normal(0, 0.04, len(day))
    )
    fouling = np.interp(day, [4 + 11 / 24, _DAYS], [0, 6])
    conductivity = 182 + 2 * np.sin(day) - fouling + random.normal(0, 0.15, len(day))
    on_deck = (day >= 4 + 10 / 24) & (day <= 4 + 11 / 24)
    temperature[on_deck], conductivity[on_deck] = 29.5, 0.4
    temperature[1200] += 4
    lines = [
        '"TOA5","Simulated","CR6","0","simulated","CPU:simulated.CR6","0","Lake"',
        '"TIMESTAMP","RECORD","water_temp","conductivity"',
        '"TS","RN","degC","uS/cm"',
        '"","","Smp","Smp"',
        *(
            f'"{_START + timedelta(minutes=10 * n)}",{n},{temperature[n]:.3f},{conductivity[n]:.2f}'
            for n in range(len(day))
        ),
    ]
    return "\r\n".join(lines) + "\r\n"


def _meter(random: np.random.Generator) -> str:
    hour = np.arange(_DAYS * 288) / 12
    rate = np.maximum(np.sin(2 * np.pi * (hour - 6) / 24), 0) + random.normal(0, 0.002, len(hour))
    rows = (
        f"{_START + timedelta(minutes=5 * n):%Y-%m-%dT%H:%M}Z,{rate[n]:.4f}"
        for n in range(len(hour))
    )
    return "\n".join(["Simulated flow meter", "measured_at,rate", *rows]) + "\n"
