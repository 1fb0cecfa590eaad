"""The files that apps read. They are the only state, so any number of writers may share them."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from upriver.features.weather.winddb.capabilities import CAPABILITIES
from upriver.model.errors import InputError
from upriver.model.files import make_folder, sync_folder, write_whole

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
        self._write(self.folder, {"index.json": entries})

    def listed(self) -> dict[str, list[str]]:
        """Returns the stations in the present index, with their capabilities."""
        try:
            entries = _read(self.folder / "index.json")
            return {e["id"]: [*map("/".join, e["caps"])] for e in entries if is_station_id(e["id"])}
        except _UNREADABLE:
            return {}

    def write_station(self, station: str, samples: Samples) -> None:
        """Writes a station's files, and removes those of capabilities without samples."""
        folder = self.folder / check_station_id(station)
        before = self._capabilities_in(folder)
        for capability, found in samples.items():
            if newest_first := sorted(set(found), reverse=True):
                before.discard(capability)
                self._write_samples(folder, capability, newest_first)
        for capability in before:
            self._remove(folder, capability)

    def expire(self, station: str, since: int) -> None:
        """Drops the samples that have left the window, for a station that cannot be read."""
        folder, kept = self.folder / check_station_id(station), {}
        for capability in self._capabilities_in(folder):
            with suppress(*_UNREADABLE):
                shown = _read(folder / capability / "samples.json")["samples"]
                kept[capability] = [
                    (s["tstamp"], s["svalue"]) for s in shown if s["tstamp"] >= since
                ]
        self.write_station(station, kept)

    def _capabilities_in(self, folder: Path) -> set[str]:
        found = (f"{path.parent.name}/{path.name}" for path in folder.glob("*/*"))
        return set(found).intersection(CAPABILITIES)

    def _write_samples(self, folder: Path, capability: str, samples: list[Sample]) -> None:
        rows = [{"tstamp": time, "svalue": value} for time, value in samples]
        make_folder(folder / capability)
        contents = {
            name: {"samples": shown, "sample_type": capability.split("/")}
            for name, shown in (("samples.json", rows), ("latest.json", rows[:1]))
        }
        self._write(folder / capability, contents)

    def _write(self, folder: Path, contents: Mapping[str, object]) -> None:
        """Writes some JSON files and their JSONP twins durably, with one sync of their folder."""
        changed_before = self.changed
        for name, content in contents.items():
            text, path = json.dumps(content, indent=self._indent, allow_nan=False), folder / name
            self._replace(path, text.encode())
            self._replace(path.with_suffix(".jsonp"), f"{self._callback}({text});".encode())
        if self.changed > changed_before:
            sync_folder(folder)

    def _replace(self, path: Path, data: bytes) -> None:
        """Writes a file if it differs."""
        with suppress(FileNotFoundError):
            if path.read_bytes() == data:
                return
        write_whole(path, data, sync=True)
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


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
