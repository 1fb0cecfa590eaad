"""Runs scenarios for real, in a process whose system calls strace records."""

import json
import logging
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from power.calls import MARK, STRACE, Replay, parse
from power.disk import Disk, checksums, read_tree

_DONE = "recorded\n"


class Recorder:
    """One process under strace, which runs each scenario that it is sent."""

    def __init__(self, record):
        record.touch()
        self._record = record.open()
        paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._process = subprocess.Popen(
            [*STRACE, "-o", record, sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        )

    def close(self):
        self._process.communicate()
        self._record.close()

    def record(self, scenario, site, disabled=()):
        """Runs a prepared scenario's steps, while the functions that are `disabled` do nothing."""
        replay = Replay(site.disk, read_tree(site.disk))
        self._record.seek(0, os.SEEK_END)
        order = json.dumps([scenario.name, str(site.folder), disabled])
        print(order, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == _DONE, f"{scenario.name} failed without a cut"
        # The first and the last line may be parts of the calls that wait for an order.
        for call in parse(self._record.read().split("\n")[1:-1]):
            replay.follow(call)
        disk = Disk(replay.folders, replay.files, replay.events, scenario.journalled)
        for point, real in [*replay.checks, (len(disk.events), checksums(read_tree(site.disk)))]:
            differing = {path for path, _ in real.items() ^ checksums(disk.left(point)).items()}
            assert not differing, f"a call that changed {sorted(differing)} was not seen"
        return disk


def _run(scenario, site, disabled):
    with open(os.devnull, "wb", buffering=0) as marks, ExitStack() as stack:  # noqa: PTH123

        def mark(**content):
            marks.write(MARK + json.dumps(content).encode())

        mark()
        stack.enter_context(scenario.patched())
        for name in disabled:
            stack.enter_context(mock.patch(name))
        stack.callback(site.close)
        for step in scenario.steps:
            step.do(site)
            mark(step=step.name)
            if not site.is_served:  # A service goes on writing.
                mark(checksums=checksums(read_tree(site.disk)))


if __name__ == "__main__":
    from power.scenarios import SCENARIOS
    from power.site import Site

    logging.disable(logging.WARNING)
    for line in sys.stdin:
        name, folder, disabled = json.loads(line)
        _run(SCENARIOS[name], Site(Path(folder)), disabled)
        print(_DONE, end="", flush=True)
