"""What this server calls itself, and which vessel is its own."""

import hashlib
import logging
from pathlib import Path
from typing import Annotated
from uuid import UUID

from pydantic import Field, field_validator

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import is_context
from upriver.features.marine.signalk.reader import Reader
from upriver.features.marine.vessels import SELF, is_vessel, only_vessel
from upriver.model.errors import InputError
from upriver.model.keys import Keys
from upriver.service.service import Service
from upriver.service.settings import Settings

log = logging.getLogger(__name__)

SERVER, SPECIFICATION = "upriver", "1.8.2"

_MARINE = {"nmea0183", "nmea2000", "signalk"}
_ALSO_ON_LAND = {"modbus", "can"}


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
        collected = {keys.device for keys in service.settings.collector_settings.values()}
        self._own = settings.own or only_vessel(collected)
        _warn_of_misnamed(service.settings, self._own)

    async def own(self) -> str:
        """The own vessel's context. It does not change while the service runs."""
        if self._own is None:
            self._own = await self._reader.read(self._default)
        return self._own

    def _default(self, feed: Feed) -> str:
        recorded = only_vessel(stream.device for stream in feed.snapshot.streams())
        return recorded or _made_up(self._folder)


def real_context(context: str, own: str) -> str:
    return own if context in SELF else context


def _made_up(folder: Path) -> str:
    digest = hashlib.sha256(bytes(folder.resolve())).digest()
    return f"vessels.urn:mrn:signalk:uuid:{UUID(bytes=digest[:16], version=4)}"


def _warn_of_misnamed(settings: Settings, own: str | None) -> None:
    """Such a device is stored like any other, so nothing else shows why a plotter stays empty."""
    entries = settings.collector_settings
    is_aboard = own or any(keys.format in _MARINE for keys in entries.values())
    remedy = (
        f'device = "{own}"'
        if own
        else 'device = "vessels.urn:mrn:imo:mmsi:234567890" with your own MMSI, '
        f'or without one, device = "{_made_up(settings.folder)}"'
    )
    for name, keys in entries.items():
        is_other_kind = is_context(keys.device) and not keys.device.startswith("vessels.")
        is_misnamed = not (is_vessel(keys.device) or is_other_kind)
        if is_aboard and is_misnamed and keys.format in _MARINE | _ALSO_ON_LAND:
            log.warning(
                "warning: [collect.%s]: %r is stored, but is not the own vessel in Signal K; "
                "for that, write %s",
                name, keys.device, remedy,
            )  # fmt: skip
