"""Writes the workspaces in `0.1.0/`, with the other systems' state and what the release answered.

Run it with release 0.1.0 itself (commit 8549a1c) and the tests of the commit that added this file,
from `tests/`:

    PYTHONPATH=RELEASE/src python -m releases.make_0_1_0 [NAME...]

A fixture that exists is never written again. To hold more, add another.
"""

import io
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import openpyxl
import polars as pl
import shapely
from buckets import ACCESS_KEY, REGION, SECRET_KEY, S3Server
from databases import PASSWORD, PASSWORD_VARIABLE, FreshDatabase, Postgres, running
from features.hazards.made import collection, flood_reply, geotiff, grid_xml
from helpers import UPRIVER, at, table
from releases import corrections, logger_files, peers
from releases.answers import FIXTURES, ask, devices, present_values
from releases.carrying_on import grow_files, grow_pond, release_again
from releases.logger_files import checked, fix, uplink
from releases.peers import BOAT, DEPTH, SECRET, git, logger_file, post, sql
from servers import Broker, free_port, wait_for
from serving import Served, connect, values
from standins import Ird, StandIn

import upriver

# Records hold their files' paths, so the folder's name says nothing of the machine.
ROOT = Path("/tmp/upriver-fixture")
ENVIRONMENT = {
    "UPRIVER_AUTHOR": "fixture",
    "TEST_S3_ACCESS_KEY": ACCESS_KEY,
    "TEST_S3_SECRET_KEY": SECRET_KEY,
    PASSWORD_VARIABLE: PASSWORD,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_TEMPLATE_DIR": "",
}
S3_KEYS = f"""region = "{REGION}"
access_key = {{ env = "TEST_S3_ACCESS_KEY" }}
secret_key = {{ env = "TEST_S3_SECRET_KEY" }}"""
DESCRIPTION = """id = "edi.7.1"
device = "pond"
title = "Invented readings of a pond"
abstract = "One reading a minute."
methods = "Made up."
license = "CC0-1.0"
codes = { 1 = "Maintenance", 5 = "Fouled" }
creator = [{ organization = "Pond group" }]
"""


def create(name="workspace", settings=""):
    workspace = upriver.init(ROOT / name)
    (workspace.path / "upriver.toml").write_text(settings)
    return workspace


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def ingest(workspace, content, device, name=None, **options):
    path = write(ROOT / "inputs" / (name or device), content)
    return workspace.ingest(path, device, **options)


def command(workspace, *words, code=0):
    done = subprocess.run([*UPRIVER, "-C", workspace.path, *words], capture_output=True, text=True)
    assert done.returncode == code, done


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def serving(workspace, *words):
    with scratch() as folder:
        served = Served(workspace.path, words, folder / "log")
        try:
            yield served
            if served.process.poll() is None:
                served.stop()
        finally:
            served.kill()


@contextmanager
def a_copy(workspace):
    """For learning what the release itself does next."""
    with scratch() as folder:
        workspace.backup(folder / "copy")
        with upriver.open(folder / "copy") as copy:
            yield copy


def questions(workspace):
    """Each device at the commits that changed it (the first and last few), and the whole history."""
    calls, head = [], workspace.commit_number()
    for device in devices(workspace):
        for options in ({"level": "decoded"}, {"tests": True}, {"flags": "site"}):
            changes = []
            for commit in range(1, head + 1):
                call = ask(workspace, "query", device, as_of=commit, **options)
                if not changes or changes[-1]["answer"] != call["answer"]:
                    changes.append(call)
            has_rows = [c for c in changes if c["answer"] != "refused" and c["answer"]["time"]]
            calls += has_rows[:3] + has_rows[3:-3:50] + has_rows[3:][-3:]
    calls += present_values(workspace)
    calls += [ask(workspace, "series"), ask(workspace, "rules", history=True)]
    calls += [ask(workspace, "commit_number"), ask(workspace, "tokens")]
    for entry in workspace.log():
        call = ask(workspace, "commit", entry["commit"])
        del call["answer"]["summary"]  # Its wording may improve.
        calls += [call, *(ask(workspace, "raw", each["record"]) for each in entry["records"])]
    return calls


def traces(workspace, device):
    channels = workspace.series(device).select("channel", "first", "last").rows()
    times = [(channel, time.isoformat()) for channel, *ends in channels for time in ends]
    return [ask(workspace, "trace", device, *each) for each in times]


