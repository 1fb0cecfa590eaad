"""What a service does between ticks: runs on a schedule, and upkeep."""

import threading
from collections.abc import Callable
from pathlib import Path

from upriver.api.status.components import Component
from upriver.clients.waits import in_thread, next_multiple
from upriver.engine.engine import Engine
from upriver.model.times import SECOND
from upriver.service.memory import release_freed

MOVE_EVERY = _RELEASE_EVERY = 5 * SECOND


class _ServiceStopping(Exception):
    pass


async def release_memory() -> None:
    """Gives freed memory back to the system every few seconds."""
    while True:
        await next_multiple(_RELEASE_EVERY)
        release_freed()


async def repeat(
    job: Callable[[Engine], object], every: int, folder: Path, author: str, component: Component
) -> None:
    """Runs a job now, and whenever the clock is at a multiple of `every`. Failures are raised."""

    def run_once(stopping: threading.Event) -> None:
        def unless_stopping(*_: object) -> None:
            if stopping.is_set():
                raise _ServiceStopping

        with Engine(folder, author) as engine:
            engine.progress, engine.moves_to_storage = unless_stopping, False
            job(engine)

    while True:
        await in_thread(run_once)
        component.report("running")
        await next_multiple(every)
