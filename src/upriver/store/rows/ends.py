"""Reads and withdraws the newest rows of many tracks at once."""

import json
from collections import defaultdict

import numpy as np

from upriver.model.bundles import EMPTY, Bundle
from upriver.model.readings import Level
from upriver.model.rows import Column
from upriver.model.spans import BEGINNING, END, Span
from upriver.store.columns import SLICES, TOMBSTONES
from upriver.store.database import StoreDatabase, insert_sql
from upriver.store.rows.chunks import Chunks
from upriver.store.rows.slices import ChunkSlice

MOST_ROWS = 2**11  # in the slices of one track. They are read whole, where a query reads a part.

_ASKED = "(SELECT CAST(key AS INTEGER) AS asked, value AS since FROM json_each(?2))"


class Ends:
    """The present rows of one level. Tracks are distinct and rising, each with a time."""

    def __init__(self, database: StoreDatabase, chunks: Chunks, level: Level) -> None:
        self._database, self._chunks, self._level = database, chunks, level

    def read(self, tracks: Column, since: Column) -> tuple[Bundle, list[int]]:
        """Returns each track's rows from its time on, and perhaps some earlier ones.

        Also lists the tracks that it left out, for having too many.
        """
        by_track = self._slices(tracks, since)
        long = [n for n, own in by_track.items() if sum(each.rows for each in own) > MOST_ROWS]
        for track in long:
            del by_track[track]
        stored = self._stored([each for own in by_track.values() for each in own])
        recent = self._chunks.tail.of_tracks(self._level, tracks[~np.isin(tracks, long)])
        return Bundle.merged([part for part in (stored, _live(recent)) if len(part)]), long

    def complete_from(self, tracks: Column, since: Column) -> Column:
        """Returns, for each track, the time from which `read` leaves no row out."""
        sql = f"""SELECT coalesce((SELECT stop FROM pieces WHERE level = ?1 AND track = asked
                  AND stop <= since ORDER BY stop DESC), {BEGINNING}) FROM {_ASKED}"""
        return np.array(self._database.rows(sql, self._level, _paired(tracks, since)))[:, 0]

    def withdraw(self, tracks: Column, starts: Column, stops: Column, commit: int) -> None:
        """Ends each track's rows in its range. They must be of earlier commits, and few."""
        self._chunks.tail.withdraw_each(self._level, tracks, starts, stops, commit)
        spans = dict(zip(tracks.tolist(), map(Span, starts.tolist(), stops.tolist()), strict=True))
        single = []
        for track, own in self._slices(tracks, starts).items():
            if len(own) == 1:
                single += own
            else:
                self._chunks.withdraw(self._level, track, spans[track], commit)
        if not len(stored := self._stored(single)):
            return
        places = tracks.searchsorted(stored.tracks)
        is_kept = stored.before(starts[places]) | ~stored.before(stops[places])
        left = zip(single, stored.count_each(is_kept).tolist(), strict=True)
        cut = [(each, live) for each, live in left if live < each.live_rows]
        many = self._database.connection.executemany
        many(
            insert_sql("cuts", TOMBSTONES),
            [(each.id, commit, *spans[each.track], None, 0) for each, _ in cut],
        )
        many(
            "UPDATE pieces SET live_rows = ?, to_commit = ? WHERE id = ?",
            [(live, END if live else commit, each.id) for each, live in cut],
        )

    def _slices(self, tracks: Column, since: Column) -> dict[int, list[ChunkSlice]]:
        sql = f"""SELECT {SLICES} FROM {_ASKED} CROSS JOIN pieces
                  WHERE level = ?1 AND track = asked AND stop > since AND live_rows"""
        found = defaultdict(list)
        rows = self._database.rows(sql, self._level, _paired(tracks, since))
        for chunk_slice in map(ChunkSlice._make, rows):
            found[chunk_slice.track].append(chunk_slice)
        return found

    def _stored(self, slices: list[ChunkSlice]) -> Bundle:
        return _live(self._chunks.slices.bundled(slices, keep_cached=True)) if slices else EMPTY


def _live(bundle: Bundle) -> Bundle:
    return bundle.where(bundle.rows.to_commit == END)


def _paired(tracks: Column, times: Column) -> str:
    return json.dumps(dict(zip(tracks.tolist(), times.tolist(), strict=True)))