def _whole_files():
    """Those that only a library can write."""
    frame = pl.DataFrame({"time": [at(0), at(1)], "x": [1.5, 2.5]})
    frame.write_parquet(parquet := io.BytesIO())
    book = openpyxl.Workbook()
    for row in (frame.columns, *frame.rows()):
        book.active.append(row)
    book.save(sheet := io.BytesIO())
    with closing(sqlite3.connect(":memory:")) as archive:
        archive.executescript(
            "CREATE TABLE archive (dateTime INTEGER PRIMARY KEY, usUnits INTEGER, interval INTEGER, outTemp REAL);"
            "INSERT INTO archive VALUES (1714564800, 1, 5, 70), (1714565100, 16, 5, 20)"
        )
        return {
            "parquet": parquet.getvalue(),
            "xlsx": sheet.getvalue(),
            "weewx": archive.serialize(),
        }


def make_files():
    """Every format of file: whole, in mid-stream, or waiting for an answer."""
    with create() as workspace:
        workspace.add_rules(logger_files.MAPS)
        for device, content in (logger_files.DOCUMENTS | _whole_files()).items():
            ingest(workspace, content, device, timezone="UTC")
        for number, (device, file) in enumerate(logger_files.GROWING.items()):
            ingest(workspace, file.beginning, device, **file.options or {})
            if number == 8:
                workspace.compact()  # Some readings are in chunks, and the later ones in the tail.
        for device, (content, _) in logger_files.QUESTIONS.items():
            options = logger_files.NEW_YORK if device == "skipped_hour" else {}
            with suppress(upriver.InputError):
                ingest(workspace, content, device, **options)
        assert len(workspace.status().undecoded) == len(logger_files.QUESTIONS)
        calls = questions(workspace)
        for device in ("toa5", "tob1", "nmea0183", "nmea2000", "xlsx", "weewx"):
            calls += traces(workspace, device)
        with a_copy(workspace) as copy, scratch() as folder:
            readings = {name: report.readings for name, report in grow_files(copy, folder).items()}
            return {"workspace": calls, "grown": present_values(copy), "readings": readings}


def make_corrections():
    """Every kind of rule and reason, each importer's log, undone work, and a data package."""
    with create() as workspace:
        ingest(workspace, corrections.pond(11), "pond")
        ingest(workspace, "time,x\n2024-01-01 00:00,1\n2024-01-01 00:01,2\n", "air", timezone="UTC")
        workspace.add_rules(corrections.RULES)
        [slip] = workspace.add_rules({"kind": "mask", "device": "pond", "channel": "cut"}).added
        workspace.revoke(slip, reason="a slip")
        workspace.compact()
        cutoff = {"kind": "low_cutoff", "device": "pond", "channel": "lon", "cutoff": 12}
        workspace.add_rules(cutoff | {"id": workspace.add_rules(cutoff).added[0], "cutoff": 1})
        ingest(workspace, table([1, 2, 3]), "disputed")
        ingest(workspace, table([1, 9, 3]), "disputed", "second")
        wrong = ingest(workspace, table([1, 2, 8]), "disputed", "third").files[0].record
        workspace.add_rules({"kind": "mask", "device": "disputed", "record": wrong})
        ingest(workspace, table([1, 2]), "undone")
        workspace.undo(ingest(workspace, table({5: 6}), "undone", "later").commit)
        for device, (log, _, options) in corrections.LOGS.items():
            rows = corrections.table_of(dict.fromkeys(("a", "rate"), corrections.RAMP), 12)
            ingest(workspace, rows, device)
            path = write(ROOT / "logs" / device, log)
            assert workspace.import_rules(path, device, timezone="UTC", **options).added
        write(workspace.path / "archive.toml", DESCRIPTION)
        workspace.archive()
        # What `archive upload --server production` leaves, which cannot be run here.
        upload = {"transaction": "create_1", "repeats": False, "doi": "doi:10.0311/7.1"}
        uploads = json.dumps({"https://pasta.lternet.edu/package": upload}, indent=2)
        write(workspace.path / "packages/edi.7.1/uploads.json", uploads)
        workspace.status()
        calls = questions(workspace) + traces(workspace, "pond") + traces(workspace, "disputed")
        calls.append(ask(workspace, "diff_rows", 2))
        with a_copy(workspace) as copy, scratch() as folder:
            shutil.copytree(workspace.path / "packages", copy.path / "packages")
            write(copy.path / "archive.toml", DESCRIPTION)
            computed = grow_pond(copy, folder)
            changes = release_again(copy)
            later = {"computed": computed, "grown": present_values(copy), "changes": changes}
        return {"workspace": calls, **later}


