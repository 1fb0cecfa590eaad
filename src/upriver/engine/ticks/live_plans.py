"""The plans that a live run keeps between ticks."""

import time

from upriver.engine.deriving import Derivation
from upriver.engine.planning.planner import Planner
from upriver.engine.planning.replanning import changed_rules
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.processing import all_tracks, ruled_devices, with_readers
from upriver.engine.streams.intake import Decoded
from upriver.engine.ticks.appending import Appending
from upriver.model.commits import Commit
from upriver.model.progress import silent
from upriver.model.readings import Track
from upriver.store import Store

# Passing ships would add up for ever, so a device is forgotten after one or two such silences.
SILENT_SECONDS = 3 * 3600


class LivePlans:
    """Derives each tick's values. A device is planned again only if its tracks or rules change."""

    def __init__(self, store: Store, rulebook: Rulebook) -> None:
        self._store, self._planner = store, Planner(store, rulebook)
        self._appending = Appending(store, self._planner)
        # The devices whose stored plans are up to date, each with its tracks that have readings.
        self._devices: dict[str, list[int]] = {}
        self._dependants: dict[str, list[Track]] = {}  # their tracks that read others
        self._device_of: dict[int, str] = {}  # by each track with readings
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
            ruled_devices(store, self._planner.rulebook, changed_rules(store, after, through)),
        )

    def derive(self, commit: Commit, decoded: Decoded, rulebook: Rulebook) -> None:
        store, device_of = self._store, self._device_of
        self._planner.rulebook = rulebook
        self._forget(self._changed_elsewhere | self._silent())
        self._changed_elsewhere = set()

        changed = {store.catalog.track(n).device for n in decoded.dirty.keys() - device_of.keys()}
        fed = changed.union(device_of[n] for n in decoded.dirty if n in device_of)
        self._heard |= fed
        withdrawn_from = {store.catalog.track(n).device for n in decoded.withdrawn_from}
        self._forget(changed | withdrawn_from | decoded.restated)
        visited = with_readers(store, rulebook, fed)
        new = {
            name: all_tracks(store, self._planner, name)
            for name in sorted(visited - self._devices.keys())
        }

        ruled = {n: spans for n, spans in decoded.dirty.items() if n in self._with_rules}
        appended = self._appending.derive(commit, ruled)
        tracks = [store.catalog.track(n) for n in ruled if n not in appended]
        tracks += [track for own in new.values() for track in own]
        for name in sorted(visited & self._dependants.keys()):
            tracks += self._dependants[name]
        derivation = Derivation(store, self._planner, commit, decoded.dirty, None)
        derivation.run(tracks, {}, silent, self._devices, appended)
        for name, own in new.items():
            self._keep(name, own)

    def _keep(self, device: str, tracks: list[Track]) -> None:
        planner, number_of = self._planner, self._store.catalog.track_id
        measured = {number_of(track): track for track in tracks if planner.knows(track)}
        dependants = [t for t in tracks if any(any(u.links.values()) for u in planner.outline(t))]
        self._devices[device] = [*measured]
        if dependants:
            self._dependants[device] = dependants
        self._device_of |= dict.fromkeys(measured, device)
        self._with_rules.update(n for n, track in measured.items() if planner.basis(track))

    def _forget(self, devices: set[str]) -> None:
        """Drops the plans of some devices, and of those that read them."""
        devices = with_readers(self._store, self._planner.rulebook, devices)
        self._planner.forget(devices)
        for device in devices & self._devices.keys():
            self._dependants.pop(device, None)
            self._appending.forget(measured := self._devices.pop(device))
            for number in measured:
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
