"""Puts what a decoder hands back into the store: dated in UTC, renamed, and track by track."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import repeat

import numpy as np

from upriver.decode.decoder import Block, Decoder, Readings
from upriver.decode.placing import Placer
from upriver.decode.qualifiers import qualified
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.streams.marking import CodesSeen
from upriver.model.bundles import Bundle
from upriver.model.errors import InputError
from upriver.model.headings import ColumnHeading
from upriver.model.notes import number_of
from upriver.model.readings import WITHDRAWN, Track
from upriver.model.records import Stream
from upriver.model.rows import Column, Rows
from upriver.model.spans import ALWAYS, END, Span, without
from upriver.model.table_rows import MOST_COLUMNS
from upriver.store import Store
from upriver.store.headings import About

RecordOf = Callable[[Column], int | Column]
"""From positions to the record, or the records, that hold them."""

Part = tuple[Bundle, list[Track], list[About]]  # The bundle's tracks are indices into the lists.

_FEW_ROWS = 256
_shared_span = lru_cache(256)(Span)  # A tick's tracks mostly have the same.


@dataclass
class Decoded:
    """What one commit's decoding did."""

    dirty: dict[int, list[Span]] = field(default_factory=lambda: defaultdict(list))
    readings: dict[int, int] = field(default_factory=lambda: defaultdict(int))  # by stream
    # Each stream's first and last record.
    records: dict[int, tuple[int, int]] = field(default_factory=dict)
    codes: CodesSeen = field(default_factory=CodesSeen)
    withdrawn_from: set[int] = field(default_factory=set)  # tracks
    restated: set[str] = field(default_factory=set)  # the devices that have new headings


class Intake:
    """Stores one stream's readings in one commit."""

    def __init__(
        self, store: Store, rulebook: Rulebook, stream: Stream, commit: int, done: Decoded
    ) -> None:
        self._store, self._rulebook, self._stream = store, rulebook, stream
        self.true_arrival = rulebook.true_arrival
        self._commit, self._done = commit, done
        self.rules = rulebook.for_stream(stream)
        self.written: Span | None = None
        self.has_stored = False  # whether it has added or withdrawn anything
        self._channels: defaultdict[str, set[str]] = defaultdict(set)
        self._is_afresh = False

    def add(
        self, output: Block | Readings, record_of: RecordOf, decoder: Decoder, placer: Placer
    ) -> list[Bundle]:
        """Stores a decoder's output, and returns the rows as they were stored."""
        stream, repeats = self._stream, decoder.repeats
        if isinstance(output, Block):
            parts = self._from_block(output, placer)
            parts = _together([*parts]) if len(output.written) <= _FEW_ROWS else parts
            repeats = repeats if output.repeats is None else output.repeats
        else:
            parts = self._from_readings(output, decoder, placer)
        added = []
        for bundle, tracks, about in parts:
            records = record_of(bundle.rows.position)
            bundle = bundle.replace(record=records, stream=stream.id, repeats=repeats.value)
            if self.rules.excluded:
                bundle = bundle.where(~np.isin(bundle.rows.record, list(self.rules.excluded)))
            added += [self._keep(*p) for p in self._renamed(bundle, tracks, about) if len(p[0])]
        return added

    def _keep(self, bundle: Bundle, tracks: list[Track], about: list[About]) -> Bundle:
        stream, commit, indices = self._stream.id, self._commit, bundle.tracks.tolist()
        used = [tracks[index] for index in indices]
        self._count_channels(used)
        self.has_stored = True
        numbers = self._store.catalog.track_ids(used)
        said = [about[index] for index in indices]
        if said != [*map(self._headings.get, numbers)]:
            for index, number, heading in zip(indices, numbers, said, strict=True):
                if self._headings.get(number) != heading:
                    self._add_heading(number, heading, bundle.of_track(index))
        starts, stops, dirty = bundle.starts.tolist(), bundle.stops.tolist(), self._done.dirty
        for number, span in zip(numbers, map(_shared_span, starts, stops), strict=True):
            dirty[number].append(span)
        positions, units, serials, _, _ = zip(*said, strict=True)
        self._store.catalog.add_extents(
            zip(repeat(stream), numbers, starts, stops, positions, units, serials, repeat(commit))
        )
        self._done.readings[stream] += len(bundle)
        bundle = bundle.renumbered(np.array(numbers))
        self._done.codes.look_at(bundle)
        self._add_rows(bundle)
        return bundle

    def _add_rows(self, bundle: Bundle) -> None:
        self._store.chunks.add("decoded", bundle, self._commit)

    @cached_property
    def _headings(self) -> dict[int, About]:
        """The stream's last heading for each track."""
        return self._store.headings.latest(self._stream.id, is_live=bool(self._stream.format))

    def _add_heading(self, track: int, about: About, rows: Rows) -> None:
        first = rows.position.argmin()
        record, line, time = (int(of[first]) for of in (rows.record, rows.position, rows.time))
        heading = ColumnHeading(self._stream.id, track, record, line, time, *about)
        self._store.headings.add(heading, self._commit)
        self._headings[track] = about
        self._done.restated.add(self._store.catalog.track(track).device)

    def _count_channels(self, tracks: list[Track]) -> None:
        """Raises if a file gives a device so many channels that it would swamp the store."""
        if self._stream.format:
            return
        is_counted = self._channels or self._is_afresh
        earlier = [] if is_counted else self._store.catalog.series_fed_by(self._stream.id)
        for device, channel in (*earlier, *(track[:2] for track in tracks)):
            (known := self._channels[device]).add(channel)
            if len(known) > MOST_COLUMNS:
                raise InputError(
                    f"it gives {device} more than the limit of {MOST_COLUMNS:,} channels"
                )

    def withdraw(self, track: int, span: Span, position: int) -> None:
        """Withdraws the stream's readings of a track, from a position on."""
        self._store.chunks.withdraw(
            "decoded", track, span, self._commit, stream=self._stream.id, position=position
        )
        headings = self._store.headings
        if position and headings.withdraw(self._stream.id, self._commit, track, position):
            vars(self).pop("_headings", None)
        self._done.dirty[track].append(span)
        self._done.withdrawn_from.add(track)
        self.has_stored = True

    def withdraw_all(self) -> None:
        for row in self._store.catalog.extents_from(self._stream.id):
            self.withdraw(row.track, row.span, 0)
        self._store.catalog.drop_extents(self._stream.id)
        self._store.headings.withdraw(self._stream.id, self._commit)
        vars(self).pop("_headings", None)
        self._done.readings[self._stream.id] = 0
        self._forget()

    def _forget(self) -> None:
        self._channels.clear()
        self.written, self._is_afresh = None, True

    def _from_block(self, block: Block, placer: Placer) -> Iterator[Part]:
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
            rows = rows if block.withdraws else qualified(rows, column.words)
            rows = rows if column.present is None else rows[column.present.to_numpy()]
            rows = rows[rows.time != END] if placer.unplaced else rows
            tracks = self._named([Track(block.device or "", column.channel, column.source)])
            about = (column.position, column.unit or "", column.serial, column.traits, False)
            yield Bundle.of_one(0, rows), tracks, [about]

    def _from_readings(
        self, readings: Readings, decoder: Decoder, placer: Placer
    ) -> Iterator[Part]:
        if not readings.rows:
            return
        given = readings.columns()
        self._note_written(given.time)
        time = placer.place_utc(given.time, given.position)
        rows = Rows.of(time, position=given.position, value=given.value, text=given.text)
        if given.flag is not None:
            rows = rows.replace(flag=given.flag, note=given.note)
        elif readings.flags is not None and readings.notes is not None:
            notes = np.array([*map(number_of, readings.notes)], np.int32)
            rows = rows.replace(flag=np.array(readings.flags, np.int8), note=notes)
        if readings.units:
            units = [readings.units[track] for track in given.tracks]
        else:
            of_channel = cache(decoder.unit)
            units = [of_channel(track.channel) for track in given.tracks]
        traits, is_relayed = readings.traits or {}, readings.units is not None
        about = [
            (0, unit or "", None, traits.get(track) if traits else None, is_relayed)
            for track, unit in zip(given.tracks, units, strict=True)
        ]
        yield Bundle.of(rows, given.track), self._named(given.tracks), [*about]

    def _named(self, tracks: list[Track]) -> list[Track]:
        return [_in_stream(track, self._stream.device, self._stream.label) for track in tracks]

    def _note_written(self, written: Column) -> None:
        seen = Span(int(written.min()), int(written.max()) + 1)
        self.written = seen.hull(self.written or seen)

    def _renamed(self, bundle: Bundle, tracks: list[Track], about: list[About]) -> Iterator[Part]:
        if not any(map(self._rulebook.renames, {track.device for track in tracks})):
            yield bundle, tracks, about
            return
        for index, rows in bundle:
            for channel, part in self._by_name(track := tracks[index], rows):
                yield Bundle.of_one(0, part), [track._replace(channel=channel)], [about[index]]

    def _by_name(self, track: Track, rows: Rows) -> list[tuple[str, Rows]]:
        """Splits rows by their channel's name after renames.

        Rows move only once for any one period, so that two sensors can change places.
        """
        parts = [(track.channel, rows, ALWAYS)]
        for span, old, new in self._rulebook.renames(track.device):
            for index, (name, part, moved_for) in enumerate(list(parts)):
                if name == old and (span == ALWAYS or span != moved_for):
                    parts[index] = (name, part.only(without([ALWAYS], [span])), moved_for)
                    parts.append((new, part.between(span), span))
        return [(name, part) for name, part, _ in parts]


