"""Takes a request's body to durable bytes, in bounded time and memory."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

from starlette.requests import Request

from upriver.collect.collector import Relayed, StreamWriter
from upriver.collect.stream_writers import StreamWriters
from upriver.model import computer_clock
from upriver.model.times import SECOND
from upriver.service.service import Service
from upriver.service.settings import HTTP
from upriver.web.refusals import Refusal

T = TypeVar("T")

BODIES_HELD = 4  # the memory for requests in progress, in bodies of the largest size
_SECONDS_A_MIB = 2
_ENCODINGS = ("", "identity", "gzip")


class BodyIntake:
    """Receives and stores the bodies that are sent to one endpoint."""

    def __init__(self, service: Service, collector: str, path: str, format: str) -> None:
        settings = service.settings.serve
        self._recorder, self._most = service.recorder, settings.max_body
        self._seconds = (settings.tick + settings.store_timeout) / SECOND
        self._origin = Relayed(collector, path, format, collector, None)
        self._writers = StreamWriters(
            service.sink(service.components[HTTP], path, format, collector)
        )
        self._thread = ThreadPoolExecutor(1, collector)
        self._held = 0

    @asynccontextmanager
    async def receiving(self, request: Request) -> AsyncIterator[bytes]:
        """Gives the decompressed body. The block must end in time, or the answer is 503."""
        encoding = request.headers.get("content-encoding", "").lower()
        if encoding not in _ENCODINGS:
            raise Refusal(415, "the only Content-Encoding is gzip")
        # With nothing waiting, only a write can show that the store works again.
        recorder = self._recorder
        if recorder.component.state == "failing" and recorder.stored < recorder.accepted:
            raise Refusal(503, "the store is failing; try again later")
        with ExitStack() as holding:
            body = b"".join([self._hold(part, holding) async for part in request.stream()])
            try:
                async with asyncio.timeout(self._seconds) as limit:
                    if encoding == "gzip":
                        body = self._hold(await self.in_thread(self._gunzip, body), holding)
                    # A large body that could never be in time would be sent and stored for ever.
                    limit.reschedule((limit.when() or 0) + _SECONDS_A_MIB * len(body) / 2**20)
                    yield body
            except TimeoutError:
                raise Refusal(503, "the store is behind; try again later") from None

    async def in_thread(self, work: Callable[[bytes], T], body: bytes) -> T:
        """Runs `work` off the event loop, on one body at a time."""
        return await asyncio.wrap_future(self._thread.submit(work, body))

    async def store(self, message: bytes, source: str) -> None:
        """Stores a message, and returns once it is durable."""
        writer = self._writer(source)
        await writer.put([message])
        await writer.saved()

    async def store_once(self, message: bytes, identifier: str) -> None:
        """Stores a message unless one with this UUID is there, and returns once it is durable."""
        writer = self._writer(None)
        await writer.forward([message], [computer_clock.wall()], [identifier])
        await writer.saved()

    def _writer(self, source: str | None) -> StreamWriter:
        return self._writers.of(self._origin._replace(label=source))

    def _hold(self, data: bytes, holding: ExitStack) -> bytes:
        if self._held + len(data) > BODIES_HELD * self._most:
            raise Refusal(503, "too much is waiting to be stored; try again later")
        self._held += len(data)
        holding.callback(self._release, len(data))
        return data

    def _release(self, size: int) -> None:
        self._held -= size

    def _gunzip(self, body: bytes) -> bytes:
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
                plain = file.read(self._most + 1)
        except (OSError, EOFError, zlib.error):
            raise Refusal(400, "the body is not valid gzip") from None
        if len(plain) > self._most:
            raise Refusal(413, f"the decompressed body is over {self._most} bytes; see `max_body`")
        return plain
