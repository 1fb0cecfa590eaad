"""Decides what one client is sent, and when."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf

from upriver.engine.feed import Fresh
from upriver.features.marine.deltas import (
    Entries,
    deltas,
    described_deltas,
    entries_of,
    meta_deltas,
)
from upriver.features.marine.signalk.outbox import Outbox
from upriver.features.marine.signalk.state import LatestValue
from upriver.features.marine.signalk.subscriptions import AT_ONCE, Pace, Subscription, Subscriptions
from upriver.model.readings import Track

ReadLatest = Callable[[Subscriptions], Awaitable[list[LatestValue]]]

MOST_TRACKS = 20_000  # that one client's timers follow; the longest silent is dropped
_SHORTEST_WAIT = 0.02


class DeltaBatch:
    """One tick's values. Each is encoded once, however many clients it is sent to."""

    def __init__(self, parts: Sequence[Fresh], metas: Mapping[Track, dict[str, str]] = {}) -> None:
        self.parts, self.metas = parts, metas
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
    expires: float = inf  # after which it is not repeated

    @property
    def due(self) -> float:
        if not self.is_sent:
            return self.sent_at + self.pace.least
        repeat = self.sent_at + self.pace.most
        return repeat if repeat <= self.expires else inf


class Client:
    """One client's subscriptions, and the timers that send values at the pace it asked for.

    `slot` gives one key to the tracks whose values replace each other. A value is repeated for at
    most `life_seconds`.
    """

    def __init__(
        self,
        read_latest: ReadLatest,
        slot: Callable[[Track], Track] = lambda track: track,
        life_seconds: float = inf,
    ) -> None:
        self.outbox = Outbox()
        self.wants_meta = False  # with the first value of each path, and not only with cached ones
        self._read_latest, self._slot, self._life_seconds = read_latest, slot, life_seconds
        self._described: set[tuple[str, str]] = set()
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
            for latest in found:
                value, life_left = latest.value, self._life_seconds - latest.age_seconds
                self._described.add(value.track[:2])
                if (pace := self._pace_of(value.track)) and pace != AT_ONCE:
                    self._hold(_TimedValue(_last(value), pace, now, expires=now + life_left))
            self.outbox.put([*described_deltas((latest.value, latest.meta) for latest in found)])

    async def revise(self) -> None:
        """Reads the held values again after a change of rules, which may have masked some."""
        if self._held:
            stale = set(self._held)
            found = await self._latest(self.subscriptions, stale)
            for value, *_ in found:
                if held := self._held.get(slot := self._slot(value.track)):
                    held.value = _last(value)
                    stale.discard(slot)
            for track in stale:
                self._held.pop(track, None)

    def offer(self, batch: DeltaBatch) -> None:
        """Sends the new values that the client has subscribed to, or holds them until due."""
        now, chosen = self._loop.time(), list[tuple[int, bool]]()
        if self.wants_meta:
            self._describe(batch)
        for index, part in enumerate(batch.parts):
            if not (pace := self._pace_of(part.track)):
                continue
            if self._superseded is not None:
                self._superseded.add(self._slot(part.track))
            if pace == AT_ONCE:
                chosen.append((index, False))
                continue
            held = _TimedValue(
                batch.entries(index, True), pace, now, expires=now + self._life_seconds
            )
            before = self._held.get(self._slot(part.track))
            if before and now < before.sent_at + pace.least:
                held.sent_at, held.is_sent = before.sent_at, False
            else:
                chosen.append((index, pace.least > 0))
            self._hold(held)
        self.outbox.put(batch.deltas(tuple(chosen)))

    def _describe(self, batch: DeltaBatch) -> None:
        """Sends the metadata of the paths that the client meets for the first time."""
        if len(self._described) > MOST_TRACKS:
            self._described.clear()
        new = {
            track[:2]: meta
            for track, meta in batch.metas.items()
            if track[:2] not in self._described and self._pace_of(track)
        }
        self._described.update(new)
        self.outbox.put([*meta_deltas(new)])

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
        return [latest for latest in found if self._slot(latest.value.track) not in superseded]

    def _hold(self, held: _TimedValue) -> None:
        slot = self._slot(held.value.track)
        self._held.pop(slot, None)
        self._held[slot] = held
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
