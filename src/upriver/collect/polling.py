"""Collectors that poll for what is new, on a schedule or on command."""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

from pydantic import Field

from upriver.collect.collector import Collector, CollectorSettings, Sink
from upriver.model.rules import Duration
from upriver.model.times import MINUTE, SECOND

_SHOWN_PROBLEMS = 3

Interval = Annotated[Duration, Field(ge=SECOND // 100)]


class PollSettings(CollectorSettings):
    """The settings of a collector that polls."""

    every: Interval = MINUTE


SettingsT = TypeVar("SettingsT", bound=PollSettings)


class PollingCollector(Collector[SettingsT], Generic[SettingsT]):
    """A collector that `upriver collect NAME` polls once, and `serve` polls on a schedule."""

    @abstractmethod
    async def poll(self, sink: Sink) -> list[str]:
        """Stores all that is new, or raises. Returns the problems that it carried on past."""

    async def pause(self) -> None:
        await asyncio.sleep(self.settings.every / SECOND)

    async def run(self, sink: Sink) -> None:
        while True:
            problems = await self.poll(sink)
            sink.connected()
            sink.warn(problems or None)
            await self.pause()


def in_brief(problems: Sequence[str]) -> str | None:
    """Returns the first few different problems on one line, or None if there are none."""
    problems = [*dict.fromkeys(problems)]
    shown = problems[:_SHOWN_PROBLEMS]
    if len(problems) > len(shown):
        shown.append(f"and {len(problems) - len(shown)} more")
    return "; ".join(shown) or None
