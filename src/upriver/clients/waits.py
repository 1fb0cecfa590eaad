"""Waiting on the event loop: for news, for the clock, and for work in a thread."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from upriver.model.times import SECOND

T = TypeVar("T")


async def within(seconds: float | None, event: asyncio.Event) -> None:
    """Waits until the event is set, or for this many seconds at most."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def next_multiple(every: int) -> None:
    """Waits until the clock is at a multiple of `every`, so hourly work is done on the hour."""
    due = (time.time_ns() // every + 1) * every
    while 0 < (left := due - time.time_ns()) <= every:  # A timer may wake a little early.
        await asyncio.sleep(left / SECOND)


async def in_thread(work: Callable[[threading.Event], T]) -> T:
    """Runs work in a thread. If this is cancelled, the work's event tells it to stop."""
    stopping = threading.Event()
    try:
        return await asyncio.to_thread(work, stopping)
    finally:
        stopping.set()
