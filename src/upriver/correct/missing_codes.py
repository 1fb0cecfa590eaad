"""Tells a missing-value code from a measurement that happens to equal it, by its neighbours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from upriver.correct.samples import Booleans, Floats
from upriver.model.notes import ReasonKind, note_of
from upriver.model.rows import Rows

DEFAULT_MISSING = (-9999.0, -7999.0, -6999.0, -999.0, -999.9, -9999.9, -99999.0, -2147483648.0)
_LIMITS = (-7999.0, -6999.0)  # Campbell's loggers also write these for anything lower.

_LONGEST_RUN = 5  # rows between the readings on either side
_FURTHER = 2  # rows beyond those two, which show how much the series varies
REACH = _LONGEST_RUN + _FURTHER
"""How many rows on each side a judgement depends on."""

# As shares of the code's size: how near a neighbour must be, and how far a series may step.
_NEAR, _LEAST_STEP, _LARGEST_STEP = 0.5, 0.005, 0.1
HIGHEST_NEAR = max(DEFAULT_MISSING) * (1 - _NEAR)
"""A series that never measures this low has no measurement that equals a code."""


def are_codes(readings: Rows) -> Booleans:
    """Marks the stored readings that are default codes, and not measurements that equal one."""
    measured = [n for n in readings.notes_used() if note_of(n).has(ReasonKind.MEASURED)]
    return np.isin(readings.value, DEFAULT_MISSING) & ~np.isin(readings.note, measured)


def are_measured(value: Floats) -> Booleans:
    """Marks the rows that equal a default code and fit in with the readings on both sides.

    Those readings must be near the code, and it must lie within one of their steps of their range.
    """
    is_code = np.isin(value, DEFAULT_MISSING)
    real = np.pad(np.where(is_code, np.nan, value), REACH, constant_values=np.nan)
    index, rows = np.arange(len(real)), np.flatnonzero(is_code) + REACH
    before = np.maximum.accumulate(np.where(np.isnan(real), 0, index))[rows]
    after = np.minimum.accumulate(np.where(np.isnan(real), len(real), index)[::-1])[::-1][rows]
    is_between = (before > 0) & (after < len(real)) & (after - before <= _LONGEST_RUN + 1)
    rows, before, after = rows[is_between] - REACH, before[is_between], after[is_between]

    code, outward = value[rows], np.arange(_FURTHER + 1)
    size = np.abs(code)
    near = real[np.hstack([before[:, None] - outward[::-1], after[:, None] + outward])]
    near[np.abs(near - code[:, None]) > _NEAR * size[:, None]] = np.nan
    step = np.fmax.reduce(np.abs(np.diff(near)), axis=1)
    step = np.clip(step, _LEAST_STEP * size, _LARGEST_STEP * size)
    low, high = np.fmin.reduce(near, axis=1), np.fmax.reduce(near, axis=1)
    fits = ~np.isnan(near[:, _FURTHER] + near[:, _FURTHER + 1])
    fits &= (low - step <= code) & (code <= high + step)
    fits &= (low < code) | ~np.isin(code, _LIMITS)

    found = np.zeros(len(value), np.bool_)
    found[rows[fits]] = True
    return found


def are_overflows(value: Floats, largest: float) -> Booleans:
    """Marks the rows that equal the largest number of Campbell's two-byte type, FP2.

    A column is of another type if a reading nearby is larger, or has more digits than FP2 holds.
    """
    if not len(value):
        return np.zeros(0, np.bool_)
    size = np.abs(np.where(np.isin(value, DEFAULT_MISSING), np.nan, value))
    digits = size * np.select([size < 8, size < 80, size < 800], [1000, 100, 10], 1)
    is_wider = (size > largest) | (np.abs(digits - digits.round()) > 0.01)
    nearby = sliding_window_view(np.pad(is_wider, REACH), 2 * REACH + 1)
    found: Booleans = value == largest
    found[found] = ~nearby[found].any(axis=1)
    return found
