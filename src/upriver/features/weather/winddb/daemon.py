"""Exports one station whenever its id arrives on a loopback port, and all of them every minute."""

import asyncio
import signal
import socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from upriver.features.weather.winddb.export import Exporter, ExportReport, StationGroup
from upriver.model.errors import InputError

HOST = "127.0.0.1"
ROUND_SECONDS = 60.0  # A silent station sends no id, yet its samples must leave the window.

_LONGEST_LINE, _READ_SECONDS = 1024, 10.0


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port), backlog=1024)
    except OSError as error:
        raise InputError(f"cannot listen on {HOST}:{port}: {error.strerror}") from None


class Daemon:
    """Exports stations on request.

    Each database has its own queue, so a dead one delays no other.
    """

    def __init__(
        self, exporter: Exporter, show: Callable[[ExportReport], None], shown: ExportReport
    ) -> None:
        """Takes an exporter that has made its first export, and that export's report."""
        self._exporter, self._show = exporter, show
        self._queues = defaultdict[StationGroup, asyncio.Lock](asyncio.Lock)
        self._waiting: set[str] = set()
        self._shown = {*shown.errors, *shown.warnings}

    async def run(self, listener: socket.socket, started: Callable[[], None]) -> None:
        """Serves until SIGTERM or SIGINT."""
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        with closing(await asyncio.start_server(self._answer, sock=listener, limit=_LONGEST_LINE)):
            started()
            while not stopping.is_set():
                try:
                    await asyncio.wait_for(stopping.wait(), ROUND_SECONDS)
                except TimeoutError:
                    await self._export_all()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError):  # Python 3.11 would log it as an error.
            with closing(writer):
                try:
                    line = await asyncio.wait_for(reader.readline(), _READ_SECONDS)
                except (OSError, ValueError):  # silent, gone, or no id at all
                    return
            if station := line.decode(errors="replace").rstrip():
                await self._update(station)

    async def _update(self, station: str) -> None:
        report = ExportReport()
        group = self._exporter.group_of.get(station)
        if not group:
            report.warnings.append(f"{station!r} is not one of the stations")
        elif station not in self._waiting:
            self._waiting.add(station)
            async with self._queues[group]:
                self._waiting.remove(station)
                await asyncio.to_thread(group.update, station, report)
        self._show_new(report)

    async def _export_all(self) -> None:
        exporter, report = self._exporter, ExportReport()
        with report.failing("index"):
            report = await asyncio.to_thread(exporter.load)
        await asyncio.gather(*map(partial(self._export, report), exporter.groups))
        with report.failing("index"):
            await asyncio.to_thread(exporter.write_index)
        self._show_new(report)
        self._shown = {*report.errors, *report.warnings}

    async def _export(self, report: ExportReport, group: StationGroup) -> None:
        async with self._queues[group]:
            await asyncio.to_thread(group.export, report)

    def _show_new(self, report: ExportReport) -> None:
        """Shows the errors and warnings that have not been shown yet."""
        errors = [error for error in report.errors if error not in self._shown]
        warnings = [warning for warning in report.warnings if warning not in self._shown]
        self._show(ExportReport(errors, warnings))
        self._shown.update(report.errors, report.warnings)
