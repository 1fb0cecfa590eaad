"""A publisher's view of the store. Catching up and resuming are written here, once for all.

Nothing is queued for a publisher. It reads from the store at its own pace, so a slow or dead
destination costs neither memory nor the collectors' time.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from upriver.pipeline.feed import Feed, Fresh, Message
from upriver.store import Store
from upriver.workspace.components import Component

T = TypeVar("T")

_LIVE_BACKLOG = 100  # commits; a live stream that is further behind skips to the present
_SAVE_SECONDS = 5


class Ticks:
    """Tells those who wait that there may be a new commit."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._event = asyncio.Event()

    def ring(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def next(self) -> asyncio.Event:
        return self._event

    async def wait(self, event: asyncio.Event) -> None:
        # Commits by other processes ring no bell.
        with suppress(TimeoutError):
            async with asyncio.timeout(self.seconds):
                await event.wait()


class Outlet:
    """It has a thread and a connection of its own. Close it when done."""

    def __init__(self, name: str, store_folder: Path, ticks: Ticks, component: Component) -> None:
        self.name, self._folder, self._ticks = name, store_folder, ticks
        self._thread = ThreadPoolExecutor(1, f"read {name}")
        self._feed: Feed | None = None
        self._cursors: dict[str, Any] = {}
        self._unsaved: set[str] = set()
        self._saved_at = time.monotonic()
        self._component = component

    def connected(self) -> None:
        """Says that the destination can be reached, which ends any failure shown in `status`."""
        self._component.report("running")

    def count(self, delivered: int) -> None:
        """For a publisher that finds its own way through the feed, with `read`."""
        self._component.count(delivered)

    async def read(self, reader: Callable[[Feed], T]) -> T:
        """Runs a function on one snapshot of the store, off the event loop."""

        def on_snapshot(feed: Feed) -> T:
            with feed.store.reading():
                return reader(feed)

        return await self._call(on_snapshot)

    async def live(self) -> AsyncIterator[list[Fresh]]:
        """New values from now on, each already durable. Nothing is repeated or revised."""
        seen = await self.read(Feed.skip_to_now)

        def news(feed: Feed) -> list[Fresh]:
            nonlocal seen
            after, seen = seen, feed.store.history.head()
            if seen - after > _LIVE_BACKLOG:
                after = feed.skip_to_now()
            return feed.fresh(after, seen) if seen > after else []

        while True:
            tick = self._ticks.next()
            if found := await self.read(news):
                self._component.count(sum(len(part.rows) for part in found))
                yield found
            await self._ticks.wait(tick)

    async def records(self, most: int = 2000) -> AsyncIterator[list[Message]]:
        """Every live record since the last delivered, in order.

        Asking for more says that these were delivered. After a restart some may come again.
        """
        while True:
            tick, after = self._ticks.next(), await self.cursor("record") or 0
            if found := await self.read(partial(Feed.messages, after=after, most=most)):
                yield found
                self._component.count(len(found))
                await self.advance("record", found[-1].number)
            else:
                await self._ticks.wait(tick)

    async def cursor(self, key: str) -> Any:
        """A value that the store keeps for this publisher; None at first."""
        if key not in self._cursors:
            self._cursors[key] = await self.read(
                lambda feed: feed.store.cursor(f"{self.name}/{key}")
            )
        return self._cursors[key]

    async def advance(self, key: str, value: Any) -> None:
        """It is written within a few seconds, so after a crash it may be a little behind."""
        if value != self._cursors.get(key):
            self._cursors[key] = value
            self._unsaved.add(key)
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            await self.save()

    async def save(self) -> None:
        self._saved_at = time.monotonic()
        if changed := {f"{self.name}/{key}": self._cursors[key] for key in self._unsaved}:
            self._unsaved = set()
            await self._call(lambda feed: feed.store.save_cursors(changed))

    async def close(self) -> None:
        try:
            await self.save()
        finally:
            await self._call(lambda feed: feed.store.close())
            self._thread.shutdown()

    async def _call(self, function: Callable[[Feed], T]) -> T:
        def with_feed() -> T:
            self._feed = self._feed or Feed(Store(self._folder))
            return function(self._feed)

        return await asyncio.get_running_loop().run_in_executor(self._thread, with_feed)
