"""A service's list of problems, and the task that sends alerts from it."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, TypeVar

from upriver.api.problems.acknowledging import read_acknowledgements
from upriver.api.status.components import Component
from upriver.clients.redaction import storable_cause
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.model import computer_clock
from upriver.model.times import SECOND
from upriver.service.reporting import other_components
from upriver.service.settings import HTTP, STORE

if TYPE_CHECKING:
    from upriver.api.problems.listing import ProblemFinder, ProblemList
    from upriver.service.service import Service

log = logging.getLogger(__name__)

T = TypeVar("T")

_REST = 20  # A list is used for this many times as long as it took to make.
_LONGEST_REST = 300.0  # seconds
_SATURATED_GRACE = 30.0  # seconds more, while the service cannot keep up with its messages
_CACHED_ROWS = 2**16
_QUICKEST, _SLOWEST = 0.5, 15.0  # seconds between two rounds of alerts


class Monitor:
    """Finds the problems on a thread of its own. It looks only when asked."""

    def __init__(self, service: "Service") -> None:
        self._service, self._thread = service, ThreadPoolExecutor(1, "problems")
        self.latest: ProblemList | None = None
        self._looking: asyncio.Future[ProblemList] | None = None
        self._conditions: object = None  # of the components, at the last look
        self._good_until, self._cost = -inf, 0.0
        self._expiries = self._expiries_seen = 0  # so far, and when the latest list was begun
        service.at_exit.callback(self._thread.shutdown, wait=False, cancel_futures=True)

    @cached_property
    def finder(self) -> "ProblemFinder":
        from upriver.api.problems.listing import ProblemFinder

        return ProblemFinder(is_brief=False)

    @property
    def rest(self) -> float:
        """The seconds until another look is worth its cost."""
        if self._expiries != self._expiries_seen:
            return -inf
        return self._good_until - time.monotonic()

    async def components(self) -> list[Component]:
        """Returns this process's components, and those that other processes should be serving."""
        service = self._service
        expected = [
            Component(name, kind)
            for name, kind in service.settings.kinds.items()
            if name not in (HTTP, *service.names)
        ]
        others = expected and await asyncio.to_thread(
            other_components, service.store_folder, expected
        )
        return [*service.components.values(), *others]

    async def problems(self) -> "ProblemList":
        """Returns a recent list. However many ask, making it takes a small share of the time."""
        # Senders are waiting, and a look would take the interpreter from the ticks.
        grace = _SATURATED_GRACE if self._service.recorder.is_saturated else 0
        is_recent = self.rest + grace > 0
        if self.latest and is_recent and _conditions(await self.components()) == self._conditions:
            return self.latest
        if not self._looking or self._looking.done():
            self._looking = asyncio.ensure_future(self.look())
        return await asyncio.shield(self._looking)

    async def look(self, now: Callable[[Snapshot], int] | None = None) -> "ProblemList":
        """Makes a new list. If the store cannot be read, that is on it."""
        try:
            return await self.read(lambda _, found: found, now)
        except Exception as error:
            from upriver.api.problems.listing import ProblemList, unchecked

            log.debug("the check for problems failed", exc_info=True)
            failure = unchecked(storable_cause(error))
            self.latest = ProblemList(computer_clock.now(), [failure], is_whole=False)
            return self.latest

    async def read(
        self,
        reader: Callable[[Snapshot, "ProblemList"], T],
        now: Callable[[Snapshot], int] | None = None,
    ) -> T:
        """Makes a new list, and runs a function on it and on its snapshot."""
        expiries = self._expiries
        settings, parts = self._service.settings, [*map(replace, await self.components())]

        def on_thread() -> T:
            # An engine that stayed open would keep megabytes of rows between two looks.
            with (
                Engine(settings.folder, self._service.author) as engine,
                engine.snapshot() as snapshot,
            ):
                engine.keep_few_rows(_CACHED_ROWS)
                finder, began = self.finder, time.thread_time()
                time_now = now(snapshot) if now else None
                found = finder.find(
                    snapshot, now=time_now, settings=settings.tables, components=parts
                )
                # One slow look, such as the first, says nothing of the next.
                cost = time.thread_time() - began
                rest, self._cost = min(_REST * min(cost, self._cost), _LONGEST_REST), cost
                self.latest, self._conditions = found, _conditions(parts)
                self._good_until, self._expiries_seen = time.monotonic() + rest, expiries
                return reader(snapshot, found)

        return await asyncio.wrap_future(self._thread.submit(on_thread))

    def expire(self) -> None:
        """Keeps the list from being used again, and any that is being made."""
        self._expiries += 1


def _conditions(parts: list[Component]) -> object:
    return [(part.name, part.is_up, part.warning, part.lost > 0) for part in parts]


def add_alerts(service: "Service") -> None:
    """Has the process that serves the store send alerts and heartbeats."""
    service.add_output(Component("alerts", STORE), lambda: _send_alerts(service))


async def _send_alerts(service: "Service") -> None:
    # Without alerts, the only work is to drop the acknowledgements of problems that have ended.
    while not service.settings.alerts:
        await asyncio.sleep(_SLOWEST)
        if await service.recorder.read(read_acknowledgements):
            await _forget_ended(service, await service.monitor.problems())

    from upriver.api.alerts.alerter import Alerter

    alerter, logged = Alerter(service.settings.folder, service.clock), list[str]()
    while True:
        entries, found = service.settings.alerts, await service.monitor.look(alerter.now)
        report = await asyncio.to_thread(alerter.send, entries, found)
        for failure in report.failures:
            if failure not in logged:
                log.warning("%s", failure)
        logged = report.failures or ([] if report.sent else logged)
        await _forget_ended(service, found)
        waits = [min(each.after, each.heartbeat_every) / SECOND / 4 for each in entries.values()]
        await asyncio.sleep(max(min([*waits, _SLOWEST]), _QUICKEST, service.monitor.rest))


async def _forget_ended(service: "Service", found: "ProblemList") -> None:
    from upriver.api.alerts.sending import forget_ended

    def forget() -> None:
        with Engine(service.settings.folder, service.author) as engine:
            forget_ended(engine, found)

    if found.is_whole and found.acknowledged - {problem.id for problem in found.problems}:
        await asyncio.to_thread(forget)
