"""The service under test, and what happens to it and to its destinations."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import cached_property

from scaling import Dask

ROOM = 2 * 2**30

# The machine's clock is not ours to set, so the service's reads an offset from a file.
# With the usual thresholds, so little data would seldom be packed, merged or moved to storage.
# Changing those loads PyArrow, so the allocators are chosen first, as `serve` would choose them.
STEPPED = """
import os, sys, time
offset, true = sys.argv.pop(1), time.time_ns
time.time_ns = lambda: true() + int(os.readlink(offset)) * 10**9
time.time = lambda: time.time_ns() / 1e9
from upriver.cli import main
from upriver.service.memory import keep_small
keep_small()
from upriver.store.remote import moving
from upriver.store import store
moving.BUNDLE_BYTES, store.TAIL_COMMITS = 2**12, 32
main()
"""


class Gateway:
    def __init__(self, path, folder):
        self.path, self.folder, self.process = path, folder, None
        self.log, self.offset = folder / "serve.log", 0
        self.step_clock(0)

    def step_clock(self, seconds):
        self.offset += seconds
        (self.folder / "next").symlink_to(str(self.offset))
        (self.folder / "next").replace(self.folder / "offset")

    def launch(self, *words):
        command = [sys.executable, "-c", STEPPED, self.folder / "offset", "-C", self.path, *words]
        with self.log.open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log)

    def start(self):
        self._logged = self.log.stat().st_size if self.log.exists() else 0
        self.process = self.launch("serve")

    def was_refused(self):
        """On a full disk it does not start."""
        if self.process.poll() != 1:
            return False
        said = self.log.read_bytes()[self._logged :]
        return b"Serving" not in said and b"error: cannot write" in said

    def revive(self):
        """As systemd would."""
        if self.was_refused():
            self.start()

    def crash(self):
        """Nothing else may have ended it."""
        assert self.process.poll() is None or self.was_refused(), self.log.read_text()[-2000:]
        self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Cluster:
    """A Dask scheduler with one worker at a time. It starts when its address is first needed."""

    def __init__(self, folder):
        self._folder, self.dask, self.worker, self.workers_killed = folder, None, None, 0

    @cached_property
    def address(self):
        self.dask = Dask(self._folder)
        self.worker = self.dask.add_worker()
        return self.dask.address

    def kill_a_busy_worker(self, eventually):
        """It is suspended until it has been given work, which its successor must then do."""
        from distributed import Client

        self.worker.send_signal(signal.SIGSTOP)
        with Client(self.address, timeout=120, set_as_default=False) as client:
            eventually(lambda: any(client.processing().values()), "work for the cluster")
        self.worker.kill()
        self.workers_killed += 1
        self.worker = self.dask.add_worker()

    def close(self):
        if self.dask:
            self.dask.close()


@contextmanager
def full(disk):
    disk.resize(shutil.disk_usage(disk.folder).used + 2**26)
    with suppress(OSError), (disk.folder / "ballast").open("wb", buffering=0) as ballast:
        while ballast.write(bytes(2**20)):
            pass
    try:
        yield
    finally:
        (disk.folder / "ballast").unlink()
        disk.resize(ROOM)


@contextmanager
def moved_away(folder):
    aside = folder.rename(folder.with_suffix(".away"))
    try:
        yield
    finally:
        aside.rename(folder)


@contextmanager
def stopped(broker):
    broker.stop()
    try:
        yield
    finally:
        broker.start()


@contextmanager
def refusing(stand_in):
    stand_in.is_down = True
    try:
        yield
    finally:
        stand_in.is_down = False
