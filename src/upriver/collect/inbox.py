"""The folder that an FTP client sees. Its files are copies of what the journal holds."""

import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

from upriver.collect import resending
from upriver.collect.listing import Version
from upriver.collect.resending import COMPARED_BYTES
from upriver.model.errors import InputError
from upriver.model.files import make_folder, remove_durably, sync_file, sync_folder, write_durably

_LINE_BYTES = 2**16


class Limits(NamedTuple):
    """How large uploads and files may be, and how long their copies are kept."""

    upload: int  # bytes
    file: int  # bytes, past which a file that is appended to starts afresh
    keep: int  # nanoseconds


class Upload:
    """Bytes on their way in. They wait outside the folder, and change nothing until they end."""

    def __init__(self, waiting: Path, target: Path, limit: int, *, appends: bool) -> None:
        self.path, self.target, self.appends = waiting, target, appends
        self.name, self.closed, self.size = str(target), False, 0
        self.refusal: OSError | InputError | None = None
        self.began_at = _version(target)
        self._limit = limit

    @cached_property
    def _file(self) -> BinaryIO:
        """Opens the file at the first byte; the library forgets an upload that never connects."""
        return self.path.open("xb")

    def write(self, data: bytes) -> None:
        self.size += len(data)
        try:
            if self.size > self._limit:
                raise InputError(f"it is larger than `max_upload`, {self._limit:,} bytes")
            self._file.write(data)
        except (OSError, InputError) as error:
            self.refusal = error

    def finish(self, *, is_whole: bool) -> None:
        """Ends the writing.

        A broken upload loses its cut line, since a cut number would still read as a number.
        """
        if self.refusal:
            raise self.refusal
        self._file.flush()
        if not is_whole and resending.is_text(end := _end(self.path, _LINE_BYTES)):
            self.size -= len(end) - end.rfind(b"\n") - 1
            self._file.truncate(self.size)
        self._file.close()

    def close(self) -> None:
        self.closed = True
        with suppress(OSError):
            if "_file" in vars(self):
                self._file.close()
        self.path.unlink(missing_ok=True)


class Inbox:
    """The folder that uploads go into. It is for one thread.

    `deliver(path, name)` must return only once the file's bytes are in the journal.
    """

    def __init__(
        self, root: Path, limits: Limits, deliver: Callable[[Path, str], None], stored: set[str]
    ) -> None:
        self.root, self._limits, self._deliver, self.stored = root, limits, deliver, stored
        self._waiting = root.with_name(f".{root.name}.uploads")
        self._appending = self._waiting / "appending"  # names the file, and its size before that
        self._broken: set[Path] = set()
        self._undo_cut_append()
        shutil.rmtree(self._waiting, ignore_errors=True)
        make_folder(self._waiting)
        make_folder(root)

    def begin(self, target: Path, *, appends: bool) -> Upload:
        waiting = self._waiting / os.urandom(8).hex()
        return Upload(waiting, target, self._limits.upload, appends=appends)

    def accept(self, upload: Upload, *, is_whole: bool) -> None:
        """Stores an upload durably. If that fails, the file stays as it was."""
        upload.finish(is_whole=is_whole)
        target, now = upload.target, _version(upload.target)
        continues = upload.appends and now is not None
        if not is_whole:
            is_overtaken = now != upload.began_at  # by the next attempt, while this one hung
            if is_overtaken or (not continues and resending.lacks_header(_start(upload.path))):
                return
        make_folder(target.parent)
        if continues:
            self._append(upload)
        else:
            self._replace(upload)
        self.stored.add(self._mark(target))
        if not is_whole:
            self._broken.add(target)
            return
        self._broken.discard(target)
        if continues and target.stat().st_size >= self._limits.file:
            end = _end(target, _LINE_BYTES)
            if resending.ends_a_line(end) or not resending.is_text(end):
                target.unlink()

    def ensure_stored(self, path: Path) -> None:
        """Stores a file before it is replaced or removed, in case a crash left it unstored."""
        if path.is_file() and not path.is_symlink() and self._mark(path) not in self.stored:
            if path.stat().st_size:
                self._deliver(path, self.name_of(path))
            self.stored.add(self._mark(path))

    def sweep(self) -> list[str]:
        """Stores what is not stored yet and removes old copies. Returns the problems met."""
        marks, problems = set(), []
        files = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        for path in sorted(files, key=lambda path: path.lstat().st_mtime_ns):
            try:
                self.ensure_stored(path)
                if time.time_ns() - path.lstat().st_ctime_ns > self._limits.keep:
                    path.unlink()
                else:
                    marks.add(self._mark(path))
            except (OSError, InputError) as error:
                problems.append(f"{self.name_of(path)}: {error}")
        self.stored = marks
        return problems

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _replace(self, upload: Upload) -> None:
        self.ensure_stored(upload.target)
        if upload.size:
            self._deliver(upload.path, self.name_of(upload.target))
        sync_file(upload.path)
        upload.path.replace(upload.target)
        sync_folder(upload.target.parent)

    def _append(self, upload: Upload) -> None:
        target, overlap = upload.target, resending.Overlap()
        if target in self._broken or not resending.ends_a_line(_end(target, _LINE_BYTES)):
            overlap = resending.find_overlap(_end(target, COMPARED_BYTES), _start(upload.path))
        before = target.stat().st_size
        try:
            write_durably(self._appending, json.dumps([self.name_of(target), before]).encode())
            with upload.path.open("rb") as sent, target.open("ab") as file:
                file.write(overlap.completion)
                sent.seek(overlap.skip)
                shutil.copyfileobj(sent, file)
            sync_file(target)
            remove_durably(self._appending)
            if target.stat().st_size:
                self._deliver(target, self.name_of(target))
        except BaseException:
            self._cut_back(target, before)
            raise

    def _undo_cut_append(self) -> None:
        """Drops what a power cut left of an append, which may be zeros or half a number.

        It was not acknowledged, so the logger sends it again.
        """
        with suppress(FileNotFoundError):
            name, size = json.loads(self._appending.read_bytes())
            self._cut_back(self.root / name, size)

    def _cut_back(self, path: Path, size: int) -> None:
        os.truncate(path, min(size, path.stat().st_size))
        sync_file(path)
        remove_durably(self._appending)

    def _mark(self, path: Path) -> str:
        return Version.of(path.lstat()).mark(self.name_of(path))


def _version(path: Path) -> Version | None:
    return Version.of(path.stat()) if path.exists() else None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(COMPARED_BYTES)


def _end(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read()
