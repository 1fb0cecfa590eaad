"""The two WebSockets: the stream of new values, and playback."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from upriver.features.marine.deltas import as_json
from upriver.features.marine.signalk.client import Client
from upriver.features.marine.signalk.hub import Hub
from upriver.features.marine.signalk.identity import SERVER, SPECIFICATION, Identity
from upriver.features.marine.signalk.outbox import TRY_AGAIN_LATER
from upriver.features.marine.signalk.parameters import choice
from upriver.features.marine.signalk.playback import Playback
from upriver.features.marine.signalk.reader import BoundedReader, BusyError, refusal
from upriver.features.marine.signalk.state import LatestValue, latest_values
from upriver.features.marine.signalk.subscriptions import (
    AT_ONCE,
    Subscription,
    Subscriptions,
    parse_subscriptions,
)
from upriver.model.errors import InputError, UpriverError
from upriver.model.spans import END
from upriver.model.times import format_time
from upriver.service.service import Service

Job = Callable[[], Awaitable[None]]

LONGEST_MESSAGE = 2**16
MOST_PLAYBACKS = 8
_CLOSING_SECONDS = 30


def routes(identity: Identity, present: BoundedReader, service: Service) -> APIRouter:
    router = APIRouter()
    hub = Hub(service.publisher_context("signalk-stream"))
    playing, playback_slots = (
        service.publisher_context("signalk-playback"),
        asyncio.Semaphore(MOST_PLAYBACKS),
    )

    def new_client(own: str, until: Callable[[], int]) -> Client:
        async def read_latest(wanted: Subscriptions) -> list[LatestValue]:
            most, moment = identity.most_contexts, until()
            return await present.read(lambda feed: latest_values(feed, wanted, own, most, moment))

        return Client(read_latest)

    @router.websocket("/signalk/v1/stream")
    async def stream(socket: WebSocket) -> None:
        try:
            own = await identity.own()
            session = StreamSession(
                socket, own, new_client(own, lambda: END), cached_by_default=True
            )
        except UpriverError as error:
            await socket.send_denial_response(refusal(error))
            return
        async with hub.joined(session.client):
            await session.run({"timestamp": format_time(time.time_ns() // 10**6 * 10**6)})

    @router.websocket("/signalk/v1/playback")
    async def playback(socket: WebSocket) -> None:
        try:
            own, player = await identity.own(), Playback(socket, playing, service.ticks.seconds)
            client = new_client(own, lambda: player.position)
            session = StreamSession(socket, own, client, cached_by_default=False)
            if playback_slots.locked():
                raise BusyError(f"{MOST_PLAYBACKS} playbacks are running, which is the limit")
            async with playback_slots:
                await player.check()
                hello = {"startTime": format_time(player.start), "playbackRate": player.rate}
                await session.run(hello, partial(player.play, client))
        except UpriverError as error:
            await socket.send_denial_response(refusal(error))

    return router


class StreamSession:
    """One connection, from its hello to its close."""

    def __init__(
        self, socket: WebSocket, own: str, client: Client, cached_by_default: bool
    ) -> None:
        self._socket, self._own, self.client = socket, own, client
        contexts = {"self": [own], "all": ["*"], "none": []}
        chosen = contexts[choice(socket, "subscribe", [*contexts], "self")]
        self._first = [Subscription(context, "*", AT_ONCE) for context in chosen]
        default = as_json(cached_by_default)
        self._cached = choice(socket, "sendCachedValues", ("true", "false"), default) == "true"

    async def run(self, hello: dict[str, Any], *others: Job) -> None:
        socket, outbox = self._socket, self.client.outbox
        await socket.accept()
        about = {"name": SERVER, "version": SPECIFICATION, "self": self._own}
        outbox.put([as_json(about | hello | {"roles": ["master", "main"]})])
        jobs: list[Job] = [self._listen, partial(outbox.deliver, socket.send_text), *others]
        tasks = [asyncio.create_task(self._guarded(job)) for job in jobs]
        try:
            ends: list[asyncio.Future[Any]] = [*tasks, outbox.ended]
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.client.close()
            for task in tasks:
                task.cancel()
        for ended in done:
            ended.result()
        if outbox.ended.done():
            # A client that reads nothing cannot be told, and one that has left need not be.
            with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await socket.close(*outbox.ended.result())

    async def _guarded(self, job: Job) -> None:
        try:
            await job()
        except WebSocketDisconnect:
            pass
        except UpriverError as error:
            # A close frame has room for 123 bytes.
            self.client.outbox.end(TRY_AGAIN_LATER, as_json(str(error))[1:-1][:120])

    async def _listen(self) -> None:
        await self.client.change(self._first, send_latest=self._cached)
        while (event := await self._socket.receive())["type"] == "websocket.receive":
            message: dict[str, Any] = {}
            try:
                message = _parse(event.get("text") or event.get("bytes") or "")
                await self._handle(message)
            except InputError as error:
                self._reply(message, 400, str(error))
            await asyncio.sleep(0)  # Receiving does not yield while messages are waiting.

    async def _handle(self, message: dict[str, Any]) -> None:
        if "subscribe" in message or "unsubscribe" in message:
            await self.client.change(parse_subscriptions(message, self._own), send_latest=True)
            self._reply(message, 200, "done")
        elif message:  # An empty one keeps the connection alive.
            self._reply(message, 501, "this stream takes only `subscribe` and `unsubscribe`")

    def _reply(self, message: dict[str, Any], status: int, text: str) -> None:
        reply: dict[str, Any] = {"errorMessage": text}
        if isinstance(request := message.get("requestId"), str):
            reply = {"requestId": request, "state": "COMPLETED", "statusCode": status}
            reply["message"] = text
        elif status == 200:
            return
        self.client.outbox.put([as_json(reply)])


def _parse(text: str | bytes) -> dict[str, Any]:
    if len(text) > LONGEST_MESSAGE:
        raise InputError(f"a message is limited to {LONGEST_MESSAGE:,} characters")
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(text), dict):
            return message
    raise InputError("a message must be a JSON object")
