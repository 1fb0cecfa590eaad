"""The first cells of a table's columns, as the search for its clock looks at them."""

import re
from collections.abc import Callable

import polars as pl

from upriver.decode.table import dates
from upriver.decode.table.clock import Part
from upriver.decode.table.time_names import (
    PART_NAMES,
    TIME_NAME,
    Sample,
)

OF_THE_ROW = (
    r"(?:(?:sample|obs|local|utc|gmt|date|time|datetime|timestamp)[ _.])?"  # as in `sample_year`
)
_FRACTION = re.compile(r"[.,]0*[1-9]")
_TERSE_NAMES = {"day": "da", "second": "sc"}  # Measurements have these names too.


class SampledColumns:
    """A sample. `columns` has the filled cells of those that may be chosen."""

    def __init__(self, sample: Sample, columns: Sample, named_by_user: bool) -> None:
        self.columns = columns
        self.named_by_user = named_by_user
        self.formats: dict[str, str] = {}  # of the counts whose names do not give their origin
        self.sample = sample
        self.places = {name: place for place, name in enumerate(columns)}

    def take(self, parts: dict[Part, str], part: Part, least: float, most: float) -> bool:
        pattern = re.compile(rf"#?{OF_THE_ROW}({PART_NAMES[part]})( ?[(\[].*)?", re.I)
        for name in self.columns:
            free = name not in parts.values()
            is_named = pattern.fullmatch(name) or self._continues_tersely(name, part, parts)
            if free and is_named and self._holds(name, part, parts, least, most):
                parts[part] = name
                return True
        return False

    def _continues_tersely(self, name: str, part: Part, parts: dict[Part, str]) -> bool:
        """Tells whether a column is the next in a run such as `yr, mo, da, hr, mn, sc`."""
        if name.lower() != _TERSE_NAMES.get(part) or any(len(key) != 2 for key in parts.values()):
            return False
        return self.distance(name, parts) == 1 and all(map(str.isdigit, self.columns[name]))

    def _holds(
        self, name: str, part: Part, parts: dict[Part, str], least: float, most: float
    ) -> bool:
        """Tells whether a column has a part's numbers. `Min`, `mm` and `ms` may be measurements."""
        if part == "month" and self.mostly(name, dates.month_number):
            return True
        is_short = len(re.sub(r"\W", "", name)) <= 3 and not self.named_by_user
        if is_short and part in ("month", "minute", "millisecond"):
            is_apart = part != "month" and self.distance(name, parts) > 2
            if is_apart or any(map(_FRACTION.search, self.columns[name])):
                return False
        return self.within(name, least, most)

    def may_be_time(self, name: str) -> bool:
        return self.named_by_user or bool(TIME_NAME.search(name))

    def mostly(self, name: str, test: Callable[[str], object]) -> bool:
        cells = self.columns[name]
        spread = cells[:: len(cells) // 40 + 1]
        return 2 * sum(bool(test(cell)) for cell in spread) >= len(spread)

    def within(self, name: str, least: float, most: float) -> bool:
        cells = pl.Series(self.columns[name]).str.replace(",", ".", literal=True)
        inside = cells.cast(pl.Float64, strict=False).is_between(least, most)
        return inside.sum() >= 0.9 * len(cells)

    def distance(self, name: str, parts: dict[Part, str]) -> int:
        """Returns 1 for the column after one of the parts, 2 for that before, and so on."""
        steps = (self.places[name] - self.places[key] for key in parts.values())
        return min((2 * abs(step) - (step > 0) for step in steps), default=0)

    def rows_of(self, parts: dict[Part, str]) -> list[tuple[str, ...]]:
        return [*zip(*(self.sample[name] for name in parts.values()), strict=True)]
