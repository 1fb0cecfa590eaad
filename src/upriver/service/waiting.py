"""Messages on their way to a commit: in memory, or in a file while the store is busy."""

import pickle
from collections import deque
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from upriver.pipeline.live import Arrived, Source

# Past either, senders wait. A tick then starts at once, so neither limits the rate.
MOST_WAITING, MOST_WAITING_BYTES = 4000, 8 * 2**20
MOST_ASIDE_BYTES = 2**30


class _Lot(NamedTuple):
    offset: int
    sources: list[Source]  # These stay in memory, since each is told its stream by a commit.


class Waiting:
    """Oldest first: those that a tick has taken, those set aside, and the newest."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: list[Arrived] = []
        self._aside: deque[_Lot] = deque()
        self._newest: list[Arrived] = []
        self._newest_count = self._newest_bytes = 0
        self._file: IO[bytes] | None = None
        self._end = 0
        self.count = 0  # of those not yet taken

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
        """Makes room, if the file can grow."""
        if self._end >= MOST_ASIDE_BYTES:
            return False
        data = pickle.dumps([(p.messages, p.arrivals, p.identifiers) for p in self._newest])
        try:
            self._file = self._file or TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            self._file.seek(self._end)
            if self._file.write(data) != len(data):
                return False
        except OSError:
            return False
        self._aside.append(_Lot(self._end, [part.source for part in self._take_newest()]))
        self._end += len(data)
        return True

    def take(self) -> list[Arrived]:
        """A tick's worth, and the same again until `forget_taken`."""
        if not self._taken:
            self._taken = self._take_aside() if self._aside else self._take_newest()
            self.count -= sum(len(part.messages) for part in self._taken)
        return self._taken

    def forget_taken(self) -> int:
        """Once they are stored. Returns how many they were."""
        taken, self._taken = self._taken, []
        return sum(len(part.messages) for part in taken)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._end = None, 0

    def _take_newest(self) -> list[Arrived]:
        parts, self._newest, self._newest_count, self._newest_bytes = self._newest, [], 0, 0
        return parts

    def _take_aside(self) -> list[Arrived]:
        assert self._file
        self._file.seek(self._aside[0].offset)
        contents, sources = pickle.load(self._file), self._aside.popleft().sources
        if not self._aside:
            self.close()
        return [Arrived(source, *rest) for source, rest in zip(sources, contents, strict=True)]
