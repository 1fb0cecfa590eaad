"""The files of the summaries' cache, and what tells whether one still holds.

Any file may be removed at any moment, by any process. A damaged one counts as absent.
"""

import os
import shutil
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from upriver.model.errors import StoreError
from upriver.model.extents import Extent
from upriver.model.files import write_whole
from upriver.model.packing import pack, unpack
from upriver.model.readings import LEVELS, Level
from upriver.model.rows import Column, notes_in
from upriver.model.spans import END, Span
from upriver.model.times import DAY
from upriver.model.version import __version__
from upriver.store.database import StoreDatabase
from upriver.store.history import History
from upriver.store.remote.cache import make_room
from upriver.store.rows.chunks import Chunks
from upriver.store.rows.notes import decode_note, encode_note

FOLDER = "summaries"
MOST_BYTES = 2**28
_REVISION = 1  # Raise it when a recipe's results change between releases.
_MADE_BY = (__version__, _REVISION, np.__version__, pl.__version__)  # Polars has the zones' rules.

# Slices and tombstones are known by their content. Ids are used again after a dry run or a restore.
_VISIBLE = """JOIN blobs ON blob = blobs.id
              WHERE level = ?1 AND track = ?2 AND from_commit <= ?3 AND to_commit > ?3"""
_PLACE = "?4 + 2 * (lost NOT NULL) + 4 * ifnull(decimals, -1), (row_group << 32) + first_row"
_SOURCES = f"""
    SELECT sha256, start, stop, rows, {_PLACE}, from_commit, -1, -1 FROM pieces {_VISIBLE}
    UNION ALL
    SELECT sha256, max(cuts.start, pieces.start), min(cuts.stop, pieces.stop), 0, {_PLACE},
           commit_id, ifnull(stream, 0), position
    FROM pieces JOIN cuts ON piece = pieces.id {_VISIBLE} AND commit_id <= ?3"""
SOURCE_WIDTH = 9  # the eight numbers above, and the start of its chunk's checksum


class Contents(NamedTuple):
    """What a track's rows are read from, at one commit."""

    sources: Column  # a row for each slice, tombstone and range of rules, with its range first
    unsettled: list[Span]  # where it has rows in the tail
    extents: Column  # the start, stop and rows of each slice, and of each part of the tail
    span: Span  # holds every row
    is_present: bool  # whether its commit was the latest, when it was listed

    def rows_in(self, span: Span) -> Column:
        """Estimates how many rows each extent has in a range."""
        starts, stops, rows = self.extents.T
        inside = np.minimum(stops, span.stop).astype(float) - np.maximum(starts, span.start)
        found: Column = rows * np.clip(inside / np.maximum(stops.astype(float) - starts, 1), 0, 1)
        return found

    def with_approved(
        self, pins: list[tuple[int, int, int, int]], extents: list[Extent]
    ) -> "Contents":
        """Adds the approved ranges, each followed by numbers that tell what it keeps."""
        sources = np.zeros((len(pins), SOURCE_WIDTH), np.int64)
        sources[:, [0, 1, 3, 4]] = pins
        rows = np.array([extent[:3] for extent in extents], np.int64).reshape(-1, 3)
        rows = np.unique(np.concatenate([self.extents, rows]), axis=0)
        return self._replace(
            sources=np.concatenate([self.sources, sources]), extents=rows, span=_hull(rows)
        )

    def sources_in(self, span: Span) -> Column:
        found: Column = self.sources[
            (self.sources[:, 0] < span.stop) & (self.sources[:, 1] > span.start)
        ]
        return found

    def differences_from(self, sources: Column, span: Span) -> list[Span]:
        """Lists the ranges of the sources that have come or gone since `sources_in(span)`."""
        if np.array_equal(own := self.sources_in(span), sources):
            return []
        differing = {*map(tuple, own.tolist())} ^ {*map(tuple, sources.tolist())}
        return [Span(*source[:2]) for source in differing]


class SummaryPage(NamedTuple):
    """Part of a summary. Columns whose names end in `note` hold the numbers of notes."""

    commit: int  # that it was made at
    known: list[Span]  # the ranges that it sums up
    reach: Span  # holds every row that they depend on
    sources: Column  # of that range
    table: dict[str, Column]


