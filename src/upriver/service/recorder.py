"""The tick: what has arrived since the last one becomes one commit."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from math import inf
from pathlib import Path
from typing import TypeVar

from upriver.api.ingest.delivery import Via
from upriver.api.ingest.ingesting import ingest
from upriver.api.ingest.read_options import ReadOptions
from upriver.api.ingest.reports import FileReport, UndecodedError
from upriver.api.rules.database_tables import sync_table
from upriver.api.status.blockage import LONG_WAIT
from upriver.api.status.components import Component
from upriver.api.upkeep import decode_files
from upriver.clients.waits import within
from upriver.collect.collector import Stored
from upriver.decode import formats
from upriver.engine.engine import Engine
from upriver.engine.folder import STORE
from upriver.engine.snapshot import Snapshot, Writer
from upriver.engine.thread import EngineThread
from upriver.engine.ticks.clock_rules import correct_clock, end_rules, note_offsets
from upriver.engine.ticks.clock_watch import ClockWatch
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.engine.ticks.spool import recover
from upriver.model import computer_clock
from upriver.model.errors import InputError, NotFoundError, StoreError
from upriver.model.records import Origin
from upriver.publish.context import Ticks
from upriver.service.ingest_queue import IngestQueue
from upriver.service.switching import Turns

log = logging.getLogger(__name__)

T = TypeVar("T")
Chore = Callable[[Engine], None]

_RECHECK_SECONDS = 0.05  # whether messages can be spooled
_RETRY_SECONDS = 60
_SATURATED_SECONDS = 1  # after the queue was last filled
_UNSAVED_SECONDS = 1  # how long they stay in memory alone while another writer is in the way


class Recorder:
    """A service's writer.

    One thread commits what has arrived at each tick. Another does what can take long: it stores
    and decodes files, follows tables of rules, and merges chunks.
    """

    def __init__(self, folder: Path, author: str, ticks: Ticks, *, decodes: bool) -> None:
        self._ticks, self._decodes = ticks, decodes
        self.is_stopping = False  # Then nothing waits for room, since its messages would be lost.
        self._flush_fault: str | None = None
        self._thread = EngineThread("store", folder, author)
        self._slow_thread = EngineThread("changes", folder, author)
        self._chores: dict[Chore, asyncio.Future[None]] = {}  # the latest run of each
        self._run: LiveRun | None = None
        self._waiting = IngestQueue(folder / STORE)
        self._full, self._room = asyncio.Event(), asyncio.Event()
        self._filled_at, self._turns = -inf, Turns()
        self._has_work = asyncio.Event()  # It ends the long pause of an idle service.
        self.changed = asyncio.Event()  # set after any process's commit that is not a tick
        self.after_change: set[Callable[[], Awaitable[None]]] = set()  # awaited after such a commit
        self._seen_commit, self._has_recovered = 0, False
        self.accepted = self.stored = 0  # messages so far
        self._spooled = 0  # how many of the first were durable when it last spooled
        self.commits, self.seconds = 0, 0.0
        self.component = Component("store", "store")
        self.clock = ClockWatch()
        self._has_dated_a_file = False  # since the last tick
        self._correct_after = 0.0  # A correction that fails is tried again only after a pause.

    @property
    def waiting(self) -> int:
        return self._waiting.count

    @property
    def is_saturated(self) -> bool:
        """Whether messages come faster than it can store them, though nothing is in its way."""
        return time.monotonic() < self._filled_at + _SATURATED_SECONDS and not self._is_blocked()

    async def accept(self, part: Arrived) -> None:
        """Queues messages for the next tick, and waits if the queue is full.

        While another writer is in the way, it spools them instead. That can take hours, in which a
        waiting feed would lose messages or their times of arrival.
        """
        try:
            while self._waiting.is_full and not self.is_stopping:
                if not (self._is_blocked() and self._waiting.spool_newest()):
                    self._room.clear()
                    await within(_RECHECK_SECONDS, self._room)
        except asyncio.CancelledError:
            if self.is_stopping:
                self._add(part)
            raise
        self._add(part)

    def _is_blocked(self) -> bool:
        return self._thread.waiting_since is not None

    def writer(self) -> Writer | None:
        """Tells who holds the store's write lock, if anyone does."""
        return self._thread.writer()

    def _add(self, part: Arrived) -> None:
        self._waiting.add(part)
        self.accepted += len(part.messages)
        self._has_work.set()
        if self._waiting.is_full:
            self._full.set()
            self._filled_at = time.monotonic()

    async def settled(self, acknowledging: Source | None = None) -> None:
        """Waits until every message accepted so far is committed."""
        if acknowledging:
            self._waiting.acknowledging.add(acknowledging)
        accepted = self.accepted
        while self.stored < accepted:
            await self._ticks.next().wait()

    async def saved(self) -> None:
        """Waits until every message accepted so far is committed, or durable in the spool."""
        accepted = self.accepted
        while max(self.stored, self._spooled) < accepted:
            await self._ticks.next().wait()

    async def last(self, url: str | None, format: str | None, label: str | None) -> Stored | None:
        def find(snapshot: Snapshot) -> Stored | None:
            if not (number := snapshot.last_message(url, format, label)):
                return None
            data = b"" if snapshot.is_erased(number) else b"".join(snapshot.raw(number))
            return Stored(data, snapshot.record(number).forwarded_as)

        await self.settled()
        return await self.read(find)

    async def deliver(self, path: Path, device: str, format: str | None, via: Via) -> FileReport:
        """Stores a file in a commit of its own, while ticks go on."""

        def attempt(engine: Engine, *, run: bool) -> FileReport:
            try:
                result = ingest(engine, path, device, {"format": format}, run=run, via={path: via})
            except UndecodedError as error:
                result = error.result
            # A zip file has a report on each of its members.
            return next((file for file in result.files if file.error), result.files[0])

        def keep(engine: Engine) -> FileReport:
            try:
                return attempt(engine, run=self._decodes)
            except Exception:  # Whatever went wrong in making values, the bytes come first.
                log.debug("processing failed", exc_info=True)
                return attempt(engine, run=False)

        report = await self._beside_ticks(keep)
        self._has_dated_a_file |= formats.may_use_arrival(report.format)
        return report

    async def deliver_together(
        self, files: Mapping[Path, Via], device: str, format: str | None
    ) -> list[FileReport]:
        """Stores files in one commit, or in a few around any that is refused. Reports on those."""

        def attempt(paths: list[Path], engine: Engine) -> list[FileReport]:
            if len(paths) < 2:
                return []
            try:
                options: ReadOptions = {"format": format}
                return ingest(engine, paths, device, options, run=self._decodes, via=files).files
            except UndecodedError as error:
                return error.result.files
            except (InputError, NotFoundError, OSError):
                half = len(paths) // 2
                return attempt(paths[:half], engine) + attempt(paths[half:], engine)
            except Exception:  # Each is then stored alone, if need be without its values.
                log.debug("processing failed", exc_info=True)
                return []

        reports = await self._beside_ticks(partial(attempt, [*files]))
        self._has_dated_a_file |= any(formats.may_use_arrival(each.format) for each in reports)
        return reports

    async def sync_rules(self, rows: bytes, origin: Origin) -> list[str]:
        """Follows a table of rules in a commit of its own, while ticks go on."""
        return await self._beside_ticks(lambda engine: sync_table(engine, rows, origin))

    async def _beside_ticks(self, change: Callable[[Engine], T]) -> T:
        def on_its_own(engine: Engine) -> T:
            # The thread's engine would keep what a large file made it cache.
            with Engine(engine.path, engine.author) as own:
                own.moves_to_storage = False
                return change(own)

        result = await self._slow_thread.call(on_its_own)
        self._has_work.set()
        self._ticks.notify()
        return result

    async def call(self, function: Callable[[Engine], T]) -> T:
        """Runs a function between ticks."""
        return await self._call(lambda _, engine: function(engine))

    async def read(self, reader: Callable[[Snapshot], T]) -> T:
        """Runs a function on a snapshot, between ticks."""

        def on_snapshot(engine: Engine) -> T:
            with engine.snapshot() as snapshot:
                return reader(snapshot)

        return await self.call(on_snapshot)

    async def run(self) -> None:
        """Ticks until cancelled. If the store fails it raises, and the queue is kept."""
        loop, period = asyncio.get_running_loop(), self._ticks.seconds
        due = loop.time()
        while True:
            self._has_work.clear()
            await self.tick()
            if self._ticks.is_idle and not self.waiting:
                await within(self._ticks.poll_seconds, self._has_work)
            due = max(due + period, loop.time())
            await within(due - loop.time(), self._full)
            due = min(due, loop.time())

    async def tick(self) -> None:
        """Commits the oldest waiting messages, and notifies those who follow the store."""
        parts = self._waiting.take()
        if self._waiting.is_behind:
            self._full.set()
        else:
            self._full.clear()
        self._room.set()
        has_dated, self._has_dated_a_file = self._has_dated_a_file or bool(parts), False
        seen = self._seen_commit
        work = asyncio.ensure_future(self._call(partial(self._commit, parts, has_dated)))
        try:
            await self._watch(work)
        finally:
            # A commit cannot be called back, so even a shutdown waits to learn how it went.
            await asyncio.wait([work])
            if not work.exception():
                self.stored += self._waiting.forget_taken()
        has_committed, has_changed = work.result()
        if self._run and self._run.leaves_files and self._start(decode_files):
            self._run.leaves_files = False
        if self.clock.is_rule_due and (self.is_stopping or time.monotonic() > self._correct_after):
            self._start(self._correct_clock)
        if has_changed:
            self.changed.set()
            for follow in [*self.after_change]:
                await follow()
        if has_committed or self._seen_commit != seen:
            self._ticks.notify()
        if has_committed:
            await self._flush()
        self.component.report("running", (self._run and self._run.fault) or self._flush_fault)

    def _correct_clock(self, engine: Engine) -> None:
        self._correct_after = time.monotonic() + _RETRY_SECONDS
        correct_clock(engine)
        self._correct_after = 0.0
        self.clock.forget()

    async def _watch(self, work: "asyncio.Future[T]") -> None:
        """Waits for a call. While another writer holds it up, spools messages and says so."""
        component = self.component
        try:
            while not (await asyncio.wait([work], timeout=_UNSAVED_SECONDS))[0]:
                if since := self._thread.waiting_since:
                    self._waiting.spool_newest()
                    if self._waiting.is_on_disk and self._spooled < self.accepted:
                        self._spooled = self.accepted
                        self._ticks.notify()
                    component.waiting_since, component.waiting = since, self.accepted - self.stored
                    if time.time_ns() - since >= LONG_WAIT:
                        component.warning = "messages are waiting for another writer to finish"
        finally:
            component.waiting_since, component.waiting, component.warning = None, 0, None

    async def _flush(self) -> None:
        """Flushes if it is time. The messages are safe by now, so a failure is only reported."""

        def flush(engine: Engine) -> bool:
            return engine.flush_if_due(merges=False) and engine.is_merge_due()

        work = asyncio.ensure_future(self.call(flush))
        await self._watch(work)
        try:
            is_merge_due, self._flush_fault = work.result(), None
        except StoreError as error:
            is_merge_due, self._flush_fault = False, str(error)
        if is_merge_due:
            self._start(Engine.merge_if_due)

    def _start(self, chore: Chore) -> bool:
        """Has the slow thread do something, unless it is at that already. Tells if it will."""

        async def do() -> None:
            try:
                await self._beside_ticks(chore)
            except Exception as error:  # The data is stored, and waits for the next try.
                log.warning("%s failed: %s", chore.__name__.replace("_", " ").strip(), error)

        if is_free := chore not in self._chores or self._chores[chore].done():
            self._chores[chore] = asyncio.ensure_future(do())
        return is_free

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
            await asyncio.gather(*self._chores.values())
            computer_clock.correct_by(None)
            await self._slow_thread.close()
            await self._thread.close()

    def _commit(
        self, parts: list[Arrived], has_dated: bool, run: LiveRun, engine: Engine
    ) -> tuple[bool, bool]:
        """Commits, if there is anything to do.

        Returns whether it did, and whether any commit other than a tick has come since the last
        call.
        """
        with engine.snapshot() as snapshot:
            head = snapshot.number
            has_changed = bool(snapshot.commits_between(self._seen_commit, head, 1))
        if has_changed:
            note_offsets(engine)
            self.clock.forget()
        if self.clock.check(engine, has_messages=has_dated):
            end_rules(engine)
        if is_due := bool(parts or run.is_behind):
            started = time.perf_counter()
            with self._turns.for_tick(is_saturated=self.is_saturated):
                run.commit(parts)
            self.commits += 1
            self.seconds += time.perf_counter() - started
        self._seen_commit = head
        return is_due, has_changed

    async def _call(self, function: Callable[[LiveRun, Engine], T]) -> T:
        def with_run(engine: Engine) -> T:
            self._run = self._run or LiveRun(engine, decodes=self._decodes)
            if not self._has_recovered:
                recover(self._run, engine)
                self._has_recovered = True
            return function(self._run, engine)

        return await self._thread.call(with_run)
