"""From a stream of bytes to one message a line."""

import asyncio
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from upriver.collect.backlog import Backlog
from upriver.collect.collector import LONGEST_MESSAGE, Branch, Sink
from upriver.collect.feeds import FeedError, cause
from upriver.model.records import UNDECODED

_CLOSED = re.compile(rb"(}|\*[0-9A-Fa-f]{2})$")  # as JSON, or by a checksum


def pieces(data: bytes) -> list[bytes]:
    """Cuts data into messages that are no longer than the limit."""
    return [data[at : at + LONGEST_MESSAGE] for at in range(0, len(data), LONGEST_MESSAGE)]


def split_lines(data: bytes) -> list[bytes]:
    """Splits data at each CR or LF. Empty lines are dropped, so a read may end inside a CRLF."""
    lines = data.splitlines()
    if len(data) > LONGEST_MESSAGE:
        return [piece for line in lines for piece in pieces(line)]
    return list(filter(None, lines))


class MessageSplitter:
    """Splits arriving bytes into lines, and holds back an unfinished one."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        lines = []
        if end := max(data.rfind(b"\n"), data.rfind(b"\r")) + 1:
            self._rest += data[:end]
            lines = self.finish()
        self._rest += data[end:]
        while len(self._rest) >= LONGEST_MESSAGE:
            lines.append(bytes(self._rest[:LONGEST_MESSAGE]))
            del self._rest[:LONGEST_MESSAGE]
        return lines

    def finish(self) -> list[bytes]:
        rest = bytes(self._rest)
        self._rest.clear()
        return split_lines(rest)


def _keep_alive(opened: socket.socket) -> None:
    """Has the system notice within a minute that the other end is gone, though it said nothing."""
    with suppress(OSError, AttributeError):  # It has closed already, or the system names others.
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)


class LineConnection(asyncio.Protocol):
    """A connection whose lines are stored.

    It does not use a StreamReader, which discards the bytes that it holds when a connection breaks.
    """

    transport: asyncio.Transport

    def __init__(
        self, origin: str, silence: int, lost: Callable[[int], None] = lambda _: None
    ) -> None:
        self._backlog = Backlog(origin, silence, lost)
        self._splitter = MessageSplitter()
        self._is_ended_by_sender = False
        self.opened = asyncio.Event()
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if opened := transport.get_extra_info("socket"):
            _keep_alive(opened)
        self.opened.set()

    def data_received(self, data: bytes) -> None:
        self._backlog.add(self._splitter.feed(data))
        if self._backlog.is_full:
            self.transport.pause_reading()

    def eof_received(self) -> None:
        self._is_ended_by_sender = True

    def connection_lost(self, exc: Exception | None) -> None:
        how = f"broke: {cause(exc)}" if exc else "was closed"
        self._backlog.end(FeedError(f"the connection to {self._backlog.origin} {how}"))
        self.closed.set()

    def close(self) -> None:
        if not self.transport.is_closing():
            self.transport.abort()

    async def store(self, sink: Sink) -> None:
        """Stores lines as one stream until the connection ends, and then raises FeedError."""
        with sink.open() as writer:
            try:
                while True:
                    if not self._backlog.is_full:
                        self.transport.resume_reading()
                    await self._backlog.wait()
                    await self._backlog.store_batch(writer)
            finally:
                self.close()
                rest = self._splitter.finish()
                if self._is_ended_by_sender or all(map(_CLOSED.search, rest)):
                    self._backlog.add(rest)
                    rest = []
                await self._backlog.flush(writer)
                if rest:  # A number that was cut would pass for a smaller one.
                    with sink.open(Branch(format=UNDECODED)) as apart:
                        self._backlog.add(rest)
                        await self._backlog.flush(apart)
