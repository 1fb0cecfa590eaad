"""Creates a workspace of simulated data. Nothing in it was measured."""

import logging
import time
from collections.abc import Mapping
from datetime import datetime, timedelta

import numpy as np

from upriver.engine import folder
from upriver.engine.folder import PathName
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.features.demo.earthquake import add_earthquake
from upriver.features.demo.instruments import INSTRUMENTS, METER, STATION, URL, VESSEL, passage
from upriver.features.demo.river import add_river
from upriver.model.errors import InputError
from upriver.model.extras import MissingExtraError
from upriver.model.files import local_path, make_folder
from upriver.workspace import Workspace, engine_of

log = logging.getLogger(__name__)

BUOY = "simulated_buoy"
CORRECTED = 3  # the commit that adds the rules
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

_NAMES = {
    BUOY: "Lake buoy (simulated, recovered in June 2025)",
    METER: "Flow meter (simulated)",
    STATION: "Weather station (simulated)",
    VESSEL: "Vessel (simulated)",
}
_UNITS = {
    METER: {"rate": "L/s"},
    STATION: {
        "air_temp": "degC",
        "humidity": "%",
        "pressure": "hPa",
        "wind_speed": "m/s",
        "wind_direction": "deg",
    },
}
_DESCRIPTIONS: list[Mapping[str, object]] = [
    *({"kind": "device", "device": device, "name": name} for device, name in _NAMES.items()),
    *(
        {"kind": "channel", "device": device, "channel": channel, "unit": unit}
        | ({"angle": True} if unit == "deg" else {})
        for device, units in _UNITS.items()
        for channel, unit in units.items()
    ),
]


def create_demo(path: PathName) -> Workspace:
    """Creates the demo. In a folder that has one, it only brings the instruments up to date."""
    path = local_path(path)
    files = path / "simulated"
    if path.exists() and any(path.iterdir()) and not files.is_dir():
        raise InputError(f"{path} is not empty; simulated data goes into a folder of its own")
    make_folder(files)
    for name, text in {"buoy.dat": _buoy(), "passage.log": passage(), "rules.toml": _RULES}.items():
        (files / name).write_bytes(text.encode())
    workspace = Workspace(folder.create(path), author="demo")
    _catch_up(workspace)
    if workspace.commit_number() < CORRECTED:  # Only once, so that what a user undid stays undone.
        workspace.ingest(files / "buoy.dat", BUOY, timezone="UTC-05:00")
        workspace.add_rules(files / "rules.toml")
        workspace.add_rules(_DESCRIPTIONS)
    if not (files / "river").exists():
        add_river(workspace, files / "river")
    if not (files / "grid.xml").exists():
        try:
            add_earthquake(workspace, files)
        except MissingExtraError as error:
            log.warning("the demo has no earthquake: %s", error)
    return workspace


def _catch_up(workspace: Workspace) -> None:
    """Stores what each instrument would have sent since its last reading."""
    now, arrived = time.time_ns(), []
    for each in INSTRUMENTS:
        source = Source.of_collector(each.name, URL, each.format, each.device)
        arrived.append(Arrived(source, *each.messages(each.last_reading_time(workspace), now)))
    run = LiveRun(engine_of(workspace), decodes=True)
    run.commit([part for part in arrived if part.messages])


def _buoy() -> str:
    random = np.random.default_rng(0)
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
