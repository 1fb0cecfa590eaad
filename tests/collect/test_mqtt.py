import asyncio
import signal
import socket
from pathlib import Path
from uuid import uuid4

import pytest
from collecting import collecting, in_event_loop, until

from upriver.clients.mqtt import BrokerSettings, connect
from upriver.collect import mqtt
from upriver.model.errors import UpriverError


@pytest.fixture
def topic(broker):
    yield f"boat/{uuid4().hex}"
    broker.start()


async def publish(broker, topic, *payloads, qos=1, retain=False):
    async with connect(BrokerSettings(url=broker.url), Path()) as client:
        for payload in payloads:
            await client.publish(topic, payload, qos, retain)


@in_event_loop
async def test_each_payload_is_one_message(broker, topic):
    # More than the broker sends without acknowledgement.
    payloads = [b"two\nlines\x00", *(b"%d" % number for number in range(50))]
    async with collecting(broker.url, topics=[f"{topic}/+/depth", f"{topic}/wind/#"]) as sink:
        await sink.connected()
        await publish(broker, f"{topic}/other", b"unwanted")
        await publish(broker, f"{topic}/bow/depth", *payloads)
        await publish(broker, f"{topic}/wind/true/angle", b"last", qos=0)
        assert sorted(await sink.received(52)) == sorted([*payloads, b"last"])


@in_event_loop
async def test_only_what_was_not_durable_comes_again(broker, topic):
    async with collecting(broker.url, topics=topic) as sink:
        await sink.connected()
        await publish(broker, topic, b"durable")
        await sink.received(1)
        sink.durable.clear()
        await publish(broker, topic, b"in doubt")
        await sink.received(2)
    await publish(broker, topic, b"while away")
    async with collecting(broker.url, topics=topic) as sink:
        assert await sink.received(2) == [b"in doubt", b"while away"]


@in_event_loop
async def test_the_session_outlives_the_broker(broker, topic):
    async with collecting(broker.url, topics=topic) as sink:
        await sink.connected()
    await publish(broker, topic, b"queued")
    broker.stop()
    async with collecting(broker.url, topics=topic) as sink:
        with pytest.raises(UpriverError, match=f"broker at 127.0.0.1:{broker.port}: .* refused"):
            await sink.task
    broker.start()
    async with collecting(broker.url, topics=topic) as sink:
        assert await sink.received(1) == [b"queued"]
        broker.kill()
        with pytest.raises(UpriverError, match=r"the broker at .*: the connection was lost"):
            await sink.task


@in_event_loop
async def test_a_frozen_broker_is_noticed(broker, topic):
    async with collecting(broker.url, topics=topic, keepalive="1s") as sink:
        await sink.connected()
        broker.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(UpriverError, match="Keep alive timeout"):
                await sink.task
        finally:
            broker.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize(("retained", "expected"), [(False, [b"new"]), (True, [b"old", b"new"])])
@in_event_loop
async def test_retained_messages_are_stored_on_request(broker, topic, retained, expected):
    await publish(broker, topic, b"old", retain=True)
    async with collecting(broker.url, topics=topic, retained=retained) as sink:
        await sink.connected()
        await publish(broker, topic, b"new", retain=True)
        assert await sink.received(len(expected)) == expected


@in_event_loop
async def test_a_store_that_is_behind_costs_only_qos_0(broker, topic, monkeypatch, caplog):
    monkeypatch.setattr(mqtt, "CAPACITY", 1000)
    async with collecting(broker.url, topics=topic) as sink:
        await sink.connected()
        sink.keeping_up.clear()
        await publish(broker, topic, b"stuck")
        await sink.received(1)
        await publish(broker, topic, b"a" * 1000, b"kept")
        await publish(broker, topic, b"lost", qos=0)
        await until(lambda: "Discarding" in caplog.text)
        sink.keeping_up.set()
        await sink.received(3)
        await publish(broker, topic, b"after", qos=0)
        assert await sink.received(4) == [b"stuck", b"a" * 1000, b"kept", b"after"]
        assert sink.losses == 1


@in_event_loop
async def test_tls_needs_a_trusted_certificate_and_the_right_password(broker, topic, tmp_path):
    keys = {"topics": topic, "username": broker.username, "password": {"file": "secret"}}
    (tmp_path / "secret").write_text(broker.password + "\n")
    async with collecting(broker.tls_url, tmp_path, ca_file=broker.ca_file, **keys) as sink:
        await sink.connected()
        await publish(broker, topic, b"private")
        assert await sink.received(1) == [b"private"]
    (tmp_path / "secret").write_text("wrong")
    for ca_file, complaint in [
        (broker.ca_file, "Not authorized"),
        (None, "certificate verify failed"),
        ("absent.pem", "`ca_file` cannot be loaded"),
    ]:
        async with collecting(broker.tls_url, tmp_path, ca_file=ca_file, **keys) as sink:
            with pytest.raises(UpriverError, match=complaint):
                await sink.task


@in_event_loop
async def test_a_server_that_never_answers_is_hung_up_on():
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings = BrokerSettings(url=f"mqtt://127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(UpriverError, match="timed out"):
            async with connect(settings, Path(), timeout=0.05):
                pass
        reader, writer = await asyncio.open_connection(sock=server.accept()[0])
        assert (await reader.read()).endswith(b"\xe0\x00")  # DISCONNECT, then the end.
        writer.close()
        await writer.wait_closed()
