"""Any device's weather, corrected, as the tree of files that winddb's apps read."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field, StrictInt, field_validator

from upriver.api.query import units
from upriver.api.query.priorities import POSITION
from upriver.engine.meaning.channels import Channel
from upriver.engine.snapshot import Snapshot
from upriver.features.weather.winddb import tree
from upriver.features.weather.winddb.capabilities import NOT_SHOWN, SAMPLE_UNITS
from upriver.features.weather.winddb.channel_names import usual_capabilities
from upriver.features.weather.winddb.tree import Sample, Station, Tree
from upriver.model import computer_clock
from upriver.model.descriptions import DeviceRule
from upriver.model.errors import InputError, nearest
from upriver.model.file_batches import FileBatch
from upriver.model.files import local_path, make_folder
from upriver.model.readings import JSON_MARK, Flag, Track
from upriver.model.rows import Rows
from upriver.model.rules import Duration, Name, is_glob, matches
from upriver.model.spans import Span
from upriver.model.times import DAY, MINUTE, SECOND
from upriver.model.units import convert, is_convertible
from upriver.publish.syncing import SyncContext, Synced, SyncingPublisher, SyncSettings

_USUAL_POLLRATE = 600
# A direction without a unit is known by its numbers of this long. Radians, compass points and tens
# of degrees all end by 36.
_EVIDENCE, _LARGEST_OTHER = 30 * DAY, 36
_INDEX_KEYS = {"name", "description", "latitude", "longitude", "winddb_id", "pollrate"}


class WinddbSettings(SyncSettings):
    """The settings of a `winddb` publisher."""

    url: Name
    age: Duration = tree.MINUTES * MINUTE
    indent: Annotated[StrictInt, Field(ge=0, le=tree.LARGEST_INDENT)] = tree.INDENT
    callback: Annotated[str, AfterValidator(tree.check_callback)] = tree.CALLBACK

    @field_validator("url")
    @classmethod
    def _is_a_folder(cls, url: str) -> str:
        if "://" in url:
            raise InputError("give the path of a folder, such as www/wind")
        local_path(url)
        return url


class WinddbPublisher(SyncingPublisher[WinddbSettings]):
    """Writes the tree. Each sync reads the whole window, which moves even without a commit."""

    Settings = WinddbSettings

    def sync(self, context: SyncContext) -> Synced:
        settings = self.settings
        files = Tree(self.folder / local_path(settings.url), settings.callback, settings.indent)
        make_folder(files.folder)
        index: dict[str, tuple[Station, list[str]]] = {}
        with FileBatch() as batch, context.engine.snapshot() as snapshot:
            reader = _WeatherReader(snapshot, settings)
            for device in reader.devices():
                if context.stopping.is_set():
                    return Synced("Stopped.", files.changed)
                if not (samples := reader.samples(device)):
                    continue
                station = reader.station(device, samples)
                try:
                    if station.id in index:
                        raise InputError(f"another device is the station {station.id!r}")
                    index[tree.check_station_id(station.id)] = station, list(samples)
                    files.write_station(station.id, samples, batch)
                except InputError as error:
                    reader.problems.append(f"{device}: {error}; a `device` rule sets `winddb_id`")
                except OSError as error:
                    reader.problems.append(f"{device}: {error}")
        for gone in files.listed().keys() - index.keys():
            files.remove_station(gone)
        files.write_index(index.values())
        summary = f"Stations in {files.folder}: {len(index)}. Files changed: {files.changed}."
        return Synced(summary, files.changed, reader.problems)


def _is_degree(unit: str) -> bool:
    return is_convertible(unit, "°") and convert(pl.Series([1.0]), unit, "°")[0] == 1


class _WeatherReader:
    """Reads the devices' recent weather from one snapshot."""

    def __init__(self, snapshot: Snapshot, settings: WinddbSettings) -> None:
        self._snapshot, self._settings = snapshot, settings
        now = computer_clock.now() // SECOND * SECOND
        self._window = Span(now - settings.age, now + tree.FURTHEST_AHEAD * SECOND)
        self._named = [name for name in settings.device or () if not is_glob(name)]
        self.problems: list[str] = []

    def devices(self) -> list[str]:
        known = self._snapshot.devices()
        for name in (name for name in self._named if name not in known):
            self.problems.append(f"there is no device {name!r}{nearest(name, known)}")
        passing = set(self._snapshot.passing_devices()).difference(self._named)
        return [d for d in known if matches(self._settings.device, d) and d not in passing]

    def samples(self, device: str) -> dict[str, list[Sample]]:
        """Returns a device's samples by capability, including capabilities with none just now."""
        found: dict[str, list[Sample]] = {}
        for capability, channels in self._candidates(device).items():
            faults = []
            for channel in channels:
                try:
                    found[capability] = self._read(channel, capability)
                except InputError as error:
                    faults.append(f"{device}: {error}")
                if found.get(capability):
                    break
            else:
                self.problems += faults
        if not found and device in self._named:
            self.problems.append(f"{device} has no weather to show; a `channel` rule sets `winddb`")
        return found

    def station(self, device: str, samples: dict[str, list[Sample]]) -> Station:
        rules = [entry.rule for entry in self._snapshot.rules.of_kind(DeviceRule, device)]
        now, keys = computer_clock.now(), dict[str, Any]()
        for rule in sorted(rules, key=lambda rule: rule.device == device):
            if rule.span.holds(now):
                keys |= rule.model_dump(include=_INDEX_KEYS, exclude_none=True)
        place = self._position(device) if "latitude" not in keys else {}
        return Station(
            keys.get("winddb_id", device),
            keys.get("name", device),
            keys.get("pollrate") or self._pollrate(samples),
            keys.get("latitude", place.get("latitude")),
            keys.get("longitude", place.get("longitude")),
            keys.get("description"),
        )

    def _candidates(self, device: str) -> dict[str, list[Channel]]:
        """Lists the channels that could supply each capability, the best first."""
        channels = {c.name: c for c in self._snapshot.channels(device)}
        ruled, usual = defaultdict[str, list[Channel]](list), defaultdict[str, list[Channel]](list)
        for name, capability in usual_capabilities(list(channels)).items():
            if self._settings.selects(Track(device, name)) and not channels[name].winddb:
                usual[capability].append(channels[name])
        for name, channel in channels.items():
            if self._settings.selects(Track(device, name)) and channel.winddb:
                ruled[channel.winddb].append(channel)
        ruled.pop(NOT_SHOWN, None)
        return usual | ruled

    def _read(self, channel: Channel, capability: str) -> list[Sample]:
        """Reads a channel's source with the most samples; two instruments' would zigzag."""
        wanted = SAMPLE_UNITS[capability.partition("/")[0]]
        unit = channel.unit
        if not unit and wanted == "°" and self._is_in_degrees(channel, capability):
            unit = wanted
        units.refuse_mixed(channel, "corrected")
        if not unit or not is_convertible(unit, wanted):
            raise InputError(
                f"{channel.name} {f'is in {unit!r}' if unit else 'has no unit'}, and {capability} "
                f'is in {wanted}; a `channel` rule sets its `unit`, or `winddb = "{NOT_SHOWN}"`'
            )
        rows = self._usable(channel, self._window)
        values = convert(pl.Series(rows.value), unit, wanted)
        by_second = dict(zip((rows.time // SECOND).tolist(), values, strict=True))
        return [(second, value) for second, value in by_second.items() if np.isfinite(value)]

    def _is_in_degrees(self, channel: Channel, capability: str) -> bool:
        """Tells whether a direction without a unit, or a spread's mean direction, shows degrees."""
        if capability == "wdir/stddev":
            means = self._candidates(channel.device).get("wdir/avg", [])
            if any(m.unit and _is_degree(m.unit) for m in means):
                return True
            return any(not m.unit and self._is_in_degrees(m, "wdir/avg") for m in means)
        for span in (self._window, self._window.widen(_EVIDENCE, 0)):
            sizes = np.abs(self._usable(channel, span).value)
            if (sizes > _LARGEST_OTHER).any():  # A few beyond 360 are codes.
                return bool((sizes > 360).sum() < (sizes > _LARGEST_OTHER).sum() / 2)
        return False

    def _usable(self, channel: Channel, span: Span) -> Rows:
        found = (self._snapshot.rows(t, "corrected", span) for t in channel.tracks.values())
        return max((rows[~rows.would_mislead() & ~np.isnan(rows.value)] for rows in found), key=len)

    def _pollrate(self, samples: dict[str, list[Sample]]) -> int:
        """Returns the usual seconds between samples, but no less than between syncs."""
        seconds = [second for second, _ in max(samples.values(), key=len)]
        usual = np.median(np.diff(seconds)) if len(seconds) > 1 else _USUAL_POLLRATE
        return max(round(float(usual)), self._settings.every // SECOND, 1)

    def _position(self, device: str) -> dict[str, float]:
        """Returns a vessel's latest fix in the window, if `channel` asks for positions."""
        if not self._settings.channel:
            return {}
        fixes = [
            self._snapshot.latest_row(number, self._window.stop)
            for track, number in self._snapshot.tracks(device).items()
            if track.channel == POSITION and self._settings.selects(track)
        ]
        rows = Rows.concat(fixes).in_time_order().between(self._window)
        for text in rows[rows.flag < Flag.FAIL].to_frame()["text"].drop_nulls().reverse():
            with suppress(ValueError, TypeError, KeyError):
                fix = json.loads(text.removeprefix(JSON_MARK))
                return {key: float(fix[key]) for key in ("latitude", "longitude")}
        return {}
