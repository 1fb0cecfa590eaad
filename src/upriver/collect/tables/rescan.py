"""Which pages each poll reads again. A table does not say what has changed in it."""

import random
import time

from upriver.collect.tables.mirror import Mirror
from upriver.collect.tables.table import Bound

RECHECKED_CELLS = 2**18  # each poll, unless the settings give a number of rows
_NEWEST_PAGES, _WATCHED_PAGES = 2, 4
RECENT_POLLS = 30  # how many polls it takes to read the recent rows again


class Rescan:
    """Reads a bounded part of a table at each poll, so that every change is found in time."""

    def __init__(self, mirror: Mirror, rows: int | None) -> None:
        self._mirror, self._rows = mirror, rows
        self._watched: list[Bound] = []  # where the pages start that last had a late change
        # Where each of two rounds goes on, towards older rows. A service that is often
        # restarted would never finish a round that always began at the newest.
        self._recent, self._old = 0, random.randint(1, len(mirror.pages))
        self.idle_seconds = 0.0  # what the last poll spent in finding nothing

    async def poll(self) -> None:
        """Compares the newest pages, those with recent late changes, and the next of two rounds."""
        mirror, pages = self._mirror, self._mirror.pages
        self.idle_seconds = 0.0
        rows = self._rows or RECHECKED_CELLS // len(mirror.table.layout.columns)
        step = min(rows, mirror.chunk_rows) // 2 + 1
        await self._visit(max(len(pages) - _NEWEST_PAGES, 0), len(pages))
        for start in [*self._watched]:
            older = pages[:-_NEWEST_PAGES]
            if found := [index for index, page in enumerate(older) if page.start == start]:
                await self._visit(found[0], found[0] + 1)

        for _ in range(max(rows // (2 * step), 1)):
            if (top := len(pages) - _NEWEST_PAGES) <= 0:
                return
            floor = mirror.reach(top, step * RECENT_POLLS)
            self._recent = await self._continue_round(self._recent, floor, top, step)
            if floor:
                self._old = await self._continue_round(self._old, 0, floor, step)

    async def _continue_round(self, stop: int, floor: int, top: int, rows: int) -> int:
        """Compares the next older pages of a round, and returns where the round has got to."""
        stop = min(stop if floor < stop <= top else top, len(self._mirror.pages))
        first = min(max(floor, self._mirror.reach(stop, rows)), stop - 1)
        await self._visit(first, stop)
        return first

    async def _visit(self, first: int, stop: int) -> None:
        """Compares pages, and follows a change at their edge for as far as it goes."""
        pages, mirror = self._mirror.pages, self._mirror
        later = len(pages) - stop  # Unlike an index, it stays right as earlier pages split.
        downward, upward = await self._compare(first, stop)
        while downward and first > 0:
            first, stop = mirror.reach(first, mirror.chunk_rows // 8), first
            downward, _ = await self._compare(first, stop)
        while upward and later:
            first, later = len(pages) - later, max(later - _WATCHED_PAGES, 0)
            _, upward = await self._compare(first, len(pages) - later)

    async def _compare(self, first: int, stop: int) -> tuple[bool, bool]:
        """Compares pages, and returns whether the first and the last had a change."""
        pages, began = self._mirror.pages, time.monotonic()
        start, end = pages[first].start, pages[stop - 1].stop
        if not (changed := await self._mirror.compare(first, stop)):
            self.idle_seconds += time.monotonic() - began
            return False, False
        # A device whose clock is behind keeps adding rows to one old page.
        late = [page.start for page in changed if page not in pages[-_NEWEST_PAGES:]]
        if len(late) <= _WATCHED_PAGES:
            self._watched = [*dict.fromkeys([*late, *self._watched])][:_WATCHED_PAGES]
        return changed[0].start == start, changed[-1].stop == end
