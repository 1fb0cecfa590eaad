"""Prepares the next commit to the processed repository: changed files, rotation and removal."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from upriver.engine.meaning.channels import merged_order
from upriver.features.git.publish.cells import plain
from upriver.features.git.publish.difference import difference
from upriver.features.git.publish.edits.incoming import IncomingEdits
from upriver.features.git.publish.file_index import ArchivedCopy, IndexedFile
from upriver.features.git.publish.rendering import Renderer, unfinished_time
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.model.errors import InputError, nearest
from upriver.model.files import make_folder, write_durably
from upriver.model.spans import ALWAYS, BEGINNING, Span
from upriver.model.times import DAY, format_time
from upriver.model.wording import plural


@dataclass(frozen=True)
class SyncRequest:
    """What a command wants done besides the sync."""

    rotate: bool = False
    carry: tuple[int, int] | None = None  # rows and days, in place of the settings'
    archive: Path | None = None
    keep: int = 1  # the newest files, which are not archived
    take_over: bool = False


class ProcessedBookmark(BaseModel):
    """What the processed repository held after the last sync."""

    seen: str | None = None  # The edits up to this Git commit are rules.
    commit: int = 0  # The blobs have the workspace's values as of this one.
    blobs: dict[str, str | None] = {}
    spans: dict[str, Span] = {}
    stop: int = BEGINNING  # where the rows of the newest file end
    columns: list[str] = []
    horizon: int = 0  # Later times cannot be right. It stays when the clock goes back.
    until: int = 0  # the horizon, or else the time of an unfinished last line


class CommitDraft:
    """The next commit, from one snapshot. It is dropped if someone else pushes first."""

    def __init__(
        self, incoming: IncomingEdits, request: SyncRequest, old: ProcessedBookmark
    ) -> None:
        self._settings, self._request, self._old = incoming.settings, request, old
        self._branch, self._incoming, self._feed = incoming.branch, incoming, incoming.context.feed
        self.blobs: dict[str, str | None] = {}
        self.notes: list[str] = []

        snapshot = self._feed.snapshot
        values = DeviceValues(self._feed, self._settings.device[0])
        names = incoming.raw.columns(values, old.columns)
        # New columns find their place, but the others keep theirs, or every line would change.
        names = merged_order([[name for name in self._old.columns if name in names], names])
        self._new_tracks = [values.track_id(name) for name in names if name not in old.columns]
        now = snapshot.now()
        horizon = max(old.horizon, (now // DAY + 3) * DAY)
        self._renderer = renderer = Renderer(values, names, horizon)
        last = unfinished_time(snapshot, values.device, now)
        if last and old.stop <= last < horizon and not renderer.first_time(Span(last + 1, horizon)):
            renderer.until = last
        self.bookmark = ProcessedBookmark(
            commit=snapshot.number,
            stop=old.stop,
            columns=names,
            horizon=horizon,
            until=renderer.until,
        )

    def write(self) -> None:
        """Writes the blobs of the files that change, and fills `blobs`, `notes` and `bookmark`."""
        settings = self._settings
        if not self._renderer.names:
            device, others = settings.device[0], self._feed.snapshot.devices()
            hint = "" if device in others else nearest(device, others)
            if any(d.error for d in self._feed.snapshot.decodings(device)):
                hint = "; `upriver status` says why its files could not be decoded"
            self.notes.append(f"{device} has no values to publish{hint}")
            return
        self._index = index = self._incoming.index()
        self._changed = self._changed_spans()
        newest = index.files[-1]
        for part in index.files[:-1]:
            self._write_closed(part)
        self._write_newest(newest)
        self.bookmark.spans = {self._name(part): index.span(part) for part in index.files}
        if self._request.archive:
            self._archive(self._request.archive)
        if data := index.to_json():
            self._set(settings.index, data)
        if self.bookmark.until < self.bookmark.horizon:
            self.notes.append(
                f"the row at {format_time(self.bookmark.until)} waits for the end of its line"
            )
        if held := self._renderer.first_time(Span(self.bookmark.horizon)):
            self.notes.append(
                f"rows from {format_time(held)} on are dated in the future and held back; "
                "a `clock` rule corrects them"
            )

    def _changed_spans(self) -> list[Span]:
        old, new = self._old, self.bookmark
        if old.commit and self._feed.snapshot.at(old.commit).format == 1:
            return [ALWAYS]  # Release 0.1.0 published failed values.
        changes = self._feed.changed_spans(old.commit, new.commit, self._settings.selects)
        spans = [span for of_track in changes.values() for span in of_track]
        for track in self._new_tracks if old.commit else ():  # It may have waited with its file.
            spans += [Span(e.start, e.stop) for e in self._feed.snapshot.extents(track)]
        released = Span(old.until, new.until)  # rows that were held back until now
        if old.commit and self._renderer.first_time(released):
            spans.append(released)
        return spans

    def _is_due(self, part: IndexedFile) -> bool:
        """Tells whether a file must be written. If it is up to date, the bookmark notes that."""
        name, span = self._name(part), self._index.span(part)
        if name in self._incoming.stopped:
            return False
        blob = self._branch.files.get(name)
        was = self._old.blobs.get(name, ""), self._old.spans.get(name)
        if was != (blob, span) or any(map(span.overlaps, self._changed)):
            return True
        self.bookmark.blobs[name] = blob
        return False

    def _write_closed(self, part: IndexedFile) -> None:
        name, renderer = self._name(part), self._renderer
        if name in self._branch.files:
            part.archived = None
        if not self._is_due(part):
            return
        sheet, archived = renderer.closed(self._index, part), part.archived
        if not (archived or name in self._branch.files):
            part.archived = archived = self._removed_by_hand(name, sheet)
        if archived and archived.is_of(sheet.to_csv()):
            self.bookmark.blobs[name] = None
            return
        if archived:
            self.notes.append(f"{name} has changed since it was archived, and is published again")
        part.archived = None
        self._put(name, sheet)

    def _removed_by_hand(self, name: str, sheet: DataSheet) -> ArchivedCopy:
        """Describes the copy that someone has kept of a file that they removed."""
        data = sheet.to_csv()
        if blob := self._incoming.removed_blob(name):
            with suppress(InputError):  # Whatever its style, it may have the same values.
                ours = DataSheet(sheet.times, {n: plain(c) for n, c in sheet.columns.items()})
                if difference(self._incoming.sheet(name), ours):
                    data = self._branch.repository.read(blob)
        if data == sheet.to_csv():
            self.notes.append(f"{name} was removed by hand, and counts as retired")
        about = {"as": name, "sha256": hashlib.sha256(data).hexdigest()}
        return ArchivedCopy.model_validate(about | {"columns": self.bookmark.columns})

    def _write_newest(self, part: IndexedFile) -> None:
        """Writes the newest file, and starts further ones while it is too large."""
        settings, request, name = self._settings, self._request, self._name(part)
        if not (self._is_due(part) or (request.rotate and name not in self._incoming.stopped)):
            return
        # Rows that are published stay in their file, where someone may be editing them.
        stop = self._old.stop
        if self._old.blobs.get(name, "") != self._branch.files.get(name):
            sheet = self._incoming.sheet(name)
            stop = sheet.span.stop if len(sheet) else BEGINNING
        carry = request.carry or (settings.carry_rows, settings.carry_days)
        rotate = request.rotate
        while True:
            span = self._index.span(part)
            first = self._renderer.first_time(Span(part.start or BEGINNING, self.bookmark.until))
            keep_until = max(stop, span.start if first is None else first + 1)
            sheet, overflows = self._renderer.fitting(span, keep_until, settings.max_size)
            self._put(self._name(part), sheet)
            self.bookmark.stop = sheet.span.stop if len(sheet) else part.start or BEGINNING
            if first is None and request.rotate and rotate:
                self.notes.append(
                    f"{self._name(part)} has no rows of its own yet, so it stays the newest"
                )
            if first is None or not (overflows or rotate):
                return
            rotate &= overflows
            part = self._renderer.following(part, sheet, *carry, settings.max_size)
            self._index.files.append(part)
            self.notes.append(f"started {self._name(part)}")

    def _archive(self, folder: Path) -> None:
        """Copies the older files to a folder, verifies the copies, and removes the files."""
        for part in self._index.files[: -self._request.keep]:
            name = self._name(part)
            if not (blob := self.bookmark.blobs.get(name)):
                continue
            data = self._branch.repository.read(blob)
            digest = hashlib.sha256(data).hexdigest()
            make_folder(folder)
            copy = folder / name
            if copy.exists() and copy.read_bytes() != data:
                copy = copy.with_stem(f"{copy.stem}.{digest[:12]}")
            write_durably(copy, data)
            if copy.read_bytes() != data:
                raise InputError(
                    "the copy is not as it was written, so nothing is removed", file=str(copy)
                )
            about = {"as": copy.name, "sha256": digest, "columns": self.bookmark.columns}
            part.archived = ArchivedCopy.model_validate(about)
            self.bookmark.blobs[name] = self.blobs[name] = None
            self.notes.append(f"removed {name}, whose copy {copy} is verified")

    def _put(self, name: str, sheet: DataSheet) -> None:
        self.bookmark.blobs[name] = self._set(name, sheet.to_csv())
        if name in self.blobs and len(repeated := sheet.repeated()):
            self.notes.append(
                f"{name} has rows that disagree at {plural(len(repeated), 'time')}, "
                f"the first at {format_time(int(repeated[0]))}"
            )

    def _set(self, name: str, data: bytes) -> str:
        blob = self._branch.repository.write(data)
        if blob != self._branch.files.get(name):
            self.blobs[name] = blob
        return blob

    def _name(self, part: IndexedFile) -> str:
        return self._settings.file_name("processed", part.id)
