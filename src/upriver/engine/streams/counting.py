"""Counts what a commit did to the readings of some files."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from functools import cache, partial, reduce
from typing import Self

import numpy as np

from upriver.correct.rivals import are_among, follow_others
from upriver.engine import levels
from upriver.engine.streams.intake import Decoded
from upriver.engine.streams.moves import partners
from upriver.model.readings import Repeats
from upriver.model.records import Record
from upriver.model.rows import Column, Rows
from upriver.model.spans import END, Span, common, union
from upriver.model.wording import plural
from upriver.store import Store

_REPLACING = (Repeats.LAST_WINS, Repeats.REPLACED, Repeats.REVISED)
_STREAM_BITS = 32
_IS_REPEAT, _IS_REVISION = 1, 2


@dataclass
class ReadingCounts:
    """What became of a file's readings. Each is counted once."""

    added: int = 0
    already_held: int = 0  # with that time and value, by this file or another
    moved: int = 0  # to another time
    changed: int = 0  # to another value
    removed: int = 0  # and no other file holds it

    @classmethod
    def total(cls, parts: Iterable[Self | None]) -> Self:
        return cls(*map(sum, zip(*map(astuple, filter(None, parts)), strict=True)))

    @property
    def has_changes(self) -> bool:
        return bool(self.added or self.moved or self.changed or self.removed)

    @property
    def are_all_added(self) -> bool:
        return self.added == sum(astuple(self))

    def describe(self) -> str:
        """Returns words such as `6 readings added, 24 already held`."""
        found = [(count, name.replace("_", " ")) for name, count in vars(self).items() if count]
        if not found:
            return "no readings"
        first = f"{plural(found[0][0], 'reading')} {found[0][1]}"
        return ", ".join([first, *(f"{count:,} {words}" for count, words in found[1:])])


def count_readings(
    store: Store, commit: int, decoded: Decoded, records: Iterable[Record]
) -> dict[int, ReadingCounts]:
    """Counts the readings of each record's stream.

    Rows are compared only where the commit changed a track that had some before.
    """
    last_parts = {record.stream: record.number for record in sorted(records)}
    new = {n for n in last_parts if store.journal.first_record(n).commit == commit}
    known = {stream: part for stream, part in last_parts.items() if stream not in new}
    of_new, of_known = defaultdict[int, list[Span]](list), defaultdict[int, list[Span]](list)
    for stream in last_parts:
        for extent in store.catalog.extents_from(stream):
            (of_new if stream in new else of_known)[extent.track].append(extent.span)

    to_read = defaultdict[int, list[Span]](list)
    for track, spans in of_known.items():
        to_read[track] += common(union(spans), union(decoded.dirty.get(track, [])))
    for track in decoded.withdrawn_from if known else ():
        to_read[track] += decoded.dirty[track]
    for track, spans in of_new.items():
        stored = store.chunks.extents("decoded", track, reduce(Span.hull, spans), commit - 1)
        earlier = union(Span(extent.start, extent.stop) for extent in stored)
        to_read[track] += [*common(union(spans), earlier), *_overlaps(spans)]

    # A known file's readings count as held, and a new one's as added, unless comparing shows more.
    counts = {stream: ReadingCounts() for stream in last_parts}
    for track, spans in of_known.items():
        for stream, rows in _count_rows(store, track, reduce(Span.hull, spans), known).items():
            counts[stream].already_held += rows
    for track, spans in to_read.items():
        if spans:
            _count_track(counts, known, *_read(store, track, union(spans), commit, counts))
    for stream in new:
        found = counts[stream]
        found.added = decoded.readings.get(stream, 0) - found.already_held - found.changed
    return counts


