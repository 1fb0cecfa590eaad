"""Places where a damaged blob's bytes may still be had. Its checksum says whether they are."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Generator, Iterator
from contextlib import suppress
from itertools import groupby

import numpy as np
import polars as pl

from upriver.engine.repair.seams import with_original_seams
from upriver.model.bundles import Bundle
from upriver.model.errors import StoreError
from upriver.model.notes import note_of, number_of
from upriver.model.rows import Rows
from upriver.model.spans import END, Span
from upriver.model.text_notes import note_from_text
from upriver.store import Store
from upriver.store.blobs import Blob
from upriver.store.rows import parquet
from upriver.store.rows.slices import UNNUMBERED, ChunkSlice

_MOST_TRIES = 256  # Each one encodes the whole chunk.


def copies(store: Store, blob: Blob, backup: Store | None) -> Generator[tuple[str, bytes]]:
    """Yields possible copies of a blob, each after the name of where it is from."""
    if blob.object or blob.lost:
        yield "storage" if blob.object else "its own file", store.blobs.read_unchecked(blob)
    if backup:
        with backup.reading():
            for copy in backup.blobs.select("sha256 = ?", blob.sha256):
                with suppress(StoreError):
                    yield "the backup", backup.blobs.read_unchecked(copy)
            sql = "SELECT stream, first, last FROM batches WHERE blob = ?"
            for stream, first, last in store.database.rows(sql, blob.id):
                # The backup may be from before these messages were packed together.
                with suppress(StoreError):
                    yield "the backup", backup.journal.messages.packed(stream, first, last)


def from_replay(store: Store, replay: Store, blob: Blob, unreadable: Container[int]) -> bytes:
    """Returns the chunk as it was written, if the replay took the same course as the original."""
    may_differ = blob.kind == "corrected" and store.erasures.latest()
    for moves_seams in (False, True) if may_differ else (False,):
        groups = _row_groups(store, replay, blob, unreadable, moves_seams=moves_seams)
        for data in _encodings(groups) if groups else ():
            if hashlib.sha256(data).digest() == blob.sha256:
                return data
    return b""


def _encodings(groups: list[Bundle]) -> Iterator[bytes]:
    """Yields the bytes that these rows may have been stored as.

    Release 0.1.0 stored reasons as text, and nothing records which commit was its last.
    """
    for version in _versions(groups):
        for as_format_1 in (False, True):
            yield parquet.encode(version, as_format_1=as_format_1)[0]


def _versions(groups: list[Bundle]) -> Iterator[list[Bundle]]:
    yield groups
    yield [group.replace(from_commit=UNNUMBERED) for group in groups]
    commits = sorted({commit for group in groups for commit in _commits_with_reasons(group.rows)})
    for last in reversed(commits[-_MOST_TRIES:]):
        yield [_with_text_notes(group, last) for group in groups]


def _commits_with_reasons(rows: Rows) -> list[int]:
    with_reasons = [number for number in rows.notes_used() if note_of(number).reasons]
    return [*np.unique(rows.from_commit[np.isin(rows.note, with_reasons)]).tolist()]


def _with_text_notes(group: Bundle, last: int) -> Bundle:
    """Gives the rows of the commits up to `last` their notes as 0.1.0 stored them."""
    rows, used = group.rows, group.rows.notes_used()
    as_text = np.zeros(used[-1] + 1, np.int32)
    as_text[used] = [number_of(note_from_text(*note_of(n).as_text()[:3])) for n in used]
    return group.replace(note=np.where(rows.from_commit <= last, as_text[rows.note], rows.note))


def _row_groups(
    store: Store, replay: Store, blob: Blob, unreadable: Container[int], *, moves_seams: bool
) -> list[Bundle]:
    """Returns the chunk's rows as the replay has them, or nothing if it has too few."""
    groups, slices = defaultdict[int, list[Bundle]](list), sorted(store.slices.in_chunk(blob.id))
    for own in ([*group] for _, group in groupby(slices, lambda chunk_slice: chunk_slice.track)):
        level, track, span = own[0].level, own[0].track, own[0].span.hull(own[-1].span)
        rows = _with_tick_commits(replay, replay.chunks.history(level, track, span))
        since = min(chunk_slice.from_commit for chunk_slice in own)
        if moves_seams:
            rows = with_original_seams(store, replay, track, rows, since)
        if level == "corrected":
            rows = _around(rows, store.losses.erased_values(track, span))
        rows = rows[rows.from_commit >= since]
        rows = rows[~store.prunings.horizon().drops(rows)]
        rows = _without(rows, store.chunks.history(level, track, span, except_in=unreadable))
        # Any that are left over went into later chunks.
        as_made = np.lexsort((rows.position, rows.stream, rows.from_commit))
        taken = as_made[: sum(chunk_slice.rows for chunk_slice in own)]
        if level == "corrected":  # Values that conflict are stored as derived, not by their file.
            taken = taken[np.lexsort((taken, rows.from_commit[taken]))]
        rows = rows[taken].in_time_order()
        for chunk_slice in own:
            if len(rows) < chunk_slice.rows:
                return []
            part = _before_tombstones(store, chunk_slice, rows[: chunk_slice.rows])
            groups[chunk_slice.row_group].append(Bundle.of_one(track, part))
            rows = rows[chunk_slice.rows :]
    return [*map(Bundle.merged, groups.values())]


