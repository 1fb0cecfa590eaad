"""Runs the components, restarts those that fail, and stops them in an order that loses nothing."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial

from upriver import registries
from upriver.api import upkeep
from upriver.api.status.components import Component
from upriver.collect.collector import CollectorSettings
from upriver.engine import folder
from upriver.engine.engine import Engine
from upriver.engine.ticks.live import Source
from upriver.model.registry import Hooks
from upriver.model.times import SECOND
from upriver.publish.context import IDLE_POLL_SECONDS, PublisherContext, Ticks
from upriver.service import reloading, scheduled
from upriver.service.entries import RunningEntries
from upriver.service.monitor import Monitor
from upriver.service.recorder import Recorder
from upriver.service.reloading import Reloaded
from upriver.service.reporting import Reporter
from upriver.service.settings import SCHEDULE, STORAGE, STORE, Settings
from upriver.service.sink import RecorderSink
from upriver.service.supervising import Task, supervise
from upriver.service.switching import SHORT_TURN

log = logging.getLogger(__name__)

_TASKS = Hooks[Callable[["Service"], None]](registries.SERVICE_TASKS)

_SLOW_STOP_SECONDS = 5.0  # A stop that takes longer than this says why.
_REPORT_SECONDS = 0.25
_REQUEST_THREADS = 16
_SIGNALS: dict[str, Callable[["Service"], object]] = {
    "SIGTERM": lambda service: service.stopping.set(),
    "SIGINT": lambda service: service.stopping.set(),
    "SIGHUP": lambda service: service.reload(),
}


class Service:
    """The components that one process serves. Create it inside the event loop."""

    def __init__(self, settings: Settings, author: str) -> None:
        self.settings, self.author = settings, author
        self.store_folder = settings.folder / folder.STORE
        self.ticks = Ticks(settings.serve.tick / SECOND)
        decodes = STORE in self.names and not settings.serve.schedule
        self.recorder = Recorder(settings.folder, author, self.ticks, decodes=decodes)
        self.components: dict[str, Component] = {}
        self._contexts: list[PublisherContext] = []
        self.stopping: asyncio.Event = asyncio.Event()
        self.at_exit = ExitStack()
        self.monitor = Monitor(self)
        self.clock: Callable[[], int] | None = None  # for alerts, in place of the system's
        self.entries = RunningEntries(self)
        self._reloading: asyncio.Task[Reloaded] | None = None
        self._inputs: list[tuple[Component, Task]] = []
        self._outputs: list[tuple[Component, Task]] = []

        if STORE in self.names:
            self.components[STORE] = self.recorder.component
            for add_task in _TASKS:
                add_task(self)
        if STORAGE in self.names:
            self._schedule(STORAGE, Engine.move_to_storage, scheduled.MOVE_EVERY)
        if SCHEDULE in self.names and settings.serve.schedule:
            run = partial(upkeep.run, cluster=settings.serve.cluster)
            self._schedule(SCHEDULE, run, settings.serve.schedule)
        for name in settings.versions:
            self.components[name] = Component(name, settings.kinds[name])

    @property
    def names(self) -> list[str]:
        """The parts that this process serves."""
        return self.settings.wanted

    def add(self, component: Component, task: Task) -> None:
        """Supervises something that takes input. It stops before the last commit."""
        self.components[component.name] = component
        self._inputs.append((component, task))

    def add_output(self, component: Component, task: Task) -> None:
        """Supervises something that follows the store. It stops after the last commit."""
        self._outputs.append((component, task))

    def sink(
        self, component: Component, url: str, format: str, device: str, purpose: str = ""
    ) -> RecorderSink:
        """Returns a sink whose messages and problems count as a component's."""
        source = Source.of_collector(component.name, url, format, device)
        return RecorderSink(self.recorder, source, component, purpose)

    def sink_of(self, component: Component, keys: CollectorSettings) -> RecorderSink:
        """Returns the sink of a collector's entry."""
        return self.sink(component, keys.url, keys.format, keys.device, keys.purpose())

    def publisher_context(self, name: str, component: Component | None = None) -> PublisherContext:
        """Returns a way to follow the store, which is closed when the service stops."""
        context = PublisherContext(
            name,
            self.author,
            self.settings.folder,
            self.ticks,
            component or Component(name, "publisher"),
        )
        self._contexts.append(context)
        return context

    async def run(self, started: Callable[[], None] = lambda: None) -> None:
        """Serves until SIGTERM or SIGINT, or until `stopping` is set. SIGHUP reloads."""
        loop = asyncio.get_running_loop()
        sys.setswitchinterval(SHORT_TURN)
        self._make_threads()
        for name, handle in _SIGNALS.items():
            with suppress(AttributeError, NotImplementedError, RuntimeError):
                # Windows has no SIGHUP and no handlers, nor has any thread but the main one.
                loop.add_signal_handler(getattr(signal, name), handle, self)
        entries = self.entries
        async with AsyncExitStack() as stack:  # It unwinds from the bottom.
            stack.enter_context(self.at_exit)
            stack.push_async_callback(entries.release)
            for name in self.components:
                entries.claim(name)
            for context in self._contexts:
                stack.push_async_callback(context.close)
            self._start(stack, [self._report, partial(scheduled.release_memory, self.ticks)])
            self._start(stack, [partial(supervise, *job) for job in self._outputs])
            stack.push_async_callback(lambda: entries.stop(self.settings.publishers))
            entries.start(self.settings.publishers)
            stack.push_async_callback(self.recorder.close)
            self._start(stack, [partial(supervise, self.recorder.component, self.recorder.run)])
            self._start(stack, [partial(supervise, *job) for job in self._inputs])
            stack.push_async_callback(lambda: entries.stop(self.settings.collectors))
            entries.start(self.settings.collectors)
            stack.push_async_callback(self._end_reloading)
            started()
            await self.stopping.wait()
            self.recorder.is_stopping = True
            self.at_exit.callback(loop.call_later(_SLOW_STOP_SECONDS, _let_signals_kill).cancel)

    def reload(self) -> "asyncio.Future[Reloaded]":
        """Reads the settings again, after any reload that is under way."""

        async def after(earlier: "asyncio.Task[Reloaded] | None") -> Reloaded:
            if earlier:
                await asyncio.wait([earlier])
            if self.stopping.is_set():
                return Reloaded(error="the service is stopping")
            result = await reloading.reload(self)
            if result.started:
                self._make_threads()
            return result

        self._reloading = asyncio.create_task(after(self._reloading))
        return asyncio.shield(self._reloading)  # Half a reload would leave entries stopped.

    async def _end_reloading(self) -> None:
        if self._reloading:
            await asyncio.wait([self._reloading])

    def _make_threads(self) -> None:
        # A run or a sync can hold a thread for hours, so there is one for each component.
        threads = ThreadPoolExecutor(len(self.components) + _REQUEST_THREADS)
        asyncio.get_running_loop().set_default_executor(threads)

    def _schedule(self, name: str, job: Callable[[Engine], object], every: int) -> None:
        component = Component(name, name)
        self.add(
            component,
            partial(scheduled.repeat, job, every, self.settings.folder, self.author, component),
        )

    def _start(self, stack: AsyncExitStack, tasks: list[Task]) -> None:
        running = [asyncio.ensure_future(task()) for task in tasks]

        async def stop() -> None:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

        stack.push_async_callback(stop)

    async def _report(self) -> None:
        reporters: dict[str, Reporter] = {}
        while True:
            for name, component in self.components.items():
                if name not in reporters or reporters[name].component is not component:
                    reporters[name] = Reporter(component, self.store_folder)
                reporters[name].save_if_due()
            await asyncio.sleep(IDLE_POLL_SECONDS if self.ticks.is_idle else _REPORT_SECONDS)


def _let_signals_kill() -> None:
    log.warning("still storing the last messages; another signal ends this and loses them")
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(ValueError):  # not the main thread
            signal.signal(number, signal.SIG_DFL)
