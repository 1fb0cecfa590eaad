"""Writes `0.1.0/surface.json`: what release 0.1.0 offered its users.

Run it with that release (commit 8549a1c), as `make_0_1_0.py` is run. It reads the release's own
tables of formats and settings, so that the list is whole.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from helpers import UPRIVER
from releases import surface
from releases.answers import FIXTURES
from serving import Served

import upriver

SECRET = {"file": "secret"}
URLS = {
    "tcp": "tcp://127.0.0.1:10110",
    "udp": "udp://127.0.0.1:10110",
    "ftp": "ftp://127.0.0.1:2121",
    "ftps": "ftps://127.0.0.1:2121",
    "serial": "serial:///dev/ttyUSB0",
    "modbus+rtu": "modbus+rtu:///dev/ttyUSB0",
    "can": "can://can0",
    "upload": "upload://",
    "folder": "folder://incoming",
    "git+file": "git+file://lake.git",
    "sqlite": "sqlite:///a.db",
    "iceberg+sqlite": "iceberg+sqlite:///a.db",
}
PUBLISHER_URLS = {
    "git": [None],
    "iceberg": ["https://example.org", "postgresql://me@example.org/a"],
    "ird": ["https://example.org/api/"],
    "nng": ["tcp://127.0.0.1:6000"],
    "parquet": ["s3://bucket/a"],
    "postgresql": ["postgresql://me@example.org/a"],
    "relay": ["mqtts://example.org"],
    "winddb": ["www"],
}
# Values to try for each key. Any other key is tried with OTHERS.
SAMPLES = {
    **dict.fromkeys(("password", "token", "credential", "secret"), (SECRET,)),
    **dict.fromkeys(("access_key", "secret_key"), (SECRET,)),
    "format": ["relay", "ecowitt", "nmea0183", "sql", "modbus"],
    "groups": [[{"slave": 1, "function": 3, "address": 0, "count": 1, "interval": "1s"}]],
    "formats": [{"a": "modbus"}],
    "catch_up": ["nng+tcp://127.0.0.1:6001", "tcp://127.0.0.1:6001"],
    "passive_ports": [[50000, 50009]],
    "endpoint": ["https://example.org"],
    "table": ["a.b"],
    "allow_http": [True],
    "instance_role": [False],
    "warehouse": ["s3://bucket/a"],
    "parity": ["odd"],
    "data_bits": [8],
    "stop_bits": [2],
    "preset": ["rriv"],
    "deleted": ["withdraw"],
    "rule_tables": [["calibration"]],
    "sign_for": ["glue"],
    "messages": ["raw"],
    "layout": ["day"],
    "processed": ["b"],
    "device_column": ["b"],
    "channel_column": ["c"],
    "value_column": ["d"],
}
OTHERS = ["a", "10s", 4096, True, 2, ["a"]]


def entries(settings, start):
    """As few entries as hold all the keys that go with this start."""
    from pydantic import ValidationError

    def faults(keys):
        try:
            settings.model_validate(keys)
        except ValidationError as error:
            return error.errors()
        return []

    samples = {}
    for name, field in settings.model_fields.items():
        key = field.alias or name
        for value in SAMPLES.get(key, OTHERS) if key not in start else ():
            if not any(fault["loc"][:1] == (key,) for fault in faults(start | {key: value})):
                samples[key] = value
                break
    required = [fault["loc"][0] for fault in faults(start) if fault["type"] == "missing"]
    needed = [*required, *(k for k in ("table", "time_column", "device") if k in samples)]
    needed += ["cert_file"] * start.get("url", "").startswith("ftps")
    needed += ["allow_http"] * start.get("url", "").startswith("iceberg+http:")
    least = start | {key: samples[key] for key in needed}
    assert not faults(least), faults(least)
    pairs = {"access_key": "secret_key", "channel_column": "value_column", "password": "username"}
    found = [least]
    for key in samples:
        added = {k: samples[k] for k in (key, pairs.get(key)) if k in samples}
        if any(key in entry for entry in found):
            continue
        if not faults(found[0] | added):
            found[0] = found[0] | added
        elif not faults(least | added):
            found.append(least | added)
    return found


def settings():
    from upriver.collect.transports import TRANSPORTS
    from upriver.model.keys import keys_of
    from upriver.publish.destinations import DESTINATIONS

    starts = []
    for scheme, kind in TRANSPORTS.items():
        path = (
            "/a" if "sql" in scheme or scheme in ("mariadb", "postgres") or "git" in scheme else ""
        )
        port = ":6000" if scheme == "nng+tcp" else ""
        url = URLS.get(scheme, f"{scheme}://example.org{port}{path}")
        starts.append(("collect", kind.Settings, {"url": url}))
    for name, urls in PUBLISHER_URLS.items():
        for url in urls:
            start = {"type": name} | ({"url": url} if url else {})
            starts.append(("publish", DESTINATIONS[name].Settings, start))
    found, unused = {"collect": [], "publish": []}, {}
    for table, kind, start in starts:
        found[table] += (made := entries(kind, start))
        unused.setdefault(kind, set(keys_of(kind))).difference_update(*made)
    print("Keys that take no value:", {k.__name__: keys for k, keys in unused.items() if keys})
    return found


def main():
    from upriver.decode.formats import FORMATS
    from upriver.model.expressions import FUNCTIONS

    assert upriver.__version__ == "0.1.0"

    def help_of(*words):
        return subprocess.check_output([*UPRIVER, *words, "--help"], text=True)

    with tempfile.TemporaryDirectory() as folder, upriver.init(folder) as workspace:
        served = Served(folder, [], Path(folder, "log"))
        try:
            api = surface.grouped(surface.api(served.url))
        finally:
            served.stop()
        found = {
            "commands": surface.grouped(surface.commands(help_of)),
            "python": surface.grouped(surface.python_names(workspace)),
            "api": api,
            **settings(),
            "formats": {"": [*FORMATS]},
            "functions": {"": [*FUNCTIONS]},
        }
    parts = []
    for name, part in found.items():  # One line for each entry
        lines = [json.dumps(e) for e in part] if isinstance(part, list) else [json.dumps({k: v})[1:-1] for k, v in part.items()]  # fmt: skip
        opening, closing = "[]" if isinstance(part, list) else "{}"
        parts.append(f'"{name}": {opening}\n  ' + ",\n  ".join(lines) + f"\n{closing}")
    (FIXTURES / "surface.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
