"""`interrupted.py WORKSPACE FILE SIGNAL STEP` ingests a file, and signals itself after a step.

Live data arrives whenever its draft is ready, so that it passes through every step.
"""

import os
import pkgutil
import signal
import sys

import upriver
from upriver.engine import committing
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.store import blobs
from upriver.store.drafting.grafting import PendingCommit
from upriver.store.rows import compaction
from upriver.workspace import engine_of


def after(owner, name, action):
    function = getattr(owner, name)

    def followed(*arguments, **keywords):
        result = function(*arguments, **keywords)
        action()
        return result

    setattr(owner, name, followed)


def main(path, file, signal_name, step):
    is_ticking, signals = [], [getattr(signal, signal_name)]

    def tick():
        is_ticking.append(True)
        run.commit([Arrived(source, [b"d y=1"], [0])])
        is_ticking.clear()

    def interrupt():
        if signals and not is_ticking:
            os.kill(os.getpid(), signals.pop())

    blobs.LARGEST_INLINE, compaction.MERGE_WHEN = 1000, 1
    committing.FRESH_SECONDS, committing.MOST_ROUNDS = -1, 1
    with upriver.open(path) as workspace, upriver.open(path) as live:
        run = LiveRun(engine_of(live), decodes=True)
        source = Source("feed", "tcp://test", "lineprotocol", "d", None)
        after(PendingCommit, "finish", tick)
        owner, _, name = step.rpartition(".")
        after(pkgutil.resolve_name(f"upriver.{owner}"), name, interrupt)
        workspace.ingest(file, "d")
        workspace.compact()


if __name__ == "__main__":
    main(*sys.argv[1:])
