"""The sailing log that the NMEA benchmarks use, and Signal K's own parser as a peer."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

from bench.measure import Cost

BOAT = "vessels.urn:mrn:imo:mmsi:234567890"
PEERS = Path(__file__).with_name("peers")
PARSER = "@signalk/nmea0183-signalk"

_DATA = Path(os.environ.get("UPRIVER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def plaka() -> bytes:
    """116,000 lines from four hours of sailing."""
    path = _DATA / "marine" / "nmea0183" / "plaka.log.gz"
    if not path.is_file():
        raise SystemExit(f"{path} is missing; set UPRIVER_TEST_DATA to the folder of sample data")
    return gzip.decompress(path.read_bytes()).rstrip() + b"\r\n"


def node() -> str:
    if not (program := shutil.which("node")) or not (PEERS / "node_modules").is_dir():
        raise SystemExit("the peers need Node.js and npm; `make bench` then installs them")
    return program


def parser_cost(log: Path, repeats: int = 3) -> Cost:
    """Of parsing a file to deltas, which are neither stored nor sent."""
    command = [node(), PEERS / "parse.js", log]
    runs = [[*map(float, subprocess.check_output(command).split())] for _ in range(repeats)]
    return Cost(min(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs))
