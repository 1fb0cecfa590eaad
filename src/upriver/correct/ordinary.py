"""A shortcut past the baseline, for readings that it would leave as they are."""

import numpy as np

from upriver.correct.missing_codes import DEFAULT_MISSING
from upriver.correct.samples import MISSING
from upriver.model.notes import NO_NOTE, Note, number_of
from upriver.model.readings import Flag
from upriver.model.rows import Rows, is_constant

_ABOVE_CODES = max(DEFAULT_MISSING)


def ordinary_values(readings: Rows) -> Rows | None:
    """Returns the values of plain numbers at distinct times, as the baseline would give them.

    Returns None if any reading has text, a flag or a note, or may be a missing-value code.
    """
    time, flag, note = readings.time, readings.flag, readings.note
    if not (is_constant(flag) and is_constant(note)) or readings.has_text:
        return None
    if flag[0] != Flag.NOT_EVALUATED or note[0] != NO_NOTE:
        return None
    if (readings.value <= _ABOVE_CODES).any() or not (time[1:] > time[:-1]).all():
        return None
    values = readings.replace(value=readings.value + 0.0)  # turns -0 into 0
    if not len(null := np.flatnonzero(np.isnan(readings.value))):
        return values
    flag, note = np.full(len(time), flag[0]), np.zeros(len(time), np.int32)
    flag[null], note[null] = Flag.MISSING, number_of(Note((MISSING,)))
    return values.replace(flag=flag, note=note)
