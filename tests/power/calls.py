"""Reads strace's record of system calls into the events of a `Disk`."""

import json
import posixpath
import re
from dataclasses import dataclass
from typing import NamedTuple

from power.disk import EVERYTHING, ROOT, Acknowledged, Naming, Resize, Sync, Write

MARK = b"power cut mark: "  # The recorded program writes this to /dev/null, followed by JSON.

# The older calls, as on x86, with where the newer ones have the working folder.
_OLDER = {
    "open": ("openat", [0]),
    "mkdir": ("mkdirat", [0]),
    "rmdir": ("unlinkat", [0]),
    "unlink": ("unlinkat", [0]),
    "rename": ("renameat", [0, 2]),
    "link": ("linkat", [0, 2]),
    "symlink": ("symlinkat", [1]),
}
_SYNCS = ("fsync", "fdatasync", "syncfs")
_FOLLOWED = (
    "openat", "lseek", "write", "pwrite64", "ftruncate", "truncate", "mkdirat", "unlinkat",
    "renameat", "renameat2", "linkat", "symlinkat", "chdir", *_SYNCS,
)  # fmt: skip
_REFUSED = (
    "creat", "openat2", "writev", "pwritev", "pwritev2", "sendfile", "splice", "copy_file_range",
    "fallocate", "sync_file_range",
)  # fmt: skip
STRACE = [
    *("strace", "--follow-forks", "--seccomp-bpf", "-qq", "-y", "-xx", "-s", str(2**26)),
    *("-e", "signal=none", "-e", "trace=?" + ",?".join([*_OLDER, *_FOLLOWED, *_REFUSED])),
]

_UNFINISHED = " <unfinished ...>"
_CALL = re.compile(r"(\w+)\((.*)\) += (\d+\S*)")


class Call(NamedTuple):
    """A call that succeeded. Every string and path in it is in hexadecimal."""

    process: str
    name: str
    words: list
    result: str
    began: int
    ended: int


def parse(lines):
    """Lists the calls in the order of their beginnings, but each sync where it ended."""
    calls, unfinished = [], {}
    for ended, line in enumerate(lines):
        process, text = line.split(maxsplit=1)
        began = ended
        if text.endswith(_UNFINISHED):
            unfinished[process] = began, text.removesuffix(_UNFINISHED)
            continue
        if text.startswith("<..."):
            began, start = unfinished.pop(process, (began, ""))
            text = start + text.partition("resumed>")[2]
        if found := _CALL.match(text):
            calls.append(Call(process, found[1], found[2].split(", "), found[3], began, ended))
    return sorted(calls, key=lambda call: call.ended if call.name in _SYNCS else call.began)


def hexadecimal(data):
    return "".join(f"\\x{byte:02x}" for byte in data)


def _bytes(word):
    return bytes.fromhex(word.strip('"').replace("\\x", ""))


def _path_of(descriptor):
    """Returns the path that strace gives a descriptor, or "" for one that has none now."""
    found = re.fullmatch(r"\w+<([\\x0-9a-f]*)>", descriptor)
    path = _bytes(found[1]).decode(errors="replace") if found else ""
    return "" if path.endswith(" (deleted)") else path


@dataclass
class _Cursor:
    offset: int
    appends: bool


