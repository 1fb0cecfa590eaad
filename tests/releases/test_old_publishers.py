"""Publishers go on from what release 0.1.0 left at their destinations, and send nothing again."""

import json

import duckdb
import pytest
from features.hazards.made import grid_xml
from helpers import column
from releases import peers
from releases.peers import git, logger_file
from standins import Ird

from upriver.features.hazards.inasafe.client import shake_id

BRANCH = "pond-platform-data"
# The release published five minutes. Then it masked the second temperature and got a sixth minute.
NEW_ROWS = 3
TEMPERATURES = [None, None, 10.002, 10.003, 10.004, 10.005]
# As the manual of 0.1.0 gave it to users.
SERVED_VIEW = """
CREATE VIEW served AS
WITH steps AS (
    FROM read_json(getvariable('archive') || '/_steps/*.json',
                   columns = {step: 'BIGINT', follows: 'BIGINT', batch: 'TEXT', run: 'TEXT'})
), standing AS (
    SELECT step, batch FROM steps
    WHERE step <= (SELECT coalesce(max(step), error('the archive has no such run')) FROM steps
                   WHERE getvariable('run') IS NULL OR run = getvariable('run')::TEXT)
    QUALIFY step <= coalesce(min(follows) OVER (
        ORDER BY step ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), step)
)
SELECT * EXCLUDE (withdrawn, batch, step)
FROM read_parquet(getvariable('archive') || '/**/*.parquet', hive_partitioning = false)
JOIN standing USING (batch)
QUALIFY step = max(step) OVER (PARTITION BY device, channel, source, time, nanosecond)
    AND NOT withdrawn;
"""


def publish(old, name):
    """The number of rows or files that it sent."""
    return old.cli("publish", name, "--json").json["count"]


def test_the_parquet_archive(release):
    old = release("copies")
    archive = old.folder / "workspace/archive"
    before = {path: path.read_bytes() for path in archive.rglob("*.*")}
    assert [publish(old, "archive"), publish(old, "archive")] == [NEW_ROWS, 0]
    assert {path: path.read_bytes() for path in before} == before
    with duckdb.connect() as database:
        database.execute("SET VARIABLE archive = ?", [str(archive)])
        database.execute(SERVED_VIEW)
        found = database.sql("SELECT value FROM served WHERE channel = 'temp' ORDER BY time")
        assert [value for (value,) in found.fetchall()] == TEMPERATURES


def test_an_old_archive_keeps_its_columns_and_gets_qualifiers_as_reasons(release):
    old = release("copies")
    old.open().add_rules(
        [{"kind": "qualifier", "channel": "temp", "code": c} for c in ("ICE", "5")]
    )
    publish(old, "archive")
    with duckdb.connect() as database:
        database.execute("SET VARIABLE archive = ?", [str(old.folder / "workspace/archive")])
        database.execute(SERVED_VIEW)
        found = database.sql("SELECT reason, code FROM served WHERE channel = 'temp' ORDER BY time")
        assert found.fetchall()[-1] == ("5; ICE", "5")


def test_postgresql(release, postgres):
    old = release("copies")
    postgres.execute((old.folder / "database.sql").read_text())
    old.move(old.expected["database"], postgres.url)
    assert [publish(old, "database"), publish(old, "database")] == [NEW_ROWS, 0]
    found = postgres.execute("SELECT value FROM upriver.all_values WHERE channel = 'temp' ORDER BY time")  # fmt: skip
    assert [value for (value,) in found] == TEMPERATURES
    tables = ("all_values", "key_value_data", "raw_data", "workspaces")
    counts = [postgres.execute(f"SELECT count(*) FROM upriver.{name}")[0][0] for name in tables]
    assert counts == [12, 10, 2, 1]
    old.open().add_rules({"kind": "qualifier", "code": "ICE"})
    publish(old, "database")
    assert postgres.execute("SELECT DISTINCT qualifiers FROM upriver.served_values") == [("ICE",)]


def test_iceberg(release, s3_server):
    old, endpoint = release("copies"), s3_server.endpoint
    peers.fill_bucket(endpoint, old.folder / "values-0-1-0")
    old.move(old.expected["s3"], endpoint)
    assert [publish(old, "lake"), publish(old, "lake")] == [NEW_ROWS, 0]
    with peers.iceberg_catalog(old.folder / "workspace", endpoint, "values-0-1-0") as catalog:
        found = catalog.load_table("upriver.all_values").scan("channel = 'temp'").to_arrow()
    assert found.sort_by("time")["value"].to_pylist() == TEMPERATURES
    old.open().add_rules({"kind": "qualifier", "channel": "temp", "code": "ICE"})
    publish(old, "lake")
    with peers.iceberg_catalog(old.folder / "workspace", endpoint, "values-0-1-0") as catalog:
        found = catalog.load_table("upriver.all_values").scan("channel = 'temp'").to_arrow()
    assert found["qualifiers"].to_pylist() == ["ICE"] * len(TEMPERATURES)


