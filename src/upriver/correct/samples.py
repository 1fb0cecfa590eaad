"""One track's rows while the rules work on them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upriver.correct.repeats import merge_repeats
from upriver.model.notes import (
    BOUNDS,
    Grade,
    Note,
    Reason,
    ReasonKind,
    combined,
    note_of,
    number_of,
    worst_grade,
)
from upriver.model.readings import RANK, Flag, Repeats
from upriver.model.rows import Rows, is_constant
from upriver.model.source_words import is_doubting
from upriver.model.spans import Span, instant

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Flags = NDArray[np.int8]
Notes = NDArray[np.int32]
Booleans = NDArray[np.bool_]
Indices = NDArray[np.intp]
Selection = slice | Indices

MISSING = Reason(ReasonKind.MISSING, "missing")


def worst(first: Flags, second: Flags) -> Flags:
    """Returns the worse flag of each pair."""
    return np.where(RANK[second] > RANK[first], second, first)


class DraftNote(NamedTuple):
    """A row's note while the rules add to it. Few differ, so rows share them by number."""

    reasons: tuple[Reason, ...] = ()
    tests: tuple[tuple[str, int], ...] = ()
    code: str | None = None
    code_rule: int = 0  # the rule that gave the code; 0 if it came from the source or an input
    qualifiers: frozenset[str] = frozenset()
    grade: Grade | None = None

    def because(self, reason: Reason) -> "DraftNote":
        return self if reason in self.reasons else self._replace(reasons=(*self.reasons, reason))

    def coded(self, code: str, rule: int) -> "DraftNote":
        """Returns the note with one more qualifier. The latest rule gives the code."""
        note = self.bounded(code) if code in BOUNDS else self
        note = note._replace(qualifiers=note.qualifiers | {code})
        return note._replace(code=code, code_rule=rule) if rule >= self.code_rule else note

    def qualified(self, word: str) -> "DraftNote":
        """Returns the note with one more qualifier, which leaves the site's own code as it is."""
        return self._replace(qualifiers=self.qualifiers | {word})

    def inheriting(self, inherited: Note) -> "DraftNote":
        """Returns the note with what its inputs pass on. A code of its own stays the code."""
        both = combined([inherited, Note(code=self.code, qualifiers=self.qualifiers)])
        reasons = tuple(dict.fromkeys([*self.reasons, *inherited.reasons]))
        note = self._replace(reasons=reasons, code=both.code, qualifiers=both.qualifiers)
        return note.graded(inherited.grade)

    def graded(self, grade: Grade | None) -> "DraftNote":
        """Returns the note with this grade, unless its own is worse."""
        return self._replace(grade=worst_grade([self.grade, grade]))

    def bounded(self, bound: str | None) -> "DraftNote":
        """Returns the note with this one of `BOUNDS`, or none, in place of its own."""
        note = Note(code=self.code, qualifiers=self.qualifiers).bounded(bound)
        return self._replace(code=note.code, qualifiers=note.qualifiers)

    def after_edit(self) -> "DraftNote":
        """Returns what still holds once a person has replaced the number, such as ICE."""
        kept = (word for word in self.qualifiers - BOUNDS if not is_doubting(word))
        return DraftNote(qualifiers=frozenset(kept))

    def tested(self, name: str, flag: int) -> "DraftNote":
        """Returns the note with a check's result.

        Of two results under one name, the worse stays.
        """
        tests = dict(self.tests)
        tests[name] = max(flag, tests.get(name, flag), key=RANK.__getitem__)
        return self._replace(tests=tuple(tests.items()))