class Replay:
    """Follows the calls that concern one folder, which held `tree` when they began."""

    def __init__(self, folder, tree):
        self._root = str(folder)
        self.folders, self.files = {ROOT: {}}, {}  # as they began
        self.events = []
        self.checks = []  # how many events there were, and the real folder's checksums then
        self._entries, self._sizes = {ROOT: {}}, {}  # as they are now
        self._cursors, self._working_folders = {}, {}
        for path, content in tree.items():
            parent, name = self._entry(path)
            self.folders[parent][name] = self._entries[parent][name] = self._new(content)

    def follow(self, call):
        name, words = call.name, [*call.words]
        if name in _OLDER:
            name, places = _OLDER[name]
            for place in places:
                words.insert(place, "AT_FDCWD")
        elif words[0].startswith("AT_FDCWD<"):
            self._working_folders[call.process] = _path_of(words[0])
        self._call = call
        if name in _REFUSED:
            is_inside = hexadecimal(self._root.encode()) in "".join(words)
            assert not is_inside, f"the model of the disk lacks {name}"
        else:
            getattr(self, f"_{name}")(*words)

    def _openat(self, _folder, _name, flags, *_):
        if (path := self._inside(_path_of(self._call.result))) is None:
            return
        if self._number(path) is None:
            assert "O_CREAT" in flags, f"{path} was made by a call that was not seen"
            self._name(path, self._new(b""))
        elif "O_TRUNC" in flags:
            self._resize(path, 0)
        if "O_DIRECTORY" not in flags:
            cursors = self._cursors.setdefault(self._number(path), {})
            descriptor = self._call.result.partition("<")[0]
            cursors[descriptor] = cursors["latest"] = _Cursor(0, "O_APPEND" in flags)

    def _cursor(self, path, descriptor):
        """Takes a descriptor that was never opened for a duplicate of the file's latest."""
        cursors = self._cursors[self._number(path)]
        return cursors.get(descriptor.partition("<")[0], cursors["latest"])

    def _lseek(self, descriptor, *_):
        if self._number(path := self._inside(_path_of(descriptor))) in self.files:
            self._cursor(path, descriptor).offset = int(self._call.result)

    def _write(self, descriptor, data, _size):
        if _path_of(descriptor) == "/dev/null" and (text := _bytes(data)).startswith(MARK):
            self._mark(json.loads(text.removeprefix(MARK)))
        elif path := self._inside(_path_of(descriptor)):
            cursor = self._cursor(path, descriptor)
            offset = self._sizes[self._number(path)] if cursor.appends else cursor.offset
            self._pwrite64(descriptor, data, _size, offset)
            cursor.offset = offset + int(self._call.result)

    def _mark(self, mark):
        if "step" in mark:
            self._add(Acknowledged, None, mark["step"])
        if "checksums" in mark:
            self.checks.append((len(self.events), mark["checksums"]))

    def _pwrite64(self, descriptor, data, _size, offset):
        if path := self._inside(_path_of(descriptor)):
            number, written = self._number(path), _bytes(data)[: int(self._call.result)]
            self._add(Write, number, path, int(offset), written)
            self._sizes[number] = max(self._sizes[number], int(offset) + len(written))

    def _ftruncate(self, descriptor, size):
        if path := self._inside(_path_of(descriptor)):
            self._resize(path, int(size))

    def _truncate(self, name, size):
        if path := self._at("AT_FDCWD", name):
            self._resize(path, int(size))

    def _fsync(self, descriptor):
        if (path := self._inside(_path_of(descriptor))) is not None:
            self._add(Sync, self._number(path), path)

    _fdatasync = _fsync

    def _syncfs(self, descriptor):
        if (path := self._inside(_path_of(descriptor))) is not None:
            self._add(Sync, EVERYTHING, path)

    def _mkdirat(self, folder, name, _mode):
        if path := self._at(folder, name):
            self._name(path, self._new(None))

    def _unlinkat(self, folder, name, *_):
        if path := self._at(folder, name):
            self._name(path, None)

    def _renameat(self, old_folder, old_name, folder, name, flags="0"):
        old, path = self._at(old_folder, old_name), self._at(folder, name)
        if old or path:
            assert old and path and "EXCHANGE" not in flags, f"the model lacks {old} -> {path}"
            self._name(path, self._number(old), (*self._entry(old), None))

    _renameat2 = _renameat

    def _linkat(self, old_folder, old_name, folder, name, *_):
        if path := self._at(folder, name):
            self._name(path, self._number(self._at(old_folder, old_name)))

    def _symlinkat(self, _target, folder, name):
        if path := self._at(folder, name):  # Git makes one for a moment, to see whether it can.
            self._name(path, self._new(b""))

    def _chdir(self, name):
        self._working_folders[self._call.process] = self._absolute("AT_FDCWD", name)

    def _absolute(self, folder, name):
        start = _path_of(folder) or self._working_folders.get(self._call.process, "/")
        return posixpath.normpath(posixpath.join(start, _bytes(name).decode(errors="replace")))

    def _at(self, folder, name):
        return self._inside(self._absolute(folder, name))

    def _inside(self, path):
        """Returns a path from the folder on, or None if it is elsewhere."""
        return path[len(self._root) + 1 :] if f"{path}/".startswith(f"{self._root}/") else None

    def _entry(self, path):
        parent, _, name = path.rpartition("/")
        return self._number(parent), name

    def _number(self, path):
        if not path:
            return ROOT
        parent, name = self._entry(path)
        return self._entries[parent].get(name)

    def _new(self, content):
        number = len(self.folders) + len(self.files)
        if content is None:
            self.folders[number], self._entries[number] = {}, {}
        else:
            self.files[number], self._sizes[number] = content, len(content)
        return number

    def _name(self, path, number, *also):
        parent, name = self._entry(path)
        entries = [*also, (parent, name, number)]
        for folder, each, now in entries:
            self._entries[folder][each] = now
        self._add(Naming, parent, path, entries)

    def _resize(self, path, size):
        self._sizes[self._number(path)] = size
        self._add(Resize, self._number(path), path, size)

    def _add(self, kind, number, path, *details):
        self.events.append(kind(number, path, self._call.began, self._call.ended, *details))
