"""Runs a collector into a sink that records."""

import asyncio
import functools
import os
import time
import tty
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from upriver.collect.transports import collector_for

PATIENCE = 20


def in_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        async def patiently():
            async with asyncio.timeout(PATIENCE):
                await test(*arguments, **fixtures)

        asyncio.run(patiently())

    return run


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


def collector(url, folder=Path(), **keys):
    kind = collector_for(url)
    return kind(kind.Settings(url=url, format="any", device="boat", **keys), folder)


class Stream:
    def __init__(self, sink):
        self.sink, self.batches, self.arrivals, self.is_open = sink, [], [], True

    @property
    def messages(self):
        return [message for batch in self.batches for message in batch]

    async def put(self, messages):
        await self.forward(messages, [time.time_ns()] * len(messages), None)

    async def forward(self, messages, arrivals, identifiers):
        assert self.is_open
        if self.sink.fault:
            raise self.sink.fault
        self.batches.append(list(messages))
        self.arrivals += arrivals
        await self.sink.keeping_up.wait()

    async def settled(self):
        await self.sink.durable.wait()

    saved = settled


class Recorder:
    """Clear `keeping_up` or `durable` to play a store that is behind."""

    def __init__(self):
        self.streams, self.fault, self.task = [], None, None
        self.losses, self.warning, self.bookmark = 0, None, None
        self.keeping_up, self.durable = asyncio.Event(), asyncio.Event()
        self.keeping_up.set()
        self.durable.set()

    def lost(self, messages):
        self.losses += messages

    def warn(self, problem):
        self.warning = problem

    async def last_on(self, topic):
        return None

    async def recall(self):
        return self.bookmark

    async def remember(self, bookmark):
        self.bookmark = bookmark

    @contextmanager
    def open(self, origin=None):
        stream = Stream(self)
        stream.origin = origin
        self.streams.append(stream)
        try:
            yield stream
        finally:
            stream.is_open = False

    @property
    def messages(self):
        return [message for stream in self.streams for message in stream.messages]

    async def until(self, condition):
        """Fails at once, with the cause, if the collector ends first."""
        await until(lambda: condition() or (self.task.done() and self.task.result()))

    async def connected(self):
        await self.until(lambda: self.streams)

    async def received(self, count):
        await self.until(lambda: len(self.messages) >= count)
        return self.messages


@asynccontextmanager
async def collecting(url, folder=Path(), **keys):
    sink = Recorder()
    sink.task = asyncio.create_task(collector(url, folder, **keys).run(sink))
    try:
        yield sink
    finally:
        if sink.task.cancel():
            await asyncio.wait([sink.task])
            assert sink.task.cancelled(), sink.task.exception()
    assert not any(stream.is_open for stream in sink.streams)


@contextmanager
def terminal():
    """A pseudo-terminal: the instrument's end as a file, and the path of the port."""
    far, near = os.openpty()
    tty.setraw(near)
    with os.fdopen(far, "r+b", buffering=0) as instrument, os.fdopen(near, "rb"):
        yield instrument, os.ttyname(near)
