"""Merges chunks track by track, folding withdrawals into the rows. History is kept."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from upriver.model.bundles import Bundle
from upriver.model.readings import LEVELS, Level
from upriver.store.blobs import Blobs
from upriver.store.database import StoreDatabase
from upriver.store.rows.slices import ChunkSlice, ChunkSlices
from upriver.store.rows.tiers import FINAL_ROWS, Tier

MERGE_WHEN = 16  # chunks in one tier
MOST_MERGED = 32  # chunks in one merge
MERGED_ROWS = FINAL_ROWS  # the least in a chunk that comes out, which is in memory whole


def due(database: StoreDatabase, *, everything: bool) -> Iterator[tuple[Level, list[int], bool]]:
    """Yields the chunks of each merge, and whether its result is final.

    Those are of crowded tiers; with `everything`, all that are not final or have tombstones.
    Each merge should be done before the next is asked for, since it can crowd the next tier.
    """

    def chunks(sql: str, *bindings: object) -> list[int]:
        with database.reading():
            return [blob for (blob,) in database.rows(sql, *bindings)]

    for level in LEVELS:
        if everything:
            sql = """SELECT id FROM blobs WHERE kind = ?1 AND tier > 0
                     UNION SELECT blob FROM pieces JOIN cuts ON piece = id WHERE level = ?1
                     EXCEPT SELECT id FROM blobs WHERE lost NOT NULL"""
            yield from ((level, some, True) for some in _in_groups(chunks(sql, level)))
            continue
        for tier in (Tier.TINY, Tier.SMALL, Tier.THIN):
            sql = "SELECT id FROM blobs WHERE kind = ? AND tier = ? AND lost IS NULL ORDER BY id"
            # The newest waits: the next tick reads each track's end, which is cheaper there.
            if len(found := chunks(sql, level, tier)[:-1]) >= MERGE_WHEN:
                yield from ((level, some, tier == Tier.THIN) for some in _in_groups(found))


def merge(
    blobs: Blobs,
    slices: ChunkSlices,
    level: Level,
    chunks: list[int],
    final: bool,
) -> None:
    """Merges those of some chunks that no other writer has merged first."""
    chunks = [blob for blob in chunks if blobs.select("id = ? AND lost IS NULL", blob)]
    for blob in chunks:
        blobs.get(blob)  # Or damage would pass into a chunk whose checksum is right.
    held = [chunk_slice for blob in chunks for chunk_slice in slices.in_chunk(blob)]
    for some in _by_track(held):
        slices.write(level, [_by_commit(slices.bundled(some))], final=final)
    for blob in chunks:
        slices.drop_chunk(blob)


def _by_commit(bundle: Bundle) -> Bundle:
    """Puts the rows of each time in the order of their commits, as a repair will make them.

    Values that are seen together at one time are of one commit, so they keep their order.
    """
    time, commit = bundle.rows.time, bundle.rows.from_commit
    if not ((time[1:] == time[:-1]) & (commit[1:] < commit[:-1])).any():
        return bundle
    order = np.lexsort((commit, time, bundle.tracks.repeat(bundle.counts)))
    return Bundle(bundle.rows[order], bundle.tracks, bundle.edges)


def _in_groups(chunks: list[int]) -> Iterator[list[int]]:
    return (chunks[first : first + MOST_MERGED] for first in range(0, len(chunks), MOST_MERGED))


def _by_track(slices: list[ChunkSlice]) -> Iterator[list[ChunkSlice]]:
    """Yields the slices of each new chunk. It gets all the rows of a few tracks, so slices grow."""
    slices.sort(key=attrgetter("track", "start", "id"))
    first, held, left = 0, 0, sum(chunk_slice.rows for chunk_slice in slices)
    for last, chunk_slice in enumerate(slices, 1):
        held, left = held + chunk_slice.rows, left - chunk_slice.rows
        # A small remainder joins the last chunk, or it would be merged all over again.
        if not left or min(held, left) >= MERGED_ROWS:
            yield slices[first:last]
            first, held = last, 0
