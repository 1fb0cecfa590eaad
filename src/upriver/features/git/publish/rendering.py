"""Makes the processed files' content, and decides where one ends and the next begins."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from upriver.engine.meaning.channels import merged_order
from upriver.engine.snapshot import Snapshot
from upriver.engine.streams.stream_state import StreamState
from upriver.features.git.publish.file_index import FileIndex, IndexedFile, new_file, whole_second
from upriver.features.git.publish.sheet import DataSheet
from upriver.features.git.publish.values import DeviceValues
from upriver.model.spans import Span
from upriver.model.times import DAY, HOUR

_LINE_WAIT = 6 * HOUR
_STAMP_BYTES = len("2021-04-05T13:20:00Z\n")


@dataclass
class Renderer:
    """Lays out some of a device's columns as files."""

    values: DeviceValues
    names: list[str]  # of the columns
    until: int  # Later rows are held back.

    def closed(self, index: FileIndex, part: IndexedFile) -> DataSheet:
        """Returns all the rows of a file's period, whatever their size."""
        names, span = self.names, index.span(part)
        if part.archived:  # The columns are as they were then, unless it has gained or lost some.
            names = merged_order([[n for n in part.archived.columns if n in names], names])
        return replace(self, names=names).fitting(span, span.stop, 0)[0]

    def fitting(self, span: Span, keep_until: int, size: int) -> tuple[DataSheet, bool]:
        """Returns the rows that fit in a file of this size, and whether more follow.

        All before `keep_until` are taken, whatever their size.
        """
        parts: list[DataSheet] = []
        room = size - sum(len(name.encode()) + 1 for name in ["time", *self.names])
        span = span.clip(Span(stop=self.until))
        for sheet in self.values.windows(self.names, span):
            ends = _line_lengths(sheet).cumsum()
            over = np.flatnonzero((ends > room) & (sheet.times >= keep_until))
            if len(over):
                span = Span(span.start, int(sheet.times[over[0]]))
                return self._joined([*parts, sheet.between(span)], span), True
            parts.append(sheet)
            room -= int(ends[-1]) if len(ends) else 0
        return self._joined(parts, span), False

    def first_time(self, span: Span) -> int | None:
        return None if span.is_empty else self.values.first_time(self.names, span)

    def following(
        self, part: IndexedFile, sheet: DataSheet, rows: int, days: int, size: int
    ) -> IndexedFile:
        """Returns the next file, which repeats the end of this one in at most half its size."""
        times, last = sheet.times, int(sheet.times[-1])
        count = max(rows, int((times > max(last - days * DAY, int(times[0]) - 1)).sum()))
        count = min(count, int((_line_lengths(sheet)[::-1].cumsum() <= size // 2).sum()))
        gap = Span(last + 1, whole_second(last + 1))
        start = self.first_time(gap) or gap.stop
        return new_file(part.id + 1, start, int(times[-count]) if count else None)

    def _joined(self, parts: list[DataSheet], span: Span) -> DataSheet:
        """Joins sheets without their unused columns, so a new sensor changes no earlier file."""
        sheet = DataSheet.concat(parts)
        used = {
            name: cells
            for name, cells in sheet.columns.items()
            if cells.count() or self.values.has_rows(name, span)  # which were all deleted
        }
        return DataSheet(sheet.times, used or sheet.columns)


def _line_lengths(sheet: DataSheet) -> np.ndarray:
    lengths = np.full(len(sheet), _STAMP_BYTES + len(sheet.columns), np.int64)
    lengths += 10 * (sheet.times % 10**9 != 0)
    for column in sheet.columns.values():
        lengths += column.str.len_bytes().fill_null(0).cast(pl.Int64).to_numpy()
    return lengths


def unfinished_time(snapshot: Snapshot, device: str, now: int) -> int | None:
    """Returns the time of the latest row whose line a logger seems still to be writing."""
    times = []
    for decoding in snapshot.decodings(device):
        if (state := StreamState(**decoding.progress)).end_spans:
            stream = snapshot.stream(decoding.stream)
            records = snapshot.records_of(stream.id)
            is_upload = state.format == "toa5" and stream.collector != "ingest"
            grows = len(records) > 1 or state.end_rejects or is_upload
            if records and grows and now - records[-1].arrival < _LINE_WAIT:
                times += [start for _, start, _ in state.end_spans]
    return max(times, default=None)
