"""Polls Modbus slaves, over TCP or a serial line."""

import asyncio
import logging
import sys
from abc import abstractmethod
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

from pydantic import Field, StrictInt, field_validator

from upriver.clients.cancellation import honour_cancellation
from upriver.clients.endpoints import remote_endpoint
from upriver.collect.collector import Collector, Sink, StreamWriter
from upriver.collect.feeds import DeadFeedError, FeedError, FeedSettings, trying_to
from upriver.collect.serial_port import Parity, SerialSettings, opening
from upriver.features.marine.collect.modbus_groups import ModbusGroup
from upriver.model.errors import InputError
from upriver.model.extras import require_extra
from upriver.model.rules import Duration
from upriver.model.times import SECOND, format_duration

if TYPE_CHECKING:
    from pymodbus.client import ModbusBaseClient

_TCP_PORT = 502
_LONGEST_PAUSE_IN_TIMEOUTS = 30
_REFUSALS = {
    1: "it lacks that function",
    2: "it lacks some of those addresses, which count from 0",
    3: "it does not take that count",
    4: "it has a fault",
    6: "it is busy",
    10: "the gateway has no path to it",
    11: "it does not answer the gateway",
}

log = logging.getLogger(__name__)


class ModbusSettings(FeedSettings):
    """The keys that Modbus collectors share: what to read, and how long to wait."""

    groups: tuple[ModbusGroup, ...] = Field(min_length=1)
    timeout: Duration = Field(SECOND, gt=0)


class ModbusTcpSettings(ModbusSettings):
    """The keys of a collector with a `modbus+tcp` URL."""

    @field_validator("url")
    @classmethod
    def _names_a_host(cls, url: str) -> str:
        remote_endpoint(url, _TCP_PORT)
        return url


class ModbusRtuSettings(ModbusSettings, SerialSettings):
    """The keys of a collector with a `modbus+rtu` URL."""

    baud_rate: StrictInt = Field(19200, gt=0)
    data_bits: Literal[8] = 8
    parity: Parity = "even"

    @field_validator("groups")
    @classmethod
    def _slaves_can_answer(cls, groups: tuple[ModbusGroup, ...]) -> tuple[ModbusGroup, ...]:
        if not all(1 <= group.slave <= 247 for group in groups):
            raise InputError("on a serial line, `slave` is from 1 to 247")
        return groups


class _ReadError(Exception):
    """One read gave no values."""


class _NoAnswerError(_ReadError):
    pass


async def _read(client: "ModbusBaseClient", group: ModbusGroup) -> bytes:
    from pymodbus import ModbusException

    request = {
        1: client.read_coils,
        2: client.read_discrete_inputs,
        3: client.read_holding_registers,
        4: client.read_input_registers,
    }[group.function]
    try:
        answer = await request(group.address, count=group.count, device_id=group.slave)
    except ModbusException as error:
        raise _NoAnswerError("no answer") from error
    finally:
        honour_cancellation()
    if answer.isError():
        code = answer.exception_code
        meaning = f" ({_REFUSALS[code]})" if code in _REFUSALS else ""
        raise _ReadError(f"refused with exception code {code}{meaning}")
    values = answer.bits if group.reads_bits else answer.registers
    # Bits come in whole bytes.
    expected = group.count + (-group.count % 8 if group.reads_bits else 0)
    if len(values) != expected:
        raise _ReadError(f"answered with {len(values)} values, not {expected}")
    return group.message(values[: group.count])


@dataclass
class _Poll:
    group: ModbusGroup
    due: float
    problem: str | None = None
    pause_in_timeouts: int = 1


def _problems(polls: list[_Poll]) -> str | None:
    return "; ".join(f"{poll.group}: {poll.problem}" for poll in polls if poll.problem) or None


SettingsT = TypeVar("SettingsT", bound=ModbusSettings)


