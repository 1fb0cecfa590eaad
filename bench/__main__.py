"""`python -m bench [NAME...]` runs the benchmarks and prints their tables."""

import importlib
import os
import platform
import sys

NAMES = (
    "ingest",
    "checks",
    "append",
    "git_sync",
    "nmea",
    "influx",
    "hazards",
    "winddb",
    "databases",
    "live",
    "publishing",
    "pages",
    "cluster",
    "fleet",
)

print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    importlib.import_module(f"bench.{name}").main()
