"""Limits for a range check, from what the quantity allows and what the channel has done."""

from collections.abc import Iterator
from math import isfinite

import numpy as np

from upriver.model.times import DAY
from upriver.suggest.faults import limits
from upriver.suggest.findings import Cause, Finding
from upriver.suggest.series import Series, rounded

_SEASONS = 200 * DAY  # A shorter record does not show what the rest of the year brings.


def range_check(clean: Series, faults: list[Finding]) -> Iterator[Finding]:
    """Finds limits that all of a channel's good values pass with room to spare."""
    whole = clean.span_of(slice(0, len(clean.time)))
    lowest, highest = limits(clean)
    low, high = float(clean.value.min()), float(clean.value.max())
    keys: dict[str, object] = {"test": "gross_range"}
    if whole.length >= _SEASONS and high > low:
        room = (high - low) * np.array([-1, 1])
        for key, times in (("fail_span", 2), ("suspect_span", 0.25)):
            ends = np.clip([low, high] + times * room, lowest, highest)
            keys[key] = _outwards(ends[0], ends[1], resolution=(high - low) / 20)
        words = f"its good values run from {clean.amount(low)} to {clean.amount(high)}"
    elif isfinite(highest - lowest) and any(each.cause is Cause.IMPOSSIBLE for each in faults):
        keys["fail_span"] = [rounded(lowest, 4), rounded(highest, 4)]
        words = f"no {clean.quantity.name} lies outside these limits"
    else:
        return
    evidence = f"{clean.name} has no range check, and {words}"
    yield Finding(Cause.NO_CHECK, "check", (clean.name,), whole, evidence, 1, keys)


def _outwards(low: float, high: float, resolution: float) -> list[float]:
    """Widens two limits to round numbers."""
    step = 10 ** np.floor(np.log10(resolution))
    return [rounded(np.floor(low / step) * step, 12), rounded(np.ceil(high / step) * step, 12)]
