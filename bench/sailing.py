"""The sailing log that the NMEA benchmarks use, and Signal K's own parser as a peer."""

import gzip
import subprocess
from pathlib import Path

from bench.measure import Cost
from bench.needs import DATA, PEERS

BOAT = "vessels.urn:mrn:imo:mmsi:234567890"
PARSER = "@signalk/nmea0183-signalk"


def plaka() -> bytes:
    """116,000 lines from four hours of sailing."""
    path = DATA / "marine" / "nmea0183" / "plaka.log.gz"
    return gzip.decompress(path.read_bytes()).rstrip() + b"\r\n"


def parser_cost(log: Path, repeats: int = 3) -> Cost:
    """Of parsing a file to deltas, which are neither stored nor sent."""
    command = ["node", PEERS / "parse.js", log]
    runs = [[*map(float, subprocess.check_output(command).split())] for _ in range(repeats)]
    return Cost(min(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs))
