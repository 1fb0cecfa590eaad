"""Lines in UDP datagrams."""

import asyncio
from contextlib import closing, suppress

from pydantic import field_validator

from upriver.collect.backlog import Backlog
from upriver.collect.collector import Collector, Sink
from upriver.collect.feeds import FeedSettings, SilenceError, trying_to
from upriver.collect.lines import split_lines
from upriver.model.endpoints import listening_endpoint


class UdpSettings(FeedSettings):
    @field_validator("url")
    @classmethod
    def _can_be_listened_on(cls, url: str) -> str:
        listening_endpoint(url)
        return url


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog

    def datagram_received(self, data: bytes, addr: object) -> None:
        # No line continues in the next datagram, which may be lost or be another sender's.
        self._backlog.offer(split_lines(data))


class UdpCollector(Collector[UdpSettings]):
    Settings = UdpSettings

    async def run(self, sink: Sink) -> None:
        address = listening_endpoint(self.settings.url)
        backlog = Backlog(self.settings.url, self.settings.silence)
        with trying_to(f"listen on {address}"):
            transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: _Datagrams(backlog), local_addr=(address.host, address.port)
            )
        with closing(transport):
            # Silence ends the stream only: binding again would mend nothing, and lose datagrams.
            while True:
                with suppress(SilenceError):
                    first = await backlog.take()
                    with sink.open() as inlet:
                        await inlet.put(first)
                        await backlog.forward(inlet)
