"""Reading the store for a request, and refusing what cannot be answered."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import TypeVar

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from upriver.engine.feed import Feed
from upriver.model.errors import InputError, NotFoundError, UpriverError
from upriver.publish.context import PublisherContext

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[str]]


class BusyError(UpriverError):
    """Too much is being asked at once."""


class Reader:
    """An outlet with a bounded line of requests."""

    def __init__(self, outlet: PublisherContext, most_waiting: int) -> None:
        self._outlet, self._room = outlet, most_waiting

    async def read(self, reader: Callable[[Feed], T]) -> T:
        if not self._room:
            raise BusyError("too many requests are waiting; try again in a moment")
        self._room -= 1
        try:
            return await self._outlet.read(reader)
        finally:
            self._room += 1


def refusal(error: UpriverError) -> Response:
    status = {InputError: 400, NotFoundError: 404}
    code = next((code for kind, code in status.items() if isinstance(error, kind)), 503)
    return JSONResponse({"message": str(error)}, code)


def answering(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    """For a handler that returns JSON text."""

    @wraps(handler, assigned=("__name__",))
    async def answer(request: Request) -> Response:
        try:
            return Response(await handler(request), media_type="application/json")
        except UpriverError as error:
            return refusal(error)

    return answer
