"""The service's list of problems gives way to messages, but not for long."""

import pytest

from upriver.engine.ticks.live import Arrived, Source
from upriver.service import ingest_queue, monitor, recorder
from upriver.service.service import Service
from upriver.service.settings import Settings


@pytest.mark.anyio
async def test_a_saturated_service_keeps_its_list_for_a_while(workspace, monkeypatch):
    monkeypatch.setattr(monitor, "_REST", 0)
    monkeypatch.setattr(ingest_queue, "MOST_WAITING", 1)
    monkeypatch.setattr(recorder, "_SATURATED_SECONDS", 3600)
    service = Service(Settings(workspace.path, ["store"]), "tester")
    problems, source = service.monitor.problems, Source("c", "udp://:1", "lineprotocol", "d", None)
    with service.at_exit:
        assert await problems() is not (before := await problems())
        await service.recorder.accept(Arrived(source, [b"m x=1"], [10**18]))
        assert await problems() is before
        service.monitor.expire()
        assert (after := await problems()) is not before
        monkeypatch.setattr(monitor, "_SATURATED_GRACE", 0)
        assert await problems() is not after
        await service.recorder.close()
