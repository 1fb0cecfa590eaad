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


@pytest.mark.anyio
async def test_a_list_is_not_used_again_after_news(workspace, monkeypatch):
    monkeypatch.setattr(monitor, "_REST", 10**9)
    service = Service(Settings(workspace.path, ["store"]), "tester")
    own = service.monitor
    with service.at_exit:
        await own.look()
        assert await own.look() is await own.problems()

        def expire_meanwhile(_):
            own.expire()
            return 10**18

        assert await own.look(expire_meanwhile) is not (before := await own.problems())
        assert await own.problems() is before
        service.recorder.component.lost += 1
        assert await own.problems() is not before
        await service.recorder.close()