def _with_tick_commits(replay: Store, rows: Rows) -> Rows:
    """Dates rows no earlier than their messages, all of which the replay had from its start."""
    made = np.array(rows.from_commit)
    for stream in filter(None, np.unique(rows.stream).tolist()):
        places = np.flatnonzero(rows.stream == stream)
        places = places[rows.record[places].argsort()]
        records = rows.record[places]
        for batch in replay.journal.messages.of(stream, int(records[0]) - 1):
            if batch.numbers[0] > records[-1]:
                break
            inside = slice(*records.searchsorted(Span(batch.numbers[0], batch.numbers[-1] + 1)))
            arrived = batch.commits[batch.numbers.searchsorted(records[inside])]
            made[places[inside]] = np.maximum(made[places[inside]], arrived)
    return rows.replace(from_commit=made)[made < rows.to_commit]


def _around(rows: Rows, erased: Rows) -> Rows:
    """Interrupts each value for the commits in which an erased one stood at its time.

    The replay never sees the erased records, so it has one row where they made the store have two.
    """
    ranks = np.arange(len(erased)) - erased.time.searchsorted(erased.time)
    for _, own in erased.split(ranks):  # Each has a time only once.
        places = np.minimum(own.time.searchsorted(rows.time), len(own) - 1)
        is_there = own.time[places] == rows.time
        start, stop = (np.where(is_there, c[places], END) for c in (own.from_commit, own.to_commit))
        before = rows.replace(to_commit=np.minimum(rows.to_commit, start))
        after = rows.replace(from_commit=np.maximum(rows.from_commit, stop))
        rows = Rows.concat([before, after])
        rows = rows[rows.from_commit < rows.to_commit].in_time_order()
    return rows


def _without(rows: Rows, others: Rows) -> Rows:
    key = ("time", "stream", "position", "from_commit")
    ours, theirs = (
        pl.DataFrame({name: np.ascontiguousarray(side.columns[name]) for name in key})
        for side in (rows, others)
    )
    kept = ours.with_row_index().join(theirs, on=key, how="anti", maintain_order="left")
    return rows[kept["index"].to_numpy()]


def _before_tombstones(store: Store, chunk_slice: ChunkSlice, rows: Rows) -> Rows:
    """Undoes the withdrawals that came after the chunk was written, since it does not hold them."""
    first = (
        store.database.one("SELECT min(commit_id) FROM cuts WHERE piece = ?", chunk_slice.id) or END
    )
    return rows.replace(to_commit=np.where(rows.to_commit < first, rows.to_commit, END))
