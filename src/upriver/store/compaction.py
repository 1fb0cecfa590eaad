"""Merges small chunks into large ones, folding withdrawals into the rows. History is kept."""

from collections import defaultdict
from itertools import pairwise

import polars as pl

from upriver.model.readings import SCHEMAS, Level
from upriver.store.blobs import Blobs
from upriver.store.chunks import Chunks
from upriver.store.database import Database

# Chunks merge with others of their size class, so each row is rewritten only a few times.
_SIZE_CLASSES = (0, 2**10, 2**14, 2**18)
_MERGE_WHEN = 16


def compact(database: Database, blobs: Blobs, chunks: Chunks, *, everything: bool) -> None:
    """Merges crowded size classes; with `everything`, all small chunks and all with cuts."""
    for level in SCHEMAS:
        if everything:
            rows = database.rows(
                """SELECT id FROM blobs WHERE kind = ?1 AND rows < ?2
                   UNION SELECT blob FROM pieces JOIN cuts ON piece = id WHERE level = ?1""",
                level,
                _SIZE_CLASSES[-1],
            )
            _merge(database, blobs, chunks, level, [blob for (blob,) in rows])
            continue
        for smallest, limit in pairwise(_SIZE_CLASSES):
            sql = "SELECT id FROM blobs WHERE kind = ? AND rows >= ? AND rows < ? ORDER BY id"
            if len(rows := database.rows(sql, level, smallest, limit)) >= _MERGE_WHEN:
                _merge(database, blobs, chunks, level, [blob for (blob,) in rows])


def _merge(
    database: Database, blobs: Blobs, chunks: Chunks, level: Level, merged: list[int]
) -> None:
    ever_visible = pl.col("to_commit").ne_missing(pl.col("from_commit"))
    for blob in merged:
        by_track = defaultdict(list)
        for piece in chunks.pieces_in(blob):
            by_track[piece.track].append(chunks.history(piece).filter(ever_visible))
        database.run("DELETE FROM pieces WHERE blob = ?", blob)
        blobs.drop(blob)
        for track, frames in by_track.items():
            chunks.add_history(level, track, pl.concat(frames))
    chunks.flush()
