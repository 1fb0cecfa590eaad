"""A stream's last records, and the readings that each gave."""

from collections import defaultdict, deque
from collections.abc import Collection
from typing import NamedTuple

from upriver.engine.snapshot import Snapshot
from upriver.model.readings import Track
from upriver.model.records import Stream
from upriver.model.spans import Span

_MOST_TRACKS, _ROWS = 100, 500  # of a stream that are looked at: the latest of each


class RecordReading(NamedTuple):
    """One reading of a record."""

    track: Track
    time: int
    value: float | str | None
    unit: str | None


def last_records(snapshot: Snapshot, stream: Stream, count: int) -> list[int]:
    """Lists the numbers of a stream's last messages, or of a file's last part, newest first."""
    if not stream.format:
        return [stream.last_record]
    messages, reach = snapshot._store.journal.messages, count
    while True:  # Other streams' numbers lie between its own.
        after = max(stream.last_record - reach, 0)
        found = [n for batch in messages.of(stream.id, after) for n in batch.numbers.tolist()]
        if len(found) >= count or not after:
            return found[: -count - 1 : -1]
        reach *= 16


def readings_of(
    snapshot: Snapshot, stream: Stream, records: Collection[int]
) -> dict[int, list[RecordReading]]:
    """Returns the latest reading that each of some recent records gave each track."""
    extents = sorted(snapshot.stream_extents(stream.id), key=lambda extent: -extent.stop)
    found: dict[int, list[RecordReading]] = defaultdict(list)
    for extent in sorted(extents[:_MOST_TRACKS], key=lambda extent: extent.position):
        if not (last := deque(snapshot.windows_of(extent.track, extent.span, _ROWS), 2)):
            continue
        rows = snapshot.deliveries(extent.track, Span(last[0].start, last[-1].stop))
        for record in records:
            if len(own := rows[rows.record == record][-1:]):
                about = int(own.time[0]), own.cells()[0], extent.unit or None
                found[record].append(RecordReading(snapshot.track(extent.track), *about))
    return found
