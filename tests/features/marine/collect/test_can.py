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
