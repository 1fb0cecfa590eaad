"""An engine for code on the event loop, which must not block."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot, Writer

T = TypeVar("T")


class EngineThread:
    """An engine on a thread of its own. It opens on first use, and runs one call at a time."""

    def __init__(self, name: str, path: Path, author: str | None = None) -> None:
        self._path, self._author = path, author
        self._thread = ThreadPoolExecutor(1, name)
        self._engine: Engine | None = None

    @property
    def waiting_since(self) -> int | None:
        """When the present call began to wait for another writer, if it is waiting."""
        return self._engine.waiting_since if self._engine else None

    def writer(self) -> Writer | None:
        """Tells who holds the write lock, without waiting for the present call."""
        return self._engine.writer() if self._engine else None

    async def call(self, function: Callable[[Engine], T]) -> T:
        """Runs a function on the thread, after the calls before it."""

        def with_engine() -> T:
            if self._engine is None:
                self._engine = Engine(self._path, self._author)
                self._engine.moves_to_storage = False  # An upload would hold up the next call.
            return function(self._engine)

        return await asyncio.wrap_future(self._thread.submit(with_engine))

    async def read(self, reader: Callable[[Snapshot], T]) -> T:
        """Runs a function on one snapshot."""

        def on_snapshot(engine: Engine) -> T:
            with engine.snapshot() as snapshot:
                return reader(snapshot)

        return await self.call(on_snapshot)

    async def close(self) -> None:
        """Closes the engine once the calls that have begun are over."""

        def close_engine() -> None:
            engine, self._engine = self._engine, None
            if engine:
                engine.close()

        closing = self._thread.submit(close_engine)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closing))