def make_large():
    """A file past the survey, with blobs as files; a copy with them in storage; lost history."""
    chance = random.Random(1)
    lines = (f"{1714564800 + n},{chance.getrandbits(52)}\n" for n in range(20_000))
    content = "epoch,x\n" + "".join(lines) + "1714600000,1"
    with create() as workspace, create("repaired") as repaired:
        ingest(workspace, content, "long")
        workspace.compact()
        assert all(any((workspace.path / "store" / kind).iterdir()) for kind in ("raw", "chunks"))
        workspace.backup(ROOT / "stored")
        with upriver.open(ROOT / "stored") as stored, closing(S3Server()) as s3:
            peers.fill_bucket(s3.endpoint, ROOT / "storage-0-1-0")
            keys = f'url = "s3://storage-0-1-0/store"\nendpoint = "{s3.endpoint}"\n{S3_KEYS}'
            write(stored.path / "upriver.toml", f"[storage]\n{keys}\n")
            command(stored, "run")
            peers.save_bucket(s3.endpoint, ROOT / "storage-0-1-0")
            shutil.rmtree(stored.path / "store/cache", ignore_errors=True)

        # A chunk that was decoded in a later commit than its file came in cannot be made again.
        ingest(repaired, table([1, 2, 3]), "gauge", run=False)
        repaired.run()
        repaired.add_rules({"kind": "clock", "device": "gauge", "offset": "1m"})
        repaired.compact()
    damage = "UPDATE blobs SET data = zeroblob(size) WHERE kind = 'decoded'"
    sql(ROOT / "repaired/store/upriver.db", damage)
    for name in ("workspace", "stored"):  # Free pages hold the readings a second time.
        sql(ROOT / name / "store/upriver.db", "VACUUM")
    with upriver.open(ROOT / "workspace") as workspace, upriver.open(ROOT / "repaired") as repaired:
        assert repaired.verify(repair=True).lost
        lost = ask(repaired, "query", "gauge", as_of=2)
        assert lost["answer"] == "refused"
        calls = questions(workspace)
        mended = [*questions(repaired), lost]
    return {"workspace": calls, "stored": calls, "repaired": mended, "s3": s3.endpoint}


def make_live():
    """Packed and recent ticks, a token, and the messages that waited when the service was killed."""
    ports = {name: free_port() for name in ("gps", "table")}
    settings = f"""[serve]
tick = "10ms"
require_tokens = true

[collect.gps]
url = "tcp://127.0.0.1:{ports["gps"]}"
listen = true
format = "nmea0183"
device = "{BOAT}"

[collect.table]
url = "tcp://127.0.0.1:{ports["table"]}"
listen = true
format = "csv"
device = "table"

[collect.garden]
url = "upload://"
format = "ecowitt"
device = "garden"
secret = {{ file = "secret" }}
"""
    with create(settings=settings) as workspace:
        write(workspace.path / "secret", SECRET)
        tokens = {scope: workspace.add_token(scope, scope) for scope in ("ingest", "read", "admin")}
        workspace.revoke_token("admin")
        spike = {"kind": "check", "test": "spike", "suspect_threshold": 5}
        workspace.add_rules(spike | {"device": "soil"})
        headers = {"Authorization": f"Bearer {tokens['ingest']}"}
        with serving(workspace) as served, connect(ports["gps"]) as gps:
            for n in range(300):
                line = f"soil x={n} {1714564800 + n}"
                post(served, "/write?db=farm&precision=s", content=line, headers=headers)
            post(served, "/ingest/chirpstack", json=uplink(1), headers=headers)
            form = {"PASSKEY": SECRET, "dateutc": "2024-05-01 12:00:00", "tempf": "70.5"}
            post(served, "/data/report/", data=form)
            with connect(ports["table"]) as feed:
                feed.sendall(table([1, 2]).encode())
            gps.sendall(fix(0) + checked("SDDPT,1,0"))
            wait_for(lambda: values(workspace, BOAT, DEPTH), "the depth")
            wait_for(lambda: values(workspace, "table", "x") == [1, 2], "the table")

            def waiting():
                return [*workspace.path.glob("store/waiting/*/" + "[0-9]" * 12)]

            with closing(sqlite3.connect(workspace.path / "store/upriver.db", 60)) as other:
                other.execute("BEGIN IMMEDIATE")
                gps.sendall(checked("GPTXT,for the tick that is held up"))
                wait_for(lambda: "waiting for another process" in served.messages, "the tick")
                for depth in (2, 3):
                    before = len(waiting())
                    gps.sendall(checked(f"SDDPT,{depth},0"))
                    wait_for(lambda: len(waiting()) > before, "a file")  # noqa: B023
                served.kill()
        calls = questions(workspace) + traces(workspace, "soil")
    with (
        scratch() as folder,
        upriver.open(shutil.copytree(ROOT / "workspace", folder / "w")) as copy,
    ):
        with serving(copy):
            pass
        assert values(copy, BOAT, DEPTH) == [1, 2, 3]
        recovered = present_values(copy)
    return {"workspace": calls, "tokens": tokens, "ports": ports, "recovered": recovered}


