"""Parts of the catalog that go to another machine, and what comes back.

They hold no data, except for the few messages that have not been packed yet.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from upriver.model.decodings import Decoding
from upriver.model.extents import StreamExtent
from upriver.model.headings import ColumnHeading
from upriver.model.readings import LEVELS, Level, Track
from upriver.model.spans import END, Span
from upriver.store.blobs import Blob
from upriver.store.columns import (
    BATCHES,
    DECODINGS,
    HEADINGS,
    PLANS,
    RECORDS,
    RULE_ROWS,
    SEGMENTS,
    SLICES,
    STREAM_EXTENTS,
    STREAMS,
    TOMBSTONES,
    TRACKS,
)
from upriver.store.plans import Interval
from upriver.store.rows.slices import ChunkSlice
from upriver.store.rows.tail import Tombstone
from upriver.store.store import Store

Row = tuple[Any, ...]

_AMONG = "IN (SELECT value FROM json_each(?))"
# The tables that an excerpt has rows of, and the columns of those rows.
EXCERPT_COLUMNS = {
    "rules": RULE_ROWS,
    "streams": STREAMS,
    "records": RECORDS,
    "segments": SEGMENTS,
    "batches": BATCHES,
    "decodings": DECODINGS,
    "tracks": TRACKS,
    "yields": STREAM_EXTENTS,
    "headings": HEADINGS,
    "pieces": SLICES,
    "cuts": TOMBSTONES,
    "plans": PLANS,
    "stream_history": "stream, commit_id, format, zones, start, stop, signature",
    "signatures": "track, signature",
}


@dataclass
class Excerpt:
    """Enough of a store, whose tail is empty, for some work."""

    commit: int
    tables: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    blobs: list[Blob] = field(default_factory=list)
    # What was left out: a track's slices up to some time, and the beginnings of some streams.
    horizons: dict[tuple[Level, int], int] = field(default_factory=dict)
    continued: set[int] = field(default_factory=set)
    described: set[int] = field(default_factory=set)  # streams that only say what tracks mean


class ExcerptBuilder:
    """Gathers an excerpt, a stream or a track at a time."""

    def __init__(self, store: Store, commit: int) -> None:
        self._store, self._excerpt = store, Excerpt(commit)
        self._tracks: set[int] = set()
        self._planned: set[str] = set()  # devices
        self._slices: dict[int, Row] = {}
        self._blobs: set[int] = set()

    def add_stream(self, stream: int, after: int, withdrawn: Iterable[tuple[int, Span]]) -> int:
        """Adds a stream, its records after one, and the readings that it may withdraw.

        Returns about how many bytes those records hold. After record 0 means the whole stream.
        """
        self._copy("streams", "id = ?", stream)
        self._copy("decodings", "stream = ?", stream)
        headings = self._copy("headings", "stream = ? AND to_commit = ?", stream, END)
        self._tracks.update(track for _, _, track, *_ in headings)
        if after:
            self._excerpt.continued.add(stream)
        else:
            self._copy("yields", "stream = ?", stream)
        later = "stream = ? AND id > ?"
        self._copy("records", later, stream, after)
        segments = self._copy(
            "segments", f"record IN (SELECT id FROM records WHERE {later})", stream, after
        )
        batches = self._copy("batches", "stream = ? AND last > ?", stream, after)
        self._blobs.update(blob for _, blob, *_ in segments)
        self._blobs.update(blob for *_, blob, _ in batches if blob)
        for track, span in withdrawn:
            self._tracks.add(track)
            sql = f"""SELECT {SLICES} FROM pieces WHERE level = 'decoded' AND track = ?
                     AND stop > ? AND start < ? AND live_rows"""
            self._slices |= {row[0]: row for row in self._store.database.rows(sql, track, *span)}
        packed = sum(blob.size for blob in self._select_blobs(row[-2] for row in batches))
        return int(sum(size for *_, size in segments) + packed * _PACKING)

    def add_track(self, track: int, since: int, earlier: int) -> int:
        """Adds a track with its slices from a time on, and some earlier ones.

        Returns its number of readings from that time.
        """
        self._tracks.add(track)
        self._planned.add(self._store.catalog.track(track).device)
        self._copy("headings", "track = ? AND to_commit = ?", track, END)
        readings, connection = 0, self._store.database.connection
        sql = f"""SELECT {SLICES} FROM pieces WHERE level = ? AND track = ? AND to_commit >= ?
                 ORDER BY stop DESC"""
        for level in LEVELS:
            left = earlier
            with closing(connection.execute(sql, (level, track, self._excerpt.commit))) as rows:
                for row in rows:
                    chunk_slice = ChunkSlice(*row)
                    if chunk_slice.stop > since:
                        readings += chunk_slice.live_rows * (level == "decoded")
                    elif not left:
                        self._excerpt.horizons[level, track] = chunk_slice.stop
                        break
                    else:
                        left -= chunk_slice.live_rows > 0
                    self._slices[chunk_slice.id] = row
        return readings

    def add_meanings(self, tracks: list[int]) -> None:
        """Adds what the streams of some tracks state about them, beyond their headings."""
        sql = f"SELECT DISTINCT stream FROM headings WHERE track {_AMONG} AND to_commit = ?"
        found = self._store.database.rows(sql, json.dumps(tracks), END)
        streams = {stream for (stream,) in found} - self._excerpt.described
        self._excerpt.described |= streams
        self._copy("streams", f"id {_AMONG}", json.dumps([*streams]))
        self._copy("stream_history", f"stream {_AMONG}", json.dumps([*streams]))
        self._copy("signatures", f"track {_AMONG}", json.dumps(tracks))

    def finish(self, rules: Iterable[int]) -> Excerpt:
        self._copy("rules", f"id {_AMONG}", json.dumps([*rules]))
        self._copy("plans", f"device {_AMONG} AND to_commit = ?", json.dumps([*self._planned]), END)
        self._copy("tracks", f"id {_AMONG}", json.dumps([*self._tracks]))
        self._copy("cuts", f"piece {_AMONG}", json.dumps([*self._slices]))
        self._excerpt.tables["pieces"] = [*self._slices.values()]
        chunks = {row[_BLOB] for row in self._slices.values()}
        self._excerpt.blobs = self._select_blobs(self._blobs | chunks)
        return self._excerpt

    def _select_blobs(self, blobs: Iterable[int]) -> list[Blob]:
        return self._store.blobs.select(f"id {_AMONG}", json.dumps([*blobs]))

    def _copy(self, table: str, condition: str, *bindings: object) -> list[Row]:
        rows = self._store.database.rows(
            f"SELECT {EXCERPT_COLUMNS[table]} FROM {table} WHERE {condition}", *bindings
        )
        self._excerpt.tables[table] += rows
        return rows


_BLOB = ChunkSlice._fields.index("blob")
_PACKING = 5  # about how much messages shrink


@dataclass
class Additions:
    """What work on an excerpt did. Its ids of tracks, and of new blobs and slices, are its own."""

    commit: int
    tracks: dict[int, Track]
    blobs: list[Blob]
    slices: list[ChunkSlice]
    tombstones: list[tuple[int, Tombstone]]
    withdrawn: dict[int, int]  # how many rows each earlier slice has lost
    ended_plans: set[Interval]
    begun_plans: set[Interval]
    decodings: list[Decoding]
    extents: list[StreamExtent]
    headings: dict[int, list[ColumnHeading]]  # all of each stream that was decoded
    continued: set[int]

    def add_to(self, store: Store, commit: int) -> dict[int, int]:
        """Writes these to a store, and returns the tracks' ids there.

        Decodings are left to the caller.
        """
        database, catalog, blobs = store.database, store.catalog, store.blobs
        tracks = {number: catalog.track_id(track) for number, track in self.tracks.items()}
        stored = {
            blob.id: blobs.add_moved(blob)
            if blob.is_final
            else blobs.put(blob.kind, blobs.storage_to_read().fetch(blob.object or ""), blob.tier)
            for blob in self.blobs
        }
        slices = {}
        for chunk_slice in self.slices:
            own = chunk_slice._replace(
                track=tracks[chunk_slice.track],
                blob=stored[chunk_slice.blob],
                from_commit=commit,
                to_commit=END if chunk_slice.live_rows else commit,
            )
            slices[chunk_slice.id] = database.insert("pieces", SLICES, (None, *own[1:]))
        for number, tombstone in self.tombstones:
            chunk_slice_id = slices.get(number, number)
            database.insert("cuts", TOMBSTONES, (chunk_slice_id, commit, *tombstone[1:]))
            if drafted := store.chunks.drafted:
                sql = "SELECT level, track FROM pieces WHERE id = ?"
                [(level, track)] = database.rows(sql, chunk_slice_id)
                drafted.tombstones.append((level, track, tombstone))
        # Two streams in different excerpts can each withdraw their rows of one slice.
        database.connection.executemany(
            """UPDATE pieces SET live_rows = live_rows - ?2,
               to_commit = iif(live_rows = ?2, ?3, to_commit) WHERE id = ?1""",
            ((number, lost, commit) for number, lost in self.withdrawn.items()),
        )
        ended, begun = (
            [interval._replace(track=tracks[interval.track]) for interval in intervals]
            for intervals in (self.ended_plans, self.begun_plans)
        )
        store.plans.change(ended, begun, commit)
        for stream in {decoding.stream for decoding in self.decodings} - self.continued:
            catalog.drop_extents(stream)
        catalog.add_extents(
            row._replace(
                track=tracks[row.track], commit=commit if row.commit == self.commit else row.commit
            )
            for row in self.extents
        )
        for stream, headings in self.headings.items():
            own_ids = [heading._replace(track=tracks[heading.track]) for heading in headings]
            store.headings.replace(stream, own_ids, commit)
        return tracks
