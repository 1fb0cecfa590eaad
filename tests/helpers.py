import json
import os
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import pytest

from upriver.api.ingest.ingesting import ingest
from upriver.cli import main
from upriver.workspace import engine_of

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("UPRIVER_TEST_DATA", ROOT.parent / "shared" / "data"))
UPRIVER = [sys.executable, "-m", "upriver"]
START = datetime(2024, 1, 1)

TOA5_HEADER = (
    '"TOA5","Station","CR6","1234","CR6.Std.10","CPU:lake.CR6","1","Table"\r\n'
    '"TIMESTAMP","RECORD","temp","level"\r\n'
    '"TS","RN","degC","m"\r\n'
    '"","","Smp","Avg"\r\n'
)


def at(minute):
    return f"{START + timedelta(minutes=minute):%Y-%m-%dT%H:%M:%S}Z"


def table(values, name="x"):
    """CSV with a row a minute, from a list or from {minute: value}. None is a missing value."""
    pairs = values.items() if isinstance(values, dict) else enumerate(values)
    return f"time,{name}\n" + "".join(f"{at(m)},{'NAN' if v is None else v}\n" for m, v in pairs)


def toa5_rows(first, stop):
    return "".join(
        f'"{START + timedelta(minutes=n)}",{n},{10 + n % 977 / 1000:.3f},{1 + n % 89 / 100:.2f}\r\n'
        for n in range(first, stop)
    )


def column(workspace, device, channel, name="value", **options):
    return workspace.query(device, channel, **options)[name].to_list()


def store_of(workspace):
    """For tests of the store itself, and for those that must damage it."""
    return engine_of(workspace)._store


def ingest_via(workspace, path, device, via, **options):
    """Ingests a file as a collector or an upload does."""
    return ingest(engine_of(workspace), path, device, options, via={path: via})


def moments(frame):
    return [f"{time:%Y-%m-%d %H:%M:%S}" for time in frame["time"]]


class Result(NamedTuple):
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.out)


class Cli:
    """Runs the real entry point in this process."""

    def __init__(self, folder, monkeypatch, capture):
        self.folder, self.monkeypatch, self.capture = folder, monkeypatch, capture

    def __call__(self, *words, code=0):
        self.monkeypatch.setattr(sys, "argv", ["upriver", "-C", *map(str, (self.folder, *words))])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self.capture.readouterr()
        result = Result(stop.value.code or 0, out, err.decode())
        assert result.code == code, result
        assert "fault in Upriver" not in result.err
        return result