def make_relay():
    """A vessel, the shore that it relays to, and subscribers to its raw and mapped NNG messages."""
    ports = {name: free_port() for name in ("raw", "raw_pages", "mapped", "mapped_pages")}

    def nng(table, scheme, keys):
        return "".join(
            f'[{table}.{kind}]\nurl = "{scheme}://127.0.0.1:{ports[kind]}"\n'
            f'catch_up = "{scheme}://127.0.0.1:{ports[f"{kind}_pages"]}"\n{keys[kind]}\n\n'
            for kind in ("raw", "mapped")
        )

    with scratch() as folder:
        broker = Broker(folder)
        ports |= {"broker": broker.port, "gps": free_port()}
        published = {kind: f'type = "nng"\nmessages = "{kind}"' for kind in ("raw", "mapped")}
        collected = {"raw": 'format = "nmea0183"\ndevice = "raw"', "mapped": f'format = "signalk"\ndevice = "{BOAT}"'}  # fmt: skip
        on_board = f"""{nng("publish", "tcp", published)}[publish.shore]
type = "relay"
url = "{broker.url}"
topic = "release-0-1-0"
vessel = "ada"
device = "vessels.*"
channel = ["environment.*"]
raw = true
interval = "100ms"

[collect.gps]
url = "tcp://127.0.0.1:{ports["gps"]}"
listen = true
format = "nmea0183"
device = "{BOAT}"
"""
        on_shore = f'[collect.fleet]\nurl = "relay+{broker.url}"\ntopic = "release-0-1-0"\n'
        with (
            create("vessel", on_board) as vessel,
            create("shore", on_shore) as shore,
            create("subscriber", nng("collect", "nng+tcp", collected)) as subscriber,
        ):
            vessel.add_rules({"kind": "flag", "flag": 3, "channel": DEPTH, "where": "value == 2", "reason": "weed", "code": "5"})  # fmt: skip
            broker.start()
            try:
                with serving(vessel), connect(ports["gps"]) as gps:
                    with serving(shore), serving(subscriber):
                        for depth in (1, 2):
                            gps.sendall(checked(f"SDDPT,{depth},0"))
                            for place in ((shore, BOAT), (subscriber, BOAT), (subscriber, "raw")):
                                wait_for(lambda: depth in values(*place, DEPTH), place)  # noqa: B023
                    gps.sendall(checked("SDDPT,3,0"))  # Nobody is there to hear of it.
                    wait_for(lambda: 3 in values(vessel, BOAT, DEPTH), "the last depth")
            finally:
                broker.kill()
            calls = {each.path.name: questions(each) for each in (vessel, shore, subscriber)}
    return calls | {"ports": ports}