class TrialIntake(Intake):
    """An intake that stores and withdraws nothing, to find out whether a stream can be read."""

    def __init__(self, store: Store, rulebook: Rulebook, stream: Stream) -> None:
        super().__init__(store, rulebook, stream, 0, Decoded())
        self.placed: Span | None = None  # of the readings, in UTC

    def _keep(self, bundle: Bundle, tracks: list[Track], about: list[About]) -> Bundle:
        self._count_channels([tracks[index] for index in bundle.tracks.tolist()])
        span = Span(int(bundle.starts.min()), int(bundle.stops.max()))
        self.placed = span.hull(self.placed or span)
        return bundle

    def withdraw(self, track: int, span: Span, position: int) -> None:
        pass

    def withdraw_all(self) -> None:
        self._forget()


def _together(columns: list[Part]) -> Iterator[Part]:
    """Joins a short block's columns, since storing each costs more than its rows do."""
    tracks = [track for _, [track], _ in columns]
    if len(columns) < 2 or len(set(tracks)) < len(tracks):
        return iter(columns)
    rows = Rows.concat([bundle.rows for bundle, _, _ in columns])
    counts = np.array([len(bundle) for bundle, _, _ in columns])
    bundle = Bundle(rows, np.flatnonzero(counts), np.append(0, counts[counts > 0].cumsum()))
    return iter([(bundle, tracks, [said for _, _, [said] in columns])])


@lru_cache(2**14)
def _in_stream(track: Track, device: str, label: str | None) -> Track:
    """Returns a track with the stream's device, and its collector's name in the source."""
    source = ".".join(filter(None, (label, track.source)))
    return Track(track.device or device, track.channel, source)
