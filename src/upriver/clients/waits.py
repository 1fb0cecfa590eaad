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
    """Until the event is set, but for no longer than this."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def next_multiple(every: int) -> None:
    """Until the clock is at one, so that what is done hourly is done on the hour."""
    due = (time.time_ns() // every + 1) * every
    while 0 < (left := due - time.time_ns()) <= every:  # A timer may wake a little early.
        await asyncio.sleep(left / SECOND)


async def in_thread(work: Callable[[threading.Event], T]) -> T:
    """A thread cannot be cancelled, so the work is given an event that tells it to stop."""
    stopping = threading.Event()
    try:
        return await asyncio.to_thread(work, stopping)
    finally:
        stopping.set()
