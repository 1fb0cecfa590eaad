"""A backup or a verification that is suspended must not make the log grow, or come out wrong."""

import os
import signal
import subprocess
import sys

import pytest
from helpers import store_of, table

import upriver
from upriver.store.drafting import leases

SCRIPT = """
import os, signal, sys, upriver
steps = []
def progress(*_):
    if not steps:
        steps.append(os.kill(os.getpid(), signal.SIGSTOP))
with upriver.open(sys.argv[1]) as workspace:
    workspace.progress = progress
    print(eval(sys.argv[2]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "printed"),
    [
        ("workspace.verify().problems", "[]"),
        ("workspace.backup('copy')", "2"),
        ("workspace.make_backups().made[0].commit", "1"),
    ],
)
def test_checkpoints_go_on(workspace, write, tmp_path, monkeypatch, call, printed):
    (workspace.path / "upriver.toml").write_text('[backup.usb]\nurl = "../copy"')
    workspace.ingest(write(table([n * 0.731 % 1 for n in range(40_000)])), "d")
    command = [sys.executable, "-c", SCRIPT, workspace.path, call]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        try:
            monkeypatch.setattr(leases, "LEASE_SECONDS", 0)
            workspace.ingest(write(table({-1: 5})), "d")
            workspace.compact()
            for number in range(40):
                store_of(workspace).bookmarks.put("filler", "", str(number % 10) * 500_000)
            assert (workspace.path / "store/upriver.db-wal").stat().st_size < 6 * 2**20
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.communicate()[0].strip() == printed
    if printed != "[]":
        with upriver.restore(tmp_path / "copy", tmp_path / "new") as restored:
            assert len(restored.query("d")) == 39_999 + int(printed)
