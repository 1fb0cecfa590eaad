"""One channel's values, and the measures of its ordinary behaviour that every search shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from upriver.model.spans import Span
from upriver.model.times import DAY
from upriver.model.units import convert_numbers
from upriver.suggest.quantities import Quantity, quantity_of

Floats = NDArray[np.float64]
Booleans = NDArray[np.bool_]

NEARBY = 3 * DAY  # A value is judged against the channel's own behaviour this near to it.
_FEWEST_NEARBY, _MOST_NEARBY = 48, 2000  # rows on each side


@dataclass(eq=False)
class Series:
    """A channel's values in time order, one at each time. NaN is missing or already dealt with."""

    name: str
    time: NDArray[np.int64]
    value: Floats
    unit: str | None = None

    @cached_property
    def quantity(self) -> Quantity:
        return quantity_of(self.name, self.unit)

    @cached_property
    def known(self) -> "Series":
        """The same series with only the rows that have a value."""
        has_value = ~np.isnan(self.value)
        return Series(self.name, self.time[has_value], self.value[has_value], self.unit)

    @cached_property
    def interval(self) -> int:
        """The usual time between rows."""
        return int(np.median(np.diff(self.time)))

    @cached_property
    def changes(self) -> Floats:
        """How far each value is from the next."""
        return np.abs(np.diff(self.value))

    @cached_property
    def resolution(self) -> float:
        """The smallest change that the sensor reports, rare oddities aside."""
        changes = self.changes[self.changes > 0]
        return float(np.quantile(changes, 0.02)) if len(changes) else 0.0

    @cached_property
    def is_seldom_missing(self) -> bool:
        """Whether a missing value is an event. Long outages count once each."""
        outages = np.count_nonzero(np.diff(np.isnan(self.value))) / 2
        return bool(outages <= max(len(self.value) / 200, 2))

    @cached_property
    def nearby_rows(self) -> int:
        """How many rows on each side of a value count as its surroundings."""
        return int(np.clip(NEARBY // self.interval, _FEWEST_NEARBY, _MOST_NEARBY))

    def large_change(self, row: int) -> float:
        """Returns the change between rows that one in thirty exceeds, in the days around a row."""
        changes = self.changes[max(row - self.nearby_rows, 0) : row + self.nearby_rows]
        place = len(changes) * 29 // 30
        return max(float(np.partition(changes, place)[place]), 2 * self.resolution)

    def in_own_unit(self, values: tuple[float, float]) -> tuple[float, float]:
        """Converts two of its quantity's values to its unit, if both units are known."""
        if not (self.unit and self.quantity.unit):
            return values
        low, high = convert_numbers(np.array(values, float), self.quantity.unit, self.unit)
        return float(low), float(high)

    def rows_in(self, span: Span) -> slice:
        return slice(*self.time.searchsorted(span).tolist())

    def span_of(self, rows: slice) -> Span:
        return Span(int(self.time[rows.start]), int(self.time[rows.stop - 1]) + 1)

    def without(self, spans: list[Span]) -> "Series":
        """Returns the series with no values in some ranges."""
        value = self.value.copy()
        for span in spans:
            value[self.rows_in(span)] = np.nan
        return Series(self.name, self.time, value, self.unit)

    def amount(self, value: float, digits: int = 4) -> str:
        """Words a value with its unit."""
        return f"{rounded(value, digits):.12g} {self.unit or ''}".rstrip()


def rounded(value: float, digits: int) -> float:
    """Rounds to some significant digits."""
    return float(f"{value:.{digits}g}")


def runs(chosen: Booleans) -> Iterator[slice]:
    """Yields each stretch of chosen rows."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def rolling_mean(values: NDArray[np.generic], reach: int) -> Floats:
    """Returns the mean of each row with those up to `reach` rows from it."""
    sums = np.concatenate([[0.0], np.cumsum(values, dtype=np.float64)])
    rows = np.arange(len(values))
    first, last = np.maximum(rows - reach, 0), np.minimum(rows + reach + 1, len(values))
    return np.asarray((sums[last] - sums[first]) / (last - first))
