"""The plans that a live run keeps between ticks."""

import time
from dataclasses import dataclass

from upriver.engine.deriving import Derivation
from upriver.engine.intake import Decoded
from upriver.engine.planner import Planner
from upriver.engine.processing import all_tracks, selected_devices, with_readers
from upriver.engine.replanning import changed_rules
from upriver.engine.rulebook import Rulebook
from upriver.model.commits import Commit
from upriver.model.progress import silent
from upriver.model.readings import Track
from upriver.store import Store

# Passing ships would add up for ever, so a device is forgotten after one or two such silences.
SILENT_SECONDS = 3 * 3600


@dataclass
class _Device:
    """A device whose stored plans are up to date."""

    measured: list[int]  # its tracks with readings
    dependants: list[Track]  # its tracks that read others


class LivePlans:
    """Derives each tick's values. A device is planned again only if its tracks or rules change."""

    def __init__(self, store: Store, rulebook: Rulebook) -> None:
        self._store, self._planner = store, Planner(store, rulebook)
        self._devices: dict[str, _Device] = {}
        self._device_of: dict[int, str] = {}  # by each of their tracks with readings
        self._with_rules: set[int] = set()  # of those tracks
        self._changed_elsewhere: set[str] = set()
        self._heard: set[str] = set()
        self._heard_since = time.monotonic()

    def note_commits(self, after: int, through: int) -> None:
        """Takes note of what other processes have changed."""
        store = self._store
        tracks = {n for commit in store.history.commits(after, through) for n in commit.changes}
        self._changed_elsewhere.update(
            (store.catalog.track(number).device for number in tracks),
            selected_devices(store, changed_rules(store, after, through)),
        )

    def derive(self, commit: Commit, decoded: Decoded, rulebook: Rulebook) -> None:
        store, device_of = self._store, self._device_of
        self._planner.rulebook = rulebook
        self._forget(self._changed_elsewhere | self._silent())
        self._changed_elsewhere = set()

        changed = {store.catalog.track(n).device for n in decoded.dirty.keys() - device_of.keys()}
        fed = changed.union(device_of[n] for n in decoded.dirty if n in device_of)
        self._heard |= fed
        self._forget(fed if decoded.withdrew else changed)
        visited = with_readers(store, rulebook, fed)
        new = {
            name: all_tracks(store, self._planner, name)
            for name in sorted(visited - self._devices.keys())
        }

        tracks = [store.catalog.track(n) for n in decoded.dirty if n in self._with_rules]
        tracks += [track for own in new.values() for track in own]
        for name in sorted(visited - new.keys()):
            tracks += self._devices[name].dependants
        derivation = Derivation(store, self._planner, commit, decoded.dirty, None)
        derivation.run(tracks, {}, silent, self._devices)
        for name, own in new.items():
            self._keep(name, own)

    def _keep(self, device: str, tracks: list[Track]) -> None:
        planner, number_of = self._planner, self._store.catalog.track_id
        measured = {number_of(track): track for track in tracks if planner.knows(track)}
        dependants = [t for t in tracks if any(any(u.links.values()) for u in planner.outline(t))]
        self._devices[device] = _Device([*measured], dependants)
        self._device_of |= dict.fromkeys(measured, device)
        self._with_rules.update(n for n, track in measured.items() if planner.basis(track))

    def _forget(self, devices: set[str]) -> None:
        """Drops the plans of some devices, and of those that read them."""
        devices = with_readers(self._store, self._planner.rulebook, devices)
        self._planner.forget(devices)
        for device in devices & self._devices.keys():
            for number in self._devices.pop(device).measured:
                del self._device_of[number]
                self._with_rules.discard(number)

    def _silent(self) -> set[str]:
        """Now and then, returns the devices that have sent nothing since the last time."""
        if time.monotonic() < self._heard_since + SILENT_SECONDS:
            return set()
        found = self._devices.keys() - self._heard
        self._heard, self._heard_since = set(), time.monotonic()
        self._planner.rulebook.forget(found)
        return found
