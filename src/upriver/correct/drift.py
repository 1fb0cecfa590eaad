"""The drift rule, for a sensor whose error grew between two visits."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from upriver.correct.knots import Knots, interpolate
from upriver.correct.samples import Selection
from upriver.correct.step import Scope, Step
from upriver.model.errors import InputError
from upriver.model.rules import Number


class Drift(Step):
    """A correction that grows evenly from nothing at `from` to its full size at the end."""

    kind: Literal["drift"]
    offset: Number | None = None
    percent: Number | None = None
    points: Knots | None = None  # (what the sensor read, what the standard was)

    @model_validator(mode="after")
    def _is_one_ramp(self) -> Self:
        if self.start is None or self.end is None or self.end <= self.start:
            raise InputError("a drift needs `from`, and a later `until` or `through`")
        if sum(form is not None for form in (self.offset, self.percent, self.points)) != 1:
            raise InputError("a drift needs one of `offset`, `percent` and `points`")
        return self

    def apply(self, scope: Scope) -> Selection:
        assert self.start is not None and self.end is not None
        samples = scope.samples
        rows = scope.where(~samples.held[scope.rows] & ~np.isnan(samples.value[scope.rows]))
        value = samples.value[rows]
        elapsed = (samples.time[rows].astype(np.float64) - self.start) / (self.end - self.start)
        if self.points:
            full = interpolate(value, self.points, "extrapolate") - value
        else:
            full = value * ((self.percent or 0) / 100) + (self.offset or 0)
        samples.assign(rows, value + elapsed * full)
        return rows
