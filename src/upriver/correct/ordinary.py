"""A shortcut past the baseline, for readings that it would leave as they are."""

import numpy as np

from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.correct.samples import MISSING
from upriver.model.notes import NO_NOTE, Note, number_of
from upriver.model.readings import Flag, Repeats
from upriver.model.rows import Rows, is_constant

_ABOVE_CODES = max(DEFAULT_MISSING)


def ordinary_values(readings: Rows) -> Rows | None:
    """Returns the values of some plain readings, as the baseline would give them.

    Returns None if any has a flag or a note, may be a missing-value code, or may repeat another.
    """
    time, flag, note = readings.time, readings.flag, readings.note
    if not (is_constant(flag) and is_constant(note)):
        return None
    if flag[0] != Flag.NOT_EVALUATED or note[0] != NO_NOTE:
        return None
    if (readings.value <= _ABOVE_CODES).any() or not _all_stand(readings):
        return None
    values = readings.replace(value=readings.value + 0.0)  # turns -0 into 0
    null = np.flatnonzero(np.isnan(readings.value))
    if len(null) and readings.has_text:
        null = null[np.equal(readings.text[null], np.array(None))]
    if not len(null):
        return values
    flag, note = np.full(len(time), flag[0]), np.zeros(len(time), np.int32)
    flag[null], note[null] = Flag.MISSING, number_of(Note((MISSING,)))
    return values.replace(flag=flag, note=note)


def _all_stand(rows: Rows) -> bool:
    """Tells whether merging repeats is sure to leave the rows as they are.

    Messages that came in one read share a time, which some formats allow within a stream.
    """
    if (rows.time[1:] > rows.time[:-1]).all():
        return True
    if not (is_constant(rows.repeats) and is_constant(rows.stream)):
        return False
    as_they_came = ((key[1:] >= key[:-1]).all() for key in (rows.time, rows.record, rows.position))
    return bool(rows.repeats[0] == Repeats.SEVERAL) and all(as_they_came)