@dataclass
class Samples:
    """A track's rows as columns that steps may write to. They are in time order; NaN is missing."""

    time: Times
    value: Floats
    flag: Flags
    note: NDArray[np.int32]
    blanked: Booleans  # set to null by a rule, so no longer part of a conflict
    held: Booleans  # cut to zero, and to stay zero through drift and calibration
    judged: Booleans  # flagged by a person, or of a format whose repeats are no conflict
    reading: NDArray[np.int64] | None  # the row of `readings` or -1, once an edit has moved rows
    text: NDArray[Any] | None
    readings: Rows
    deliveries: Rows
    notes: list[DraftNote]
    as_format_1: bool = False  # whether steps do as release 0.1.0 did, for the commits that it made
    edited_by: NDArray[np.int64] | None = None  # the rule that set each value, or 0

    @classmethod
    def of(cls, deliveries: Rows, *, as_format_1: bool = False) -> "Samples":
        readings = merge_repeats(deliveries)
        rows = len(readings)
        # Few readings have notes: only those whose source qualified them.
        note: NDArray[Any]
        if is_constant(readings.note) or not rows:
            used, note = readings.note[:1], np.zeros(rows, np.int32)
        else:
            used, note = np.unique(readings.note, return_inverse=True)
        return cls(
            readings.time,
            readings.value.copy(),
            readings.flag.copy(),
            note.astype(np.int32, copy=False),
            blanked=np.zeros(rows, np.bool_),
            held=np.zeros(rows, np.bool_),
            judged=readings.repeats != Repeats.CONFLICT.value,
            reading=None,
            text=readings.text.copy() if readings.has_text else None,
            readings=readings,
            deliveries=deliveries,
            notes=[*map(_draft_of, used.tolist())],
            as_format_1=as_format_1,
        )

    def rows_in(self, span: Span) -> slice:
        first, last = self.time.searchsorted(span)
        return slice(int(first), int(last))

    def is_null(self) -> Booleans:
        no_number = np.isnan(self.value)
        return no_number if self.text is None else no_number & np.equal(self.text, np.array(None))

    def have_reason(self, kind: ReasonKind) -> Booleans:
        """Tells which rows have a reason of one kind."""
        found = [any(reason.kind is kind for reason in note.reasons) for note in self.notes]
        return np.array(found, np.bool_)[self.note]

    def notes_of(self, rows: Indices) -> Notes:
        """Returns some rows' notes as they now stand, by the numbers that `Rows` give them."""
        return np.array([*map(_number_of, self.notes)], np.int32)[self.note[rows]]

    def annotate(
        self,
        rows: Selection,
        change: Callable[[DraftNote], DraftNote],
        except_for: Indices | None = None,
    ) -> None:
        """Changes the notes of some rows, other than those in `except_for`."""
        if isinstance(rows, slice) and rows == slice(0, len(self.note)):
            # Rewriting the few notes is far cheaper than renumbering every row.
            known = len(self.notes)
            if except_for is not None:
                self.annotate(except_for, lambda note: note)
            self.notes[:known] = map(change, self.notes[:known])
            return
        kept = None if except_for is None else self.note[except_for]
        if not len(current := self.note[rows]):
            return
        renumbered = np.zeros(len(self.notes), np.int32)
        for number in np.flatnonzero(np.bincount(current)):
            renumbered[number] = len(self.notes)
            self.notes.append(change(self.notes[number]))
        self.note[rows] = renumbered[current]
        if kept is not None:
            self.note[except_for] = kept

    def add_reason(self, rows: Selection, words: str, kind: ReasonKind = ReasonKind.RULE) -> None:
        reason = Reason(kind, words)
        self.annotate(rows, lambda note: note.because(reason))

    def doubt(self, rows: Indices, reason: str, kind: ReasonKind = ReasonKind.RULE) -> None:
        """Makes some rows suspect, unless they have failed, and says why."""
        self.flag[rows] = worst(self.flag[rows], np.full(len(rows), Flag.SUSPECT, np.int8))
        self.add_reason(rows, reason, kind)

    def blank(self, rows: Selection, reason: str, kind: ReasonKind = ReasonKind.RULE) -> None:
        """Takes the rows' values away, and says why."""
        self.value[rows] = np.nan
        if self.text is not None:
            self.text[rows] = None
        self.blanked[rows] = True
        self.held[rows] = False
        self.add_reason(rows, reason, kind)

    def assign(self, rows: Indices, results: Floats) -> None:
        """Sets some rows' values. A row whose number becomes undefined is blanked, and says so."""
        undefined = rows[~np.isfinite(results)]
        lost = undefined[~np.isnan(self.value[undefined])]
        self.value[rows] = results
        self.value[undefined] = np.nan
        self.blank(lost, "out of domain", ReasonKind.OUT_OF_DOMAIN)

    def delivered_by(self, records: list[int]) -> Booleans:
        """Returns whether each row came in these records and in no other."""
        others = self.deliveries[~np.isin(self.deliveries.record, records)]
        vouched = np.isin(self.readings.time, others.time)
        # Where one time has several readings, the value says which.
        repeated = self.readings.time[1:][np.diff(self.readings.time) == 0]
        for row in np.flatnonzero(vouched & np.isin(self.readings.time, repeated)).tolist():
            rivals = others.between(instant(int(self.readings.time[row])))
            reading = self.readings[np.full(len(rivals), row)]
            vouched[row] = not reading.differs_from(rivals, ("value", "text")).all()
        return np.append(~vouched, False)[self._origins()]

    def read_from(self, record: int, line: int) -> Booleans:
        """Returns whether each row is a reading of this line, even if other lines repeat it."""
        deliveries, found = self.deliveries, np.zeros(len(self.readings) + 1, np.bool_)
        own = deliveries[(deliveries.record == record) & (deliveries.position == line)]
        for index, time in enumerate(own.time.tolist()):
            rows = np.arange(*self.readings.time.searchsorted(instant(time)))
            given = own[np.full(len(rows), index)]
            found[rows] |= ~self.readings[rows].differs_from(given, ("value", "text"))
        return found[self._origins()]

    def reset(self, times: Times, rule: int) -> Indices:
        """Replaces whatever is at each time with one empty row, and returns those rows' indices."""
        self.reading = self._origins()
        if self.edited_by is None:
            self.edited_by = np.zeros(len(self.time), np.int64)
        first = self.time.searchsorted(times)
        was_there = self.time.searchsorted(times, "right") > first
        origins = np.where(was_there, np.append(self.reading, -1)[first], -1)
        fresh = {"time": times, "value": np.nan, "flag": Flag.NOT_EVALUATED, "reading": origins}
        blank = len(self.notes)
        self.notes.append(DraftNote())
        fresh |= {"note": np.where(was_there, np.append(self.note, blank)[first], blank)}
        fresh |= {"text": None, "edited_by": 0 if self.as_format_1 else rule}
        kept = np.flatnonzero(~np.isin(self.time, times))
        order = np.concatenate([self.time[kept], times]).argsort(kind="stable")
        for name, column in self._columns().items():
            new = np.full(len(times), fresh.get(name, 0), column.dtype)
            setattr(self, name, np.concatenate([column[kept], new])[order])
        rows = order.argsort()[len(kept) :]
        self.annotate(rows, DraftNote.after_edit)
        return rows

    def to_rows(self) -> Rows:
        """Returns the finished rows. They share the columns' memory, so no step may follow."""
        null = np.flatnonzero(self.is_null())
        self.annotate(null, _of_null)
        self.flag[null] = Flag.MISSING
        self.value += 0.0  # turns -0 into 0
        origins = self.readings
        if self.reading is not None:
            origins = Rows.concat([origins, Rows.of(np.zeros(1, np.int64))])[self.reading]
        notes = map(_with_one_code, self.notes) if self.as_format_1 else self.notes
        numbers = np.array([*map(_number_of, notes)], np.int32)
        return origins.replace(
            time=self.time,
            value=self.value,
            text=self.text,
            flag=self.flag,
            note=numbers.take(self.note),
        )

    def _origins(self) -> NDArray[np.int64]:
        return np.arange(len(self.time)) if self.reading is None else self.reading

    def _columns(self) -> dict[str, NDArray[Any]]:
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in named.items() if isinstance(column, np.ndarray)}


def _of_null(note: DraftNote) -> DraftNote:
    """Returns the note of a row without a value: it has a reason, and nothing to grade."""
    return note._replace(reasons=note.reasons or (MISSING,), grade=None)


def _with_one_code(note: DraftNote) -> DraftNote:
    return note._replace(qualifiers=frozenset([note.code] if note.code else []))


@lru_cache(maxsize=4096)
def _number_of(note: DraftNote) -> int:
    tests = json.dumps(dict(note.tests)) if note.tests else None
    return number_of(Note(note.reasons, note.code, tests, note.qualifiers, note.grade))


@lru_cache(maxsize=4096)
def _draft_of(number: int) -> DraftNote:
    note = note_of(number)
    tests = tuple(json.loads(note.tests or "{}").items())
    return DraftNote(note.reasons, tests, note.code, qualifiers=note.qualifiers, grade=note.grade)
