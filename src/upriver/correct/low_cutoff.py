from typing import Literal

from upriver.correct.samples import Selection
from upriver.correct.step import Scope, Step
from upriver.model.rules import Number


class LowCutoff(Step):
    kind: Literal["low_cutoff"]
    cutoff: Number
    hold: bool = True

    @property
    def slot(self) -> str:
        return self.kind

    def apply(self, scope: Scope) -> Selection:
        samples = scope.samples
        rows = scope.where(samples.value[scope.rows] < self.cutoff)
        samples.value[rows] = 0
        samples.held[rows] |= self.hold
        samples.add_reason(rows, self.explain("low_cutoff"))
        return rows
