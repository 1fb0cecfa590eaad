from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from upriver.correct.samples import Selection
from upriver.correct.step import Scope, Step
from upriver.model.errors import InputError
from upriver.model.rules import Name, Names, Number, Time
from upriver.model.spans import Span, instant


class Edit(Step):
    """Sets the value at one time, replacing whatever is there or filling a gap."""

    kind: Literal["edit"]
    device: Name
    channel: Names
    at: Time
    value: Number | str = Field(union_mode="left_to_right")

    @model_validator(mode="after")
    def _has_no_range(self) -> Self:
        if self.start is not None or self.end is not None:
            raise InputError("an edit applies `at` one time; it takes no range")
        return self

    @property
    def span(self) -> Span:
        return instant(self.at)

    def apply(self, scope: Scope) -> Selection:
        samples = scope.samples
        row = samples.reset(self.at)
        if isinstance(self.value, str):
            if samples.text is None:
                samples.text = np.full(len(samples.time), None, object)
            samples.text[row] = self.value
        else:
            samples.value[row] = self.value
        rows = slice(row, row + 1)
        samples.annotate(rows, lambda note: note.because(self.explain("edit")))
        return rows
