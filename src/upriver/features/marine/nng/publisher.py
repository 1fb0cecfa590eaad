"""Publishes stored records or values as GOSK's raw or mapped messages over NNG."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from upriver.clients.endpoints import listening_endpoint
from upriver.features.marine.nng import catch_up
from upriver.features.marine.nng import protocol as nng
from upriver.features.marine.nng.mapped import mapped_messages
from upriver.model.extras import require_extra
from upriver.publish.context import PublisherContext
from upriver.publish.publisher import Publisher, PublisherSettings

if TYPE_CHECKING:
    import pynng

_LONGEST_REQUEST = 1024
_SENT_AT_ONCE = 500
_SEND_MILLISECONDS = 10_000


class NngPublisherSettings(PublisherSettings):
    """The keys of a publisher of the type `nng`."""

    url: str
    messages: nng.Kind = "mapped"
    catch_up: str | None = None

    @field_validator("url", "catch_up")
    @classmethod
    def _names_a_port(cls, url: str) -> str:
        listening_endpoint(nng.over_tcp(url))
        return url

    def listening_urls(self) -> list[str]:
        return [self.url, self.catch_up] if self.catch_up else [self.url]


class NngPublisher(Publisher[NngPublisherSettings]):
    """Broadcasts new messages, and with `catch_up` answers requests for earlier ones."""

    Settings = NngPublisherSettings

    def __init__(self, settings: NngPublisherSettings, folder: Path) -> None:
        require_extra("marine", "pynng")
        super().__init__(settings, folder)

    async def run(self, context: PublisherContext) -> None:
        import pynng

        settings = self.settings
        # The broadcast starts with the next record. Earlier ones are sent by `catch_up`.
        newest = await context.read(lambda feed: feed.snapshot.last_record())
        with ExitStack() as stack:
            broadcaster = stack.enter_context(
                pynng.Pub0(send_buffer_size=nng.LARGEST_QUEUE, recv_max_size=_LONGEST_REQUEST)
            )
            _listen(broadcaster, settings.url)
            jobs = [partial(self._broadcast, broadcaster, context, newest)]
            if settings.catch_up:
                replier = stack.enter_context(
                    pynng.Rep0(recv_max_size=_LONGEST_REQUEST, send_timeout=_SEND_MILLISECONDS)
                )
                _listen(replier, settings.catch_up)
                jobs.append(partial(self._answer, replier, context))
            context.connected()
            async with asyncio.TaskGroup() as group:
                for job in jobs:
                    group.create_task(job())

    async def _broadcast(self, socket: "pynng.Pub0", context: PublisherContext, after: int) -> None:
        async for messages in self._new_messages(context, after):
            for count, message in enumerate(messages, 1):
                socket.send(message.encode())  # PUB never waits: it drops what does not fit.
                if count % _SENT_AT_ONCE == 0:
                    await asyncio.sleep(0)

    async def _new_messages(
        self, context: PublisherContext, after: int
    ) -> AsyncIterator[list[str]]:
        settings = self.settings
        if settings.messages == "raw":
            async for records in context.records(after):
                yield catch_up.raw_messages(records, settings)
        else:
            async for found in context.live():
                chosen = [part for part in found if settings.selects(part.track)]
                yield await asyncio.to_thread(mapped_messages, chosen)

    async def _answer(self, socket: "pynng.Rep0", context: PublisherContext) -> None:
        import pynng

        page = catch_up.raw_page if self.settings.messages == "raw" else catch_up.mapped_page
        while True:
            match nng.parsed(await nng.receive(socket) or b""):
                case {"after": str() | None as cursor}:
                    answer = await context.read(partial(page, self.settings, cursor))
                case _:
                    answer = b'{"error":"ask with {\\"after\\": a cursor or null}"}'
            with suppress(pynng.Timeout):  # The requester has stopped reading.
                await socket.asend(answer)


def _listen(socket: "pynng.Socket", url: str) -> None:
    address = listening_endpoint(url)
    with nng.nng_errors(f"listen on {address}"):
        socket.listen(f"tcp://{address}")
