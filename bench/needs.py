"""What the benchmarks need beyond the Python packages that `make bench` installs."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("UPRIVER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEERS = Path(__file__).with_name("peers")


class Need(NamedTuple):
    what: str
    is_met: Callable[[], object]


_SAMPLES = Need("the sample data (set UPRIVER_TEST_DATA to its folder)", DATA.is_dir)
_NODE = Need(
    "Node.js and npm, with which `make bench` installs the peers",
    lambda: shutil.which("node") and (PEERS / "node_modules").is_dir(),
)
_POSTGRES = Need(
    "PostgreSQL (apt install postgresql)",
    lambda: shutil.which("initdb") or any(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
)
_GIT = Need("Git (apt install git)", lambda: shutil.which("git"))
_INFLUX = Need("InfluxDB 1.6 (apt install influxdb)", lambda: shutil.which("influxd"))

NEEDS = {
    "nmea": [_SAMPLES, _NODE],
    "live": [_SAMPLES, _NODE],
    "hazards": [_SAMPLES],
    "space": [_SAMPLES],
    "suggest": [_SAMPLES],
    "growth": [_SAMPLES, _GIT],
    "git_sync": [_GIT],
    "databases": [_POSTGRES],
    "publishing": [_POSTGRES],
    "influx": [_INFLUX],
}
