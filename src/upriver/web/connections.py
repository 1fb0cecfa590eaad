"""Adds two things to uvicorn's protocols: a limit on connections, and timeouts for slow clients."""

import asyncio
from typing import Any, ClassVar, cast

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from upriver.model.times import SECOND
from upriver.service.settings import ServeSettings
from upriver.web.refusals import RETRY_SECONDS

_FULL = (
    f"HTTP/1.1 503 Service Unavailable\r\nRetry-After: {RETRY_SECONDS}\r\n"
    "Content-Length: 0\r\nConnection: close\r\n\r\n"
).encode()


class _DropsStalledReaders(asyncio.Protocol):
    stall_seconds: ClassVar[float]
    transport: asyncio.Transport
    _stall: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        # Even a few unsent bytes keep a closed transport open, so any must start the watch.
        cast(asyncio.Transport, transport).set_write_buffer_limits(0)
        super().connection_made(transport)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._expect_progress(None)

    def resume_writing(self) -> None:
        super().resume_writing()
        _cancel(self._stall)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        _cancel(self._stall)

    def _expect_progress(self, unsent_before: int | None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent_before is not None and unsent >= unsent_before:
            self.transport.abort()
        else:
            loop = asyncio.get_running_loop()
            self._stall = loop.call_later(self.stall_seconds, self._expect_progress, unsent)


class _Http(_DropsStalledReaders, H11Protocol):
    most_connections: ClassVar[int]
    _idle: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > self.most_connections:
            self.connections.discard(self)
            self.transport.write(_FULL)
            self.transport.close()
        else:
            self._expect_request()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def handle_websocket_upgrade(self, event: h11.Request) -> None:
        _cancel(self._idle)
        super().handle_websocket_upgrade(event)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        _cancel(self._idle)

    def _expect_request(self) -> None:
        """Starts the idle timer. uvicorn's own starts only after a reply, and any byte stops it."""
        _cancel(self._idle)
        self._idle = self.loop.call_later(self.stall_seconds, self._close_unless_busy)

    def _close_unless_busy(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


class _WebSocket(_DropsStalledReaders, WebSocketsSansIOProtocol):
    pass


def protocols(settings: ServeSettings) -> tuple[type[asyncio.Protocol], type[asyncio.Protocol]]:
    """Returns the protocols for HTTP and WebSockets.

    uvicorn takes classes, so these hold the settings.
    """

    class Http(_Http):
        stall_seconds = settings.client_timeout / SECOND
        most_connections = settings.max_connections

    class WebSocket(_WebSocket):
        stall_seconds = Http.stall_seconds

    return Http, WebSocket


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
