"""A collector's way to the recorder, through which it also says what went wrong."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID

from upriver.collect.collector import Relayed, Stored
from upriver.decode import formats
from upriver.pipeline.live import Arrived, Source
from upriver.service.recorder import Recorder
from upriver.workspace.components import Component


class RecorderInlet:
    def __init__(self, recorder: Recorder, source: Source, component: Component) -> None:
        self._recorder, self._source, self._component = recorder, source, component

    async def put(self, messages: Sequence[bytes]) -> None:
        await self.forward(messages, [time.time_ns()] * len(messages), None)

    async def forward(
        self, messages: Sequence[bytes], arrivals: Sequence[int], identifiers: Sequence[str] | None
    ) -> None:
        if not messages:
            return
        given = None if identifiers is None else [str(UUID(text)) for text in identifiers]
        await self._recorder.accept(Arrived(self._source, list(messages), list(arrivals), given))
        self._component.count(len(messages))

    async def settled(self) -> None:
        await self._recorder.settled()


class RecorderSink:
    """What one collector, or one HTTP endpoint, puts its messages into."""

    def __init__(self, recorder: Recorder, source: Source, component: Component) -> None:
        self._recorder, self._source, self._component = recorder, source, component
        self._open = 0

    async def last(
        self, *, url: str | None = None, format: str | None = None, label: str | None = None
    ) -> Stored | None:
        return await self._recorder.last(url, format, label)

    def lost(self, messages: int) -> None:
        self._component.lost += messages

    def warn(self, problem: str | None) -> None:
        self._component.warning = problem

    @contextmanager
    def open(self, origin: Relayed | None = None) -> Iterator[RecorderInlet]:
        source = replace(self._source)
        if origin:
            formats.decoder_for(origin.format)
            source = Source(
                origin.collector, origin.url, origin.format, origin.device, origin.label
            )
        self._open += 1
        self._component.report("running")
        try:
            yield RecorderInlet(self._recorder, source, self._component)
        finally:
            self._open -= 1
            if not self._open:
                self._component.report("waiting")
