"""Gives up damaged chunks in one commit, which writes the present rows of their ranges again."""

from collections import defaultdict
from functools import reduce

import numpy as np

from upriver.engine import levels
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.processing import process
from upriver.engine.repair.approved import move_approvals
from upriver.engine.repair.replay import Ranges, Replay
from upriver.engine.streams.decoding import is_current
from upriver.engine.streams.stream_state import read_through
from upriver.model.bundles import Bundle
from upriver.model.commits import Commit
from upriver.model.errors import StoreError
from upriver.model.progress import Progress
from upriver.model.readings import LEVELS, Level
from upriver.model.rows import Column, Rows
from upriver.model.spans import END, Span, union
from upriver.store import Store
from upriver.store.removal.losses import Loss
from upriver.store.rows.slices import ChunkSlice


class RowsChanged(Exception):
    """Another writer has withdrawn or repaired some of the same rows since the replay began."""


def ranges_of(slices: list[ChunkSlice], level: Level | None = None) -> Ranges:
    spans = defaultdict[int, list[Span]](list)
    for chunk_slice in slices:
        if level in (None, chunk_slice.level):
            spans[chunk_slice.track].append(chunk_slice.span)
    return {track: union(found) for track, found in spans.items()}


def rewrite(
    store: Store, replay: Replay, commit: Commit, slices: list[ChunkSlice], progress: Progress
) -> list[str]:
    """Marks the slices' chunks as lost, and writes their present rows again.

    The chunks stay in the catalog, so that a read of their past fails and a backup restores it.
    Returns a sentence for each approved range that is lost with them.
    """
    blobs = {chunk_slice.blob for chunk_slice in slices}
    if {chunk_slice for blob in blobs for chunk_slice in store.slices.in_chunk(blob)} != {*slices}:
        raise RowsChanged
    store.blobs.mark_lost(blobs, commit.id)
    outdated = _outdated_streams(replay)
    for track, spans in ranges_of(slices, "decoded").items():
        for span in spans:
            _replace_readings(store, replay, commit.id, track, span, outdated)
    for track, spans in ranges_of(slices, "corrected").items():
        for span in spans:
            store.chunks.withdraw("corrected", track, span, commit.id)

    again: dict[str, Span] = {}
    for track, spans in ranges_of(slices).items():
        commit.changes[track] += spans
        device = store.catalog.track(track).device
        again[device] = reduce(Span.hull, spans, again.get(device, spans[0]))
        for span in spans:
            store.losses.add(Loss(track, span, commit.id), _former_times(replay, track, span))
    rulebook = Rulebook(store)
    lost = move_approvals(store, commit, ranges_of(slices), is_exact=not outdated)
    process(
        store, commit, rulebook, pending=False, again=again, restart=outdated, progress=progress
    )
    return lost


def _outdated_streams(replay: Replay) -> list[int]:
    """Lists the streams that an earlier decoder read.

    They are decoded again whole, as `run` would.
    """
    outdated = []
    for stream, then in replay.decodings.items():
        now = replay.catalog.decoding(stream)
        if then.decoder and not is_current(then.decoder):
            outdated.append(stream)
        elif now and now.error and read_through(now) < read_through(then):
            name = replay.journal.stream(stream).name
            raise StoreError(f"nothing was rebuilt, since {name} cannot be read now: {now.error}")
    return outdated


def _replace_readings(
    store: Store, replay: Replay, commit: int, track: int, span: Span, outdated: list[int]
) -> None:
    """Replaces a range's readings with the replay's, and any that have come since."""
    lost, newer = store.blobs.lost(), []
    for window in levels.windows(store, [track], span):
        rows = store.chunks.history("decoded", track, window, except_in=lost)
        if ((rows.to_commit > replay.head) & (rows.to_commit < END)).any():
            raise RowsChanged
        newer.append(rows[rows.from_commit > replay.head])
    store.chunks.withdraw("decoded", track, span, commit)
    for window in levels.windows(replay, [track], span):
        rows = replay.chunks.read("decoded", track, window)
        rows = rows[~np.isin(rows.stream, outdated)]
        store.chunks.add("decoded", Bundle.of_one(track, rows), commit)
    store.chunks.add("decoded", Bundle.of_one(track, Rows.concat(newer)), commit)


def _former_times(replay: Replay, track: int, span: Span) -> Column:
    """Returns the times that once had a row and now have no reading.

    A destination that is behind must be told to withdraw them.
    """
    found = []
    for window in levels.windows(replay, [track], span):
        ever = Rows.concat([replay.chunks.history(level, track, window) for level in LEVELS])
        found.append(np.setdiff1d(ever.time, replay.chunks.read("decoded", track, window).time))
    return np.concatenate(found)
