"""The MQTT topics that a vessel and its shore use."""

from typing import Annotated

from pydantic import AfterValidator

from upriver.clients.mqtt import BrokerSettings
from upriver.model.errors import InputError


def _without_wildcards(topic: str) -> str:
    if not topic.strip("/") or {"+", "#"} & set(topic):
        raise InputError("it must be a topic without + and #")
    return topic.rstrip("/")


class RelaySettings(BrokerSettings):
    """The keys that both ends of the relay share: the broker, and the root of the topics."""

    topic: Annotated[str, AfterValidator(_without_wildcards)] = "upriver"

    def to_shore(self, vessel: str) -> str:
        return f"{self.topic}/{vessel}/up"

    def to_vessel(self, vessel: str) -> str:
        return f"{self.topic}/{vessel}/down"

    @property
    def to_all(self) -> str:
        """The topic on which a shore announces that it has connected."""
        return f"{self.topic}/shore"
