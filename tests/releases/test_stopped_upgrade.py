"""An upgrade that cannot finish leaves the workspace as release 0.1.0 had it."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from helpers import UPRIVER
from releases.answers import last_old_commit, wrong_answers
from releases.upgraded import assert_fixed

import upriver
from upriver.engine.upgrading import upgrade


def catalog(folder):
    with closing(sqlite3.connect(folder / "store/upriver.db")) as database:
        return [*database.execute("PRAGMA user_version"), *database.iterdump()]


def test_a_kill_leaves_nothing_and_two_processes_make_one_commit(release):
    old = release("faults")
    before = catalog(folder := old.folder / "workspace")
    dying = (
        "import os, sys, upriver; from upriver.engine.upgrading import upgrade;"
        "upgrade._summary = lambda _: os._exit(9); upriver.open(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", dying, folder]).returncode == 9
    assert catalog(folder) == before
    command = [*UPRIVER, "-C", folder, "query", "meter"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [each.communicate(timeout=120)[0].count("missing-value") for each in both] == [1, 1]
    assert_fixed(old.open())


def test_a_disk_that_fills_at_any_point(release, small_disk):
    old = release("faults")
    folder = shutil.copytree(old.folder / "workspace", small_disk.folder / "workspace")
    before, refusals = catalog(folder), 0
    used = shutil.disk_usage(folder).used // 1024
    for free in range(40, 1000, 16):  # SQLite needs 32 kB to open it at all.
        small_disk.resize(f"{used + free}k")
        try:
            workspace = upriver.open(folder)
            break
        except upriver.StoreError as error:
            refusals += 1
            assert "earlier release still opens it" in str(error) and "Free some" in str(error)
            assert catalog(folder) == before
    with workspace:
        assert_fixed(workspace)
        assert wrong_answers(workspace, old.expected["workspace"], last_old_commit(workspace)) == []
    assert refusals > 3


def test_it_is_refused_until_the_old_service_is_stopped(release):
    old = release("live")  # Its service was killed, and left its locks' files.
    before = catalog(folder := old.folder / "workspace")
    holding = (  # as the release does
        "import sqlite3, sys; lock = sqlite3.connect(sys.argv[1]);"
        "lock.executescript('PRAGMA journal_mode = off; BEGIN EXCLUSIVE'); print(flush=True); input()"
    )
    command = [sys.executable, "-c", holding, folder / "store/service/gps.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
        service.stdout.readline()
        with pytest.raises(upriver.StoreError, match=r"0\.1\.0 is still running.*'gps'"):
            old.open()
        service.communicate(b"\n")
    assert catalog(folder) == before
    assert last_old_commit(old.open())


def test_a_long_one_says_what_it_is_doing(release, monkeypatch, caplog):
    release("periods").open()
    assert "upgrading" not in caplog.text
    monkeypatch.setattr(upgrade, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(upgrade, "_SECONDS_BETWEEN_LINES", 0)
    release("faults").open()
    assert caplog.text.count("safe to interrupt") == 1
    assert "upgrade: Decoding the raw data again, 0%" in caplog.messages
