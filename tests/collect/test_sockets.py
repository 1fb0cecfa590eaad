import asyncio
import base64
import socket
import struct
import sys
import time
from contextlib import asynccontextmanager, suppress

import pytest
from collecting import collecting, in_event_loop, until
from servers import free_port

from upriver.collect import backlog
from upriver.collect.collector import LONGEST_MESSAGE
from upriver.model.errors import StoreError, UpriverError

GLL = b"$GPGLL,3723.2475,N,12158.3416,W,161229.487,A,A*41"


@asynccontextmanager
async def gateway(**keys):
    """A collector that has dialled a server, and the server's end of the connection."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        async with collecting(f"tcp://127.0.0.1:{server.getsockname()[1]}", **keys) as sink:
            peer, _ = await asyncio.get_running_loop().sock_accept(server)
            with peer:
                await sink.connected()
                yield sink, peer


async def send(peer, data):
    await asyncio.get_running_loop().sock_sendall(peer, data)


async def hung_up(peer):
    with suppress(ConnectionResetError):
        return await asyncio.get_running_loop().sock_recv(peer, 1) == b""
    return True


async def dial(port):
    while True:
        with suppress(ConnectionRefusedError):
            peer = socket.create_connection(("127.0.0.1", port))
            peer.setblocking(False)
            return peer
        await asyncio.sleep(0.005)


@in_event_loop
async def test_a_client_stores_lines_and_the_unterminated_rest():
    async with gateway() as (sink, peer):
        await send(peer, GLL + b"\r\nsecond\nres")
        await sink.received(2)
        await send(peer, b"t")
        peer.close()
        with pytest.raises(UpriverError, match="was closed"):
            await sink.task
    assert sink.streams[0].batches == [[GLL, b"second"], [b"rest"]]
    assert (
        base64.b64encode(sink.messages[0])
        == b"JEdQR0xMLDM3MjMuMjQ3NSxOLDEyMTU4LjM0MTYsVywxNjEyMjkuNDg3LEEsQSo0MQ=="
    )


@in_event_loop
async def test_a_feed_that_never_closes_is_ended_by_its_silence():
    async with gateway(silence="300ms") as (sink, peer):
        await send(peer, b"one\nhal")
        with pytest.raises(UpriverError, match=r"no message from 127\.0\.0\.1:\d+ for 300ms"):
            await sink.task
        assert await hung_up(peer)
    assert sink.messages == [b"one", b"hal"]


@in_event_loop
async def test_the_rest_is_stored_at_shutdown():
    async with gateway(silence=0) as (sink, peer):
        await send(peer, b"one\nhal")
        await sink.received(1)
    assert sink.messages == [b"one", b"hal"]


@in_event_loop
async def test_a_hanging_store_does_not_hold_up_shutdown(monkeypatch):
    monkeypatch.setattr(backlog, "SHUTDOWN_SECONDS", 0.01)
    async with gateway() as (sink, peer):
        sink.keeping_up.clear()
        await send(peer, b"one\nhal")
        await sink.received(1)
    assert sink.task.cancelled()


@in_event_loop
async def test_a_reset_loses_nothing_that_was_read():
    async with gateway() as (sink, peer):
        await send(peer, b"one\nhal")
        await sink.received(1)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.close()
        with pytest.raises(UpriverError, match="broke: Connection reset"):
            await sink.task
    assert sink.messages == [b"one", b"hal"]


@in_event_loop
async def test_an_endless_line_is_stored_in_pieces_as_it_comes():
    async with gateway() as (sink, peer):
        await send(peer, b"x" * (2 * LONGEST_MESSAGE + 5))
        await sink.received(2)
        await send(peer, b"\nnext\n")
        assert list(map(len, await sink.received(4))) == [LONGEST_MESSAGE, LONGEST_MESSAGE, 5, 4]


@in_event_loop
async def test_a_store_that_is_behind_holds_the_sender_back_and_loses_nothing():
    lines = [b"%0999d" % number for number in range(50_000)]
    async with gateway() as (sink, peer):
        sink.keeping_up.clear()
        sending = asyncio.create_task(send(peer, b"\n".join(lines) + b"\n"))
        await sink.received(1)
        for _ in range(2000):  # Many more turns of the loop than reading it all would take.
            await asyncio.sleep(0)
        assert not sending.done()
        sink.keeping_up.set()
        assert await sink.received(len(lines)) == lines
    assert max(map(len, sink.streams[0].batches)) < 2 * backlog.CAPACITY / 1000


@in_event_loop
async def test_a_backlog_of_short_lines_reaches_the_store_a_tick_at_a_time():
    lines = [b"%d" % number for number in range(100_000)]
    async with gateway() as (sink, peer):
        await send(peer, b"\n".join(lines) + b"\n")
        assert await sink.received(len(lines)) == lines
    assert max(map(len, sink.streams[0].batches)) <= 4000


@in_event_loop
async def test_failures_to_connect_and_to_listen_name_the_address():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        port = taken.getsockname()[1]
        async with collecting(f"tcp://127.0.0.1:{port}") as sink:
            with pytest.raises(UpriverError, match=f"connect to 127.0.0.1:{port}: .* refused"):
                await sink.task
        async with collecting(f"tcp://:{port}", listen=True) as sink:
            with pytest.raises(UpriverError, match=f"listen on 127.0.0.1:{port}: .* in use"):
                await sink.task


@in_event_loop
async def test_a_server_keeps_a_stream_for_each_client_up_to_its_limit():
    port = free_port()
    async with collecting(f"tcp://:{port}", listen=True, max_connections=2) as sink:
        with await dial(port) as first, await dial(port) as second, await dial(port) as third:
            assert await hung_up(third)
            await send(first, b"fir")
            await send(second, b"second\n")
            await sink.received(1)
            await send(first, b"st")
            first.close()
            await sink.until(lambda: not sink.streams[0].is_open)
            with await dial(port) as fourth:
                await send(fourth, b"fourth\n")
                await sink.received(3)
    assert [stream.messages for stream in sink.streams] == [[b"first"], [b"second"], [b"fourth"]]


@in_event_loop
async def test_a_server_outlives_a_silent_client_but_not_a_failing_store():
    port = free_port()
    async with collecting(f"tcp://:{port}", listen=True, silence="300ms") as sink:
        with await dial(port) as silent:
            assert await hung_up(silent)
        sink.fault = StoreError("the disk is full")
        with await dial(port) as talking:
            await send(talking, b"one\n")
            with pytest.raises(StoreError):
                await sink.task


@asynccontextmanager
async def udp(**keys):
    """A collector that has received `hello`, and a socket that sends to it."""
    port = free_port(socket.SOCK_DGRAM)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        async with collecting(f"udp://:{port}", **keys) as sink:
            await asyncio.sleep(0)  # A numeric address is bound in the task's first step.
            sender.connect(("127.0.0.1", port))
            sender.send(b"hello")
            await sink.received(1)
            yield sink, sender


@in_event_loop
async def test_a_datagram_ends_its_last_line_and_silence_ends_only_the_stream():
    async with udp(silence="200ms") as (sink, sender):
        await sink.until(lambda: not sink.streams[0].is_open)
        for datagram in b"a\r\nb", b"", b"c\n":
            sender.send(datagram)
        await sink.received(4)
    assert [stream.messages for stream in sink.streams] == [[b"hello"], [b"a", b"b", b"c"]]


@in_event_loop
async def test_datagrams_beyond_the_backlog_are_counted_as_lost(monkeypatch, caplog):
    monkeypatch.setattr(backlog, "CAPACITY", 2000)
    async with udp() as (sink, sender):
        sink.keeping_up.clear()
        sender.send(b"stuck")
        await sink.received(2)
        for datagram in b"a" * 1000, b"b" * 1000, b"c\nd\ne":
            sender.send(datagram)
        await until(lambda: "are being lost" in caplog.text)
        freed = time.time_ns()
        sink.keeping_up.set()
        await sink.received(4)
        assert max(sink.streams[0].arrivals) < freed  # Those that waited keep their times.
        sender.send(b"after")
        assert (await sink.received(5))[2:] == [b"a" * 1000, b"b" * 1000, b"after"]
    assert "lost 3 messages" in caplog.text
    assert sink.losses == 3


@in_event_loop
async def test_a_burst_waits_in_the_system_and_is_read_in_batches():
    count = 400  # More than Linux holds unasked, and fewer than its default limit allows.
    async with udp() as (sink, sender):
        for _ in range(count):
            sender.send(GLL)
        await sink.received(1 + count)
    assert (sink.streams[0].batches[1:], sink.losses) == ([[GLL] * count], 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
@in_event_loop
async def test_datagrams_that_the_system_drops_are_counted(monkeypatch, caplog):
    monkeypatch.setattr("upriver.collect.receive_buffers.RECEIVE_BUFFER", 4096)
    async with udp() as (sink, sender):
        for _ in range(1000):
            sender.send(GLL)
        await sink.until(lambda: len(sink.messages) + sink.losses == 1001)
        await sink.until(lambda: f"lost {sink.losses} datagrams" in caplog.text)