def make_collectors():
    """Each collector of files and tables, with the source that it follows."""
    with closing(S3Server()) as s3, StandIn() as site:
        ports = {"ftp": free_port()}
        settings = f"""[collect.drop]
url = "folder://incoming"
device = "drop"
format = "csv"
files = ["*.csv"]
settle = 0

[collect.logger]
url = "ftp://127.0.0.1:{ports["ftp"]}"
device = "logger"
username = "logger"
password = {{ file = "secret" }}

[collect.lake]
url = "git+file://../lake.git"
branch = "data"
device = "lake"
files = ["*.dat"]

[collect.mast]
url = "{site.url}/mast.csv"
device = "mast"

[collect.meters]
url = "sqlite:///meters.db"
preset = "rriv"

[collect.samples]
url = "sqlite:///meters.db"
table = "samples"
time_column = "at"
device_column = "well"
channel_column = "name"
value_column = "result"
deleted = "withdraw"

[collect.station]
url = "sqlite:///weewx.sdb"
preset = "weewx"
device = "station"

[collect.wells]
url = "iceberg+sqlite:///catalog.db"
table = "field.wells"
time_column = "at"
device = "wells"
endpoint = "{s3.endpoint}"
{S3_KEYS}
"""
        with create(settings=settings) as workspace, scratch() as clone:
            folder = workspace.path
            write(folder / "secret", SECRET)
            workspace.add_rules({"kind": "decode", "timezone": "UTC"})
            write(folder / "incoming/a.csv", table([1, 2]) + f"{at(2)},3")

            git(ROOT, "init", "--bare", "--initial-branch=data", "lake.git")
            git(clone, "clone", ROOT / "lake.git", ".")
            write(clone / "large.dat", "version https://git-lfs.github.com/spec/v1\n")
            write(clone / "lake.dat", logger_file(3))
            peers.push(clone, "Add data")
            command(workspace, "collect", "lake", code=1)  # It reports the file in LFS, once.

            site.status, site.body = 503, b"down"
            command(workspace, "collect", "mast", code=1)
            site.status, site.body = 200, table([1, 2]).encode()

            write(folder / "weewx.sdb", _whole_files()["weewx"])
            with closing(sqlite3.connect(folder / "meters.db")) as meters:
                meters.executescript("""
CREATE TABLE meter (id TEXT PRIMARY KEY, serial_number TEXT, rate REAL, measured_at TEXT);
INSERT INTO meter VALUES
    ('00000000-0000-4000-8000-000000000001', 'flow_1', 1, '2024-01-01 00:00:00'),
    ('00000000-0000-4000-8000-000000000002', 'flow_1', 2, '2024-01-01 00:01:00'),
    ('00000000-0000-4000-8000-000000000003', 'flow_1', 3, '2024-01-01 00:02:00');
CREATE TABLE calibration (id INTEGER PRIMARY KEY, serial_number TEXT, calibration_type TEXT, parameters TEXT, start_date TEXT, end_date TEXT);
INSERT INTO calibration VALUES (1, 'flow_1', 'linear', '{"m": 10, "b": 0}', '2024-01-01 00:00:00', NULL);
CREATE TABLE correction_control (serial_number TEXT, warmup_prelude_seconds INT, low_cutoff REAL);
INSERT INTO correction_control VALUES ('DEFAULT', 0, 1.5);
CREATE TABLE samples (at INTEGER, well TEXT, name TEXT, result REAL);
INSERT INTO samples VALUES (1714564800, 'well_1', 'ph', 7), (1714564860, 'well_1', 'ph', 8);
""")
            peers.fill_bucket(s3.endpoint, ROOT / "wells-0-1-0")
            with peers.iceberg_catalog(folder, s3.endpoint, "wells-0-1-0") as catalog:
                catalog.create_namespace("field")
                rows = peers.well_rows(0, 1)
                catalog.create_table("field.wells", rows.schema).append(rows)
            for name in ("drop", "mast", "meters", "samples", "station", "wells"):
                command(workspace, "collect", name)
            peers.save_bucket(s3.endpoint, ROOT / "wells-0-1-0")
            with serving(workspace, "--only", "logger", "--only", "store"):
                peers.append_by_ftp(ports["ftp"], "logger.dat", logger_file(3))
            return {"workspace": questions(workspace), "ports": ports, "s3": s3.endpoint, "site": site.url}  # fmt: skip


def dump(database):
    words = [database.server.programs / "pg_dump", "--inserts", "--no-owner", database.url]
    text = subprocess.check_output(words, env=os.environ | {"PGPASSWORD": PASSWORD}, text=True)
    write(ROOT / "database.sql", re.sub(r"(?m)^\\(un)?restrict .*\n", "", text))


