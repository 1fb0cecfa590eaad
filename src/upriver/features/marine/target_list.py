"""What is known of each AIS target: its name, where it was last, and when it was heard."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from upriver.api.maps.stations import last_usable
from upriver.api.query.priorities import POSITION
from upriver.engine.snapshot import Snapshot
from upriver.features.marine.ais_targets import WITH_MMSI
from upriver.model import times
from upriver.model.readings import JSON_MARK
from upriver.model.rows import NO_ROWS, Rows
from upriver.model.rules import matches
from upriver.model.text import has_words

_KINDS = {"vessels": "vessel", "atons": "mark"}
_ON_SHORE = "00"  # the start of a base station's MMSI


@dataclass
class AisTarget:
    """A vessel, mark or other station that a receiver has heard. What it has not sent is null."""

    device: str
    mmsi: str
    kind: str  # vessel, mark, aircraft or base station
    name: str | None
    call_sign: str | None
    type: str | None  # such as Tanker
    heard: str
    age_seconds: int
    # These five are of its last position.
    fixed_at: str | None
    latitude: float | None
    longitude: float | None
    speed: float | None  # over the ground, in m/s
    course: float | None  # over the ground, in radians from true north


def list_targets(snapshot: Snapshot, search: str = "") -> list[AisTarget]:
    """Lists the targets whose name, call sign or MMSI holds each word, the last heard first."""
    found = []
    for device in snapshot.passing_devices():
        reader = _TargetReader(snapshot, device)
        if has_words(f"{reader.mmsi} {reader.name or ''} {reader.call_sign or ''}", search):
            found.append(reader.target())
    return sorted(filter(None, found), key=lambda target: (target.age_seconds, target.mmsi))


def name_over_ais(snapshot: Snapshot, device: str) -> str | None:
    """Returns the name that a device with an MMSI has sent."""
    name = _TargetReader(snapshot, device).name if matches([WITH_MMSI], device) else None
    return name if isinstance(name, str) else None


class _TargetReader:
    """Reads one target's last values, whichever receiver heard them."""

    def __init__(self, snapshot: Snapshot, device: str) -> None:
        self._snapshot, self._device = snapshot, device
        self._tracks = defaultdict[str, list[int]](list)
        for track, number in snapshot.tracks(device).items():
            self._tracks[track.channel].append(number)
        self._heard: list[int] = []
        self.mmsi = device.rpartition(":")[2]
        self.name = _value(self._last("name"))
        self.call_sign = _value(self._last("communication.callsignVhf"))

    def target(self) -> AisTarget | None:
        """Returns None if the target has no values left, as after an undo."""
        fix = self._last(POSITION)
        position = _value(fix) or {}
        kind = _value(self._last("design.aisShipType") or self._last("atonType")) or {}
        speed, course = (
            self._with(fix, f"navigation.{name}")
            for name in ("speedOverGround", "courseOverGroundTrue")
        )
        if not (self._heard or any(len(self._last(channel)) for channel in [*self._tracks])):
            return None
        group, heard = self._device.partition(".")[0], max(self._heard)
        is_on_shore = group == "atons" and self.mmsi.startswith(_ON_SHORE)
        return AisTarget(
            device=self._device,
            mmsi=self.mmsi,
            kind="base station" if is_on_shore else _KINDS.get(group, group),
            name=self.name,
            call_sign=self.call_sign,
            type=kind.get("name"),
            heard=times.format_time(heard),
            age_seconds=round((self._snapshot.now() - heard) / times.SECOND),
            fixed_at=times.format_time(fix.span.start) if position else None,
            latitude=position.get("latitude"),
            longitude=position.get("longitude"),
            speed=speed,
            course=course,
        )

    def _last(self, channel: str) -> Rows:
        ends = (last_usable(self._snapshot, track) for track in self._tracks[channel])
        last = max(filter(len, ends), key=lambda rows: rows.span.start, default=NO_ROWS)
        self._heard += last.time.tolist()
        return last

    def _with(self, fix: Rows, channel: str) -> Any:
        """Returns a channel's last value, unless a later position came without one."""
        last = self._last(channel)
        return _value(last) if fix and last and last.span.start >= fix.span.start else None


def _value(last: Rows) -> Any:
    if not len(last):
        return None
    text = last.text[0] if last.has_text else None
    if isinstance(text, str) and text.startswith(JSON_MARK):
        return json.loads(text.removeprefix(JSON_MARK))
    return last.cells()[0]
