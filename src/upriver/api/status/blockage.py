"""Who keeps others from writing to the store, and what waits meanwhile."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from upriver.api.status.components import Component
from upriver.engine.snapshot import Writer
from upriver.model.times import SECOND, format_time
from upriver.model.wording import plural

LONG_WAIT = 2 * SECOND  # A commit takes far less.


@dataclass
class Blockage:
    """A writer that has held the store's lock for long. Of another program, little is known."""

    process: int | None
    author: str | None
    action: str | None
    since: str
    waiting: int  # how many of the service's messages are not stored yet

    def __str__(self) -> str:
        who = f"`{self.action}`" if self.action else "another program"
        who += f" by {self.author}" if self.author else ""
        who += f" (process {self.process})" if self.process else ""
        backlog = f", with {plural(self.waiting, 'message')} waiting" if self.waiting else ""
        return f"the store has been locked since {self.since} by {who}{backlog}"


def blockage(writer: Writer | None, components: Iterable[Component]) -> Blockage | None:
    """Describes the writer, if it has held the lock for long or has long kept a service waiting."""
    running = [part for part in components if part.state != "stopped"]
    waits = [part.waiting_since for part in running if part.waiting_since]
    since = writer and (writer.since or min(waits, default=None))
    if not (writer and since) or time.time_ns() - since < LONG_WAIT:
        return None
    waiting = sum(part.waiting for part in running)
    return Blockage(
        writer.process, writer.author, writer.action, format_time(since - since % SECOND), waiting
    )
