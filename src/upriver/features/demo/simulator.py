"""Keeps the demo's instruments sending, as if each were a collector."""

import asyncio
import time
from functools import partial

from upriver.api.status.components import Component
from upriver.collect.collector import Sink
from upriver.features.demo.instruments import INSTRUMENTS, URL, Instrument
from upriver.service.service import Service
from upriver.workspace import Workspace


def add_simulator(service: Service, workspace: Workspace) -> None:
    for instrument in INSTRUMENTS:
        component = Component(instrument.name, "collector")
        sink = service.sink(component, URL, instrument.format, instrument.device)
        service.add(
            component, partial(_send, instrument, sink, instrument.last_reading_time(workspace))
        )


async def _send(instrument: Instrument, sink: Sink, sent: int) -> None:
    with sink.open() as writer:
        while True:
            now = time.time_ns()
            await writer.forward(*instrument.messages(sent, now), None)
            sent = max(sent, now)
            await asyncio.sleep(0.5)
