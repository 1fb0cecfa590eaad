"""Finds the approved values that an erasure would take away, or make unreadable."""

from collections.abc import Iterator
from functools import cache, partial

from upriver.engine import levels
from upriver.engine.removal.erased_rows import ErasedRows
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.reader import TrackReader
from upriver.engine.transaction import Transaction
from upriver.model.approvals import Pin
from upriver.model.progress import silent
from upriver.model.readings import LEVELS, Track
from upriver.model.records import Record
from upriver.model.rows import Rows
from upriver.model.spans import ALWAYS, Span, union, within, without
from upriver.store import Store


def approved_losses(
    transaction: Transaction, records: list[Record]
) -> Iterator[tuple[Track, Pin, Span]]:
    """Yields each approved range that would lose rows, once the transaction has erased records.

    A range's statistics also depend on the rows beside it, so losing those counts too.
    """
    store, first = transaction._store, min(record.commit for record in records)
    runs = [
        (track, run)
        for device in sorted(store.approvals.devices())
        for track in store.catalog.tracks(device)
        for run in _adjoining(store.approvals.pins(track))
        if _last_view(run) >= first
    ]
    if not runs:
        return
    erased = ErasedRows(store, transaction.id, records, silent)
    dropped_from = cache(partial(_dropped, store, erased))
    for track, run in runs:
        outside = without([ALWAYS], [run[0].span.hull(run[-1].span)])
        for pin in (pin for pin in run if pin.meanings(track.source)):
            number = store.catalog.track_id(track._replace(channel=pin.name or track.channel))
            if not len(rows := dropped_from(number)):
                continue
            commit = pin.approval.commit
            # Its past cannot be read anywhere between the rows that a track loses.
            spans = [rows.span] if commit >= first else []
            seen = rows[(rows.from_commit <= _last_view(run)) & (rows.to_commit > commit)]
            if len(beside := seen.only(outside)):
                reader = TrackReader(Snapshot(store, commit), number, "corrected")
                spans.append(reader.reach(beside.span))
            if lost := within(union(spans), pin.span):
                yield track, pin, lost[0].hull(lost[-1])


def _adjoining(pins: list[Pin]) -> list[list[Pin]]:
    """Groups the pins that have no provisional time between them. A period may lie across those."""
    runs: list[list[Pin]] = []
    for pin in pins:
        if runs and runs[-1][-1].span.stop == pin.span.start:
            runs[-1].append(pin)
        else:
            runs.append([pin])
    return runs


def _last_view(run: list[Pin]) -> int:
    """Returns the latest commit as of which a period in some pins may be read."""
    commits = [pin.approval.commit for pin in run]
    return max(commits + [pin.approval.given for pin in run if len({*commits}) > 1])


def _dropped(store: Store, erased: ErasedRows, track: int) -> Rows:
    """Returns the times and commits of all the rows that a track would lose."""
    found, lost = [], store.blobs.lost()
    for window in levels.windows(store, [track], erased.reach_of(track)):
        for level in LEVELS:
            rows = store.chunks.history(level, track, window, lost)
            rows = rows[erased.drops(level, track, rows)]
            found.append(Rows.of(rows.time, from_commit=rows.from_commit, to_commit=rows.to_commit))
    return Rows.concat(found).in_time_order()
