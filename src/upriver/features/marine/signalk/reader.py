"""Reads the store for a request, and turns errors into responses."""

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


class BoundedReader:
    """Reads the store on another thread, and refuses when too many reads are waiting."""

    def __init__(self, publisher_context: PublisherContext, most_waiting: int) -> None:
        self._publisher_context, self._free_slots = publisher_context, most_waiting

    async def read(self, reader: Callable[[Feed], T]) -> T:
        if not self._free_slots:
            raise BusyError("too many requests are waiting; try again in a moment")
        self._free_slots -= 1
        try:
            return await self._publisher_context.read(reader)
        finally:
            self._free_slots += 1


def refusal(error: UpriverError) -> Response:
    """Returns the HTTP response for an error."""
    status = {InputError: 400, NotFoundError: 404}
    code = next((code for kind, code in status.items() if isinstance(error, kind)), 503)
    return JSONResponse({"message": str(error)}, code)


def answering(handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    """Makes an endpoint of a handler that returns JSON text."""

    @wraps(handler, assigned=("__name__",))
    async def answer(request: Request) -> Response:
        try:
            return Response(await handler(request), media_type="application/json")
        except UpriverError as error:
            return refusal(error)

    return answer
