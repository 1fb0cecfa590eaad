"""Messages in files while another writer holds the store. They outlast a crash."""

import shutil
import time
from collections.abc import Container, Iterator
from contextlib import ExitStack, suppress
from dataclasses import astuple, replace
from itertools import count, pairwise
from pathlib import Path
from uuid import uuid4

import numpy as np

from upriver.engine.engine import Engine
from upriver.engine.folder import STORE
from upriver.engine.ticks.live import Arrived, LiveRun, Source
from upriver.model.errors import InputError, StoreError
from upriver.model.files import make_folder, remove_durably, write_durably
from upriver.model.locks import locked
from upriver.model.packing import pack, unpack
from upriver.model.records import StreamContext

_FOLDER, _LOCK = "waiting", "lock"
_POLL_SECONDS, PATIENCE_SECONDS = 0.05, 30


class Spool:
    """One process's folder of files. Each holds one tick's messages until they are stored."""

    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / _FOLDER / uuid4().hex
        self._numbers, self._lock = count(), ExitStack()

    def write(self, parts: list[Arrived], will_repeat: Container[Source]) -> Path:
        """Writes messages to a new file, durably.

        Recovery after a crash skips the sources in `will_repeat`, whose senders send them again.
        """
        if not self._folder.is_dir():
            make_folder(self._folder)
            self._lock.enter_context(locked(self._folder / _LOCK, 5, _FOLDER))
        messages = [message for part in parts for message in part.messages]
        columns = {
            "arrivals": np.array([time for part in parts for time in part.arrivals], np.int64),
            "ends": np.cumsum([0, *map(len, messages)]),
            "data": np.frombuffer(b"".join(messages), np.uint8),
        }
        about = []
        for part in parts:
            source, length = part.source, len(part.messages)
            fields = (*astuple(source)[:5], source.context.stated())
            about.append((id(source), fields, source in will_repeat, length, part.identifiers))
        path = self._folder / f"{next(self._numbers):012}"
        write_durably(path, pack(columns, about))
        return path

    def close(self) -> None:
        """Removes the folder if it is empty. Any files that are left wait for the next service."""
        self._lock.close()
        if not _spool_files(self._folder):
            shutil.rmtree(self._folder, ignore_errors=True)


def read(path: Path, sources: dict[int, Source]) -> Iterator[tuple[Arrived, bool]]:
    """Yields each part of a file, and whether its sender will repeat it.

    Adds any source that `sources` lacks.
    """
    try:
        columns, about = unpack(path.read_bytes())
    except (OSError, StoreError) as error:
        raise StoreError(f"the messages in {path} cannot be read; move the file away") from error
    data, arrivals, first = columns["data"].tobytes(), columns["arrivals"].tolist(), 0
    messages = [data[start:stop] for start, stop in pairwise(columns["ends"].tolist())]
    for key, fields, will_repeat, length, identifiers in about:
        context = StreamContext(**fields[5]) if fields[5:] else StreamContext(is_format_1=True)
        source = sources.setdefault(key, replace(Source(*fields[:5]), context=context))
        own = slice(first, first + length)
        yield Arrived(source, messages[own], arrivals[own], identifiers), will_repeat
        first += length


def recover(run: LiveRun, engine: Engine) -> None:
    """Stores the messages that a crashed service left in its spool."""
    # Always in one order, since `_are_stored` looks only at a source's last message.
    for folder in sorted((engine.path / STORE / _FOLDER).glob("*")):
        sources: dict[int, Source] = {}
        # The lock is refused while the folder's owner lives.
        with suppress(InputError), locked(folder / _LOCK, 0, _FOLDER):
            for path in _spool_files(folder):
                parts = [part for part, will_repeat in read(path, sources) if not will_repeat]
                if parts and not _are_stored(engine, parts):
                    run.commit(parts)
                remove_durably(path)
            shutil.rmtree(folder, ignore_errors=True)


def drain(engine: Engine) -> None:
    """Gets every spooled message into the journal. Those of a running service are left to it."""
    recover(LiveRun(engine, decodes=False), engine)
    folders = (engine.path / STORE / _FOLDER).glob("*")
    waiting = [path for folder in folders for path in _spool_files(folder)]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(map(Path.exists, waiting)):
        if time.monotonic() > deadline:
            raise StoreError(
                "some messages are still waiting to be stored; `upriver status` says why"
            )
        time.sleep(_POLL_SECONDS)


def copy_files(store_folder: Path, target_folder: Path) -> dict[Path, Path]:
    """Copies every process's spool into another store, and returns each file with its copy."""
    copies = {}
    for folder in (store_folder / _FOLDER).glob("*"):
        for path in _spool_files(folder):
            make_folder((copy := target_folder / path.relative_to(store_folder)).parent)
            with suppress(FileNotFoundError):  # Its messages have been stored.
                write_durably(copy, path.read_bytes())
                copies[path] = copy
    return copies


def has_files(store_folder: Path) -> bool:
    return any(map(_spool_files, (store_folder / _FOLDER).glob("*")))


def _are_stored(engine: Engine, parts: list[Arrived]) -> bool:
    """Tells whether a crash came between the parts' commit and the removal of their file."""
    # A part with identifiers may have been left out as a repeat, so it proves nothing.
    part = next((part for part in reversed(parts) if part.identifiers is None), parts[-1])
    source = part.source
    with engine.snapshot() as snapshot:
        last = snapshot.last_message(source.url, source.format, source.label)
        return bool(last and snapshot.record(last).arrival == part.arrivals[-1])


def _spool_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name.isdecimal())
