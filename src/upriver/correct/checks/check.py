from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from upriver.correct.samples import Flags, Mask, Note, Rows, worst
from upriver.correct.step import Scope, Step
from upriver.model.readings import Flag
from upriver.model.rules import Duration, Name, Number

Bounds = Annotated[tuple[Number, Number], AfterValidator(lambda pair: tuple(sorted(pair)))]
Threshold = Annotated[Number, Field(ge=0)]
Period = Annotated[Duration, Field(gt=0)]


def graded(suspect: Mask | None, fail: Mask | None, rows: int) -> Flags:
    flags = np.full(rows, Flag.GOOD, np.int8)
    for found, flag in ((suspect, Flag.SUSPECT), (fail, Flag.FAIL)):
        if found is not None:
            flags[found] = flag
    return flags


class Check(Step):
    kind: Literal["check"]
    test: str
    name: Name | None = None
    on: Literal["value", "sensor"] = "value"
    interval: Period | None = None

    @property
    def label(self) -> str:
        return self.name or (f"sensor_{self.test}" if self.on == "sensor" else self.test)

    @property
    def stage(self) -> str:
        return "sensor_check" if self.on == "sensor" else "check"

    @property
    def slot(self) -> str:
        return f"check {self.label}"

    def judge(self, scope: Scope) -> Flags:
        """A flag for every sample, in scope or not. Missing values are flagged afterwards."""
        raise NotImplementedError

    def apply(self, scope: Scope) -> Rows:
        samples, label = scope.samples, self.label
        flags = self.judge(scope)[scope.rows]
        flags[np.isnan(samples.value[scope.rows])] = Flag.MISSING
        if samples.text is not None:
            flags[(flags == Flag.MISSING) & ~samples.is_null()[scope.rows]] = Flag.NOT_EVALUATED
        samples.flag[scope.rows] = worst(samples.flag[scope.rows], flags)

        # Most rows pass: note that for all at once, then redo the rest from what they had.
        others = scope.where(flags != Flag.GOOD)
        their_flags, their_notes = flags[others - scope.rows.start], samples.note[others]
        samples.annotate(scope.rows, partial(Note.tested, name=label, flag=1))
        samples.note[others] = their_notes
        for flag in (2, 3, 4, 9):
            samples.annotate(
                others[their_flags == flag], partial(Note.tested, name=label, flag=flag)
            )
        flagged: Rows = others[(their_flags == Flag.SUSPECT) | (their_flags == Flag.FAIL)]
        samples.annotate(flagged, partial(Note.because, reason=label))
        return flagged
