"""Writes a small workspace of the present store format, for later releases to open.

Its data is invented. It has a row in every table and a rule of every kind. It comes with what it
answered, with its bucket, repositories and archive, and with a series of backups. Run this from
`tests/`, but never for a format that has been released:

    python -m releases.make
"""

import json
import os
import shutil
import socket
import tarfile
from pathlib import Path
from unittest.mock import patch

from features.hazards.made import geotiff, grid_xml
from helpers import at, store_of, table
from publishing import delta, tick
from releases.answers import ask, devices, unpack
from releases.peers import git, logger_file, push, replace_in
from stations import READINGS, RULES, SITE

import upriver
from upriver import registries
from upriver.cli.app import app
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.engine.ticks.spool import Spool
from upriver.model.clock_periods import ClockPeriod
from upriver.model.records import StreamContext
from upriver.model.times import parse_time
from upriver.store.migrations import MIGRATIONS
from upriver.store.remote import moving
from upriver.workspace import engine_of

HERE = Path(__file__).absolute().parent
# Records hold their files' paths, so the folder's name says nothing of the machine.
ROOT = Path("/tmp/upriver-fixture")
OUTPUTS = ("lake", "archive")
WAITING_DEPTH = 999

SETTINGS = """[storage]
url = "../bucket"

[collect.drop]
url = "folder://incoming"
device = "buoy"
settle = 0

[publish.lake]
type = "git"
device = "buoy"
lake = "pond"
site = "platform"
series = "water"
raw = "../raw.git"
processed = "../processed.git"
rules = true

[publish.archive]
type = "parquet"
url = "../archive"
device = "buoy"
"""
NEW_RULES = [
    *RULES,
    {"kind": "gauging", "device": SITE, "at": at(3), "stage": 1, "discharge": 10.5},
    {"kind": "sample", "device": SITE, "channel": "stage", "at": at(2), "value": 1.01},
    {"kind": "offset", "device": "lab", "channel": "x", "offset": 1, "from": at(3)},
    {"kind": "qualifier", "device": "lab", "channel": "x", "code": "ICE", "until": at(1)},
    {"kind": "device", "device": "buoy", "timezone": "UTC"},
]


def ingest(workspace, content, device, name=None, **options):
    (path := ROOT / (name or f"{device}.csv")).write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    try:
        return workspace.ingest(path, device, **options)
    finally:
        path.unlink()


def command(*words):
    assert not app(["-C", str(ROOT / "workspace"), *words], standalone_mode=False)


def add_stations(workspace):
    """A site, a change of unit, codes and limits, undone and erased files, review and approval."""
    for device, readings in READINGS.items():
        ingest(workspace, table(readings, "stage"), device)
    ingest(workspace, table([1, "<0.5", -999, 4, 5], "x"), "lab")
    ingest(workspace, table([10, 11], "temp (degC)"), "pool")
    ingest(workspace, table({2: 53.6}, "temp (degF)"), "pool", "later.csv")
    workspace.add_rules(NEW_RULES)
    workspace.undo(ingest(workspace, table({7: 8}), "lab", "undone.csv").commit)
    wrong = ingest(workspace, table({12: 2.75}, "stage"), "new", "wrong.csv")
    workspace.erase([wrong.files[0].record], reason="another river")
    workspace.prune(workspace.commit_number(), keep=[wrong.commit - 1])

    for minute in range(3):
        mask = {"kind": "mask", "device": "lab", "from": at(minute), "until": at(minute + 1)}
        workspace.add_rules(mask | {"reason": "a bubble"}, propose=True)
    accepted, rejected, _ = (each.id for each in workspace.proposals())
    workspace.accept(accepted)
    workspace.reject(rejected, reason="it is real")
    workspace.approve("lab", start=at(0), until=at(10), reason="checked")
    ingest(workspace, table({6: 7}), "lab", "held.csv")


def add_hazards(workspace):
    people = workspace.path / "people.tif"
    people.write_bytes(geotiff([[1000, 2000], [3000, 4000]], 99.5, 1.5))
    (volcanoes := workspace.path / "volcanoes.csv").write_text(
        "Name,Latitude,Longitude,TimeZone\nApi,0.5,100.5,Asia/Jakarta\n"
    )

    (template := workspace.path / "report.html").write_text("A report without its large map.")
    workspace.hazard_setup(population=people, volcanoes=volcanoes, template=template)
    ingest(workspace, grid_xml([[7, 7], [7, 5]]), "quakes", "grid.xml")
    (ash := workspace.path / "ash.tif").write_bytes(geotiff([[6, 1], [0.5, 0]], 99.5, 1.5))
    workspace.add_ash(ash, {"volcano_name": "Api", "alert_level": "siaga", "event_time": at(0)})
    [eruption] = (each.event for each in workspace.hazard_events() if each.event != "quake")
    workspace.hazard_withdraw(eruption, reason="a drill")


def add_gateway(workspace):
    """A collected file that is published, with an edit that was made in Git."""
    for name in ("raw.git", "processed.git"):
        git(ROOT, "init", "--bare", name)
    (workspace.path / "incoming").mkdir()
    (workspace.path / "incoming/buoy.dat").write_bytes(logger_file(6))
    command("collect", "drop")
    command("publish", "lake")
    git(ROOT, "clone", "--branch=pond-platform-data", "processed.git", "clone")
    replace_in(ROOT / "clone/pond-water-processed_1.csv", "10.001,", "11,")
    push(ROOT / "clone", "Correct a value")
    shutil.rmtree(ROOT / "clone")


