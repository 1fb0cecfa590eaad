"""The Python API for routes: off the event loop, and in the name of whoever is signed in."""

import asyncio
import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from starlette.requests import HTTPConnection

from upriver.service.service import Service
from upriver.workspace import Workspace, engine_of

T = TypeVar("T")

MOST_READS, MOST_CHANGES = 4, 2
MOST_ROWS = 1_000_000
_IDLE_SECONDS = 5


class Workspaces:
    """A pool of open workspaces, which limits how many reads and changes run at once."""

    def __init__(self, service: Service) -> None:
        self.service = service
        # Changes can wait long for the store's lock, and must not crowd out reading.
        self._reads, self._changes = map(asyncio.Semaphore, (MOST_READS, MOST_CHANGES))
        # One stays open a while, since opening costs more than a small query.
        self._idle = queue.Queue[Workspace](1)
        self._closing: asyncio.TimerHandle | None = None
        service.at_exit.callback(self._close)

    @contextmanager
    def _opened(self, request: HTTPConnection) -> Iterator[Workspace]:
        try:
            workspace = self._idle.get_nowait()
        except queue.Empty:
            workspace = Workspace(self.service.settings.folder)
            engine_of(workspace).row_limit = MOST_ROWS
        workspace.author = request.state.author or self.service.author
        try:
            yield workspace
            self._idle.put_nowait(workspace)
        except queue.Full:
            workspace.close()
        except BaseException:
            workspace.close()
            raise

    async def call(
        self,
        request: HTTPConnection,
        function: Callable[[Workspace], T],
        preview: str | None = None,
    ) -> T:
        """Runs a function of a workspace in a thread.

        `preview` is a dry run's token to hold it to.
        """

        def in_thread() -> T:
            with self._opened(request) as workspace, workspace.as_previewed(preview):
                return function(workspace)

        async with self._reads if request.scope.get("method") == "GET" else self._changes:
            try:
                return await asyncio.to_thread(in_thread)
            finally:
                if self._closing:
                    self._closing.cancel()
                self._closing = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close)

    def _close(self) -> None:
        with suppress(queue.Empty):
            self._idle.get_nowait().close()
