"""The vessel's end of the relay. It keeps no cursor: the shore says how far it has come."""

import asyncio
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, ValidationError, field_validator

from upriver.clients.mqtt import connect, send, subscribe
from upriver.features.relay import protocol as relay
from upriver.features.relay.parcels import Parcels, new_id
from upriver.features.relay.protocol import Parcel, Receipt, ShorePosition
from upriver.features.relay.topics import RelaySettings
from upriver.model.errors import InputError, UpriverError
from upriver.model.extras import require_extra
from upriver.model.rules import Duration
from upriver.model.times import DAY, MINUTE, SECOND, format_duration
from upriver.publish.context import PublisherContext
from upriver.publish.copies.differences import is_in_history
from upriver.publish.publisher import Publisher, PublisherSettings

if TYPE_CHECKING:
    import aiomqtt


class VesselSettings(RelaySettings, PublisherSettings):
    """The keys of a publisher of the type `relay`."""

    vessel: str
    every: Annotated[Duration, Field(le=DAY)] = 0
    raw: bool = False
    interval: Annotated[Duration, Field(ge=SECOND // 100)] = 5 * SECOND
    timeout: Annotated[Duration, Field(gt=0)] = 2 * MINUTE

    @field_validator("vessel")
    @classmethod
    def _fits_a_topic_and_a_source(cls, vessel: str) -> str:
        if not relay.VESSEL_NAME.fullmatch(vessel):
            raise InputError("it takes up to 64 letters, digits, - and _")
        return vessel


class RelayPublisher(Publisher[VesselSettings]):
    """Sends a vessel's values, and optionally its raw records, to shore."""

    Settings = VesselSettings

    def __init__(self, settings: VesselSettings, folder: Path) -> None:
        require_extra("marine", "aiomqtt")
        super().__init__(settings, folder)

    async def run(self, context: PublisherContext) -> None:
        settings = self.settings
        parcels = Parcels(settings, settings.every, raw=settings.raw)
        async with connect(settings, self.folder, max_queued_incoming_messages=100) as client:
            await subscribe(client, settings.to_vessel(settings.vessel), settings.to_all)
            with closing(_ShoreLink(client, settings)) as link:
                position = await link.ask_position()
                while True:
                    position = await self._send_next(position, parcels, link, context)

    async def _send_next(
        self,
        position: ShorePosition | None,
        parcels: Parcels,
        link: "_ShoreLink",
        context: PublisherContext,
    ) -> ShorePosition | None:
        """Sends the next parcel, or waits if there is none. Returns the shore's position."""
        packed = await context.read(partial(parcels.after, position))
        if packed and packed.message:
            started, settings = time.monotonic_ns(), self.settings
            shore = await link.exchange(packed.position.parcel, packed.message)
            if not packed.is_last:  # Only a full parcel measures the link.
                time_limit = min(settings.keepalive, settings.timeout)
                parcels.fit_to_link(time.monotonic_ns() - started, time_limit)
            if shore != packed.position:
                # A copy of this workspace passes for a restored backup, until both are running.
                if shore and not await context.read(partial(is_in_history, head=shore.head)):
                    raise UpriverError(relay.NAME_TAKEN)
                return shore
            context.count(packed.rows)
        context.connected()
        if (not packed or packed.is_last) and await link.shore_reconnects(self.settings.interval):
            return await link.ask_position()
        return packed.position if packed else position


class _ShoreLink:
    """Sends one parcel at a time, and waits for the shore's receipt."""

    def __init__(self, client: "aiomqtt.Client", settings: VesselSettings) -> None:
        self._client, self._settings = client, settings
        # It outlives each wait, since cancelling aiomqtt's own can lose a message.
        self._incoming = asyncio.ensure_future(anext(client.messages))

    def close(self) -> None:
        if not self._incoming.cancel():
            self._incoming.exception()  # Marks it as seen.

    async def ask_position(self) -> ShorePosition | None:
        question = Parcel(id=new_id())
        return await self.exchange(question.id, relay.pack(question))

    async def exchange(self, parcel: str, message: bytes) -> ShorePosition | None:
        """Sends a parcel, and returns the position in its receipt."""
        settings = self._settings
        send(self._client, settings.to_shore(settings.vessel), message)
        deadline = self._deadline(settings.timeout)
        while answer := await self._next(deadline):
            if answer.topic.value == settings.to_all:
                send(self._client, settings.to_shore(settings.vessel), message)
                continue
            try:
                receipt = Receipt.model_validate_json(answer.payload)
            except ValidationError:
                continue
            if receipt.refusal and receipt.answers in (parcel, None):
                raise UpriverError(f"the shore refuses {settings.vessel!r}: {receipt.refusal}")
            if receipt.answers == parcel:
                return receipt.position
        raise UpriverError(f"no answer from the shore for {format_duration(settings.timeout)}")

    async def shore_reconnects(self, within: int) -> bool:
        """Waits, and tells whether a shore has connected: it may be a new or restored one."""
        deadline = self._deadline(within)
        while message := await self._next(deadline):
            if message.topic.value == self._settings.to_all:
                return True
        return False

    def _deadline(self, length: int) -> float:
        return asyncio.get_running_loop().time() + length / SECOND

    async def _next(self, deadline: float) -> "aiomqtt.Message | None":
        await asyncio.wait([self._incoming], timeout=deadline - asyncio.get_running_loop().time())
        if not self._incoming.done():
            return None
        message = self._incoming.result()
        self._incoming = asyncio.ensure_future(anext(self._client.messages))
        return message
