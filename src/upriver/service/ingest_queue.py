"""Messages on their way to a commit: in memory, or in files while the store is busy."""

from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

from upriver.engine.live import Arrived, Source
from upriver.service import spool as aside

# Past either, senders wait. A tick then starts at once, so neither limits the rate.
MOST_WAITING, MOST_WAITING_BYTES = 4000, 8 * 2**20
MOST_ASIDE_BYTES = 2**30


class _Lot(NamedTuple):
    path: Path
    size: int
    sources: dict[int, Source]  # These stay in memory, since each is told its stream by a commit.


class IngestQueue:
    """Oldest first: those that a tick has taken, those set aside, and the newest."""

    def __init__(self, folder: Path) -> None:
        self._files = aside.Spool(folder)
        self._taken: list[Arrived] = []
        self._taken_from: _Lot | None = None
        self._aside: deque[_Lot] = deque()
        self._newest: list[Arrived] = []
        self._newest_count = self._newest_bytes = self._aside_bytes = 0
        self.count = 0  # of those not yet taken
        self.acknowledging = WeakSet[Source]()  # Their senders repeat what is not acknowledged.

    @property
    def is_full(self) -> bool:
        return self._newest_count >= MOST_WAITING or self._newest_bytes >= MOST_WAITING_BYTES

    @property
    def is_behind(self) -> bool:
        return self.is_full or bool(self._aside)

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

    def set_aside(self) -> bool:
        """Puts the newest on the disk, if there are any and there is room."""
        if not self._newest or self._aside_bytes >= MOST_ASIDE_BYTES:
            return False
        try:
            path, size = self._files.write(self._newest, self.acknowledging), self._newest_bytes
        except OSError:
            return False
        self._aside.append(_Lot(path, size, {id(p.source): p.source for p in self._take_newest()}))
        self._aside_bytes += size
        return True

    def take(self) -> list[Arrived]:
        """A tick's worth, and the same again until `forget_taken`."""
        if not self._taken:
            self._taken = self._take_aside() if self._aside else self._take_newest()
            self.count -= sum(len(part.messages) for part in self._taken)
        return self._taken

    def forget_taken(self) -> int:
        """Once they are stored. Returns how many they were."""
        taken, lot, self._taken, self._taken_from = self._taken, self._taken_from, [], None
        if lot:
            self._aside_bytes -= lot.size
            with suppress(OSError):
                aside.remove(lot.path)
        return sum(len(part.messages) for part in taken)

    def close(self) -> None:
        self._files.close()

    def _take_newest(self) -> list[Arrived]:
        parts, self._newest, self._newest_count, self._newest_bytes = self._newest, [], 0, 0
        return parts

    def _take_aside(self) -> list[Arrived]:
        parts = [part for part, _ in aside.read(self._aside[0].path, self._aside[0].sources)]
        self._taken_from = self._aside.popleft()
        return parts
