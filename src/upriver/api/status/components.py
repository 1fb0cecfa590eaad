"""How each part of a running service is doing, in a form that other processes can read."""

import json
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from upriver.model import computer_clock
from upriver.model.errors import InputError
from upriver.model.files import make_folder, write_whole
from upriver.model.locks import locked
from upriver.model.times import format_time

log = logging.getLogger(__name__)

COUNTS_SECONDS = 30  # the longest that changed counts go unwritten

_FOLDER = "service"
_TURN_SECONDS = 600
_SINGLE_RUN = ".once"
_SCHEDULED_SECONDS = 2 * 86400  # A part that a command ran so recently needs no service.


@dataclass
class Component:
    """The state and counts of one part of a running service."""

    name: str
    kind: str  # collector, publisher, store or http
    state: str = "waiting"  # for a peer; or running, failing, or stopped
    error: str | None = None
    restarts: int = 0
    messages: int = 0
    last_message: str | None = None
    lost: int = 0
    last_loss: str | None = None
    warning: str | None = None  # what is wrong while it carries on
    waiting: int = 0  # messages that another writer keeps the store from taking,
    waiting_since: int | None = None  # and since when
    failing_since: str | None = None
    settings_fault: str | None = None  # why its process runs with other settings than the file's
    age_seconds: int = 0  # when read by another process: how far behind the counts may be

    def __post_init__(self) -> None:
        self.is_mute = False  # It has connected, and no message has come since.
        self.needs_message = False  # Its feed is dead, so connecting again is no recovery.

    @property
    def is_up(self) -> bool:
        return self.state not in ("failing", "stopped")

    def report(self, state: str, error: str | None = None) -> None:
        self.is_mute |= state == "running"
        if self.needs_message and not error:
            return
        if error != self.error:
            log.warning("%s: %s", self.name, error or "working again")
        self.failing_since = (self.failing_since or this_second()) if error else None
        self.state, self.error = "failing" if error else state, error

    def count(self, messages: int) -> None:
        if self.needs_message:
            self.needs_message = False
            self.report("running")
        self.is_mute = False
        self.messages += messages
        self.last_message = this_second()

    def save(self, store_folder: Path, *, is_single_run: bool = False) -> None:
        """Writes the state for other processes to read, or how a `collect` or `publish` ended.

        It is not synced, and a full disk is ignored.
        """
        path = _path(store_folder, self.name, _SINGLE_RUN if is_single_run else ".json")
        with suppress(OSError):
            write_whole(path, json.dumps(asdict(self)).encode())


@contextmanager
def claimed(store_folder: Path, name: str) -> Iterator[None]:
    """Holds a component's lock while it runs."""
    make_folder(store_folder / _FOLDER)  # Durably, since alerts and backups keep their state there.
    # `status` takes it for a moment to see if it is free.
    with locked(_path(store_folder, name, ".lock"), 0.5, name):
        yield


@contextmanager
def exclusively(store_folder: Path, name: str) -> Iterator[None]:
    """Holds a destination's lock during one task. Others wait for it."""
    make_folder(store_folder / _FOLDER)
    with locked(_path(store_folder, name, ".turn"), _TURN_SECONDS, name):
        yield


def read_components(store_folder: Path) -> list[Component]:
    """Lists the components that are running, and those whose process died."""
    components = []
    for path in sorted((store_folder / _FOLDER).glob("*.json")):
        with suppress(OSError, ValueError):
            components.append(component := Component(**json.loads(path.read_text())))
            # Had the counts changed, an older file would have been replaced.
            age = int(time.time() - path.stat().st_mtime)
            component.age_seconds = age if 0 < age <= COUNTS_SECONDS else 0
            with suppress(InputError), locked(path.with_suffix(".lock"), 0, component.name):
                component.state = "stopped"
                component.error = "its process ended without shutting down"
    return components


def is_served(store_folder: Path, name: str) -> bool:
    """Tells whether a process is serving a part."""
    parts = read_components(store_folder)
    return any(part.name == name and part.state != "stopped" for part in parts)


def configured(settings: Mapping[str, Any]) -> list[Component]:
    """Lists the store, and the collectors and publishers among the tables of `upriver.toml`."""
    return [
        Component("store", "store"),
        *(Component(name, "collector") for name in settings.get("collect", {})),
        *(Component(name, "publisher") for name in settings.get("publish", {})),
    ]


def components_of_service(store_folder: Path, settings: Mapping[str, Any]) -> list[Component]:
    """Lists what `read_components` does. While any runs, those that should and do not are added."""
    found = read_components(store_folder)
    if all(part.state == "stopped" for part in found):
        return found
    return found + unserved(store_folder, configured(settings), found)


def unserved(
    store_folder: Path, expected: list[Component], found: list[Component]
) -> list[Component]:
    """Lists as stopped the expected parts that neither a process serves nor a schedule runs."""

    def is_scheduled(name: str) -> bool:
        with suppress(OSError):
            ran = _path(store_folder, name, _SINGLE_RUN).stat().st_mtime
            return time.time() - ran < _SCHEDULED_SECONDS
        return False

    names = {part.name for part in found}
    absent = (part for part in expected if part.name not in names and not is_scheduled(part.name))
    return [replace(part, state="stopped") for part in absent]


def read_single_run(store_folder: Path, name: str) -> Component | None:
    """Tells how the last `collect` or `publish` of a part ended, unless a service ran it since."""
    with suppress(OSError, ValueError):
        return Component(**json.loads(_path(store_folder, name, _SINGLE_RUN).read_text()))
    return None


def forget(store_folder: Path, name: str) -> None:
    for suffix in (".json", _SINGLE_RUN):
        _path(store_folder, name, suffix).unlink(missing_ok=True)


def this_second() -> str:
    return format_time(computer_clock.now() // 10**9 * 10**9)


def _path(store_folder: Path, name: str, suffix: str) -> Path:
    return store_folder / _FOLDER / (quote(name, safe="") + suffix)
