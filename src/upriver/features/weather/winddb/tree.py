"""The files that apps read. They are the only state, so any number of writers may share them."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from upriver.features.weather.winddb.capabilities import CAPABILITIES
from upriver.model.errors import InputError
from upriver.model.file_batches import FileBatch
from upriver.model.files import sync_folder

Sample = tuple[int, float]  # Unix seconds, and a finite value
Samples = Mapping[str, Iterable[Sample]]  # by capability, such as "wspeed/avg"

CALLBACK, INDENT, MINUTES = "callback", 2, 180
LARGEST_INDENT = 16
# A sample from the far future would stay the latest for ever. A wrong zone is less than this.
FURTHEST_AHEAD = 24 * 3600

_INDEX = ("index.json", "index.jsonp")
_SAMPLE_FILES = ("samples.json", "samples.jsonp", "latest.json", "latest.jsonp")
_RESERVED_WORD = re.compile(
    "await|break|case|catch|class|const|continue|debugger|default|delete|do|else|enum|export"
    "|extends|false|finally|for|function|if|import|in|instanceof|let|new|null|return|static|super"
    "|switch|this|throw|true|try|typeof|var|void|while|with|yield"
)


class Station(NamedTuple):
    """An entry of the index, without its capabilities."""

    id: str
    friendlyname: str | None
    pollrate: int | None
    pos_lat: float | None
    pos_lon: float | None
    description: str | None


def check_callback(name: str) -> str:
    if not name.replace("$", "_").isidentifier() or _RESERVED_WORD.fullmatch(name):
        raise InputError(f"the callback {name!r} is not a JavaScript identifier such as onWind")
    return name


def is_station_id(name: object) -> bool:
    """Tells whether an id names a visible folder directly inside the tree."""
    return (
        isinstance(name, str)
        and name.isprintable()
        and bool(re.fullmatch(r"[^./\\][^/\\]*", name))
        and len(name.encode()) <= 255
        and name.lower() not in _INDEX
        and not PurePath(name).drive
    )


def check_station_id(name: object) -> str:
    if not is_station_id(name):
        raise InputError(
            "an id is the name of a folder: up to 255 bytes, with no slash or control character, "
            "not starting with a dot, and not index.json"
        )
    return str(name)


def is_tree_file(path: str) -> bool:
    """Tells whether a relative path is one that a tree can have."""
    station, _, rest = path.partition("/")
    capability, _, name = rest.rpartition("/")
    return path in _INDEX or (
        is_station_id(station) and capability in CAPABILITIES and name in _SAMPLE_FILES
    )


class Tree:
    """A folder of winddb's files. `changed` counts the files that were replaced or removed."""

    def __init__(self, folder: Path, callback: str = CALLBACK, indent: int = INDENT) -> None:
        self.folder, self._callback, self._indent = folder, check_callback(callback), indent
        self.changed = 0

    def write_index(self, stations: Iterable[tuple[Station, Iterable[str]]]) -> None:
        entries = [
            station._asdict() | {"caps": [c.split("/") for c in CAPABILITIES if c in capabilities]}
            for station, capabilities in sorted(stations, key=lambda entry: entry[0].id)
        ]
        text = json.dumps(entries, indent=self._indent, allow_nan=False)
        with FileBatch() as batch:
            self._write(self.folder / "index.json", text, batch)

    def listed(self) -> dict[str, list[str]]:
        """Returns the stations in the present index, with their capabilities."""
        try:
            entries = _read(self.folder / "index.json")
            return {e["id"]: [*map("/".join, e["caps"])] for e in entries if is_station_id(e["id"])}
        except _UNREADABLE:
            return {}

    def write_station(self, station: str, samples: Samples, batch: FileBatch) -> None:
        """Writes a station's files, and removes those of capabilities without samples."""
        folder = self.folder / check_station_id(station)
        before = self._capabilities_in(folder)
        for capability, found in samples.items():
            if newest_first := sorted(set(found), reverse=True):
                before.discard(capability)
                self._write_samples(folder, capability, newest_first, batch)
        for capability in before:
            self._remove(folder, capability)

    def remove_station(self, station: str) -> None:
        folder = self.folder / check_station_id(station)
        for capability in self._capabilities_in(folder):
            self._remove(folder, capability)

    def expire(self, station: str, since: int, batch: FileBatch) -> None:
        """Drops the samples that have left the window, for a station that cannot be read."""
        folder, kept = self.folder / check_station_id(station), {}
        for capability in self._capabilities_in(folder):
            with suppress(*_UNREADABLE):
                shown = _read(folder / capability / "samples.json")["samples"]
                kept[capability] = [
                    (s["tstamp"], s["svalue"]) for s in shown if s["tstamp"] >= since
                ]
        self.write_station(station, kept, batch)

    def _capabilities_in(self, folder: Path) -> set[str]:
        found = (f"{path.parent.name}/{path.name}" for path in folder.glob("*/*"))
        return set(found).intersection(CAPABILITIES)

    def _write_samples(
        self, folder: Path, capability: str, samples: list[Sample], batch: FileBatch
    ) -> None:
        place = folder / capability
        for name, shown in (("samples.json", samples), ("latest.json", samples[:1])):
            self._write(place / name, _samples_text(capability, shown, self._indent), batch)

    def _write(self, path: Path, text: str, batch: FileBatch) -> None:
        """Writes a JSON file and its JSONP twin, where they differ."""
        as_jsonp = path.with_suffix(".jsonp"), f"{self._callback}({text});"
        for twin, wanted in ((path, text), as_jsonp):
            if not _holds(twin, data := wanted.encode()):
                batch.write(twin, data)
                self.changed += 1

    def _remove(self, folder: Path, capability: str) -> None:
        for name in _SAMPLE_FILES:
            with suppress(FileNotFoundError):
                (folder / capability / name).unlink()
                self.changed += 1
        with suppress(OSError):  # A folder stays if anything else is in it.
            for emptied in (folder / capability, (folder / capability).parent, folder):
                emptied.rmdir()
        places = (folder / capability, *(folder / capability).parents)
        sync_folder(next(filter(Path.is_dir, places)))


_UNREADABLE = (FileNotFoundError, ValueError, TypeError, KeyError)


def _samples_text(capability: str, samples: list[Sample], indent: int) -> str:
    """Returns what `json.dumps` would, whose way of indenting takes five times as long."""
    one, two, three = ("\n" + " " * indent * depth for depth in (1, 2, 3))
    numbers = json.dumps([*chain(*samples)], allow_nan=False)[1:-1].split(", ")
    row = f'{two}{{{three}"tstamp": %s,{three}"svalue": %s{two}}}'
    rows = ",".join([row] * len(samples)) % (*numbers,)
    names = ",".join(f'{two}"{name}"' for name in capability.split("/"))
    return f'{{{one}"samples": [{rows}{one}],{one}"sample_type": [{names}{one}]\n}}'


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.read_bytes() == data
    except FileNotFoundError:
        return False


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
