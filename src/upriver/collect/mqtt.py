"""Payloads from the topics of an MQTT broker."""

import asyncio
import hashlib
import socket
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from upriver.clients.mqtt import BrokerSettings, acknowledge, connect, subscribe
from upriver.collect.backlog import CAPACITY, MESSAGE_OVERHEAD
from upriver.collect.collector import Collector, CollectorSettings, Sink
from upriver.collect.lines import pieces
from upriver.model.errors import InputError
from upriver.model.extras import require_extra
from upriver.model.rules import Names

if TYPE_CHECKING:
    import aiomqtt


class MqttSettings(BrokerSettings, CollectorSettings):
    """The settings of an `mqtt://` or `mqtts://` collector."""

    topics: Names
    retained: bool = False

    @field_validator("topics")
    @classmethod
    def _wildcards_are_whole_levels(cls, topics: tuple[str, ...]) -> tuple[str, ...]:
        for topic in topics:
            levels = topic.split("/")
            is_partial = any(len(level) > 1 and {"+", "#"} & set(level) for level in levels)
            if is_partial or "#" in levels[:-1]:
                raise InputError(f"in {topic!r}, + and # must fill a level, and # must come last")
        return topics


def _size(message: "aiomqtt.Message") -> int:
    return len(message.payload) + len(message.topic.value) + MESSAGE_OVERHEAD


class _BoundedQueue(asyncio.Queue["aiomqtt.Message"]):
    """A queue that bounds QoS 0. The broker bounds QoS 1, by limiting what is unacknowledged."""

    def __init__(self, sink: Sink, maxsize: int) -> None:
        super().__init__(maxsize)
        self._sink, self._held = sink, 0

    def put_nowait(self, item: "aiomqtt.Message") -> None:
        if item.qos == 0 and self._held >= CAPACITY:
            self._sink.lost(1)
            raise asyncio.QueueFull  # aiomqtt logs the loss.
        self._held += _size(item)
        super().put_nowait(item)

    def get_nowait(self) -> "aiomqtt.Message":
        item = super().get_nowait()
        self._held -= _size(item)
        return item


class MqttCollector(Collector[MqttSettings]):
    """Subscribes to topics, and acknowledges each message once it is stored."""

    Settings = MqttSettings

    def __init__(self, settings: MqttSettings, folder: Path) -> None:
        require_extra("marine", "aiomqtt")
        super().__init__(settings, folder)

    async def run(self, sink: Sink) -> None:
        async with connect(
            self.settings,
            self.folder,
            manual_ack=True,
            identifier=self._client_id(),
            clean_session=False,
            queue_type=partial(_BoundedQueue, sink),
        ) as client:
            await subscribe(client, *self.settings.topics)
            with sink.open() as writer:
                async for first in client.messages:
                    waiting = range(len(client.messages))
                    batch = [first, *[await anext(client.messages) for _ in waiting]]
                    if payloads := self._payloads(batch):
                        await writer.put(payloads)
                    if owed := [message for message in batch if message.qos]:
                        await writer.settled()
                        for message in owed:
                            acknowledge(client, message)

    def _payloads(self, batch: list["aiomqtt.Message"]) -> list[bytes]:
        # A retained message is an old one, sent again at each connection. It would be dated now.
        wanted = (message for message in batch if self.settings.retained or not message.retain)
        return [piece for message in wanted for piece in pieces(message.payload)]

    def _client_id(self) -> str:
        """Returns an id that survives a restart, since the broker finds the session by it."""
        settings = self.settings
        place = (socket.gethostname(), str(self.folder.resolve()))
        entry = (settings.device, settings.format, sorted(settings.topics))
        digest = hashlib.sha256(repr((place, entry)).encode()).hexdigest()
        # Every broker must accept 23 letters and digits.
        return settings.client_id or f"upriver{digest[:16]}"
