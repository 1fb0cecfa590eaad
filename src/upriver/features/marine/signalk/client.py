"""Decides what one client is sent, and when."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf

from upriver.engine.feed import Fresh
from upriver.features.marine.deltas import Entries, deltas, described_deltas, entries_of
from upriver.features.marine.signalk.outbox import Outbox
from upriver.features.marine.signalk.state import LatestValue
from upriver.features.marine.signalk.subscriptions import AT_ONCE, Pace, Subscription, Subscriptions
from upriver.model.readings import Track

ReadLatest = Callable[[Subscriptions], Awaitable[list[LatestValue]]]

MOST_TRACKS = 20_000  # that one client's timers follow; the longest silent is dropped
_SHORTEST_WAIT = 0.02


class DeltaBatch:
    """One tick's values. Each is encoded once, however many clients it is sent to."""

    def __init__(self, parts: Sequence[Fresh]) -> None:
        self.parts = parts
        self._entries: dict[tuple[int, bool], Entries] = {}
        self._deltas: dict[tuple[tuple[int, bool], ...], list[str]] = {}

    def entries(self, index: int, only_last: bool) -> Entries:
        if (index, only_last) not in self._entries:
            part = self.parts[index]
            self._entries[index, only_last] = _last(part) if only_last else entries_of(part)
        return self._entries[index, only_last]

    def deltas(self, chosen: tuple[tuple[int, bool], ...]) -> list[str]:
        if chosen not in self._deltas:
            self._deltas[chosen] = [*deltas(self.entries(*key) for key in chosen)]
        return self._deltas[chosen]


@dataclass(slots=True)
class _TimedValue:
    """The last value of a track whose policy may send it later."""

    value: Entries
    pace: Pace
    sent_at: float = -inf
    is_sent: bool = True

    @property
    def due(self) -> float:
        return self.sent_at + (self.pace.most if self.is_sent else self.pace.least)


class Client:
    """One client's subscriptions, and the timers that send values at the pace it asked for."""

    def __init__(self, read_latest: ReadLatest) -> None:
        self.outbox = Outbox()
        self._read_latest = read_latest
        self._loop = asyncio.get_running_loop()
        self._held: dict[Track, _TimedValue] = {}
        self._superseded: set[Track] | None = None
        self._reading = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._use(Subscriptions())

    async def change(self, entries: list[Subscription], *, send_latest: bool) -> None:
        """Starts and ends subscriptions."""
        self._use(self.subscriptions.plus(entries))
        if send_latest and (added := tuple(entry for entry in entries if entry.pace)):
            found, now = await self._latest(Subscriptions(added)), self._loop.time()
            for value, _ in found:
                if (pace := self._pace_of(value.track)) and pace != AT_ONCE:
                    self._hold(_TimedValue(_last(value), pace, now))
            self.outbox.put([*described_deltas(found)])

    async def revise(self) -> None:
        """Reads the held values again after a change of rules, which may have masked some."""
        if self._held:
            stale = set(self._held)
            found = await self._latest(self.subscriptions, stale)
            for value, _ in found:
                if held := self._held.get(value.track):
                    held.value = _last(value)
                    stale.discard(value.track)
            for track in stale:
                self._held.pop(track, None)

    def offer(self, batch: DeltaBatch) -> None:
        """Sends the new values that the client has subscribed to, or holds them until due."""
        now, chosen = self._loop.time(), list[tuple[int, bool]]()
        for index, part in enumerate(batch.parts):
            if not (pace := self._pace_of(part.track)):
                continue
            if self._superseded is not None:
                self._superseded.add(part.track)
            if pace == AT_ONCE:
                chosen.append((index, False))
                continue
            before = self._held.get(part.track)
            if before and now < before.sent_at + pace.least:
                self._hold(
                    _TimedValue(batch.entries(index, True), pace, before.sent_at, is_sent=False)
                )
            else:
                self._hold(_TimedValue(batch.entries(index, True), pace, now))
                chosen.append((index, pace.least > 0))
        self.outbox.put(batch.deltas(tuple(chosen)))

    def close(self) -> None:
        self._use(Subscriptions())
        if self._timer:
            self._timer.cancel()

    def _use(self, subscriptions: Subscriptions) -> None:
        self.subscriptions = subscriptions
        self._pace_of = lru_cache(MOST_TRACKS)(subscriptions.pace_of)
        before, self._held = self._held, {}
        for track, held in before.items():
            if pace := self._pace_of(track):
                held.pace = pace
                self._hold(held)

    async def _latest(
        self, wanted: Subscriptions, stale: set[Track] | None = None
    ) -> list[LatestValue]:
        """Reads the latest values, leaving out tracks that got a newer one during the read."""
        async with self._reading:
            self._superseded = superseded = set[Track]()
            try:
                found = await self._read_latest(wanted)
            finally:
                self._superseded = None
        if stale:
            stale -= superseded
        return [latest for latest in found if latest.value.track not in superseded]

    def _hold(self, held: _TimedValue) -> None:
        self._held.pop(held.value.track, None)
        self._held[held.value.track] = held
        if len(self._held) > MOST_TRACKS:
            del self._held[next(iter(self._held))]
        self._wake_by(held.due)

    def _wake_by(self, time: float) -> None:
        if time < (self._timer.when() - _SHORTEST_WAIT if self._timer else inf):
            if self._timer:
                self._timer.cancel()
            soonest = self._loop.time() + _SHORTEST_WAIT
            self._timer = self._loop.call_at(max(time, soonest), self._send_due)

    def _send_due(self) -> None:
        self._timer, now = None, self._loop.time()
        due = [held for held in self._held.values() if held.due <= now]
        for held in due:
            held.sent_at, held.is_sent = now, True
        self.outbox.put([*deltas(held.value for held in due)])
        self._wake_by(min((held.due for held in self._held.values()), default=inf))


def _last(part: Fresh) -> Entries:
    """Returns the last row's entry, as a copy that keeps no other rows in memory."""
    entries = entries_of(part._replace(rows=part.rows[-1:], record_ids=part.record_ids[-1:]))
    return entries._replace(times=entries.times.copy(), records=entries.records.copy())
