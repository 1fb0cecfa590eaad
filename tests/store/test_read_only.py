"""A write-protected workspace is read like any other, and is left exactly as it was."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import at, column, store_of, table

import upriver

MASK = {"kind": "mask", "device": "a", "until": at(1)}

READER = """
import json, os, sys, upriver
def answers(path):
    with upriver.open(path) as w:
        values = w.query("a")["value"].to_list()
        found = [values, w.trace("a", "x", sys.argv[2])[0].reproduced, w.verify(rebuild=True).problems]
        w.status()
        try:
            w.add_rules({"kind": "mask", "device": "a"})
        except upriver.StoreError as error:
            found.append(error.details.code)
        return found
if sys.argv[3:]:
    answers(sys.argv[3])  # It loads the program, which the other user may not be allowed to read.
    os.setuid(65534)
print(json.dumps(answers(sys.argv[1])))
"""


def protect(folder):
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)


def unprotect(folder):
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def copy(workspace, write):
    """`copy(state)` gives the workspace as a backup or a crash leaves it, where all can read it."""
    workspace.ingest(write(table([1, 2, 3])), "a")
    workspace.add_rules(MASK)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)

        def make(state):
            folder = Path(scratch, state)
            if state == "backup":
                workspace.backup(folder)
            else:
                shutil.copytree(workspace.path, folder)
                assert (folder / "store/upriver.db-wal").stat().st_size
            index = folder / "store/upriver.db-shm"
            if state == "no index":
                index.unlink()
            elif state == "stale index":
                index.write_bytes(stale)
            return folder

        stale = (workspace.path / "store/upriver.db-shm").read_bytes()
        workspace.ingest(write(table({3: 4}), "more.csv"), "a")
        yield make


STATES = ["backup", "crashed", "no index", "stale index"]
EXPECTED = [[None, 2, 3, 4], True, [], "read_only"]


@pytest.mark.parametrize("state", STATES)
def test_read_only_files_are_read_and_left_alone(state, copy, tmp_path):
    protect(folder := copy(state))
    before = contents(folder)
    with upriver.open(folder) as first, upriver.open(folder) as second:
        assert column(first, "a", "x") == column(second, "a", "x") == [None, 2, 3, 4]
        assert column(first, "a", "x", as_of=1) == [1, 2, 3]
        assert first.trace("a", "x", at(3))[0].reproduced
        assert first.verify(rebuild=True).problems == []
        assert first.status().commit == first.backup(tmp_path / "again") == 3
        changes = (first.compact, lambda: first.undo(2), lambda: first.verify(repair=True))
        for change in (*changes, lambda: first.add_token("t", "read")):
            with pytest.raises(upriver.StoreError, match="is write-protected, so nothing"):
                change()
    assert contents(folder) == before
    with upriver.open(tmp_path / "again") as again:
        assert again.undo(2).commit == 4


@pytest.mark.slow
def test_another_user_reads_a_crashed_workspace(copy, workspace):
    if os.geteuid():
        pytest.skip("becoming another user needs privileges")
    unprotect(folder := copy("stale index"))
    command = [sys.executable, "-c", READER, folder, at(2), workspace.path]
    assert (
        json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) == EXPECTED
    )


@pytest.mark.slow
@pytest.mark.parametrize("state", ["crashed", "open"])
def test_a_read_only_mount_is_read(state, copy, workspace, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a mount of its own needs user namespaces")
    (mounted := tmp_path / "mounted").mkdir()
    script = 'mount --bind "$1" "$2" && mount -o remount,ro,bind "$2" && shift 2 && exec "$@"'
    source = workspace.path if state == "open" else copy(state)
    command = ["unshare", "-rm", "sh", "-c", script, "sh", source, mounted]
    command += [sys.executable, "-c", READER, mounted, at(2)]
    assert (
        json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) == EXPECTED
    )


@pytest.mark.parametrize("state", ["backup", "crashed"])
def test_the_owner_may_come_and_write_while_it_is_being_read(state, copy, write):
    protect(folder := copy(state))
    with upriver.open(folder) as reader:
        unprotect(folder)
        with store_of(reader).reading():
            with upriver.open(folder) as owner:
                owner.undo(2)
                for count in range(30):
                    store_of(owner).bookmarks.put("churn", "", f"{count % 10}" * 100_000)
                owner.compact()
            store_of(reader).database.connection.release_memory()
            assert column(reader, "a", "x") == [None, 2, 3, 4]
            assert reader.verify().problems == []
        assert column(reader, "a", "x") == [1, 2, 3, 4]
        with upriver.open(folder) as owner:
            for minute in (4, 5):
                owner.ingest(write(table({minute: minute + 1}), f"{minute}.csv"), "a")
                assert column(reader, "a", "x")[-1] == minute + 1
        assert reader.verify().problems == []