def add_messages(workspace):
    """Packed ticks, a forwarded message, one dated by its arrival, and a period of the clock."""
    tick(workspace, *(delta(at(n), depth=n) for n in range(-295, 5)), device="boat")
    workspace.compact()
    # It withdraws values that are in a chunk.
    workspace.add_rules({"kind": "mask", "device": "pond", "channel": "cut", "until": at(1)})
    store, time = store_of(workspace), parse_time(at(0))
    with store.database.writing():
        first = workspace.commit_number() + 1
        store.history.clock.save(ClockPeriod(1, "boot", time, time, first, time, time))
    context = StreamContext(boot="boot", topic="home/fridge")
    fridge = Source("home", "mqtt://127.0.0.1:1", "text", "home/fridge", None, context)
    shore = Source("fleet", "nng+tcp://127.0.0.1:1", "signalk", "tender", None)
    identifier = "00000000-0000-4000-8000-000000000001"
    run = LiveRun(engine_of(workspace), decodes=True)
    run.commit([Arrived(fridge, [b'{"temperature": 4.5}'], [time])])
    run.commit([Arrived(shore, [delta(at(0), depth=2)], [time], [identifier])])


def leave_recent_messages(workspace):
    """Ticks whose writes are deferred, and a message that waits for another writer."""
    tick(workspace, delta(at(5), depth=None, name="Ada"), delta(at(6), depth=6), device="boat")
    source = Source("in", "tcp://127.0.0.1:1", "signalk", "boat", None)
    spool, message = Spool(workspace.path / "store"), delta(at(7), depth=WAITING_DEPTH)
    spool.write([Arrived(source, [message], [parse_time(at(7))])], ())
    spool.close()


def fill(workspace):
    (workspace.path / "upriver.toml").write_text(SETTINGS)
    add_stations(workspace)
    add_hazards(workspace)
    with patch.object(moving, "BUNDLE_BYTES", 1000):  # Or nothing this small would move.
        add_gateway(workspace)
    add_messages(workspace)
    workspace.add_token("reader", "read")
    workspace.acknowledge(workspace.problems()[0].id, reason="known")
    for name in OUTPUTS:
        command("publish", name)
    leave_recent_messages(workspace)


def add_backups():
    """Of another workspace, since their pieces would not compress with this one's."""
    with upriver.init(ROOT / "gateway") as workspace:
        (workspace.path / "upriver.toml").write_text('[backup.usb]\nurl = "../usb"\n')
        for values in ([1, 2], [1, 2, 3]):
            ingest(workspace, table(values), "lab")
            workspace.make_backups()
    shutil.rmtree(workspace.path)


def assert_has_everything(workspace):
    database = store_of(workspace).database
    tables = [
        row[0] for row in database.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
    ]
    lacking = [name for name in tables if not database.one(f"SELECT count(*) FROM {name}")]
    lacking += registries.RULE_KINDS.keys() - {*workspace.rules(history=True)["kind"]}
    assert not lacking, lacking
    assert workspace.verify(rebuild=True).problems == []


def answers(workspace):
    """Only what users were promised, so that a later release may say more."""
    head, calls = workspace.commit_number(), []
    [pruning] = (entry["commit"] for entry in workspace.log() if entry["action"] == "prune")
    for device in devices(workspace):
        calls += [ask(workspace, "query", device, as_of=head, tests=True)]
        calls += [ask(workspace, "query", device, as_of=head, level="decoded")]
    for device in ("pond", "lab", SITE):
        calls += [ask(workspace, "query", device, as_of=n) for n in range(pruning - 4, pruning + 6)]
        calls += [ask(workspace, "query", device, as_of=head, every="1h")]
    calls += [ask(workspace, "trace", SITE, "discharge", at(12), as_of=head)]
    calls += [ask(workspace, name) for name in ("commit_number", "approvals", "held", "tokens")]
    calls += [ask(workspace, "rules", history=True), ask(workspace, "proposals", decided=True)]
    calls += [ask(workspace, "hazard_events")]
    files = workspace.hazard_event("quake").files
    calls += [ask(workspace, "hazard_file", "quake", file.name) for file in files]
    records = [each["record"] for entry in workspace.log() for each in entry["records"]]
    return calls + [ask(workspace, "raw", record) for record in records]


def _anonymous(member):
    is_cache = any(f"store/{name}" in member.name for name in ("git", "cache", "summaries"))
    return None if is_cache else member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    os.environ.update(UPRIVER_AUTHOR="fixture", GIT_CONFIG_GLOBAL=os.devnull)
    ROOT.mkdir()
    try:
        unpack("corrections", ROOT)  # for the kinds of rules and the commits of release 0.1.0
        shutil.rmtree(ROOT / "logs")
        with (
            patch.object(socket, "gethostname", lambda: "fixture"),
            upriver.open(ROOT / "workspace") as workspace,
        ):
            fill(workspace)
            add_backups()
            assert_has_everything(workspace)
            (ROOT / "expected.json").write_text(json.dumps(answers(workspace)))
        with tarfile.open(HERE / f"format-{len(MIGRATIONS)}.tar.xz", "w:xz") as archive:
            archive.add(ROOT, ".", filter=_anonymous)
    finally:
        shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()
