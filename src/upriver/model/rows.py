"""Readings and values as NumPy columns.

A live tick handles a few rows of many tracks, where each Polars call would cost more than the
work. Frames are made only at the edge, for the user.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.model import notes
from upriver.model.readings import JSON_MARK, VALUES, Flag
from upriver.model.spans import END, Span

Column = NDArray[Any]

# Each column's type, and what it holds unless it is given.
COLUMNS: dict[str, tuple[type, Any]] = {
    "time": (np.int64, 0),
    "value": (np.float64, np.nan),  # NaN if the row is missing, or holds text
    "text": (object, None),
    "flag": (np.int8, Flag.NOT_EVALUATED.value),
    "note": (np.int32, notes.NO_NOTE),
    "record": (np.int64, 0),  # the one that completed the reading; 0 for a row that a rule made
    "position": (np.int64, 0),  # the line or row within the stream
    "stream": (np.int64, 0),
    "repeats": (np.int8, 0),
    "from_commit": (np.int64, 0),
    "to_commit": (np.int64, END),
}


@lru_cache(maxsize=256)
def _endless(name: str, value: Any) -> Column:
    return np.broadcast_to(np.array(value, COLUMNS[name][0]), 2**40)


def constant(name: str, value: Any, rows: int) -> Column:
    """Returns a column of one value. It takes no room, even after slices and joins."""
    return _endless(name, value)[:rows]


def is_constant(column: Column) -> bool:
    return column.strides == (0,) and len(column) > 0


def notes_in(note: Column) -> list[int]:
    """Returns the distinct numbers in a column of notes, in rising order."""
    if is_constant(note):
        return [int(note[0])]
    changes = np.append(note[:1], note[1:][note[1:] != note[:-1]])  # Most rows repeat the last.
    return [*np.flatnonzero(np.bincount(changes)).tolist()]


def _are_one_constant(columns: list[Column]) -> bool:
    first = columns[0]
    # Equal constants are nearly always views of one array, which is quicker to see.
    for column in columns:
        if column.strides != (0,) or not (column.base is first.base or column[0] == first[0]):
            return False
    return True


class Rows:
    """Columns of one length. Objects share them, so none is ever written to."""

    time: NDArray[np.int64]
    value: NDArray[np.float64]
    text: Column
    flag: NDArray[np.int8]
    note: NDArray[np.int32]
    record: NDArray[np.int64]
    position: NDArray[np.int64]
    stream: NDArray[np.int64]
    repeats: NDArray[np.int8]
    from_commit: NDArray[np.int64]
    to_commit: NDArray[np.int64]

    def __init__(self, columns: dict[str, Column]) -> None:
        self.__dict__ = columns

    @classmethod
    def of(cls, time: Column, **given: Any) -> "Rows":
        """Makes rows at some times.

        Each other column is an array, one value for all, or left out.
        """
        defaults = {name: default for name, (_, default) in COLUMNS.items()}
        return cls({"time": time}).replace(**defaults | given | {"time": time})

    @classmethod
    def concat(cls, parts: Sequence["Rows"]) -> "Rows":
        parts = [part for part in parts if len(part.time)]
        if len(parts) < 2:
            return parts[0] if parts else NO_ROWS
        rows, columns = sum(len(part.time) for part in parts), {}
        for name in COLUMNS:
            pieces = [part.__dict__[name] for part in parts]
            if _are_one_constant(pieces):
                columns[name] = constant(name, pieces[0][0], rows)
            else:
                columns[name] = np.concatenate(pieces)
        return cls(columns)

    @classmethod
    def merged(cls, parts: Sequence["Rows"]) -> "Rows":
        """Joins parts that are each in time order. Rows at one time keep the parts' order."""
        parts = [part for part in parts if len(part.time)]
        rows = cls.concat(parts)
        if all(first.time[-1] <= second.time[0] for first, second in pairwise(parts)):
            return rows
        return rows[rows.time.argsort(kind="stable")]

    @classmethod
    def placed(cls, parts: Iterable[tuple["Rows", Column]], rows: int) -> "Rows":
        """Makes rows from parts, each with the indices that its rows get.

        One part is held at a time.
        """
        columns: dict[str, Column] = {}
        for part, places in parts:
            for name, column in part.__dict__.items():
                whole = columns.setdefault(name, constant(name, column[0], rows))
                if not _are_one_constant([whole, column]):
                    columns[name] = whole.copy() if is_constant(whole) else whole
                    columns[name][places] = column
        return cls(columns)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Column) -> "Rows":
        if isinstance(rows, slice):
            return Rows({name: column[rows] for name, column in self.__dict__.items()})
        if rows.dtype == np.bool_:
            if rows.all():
                return self
            rows = rows.nonzero()[0]
        return Rows(
            {
                name: constant(name, column[0], len(rows))
                if is_constant(column)
                else column.take(rows)
                for name, column in self.__dict__.items()
            }
        )

    def replace(self, **given: Any) -> "Rows":
        columns = {
            name: new if isinstance(new, np.ndarray) else constant(name, new, len(self.time))
            for name, new in given.items()
        }
        return Rows(self.__dict__ | columns)

    @property
    def columns(self) -> dict[str, Column]:
        return self.__dict__

    @property
    def span(self) -> Span:
        """The range that the rows cover. They must be in time order, and not empty."""
        return Span(int(self.time[0]), int(self.time[-1]) + 1)

    @property
    def has_text(self) -> bool:
        texts = self.text[:1] if is_constant(self.text) else self.text
        return bool(np.not_equal(texts, _NONE).any())

    def in_time_order(self) -> "Rows":
        time = self.time
        return self if (time[1:] >= time[:-1]).all() else self[time.argsort(kind="stable")]

    def between(self, span: Span) -> "Rows":
        """Returns the rows in a range. They must be in time order."""
        first, last = self.time.searchsorted(span)
        return self if last - first == len(self.time) else self[first : max(first, last)]

    def only(self, spans: Sequence[Span]) -> "Rows":
        """Returns the rows inside some sorted, disjoint ranges."""
        if len(spans) == 1:
            return self.between(spans[0])
        edges = np.fromiter(chain.from_iterable(spans), np.int64)
        return self[edges.searchsorted(self.time, "right") % 2 == 1]

    def split(self, keys: Column) -> Iterator[tuple[int, "Rows"]]:
        """Yields each key with its rows, in the order that they had."""
        order = keys.argsort(kind="stable")
        rows, keys = self[order], keys[order]
        edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
        for first, last in pairwise(edges if len(keys) else ()):
            yield int(keys[first]), rows[first:last]

    def differs_from(self, other: "Rows", names: Sequence[str]) -> NDArray[np.bool_]:
        """Returns whether each row differs from its counterpart in the named columns."""
        differs = np.zeros(len(self), np.bool_)
        for name in names:
            ours, theirs = self.__dict__[name], other.__dict__[name]
            if is_constant(ours) and is_constant(theirs):
                ours, theirs = ours[:1], theirs[:1]
            unequal = ours != theirs
            if name == "value":
                unequal &= ~(np.isnan(ours) & np.isnan(theirs))
            elif name == "note" and unequal.any():
                unequal = _notes_differ(ours, theirs, unequal)
            differs |= unequal
        return differs

    def cells(self) -> list[float | str | None]:
        """Returns each row's number or text. JSON is given as its text."""
        cells: list[float | str | None] = self.value.tolist()
        others = np.flatnonzero(np.isnan(self.value))
        for row, text in zip(others.tolist(), self.text[others].tolist(), strict=True):
            cells[row] = text and text.removeprefix(JSON_MARK)
        return cells

    def notes_used(self) -> list[int]:
        return notes_in(self.note)

    def are_limits(self) -> Column:
        """Tells which numbers are limits, as in "<0.01", or were computed from one."""
        limits = [n for n in self.notes_used() if notes.note_of(n).qualifiers & notes.BOUNDS]
        return np.isin(self.note, limits) if limits else np.zeros(len(self), np.bool_)

    def have_reason(self, kind: notes.ReasonKind) -> Column:
        """Tells which rows have a reason of one kind."""
        found = [n for n in self.notes_used() if notes.note_of(n).has(kind)]
        return np.isin(self.note, found) if found else np.zeros(len(self), np.bool_)

    def would_mislead(self) -> Column:
        """Tells which values would pass for measurements without their flags and qualifiers."""
        is_filled = self.have_reason(notes.ReasonKind.FILL)
        misleads: Column = (self.flag == Flag.FAIL.value) | self.are_limits() | is_filled
        return misleads

    def are_measurements(self) -> Column:
        """Tells which rows have a number or a text that would not mislead."""
        has_value = np.isfinite(self.value)
        if self.has_text:
            has_value |= np.not_equal(self.text, np.array(None))
        return np.asarray(has_value & ~self.would_mislead())

    def to_frame(self, *, with_notes: bool = True) -> pl.DataFrame:
        """Returns the columns of `VALUES`. Those that spell out the notes take longest to make."""
        if self.has_text:
            text = pl.Series("text", self.text.tolist(), pl.String)
        else:
            text = _NO_TEXT.new_from_index(0, len(self))
        return pl.DataFrame(
            [
                pl.Series("time", np.ascontiguousarray(self.time)),
                pl.Series("value", np.ascontiguousarray(self.value), nan_to_null=True),
                text,
                pl.Series("flag", np.ascontiguousarray(self.flag)),
                *(self._note_columns() if with_notes else ()),
            ]
        )

    def _note_columns(self) -> Iterable[pl.Series]:
        legend = _legend(used := tuple(self.notes_used()))
        if len(used) > 1:
            return legend[pl.Series(np.searchsorted(used, self.note).astype(np.uint32))]
        return [column.new_from_index(0, len(self)) for column in legend] if used else legend


