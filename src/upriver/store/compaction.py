"""Merges small chunks into large ones, folding withdrawals into the rows. History is kept."""

from collections import defaultdict
from itertools import chain, pairwise

from upriver.model.readings import LEVELS, Level
from upriver.model.rows import Rows
from upriver.store.blobs import SETTLED_ROWS, Blobs
from upriver.store.chunks import Chunks
from upriver.store.database import Database

# Chunks merge with others of their size class, so each row is rewritten only a few times.
_SIZE_CLASSES = (0, 2**13, SETTLED_ROWS)
_MERGE_WHEN = 16


def compact(database: Database, blobs: Blobs, chunks: Chunks, *, everything: bool) -> None:
    """Merges crowded size classes; with `everything`, all small chunks and all with cuts."""
    for level in LEVELS:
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
    by_track: dict[int, list[Rows]] = defaultdict(list)
    for blob in merged:
        for piece in chunks.pieces_in(blob):
            rows = chunks.piece_history(piece)
            by_track[piece.track].append(rows[rows.from_commit != rows.to_commit])
        database.run("DELETE FROM pieces WHERE blob = ?", blob)
        blobs.drop(blob)
        if blob == merged[-1] or sum(map(len, chain(*by_track.values()))) >= SETTLED_ROWS:
            chunks.write(level, {t: Rows.concat(p).in_time_order() for t, p in by_track.items()})
            by_track.clear()
