"""The Python API for routes: off the event loop, and in the name of whoever is signed in."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from starlette.requests import HTTPConnection

from upriver.service.service import Service
from upriver.workspace import Workspace

T = TypeVar("T")

_MOST_AT_ONCE = 4


class Workspaces:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)

    def open(self, request: HTTPConnection) -> Workspace:
        """For one thread at a time. Close it when done."""
        author = request.state.author or self._service.author
        return Workspace(self._service.settings.folder, author=author)

    async def call(self, request: HTTPConnection, verb: Callable[[Workspace], T]) -> T:
        def in_thread() -> T:
            with self.open(request) as workspace:
                return verb(workspace)

        async with self._room:
            return await asyncio.to_thread(in_thread)
