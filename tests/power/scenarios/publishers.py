"""The publishers that write files."""

import json
import shutil
import time

from helpers import TOA5_HEADER, store_of, table, toa5_rows
from lakes import BRANCH, Lake, git, processed, rows_of
from power.scenarios.changes import MASK, add_rule, ingest
from power.site import Scenario, Step, contents
from publishing import Archive, Iceberg, queried

from upriver.clients.git import Repository
from upriver.clients.iceberg import IcebergError
from upriver.features.git.publish.draft import SyncRequest
from upriver.features.weather.winddb.registry import StationRegistry
from upriver.features.weather.winddb.tree import Station, is_tree_file
from upriver.service.settings import Settings

SIDES = ("raw", "processed")
BATCHES = "upriver.model.file_batches"


def bookmark(site):
    found = store_of(site.workspace).database.one("SELECT value FROM bookmarks WHERE name = 'out'")
    return json.loads(found or "{}")


def copy_scenario(name, kind, read):
    """Each sync has one commit to publish, so readers see all of it or none."""

    def prepare(site):
        site.init(publish={"out": kind(site.disk / name).keys})
        site.ingest("d", table({0: 1, 1: 2, 2: 3, 60: 4, 1500: 5}))

    def is_current(site):
        assert read(site, kind(site.disk / name)) == queried(site.workspace)

    def observe(site):
        return {"workspace": contents(site.workspace), name: read(site, kind(site.disk / name))}

    sync = Step("sync", lambda site: site.publish(), is_current)
    steps = [sync, add_rule(MASK), sync, ingest("another file", "e", [1, 2]), sync]
    return Scenario(name, prepare, steps, observe)


def read_archive(site, archive):
    steps = [*archive.folder.glob("_steps/*.json")]
    assert bookmark(site).get("step", 0) <= len(steps), "the bookmark is ahead of the archive"
    assert len(archive.runs()) == len(steps)
    return archive.rows() if steps else []


def read_iceberg(_site, iceberg):
    try:
        rows = iceberg.rows()
    except IcebergError as error:
        if not any(words in str(error) for words in ("no catalog", "no such table", "not exist")):
            raise
        return []
    assert not rows or iceberg.runs()
    return rows


def with_an_edit(site):
    """Someone has edited a published value, and the workspace has no copy of either side."""
    lake = Lake(site.disk)
    keys = {"type": "git", "device": "bvr", "lake": "bvre", "site": "platform", "series": "wq"}
    site.init(publish={"out": keys | {side: f"../{side}.git" for side in SIDES}})
    site.workspace.add_rules({"kind": "device", "device": "bvr", "timezone": "UTC"})
    site.ingest("bvr", TOA5_HEADER + toa5_rows(0, 5))
    site.publish()
    git(site.outside, "clone", "-b", BRANCH, site.disk / "processed.git", "clone")
    site.file(f"clone/{processed()}", lake.read(processed()).decode().replace("10.002", "11"))
    git(site.outside / "clone", "commit", "-am", "Correct a value")
    git(site.outside / "clone", "push")
    shutil.rmtree(site.path / "store/git")
    site.ingest("bvr", TOA5_HEADER + toa5_rows(0, 8))


def sync_git(**request):
    def sync(site):
        publisher = Settings(site.path).publishers["out"]
        shelf = {"archive": site.disk / "shelf"} if request.get("keep") else {}
        publisher.request = SyncRequest(**request, **shelf)
        assert publisher.sync_once("out", "tester").problems == []

    return sync


def pack_copies(site):
    for copy in (site.path / "store/git").iterdir():
        Repository(copy, "unused", site.path).run("gc")


def observe_git(site):
    found, marked = {"workspace": contents(site.workspace)}, bookmark(site)
    for side, tip in (("raw", marked["raw"]["tip"]), ("processed", marked["processed"]["seen"])):
        folder = site.disk / f"{side}.git"
        git(folder, "fsck", "--no-dangling")
        history = git(folder, "rev-list", BRANCH).decode()
        assert tip in history, f"the bookmark is ahead of {side}.git"
        lines = git(folder, "grep", "", BRANCH, "--", ":(glob)*.csv").decode()
        found[side] = lines.replace(f"{BRANCH}:", "").splitlines()
    if not any(line.startswith(processed()) for line in found["processed"]):
        assert len(rows_of((site.disk / "shelf" / processed()).read_bytes())) == 8
    return found


def has_the_edit(site):
    rows = rows_of(git(site.disk / "processed.git", "show", f"{BRANCH}:{processed()}"))
    assert [float(row["temp"]) for row in rows] == [10, 10.001, 11, *(n / 1000 for n in range(10003, 10008))]  # fmt: skip


def wind(site, device, speeds):
    first = int((site.outside / "first").read_text())
    rows = "".join(f"{first + 60 * n},{speed}\n" for n, speed in enumerate(speeds))
    site.ingest(device, f"unix_time,windSpeed\n,m/s\n{rows}")


def with_wind(site):
    site.init(publish={"out": {"type": "winddb", "url": "../www/wind", "age": "1d"}})
    site.file("first", str(int(time.time()) - 600))
    for device in ("buoy", "mast"):
        wind(site, device, [1, 2])


def observe_wind(site):
    """Each file is a part, since each is replaced by itself."""
    root, found = site.disk / "www/wind", {"workspace": contents(site.workspace)}
    for path in root.rglob("*"):
        if is_tree_file(name := path.relative_to(root).as_posix()):
            found[name] = path.read_text()
    if (site.disk / "wind.db").exists():
        found["stations"] = StationRegistry(site.disk / "wind.db").entries() or None
    return found


def shows(speed):
    def promise(site):
        latest = json.loads((site.disk / "www/wind/buoy/wspeed/avg/latest.json").read_text())
        assert latest["samples"][0]["svalue"] == speed

    return promise


def add_station(site):
    station = Station("pier", "The pier", 60, None, None, None)
    StationRegistry(site.disk / "wind.db").add(station, "test", replace=True)


def wind_scenario(name, patches):
    steps = [
        Step("sync", lambda site: site.publish(), shows(2)),
        Step("more wind", lambda site: wind(site, "buoy", [1, 2, 3])),
        add_rule({"kind": "channel", "device": "mast", "winddb": "none"}),
        Step("sync again", lambda site: site.publish(), shows(3)),
        Step("list a station", add_station),
    ]
    return Scenario(name, with_wind, steps, observe_wind, patches)


SCENARIOS = [
    Scenario(
        "git",
        with_an_edit,
        [
            Step("sync", sync_git(), has_the_edit),
            Step("pack the copies", pack_copies, is_seen=False),
            Step("rotate", sync_git(rotate=True), may_repeat=False),
            Step("retire", sync_git(keep=1)),
        ],
        observe_git,
        journalled=("raw.git/", "processed.git/"),
    ),
    copy_scenario("iceberg", Iceberg, read_iceberg),
    copy_scenario("parquet", Archive, read_archive),
    wind_scenario("winddb", {}),
    # A large tree has one sync of its file system, in place of one for each file.
    wind_scenario("winddb-large", {f"{BATCHES}.MANY_FILES": 2, f"{BATCHES}._is_disk": bool}),
]
