"""Limits on how large and how slow a request may be."""

import asyncio

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Receive, Scope

from upriver.model.times import SECOND
from upriver.service.settings import ServeSettings
from upriver.web.refusals import Refusal

LONGEST_HEAD = 16 * 2**10
LONGEST_WEBSOCKET_MESSAGE = 2**20
LARGEST_API_JSON = 2 * 2**20  # Parsed, it can take thirty times as much.
_SPOOLED_PATHS = ("/api/v1/uploads",)  # Their bodies go to disk, not into memory.
SLOWEST_BODY = 500  # bytes a second, which a satellite link still manages


def check_head(request: Scope) -> None:
    """Refuses a head that is too long. The parser misses one that arrives in a single piece."""
    size = sum(len(name) + len(value) + 4 for name, value in request["headers"])
    if size + len(request["raw_path"]) + len(request["query_string"]) > LONGEST_HEAD:
        raise Refusal(431, f"the URL and headers are over {LONGEST_HEAD} bytes")


async def short_body(request: Request, most: int, what: str) -> bytes:
    """Reads a body of at most `most` bytes, for routes that anyone may send to."""
    body = b""
    async for part in request.stream():
        if len(body := body + part) > most:
            raise Refusal(413, f"{what} is at most {most} bytes")
    return body


class LimitedBody:
    """Wraps an HTTP request's `receive`, and refuses a body that is too large or too slow."""

    def __init__(self, request: Scope, receive: Receive, settings: ServeSettings) -> None:
        headers = Headers(scope=request)
        key = "max_upload" if request["path"] in _SPOOLED_PATHS else "max_body"
        self._receive, self._most, self._advice = receive, getattr(settings, key), f"see `{key}`"
        is_json = "json" in headers.get("content-type", "").lower()
        if is_json and request["path"].startswith("/api/v1/") and self._most > LARGEST_API_JSON:
            self._most, self._advice = LARGEST_API_JSON, "send it in parts"
        self._timeout = self._seconds_left = settings.client_timeout / SECOND
        self._size, self._is_complete = 0, False
        self._check_size(int(headers.get("content-length", 0)))

    async def __call__(self) -> Message:
        if self._is_complete:  # A streamed reply is listening for the client to leave.
            return await self._receive()
        clock = asyncio.get_running_loop().time
        started = clock()
        try:
            async with asyncio.timeout(self._seconds_left):
                message = await self._receive()
        except TimeoutError:
            raise Refusal(408, "the body came too slowly") from None
        size = len(message.get("body", b""))
        left = self._seconds_left - (clock() - started) + size / SLOWEST_BODY
        self._seconds_left = min(left, self._timeout)
        self._size, self._is_complete = self._size + size, not message.get("more_body")
        self._check_size(self._size)
        return message

    def _check_size(self, size: int) -> None:
        if size > self._most:
            raise Refusal(413, f"the body is over {self._most} bytes; {self._advice}")
