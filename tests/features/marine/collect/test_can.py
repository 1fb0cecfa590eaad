import socket
import sys

import can
import pytest
from can.interfaces import virtual
from collecting import collecting, in_event_loop

from upriver.model.errors import UpriverError


@in_event_loop
async def test_each_frame_is_one_message_and_buses_stay_apart():
    with can.Bus("port", "virtual") as port, can.Bus("starboard", "virtual") as starboard:
        async with (
            collecting("can://port", interface="virtual") as sink,
            collecting("can://starboard", interface="virtual") as other,
        ):
            await sink.connected()
            await other.connected()
            starboard.send(can.Message(arbitration_id=1, is_extended_id=False))
            port.send(can.Message(arbitration_id=291, data=b"\x01\xab", is_extended_id=False))
            port.send(can.Message(arbitration_id=4, data=bytes(8), is_error_frame=True))
            port.send(can.Message(arbitration_id=0x0CF00400, data=b"\xff"))
            assert await sink.received(2) == [
                b'{"id":291,"data":"01ab"}',
                b'{"id":217056256,"data":"ff","extended":true}',
            ]
            assert await other.received(1) == [b'{"id":1,"data":""}']


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
@in_event_loop
async def test_frames_that_the_system_or_the_controller_drops_are_counted(monkeypatch):
    """A UDP socket stands in for SocketCAN's, since Linux counts the drops of both alike."""
    monkeypatch.setattr("upriver.collect.receive_buffers.RECEIVE_BUFFER", 4096)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver, can.Bus("busy", "virtual") as bus:
        receiver.bind(("127.0.0.1", 0))
        monkeypatch.setattr(virtual.VirtualBus, "socket", receiver, raising=False)
        async with collecting("can://busy", interface="virtual") as sink:
            await sink.connected()
            for fault in (b"\0\x08", b"\0\x01"):  # a warning of errors, and an overflow
                bus.send(can.Message(arbitration_id=4, data=fault, is_error_frame=True))
            bus.send(can.Message(arbitration_id=1))
            await sink.received(1)
            assert sink.losses == 1
            for _ in range(100):
                receiver.sendto(b"frame", receiver.getsockname())
            await sink.until(lambda: sink.losses > 50)


@in_event_loop
async def test_a_silent_bus_is_closed():
    async with collecting("can://quiet", interface="virtual", silence="50ms") as sink:
        with pytest.raises(UpriverError, match="no message from can://quiet for 50ms"):
            await sink.task
    assert "quiet" not in virtual.channels


@pytest.mark.parametrize(("method", "verb"), [("__init__", "open"), ("recv", "read")])
@in_event_loop
async def test_a_failing_driver_ends_the_run(method, verb, monkeypatch):
    def fail(*_, **__):
        raise can.CanOperationError("the adapter is gone")

    monkeypatch.setattr(virtual.VirtualBus, method, fail)
    async with collecting("can://broken", interface="virtual") as sink:
        with pytest.raises(UpriverError, match=f"cannot {verb} can://broken: the adapter is gone"):
            await sink.task
