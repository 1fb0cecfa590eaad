"""Reads the store for a request, and turns errors into responses."""

import json
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from upriver.engine.engine import Engine
from upriver.engine.feed import Feed
from upriver.model.errors import InputError, NotFoundError, UpriverError
from upriver.publish.context import PublisherContext

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[str | Response]]


class BusyError(UpriverError):
    """Too much is being asked at once."""


class BoundedReader:
    """Reads the store on another thread, and refuses when too many reads are waiting."""

    def __init__(self, publisher_context: PublisherContext, most_waiting: int) -> None:
        self._publisher_context, self._free_slots = publisher_context, most_waiting

    async def read(self, reader: Callable[[Feed], T]) -> T:
        return await self._in_turn(lambda: self._publisher_context.read(reader))

    async def call(self, function: Callable[[Engine], T]) -> T:
        return await self._in_turn(lambda: self._publisher_context.call(function))

    async def _in_turn(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self._free_slots:
            raise BusyError("too many requests are waiting; try again in a moment")
        self._free_slots -= 1
        try:
            return await work()
        finally:
            self._free_slots += 1


def parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("this is not valid JSON; send a JSON object") from None


def parse_object(text: str | bytes) -> dict[str, Any]:
    if not isinstance(message := parse_json(text), dict):
        raise InputError("a message must be a JSON object")
    return message


def refusal(error: UpriverError) -> Response:
    """Returns the HTTP response for an error."""
    status = {InputError: 400, NotFoundError: 404}
    code = next((code for kind, code in status.items() if isinstance(error, kind)), 503)
    return JSONResponse({"message": str(error)}, code)


def answering(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    """Makes an endpoint of a handler that returns JSON text, or a whole response."""

    @wraps(handler, assigned=("__name__",))
    async def answer(request: Request) -> Response:
        try:
            reply = await handler(request)
        except UpriverError as error:
            return refusal(error)
        return Response(reply, media_type="application/json") if isinstance(reply, str) else reply

    return answer
