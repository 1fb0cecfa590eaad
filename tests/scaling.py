"""Storage for a workspace, a real Dask cluster on loopback, and a way to compare two workspaces."""

import json
import subprocess
import sys
import time

import numpy as np
from helpers import store_of, table
from servers import free_port

from upriver.model.notes import note_of
from upriver.model.readings import LEVELS
from upriver.model.spans import ALWAYS

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, what):
    """As `wait_for`, with the patience that starting Dask on a busy machine takes."""
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


class Processes:
    def __init__(self, folder):
        self.folder, self._started = folder, []

    def start(self, command, ready, env=None):
        """Returns once its messages say that it is ready."""
        log = self.folder / f"process-{len(self._started)}.log"
        with log.open("w") as file:
            self._started.append(process := subprocess.Popen(command, stderr=file, env=env))
        until(lambda: ready in log.read_text() or process.poll() is not None, ready)
        assert process.poll() is None, log.read_text()
        return process

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()


class Dask(Processes):
    def __init__(self, folder):
        super().__init__(folder)
        self.address = f"tcp://127.0.0.1:{(port := free_port())}"
        self.scheduler = self.start(
            [*DASK, "scheduler", *LOOPBACK, "--port", str(port)], "Scheduler at"
        )

    def add_worker(self):
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", str(self.folder)]
        return self.start([*DASK, "worker", self.address, *LOOPBACK, *options], "Registered to")


def give_storage(workspace, lines):
    (workspace.path / "upriver.toml").write_text(f"[storage]\n{lines}\n")


def noise(seed, rows=30_000, first=0):
    """A table that is too large to stay in SQLite, raw or decoded."""
    values = np.random.default_rng(seed).random(rows).tolist()
    return table(dict(enumerate(values, first)))


def files_in(workspace, *folders):
    return [path for name in folders for path in (workspace.path / "store" / name).glob("*")]


def derived(workspace):
    """All that runs have stored, with its history, however it is laid out in chunks."""
    store, found = store_of(workspace), {}
    with store.reading():
        for name in ("tracks", "yields", "decodings", "rules"):
            found[name] = store.database.rows(f"SELECT * FROM {name} ORDER BY 1, 2")
        found["plans"] = store.plans.in_force(store.catalog.devices())
        for track, *_ in found["tracks"]:
            for level in LEVELS:
                rows = store.chunks.history(level, track, ALWAYS)
                rows = rows[rows.from_commit != rows.to_commit]
                columns = {name: column.tolist() for name, column in rows.columns.items()}
                columns["note"] = [*map(note_of, columns["note"])]
                found[level, track] = sorted(map(repr, zip(*columns.values(), strict=True)))
        commit = store.history.commit(store.history.head())
        lineage = store.history.lineage(commit.run) if commit.run else {}
    found["lineage"] = json.dumps(lineage | {"id": None, "created_at": None})
    return found | {"commit": (commit.id, commit.summary, commit.changes)}
