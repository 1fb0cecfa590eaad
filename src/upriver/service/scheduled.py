"""What a service does between ticks: runs on a schedule, and upkeep."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from upriver.api.status.components import Component
from upriver.clients.waits import in_thread, next_multiple
from upriver.engine.engine import Engine
from upriver.model.times import SECOND
from upriver.publish.context import Ticks
from upriver.service.memory import release_freed, resident_bytes

T = TypeVar("T")

MOVE_EVERY = 5 * SECOND
_RELEASE_SECONDS, _IDLE_RELEASE_SECONDS = 1, 5
_MOST_SKIPPED, _SLACK_BYTES = 10, 2**21


class _ServiceStopping(Exception):
    pass


async def release_memory(ticks: Ticks) -> None:
    """Gives freed memory back to the system, before the leftovers of several tasks add up.

    Ticks would take the same pages straight back, which costs a twentieth of a bulk load. So while
    they go on and the process does not grow, it mostly leaves them.
    """
    usual = skipped = 0
    while True:
        commit = ticks.next()
        await asyncio.sleep(_IDLE_RELEASE_SECONDS if ticks.is_idle else _RELEASE_SECONDS)
        size = resident_bytes() or 0
        if commit.is_set() and 0 < size <= usual + _SLACK_BYTES and skipped < _MOST_SKIPPED:
            skipped += 1
        else:
            usual, skipped = size, 0
            release_freed()


async def repeat(
    job: Callable[[Engine], object], every: int, folder: Path, author: str, component: Component
) -> None:
    """Runs a job now, and whenever the clock is at a multiple of `every`. Failures are raised."""
    while True:
        await run_job(job, folder, author)
        component.report("running")
        await next_multiple(every)


async def run_job(job: Callable[[Engine], T], folder: Path, author: str) -> T:
    """Runs a job in a thread. If this is cancelled, the job ends at its next step."""

    def run(stopping: threading.Event) -> T:
        def unless_stopping(*_: object) -> None:
            if stopping.is_set():
                raise _ServiceStopping

        with Engine(folder, author) as engine:
            engine.progress, engine.moves_to_storage = unless_stopping, False
            return job(engine)

    return await in_thread(run)
