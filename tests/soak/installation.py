"""A gateway with every part running, all that it talks to, and what must hold at the end."""

import json
import subprocess
import time
from contextlib import closing
from random import Random
from typing import NamedTuple

import polars as pl
import pytest
from alerting import Receiver
from features.hazards.made import grid_xml
from feeds import rows
from helpers import UPRIVER, at
from helpers import table as csv_table
from publishing import Archive, Iceberg, Postgres, queried
from servers import free_port
from soak.faults import Cluster, Gateway
from soak.senders import Logger, Reviewer, Station, Tank, Technician
from standins import Ird

import upriver

SETTINGS = """
[collect.logger]
url = "ftp://127.0.0.1:{ftp}"
device = "buoy"
username = "logger"
password = {{ env = "SOAK_PASSWORD" }}
[collect.grids]
url = "folder://{folder}/grids"
device = "quakes"
settle = "100ms"
[publish.git]
type = "git"
device = "buoy"
lake = "l"
site = "s"
series = "w"
raw = "{folder}/git/raw"
processed = "{folder}/git/processed"
max_size = 60000
every = "{pace.publish}"
[publish.wind]
type = "winddb"
url = "{folder}/wind"
age = "3650d"
every = "{pace.publish}"
[publish.ird]
type = "ird"
url = "{ird.api}"
username = "{ird.username}"
password = {{ env = "IRD_PASSWORD" }}
folder = "{folder}/ird"
every = "{pace.publish}"
[publish.shore]
type = "relay"
url = "{broker.url}"
topic = "soak"
vessel = "gateway"
interval = "200ms"
[publish.bus]
type = "nng"
messages = "raw"
url = "tcp://127.0.0.1:{bus}"
catch_up = "tcp://127.0.0.1:{catch_up}"
[alert.ops]
url = "{hook.url}"
after = "{pace.alert}"
[threshold.overflow]
device = "tank"
channel = "*"
above = 50
clear_after = "0s"
"""
SUBSCRIBER = """
[collect.bus]
url = "nng+tcp://127.0.0.1:{bus}"
catch_up = "nng+tcp://127.0.0.1:{catch_up}"
format = "lineprotocol"
device = "bus"
"""
RULES = [
    {"kind": "device", "device": "buoy", "timezone": "UTC"},
    {"kind": "channel", "channel": "windSpeed", "unit": "m/s"},
    {"kind": "deployment", "site": "lake", "device": "buoy", "from": at(0), "channels": {"x": "t"}},
]


class Pace(NamedTuple):
    """How often the service does each thing, and for how many seconds the test waits for it."""

    publish: str
    alert: str
    backup: str
    run: str
    patience: int


