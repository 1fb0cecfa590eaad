import hashlib
import re
import threading

import duckdb
import polars as pl
import pytest
from helpers import at, table
from publishing import delta, documented, duck, queried, tick

import upriver
from upriver.publish.parquet.files import folder_of


def digests(folder):
    return {f: hashlib.sha256(f.read_bytes()).digest() for f in folder.rglob("*") if f.is_file()}


def test_the_manual_from_settings_to_query(workspace, write, cli, monkeypatch):
    first = workspace.ingest(write(table({0: 1, 59: 2, 60: 3})), "flow_0001").run
    mask = workspace.add_rules({"kind": "mask", "from": at(60), "until": at(61), "reason": "dry"})
    (workspace.path / "upriver.toml").write_text(documented("[publish.archive]"))
    assert cli("publish", "archive").out.startswith("4 rows written")

    root = workspace.path / "archive"
    assert {file.parent.relative_to(root).as_posix() for file in root.rglob("*.parquet")} == {
        f"flow_0001/2024/01/01/00/{first}",
        f"flow_0001/2024/01/01/01/{first}",
        f"flow_0001/2024/01/01/01/{mask.run}",
    }
    assert "dry" in (root / "_lineage" / f"{mask.run}.json").read_text()
    monkeypatch.chdir(workspace.path)
    with duck() as database:
        database.execute(documented("-- Where the archive is") + documented("-- The served values"))
        served = "SELECT value, reason FROM served ORDER BY time"
        assert database.sql(served).fetchall() == [(1, None), (2, None), (None, "mask: dry")]
        database.execute(f"SET VARIABLE run = '{first}'")
        assert database.sql(served).fetchall() == [(1, None), (2, None), (3, None)]
        database.execute("SET VARIABLE run = 'mistyped'")
        with pytest.raises(duckdb.Error, match="no such run"):
            database.sql(served).fetchall()


def test_layouts_may_follow_each_other(archive, workspace, write):
    workspace.ingest(write(table({n * 1000: n for n in range(90)})), "d")
    for layout, folders, depth in (("year", 1, 1), ("month", 3, 2), ("day", 62, 3)):
        before = set(archive.files())
        archive.sync(workspace, layout=layout)
        added = set(archive.files()) - before
        assert len(added) == folders
        assert {len(file.relative_to(archive.folder).parts) for file in added} == {depth + 3}
        assert archive.rows() == queried(workspace)
        workspace.add_rules({"kind": "formula", "channel": "x", "expression": f"value + {depth}"})


def test_ticks_share_a_file_and_an_idle_sync_writes_nothing(archive, workspace):
    tick(workspace, *(f"d x={n} {n}".encode() for n in range(40)), format="lineprotocol")
    archive.sync(workspace, device="d")
    assert len(archive.files()) == 2  # for the run's first commit, and for all its ticks
    before = digests(archive.folder)
    tick(workspace, b"other x=1 1", b"other x=1 2", format="lineprotocol")
    for _ in range(2):
        archive.sync(workspace, device="d")
    assert digests(archive.folder) == before


def test_an_interrupted_step_leaves_no_second_copy(archive, workspace):
    class SetLater(threading.Event):
        def is_set(self):
            return len(archive.files()) > 2

    lines = [f"d x={n} {n * 3600 * 10**9}".encode() for n in range(30)]
    tick(workspace, *lines[:25], format="lineprotocol")
    archive.sync(workspace, stopping=SetLater())
    assert len(archive.rows()) == 1 < len(archive.files())
    tick(workspace, *lines[25:], format="lineprotocol")
    archive.sync(workspace)
    assert sorted(pl.read_parquet(archive.files())["value"]) == [*range(30)]


def test_a_restore_overwrites_nothing_and_the_lost_runs_stay_readable(archive, workspace, write):
    workspace.ingest(write(table([1, 2])), "d")
    workspace.backup(backup := workspace.path.with_name("backup"))
    lost = workspace.ingest(write(table([1, 2, 3])), "d").run
    archive.sync(workspace)
    before = digests(archive.folder)
    with upriver.open(backup) as restored:
        assert archive.sync(restored).count == 0
        assert archive.rows() == queried(restored)
        tick(restored, delta(at(5), x=9))
        assert archive.sync(restored).count == 1
        assert archive.rows() == queried(restored)
    assert archive.rows(run=lost) == queried(workspace)
    assert before.items() < digests(archive.folder).items()


def test_s3_keeps_a_file_that_is_there(s3):
    bucket = s3.open("archive")
    assert [bucket.create("a~3A/b", data) for data in (b"1", b"2")] == [True, False]
    assert bucket.get("a~3A/b") == b"1"


def test_folder_names_are_safe_on_any_disk_and_distinct():
    names = [".", "..", "a.", "a/b", "a\\b", "a~2Fb", "_steps", "con", "Com1.x", "a:b", "a\n", " ", "x" * 300, "x" * 301]  # fmt: skip
    folders = [*map(folder_of, names)]
    assert len(set(folders)) == len(names)
    assert all(re.fullmatch(r"(?![._]|con$|Com1)[\w.~-]{1,130}(?<!\.)", name) for name in folders)
    assert [*map(folder_of, ["flow_0001", "console", "湖"])] == [
        "flow_0001",
        "console",
        "~E6~B9~96",
    ]


def test_a_damaged_step_is_named(archive, workspace, write):
    workspace.ingest(write(table([1])), "d")
    archive.sync(workspace)
    next(archive.folder.glob("_steps/*")).write_text("{")
    with pytest.raises(upriver.InputError, match=r"_steps/0+1\.json in .* is damaged"):
        archive.sync(workspace)
