"""Turns a stream's records into stored readings, carrying on from where it last stopped."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from upriver.decode import formats
from upriver.decode.decoder import (
    HEAD_BYTES,
    Block,
    Column,
    Content,
    Decoder,
    Output,
    Readings,
    Rejects,
)
from upriver.decode.placing import Placer
from upriver.decode.table.text import NoHeaderError
from upriver.model.errors import InputError
from upriver.model.progress import Progress
from upriver.model.readings import Track
from upriver.model.spans import Span
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store
from upriver.store.catalog import Decoding, Yield
from upriver.store.journal import Record, Stream

log = logging.getLogger(__name__)

_EXAMPLES = 10
_MOST_CAUSES = 100

Tally = dict[str, tuple[int, list[int]]]
"""For each cause of rejection, how often it happened and the first positions."""


@dataclass
class StreamState:
    """What is kept with a stream's readings, to carry on from them."""

    format: str | None = None
    layout: dict[str, Any] | None = None
    settled: bool = False
    decoder: dict[str, Any] | None = None
    folds: dict[str, tuple[int, bool]] = field(default_factory=dict)
    days: dict[str, tuple[int, int]] = field(default_factory=dict)
    written: tuple[int, int] | None = None
    rejects: Tally = field(default_factory=dict)
    # What the unterminated end gave, which more bytes withdraw.
    end_position: int | None = None
    end_spans: list[tuple[int, int, int]] = field(default_factory=list)
    end_rejects: Tally = field(default_factory=dict)
    error_line: int | None = None
    columns_wanted: int | None = None  # for a table without a header

    def all_rejects(self) -> Tally:
        tally = dict(self.rejects)
        for cause, (count, positions) in self.end_rejects.items():
            _count(tally, cause, count, positions)
        return tally


@dataclass
class Decoded:
    """What one commit's decoding did."""

    dirty: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    readings: dict[int, int] = field(default_factory=lambda: defaultdict(int))  # by stream
    records: list[Record] = field(default_factory=list)


def decoder_names() -> list[str]:
    return [f"{name}/{decoder.version}" for name, decoder in formats.FORMATS.items()]


def content_of(store: Store, stream: Stream, through: int | None = None) -> Content:
    """A stream's bytes, or those up to the end of one of its records."""
    records = [r for r in store.journal.records_of(stream.id) if r.number <= (through or r.number)]

    def read() -> Iterator[bytes]:
        return (data for record in records for data in store.journal.read(record.number))

    head = b""
    for data in read():
        head += data[: HEAD_BYTES - len(head)]
        if len(head) == HEAD_BYTES:
            break
    return Content(head, sum(record.size for record in records), read)