class SummaryFiles:
    """A folder of pages. Those used longest ago make room for new ones."""

    def __init__(self, database: StoreDatabase, chunks: Chunks, history: History) -> None:
        self._folder, self._database, self._chunks = database.path.parent / FOLDER, database, chunks
        self._history = history
        self._room = 0  # what this object may add before it looks at the folder again

    def contents(self, track: int, cover: list[Span] | None, as_of: int | None) -> Contents:
        """Lists what a track's values are read from, or its readings if `cover` is None."""
        levels: tuple[Level, ...] = LEVELS if cover else ("decoded",)
        commit = END - 1 if as_of is None else as_of
        found = [
            row
            for number, level in enumerate(levels)
            for row in self._database.rows(_SOURCES, level, track, commit, number)
        ]
        sources = np.zeros((len(found) + len(cover or ()), SOURCE_WIDTH), np.int64)
        if found:
            checksums, *numbers = zip(*found, strict=True)
            sources[: len(found), :-1] = np.array(numbers, np.int64).T
            sources[: len(found), -1] = np.frombuffer(b"".join(checksums), np.int64)[::4]
        if cover:
            ends = np.fromiter(chain.from_iterable(cover), np.int64)  # Masks may leave thousands.
            sources[len(found) :, :2] = ends.reshape(-1, 2)
        recent = np.concatenate([self._tail_extents(level, track) for level in levels])
        extents = np.concatenate([sources[sources[:, 2] > 0, :3], recent])
        unsettled = [Span(*extent[:2]) for extent in recent.tolist()]
        return Contents(sources, unsettled, extents, _hull(extents), commit >= self._history.head())

    def load(self, name: object) -> SummaryPage | None:
        """Returns a page, unless it is absent or damaged."""
        try:
            table, (commit, known, reach, notes, texts) = unpack(self._path(name).read_bytes())
        except (OSError, StoreError):
            return None
        if not self._database.is_read_only:
            with suppress(OSError):
                os.utime(self._path(name))
        sources = table.pop("sources").reshape(SOURCE_WIDTH, -1).T
        for column, legend in notes.items():
            table[column] = np.array([*map(decode_note, legend)], np.int32)[table[column]]
        table |= {column: np.array(words, object) for column, words in texts.items()}
        return SummaryPage(commit, [Span(*span) for span in known], Span(*reach), sources, table)

    def save(self, name: object, page: SummaryPage) -> None:
        """Saves a page if it can, and if its rows are committed. The disk may be full."""
        if self._database.is_read_only or self._database.is_writing:
            return
        columns, notes, texts = {"sources": page.sources.T.ravel()}, {}, {}
        for title, column in page.table.items():
            if column.dtype == object:
                texts[title] = column.tolist()
            elif title.endswith("note"):
                notes[title] = [*map(encode_note, used := notes_in(column))]
                columns[title] = np.searchsorted(used, column).astype(np.int32)
            else:
                columns[title] = column
        self._write(name, pack(columns, [page.commit, page.known, page.reach, notes, texts]))

    def load_memo(self, name: object) -> Any:
        """Returns the JSON that `save_memo` was given, or None if it is absent or damaged."""
        try:
            return unpack(self._path(name).read_bytes())[1]
        except (OSError, StoreError):
            return None

    def save_memo(self, name: object, content: Any) -> None:
        """Saves some JSON if it can, and if what it is about is committed."""
        if not (self._database.is_read_only or self._database.is_writing):
            self._write(name, pack({}, content))

    def _write(self, name: object, data: bytes) -> None:
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            if len(data) > self._room:
                self._room = max(len(data), MOST_BYTES // 10)
                make_room(self._folder, MOST_BYTES - self._room)
            self._room -= len(data)
            write_whole(self._path(name), data)

    def clear(self) -> None:
        """Removes every page. No answer changes."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    def _path(self, name: object) -> Path:
        return self._folder / sha256(repr((_MADE_BY, name)).encode()).hexdigest()[:32]

    def _tail_extents(self, level: Level, track: int) -> Column:
        """Tells where the tail has rows. A late file and live data may lie years apart."""
        time = self._chunks.tail.history(level, track).time
        if not len(time):
            return np.empty((0, 3), np.int64)
        firsts = np.flatnonzero(np.append(True, time[1:] - DAY > time[:-1]))
        stops = np.append(firsts[1:], len(time))
        return np.column_stack([time[firsts], time[stops - 1] + 1, stops - firsts])


def _hull(extents: Column) -> Span:
    return Span(int(extents[:, 0].min()), int(extents[:, 1].max())) if len(extents) else Span(0, 0)
