"""The queue of messages for one client."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

MOST_BYTES = 8 * 2**20
INTERNAL_ERROR, TRY_AGAIN_LATER = 1011, 1013  # WebSocket close codes


class Outbox:
    """A queue that never blocks. A client that falls too far behind is disconnected."""

    def __init__(self) -> None:
        self._messages = deque[str]()
        self._bytes = 0
        self._filled = asyncio.Event()
        self.emptied = asyncio.Event()
        self.emptied.set()
        self.ended: asyncio.Future[tuple[int, str]] = asyncio.get_running_loop().create_future()

    def put(self, messages: Sequence[str]) -> None:
        if self._bytes > MOST_BYTES:
            self.end(TRY_AGAIN_LATER, "too slow; subscribe to less, or set minPeriod")
        if messages and not self.ended.done():
            self._messages += messages
            self._bytes += sum(map(len, messages))
            self._filled.set()
            self.emptied.clear()

    def end(self, code: int, reason: str) -> None:
        """Drops what is waiting, and asks for the connection to be closed with this reason."""
        self._messages.clear()
        if not self.ended.done():
            self.ended.set_result((code, reason))

    async def deliver(self, send: Callable[[str], Awaitable[None]]) -> None:
        while True:
            await self._filled.wait()
            while self._messages:
                message = self._messages.popleft()
                self._bytes -= len(message)
                await send(message)
            self._filled.clear()
            self.emptied.set()
