"""Calibration equations: each turns a sensor's number into the quantity of interest."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from upriver.correct import bounds
from upriver.correct.knots import Knots, Outside, interpolate
from upriver.correct.samples import Booleans, Floats, Indices, Selection
from upriver.correct.step import Scope, Step
from upriver.model.equations import ZERO_CELSIUS
from upriver.model.errors import InputError
from upriver.model.labels import KeyLabel, labelled
from upriver.model.notes import ReasonKind
from upriver.model.rules import Number


@labelled(
    "Calibration",
    "Converts a sensor’s numbers. Without an end, it holds until the next calibration.",
    equation="Equation",
    unit=KeyLabel("Unit of the result", "Leave it empty if it stays the same."),
)
class Calibration(Step):
    """A rule that converts a sensor's numbers with an equation."""

    kind: Literal["calibration"]
    equation: str
    unit: str | None = None

    @property
    def slot(self) -> str:
        return self.kind

    def convert(self, x: Floats) -> Floats:
        raise NotImplementedError

    def apply(self, scope: Scope) -> Selection:
        samples = scope.samples
        rows = scope.where(~samples.held[scope.rows] & ~np.isnan(samples.value[scope.rows]))
        bounds.convert(samples, rows, partial(scope.by_track, self, type(self).convert, rows=rows))
        return rows


@labelled("Linear", m="Multiply by", b="Then add")
class Linear(Calibration):
    """The calibration `m x + b`."""

    m: Number
    b: Number

    def convert(self, x: Floats) -> Floats:
        return self.m * x + self.b


@labelled("Parabola", "a·x² + b·x + c", a="a", b="b", c="c")
class Parabolic(Calibration):
    """The calibration `a x² + b x + c`."""

    a: Number
    b: Number
    c: Number

    def convert(self, x: Floats) -> Floats:
        return (self.a * x + self.b) * x + self.c


@labelled("Polynomial", coefficients=KeyLabel("Coefficient", "The constant term comes first."))
class Polynomial(Calibration):
    """A calibration by a polynomial of any degree."""

    coefficients: Annotated[tuple[Number, ...], Field(min_length=1)]  # constant term first

    def convert(self, x: Floats) -> Floats:
        return np.asarray(np.polyval(self.coefficients[::-1], x))


@labelled(
    "From standards",
    "Straight lines between the points, extended beyond them.",
    points=KeyLabel("Points", parts=("Reading", "Standard"), control="points"),
)
class PiecewiseLinear(Calibration):
    """A calibration by straight lines between points, extended beyond the first and last."""

    points: Knots

    def convert(self, x: Floats) -> Floats:
        return interpolate(x, self.points, "extrapolate")


@labelled(
    "Lookup table",
    points=KeyLabel("Points", parts=("Reading", "Result"), control="points"),
    outside=KeyLabel(
        "Beyond the table",
        choices={"null": "No value", "clamp": "The nearest end", "extrapolate": "Extend the line"},
    ),
)
class Lookup(Calibration):
    """A calibration by straight lines between points. `outside` says what lies beyond them."""

    points: Knots
    outside: Outside = "null"

    def convert(self, x: Floats) -> Floats:
        return interpolate(x, self.points, self.outside)


@labelled("Steinhart-Hart", "Ohms to °C: 1/K = a + b·ln R + c·(ln R)³", a="a", b="b", c="c")
class SteinhartHart(Calibration):
    """A calibration from a thermistor's ohms to °C."""

    a: Number
    b: Number
    c: Number

    def convert(self, x: Floats) -> Floats:
        log = np.log(np.where(x > 0, x, np.nan))
        kelvin = 1 / (self.a + self.b * log + self.c * log * log * log)
        return np.where(kelvin > 0, kelvin - ZERO_CELSIUS, np.nan)


class RatingCurve(Calibration):
    """A power law from stage to flow. Without `stages`, any flow may be an extrapolation."""

    c: Number
    e: Number
    beta: Annotated[Number, Field(gt=0)]
    shift: Number = 0
    stages: tuple[Number, Number] | None = None  # between which it holds, after the shift

    @model_validator(mode="after")
    def _stages_rise(self) -> Self:
        if self.stages and self.stages[1] <= max(self.stages[0], self.e):
            raise InputError("`stages` are the lowest and the highest for which the curve holds")
        return self

    def convert(self, x: Floats) -> Floats:
        return self.c * np.maximum(x + self.shift - self.e, 0) ** self.beta

    def is_beyond(self, x: Floats) -> Booleans:
        """Tells which stages lie outside `stages`. If those reach zero flow, none lies below."""
        low, high = self.stages or (-np.inf, np.inf)
        shifted = np.round(x + self.shift, 10)
        return (shifted > high) | ((shifted < low) & (low > self.e))

    def may_be_beyond(self, flow: Floats) -> Booleans:
        return (flow > 0) & (self.stages is None)

    def apply(self, scope: Scope) -> Selection:
        samples = scope.samples
        if samples.as_format_1:
            return super().apply(scope)
        rows = scope.where(~samples.held[scope.rows])

        def where(holds: Callable[[RatingCurve, Floats], Booleans]) -> Indices:
            return rows[scope.by_track(self, holds, samples.value[rows], rows=rows)]

        beyond = where(RatingCurve.is_beyond)
        samples.blank(beyond, "stage is beyond the rating curve", ReasonKind.BEYOND_RATING)
        converted = super().apply(scope)
        samples.doubt(where(RatingCurve.may_be_beyond), "the rating curve has no range of stages")
        return converted


EQUATIONS: dict[str, type[Calibration]] = {
    "linear": Linear,
    "parabolic": Parabolic,
    "polynomial": Polynomial,
    "piecewise_linear": PiecewiseLinear,
    "lookup": Lookup,
    "steinhart_hart": SteinhartHart,
    "rating_curve": RatingCurve,
}


class Uncalibrated(Step):
    """Blanks a calibrated channel wherever no calibration is in force."""

    kind: Literal["calibration"] = "calibration"

    def apply(self, scope: Scope) -> Selection:
        rows = scope.where(~np.isnan(scope.samples.value[scope.rows]))
        scope.samples.blank(rows, "uncalibrated", ReasonKind.UNCALIBRATED)
        return rows
