"""Finds the qualifiers and grades in a range, without reading the rows that cannot have any."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from upriver.engine.levels import DerivedRange, derived_ranges, splices
from upriver.engine.snapshot import Snapshot
from upriver.engine.summaries.cache import Recipe, Summaries
from upriver.engine.summaries.reader import TrackReader
from upriver.engine.summaries.tables import Table
from upriver.model.notes import NO_NOTE, Note, note_of, number_of
from upriver.model.readings import Flag, Level
from upriver.model.rows import notes_in
from upriver.model.spans import Span, within, without
from upriver.model.times import DAY
from upriver.store.rows.splices import Splice


def qualified_notes(
    snapshot: Snapshot, track: int, level: Level, span: Span
) -> Iterator[tuple[Note, bool]]:
    """Yields the notes with qualifiers or a grade, each with whether a usable value has it.

    There are none as of a commit in format 1, whose answers had only the site's latest code.
    """
    if snapshot.format == 1:
        return
    for placement in snapshot.placements(track) if level == "decoded" else ():
        instrument = snapshot.tracks(placement.instrument.device)[placement.instrument]
        for part in within(placement.spans, span):
            yield from qualified_notes(snapshot, instrument, "corrected", part)
    on_usable = set[int]()
    for splice in splices(snapshot._store, _derived_ranges(snapshot, track, level, span)):
        for part, numbers in _stored_notes(splice, level):
            if not any(note_of(number).passes_on for number in set(numbers) - on_usable):
                continue
            scans = (snapshot.scan(track, level, each) for each in within(splice.spans, part))
            for rows in chain.from_iterable(scans):
                new = set(rows.notes_used()) - on_usable
                on_usable.update(notes_in(rows.note[rows.flag < Flag.FAIL]))
                yield from ((note_of(n), n in on_usable) for n in new if note_of(n).passes_on)


def _derived_ranges(snapshot: Snapshot, track: int, level: Level, span: Span) -> list[DerivedRange]:
    if level == "decoded":
        return [DerivedRange(track, span, snapshot.as_of)]
    return derived_ranges(snapshot._store, track, span, snapshot.as_of)


def _stored_notes(splice: Splice, level: Level) -> Iterator[tuple[Span, Sequence[int]]]:
    cover = splice.cover() if level == "corrected" else []
    if cover:
        yield from splice.only(cover).notes("corrected")
    yield from splice.only(without(splice.spans, cover)).notes("decoded")


def remembered_notes(reader: TrackReader, span: Span) -> Iterator[Table]:
    """Yields `qualified_notes` as tables, without looking again at chunks that have not changed."""
    return Summaries(reader).read(_QualifiedNotes(), span)


def notes_table(snapshot: Snapshot, track: int, level: Level, span: Span) -> Table:
    """Returns an entry for each of a range's `qualified_notes`, after one without a note."""
    found = qualified_notes(snapshot, track, level, span)
    pairs = [(NO_NOTE, False), *{(number_of(note), usable) for note, usable in found}]
    return {
        "time": np.full(len(pairs), span.start),
        "rows": np.zeros(len(pairs), np.int64),
        "note": np.array([number for number, _ in pairs], np.int32),
        "is_usable": np.array([usable for _, usable in pairs]),
    }


def notes_of(table: Table) -> Iterator[tuple[Note, bool]]:
    """Turns such a table back into notes."""
    found = set(zip(table["note"].tolist(), table["is_usable"].tolist(), strict=True))
    return ((note_of(number), is_usable) for number, is_usable in found if number)


@dataclass(frozen=True)
class _QualifiedNotes(Recipe):
    """Entries for each cell's `qualified_notes`, after one without a note that has its rows."""

    @property
    def cell(self) -> int:
        return 128 * DAY

    def summarise(self, summaries: Summaries, span: Span, rows: int | None) -> Iterator[Table]:
        reader = summaries.reader
        span = span.clip(reader.contents.span)
        for start in range(self.outward(span).start, span.stop, self.cell):
            part = span.clip(Span(start, start + self.cell))
            table = notes_table(reader.snapshot, reader.track, reader.level, part)
            # The last cell is not worth saving again each time that it grows.
            is_whole = start + self.cell <= span.stop
            table["rows"][0] = reader.contents.rows_in(part).sum() * is_whole
            yield table
