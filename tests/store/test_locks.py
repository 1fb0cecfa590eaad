"""Copying an open workspace closes descriptors of its files, which must release no lock."""

import gc
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import UPRIVER, column, store_of, table

import upriver
from upriver.api.status.components import claimed


def command(workspace, *words):
    line = [*UPRIVER, "-C", workspace.path, *words]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout


def test_no_commit_is_lost_after_the_folder_was_copied(workspace, write, tmp_path):
    workspace.ingest(write(table([1]), "a.csv"), "a")
    shutil.copytree(workspace.path, tmp_path / "copy")
    command(workspace, "status")
    assert workspace.ingest(write(table([2]), "b.csv"), "b").commit == 2
    assert "Commit 3" in command(workspace, "ingest", write(table([3]), "c.csv"), "--device", "c")
    workspace.close()
    assert [path.name for path in (workspace.path / "store").glob("*.db*")] == ["upriver.db"]
    with upriver.open(workspace.path) as again:
        assert [column(again, device, "x") for device in "abc"] == [[1], [2], [3]]
        assert again.verify(rebuild=True).problems == []


def test_a_writer_stays_alone_when_the_folder_is_copied_meanwhile(workspace, write, tmp_path):
    words = ["-C", workspace.path, "ingest", write(table([2]), "b.csv"), "--device", "b"]
    with store_of(workspace).committing("test", "tester") as commit:
        shutil.copytree(workspace.path, tmp_path / "copy")
        other = subprocess.Popen([*UPRIVER, *words], stderr=subprocess.PIPE, text=True)
        assert "waiting for another process" in other.stderr.readline()
        commit.summary = "the first"
    with other:
        assert other.wait() == 0
    assert [entry["action"] for entry in workspace.log()] == ["ingest", "test"]
    assert column(workspace, "b", "x") == [2]


def test_a_reader_keeps_its_snapshot_when_the_folder_is_copied(workspace, write, tmp_path):
    workspace.ingest(write(table(range(2000)), "a.csv"), "a")
    store, count = store_of(workspace), "SELECT count(*) FROM rules"
    rule = "{'kind': 'mask', 'device': 'a', 'until': '2024-01-01T01:00:00Z'}"
    change = f"import upriver; w = upriver.open(); w.add_rules({rule}); w.compact(); w.close()"
    checkpoint = "import apsw; apsw.Connection('store/upriver.db').wal_checkpoint()"
    with store.reading():
        shutil.copytree(workspace.path, tmp_path / "copy")
        for program in (change, checkpoint):
            subprocess.run([sys.executable, "-c", program], cwd=workspace.path, check=True)
        store.database.connection.release_memory()
        assert store.database.one(count) == 0
    assert store.database.one(count) == 1


def test_a_component_stays_claimed_when_the_folder_is_copied(workspace, tmp_path):
    claim = (
        "import pathlib; from upriver.api.status.components import claimed\n"
        "with claimed(pathlib.Path('store'), 'gps'): pass"
    )
    with claimed(workspace.path / "store", "gps"):
        shutil.copytree(workspace.path, tmp_path / "copy")
        other = subprocess.run([sys.executable, "-c", claim], cwd=workspace.path, capture_output=True)  # fmt: skip
    assert b"already being served" in other.stderr


def _commit_in_child(path, is_open, may_commit):
    with upriver.open(path) as workspace:
        is_open.set()
        may_commit.wait()
        workspace.add_token("child", "read")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_locks_of_its_own(workspace):
    forking = multiprocessing.get_context("fork")
    is_open, may_commit = forking.Event(), forking.Event()
    child = forking.Process(
        target=_commit_in_child, args=(workspace.path, is_open, may_commit), daemon=True
    )
    child.start()
    assert is_open.wait(60)
    workspace.close()
    command(workspace, "token", "add", "other", "--scope", "read")
    may_commit.set()
    child.join()
    assert child.exitcode == 0
    listed = command(workspace, "token", "list")
    assert "child" in listed and "other" in listed


def test_a_workspace_that_is_never_closed_keeps_no_descriptor(tmp_path):
    upriver.init(tmp_path / "dropped").series()
    gc.collect()
    opened = [str(link.resolve()) for link in Path("/proc/self/fd").iterdir()]
    assert not [name for name in opened if name.startswith(str(tmp_path))]


def _use_inherited(workspace):
    with pytest.raises(upriver.StoreError, match="open it again"):
        workspace.series()
    with upriver.open(workspace.path) as own:
        own.add_token("child", "read")


def in_child(function, argument):
    child = multiprocessing.get_context("fork").Process(target=function, args=[argument], daemon=True)  # fmt: skip
    child.start()
    child.join(60)
    return child.exitcode


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_is_told_to_open_the_workspace_itself(workspace):
    assert in_child(_use_inherited, workspace) == 0


def test_a_user_who_may_only_read_can_query_an_open_workspace(write):
    if os.geteuid():
        pytest.skip("becoming another user needs privileges")
    program = (
        "import os, sys, upriver; upriver.open(sys.argv[1]).query('a'); import gc; gc.collect()\n"
        "os.setuid(65534); w = upriver.open(sys.argv[1]); print(w.query('a')['value'].to_list())\n"
        "w.add_token('nobody', 'read')"
    )
    with tempfile.TemporaryDirectory() as folder, upriver.init(folder) as workspace:
        Path(folder).chmod(0o755)
        workspace.ingest(write(table([1])), "a")
        done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)  # fmt: skip
    assert done.stdout == "[1.0]\n" and "is write-protected" in done.stderr


@pytest.mark.parametrize("after", ["try_to_write", "stop_writing"])
def test_an_interrupt_leaves_the_write_lock_free(after, workspace, monkeypatch):
    held = store_of(workspace).database._locks
    step = getattr(held, after)

    def interrupted(writer):
        monkeypatch.undo()
        if after == "try_to_write":
            step(writer)
        raise KeyboardInterrupt

    monkeypatch.setattr(held, after, interrupted)
    with pytest.raises(KeyboardInterrupt):
        workspace.add_token("first", "read")
    with upriver.open(workspace.path) as other:
        workspace.close()
        other.add_token("second", "read")
        assert "second" in other.tokens()["name"]
