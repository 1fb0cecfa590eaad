"""A change that is killed or suspended at each of its steps, and the time that it is given."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import column, store_of, table
from scaling import noise
from servers import wait_for

import upriver
from upriver.api.status import blockage
from upriver.model.times import format_time
from upriver.store import writer_note
from upriver.store.drafting import leases
from upriver.store.drafting.staging import Attempt, Staging
from upriver.store.history import History
from upriver.store.removal import shrinking

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")

ROWS = 40_000  # enough for a chunk of their own
DOUBLE = {"kind": "calibration", "channel": "x", "equation": "linear", "m": 2, "b": 0}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("interrupted") / "large.csv"
    path.write_text(noise(0, ROWS))
    return path


def interrupted(workspace, file, signal_name, step):
    script = Path(__file__).with_name("interrupted.py")
    return subprocess.Popen([sys.executable, "-P", script, workspace.path, file, signal_name, step])


def suspended(workspace, file, step):
    process = interrupted(workspace, file, "SIGSTOP", step)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    return process


def rows(workspace):
    return dict(workspace.series().select("channel", "count").rows()).get("x", 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "is_committed"),
    [
        ("store.drafting.staging.Staging.reserve", False),
        ("store.drafting.grafting.PendingCommit.finish", False),
        ("store.drafting.grafting.PendingCommit.graft", False),
        ("store.blobs.Blobs.place_staged", False),
        ("store.history.History.append", False),
        ("store.rows.compaction.merge", True),
    ],
)
def test_a_kill_leaves_all_or_nothing_and_no_litter(step, is_committed, workspace, file):
    workspace.add_rules(DOUBLE)
    assert interrupted(workspace, file, "SIGKILL", step).wait() == -signal.SIGKILL
    assert (workspace.verify().problems, rows(workspace)) == ([], ROWS * is_committed)
    assert workspace.status().blocked is None
    assert workspace.commit_number(format_time(time.time_ns())) == workspace.commit_number()

    workspace.ingest(file, "d")
    workspace.compact()
    assert (workspace.verify(rebuild=True).problems, rows(workspace)) == ([], ROWS)
    assert not [*workspace.path.glob("store/draft-*")]
    assert len([*workspace.path.glob("store/chunks/*")]) == 2  # the readings, and the values


@pytest.mark.slow
def test_a_change_that_is_suspended_while_it_computes_blocks_nobody(workspace, file, write):
    with suspended(workspace, file, "engine.processing.LocalExecutor.decode") as process:
        try:
            workspace.ingest(write(table([1])), "e")
            workspace.add_rules(DOUBLE)
            workspace.compact()
            assert workspace.status().blocked is None
        finally:
            process.send_signal(signal.SIGCONT)
    assert process.returncode == 0
    assert max(column(workspace, "d", "x")) > 1  # It started over, under the new rule.
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.slow
def test_nor_does_it_keep_the_log_growing(workspace, file, write, monkeypatch):
    database = store_of(workspace).database
    workspace.ingest(write(table([1]), "wrong.csv"), "e")
    with suspended(workspace, file, "engine.processing.LocalExecutor.decode") as process:
        try:
            workspace.ingest(write(table([2])), "e")
            assert not database.readers_are_current()
            monkeypatch.setattr(leases, "LEASE_SECONDS", 0)
            assert database.readers_are_current()
            assert not (workspace.path / "store/upriver.db-wal").stat().st_size
            # Its folder may still hold copies.
            monkeypatch.setattr(shrinking, "READERS_SECONDS", 0)
            with pytest.raises(upriver.StoreError, match="not finished"):
                workspace.erase("wrong.csv", reason="not ours")
        finally:
            process.send_signal(signal.SIGCONT)
    assert (process.returncode, len(column(workspace, "d", "x"))) == (0, ROWS)
    assert workspace.erase("wrong.csv", reason="not ours").finishes
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("renewal", [0.001, 60])
def test_a_change_starts_over_if_another_program_rewrites_the_file_under_it(
    dry_run, renewal, workspace, write, monkeypatch
):
    def rewrite_once(*_):
        if len(other.log()) == 1:
            other.ingest(write(table([1, 2, 3])), "d")
            store_of(other).database.connection.execute("VACUUM; PRAGMA wal_checkpoint").fetchall()
            time.sleep(0.05)

    monkeypatch.setattr(leases, "_RENEWAL_SECONDS", renewal)
    workspace.ingest(write(table([1, 2])), "d")
    assert store_of(workspace).database.readers_are_current()
    time.sleep(0.02)  # A file's time is coarse.
    with upriver.open(workspace.path) as other:
        workspace.progress = rewrite_once
        assert workspace.add_rules(DOUBLE, dry_run=dry_run).effects[0].values_changed == 3
    workspace.progress = lambda *_: None
    assert workspace.verify(rebuild=True).problems == []


@pytest.mark.slow
def test_one_that_is_suspended_while_it_commits_is_named(workspace, file, monkeypatch):
    monkeypatch.setattr(blockage, "LONG_WAIT", 0)
    monkeypatch.setattr(writer_note, "PATIENCE_SECONDS", 0.05)
    before = format_time(time.time_ns())
    with suspended(workspace, file, "store.history.History.append") as process:
        try:
            blocked = workspace.status().blocked
            assert (blocked.process, blocked.action) == (process.pid, "ingest")
            assert workspace.commit_number(before) == 0
            with pytest.raises(upriver.StoreError, match="has not ended"):
                workspace.commit_number(format_time(time.time_ns()))
        finally:
            process.send_signal(signal.SIGCONT)
    assert (process.returncode, rows(workspace)) == (0, ROWS)


def test_a_time_during_a_long_change_has_one_answer(workspace, write):
    workspace.ingest(write(table([1])), "d")
    answers = {}

    def ask(*_):
        with upriver.open(workspace.path) as reader:
            now = format_time(time.time_ns())
            answers[now] = column(reader, "d", "x", as_of=now)

    workspace.progress = ask
    workspace.add_rules(DOUBLE)
    workspace.progress = lambda *_: None
    assert answers and column(workspace, "d", "x") == [2]
    for then, answer in answers.items():
        assert column(workspace, "d", "x", as_of=then) == answer == [1]


def test_so_has_a_time_between_the_dating_of_a_commit_and_its_end(workspace, write, monkeypatch):
    workspace.ingest(write(table([1])), "d")
    append, sleep, is_waiting, asked = History.append, time.sleep, threading.Event(), {}

    def ask(now):
        with upriver.open(workspace.path) as reader:
            return column(reader, "d", "x", as_of=now)

    def append_and_ask(history, commit):
        append(history, commit)
        now = format_time(time.time_ns())
        asked[now] = pool.submit(ask, now)
        wait_for(lambda: is_waiting.is_set() or asked[now].done(), "the reader")

    def note_waiting(seconds):
        if threading.current_thread() is not threading.main_thread():
            is_waiting.set()
        sleep(seconds)

    monkeypatch.setattr(History, "append", append_and_ask)
    monkeypatch.setattr(time, "sleep", note_waiting)
    with ThreadPoolExecutor(1) as pool:
        workspace.add_rules(DOUBLE)
    [(then, answer)] = asked.items()
    assert answer.result() == column(workspace, "d", "x", as_of=then) == [2]


def test_a_change_that_had_to_start_over_goes_before_newer_ones(workspace, write):
    def add_rule():
        with upriver.open(workspace.path) as other:
            return other.add_rules(DOUBLE)

    older = Staging(workspace.path / "store")
    with ThreadPoolExecutor(1) as pool:
        with older.asking_priority(Attempt(spoilt=1, last_took=60)):
            newer = pool.submit(add_rule)
            wait_for(lambda: [*workspace.path.glob("store/draft-*/rules.*")], "the other draft")
            assert workspace.ingest(write(table([1])), "d").commit == 1
        assert newer.result().commit == 2  # The request has lapsed by itself.
    older.close()
    assert column(workspace, "d", "x") == [2]
