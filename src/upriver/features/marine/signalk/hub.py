"""One reader of new values for all the stream's clients. It runs only while there are some."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from upriver.engine.feed import Feed, Fresh
from upriver.features.marine.deltas import is_context
from upriver.features.marine.signalk.client import MOST_TRACKS, Client, DeltaBatch
from upriver.features.marine.signalk.outbox import INTERNAL_ERROR
from upriver.features.marine.signalk.present import Present
from upriver.features.marine.signalk.reader import BusyError
from upriver.features.marine.signalk.state import meta_of
from upriver.model.readings import Track
from upriver.publish.context import PublisherContext

log = logging.getLogger(__name__)

_RULES_SECONDS, _PROBLEMS_SECONDS = 0.5, 1.0


class Hub:
    """Offers new values to every connected client, and tells them when the rules change."""

    def __init__(self, publisher_context: PublisherContext, present: Present) -> None:
        self._publisher_context, self._present = publisher_context, present
        self._metas: dict[Track, dict[str, str]] = {}
        self._clients: set[Client] = set()
        self._task: asyncio.Task[None] | None = None
        self._reading = asyncio.Event()

    @asynccontextmanager
    async def joined(self, client: Client) -> AsyncIterator[None]:
        """Offers the client every value that is stored during the block."""
        self._clients.add(client)
        try:
            if not self._task or self._task.done():
                self._reading, self._metas = asyncio.Event(), {}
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
                tasks.create_task(self._forward_problems())
        except Exception:
            log.exception("the Signal K stream cannot read the store")
            for client in self._clients:
                client.outbox.end(INTERNAL_ERROR, "the store cannot be read")
        finally:
            reading.set()

    async def _forward_values(self) -> None:
        read, priorities = self._publisher_context.read, self._present.priorities
        async for parts in self._publisher_context.live():
            if any(priorities.covers(part.track) for part in parts):
                parts = await read(partial(priorities.preferred, parts))
            wants_meta = any(client.wants_meta for client in self._clients)
            self._offer(DeltaBatch(parts, await self._metas_of(parts) if wants_meta else {}))

    async def _metas_of(self, parts: list[Fresh]) -> dict[Track, dict[str, str]]:
        if len(self._metas) > MOST_TRACKS:
            self._metas = {}
        metas, tracks = self._metas, [part.track for part in parts if is_context(part.track.device)]
        if unknown := [track for track in tracks if track not in metas]:
            metas |= await self._publisher_context.read(partial(_read_metas, unknown))
        return {track: metas[track] for track in tracks if track in metas}

    async def _forward_problems(self) -> None:
        """Offers each change. The problems that stand already come with the cached values."""
        notifications, known = self._present.notifications, None
        while True:
            with suppress(BusyError):  # The next round tries again.
                found = await notifications.values()
                if known is not None:
                    changed = [v for path, v in found.items() if known.get(path) is not v]
                    self._offer(DeltaBatch(changed))
                known = found
            await asyncio.sleep(_PROBLEMS_SECONDS)

    def _offer(self, batch: DeltaBatch) -> None:
        for client in self._clients:
            client.offer(batch)

    async def _follow_rules(self, reading: asyncio.Event) -> None:
        known = await self._publisher_context.read(self._read_rules)
        reading.set()
        while True:
            await asyncio.sleep(_RULES_SECONDS)
            if (version := await self._publisher_context.read(self._read_rules)) != known:
                self._metas = {}
                with suppress(BusyError):  # The next round tries again.
                    for client in [*self._clients]:
                        await client.revise()
                    known = version

    def _read_rules(self, feed: Feed) -> int:
        """Takes note of the priorities, and returns the rules' version."""
        self._present.priorities.follow_rules(feed.snapshot)
        return feed.snapshot.rules_version()


def _read_metas(tracks: list[Track], feed: Feed) -> dict[Track, dict[str, str]]:
    snapshot = feed.snapshot
    numbers = {track: snapshot.tracks(track.device).get(track) for track in tracks}
    return {track: meta_of(snapshot.channel_of(n)) for track, n in numbers.items() if n is not None}
