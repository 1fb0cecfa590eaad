"""A weather station that sends its readings to the HTTP server, with a secret of its own."""

import asyncio
import hmac
from pathlib import Path
from typing import Any, Literal, NoReturn

from pydantic import field_validator

from upriver.clients.connections import Secret
from upriver.collect.collector import Collector, CollectorSettings, Sink, StreamWriter
from upriver.model.errors import InputError

SHORTEST_SECRET = 8  # as Weather Underground's station keys are


class UploadSettings(CollectorSettings):
    """The settings of an `upload://` collector."""

    format: Literal["wunderground", "ecowitt"]
    secret: Secret

    @field_validator("url")
    @classmethod
    def _is_only_the_scheme(cls, url: str) -> str:
        if url != "upload://":
            raise InputError("write upload:// with no address or password; the port is [serve]'s")
        return url


class UploadCollector(Collector[UploadSettings]):
    """Stores one station's uploads. It opens no port: the server's route hands them over."""

    Settings = UploadSettings

    def __init__(self, settings: UploadSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._secret = settings.secret.reveal(folder)
        if len(self._secret) < SHORTEST_SECRET:
            raise InputError(f"a station's secret has at least {SHORTEST_SECRET} characters")
        self._writer: StreamWriter | None = None

    def is_known_by(self, secret: str) -> bool:
        given, own = secret.encode(errors="replace"), self._secret.encode()
        if self.settings.format == "ecowitt":  # hexadecimal, which md5sum prints in lower case
            given, own = given.upper(), own.upper()
        return hmac.compare_digest(given, own)

    def clash_with(self, other: Collector[Any]) -> str | None:
        if not isinstance(other, UploadCollector) or other.settings.format != self.settings.format:
            return None
        return "need different secrets" if other.is_known_by(self._secret) else None

    def for_trial(self, scratch: Path) -> NoReturn:
        raise InputError("uploads come to the service's own port; see them on its Connections page")

    async def run(self, sink: Sink) -> None:
        try:
            with sink.open() as self._writer:
                await asyncio.Event().wait()
        finally:
            self._writer = None

    async def store(self, form: bytes) -> bool:
        """Stores an upload durably. Returns False if the collector is not running."""
        if writer := self._writer:
            await writer.put([form])
            await writer.saved()
        return writer is not None