def make_copies():
    """The publishers that keep a copy of the values, each one correction and one row behind."""
    with closing(S3Server()) as s3, running(Postgres) as server:
        database = FreshDatabase(server)
        selection = 'device = "b*"\nchannel = ["temp", "level"]'
        settings = f"""[publish.archive]
type = "parquet"
url = "archive"
layout = "month"
{selection}

[publish.database]
type = "postgresql"
{database.settings}gosk = true
{selection}

[publish.lake]
type = "iceberg"
url = "sqlite:///catalog.db"
warehouse = "s3://values-0-1-0/lake"
endpoint = "{s3.endpoint}"
{S3_KEYS}
{selection}

[publish.wind]
type = "winddb"
url = "www"
age = "36500d"
"""
        with create(settings=settings) as workspace:
            peers.fill_bucket(s3.endpoint, ROOT / "values-0-1-0")
            ingest(workspace, logger_file(5), "buoy", timezone="UTC")
            for device in ("mast", "roof"):
                ingest(workspace, table([90, 100], "wind_dir"), device)
            mask = {"kind": "mask", "device": "buoy", "channel": "temp", "reason": "on deck"}
            workspace.add_rules(mask | {"until": at(1)})
            for name in ("archive", "database", "lake", "wind"):
                command(workspace, "publish", name)
            workspace.add_rules(mask | {"from": at(1), "until": at(2)})
            ingest(workspace, logger_file(6), "buoy")
            peers.save_bucket(s3.endpoint, ROOT / "values-0-1-0")
            dump(database)
            return {"workspace": questions(workspace), "s3": s3.endpoint, "database": database.url}


def _stop_a_first_load(workspace, name, loading, method):
    """After its first part. A real part has millions of rows, so this reaches into the release."""
    from upriver.service.settings import Settings

    stopping, part = threading.Event(), getattr(loading.Loading, method)

    def last_part(*arguments):
        result = part(*arguments)
        stopping.set()
        return result

    with (
        patch("upriver.publish.copies.replacements.BATCH_ROWS", 1),
        patch.object(loading, "LOADED_AT_ONCE", 1),
        patch.object(loading.Loading, method, last_part),
    ):
        publisher = Settings(workspace.path).publishers[name]
        return publisher.take_turn(name, "fixture", stopping).count


def make_unfinished():
    """First loads that were stopped halfway, and files that are stored but not yet read."""
    from upriver.publish.iceberg import loading as iceberg
    from upriver.publish.postgres import loading as postgres

    with closing(S3Server()) as s3, running(Postgres) as server:
        database = FreshDatabase(server)
        settings = f"""[publish.database]
type = "postgresql"
{database.settings}
[publish.lake]
type = "iceberg"
url = "sqlite:///catalog.db"
warehouse = "s3://halfway-0-1-0/lake"
endpoint = "{s3.endpoint}"
{S3_KEYS}
"""
        with create(settings=settings) as workspace:
            peers.fill_bucket(s3.endpoint, ROOT / "halfway-0-1-0")
            for device in ("first", "second"):
                ingest(workspace, table([1, 2, 3]), device)
            sent = {
                "database": _stop_a_first_load(workspace, "database", postgres, "_load"),
                "lake": _stop_a_first_load(workspace, "lake", iceberg, "_step"),
            }
            assert all(0 < count < 6 for count in sent.values()), sent
            peers.save_bucket(s3.endpoint, ROOT / "halfway-0-1-0")
            dump(database)
            ingest(workspace, table([1, 2, 3, 4]), "first", run=False)
            ingest(workspace, logger_file(2), "buoy", timezone="UTC", run=False)
            ingest(workspace, grid_xml([[7, 7], [7, 5]]), "quakes", "grid.xml", run=False)
            return {"sent": sent, "s3": s3.endpoint, "database": database.url}


def make_git():
    """Raw and processed repositories with hand edits, a rotation, a retired file and an edit to take."""
    settings = """[publish.lake]
type = "git"
device = "buoy"
channel = ["temp", "level"]
files = ["*.dat"]
lake = "pond"
site = "platform"
series = "water"
raw = "../raw.git"
processed = "../processed.git"
carry_rows = 1
"""
    with create(settings=settings) as workspace, scratch() as clone:

        def grow(rows):
            ingest(workspace, logger_file(rows), "buoy", "buoy.dat", timezone="UTC")
            command(workspace, "publish", "lake")

        def edit(number, old, new):
            git(clone, "pull")
            peers.replace_in(clone / f"pond-water-processed_{number}.csv", old, new)
            peers.push(clone, f"Correct {old[:6]} by hand")

        for name in ("raw.git", "processed.git"):
            git(ROOT, "init", "--bare", name)
        workspace.add_rules({"kind": "mask", "device": "buoy", "channel": "temp", "until": at(1)})
        grow(4)
        git(clone, "clone", "--branch=pond-platform-data", ROOT / "processed.git", ".")
        edit(1, "10.001,", "11,")
        command(workspace, "publish", "lake")
        command(workspace, "git", "rotate", "lake")
        grow(8)
        command(workspace, "git", "retire", "lake", ROOT / "retired", "--keep", "1")
        edit(2, "10.005,", "55,")
        command(workspace, "publish", "lake")
        edit(2, "10.006,", "66,")
        return {"workspace": questions(workspace) + traces(workspace, "buoy")}


