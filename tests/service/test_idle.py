"""An idle service wakes seldom, and stores the next message at once."""

import asyncio

import pytest
from helpers import table

from upriver.engine.ticks.live import Arrived, Source
from upriver.publish import context
from upriver.publish.context import Ticks
from upriver.service.recorder import Recorder


@pytest.fixture
async def idle(workspace, monkeypatch):
    """A running recorder that is idle whenever it has no message, and its list of ticks."""
    monkeypatch.setattr(context, "IDLE_AFTER", -1)
    recorder, ticked = Recorder(workspace.path, "tester", Ticks(0.001), decodes=False), []
    tick = recorder.tick

    async def counted():
        await tick()
        ticked.append(1)

    recorder.tick = counted
    running = asyncio.create_task(recorder.run())
    yield recorder, ticked
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)
    await recorder.close()


@pytest.mark.anyio
async def test_only_a_message_ends_the_pause_of_an_idle_service(idle, monkeypatch):
    recorder, ticked = idle
    monkeypatch.setattr(context, "IDLE_POLL_SECONDS", 3600)
    source = Source("c", "udp://:1", "lineprotocol", "d", None)
    async with asyncio.timeout(30):
        for sent in (1, 2):
            await recorder.accept(Arrived(source, [b"m x=1"], [sent * 10**18]))
            await recorder.settled()
            await asyncio.sleep(0.1)
    assert recorder.stored == 2 and len(ticked) <= 3


@pytest.mark.anyio
async def test_an_idle_service_tells_of_another_processs_commit(idle, workspace, write):
    news = idle[0]._ticks.next()
    workspace.ingest(write(table([1, 2])), "d")
    await asyncio.wait_for(news.wait(), 30)
