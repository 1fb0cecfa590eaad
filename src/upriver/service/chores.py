"""What a service does between ticks: runs on a schedule, and upkeep."""

import threading
from collections.abc import Callable
from pathlib import Path

from upriver.api.base import store_of
from upriver.api.status.components import Component
from upriver.clients.waits import in_thread, next_multiple
from upriver.model.times import SECOND
from upriver.service.memory import release_freed
from upriver.workspace import Workspace

MOVE_EVERY = _RELEASE_EVERY = 5 * SECOND


class _Stopped(Exception):
    pass


def move_out(workspace: Workspace) -> None:
    store_of(workspace).move_out(workspace.progress)


async def release_memory() -> None:
    while True:
        await next_multiple(_RELEASE_EVERY)
        release_freed()


async def repeat(
    chore: Callable[[Workspace], object], every: int, folder: Path, author: str, part: Component
) -> None:
    """At once, and then whenever the clock is at a multiple of `every`. Failures are raised."""

    def turn(stopping: threading.Event) -> None:
        def unless_stopping(*_: object) -> None:
            if stopping.is_set():
                raise _Stopped

        with Workspace(folder, author=author) as workspace:
            workspace.progress, workspace.moves_out = unless_stopping, False
            chore(workspace)

    while True:
        await in_thread(turn)
        part.report("running")
        await next_multiple(every)
