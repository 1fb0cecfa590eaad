"""Messages on their way to a commit: in memory, or in files while the store is busy."""

from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

from upriver.engine.ticks import spool
from upriver.engine.ticks.live import Arrived, Source
from upriver.model.files import remove_durably

# Past either, senders wait. A tick then starts at once, so neither limits the rate.
MOST_WAITING, MOST_WAITING_BYTES = 4000, 8 * 2**20
MOST_SPOOLED_BYTES = 2**30  # Past this, senders wait even while another writer holds the store.


class _SpoolFile(NamedTuple):
    path: Path
    size: int
    sources: dict[int, Source]  # They stay in memory, because a commit gives each its stream.


class IngestQueue:
    """The messages that wait for a commit.

    From oldest to newest, they are those that a tick has taken, those in the spool, and those in
    memory.
    """

    def __init__(self, folder: Path) -> None:
        self._spool = spool.Spool(folder)
        self._taken: list[Arrived] = []
        self._taken_from: _SpoolFile | None = None
        self._spooled: deque[_SpoolFile] = deque()
        self._newest: list[Arrived] = []
        self._newest_count = self._newest_bytes = self._spooled_bytes = 0
        self.count = 0  # of those not yet taken
        self.acknowledging = WeakSet[Source]()  # Their senders repeat what is not acknowledged.

    @property
    def is_full(self) -> bool:
        return self._newest_count >= MOST_WAITING or self._newest_bytes >= MOST_WAITING_BYTES

    @property
    def is_behind(self) -> bool:
        return self.is_full or bool(self._spooled)

    @property
    def is_on_disk(self) -> bool:
        """Whether every message that it holds has a file in the spool."""
        return not self._newest and bool(self._taken_from or not self._taken)

    def add(self, part: Arrived) -> None:
        last = self._newest[-1] if self._newest else None
        if last and last.source is part.source and last.identifiers is part.identifiers is None:
            last.messages += part.messages
            last.arrivals += part.arrivals
        else:
            self._newest.append(part)
        self.count += len(part.messages)
        self._newest_count += len(part.messages)
        self._newest_bytes += sum(map(len, part.messages))

    def spool_newest(self) -> bool:
        """Moves the newest messages to a file. Returns False if there are none, or no room.

        Those that a tick has taken get a file first, and stay in memory too.
        """
        if self._spooled_bytes >= MOST_SPOOLED_BYTES:
            return False
        try:
            if self._taken and not self._taken_from:
                self._taken_from = self._write(self._taken, 0)
            if not self._newest:
                return False
            self._spooled.append(self._write(self._newest, self._newest_bytes))
        except OSError:
            return False
        self._take_newest()
        return True

    def take(self) -> list[Arrived]:
        """Returns one tick's messages, and the same ones again until `forget_taken`."""
        if not self._taken:
            self._taken = self._take_spooled() if self._spooled else self._take_newest()
            self.count -= sum(len(part.messages) for part in self._taken)
        return self._taken

    def forget_taken(self) -> int:
        """Drops the taken messages once they are stored, and returns their number."""
        taken, file = self._taken, self._taken_from
        self._taken, self._taken_from = [], None
        if file:
            self._spooled_bytes -= file.size
            with suppress(OSError):
                remove_durably(file.path)
        return sum(len(part.messages) for part in taken)

    def close(self) -> None:
        self._spool.close()

    def _write(self, parts: list[Arrived], size: int) -> _SpoolFile:
        path = self._spool.write(parts, self.acknowledging)
        self._spooled_bytes += size
        return _SpoolFile(path, size, {id(part.source): part.source for part in parts})

    def _take_newest(self) -> list[Arrived]:
        parts, self._newest, self._newest_count, self._newest_bytes = self._newest, [], 0, 0
        return parts

    def _take_spooled(self) -> list[Arrived]:
        oldest = self._spooled[0]
        parts = [part for part, _ in spool.read(oldest.path, oldest.sources)]
        self._taken_from = self._spooled.popleft()
        return parts