def make_hazards():
    """Events of each hazard with several versions, a refusal, and what InaSAFE Realtime was told."""
    with Ird() as ird, StandIn() as feed:
        ird.SHAKE_ID = ".+"  # The release sends any id.
        settings = f"""[collect.grids]
url = "folder://grids"
device = "quakes"
settle = 0

[collect.floods]
url = "{feed.url}/floods"
device = "jakarta"

[publish.ird]
type = "ird"
url = "{ird.api}"
username = "{ird.username}"
password = {{ file = "secret" }}
folder = "shared"
folder_in_ird = "/home/realtime"
"""
        with create(settings=settings) as workspace:
            folder = workspace.path
            write(folder / "secret", ird.password)
            square, town = shapely.box(99, -1, 103, 2), shapely.Point(100.2, 0.8)
            workspace.hazard_setup(
                population=write(folder / "people.tif", geotiff([[1000, 2000], [3000, 4000]], 99.5, 1.5)),
                places=write(folder / "towns.geojson", collection((town, {"name": "Kota"}))),
                areas=write(folder / "areas.geojson", collection((square, {"name": "Barat"}))),
                volcanoes=write(ROOT / "inputs/list.csv", "Name,Latitude,Longitude,TimeZone\nApi,0.5,100.5,Asia/Jakarta\n"),
            )  # fmt: skip
            write(folder / "grids/shakemaps/quake/grid.xml", grid_xml([[7, 7], [7, 5]]))
            with serving(workspace, "--only", "grids", "--only", "store"):
                wait_for(
                    lambda: any(e.displaced for e in workspace.hazard_events()), "the analysis"
                )
            informed = grid_xml([[8, 7], [7, 5]], id="quake2")
            ingest(workspace, informed, "quakes", "shakemaps-corrected/quake2/grid.xml")
            feed.body = flood_reply(2, 4)
            command(workspace, "collect", "floods")
            form = {
                "volcano_name": "Api",
                "alert_level": "siaga",
                "event_time": "2020-02-21 19:04:00",
            }
            workspace.add_ash(write(ROOT / "inputs/ash.tif", geotiff([[6, 1], [0.5, 0]], 99.5, 1.5)), form)  # fmt: skip
            workspace.undo(workspace.recalculate("quake").commit)
            with suppress(upriver.InputError):
                ingest(workspace, grid_xml([[6, 6], [6, 6]], id="cut", time="2021-01-01T00:00:00WIB")[:-30], "quakes", "cut/grid.xml")  # fmt: skip
            command(workspace, "publish", "ird", code=1)  # IRD has no form for the eruption yet.
            [ash] = [write for write in ird.writes if " ash/" in write]
            ird.events[ash.partition(" ")[2]] = {}
            command(workspace, "publish", "ird")
            calls = [
                *questions(workspace),
                ask(workspace, "hazard_events"),
                ask(workspace, "volcanoes"),
            ]
            for event in workspace.hazard_events():
                calls += [
                    ask(workspace, verb, event.event) for verb in ("hazard_event", "hazard_map")
                ]
                files = workspace.hazard_event(event.event).files
                calls += [ask(workspace, "hazard_file", event.event, file.name) for file in files]
            told = ird.events
            return {"workspace": calls, "ird": ird.url, "told": told}


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    assert upriver.__version__ == "0.1.0"
    os.environ.update(ENVIRONMENT)
    makers = {n.removeprefix("make_"): f for n, f in globals().items() if n.startswith("make_")}
    for name in sys.argv[1:] or makers:
        if (target := FIXTURES / f"{name}.tar.xz").exists():
            continue
        ROOT.mkdir()
        try:
            write(ROOT / "expected.json", json.dumps(makers[name]()))
            shutil.rmtree(ROOT / "inputs", ignore_errors=True)
            with tarfile.open(target, "x:xz") as archive:
                archive.add(ROOT, ".", filter=_anonymous)
        finally:
            shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
