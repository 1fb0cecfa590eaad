"""Lines in UDP datagrams."""

import asyncio
import logging
import socket
from contextlib import closing, suppress

from pydantic import field_validator

from upriver.clients.endpoints import listening_endpoint
from upriver.collect.backlog import Backlog
from upriver.collect.collector import Collector, Sink
from upriver.collect.feeds import LineFeedSettings, SilenceError, trying_to
from upriver.collect.lines import split_lines
from upriver.collect.receive_buffers import RECEIVE_BUFFER, ReceiveBuffer

_BATCH, _LONGEST_DATAGRAM = 1000, 2**16
_LOG_SECONDS = 1.0

log = logging.getLogger(__name__)


class UdpSettings(LineFeedSettings):
    """The settings of a `udp://` collector."""

    @field_validator("url")
    @classmethod
    def _can_be_listened_on(cls, url: str) -> str:
        listening_endpoint(url)
        return url

    def listening_urls(self) -> list[str]:
        return [self.url]


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, backlog: Backlog, sink: Sink) -> None:
        self._backlog, self._sink = backlog, sink
        self._unlogged = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket: socket.socket = transport.get_extra_info("socket").dup()
        self._socket.setblocking(False)
        self._buffer = ReceiveBuffer(self._socket)

    def connection_lost(self, exc: Exception | None) -> None:
        self._log_drops()
        self._socket.close()

    def datagram_received(self, data: bytes, addr: object) -> None:
        # No line continues in the next datagram, which may be lost or be another sender's.
        self._backlog.offer(split_lines(data))
        # asyncio reads one datagram in each turn of the loop, which a burst outruns.
        with suppress(OSError):
            for _ in range(_BATCH):
                if self._backlog.is_full:
                    break
                self._backlog.offer(split_lines(self._socket.recv(_LONGEST_DATAGRAM)))
        self._count_drops()

    def _count_drops(self) -> None:
        if new := self._buffer.new_drops():
            if not self._unlogged:
                asyncio.get_running_loop().call_later(_LOG_SECONDS, self._log_drops)
            self._unlogged += new
            self._sink.lost(new)

    def _log_drops(self) -> None:
        if self._unlogged:
            log.warning(
                "%s: lost %d datagrams, for which the system had no room; "
                "raise net.core.rmem_max to %d if it is lower",
                self._backlog.origin,
                self._unlogged,
                RECEIVE_BUFFER,
            )
        self._unlogged = 0


class UdpCollector(Collector[UdpSettings]):
    """Stores the lines in the datagrams that reach a port."""

    Settings = UdpSettings

    async def run(self, sink: Sink) -> None:
        address = listening_endpoint(self.settings.url)
        backlog = Backlog(self.settings.url, self.settings.silence, sink.lost)
        with trying_to(f"listen on {address}"):
            transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: _Datagrams(backlog, sink), local_addr=(address.host, address.port)
            )
        with closing(transport):
            # Silence ends the stream only: binding again would fix nothing, and lose datagrams.
            while True:
                with suppress(SilenceError):
                    await backlog.wait()
                    with sink.open() as writer:
                        await backlog.forward(writer)
