"""Keeps every device's facts up to date, at a cost that follows what has changed."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from upriver import registries
from upriver.api.problems.facts import DeviceFacts, TrackPace, read_facts
from upriver.api.problems.recent import LATE_MESSAGE
from upriver.api.problems.thresholds import Threshold, parse_thresholds
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries import memos
from upriver.engine.summaries.memos import CommitStamp
from upriver.engine.upkeep import local_bytes
from upriver.model.errors import StoreError
from upriver.model.readings import Flag
from upriver.model.registry import Hooks
from upriver.model.spans import Span
from upriver.model.times import HOUR

MANY_DEVICES = 32  # From here on, they are quicker to follow together.
WORTH_SAVING = 2**20  # bytes of a store

_VISITORS = Hooks[Callable[[Snapshot], Iterable[str]]](registries.VISITING_DEVICES)
_MEMO = ["fleet", *DeviceFacts._fields]  # so that one with other fields is not found
_READ_EVERY = HOUR  # of a device's data, even if all of it was ordinary
_MOST_COMMITS, _COMMITS_A_DEVICE = 500, 10  # Going through more would cost more than reading.
_STEPS = 0.5, 1.5  # the least and the most that an ordinary step is, times the usual one


class Fleet:
    """The facts of each device, and the few other things that are slow to find from nothing."""

    def __init__(self) -> None:
        self._tables: str | None = None
        self.thresholds: dict[str, Threshold] = {}
        self.threshold_faults: dict[str, str] = {}
        self._forget()

    def _forget(self) -> None:
        self.devices: dict[str, DeviceFacts] = {}
        self.failures: dict[str, str] = {}  # why a device could not be read
        self.passing: set[str] = set()  # such as AIS targets, which have no facts
        self.visitors: set[str] = set()  # which have facts, but whose silence is no problem
        self.stored_bytes = 0
        self._stamp: CommitStamp | None = None
        self._rules_version = self._measured = 0

    def update(
        self, snapshot: Snapshot, now: int, thresholds: Mapping[str, Any], *, saves: bool
    ) -> None:
        """Catches up with a snapshot. If it `saves`, another process can carry on from here."""
        if (tables := json.dumps(thresholds, default=str)) != self._tables:
            self._tables = tables
            self.thresholds, self.threshold_faults = parse_thresholds(thresholds)
            self._forget()
            self._load(snapshot)
        most = _MOST_COMMITS + _COMMITS_A_DEVICE * len(self.devices)
        changed = memos.changed_since(snapshot, self._stamp, most) if self._stamp else None
        if changed is None:
            self._forget()
            unread = set(snapshot.devices())
        else:
            unread = self._follow(snapshot, now, changed)
        unread |= {name for name, facts in self.devices.items() if not facts.holds.holds(now)}
        if (version := snapshot.rules_version()) != self._rules_version:  # Units may have changed.
            unread |= {name for name, facts in self.devices.items() if facts.thresholds}
        self._read(snapshot, now, unread | self.failures.keys(), changed or {})
        if (stamp := CommitStamp.of(snapshot)) == self._stamp and not unread:
            return
        if changed is None or abs(now - self._measured) > HOUR:
            self.stored_bytes, self._measured = local_bytes(snapshot), now
        self._stamp, self._rules_version = stamp, version
        if saves and (self.stored_bytes >= WORTH_SAVING or len(self.devices) >= MANY_DEVICES):
            self._save(snapshot)

    def _read(
        self, snapshot: Snapshot, now: int, devices: set[str], changed: dict[int, int]
    ) -> None:
        if any(name not in self.devices and name not in self.passing for name in devices):
            self.passing = set(snapshot.passing_devices())
            self.visitors = {name for find in _VISITORS for name in find(snapshot)}
            self.devices = {n: facts for n, facts in self.devices.items() if n not in self.passing}
        failed, self.failures = self.failures, {}
        for name in sorted(devices - self.passing):
            before = None if name in failed else self.devices.get(name)
            try:
                facts = read_facts(snapshot, name, now, self.thresholds, before, changed)
            except StoreError as error:  # One damaged chunk must not hide the other devices.
                self.failures[name] = str(error)
                continue
            if facts:
                self.devices[name] = facts
            else:
                self.devices.pop(name, None)

    def _follow(self, snapshot: Snapshot, now: int, changed: dict[int, int]) -> set[str]:
        """Moves on the devices that only gained ordinary rows. Returns the other changed ones."""
        by_device: dict[str, list[int]] = {}
        for track in changed:
            by_device.setdefault(snapshot.track(track).device, []).append(track)
        if len(by_device) < MANY_DEVICES:
            return set(by_device)
        paces: list[TrackPace] = []
        for name in by_device:
            facts = self.devices.get(name)
            if facts and not facts.troubles and facts.last - facts.last_read < _READ_EVERY:
                # A check that needs the next row changes the one before it too.
                paces += [p for p in facts.paces if changed.get(p.number, 0) > p.last - 2 * p.step]
        lasts = self._ordinary(snapshot, now, sorted(p for p in paces if p.number in changed))
        unread = set()
        for name, tracks in by_device.items():
            if not all(track in lasts for track in tracks):
                unread.add(name)
                continue
            facts = self.devices[name]
            moved = [TrackPace(*p[:2], lasts.get(p.number, p.last), *p[3:]) for p in facts.paces]
            last = max(pace.last for pace in moved)
            holds = Span(last - LATE_MESSAGE, facts.holds.stop)
            self.devices[name] = facts._replace(last=last, holds=holds, paces=moved)
        return unread

    def _ordinary(self, snapshot: Snapshot, now: int, paces: list[TrackPace]) -> dict[int, int]:
        """Returns the last time of each track whose new rows are all on time and fine."""
        if not (paces and self._stamp):
            return {}
        tracks, streams, lasts, steps, lows, highs = map(np.array, zip(*paces, strict=True))
        since = lasts - 2 * steps.astype(np.int64)
        added = memos.appended_values(snapshot, tracks, since, lasts, self._stamp.number)
        if not len(added):
            return {}
        rows, own = added.rows, np.repeat(tracks.searchsorted(added.tracks), added.counts)
        before = np.roll(rows.time, 1)
        before[added.edges[:-1]] = lasts[own[added.edges[:-1]]]
        step = rows.time - before
        is_ordinary = (step >= _STEPS[0] * steps[own]) & (step <= _STEPS[1] * steps[own])
        is_ordinary &= (rows.value >= lows[own]) & (rows.value <= highs[own])
        is_ordinary &= (rows.flag < Flag.FAIL.value) & (rows.stream == streams[own])
        is_ordinary &= rows.time < now + LATE_MESSAGE
        is_well = added.count_each(is_ordinary) == added.counts
        return dict(
            zip(added.tracks[is_well].tolist(), (added.stops[is_well] - 1).tolist(), strict=True)
        )

    def _load(self, snapshot: Snapshot) -> None:
        if not (found := memos.load_memo(snapshot, _MEMO)) or found[1][0] != self._tables:
            return
        self._stamp, (_, devices, passing, visitors, numbers) = found
        self.devices = {name: DeviceFacts.from_json(facts) for name, facts in devices.items()}
        self.passing, self.visitors = set(passing), set(visitors)
        self.stored_bytes, self._rules_version, self._measured = numbers

    def _save(self, snapshot: Snapshot) -> None:
        if not self.failures:
            numbers = self.stored_bytes, self._rules_version, self._measured
            known = self.devices, [*self.passing], [*self.visitors]
            memos.save_memo(snapshot, _MEMO, [self._tables, *known, numbers])
