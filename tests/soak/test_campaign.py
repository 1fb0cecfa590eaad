"""Everything at once, under faults. `make soak` is the long form; SOAK_SEED chooses another."""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from random import Random

import polars as pl
import pytest
from engine.repair.harming import blobs_of, harm
from features.hazards.made import grid_xml
from feeds import rows
from helpers import UPRIVER
from helpers import table as csv_table
from publishing import Archive, Iceberg, Postgres, queried
from servers import free_port
from soak.faults import ROOM, Gateway, full, moved_away, refusing, stopped
from soak.senders import Logger, Station, Technician
from standins import Ird

import upriver

KILLS, SEED = int(os.environ.get("SOAK_KILLS", 5)), int(os.environ.get("SOAK_SEED", 0))

SETTINGS = """
[serve]
port = {http}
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
every = "1s"
[publish.wind]
type = "winddb"
url = "{folder}/wind"
age = "3650d"
every = "1s"
[publish.ird]
type = "ird"
url = "{ird.api}"
username = "{ird.username}"
password = {{ env = "IRD_PASSWORD" }}
folder = "{folder}/ird"
every = "1s"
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
"""
SUBSCRIBER = """
[collect.bus]
url = "nng+tcp://127.0.0.1:{bus}"
catch_up = "nng+tcp://127.0.0.1:{catch_up}"
format = "lineprotocol"
device = "bus"
"""


def eventually(condition, what):
    deadline = time.monotonic() + 180 + KILLS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


@pytest.fixture
def receivers(tmp_path):
    with upriver.init(tmp_path / "shore") as shore, upriver.init(tmp_path / "bus") as subscriber:
        yield shore, subscriber


