"""What this server calls itself, and which vessel is its own."""

import hashlib
import logging
from pathlib import Path
from uuid import UUID

from fastapi.requests import HTTPConnection

from upriver.engine.feed import Feed
from upriver.features.marine.deltas import is_context
from upriver.features.marine.signalk.reader import BoundedReader
from upriver.features.marine.signalk.settings import SignalKSettings
from upriver.features.marine.vessels import SELF, is_vessel, only_vessel
from upriver.service.service import Service
from upriver.service.settings import Settings

log = logging.getLogger(__name__)

SERVER, SPECIFICATION = "upriver", "1.8.2"
# Apps switch features on by signalk-server's version, so this server gives the one it works like.
WORKS_LIKE = "2.23.0"

_MARINE = {"nmea0183", "nmea2000", "signalk"}
_ALSO_ON_LAND = {"modbus", "can"}


class Identity:
    """Knows the own vessel: from the settings, from the records, or by a generated name."""

    def __init__(self, settings: SignalKSettings, service: Service, reader: BoundedReader) -> None:
        self.settings = settings
        self._reader, self._folder = reader, service.settings.folder
        collected = {keys.device for keys in service.settings.collector_settings.values()}
        self._own = settings.own or only_vessel(collected)
        _warn_of_misnamed(service.settings, self._own)

    async def own(self) -> str:
        """Returns the own vessel's context, which does not change while the service runs."""
        if self._own is None:
            self._own = await self._reader.read(self._default)
        return self._own

    def _default(self, feed: Feed) -> str:
        recorded = only_vessel(stream.device for stream in feed.snapshot.streams())
        return recorded or _generated_context(self._folder)


def is_on_apps_port(connection: HTTPConnection) -> bool:
    return hasattr(connection.app.state, "hosts_apps")


def server_name(connection: HTTPConnection) -> str:
    """Returns the server's name. InstrumentPanel saves its settings only on a signalk-server."""
    return "signalk-server" if is_on_apps_port(connection) else SERVER


def real_context(context: str, own: str) -> str:
    """Replaces `self` with the own vessel's context."""
    return own if context in SELF else context


def _generated_context(folder: Path) -> str:
    """Returns a vessel's name that depends only on the workspace's path."""
    digest = hashlib.sha256(bytes(folder.resolve())).digest()
    return f"vessels.urn:mrn:signalk:uuid:{UUID(bytes=digest[:16], version=4)}"


def _warn_of_misnamed(settings: Settings, own: str | None) -> None:
    """Warns of marine collectors whose device is not a vessel, which plotters do not show."""
    entries = settings.collector_settings
    is_aboard = own or any(keys.format in _MARINE for keys in entries.values())
    remedy = (
        f'device = "{own}"'
        if own
        else 'device = "vessels.urn:mrn:imo:mmsi:234567890" with your own MMSI, '
        f'or without one, device = "{_generated_context(settings.folder)}"'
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
