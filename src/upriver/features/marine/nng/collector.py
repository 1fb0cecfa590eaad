"""Collects GOSK's raw and mapped messages from an NNG publisher."""

import asyncio
import json
import time
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from upriver.clients.endpoints import remote_endpoint
from upriver.collect.backlog import Backlog
from upriver.collect.collector import LONGEST_MESSAGE, Collector, Relayed, Sink
from upriver.collect.feeds import FeedError, FeedSettings, SilenceError
from upriver.collect.stream_writers import StreamWriters
from upriver.features.marine.nng import protocol as nng
from upriver.features.marine.nng.protocol import RawMessage
from upriver.model.errors import UpriverError
from upriver.model.extras import require_extra
from upriver.model.rules import Name
from upriver.model.times import SECOND

if TYPE_CHECKING:
    import pynng

_FORMATS_BY_TYPE = {"nmea0183": "nmea0183", "modbus": "modbus", "canbus": "can"}
LARGEST_PAGE = 64 * 2**20
_BACKLOG = 8 * 2**20  # bytes. GOSK wraps each line in about 200.
_WAKE_MILLISECONDS, _ANSWER_MILLISECONDS = 1000, 60_000
_DIAL_SECONDS = 5


class NngCollectorSettings(FeedSettings):
    """The keys of a collector with an `nng+tcp` URL."""

    formats: dict[str, Name] = {}  # noqa: RUF012
    catch_up: str | None = None

    @field_validator("url", "catch_up")
    @classmethod
    def _names_a_peer(cls, url: str) -> str:
        remote_endpoint(nng.over_tcp(url, "nng+tcp"))
        return url


class NngCollector(Collector[NngCollectorSettings]):
    """Subscribes to a broadcast, and with `catch_up` also fetches what it has missed."""

    Settings = NngCollectorSettings

    def __init__(self, settings: NngCollectorSettings, folder: Path) -> None:
        require_extra("marine", "pynng")
        super().__init__(settings, folder)

    async def run(self, sink: Sink) -> None:
        import pynng

        settings = self.settings
        with (
            nng.nng_errors(f"receive from {settings.url}"),
            pynng.Sub0(
                topics=b"",
                recv_timeout=_WAKE_MILLISECONDS,
                recv_buffer_size=1 if settings.catch_up else nng.LARGEST_QUEUE,
                recv_max_size=2 * LONGEST_MESSAGE,
            ) as subscriber,
        ):
            await _dial(subscriber, settings.url)
            with closing(_Streams(settings, sink)) as streams:
                if not settings.catch_up:
                    await self._listen(subscriber, streams, sink)
                    return
                with pynng.Req0(
                    recv_timeout=_ANSWER_MILLISECONDS,
                    send_timeout=_ANSWER_MILLISECONDS,
                    recv_max_size=LARGEST_PAGE,
                ) as requester:
                    await _dial(requester, settings.catch_up)
                    await self._follow(subscriber, requester, streams, await self._cursor(sink))

    async def _listen(self, subscriber: "pynng.Sub0", streams: "_Streams", sink: Sink) -> None:
        """Keeps emptying NNG's own queue, since that drops messages without counting them."""
        url = self.settings.url
        backlog = Backlog(url, self.settings.silence, sink.lost, _BACKLOG)

        async def receive() -> None:
            try:
                with nng.nng_errors(f"receive from {url}"):
                    while (first := await nng.receive(subscriber)) is not None or subscriber.pipes:
                        if first is not None:
                            backlog.offer([first, *nng.waiting(subscriber, nng.LARGEST_QUEUE)])
                backlog.end(FeedError(f"{url} closed the connection"))
            except UpriverError as error:
                backlog.end(FeedError(str(error)))

        receiving = asyncio.create_task(receive())
        try:
            await backlog.forward(streams)
        finally:
            receiving.cancel()
            await asyncio.wait([receiving])

    async def _follow(
        self,
        subscriber: "pynng.Sub0",
        requester: "pynng.Req0",
        streams: "_Streams",
        cursor: str | None,
    ) -> None:
        """Stores messages from pages, which have no gaps. A broadcast only says when to ask."""
        while True:
            await requester.asend(json.dumps({"after": cursor}).encode())
            if (answer := await nng.receive(requester)) is None:
                raise SilenceError(
                    str(self.settings.catch_up), _ANSWER_MILLISECONDS * SECOND // 1000
                )
            if not (found := nng.read_page(answer)):
                await streams.store([(answer, None)])
                raise FeedError(f"{self.settings.catch_up} is not a publisher's `catch_up` address")
            page, messages = found
            if page.kind == "raw":
                await streams.store(
                    [(json.dumps(m).encode(), nng.raw_message(m)) for m in messages]
                )
            else:
                if page.starts_over:
                    streams.start_again()
                # Whole, so that its cursor is stored with its values.
                await streams.store([(answer, None)] if messages else [])
            cursor = page.cursor
            if not page.more:
                await nng.receive(subscriber)
                if not requester.pipes:
                    raise FeedError(f"{self.settings.catch_up} closed the connection")

    async def _cursor(self, sink: Sink) -> str | None:
        """Returns where to carry on, from the last message that was stored."""
        if not (last := await sink.last(url=self.settings.url)):
            return None
        found = None if last.forwarded_as else nng.read_page(last.data)
        return found[0].cursor if found else last.forwarded_as


class _Streams:
    """Stores raw messages in a stream for each collector, and all others in one of its own."""

    def __init__(self, settings: NngCollectorSettings, sink: Sink) -> None:
        self._settings, self._sink = settings, sink
        self._writers, self._stack = StreamWriters(sink), ExitStack()
        for name in settings.formats:  # A misspelt format shows before any message comes.
            with sink.open(self._origin(name, None)):
                pass
        self.start_again()

    def start_again(self) -> None:
        """Opens a new stream, since repeated readings are merged only across streams."""
        self._stack.close()
        self._own = self._stack.enter_context(self._sink.open())

    def close(self) -> None:
        self._writers.close()
        self._stack.close()

    async def forward(self, messages: list[bytes], _arrivals: list[int], _: None) -> None:
        """Stores broadcasts. They state their own times."""
        await self.store([(each, nng.raw_message(nng.parsed(each))) for each in messages])

    async def store(self, messages: list[tuple[bytes, RawMessage | None]]) -> None:
        """Stores messages in order, so that the last one stored shows where to carry on."""
        for origin, run in groupby(
            messages, lambda pair: pair[1] and self._origin(pair[1].collector, pair[1].type)
        ):
            if origin is None:
                await self._own.put([message for message, _ in run if message])
            else:
                _, arrivals, uuids, values, _ = zip(*(raw for _, raw in run), strict=True)
                await self._writers.of(origin).forward(values, arrivals, uuids)

    def _origin(self, collector: str, kind: str | None) -> Relayed:
        settings = self._settings
        name = settings.formats.get(collector) or _FORMATS_BY_TYPE.get(kind or "", settings.format)
        return Relayed(
            collector, settings.url, name, settings.device, collector, keeps_arrivals=True
        )


async def _dial(socket: "pynng.Socket", url: str) -> None:
    # A blocking dial would hold the event loop, and this kind reports no failure.
    socket.reconnect_time_min = socket.reconnect_time_max = 200
    socket.dial(f"tcp://{remote_endpoint(url)}", block=False)
    deadline = time.monotonic() + _DIAL_SECONDS
    while not socket.pipes:
        if time.monotonic() > deadline:
            raise FeedError(f"nothing of the right kind answers at {url}")
        await asyncio.sleep(0.01)
