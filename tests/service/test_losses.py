"""Someone is told when a collector loses messages."""

import socket

from collecting import in_event_loop
from gateway import gateway
from servers import free_port


@in_event_loop
async def test_a_loss_is_a_problem_for_an_hour(workspace, computer):
    def problems():
        return [p.id for p in workspace.problems() if p.needs_attention and p.kind == "connection"]

    entry = (
        f'[collect.wifi]\nurl = "udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"\ndevice = "d"\n'
    )
    async with gateway(workspace, entry) as running:
        service, component = running.service, running.service.components["wifi"]
        assert "connection:wifi/lost" not in problems()
        service.sink_of(component, service.settings.collector_settings["wifi"]).lost(3)
        component.save(service.store_folder)
        assert "connection:wifi/lost" in problems()
        computer.wait("61m")
        assert "connection:wifi/lost" not in problems()
