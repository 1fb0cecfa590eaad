"""Merges the readings that one track has at one time."""

from functools import lru_cache

import numpy as np

from upriver.model.notes import combined, note_of, number_of
from upriver.model.readings import RANK, WITHDRAWN, Repeats
from upriver.model.rows import Column, Rows, is_constant


def merge_repeats(deliveries: Rows) -> Rows:
    """Returns the rows in time order, without those that repeat or were replaced by others.

    The result does not depend on the order of delivery, unless the format lets the last win.
    """
    time = deliveries.time
    if not (time[1:] > time[:-1]).all():
        deliveries = _as_revised(deliveries)
        kinds = deliveries.repeats[:1] if is_constant(deliveries.repeats) else deliveries.repeats
        parts = [
            _MERGERS[Repeats(kind)](deliveries[deliveries.repeats == kind])
            for kind in np.unique(kinds).tolist()
        ]
        deliveries = Rows.concat(parts).in_time_order()
    return deliveries[deliveries.flag != WITHDRAWN]


def _as_revised(rows: Rows) -> Rows:
    """Keeps the last revision of a database's rows, to be compared with any other delivery."""
    is_revised = rows.repeats == Repeats.REVISED
    if not is_revised.any():
        return rows
    standing = _of_last_record(rows[is_revised])
    standing = standing[standing.flag != WITHDRAWN].replace(repeats=Repeats.CONFLICT.value)
    return Rows.concat([rows[~is_revised], standing])


def _distinct(rows: Rows) -> Rows:
    rows = rows[_by_content(rows)]
    starts = _starts(rows, ("time", "value", "text"))
    return _with_all_doubt(rows, starts)[starts]


def _with_all_doubt(rows: Rows, starts: Column) -> Rows:
    """Gives the first of each run of equal readings what any of their sources said of it."""
    if is_constant(rows.note) and is_constant(rows.flag):
        return rows
    firsts = np.maximum.accumulate(np.where(starts, np.arange(len(rows)), 0))
    flag, note = rows.flag.copy(), rows.note.copy()
    for row in np.flatnonzero((flag != flag[firsts]) | (note != note[firsts])).tolist():
        first = firsts[row]
        flag[first] = max(flag[first], flag[row], key=RANK.__getitem__)
        note[first] = _both(int(note[first]), int(note[row]))
    return rows.replace(flag=flag, note=note)


@lru_cache(maxsize=4096)
def _both(first: int, second: int) -> int:
    notes = note_of(first), note_of(second)
    reasons = sorted({reason for note in notes for reason in note.reasons})
    return number_of(combined(notes)._replace(reasons=tuple(reasons)))


def _several(rows: Rows) -> Rows:
    """Keeps what one stream says twice, and drops what another stream only repeats."""
    if (rows.stream != rows.stream[0]).any():
        rows = rows[_by_content(rows, rows.stream)]
        index = np.arange(len(rows))
        starts = _starts(rows, ("time", "value", "text", "stream"))
        nth = index - np.maximum.accumulate(np.where(starts, index, 0))
        order = _by_content(rows, nth)
        rows, nth = rows[order], nth[order]
        rows = rows[_starts(rows, ("time", "value", "text")) | (np.diff(nth, prepend=-1) != 0)]
    return _as_they_came(rows)


def _last(rows: Rows) -> Rows:
    rows = _as_they_came(rows)
    return rows[np.append(rows.time[1:] != rows.time[:-1], True)]


def _of_last_record(rows: Rows) -> Rows:
    rows = _as_they_came(rows)
    return rows[rows.record == rows.record[rows.time.searchsorted(rows.time, "right") - 1]]


_MERGERS = {
    Repeats.CONFLICT: _distinct,
    Repeats.SEVERAL: _several,
    Repeats.LAST_WINS: _last,
    Repeats.REPLACED: _of_last_record,
}


def _as_they_came(rows: Rows) -> Rows:
    return rows[np.lexsort((rows.position, rows.record, rows.time))]


def _by_content(rows: Rows, *then: Column) -> Column:
    """Returns an order by time, then by value with missing ones first, then by text."""
    texts = []
    if rows.has_text:
        texts.append(np.unique([text or "" for text in rows.text], return_inverse=True)[1])
    number = np.nan_to_num(rows.value, nan=-np.inf)
    return np.lexsort((rows.position, rows.record, *then, *texts, number, rows.time))


def _starts(rows: Rows, names: tuple[str, ...]) -> Column:
    """Returns whether each row differs from the one before it."""
    return np.append(True, rows[1:].differs_from(rows[:-1], names))