def test_first_loads_go_on_from_halfway(release, postgres, s3_server):
    old, endpoint = release("unfinished"), s3_server.endpoint
    postgres.execute((old.folder / "database.sql").read_text())
    old.move(old.expected["database"], postgres.url)
    peers.fill_bucket(endpoint, old.folder / "halfway-0-1-0")
    old.move(old.expected["s3"], endpoint)
    for name, sent in old.expected["sent"].items():
        assert sent + publish(old, name) == 6
    found = postgres.execute("SELECT value FROM upriver.all_values ORDER BY device, time")
    assert [value for (value,) in found] == [1, 2, 3] * 2
    with peers.iceberg_catalog(old.folder / "workspace", endpoint, "halfway-0-1-0") as catalog:
        rows = catalog.load_table("upriver.all_values").scan().to_arrow()
    assert sorted(rows["value"].to_pylist()) == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(("fixture", "name"), [("git", "lake"), ("copies", "archive")])
def test_a_bookmark_keeps_its_digest_and_its_keys(release, fixture, name):
    """These two recover from a bookmark that they cannot read, so only the store shows that."""

    def keys(value):
        inner = value.items() if isinstance(value, dict) else ()
        return {(key, *rest) for key, part in inner for rest in ((), *keys(part))}

    old, statement = release(fixture), "SELECT purpose, value FROM bookmarks WHERE name = ?"
    [(digest, before)] = old.sql(statement, name)
    publish(old, name)
    [(digest_now, now)] = old.sql(statement, name)
    assert now != before
    assert (digest_now, keys(json.loads(before)) - keys(json.loads(now))) == (digest, set())


def test_winddb(release):
    old = release("copies")
    tree = old.folder / "workspace/www"
    assert publish(old, "wind") == 0
    old.open().add_rules({"kind": "channel", "device": "roof", "winddb": "none"})
    publish(old, "wind")
    assert [station["id"] for station in json.loads((tree / "index.json").read_text())] == ["mast"]
    assert [*tree.glob("roof/**/samples.json")] == []


@pytest.mark.parametrize("has_bookmark", [True, False])
def test_git_takes_the_waiting_edit_once_and_keeps_a_retired_file_away(
    release, write, has_bookmark
):
    old = release("git")
    if not has_bookmark:  # The records and rules of earlier edits must then be enough.
        old.sql("DELETE FROM bookmarks")
    workspace, raw, processed = old.open(), old.folder / "raw.git", old.folder / "processed.git"
    tips = [git(each, "rev-parse", BRANCH) for each in (raw, processed)]
    old.cli("publish", "lake")
    assert [git(each, "rev-parse", BRANCH) for each in (raw, processed)] == tips
    edits = workspace.rules(history=True).filter(kind="edit")
    assert edits["revoked"].to_list() == [False] * 3

    workspace.ingest(write(logger_file(9), "buoy.dat"), "buoy")
    old.cli("publish", "lake")
    assert column(workspace, "buoy", "temp") == [None, 11, 10.002, 10.003, 10.004, 55, 66, 10.007, 10.008]  # fmt: skip
    assert git(raw, "ls-tree", "--name-only", BRANCH).split() == ["pond-water-raw_1.csv"]
    assert git(raw, "show", f"{BRANCH}:pond-water-raw_1.csv").encode() == logger_file(9)
    change = git(processed, "diff", "--numstat", tips[1].strip(), BRANCH)
    assert change.split() == ["1", "0", "pond-water-processed_2.csv"]


def test_rules_go_to_git_only_once_they_are_asked_for(release):
    old = release("git")
    old.open().add_rules({"kind": "mask", "device": "buoy", "channel": "level", "reason": "theft"})
    old.cli("publish", "lake")
    assert "rules" not in git(old.folder / "processed.git", "ls-tree", BRANCH)
    old.move("carry_rows", "rules = true\ncarry_rows")
    old.cli("publish", "lake")
    assert "theft" in git(old.folder / "processed.git", "log", "-p", BRANCH)


def test_reverting_an_old_edit_revokes_its_rule(release, tmp_path):
    old = release("git")
    git(tmp_path, "clone", "--branch", BRANCH, old.folder / "processed.git", "clone")
    peers.replace_in(tmp_path / "clone/pond-water-processed_2.csv", ",55,", ",10.005,")
    peers.push(tmp_path / "clone", "Take a correction back")
    old.cli("publish", "lake")
    reasons = column(old.open(), "buoy", "temp", "reason")
    assert [n for n, reason in enumerate(reasons) if reason] == [0, 1, 6]


def test_hazard_events_go_on_and_ird_hears_only_of_what_it_lacks(release, write):
    old = release("hazards")
    with Ird() as ird:
        ird.events.update(old.expected["told"])
        before = old.expected["ird"]
        keys = {"url": before + ird.API, "folder": "shared", "folder_in_ird": "/home/realtime"}
        peers.readdress(old, "ird", keys, before, ird.url)
        assert publish(old, "ird") == 2  # The release gave its earthquakes no grid.xml.
        assert publish(old, "ird") == 0
        told = {*ird.events}

        workspace = old.open()
        assert len(workspace.status().hazards.refused) == 1
        whole = grid_xml([[6, 6], [6, 6]], id="cut", time="2021-01-01T00:00:00WIB")
        workspace.ingest(write(whole, "cut/grid.xml"), "quakes")
        assert workspace.status().hazards.refused == []
        assert publish(old, "ird") == 1
        assert ird.events.keys() - told == {f"earthquake/{shake_id('cut')}/initial/"}

    for event in workspace.hazard_events():
        workspace.recalculate(event.event)
        again = workspace.hazard_event(event.event)
        assert again.version > event.version
        assert (again.affected, again.displaced) == (event.affected, event.displaced)
