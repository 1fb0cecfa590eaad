"""Messages that have arrived and wait for the store."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from upriver.clients.cancellation import is_cancelled
from upriver.clients.waits import within
from upriver.collect.feeds import FeedError, SilenceError
from upriver.model import computer_clock
from upriver.model.times import SECOND

CAPACITY = 2 * 2**20
# What Python needs to hold a message, so that tiny ones are bounded too.
MESSAGE_OVERHEAD = 48
SHUTDOWN_SECONDS = 2  # the longest that a shutdown waits to store what is left
_BATCH_MESSAGES = 4000  # A tick needs twenty times the memory of its messages.

log = logging.getLogger(__name__)


class Forwarder(Protocol):
    """The part of a stream's writer that a backlog needs."""

    async def forward(
        self, messages: list[bytes], arrivals: list[int], identifiers: None, /
    ) -> None: ...


class Backlog:
    """A bounded queue of one feed's messages, each with its time of arrival."""

    def __init__(
        self,
        origin: str,
        silence: int,
        lost: Callable[[int], None] = lambda _: None,
        capacity: int | None = None,
    ) -> None:
        self.origin = origin
        self._lost, self._capacity = lost, capacity or CAPACITY
        self._silence = silence
        self._messages: list[bytes] = []
        self._arrivals: list[int] = []  # Many formats take a reading's time from this.
        self._size = 0
        self._dropped = 0
        self._ending: FeedError | None = None
        self._changed = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self._size >= self._capacity

    def add(self, messages: list[bytes]) -> None:
        """Adds messages even if it is full. The caller must then make the sender wait."""
        if messages:
            self._messages += messages
            self._arrivals += [computer_clock.wall()] * len(messages)
            self._size += _size_of(messages)
            self._changed.set()

    def offer(self, messages: list[bytes]) -> None:
        """Adds messages from a sender that cannot wait. If it is full, they count as lost."""
        if not self.is_full:
            self.add(messages)
            return
        if messages and not self._dropped:
            log.warning("%s: the store is behind, so messages are being lost", self.origin)
        self._dropped += len(messages)
        self._lost(len(messages))

    def end(self, reason: FeedError) -> None:
        self._ending = reason
        self._changed.set()

    async def wait(self) -> None:
        """Waits for messages. Raises FeedError once the feed has ended or been silent too long."""
        if not self._messages and not self._ending:
            self._changed.clear()
            await within(self._silence / SECOND or None, self._changed)
        if not self._messages:
            raise self._ending or SilenceError(self.origin, self._silence)

    async def store_batch(self, writer: Forwarder) -> None:
        """Stores the oldest messages, as many as make one tick."""
        if self._dropped:
            log.warning("%s: lost %d messages", self.origin, self._dropped)
        messages, arrivals = self._messages[:_BATCH_MESSAGES], self._arrivals[:_BATCH_MESSAGES]
        del self._messages[:_BATCH_MESSAGES], self._arrivals[:_BATCH_MESSAGES]
        self._size, self._dropped = self._size - _size_of(messages), 0
        await writer.forward(messages, arrivals, None)

    async def forward(self, writer: Forwarder) -> None:
        """Stores messages until the feed ends, and then raises FeedError."""
        try:
            while True:
                await self.wait()
                await self.store_batch(writer)
        finally:
            await self.flush(writer)

    async def flush(self, writer: Forwarder) -> None:
        """Stores what is left. A store that hangs does not hold up a shutdown."""
        with suppress(TimeoutError):
            async with asyncio.timeout(SHUTDOWN_SECONDS if is_cancelled() else None):
                while self._messages:
                    await self.store_batch(writer)


def _size_of(messages: list[bytes]) -> int:
    return sum(map(len, messages)) + MESSAGE_OVERHEAD * len(messages)