def test_nothing_acknowledged_is_lost_or_doubled(
    tmp_path, small_disk, postgres, s3, broker, receivers, serve, monkeypatch
):
    random, (shore, subscriber) = Random(SEED), receivers
    ports = {name: free_port() for name in ("http", "ftp", "bus", "catch_up")}
    tables = {
        "database": Postgres(postgres),
        "archive": Archive(tmp_path / "archive", s3),
        "iceberg": Iceberg(tmp_path / "iceberg"),
    }
    station, logger = Station(ports["http"], SEED), Logger(ports["ftp"], SEED)
    senders = [station, logger, technician := Technician(ports["http"], SEED)]
    small_disk.resize(ROOM)
    (tmp_path / "grids").mkdir()
    for name in ("raw", "processed"):
        subprocess.run(["git", "init", "-q", "--bare", tmp_path / "git" / name], check=True)

    with ExitStack() as stack:
        ird = stack.enter_context(Ird())
        monkeypatch.setenv("IRD_PASSWORD", ird.password)
        monkeypatch.setenv("SOAK_PASSWORD", "soak")
        with upriver.init(small_disk.folder / "gateway") as workspace:
            workspace.add_rules({"kind": "device", "device": "buoy", "timezone": "UTC"})
            workspace.add_rules({"kind": "channel", "channel": "windSpeed", "unit": "m/s"})
            # However short the campaign, this is large enough to be due in storage.
            notes = [f"x{random.randbytes(500).hex()}" for _ in range(400)]
            (bulky := tmp_path / "bulky.csv").write_text(csv_table(notes))
            [report] = workspace.ingest(bulky, "bulky").files
        settings = SETTINGS.format(folder=tmp_path, ird=ird, broker=broker, **ports)
        settings += "".join(table.toml(name, every="1s") for name, table in tables.items())
        (workspace.path / "upriver.toml").write_text(f"{settings}[storage]\n{s3.toml('storage')}")
        serve(shore, f'[collect.fleet]\nurl = "relay+{broker.url}"\ntopic = "soak"\n')
        serve(subscriber, SUBSCRIBER.format(**ports))
        gateway = Gateway(workspace, tmp_path)
        stack.callback(gateway.kill)
        for sender in senders:
            stack.callback(sender.http.close)
            stack.callback(sender.finishing.set)
            sender.start()

        def advances(sender):
            had = sender.acknowledged
            eventually(
                lambda: gateway.revive() or sender.acknowledged > had or sender.failure,
                type(sender).__name__,
            )
            assert not sender.failure

        outages = [
            lambda: full(small_disk),
            tables["database"].down,
            s3.down,
            lambda: moved_away(tmp_path / "git"),
            lambda: stopped(broker),
            lambda: refusing(ird),
            lambda: full(small_disk),
        ]
        backups, repairs = [], []
        gateway.start()
        for kill in range(KILLS):
            # Most kills come in the thick of work; some while it starts and recovers.
            if kill % 8 != 6:
                advances(senders[kill % 3])
            if kill % 10 == 0:
                (tmp_path / f"grids/{kill}.xml").write_bytes(grid_xml([[7, 6], [6, 5]], id=f"q{kill}", time=f"2020-01-02T03:{kill // 10 % 60:02}:00WIB"))  # fmt: skip
            before = station.acknowledged, logger.acknowledged
            backup = tmp_path / f"backup{kill}"
            job = gateway.launch(*(["compact"] if kill % 2 else ["backup", backup]))
            # The outage ends while the service is dead, or under the old one, or under the new.
            ends_under = random.choice([None, None, "old", "new"])
            with outages[kill % len(outages)]():
                if kill % 3 == 1:
                    gateway.step_clock(-random.choice([5, 3600, 86400]))
                time.sleep(random.uniform(0.2, 2))
                if ends_under != "old":
                    gateway.crash()
                if ends_under == "new":
                    gateway.start()
                    time.sleep(random.uniform(0.2, 2))
            if ends_under == "old":
                advances(station)
                gateway.crash()
            if random.random() < 0.4:
                job.kill()
            if job.wait() == 0 and backup.exists():
                backups.append((backup, *before))
            if ends_under == "new":
                gateway.revive()
                continue
            is_harmed = kill % 6 == 3 and harm_a_chunk(workspace.path, random)
            gateway.start()
            if is_harmed:
                if kill % 12 == 9:
                    job = gateway.launch("verify", "--repair")
                    time.sleep(random.uniform(1, 5))
                    job.kill()
                    job.wait()
                with upriver.open(workspace.path) as mender:
                    repairs += (result := mender.verify(repair=True)).repairs
                    assert result.problems == []

        for sender in senders:
            advances(sender)
            sender.finishing.set()
            sender.join()
            assert not sender.failure
        workspace = stack.enter_context(upriver.open(workspace.path))
        assert_holds(workspace, station.acknowledged, logger.acknowledged, exactly=True)
        reasons = workspace.rules(history=True)["reason"].drop_nulls().to_list()
        assert reasons == [*map(str, range(technician.acknowledged))]

        quakes = len([*(tmp_path / "grids").iterdir()])
        eventually(lambda: len(ird.events) == quakes, "IRD")
        for device in ("mast", "buoy"):
            eventually(lambda d=device: rows(shore, d) == rows(workspace, d), "the shore")
        numbers = [*range(station.acknowledged)]
        eventually(lambda: [row[2] for row in rows(subscriber, "mast")] == numbers, "NNG")
        gateway.process.terminate()
        assert gateway.process.wait(120) == 0
        for name in (*tables, "git", "wind"):
            subprocess.run([*UPRIVER, "-C", workspace.path, "publish", name], check=True)
        for name, table in tables.items():
            assert table.rows() == queried(workspace), name
        assert_git_has(workspace, tmp_path)
        [latest] = (tmp_path / "wind").glob("mast/*/avg/samples.json")
        usable = workspace.query("mast")["value"].drop_nulls()
        assert len(json.loads(latest.read_text())["samples"]) == len(usable)
        workspace.compact()
        assert workspace.verify(rebuild=True).problems == []
        assert workspace.status().storage.moved_bytes >= 400 * 500
        assert workspace.raw(report.record) == bulky.read_bytes()

    assert "Traceback" not in gateway.log.read_text()
    for backup, *acknowledged in backups[:: max(len(backups) // 5, 1)]:
        with upriver.open(backup) as copy:
            assert copy.verify().problems == []
            assert_holds(copy, *acknowledged, exactly=False)
    exact = sum("byte for byte" in repair for repair in repairs)
    print(f"{KILLS} kills, {len(backups)} backups, {len(repairs)} repairs ({exact} exact)")
    print("Acknowledged:", {type(sender).__name__: sender.acknowledged for sender in senders})


def harm_a_chunk(folder, random):
    with upriver.open(folder) as workspace:
        if chunks := [blob for blob in blobs_of(workspace) if not blob.object]:
            harm(workspace, random.choice(chunks), random)
    return bool(chunks)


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
