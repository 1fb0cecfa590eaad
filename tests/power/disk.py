"""A model of a POSIX file system, which tells what a power cut may leave of some calls.

A file's bytes and length are durable only after its sync, and a name only after its folder's.
Until then, any part of them may be lost, in any order. A rename is kept or lost as a whole.
"""

import hashlib
import math
import shutil
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

SECTOR = 512
ROOT = 0  # Files and folders have numbers, as they have inodes on a real disk.
EVERYTHING = -1  # as the number in a sync of the whole file system


@dataclass
class Event:
    number: int  # of the file or the folder whose sync makes it durable
    path: str
    began: int  # Both are lines of the record, since the calls of threads overlap.
    ended: int


@dataclass
class Write(Event):
    offset: int
    data: bytes


@dataclass
class Resize(Event):
    size: int


@dataclass
class Naming(Event):
    entries: list  # of (folder, name, the number that it now has or None)


@dataclass
class Sync(Event):
    pass


@dataclass
class Acknowledged(Event):
    """A step has ended, and told its user so."""


class Fate(NamedTuple):
    """The chances that what was not synced is on the disk."""

    name: str
    names: float
    lengths: float
    data: float
    tears: bool = False  # whether each sector of a write has its own chance


ALL_LOST, ALL_KEPT = Fate("all lost", 0, 0, 0), Fate("all kept", 1, 1, 1)
FATES = [
    ALL_LOST,
    Fate("names without data", 1, 0, 0),
    Fate("lengths without data", 1, 1, 0),
    Fate("data without names", 0, 1, 1),
    ALL_KEPT,
    Fate("some names", 0.5, 1, 1),
    Fate("a subset", 0.5, 0.5, 0.5),
    Fate("nearly all", 0.9, 0.9, 0.9),
    Fate("torn", 0.7, 0.7, 0.5, tears=True),
    Fate("slightly torn", 1, 1, 0.95, tears=True),
]


class Disk:
    """What a folder held, all of it durable, and the events that followed.

    Within the folders that are `journalled`, names reach the disk in the order of their making.
    """

    def __init__(self, folders, files, events, journalled=()):
        self.folders, self.files, self.events = folders, files, events
        self.journalled = tuple(journalled)
        self._in_order = [
            n for n, e in enumerate(events) if type(e) is Naming and e.path.startswith(self.journalled)
        ]  # fmt: skip
        self._synced_by = self._find_syncs()

    def without_syncs(self, of):
        """Returns the disk as it would be if the paths that `of` accepts were never synced."""
        events = [e for e in self.events if not (type(e) is Sync and of(e.path))]
        assert len(events) < len(self.events), "there is no such sync"
        return Disk(self.folders, self.files, events, self.journalled)

    def places(self, kind):
        return [n for n, event in enumerate(self.events) if type(event) is kind]

    def left(self, point, fate=ALL_KEPT, random=None):
        """Returns the tree that a cut before event number `point` leaves.

        A tree has the bytes of each file, and None for each folder, by path.
        """

        def happens(chance):
            return random.random() < chance if 0 < chance < 1 else bool(chance)

        folders = {number: dict(entries) for number, entries in self.folders.items()}
        changes, lost_from = defaultdict(list), self._end_of_journal(point, fate, random)
        in_order = set(self._in_order)
        for place, event in enumerate(self.events[:point]):
            is_durable = self._synced_by[place] < point
            if type(event) in (Write, Resize):
                changes[event.number].append((event, ALL_KEPT if is_durable else fate))
            elif type(event) is Naming:
                is_kept = place < lost_from if place in in_order else happens(fate.names)
                for folder, name, number in event.entries if is_durable or is_kept else ():
                    folders[folder][name] = number
        return {
            path: None if number in folders else _changed(self.files[number], changes[number], happens)
            for path, number in _walk(folders, ROOT)
        }  # fmt: skip

    def _end_of_journal(self, point, fate, random):
        waiting = [n for n in self._in_order if n < point <= self._synced_by[n]]
        if 0 < fate.names < 1:
            return random.choice([*waiting, point])
        return point if fate.names else 0

    def _find_syncs(self):
        """Returns, for each event, the place of the sync that makes it durable."""
        synced_by, waiting = [math.inf] * len(self.events), defaultdict(list)
        for place, event in enumerate(self.events):
            if type(event) is not Sync:
                waiting[event.number].append(place)
                continue
            for own in waiting.values() if event.number == EVERYTHING else [waiting[event.number]]:
                for earlier in own:
                    if self.events[earlier].ended < event.began:
                        synced_by[earlier] = place
                own[:] = [earlier for earlier in own if synced_by[earlier] > place]
        first = math.inf
        for place in reversed(self._in_order):
            synced_by[place] = first = min(first, synced_by[place])
        return synced_by


def _changed(original, changes, happens):
    content = bytearray(original)
    for event, fate in changes:
        if type(event) is Resize:
            if happens(fate.lengths):
                content = content[: event.size].ljust(event.size, b"\0")
            continue
        start, stop = event.offset, event.offset + len(event.data)
        if stop > len(content) and happens(fate.lengths):
            content += bytes(stop - len(content))
        borders = range(start - start % SECTOR + SECTOR, stop, SECTOR) if fate.tears else ()
        for first, last in zip([start, *borders], [*borders, stop], strict=True):
            if happens(fate.data):
                content += bytes(max(0, first - len(content)))
                content[first:last] = event.data[first - start : last - start]
    return bytes(content)


def _walk(folders, folder, prefix=""):
    for name, number in folders[folder].items():
        if number is not None:
            yield prefix + name, number
            if number in folders:
                yield from _walk(folders, number, f"{prefix}{name}/")


def read_tree(folder):
    return {
        path.relative_to(folder).as_posix(): None if path.is_dir() else path.read_bytes()
        for path in sorted(folder.rglob("*"))
    }


def write_tree(tree, folder):
    """Replaces a real folder with a tree."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path, content in tree.items():
        if content is None:
            (folder / path).mkdir()
        else:
            (folder / path).write_bytes(content)


def checksums(tree):
    """Leaves out SQLite's index of its log, which it writes through memory and rebuilds."""
    return {
        path: content if content is None else hashlib.sha1(content).hexdigest()
        for path, content in tree.items()
        if not path.endswith("-shm")
    }
