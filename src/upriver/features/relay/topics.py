"""The topics under which a vessel and its shore meet on a broker."""

from typing import Annotated

from pydantic import AfterValidator

from upriver.clients.mqtt import BrokerSettings
from upriver.model.errors import InputError


def _without_wildcards(topic: str) -> str:
    if not topic.strip("/") or {"+", "#"} & set(topic):
        raise InputError("it must be a topic without + and #")
    return topic.rstrip("/")


class RelaySettings(BrokerSettings):
    topic: Annotated[str, AfterValidator(_without_wildcards)] = "upriver"

    def to_shore(self, vessel: str) -> str:
        return f"{self.topic}/{vessel}/up"

    def to_vessel(self, vessel: str) -> str:
        return f"{self.topic}/{vessel}/down"

    @property
    def to_all(self) -> str:
        """Where a shore says that it has just connected."""
        return f"{self.topic}/shore"
