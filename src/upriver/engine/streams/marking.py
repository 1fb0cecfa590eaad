"""Marks the readings that their neighbours show to be no missing-value code, or an overflow.

The mark is stored in the reading's note, and the reading is stored again when the mark changes. So
a value never depends on the range that a query reads, and each commit keeps its own judgement.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from upriver.correct import missing_codes
from upriver.correct.missing_codes import DEFAULT_MISSING, HIGHEST_NEAR, REACH
from upriver.correct.repeats import merge_repeats
from upriver.decode.formats import FORMATS
from upriver.engine import levels
from upriver.model.bundles import Bundle
from upriver.model.notes import GREATER, Reason, ReasonKind, note_of, number_of
from upriver.model.readings import Repeats
from upriver.model.rows import Column, Rows, differing_span
from upriver.model.spans import BEGINNING, END, Span, union
from upriver.model.times import SECOND
from upriver.store import Store

OVERFLOW = 7999.0
_COUNTER = "RECORD"  # Campbell's own column, which is always of a wider type

_OVERFLOWED = Reason(ReasonKind.OVERFLOW)
_MARKS = (None, Reason(ReasonKind.MEASURED), _OVERFLOWED)


@dataclass
class CodesSeen:
    """The tracks to which a commit added a code, and those to which it added a reading near one."""

    with_codes: set[int] = field(default_factory=set)
    with_near: set[int] = field(default_factory=set)

    def look_at(self, bundle: Bundle) -> None:
        value = bundle.rows.value
        is_low, is_largest = value <= HIGHEST_NEAR, value == OVERFLOW
        if not (is_low.any() or is_largest.any()):
            return
        is_code = np.isin(value, DEFAULT_MISSING)
        for found, rows in ((self.with_codes, is_code), (self.with_near, is_low & ~is_code)):
            found.update(bundle.tracks[bundle.count_each(rows | is_largest) > 0].tolist())

    def add(self, other: "CodesSeen", tracks: dict[int, int]) -> None:
        """Adds what another store saw, given the ids that its tracks have here."""
        self.with_codes.update(tracks[track] for track in other.with_codes)
        self.with_near.update(tracks[track] for track in other.with_near)


def mark_codes(store: Store, commit: int, dirty: dict[int, list[Span]], seen: CodesSeen) -> None:
    """Brings the marks up to date around the ranges in `dirty`, and adds those that it changes."""
    store.coded_tracks.add(seen.with_codes, seen.with_near)
    tracks = [track for track in store.coded_tracks.with_both() if track in dirty]
    if tracks and store.history.format_of(commit) > 1:  # A repair replays older commits.
        for track in tracks:
            dirty[track] += mark_track(store, commit, track, dirty[track])


def mark_track(store: Store, commit: int, track: int, changed: list[Span]) -> list[Span]:
    """Judges a track's readings in and beside some ranges. Returns where it stored any again."""
    stored_again = []
    for span in union(_widened(store, track, span) for span in union(changed)):
        for window in list(levels.windows(store, [track], span)):
            rows = store.chunks.read("decoded", track, _widened(store, track, window))
            marked = _marked(store, track, rows).between(window)
            if differing := differing_span(rows.between(window), marked):
                store.chunks.withdraw("decoded", track, differing, commit)
                store.chunks.add("decoded", Bundle.of_one(track, marked.between(differing)), commit)
                stored_again.append(differing)
    return stored_again


def _marked(store: Store, track: int, deliveries: Rows) -> Rows:
    """Returns the deliveries with the marks that they should have."""
    is_judged = np.isin(deliveries.value, [*DEFAULT_MISSING, OVERFLOW])
    rows = np.flatnonzero(is_judged & (deliveries.repeats != Repeats.REPLACED))
    if not len(rows):
        return deliveries
    readings, judged = merge_repeats(deliveries), deliveries[rows]
    marks = _are_among(judged, readings[missing_codes.are_measured(readings.value)]).astype(np.int8)
    column = store.catalog.track(track).channel.rpartition(".")[2]  # without its table's name
    if column != _COUNTER and (judged.value == OVERFLOW).any():
        overflows = readings[missing_codes.are_overflows(readings.value, OVERFLOW)]
        streams = [n for n in np.unique(judged.stream).tolist() if _overflows(store, n)]
        marks[_are_among(judged, overflows) & np.isin(judged.stream, streams)] = _MARKS.index(
            _OVERFLOWED
        )
    pairs, places = np.unique(judged.note * len(_MARKS) + marks, return_inverse=True)
    numbers = [_with_mark(*divmod(pair, len(_MARKS))) for pair in pairs.tolist()]
    note = deliveries.note.copy()
    note[rows] = np.array(numbers)[places]
    return deliveries.replace(note=note)


def _are_among(rows: Rows, others: Rows) -> Column:
    """Tells which rows have the time and the value of one of the others."""
    found = np.zeros(len(rows), np.bool_)
    for value in np.unique(others.value):
        found |= (rows.value == value) & np.isin(rows.time, others.time[others.value == value])
    return found


@cache
def _with_mark(number: int, mark: int) -> int:
    note = note_of(number)
    if _OVERFLOWED in (*note.reasons, _MARKS[mark]):
        note = note.bounded(GREATER if _MARKS[mark] == _OVERFLOWED else None)
    reasons = [reason for reason in note.reasons if reason not in _MARKS]
    return number_of(note._replace(reasons=tuple(filter(None, [*reasons, _MARKS[mark]]))))


def _overflows(store: Store, stream: int) -> bool:
    """Tells whether a stream's format writes 7999 for any larger number."""
    decoding = store.catalog.decoding(stream)
    name = decoding.decoder.partition("/")[0] if decoding else ""
    return name in FORMATS and FORMATS[name].has_fp2


def _widened(store: Store, track: int, span: Span) -> Span:
    """Returns a range with at least `REACH` more rows on each side, where there are that many."""
    start, stop, width = BEGINNING, END, 16 * SECOND
    searches_back, searches_on = span.start > BEGINNING, not store.chunks.ends_by(track, span.stop)
    while searches_back or searches_on:
        wide = span.widen(width, width)
        if searches_back:
            times = store.chunks.times(track, Span(wide.start, span.start), None)
            start = int(times[-REACH]) if len(times) >= REACH else BEGINNING
            searches_back = len(times) < REACH and wide.start > BEGINNING
        if searches_on:
            times = store.chunks.times(track, Span(span.stop, wide.stop), None)
            stop = int(times[REACH - 1]) + 1 if len(times) >= REACH else END
            searches_on = len(times) < REACH and wide.stop < END
        width *= 64
    return Span(start, stop)
