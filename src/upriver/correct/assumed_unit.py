"""The step that marks values which rest on a unit that nothing states."""

from typing import Literal

import numpy as np

from upriver.correct.samples import Selection
from upriver.correct.step import Scope, Step
from upriver.model.notes import ReasonKind


class AssumedUnit(Step):
    """Makes numbers suspect, since they are right only if an input is in the unit that it seems."""

    kind: Literal["conversion"] = "conversion"
    doubt: str
    runs_with: str  # the stage of the step that took the input

    @property
    def stage(self) -> str:
        return self.runs_with

    @property
    def variant(self) -> str:
        return self.doubt

    def apply(self, scope: Scope) -> Selection:
        rows = scope.where(~np.isnan(scope.samples.value[scope.rows]))
        scope.samples.doubt(rows, self.doubt, ReasonKind.UNIT)
        return rows
