"""One track's rows while the rules work on them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.model.readings import VALUES, Flag
from upriver.model.spans import Span

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Flags = NDArray[np.int8]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Rows = slice | Indices

# QARTOD's aggregate is the highest in the order 9 < 2 < 1 < 3 < 4, not the numeric maximum.
_RANK = np.array([0, 2, 1, 3, 4, 0, 0, 0, 0, 0], np.int8)


def worst(first: Flags, second: Flags) -> Flags:
    return np.where(_RANK[second] > _RANK[first], second, first)


class Note(NamedTuple):
    """What the rules have to say about a row. Few differ, so rows share them by number."""

    reasons: tuple[str, ...] = ()
    tests: tuple[tuple[str, int], ...] = ()
    code: str | None = None
    code_rule: int = 0

    def because(self, reason: str) -> "Note":
        return self if reason in self.reasons else self._replace(reasons=(*self.reasons, reason))

    def tested(self, name: str, flag: int) -> "Note":
        tests = dict(self.tests)
        tests[name] = max(flag, tests.get(name, flag), key=_RANK.__getitem__)
        return self._replace(tests=tuple(tests.items()))


@dataclass
class Samples:
    """Equal-length columns in time order. NaN is a missing number."""

    time: Times
    value: Floats
    flag: Flags
    note: NDArray[np.uint32]
    blanked: Mask  # set to null by a rule, so no longer part of a conflict
    held: Mask  # cut to zero, and to stay zero through drift and calibration
    judged: Mask  # flagged by a person
    reading: NDArray[np.int64] | None  # the row of `readings` or -1, once an edit has moved rows
    text: NDArray[Any] | None
    readings: pl.DataFrame
    deliveries: pl.DataFrame
    notes: list[Note]

    @classmethod
    def of(cls, deliveries: pl.DataFrame) -> "Samples":
        readings = merge_repeats(deliveries)
        rows, text = readings.height, readings["text"]
        return cls(
            readings["time"].to_numpy(),
            readings["value"].to_numpy(writable=True),
            np.full(rows, Flag.NOT_EVALUATED, np.int8),
            np.zeros(rows, np.uint32),
            blanked=np.zeros(rows, np.bool_),
            held=np.zeros(rows, np.bool_),
            judged=np.zeros(rows, np.bool_),
            reading=None,
            text=np.array(text.to_list(), object) if text.null_count() < rows else None,
            readings=readings,
            deliveries=deliveries,
            notes=[Note()],
        )

    def rows_in(self, span: Span) -> slice:
        first, last = self.time.searchsorted(span)
        return slice(int(first), int(last))

    def is_null(self) -> Mask:
        no_number = np.isnan(self.value)
        return no_number if self.text is None else no_number & np.equal(self.text, np.array(None))

    def annotate(
        self, rows: Rows, change: Callable[[Note], Note], except_for: Indices | None = None
    ) -> None:
        if isinstance(rows, slice) and rows == slice(0, len(self.note)):
            # Rewriting the few notes is far cheaper than renumbering every row.
            known = len(self.notes)
            if except_for is not None:
                self.annotate(except_for, lambda note: note)
            self.notes[:known] = map(change, self.notes[:known])
            return
        kept = None if except_for is None else self.note[except_for]
        current = self.note[rows]
        renumbered = np.zeros(len(self.notes), np.uint32)
        for number in np.flatnonzero(np.bincount(current)):
            renumbered[number] = len(self.notes)
            self.notes.append(change(self.notes[number]))
        self.note[rows] = renumbered[current]
        if kept is not None:
            self.note[except_for] = kept

    def blank(self, rows: Rows, reason: str) -> None:
        self.value[rows] = np.nan
        if self.text is not None:
            self.text[rows] = None
        self.blanked[rows] = True
        self.held[rows] = False
        self.annotate(rows, lambda note: note.because(reason))

    def assign(self, rows: Indices, results: Floats) -> None:
        """Where a number goes in and none comes out, the row says so."""
        undefined = ~np.isfinite(results)
        lost = rows[undefined & ~np.isnan(self.value[rows])]
        self.value[rows] = np.where(undefined, np.nan, results)
        self.blank(lost, "out of domain")

    def delivered_by(self, records: list[int]) -> Mask:
        """Whether each row came in one of the records, even if another delivered it first."""
        theirs = self.deliveries.filter(pl.col("record").is_in(records))
        numbered = self.readings.with_row_index()
        found = numbered.join(theirs, on=["time", "value", "text"], how="semi", nulls_equal=True)
        return np.isin(self._origins(), found["index"].to_numpy())

    def reset(self, time: int) -> int:
        """Leaves one fresh, empty row at a time, whatever was there, and returns its index."""
        rows = self.rows_in(Span(time, time + 1))
        self.reading = self._origins()
        origin = self.reading[rows.start] if rows.stop > rows.start else -1
        fresh = {"time": time, "value": np.nan, "flag": Flag.NOT_EVALUATED, "reading": origin}
        for name, column in self._columns().items():
            row = np.array([fresh.get(name, None if name == "text" else 0)], column.dtype)
            setattr(self, name, np.concatenate([column[: rows.start], row, column[rows.stop :]]))
        return int(rows.start)

    def to_frame(self) -> pl.DataFrame:
        """Ends the work: the frame shares the columns' memory."""
        null = np.flatnonzero(self.is_null())
        self.annotate(null, lambda note: note if note.reasons else note.because("missing"))
        self.flag[null] = Flag.MISSING
        self.value += 0.0  # turns -0 into 0
        words = {
            "reason": ["; ".join(note.reasons) or None for note in self.notes],
            "code": [note.code for note in self.notes],
            "tests": [json.dumps(dict(note.tests)) if note.tests else None for note in self.notes],
        }
        origins = self.readings.select("record", "position")
        if self.reading is not None:
            origins = origins.select(pl.all().gather(pl.Series(self.reading).replace(-1, None)))
        numbers = pl.Series(self.note)
        return origins.with_columns(
            pl.Series("time", self.time),
            pl.Series("value", self.value, nan_to_null=bool(len(null)) or self.text is not None),
            pl.Series("flag", self.flag),
            _nulls("text") if self.text is None else pl.Series("text", list(self.text), pl.String),
            *(
                pl.Series(name, texts, VALUES[name]).gather(numbers) if any(texts) else _nulls(name)
                for name, texts in words.items()
            ),
        ).select(*VALUES)

    def _origins(self) -> NDArray[np.int64]:
        return np.arange(len(self.time)) if self.reading is None else self.reading

    def _columns(self) -> dict[str, NDArray[Any]]:
        named = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: column for name, column in named.items() if isinstance(column, np.ndarray)}


def _nulls(name: str) -> pl.Expr:
    return pl.lit(None, VALUES[name]).alias(name)


def merge_repeats(deliveries: pl.DataFrame) -> pl.DataFrame:
    """One row for each time and value, in an order that does not depend on how they arrived."""
    times = deliveries["time"].to_numpy()
    if (times[1:] > times[:-1]).all():
        return deliveries
    ordered = deliveries.sort("time", "value", "text", "record", "position")
    same = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("time", "value", "text")]
    return ordered.filter(~pl.all_horizontal(same))
