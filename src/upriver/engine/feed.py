"""Tells publishers what commits have changed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from upriver.engine import levels
from upriver.engine.snapshot import Snapshot
from upriver.model import ids
from upriver.model.readings import LEVELS, Track
from upriver.model.records import Stream
from upriver.model.rows import Rows, is_constant
from upriver.model.spans import ALWAYS, Span, union, without
from upriver.store import Store

Selects = Callable[[Track], bool]

COMMITS_AT_ONCE = 2000  # how many commits' changes are in memory together
MOST_STREAMS = 2**12  # that are cached. Each connection of a collector is a new one.


class Fresh(NamedTuple):
    """Corrected rows that have just been measured, with the id of each one's record."""

    track: Track
    rows: Rows
    stream: Stream | None  # None for a derived channel, whose rows have no record
    record_ids: list[str | None]


class LiveMessage(NamedTuple):
    """One record that a live collector stored."""

    number: int
    id: str
    stream: Stream
    arrival: int
    data: bytes


class Feed:
    """Reads changes, new values and messages. Call its methods inside a snapshot.

    It outlives each snapshot, and remembers the streams and the newest record that it has seen.
    """

    def __init__(self, store: Store, *, approved_only: bool = False) -> None:
        """With `approved_only`, provisional values are as if they were not there."""
        self._store, self._approved_only = store, approved_only
        self._streams: dict[int, tuple[Stream, bytes | None]] = {}
        self._newest_record: int | None = None

    @property
    def snapshot(self) -> Snapshot:
        """The snapshot that is open now."""
        return Snapshot(self._store)

    @contextmanager
    def open_snapshot(self) -> Iterator[Snapshot]:
        """Opens a snapshot, as `Engine.snapshot` does, for code that holds only the feed."""
        with self._store.reading():
            yield self.snapshot

    def windows(self, tracks: Collection[int], span: Span, after: int, through: int) -> list[Span]:
        """Divides a range into parts in which both commits' rows of these tracks fit in memory."""
        return [*levels.windows_to_compare(self._store, tracks, span, after, through)]

    def changed_spans(self, after: int, through: int, selects: Selects) -> dict[int, list[Span]]:
        """Returns the ranges that some commits changed, by track.

        From commit 0 that is all time on every track, and no commit is read.
        """
        store, changes = self._store, defaultdict[int, list[Span]](list)
        if after == 0:
            for device in store.catalog.devices():
                changes.update({track: [ALWAYS] for track in store.catalog.tracks(device).values()})
        for first in range(after, through, COMMITS_AT_ONCE) if after else ():
            touched = defaultdict[int, list[Span]](list)
            for commit in store.history.commits(first, min(through, first + COMMITS_AT_ONCE)):
                for track, spans in commit.changes.items():
                    touched[track] += spans
            # A copy has been left as it was in a range whose history is lost, up to here.
            for track, span in store.losses.between(first, min(through, first + COMMITS_AT_ONCE)):
                touched[track].append(span)
            for track, spans in touched.items():
                changes[track] = _joined(union(changes[track] + spans))
        return {
            n: spans for n, spans in changes.items() if spans and selects(store.catalog.track(n))
        }

    def values(self, track: int, span: Span, as_of: int) -> Rows:
        """Reads a range's values as of a commit, leaving out its `lost_spans`."""
        lost = self.lost_spans(track, span, as_of)
        parts = without([span], lost) if lost else [span]
        rows = Rows.concat([levels.read(self._store, track, "corrected", p, as_of) for p in parts])
        return self.published(track, rows, as_of)

    def published(self, track: int, rows: Rows, as_of: int | None) -> Rows:
        """Returns those of a track's values that the publisher is to send."""
        if not (self._approved_only and len(rows)):
            return rows
        return rows.only(Snapshot(self._store, as_of).approved_spans(track, rows.span))

    def lost_spans(self, track: int, span: Span, as_of: int) -> list[Span]:
        """Lists where a commit's values were lost. Copies stay as they are there for now."""
        losses = self._store.losses.after(as_of, track, span)
        return union(loss.span for loss in losses if self._store.losses.hides_rows(loss))

    def repaired_spans(self, track: int, span: Span, after: int, through: int) -> list[Span]:
        """Lists where history was lost between two commits. What a copy holds there is unknown."""
        losses = self._store.losses.after(after, track, span) if after else []
        spans = [loss.span for loss in losses if loss.commit <= through]
        return spans and without(spans, self.lost_spans(track, span, through))

    def all_versions(self, track: int, span: Span, through: int) -> Rows:
        """Reads every row that a range has had. Where history was lost, a row has only a time."""
        store, lost = self._store, self._store.blobs.lost()
        rows = Rows.concat([store.chunks.history(level, track, span, lost) for level in LEVELS])
        rows = rows[rows.from_commit <= through].in_time_order()
        if not (unknown := union(loss.span for loss in store.losses.after(0, track, span))):
            return rows
        times = np.union1d(rows.only(unknown).time, store.losses.former_times(track, span))
        known = rows.only(without([span], unknown))
        return Rows.concat([known, Rows.of(times, to_commit=0)]).in_time_order()

    def skip_to_now(self) -> int:
        """Makes `fresh` start from here, and returns the latest commit."""
        self._newest_record = self._store.journal.messages.next_record() - 1
        return self._store.history.head()

    def fresh(self, after: int, through: int) -> list[Fresh]:
        """Returns new values from live messages, without revisions or the values of files."""
        store, seen, found = self._store, self._newest_record or 0, []
        changes = defaultdict[int, list[Span]](list)
        ticks = (commit for commit in store.history.commits(after, through) if commit.is_live)
        for commit in ticks:
            for number, spans in commit.changes.items():
                changes[number] += spans
        for number, spans in changes.items():
            track = store.catalog.track(number)
            rows = self._values_in(number, spans, through)
            is_derived = rows.record == 0
            if is_derived.any():
                is_derived &= ~np.isin(rows.time, self._values_in(number, spans, after).time)
            rows = rows[(rows.record > seen) | is_derived]
            if not len(rows):
                continue
            self._newest_record = max(self._newest_record or 0, int(rows.record.max()))
            is_one_stream = (rows.stream == rows.stream[0]).all()
            parts = [(int(rows.stream[0]), rows)] if is_one_stream else rows.split(rows.stream)
            for stream, part in parts:
                if not stream or self.stream(stream).format:
                    found.append(self.with_origin(track, part))
        return found

    def with_origin(self, track: Track, rows: Rows) -> Fresh:
        """Adds the stream and record ids to rows that are all of one stream, or all derived."""
        stream = int(rows.stream[0])
        return Fresh(track, rows, self.stream(stream) if stream else None, self.record_ids(rows))

    def _values_in(self, track: int, spans: list[Span], as_of: int) -> Rows:
        return Rows.concat([self.values(track, span, as_of) for span in union(spans)])

    def messages(self, after: int, most: int) -> list[LiveMessage]:
        """Returns the next live records after a number, up to about `most` of them."""
        journal, found = self._store.journal.messages, list[LiveMessage]()
        last = journal.next_record() - 1
        while not found and after < last:
            forwarded = journal.forwarded_ids(after + 1, after + most)
            for batch in journal.between(after, after + most):
                stream = self.stream(batch.stream)
                rows = zip(
                    batch.numbers.tolist(), batch.arrivals.tolist(), batch.messages(), strict=True
                )
                found += [
                    LiveMessage(
                        n, forwarded.get(n) or ids.record_id(batch.epoch, n), stream, arrival, data
                    )
                    for n, arrival, data in rows
                ]
            after += most
        return sorted(found)

    def stream(self, number: int) -> Stream:
        """Returns a stream from a cache, so its size and last record may be out of date."""
        if number not in self._streams:
            if len(self._streams) >= MOST_STREAMS:
                self._streams.clear()
            journal = self._store.journal
            self._streams[number] = journal.stream(number), journal.messages.own_epoch(number)
        return self._streams[number][0]

    def record_ids(self, rows: Rows) -> list[str | None]:
        """Returns the UUID of each row's raw record."""
        found: list[str | None] = [None] * len(rows)
        streams = rows.stream[:1] if is_constant(rows.stream) else np.unique(rows.stream)
        for stream in filter(None, streams.tolist()):
            self.stream(stream)
            epoch, journal = self._streams[stream][1], self._store.journal
            places = np.flatnonzero(rows.stream == stream)
            numbers = rows.record[places].tolist()
            if epoch:
                texts = ids.record_ids(epoch, numbers)
            else:
                known = journal.messages.forwarded_ids(min(numbers), max(numbers))
                known |= {n: journal.record(n).id for n in set(numbers) - known.keys()}
                texts = [known[number] for number in numbers]
            if len(places) == len(rows):
                return [*texts]
            for place, text in zip(places.tolist(), texts, strict=True):
                found[place] = text
        return found


def _joined(spans: list[Span]) -> list[Span]:
    """Joins ranges that lie a moment apart, as ticks leave them. One is cheaper to send."""
    reach = 60 * 10**9
    return [
        span.widen(0, -reach) if span.stop < 2**62 else span
        for span in union(s.widen(0, reach) for s in spans)
    ]
