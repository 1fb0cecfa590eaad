"""What a publisher reads the workspace through.

Nothing is queued for a publisher. It reads from the store at its own pace, so a slow or dead
destination costs neither memory nor the collectors' time.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from upriver.api.status.components import Component
from upriver.clients.waits import within
from upriver.engine.engine import Engine
from upriver.engine.feed import Feed, Fresh, LiveMessage
from upriver.engine.thread import EngineThread

T = TypeVar("T")

_LIVE_BACKLOG = 100  # commits; a live stream that is further behind skips to the present
_LIVE_AT_ONCE = 2  # commits, whose values are all in memory as text
_MANY_VALUES = 2000  # After so many at once, the next commit is read alone.
_LIVE_CACHED_ROWS = 2**15  # A live stream goes through each new chunk once.
IDLE_AFTER = 10.0  # seconds without a commit
IDLE_POLL_SECONDS = 1.0


class Ticks:
    """Tells those who wait that there may be a new commit."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._event, self._notified = asyncio.Event(), time.monotonic()

    @property
    def is_idle(self) -> bool:
        return time.monotonic() > self._notified + IDLE_AFTER

    @property
    def poll_seconds(self) -> float:
        """How often to look for what gives no notice: every tick, or less often while idle."""
        return max(self.seconds, IDLE_POLL_SECONDS) if self.is_idle else self.seconds

    def notify(self) -> None:
        self._event.set()
        self._event, self._notified = asyncio.Event(), time.monotonic()

    def next(self) -> asyncio.Event:
        """Returns the event that the next commit sets. Get it before reading, then `wait`."""
        return self._event

    async def wait(self, event: asyncio.Event) -> None:
        # Other processes give no notice of their commits.
        await within(self.poll_seconds, event)


class PublisherContext:
    """A publisher's own thread and connection to the workspace. Close it when done."""

    def __init__(
        self, name: str, author: str, folder: Path, ticks: Ticks, component: Component
    ) -> None:
        self.name, self.author = name, author
        self._ticks = ticks
        self._thread = EngineThread(f"read {name}", folder, author)
        self._feed: Feed | None = None
        self._component = component

    def connected(self) -> None:
        """Says that the destination can be reached, which ends any failure shown in `status`."""
        self._component.report("running")

    def warn(self, problem: str | None) -> None:
        """Shows in `status` what is wrong while the publisher carries on. None ends it."""
        self._component.warning = problem

    def count(self, delivered: int) -> None:
        """Adds to the count in `status`. `live` and `records` do this themselves."""
        self._component.count(delivered)

    async def read(self, reader: Callable[[Feed], T]) -> T:
        """Runs a function on one snapshot of the store, off the event loop."""

        def on_snapshot(engine: Engine) -> T:
            self._feed = self._feed or engine.feed()
            with engine.snapshot():
                return reader(self._feed)

        return await self._thread.call(on_snapshot)

    async def call(self, function: Callable[[Engine], T]) -> T:
        """Runs a function on the engine, off the event loop: for bookmarks and tokens."""
        return await self._thread.call(function)

    async def live(self) -> AsyncIterator[list[Fresh]]:
        """Yields new values from now on, each already durable. None is repeated or revised."""
        seen = head = await self.read(Feed.skip_to_now)
        await self.call(lambda engine: engine.keep_few_rows(_LIVE_CACHED_ROWS))
        values = 0

        def news(feed: Feed) -> list[Fresh]:
            nonlocal seen, head
            head = feed.snapshot.number
            if head - seen > _LIVE_BACKLOG:
                seen = feed.skip_to_now()
            at_once = 1 if values >= _MANY_VALUES else _LIVE_AT_ONCE
            after, seen = seen, min(head, seen + at_once)
            return feed.fresh(after, seen) if seen > after else []

        while True:
            tick = self._ticks.next()
            if found := await self.read(news):
                values = sum(len(part.rows) for part in found)
                self._component.count(values)
                yield found
            if seen == head:
                await self._ticks.wait(tick)

    async def records(self, after: int, most: int = 2000) -> AsyncIterator[list[LiveMessage]]:
        """Yields every live record with a higher number, in order."""
        while True:
            tick = self._ticks.next()
            if found := await self.read(partial(Feed.messages, after=after, most=most)):
                yield found
                self._component.count(len(found))
                after = found[-1].number
            else:
                await self._ticks.wait(tick)

    async def close(self) -> None:
        await self._thread.close()
