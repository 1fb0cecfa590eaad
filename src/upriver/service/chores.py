"""What a service does for its store between ticks: runs on a schedule, and moving to storage."""

import asyncio
import threading
import time
from collections.abc import Callable
from pathlib import Path

from upriver.model.times import SECOND
from upriver.workspace import Workspace
from upriver.workspace.base import store_of
from upriver.workspace.status.components import Component

MOVE_EVERY = 5 * SECOND


class _Stopped(Exception):
    pass


def move_out(workspace: Workspace) -> None:
    store_of(workspace).move_out(workspace.progress)


async def repeat(
    chore: Callable[[Workspace], object], every: int, folder: Path, author: str, part: Component
) -> None:
    """At once, and then whenever the clock is at a multiple of `every`. Failures are raised."""
    stopping = threading.Event()

    def unless_stopping(*_: object) -> None:
        if stopping.is_set():
            raise _Stopped

    def turn() -> None:
        with Workspace(folder, author=author) as workspace:
            workspace.progress, workspace.moves_out = unless_stopping, False
            chore(workspace)

    try:
        while True:
            await asyncio.to_thread(turn)
            part.report("running")
            await asyncio.sleep((every - time.time_ns() % every) / SECOND)
    finally:
        stopping.set()
