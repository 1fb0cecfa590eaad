"""One reader of new values for all the stream's clients. It runs only while there are some."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from upriver.engine.feed import Feed
from upriver.features.marine.signalk.client import Client, DeltaBatch
from upriver.features.marine.signalk.outbox import INTERNAL_ERROR
from upriver.features.marine.signalk.reader import BusyError
from upriver.publish.context import PublisherContext

log = logging.getLogger(__name__)

_RULES_SECONDS = 0.5


class Hub:
    """Offers new values to every connected client, and tells them when the rules change."""

    def __init__(self, publisher_context: PublisherContext) -> None:
        self._publisher_context = publisher_context
        self._clients: set[Client] = set()
        self._task: asyncio.Task[None] | None = None
        self._reading = asyncio.Event()

    @asynccontextmanager
    async def joined(self, client: Client) -> AsyncIterator[None]:
        """Offers the client every value that is stored during the block."""
        self._clients.add(client)
        try:
            if not self._task or self._task.done():
                self._reading = asyncio.Event()
                self._task = asyncio.create_task(self._run(self._reading))
            await self._reading.wait()
            yield
        finally:
            self._clients.discard(client)
            if self._task and not self._clients:
                self._task.cancel()
                self._task = None

    async def _run(self, reading: asyncio.Event) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                # Reads run in order, so `live` has its starting point once the rules are read.
                tasks.create_task(self._forward_values())
                tasks.create_task(self._follow_rules(reading))
        except Exception:
            log.exception("the Signal K stream cannot read the store")
            for client in self._clients:
                client.outbox.end(INTERNAL_ERROR, "the store cannot be read")
        finally:
            reading.set()

    async def _forward_values(self) -> None:
        async for parts in self._publisher_context.live():
            self._offer(DeltaBatch(parts))

    def _offer(self, batch: DeltaBatch) -> None:
        for client in self._clients:
            client.offer(batch)

    async def _follow_rules(self, reading: asyncio.Event) -> None:
        known = await self._publisher_context.read(_rules_version)
        reading.set()
        while True:
            await asyncio.sleep(_RULES_SECONDS)
            if (version := await self._publisher_context.read(_rules_version)) != known:
                with suppress(BusyError):  # The next round tries again.
                    for client in [*self._clients]:
                        await client.revise()
                    known = version


def _rules_version(feed: Feed) -> int:
    return feed.snapshot.rules_version()
