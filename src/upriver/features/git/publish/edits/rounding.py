"""Tells a program's rounding of a column from a person's change to a few of its values."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from upriver.correct.samples import Booleans, Floats
from upriver.features.git.publish.sheet import Cell, numbers_of

_NOISE = 1e-13  # relative: what survives a spreadsheet's 15 digits
_LONG_DIGITS = 9  # digits; a cell that still has so many was cut to fit
_LEAST_ROUNDED_CELLS = 5  # cells


class Digits(NamedTuple):
    """A column's numbers, with how many decimals and significant digits each is written with."""

    value: Floats
    decimals: NDArray[np.int64]
    significant: NDArray[np.int64]

    @classmethod
    def of(cls, cells: pl.Series) -> "Digits":
        parts = cells.str.extract_groups(r"\d*\.?(\d*)(?:[eE]([-+]?\d{1,3}))?$").struct.unnest()
        fraction, exponent = parts
        decimals = fraction.str.len_bytes().cast(pl.Int64) - exponent.cast(pl.Int64).fill_null(0)
        digits = cells.str.replace(r"[eE].*", "").str.replace_all(r"^[-+0.]*|\.", "")
        return cls(
            numbers_of(cells).to_numpy(),
            decimals.fill_null(0).clip(-300, 300).to_numpy(),
            digits.str.len_bytes().cast(pl.Int64).fill_null(0).to_numpy(),
        )


class Rounding:
    """Which changes in one column are certainly, and which likely, a program's rounding.

    The cells of `old` and `new` are paired.
    """

    def __init__(self, old: pl.Series, new: pl.Series) -> None:
        was, now = numbers_of(old).to_numpy(), Digits.of(new)
        error = np.abs(was - now.value)
        same = error <= _NOISE * np.abs(was)
        fits = ~same & _within(error, now.decimals)
        is_long = np.maximum(now.significant, now.decimals) >= _LONG_DIGITS
        has_exponent = new.str.contains(r"E[-+]\d\d").fill_null(False).to_numpy()
        self.certain: Booleans = same | (fits & (is_long | (has_exponent & (now.value != 0))))
        with np.errstate(over="ignore", invalid="ignore"):
            # Through a 32-bit float, as in NetCDF, 13.42319 comes back as 13.423190116882324.
            is_single = np.abs(was.astype(np.float32) - now.value) <= _NOISE * np.abs(was)
        self.certain |= is_single & is_long & (now.decimals > 0)
        self.likely: Booleans = np.zeros(len(new), np.bool_)
        # Setting small values to zero is a common correction, and no sign of rounding.
        if not (signs := fits & (now.value != 0)).any():
            return
        decimals, significant = now.decimals[signs].max(), now.significant[signs].max()
        # A program cuts to so many decimals, digits or characters, and would have cut these too.
        width = new.str.len_bytes().fill_null(0).to_numpy()
        spared = same & (now.decimals > decimals) & (width > width[signs].max())
        if np.ptp(now.value[signs]):  # Or else they were set to a limit, such as 100.
            spared &= now.significant > significant
            # Newer rows that a merge brought in have all their digits.
            are_newer = spared.argmax() > np.flatnonzero(signs)[-1]
            if signs.sum() >= _LEAST_ROUNDED_CELLS and (are_newer or signs.sum() > spared.sum()):
                spared[:] = False
        if not spared.any():
            last_significant = now.decimals + significant - now.significant
            by_digits = _within(error, last_significant) & (now.value != 0)
            self.likely = fits & (_within(error, decimals) | by_digits)


def _within(error: Floats, decimals: NDArray[np.int64] | np.int64) -> Booleans:
    return error <= 0.5000001 * 10.0 ** -np.asarray(decimals, np.float64)


def is_rounding(short: Cell, long: Cell) -> bool:
    """Tells whether `short` is `long` with fewer decimals."""
    if isinstance(short, str) or isinstance(long, str) or short == long:
        return False
    exponent = Decimal(repr(short)).normalize().as_tuple().exponent
    return abs(short - long) <= 0.5000001 * 10.0 ** min(int(exponent), 0)