class StreamDecoding:
    def __init__(
        self, store: Store, rulebook: Rulebook, stream: Stream, commit: int, done: Decoded
    ) -> None:
        self._store, self._rulebook, self._stream = store, rulebook, stream
        self._commit, self._done = commit, done
        self._rules = rulebook.for_stream(stream)
        self._yields = {row.track: row for row in store.catalog.yields_of(stream.id)}
        self._track_ids: dict[Track, int] = {}
        self._state, self._zones, self._through = StreamState(), set[str](), 0

    def run(self, progress: Progress, *, restart: bool) -> None:
        """A stream that cannot be read gives no readings at all, and keeps the reason."""
        before = self._store.catalog.decoding(self._stream.id)
        if before and not (restart or before.error) and before.decoder in decoder_names():
            self._state, self._zones = StreamState(**before.progress), set(before.zones)
            self._through = before.through_record
        error = None
        try:
            self._decode(progress)
        except InputError as refusal:
            error = refusal
        except (
            ArithmeticError,
            LookupError,
            ValueError,
            TypeError,
            pl.exceptions.PolarsError,
        ) as bug:
            log.debug("decoding %s failed", self._stream.name, exc_info=True)
            error = InputError(f"Upriver failed on this file ({bug!r}); please report it")
        if error:
            self._start_again(self._state.format)
            self._state.error_line = error.line
            self._state.columns_wanted = error.width if isinstance(error, NoHeaderError) else None

        state = self._state
        known = formats.FORMATS.get(state.format or "")
        name = f"{state.format}/{known.version}" if known else ""
        self._store.catalog.save_yields(self._stream.id, list(self._yields.values()))
        self._store.catalog.save_decoding(
            Decoding(
                self._stream.id,
                self._stream.last_record,
                name,
                error.message if error else None,
                sorted(self._zones),
                asdict(state),
            )
        )

    def _decode(self, progress: Progress) -> None:
        stream, rules = self._stream, self._rules
        if rules.excluded and rules.excluded >= {
            r.number for r in self._store.journal.records_of(stream.id)
        }:
            self._start_again(None)
            return
        if not (self._state.settled and self._state.decoder):
            self._survey()
        if self._state.layout is None or self._state.format is None:
            return
        self._withdraw_end()

        state = self._state
        decoder = formats.decoder_for(state.format or "")(
            state.layout or {}, rules.settings, state.decoder
        )
        placer = Placer(
            rules.zones,
            rules.clocks,
            rules.settings.start_date,
            state.folds,
            state.days,
            self._zones,
        )
        records = self._store.journal.records_of(stream.id, after=self._through)
        done, total = 0, sum(record.size for record in records)
        self._decoder = decoder
        for record in records:
            decoder.arrival = record.arrival
            for data in self._store.journal.read(record.number):
                progress(f"Decoding {stream.name}", done, total)
                for _ in self._keep(decoder.feed(data), record.number, placer, state.rejects):
                    pass
                done += len(data)
        self._done.records += records
        self._finish(decoder, placer)

    def _survey(self) -> None:
        """Looks at the stream afresh. If it now reads differently, all of it is read again."""
        if not self._stream.size:
            raise InputError("the file is empty")
        content = content_of(self._store, self._stream)
        name = self._rules.settings.format or formats.detect(content.head)
        before = (self._state.format, self._state.layout)
        self._state.format = name
        layout, settled = formats.decoder_for(name).survey(content, self._rules.settings)
        if before != (name, layout) or self._state.decoder is None:
            self._start_again(name)
        self._state.layout, self._state.settled = layout, settled

    def _finish(self, decoder: Decoder, placer: Placer) -> None:
        state = self._state
        state.decoder, state.folds, state.days = (
            deepcopy(decoder.state()),
            dict(placer.folds),
            dict(placer.days),
        )
        kept = self._keep(decoder.finish(), self._stream.last_record, placer, state.end_rejects)
        for position, track, span in kept:
            if state.decoder is not None:
                state.end_position = min(position, state.end_position or position)
                state.end_spans.append((track, *span))

    def _start_again(self, format_name: str | None) -> None:
        for row in self._yields.values():
            self._withdraw(row.track, row.span, 0)
        self._yields, self._zones, self._through = {}, set(), 0
        self._state = StreamState(format_name)
        self._done.readings[self._stream.id] = 0

    def _withdraw_end(self) -> None:
        state = self._state
        for track, start, stop in state.end_spans:
            self._withdraw(track, Span(start, stop), state.end_position or 0)
        state.end_position, state.end_spans, state.end_rejects = None, [], {}

    def _withdraw(self, track: int, span: Span, position: int) -> None:
        self._store.chunks.withdraw(
            "decoded", track, span, self._commit, stream=self._stream.id, position=position
        )
        self._done.dirty[track].append(span)

    def _keep(
        self, outputs: Output, record: int, placer: Placer, rejects: Tally
    ) -> Iterator[tuple[int, int, Span]]:
        """Stores blocks, and yields the first position, the track and the range of each part."""
        for output in outputs:
            # An excluded record is still decoded, for the header that later ones depend on.
            if record in self._rules.excluded:
                continue
            if isinstance(output, Rejects):
                _count(rejects, output.cause, len(output.positions), output.positions)
            elif isinstance(output, Readings):
                for block in _as_blocks(output, self._decoder):
                    yield from self._store_block(block, record, placer)
            elif len(output.written):
                yield from self._store_block(output, record, placer)

    def _store_block(
        self, block: Block, record: int, placer: Placer
    ) -> Iterator[tuple[int, int, Span]]:
        written = placer.written(block)
        seen = Span(int(written.min()), int(written.max()) + 1)
        self._state.written = seen.hull(Span(*self._state.written or seen))
        rows = pl.DataFrame({"time": placer.place(block, written), "position": block.position})
        rows = rows.with_columns(
            record=pl.lit(record, pl.Int64), stream=pl.lit(self._stream.id, pl.Int64)
        )
        device = block.device or self._stream.device
        for column in block.columns:
            text = pl.lit(None, pl.String) if column.text is None else column.text
            frame = rows.with_columns(value=column.value, text=text)
            frame = frame if column.present is None else frame.filter(column.present)
            for channel, part in self._renamed(device, column.channel, frame):
                if part.height:
                    track = self._add(Track(device, channel, column.source), column, part)
                    yield part["position"][0], track, self._done.dirty[track][-1]

    def _renamed(
        self, device: str, channel: str, frame: pl.DataFrame
    ) -> list[tuple[str, pl.DataFrame]]:
        parts = [(channel, frame)]
        for span, old, new in self._rulebook.renames(device):
            inside = pl.col("time").is_between(*span, closed="left")
            moved = [(new, part.filter(inside)) for name, part in parts if name == old]
            parts = [(n, part.filter(~inside) if n == old else part) for n, part in parts] + moved
        return parts

    def _add(self, track: Track, column: Column, rows: pl.DataFrame) -> int:
        if track not in self._track_ids:
            self._track_ids[track] = self._store.catalog.track_id(track)
        number, times = self._track_ids[track], rows["time"].to_numpy()
        span = Span(int(np.min(times)), int(np.max(times)) + 1)
        self._store.chunks.add("decoded", number, rows, self._commit)
        self._done.dirty[number].append(span)
        self._done.readings[self._stream.id] += rows.height
        extent = span.hull(self._yields[number].span) if number in self._yields else span
        self._yields[number] = Yield(
            self._stream.id,
            number,
            extent.start,
            extent.stop,
            column.position,
            column.unit,
            column.serial,
        )
        return number


def _as_blocks(readings: Readings, decoder: Decoder) -> Iterator[Block]:
    by_track = defaultdict(list)
    for row in readings.rows:
        by_track[row[2]].append(row)
    for track, rows in by_track.items():
        positions, times, _, values = zip(*rows, strict=True)
        column = Column(
            track.channel,
            pl.Series([None if isinstance(v, str) else v for v in values], dtype=pl.Float64),
            pl.Series([v if isinstance(v, str) else None for v in values], dtype=pl.String),
            unit=decoder.unit(track.channel),
            source=track.source,
        )
        yield Block(
            pl.Series(times), pl.Series(positions), [column], zone="UTC", device=track.device
        )


def _count(tally: Tally, cause: str, count: int, positions: list[int]) -> None:
    if cause not in tally and len(tally) >= _MOST_CAUSES:
        cause = "other causes"
    before, examples = tally.get(cause, (0, []))
    tally[cause] = (before + count, sorted([*examples, *positions[:_EXAMPLES]])[:_EXAMPLES])
