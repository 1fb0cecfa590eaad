import asyncio
import termios

import pytest
from collecting import collecting, in_event_loop, terminal

from upriver.model.errors import UpriverError


@in_event_loop
async def test_lines_arrive_at_the_chosen_speed_until_the_port_goes():
    with terminal() as (instrument, port):
        async with collecting(f"serial://{port}", baud_rate=38400, stop_bits=2) as sink:
            await sink.connected()
            _, _, control, _, speed, _, _ = termios.tcgetattr(instrument)
            assert (speed, control & termios.CSTOPB) == (termios.B38400, termios.CSTOPB)
            instrument.write(b"one\r\ntwo\rhal")
            await sink.received(2)
            instrument.close()
            with pytest.raises(UpriverError, match=f"the connection to {port} broke"):
                await sink.task
    assert sink.messages == [b"one", b"two", b"hal"]


@in_event_loop
async def test_a_silent_port_stays_open_and_a_closed_one_keeps_dtr_up(tmp_path):
    with terminal() as (instrument, port), terminal() as (_, other):
        attributes = termios.tcgetattr(instrument)
        attributes[2] |= termios.HUPCL
        termios.tcsetattr(instrument, termios.TCSANOW, attributes)
        (link := tmp_path / "arduino").symlink_to(port)
        async with collecting(f"serial://{link}", silence="50ms") as sink:
            await sink.connected()
            instrument.write(b"sl")
            await sink.until(lambda: sink.warning == f"no message from {link} for 50ms")
            instrument.write(b"ow\n")
            await sink.until(lambda: sink.warning is None)
            link.unlink()
            link.symlink_to(other)
            with pytest.raises(UpriverError, match="was closed"):
                await sink.task
        assert (sink.messages, len(sink.streams)) == ([b"slow"], 1)
        assert not termios.tcgetattr(instrument)[2] & termios.HUPCL


@in_event_loop
async def test_lines_that_find_no_room_are_counted_and_none_is_torn(monkeypatch):
    monkeypatch.setattr("upriver.collect.backlog.CAPACITY", 10)
    monkeypatch.setattr("upriver.collect.serial_port._PAUSE_SECONDS", 0.01)
    with terminal() as (instrument, port):
        async with collecting(f"serial://{port}") as sink:
            await sink.connected()
            sink.keeping_up.clear()
            instrument.write(b"stuck\n")
            await sink.received(1)
            sent = 0
            while not sink.losses:
                instrument.write(b"12345\n")
                sent += 1
                await asyncio.sleep(0.01)
            sink.keeping_up.set()
            await sink.until(lambda: len(sink.messages) + sink.losses == 1 + sent)
            instrument.write(b"after\n")
            await sink.until(lambda: sink.messages[-1] == b"after")
    assert set(sink.messages) == {b"stuck", b"12345", b"after"}


@in_event_loop
async def test_a_port_in_use_is_refused():
    with terminal() as (_, port):
        async with collecting(f"serial://{port}") as holder:
            await holder.connected()
            async with collecting(f"serial://{port}") as rival:
                with pytest.raises(UpriverError, match=f"cannot open and lock {port}"):
                    await rival.task


@in_event_loop
async def test_a_missing_port_is_named(tmp_path):
    async with collecting(f"serial://{tmp_path}/ttyUSB0") as sink:
        with pytest.raises(UpriverError, match="ttyUSB0: No such file"):
            await sink.task
