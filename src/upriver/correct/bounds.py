"""Keeps `<` and `>` true when the number that they qualify goes through an equation."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from upriver.correct.samples import DraftNote, Floats, Indices, Samples
from upriver.model.notes import BOUNDS, CENSORED, GREATER, LESS

Sides = NDArray[np.int8]
"""Where each true value may lie, as the bits `BELOW` and `ABOVE`. It is 0 for a measured value."""

BELOW, ABOVE = 1, 2
BOUND_OF_SIDE = (None, LESS, GREATER, CENSORED)
OPPOSITE = np.array([0, ABOVE, BELOW, BELOW | ABOVE], np.int8)  # of each side

# How far beyond a limit an equation is tried, in multiples of the limit's size.
_TOWARDS_ZERO = (1e-6, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.999)
_AWAY_FROM_ZERO = (1e-6, 0.01, 0.1, 0.5, 1, 3, 10, 100)


def side_of(qualifiers: frozenset[str]) -> int:
    """Returns where a value with these qualifiers may truly lie."""
    return min(sum(map(BOUND_OF_SIDE.index, qualifiers & BOUNDS)), BELOW | ABOVE)


def own_sides(samples: Samples, rows: Indices) -> Sides | None:
    """Returns the sides of some rows, or None if the track has no limits at all."""
    if samples.as_format_1 or all(BOUNDS.isdisjoint(note.qualifiers) for note in samples.notes):
        return None
    sides = np.array([side_of(note.qualifiers) for note in samples.notes], np.int8)
    return sides[samples.note[rows]]


def result_sides(x: Floats, sides: Sides, equation: Callable[[Floats], Floats]) -> Sides:
    """Returns where the true results may lie, by trying an equation beyond each limit.

    A limit's true value is taken to have the limit's sign: `<0.01` is not negative.
    """
    found, result = np.zeros(len(x), np.int8), equation(x)
    size = np.where(x == 0, 1, np.abs(x))
    for side, sign in ((BELOW, -1), (ABOVE, 1)):
        if not (open_ended := sides & side != 0).any():
            continue
        was_tried = np.zeros(len(x), np.bool_)
        for towards, away in zip(_TOWARDS_ZERO, _AWAY_FROM_ZERO, strict=True):
            step = sign * size * np.where(sign * x < 0, towards, away)
            tried = equation(np.where(open_ended, x + step, x))
            found[tried < result] |= BELOW
            found[tried > result] |= ABOVE
            was_tried |= ~np.isnan(tried)
        found[open_ended & ~was_tried] = BELOW | ABOVE
    return found


def set_sides(samples: Samples, rows: Indices, sides: Sides) -> None:
    """Gives rows the bounds that go with these sides, in place of their own."""
    for side in np.unique(sides).tolist():
        samples.annotate(rows[sides == side], partial(DraftNote.bounded, bound=BOUND_OF_SIDE[side]))


def convert(samples: Samples, rows: Indices, equation: Callable[[Floats], Floats]) -> None:
    """Puts some rows' values through an equation, which is given all of them at once."""
    x, sides = samples.value[rows], own_sides(samples, rows)
    if sides is not None and sides.any():
        set_sides(samples, rows, result_sides(x, sides, equation))
    samples.assign(rows, equation(x))
