"""The service's task that makes hazard products."""

import asyncio

from collecting import in_event_loop, until

from upriver.api.status.components import Component
from upriver.features.hazards import background
from upriver.service.service import Service
from upriver.service.settings import Settings


@in_event_loop
async def test_hazard_files_are_looked_for_after_a_change_and_not_at_each_tick(
    workspace, monkeypatch
):
    looks = []
    monkeypatch.setattr(background, "inputs_version", looks.append)
    monkeypatch.setattr(background, "LOOK_SECONDS", 0)
    service = Service(Settings(workspace.path, ["store"], tick="10ms"), "tester")
    running = asyncio.create_task(service.run())
    with service.sink(Component("d", "collector"), "test://", "lineprotocol", "d").open() as writer:
        for number in range(30):
            await writer.put([b"d x=%d" % number])
            await writer.settled()
    before = len(looks)
    workspace.add_rules({"kind": "device", "device": "d", "name": "Buoy"})
    await until(lambda: len(looks) > before)
    service.stopping.set()
    await running
    assert before <= 2  # at the start, and when the live run began
