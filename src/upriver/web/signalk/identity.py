"""What this server calls itself, and which vessel is its own."""

import hashlib
from typing import Annotated
from uuid import UUID

from pydantic import Field, field_validator

from upriver.model.errors import InputError
from upriver.model.keys import Keys
from upriver.model.vessels import SELF, is_vessel, only_vessel
from upriver.pipeline.feed import Feed
from upriver.service.service import Service
from upriver.web.signalk.reader import Reader

SERVER, SPECIFICATION = "upriver", "1.8.2"


class SignalKSettings(Keys):
    own: Annotated[str | None, Field(alias="self")] = None
    contexts: Annotated[int, Field(ge=1)] = 500

    @field_validator("own")
    @classmethod
    def _is_a_vessel(cls, own: str) -> str:
        if not is_vessel(own):
            raise InputError(f"{own!r} is not a vessel such as vessels.urn:mrn:imo:mmsi:234567890")
        return own


class Identity:
    def __init__(self, settings: SignalKSettings, service: Service, reader: Reader) -> None:
        self.most_contexts = settings.contexts
        self._reader, self._folder = reader, service.settings.folder
        collected = {
            collector.settings.device for collector in service.settings.collectors.values()
        }
        self._own = settings.own or only_vessel(collected)

    async def own(self) -> str:
        """The own vessel's context. It does not change while the service runs."""
        if self._own is None:
            self._own = await self._reader.read(self._default)
        return self._own

    def _default(self, feed: Feed) -> str:
        recorded = only_vessel(stream.device for stream in feed.store.journal.streams())
        digest = hashlib.sha256(bytes(self._folder.resolve())).digest()
        return recorded or f"vessels.urn:mrn:signalk:uuid:{UUID(bytes=digest[:16], version=4)}"


def real_context(context: str, own: str) -> str:
    return own if context in SELF else context