def _notes_differ(ours: Column, theirs: Column, unequal: Column) -> Column:
    """Returns where notes differ. One that 0.1.0 stored as text equals any that reads the same."""
    used = {number: notes.note_of(number) for number in notes_in(ours) + notes_in(theirs)}
    text_only = [number for number, note in used.items() if note.has(notes.ReasonKind.TEXT)]
    if not text_only:
        return unequal
    first_with_text: dict[object, int] = {}
    text = np.zeros(max(used) + 1, np.int32)
    text[list(used)] = [first_with_text.setdefault(used[n].as_text(), n) for n in used]
    by_text = np.isin(ours, text_only) | np.isin(theirs, text_only)
    return np.where(by_text, text.take(ours) != text.take(theirs), unequal)


@lru_cache(maxsize=64)
def _legend(used: tuple[int, ...]) -> pl.DataFrame:
    return pl.DataFrame([notes.note_of(n).as_text() for n in used], _NOTE_COLUMNS, orient="row")


_NONE = np.array(None)
_NO_TEXT = pl.Series("text", [None], pl.String)
_NOTE_COLUMNS = pl.Schema(
    {name: VALUES[name] for name in ("reason", "code", "tests", "qualifiers", "grade")}
)

NO_ROWS = Rows.of(np.empty(0, np.int64))

# What makes two rows the same, whatever their history.
CONTENT = ("time", "value", "text", "flag", "note", "record", "position")


def differing_span(old: Rows, new: Rows, compared: Sequence[str] = CONTENT) -> Span | None:
    """Returns the shortest range outside which two sets of rows, in time order, are the same."""
    shared = min(len(old), len(new))
    same_start = same_end = 0
    if shared:
        same_start = _leading(~old[:shared].differs_from(new[:shared], compared))
    if left := shared - same_start:
        same_end = _leading(~old[-left:].differs_from(new[-left:], compared)[::-1])
    changed = [rows[same_start : len(rows) - same_end] for rows in (old, new)]
    spans = [rows.span for rows in changed if len(rows)]
    return spans[0].hull(spans[-1]) if spans else None


def _leading(alike: Column) -> int:
    return len(alike) if alike.all() else int(alike.argmin())
