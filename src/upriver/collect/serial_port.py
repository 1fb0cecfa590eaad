"""Lines from a serial port."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, StrictInt, field_validator

from upriver.clients.endpoints import location
from upriver.clients.waits import within
from upriver.collect.collector import Collector, Sink
from upriver.collect.feeds import FeedError, LineFeedSettings, SilenceError, trying_to
from upriver.collect.lines import LineConnection
from upriver.model.errors import InputError
from upriver.model.extras import require_extra
from upriver.model.times import SECOND

Parity = Literal["none", "even", "odd"]

_PAUSE_SECONDS = 2.0  # for which a port is left unread while the store is behind


class SerialSettings(LineFeedSettings):
    """The settings of a `serial://` collector."""

    baud_rate: StrictInt = Field(4800, gt=0)
    data_bits: Literal[5, 6, 7, 8] = 8
    parity: Parity = "none"
    stop_bits: Literal[1, 2] = 1

    @field_validator("url")
    @classmethod
    def _names_a_port(cls, url: str) -> str:
        port = location(url)
        # pyserial would take a second scheme as the name of a network handler.
        if not port.startswith("/") or "://" in port:
            raise InputError("the URL needs the port's full path, such as /dev/ttyUSB0, after ://")
        return url

    @property
    def port(self) -> str:
        return location(self.url)

    @property
    def line_options(self) -> dict[str, Any]:
        """The line's settings, as pyserial and pymodbus name them."""
        return {
            "baudrate": self.baud_rate,
            "bytesize": self.data_bits,
            "parity": self.parity[0].upper(),
            "stopbits": self.stop_bits,
        }


@contextmanager
def opening(port: str) -> Iterator[None]:
    """Turns a failure to open a port into a FeedError."""
    import termios

    with trying_to(f"open and lock {port}"):
        try:
            yield
        except termios.error as error:  # pyserial passes it on, and it is no OSError.
            raise FeedError(
                f"{port} does not take that `baud_rate`, `parity`, `data_bits` or `stop_bits`"
            ) from error


class _PortConnection(LineConnection):
    """A port that stays open through any silence.

    Few senders can be made to wait, and the system discards an unread port's bytes without a
    count. So after a short pause, it is read on and the lines that find no room are counted.
    """

    def __init__(self, port: str, lost: Callable[[int], None]) -> None:
        super().__init__(port, 0, lost)
        self.line_ended = asyncio.Event()
        self._pause: asyncio.TimerHandle | None = None  # set for as long as the backlog is full

    def data_received(self, data: bytes) -> None:
        if self._pause and self._backlog.is_full:
            self._backlog.offer(self._splitter.feed(data))
        else:
            self._end_pause()
            super().data_received(data)
            if self._backlog.is_full:
                loop = asyncio.get_running_loop()
                self._pause = loop.call_later(_PAUSE_SECONDS, self.transport.resume_reading)
        if b"\n" in data or b"\r" in data:
            self.line_ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_pause()
        super().connection_lost(exc)

    def _end_pause(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._pause = None


class SerialCollector(Collector[SerialSettings]):
    """Stores the lines that arrive on a serial port.

    An Arduino restarts when DTR rises, as it does when a port is opened after it was dropped. So a
    silent port stays open, and a port that is closed keeps DTR up.
    """

    Settings = SerialSettings

    def __init__(self, settings: SerialSettings, folder: Path) -> None:
        require_extra("marine", "serial", "serial_asyncio_fast")
        super().__init__(settings, folder)

    async def run(self, sink: Sink) -> None:
        from serial_asyncio_fast import create_serial_connection

        port = self.settings.port
        connection = _PortConnection(port, sink.lost)
        with opening(port):
            # Two readers of one port would each get half of every line.
            transport, _ = await create_serial_connection(
                asyncio.get_running_loop(),
                lambda: connection,
                port,
                exclusive=True,
                **self.settings.line_options,
            )
        opened: Any = transport.get_extra_info("serial")
        descriptor = opened.fileno()
        watching = asyncio.create_task(self._watch(connection, os.fstat(descriptor), sink))
        try:
            _keep_dtr_up(descriptor)
            await connection.opened.wait()
            await connection.store(sink)
        finally:
            watching.cancel()
            sink.warn(None)
            connection.close()
            # The port closes in a thread, and the next attempt needs its lock.
            await connection.closed.wait()

    async def _watch(self, connection: _PortConnection, opened: os.stat_result, sink: Sink) -> None:
        """Reports silence, and closes the port only if its path now leads to another device."""
        port, silence, is_silent = self.settings.port, self.settings.silence, False
        while silence:
            connection.line_ended.clear()
            await within(silence / SECOND, connection.line_ended)
            if connection.line_ended.is_set() == is_silent:
                is_silent = not is_silent
                sink.warn(str(SilenceError(port, silence)) if is_silent else None)
            if is_silent and not _leads_to(port, opened):
                connection.close()
                return


def _keep_dtr_up(descriptor: int) -> None:
    import termios

    with suppress(termios.error):  # Some drivers have no modem lines.
        attributes = termios.tcgetattr(descriptor)
        attributes[2] &= ~termios.HUPCL
        termios.tcsetattr(descriptor, termios.TCSANOW, attributes)


def _leads_to(port: str, opened: os.stat_result) -> bool:
    try:
        return os.path.samestat(Path(port).stat(), opened)
    except OSError:
        return False
