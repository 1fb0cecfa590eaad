"""Puts what a decoder hands back into the store: dated in UTC, renamed, and track by track."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from upriver.decode.columns import Columns
from upriver.decode.decoder import Block, Decoder, Readings
from upriver.decode.placing import Placer
from upriver.model.notes import number_of
from upriver.model.readings import WITHDRAWN, Track
from upriver.model.rows import Column, Rows
from upriver.model.spans import ALWAYS, END, Span, without
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store
from upriver.store.catalog import Yield
from upriver.store.journal import Stream

RecordOf = Callable[[Column], int | Column]
"""From positions to the record, or the records, that hold them."""

About = tuple[int, str | None, str | None]  # a column's position, unit and serial number


@dataclass
class Decoded:
    """What one commit's decoding did."""

    dirty: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    readings: dict[int, int] = field(default_factory=lambda: defaultdict(int))  # by stream
    records: dict[int, tuple[int, int]] = field(
        default_factory=dict
    )  # each stream's first and last
    withdrew: bool = False


class Intake:
    def __init__(
        self, store: Store, rulebook: Rulebook, stream: Stream, commit: int, done: Decoded
    ) -> None:
        self._store, self._rulebook, self._stream = store, rulebook, stream
        self._commit, self._done = commit, done
        self.rules = rulebook.for_stream(stream)
        self.written: Span | None = None

    def add(
        self, output: Block | Readings, record_of: RecordOf, decoder: Decoder, placer: Placer
    ) -> list[tuple[int, Rows]]:
        """Returns each track's rows as they were stored."""
        store, stream, repeats = self._store, self._stream, decoder.repeats
        if isinstance(output, Block):
            parts = self._from_block(output, placer)
            repeats = repeats if output.repeats is None else output.repeats
        else:
            parts = self._from_readings(output, decoder, placer)
        added, yields = [], []
        for track, rows, (position, unit, serial) in parts:
            rows = rows.replace(
                record=record_of(rows.position), stream=stream.id, repeats=repeats.value
            )
            if self.rules.excluded:
                rows = rows[~np.isin(rows.record, list(self.rules.excluded))]
            for channel, part in self._renamed(track, rows.in_time_order()):
                if len(part):
                    number = store.catalog.track_id(track._replace(channel=channel))
                    store.chunks.add("decoded", number, part, self._commit)
                    self._done.dirty[number].append(span := part.span)
                    self._done.readings[stream.id] += len(part)
                    yields.append(
                        Yield(
                            stream.id,
                            number,
                            span.start,
                            span.stop,
                            position,
                            unit or "",
                            serial,
                            self._commit,
                        )
                    )
                    added.append((number, part))
        store.catalog.add_yields(yields)
        return added

    def withdraw(self, track: int, span: Span, position: int) -> None:
        self._store.chunks.withdraw(
            "decoded", track, span, self._commit, stream=self._stream.id, position=position
        )
        self._done.dirty[track].append(span)
        self._done.withdrew = True

    def withdraw_all(self) -> None:
        for row in self._store.catalog.yields_of(self._stream.id):
            self.withdraw(row.track, row.span, 0)
        self._store.catalog.drop_yields(self._stream.id)
        self._done.readings[self._stream.id] = 0
        self.written = None

    def _from_block(self, block: Block, placer: Placer) -> Iterator[tuple[Track, Rows, About]]:
        if not len(block.written):
            return
        self._note_written(written := placer.written(block))
        times = Rows.of(placer.place(block, written), position=block.position.to_numpy())
        times = times.replace(flag=WITHDRAWN) if block.withdraws else times
        for column in block.columns:
            text = (
                column.text.to_numpy() if column.text is not None and column.text.count() else None
            )
            rows = times.replace(value=column.value.to_numpy(), text=text)
            rows = rows if column.present is None else rows[column.present.to_numpy()]
            rows = rows[rows.time != END] if placer.unplaced else rows
            track = self._track(Track(block.device or "", column.channel, column.source))
            yield track, rows, (column.position, column.unit, column.serial)

    def _from_readings(
        self, readings: Readings, decoder: Decoder, placer: Placer
    ) -> Iterator[tuple[Track, Rows, About]]:
        if not readings.rows:
            return
        given = readings.rows if isinstance(readings.rows, Columns) else Columns.of(readings.rows)
        self._note_written(given.time)
        time = placer.place_utc(given.time, given.position)
        rows = Rows.of(time, position=given.position, value=given.value, text=given.text)
        if readings.flags is not None and readings.words is not None:
            notes = np.array([*map(number_of, readings.words)], np.int32)
            rows = rows.replace(flag=np.array(readings.flags, np.int8), note=notes)
        for track, (_, part) in zip(given.tracks, rows.split(given.track), strict=True):
            part = part if given.text is None or part.has_text else part.replace(text=None)
            unit = readings.units[track] if readings.units else decoder.unit(track.channel)
            yield self._track(track), part, (0, unit, None)

    def _track(self, track: Track) -> Track:
        """Live, the collector's name is part of the source, so that two of one kind stay apart."""
        stream = self._stream
        source = ".".join(filter(None, (stream.label, track.source)))
        return Track(track.device or stream.device, track.channel, source)

    def _note_written(self, written: Column) -> None:
        seen = Span(int(written.min()), int(written.max()) + 1)
        self.written = seen.hull(self.written or seen)

    def _renamed(self, track: Track, rows: Rows) -> list[tuple[str, Rows]]:
        """Rows move only once for any one period, so that two sensors can change places."""
        parts = [(track.channel, rows, ALWAYS)]
        for span, old, new in self._rulebook.renames(track.device):
            for index, (name, part, moved_for) in enumerate(list(parts)):
                if name == old and (span == ALWAYS or span != moved_for):
                    parts[index] = (name, part.only(without([ALWAYS], [span])), moved_for)
                    parts.append((new, part.between(span), span))
        return [(name, part) for name, part, _ in parts]