class ModbusCollector(Collector[SettingsT]):
    """Polls groups of registers, the most overdue first.

    It makes one read at a time, since a serial line and many devices allow no more.
    """

    libraries: ClassVar[tuple[str, ...]] = ("pymodbus",)

    def __init__(self, settings: SettingsT, folder: Path) -> None:
        require_extra("marine", *self.libraries)
        super().__init__(settings, folder)
        self._timeout = settings.timeout / SECOND
        # It would log the latest frames at every unanswered read.
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

    @abstractmethod
    def _client(self) -> "ModbusBaseClient":
        """Returns a client that neither retries nor reconnects by itself."""

    def _connecting(self) -> AbstractContextManager[None]:
        return trying_to(f"connect to {self.settings.url}")

    def _seconds_between_frames(self) -> float:
        return 0

    async def run(self, sink: Sink) -> None:
        with closing(self._client()) as client:
            # By default a few reads of one dead slave would close the connection of all.
            client.set_max_no_responses(sys.maxsize)
            # `client.connect()` would only log why it failed.
            with self._connecting():
                async with asyncio.timeout(self._timeout):
                    client.ctx.transport, _ = await client.ctx.call_create()
            with sink.open() as writer:
                try:
                    await self._poll(client, writer, sink)
                finally:
                    sink.warn(None)

    async def _poll(self, client: "ModbusBaseClient", writer: StreamWriter, sink: Sink) -> None:
        url, silence = self.settings.url, self.settings.silence
        polls = [_Poll(group, monotonic()) for group in self.settings.groups]
        failing_since: float | None = None
        while True:
            poll = min(polls, key=lambda poll: poll.due)
            await asyncio.sleep(max(poll.due - monotonic(), self._seconds_between_frames()))
            # A poll that was missed is skipped.
            poll.due = max(poll.due + poll.group.interval / SECOND, monotonic())
            try:
                message = await _read(client, poll.group)
            except _ReadError as error:
                if not client.connected:
                    raise FeedError(f"the connection to {url} was closed") from error
                self._report(poll, str(error))
                sink.warn(_problems(polls))
                if isinstance(error, _NoAnswerError):
                    self._back_off(poll, polls)
                failing_since = failing_since or monotonic()
                if silence and monotonic() - failing_since >= silence / SECOND:
                    raise DeadFeedError(
                        f"no read from {url} succeeded for {format_duration(silence)} "
                        f"({poll.group}: {error})"
                    ) from error
            else:
                self._report(poll, None)
                sink.warn(_problems(polls))
                failing_since, poll.pause_in_timeouts = None, 1
                await writer.put([message])

    def _back_off(self, unanswered: _Poll, polls: list[_Poll]) -> None:
        """Postpones an unanswered read ever longer, since each try holds up all groups."""
        now, group = monotonic(), unanswered.group
        pause = unanswered.pause_in_timeouts = min(
            2 * unanswered.pause_in_timeouts, _LONGEST_PAUSE_IN_TIMEOUTS
        )
        unanswered.due = max(unanswered.due, now + pause * self._timeout)
        # An RTU answer names no address, so a late one could pass for that of a similar read.
        for poll in polls:
            if (poll.group.slave, poll.group.function) == (group.slave, group.function):
                poll.due = max(poll.due, now + self._timeout)

    def _report(self, poll: _Poll, problem: str | None) -> None:
        if problem != poll.problem:
            log.warning("%s: %s: %s", self.settings.url, poll.group, problem or "answers again")
        poll.problem = problem


class ModbusTcpCollector(ModbusCollector[ModbusTcpSettings]):
    """Polls slaves over TCP."""

    Settings = ModbusTcpSettings

    def _client(self) -> "ModbusBaseClient":
        from pymodbus.client import AsyncModbusTcpClient

        host, port = remote_endpoint(self.settings.url, _TCP_PORT)
        return AsyncModbusTcpClient(
            host, port=port, timeout=self._timeout, retries=0, reconnect_delay=0
        )


class ModbusRtuCollector(ModbusCollector[ModbusRtuSettings]):
    """Polls slaves on a serial line."""

    Settings = ModbusRtuSettings
    libraries = ("pymodbus", "serial")

    def _client(self) -> "ModbusBaseClient":
        from pymodbus.client import AsyncModbusSerialClient

        return AsyncModbusSerialClient(
            self.settings.port,
            timeout=self._timeout,
            retries=0,
            reconnect_delay=0,
            **self.settings.line_options,
        )

    def _connecting(self) -> AbstractContextManager[None]:
        return opening(self.settings.port)

    def _seconds_between_frames(self) -> float:
        # The standard's pause, which pymodbus omits: 3.5 characters of 11 bits, at least 1.75 ms.
        return max(3.5 * 11 / self.settings.baud_rate, 0.00175)
