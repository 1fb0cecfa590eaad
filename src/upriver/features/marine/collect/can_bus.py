"""Collects frames from a CAN bus."""

import asyncio
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, StrictInt, field_validator

from upriver.clients.endpoints import location
from upriver.collect.backlog import Backlog
from upriver.collect.collector import Collector, Sink
from upriver.collect.feeds import FeedError, FeedSettings, cause
from upriver.collect.receive_buffers import ReceiveBuffer
from upriver.model.errors import InputError, nearest
from upriver.model.extras import require_extra
from upriver.model.rules import Name

if TYPE_CHECKING:
    import can

_STOP_CHECK_SECONDS = 0.1
_CONTROLLER_FAULT, _OVERFLOW = (
    0x04,
    0x01,
)  # in the id and the second byte of SocketCAN's error frame


class CanSettings(FeedSettings):
    """The keys of a collector with a `can` URL."""

    interface: Name = "socketcan"
    bitrate: StrictInt | None = Field(None, gt=0)
    fd: bool = False

    @field_validator("url")
    @classmethod
    def _names_a_channel(cls, url: str) -> str:
        if not location(url):
            raise InputError("the URL needs a channel, as in can://can0")
        return url


def _message(frame: "can.Message") -> bytes:
    extended = b',"extended":true' if frame.is_extended_id else b""
    return b'{"id":%d,"data":"%s"%s}' % (frame.arbitration_id, frame.data.hex().encode(), extended)


def _is_overflow(error: "can.Message") -> bool:
    """Tells whether a SocketCAN error frame says that the controller had to drop a frame."""
    return bool(
        error.arbitration_id & _CONTROLLER_FAULT and any(b & _OVERFLOW for b in error.data[1:2])
    )


class CanCollector(Collector[CanSettings]):
    """Reads a bus through python-can, and stores each frame as JSON."""

    Settings = CanSettings

    def __init__(self, settings: CanSettings, folder: Path) -> None:
        require_extra("marine", "can")
        from can import VALID_INTERFACES

        if settings.interface not in VALID_INTERFACES:
            hint = nearest(settings.interface, VALID_INTERFACES)
            raise InputError(f"`interface`: python-can has no {settings.interface!r}{hint}")
        super().__init__(settings, folder)

    async def run(self, sink: Sink) -> None:
        loop = asyncio.get_running_loop()
        backlog = Backlog(self.settings.url, self.settings.silence, sink.lost)
        stop = threading.Event()

        def deliver(message: bytes) -> None:
            loop.call_soon_threadsafe(backlog.offer, [message])

        def lose(frames: int) -> None:
            loop.call_soon_threadsafe(sink.lost, frames)

        def end(reading: asyncio.Future[None]) -> None:
            if error := reading.exception():
                backlog.end(FeedError(f"cannot read {self.settings.url}: {cause(error)}"))

        # Most of python-can's drivers can only block. One thread opens, reads and closes in turn.
        thread = ThreadPoolExecutor(1, "can")
        opening = thread.submit(self._open)
        try:
            bus = await asyncio.wrap_future(opening)
            loop.run_in_executor(thread, self._read, bus, deliver, lose, stop).add_done_callback(
                end
            )
            with sink.open() as writer:
                await backlog.forward(writer)
        finally:
            stop.set()
            closed = loop.run_in_executor(thread, lambda: opening.result().shutdown())
            thread.shutdown(wait=False)
            await asyncio.gather(closed, return_exceptions=True)

    def _open(self) -> "can.BusABC":
        import can

        channel = location(self.settings.url)
        options = self.settings.model_dump(include={"bitrate", "fd"}, exclude_defaults=True)
        try:
            return can.Bus(
                int(channel) if channel.isdecimal() else channel,
                self.settings.interface,
                ignore_config=True,
                **options,
            )
        except Exception as error:  # Each vendor's driver fails in its own way.
            raise FeedError(f"cannot open {self.settings.url}: {cause(error)}") from error

    @staticmethod
    def _read(
        bus: "can.BusABC",
        deliver: Callable[[bytes], None],
        lose: Callable[[int], None],
        stop: threading.Event,
    ) -> None:
        receiver = getattr(bus, "socket", None)  # as SocketCAN has
        buffer = ReceiveBuffer(receiver) if isinstance(receiver, socket.socket) else None
        while not stop.is_set():
            frame = bus.recv(_STOP_CHECK_SECONDS)
            # An error frame's id and bytes describe the fault, and would decode as false signals.
            if frame is not None and not frame.is_error_frame:
                deliver(_message(frame))
            elif frame is not None and buffer and _is_overflow(frame):
                lose(1)
            if buffer and (dropped := buffer.new_drops()):
                lose(dropped)