class Installation:
    """Nothing is sent, and the gateway does not run, until `start`."""

    def __init__(self, stack, folder, disk, postgres, s3, broker, serve, monkeypatch):
        self.folder, self.disk, self.s3, self.broker = folder, disk, s3, broker
        self.path, self._stack, self._serve = disk.folder / "gateway", stack, serve
        self._ports = {name: free_port() for name in ("http", "ftp", "bus", "catch_up")}
        self.tables = {
            "database": Postgres(postgres),
            "archive": Archive(folder / "archive", s3),
            "iceberg": Iceberg(folder / "iceberg"),
        }
        self.ird, self.hook = stack.enter_context(Ird()), stack.enter_context(closing(Receiver()))
        monkeypatch.setenv("IRD_PASSWORD", self.ird.password)
        monkeypatch.setenv("SOAK_PASSWORD", "soak")
        (folder / "grids").mkdir()
        for name in ("raw", "processed"):
            subprocess.run(["git", "init", "-q", "--bare", folder / "git" / name], check=True)
        with upriver.init(self.path) as workspace:
            workspace.add_rules(RULES)
            # However short the campaign, this is large enough to be due in storage.
            chance, self._bulky = Random(0), folder / "bulky.csv"
            self._bulky.write_text(csv_table([f"x{chance.randbytes(500).hex()}" for _ in range(400)]))  # fmt: skip
            [self._bulky_report] = workspace.ingest(self._bulky, "bulky").files
        self._shore = stack.enter_context(upriver.init(folder / "shore"))
        self._subscriber = stack.enter_context(upriver.init(folder / "bus"))
        self.cluster = stack.enter_context(closing(Cluster(folder)))
        self.gateway = Gateway(self.path, folder)
        stack.callback(self.gateway.kill)

    def make_senders(self, seed):
        http = self._ports["http"]
        self.station, self.logger = Station(http, seed), Logger(self._ports["ftp"], seed)
        self.technician, self.reviewer = Technician(http, seed), Reviewer(http, seed, self.path)
        self.tank = Tank(http, seed, self.hook)
        self.senders = [self.station, self.logger, self.technician, self.reviewer, self.tank]

    def start(self, pace, *, on_cluster):
        self._pace = pace
        self.configure(on_cluster=on_cluster)
        relay = f'[collect.fleet]\nurl = "relay+{self.broker.url}"\ntopic = "soak"\n'
        self.shore_service = self._serve(self._shore, relay)
        self._serve(self._subscriber, SUBSCRIBER.format(**self._ports))
        for sender in self.senders:
            self._stack.callback(sender.close)
            sender.start()
        self.gateway.start()

    def configure(self, *, on_cluster):
        """From its next start, the service computes values in runs on the cluster, or at each tick."""
        pace, s3 = self._pace, self.s3
        text = f"[serve]\nport = {self._ports['http']}\n"
        if on_cluster:
            text += f'cluster = "{self.cluster.address}"\nprocess_every = "{pace.run}"\n'
        places = {"folder": self.folder, "ird": self.ird, "broker": self.broker, "hook": self.hook}
        text += SETTINGS.format(pace=pace, **places, **self._ports)
        text += "".join(table.toml(name, every=pace.publish) for name, table in self.tables.items())
        text += f'[backup.office]\nevery = "{pace.backup}"\nkeep = 3\n{s3.toml("backups")}'
        (written := self.path / "next.toml").write_text(f"{text}[storage]\n{s3.toml('storage')}")
        written.replace(self.path / "upriver.toml")

    def quake(self, number):
        grid = grid_xml([[7, 6], [6, 5]], id=f"q{number}", time=f"2020-01-02T03:{number % 60:02}:00WIB")  # fmt: skip
        (self.folder / f"grids/{number}.xml").write_bytes(grid)

    def eventually(self, condition, what):
        deadline = time.monotonic() + self._pace.patience
        while not condition():
            assert not (failures := [s.failure for s in self.senders if s.failure]), failures
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            self.gateway.revive()
            time.sleep(0.2)

    def advances(self, sender):
        had = sender.acknowledged
        self.eventually(lambda: sender.acknowledged > had, type(sender).__name__)

    def finish(self):
        """Lets each sender end what it has begun. So every alert that is owed has arrived."""
        for sender in self.senders:
            sender.finishing.set()
        for sender in self.senders:
            self.eventually(lambda s=sender: not s.is_alive(), f"{type(sender).__name__} to end")
            assert not sender.failure, sender.failure
        with upriver.open(self.path) as workspace:
            self._assert_stored(workspace)
            self._assert_streamed(workspace)
            self.gateway.process.terminate()
            assert self.gateway.process.wait(120) == 0
            self._assert_published(workspace)
            assert workspace.backups()["office"] and not workspace.verify_backups().problems
            workspace.compact()
            assert (problems := workspace.verify(rebuild=True).problems) == [], problems
            assert workspace.status().storage.moved_bytes >= 400 * 500
            assert workspace.raw(self._bulky_report.record) == self._bulky.read_bytes()
            self.reviewer.assert_unchanged(workspace, range(self.reviewer.acknowledged))
            held = workspace.held()
            assert held
            print("Acknowledged:", {type(s).__name__: s.acknowledged for s in self.senders})
            print(f"Approvals that hold changes back: {len(held)}")
            print(f"Alerts that came again: {self.tank.repeats}")
            print(f"Scheduled backups: {workspace.backups()['office'][-1].number}")
        assert "Traceback" not in self.gateway.log.read_text(), self.gateway.log

    def _assert_stored(self, workspace):
        counts = self.station.acknowledged, self.logger.acknowledged
        last = [("mast", "windSpeed"), ("buoy", "RECORD")]
        for series, count in zip(last, counts, strict=True):  # A scheduled run may be to come.
            self.eventually(lambda s=series, n=count: len(workspace.query(*s)) >= n, "a run")
        assert_holds(workspace, *counts, exactly=True)
        rules = workspace.rules(history=True).filter(pl.col("kind") != "approval")
        reasons = rules["reason"].drop_nulls().to_list()
        assert reasons == [*map(str, range(self.technician.acknowledged))], reasons
        assert len(workspace.approvals()) == self.reviewer.acknowledged > 0

    def _assert_streamed(self, workspace):
        quakes = len([*(self.folder / "grids").iterdir()])
        self.eventually(lambda: len(self.ird.events) == quakes, "IRD")
        for device in ("mast", "buoy"):
            self.eventually(lambda d=device: rows(self._shore, d) == rows(workspace, d), "the shore")  # fmt: skip
        numbers = [*range(self.station.acknowledged)]
        self.eventually(lambda: [row[2] for row in rows(self._subscriber, "mast")] == numbers, "NNG")  # fmt: skip

    def _assert_published(self, workspace):
        for name in (*self.tables, "git", "wind"):
            subprocess.run([*UPRIVER, "-C", self.path, "publish", name], check=True)
        expected = queried(workspace, devices=["bulky", "buoy", "lake", "mast", "tank"])
        for name, table in self.tables.items():
            assert table.rows() == expected, name
        assert_git_has(workspace, self.folder)
        [latest] = (self.folder / "wind").glob("mast/*/avg/samples.json")
        usable = workspace.query("mast")["value"].drop_nulls()
        assert len(json.loads(latest.read_text())["samples"]) == len(usable)


def assert_holds(workspace, written, logged, *, exactly):
    for device, channel, count in (("mast", "windSpeed", written), ("buoy", "RECORD", logged)):
        if count:
            found = workspace.query(device, channel, level="decoded")["value"].to_list()
            assert (found if exactly else found[:count]) == [*range(count)]
    assert not any(device.conflicts for device in workspace.status().devices)


def assert_git_has(workspace, folder):
    for name in ("raw", "processed"):
        clone = ["git", "clone", "-q", "-b", "l-s-data", folder / "git" / name, folder / name]
        subprocess.run(clone, check=True)
    raw = b"".join(file.read_bytes() for file in (folder / "raw").glob("*.csv"))
    expected = workspace.query("buoy", wide=True)
    assert {int(line.split(b",")[1]) for line in raw.splitlines() if line.startswith(b'"2')} == set(expected["RECORD"])  # fmt: skip
    floats = {"x": pl.Float64}
    files = (folder / "processed").glob("*.csv")
    published = pl.concat(pl.read_csv(file, schema_overrides=floats) for file in files).sort("time")
    assert published["RECORD"].to_list() == expected["RECORD"].to_list()
    assert published["x"].to_list() == pytest.approx(expected["x"].to_list())
