"""A boat's channels are stored in SI units, and shown in those that a navigator reads."""

import re
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from upriver.workspace.query.units import convert, nautical_unit

_OF_A_BOAT = re.compile(r"(environment|navigation|performance|propulsion|steering)\.")


@dataclass(frozen=True)
class Conversion:
    unit: str
    factor: float
    offset: float


@lru_cache(maxsize=4096)
def nautical(channel: str, unit: str | None) -> Conversion | None:
    if not (unit and _OF_A_BOAT.match(channel) and (target := nautical_unit(channel, unit))):
        return None
    zero, one = convert(pl.Series([0.0, 1.0]), unit, target)
    factor = float(f"{one - zero:.10g}")  # or 273.15 K would not come out as 0 °C
    return Conversion(target, factor, zero) if (factor, zero) != (1, 0) else None
