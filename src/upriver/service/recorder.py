"""The tick: what has arrived since the last one becomes one commit."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from upriver.api.ingest.delivery import Via
from upriver.api.ingest.reports import FileReport, UndecodedError
from upriver.api.rules.database_tables import RuleTables
from upriver.api.status.components import Component
from upriver.clients.waits import within
from upriver.collect.collector import Stored
from upriver.engine.live import Arrived, LiveRun, Source
from upriver.model.errors import StoreError
from upriver.model.records import Origin
from upriver.publish.context import Ticks
from upriver.service.ingest_queue import IngestQueue
from upriver.service.spool import recover
from upriver.store import Store
from upriver.workspace import Workspace

log = logging.getLogger(__name__)

T = TypeVar("T")

_RECHECK_SECONDS = 0.05  # whether messages can be set aside
_UNSAVED_SECONDS = 1  # how long they stay in memory alone while another writer is in the way


class Recorder:
    def __init__(self, store_folder: Path, author: str, ticks: Ticks, *, decodes: bool) -> None:
        self._folder, self._author = store_folder, author
        self._ticks, self._decodes = ticks, decodes
        self.is_stopping = False  # Nothing then waits for room, as it would be lost.
        self._tidy_fault: str | None = None
        self._thread = ThreadPoolExecutor(1, "store")
        self._run: LiveRun | None = None
        self._waiting, self._errands = IngestQueue(store_folder), 0
        self._full, self._room = asyncio.Event(), asyncio.Event()
        self.changed = asyncio.Event()  # set after any process's commit that is not a tick
        self.after_change: set[Callable[[], Awaitable[None]]] = set()  # awaited then
        self._noted, self._has_recovered = 0, False
        self.accepted = self.stored = 0  # messages so far
        self.commits, self.seconds = 0, 0.0
        self.component = Component("store", "store")

    @property
    def waiting(self) -> int:
        return self._waiting.count

    async def accept(self, part: Arrived) -> None:
        """Waits for room, unless it is another writer that is in the way.

        That can take hours, in which a feed would lose messages or their times of arrival.
        """
        try:
            while self._waiting.is_full and not self.is_stopping:
                if not (self._is_held_up() and self._waiting.set_aside()):
                    self._room.clear()
                    await within(_RECHECK_SECONDS, self._room)
        except asyncio.CancelledError:
            if self.is_stopping:
                self._add(part)
            raise
        self._add(part)

    def _is_held_up(self) -> bool:
        return bool(self._errands or (self._run and self._store.database.is_waiting))

    def _add(self, part: Arrived) -> None:
        self._waiting.add(part)
        self.accepted += len(part.messages)
        if self._waiting.is_full:
            self._full.set()

    async def settled(self, acknowledging: Source | None = None) -> None:
        """Returns once every message accepted so far is durable."""
        if acknowledging:
            self._waiting.acknowledging.add(acknowledging)
        accepted = self.accepted
        while self.stored < accepted:
            await self._ticks.next().wait()

    async def last(self, url: str | None, format: str | None, label: str | None) -> Stored | None:
        def find(_: LiveRun, store: Store) -> Stored | None:
            with store.reading():
                if not (number := store.journal.messages.last(url, format, label)):
                    return None
                data = b"".join(store.journal.read(number))
                return Stored(data, store.journal.record(number).forwarded_as)

        await self.settled()
        return await self._call(find)

    async def deliver(self, path: Path, device: str, format: str | None, via: Via) -> FileReport:
        """A file is a commit of its own, between ticks."""

        def ingest(*, run: bool) -> FileReport:
            with Workspace(self._folder.parent, author=self._author) as workspace:
                workspace.moves_out = False  # An upload would hold up the ticks.
                try:
                    result = workspace.ingest(path, device, format=format, run=run, via={path: via})
                except UndecodedError as error:
                    result = error.result
            return result.files[0]

        def keep(*_: object) -> FileReport:
            try:
                return ingest(run=self._decodes)
            except Exception:  # Whatever went wrong in making values, the bytes come first.
                log.debug("processing failed", exc_info=True)
                return ingest(run=False)

        return await self._between_ticks(keep)

    async def sync_rules(self, rows: bytes, origin: Origin) -> list[str]:
        """A table of rules is a commit of its own too."""

        def sync(*_: object) -> list[str]:
            with RuleTables(self._folder.parent, author=self._author) as tables:
                tables.moves_out = False
                return tables.sync(rows, origin)

        return await self._between_ticks(sync)

    async def _between_ticks(self, change: Callable[[LiveRun, Store], T]) -> T:
        self._errands += 1
        try:
            result = await self._call(change)
        finally:
            self._errands -= 1
        self._ticks.ring()
        return result

    async def with_store(self, function: Callable[[Store], T]) -> T:
        """Between ticks."""
        return await self._call(lambda _, store: function(store))

    async def run(self) -> None:
        """When the store fails this raises, and what is waiting stays for the next call."""
        loop, period = asyncio.get_running_loop(), self._ticks.seconds
        due = loop.time()
        while True:
            await self.tick()
            due = max(due + period, loop.time())
            await within(due - loop.time(), self._full)
            due = min(due, loop.time())

    async def tick(self) -> None:
        parts = self._waiting.take()
        if self._waiting.is_behind:
            self._full.set()
        else:
            self._full.clear()
        self._room.set()
        work = asyncio.ensure_future(self._call(lambda run, _: self._commit(run, parts)))
        try:
            while not (await asyncio.wait([work], timeout=_UNSAVED_SECONDS))[0]:
                if self._is_held_up():
                    self._waiting.set_aside()
        finally:
            # A commit cannot be called back, so even a shutdown waits to learn how it went.
            await asyncio.wait([work])
            if not work.exception():
                self.stored += self._waiting.forget_taken()
        has_committed, has_changed = work.result()
        if has_changed:
            self.changed.set()
            for follow in [*self.after_change]:
                await follow()
        if has_committed:
            self._ticks.ring()
            self._tidy_fault = await self._call(_tidy)
        self.component.report("running", (self._run and self._run.fault) or self._tidy_fault)

    async def close(self) -> None:
        """Stores what is still waiting."""
        try:
            await self.tick()
            while self.waiting:
                await self.tick()
        except StoreError as error:
            left = self.accepted - self.stored
            raise StoreError(f"{left} messages were not stored: {error}") from error
        finally:
            self._waiting.close()
            with suppress(StoreError):
                await self._call(lambda _, store: store.close())
            self._thread.shutdown()

    def _commit(self, run: LiveRun, parts: list[Arrived]) -> tuple[bool, bool]:
        """Whether it made a commit, and whether anything but ticks came before that."""
        history = self._store.history
        has_changed = bool(history.notable_between(self._noted, head := history.head(), 1))
        if is_due := bool(parts or run.is_behind):
            started = time.perf_counter()
            run.commit(parts)
            self.commits += 1
            self.seconds += time.perf_counter() - started
        self._noted = head
        return is_due, has_changed

    async def _call(self, function: Callable[[LiveRun, Store], T]) -> T:
        def with_store() -> T:
            if self._run is None:
                self._store = Store(self._folder)
                self._run = LiveRun(self._store, self._author, decodes=self._decodes)
            if not self._has_recovered:
                recover(self._run, self._store)
                self._has_recovered = True
            return function(self._run, self._store)

        return await asyncio.get_running_loop().run_in_executor(self._thread, with_store)


def _tidy(_: LiveRun, store: Store) -> str | None:
    """The messages are safe by now, so a failure here is only reported."""
    try:
        store.tidy()
    except StoreError as error:
        return str(error)
    return None