def _count_rows(
    store: Store, track: int, span: Span, last_parts: Mapping[int, int]
) -> Counter[int]:
    """Counts the rows that some streams have of a track, through a record of each.

    The catalog has the count of a slice that only one stream reaches into. Others are read.
    """
    found, extents = Counter[int](), store.catalog.extents_of_track(track)
    streams, starts, stops = np.array([(each.stream, *each.span) for each in extents]).T
    is_whole = cache(lambda n: last_parts.get(n) == store.journal.stream(n).last_record)
    for chunk_slice in store.slices.visible("decoded", track, span, None):
        givers = set(streams[(starts < chunk_slice.stop) & (stops > chunk_slice.start)].tolist())
        if len(givers) == 1 and is_whole(*givers):
            found[givers.pop()] += chunk_slice.live_rows
        elif not givers.isdisjoint(last_parts):
            found.update(_count_through(store.slices.history(chunk_slice), last_parts))
    found.update(_count_through(store.chunks.tail.between("decoded", track, span), last_parts))
    return found


def _count_through(rows: Rows, last_parts: Mapping[int, int]) -> dict[int, int]:
    """Counts some streams' present rows. An older copy of a file holds only its first parts."""
    rows = rows[rows.to_commit == END]
    return {
        stream: int(np.count_nonzero(own.record <= last_parts[stream]))
        for stream, own in rows.split(rows.stream)
        if stream in last_parts
    }


def _overlaps(spans: list[Span]) -> Iterable[Span]:
    first, *others = sorted(spans)
    reached = first.stop
    for span in others:
        if span.start < reached:
            yield Span(span.start, min(span.stop, reached))
        reached = max(reached, span.stop)


def _read(
    store: Store, track: int, spans: list[Span], commit: int, streams: Iterable[int]
) -> tuple[Rows, Rows]:
    """Reads some streams' rows as they were and as they are.

    In place of its flag, an old row has whether its reading is still there. A new one has
    `_IS_REPEAT` or `_IS_REVISION` if an earlier delivery had its time.
    """
    chosen, old, new = [*streams], list[Rows](), list[Rows]()
    whole = spans[0].hull(spans[-1])
    for window in levels.windows_to_compare(store, [track], whole, commit - 1, None):
        if not (parts := common(spans, [window])):
            continue
        read = partial(store.chunks.read, "decoded", track, parts[0].hull(parts[-1]))
        was, now = read(commit - 1).only(parts), read(None).only(parts)
        was = was[np.isin(was.stream, chosen)]
        turn = (now.from_commit << _STREAM_BITS) + now.stream
        revises = follow_others(now, turn, ["time"]) & np.isin(now.repeats, _REPLACING)
        standing = np.where(follow_others(now, turn), _IS_REPEAT, revises * _IS_REVISION)
        new.append(now.replace(flag=standing.astype(np.int8))[np.isin(now.stream, chosen)])
        old.append(was.replace(flag=are_among(was, now).astype(np.int8)))
    return Rows.concat(old), Rows.concat(new)


def _count_track(
    counts: Mapping[int, ReadingCounts], known: Mapping[int, int], old: Rows, new: Rows
) -> None:
    """Corrects the counts by comparing rows. `known` has the last parts of the known files."""

    def tally(name: str, streams: Column) -> None:
        for stream, count in zip(*np.unique(streams, return_counts=True), strict=True):
            vars(counts[int(stream)])[name] += int(count)

    partner = partners(old, new)
    paired, is_new = partner >= 0, np.ones(len(new), np.bool_)
    is_new[partner[paired]] = False
    was, now, fresh = old[paired], new[partner[paired]], new[is_new]
    has_moved, differs = was.time != now.time, was.differs_from(now, ("value", "text"))
    tally("moved", now.stream[has_moved])
    tally("changed", now.stream[differs & ~has_moved])
    tally("removed", old.stream[~paired & (old.flag == 0)])
    tally("added", fresh.stream[fresh.flag == 0])
    tally("changed", fresh.stream[fresh.flag == _IS_REVISION])
    is_repeat = fresh.flag == _IS_REPEAT
    tally("already_held", fresh.stream[is_repeat & ~np.isin(fresh.stream, [*known])])
    not_held = Rows.concat([fresh[~is_repeat], now[has_moved | differs]])
    for stream, rows in _count_through(not_held, known).items():
        counts[stream].already_held -= rows
