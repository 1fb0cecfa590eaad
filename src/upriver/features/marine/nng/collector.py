"""GOSK's raw and mapped messages, from an NNG publisher."""

import asyncio
import json
import time
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from upriver.clients.endpoints import remote_endpoint
from upriver.collect.collector import LONGEST_MESSAGE, Collector, Relayed, Sink
from upriver.collect.feeds import FeedError, FeedSettings, SilenceError
from upriver.collect.stream_writers import StreamWriters
from upriver.features.marine.nng import protocol as nng
from upriver.features.marine.nng.protocol import RawMessage
from upriver.model.extras import require_extra
from upriver.model.rules import Name
from upriver.model.times import SECOND

if TYPE_CHECKING:
    import pynng

_FORMATS_BY_TYPE = {"nmea0183": "nmea0183", "modbus": "modbus", "canbus": "can"}
_LARGEST_PAGE = 64 * 2**20
_WAKE_MILLISECONDS, _ANSWER_MILLISECONDS = 1000, 60_000
_DIAL_SECONDS = 5


class NngSettings(FeedSettings):
    formats: dict[str, Name] = {}  # noqa: RUF012
    catch_up: str | None = None

    @field_validator("url", "catch_up")
    @classmethod
    def _names_a_peer(cls, url: str) -> str:
        remote_endpoint(nng.over_tcp(url, "nng+tcp"))
        return url


class NngCollector(Collector[NngSettings]):
    Settings = NngSettings

    def __init__(self, settings: NngSettings, folder: Path) -> None:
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
                    await self._listen(subscriber, streams)
                    return
                with pynng.Req0(
                    recv_timeout=_ANSWER_MILLISECONDS,
                    send_timeout=_ANSWER_MILLISECONDS,
                    recv_max_size=_LARGEST_PAGE,
                ) as asker:
                    await _dial(asker, settings.catch_up)
                    await self._follow(subscriber, asker, streams, await self._cursor(sink))

    async def _listen(self, subscriber: "pynng.Sub0", streams: "_Streams") -> None:
        heard, silence = time.monotonic_ns(), self.settings.silence
        while True:
            if (first := await nng.receive(subscriber)) is not None:
                messages = [first, *nng.waiting(subscriber, 1000)]
                await streams.store([(m, nng.raw_message(nng.parsed(m))) for m in messages])
                heard = time.monotonic_ns()
            elif not subscriber.pipes:
                raise FeedError(f"{self.settings.url} closed the connection")
            elif silence and time.monotonic_ns() - heard > silence:
                raise SilenceError(self.settings.url, silence)

    async def _follow(
        self, subscriber: "pynng.Sub0", asker: "pynng.Req0", streams: "_Streams", cursor: str | None
    ) -> None:
        """Takes everything from pages, which have no gaps. A broadcast only says when to ask."""
        while True:
            await asker.asend(json.dumps({"after": cursor}).encode())
            if (answer := await nng.receive(asker)) is None:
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
                if not asker.pipes:
                    raise FeedError(f"{self.settings.catch_up} closed the connection")

    async def _cursor(self, sink: Sink) -> str | None:
        if not (last := await sink.last(url=self.settings.url)):
            return None
        found = None if last.forwarded_as else nng.read_page(last.data)
        return found[0].cursor if found else last.forwarded_as


class _Streams:
    """Raw messages go to a stream for each collector, and all others to this collector's own."""

    def __init__(self, settings: NngSettings, sink: Sink) -> None:
        self._settings, self._sink = settings, sink
        self._inlets, self._stack = StreamWriters(sink), ExitStack()
        for name in settings.formats:  # A misspelt format shows before any message comes.
            with sink.open(self._origin(name, None)):
                pass
        self.start_again()

    def start_again(self) -> None:
        """Readings that come again are merged only if they come in another stream."""
        self._stack.close()
        self._own = self._stack.enter_context(self._sink.open())

    def close(self) -> None:
        self._inlets.close()
        self._stack.close()

    async def store(self, messages: list[tuple[bytes, RawMessage | None]]) -> None:
        """In order, so that the last record stored vouches for all before it."""
        for origin, run in groupby(
            messages, lambda pair: pair[1] and self._origin(pair[1].collector, pair[1].type)
        ):
            if origin is None:
                await self._own.put([message for message, _ in run if message])
            else:
                _, arrivals, uuids, values, _ = zip(*(raw for _, raw in run), strict=True)
                await self._inlets.of(origin).forward(values, arrivals, uuids)

    def _origin(self, collector: str, kind: str | None) -> Relayed:
        settings = self._settings
        name = settings.formats.get(collector) or _FORMATS_BY_TYPE.get(kind or "", settings.format)
        return Relayed(collector, settings.url, name, settings.device, collector)


async def _dial(socket: "pynng.Socket", url: str) -> None:
    # A blocking dial would hold the event loop, and this kind reports no failure.
    socket.reconnect_time_min = socket.reconnect_time_max = 200
    socket.dial(f"tcp://{remote_endpoint(url)}", block=False)
    deadline = time.monotonic() + _DIAL_SECONDS
    while not socket.pipes:
        if time.monotonic() > deadline:
            raise FeedError(f"nothing of the right kind answers at {url}")
        await asyncio.sleep(0.01)
